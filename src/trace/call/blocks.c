/* Elementwise code for a new shape, without compiling any.
 *
 * In some programs the shapes change at every call, and even a kernel's plan would take longer than
 * its work. But an element of `exp(x)` does not depend on the shape of x. So code for a flat block
 * of 256 elements serves an array of 600 too:
 *
 *   elements 0 to 255, then 256 to 511, then 344 to 599
 *
 * The last block overlaps the one before, which does no harm, since no result lies over an operand.
 * A block gets machine code only once several shapes have asked for it, so a program with a few
 * fixed shapes compiles nothing twice. A shape that keeps coming back still gets its own code. */
#include "trace/call/code.h"

#include "trace/call/cache.h"

enum {
  SHORTEST_BLOCK = 16, /* more than a tiny value, whose functions are libm's */
  GROWTH = 4,          /* from one length of block to the next */
  /* A block takes about as long to compile as so many small shapes take to plan and evaluate. */
  SHAPES_UNTIL_SHARED = 16,
  SMALL_SHAPES_IN_LARGE = 4, /* a large shape counts for more, since it would be compiled */
  LEAST_RUNS_IN_BLOCKS = 16, /* of one shape; at worst each computes every element twice */
  MOST_ARRAYS = 8,
};

typedef struct {
  ir_executable base;
  trace_code *shared;
  int64_t count, block;
  int arg_count, array_count;
  int strides[MOST_ARRAYS]; /* in bytes, of the arguments and then the results; 0 for a scalar */
} blocked;

static bool run_in_blocks(const ir_executable *self, void *const *args, void *const *results,
                          void *work, base_error *error) {
  const blocked *x = (const blocked *)self;
  const ir_executable *code = x->shared->executable;
  bool ok = true;
  for (int64_t next = 0; ok && next < x->count; next += x->block) {
    void *arrays[MOST_ARRAYS];
    for (int i = 0; i < x->array_count; i++)
      arrays[i] = (char *)(i < x->arg_count ? args[i] : results[i - x->arg_count]) +
                  base_min(next, x->count - x->block) * x->strides[i];
    ok = code->run(code, arrays, arrays + x->arg_count, work, error);
  }
  return ok;
}

static void free_blocked(ir_executable *self) {
  trace_release(((blocked *)self)->shared);
  base_free(self);
}

static bool are_whole_or_scalars(int count, ir_value *const *values, int64_t elements) {
  for (int i = 0; i < count; i++)
    if (ir_rank(values[i]) && ir_count(values[i]) != elements) return false;
  return true;
}

static bool is_elementwise(const trace_code *code, int64_t elements) {
  const ir_block *body = code->func->body;
  IR_FOR_OPS (op, body) {
    const bool repeats = (op->code == IR_CONSTANT && op->constant->splat) ||
                         (op->code == IR_BROADCAST_IN_DIM && !ir_rank(op->in[0]));
    if (!(repeats || ir_has_trait(op, IR_ELEMENTWISE)) ||
        !are_whole_or_scalars(op->out_count, op->out, elements))
      return false;
  }
  for (int i = 0; i < body->results.len; i++)
    if (!ir_rank(body->results.at[i]) || code->options.result_aliases[i] >= 0) return false;
  return are_whole_or_scalars(body->args.len, body->args.at, elements);
}

static void resize(ir_module *module, int count, ir_value **values, int64_t block) {
  for (int i = 0; i < count; i++)
    if (ir_rank(values[i]))
      values[i]->type = ir_tensor_type(module, ir_dtype(values[i]), &IR_DIMS(block));
}

/* Held. */
static trace_code *code_for_block(const trace_code *code, int64_t block) {
  trace_code *flat = trace_program_new()->code;
  ir_module *module = flat->module;
  flat->func = ir_import_func(module, code->func);
  ir_block *body = flat->func->body;
  resize(module, body->args.len, body->args.at, block);
  IR_FOR_OPS (op, body) resize(module, op->out_count, op->out, block);
  flat->options = code->options;
  flat->options.result_aliases =
      base_arena_copy(&module->arena, code->options.result_aliases, body->results.len, sizeof(int));
  trace_code *known = trace_cache_find_code(flat, TRACE_FOR_BLOCKS);
  if (known) return known;
  flat->runs_until_hot = SHAPES_UNTIL_SHARED;
  trace_cache_store_code(flat, TRACE_FOR_BLOCKS);
  return flat;
}

void trace_borrow_blocks(trace_code *code) {
  const ir_block *body = code->func->body;
  const int64_t count = body->results.len ? ir_count(body->results.at[0]) : 0;
  const int array_count = body->args.len + body->results.len;
  if (code->options.backend != COMPILE_CPU || code->orders || count < SHORTEST_BLOCK ||
      array_count > MOST_ARRAYS || !is_elementwise(code, count))
    return;
  int64_t block = SHORTEST_BLOCK;
  while (block <= count / GROWTH) block *= GROWTH;
  trace_code *shared = code_for_block(code, block);
  for (int i = 0; i < (code->runs_until_hot ? 1 : SMALL_SHAPES_IN_LARGE); i++)
    if (shared->runs_until_hot > 0) trace_count_run(shared);
  const ir_executable *compiled = shared->executable;
  if (!compiled) return;
  blocked *x = base_alloc(sizeof *x);
  if (!x) base_throw_no_memory();
  *x = (blocked){{run_in_blocks, free_blocked, compiled->work_bytes},
                 trace_retain(shared),
                 count,
                 block,
                 body->args.len,
                 .array_count = array_count};
  for (int i = 0; i < array_count; i++) {
    const ir_value *array =
        i < x->arg_count ? body->args.at[i] : body->results.at[i - x->arg_count];
    x->strides[i] = ir_rank(array) ? base_dtype_bytes(ir_dtype(array)) : 0;
  }
  code->executable = &x->base;
  code->runs_until_hot = (int)base_max(code->runs_until_hot, LEAST_RUNS_IN_BLOCKS);
}
