/* rg_grad, rg_value_and_grad and rg_stop_gradient. */
#include "trace/api/op.h"
#include "trace/api/transforms/derivative.h"
#include "transform/transform.h"

typedef struct {
  trace_fn fn;
  ir_dims wrt;
  bool with_value;
} gradient;

void trace_require_loss(const trace_array *loss) {
  if (loss->rank || !base_is(loss->dtype, BASE_KIND_FLOAT))
    TRACE_THROW("a gradient needs a real scalar, and the loss is %s\n"
                "  hint: reduce it, with rg_sum say, or use rg_vjp",
                trace_array_str(loss));
}

static trace_arrays apply(trace_fn *fn, trace_arrays args) {
  const gradient *g = (gradient *)fn;
  const int count = g->wrt.len;
  trace_check_wrt(&g->wrt, args);
  ir_value *entry[BASE_MAX_RANK];
  bool wrt[BASE_MAX_RANK];
  for (int i = 0; i < count; i++) {
    entry[i] = trace_read(args.at[g->wrt.at[i]]);
    wrt[i] = true;
  }
  trace_nest nest = trace_nest_open(args);
  for (int i = 0; i < count; i++) trace_nest_argument(&nest, (int)g->wrt.at[i], entry[i]->type);
  nest.of = IR_DIMS(0);
  trace_nest_call(&nest, fn->inner);
  if (!nest.results.count)
    TRACE_THROW("a gradient needs a real scalar, and the function returns nothing");
  trace_require_loss(nest.results.at[0]);

  const transform_result built = transform_grad(trace_builder(), nest.block, entry, wrt);
  const trace_arrays own = trace_nest_finish(&nest, built.results);
  trace_arrays results = trace_arrays_new(own.count + count);
  results.count = 0;
  if (g->with_value) results.at[results.count++] = own.at[0];
  for (int i = 0; i < count; i++)
    results.at[results.count++] = trace_traced_like(built.derivatives[i], args.at[g->wrt.at[i]]);
  for (int i = 1; i < own.count; i++) results.at[results.count++] = own.at[i];
  return results;
}

static void *make_gradient(const trace_call *c) {
  static const trace_fn_kind kind = {apply, .needs_trace = true};
  trace_check_tags(c->tags, "RG_WRT");
  gradient *g = trace_fn_new(&kind, sizeof *g, trace_fn_arg(c->args.at[0]));
  g->wrt = trace_tag_wrt(c->tags);
  g->with_value = *(bool *)c->data;
  return g;
}

rg_fn(rg_value_and_grad)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_gradient, .args = TRACE_ARGS(f), .tags = {count, tags},
                    .data = &(bool){true});
}

rg_fn(rg_grad)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_gradient, .args = TRACE_ARGS(f), .tags = {count, tags},
                    .data = &(bool){false});
}

static ir_value *stop_gradient(trace_op_call *c) { return transform_stop_gradient(c->b, c->in[0]); }

TRACE_UNARY(rg_stop_gradient, stop_gradient, .flags = TRACE_ANY_LENGTH | TRACE_IN_ROWS)
