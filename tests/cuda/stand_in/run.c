/* Runs a kernel, one thread at a time.
 *
 * A thread runs until it must wait: at a barrier, for its warp, or after a load that may be a spin
 * on a flag. The order of threads, and of blocks, is shuffled anew each time. One block is alive
 * at a time, as a card promises no more. */
#include "threads.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_IDLE_ROUNDS = 10000 };

void thread_fail(const thread *t, const char *format, ...) {
  char cause[256];
  va_list args;
  va_start(args, format);
  vsnprintf(cause, sizeof cause, format, args);
  va_end(args);
  base_throw(BASE_DEVICE, BASE_NOWHERE, "%s, PTX line %d, thread %u of block %u: %s",
             t->top.function->name, t->top.next[-1].line, t->number % t->block->grid->block_size,
             t->block->number, cause);
}

/* A shuffled order of 0 to count - 1: a random start, and a random step that is prime to count. */
typedef struct {
  uint32_t at, step, count;
} order;

static order shuffled(uint32_t count) {
  static uint64_t state;
  state = base_hash_word(state, 1);
  order o = {(uint32_t)state % count, (uint32_t)(state >> 32) % count, count};
  for (;; o.step++) {
    uint32_t a = o.step, b = count;
    for (uint32_t rest; b; a = b, b = rest) rest = a % b;
    if (a == 1) return o;
  }
}

static uint32_t next_in(order *o) {
  o->at += o->step;
  return o->at -= o->at >= o->count ? o->count : 0;
}

static inline uint64_t value(const uint64_t *registers, ptx_operand x) {
  return registers[x.reg] + x.number;
}

/* Memory */

static char *locate(thread *t, const ptx_instruction *i, uint64_t address, bool writes) {
  const size_t bytes = (size_t)i->lanes * i->type.bits / 8;
  const ptx_launch *launch = t->block->grid->launch;
  ptx_space space = (ptx_space)i->space;
  if (space == GENERIC) {
    const uint64_t window = address >> OFFSET_BITS;
    space = window == SHARED_WINDOW ? SHARED : window == LOCAL_WINDOW ? LOCAL : GLOBAL;
  }
  const size_t offset = space == GLOBAL ? memory_offset(address) : (uint32_t)address;
  allocation own = {.bytes = space == LOCAL ? t->local : launch->parameters,
                    space == LOCAL ? t->local_bytes : (size_t)launch->function->parameter_bytes};
  allocation *a = space == GLOBAL   ? memory_find(address)
                  : space == SHARED ? &t->block->shared
                                    : &own;
  if (!a || offset + bytes > a->size)
    thread_fail(t, "%s %zu bytes out of bounds, at %#" PRIx64 " of %s memory",
                writes ? "writes" : "reads", bytes, address,
                space == GLOBAL   ? "global"
                : space == SHARED ? "shared"
                                  : "local");
  if (offset & (bytes - 1))
    thread_fail(t, "%zu bytes at %#" PRIx64 " are misaligned", bytes, address);
  if (space == GLOBAL && a->context != launch->function->module->context)
    thread_fail(t, "%#" PRIx64 " is on another device", address);
  if (a != &own) race_check(t, a, offset, bytes, i->flags, writes);
  return a->bytes + offset;
}

static inline uint64_t read_element(const char *at, ptx_type type) {
  uint64_t x = 0;
  if (type.bits == 32)
    memcpy(&x, at, 4);
  else if (type.bits == 64)
    memcpy(&x, at, 8);
  else
    memcpy(&x, at, type.bits / 8);
  return ptx_widen(type, x);
}

static void load(thread *t, const ptx_instruction *i, uint64_t *r) {
  const char *at = locate(t, i, value(r, i->at[i->lanes]), false);
  for (int k = 0; k < i->lanes; k++)
    r[i->at[k].reg] = read_element(at + k * i->type.bits / 8, i->type);
  if (i->flags & ACQUIRES) t->acquired = race_tick();
}

static void after_strong_write(thread *t, const ptx_instruction *i) {
  t->block->grid->idle_rounds = 0;
  if (i->flags & RELEASES || t->fenced > t->block->barrier_time) race_release(t);
  if (i->flags & ACQUIRES) t->acquired = race_tick();
}

