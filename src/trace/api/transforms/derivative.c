/* rg_jvp, rg_vjp, rg_jacobian and rg_hessian.
 *
 * A Jacobian is a jvp or a vjp, batched over the unit vectors. The function itself is the same in
 * every lane, so it runs once. */
#include "trace/api/transforms/derivative.h"
#include "trace/api/ranks.h"
#include "trace/record/lengths.h"
#include "transform/transform.h"

typedef struct {
  trace_fn fn;
  ir_dims wrt, of;
  bool forward, reverse; /* a Jacobian may have neither */
  bool holomorphic;
} derivative;

/* The inner function, traced with the arguments in RG_WRT as its block's. */
typedef struct {
  const derivative *how;
  trace_nest nest;
  ir_value *point[BASE_MAX_RANK];   /* those arguments */
  ir_value *results[BASE_MAX_RANK]; /* the block's, in RG_OF */
} subject;

ir_dims trace_tag_of(trace_args tags) {
  const rg_arg *tag = trace_tag(tags, "RG_OF");
  return tag ? trace_dims(*tag, "RG_OF") : IR_DIMS(0);
}

void trace_check_of(const ir_dims *of, trace_arrays results) {
  for (int i = 0; i < of->len; i++) {
    const int64_t index = of->at[i];
    if (index < 0 || index >= results.count)
      TRACE_THROW("cannot differentiate result %" PRId64 ": the function has %d", index,
                  results.count);
    if (ir_dims_find(of, index) != i) TRACE_THROW("RG_OF names result %" PRId64 " twice", index);
    for (int k = 0; k <= index; k++) trace_refuse_ragged(results.at[k]);
    if (!base_is(results.at[index]->dtype, BASE_KIND_INEXACT))
      TRACE_THROW("result %" PRId64 " is %s, which has no derivative\n"
                  "  hint: name the floating results in RG_OF",
                  index, trace_array_str(results.at[index]));
  }
}

static subject trace_subject(const derivative *d, trace_arrays args) {
  subject s = {.how = d};
  trace_check_wrt(&d->wrt, args);
  for (int i = 0; i < d->wrt.len; i++) s.point[i] = trace_read(args.at[d->wrt.at[i]]);
  s.nest = trace_nest_open(args);
  for (int i = 0; i < d->wrt.len; i++)
    trace_nest_argument(&s.nest, (int)d->wrt.at[i], s.point[i]->type);
  s.nest.of = d->of;
  trace_nest_call(&s.nest, d->fn.inner);
  trace_check_of(&d->of, s.nest.results);
  for (int i = 0; i < d->of.len; i++) s.results[i] = s.nest.block->results.at[d->of.at[i]];
  return s;
}

/* Builds the derivative from `seeds`, which go with RG_WRT in forward mode and else with RG_OF.
 * Those that come back go with the other. */
static transform_result differentiate(ir_builder *b, const subject *s, bool forward,
                                      ir_value *const *seeds) {
  const ir_dims *of = &s->how->of;
  const ir_block *block = s->nest.block;
  ir_value **by_result = ir_new_values(b, block->results.len);
  if (forward) {
    const transform_result built = transform_jvp(b, block, s->point, seeds, of);
    for (int i = 0; i < of->len; i++) by_result[i] = built.derivatives[of->at[i]];
    return (transform_result){built.results, by_result};
  }
  bool wrt[BASE_MAX_RANK];
  for (int i = 0; i < block->args.len; i++) wrt[i] = true;
  for (int i = 0; i < of->len; i++) by_result[of->at[i]] = seeds[i];
  return transform_vjp(b, block, s->point, wrt, by_result);
}

/* The results in RG_OF if `with_values`, then the derivatives, then the other results. */
static trace_arrays arrange(const subject *s, ir_value *const *values, bool with_values,
                            trace_arrays derivatives) {
  const ir_dims *of = &s->how->of;
  const trace_arrays own = trace_nest_finish(&s->nest, values);
  trace_arrays all = trace_arrays_new(own.count + derivatives.count);
  all.count = 0;
  for (int i = 0; with_values && i < of->len; i++) all.at[all.count++] = own.at[of->at[i]];
  for (int i = 0; i < derivatives.count; i++) all.at[all.count++] = derivatives.at[i];
  for (int i = 0; i < own.count; i++)
    if (ir_dims_find(of, i) < 0) all.at[all.count++] = own.at[i];
  return all;
}

/* rg_jvp and rg_vjp */

/* A C scalar fills the whole array. */
static ir_value *fit_seed(const trace_array *given, ir_value *value, const ir_value *like,
                          const char *noun, int64_t position) {
  if (given->weak && !given->rank &&
      trace_kind_order(given->dtype) <= trace_kind_order(ir_dtype(like)))
    return ir_broadcast(trace_builder(), trace_convert_weak(value, ir_dtype(like)), ir_shape(like));
  if (value->type != like->type)
    TRACE_THROW("%s %" PRId64 " is %s, and must be %s\n"
                "  hint: pass one of that shape and type for each, after the function's arguments",
                noun, position, trace_array_str(given),
                trace_type_str(ir_dtype(like), ir_rank(like), ir_shape(like)->at));
  return value;
}

