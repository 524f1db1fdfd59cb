/* Texts about a function: its StableHLO, and where its time goes. */
#include "io/file.h"
#include "lower/expand/expand.h"
#include "text/text.h"
#include "trace/api/fn.h"
#include "trace/call/code.h"
#include "trace/call/order.h"
#include "trace/call/padded.h"
#include "trace/call/run.h"

#include <string.h>

/* A held object that owns a copy of the text. */
static trace_object *keep_text(base_text text, const char **kept) {
  static const trace_class text_class = {.noun = "a text"};
  trace_object *owner = trace_new(&text_class, sizeof *owner, text.len + 1);
  *kept = memcpy(owner + 1, text.at, text.len + 1);
  return owner;
}

static void *print_hlo(const trace_call *c) {
  trace_args args = c->tags;
  const trace_args tags = trace_split_tags(&args, "RG_UNOPTIMIZED");
  trace_fn *fn = trace_hold(trace_retain(trace_fn_arg(c->args.at[0])));
  trace_arrays operands;
  const trace_code *code =
      trace_pad(trace_specialise(fn, trace_splice(args, true), &operands), &operands)->code;
  compile_options options = code->options;
  options.no_opt = trace_tag(tags, "RG_UNOPTIMIZED");
  base_arena *temp = base_temp_open();
  ir_module *module;
  ir_func *func = trace_copy_code(code, temp, &module);
  lower_expand_routines(module, func);
  compile_simplify(module, func, &options);
  trace_object *owner = keep_text(text_print(temp, module, func), c->data);
  return owner;
}

const char *(rg_hlo)(rg_fn f, int count, const rg_arg *args) {
  const char *text = NULL;
  const trace_call call = {__func__, TRACE_ARGS(f), {count, args}, (void *)&text};
  return trace_make(print_hlo, &call) ? text : NULL;
}

typedef struct {
  const trace_program *program;
  trace_code *code;
  trace_arrays operands;
  const trace_arrays *outs;
} rerun;

/* An entry of its own frees any new results. */
static void run_again(const trace_call *c) {
  const rerun *r = c->data;
  trace_run(r->program, r->code, r->operands, r->outs);
}

/* The program is compiled once more, with timers, and run. */
static void *profile_function(const trace_call *c) {
  trace_args args = c->tags;
  const trace_args tags = trace_split_tags(&args, "RG_CALLS RG_TIMELINE");
  const int64_t calls = trace_tag_integer(tags, "RG_CALLS", 1);
  if (calls < 1) TRACE_THROW("RG_CALLS must be at least 1, and is %" PRId64, calls);
  const rg_arg *timeline = trace_tag(tags, "RG_TIMELINE");
  const char *path = timeline ? trace_string(*timeline, "RG_TIMELINE") : NULL;
  trace_fn *fn = trace_hold(trace_retain(trace_fn_arg(c->args.at[0])));
  trace_arrays operands;
  const trace_program *program =
      trace_pad(trace_specialise(fn, trace_splice(args, true), &operands), &operands);

  base_arena *temp = base_temp_open();
  trace_code *timed = BASE_NEW(temp, trace_code, 1);
  *timed = (trace_code){.options = program->code->options, .orders = program->code->orders};
  profile_log *profile = timed->options.profile = profile_new(temp);
  timed->func = trace_copy_code(program->code, temp, &timed->module);
  base_arena_own(temp, trace_free_compiled, timed);
  trace_compile(timed);
  const trace_arrays results = trace_run(program, timed, operands, NULL);
  /* Nobody can tell that a function without effects was called once more. */
  const bool is_pure = !program->writes && !ir_block_has_effect(timed->func->body);
  const int64_t warm_calls = is_pure ? calls : calls - 1;
  if (warm_calls) profile_reset(profile);
  const bool has_ragged = trace_flatten(results).count > results.count; /* it cannot be an out */
  rerun again = {program, timed, operands, has_ragged ? NULL : &results};
  bool ok = true;
  for (int64_t i = 0; ok && i < warm_calls; i++) ok = TRACE_DO(run_again, .data = &again) == RG_OK;

  if (ok && path) io_save_text(temp, path, profile_timeline(profile));
  trace_object *owner = ok ? keep_text(profile_table(profile), c->data) : NULL;
  base_temp_close(temp);
  return owner;
}

const char *(rg_profile)(rg_fn f, int count, const rg_arg *args) {
  const char *text = NULL;
  const trace_call call = {__func__, TRACE_ARGS(f), {count, args}, (void *)&text};
  return trace_make(profile_function, &call) ? text : NULL;
}