static void store(thread *t, const ptx_instruction *i, const uint64_t *r) {
  char *at = locate(t, i, value(r, i->at[0]), true);
  for (int k = 0; k < i->lanes; k++) {
    const uint64_t x = value(r, i->at[1 + k]);
    memcpy(at + k * i->type.bits / 8, &x, i->type.bits / 8);
  }
  if (i->flags & STRONG) after_strong_write(t, i);
}

static void update(thread *t, const ptx_instruction *i, uint64_t *r) {
  char *at = locate(t, i, value(r, i->at[1]), true);
  const uint64_t old = read_element(at, i->type);
  ptx_instruction operation = *i;
  if (i->space != SHARED) operation.flags |= FLUSHES; /* as a card's atomic sum of f32 does */
  const uint64_t x = i->compute(&operation, old, value(r, i->at[2]), value(r, i->at[3]));
  memcpy(at, &x, i->type.bits / 8);
  r[i->at[0].reg] = old;
  after_strong_write(t, i);
}

static void pack(const ptx_instruction *i, uint64_t *r) {
  const ptx_type part = {'b', (uint8_t)(i->type.bits / i->lanes)};
  uint64_t whole = i->action == UNPACK ? value(r, i->at[i->lanes]) : 0;
  for (int k = 0; k < i->lanes; k++) {
    if (i->action == UNPACK)
      r[i->at[k].reg] = whole >> k * part.bits;
    else
      whole |= ptx_widen(part, value(r, i->at[1 + k])) << k * part.bits;
  }
  if (i->action == PACK) r[i->at[0].reg] = whole;
}

/* Calls. A kernel's memory is in the launch's arena; so is that of a call, which is used again. */

static void need_local(thread *t, size_t bytes) {
  if (bytes <= t->local_bytes) return;
  char *grown = BASE_NEW(t->block->grid->arena, char, bytes);
  memory_scramble(grown, bytes);
  if (t->local) memcpy(grown, t->local, t->local_bytes);
  t->local = grown;
  t->local_bytes = bytes;
}

static void pass(thread *t, uint64_t *to, ptx_slot slot, const uint64_t *from, ptx_slot given) {
  uint64_t x = value(from, given.at);
  const char *source = given.bytes ? t->local + x : (const char *)&x;
  char *target = slot.bytes ? t->local + value(to, slot.at) : (char *)&to[slot.at.reg];
  memcpy(target, source, (size_t)(slot.bytes ? slot.bytes : given.bytes ? given.bytes : 8));
}

static void enter(thread *t, const ptx_call *call) {
  cuda_function callee = call->callee;
  frame *saved = malloc(sizeof *saved + (size_t)callee->registers * sizeof(uint64_t));
  if (!saved) base_throw_no_memory();
  *saved = t->top;
  t->top = (frame){callee, callee->code.at, (uint64_t *)(saved + 1), saved};
  uint64_t *r = memcpy(t->top.registers, saved->registers, FIRST_FREE * sizeof *r);
  r[FRAME] += (uint64_t)saved->function->local_bytes;
  need_local(t, r[FRAME] + (size_t)callee->local_bytes);
  for (int k = callee->result_count; k < callee->slots.len; k++)
    pass(t, r, callee->slots.at[k], saved->registers, call->slots.at[k]);
}

static void leave(thread *t) {
  frame *saved = t->top.caller;
  for (int k = 0; k < t->top.function->result_count; k++)
    pass(t, saved->registers, saved->next[-1].call->slots.at[k], t->top.registers,
         t->top.function->slots.at[k]);
  t->top = *saved;
  free(saved);
}

static void set_condition(thread *t, const ptx_call *call) {
  uint64_t given[2] = {0};
  for (int k = 0; k < 2; k++)
    pass(t, given, (ptx_slot){.at.reg = k}, t->top.registers, call->slots.at[k]);
  graph_set_condition(given[0], (unsigned)given[1]);
}

/* Threads */

static inline void compute(const ptx_instruction *i, uint64_t *r) {
  if (i->rounding != FE_TONEAREST) fesetround(i->rounding);
  r[i->at[0].reg] = i->compute(i, value(r, i->at[1]), value(r, i->at[2]), value(r, i->at[3]));
  if (i->rounding != FE_TONEAREST) fesetround(FE_TONEAREST);
}

