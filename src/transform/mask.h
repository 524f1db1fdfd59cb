/* Branches and loops for many lanes that may part ways.
 *
 * A lane is one call under rg_vmap, or one row under rg_map_rows. The lanes share one program, so
 * one of them cannot take a branch or leave a loop by itself. Instead all lanes run every branch
 * and every trip, and a mask, a bool for each lane, selects the results that each keeps:
 *
 *   y = if (c) f(x) else g(x)      y = select(c, f(x), g(x))
 *
 *   while (c(x)) x = f(x)          m = c(x)
 *                                  while (any(m)) { x = select(m, f(x), x);  m = m & c(x) }
 *
 * The lanes that really run a block are its active ones. An inner loop must know them: it might
 * never end on the values of a lane that was not meant to reach it.
 *
 * A select of a large array would cost more than an update of a few of its elements. So where an
 * array is only updated in place, the updates are masked instead, and the branches take it in turn.
 */
#ifndef TRANSFORM_MASK_H
#define TRANSFORM_MASK_H

#include "ir/toolkit/batch.h"

typedef struct ad_masker ad_masker;

/* A value is batched as ir/toolkit/batch.h says, unless it has `owners`. */
struct ad_masker {
  ir_builder *b;
  int64_t lanes;
  ir_value *active; /* bool[lanes], or NULL for all */
  void *context;
  /* Builds the block at m->b for the lanes m->active, and returns its results. */
  ir_value **(*build)(const ad_masker *m, const ir_block *block, ir_value *const *args);
  /* May be NULL. If the lanes' values of `original` lie end to end along an axis, it gives that,
   * and returns the lane of each position there; else NULL. */
  ir_value *(*owners)(const ad_masker *m, const ir_value *original, int *axis);
  /* May be NULL. The map from which `build` takes captured values. An update that is a key in it
   * must leave the lanes that are not active as they are. */
  base_map *map;
  /* May be NULL. It builds a loop in which the lanes may end apart, in place of ad_mask_trips. */
  ir_value **(*part_ways)(const ad_masker *m, const ir_op *op, ir_value *const *state);
};

ir_value *ad_any_lane(ir_builder *b, ir_value *mask);

/* The results of an `if` or a `case`, where `choice` has the operand of each lane. */
ir_value **ad_mask_branch(const ad_masker *m, const ir_op *op, ir_value *choice);

/* The results of a `while` that starts from `state`, which it may overwrite. Values that all lanes
 * share stay shared if every trip keeps them so. Each time that more of them turn out to differ,
 * the body is built again; a caller that knows them saves that by batching them first. */
ir_value **ad_mask_loop(const ad_masker *m, const ir_op *op, ir_value **state);

/* Whether a loop is to take another trip, for which these lanes are active. */
typedef ir_value *ad_trip_test(const void *context, ir_builder *b, ir_value *active);
/* Takes a loop's trips while the test holds, or for NULL while any lane goes on. It returns the
 * state, with a value for each lane, and then the lanes that would go on. */
ir_value **ad_mask_trips(const ad_masker *m, const ir_op *op, ir_value *const *state,
                         ad_trip_test *test, const void *context);

#endif
