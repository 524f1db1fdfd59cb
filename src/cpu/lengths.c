/* Finds the kernels that can stop before the end of their first axis.
 *
 * A program for a varying size works on a capacity, and has a length that says how many rows are
 * real (transform/sizes/pad.c). All of it would be right if it went through the padding too, but
 * that may be most of the work. The ops show the padding as a mask, `iota < length`, and the caller
 * says which results have that length:
 *
 *   y = exp(x)
 *   s = reduce(select(mask, y, 0))      later rows add nothing
 *   return y / s                        later rows are not used
 *
 * The tasks of these two need only `length` rows. So does one whose readers all do, if each reads
 * only its own row: here that of y. So the pass goes through the steps from the last to the first.
 *
 * A kernel stops at a whole vector or band, and may read a few rows that no other has written. They
 * are masked as any padding is. But a mask that another kernel stores must then be whole. */
#include "cpu/loops.h"

#include "cpu/sums.h"
#include "fuse/eval.h"

/* So many of an array's `capacity` rows are used; all of them if `length` is NULL. */
typedef struct {
  const ir_value *length;
  int64_t capacity;
} need;

typedef struct {
  const fuse_plan *plan;
  cpu_loops *table;
  const fuse_kernel *kernel; /* being looked at */
  base_map needs;            /* of each stored value that has a reader so far */
  base_map later;            /* the values that this step and later ones define */
} walker;

static int64_t capacity_of(const fuse_task *task) { return task->domain.sizes.at[0]; }

static void add_need(walker *w, const ir_value *value, need added) {
  value = fuse_storage(w->plan, value);
  need *known = base_map_get(&w->needs, value);
  if (!known)
    base_map_set(&w->needs, value, base_arena_copy(w->needs.arena, &added, 1, sizeof added));
  else if (known->length != added.length || known->capacity != added.capacity)
    known->length = NULL;
}

/* Masks. Each function takes an axis of a value, and returns the length or NULL. */

static void need_all_of_mask(walker *w, const ir_value *part) {
  if (!fuse_maker_in(w->plan, w->kernel, fuse_storage(w->plan, part))) add_need(w, part, (need){0});
}

/* The op that computes a part of a mask, past moves that keep the axis. */
static const ir_op *source_of(walker *w, const ir_value *v, int *axis) {
  for (;; v = v->op->in[0]) {
    const ir_op *op = v->op;
    if (!op) return NULL;
    need_all_of_mask(w, v);
    const int from = op->code == IR_BROADCAST_IN_DIM    ? ir_dims_find(&op->axes->axes, *axis)
                     : op->code == IR_RESHAPE && !*axis ? 0
                                                        : -1;
    if (from < 0 || ir_dim(op->in[0], from) != ir_dim(v, *axis)) return op;
    *axis = from;
  }
}

static bool is_made_by(const ir_op *op, ir_opcode code) { return op && op->code == code; }

static const ir_value *false_from(walker *w, const ir_value *mask, int axis, int depth) {
  const ir_op *op = source_of(w, mask, &axis);
  if (is_made_by(op, IR_AND) && depth) {
    const ir_value *length = false_from(w, op->in[0], axis, depth - 1);
    return length ? length : false_from(w, op->in[1], axis, depth - 1);
  }
  if (!is_made_by(op, IR_COMPARE) || op->compare->direction != IR_LT) return NULL;
  const ir_op *iota = source_of(w, op->in[0], &axis);
  const ir_op *spread = ir_defined_by(op->in[1], IR_BROADCAST_IN_DIM);
  if (!is_made_by(iota, IR_IOTA) || iota->axis->axis != axis || !spread || ir_rank(spread->in[0]))
    return NULL;
  need_all_of_mask(w, spread->out[0]);
  const ir_value *length = spread->in[0];
  if (ir_dtype(length) == BASE_I32 && ir_defined_by(length, IR_CONVERT) &&
      ir_dim(iota->out[0], axis) <= INT32_MAX)
    length = length->op->in[0];
  return ir_dtype(length) == BASE_I64 ? length : NULL;
}

/* `fill` receives the element that it has from there on. */
static const ir_value *filled_from(walker *w, const ir_value *v, int axis, base_scalar *fill) {
  enum { MOST_ANDS = 4 };
  const ir_op *op = source_of(w, v, &axis);
  *fill = (base_scalar){0};
  if (!op) return NULL;
  if (op->code == IR_SELECT)
    return ir_rank(op->in[0]) && fuse_is_splat(op->in[2]) && ir_splat_value(op->in[2], fill)
               ? false_from(w, op->in[0], axis, MOST_ANDS)
               : NULL;
  if (op->code == IR_CONVERT) {
    const ir_value *length = filled_from(w, op->in[0], axis, fill);
    return fill->u || fill->im != 0 ? NULL : length;
  }
  return ir_dtype(v) == BASE_BOOL ? false_from(w, op->out[0], axis, MOST_ANDS) : NULL;
}

/* Of an operand of a reduction, whose later rows change no total. */
static const ir_value *neutral_from(walker *w, const fuse_task *task, int operand) {
  const ir_value *x = task->op->in[operand];
  const ir_dims coordinates = fuse_operand_coordinates(task->op, operand);
  base_scalar fill;
  const ir_value *length =
      filled_from(w, x, ir_dims_find(&coordinates, task->domain.coordinates.at[0]), &fill);
  const base_scalar identity = ir_identity(fuse_reduction_opcode(task->op), ir_dtype(x));
  return fill.u == identity.u && fill.im == identity.im ? length : NULL;
}