static void run_thread(thread *t) {
  for (;;) {
    uint64_t *r = t->top.registers;
    const ptx_instruction *i = t->top.next;
    for (;; i++) {
      if (r[i->guard] != i->guard_value) continue;
      if (i->action != COMPUTE) break;
      compute(i, r);
    }
    t->top.next = i + 1;
    switch (i->action) {
    case LOAD:
      load(t, i, r);
      if (i->flags & STRONG) return;
      break;
    case STORE: store(t, i, r); break;
    case ATOMIC: update(t, i, r); return;
    case FENCE: t->fenced = t->acquired = race_tick(); break;
    case PACK:
    case UNPACK: pack(i, r); break;
    case BRANCH: t->top.next = t->top.function->code.at + i->target; break;
    case CALL: (i->call->callee->code.len ? enter : set_condition)(t, i->call); break;
    case TRAP: thread_fail(t, "trap");
    case BARRIER: t->state = AT_BARRIER, t->block->waiting++; return;
    case RETURN:
      if (t->top.caller) {
        leave(t);
        break;
      }
      t->state = EXITED, t->block->live--;
      return;
    default: t->state = AT_WARP; return;
    }
  }
}

/* Warps. Each function takes a thread that waits at an instruction of its whole warp. */

static const ptx_instruction *waits_at(const thread *t) { return t->top.next - 1; }

static uint32_t members(const thread *t) {
  const ptx_instruction *i = waits_at(t);
  return (uint32_t)value(t->top.registers, i->at[i->action == SHUFFLE ? 4
                                                 : i->action == VOTE  ? 2
                                                                      : 0]);
}

static uint64_t offer(const thread *t, int operand) {
  const ptx_instruction *i = waits_at(t);
  return value(t->top.registers, i->at[operand]) ^ ((i->flags & NEGATED) != 0);
}

static void shuffle(thread *t, int lane, const uint64_t *offers) {
  const ptx_instruction *i = waits_at(t);
  uint64_t *r = t->top.registers;
  const int b = (int)(value(r, i->at[2]) & 31), c = (int)value(r, i->at[3]), segment = c >> 8 & 31;
  const int bound = (lane & segment) | (c & 31 & ~segment);
  const int source = i->mode == 'u'   ? lane - b
                     : i->mode == 'd' ? lane + b
                     : i->mode == 'b' ? lane ^ b
                                      : (lane & segment) | (b & ~segment);
  const bool is_inside = i->mode == 'u' ? source >= bound : source <= bound;
  r[i->at[0].reg] = offers[is_inside ? source : lane];
  r[i->second_result] = is_inside;
}

/* Lets the thread's partners go on, if they have all arrived. */
static bool meet(block *b, thread *warp, int size, int lane) {
  const uint32_t mask = members(&warp[lane]);
  const ptx_instruction *i = waits_at(&warp[lane]);
  if (!(mask >> lane & 1)) thread_fail(&warp[lane], "it is not in its own mask, %#x", mask);
  uint64_t offers[WARP];
  uint32_t present = 0, ballot = 0;
  for (int k = 0; k < WARP; k++) {
    offers[k] = UNDEFINED;
    if (k >= size || !(mask >> k & 1) || warp[k].state == EXITED) continue;
    if (warp[k].state != AT_WARP || waits_at(&warp[k]) != i) return false;
    offers[k] = offer(&warp[k], 1);
    present |= 1u << k;
    ballot |= (uint32_t)(offers[k] & 1) << k;
  }
  for (int k = 0; k < WARP; k++) {
    if (!(present >> k & 1)) continue;
    if (i->action == SHUFFLE) shuffle(&warp[k], k, offers);
    if (i->action == VOTE)
      warp[k].top.registers[i->at[0].reg] = i->mode == 'b'   ? ballot
                                            : i->mode == 'a' ? ballot == present
                                                             : ballot != 0;
    warp[k].state = RUNNING;
  }
  if (i->action == WARP_BARRIER) b->warp_times[(warp - b->threads) / WARP] = race_tick();
  return true;
}

/* Blocks */

static void pass_barrier(block *b) {
  const ptx_instruction *i = NULL;
  thread *end = b->threads + b->grid->block_size;
  int ayes = 0;
  for (thread *t = b->threads; t < end; t++) {
    if (t->state == EXITED) continue;
    if (i && waits_at(t) != i)
      thread_fail(t, "other threads are at the barrier of line %d", i->line);
    i = waits_at(t);
    ayes += i->mode && offer(t, 2);
    if (t->acquired > b->acquired) b->acquired = t->acquired;
    t->state = RUNNING;
  }
  for (thread *t = b->threads; i && i->mode && t < end; t++)
    t->top.registers[i->at[0].reg] = (uint64_t)(i->mode == 'p'   ? ayes
                                                : i->mode == 'a' ? ayes == b->live
                                                                 : ayes > 0);
  b->barrier_time = race_tick();
  b->waiting = b->grid->idle_rounds = 0;
}

