/* The values that a trace's index arrays have in the call that is being traced.
 *
 * A program reads its arguments and captures anew at every call, but a sparse pattern must be fixed
 * when it is compiled. So the value is worked out from the arrays of this call, and the program
 * gets a check that it is run on the same. That makes a wrong guess an error, never a wrong result.
 */
#include "array/sparse.h"

#include "array/reduction.h"
#include "interp/interp.h"
#include "trace/record/program.h"

enum { DEEPEST = 256 }; /* a limit on the recursion */

typedef struct {
  base_map found;
  ir_values assumed; /* the arguments of blocks that the value came from */
} guess;

static void *elements_of(guess *g, ir_value *v, int depth);

static void *input_elements(const ir_value *v) {
  const trace_recorder *r = trace_here.recorder;
  const trace_input input = r->program->inputs.at[v->index];
  const trace_array *array = r->program->operands.at[input.operand].capture;
  if (!array && input.operand < r->given.count) array = r->given.at[input.operand];
  if (!array || input.role != TRACE_WHOLE || array->root->storage.residence == TRACE_PLACEHOLDER)
    return NULL;
  return (void *)trace_dense(array);
}

/* An open loop carries each array that it touches. */
static ir_value *value_outside(const ir_value *v) {
  const trace_recorder *r = trace_here.recorder;
  for (const trace_region *region = r->region; region; region = region->outer)
    for (int i = 0; region->is_loop && i < region->versions.len; i++) {
      const trace_version *version = region->versions.at[i];
      if (version->entry == v && !version->written) return version->outer->value;
    }
  return NULL;
}

static void *argument_elements(guess *g, ir_value *v, int depth) {
  if (!ir_rank(v) || ir_is_inexact(v)) return NULL;
  const int assumed = g->assumed.len;
  ir_value *outside = value_outside(v);
  void *elements = outside ? elements_of(g, outside, depth) : NULL;
  if (v->block == trace_here.recorder->top->builder.block) elements = input_elements(v);
  if (outside) g->assumed.len = assumed; /* to check this one is enough */
  BASE_PUSH(g->found.arena, &g->assumed, v);
  return elements;
}

static void *elements_of(guess *g, ir_value *v, int depth) {
  void *elements = base_map_get(&g->found, v);
  const ir_op *op = v->op;
  if (elements || depth == DEEPEST) return elements;
  if (!op) {
    if ((elements = argument_elements(g, v, depth + 1))) base_map_set(&g->found, v, elements);
    return elements;
  }
  if (ir_has_trait(op, IR_MARK | IR_SURFACE) || ir_has_effect(op) || !interp_can_evaluate(op))
    return NULL;
  void **arrays = BASE_NEW(g->found.arena, void *, op->in_count + op->out_count);
  for (int i = 0; i < op->in_count; i++)
    if (!(arrays[i] = elements_of(g, op->in[i], depth + 1))) return NULL;
  for (int i = 0; i < op->out_count; i++) {
    arrays[op->in_count + i] =
        base_arena_alloc(g->found.arena, ir_type_bytes(op->out[i]->type) + 1, 1);
    base_map_set(&g->found, op->out[i], arrays[op->in_count + i]);
  }
  base_error error = {0};
  if (!interp_evaluate(op, arrays, arrays + op->in_count, &error)) base_rethrow(&error);
  return arrays[op->in_count + v->index];
}

const void *array_known_elements(ir_value *value) {
  guess g = {.found = {.arena = base_temp_open()}};
  const void *elements = elements_of(&g, value, 0);
  for (int i = 0; elements && !trace_here.recorder->is_trusted && i < g.assumed.len; i++) {
    ir_builder *b = trace_builder();
    ir_value *v = g.assumed.at[i];
    ir_value *then = ir_constant(b, ir_dtype(v), ir_shape(v), base_map_get(&g.found, v));
    trace_check(array_reduce_all(b, IR_OR, IS(v, NE, then)), NULL,
                "an index array, %s, has changed since a sparse pattern was found from it\n"
                "  hint: call rg_forget after such a change",
                trace_value_str(v));
  }
  const size_t bytes = ir_type_bytes(value->type);
  void *copy = elements ? memcpy(trace_scratch(bytes + 1, 1), elements, bytes) : NULL;
  base_temp_close(g.found.arena);
  return copy;
}
