/* Prints the kernel IR as PTX: registers, control flow, calls, and the module around them.
 *
 * PTX has any number of registers, and need not be in SSA form. So each lane of each value gets a
 * register, and a loop's variable or a merge is a move at the end of a trip or an arm. A vector is
 * no more than several registers of one thread, so an op that only rearranges lanes prints nothing:
 * its readers name the registers of its operands. */
#include "cuda/ptx/print.h"

#include "cuda/program.h"
#include "cuda/ptx/printer.h"
#include "cuda/ptx/thread.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Operands */

static const struct {
  const char *name, *prefix;
} classes[CUDA_CLASSES] = {
    {"pred", "%p"}, {"b32", "%r"}, {"b64", "%rd"}, {"f32", "%f"}, {"f64", "%fd"}};

const char *cuda_class_name(cuda_class class) { return classes[class].name; }

cuda_class cuda_class_of(kir_type type) {
  static const cuda_class of_type[] = {CUDA_PRED, CUDA_B32, CUDA_B32, CUDA_B32,
                                       CUDA_B64,  CUDA_F32, CUDA_F64, CUDA_B64};
  return of_type[type];
}

void cuda_emit(cuda_printer *p, const char *format, ...) {
  char line[320];
  va_list args;
  va_start(args, format);
  vsnprintf(line, sizeof line, format, args);
  va_end(args);
  base_text_put(&p->text, "  ");
  base_text_put(&p->text, line);
  base_text_put(&p->text, ";\n");
}

cuda_operand cuda_register(cuda_class class, int64_t number) {
  cuda_operand operand;
  snprintf(operand.at, sizeof operand.at, "%s%" PRId64, classes[class].prefix, number);
  return operand;
}

cuda_operand cuda_number(int64_t number) {
  cuda_operand operand;
  snprintf(operand.at, sizeof operand.at, "%" PRId64, number);
  return operand;
}

cuda_operand cuda_temporary(cuda_printer *p, cuda_class class) {
  return cuda_register(class, p->register_counts[class]++);
}

/* %p0 is false and %p1 is true, since a guard cannot be a number. */
static cuda_operand constant(const kir_value *v) {
  if (v->type == KIR_BOOL) return cuda_register(CUDA_PRED, v->immediate != 0);
  if (!kir_is_float(v->type)) return cuda_number(v->immediate);
  cuda_operand operand;
  if (v->type == KIR_F32) {
    const float number = (float)kir_constant_number(v);
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    snprintf(operand.at, sizeof operand.at, "0f%08" PRIX32, bits);
  } else {
    snprintf(operand.at, sizeof operand.at, "0d%016" PRIX64, v->immediate);
  }
  return operand;
}

static bool only_renames(const kir_value *v) {
  return v->op == KIR_SPLAT || v->op == KIR_SHUFFLE || v->op == KIR_INSERT ||
         v->op == KIR_EXTRACT || v->op == KIR_ALIAS;
}

/* The value that computes a lane, and which of its lanes that is. */
static const kir_value *source_of(const kir_value *v, int *lane) {
  while (only_renames(v)) {
    int operand = 0;
    if (v->op == KIR_SHUFFLE) {
      operand = v->shuffle[*lane] / v->in[0]->lanes;
      *lane = v->shuffle[*lane] % v->in[0]->lanes;
    } else if (v->op == KIR_EXTRACT) {
      *lane = (int)v->immediate;
    } else if (v->op == KIR_SPLAT || (v->op == KIR_INSERT && *lane == v->immediate)) {
      operand = v->op == KIR_INSERT;
      *lane = 0;
    }
    v = v->in[operand];
  }
  return v;
}

cuda_operand cuda_lane(cuda_printer *p, const kir_value *v, int lane) {
  v = source_of(v, &lane);
  if (v->op == KIR_CONSTANT) return constant(v);
  if (v->type == KIR_PTR) return cuda_generic_address(p, v);
  return cuda_register(cuda_class_of(v->type), p->numbers[v->id] + lane);
}

static void move(cuda_printer *p, kir_type type, cuda_operand to, cuda_operand from) {
  if (strcmp(to.at, from.at) != 0)
    cuda_emit(p, "mov.%s %s, %s", cuda_class_name(cuda_class_of(type)), to.at, from.at);
}

/* Calls */

static void print_exchange(cuda_printer *p, const kir_value *v) {
  const cuda_operand to = cuda_lane(p, v, 0), from = cuda_lane(p, v->in[1], 0);
  const bool is_wide = kir_bytes(v->type) == 8;
  cuda_operand halves[4] = {from, from, to, to};
  for (int i = 0; is_wide && i < 4; i++) halves[i] = cuda_temporary(p, CUDA_B32);
  if (is_wide) cuda_emit(p, "mov.b64 {%s, %s}, %s", halves[0].at, halves[1].at, from.at);
  for (int i = 0; i <= is_wide; i++)
    cuda_emit(p, CUDA_EXCHANGE " %s, %s, %d, 31, -1", halves[2 + i].at, halves[i].at,
              (int)v->in[2]->immediate);
  if (is_wide) cuda_emit(p, "mov.b64 %s, {%s, %s}", to.at, halves[2].at, halves[3].at);
}

