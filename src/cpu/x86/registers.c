/* Keeps track of where each value is, and finds registers as the instructions ask for them.
 *
 * When none is free, the value that is needed last goes to its slot on the stack, from which it can
 * serve as an operand without coming back. A constant's slot is in the pool.
 *
 * Paths must agree where they join. The first to get there says what the registers hold, and the
 * others move their values to match. At the top of a loop that is its variables, and as many of the
 * values that it only reads as leave room for those that it makes. */
#include "cpu/x86/emitter.h"

#include <string.h>

enum {
  MOV_TO = 0x8B | X86_W,
  MOV_FROM = 0x89 | X86_W,
  MOV_NUMBER = 0xC7 | X86_W,
  LEA = 0x8D | X86_W
};
enum { VMOVUPS_TO = 0x10 | X86_0F, VMOVUPS_FROM = 0x11 | X86_0F };

static const uint32_t GENERAL = 0xFFFF & ~(1 << X86_RAX | 1 << X86_RCX | 1 << X86_RSP);
static const uint32_t VECTOR = 0x7FFF0000;

const int x86_argument_registers[] = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9};

static uint32_t class_of(const kir_value *v) { return x86_is_vector(v) ? VECTOR : GENERAL; }

int x86_lane_bytes(const x86_emitter *e, const kir_value *v) {
  if (v->type == KIR_BOOL && v->lanes <= 4) return e->short_mask_bytes;
  return (int)base_max(kir_bytes(v->type), 4);
}

int x86_width(x86_emitter *e, const kir_value *v) {
  const bool is_ymm = v->lanes * x86_lane_bytes(e, v) > 16;
  e->has_ymm |= is_ymm;
  return is_ymm ? X86_YMM : 0;
}

/* Places */

x86_operand x86_new_slot(x86_emitter *e, int64_t bytes) {
  enum { LARGEST_FRAME = 1 << 20 };
  const int64_t offset = base_round_up(e->frame_bytes, bytes >= 32 ? 32 : bytes > 8 ? 16 : 8);
  e->is_declined |= offset + bytes > LARGEST_FRAME;
  if (!e->is_declined) e->frame_bytes = (int32_t)(offset + bytes);
  return x86_memory(X86_RSP, (int32_t)offset);
}

static int64_t bits_of(const kir_value *constant) {
  if (constant->type != KIR_F32) return constant->immediate;
  const float narrow = (float)kir_constant_number(constant);
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  return bits;
}

static x86_operand slot_of(x86_emitter *e, const kir_value *v) {
  if (v->op == KIR_CONSTANT)
    return x86_pooled_splat(&e->code, bits_of(v), x86_is_vector(v) ? x86_lane_bytes(e, v) : 8);
  if (v->op == KIR_SYMBOL) return (x86_operand){X86_SYMBOL, .index = X86_NONE, .symbol = v->symbol};
  x86_life *life = x86_life_of(e, v);
  if (life->rests_as) life = x86_life_of(e, life->rests_as);
  if (life->slot < 0) {
    const int64_t bytes = !x86_is_vector(v) ? 8 : x86_width(e, v) ? 32 : 16;
    life->slot = x86_new_slot(e, v->op == KIR_STACK ? v->immediate : bytes).offset;
  }
  return x86_memory(X86_RSP, life->slot);
}

static int register_in(const x86_state *state, const kir_value *v) {
  const int first = x86_is_vector(v) ? X86_YMM0 : 0;
  for (int reg = first; reg < first + X86_YMM0; reg++)
    if (state->holder[reg] == v) return reg;
  return X86_NONE;
}

static x86_operand place_in(x86_emitter *e, const x86_state *state, const kir_value *v) {
  const int reg = register_in(state, v);
  return reg == X86_NONE ? slot_of(e, v) : x86_register(reg);
}

static bool is_same_place(x86_operand a, x86_operand b) {
  return a.kind == b.kind && a.base == b.base && a.offset == b.offset && a.symbol == b.symbol;
}

