/* Calling a solver, in either mode. */
#include "solvers/solver.h"

#include "array/element.h"
#include "trace/api/ranks.h"
#include "trace/object/handle.h"
#include "transform/transform.h"

/* Between handles and objects */

trace_fn *solver_fn_of(rg_fn f) {
  trace_require_sound();
  return trace_fn_arg(RG_A_(f));
}

trace_arrays solver_arrays_of(rg_list list) {
  trace_require_sound();
  const trace_list *held = trace_hold(trace_retain(trace_lookup(list.id, &trace_list_class)));
  return held->items;
}

rg_list solver_list_of(trace_arrays arrays) {
  return (rg_list){trace_handle_new(trace_list_new(arrays))};
}

typedef struct {
  trace_fn fn;
  rg_list (*code)(const void *self, rg_list args);
  const void *self;
} closure;

static trace_arrays apply_closure(trace_fn *fn, trace_arrays args) {
  const closure *c = (closure *)fn;
  const int scope = rg_scope_open(); /* which a throw closes too */
  const trace_arrays results = solver_arrays_of(c->code(c->self, solver_list_of(args)));
  rg_scope_close(scope);
  return results;
}

rg_fn solver_closure(rg_list (*code)(const void *self, rg_list args), const void *self) {
  static const trace_fn_kind kind = {apply_closure, .needs_trace = true};
  closure *c = trace_fn_new(&kind, sizeof *c, NULL);
  c->code = code, c->self = self;
  return (rg_fn){trace_handle_new(c)};
}

/* Running */

typedef struct {
  trace_fn fn;
  const solver_kind *kind;
  solver_call call;
} running;

static trace_arrays record(const solver_kind *kind, const solver_call *c) {
  const int scope = rg_scope_open();
  const rg_fn f = {trace_handle_new(c->f)};
  /* A C number would give way to the type of the first array that it met. */
  const rg_array first = {trace_handle_new(trace_traced(trace_read(c->args.at[0])))};
  const rg_list others = solver_list_of((trace_arrays){c->args.count - 1, c->args.at + 1});
  const trace_arrays results = solver_arrays_of(kind->record(c, f, first, others));
  rg_scope_close(scope);
  return results;
}

/* A solver's sums and steps are each rank's own, so it cannot work on one block of the unknowns.
 * The start is checked first, since ranks that take different steps fail less clearly. */
static void require_shared(const ir_op *before, ir_value *start, ir_value *solution) {
  static const char message[] =
      "the function exchanges with other ranks, and the solver's unknowns differ from rank to "
      "rank\n  hint: give every rank all of them, or write the solver with rg_all_reduce";
  ir_builder *b = trace_builder();
  ir_op *first = before ? before->next : b->block->first;
  transform_require_shared(&(ir_builder){b->module, b->block, first, b->loc}, first, start,
                           message);
  transform_require_shared(b, first, solution, message);
}

/* RG_UNCHECKED does not drop this check, which costs nothing. */
static trace_arrays apply(trace_fn *fn, trace_arrays args) {
  const solver_kind *kind = ((running *)fn)->kind;
  solver_call c = ((running *)fn)->call;
  c.args = args;
  if (!base_is(args.at[0]->dtype, kind->kinds) || base_dtypes[args.at[0]->dtype].bits < 32)
    TRACE_THROW("it solves in %s, and got %s\n  hint: convert it with rg_astype",
                kind->kinds & BASE_KIND_COMPLEX ? "f32, f64, c64 or c128" : "f32 or f64",
                trace_array_str(args.at[0]));
  trace_require_fixed(ir_shape(trace_read(args.at[0])));
  ir_value *start = trace_read(args.at[0]);
  const ir_op *before = trace_builder()->block->last;
  const trace_arrays results = kind->build ? kind->build(&c) : record(kind, &c);
  if (!kind->takes_blocks) require_shared(before, start, trace_read(results.at[SOLVER_SOLUTION]));
  if (kind->failure && !trace_tag(c.tags, c.allowance))
    trace_check(ir_unary(trace_builder(), IR_NOT, trace_read(results.at[SOLVER_CONVERGED])),
                trace_read(results.at[SOLVER_STEPS]),
                "%s; or take what it reached with RG_ALLOW_UNCONVERGED", kind->failure);
  return results;
}