static trace_arrays apply_product(trace_fn *fn, trace_arrays args) {
  const derivative *d = (derivative *)fn;
  const ir_dims *seeded = d->forward ? &d->wrt : &d->of, *found = d->forward ? &d->of : &d->wrt;
  if (args.count <= seeded->len)
    TRACE_THROW("the call needs the function's arguments and then %d more, and has %d in all",
                seeded->len, args.count);
  args.count -= seeded->len;
  ir_value *seeds[BASE_MAX_RANK];
  for (int i = 0; i < seeded->len; i++) seeds[i] = trace_read(args.at[args.count + i]);
  const subject s = trace_subject(d, args);
  for (int i = 0; i < seeded->len; i++)
    seeds[i] =
        fit_seed(args.at[args.count + i], seeds[i], d->forward ? s.point[i] : s.results[i],
                 d->forward ? "the tangent of argument" : "the cotangent of result", seeded->at[i]);
  const transform_result built = differentiate(trace_builder(), &s, d->forward, seeds);
  const trace_arrays likes = d->forward ? s.nest.results : args;
  trace_arrays derivatives = trace_arrays_new(found->len);
  for (int i = 0; i < found->len; i++)
    derivatives.at[i] = trace_traced_like(built.derivatives[i], likes.at[found->at[i]]);
  return arrange(&s, built.results, true, derivatives);
}

static derivative *derivative_new(const trace_fn_kind *kind, trace_fn *inner, trace_args tags) {
  derivative *d = trace_fn_new(kind, sizeof *d, inner);
  d->wrt = trace_tag_wrt(tags);
  d->of = trace_tag_of(tags);
  return d;
}

static const trace_fn_kind product_kind = {apply_product, .needs_trace = true};

trace_fn *trace_vjp_new(trace_fn *inner, trace_args tags) {
  return &derivative_new(&product_kind, inner, tags)->fn;
}

static void *make_product(const trace_call *c) {
  trace_check_tags(c->tags, "RG_WRT RG_OF");
  derivative *d = derivative_new(&product_kind, trace_fn_arg(c->args.at[0]), c->tags);
  d->forward = *(bool *)c->data;
  return d;
}

rg_fn(rg_jvp)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_product, .args = TRACE_ARGS(f), .tags = {count, tags},
                    .data = &(bool){true});
}

rg_fn(rg_vjp)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_product, .args = TRACE_ARGS(f), .tags = {count, tags},
                    .data = &(bool){false});
}

/* Jacobians */

typedef struct {
  int count;
  ir_value *const *at;
  int64_t starts[BASE_MAX_RANK + 1]; /* of each array's elements among those of all */
  bool complex;
} side;

static side side_of(int count, ir_value *const *values) {
  side s = {count, values, {0}, false};
  for (int i = 0; i < count; i++) {
    s.starts[i + 1] = s.starts[i] + ir_count(values[i]);
    s.complex |= base_is(ir_dtype(values[i]), BASE_KIND_COMPLEX);
  }
  return s;
}

/* Unit vectors are real, so they belong on the side that is not complex. */
static bool runs_forward(const derivative *d, const side *in, const side *out) {
  if (in->complex && out->complex && !d->holomorphic)
    TRACE_THROW("complex results by complex arguments have a Jacobian only if the function is "
                "holomorphic\n  hint: if it is, add RG_HOLOMORPHIC; else pass the real and "
                "imaginary parts as two arguments");
  if (!in->complex && !out->complex)
    return d->forward || (!d->reverse && in->starts[in->count] <= out->starts[out->count]);
  if (out->complex ? d->reverse : d->forward)
    TRACE_THROW("that mode cannot give this complex Jacobian\n  hint: leave the mode's tag out");
  return out->complex;
}

/* A block that takes the number of a unit vector, and returns the subject's results and then the
 * derivatives that it seeds. */
static ir_block *one_direction(const subject *s, bool forward, const side *seeded, int found) {
  ir_builder inner = ir_region_builder(trace_builder()), *b = &inner;
  ir_value *number = ir_block_add_arg(b->module, b->block, ir_scalar_type(b->module, BASE_I64));
  ir_value *seeds[BASE_MAX_RANK];
  for (int i = 0; i < seeded->count; i++) {
    const ir_value *like = seeded->at[i];
    ir_value *positions = ir_iota(b, BASE_I64, &IR_DIMS(ir_count(like)), 0);
    ir_value *position = ir_subtract(b, number, ir_scalar(b, BASE_I64, (double)seeded->starts[i]));
    ir_value *unit =
        ir_compare(b, IR_EQ, positions, ir_broadcast(b, position, ir_shape(positions)));
    seeds[i] = ir_reshape(b, ir_convert(b, unit, ir_dtype(like)), ir_shape(like));
  }
  const transform_result built = differentiate(b, s, forward, seeds);
  for (int i = 0; i < s->nest.block->results.len; i++)
    ir_block_add_result(b->module, b->block, built.results[i]);
  for (int i = 0; i < found; i++) ir_block_add_result(b->module, b->block, built.derivatives[i]);
  return b->block;
}

