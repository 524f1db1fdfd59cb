/* Writes a function: its loops and branches, and its way in and out.
 *
 * The way in depends on the registers and the stack that the body turns out to use, so the function
 * is written twice. The rare arms of branches come last, out of the way of the loops. */
#include "cpu/x86/x86.h"

#include "cpu/x86/emitter.h"

enum { PUSH = 0x50, POP = 0x58, RET = 0xC3, JUMP_BYTES = 5, PAGE_BYTES = 4096 };

/* In an innermost loop. With fewer, loops were measured to run 10 to 20% slower than LLVM's. */
enum { INSTRUCTIONS_FOR_A_SPILL = 32 };

typedef struct {
  const kir_value *branch;
  x86_state at_fork, at_join;
  size_t jump, join;
} rare_arm;

typedef struct {
  x86_emitter e;
  /* From the first writing: */
  uint32_t pushed;
  int32_t frame_bytes;
  BASE_LIST(rare_arm) rare_arms;
  BASE_LIST(size_t) returns;
  /* Of the innermost loop: */
  size_t exit;
  int exit_condition;
  x86_state at_exit;
} writer;

static void write_scope(writer *w, const kir_scope *scope);

static void write_loop(writer *w, const kir_value *loop) {
  x86_emitter *e = &w->e;
  const x86_life *life = x86_life_of(e, loop);
  const size_t outer_exit = w->exit;
  const int outer_condition = w->exit_condition;
  const x86_state outer_at_exit = w->at_exit;
  x86_enter_loop(e, loop);
  const x86_state at_top = e->state;
  if (!life->has_loop && !life->is_rare) x86_align(&e->code, 16);
  const size_t top = x86_here(&e->code);
  const int saves_before = e->vector_saves;
  w->exit = 0;
  write_scope(w, loop->arms);
  /* LLVM would put the instructions in an order that needs fewer registers. */
  e->is_declined |=
      !life->has_loop && !life->has_call && !life->is_rare &&
      (e->vector_saves - saves_before) * INSTRUCTIONS_FOR_A_SPILL > life->end - life->time;
  x86_advance(e, life->end);
  x86_join(e, &at_top, loop, 1);
  e->is_declined |= !w->exit;
  if (x86_here(&e->code) == w->exit) { /* so one jump will do */
    e->code.object->code.len -= JUMP_BYTES + 1;
    x86_aim(&e->code, x86_jump(&e->code, w->exit_condition ^ 1), top);
  } else if (w->exit) {
    x86_aim(&e->code, x86_jump(&e->code, X86_NONE), top);
    x86_aim(&e->code, w->exit, x86_here(&e->code));
  }
  e->state = w->at_exit;
  w->exit = outer_exit;
  w->exit_condition = outer_condition;
  w->at_exit = outer_at_exit;
}

static void write_arm(writer *w, const kir_value *branch, int arm) {
  write_scope(w, &branch->arms[arm]);
  x86_advance(&w->e, x86_life_of(&w->e, branch)->arm_ends[arm]);
}

/* The arm that is written first chooses the registers of the merges. */
static void write_branch(writer *w, const kir_value *branch) {
  x86_emitter *e = &w->e;
  const int first = branch->immediate == KIR_RARELY, end = x86_life_of(e, branch)->end;
  const size_t jump = x86_jump(&e->code, x86_test(e, branch->in[0]) ^ !first);
  const x86_state at_fork = e->state;
  write_arm(w, branch, first);
  x86_choose_merges(e, branch, first);
  const x86_state at_join = e->state;
  if (first) {
    BASE_PUSH(e->arena, &w->rare_arms,
              (rare_arm){branch, at_fork, at_join, jump, x86_here(&e->code)});
    return;
  }
  const size_t over = x86_jump(&e->code, X86_NONE);
  e->state = at_fork;
  write_arm(w, branch, 1);
  x86_join(e, &at_join, branch, 1);
  const bool is_empty = x86_here(&e->code) == over;
  if (is_empty)
    e->code.object->code.len -= JUMP_BYTES;
  else
    x86_aim(&e->code, over, x86_here(&e->code));
  x86_aim(&e->code, jump, is_empty ? x86_here(&e->code) : over);
  x86_advance(e, end + 1);
}

static bool touches_vectors(const kir_value *v) {
  if (v->op == KIR_STORE) return x86_is_vector(v->in[1]);
  return (v->lanes && x86_is_vector(v)) || (v->in_count && x86_is_vector(v->in[0]));
}

static void write_instruction(writer *w, const kir_value *v) {
  x86_emitter *e = &w->e;
  switch (v->op) {
  case KIR_LOOP: write_loop(w, v); break;
  case KIR_BRANCH: write_branch(w, v); break;
  case KIR_CALL: x86_emit_call(e, v); break;
  case KIR_EXIT_UNLESS:
    e->is_declined |= w->exit || v->scope != x86_life_of(e, v)->loop->arms;
    w->exit_condition = x86_test(e, v->in[0]) ^ 1;
    w->exit = x86_jump(&e->code, w->exit_condition);
    w->at_exit = e->state;
    break;
  case KIR_RETURN:
    x86_move(e, v->in[0], x86_register(X86_RAX), x86_use(e, v->in[0]));
    BASE_PUSH(e->arena, &w->returns, x86_jump(&e->code, X86_NONE));
    break;
  default: (touches_vectors(v) ? x86_emit_vector : x86_emit_scalar)(e, v);
  }
}