trace_arrays solver_apply(const solver_kind *kind, trace_fn *f, rg_arg first, trace_args tail,
                          void *data) {
  static const trace_fn_kind fn_kind = {apply, .needs_trace = true};
  running *r = trace_fn_new(&fn_kind, sizeof *r, f);
  r->kind = kind;
  r->call = (solver_call){f, .tags = trace_split_tags(&tail, kind->tags), data, trace_here.name,
                          kind->failure ? "RG_ALLOW_UNCONVERGED" : "RG_ALLOW_SINGULAR"};
  for (int i = 0; i < tail.count; i++)
    if (tail.at[i].tag) trace_check_tags((trace_args){1, &tail.at[i]}, kind->tags);
  const trace_arrays others = trace_splice(tail, false), args = trace_arrays_new(1 + others.count);
  for (int i = 0; i < args.count; i++)
    args.at[i] = trace_hold(trace_retain(i ? others.at[i - 1] : trace_operand_arg(first)));
  return trace_fn_call(&r->fn, args);
}

typedef struct {
  const solver_kind *kind;
  void *data;
} request;

static void *run(const trace_call *c) {
  const request *r = c->data;
  return trace_list_new(
      solver_apply(r->kind, trace_fn_arg(c->args.at[0]), c->args.at[1], c->tags, r->data));
}

rg_list solver_run(const solver_kind *kind, const char *name, rg_fn f, rg_arg first,
                   trace_args tail, void *data) {
  trace_expect_ranks();
  return (rg_list){
      trace_make(run, &(trace_call){name, TRACE_ARGS(f, first), tail, &(request){kind, data}})};
}

/* Helpers */

int64_t solver_tag_count(trace_args tags, const char *name, int64_t otherwise) {
  const rg_arg *tag = trace_tag(tags, name);
  return tag ? array_count_arg(*tag, name) : otherwise;
}

const char *solver_derivative_failure(const solver_call *c, const char *cause) {
  if (trace_tag(c->tags, c->allowance)) return NULL;
  return trace_format("%s: in its derivative, %s\n  hint: see that the solution is unique, and "
                      "loosen any limit or tolerance; or take NaN with %s",
                      c->name, cause, c->allowance);
}

trace_fn *solver_tag_fn(trace_args tags, const char *name) {
  const rg_arg *tag = trace_tag(tags, name);
  return tag ? trace_fn_arg(rg_arg_tagged_(NULL, *tag, 0)) : NULL;
}

rg_shape solver_with_leading(int64_t size, rg_shape rest) {
  rg_shape shape = {rest.rank + 1, {size}};
  for (int i = 0; i < rest.rank && i + 1 < RG_MAX_RANK; i++) shape.dims[i + 1] = rest.dims[i];
  return shape;
}

rg_array solver_size_of(rg_array x) { return rg_size(x) ? rg_max(rg_abs(x)) : rg_sum(rg_abs(x)); }

rg_array solver_moves_an_element(rg_array step, rg_array x, double rtol) {
  return rg_any(rg_greater(rg_abs(step), rg_mul(rg_abs(x), sqrt(rtol))));
}

rg_array solver_uneven_like(rg_array x, int salt) {
  rg_array turns = rg_arange(RG_F64, salt, salt + rg_size(x));
  rg_array shares = rg_add(rg_mul(rg_sin(rg_mul(rg_square(turns), 0.7)), 0.5), 1);
  return rg_astype(rg_reshape(shares, rg_shape_of(x)), rg_dtype_of(x));
}

rg_array solver_number(rg_dtype dtype, double value) { return rg_astype(value, dtype); }

static ir_value *undefined_slope(trace_op_call *c) { return array_undefined_slope(c->b, c->in[0]); }

rg_array solver_without_derivative(rg_array x, rg_array witness) {
  static const trace_op op = {undefined_slope, .operands = 1};
  return rg_sub(rg_stop_gradient(x), rg_astype(TRACE_APPLY(&op, 0, NULL, witness), rg_dtype_of(x)));
}

void solver_show_progress(int64_t every, rg_array step, const char *label, rg_array shown) {
  if (!every) return;
  RG_IF (rg_equal(rg_remainder(step, every), 0)) {
    rg_print(shown, RG_LABEL(label));
  }
  RG_ENDIF
}