void x86_move(x86_emitter *e, const kir_value *like, x86_operand to, x86_operand from) {
  if (is_same_place(to, from)) return;
  const bool loads = to.kind == X86_REGISTER;
  if (!loads && from.kind != X86_REGISTER) {
    const x86_operand between = x86_register(x86_is_vector(like) ? X86_SCRATCH : X86_RAX);
    x86_move(e, like, between, from);
    from = between;
  }
  const int reg = loads ? to.base : from.base;
  if (x86_is_vector(like)) {
    x86_vex(&e->code, (loads ? VMOVUPS_TO : VMOVUPS_FROM) | x86_width(e, like), reg, X86_NONE,
            loads ? from : to, X86_NONE);
  } else if (from.kind == X86_POOL && x86_is_immediate(like)) {
    x86_plain(&e->code, MOV_NUMBER, 0, to);
    x86_put(&e->code, like->immediate, 4);
  } else {
    x86_plain(&e->code, loads ? MOV_TO : MOV_FROM, reg, loads ? from : to);
  }
}

/* Finding a register */

static void save(x86_emitter *e, int reg) {
  const kir_value *v = e->state.holder[reg];
  if (!(e->state.unsaved & x86_bit(reg))) return;
  x86_move(e, v, slot_of(e, v), x86_register(reg));
  e->vector_saves += v->lanes > 1;
  e->state.unsaved &= ~x86_bit(reg);
}

static void forget(x86_emitter *e, int reg) {
  e->state.holder[reg] = NULL;
  e->state.unsaved &= ~x86_bit(reg);
}

void x86_vacate(x86_emitter *e, uint32_t registers) {
  for (int reg = 0; reg < X86_REGISTERS; reg++) {
    if (!(registers & x86_bit(reg)) || !e->state.holder[reg]) continue;
    save(e, reg);
    forget(e, reg);
  }
}

/* A value that is saved already is cheaper to give up, and so counts as further away. */
static int64_t distance_to_next_read(const x86_emitter *e, int reg) {
  enum { SAVED_FACTOR = 4, NEXT_TRIP = 1 << 24 };
  const x86_life *life = x86_life_of(e, e->state.holder[reg]);
  int low = 0, high = life->reads.len;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (life->reads.at[middle] < e->now)
      low = middle + 1;
    else
      high = middle;
  }
  const int64_t distance = low < life->reads.len ? life->reads.at[low] - e->now : NEXT_TRIP;
  return e->state.unsaved & x86_bit(reg) ? distance : SAVED_FACTOR * distance;
}

/* Returns an empty register, which is locked. Those that a call keeps cost a push and a pop. */
static int take_register(x86_emitter *e, uint32_t among, int hint) {
  among &= ~e->locked;
  uint32_t empty = 0;
  for (uint32_t left = among; left; left &= left - 1)
    if (!e->state.holder[__builtin_ctz(left)]) empty |= left & -left;
  const uint32_t better = empty & (e->has_calls ? X86_CALLEE_SAVED : ~X86_CALLEE_SAVED | e->used);
  int reg = hint != X86_NONE && empty & x86_bit(hint) ? hint
            : empty                                   ? __builtin_ctz(better ? better : empty)
                                                      : X86_NONE;
  int64_t furthest = -1;
  for (uint32_t left = empty ? 0 : among; left; left &= left - 1) {
    const int64_t distance = distance_to_next_read(e, __builtin_ctz(left));
    if (distance > furthest) furthest = distance, reg = __builtin_ctz(left);
  }
  x86_vacate(e, x86_bit(reg));
  e->locked |= x86_bit(reg);
  e->used |= x86_bit(reg);
  return reg;
}

void x86_place(x86_emitter *e, const kir_value *v, int reg) {
  e->state.holder[reg] = v;
  e->state.unsaved |= x86_bit(reg);
  e->locked |= x86_bit(reg);
}

void x86_advance(x86_emitter *e, int time) {
  e->now = time;
  e->locked = 0;
  for (int reg = 0; reg < X86_REGISTERS; reg++)
    if (e->state.holder[reg] && !x86_is_live(e, e->state.holder[reg], time)) forget(e, reg);
}

/* Operands */

x86_operand x86_address(x86_emitter *e, const kir_value *pointer) {
  pointer = x86_root(pointer);
  if (pointer->op == KIR_STACK) return slot_of(e, pointer);
  if (!x86_life_of(e, pointer)->is_folded) return x86_memory(x86_use_register(e, pointer), 0);
  x86_operand address = x86_address(e, pointer->in[0]);
  if (x86_is_displacement(pointer))
    return x86_beyond(address, (int)(pointer->in[1]->immediate * pointer->immediate));
  address.index = x86_use_register(e, pointer->in[1]);
  address.scale = (int)pointer->immediate;
  return address;
}