static const ir_value *masked_length(walker *w, const fuse_task *task) {
  const ir_op *op = task->op;
  const int axis = (int)task->domain.coordinates.at[0];
  base_scalar fill;
  if (!(task->domain.reduced & 1)) return NULL;
  if (task->kind == FUSE_SCATTER) {
    const ir_value *indices = op->in[op->out_count];
    if (axis || !op->gather->index_vector_axis || !op->gather->index_map.len ||
        !base_is(ir_dtype(indices), BASE_KIND_SIGNED))
      return NULL;
    const ir_value *length = filled_from(w, indices, 0, &fill);
    return fill.i < 0 || fill.i >= ir_count(op->out[0]) ? length : NULL;
  }
  if ((op->code != IR_REDUCE && op->code != IR_DOT_GENERAL) ||
      fuse_reduction_opcode(op) == IR_OPCODE_COUNT)
    return NULL;
  const ir_value *length = neutral_from(w, task, 0);
  return op->code == IR_REDUCE || length == neutral_from(w, task, 1) ? length : NULL;
}

/* Readers */

static const ir_value *length_for_readers(const walker *w, const fuse_task *task) {
  const need *n = base_map_get(&w->needs, task->out[0]);
  if (task->out_count > 1 || fuse_task_overwrites(task) || !n || n->capacity != capacity_of(task) ||
      !(task->write.by_rows & fuse_axis_bit(1)))
    return NULL;
  if (task->kind == FUSE_SCAN) return fuse_scans_backwards(task->op) ? NULL : n->length;
  return task->domain.reduced & 1 ? NULL : n->length;
}

/* Tiles have loops of their own, and a long sum in memory is settled at its last row. */
static bool can_stop(const cpu_loops *loops, const fuse_task *task) {
  return task->domain.sizes.len && capacity_of(task) == capacity_of(loops->kernel->tasks.at[0]) &&
         (task->is_tiled ? loops->kernel->rows != 0
                         : !(task->domain.reduced & 1) || cpu_is_partial(loops, task) ||
                               !cpu_settles_in_memory(loops, task));
}

/* The needs that it notes hold only if it finds a length. */
static const ir_value *length_of_kernel(walker *w, const cpu_loops *loops) {
  w->kernel = loops->kernel;
  const ir_value *length = NULL;
  for (int i = w->kernel->tasks.len - 1; i >= 0; i--) {
    const fuse_task *task = w->kernel->tasks.at[i];
    if (!can_stop(loops, task)) return NULL;
    const ir_value *own = masked_length(w, task);
    if (!own) own = length_for_readers(w, task);
    if (!own || (length && own != length)) return NULL;
    length = own;
    for (const fuse_access *read = task->reads.at; read < task->reads.at + task->reads.len; read++)
      add_need(w, read->value,
               (need){read->by_rows & fuse_axis_bit(1) ? length : NULL, capacity_of(task)});
    for (int k = 0; fuse_task_overwrites(task) && k < task->out_count; k++)
      add_need(w, task->op->in[k], (need){0});
  }
  const ir_value *held = fuse_storage(w->plan, length);
  return fuse_is_loaded(w->plan, held) && !base_map_get(&w->later, held) ? length : NULL;
}

static void need_whole(walker *w, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) add_need(w, values[i], (need){0});
}

static void walk(walker *w, const fuse_sequence *sequence) {
  for (int i = sequence->steps.len - 1; i >= 0; i--) {
    const fuse_step *step = sequence->steps.at[i];
    cpu_loops *loops = &w->table[step->id];
    for (int k = 0; k < step->writes.len; k++) base_map_set(&w->later, step->writes.at[k], loops);
    if (step->regions && !loops->wave_depth) {
      for (int r = 0; r < step->op->region_count; r++) {
        const ir_block *block = step->regions[r].block;
        need_whole(w, block->results.len, block->results.at);
        walk(w, &step->regions[r]);
        for (int k = 0; k < block->args.len; k++) base_map_set(&w->later, block->args.at[k], loops);
      }
      need_whole(w, step->op->in_count, step->op->in);
    } else if (!fuse_has_function(step) || !(loops->length = length_of_kernel(w, loops))) {
      for (int k = 0; k < step->reads.len; k++) add_need(w, step->reads.at[k], (need){0});
    }
  }
}

void cpu_find_lengths(const fuse_plan *plan, cpu_loops *table, const int *result_lengths) {
  base_arena *temp = base_temp_open();
  walker w = {plan, table, .needs = {.arena = temp}, .later = {.arena = temp}};
  const ir_block *body = plan->func->body;
  for (int i = 0; i < body->results.len; i++) {
    const int at = result_lengths ? result_lengths[i] : 0;
    add_need(&w, body->results.at[i],
             at ? (need){at > 0 ? body->results.at[at - 1] : body->args.at[-at - 1],
                         ir_dim(body->results.at[i], 0)}
                : (need){0});
  }
  walk(&w, plan->main);
  base_temp_close(temp);
}
