/* What a rewrite rule is, and what it may ask of the driver (rewrite.c). */
#ifndef OPT_RULE_H
#define OPT_RULE_H

#include "ir/toolkit/range.h"
#include "opt/opt.h"

typedef struct opt_context opt_context;

/* Besides an opcode, a rule may be for every op with a trait, or for all. */
enum { OPT_ELEMENTWISE = IR_OPCODE_COUNT, OPT_MOVES, OPT_ANY };

/* An exact rule keeps every result, NaN, infinities and -0 included, but for the order of the terms
 * of a reduction or a dot. One function may serve a row of each kind: see opt_context.relaxed. */
typedef enum { OPT_EXACT, OPT_FAST_MATH } opt_exactness;

/* A row has one of the three functions. None builds anything unless it fires, and each moves toward
 * a simpler form: slices inward; reshapes, transposes, broadcasts and pads outward. */
typedef struct {
  const char *name;
  int code;
  opt_exactness exactness;
  /* For a pure op with one result, which is not empty: an equal value, or NULL. */
  ir_value *(*rewrite)(opt_context *c, ir_op *op);
  /* For any op: works through opt_replace, or moves ops to just before it. */
  bool (*edit)(opt_context *c, ir_op *op);
  /* For a whole function, after each sweep. Returns how often it fired. */
  int (*pass)(opt_context *c, ir_block *body);
} opt_rule;

typedef struct {
  const char *name;
  const opt_rule *rules;
  int count;
} opt_group;

/* clang-format off */
#define OPT_GROUPS(X) \
  X(sharing) X(folding) X(algebra) X(logic) X(shapes) X(slices) X(pads) X(elements) X(batches) \
  X(concatenations) X(indexing) X(masks) X(reductions) X(dots) X(control)
/* clang-format on */

#define OPT_AS_DECLARATION(name) extern const opt_group opt_##name;
OPT_GROUPS(OPT_AS_DECLARATION)
#define OPT_DEFINE_GROUP(name, rules) const opt_group opt_##name = {#name, rules, BASE_COUNT(rules)}

/* What is known of a value in this round. */
typedef struct {
  ir_value *replacement;
  uintptr_t users;         /* the exclusive or of their addresses: with one user, that user */
  ir_range *range;         /* NULL: that of its type */
  void *memo;              /* for the rules that read this value's opcode */
  ir_op *first_user;       /* for merge_equal_ops */
  int live_in, counted_in; /* the last rounds to do so, from 1 */
  bool visited, first_user_hashed;
} opt_facts;

typedef struct {
  const opt_rule *rule;
  int index; /* for opt_stats */
  bool follows_raising;
} opt_enabled_rule;

typedef BASE_LIST(opt_enabled_rule) opt_rule_list;

struct opt_context {
  ir_builder *b; /* before the op at hand */
  bool relaxed;  /* the rule at hand was called for a fast-math row */
  int round;     /* from 0 */
  base_arena *arena;
  bool is_settled; /* nothing has changed in this round so far */
  /* Until loops have been raised, the rules of `elements` and `batches` stay out of them: by
   * gathering scalars into arrays, they would hide the subscripts. */
  bool awaits_raising, has_raised;
  int loop_depth; /* of the op at hand */
  bool has_faults;
  bool has_control;   /* as of the last sweep, as is the next */
  int64_t scalar_ops; /* that have operands, and a result of one element */

  /* The driver's own. */
  raise_options raising;
  opt_stats *stats;
  opt_rule_list rules, by_opcode[IR_OPCODE_COUNT];
  BASE_LIST(opt_facts *) pages;
  BASE_LIST(ir_op *) doomed;
  base_map equal_ops;
  int64_t fuel;
  bool changed, discard;
};

/* The driver (rewrite.c). While rules run, `uses` is right for every value, and the operands of the
 * op at hand, of its regions and of the ops before it are up to date. */

/* Facts are paged, because a small function may live in a module of many values. */
enum { OPT_PAGE = 128 };
opt_facts *opt_add_facts_page(opt_context *c, int page);
static inline opt_facts *opt_facts_of(opt_context *c, const ir_value *v) {
  int page = v->id / OPT_PAGE;
  bool exists = page < c->pages.len && c->pages.at[page];
  return (exists ? c->pages.at[page] : opt_add_facts_page(c, page)) + v->id % OPT_PAGE;
}

/* A large function is not in the cache, and a walk would wait for each op in turn. An op's lists
 * and results lie just after it. */
static inline void opt_prefetch(const ir_op *op) {
  for (int line = 0; op && line < 4; line++)
    __builtin_prefetch((const char *)op + line * BASE_ALIGN);
}

/* Tries the rules on every op. Returns whether another sweep is called for. */
bool opt_sweep(opt_context *c, ir_block *body);
/* What has replaced v, or v itself. Ops that the sweep has not reached may still name v. */
ir_value *opt_resolve(opt_context *c, ir_value *v);
/* Brings every operand in the block up to date with opt_replace. */
void opt_refresh(opt_context *c, ir_block *block);
/* Gives the uses of `old` to `value`. Returns whether there were any. */
bool opt_replace(opt_context *c, ir_value *old, ir_value *value);
void opt_set_operand(opt_context *c, ir_op *op, int index, ir_value *value);
/* Removes the op at hand once the rule returns, effects and all. */
static inline void opt_discard(opt_context *c) { c->discard = true; }
/* The op that uses v, if it has one use and that is by an op. */
ir_op *opt_only_user(opt_context *c, const ir_value *v);
/* True in the first round, which is then followed by another. A rule that takes a whole chain or
 * body waits until each op of it has its final form: link by link would be quadratic. */
bool opt_waits_a_round(opt_context *c);

/* rules/control.c */
int opt_raise_loops(opt_context *c, ir_block *body);

/* dead.c: also drops unused carried values and branch results. */
void opt_remove_dead(opt_context *c, ir_block *body);

#endif
