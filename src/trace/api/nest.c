/* Tracing a function into a block of its own, for a transform.
 *
 * The block uses the values around it, so captures and untransformed arguments need nothing. What
 * the function writes comes out as further results, and is written once, after the transform. */
#include "trace/api/nest.h"

#include "ir/toolkit/formula.h"

#include <string.h>

trace_nest trace_nest_open(trace_arrays args) {
  trace_nest nest = {.args = args, .inner_args = trace_arrays_new(args.count)};
  if (args.count) memcpy(nest.inner_args.at, args.at, args.count * sizeof *args.at);
  nest.before = trace_builder()->block->last;
  nest.region = trace_region_open(false);
  nest.block = nest.region->builder.block;
  return nest;
}

void trace_nest_argument(trace_nest *nest, int index, const ir_type *type) {
  trace_recorder *r = trace_here.recorder;
  trace_array *origin = nest->args.at[index];
  ir_value *value = ir_block_add_arg(trace_builder()->module, nest->block, type);
  trace_array *argument = nest->inner_args.at[index] = trace_traced_like(value, origin);
  argument->read_only = origin->read_only;
  trace_shadow *shadow = BASE_NEW(&r->arena, trace_shadow, 1);
  *shadow = (trace_shadow){r->shadows, nest->region, argument, origin, false, false};
  r->shadows = shadow;
}

static void add_change(trace_nest *nest, int arg, const trace_version *version) {
  if (!version->written) return;
  nest->changes[nest->change_count++] = (trace_change){arg, version->variable};
  ir_block_add_result(trace_builder()->module, nest->block, version->value);
}

static bool was_written(const trace_nest *nest, int index) {
  const trace_variable *variable = trace_variable_of(nest->inner_args.at[index]);
  if (variable->newest->region != nest->region || !variable->newest->written) return false;
  for (int k = 0; k < nest->inner_args.count; k++)
    if (k != index && trace_variable_of(nest->inner_args.at[k]) == variable)
      TRACE_THROW("arguments %d and %d are parts of one array, so it is not known which of them is "
                  "a result\n  hint: differentiate a function that makes the call, and returns it",
                  index, k);
  return true;
}

static void add_written_arguments(trace_nest *nest) {
  int64_t last = -1;
  for (int i = 0; i < nest->of.len; i++) last = base_max(last, nest->of.at[i]);
  trace_arrays all = trace_arrays_new(nest->results.count + nest->args.count);
  for (all.count = 0; all.count < nest->results.count; all.count++)
    all.at[all.count] = nest->results.at[all.count];
  for (int i = 0; i < nest->args.count && all.count <= last; i++)
    if (was_written(nest, i)) all.at[all.count++] = nest->inner_args.at[i];
  nest->results = all;
}

void trace_nest_call(trace_nest *nest, trace_fn *inner) {
  nest->results = trace_flatten(trace_fn_call(inner, nest->inner_args));
  trace_require_sound();
  add_written_arguments(nest);
  for (int i = 0; i < nest->results.count; i++)
    ir_block_add_result(trace_builder()->module, nest->block, trace_read(nest->results.at[i]));
  const trace_region *region = nest->region;
  nest->changes = TRACE_SCRATCH(trace_change, nest->args.count + region->versions.len);
  for (int i = 0; i < nest->args.count; i++)
    if (nest->inner_args.at[i] != nest->args.at[i])
      add_change(nest, i, trace_version_of(nest->inner_args.at[i]->storage.variable));
  for (int i = 0; i < region->versions.len; i++) add_change(nest, -1, region->versions.at[i]);
  trace_region_close(nest->region);
}

void trace_nest_call_lanes(trace_nest *nest, trace_fn *inner, int64_t lanes) {
  trace_recorder *r = trace_here.recorder;
  ir_builder *b = trace_builder();
  ir_value *outer = r->lane;
  ir_value *lane = ir_block_add_arg(b->module, nest->block, ir_scalar_type(b->module, BASE_U64));
  /* No row has 2^40 values. An odd stride loses no bits of `outer` when the product wraps. */
  if (r->maps_rows && ir_is_symbolic(lanes)) lanes = (INT64_C(1) << 40) + 1;
  if (outer) lane = ADD(MUL(outer, lanes), lane);
  r->lane = lane;
  trace_nest_call(nest, inner);
  r->lane = outer;
}

ir_value *trace_shared_by_lanes(ir_value *value, bool varies, trace_variable *variable) {
  if (!varies) return value;
  ir_builder *b = trace_builder();
  if (variable->takes_max) /* with no lanes it stays as it is */
    return BINARY(IR_MAXIMUM, ir_reduce(b, IR_MAXIMUM, value, &IR_DIMS(0)), trace_get(variable));
  TRACE_THROW(
      "the write at %s puts what differs between the lanes or rows into an array that they share\n"
      "  hint: return the value; under rg_vmap, a mapped argument can be written too",
      trace_loc_str(variable->written_at));
}

trace_arrays trace_nest_finish(const trace_nest *nest, ir_value *const *values) {
  /* A variable comes first: an argument may be another part of it. */
  for (int i = nest->change_count - 1; i >= 0; i--) {
    const trace_change *change = &nest->changes[i];
    ir_value *value = values[nest->results.count + i];
    if (change->arg < 0) {
      trace_set(change->variable, value);
    } else {
      trace_write(nest->args.at[change->arg], value, TRACE_COPY);
    }
  }
  trace_adopt_checks(nest->before);
  trace_arrays results = trace_arrays_new(nest->results.count);
  for (int i = 0; i < results.count; i++) {
    results.at[i] = trace_traced(values[i]);
    results.at[i]->weak = nest->results.at[i]->weak && !results.at[i]->rank;
  }
  return trace_unflatten(results, nest->results);
}

ir_dims trace_tag_wrt(trace_args tags) {
  const rg_arg *tag = trace_tag(tags, "RG_WRT");
  return tag ? trace_dims(*tag, "RG_WRT") : IR_DIMS(0);
}

void trace_check_wrt(const ir_dims *wrt, trace_arrays args) {
  for (int i = 0; i < wrt->len; i++) {
    const int64_t index = wrt->at[i];
    if (index < 0 || index >= args.count)
      TRACE_THROW("RG_WRT names argument %" PRId64 ", and the call has %d", index, args.count);
    if (ir_dims_find(wrt, index) != i)
      TRACE_THROW("RG_WRT names argument %" PRId64 " twice", index);
    if (!base_is(args.at[index]->dtype, BASE_KIND_INEXACT))
      TRACE_THROW("argument %" PRId64 " is %s, which has no derivative\n"
                  "  hint: leave it out of RG_WRT, or pass a floating array",
                  index, trace_array_str(args.at[index]));
  }
}