/* Gives each thread that can run a turn. */
static void run_round(block *b) {
  const int size = (int)b->grid->block_size;
  order o = shuffled((uint32_t)size);
  for (int k = 0; k < size; k++) {
    thread *t = &b->threads[next_in(&o)];
    if (t->state == RUNNING) run_thread(t);
  }
  for (int k = 0; b->live > b->waiting && k < size; k++) {
    const int first = k / WARP * WARP;
    if (b->threads[k].state == AT_WARP && meet(b, b->threads + first, size - first, k - first))
      b->grid->idle_rounds = 0;
  }
  if (b->live == b->waiting) pass_barrier(b);
}

static void free_histories(void *shared) { free(((allocation *)shared)->histories); }

static block *new_block(grid *g) {
  cuda_function f = g->launch->function;
  block *b = BASE_NEW(g->arena, block, 1);
  b->grid = g;
  b->shared.size = (size_t)f->shared_bytes + g->launch->shared_bytes;
  b->shared.bytes = BASE_NEW(g->arena, char, b->shared.size);
  base_arena_own(g->arena, free_histories, &b->shared);
  b->threads = BASE_NEW(g->arena, thread, g->block_size);
  uint64_t *r = BASE_NEW(g->arena, uint64_t, (size_t)f->registers * g->block_size);
  for (uint32_t k = 0; k < g->block_size; k++, r += f->registers) {
    b->threads[k] = (thread){{f, NULL, r, NULL}, .block = b};
    need_local(&b->threads[k], (size_t)f->local_bytes);
    r[LANE] = k % WARP;
    r[DYNAMIC] = (uint64_t)f->shared_bytes;
    for (uint32_t axis = 0, rest = k; axis < 3; rest /= g->launch->block[axis++]) {
      r[TID + axis] = rest % g->launch->block[axis];
      r[NTID + axis] = g->launch->block[axis];
      r[NCTAID + axis] = g->launch->grid[axis];
    }
  }
  return b;
}

static void start_block(block *b, uint32_t number) {
  const grid *g = b->grid;
  const unsigned *sizes = g->launch->grid;
  const uint64_t position[] = {number % sizes[0], number / sizes[0] % sizes[1],
                               number / sizes[0] / sizes[1]};
  b->number = number;
  b->live = (int)g->block_size;
  b->barrier_time = b->acquired = 0;
  memset(b->warp_times, 0, sizeof b->warp_times);
  memory_scramble(b->shared.bytes, b->shared.size);
  free(b->shared.histories);
  b->shared.histories = NULL;
  for (uint32_t k = 0; k < g->block_size; k++) {
    thread *t = &b->threads[k];
    t->top.next = t->top.function->code.at;
    t->state = RUNNING;
    t->number = number * g->block_size + k;
    t->fenced = t->acquired = 0;
    memcpy(t->top.registers + CTAID, position, sizeof position);
  }
}

static void run_block(block *b) {
  for (b->grid->idle_rounds = 0; b->live; run_round(b)) {
    if (++b->grid->idle_rounds < MOST_IDLE_ROUNDS) continue;
    const thread *t = b->threads;
    while (t->state == EXITED || t->state == AT_BARRIER) t++;
    thread_fail(t, "it waits for something that never comes");
  }
}

void ptx_run(const ptx_launch *launch) {
  const uint64_t count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  grid g = {launch, base_temp_open(), launch->block[0] * launch->block[1] * launch->block[2],
            (uint32_t)count, .start_time = race_tick()};
  if (count * g.block_size >> 31)
    base_throw(BASE_DEVICE, BASE_NOWHERE, "too many threads to simulate");
  g.releases = BASE_NEW(g.arena, const release *, count);
  block *b = new_block(&g);
  order o = shuffled(g.block_count);
  for (uint32_t done = 0; done < g.block_count; done++) {
    start_block(b, next_in(&o));
    run_block(b);
  }
  base_temp_close(g.arena);
}
