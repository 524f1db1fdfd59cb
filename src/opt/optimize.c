/* The optimiser's entry points: which rules are on, and the rounds of passes that apply them. */
#include "opt/rule.h"

#include <assert.h>
#include <string.h>
#include <time.h>

/* Measured with --print-after-all: the programs of the race, and their gradients, settle in at most
 * 4 rounds. Each level of nested loops may take a few more. */
enum { MAX_ROUNDS = 24 };

#define AS_ADDRESS(name) &opt_##name,
static const opt_group *const groups[] = {OPT_GROUPS(AS_ADDRESS)};

int opt_rule_count(void) {
  int count = 0;
  for (int g = 0; g < BASE_COUNT(groups); g++) count += groups[g]->count;
  assert(count <= OPT_MAX_RULES);
  return count;
}

opt_rule_info opt_rule_at(int index) {
  const opt_group *const *group = groups;
  for (; index >= (*group)->count; group++) index -= (*group)->count;
  const opt_rule *rule = &(*group)->rules[index];
  return (opt_rule_info){rule->name, (*group)->name, rule->exactness == OPT_FAST_MATH};
}

static bool spells(const char *word, size_t len, const char *name) {
  return strlen(name) == len && memcmp(word, name, len) == 0;
}

/* Sets the switch of each rule that the list names, by itself or by its group. */
static void set_switches(bool *on, const char *list, bool value) {
  for (const char *word = list; word && *word;) {
    size_t len = strcspn(word, ",");
    bool known = len == 0;
    for (int i = 0, count = opt_rule_count(); i < count; i++) {
      opt_rule_info rule = opt_rule_at(i);
      if (!spells(word, len, rule.name) && !spells(word, len, rule.group)) continue;
      on[i] = value;
      known = true;
    }
    if (!known)
      base_throw(BASE_INVALID, BASE_NOWHERE,
                 "the optimiser has no rule or group named '%.*s'\n"
                 "  hint: docs/optimizer.md lists them",
                 (int)len, word);
    word += len + (word[len] == ',');
  }
}

static void enable_rules(opt_context *c, const opt_options *options) {
  bool on[OPT_MAX_RULES];
  memset(on, !options->only, sizeof on);
  set_switches(on, options->only, true);
  set_switches(on, options->disabled, false);
  for (int g = 0, index = 0; g < BASE_COUNT(groups); g++)
    for (int i = 0; i < groups[g]->count; i++, index++) {
      const opt_rule *rule = &groups[g]->rules[i];
      if (!on[index] || (rule->exactness != OPT_EXACT && !options->fast_math)) continue;
      const bool hides_subscripts = groups[g] == &opt_elements || groups[g] == &opt_batches;
      BASE_PUSH(c->arena, &c->rules, (opt_enabled_rule){rule, index, hides_subscripts});
      c->awaits_raising |= rule->pass == opt_raise_loops;
    }
}

static void report(const opt_options *options, const char *pass, ir_module *module, ir_func *func) {
  if (options->after_pass) options->after_pass(options->context, pass, module, func);
}

static bool run_round(opt_context *c, ir_func *func, const opt_options *options) {
  bool changed = opt_sweep(c, func->body);
  report(options, "rewrite", c->b->module, func);
  for (int i = 0; i < c->rules.len; i++) {
    const opt_rule *rule = c->rules.at[i].rule;
    c->is_settled = !changed;
    int fired = rule->pass ? rule->pass(c, func->body) : 0;
    if (!fired) continue;
    if (c->stats) c->stats->fired[c->rules.at[i].index] += fired;
    opt_refresh(c, func->body);
    report(options, rule->name, c->b->module, func);
    changed = true;
  }
  return changed || c->changed;
}

/* A sweep drops unused ops itself; dead values that a loop or branch carries take a pass. */
static void run_rounds(opt_context *c, ir_func *func, const opt_options *options, int rounds) {
  while (c->round < rounds && run_round(c, func, options)) {
    c->round++;
    if (!c->has_control && c->round < rounds) continue;
    opt_remove_dead(c, func->body);
    report(options, "dead_code", c->b->module, func);
  }
}

/* A loop that stays keeps the leave to reorder, for whoever compiles the program later. */
static void let_loops_reorder(ir_module *module, ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) let_loops_reorder(module, op->regions[i]);
    if (op->code != IR_WHILE) continue;
    ir_loop_attrs *attrs = base_arena_copy(&module->arena, op->loop, 1, sizeof *attrs);
    attrs->reorders_sums = true;
    op->loop = attrs;
  }
}

void opt_optimize(ir_module *module, ir_func *func, const opt_options *options) {
  clock_t start = options->stats ? clock() : 0;
  base_arena *arena = base_temp_open();
  ir_builder b = {.module = module};
  opt_context c = {.b = &b, .arena = arena, .stats = options->stats, .equal_ops.arena = arena};
  c.raising = options->raising;
  c.raising.reorders_sums |= options->fast_math;
  enable_rules(&c, options);
  run_rounds(&c, func, options, MAX_ROUNDS);
  if (c.raising.reorders_sums) let_loops_reorder(module, func->body);
  base_temp_close(arena);
  if (options->stats) options->stats->seconds += (double)(clock() - start) / CLOCKS_PER_SEC;
}

void opt_clean(ir_module *module, ir_func *func) {
  base_arena *arena = base_temp_open();
  ir_builder b = {.module = module};
  opt_context c = {.b = &b, .arena = arena, .equal_ops.arena = arena};
  BASE_PUSH(arena, &c.rules, (opt_enabled_rule){.rule = &opt_sharing.rules[0]});
  run_rounds(&c, func, &(opt_options){0}, 1);
  base_temp_close(arena);
}