x86_operand x86_use(x86_emitter *e, const kir_value *v) {
  v = x86_root(v);
  if (x86_life_of(e, v)->is_folded && v->op == KIR_LOAD) return x86_address(e, v->in[0]);
  if (x86_life_of(e, v)->is_folded || v->op == KIR_STACK) {
    const x86_operand address = x86_address(e, v);
    const int reg = take_register(e, GENERAL, X86_NONE);
    x86_plain(&e->code, LEA, reg, address);
    return x86_register(reg);
  }
  const x86_operand place = place_in(e, &e->state, v);
  if (place.kind == X86_REGISTER) e->locked |= x86_bit(place.base);
  return place;
}

/* A folded load of a scalar may lie at the very end of an array. */
static void fetch(x86_emitter *e, const kir_value *v, int reg, x86_operand from) {
  if (v->lanes == 1 && x86_is_vector(v) && from.kind == X86_MEMORY)
    x86_vex(&e->code, VMOVUPS_TO | (v->type == KIR_F32 ? X86_F3 : X86_F2), reg, X86_NONE, from,
            X86_NONE);
  else
    x86_move(e, v, x86_register(reg), from);
}

int x86_use_register(x86_emitter *e, const kir_value *v) {
  v = x86_root(v);
  const x86_operand place = x86_use(e, v);
  if (place.kind == X86_REGISTER) return place.base;
  const int reg = take_register(e, class_of(v), X86_NONE);
  fetch(e, v, reg, place);
  if (!x86_life_of(e, v)->is_folded) e->state.holder[reg] = v;
  return reg;
}

/* Results */

bool x86_is_in_register(const x86_emitter *e, const kir_value *v) {
  return register_in(&e->state, x86_root(v)) != X86_NONE;
}

bool x86_dies_in_register(const x86_emitter *e, const kir_value *v) {
  return !x86_is_live(e, x86_root(v), e->now + 1) && x86_is_in_register(e, v);
}

static int home_of_next(const x86_emitter *e, const kir_value *v) {
  const kir_value *variable = x86_life_of(e, v)->becomes;
  return variable ? x86_life_of(e, variable)->home : X86_NONE;
}

int x86_result_apart(x86_emitter *e, const kir_value *v) {
  const int reg = take_register(e, class_of(v), home_of_next(e, v));
  x86_place(e, v, reg);
  return reg;
}

int x86_result(x86_emitter *e, const kir_value *v) {
  int hint = home_of_next(e, v);
  for (uint32_t left = e->locked & class_of(v); left; left &= left - 1) {
    const int reg = __builtin_ctz(left);
    if (e->state.holder[reg] && x86_is_live(e, e->state.holder[reg], e->now + 1)) continue;
    forget(e, reg);
    e->locked &= ~x86_bit(reg);
    if (hint == X86_NONE) hint = reg;
  }
  const int reg = take_register(e, class_of(v), hint);
  x86_place(e, v, reg);
  return reg;
}

int x86_result_from(x86_emitter *e, const kir_value *v, const kir_value *operand) {
  const x86_operand from = x86_use(e, operand);
  if (x86_dies_in_register(e, operand)) {
    x86_place(e, v, from.base);
    return from.base;
  }
  const int reg = x86_result_apart(e, v);
  fetch(e, x86_is_immediate(operand) ? operand : v, reg, from);
  return reg;
}

/* Joining */

typedef struct {
  const kir_value *like;
  x86_operand to, from;
} move;

typedef BASE_LIST(move) moves;

static void add_move(x86_emitter *e, moves *all, const kir_value *v, x86_operand to) {
  v = x86_root(v);
  x86_operand from = place_in(e, &e->state, v);
  if (v->op == KIR_STACK) { /* its place is the block, and not its address */
    x86_plain(&e->code, LEA, X86_RAX, from);
    x86_move(e, v, from = x86_new_slot(e, 8), x86_register(X86_RAX));
  }
  if (!is_same_place(to, from)) BASE_PUSH(e->arena, all, (move){v, to, from});
}

