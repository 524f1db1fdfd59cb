/* Checks a finished function: the types of each instruction, and that it can see its operands. A
 * failure is a bug of the compiler's. */
#include "kir/function.h"

/* Types */

static bool alike(const kir_value *a, const kir_value *b) {
  return a->type == b->type && a->lanes == b->lanes;
}

static bool is_scalar(const kir_value *v, kir_type type) {
  return v->type == type && v->lanes == 1;
}

static bool is_integer(const kir_value *v) { return v->type <= KIR_I64; }

static bool takes_type(kir_operands takes, const kir_value *x) {
  switch (takes) {
  case KIR_INTEGERS: return is_integer(x);
  case KIR_FLOATS: return kir_is_float(x->type);
  case KIR_NUMBERS: return x->type != KIR_PTR;
  default: return true;
  }
}

/* An op of the table's first kinds has operands of one type, and works lane by lane. */
static bool fits_lanewise(const kir_value *v) {
  for (int i = 1; i < v->in_count; i++)
    if (!alike(v->in[i], v->in[0])) return false;
  return takes_type(kir_ops[v->op].takes, v->in[0]) && v->lanes == v->in[0]->lanes &&
         v->type == (kir_compares(v->op) ? KIR_BOOL : v->in[0]->type);
}

static bool fits_shuffle(const kir_value *v) {
  for (int i = 0; i < v->lanes; i++)
    if (v->shuffle[i] < 0 || v->shuffle[i] >= 2 * v->in[0]->lanes) return false;
  return alike(v->in[0], v->in[1]) && v->type == v->in[0]->type && v->in[0]->lanes > 1;
}

static bool names_lane(const kir_value *v) {
  return v->immediate >= 0 && v->immediate < v->in[0]->lanes;
}

static bool fits_call(const kir_value *v) {
  for (int i = 1; i < v->in_count; i++)
    if (v->in[i]->lanes != 1) return false;
  return v->in_count > 0 && is_scalar(v->in[0], KIR_PTR);
}

static bool types_fit(const kir_value *v) {
  if (v->op == KIR_CALL) return fits_call(v);
  if (v->in_count != kir_ops[v->op].arity || v->lanes > KIR_MAX_LANES) return false;
  if (kir_ops[v->op].takes != KIR_OWN_RULE) return fits_lanewise(v);
  kir_value *const *in = v->in;
  switch (v->op) {
  case KIR_SELECT:
    return in[0]->type == KIR_BOOL && in[0]->lanes == v->lanes && alike(v, in[1]) &&
           alike(v, in[2]);
  case KIR_PRODUCTS:
    return v->type == KIR_I32 && alike(v, in[0]) && alike(in[1], in[2]) && is_integer(in[1]) &&
           in[1]->lanes * kir_bytes(in[1]->type) == v->lanes * kir_bytes(v->type);
  case KIR_CONVERT:
  case KIR_UCONVERT:
    return v->lanes == in[0]->lanes && v->type != KIR_PTR && in[0]->type != KIR_PTR;
  case KIR_HALF:
    return v->lanes == in[0]->lanes && in[0]->type == (v->type == KIR_F32 ? KIR_I16 : KIR_F32);
  case KIR_BITCAST:
    return v->lanes == in[0]->lanes && kir_bits_type(v->type) == kir_bits_type(in[0]->type);
  case KIR_SPLAT: return is_scalar(in[0], v->type);
  case KIR_SHUFFLE: return fits_shuffle(v);
  case KIR_INSERT: return alike(v, in[0]) && is_scalar(in[1], v->type) && names_lane(v);
  case KIR_EXTRACT: return is_scalar(v, in[0]->type) && names_lane(v);
  case KIR_ANY: return in[0]->type == KIR_BOOL;
  case KIR_OFFSET: return is_scalar(in[0], KIR_PTR) && is_integer(in[1]) && in[1]->lanes == 1;
  case KIR_GATHER: return is_scalar(in[0], KIR_PTR) && is_integer(in[1]) && in[1]->lanes > 1;
  case KIR_LOAD:
  case KIR_STORE:
  case KIR_PREFETCH: return is_scalar(in[0], KIR_PTR);
  case KIR_EXIT_UNLESS:
  case KIR_BRANCH: return is_scalar(in[0], KIR_BOOL);
  case KIR_RETURN: return is_scalar(in[0], KIR_I32);
  default: return true;
  }
}

