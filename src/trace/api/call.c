/* Calling functions. */
#include "trace/api/fn.h"
#include "trace/api/ranks.h"
#include "trace/call/run.h"

static bool runs_as_program(const trace_fn *fn) {
  return !trace_here.recorder && fn->kind->needs_trace;
}

trace_arrays trace_fn_call(trace_fn *fn, trace_arrays args) {
  if (runs_as_program(fn)) return trace_fn_run(fn, args, NULL);
  if (!trace_here.recorder) trace_here.others_wait = false; /* C code's own calls tell */
  return fn->kind->apply(fn, args);
}

/* The function is held, because its own code may free its handle. Until its program runs, nothing
 * tells whether other ranks take part in the call. */
static trace_fn *callee(const trace_call *c) {
  trace_expect_ranks();
  return trace_hold(trace_retain(trace_fn_arg(c->args.at[0])));
}

/* So may it free those of its arguments, if it is C code that runs now. */
static trace_arrays arguments(const trace_fn *fn, trace_args given) {
  const trace_arrays args = trace_splice(given, runs_as_program(fn));
  for (int i = 0; !runs_as_program(fn) && i < args.count; i++) trace_hold(trace_retain(args.at[i]));
  return args;
}

static trace_arrays results_of(const trace_call *c) {
  trace_fn *fn = callee(c);
  trace_check_list_order(fn, c->tags);
  return trace_fn_call(fn, arguments(fn, c->tags));
}

static void *call(const trace_call *c) { return trace_list_new(results_of(c)); }

rg_list(rg_call)(rg_fn f, int count, const rg_arg *args) {
  return TRACE_MAKE(rg_list, call, .args = TRACE_ARGS(f), .tags = {count, args});
}

trace_array *trace_only_result(trace_arrays results, const char *plural) {
  if (results.count != 1)
    TRACE_THROW("the function has %d results\n  hint: %s returns them as a list", results.count,
                plural);
  return results.at[0];
}

static void *call_for_one(const trace_call *c) {
  return trace_only_result(results_of(c), "rg_call");
}

rg_array(rg_call1)(rg_fn f, int count, const rg_arg *args) {
  return TRACE_MAKE(rg_array, call_for_one, .args = TRACE_ARGS(f), .tags = {count, args});
}

static void call_into(const trace_call *c) {
  trace_fn *fn = callee(c);
  if (trace_is_scalar(c->args.at[1])) TRACE_THROW("`out` must be an array or a list");
  const trace_arrays outs = arguments(fn, (trace_args){1, &c->args.at[1]});
  trace_check_list_order(fn, c->tags);
  const trace_arrays args = arguments(fn, c->tags);
  if (runs_as_program(fn) && !trace_here.tapes) {
    trace_fn_run(fn, args, &outs);
    return;
  }
  const trace_arrays results = trace_fn_call(fn, args);
  trace_check_out_count(&outs, results.count);
  for (int i = 0; i < outs.count; i++) {
    const ir_dims shape = trace_shape(results.at[i]);
    trace_refuse_ragged(results.at[i]);
    trace_check_out(&outs, i, results.at[i]->dtype, &shape);
  }
  for (int i = 0; i < outs.count; i++) trace_assign(outs.at[i], results.at[i], TRACE_COPY);
}

rg_status(rg_call_into)(rg_fn f, rg_arg out, int count, const rg_arg *args) {
  const rg_status status = TRACE_DO(call_into, .args = TRACE_ARGS(f, out), .tags = {count, args});
  if (status != RG_OK && out.kind == RG_KIND_HANDLE) trace_spoil_handle(out.value.id);
  return status;
}