static void write_scope(writer *w, const kir_scope *scope) {
  for (const kir_value *v = scope->first; v && !w->e.is_declined; v = v->next) {
    const x86_life *life = x86_life_of(&w->e, v);
    if (life->is_folded || x86_root(v) != v || v->op == KIR_VARIABLE || v->op == KIR_MERGE)
      continue;
    x86_advance(&w->e, life->time);
    write_instruction(w, v);
  }
}

static void push_or_pop(x86_code *code, int opcode, int reg) {
  if (reg >= X86_R8) x86_put(code, 0x41, 1);
  x86_put(code, opcode + reg % 8, 1);
}

/* The frame is aligned for vectors, and ends with the stack pointer from before. A large one is
 * touched a page at a time, so that it cannot step over the stack's guard. */
static void write_way_in(writer *w) {
  x86_code *code = &w->e.code;
  const x86_operand rsp = x86_register(X86_RSP);
  for (int reg = 0; reg < X86_YMM0; reg++)
    if (w->pushed & x86_bit(reg)) push_or_pop(code, PUSH, reg);
  if (!w->frame_bytes) return;
  x86_plain(code, 0x8B | X86_W, X86_RAX, rsp); /* mov */
  for (int32_t left = w->frame_bytes + 8; left > 0; left -= PAGE_BYTES) {
    x86_plain(code, 0x81 | X86_W, 5, rsp); /* sub */
    x86_put(code, base_min(left, PAGE_BYTES), 4);
    if (left > PAGE_BYTES) x86_plain(code, 0x89 | X86_W, X86_RAX, x86_memory(X86_RSP, 0));
  }
  x86_plain(code, 0x83 | X86_W, 4, rsp); /* and */
  x86_put(code, -32, 1);
  x86_plain(code, 0x89 | X86_W, X86_RAX, x86_memory(X86_RSP, w->frame_bytes));
}

static void write_way_out(writer *w) {
  x86_code *code = &w->e.code;
  if (w->e.clears_ymm) x86_put(code, X86_VZEROUPPER, 3);
  if (w->frame_bytes) x86_plain(code, 0x8B | X86_W, X86_RSP, x86_memory(X86_RSP, w->frame_bytes));
  for (int reg = X86_YMM0 - 1; reg >= 0; reg--)
    if (w->pushed & x86_bit(reg)) push_or_pop(code, POP, reg);
  x86_put(code, RET, 1);
}

static void take_parameters(x86_emitter *e) {
  for (int i = 0; i < e->f->parameter_count; i++) {
    const kir_value *v = e->f->values[i];
    e->is_declined |= v->type != KIR_PTR && v->type != KIR_I64;
    if (x86_argument_registers[i] != X86_RCX) x86_place(e, v, x86_argument_registers[i]);
  }
  for (int i = 0; i < e->f->parameter_count; i++)
    if (x86_argument_registers[i] == X86_RCX)
      x86_move(e, e->f->values[i], x86_register(x86_result_apart(e, e->f->values[i])),
               x86_register(X86_RCX));
}

static void write_function(writer *w) {
  x86_emitter *e = &w->e;
  for (int id = 0; id < e->f->value_count; id++) e->lives[id].slot = e->lives[id].home = X86_NONE;
  write_way_in(w);
  take_parameters(e);
  write_scope(w, e->f->body);
  x86_put(&e->code, 0xC031, 2); /* xor eax, eax */
  const size_t way_out = x86_here(&e->code);
  write_way_out(w);
  for (int i = 0; i < w->rare_arms.len; i++) {
    const rare_arm arm = w->rare_arms.at[i];
    x86_aim(&e->code, arm.jump, x86_here(&e->code));
    e->state = arm.at_fork;
    write_arm(w, arm.branch, 0);
    x86_join(e, &arm.at_join, arm.branch, 0);
    x86_aim(&e->code, x86_jump(&e->code, X86_NONE), arm.join);
  }
  for (int i = 0; i < w->returns.len; i++) x86_aim(&e->code, w->returns.at[i], way_out);
  x86_put_pool(&e->code);
}

static bool fits_registers(const x86_emitter *e) {
  for (int id = 0; id < e->f->value_count; id++)
    if (e->f->values[id]->lanes * x86_lane_bytes(e, e->f->values[id]) > 32) return false;
  return e->f->parameter_count <= BASE_COUNT(x86_argument_registers);
}

bool cpu_x86_emit(cpu_elf_object *object, const char *name, const kir_function *f) {
  base_arena *arena = base_temp_open();
  x86_emitter fresh = {arena, f, .code = {object, .pool.arena = arena, .pooled.arena = arena}};
  x86_find_lives(&fresh);
  x86_align(&fresh.code, BASE_ALIGN);
  const size_t start = object->code.len;
  const int relocations = object->relocations.len;
  writer w = {.e = fresh};
  w.e.is_declined = !fits_registers(&fresh);
  if (!w.e.is_declined) write_function(&w);
  object->code.len = start;
  object->relocations.len = relocations;
  const bool is_taken = !w.e.is_declined;
  if (is_taken) {
    fresh.clears_ymm = w.e.has_ymm;
    w = (writer){fresh, w.e.used & X86_CALLEE_SAVED,
                 .frame_bytes = (int32_t)base_round_up(base_max(w.e.frame_bytes, w.e.calls), 8)};
    write_function(&w);
    cpu_elf_define(object, name, start);
  }
  base_temp_close(arena);
  return is_taken;
}
