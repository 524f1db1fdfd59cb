/* Ragged arrays: rows of different lengths.
 *
 * A ragged array is an rg_array that can be passed to and returned from functions, captured,
 * listed, copied, printed and differentiated by. Any other operation goes through rg_map_rows. */
#ifndef REAGENT_RAGGED_H
#define REAGENT_RAGGED_H

#include "core.h"

/* A ragged array whose row i is a copy of values[offsets[i]] up to values[offsets[i + 1]]. The
 * offsets rise from 0 to the size of the first axis of `values`. The values are padded inside, so a
 * compiled function is compiled again only for another number of rows, or when they outgrow their
 * capacity.
 *
 *   rg_array pt = rg_ragged(all_pt, first_of_event);
 */
RG_API rg_array rg_ragged(rg_array values, rg_array offsets, int count, const rg_arg *tags);
#define rg_ragged(...) RG_CALL_TAGS_(rg_ragged, (RG_P_, RG_P_), __VA_ARGS__)

/* A view of the values of all rows, in order. It is an error in a trace where their number is not
 * known: for an argument, and after a cut. */
RG_API rg_array rg_ragged_values(rg_array ragged);
#define rg_ragged_values(...) RG_CALL_(rg_ragged_values, (RG_P_), __VA_ARGS__)

/* A copy of the offsets, as i64: one more than there are rows. */
RG_API rg_array rg_ragged_offsets(rg_array ragged);
#define rg_ragged_offsets(...) RG_CALL_(rg_ragged_offsets, (RG_P_), __VA_ARGS__)

/* Applies f to each row of the columns, without a loop over the rows. The ragged columns must have
 * the same offsets, and any other column has one entry for each row. f is traced once, for a
 * read-only row of unknown length. On that it may use elementwise functions, reductions, scans,
 * sorts, branches, loops, and rg_at, where a range or a mask cuts the row. A result that has the
 * length of a row is ragged, and any other gets a first axis of rows. An empty row reduces to the
 * identity, and its rg_argmin is -1.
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

#endif
