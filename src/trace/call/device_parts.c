/* A small program gathers or scatters a view's elements. The view's offset is an argument, so one
 * program serves all the rows, say, of an array. */
#include "trace/call/device_parts.h"

#include "ir/toolkit/formula.h"
#include "trace/call/cache.h"
#include "trace/record/program.h"
#include "trace/record/record.h"

/* A tape would take these programs for the user's. */
bool trace_is_device_part(const trace_array *view) {
  const trace_storage *storage = &view->root->storage;
  return storage->is_shared_on_device && view != view->root && view->count && !view->layout.table &&
         !view->layout.may_repeat && !storage->spoiled && !trace_here.tapes &&
         compile_has_devices(trace_backend());
}

static trace_array *offset_of(const trace_array *view) {
  trace_array *offset = trace_array_new(BASE_I64, &IR_NO_DIMS);
  *(int64_t *)trace_host_data(offset) = view->layout.offset;
  return offset;
}

/* Of the view's elements in the root, as a list. */
static ir_value *positions_of(const trace_array *view, trace_array *offset) {
  const ir_dims shape = trace_shape(view);
  ir_value *first = trace_read(trace_add_whole(offset, false));
  ir_builder *b = trace_builder();
  ir_value *positions = ir_broadcast(b, first, &shape);
  for (int axis = 0; axis < view->rank; axis++) {
    ir_value *stride = ir_broadcast(b, ir_index(b, view->layout.strides[axis]), &shape);
    positions = ADD(positions, MUL(ir_iota(b, BASE_I64, &shape, axis), stride));
  }
  return ir_flatten(b, positions);
}

trace_array *trace_read_part(trace_array *view) {
  trace_array *args[] = {view->root, offset_of(view)};
  const ir_dims shape = trace_shape(view);
  trace_begin();
  ir_value *whole = trace_read(trace_add_whole(args[0], false));
  ir_value *positions = positions_of(view, args[1]);
  ir_builder *b = trace_builder();
  trace_array *part =
      trace_traced(ir_reshape(b, ir_take_at(b, ir_flatten(b, whole), positions, 0), &shape));
  return trace_run_once(trace_end((trace_arrays){1, &part}), (trace_arrays){2, args}, NULL).at[0];
}

void trace_write_part(trace_array *view, trace_array *source, trace_move move) {
  if (source->root == view->root) source = trace_read_part(source);
  trace_array *args[] = {view->root, offset_of(view), source};
  const ir_dims shape = trace_shape(view);
  const ir_gather_attrs attrs = {.collapsed_axes = IR_DIMS(0),
                                 .index_map = IR_DIMS(0),
                                 .index_vector_axis = 1,
                                 .unique = true,
                                 .is_proved = true};
  trace_begin();
  trace_array *root = trace_add_whole(args[0], false);
  ir_value *whole = trace_read(root), *positions = positions_of(view, args[1]);
  ir_value *given = trace_read(trace_add_whole(source, false));
  ir_builder *b = trace_builder();
  ir_value *updated =
      ir_scatter(b, move == TRACE_ADD ? IR_ADD : IR_OPCODE_COUNT, ir_flatten(b, whole), positions,
                 ir_flatten(b, trace_broadcast_to(b, given, &shape)), &attrs);
  trace_write(root, ir_reshape(b, updated, ir_shape(whole)), TRACE_COPY);
  trace_run_once(trace_end((trace_arrays){0}), (trace_arrays){3, args}, NULL);
}
