/* Each thread's first error, and the handler that hears of it. */
#include "ranks/ranks.h"
#include "reagent/binding.h"
#include "trace/object/arg.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  rg_error_handler *call;
  void *context;
} handler;

void rg_on_error(rg_error_handler *call, void *context) {
  trace_lock();
  handler.call = call;
  handler.context = context;
  trace_unlock();
}

static rg_translator_ *_Atomic translator;

void rg_set_translator_(rg_translator_ *given) { translator = given; }

/* The text in the words of the caller's language, to be freed; or NULL if those are C's. */
static char *translated(const char *text) {
  rg_translator_ *translate = translator;
  return translate ? translate(trace_here.loc.file, text) : NULL;
}

static void announce(rg_status status, const char *message) {
  trace_lock();
  rg_error_handler *call = handler.call;
  void *context = handler.context;
  trace_unlock();
  if (!call) {
    fprintf(stderr, "%s\n", message);
    return;
  }
  const base_loc loc = trace_here.loc;
  call(context, status, message);
  trace_here.loc = loc;
}

/* Any function may find that shapes do not fit, where all that is wrong is an unknown length. */
static const char *hint_on_sizes(const trace_thread *t, const char *cause) {
  if (!t->recorder || !(strstr(cause, "?,") || strstr(cause, "?]"))) return "";
  return "\n  hint: ? is a length that is not known while tracing, and it equals only itself. Give "
         "equal axes one name in RG_VARYING and leave fixed ones out, or take as many rows with "
         "RG_RANGE(0, rg_varying_dim(x, axis))";
}

/* An error that has a location keeps it: a check that failed at run time names its own line. The
 * function's name goes first, unless the cause has one, or is the user's own words. */
static void keep_error(trace_thread *t, const char *name, const base_error *error) {
  const char *cause = base_error_cause(error);
  const bool is_whole = strncmp(cause, "rg_", 3) == 0 || strcmp(name, "rg_fail") == 0;
  const char *prefix = is_whole ? "" : name, *colon = is_whole ? "" : ": ";
  base_loc loc = t->loc;
  char location[1024];
  if (error->has_location) {
    const int location_size = error->cause_at - (int)sizeof(": error: ") + 1;
    snprintf(location, sizeof location, "%.*s", location_size, error->text);
    loc = (base_loc){location, 0, 0};
  }
  char *other_location = loc.file ? translated(loc.file) : NULL, *other_cause = translated(cause);
  char *other_prefix = translated(prefix);
  if (other_location) loc.file = other_location;
  base_fail(&t->error, error->status, loc, "%s%s%s%s", other_prefix ? other_prefix : prefix, colon,
            other_cause ? other_cause : cause, hint_on_sizes(t, cause));
  free(other_location);
  free(other_prefix);
  free(other_cause);
}

void trace_report(const char *name, base_error *error) {
  trace_thread *t = &trace_here;
  const bool is_first = t->error.status == BASE_OK;
  t->failures++;
  if (is_first) keep_error(t, name, error);
  base_error_clear(error);
  trace_watch_thread_exit();
  if (t->others_wait && !t->recorder) {
    t->others_wait = false;
    ranks_give_up(rg_error_message());
  }
  if (is_first) announce(rg_error_status(), rg_error_message());
}

void trace_throw_here(base_error *error) {
  if (error->has_location) base_rethrow(error);
  base_error located = {0};
  base_fail(&located, error->status, trace_here.loc, "%s", base_error_cause(error));
  base_error_clear(error);
  base_rethrow(&located);
}

void trace_warn(const char *name, const char *message) {
  const char *text =
      trace_format("%s: warning: %s: %s", trace_loc_str(trace_here.loc), name, message);
  char *other = translated(text);
  announce(RG_WARNING, other ? other : text);
  free(other);
}

static void fail(const trace_call *c) {
  TRACE_THROW("%s", trace_string(c->args.at[0], "the message"));
}

rg_status(rg_fail)(const char *message) { return TRACE_DO(fail, .args = TRACE_ARGS(message)); }

bool rg_failed(void) { return trace_here.error.status != BASE_OK; }

rg_status rg_error_status(void) { return (rg_status)trace_here.error.status; }

const char *rg_error_message(void) { return base_error_text(&trace_here.error); }

void rg_clear_error(void) { base_error_clear(&trace_here.error); }
