/* Arrays that a loop updates in place.
 *
 * The backward pass needs what the forward pass read of such an array, and no trip can afford a
 * copy of it. There are two ways, and each array gets the one with the shorter tape:
 *
 *   - Keep what is read. An elimination step reads a row and a column, and writes a whole block.
 *   - Keep what is overwritten. The backward pass starts from the array's last value, undoes each
 *     update, and reads again. Cholesky's method reads two rows to write one element.
 *
 * An array's versions are the values that it goes through: each is the result of an update, a loop
 * or a branch on the one before. A version is known by its storage, which its reshapes share. */
#include "transform/nest.h"

enum { BODY = 1 };
enum {
  UNDO_FACTOR = 8,    /* undoing must spare so much, as the backward pass needs only some reads */
  NOMINAL_TRIPS = 64, /* of a loop with no bound, whose reads are the hardest to keep */
};

typedef struct {
  double read, written; /* elements, in one run of the loop */
  bool is_undone;
} array;

ir_value *ad_storage(const ir_value *v) {
  while (ir_defined_by(v, IR_RESHAPE)) v = v->op->in[0];
  return (ir_value *)v;
}

/* The window that the op writes into its first operand, or NULL. */
static ir_value *written_by(const ir_op *op) {
  if (op->code == IR_DYNAMIC_UPDATE_SLICE) return op->in[1];
  bool is_plain = op->code == IR_SCATTER && op->out_count == 1 && ir_count(op->in[2]) > 0;
  return is_plain && op->out[0]->type == op->in[0]->type ? op->in[2] : NULL;
}

/* The version with which the block begins, if its result is an update of that; else NULL. */
static ir_value *first_version(const ir_block *block, int result) {
  ir_value *v = ad_storage(block->results.at[result]);
  while (v && v->op && v->op->block == block) v = ad_updated_array(v);
  return v;
}

ir_value *ad_updated_array(const ir_value *result) {
  const ir_op *op = result->op;
  if (written_by(op)) return ad_storage(op->in[0]);
  if (op->code == IR_WHILE) {
    const ir_block *body = op->regions[BODY];
    bool in_place = first_version(body, result->index) == body->args.at[result->index];
    return in_place ? ad_storage(op->in[result->index]) : NULL;
  }
  ir_value *first = ir_is_branch(op) ? first_version(op->regions[0], result->index) : NULL;
  for (int r = 1; first && r < op->region_count; r++)
    if (first_version(op->regions[r], result->index) != first) return NULL;
  return first;
}

/* Deciding */

static void name_versions(base_map *arrays, const ir_block *block, int result, array *a) {
  for (ir_value *v = ad_storage(block->results.at[result]); ir_block_of(v) == block;
       v = ad_updated_array(v)) {
    base_map_set(arrays, v, a);
    if (!v->op) return;
    for (int r = v->op->code == IR_WHILE; ir_is_control(v->op) && r < v->op->region_count; r++)
      name_versions(arrays, v->op->regions[r], v->index, a);
  }
}

static double likely_trips(ir_linears *known, const ir_op *loop) {
  const int64_t most = ad_most_trips(known, loop);
  return most < 0 ? NOMINAL_TRIPS : (double)most;
}

/* Adds the op's accesses to the arrays that are being decided. */
static void count_accesses(const ad_nest *nest, const base_map *open, const ir_op *op,
                           double times) {
  if (op->code == IR_WHILE) times *= likely_trips(nest->known, op);
  for (int r = 0; ir_is_control(op) && r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r]) count_accesses(nest, open, inner, times);
  array *a = op->in_count ? base_map_get(nest->arrays, ad_storage(op->in[0])) : NULL;
  if (!a || !base_map_get(open, a)) return;
  if (written_by(op)) a->written += times * (double)ir_count(written_by(op));
  if (op->code == IR_SLICE || op->code == IR_DYNAMIC_SLICE || op->code == IR_GATHER)
    a->read += times * (double)ir_count(op->out[0]);
}

ir_values ad_choose_undone(const ir_builder *b, const ad_nest *outer, ad_nest *inner, ir_op *loop) {
  base_map open = {.arena = inner->arrays->arena};
  ir_values undone = {0}, candidates = {0};
  for (int i = 0; i < loop->out_count; i++) {
    ir_value *result = loop->out[i];
    if (outer && base_map_get(&outer->restored, result)) {
      ir_push(b, &undone, result);
    } else if (ir_count(result) > AD_SMALL_ARRAY && ad_updated_array(result)) {
      array *a = BASE_NEW(open.arena, array, 1);
      base_map_set(&open, a, a);
      name_versions(inner->arrays, loop->regions[BODY], i, a);
      ir_push(b, &candidates, result);
    }
  }
  if (candidates.len) count_accesses(inner, &open, loop, 1);
  for (int i = 0; i < candidates.len; i++) {
    ir_value *result = candidates.at[i];
    array *a = base_map_get(inner->arrays, loop->regions[BODY]->args.at[result->index]);
    a->is_undone = a->read > UNDO_FACTOR * (a->written + (double)ir_count(result));
    if (a->is_undone) ir_push(b, &undone, result);
  }
  return undone;
}

bool ad_is_overwritten(const ad_nest *nest, const ir_value *v) {
  const array *a = nest ? base_map_get(nest->arrays, ad_storage(v)) : NULL;
  return a && !a->is_undone;
}

/* Undoing */

ir_value *ad_restored(ir_builder *b, const ad_nest *nest, const ir_value *v) {
  ir_value *restored = nest ? base_map_get(&nest->restored, ad_storage(v)) : NULL;
  return restored ? ir_reshape(b, restored, ir_shape(v)) : NULL;
}

void ad_restore(ad_nest *nest, const ir_value *v, ir_value *restored) {
  base_map_set(&nest->restored, ad_storage(v), restored);
}

bool ad_must_undo(const ad_nest *nest, const ir_op *op) {
  for (int i = 0; nest && i < op->out_count; i++)
    if (base_map_get(&nest->restored, op->out[i])) return true;
  return false;
}

/* The forward pass learns to read the window before it writes there. */
static ir_value *undone(ir_builder *b, ir_op *update, ir_value *after) {
  ir_builder before = ir_builder_before(b->module, update);
  if (update->code == IR_SCATTER)
    return ir_scatter(b, IR_OPCODE_COUNT, after, update->in[1],
                      ir_scatter_targets(&before, update, update->in[0]), update->gather);
  ir_value *const *starts = update->in + 2;
  ir_value *old = ir_dynamic_slice(&before, update->in[0], starts, ir_shape(update->in[1]));
  return ir_dynamic_update_slice(b, after, old, starts);
}

void ad_undo_updates(ir_builder *b, ad_nest *nest, ir_op *op) {
  for (; nest && nest->restored.len && op && !ir_is_control(op); op = op->prev) {
    ir_value *after = written_by(op) ? ad_restored(b, nest, op->out[0]) : NULL;
    if (after) ad_restore(nest, op->in[0], undone(b, op, after));
  }
}
