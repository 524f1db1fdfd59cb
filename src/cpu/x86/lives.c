/* Finds when each value is read, and which values need no instruction of their own.
 *
 * An x86 instruction can add up an address and load an operand, and a jump reads the flags that a
 * comparison has just set. So such a value is folded into its readers, and its own operands are
 * read when they are. */
#include "cpu/x86/emitter.h"

const kir_value *x86_root(const kir_value *v) {
  while (v->op == KIR_ALIAS || (v->op == KIR_BITCAST && v->lanes > 1)) v = v->in[0];
  return v;
}

bool x86_is_immediate(const kir_value *v) {
  return v->op == KIR_CONSTANT && !kir_is_float(v->type) && v->immediate == (int32_t)v->immediate;
}

bool x86_is_live(const x86_emitter *e, const kir_value *v, int time) {
  const x86_life *life = x86_life_of(e, v);
  return time <= life->last && !(life->gap_start < time && time <= life->gap_end);
}

static bool is_passing(const kir_value *v) { return v->op == KIR_VARIABLE || v->op == KIR_MERGE; }

/* Times */

static int tick(x86_emitter *e, const kir_value *v) {
  BASE_PUSH(e->arena, &e->by_time, v);
  return e->by_time.len - 1;
}

static void set_times(x86_emitter *e, const kir_scope *scope, const kir_value *loop, bool is_rare,
                      int *effects) {
  for (const kir_value *v = scope->first; v; v = v->next) {
    x86_life *life = x86_life_of(e, v);
    life->time = tick(e, v);
    life->loop = loop;
    life->is_rare = is_rare;
    life->effects_before = *effects;
    *effects += kir_has_effect(v);
    if (v->op == KIR_EXIT_UNLESS) x86_life_of(e, loop)->arm_ends[0] = life->time;
    for (const kir_value *around = loop; v->op == KIR_CALL && !is_rare && around;
         around = x86_life_of(e, around)->loop)
      x86_life_of(e, around)->has_call = true;
    if (v->op == KIR_LOOP && loop && is_rare == x86_life_of(e, loop)->is_rare)
      x86_life_of(e, loop)->has_loop = true;
    e->has_calls |= v->op == KIR_CALL && !is_rare;
    for (int arm = 0; arm < kir_arm_count(v); arm++) {
      const bool rarely = v->op == KIR_BRANCH && v->immediate == KIR_RARELY && arm == 0;
      set_times(e, &v->arms[arm], v->op == KIR_LOOP ? v : loop, is_rare || rarely, effects);
      life->end = tick(e, NULL);
      if (v->op == KIR_BRANCH) life->arm_ends[arm] = life->end;
    }
  }
}

/* Folding */

/* The sum of a few such still fits an instruction's 32 bits. */
bool x86_is_displacement(const kir_value *v) {
  enum { LARGEST = 1 << 27 };
  return v->op == KIR_OFFSET && x86_is_immediate(v->in[1]) &&
         base_max(v->in[1]->immediate, -v->in[1]->immediate) * v->immediate < LARGEST;
}

static void count_users(x86_emitter *e, const kir_value *user) {
  for (int i = 0; x86_root(user) == user && i < user->in_count; i++) {
    const kir_value *v = x86_root(user->in[i]);
    x86_life *life = x86_life_of(e, v);
    life->user_count++;
    life->user = user;
    life->is_passed |= is_passing(user);
    if (user->op == KIR_VARIABLE && i == 1) life->becomes = user;
    while (x86_is_displacement(v)) v = x86_root(v->in[0]);
    x86_life_of(e, v)->escapes |= x86_life_of(e, v)->loop != x86_life_of(e, user)->loop;
  }
}

/* An address has one index at most, and a few displacements. */
static bool folds_offset(const x86_emitter *e, const kir_value *v) {
  enum { MOST_FOLDED = 8 };
  int folded = 0;
  bool has_index = false;
  for (const kir_value *base = x86_root(v->in[0]);
       x86_life_of(e, base)->is_folded && base->in_count; base = x86_root(base->in[0]), folded++)
    has_index |= !x86_is_displacement(base);
  if (folded == MOST_FOLDED) return false;
  return x86_is_displacement(v) || (x86_can_scale(v) && !has_index && !x86_life_of(e, v)->escapes);
}

/* The reader takes exactly the value's bytes, and nothing is stored before it does. */
static bool folds_load(const x86_emitter *e, const kir_value *v, const kir_value *user) {
  const int bytes = v->lanes * kir_bytes(v->type);
  if (x86_life_of(e, v)->effects_before != x86_life_of(e, user)->effects_before) return false;
  if (kir_bytes(v->type) < 4) return user->op == KIR_HALF && (v->lanes == 4 || v->lanes == 8);
  if (user->op == KIR_SPLAT || user->op == KIR_INSERT) return v->lanes == 1;
  const bool is_arithmetic =
      user->op <= KIR_MAX || user->op == KIR_FMA || (user->op == KIR_SELECT && v->lanes > 1);
  return is_arithmetic && (v->lanes == 1 ? kir_is_float(v->type) : bytes == 16 || bytes == 32);
}

static bool folds_test(const kir_value *v, const kir_value *user) {
  const bool sets_flags =
      v->op == KIR_ANY || !kir_is_float(v->in[0]->type) || v->op == KIR_LT || v->op == KIR_LE;
  if (user->op == KIR_SELECT && x86_is_vector(user))
    return user->lanes == 1 && v->op != KIR_ANY && v->in[0]->type == user->type;
  return sets_flags && (user->op == KIR_BRANCH || user->op == KIR_EXIT_UNLESS ||
                        (user->op == KIR_SELECT && user->in[0] == v));
}