/* Visibility. Instructions are numbered in the order in which they stand. */

static bool encloses(const kir_scope *outer, const kir_scope *scope) {
  while (scope->depth > outer->depth) scope = scope->outer;
  return scope == outer;
}

static bool precedes(const kir_value *x, const kir_value *user) {
  return x->op == KIR_CONSTANT || x->op == KIR_SYMBOL ||
         (x->id < user->id && encloses(x->scope, user->scope));
}

/* Whether x has been computed by the end of the scope, which belongs to `owner`. */
static bool reaches_end(const kir_value *x, const kir_scope *scope, const kir_value *owner) {
  return x->scope == scope || precedes(x, owner);
}

typedef struct {
  const char *name;
  const kir_value **exits; /* by scope: the test of a loop that has been checked */
} verifier;

/* `owner` is the loop or branch around v. `branch` is the one that v follows, but for merges. */
static bool sees_operands(const verifier *c, const kir_value *v, const kir_value *owner,
                          const kir_value *branch) {
  kir_value *const *in = v->in;
  switch (v->op) {
  case KIR_VARIABLE: return precedes(in[0], owner) && reaches_end(in[1], v->scope, owner);
  case KIR_MERGE:
    return reaches_end(in[0], &branch->arms[0], branch) &&
           reaches_end(in[1], &branch->arms[1], branch);
  case KIR_ALIAS: {
    const kir_value *exit = c->exits[in[0]->scope->id];
    return exit && in[0]->id < exit->id && !encloses(exit->scope, v->scope) &&
           encloses(exit->scope->outer, v->scope);
  }
  default:
    for (int i = 0; i < v->in_count; i++)
      if (!precedes(in[i], v)) return false;
    return true;
  }
}

static void require(const verifier *c, bool holds, const kir_value *v, const char *fault) {
  if (holds) return;
  base_throw(BASE_INVALID, BASE_NOWHERE, "in the kernel IR of %s, v%d (%s) %s", c->name, v->id,
             kir_ops[v->op].name, fault);
}

static void verify_scope(const verifier *c, const kir_scope *scope, const kir_value *owner) {
  bool in_loop = owner && owner->op == KIR_LOOP;
  const kir_value *branch = NULL, *exit = NULL;
  for (const kir_value *v = scope->first; v; v = v->next) {
    require(c, types_fit(v), v, "has operands of the wrong types");
    require(c, in_loop || (v->op != KIR_VARIABLE && v->op != KIR_EXIT_UNLESS), v,
            "is not in a loop's own scope");
    require(c, branch || v->op != KIR_MERGE, v, "does not follow a branch");
    require(c, !exit || v->op != KIR_EXIT_UNLESS, v, "is the loop's second exit");
    require(c, sees_operands(c, v, owner, branch), v, "uses a value that it cannot see");
    for (int arm = 0; arm < kir_arm_count(v); arm++) verify_scope(c, &v->arms[arm], v);
    if (v->op == KIR_EXIT_UNLESS) exit = v;
    if (v->op != KIR_MERGE) branch = v->op == KIR_BRANCH ? v : NULL;
  }
  if (in_loop) require(c, exit, owner, "has no exit");
  c->exits[scope->id] = exit;
}

void kir_verify(const char *name, const kir_function *f) {
  base_arena *arena = base_temp_open();
  verifier c = {name, BASE_NEW(arena, const kir_value *, f->scope_count)};
  verify_scope(&c, f->body, NULL);
  base_temp_close(arena);
}