static cuda_operand in_register(cuda_printer *p, const kir_value *v) {
  const cuda_operand copy = cuda_temporary(p, cuda_class_of(v->type));
  move(p, v->type, copy, cuda_lane(p, v, 0));
  return copy;
}

/* Any other symbol with a dot is an instruction of two operands, and one without is a function. */
static void print_call(cuda_printer *p, const kir_value *v) {
  const char *symbol = v->in[0]->symbol;
  const cuda_operand result = cuda_lane(p, v, 0);
  if (symbol[0] == '%') {
    cuda_emit(p, "mov.u32 %s, %s", result.at, symbol);
  } else if (strcmp(symbol, CUDA_BARRIER) == 0) {
    cuda_emit(p, CUDA_BARRIER " 0");
  } else if (strcmp(symbol, CUDA_EXCHANGE) == 0) {
    print_exchange(p, v);
  } else if (strcmp(symbol, CUDA_RESULT) == 0) {
    cuda_emit(p, "mov.f64 %%out, %s", cuda_lane(p, v->in[1], 0).at);
  } else if (strncmp(symbol, CUDA_ATOMIC ".", sizeof CUDA_ATOMIC) == 0) {
    cuda_print_atomic(p, symbol + sizeof CUDA_ATOMIC, v);
  } else if (strchr(symbol, '.')) {
    cuda_emit(p, "%s %s, %s, %s", symbol, result.at, cuda_lane(p, v->in[1], 0).at,
              cuda_lane(p, v->in[2], 0).at);
  } else {
    const cuda_operand x = in_register(p, v->in[1]), y = in_register(p, v->in[2]);
    cuda_emit(p, "call (%s), %s, (%s, %s)", result.at, symbol, x.at, y.at);
  }
}

/* Control flow. A label is named after the scope that starts or ends there. */

static void print_scope(cuda_printer *p, const kir_scope *scope);

static void put_label(cuda_printer *p, const char *kind, const kir_scope *scope) {
  base_text_format(&p->text, "%s%d:\n", kind, scope->id);
}

static void jump_unless(cuda_printer *p, const kir_value *test, const kir_scope *to_end_of) {
  if (test->op != KIR_CONSTANT || !test->immediate)
    cuda_emit(p, "@!%s bra END%d", cuda_lane(p, test, 0).at, to_end_of->id);
}

/* The variables change all at once, so one that is another's next value is set aside first. */
static void set_variables(cuda_printer *p, const kir_scope *body, int operand) {
  BASE_LIST(cuda_operand) values = {0};
  for (const kir_value *v = body->first; v; v = v->next) {
    for (int lane = 0; v->op == KIR_VARIABLE && lane < v->lanes; lane++) {
      const kir_value *source = source_of(v->in[operand], &(int){lane});
      cuda_operand value = cuda_lane(p, v->in[operand], lane);
      if (source->op == KIR_VARIABLE && source->scope == body) {
        const cuda_operand aside = cuda_temporary(p, cuda_class_of(v->type));
        move(p, v->type, aside, value);
        value = aside;
      }
      BASE_PUSH(p->text.arena, &values, value);
    }
  }
  int used = 0;
  for (const kir_value *v = body->first; v; v = v->next)
    for (int lane = 0; v->op == KIR_VARIABLE && lane < v->lanes; lane++)
      move(p, v->type, cuda_lane(p, v, lane), values.at[used++]);
}

static void print_loop(cuda_printer *p, const kir_scope *body) {
  set_variables(p, body, 0);
  put_label(p, "TRIP", body);
  print_scope(p, body);
  set_variables(p, body, 1);
  cuda_emit(p, "bra TRIP%d", body->id);
  put_label(p, "END", body);
}

static void print_arm(cuda_printer *p, const kir_value *branch, int arm) {
  print_scope(p, &branch->arms[arm]);
  for (const kir_value *v = branch->next; v && v->op == KIR_MERGE; v = v->next)
    for (int lane = 0; lane < v->lanes; lane++)
      move(p, v->type, cuda_lane(p, v, lane), cuda_lane(p, v->in[arm], lane));
}

/* With no second arm, the merges get its values beforehand, which saves a jump. */
static void print_branch(cuda_printer *p, const kir_value *branch) {
  const kir_scope *first = &branch->arms[0], *second = &branch->arms[1];
  if (!second->first) print_arm(p, branch, 1);
  jump_unless(p, branch->in[0], first);
  print_arm(p, branch, 0);
  if (second->first) cuda_emit(p, "bra END%d", second->id);
  put_label(p, "END", first);
  if (!second->first) return;
  print_arm(p, branch, 1);
  put_label(p, "END", second);
}

