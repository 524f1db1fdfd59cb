/* The thresholds of fusion on a CPU.
 *
 * Each comes from the reason beside it, and none from a timing. What was measured is how much hangs
 * on them: each from `unrolled_terms` to `small_domain` was halved and then doubled, and the
 * schedules of the race's programs were compared. Where any changed, the comment says how many.
 */
#include "cpu/library/library.h"
#include "cpu/library/tiled.h"

const fuse_machine cpu_fuse_machine = {
    .name = "cpu",
    .has_routine = cpu_library_takes,
    .reads_strided = cpu_library_reads_strided,
    .is_tiled = cpu_is_tiled,
    .computes_factor = cpu_computes_factor,
    .tiny_elements = CPU_TINY,

    /* A 3 x 3 window or product needs no loop. Halved, 1 changed; doubled, 2. */
    .unrolled_terms = 9,
    .usual_lanes = 8, /* of f32 on AVX2, and of f64 on AVX-512 */
    .most_lanes = 16, /* on AVX-512 */

    /* A store and a load that may miss the first-level cache. So arithmetic and a division are
     * repeated, and a transcendental function is not. Halved, 7 changed; doubled, 4. */
    .memory_cost = 12,
    /* Half of that, so that a third reader would repeat as much. Halved, 1 changed; doubled, 4. */
    .light_cost = 6,
    .most_repeated = 160, /* four inlined functions of f64 */

    /* Each task keeps an address or a total in a register. Halved, 3 changed; doubled, 1. */
    .most_tasks = 24,
    .most_stage_cost = 900, /* so that two copies about fit a cache of decoded instructions */
    .shortest_row = 16,     /* one of the widest vectors; shorter rows would waste lanes */
    .longest_band = 256,    /* of such rows, which still fit the first-level cache */
    .fewest_bands = 8,      /* fewer could not be shared evenly among threads */
    .small_domain = 4096,   /* a few microseconds of light work */

    /* Arrays that a kernel walks together would share the sets of the first-level cache if they lay
     * whole pages apart. An odd number of cache lines takes them through all the sets in turn. */
    .alias_bytes = 4096,
    .stagger_bytes = 5 * BASE_ALIGN,
};
