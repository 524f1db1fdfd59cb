/* Drawing from a generator. The first operand of a draw's op is the generator's state, and its last
 * result the new one. */
#ifndef ARRAY_RANDOM_H
#define ARRAY_RANDOM_H

#include "array/op.h"

/* A u64 for each of the u64 `counters`. */
ir_value *array_threefry(ir_builder *b, ir_value *key, ir_value *counters);
/* The generator's next u64, which this advances. */
ir_value *array_next_words(trace_op_call *c, const ir_dims *shape);
/* What a draw's callback returns. */
ir_value *array_drawn(trace_op_call *c, ir_value *result);

/* The call's arguments are the generator's id, the op's other operands, and its parameters. */
void *array_draw(const trace_call *c);

#define ARRAY_DRAW(op, ...)                                                                        \
  TRACE_MAKE(rg_array, array_draw, .args = TRACE_ARGS(rng.id, __VA_ARGS__), .tags = {count, tags}, \
             .data = (void *)(op))

#endif
