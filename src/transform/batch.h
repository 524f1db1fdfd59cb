/* Batching: building a block again so that it runs for many lanes at once.
 *
 * A value that differs between lanes gains a first axis, and one that does not keeps its type, so
 * its rank tells which it is. */
#ifndef TRANSFORM_BATCH_H
#define TRANSFORM_BATCH_H

#include "transform/emit.h"

typedef struct {
  ir_builder *b;
  int64_t lanes;
  base_map *map;    /* from the block's values to those built */
  ir_value *active; /* NULL, or for each lane whether it really runs this code */
} ad_batcher;

/* Builds the block on `args`, and returns its results. */
ir_value **ad_batch_block(const ad_batcher *v, const ir_block *block, ir_value *const *args);

/* Applies the block to each item of `args`, whose first axes are `shape`. */
ir_value **ad_map(ir_builder *b, const ir_block *block, const ir_dims *shape,
                  ir_value *const *args);

static inline bool ad_is_batched(const ir_value *built, const ir_value *original) {
  return ir_rank(built) > ir_rank(original);
}
/* `built`, broadcast over the lanes if it is not batched. */
ir_value *ad_batched(const ad_batcher *v, ir_value *built, const ir_value *original);

/* Builds the op on `in`, of which some are batched, and returns its results. It returns NULL,
 * having built nothing, if no one op can do it. */
typedef ir_value **ad_batch_rule(const ad_batcher *v, const ir_op *op, ir_value **in);

/* NULL for control flow, and for ops that have no rule. */
ad_batch_rule *ad_batch_rule_for(const ir_op *op);

#endif
