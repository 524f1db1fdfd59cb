/* Fitting values to shapes, and small rearrangements. */
#ifndef ARRAY_SHAPE_H
#define ARRAY_SHAPE_H

#include "array/op.h"

/* x, which must have one element, as a scalar. */
ir_value *array_scalar(ir_builder *b, ir_value *x, const char *what);
/* The scalar, in the type and the shape of `like`. */
ir_value *array_spread(ir_builder *b, ir_value *scalar, const ir_value *like);
/* The vector along one axis of `shape`, repeated along the others. */
ir_value *array_along(ir_builder *b, ir_value *vector, const ir_dims *shape, int axis);
/* x, repeated to `shape` by NumPy's rule. */
ir_value *array_fit(ir_builder *b, ir_value *x, const char *what, const ir_dims *shape);
ir_value *array_new_axis(ir_builder *b, ir_value *x, int axis);
/* x[…, index, …], without that axis. */
ir_value *array_pick(ir_builder *b, ir_value *x, int axis, int64_t index);
/* Gives x and y the same axes before the last `x_own` and `y_own` ones, and returns those. */
ir_dims array_share_batch(ir_builder *b, ir_value **x, int x_own, ir_value **y, int y_own);
/* RG_AXIS of the first operand, which this flattens if the tag is not given. */
int array_axis_or_flatten(trace_op_call *c);
/* Moves the elements a number of positions up an axis, round its end. */
ir_value *array_roll(ir_builder *b, ir_value *x, int axis, int64_t shift);
/* The same by an i64 scalar, as a gather, which a symbolic size needs. */
ir_value *array_roll_by(ir_builder *b, ir_value *x, int axis, ir_value *shift);

#endif