/* As if all at once. Where the moves form a ring, one value waits in a new slot. */
static void run_moves(x86_emitter *e, moves all) {
  for (int i = 0, tries = 0; all.len; i = all.len ? (i + 1) % all.len : 0) {
    move *m = &all.at[i];
    move *reader = all.at;
    while (reader < all.at + all.len && !is_same_place(reader->from, m->to)) reader++;
    if (reader == all.at + all.len) {
      x86_move(e, m->like, m->to, m->from);
      *m = all.at[--all.len];
      tries = 0;
    } else if (++tries > all.len) {
      const x86_operand aside = x86_new_slot(e, 32);
      x86_move(e, reader->like, aside, reader->from);
      reader->from = aside;
      tries = 0;
    }
  }
}

static bool is_passed_by(const x86_emitter *e, const kir_value *v, const kir_value *owner) {
  const x86_life *life = x86_life_of(e, v), *span = x86_life_of(e, owner);
  return owner->op == KIR_LOOP ? v->op == KIR_VARIABLE && life->loop == owner
                               : v->op == KIR_MERGE && life->time > span->end;
}

void x86_join(x86_emitter *e, const x86_state *wanted, const kir_value *owner, int side) {
  const x86_life *span = x86_life_of(e, owner);
  moves all = {0};
  for (int reg = 0; reg < X86_REGISTERS; reg++) {
    const kir_value *v = e->state.holder[reg], *next = wanted->holder[reg];
    const int there = v ? register_in(wanted, v) : X86_NONE;
    const int needed_at = owner->op == KIR_LOOP ? span->time + 1 : span->end + 1;
    if (v && x86_life_of(e, v)->time < span->time && x86_is_live(e, v, needed_at) &&
        (there == X86_NONE || !(wanted->unsaved & x86_bit(there))))
      save(e, reg);
    if (next && !is_passed_by(e, next, owner)) add_move(e, &all, next, x86_register(reg));
  }
  for (const kir_value *v = x86_next_passed(owner, NULL); v; v = x86_next_passed(owner, v))
    add_move(e, &all, v->in[side], place_in(e, wanted, v));
  run_moves(e, all);
  e->state = *wanted;
}

/* Choosing where paths will join */

/* The most registers of a class that the loop's own values take at once. */
static int peak_of(const x86_emitter *e, const kir_value *loop, uint32_t class) {
  const x86_life *span = x86_life_of(e, loop);
  int *ends = BASE_NEW(e->arena, int, span->end - span->time + 1), live = 0, peak = 0;
  for (int time = span->time + 1; time < span->end; time++) {
    const kir_value *v = e->by_time.at[time];
    const x86_life *life = v ? x86_life_of(e, v) : NULL;
    if (v && life->last > time && class_of(v) == class && !life->is_rare && !life->rests_as) {
      const int last = life->loop == loop && life->gap_end ? life->gap_start : life->last;
      ends[base_max(base_min(last, span->end), time) - span->time]++;
      live++;
    }
    live -= ends[time - span->time];
    peak = (int)base_max(peak, live);
  }
  return peak;
}

/* Those from outside that the loop's usual path reads, with how often as their weights. */
static x86_values list_invariants(x86_emitter *e, const kir_value *loop, uint32_t class) {
  const x86_life *span = x86_life_of(e, loop);
  x86_values found = {0};
  for (const x86_read *read = e->reads.at + span->first_read;
       read < e->reads.at + e->reads.len && read->time <= span->end; read++) {
    const kir_value *v = read->value, *reader = e->by_time.at[read->time];
    x86_life *life = x86_life_of(e, v);
    const bool is_free =
        v->op == KIR_STACK || (class == GENERAL && !v->in_count && v->op != KIR_PARAMETER);
    if (life->time > span->time || class_of(v) != class || is_free || !reader ||
        x86_life_of(e, reader)->is_rare != span->is_rare)
      continue;
    if (!life->weight++) BASE_PUSH(e->arena, &found, v);
  }
  return found;
}

