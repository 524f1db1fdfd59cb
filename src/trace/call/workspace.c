/* Taking a call's workspace, and explaining a failure. */
#include "trace/call/workspace.h"

#include "base/no_room.h"

static const ir_value *largest_in(const ir_block *block, const ir_value *largest) {
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int r = 0; r < op->region_count - (op->code == IR_CUSTOM_JVP || op->code == IR_CUSTOM_VJP);
         r++)
      largest = largest_in(op->regions[r], largest);
    for (int i = 0; i < op->out_count; i++)
      if (!largest || ir_type_bytes(op->out[i]->type) > ir_type_bytes(largest->type))
        largest = op->out[i];
  }
  return largest;
}

typedef struct {
  size_t bytes;
  void *memory;
} workspace;

static void take_workspace(void *w) {
  ((workspace *)w)->memory = trace_scratch(((workspace *)w)->bytes, 1);
}

void *trace_workspace(const trace_code *code, size_t bytes) {
  if (bytes < 1 << 20)
    return trace_scratch(bytes, 1); /* a short call has no time to catch a failure */
  workspace w = {.bytes = bytes};
  base_error error = {0};
  if (base_protect(&error, take_workspace, &w)) return w.memory;
  base_error_clear(&error);
  const ir_value *v = largest_in(code->func->body, NULL);
  base_throw(BASE_NO_MEMORY, trace_here.loc,
             "out of memory: the call's temporary arrays need %s\n  hint: the largest array that "
             "it records is %s, at %s",
             base_bytes_str(bytes).at, trace_type_str(ir_dtype(v), ir_rank(v), ir_shape(v)->at),
             trace_loc_str(v->op->loc));
}
