/* The two ways to run a while backwards: from stored steps, and from checkpoints. */
#ifndef TRANSFORM_REVERSE_LOOP_H
#define TRANSFORM_REVERSE_LOOP_H

#include "transform/residuals.h"

typedef struct {
  ir_op *loop;
  int64_t trips;     /* or -1 */
  ad_residuals step; /* the backward pass of one step: from cotangents to cotangents */
  ir_values seeds;   /* the cotangents that it starts from */
  int carried_count; /* before the loop carried any residuals */
  bool *given;       /* for each carried value: whether it follows from the step's number */
} ad_reversal;

/* Maps each of the body's given arguments to its value at step `number`, an i64. */
void ad_map_given(ir_builder *b, const ad_reversal *r, ir_value *number, base_map *map);

/* Replaces the loop by one that saves at most `slots` copies of `state`, and builds the backward
 * pass at `b`. Returns the final cotangents. */
ir_value **ad_reverse_from_checkpoints(ir_builder *b, const ad_reversal *r, ir_values state,
                                       int64_t slots);

#endif
