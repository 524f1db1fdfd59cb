/* Between arrays and the caller's memory. */
#include "trace/call/device_parts.h"
#include "trace/call/device_run.h"
#include "trace/call/tapes.h"
#include "trace/host/literal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void check_address(const void *data, const trace_array *array) {
  if (!data && array->count) TRACE_THROW("the address is NULL");
  const int alignment = base_dtype_bytes(base_real_dtype(array->dtype));
  if ((uintptr_t)data % alignment)
    TRACE_THROW("the address %p is not aligned to the %d bytes that %s needs\n"
                "  hint: rg_from copies from any address",
                data, alignment, base_dtypes[array->dtype].name);
}

/* The caller's memory, laid out as the tags say. */
static trace_array *wrap_as_tagged(const trace_call *c, base_dtype dtype, const ir_dims *shape) {
  const rg_arg *given = trace_tag(c->tags, "RG_STRIDES");
  const bool column_major = trace_tag(c->tags, "RG_COL_MAJOR");
  if (given && column_major) TRACE_THROW("both RG_STRIDES and RG_COL_MAJOR are given");
  ir_dims strides = given ? trace_dims(*given, "RG_STRIDES") : *shape;
  if (strides.len != shape->len)
    TRACE_THROW("RG_STRIDES has %d entries, and the shape has %d", strides.len, shape->len);
  uint64_t stride = 1;
  for (int i = 0; column_major && i < shape->len; stride *= shape->at[i++])
    strides.at[i] = (int64_t)stride;
  trace_array *array =
      trace_wrap(c->data, dtype, shape, given || column_major ? &strides : NULL, NULL);
  if (!c->data) check_address(NULL, array);
  return array;
}

static trace_array *wrap_arguments(const trace_call *c) {
  const base_dtype dtype = trace_dtype_arg(c->args.at[0]);
  const ir_dims shape = trace_shape_arg(c->args.at[1]);
  return wrap_as_tagged(c, dtype, &shape);
}

static trace_array *dense_copy(const trace_array *source) {
  const ir_dims shape = trace_shape(source);
  trace_array *copy = trace_array_new(source->dtype, &shape);
  trace_copy_out(source, trace_host_data(copy));
  return copy;
}

static void *from(const trace_call *c) {
  trace_check_tags(c->tags, "RG_STRIDES RG_COL_MAJOR");
  const trace_array *source = wrap_arguments(c);
  const ir_dims shape = trace_shape(source);
  if (trace_here.recorder) {
    trace_snapshot *snapshot = trace_here.recorder->program->snapshot;
    uintptr_t begin, end;
    trace_address_range(source, &begin, &end);
    if (snapshot) trace_snapshot_add_numbers(snapshot, begin, end);
    return trace_traced(ir_constant(trace_builder(), source->dtype, &shape, trace_dense(source)));
  }
  return dense_copy(source);
}

rg_array(rg_from)(const void *data, rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, from, .args = TRACE_ARGS(dtype, shape), .tags = {count, tags},
                    .data = (void *)data);
}

/* The program runs after the traced function has returned, and its locals have ended. */
static void refuse_local_of_trace(const void *data) {
  const uintptr_t address = (uintptr_t)data;
  if (address > (uintptr_t)__builtin_frame_address(0) && address < trace_here.recorder->frames)
    TRACE_THROW("the buffer is a local variable of the traced function, and ends before the "
                "program runs\n  hint: copy it with rg_from, or make it static");
}

static void *wrap(const trace_call *c) {
  trace_check_tags(c->tags, "RG_STRIDES RG_COL_MAJOR RG_READ_ONLY");
  trace_array *array = wrap_arguments(c);
  check_address(c->data, array);
  array->read_only = trace_tag(c->tags, "RG_READ_ONLY");
  if (!trace_here.recorder) return array;
  refuse_local_of_trace(c->data);
  return trace_wrapped_once(array);
}

rg_array(rg_wrap)(const void *data, rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, wrap, .args = TRACE_ARGS(dtype, shape), .tags = {count, tags},
                    .data = (void *)data);
}

static void *wrap_literal(const trace_call *c) {
  trace_array *literal = wrap(c);
  if (trace_here.recorder) return literal;
  trace_array *copy = dense_copy(literal);
  copy->read_only = literal->read_only;
  if (literal->layout.dense) copy->storage.residence = TRACE_WRAPPED; /* for rg_rebind */
  return copy;
}

