/* Ragged arrays: rows of different lengths.
 *
 * A ragged array is an rg_array that can be passed to and returned from functions, captured,
 * listed, copied, printed and differentiated by. Elementwise functions, reductions, histograms,
 * searches, rg_at and rg_concat take one whole. So does a function with RG_AXIS(1) that makes no
 * view, which then works along each row. Any other operation goes through rg_map_rows. */
#ifndef REAGENT_RAGGED_H
#define REAGENT_RAGGED_H

#include "core.h"

/* Making them, and their parts */

/* A ragged array whose row i is a copy of values[offsets[i]] up to values[offsets[i + 1]]. The
 * offsets rise from 0 to rg_length(values), which is below 2^31. If the values are ragged, the
 * result is nested. They are padded inside, so a compiled function is compiled again only when they
 * outgrow their capacity, or for another number of rows unless RG_VARYING names that.
 *
 *   rg_array pt = rg_ragged(all_pt, first_of_event);
 */
RG_API rg_array rg_ragged(rg_array values, rg_array offsets, int count, const rg_arg *tags);
#define rg_ragged(...) RG_CALL_TAGS_(rg_ragged, (RG_P_, RG_P_), __VA_ARGS__)

/* A view of the values of all rows, in order. Those of a nested array are ragged. In a trace that
 * does not know their number, they are read-only and have an axis of unknown length. */
RG_API rg_array rg_ragged_values(rg_array ragged);
#define rg_ragged_values(...) RG_CALL_(rg_ragged_values, (RG_P_), __VA_ARGS__)

/* A copy of the offsets, as i64: one more than there are rows. */
RG_API rg_array rg_ragged_offsets(rg_array ragged);
#define rg_ragged_offsets(...) RG_CALL_(rg_ragged_offsets, (RG_P_), __VA_ARGS__)

/* The length of each row, as i64. */
RG_API rg_array rg_ragged_lengths(rg_array ragged);
#define rg_ragged_lengths(...) RG_CALL_(rg_ragged_lengths, (RG_P_), __VA_ARGS__)

struct ArrowSchema;
struct ArrowArray;

/* The columns of an array from Arrow's C data interface, as read-only arrays of its own memory. A
 * list is ragged, a list of a fixed size is an axis, and a struct or a record batch gives a column
 * for each field, with a name such as "jets.pt". Bools are copied, and nulls are an error. The
 * array is taken over, and released when nothing uses it any more. On failure it is still the
 * caller's, as the schema always is. */
RG_API rg_list rg_from_arrow(const struct ArrowSchema *schema, struct ArrowArray *array, int count,
                             const rg_arg *tags);
#define rg_from_arrow(...) RG_CALL_TAGS_(rg_from_arrow, (RG_P_, RG_P_), __VA_ARGS__)

/* Functions of a row */

/* Applies f to each row of the columns, without a loop over the rows. Ragged columns may have
 * different offsets. Any other column has one entry for each row, or one for all. f is traced once,
 * for read-only rows of unknown lengths, and may use most of the library on them. A result that
 * starts with such a length is ragged, one that starts with two is nested, and any other gets a
 * first axis of rows. An empty row reduces to the identity, and its rg_argmin is -1.
 *
 *   static rg_array leading(rg_array pt, rg_array eta) {
 *     return rg_take_or(eta, rg_argmax(pt), NAN);
 *   }
 *   rg_list out = rg_map_rows(rg_func(leading), pt, eta);
 */
RG_API rg_list rg_map_rows(rg_fn f, int count, const rg_arg *columns);
#define rg_map_rows(...) RG_CALL_TAGS_(rg_map_rows, (RG_P_), __VA_ARGS__)

/* The same for a function that has one result. */
RG_API rg_array rg_map_rows1(rg_fn f, int count, const rg_arg *columns);
#define rg_map_rows1(...) RG_CALL_TAGS_(rg_map_rows1, (RG_P_), __VA_ARGS__)

/* The size of x's first axis, as an integer array. It is how a row tells its length. */
RG_API rg_array rg_length(rg_array x);
#define rg_length(...) RG_CALL_(rg_length, (RG_P_), __VA_ARGS__)

/* 0, 1, … for the entries of x's first axis, as i64. For a ragged array it is each value's index in
 * its row. */
RG_API rg_array rg_local_index(rg_arg x);
#define rg_local_index(...) RG_CALL_(rg_local_index, (RG_A_), __VA_ARGS__)

/* Pairs */

/* Lets a combination have an entry more than once. */
#define RG_WITH_REPLACEMENT RG_FLAG_("RG_WITH_REPLACEMENT")

/* All ways to choose k entries along an axis, by default the first, in the order of nested loops
 * with i < j < …. It returns k arrays: the first members of all of them, the second ones, and so
 * on. k is at most 16. Tags: RG_AXIS, RG_WITH_REPLACEMENT.
 *
 *   rg_list pairs = rg_combinations(pt, 2, RG_AXIS(1));
 */
RG_API rg_list rg_combinations(rg_arg x, int64_t k, int count, const rg_arg *tags);
#define rg_combinations(...) RG_CALL_TAGS_(rg_combinations, (RG_A_, RG_P_), __VA_ARGS__)

/* All ways to take one entry from each array along an axis, by default the first, with the last
 * array's changing fastest. It returns an array of members for each. Tags: RG_AXIS.
 *
 *   rg_list both = rg_cartesian(pt, eta, RG_AXIS(1));
 */
RG_API rg_list rg_cartesian(int count, const rg_arg *arrays);
#define rg_cartesian(...) RG_CALL_ALL_(rg_cartesian, __VA_ARGS__)

#endif