/* In the register that `like` has now, if that is still to be had. */
static int settle(x86_emitter *e, x86_state *top, uint32_t *left, const kir_value *v,
                  const kir_value *like) {
  int reg = register_in(&e->state, like);
  if (reg == X86_NONE || !(*left & x86_bit(reg))) {
    uint32_t empty = *left;
    for (int other = 0; other < X86_REGISTERS; other++)
      if (e->state.holder[other]) empty &= ~x86_bit(other);
    const uint32_t among = empty ? empty : *left, cheap = among & (~X86_CALLEE_SAVED | e->used);
    reg = __builtin_ctz(cheap ? cheap : among);
  }
  top->holder[reg] = v;
  e->used |= x86_bit(reg);
  *left &= ~x86_bit(reg);
  return reg;
}

/* Values that are needed only after the loop stay where they are, as far as there is room. */
static void keep_for_later(x86_emitter *e, const kir_value *loop, x86_state *top, uint32_t left,
                           int room) {
  for (int reg = 0; reg < X86_REGISTERS && room > 0; reg++) {
    const kir_value *v = e->state.holder[reg];
    if (!v || !x86_is_live(e, v, x86_life_of(e, loop)->time + 1) ||
        register_in(top, v) != X86_NONE || !(left & class_of(v)))
      continue;
    top->unsaved |= (e->state.unsaved >> reg & 1) << settle(e, top, &left, v, v);
    room--;
  }
}

static void choose_for_loop(x86_emitter *e, const kir_value *loop, uint32_t class, x86_state *top) {
  enum { FOR_OPERANDS = 1 }; /* that come from slots */
  uint32_t left = x86_life_of(e, loop)->has_call ? class & X86_CALLEE_SAVED : class;
  int room = __builtin_popcount(class) - peak_of(e, loop, class) - FOR_OPERANDS;
  for (const kir_value *v = x86_next_passed(loop, NULL); v; v = x86_next_passed(loop, v)) {
    if (class_of(v) != class || x86_life_of(e, v)->rests_as) continue;
    x86_life_of(e, v)->home = left ? settle(e, top, &left, v, x86_root(v->in[0])) : X86_NONE;
    if (x86_life_of(e, v)->home != X86_NONE) top->unsaved |= x86_bit(x86_life_of(e, v)->home);
  }
  const x86_values invariants = list_invariants(e, loop, class);
  const bool has_room = room >= invariants.len && !x86_life_of(e, loop)->has_call;
  for (int placed = 0; placed < invariants.len && room > 0 && left; placed++, room--) {
    const kir_value *best = invariants.at[0];
    for (int i = 1; i < invariants.len; i++)
      if (x86_life_of(e, invariants.at[i])->weight > x86_life_of(e, best)->weight)
        best = invariants.at[i];
    x86_life_of(e, best)->weight = 0;
    const int now = register_in(&e->state, best), reg = settle(e, top, &left, best, best);
    if (has_room && now != X86_NONE && e->state.unsaved & x86_bit(now))
      top->unsaved |= x86_bit(reg);
  }
  for (int i = 0; i < invariants.len; i++) x86_life_of(e, invariants.at[i])->weight = 0;
  if (has_room) keep_for_later(e, loop, top, left, room);
}

void x86_enter_loop(x86_emitter *e, const kir_value *loop) {
  x86_state top = {0};
  choose_for_loop(e, loop, GENERAL, &top);
  choose_for_loop(e, loop, VECTOR, &top);
  x86_join(e, &top, loop, 0);
}

void x86_choose_merges(x86_emitter *e, const kir_value *branch, int arm) {
  x86_state after = e->state;
  uint32_t left = GENERAL | VECTOR;
  for (int reg = 0; reg < X86_REGISTERS; reg++) {
    const kir_value *v = after.holder[reg];
    if (v && x86_is_live(e, v, x86_life_of(e, branch)->end + 1)) {
      left &= ~x86_bit(reg);
    } else {
      after.holder[reg] = NULL;
      after.unsaved &= ~x86_bit(reg);
    }
  }
  for (const kir_value *v = x86_next_passed(branch, NULL); v; v = x86_next_passed(branch, v)) {
    uint32_t own = left & class_of(v);
    if (!own || x86_life_of(e, v)->rests_as) continue;
    const int reg = settle(e, &after, &own, v, x86_root(v->in[arm]));
    left &= ~x86_bit(reg);
    after.unsaved |= x86_bit(reg);
  }
  x86_join(e, &after, branch, arm);
}
