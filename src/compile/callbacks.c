/* Callbacks into Python or Julia that no routine stands in for.
 *
 * Most are never reached: Equinox raises its errors from one, inside a branch. So each becomes a
 * check that always fails, and the program runs until it gets there. A callback with no results may
 * only print, but may as well save a file. So it is skipped or printed only if the user asks. */
#include "compile/internal.h"

#include "io/print.h"
#include "ir/callback.h"
#include "ir/fault.h"
#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"

#include <stdio.h>
#include <stdlib.h>

/* The number that newer versions of JAX give it, or -1. */
static int index_of(const ir_op *callback) {
  const double index = ir_setting_number(callback->custom->config, "index", -1);
  return index >= 0 && index < INT32_MAX ? (int)index : -1;
}

static bool is_julia(const ir_op *callback) {
  return ir_is_julia_callback(callback->custom->target);
}
static const char *language_of(const ir_op *callback) {
  return is_julia(callback) ? "Julia" : "Python";
}

/* Printing */

typedef struct {
  int count;
  const base_tensor *operands; /* the first is a label, as bytes */
} printout;

static void write_printout(void *context) {
  const printout *p = context;
  base_text text = {.arena = base_temp_open()};
  base_text_put(&text, p->operands[0].data);
  for (int i = 1; i < p->count; i++) {
    base_text_put(&text, " ");
    io_print(&text, &p->operands[i]);
  }
  fprintf(stderr, "%s\n", text.at);
  base_temp_close(text.arena);
}

static bool print(void *context, int in_count, const base_tensor *in, int out_count,
                  const base_tensor *out, base_error *error) {
  (void)context, (void)out_count, (void)out;
  return base_protect(error, write_printout, &(printout){in_count, in});
}

static void build_print(ir_builder *b, const ir_op *op) {
  static const ir_routine routine = {.call = print};
  const char *label = base_arena_format(&b->module->arena, "callback on line %d:", op->loc.line);
  ir_values in = {0};
  ir_push(b, &in, ir_constant(b, BASE_U8, &IR_DIMS((int64_t)strlen(label) + 1), label));
  /* One with no number takes the address of its Python object first. */
  for (int i = index_of(op) < 0 && !is_julia(op); i < op->in_count; i++)
    if (!op->in[i]->type->token) ir_push(b, &in, op->in[i]);
  const ir_custom_attrs call = {"reagent.print_callback", true, .routine = &routine};
  ir_build(b, &(ir_spec){IR_CUSTOM_CALL, in.len, 0, .in = in.at, .attrs = &call});
}

/* Replacing */

static bool has_results(const ir_op *op) {
  for (int i = 0; i < op->out_count; i++)
    if (!op->out[i]->type->token) return true;
  return false;
}

static void build_failure(ir_builder *b, const ir_op *op, const char *name) {
  const char *hint = !has_results(op) ? "set REAGENT_CALLBACKS to print or to skip, or"
                     : is_julia(op)
                         ? "compute its results outside, or"
                         : "if the program uses Equinox, one of its checks has failed, and JAX "
                           "tells which on the same inputs. Otherwise";
  ir_fail_if(b, ir_scalar(b, BASE_BOOL, 1), ir_index(b, 0),
             base_arena_format(&b->module->arena,
                               "the program has reached a callback into %s\n"
                               "  hint: %s give rg_register_target a routine for \"%s\"",
                               language_of(op), hint, name));
}

/* What the user has asked to be done in its place, or NULL. */
static const char *choice_for(const ir_op *op) {
  const char *asked = has_results(op) ? NULL : getenv("REAGENT_CALLBACKS");
  return asked && *asked ? asked : NULL;
}

static void build_stand_in(ir_builder *b, const ir_op *op, const char *name) {
  const char *asked = choice_for(op);
  if (!asked)
    build_failure(b, op, name);
  else if (strcmp(asked, "print") == 0)
    build_print(b, op);
  else if (strcmp(asked, "skip") != 0)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "REAGENT_CALLBACKS is '%s'\n  hint: set it to print or to skip", asked);
}

static bool is_callback(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && !op->custom->routine && ir_is_callback(op->custom->target);
}

static bool replace(ir_builder *b, const ir_op *op, ir_value **out) {
  if (!is_callback(op)) return false;
  ir_custom_attrs call = *op->custom;
  const char *name = call.target;
  if (index_of(op) >= 0) name = base_arena_format(&b->module->arena, "%s:%d", name, index_of(op));
  call.routine = compile_registered(name);
  if (!call.routine) call.routine = compile_registered(call.target);
  if (call.routine) {
    const ir_changes bound = {&call, .types = ir_types_of(b, op->out_count, op->out)};
    op = ir_rebuild(b, op, op->in, bound);
  } else {
    build_stand_in(b, op, name);
  }
  for (int i = 0; i < op->out_count; i++)
    out[i] = call.routine ? op->out[i] : ir_full_like(b, op->out[i], 0);
  return true;
}

/* The second region of a mark is a rule, which a call does not run. */
void compile_refuse_sure_callbacks(const ir_block *block) {
  IR_FOR_OPS (op, block) {
    const int sure = ir_is_branch(op)            ? 0
                     : ir_has_trait(op, IR_MARK) ? op->region_count > 0
                                                 : op->region_count;
    for (int i = 0; i < sure; i++) compile_refuse_sure_callbacks(op->regions[i]);
    if (is_callback(op) && !choice_for(op))
      base_throw(BASE_UNSUPPORTED, op->loc,
                 "cannot export a callback into %s that is in no branch\n  hint: %s",
                 language_of(op),
                 has_results(op) ? "compute its results outside, and pass them as arguments"
                                 : "take it out, or set REAGENT_CALLBACKS=skip");
  }
}

void compile_replace_callbacks(ir_module *module, ir_func *entry) {
  lower_expand_all(module, entry, replace);
}
