/* The variables, regions and captures of a trace. */
#include "ir/size.h"
#include "trace/record/buffer.h"
#include "trace/record/program.h"

ir_builder *trace_builder(void) {
  ir_builder *b = &trace_here.recorder->region->builder;
  b->loc = trace_here.loc;
  return b;
}

const ir_type *trace_type_of(const trace_array *array) {
  const ir_dims shape = trace_shape(array);
  return ir_tensor_type(trace_builder()->module, array->dtype, &shape);
}

void trace_require_sound(void) {
  if (trace_here.failures != trace_here.recorder->failures)
    TRACE_THROW("a call failed while the function was traced");
}

void trace_require_on_host(const trace_array *array) {
  if (trace_here.recorder)
    TRACE_THROW("the array made at %s has no value while the function called at %s is traced\n"
                "  hint: branch with RG_IF or rg_where, loop with RG_WHILE, look with rg_print, or "
                "return it",
                trace_loc_str(array->made), trace_loc_str(trace_here.recorder->loc));
  trace_require_contents(array);
}

/* Variables */

static trace_variable *new_variable(trace_region *region, ir_value *value) {
  struct {
    trace_variable variable;
    trace_version version;
  } *both = base_arena_alloc(&trace_here.recorder->arena, 1, sizeof *both);
  both->variable = (trace_variable){.newest = &both->version, .made = trace_here.loc};
  both->version = (trace_version){&both->variable, region, .value = value, .entry = value};
  return &both->variable;
}

trace_variable *trace_variable_new(ir_value *value) {
  return new_variable(trace_here.recorder->region, value);
}

trace_variable *trace_top_variable_new(ir_value *value) {
  return new_variable(trace_here.recorder->top, value);
}

/* Carries the newest version into `region`, through the regions between. */
static trace_version *version_in(trace_variable *variable, trace_region *region) {
  if (variable->newest->region == region) return variable->newest;
  trace_version *outer = version_in(variable, region->outer);
  base_arena *arena = &trace_here.recorder->arena;
  ir_builder *b = &region->builder;
  ir_value *entry =
      region->is_loop ? ir_block_add_arg(b->module, b->block, outer->value->type) : outer->value;
  trace_version *version = BASE_NEW(arena, trace_version, 1);
  *version = (trace_version){variable, region, outer, .value = entry, .entry = entry};
  BASE_PUSH(arena, &region->versions, version);
  return variable->newest = version;
}

trace_version *trace_version_of(trace_variable *variable) {
  if (variable->buffer) trace_use_buffer(variable->buffer);
  while (variable->newest->region->closed) {
    if (!variable->newest->outer)
      TRACE_THROW("an array made at %s is used after the end of the body or function at %s\n"
                  "  hint: to pass a value out, write it to an array from outside: rg_assign(x, …)",
                  trace_loc_str(variable->made), trace_loc_str(variable->newest->region->loc));
    variable->newest = variable->newest->outer;
  }
  return variable->constant ? variable->newest : version_in(variable, trace_here.recorder->region);
}

ir_value *trace_get(trace_variable *variable) { return trace_version_of(variable)->value; }

void trace_set(trace_variable *variable, ir_value *value) {
  trace_version *version = trace_version_of(variable);
  version->value = value;
  version->written = true;
  if (variable->buffer) trace_write_buffer(variable->buffer);
}

/* Arrays */

trace_array *trace_traced(ir_value *value) {
  trace_array *array = trace_root_new(ir_dtype(value), ir_shape(value), 0);
  array->trace = trace_serial();
  array->storage.residence = TRACE_TRACED;
  array->storage.variable = trace_variable_new(value);
  return array;
}

trace_array *trace_traced_constant(ir_value *value) {
  trace_array *array = trace_traced(value);
  array->storage.variable->constant = array->read_only = true;
  return array;
}

trace_array *trace_traced_like(ir_value *value, const trace_array *like) {
  trace_array *array = trace_traced(value);
  array->weak = like->weak && !array->rank;
  return trace_make_ragged(array, like->partition);
}

trace_array *trace_scalar_array(rg_arg scalar, base_dtype dtype) {
  const base_scalar value = trace_scalar_as(scalar, dtype);
  trace_array *array;
  if (trace_here.recorder) {
    ir_builder *b = trace_builder();
    if (scalar.kind == RG_KIND_INT && ir_is_size_in(b->module, scalar.value.integers[0]))
      TRACE_THROW(
          "a size from rg_varying_dim is no number\n  hint: rg_length gives it as an array");
    array = trace_traced(ir_splat(b, ir_scalar_type(b->module, dtype), value));
  } else {
    array = trace_array_new(dtype, &IR_NO_DIMS);
    base_store(dtype, trace_host_data(array), 0, value);
  }
  array->weak = true;
  return array;
}

trace_array *trace_operand_arg(rg_arg arg) {
  if (trace_is_scalar(arg)) return trace_scalar_array(arg, trace_scalar_dtype(arg));
  return trace_array_arg(arg);
}

/* Regions */

trace_region *trace_region_open(bool is_loop) {
  trace_recorder *r = trace_here.recorder;
  /* The ops that a region's functions build have regions too. */
  if (r->region->depth >= IR_MAX_NESTING / 2)
    TRACE_THROW("branches, loops and transforms nest more than %d deep\n"
                "  hint: a trace runs both branches of an RG_IF, so one cannot end a recursion; "
                "loop with RG_WHILE",
                IR_MAX_NESTING / 2);
  trace_region *region = BASE_NEW(&r->arena, trace_region, 1);
  *region = (trace_region){r->region, ir_region_builder(trace_builder()), trace_here.loc,
                           .depth = r->region->depth + 1, .is_loop = is_loop};
  r->head.depth = region->depth;
  return r->region = region;
}

void trace_unwind(trace_recorder *r, int depth) {
  for (; r->region->depth > depth; r->region = r->region->outer) r->region->closed = true;
  r->head.depth = r->region->depth;
  while (r->shadows && r->shadows->region->closed) r->shadows = r->shadows->next;
}

/* Captures */

trace_array *trace_stand_in(trace_array *root) {
  trace_recorder *r = trace_here.recorder;
  trace_array *stand_in = base_map_get(&r->stand_ins, root);
  if (stand_in) return stand_in;
  trace_refuse_placeholder(root);
  stand_in = trace_add_whole(root, true);
  trace_bind(root, stand_in);
  return stand_in;
}

void trace_bind(trace_array *root, trace_array *stand_in) {
  trace_recorder *r = trace_here.recorder;
  trace_retain_in(&r->arena, root);
  base_map_set(&r->stand_ins, root, trace_retain_in(&r->arena, stand_in));
  if (root->storage.residence == TRACE_WRAPPED) BASE_PUSH(&r->arena, &r->wrapped, root);
}

/* A loop's second pass, and a second trace for overlapping arrays, must find the same captures. */
trace_array *trace_wrapped_once(trace_array *wrapped) {
  trace_recorder *r = trace_here.recorder;
  for (int i = 0; i < r->wrapped.len; i++) {
    trace_array *known = r->wrapped.at[i];
    if (known->storage.wrapped_in_trace && known->read_only == wrapped->read_only &&
        trace_same_elements(known, wrapped))
      return known;
  }
  wrapped->storage.wrapped_in_trace = true;
  return wrapped;
}