static void *refuse_literal(const trace_call *c) {
  (void)c;
  TRACE_THROW("the data may lie in a compound literal, which ends with the call around this one\n"
              "  hint: give the literal alone, put it in a variable, or copy it with rg_from");
}

rg_array rg_wrap_written_(const char *text, const void *data, rg_dtype dtype, rg_shape shape,
                          int count, const rg_arg *tags) {
  const trace_literal_use use = *text ? trace_find_literal(text) : TRACE_NO_LITERAL;
  if (use == TRACE_NO_LITERAL) return (rg_wrap)(data, dtype, shape, count, tags);
  const trace_call call = {.name = "rg_wrap",
                           .args = TRACE_ARGS(dtype, shape),
                           .tags = {count, tags},
                           .data = (void *)data};
  return (rg_array){trace_make(use == TRACE_ONLY_LITERAL ? wrap_literal : refuse_literal, &call)};
}

static void rebind(const trace_call *c) {
  trace_array *array = trace_array_arg(c->args.at[0]);
  if (trace_here.recorder)
    TRACE_THROW("a trace cannot record this\n  hint: rebind between the compiled calls");
  if (array->storage.residence != TRACE_WRAPPED || array->storage.owner)
    TRACE_THROW("the array made at %s does not come straight from rg_wrap",
                trace_loc_str(array->made));
  check_address(c->data, array);
  if (trace_here.tapes) trace_here.hooks.tapes->forget(array);
  if (c->data) array->storage.data = c->data;
  array->storage.spoiled = false;
}

rg_status(rg_rebind)(rg_array wrapped, const void *data) {
  return TRACE_DO(rebind, .args = TRACE_ARGS(wrapped), .data = (void *)data);
}

static void *placeholder(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  const ir_dims shape = trace_shape_arg(c->args.at[1]);
  trace_array *array = trace_root_new(trace_dtype_arg(c->args.at[0]), &shape, 0);
  array->storage.residence = TRACE_PLACEHOLDER;
  return array;
}

rg_array(rg_placeholder)(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, placeholder, .args = TRACE_ARGS(dtype, shape), .tags = {count, tags});
}

static trace_array *readable(rg_arg arg) {
  trace_array *array = trace_array_arg(arg);
  trace_require_on_host(array);
  return trace_is_device_part(array) ? trace_read_part(array) : array;
}

static void read_out(const trace_call *c) {
  trace_check_tags(c->tags, "RG_COL_MAJOR");
  const trace_array *array = readable(c->args.at[0]);
  const uint64_t bytes = c->args.at[1].value.id;
  if (bytes != trace_bytes(array))
    TRACE_THROW("%s has %zu bytes, and the buffer has %" PRIu64, trace_array_str(array),
                trace_bytes(array), bytes);
  const ir_dims shape = trace_shape(array);
  trace_move_array(wrap_as_tagged(c, array->dtype, &shape), array, TRACE_COPY);
}

rg_status(rg_read)(rg_array x, void *data, size_t bytes, int count, const rg_arg *tags) {
  return TRACE_DO(read_out, .args = TRACE_ARGS(x, bytes), .tags = {count, tags}, .data = data);
}

static void item(const trace_call *c) {
  const trace_array *array = readable(c->args.at[0]);
  if (array->count != 1 || base_is(array->dtype, BASE_KIND_COMPLEX))
    TRACE_THROW("%s is not one real number\n  hint: rg_read copies any array out",
                trace_array_str(array));
  const base_scalar value = base_load(array->dtype, trace_dense(array), 0);
  *(double *)c->data = base_convert(array->dtype, BASE_F64, value).re;
}

double(rg_item)(rg_array x) {
  double value = NAN;
  TRACE_DO(item, .args = TRACE_ARGS(x), .data = &value);
  return value;
}

static void wait_for(const trace_call *c) {
  const trace_array *array = trace_any_array_arg(c->args.at[0]);
  if (trace_here.recorder) return;
  trace_require_contents(array);
  trace_wait(array->root);
}

rg_status(rg_wait)(rg_array x) { return TRACE_DO(wait_for, .args = TRACE_ARGS(x)); }
