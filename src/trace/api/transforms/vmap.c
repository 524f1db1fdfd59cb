/* rg_vmap. */
#include "trace/api/nest.h"
#include "transform/transform.h"

typedef struct {
  trace_fn fn;
  ir_dims in_axes, out_axes; /* of length -1 where they are not given */
} vmap;

/* The block's arguments: the mapped ones, and last the number of the lane. */
typedef struct {
  int64_t lanes;
  int count;
  ir_value **values;
  int *axes;
  int *axis_of; /* for each of the call's arguments */
} mapping;

static void require_entries(const char *tag, const ir_dims *axes, int count, const char *what) {
  if (axes->len >= 0 && axes->len != count)
    TRACE_THROW("%s has %d entries, for %d %s", tag, axes->len, count, what);
}

static mapping read_arguments(const vmap *v, trace_arrays args) {
  require_entries("RG_IN_AXES", &v->in_axes, args.count, "arguments");
  mapping m = {-1, 0, TRACE_SCRATCH(ir_value *, args.count + 1), TRACE_SCRATCH(int, args.count + 1),
               TRACE_SCRATCH(int, args.count)};
  for (int i = 0, first = 0; i < args.count; i++) {
    trace_array *arg = args.at[i];
    const int64_t given = v->in_axes.len < 0 ? 0 : v->in_axes.at[i];
    m.axis_of[i] = TRANSFORM_SHARED;
    if (given == RG_SHARED) continue;
    trace_refuse_ragged(arg);
    if (given < -arg->rank || given >= arg->rank)
      TRACE_THROW("argument %d is %s, which has no axis %" PRId64 " to map\n"
                  "  hint: RG_SHARED in RG_IN_AXES gives every lane the whole argument",
                  i, trace_array_str(arg), given);
    const int axis = m.axis_of[i] = m.axes[m.count] = trace_axis(given, arg->rank);
    m.values[m.count] = trace_read(arg);
    const int64_t lanes = ir_dim(m.values[m.count++], axis);
    if (m.lanes < 0) m.lanes = lanes, first = i;
    if (lanes != m.lanes)
      TRACE_THROW("argument %d, %s, has %s lanes, and argument %d, %s, has %s", first,
                  trace_array_str(args.at[first]), ir_size_str(m.lanes).at, i, trace_array_str(arg),
                  ir_size_str(lanes).at);
  }
  if (m.lanes < 0) TRACE_THROW("no argument is mapped, so the number of lanes is not known");
  m.values[m.count] = ir_iota(trace_builder(), BASE_U64, &IR_DIMS(m.lanes), 0);
  m.axes[m.count] = 0;
  return m;
}

static trace_nest trace_one_lane(trace_fn *inner, trace_arrays args, const mapping *m) {
  trace_nest nest = trace_nest_open(args);
  ir_builder *b = trace_builder();
  for (int i = 0, mapped = 0; i < args.count; i++) {
    if (m->axis_of[i] == TRANSFORM_SHARED) continue;
    ir_dims shape = *ir_shape(m->values[mapped++]);
    ir_dims_remove(&shape, m->axis_of[i]);
    trace_nest_argument(&nest, i, ir_tensor_type(b->module, args.at[i]->dtype, &shape));
    for (int k = 0; k < i; k++)
      if (args.at[k] == args.at[i] && m->axis_of[k] == m->axis_of[i])
        nest.inner_args.at[i] = nest.inner_args.at[k];
  }
  trace_nest_call_lanes(&nest, inner, m->lanes);
  return nest;
}

static ir_value *with_lanes(ir_value *value, bool varies, int64_t lanes, int64_t axis) {
  ir_builder *b = trace_builder();
  if (!varies) {
    ir_dims shape = *ir_shape(value);
    ir_dims_insert(&shape, 0, lanes);
    value = ir_broadcast(b, value, &shape);
  }
  return ir_move_axis(b, value, 0, trace_axis(axis, ir_rank(value)));
}

static trace_arrays apply(trace_fn *fn, trace_arrays args) {
  const vmap *v = (vmap *)fn;
  const mapping m = read_arguments(v, args);
  const trace_nest nest = trace_one_lane(fn->inner, args, &m);
  const int count = nest.results.count;
  require_entries("RG_OUT_AXES", &v->out_axes, count, "results");
  bool *varies = TRACE_SCRATCH(bool, nest.block->results.len);
  ir_value **values =
      transform_vmap(trace_builder(), nest.block, m.values, m.axes, m.lanes, varies);
  for (int i = 0; i < count; i++) {
    trace_refuse_ragged(nest.results.at[i]);
    values[i] =
        with_lanes(values[i], varies[i], m.lanes, v->out_axes.len < 0 ? 0 : v->out_axes.at[i]);
  }
  for (int i = count; i < count + nest.change_count; i++) {
    const trace_change *change = &nest.changes[i - count];
    values[i] = change->arg < 0 ? trace_shared_by_lanes(values[i], varies[i], change->variable)
                                : with_lanes(values[i], varies[i], m.lanes, m.axis_of[change->arg]);
  }
  return trace_nest_finish(&nest, values);
}

static ir_dims given_axes(trace_args tags, const char *name) {
  const rg_arg *tag = trace_tag(tags, name);
  return tag ? trace_dims(*tag, name) : (ir_dims){.len = -1};
}

static void *make_vmap(const trace_call *c) {
  static const trace_fn_kind kind = {apply, .needs_trace = true};
  trace_check_tags(c->tags, "RG_IN_AXES RG_OUT_AXES");
  vmap *v = trace_fn_new(&kind, sizeof *v, trace_fn_arg(c->args.at[0]));
  v->in_axes = given_axes(c->tags, "RG_IN_AXES");
  v->out_axes = given_axes(c->tags, "RG_OUT_AXES");
  return v;
}

rg_fn(rg_vmap)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_vmap, .args = TRACE_ARGS(f), .tags = {count, tags});
}
