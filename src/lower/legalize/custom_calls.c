/* Legalisation: the custom calls that exporters write where StableHLO lacks an op, or lacks one for
 * symbolic shapes. Nothing has checked their operands yet. */
#include "ir/fault.h"
#include "ir/toolkit/sort.h"
#include "lower/legalize/builtin.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char SHAPE_OPERANDS[] = "indices_of_shape_operands";

#define HINT "\n  hint: export the program again, and leave this call as it is written"

void lower_require(const lower_call *c, bool holds, const char *what) {
  const ir_op *op = c->site->op;
  if (!holds) base_throw(BASE_INVALID, op->loc, "@%s needs %s" HINT, op->custom->target, what);
}

int64_t lower_integer_setting(const lower_call *c, const char *name) {
  const ir_custom_attrs *attrs = c->site->op->custom;
  double number =
      ir_setting_number(attrs->config, name, ir_setting_number(attrs->settings, name, -1));
  if (!(number >= 0 && number < 0x1p62))
    base_throw(BASE_INVALID, c->site->op->loc, "@%s needs the attribute %s, of 0 or more" HINT,
               attrs->target, name);
  return (int64_t)number;
}

/* The choice is the text's last word: U, <U>, #enzymexla.uplo<U> or #enzymexla<uplo U>. */
int lower_choice_setting(const lower_call *c, const char *name, const char *const *choices) {
  const char *text = ir_setting_text(c->site->op->custom->settings, name);
  if (!text) return 0;
  for (const char *gap; (gap = strpbrk(text, "< ")) && gap[1] != '>';) text = gap + 1;
  const size_t length = strcspn(text, "> ");
  base_text wanted = {.arena = c->site->legalizer->arena};
  for (int i = 0; choices[i]; i++) {
    if (strlen(choices[i]) == length && strncmp(text, choices[i], length) == 0) return i;
    base_text_format(&wanted, "%s%s", i ? ", " : "", choices[i]);
  }
  base_throw(BASE_INVALID, c->site->op->loc, "@%s has no %s '%.*s'\n  hint: use one of %s",
             c->builtin->target, name, (int)length, text, wanted.at);
}

static ir_block *called_region(const lower_call *c) {
  const lower_legalizer *l = c->site->legalizer;
  const ir_func *callee = lower_callee(l->arena, l->module, c->site->op);
  lower_require(c, callee, "a function of this module in called_computations");
  return lower_legalize_region(c->site, callee->body, NULL);
}

static void pass_on(const lower_call *c) {
  lower_require(c, c->in_count == c->site->op->out_count, "a result for each operand");
  for (int i = 0; i < c->in_count; i++) c->site->out[i] = c->site->in[i];
}

static void allocate(const lower_call *c) {
  for (int i = 0; i < c->site->op->out_count; i++) {
    lower_require(c, c->types[i]->count != IR_DYNAMIC, "static shapes");
    c->site->out[i] = ir_full(c->site->b, c->types[i], 0);
  }
}

static void drop(const lower_call *c) { (void)c; }

/* The variant is the opcode. */
static void function(const lower_call *c) {
  lower_finish_site(c->site, &(ir_spec){c->builtin->variant, 1, 1, .in = c->site->in});
}

static void finish_top_k(const lower_call *c, int64_t k) {
  lower_finish_site(c->site,
                    &(ir_spec){IR_TOP_K, 1, 2, .in = c->site->in, .attrs = &(ir_top_k_attrs){k}});
}

/* The k smallest are the first of a stable ascending sort. */
static void bottom_k(const lower_call *c, int64_t k) {
  ir_builder *b = c->site->b;
  ir_value *x = c->site->in[0];
  int axis = ir_rank(x) - 1;
  lower_require(c, axis >= 0 && c->site->op->out_count == 2, "an array, and two results");
  const ir_op *sort = ir_sort_pairs(b, x, ir_iota(b, BASE_I32, ir_shape(x), axis), axis, IR_LT);
  for (int i = 0; i < 2; i++) c->site->out[i] = ir_slice_axis(b, sort->out[i], axis, 0, k);
}