/* The Jacobian of `result` by `arg`, from the lanes of a derivative that begin at `start`. */
static ir_value *cut_block(ir_value *lanes, bool varies, int64_t start, bool forward,
                           const ir_value *result, const ir_value *arg) {
  ir_builder *b = trace_builder();
  const ir_dims shape = ir_dims_concat(ir_shape(result), ir_shape(arg));
  const base_dtype dtype =
      trace_promote((trace_dtype){ir_dtype(result), false}, (trace_dtype){ir_dtype(arg), false})
          .dtype;
  ir_dims rows = *ir_shape(forward ? result : arg);
  ir_dims_insert(&rows, 0, ir_count(forward ? arg : result));
  lanes = varies ? ir_slice_axis(b, lanes, 0, start, start + rows.at[0])
                 : ir_broadcast(b, lanes, &rows);
  if (forward) lanes = ir_move_axis(b, lanes, 0, rows.len - 1);
  return ir_convert(b, ir_reshape(b, lanes, &shape), dtype);
}

static trace_arrays apply_jacobian(trace_fn *fn, trace_arrays args) {
  const derivative *d = (derivative *)fn;
  const subject s = trace_subject(d, args);
  for (int i = 0; i < d->wrt.len; i++) trace_refuse_ragged(args.at[d->wrt.at[i]]);
  trace_refuse_exchanges(s.nest.block);
  const side in = side_of(d->wrt.len, s.point), out = side_of(d->of.len, s.results);
  const bool forward = runs_forward(d, &in, &out);
  const side *seeded = forward ? &in : &out;
  for (int i = 0; seeded->count > 1 && i < seeded->count; i++)
    trace_require_fixed(ir_shape(seeded->at[i]));
  const ir_block *block = one_direction(&s, forward, seeded, forward ? out.count : in.count);
  const int64_t lanes = seeded->starts[seeded->count];
  ir_value *numbers = ir_iota(trace_builder(), BASE_I64, &IR_DIMS(lanes), 0);
  bool *varies = TRACE_SCRATCH(bool, block->results.len);
  ir_value **values = transform_vmap(trace_builder(), block, &numbers, &(int){0}, lanes, varies);

  trace_arrays blocks = trace_arrays_new(out.count * in.count);
  for (int i = 0; i < out.count; i++)
    for (int j = 0; j < in.count; j++) {
      const int found = s.nest.block->results.len + (forward ? i : j);
      blocks.at[i * in.count + j] =
          trace_traced(cut_block(values[found], varies[found], seeded->starts[forward ? j : i],
                                 forward, out.at[i], in.at[j]));
    }
  return arrange(&s, values, false, blocks);
}

static const trace_fn_kind jacobian_kind = {apply_jacobian, .needs_trace = true};

static void *make_jacobian(const trace_call *c) {
  trace_check_tags(c->tags, "RG_WRT RG_OF RG_FORWARD_MODE RG_REVERSE_MODE RG_HOLOMORPHIC");
  derivative *d = derivative_new(&jacobian_kind, trace_fn_arg(c->args.at[0]), c->tags);
  d->forward = trace_tag(c->tags, "RG_FORWARD_MODE");
  d->reverse = trace_tag(c->tags, "RG_REVERSE_MODE");
  d->holomorphic = trace_tag(c->tags, "RG_HOLOMORPHIC");
  if (d->forward && d->reverse) TRACE_THROW("give one of RG_FORWARD_MODE and RG_REVERSE_MODE");
  return d;
}

rg_fn(rg_jacobian)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_jacobian, .args = TRACE_ARGS(f), .tags = {count, tags});
}

static void *make_hessian(const trace_call *c) {
  derivative *d = derivative_new(&jacobian_kind, trace_fn_arg(c->args.at[0]), c->tags);
  d->of = ir_dims_range(0, d->wrt.len);
  d->forward = true;
  return d;
}

rg_fn(rg_hessian)(rg_fn f, int count, const rg_arg *tags) {
  TRACE_COMPOSITE;
  rg_fn gradient = (rg_grad)(f, count, tags);
  return rg_keep(
      TRACE_MAKE(rg_fn, make_hessian, .args = TRACE_ARGS(gradient), .tags = {count, tags}));
}