/* A sum becomes a difference, so it can take one only. */
static bool folds_negation(const kir_value *v, const kir_value *user) {
  if (user->type != v->type) return false;
  return user->op == KIR_FMA ||
         (user->op == KIR_ADD &&
          (user->in[1] == v || (user->in[0] == v && x86_root(user->in[1])->op != KIR_NEG)));
}

static bool folds(const x86_emitter *e, const kir_value *v) {
  const x86_life *life = x86_life_of(e, v);
  if (life->is_passed) return false;
  if (v->op == KIR_OFFSET) return folds_offset(e, v);
  if (life->user_count != 1 || life->user->scope != v->scope) return false;
  if (v->op == KIR_LOAD) {
    const bool is_negated = life->user->op == KIR_NEG && folds(e, life->user);
    return folds_load(e, v, is_negated ? x86_life_of(e, life->user)->user : life->user);
  }
  if (v->op == KIR_NEG) return folds_negation(v, life->user);
  return v->lanes == 1 && (kir_compares(v->op) || v->op == KIR_ANY) && folds_test(v, life->user);
}

/* Reads */

static bool is_within(const x86_emitter *e, int time, const kir_value *loop) {
  return x86_life_of(e, loop)->time < time && time <= x86_life_of(e, loop)->end;
}

/* `loop` is the innermost around the read. A value from outside it is needed until it ends. */
static void note_read(x86_emitter *e, const kir_value *v, int time, const kir_value *loop) {
  v = x86_root(v);
  x86_life *life = x86_life_of(e, v);
  if (life->is_folded) {
    for (int i = 0; i < v->in_count; i++) note_read(e, v->in[i], time, loop);
    return;
  }
  BASE_PUSH(e->arena, &life->reads, time);
  BASE_PUSH(e->arena, &e->reads, (x86_read){time, v});
  int until = time;
  for (; loop && !is_within(e, life->time, loop); loop = x86_life_of(e, loop)->loop)
    until = x86_life_of(e, loop)->end;
  if (life->loop && time > x86_life_of(e, life->loop)->end && !life->gap_end) {
    life->gap_start = (int)base_max(life->last, x86_life_of(e, life->loop)->arm_ends[0]);
    life->gap_end = x86_life_of(e, life->loop)->end;
  }
  life->last = (int)base_max(life->last, until);
}

static void note_passed(x86_emitter *e, const kir_value *first, int side, int time,
                        const kir_value *loop) {
  for (const kir_value *v = x86_next_passed(first, NULL); v; v = x86_next_passed(first, v))
    note_read(e, v->in[side], time, loop);
}

static void note_reads(x86_emitter *e, const kir_scope *scope, const kir_value *loop) {
  for (const kir_value *v = scope->first; v; v = v->next) {
    const x86_life *life = x86_life_of(e, v);
    if (life->is_folded || is_passing(v) || x86_root(v) != v) continue;
    for (int i = v->op == KIR_CALL; i < v->in_count; i++) note_read(e, v->in[i], life->time, loop);
    if (v->op == KIR_LOOP) {
      note_passed(e, v, 0, life->time, loop);
      x86_life_of(e, v)->first_read = e->reads.len;
      note_reads(e, v->arms, v);
      note_passed(e, v, 1, life->end, v);
    }
    for (int arm = 0; v->op == KIR_BRANCH && arm < 2; arm++) {
      note_reads(e, &v->arms[arm], loop);
      note_passed(e, v, arm, life->arm_ends[arm], loop);
    }
  }
}

const kir_value *x86_next_passed(const kir_value *owner, const kir_value *after) {
  const kir_value *v = after                   ? after->next
                       : owner->op == KIR_LOOP ? owner->arms->first
                                               : owner->next;
  while (owner->op == KIR_LOOP && v && v->op != KIR_VARIABLE) v = v->next;
  return v && is_passing(v) && (v->op == KIR_VARIABLE) == (owner->op == KIR_LOOP) ? v : NULL;
}

/* A variable that only a rare arm uses, such as the settled total of a long sum, needs no register.
 * It rests in its slot, which it shares with the merge that gives its next value. */
static void find_resting(x86_emitter *e, const kir_value *variable) {
  const kir_value *merge = x86_root(variable->in[1]);
  if (merge->op != KIR_MERGE || merge->in[1] != variable || merge->scope != variable->scope) return;
  x86_life *life = x86_life_of(e, variable);
  int end = x86_life_of(e, merge)->time;
  while (e->by_time.at[end]) end--;
  for (int i = 0; i < life->reads.len; i++) {
    const int time = life->reads.at[i];
    const kir_value *reader = e->by_time.at[time];
    if (time > end || (reader ? !x86_life_of(e, reader)->is_rare : time != end)) return;
  }
  if (life->reads.len > 1 && !life->is_rare)
    life->rests_as = x86_life_of(e, merge)->rests_as = variable;
}

void x86_find_lives(x86_emitter *e) {
  const kir_function *f = e->f;
  e->lives = BASE_NEW(e->arena, x86_life, f->value_count);
  tick(e, NULL); /* when the parameters come */
  set_times(e, f->body, NULL, false, &(int){0});
  e->short_mask_bytes = 4;
  for (int id = 0; id < f->value_count; id++) {
    const kir_value *v = f->values[id];
    count_users(e, v);
    if (v->lanes > 1 && kir_bytes(v->type) == 8) e->short_mask_bytes = 8;
  }
  for (int id = 0; id < f->value_count; id++) e->lives[id].is_folded = folds(e, f->values[id]);
  note_reads(e, f->body, NULL);
  for (int id = 0; id < f->value_count; id++)
    if (f->values[id]->op == KIR_VARIABLE) find_resting(e, f->values[id]);
}