static void print_instruction(cuda_printer *p, const kir_value *v) {
  switch (v->op) {
  case KIR_VARIABLE:
  case KIR_MERGE:
  case KIR_PREFETCH: break;
  case KIR_LOOP: print_loop(p, v->arms); break;
  case KIR_BRANCH: print_branch(p, v); break;
  case KIR_EXIT_UNLESS: jump_unless(p, v->in[0], v->scope); break;
  case KIR_RETURN: cuda_emit(p, "ret"); break;
  case KIR_CALL: print_call(p, v); break;
  case KIR_OFFSET:
  case KIR_LOAD:
  case KIR_GATHER:
  case KIR_STORE: cuda_print_memory(p, v); break;
  default:
    for (int lane = 0; !only_renames(v) && lane < v->lanes; lane++)
      cuda_print_arithmetic(p, v, lane);
  }
}

static void print_scope(cuda_printer *p, const kir_scope *scope) {
  for (const kir_value *v = scope->first; v; v = v->next) print_instruction(p, v);
}

/* Functions */

int64_t cuda_shared_bytes(const kir_function *code) {
  int64_t bytes = 0;
  for (int i = 0; i < code->stack_block_count; i++)
    bytes += base_round_up(code->values[code->parameter_count + i]->immediate, CUDA_ALIGN);
  return bytes;
}

static void number_values(cuda_printer *p) {
  int64_t shared_bytes = 0;
  for (int id = 0; id < p->f->value_count; id++) {
    const kir_value *v = p->f->values[id];
    p->zero_bits[id] = (int8_t)cuda_zero_bits(p, v);
    if (v->op == KIR_STACK) {
      p->numbers[id] = shared_bytes;
      shared_bytes += base_round_up(v->immediate, CUDA_ALIGN);
    } else if (v->op != KIR_CONSTANT && !only_renames(v) && !cuda_is_displaced(v)) {
      p->numbers[id] = p->register_counts[cuda_class_of(v->type)];
      p->register_counts[cuda_class_of(v->type)] += v->lanes;
    }
  }
}

/* %rd0 is the start of shared memory. */
static void print_body(base_text *out, const kir_function *f, bool is_kernel) {
  base_arena *arena = base_temp_open();
  cuda_printer p = {{.arena = arena},
                    f,
                    BASE_NEW(arena, int64_t, f->value_count),
                    BASE_NEW(arena, int8_t, f->value_count),
                    {[CUDA_PRED] = 2, [CUDA_B64] = 1}};
  number_values(&p);
  for (int truth = 0; truth < 2; truth++) cuda_emit(&p, "mov.pred %%p%d, %d", truth, truth);
  if (f->stack_block_count) cuda_emit(&p, "mov.u64 %%rd0, shared");
  for (int i = 0; i < f->parameter_count; i++)
    cuda_emit(&p, is_kernel ? "ld.param.u64 %s, [p%d]" : "mov.f64 %s, %%a%d",
              cuda_lane(&p, f->values[i], 0).at, i);
  print_scope(&p, f->body);

  base_text_put(out, "{\n");
  for (int i = 0; i < CUDA_CLASSES; i++)
    if (p.register_counts[i])
      base_text_format(out, "  .reg .%s %s<%d>;\n", classes[i].name, classes[i].prefix,
                       p.register_counts[i]);
  base_text_append(out, p.text.at, p.text.len);
  base_text_put(out, "  ret;\n}\n");
  base_temp_close(arena);
}

static void print_callees(base_text *out, const kir_function *f, base_map *seen) {
  for (int id = 0; id < f->value_count; id++) {
    kir_value *v = f->values[id];
    if (v->op != KIR_SYMBOL || base_map_find(seen, (uint64_t)v->immediate, NULL, NULL)) continue;
    base_map_put(seen, (uint64_t)v->immediate, NULL, NULL, v);
    const kir *callee = cuda_build_rare_math(seen->arena, v->symbol);
    if (!callee) continue;
    base_text_format(out, "\n.func (.reg .f64 %%out) %s(.reg .f64 %%a0, .reg .f64 %%a1)\n",
                     v->symbol);
    print_body(out, kir_finish(seen->arena, callee), false);
  }
}

/* Version 8.1 is the first in which a kernel may have more than 512 parameters. */
void cuda_print_module(base_text *out, int count, const cuda_function *kernels) {
  base_map seen = {.arena = base_temp_open()};
  base_text_put(out, ".version 8.1\n.target sm_80\n.address_size 64\n\n"
                     ".extern .shared .align 16 .b8 shared[];\n");
  for (const cuda_function *kernel = kernels; kernel < kernels + count; kernel++) {
    print_callees(out, kernel->code, &seen);
    base_text_format(out, "\n.visible .entry %s(", kernel->name);
    for (int i = 0; i < kernel->code->parameter_count; i++)
      base_text_format(out, "%s.param .u64 p%d", i ? ", " : "", i);
    base_text_format(out, ")\n.maxntid %d, 1, 1\n", kernel->threads);
    if (kernel->is_alone) base_text_put(out, ".minnctapersm 1\n");
    print_body(out, kernel->code, true);
  }
  base_temp_close(seen.arena);
}