/* Its attributes are in a dictionary: mhlo.attributes = {k = 5 : i64, largest = true}. */
static void top_k(const lower_call *c) {
  const char *text = ir_setting_text(c->site->op->custom->settings, "mhlo.attributes");
  const char *k = text ? strstr(text, "k =") : NULL;
  lower_require(c, k && c->in_count == 1, "one operand, and k in mhlo.attributes");
  int64_t count = strtoll(k + strlen("k ="), NULL, 10);
  if (strstr(text, "largest = false"))
    bottom_k(c, count);
  else
    finish_top_k(c, count);
}

static void dynamic_top_k(const lower_call *c) {
  lower_require(c, c->in_count == 2, "an array and k");
  finish_top_k(c, *lower_fold_integers(c->site, c->site->in[1], 1));
}

/* The exact answer meets any recall target. The operands are the arrays, an initial value for each,
 * and k if it is dynamic. */
static void approx_top_k(const lower_call *c) {
  const lower_site *site = c->site;
  int count = site->op->out_count;
  lower_require(c, count && c->in_count / 2 == count,
                "an array and an initial value for each result");
  int64_t axis = lower_integer_setting(c, "reduction_dim");
  lower_require(c, axis < ir_rank(site->in[0]) && axis < c->types[0]->shape.len,
                "a reduction_dim that its arrays have");
  int64_t k = c->types[0]->shape.at[axis];
  if (k == IR_DYNAMIC)
    k = c->in_count % 2 ? *lower_fold_integers(site, site->in[2 * count], 1)
                        : lower_integer_setting(c, "top_k");
  ir_block *comparator = called_region(c);
  lower_finish_site(site, &(ir_spec){IR_SORT, count, count, 1, site->in, &comparator,
                                     .attrs = &(ir_sort_attrs){axis, true}});
  for (int i = 0; i < count; i++)
    site->out[i] = ir_slice_axis(site->b, site->out[i], (int)axis, 0, k);
}

static void dynamic_reduce_window(const lower_call *c) {
  const lower_site *site = c->site;
  int count = site->op->out_count;
  lower_require(c, count && c->in_count == 2 * count + 5,
                "arrays, initial values, and five operands that give the window");
  ir_value **given = site->in + 2 * count;
  ir_window_attrs window = {.size = lower_fold_shape(site, given[0]),
                            .stride = lower_fold_dims(site, given[1]),
                            .base_dilation = lower_fold_dims(site, given[2]),
                            .window_dilation = lower_fold_dims(site, given[3])};
  if (!lower_fold_scan(site, given[4], &window))
    lower_fold_padding(site, given[4], window.size.len, &window.low, &window.high);
  ir_block *body = called_region(c);
  lower_finish_site(
      site, &(ir_spec){IR_REDUCE_WINDOW, 2 * count, count, 1, site->in, &body, .attrs = &window});
}

static void dynamic_rng(const lower_call *c) {
  const lower_site *site = c->site;
  const char *name = ir_setting_text(site->op->custom->settings, "rng_algorithm");
  lower_require(c, name && c->in_count == 2 && site->op->out_count == 2,
                "a state, a shape, an rng_algorithm and two results");
  ir_rng_attrs rng = {strstr(name, "THREE_FRY") ? IR_RNG_THREE_FRY
                      : strstr(name, "PHILOX")  ? IR_RNG_PHILOX
                                                : IR_RNG_DEFAULT};
  ir_dims shape = lower_fold_dims(site, site->in[1]);
  const ir_type *types[2] = {site->in[0]->type,
                             ir_tensor_type(site->b->module, c->types[1]->dtype, &shape)};
  lower_finish_site(
      site, &(ir_spec){IR_RNG_BIT_GENERATOR, 1, 2, .in = site->in, .attrs = &rng, .types = types});
}

/* In the message, {0}, {1}, … stand for the operands after the condition. */
static void shape_assertion(const lower_call *c) {
  const lower_site *site = c->site;
  const char *quoted = ir_setting_text(site->op->custom->settings, "error_message");
  lower_require(c, quoted && *quoted == '"' && c->in_count && !site->op->out_count,
                "a condition, an error_message and no result");
  if (lower_check_when_run(site, site->in[0], "a shape assertion fails")) return;
  if (*lower_fold_integers(site, site->in[0], 1)) return;
  base_text message = {.arena = site->legalizer->arena};
  base_text_put(&message, "a shape assertion fails: ");
  for (const char *at = quoted + 1; at[0] && at[1]; at++) {
    char *end = NULL;
    long index = *at == '{' ? strtol(at + 1, &end, 10) : -1;
    if (index >= 0 && index < c->in_count - 1 && *end == '}') {
      base_text_format(&message, "%" PRId64, *lower_fold_integers(site, site->in[index + 1], 1));
      at = end;
    } else {
      base_text_append(&message, at, 1);
    }
  }
  base_throw(BASE_INVALID, site->op->loc, "%s", message.at);
}

