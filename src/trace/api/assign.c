/* Writes and copies, in both modes. */
#include "trace/api/assign.h"

#include "trace/api/device.h"
#include "trace/api/op.h"
#include "trace/call/tapes.h"
#include "trace/object/handle.h"

static ir_value *converted_value(ir_value *value, bool weak, base_dtype dtype) {
  return weak ? trace_convert_weak(value, dtype) : ir_convert(trace_builder(), value, dtype);
}

static ir_value *convert(trace_op_call *c) {
  return converted_value(c->in[0], c->params[1].value.integers[0], c->params[0].value.integers[0]);
}

static trace_array *converted_array(trace_array *array, base_dtype dtype) {
  static const trace_op op = {convert, .operands = 1};
  if (array->dtype == dtype) return array;
  const trace_args params = TRACE_ARGS(dtype, array->weak);
  return trace_apply_to(&op, (trace_arrays){1, &array}, params, (trace_args){0}).at[0];
}

void trace_assign(trace_array *target, trace_array *source, trace_move move) {
  trace_require_writable(target);
  /* In C, `true` is the integer 1. */
  if (!source->weak || !base_is(source->dtype, BASE_KIND_INTEGER))
    trace_require_assignable(target->dtype, source->dtype);
  if (source->rank && !trace_has_type(source, source->dtype, target->rank, target->shape)) {
    const ir_dims to = trace_shape(target), from = trace_shape(source);
    trace_require_broadcast(target->dtype, &to, &from);
  }
  if (trace_here.recorder) {
    trace_write(target, converted_value(trace_read(source), source->weak, target->dtype), move);
    return;
  }
  trace_require_contents(source);
  if (move == TRACE_ADD) trace_require_contents(target);
  source = converted_array(source, target->dtype);
  if (trace_here.tapes) trace_here.hooks.tapes->assign(target, source, move);
  if (compile_has_devices(trace_backend()))
    trace_assign_on_devices(target, source, move);
  else
    trace_move_array(target, source, move);
  trace_mend(target);
}

trace_array *trace_copy(trace_array *array) {
  if (trace_here.recorder) return trace_traced_like(trace_read(array), array);
  const ir_dims shape = trace_shape(array);
  trace_array *copy = (trace_prefers_devices(array) ? trace_array_on_devices
                                                    : trace_array_new)(array->dtype, &shape);
  trace_assign(copy, array, TRACE_COPY);
  copy->weak = array->weak;
  return trace_make_ragged(copy, array->partition);
}

/* The public functions */

static void write_call(const trace_call *c) {
  trace_array *target = trace_array_arg(c->args.at[0]), *source;
  const rg_arg given = c->args.at[1];
  if (trace_is_scalar(given)) {
    const base_dtype own = trace_scalar_dtype(given);
    if (base_is(own, BASE_KIND_INEXACT)) trace_require_assignable(target->dtype, own);
    source =
        (trace_here.recorder ? trace_scalar_array : trace_passing_scalar)(given, target->dtype);
  } else {
    source = trace_array_arg(given);
  }
  trace_assign(target, source, *(trace_move *)c->data);
}

static rg_status write_or_spoil(const char *name, rg_array target, rg_arg source, trace_move move) {
  const rg_status status =
      trace_do(write_call, &(trace_call){name, TRACE_ARGS(target, source), .data = &move});
  if (status != RG_OK) trace_spoil_handle(target.id);
  return status;
}

void trace_spoil_handle(uint64_t id) {
  const trace_object *object = trace_here.recorder ? NULL : trace_peek(id);
  if (!object) return;
  const trace_arrays arrays = object->type == &trace_list_class
                                  ? ((const trace_list *)object)->items
                                  : (trace_arrays){object->type == &trace_array_class,
                                                   &(trace_array *){(trace_array *)object}};
  for (int i = 0; i < arrays.count; i++) {
    const trace_array *array = arrays.at[i];
    if (!array->trace && !array->read_only && !array->partition) trace_spoil(array);
  }
}

rg_status(rg_assign)(rg_array target, rg_arg source) {
  return write_or_spoil(__func__, target, source, TRACE_COPY);
}

rg_status(rg_add_at)(rg_array target, rg_arg source) {
  return write_or_spoil(__func__, target, source, TRACE_ADD);
}

static void *copy_call(const trace_call *c) {
  if (!trace_is_scalar(c->args.at[0])) return trace_copy(trace_any_array_arg(c->args.at[0]));
  trace_array *scalar = trace_operand_arg(c->args.at[0]);
  scalar->weak = false;
  return scalar;
}

rg_array(rg_copy)(rg_arg x) { return TRACE_MAKE(rg_array, copy_call, .args = TRACE_ARGS(x)); }
