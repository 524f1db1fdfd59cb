/* Questions about ops, values and regions. */
#include "ir/ir.h"

#include <math.h>

enum { LONGEST_SPLAT_CHAIN = 16 }; /* keeps each question's cost constant */

/* Callees wait in a list, so that neither recursion nor a long chain of calls fills the stack. */
typedef struct {
  base_map seen; /* has no arena until a call is met */
  BASE_LIST(const ir_block *) waiting;
} effect_search;

static bool block_has_effect(effect_search *search, const ir_block *block);

static bool op_has_effect(effect_search *search, const ir_op *op) {
  if (op->code == IR_CUSTOM_CALL && op->custom->has_side_effect) return true;
  if (ir_has_callee(op) && !base_map_get(&search->seen, op->call->callee)) {
    if (!search->seen.arena) search->seen.arena = base_temp_open();
    base_map_set(&search->seen, op->call->callee, op->call->callee);
    BASE_PUSH(search->seen.arena, &search->waiting, op->call->callee->body);
  }
  /* A rule runs only where a derivative copies it. */
  const bool has_rule = op->code == IR_CUSTOM_JVP || op->code == IR_CUSTOM_VJP;
  for (int r = 0; r < op->region_count - has_rule; r++)
    if (block_has_effect(search, op->regions[r])) return true;
  return false;
}

static bool block_has_effect(effect_search *search, const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next)
    if (op_has_effect(search, op)) return true;
  return false;
}

bool ir_has_effect(const ir_op *op) {
  effect_search search = {0};
  bool found = op_has_effect(&search, op);
  while (!found && search.waiting.len)
    found = block_has_effect(&search, search.waiting.at[--search.waiting.len]);
  if (search.seen.arena) base_temp_close(search.seen.arena);
  return found;
}

bool ir_splat_value(const ir_value *v, base_scalar *value) {
  for (int step = 0; step < LONGEST_SPLAT_CHAIN && v->op; step++) {
    const ir_op *op = v->op;
    if (op->code == IR_CONSTANT) {
      if (!op->constant->splat && ir_count(v) != 1) return false;
      *value = base_load(ir_dtype(v), op->constant->blob->data, 0);
      return true;
    }
    if (!ir_has_trait(op, IR_MOVES) || op->in_count != 1) return false;
    v = op->in[0];
  }
  return false;
}

bool ir_is_splat_of(const ir_value *v, double number) {
  base_scalar value;
  if (!ir_splat_value(v, &value)) return false;
  base_dtype dtype = ir_dtype(v);
  if (base_is(dtype, BASE_KIND_UNSIGNED)) return (long double)value.u == number;
  if (!base_is(dtype, BASE_KIND_INEXACT)) return (long double)value.i == number;
  if (base_is(dtype, BASE_KIND_COMPLEX) && (value.im != 0 || signbit(value.im))) return false;
  return value.re == number && !signbit(value.re) == !signbit(number);
}

ir_opcode ir_region_opcode(const ir_block *region) {
  const ir_op *op = region->first;
  if (!op || op != region->last || region->args.len != 2 || region->results.len != 1 ||
      !ir_has_trait(op, IR_ELEMENTWISE) || op->in_count != 2 || op->out[0] != region->results.at[0])
    return IR_OPCODE_COUNT;
  ir_value *const *args = region->args.at;
  bool in_order = op->in[0] == args[0] && op->in[1] == args[1];
  bool swapped = op->in[0] == args[1] && op->in[1] == args[0];
  return in_order || (swapped && ir_has_trait(op, IR_COMMUTES)) ? op->code : IR_OPCODE_COUNT;
}

typedef struct {
  base_arena *arena;
  base_map known; /* the blocks inside the op, and the values found */
  ir_values found;
} capture_search;

static void note_uses(capture_search *search, int count, ir_value *const *used) {
  for (int i = 0; i < count; i++) {
    ir_value *v = used[i];
    if (base_map_get(&search->known, ir_block_of(v)) || base_map_get(&search->known, v)) continue;
    base_map_set(&search->known, v, v);
    BASE_PUSH(search->arena, &search->found, v);
  }
}

static void find_captures(capture_search *search, const ir_op *owner) {
  for (int r = 0; r < owner->region_count; r++) {
    ir_block *block = owner->regions[r];
    base_map_set(&search->known, block, block);
    for (const ir_op *op = block->first; op; op = op->next) {
      note_uses(search, op->in_count, op->in);
      find_captures(search, op);
    }
    note_uses(search, block->results.len, block->results.at);
  }
}

ir_values ir_captures(base_arena *arena, const ir_op *op) {
  if (!op->region_count) return (ir_values){0};
  capture_search search = {.arena = arena, .known = {.arena = base_temp_open()}};
  find_captures(&search, op);
  base_temp_close(search.known.arena);
  return search.found;
}

static void add_uses(const ir_block *root, int count, ir_value *const *used) {
  for (int i = 0; i < count; i++) {
    const ir_block *home = ir_block_of(used[i]);
    while (home && home != root) home = home->owner ? home->owner->block : NULL;
    if (home) used[i]->uses++;
  }
}

static void count_uses_within(const ir_block *root, ir_block *block) {
  for (int i = 0; i < block->args.len; i++) block->args.at[i]->uses = 0;
  for (ir_op *op = block->first; op; op = op->next) {
    add_uses(root, op->in_count, op->in);
    for (int r = 0; r < op->region_count; r++) count_uses_within(root, op->regions[r]);
    for (int i = 0; i < op->out_count; i++) op->out[i]->uses = 0;
  }
  add_uses(root, block->results.len, block->results.at);
}

void ir_count_uses(ir_block *block) { count_uses_within(block, block); }

int64_t ir_count_ops(const ir_block *block) {
  int64_t count = 0;
  for (const ir_op *op = block->first; op; op = op->next) {
    count++;
    for (int r = 0; r < op->region_count; r++) count += ir_count_ops(op->regions[r]);
  }
  return count;
}

int ir_scan_axis(const ir_op *op) {
  if (op->code != IR_REDUCE_WINDOW) return -1;
  const ir_window_attrs *w = op->window;
  if (!ir_dims_all(&w->stride, 1) || !ir_dims_all(&w->base_dilation, 1) ||
      !ir_dims_all(&w->window_dilation, 1))
    return -1;
  int found = -1;
  for (int axis = 0; axis < w->size.len; axis++) {
    int64_t size = w->size.at[axis], low = w->low.at[axis], high = w->high.at[axis];
    if (size == 1 && !low && !high) continue;
    if (found >= 0 || size < ir_dim(op->in[0], axis) || low + high != size - 1 || (low && high))
      return -1;
    found = axis;
  }
  return found;
}