/* Reactant.jl's error, with a condition or without. */
static void throw_error(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *wrong = c->in_count ? c->site->in[0] : ir_scalar(b, BASE_BOOL, 1);
  const char *quoted = ir_setting_text(c->site->op->custom->config, "message");
  lower_require(c, quoted && *quoted == '"' && wrong->type == ir_scalar_type(b->module, BASE_BOOL),
                "a message, and a scalar condition if any");
  ir_fail_if(b, wrong, ir_scalar(b, BASE_I64, 0), ir_unquoted(c->site->legalizer->arena, quoted));
}

static void this_device(const lower_call *c) {
  const lower_site *site = c->site;
  lower_require(c, c->in_count + site->op->out_count == 1, "one operand, or one result");
  if (c->in_count) site->legalizer->device = site->in[0];
  if (!site->legalizer->device || (c->in_count && site->legalizer->depth > 1))
    base_throw(BASE_UNSUPPORTED, site->op->loc,
               "this op is written for several devices, but is in no sdy.manual_computation\n"
               "  hint: export it with jax.shard_map and Shardy, or for one device");
  site->out[0] = site->legalizer->device;
}

static void keep(const lower_call *c);

static void random_key(const lower_call *c) {
  const lower_site *site = c->site;
  lower_require(c, c->in_count + site->op->out_count == 1, "one operand, or one result");
  lower_require(c,
                (c->in_count ? site->in[0]->type : c->types[0]) ==
                    ir_scalar_type(site->b->module, BASE_U64),
                "a u64 scalar");
  site->legalizer->has_random_keys = true;
  keep(c);
}

/* clang-format off */
static const lower_builtin own_builtins[] = {
  {"ApproxTopK",                          approx_top_k,          LOWER_ANY, LOWER_ANY, 0},
  {"stablehlo.dynamic_approx_top_k",      approx_top_k,          LOWER_ANY, LOWER_ANY, 0},
  {"mhlo.topk",                           top_k,                 LOWER_ANY, LOWER_ANY, 0},
  {"stablehlo.dynamic_top_k",             dynamic_top_k,         LOWER_ANY, LOWER_ANY, 0},
  {"stablehlo.dynamic_reduce_window",     dynamic_reduce_window, LOWER_ANY, LOWER_ANY, 0},
  {"stablehlo.dynamic_rng_bit_generator", dynamic_rng,           LOWER_ANY, LOWER_ANY, 0},
  {"shape_assertion",                     shape_assertion,       LOWER_ANY, LOWER_ANY, 0},
  {"xla_throw_error",                     throw_error,           1, 0, 0},
  {"xla_always_throw_error",              throw_error,           0, 0, 0},
  {IR_THIS_DEVICE,                        this_device,           LOWER_ANY, LOWER_ANY, 0},
  {IR_RANDOM_KEY,                         random_key,            LOWER_ANY, LOWER_ANY, 0},
  {"AllocateBuffer",                      allocate,              LOWER_ANY, LOWER_ANY, 0},
  {"CreateBuffer",                        allocate,              LOWER_ANY, LOWER_ANY, 0},
  {"annotate_device_placement",           pass_on,               LOWER_ANY, LOWER_ANY, 0},
  {"LayoutConstraint",                    pass_on,               LOWER_ANY, LOWER_ANY, 0},
  {"Pin",                                 pass_on,               LOWER_ANY, LOWER_ANY, 0},
  {"Unpin",                               pass_on,               LOWER_ANY, LOWER_ANY, 0},
  {"dce_sink",                            drop,                  LOWER_ANY, 0, 0},
  {"cpu_lgamma_ffi", function, 1, 1, IR_LGAMMA},  {"cpu_digamma_ffi", function, 1, 1, IR_DIGAMMA},
  {"mhlo.erf",       function, 1, 1, IR_ERF},     {"mhlo.tan",        function, 1, 1, IR_TAN},
  {"mhlo.asin",      function, 1, 1, IR_ASIN},    {"mhlo.acos",       function, 1, 1, IR_ACOS},
  {"mhlo.sinh",      function, 1, 1, IR_SINH},    {"mhlo.cosh",       function, 1, 1, IR_COSH},
  {"mhlo.asinh",     function, 1, 1, IR_ASINH},   {"mhlo.acosh",      function, 1, 1, IR_ACOSH},
  {"mhlo.atanh",     function, 1, 1, IR_ATANH},
  {0},
};
/* clang-format on */

