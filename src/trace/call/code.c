/* Compiling and comparing the code of programs.
 *
 * Machine code takes milliseconds to make. So small eager code is first evaluated without any, and
 * gets it only when it has run often enough to be hot. Both ways give the same bits. */
#include "trace/call/code.h"

#include "ir/lapack.h"
#include "ir/toolkit/compose.h"
#include "runtime/lapack.h"
#include "trace/call/order.h"

#include <math.h>
#include <string.h>

/* What the interpreter may spend on a program, in elements, before compiling it is worth the wait.
 * Each op adds to the allowance, because it also adds to the time to compile.
 */
enum { SMALL_WORK = 4096, SMALL_WORK_PER_OP = 256 };
/* Code is hot once its runs have made this many elements, where an op counts for a few more. Adding
 * 64 numbers is then hot at the 128th call, after a tenth of the time that compiling takes. That is
 * early, because code that has run so often mostly runs far more often. */
enum { HOT_WORK = 1 << 14, WORK_OF_OP = 64 };

typedef struct {
  double elements, ops;
} effort;

static void add_effort(const ir_block *block, effort *total) {
  for (const ir_op *op = block->first; op; op = op->next) {
    double elements = 0;
    for (int i = 0; i < op->out_count; i++) elements += (double)ir_count(op->out[i]);
    for (int i = 0; i < op->in_count; i++)
      if (op->code != IR_SLICE && op->code != IR_DYNAMIC_SLICE && op->code != IR_GATHER)
        elements = (double)ir_count(op->in[i]) > elements ? (double)ir_count(op->in[i]) : elements;
    for (int k = 0; op->code == IR_DOT_GENERAL && k < op->dot->lhs_contract.len; k++)
      elements *= (double)ir_dim(op->in[0], op->dot->lhs_contract.at[k]) / 4 + 1;
    if (op->code == IR_CONVOLUTION) elements *= (double)ir_count(op->in[1]);
    if (op->code == IR_REDUCE_WINDOW && ir_scan_axis(op) < 0)
      elements *= (double)ir_dims_product(&op->window->size);
    total->elements += op->code == IR_WHILE ? INFINITY : elements;
    total->ops++;
    if (op->code == IR_REDUCE || op->code == IR_SORT || op->code == IR_SCATTER) continue;
    for (int i = 0; i < op->region_count; i++) add_effort(op->regions[i], total);
  }
}

/* A back end with devices must work where there is no LAPACK, and a user's kernel runs only there.
 */
static bool needs_device(const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->region_count; i++)
      if (needs_device(op->regions[i])) return true;
    if (op->code == IR_CUSTOM_CALL && op->custom->routine && op->custom->routine->launch)
      return true;
    if (!ir_is_lapack(op)) continue;
    const base_lapack_call call = ir_lapack_decode(op);
    if (!rt_lapack_is_tiny(&call)) return true;
  }
  return false;
}

void trace_interpret_if_small(trace_code *code) {
  if (compile_has_devices(code->options.backend) && needs_device(code->func->body)) return;
  effort total = {0};
  const ir_block *body = code->func->body;
  add_effort(body, &total);
  for (int i = 0; i < body->results.len; i++) /* an argument that is returned is copied */
    if (!body->results.at[i]->op && code->options.result_aliases[i] < 0)
      total.elements += (double)ir_count(body->results.at[i]);
  if (total.elements > SMALL_WORK + SMALL_WORK_PER_OP * total.ops) return;
  if (code->options.backend != COMPILE_CPU) {
    code->options.backend = COMPILE_INTERP;
    return;
  }
  /* A long program takes longer to compile, too. */
  const double ops = fmax(total.ops, 1);
  code->runs_until_hot = (int)ceil(HOT_WORK / (WORK_OF_OP + total.elements / ops));
}

ir_func *trace_copy_code(const trace_code *code, base_arena *arena, ir_module **module) {
  *module = ir_module_in(arena);
  return ir_import_func(*module, code->func);
}

/* Whether it computes no float, so that every back end gives the same bits. */
static bool is_exact(const ir_block *block) {
  IR_FOR_OPS (op, block) {
    if (ir_has_trait(op, IR_MOVES) || op->code == IR_CONSTANT || op->code == IR_GATHER ||
        op->code == IR_DYNAMIC_SLICE || op->code == IR_DYNAMIC_UPDATE_SLICE ||
        op->code == IR_SELECT)
      continue;
    if (op->region_count && op->code != IR_REDUCE) return false;
    for (int i = 0; i < op->in_count + op->out_count; i++)
      if (ir_is_inexact(i < op->in_count ? op->in[i] : op->out[i - op->in_count])) return false;
  }
  return true;
}

static ir_executable *compile_copy(const trace_code *code, const int *aliases,
                                   bool no_machine_code) {
  base_arena *temp = base_temp_open();
  ir_module *module;
  ir_func *func = trace_copy_code(code, temp, &module);
  trace_apply_orders(code, module, func);
  compile_options options = code->options;
  options.result_aliases = aliases;
  if (code->orders) options.result_lengths = NULL; /* another axis may now be the first */
  options.no_machine_code = no_machine_code;
  /* The reference interpreter needs no plan, and so starts sooner. */
  if (no_machine_code && is_exact(func->body)) options.backend = COMPILE_INTERP;
  ir_executable *executable = compile_executable(module, func, &options, NULL);
  base_temp_close(temp);
  return executable;
}

const ir_executable *trace_compile_in_place(trace_code *code, const int *aliases) {
  const size_t bytes = code->func->body->results.len * sizeof *aliases;
  for (const trace_in_place *v = code->in_place; v; v = v->next)
    if (memcmp(v->aliases, aliases, bytes) == 0) return v->executable;
  ir_executable *executable = compile_copy(code, aliases, false);
  trace_in_place *added = base_alloc(sizeof *added + bytes);
  if (!added) {
    executable->free(executable);
    base_throw_no_memory();
  }
  *added = (trace_in_place){code->in_place, executable};
  memcpy(added->aliases, aliases, bytes);
  while (!atomic_compare_exchange_weak(&code->in_place, &added->next, added)) continue;
  return executable;
}

bool trace_compile(trace_code *code) {
  if (compile_has_devices(code->options.backend)) return false; /* that needs a call's arrays */
  if (atomic_load_explicit(&code->executable, memory_order_acquire)) return false;
  ir_executable *executable =
                    compile_copy(code, code->options.result_aliases, code->runs_until_hot > 0),
                *none = NULL;
  if (atomic_compare_exchange_strong(&code->executable, &none, executable)) return true;
  executable->free(executable);
  return false;
}

static void make_machine_code(void *context) {
  trace_code *code = context;
  code->replaced =
      atomic_exchange(&code->executable, compile_copy(code, code->options.result_aliases, false));
}

/* Small code must work without LLVM, so a failure only leaves it as it was. */
void trace_count_run(trace_code *code) {
  if (atomic_fetch_sub(&code->runs_until_hot, 1) != 1) return;
  base_error error = {0};
  base_protect(&error, make_machine_code, code);
  base_error_clear(&error);
}

bool trace_same_code(const trace_code *a, const trace_code *b, base_loc where[2]) {
  return trace_same_blocks(a->func->body, b->func->body, where) &&
         memcmp(a->options.result_aliases, b->options.result_aliases,
                a->func->body->results.len * sizeof(int)) == 0;
}
