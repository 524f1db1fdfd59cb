/* A custom call's routine with the types of its arrays, as compiled code carries it. */
#ifndef IR_HOST_CALL_H
#define IR_HOST_CALL_H

#include "ir/ir.h"

typedef struct {
  const char *target;
  ir_routine routine;
  int in_count, out_count;
  base_tensor *tensors; /* the operands and then the results, without their data */
} ir_host_call;

/* It needs nothing of the op's module. */
ir_host_call ir_host_call_of(base_arena *arena, const ir_op *op);

#endif
