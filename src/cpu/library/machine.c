/* The thresholds of fusion on a CPU.
 *
 * Each comes from the reason beside it, and none from a timing. What was measured is how much hangs
 * on them: each from `unrolled_terms` to `small_domain` was halved and then doubled, and the
 * schedules of the race's programs were compared. Where any changed, the comment says how many.
 */
#include "cpu/library/library.h"
#include "cpu/library/tiled.h"

/* A `batch` (prepare/groups.c) is called as a routine is. */
static bool has_routine(const ir_op *op) { return op->code == IR_BATCH || cpu_library_takes(op); }

/* Its callee takes a row-major item, but the items may lie anywhere, or all in one place. */
static bool reads_strided(const ir_op *op, int operand, const ir_dims *strides) {
  if (op->code != IR_BATCH) return cpu_library_reads_strided(op, operand, strides);
  const ir_dims dense = ir_dims_strides(ir_shape(op->in[operand]));
  for (int axis = 1; axis < dense.len; axis++)
    if (ir_dim(op->in[operand], axis) > 1 && strides->at[axis] != dense.at[axis]) return false;
  return true;
}

const fuse_machine cpu_fuse_machine = {
    .name = "cpu",
    .has_routine = has_routine,
    .reads_strided = reads_strided,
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