static const lower_builtin *builtin_for(const ir_op *op) {
  static const lower_builtin *const tables[] = {own_builtins,          lower_function_builtins,
                                                lower_matrix_builtins, lower_reactant_builtins,
                                                lower_size_builtins,   lower_quantised_builtins};
  if (op->code != IR_CUSTOM_CALL || op->custom->routine) return NULL;
  for (int i = 0; i < BASE_COUNT(tables); i++)
    for (const lower_builtin *row = tables[i]; row->target; row++)
      if (!strcmp(op->custom->target, row->target)) return row;
  return NULL;
}

bool lower_is_builtin_call(const ir_op *op) { return builtin_for(op); }

/* Exporters put the shape operands last, one for each result. */
static lower_call without_shape_operands(const lower_site *site) {
  const ir_op *op = site->op;
  lower_call c = {site, builtin_for(op), op->in_count,
                  BASE_NEW(site->legalizer->arena, const ir_type *, op->out_count)};
  bool has_shapes = ir_setting_text(op->custom->settings, SHAPE_OPERANDS);
  if (has_shapes) c.in_count -= op->out_count;
  lower_require(&c, c.in_count >= 0, "a shape operand for each result");
  for (int i = 0; i < op->out_count; i++) {
    c.types[i] = op->out[i]->type;
    if (!has_shapes) continue;
    ir_dims shape = lower_fold_shape(site, site->in[c.in_count + i]);
    c.types[i] = ir_tensor_type(site->b->module, c.types[i]->dtype, &shape);
  }
  return c;
}

/* The first `count` entries of a list such as [dense<[0, 1]> : tensor<2xindex>, dense<0> : …]. */
static const char *first_layouts(base_arena *arena, const char *list, int count) {
  const char *end = list;
  for (int i = 0; i < count && end; i++) end = strstr(end + 1, "index>");
  if (!end || !count) return end ? "[]" : list;
  return base_arena_format(arena, "%.*sindex>]", (int)(end - list), list);
}

/* Any other call stays, and forgets its shape operands. */
static void keep(const lower_call *c) {
  const lower_site *site = c->site;
  base_arena *arena = site->legalizer->arena;
  ir_custom_attrs attrs = *site->op->custom;
  BASE_LIST(ir_setting) kept = {0};
  for (int i = 0; i < attrs.settings.len; i++) {
    ir_setting setting = attrs.settings.at[i];
    if (c->in_count < site->op->in_count && !strcmp(setting.name, "operand_layouts"))
      setting.text = first_layouts(arena, setting.text, c->in_count);
    if (strcmp(setting.name, SHAPE_OPERANDS) != 0) BASE_PUSH(arena, &kept, setting);
  }
  attrs.settings = (ir_settings){kept.len, kept.at};
  lower_finish_site(site, &(ir_spec){IR_CUSTOM_CALL, c->in_count, site->op->out_count,
                                     .in = site->in, .attrs = &attrs, .types = c->types});
}

static void check_count(const lower_call *c, const char *what, int count, int wanted) {
  if (wanted != LOWER_ANY && count != wanted)
    lower_require(c, false, base_arena_format(c->site->legalizer->arena, "%d %s", wanted, what));
}

void lower_legalize_custom_call(const lower_site *site) {
  const lower_call c = without_shape_operands(site);
  if (c.builtin) {
    check_count(&c, "operands", c.in_count, c.builtin->in_count);
    check_count(&c, "results", site->op->out_count, c.builtin->out_count);
  }
  (c.builtin ? c.builtin->legalize : keep)(&c);
}
