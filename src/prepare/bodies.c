/* Ops whose body holds more than a kernel can compute for one element: a loop, a branch, a long
 * reduction. Each becomes a while that runs the body once a trip, on one term and on the element of
 * the result to which that term belongs. */
#include "prepare/prepare.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"

typedef struct {
  const ir_op *op;
  ir_value **totals; /* one for each result */
  ir_value **terms;  /* all of one shape */
  int term_count;
  ir_value *target; /* for each term, a row-major position in the totals, or -1 for none */
} fold;

bool prepare_fits_in_kernel(const fuse_machine *machine, const ir_block *body) {
  IR_FOR_OPS (op, body) {
    if (!fuse_can_compute(machine, op) && op->code != IR_BARRIER) return false;
    if (op->region_count && !prepare_fits_in_kernel(machine, op->regions[0])) return false;
  }
  return true;
}

/* Where the terms go */

static ir_value *reduce_targets(ir_builder *b, const ir_op *op) {
  ir_dims kept = ir_dims_others(ir_rank(op->in[0]), &op->axes->axes);
  return ir_broadcast_in_dim(b, ir_positions(b, ir_shape(op->out[0])), ir_shape(op->in[0]), &kept);
}

/* Lists the elements of one window after those of another, along each axis. */
static void spread_windows(ir_builder *b, fold *f) {
  const ir_window_attrs *window = f->op->window;
  ir_pad_attrs pad = {window->low, window->high, window->base_dilation};
  for (int axis = 0; axis < pad.interior.len; axis++) pad.interior.at[axis]--;
  ir_value *yes = ir_broadcast(b, ir_scalar(b, BASE_BOOL, 1), ir_shape(f->terms[0]));
  ir_value *exists = ir_pad(b, yes, ir_scalar(b, BASE_BOOL, 0), &pad);
  for (int i = 0; i < f->term_count; i++)
    f->terms[i] = ir_pad(b, f->terms[i], f->op->in[f->term_count + i], &pad);
  f->target = ir_positions(b, ir_shape(f->op->out[0]));
  for (int axis = 0; axis < window->size.len; axis++) {
    ir_dims pairs = IR_DIMS(ir_dim(f->target, axis), window->size.at[axis]);
    ir_value *which = ir_flatten(b, ir_iota(b, BASE_I64, &pairs, 0));
    ir_value *within = ir_flatten(b, ir_iota(b, BASE_I64, &pairs, 1));
    ir_value *from =
        ADD(MUL(which, window->stride.at[axis]), MUL(within, window->window_dilation.at[axis]));
    f->target = ir_take_at(b, f->target, which, axis);
    exists = ir_take_at(b, exists, from, axis);
    for (int i = 0; i < f->term_count; i++) f->terms[i] = ir_take_at(b, f->terms[i], from, axis);
  }
  f->target = SELECT(exists, f->target, -1);
}

/* One component of the scatter's index, for each update. */
static ir_value *window_start(ir_builder *b, const ir_op *op, int component, const ir_dims *axes) {
  ir_value *indices = op->in[op->out_count];
  const ir_dims *shape = ir_shape(op->in[op->in_count - 1]), batch = ir_dims_pick(shape, axes);
  if (op->gather->index_vector_axis < ir_rank(indices))
    indices =
        ir_slice_axis(b, indices, (int)op->gather->index_vector_axis, component, component + 1);
  return ir_broadcast_in_dim(b, ir_reshape(b, ir_convert(b, indices, BASE_I64), &batch), shape,
                             axes);
}

ir_value *prepare_scatter_targets(ir_builder *b, const ir_op *op) {
  const ir_gather_attrs *attrs = op->gather;
  const ir_dims *shape = ir_shape(op->in[op->in_count - 1]);
  ir_dims single = ir_dims_concat(&attrs->collapsed_axes, &attrs->operand_batch_axes);
  ir_dims windowed = ir_dims_others(ir_rank(op->in[0]), &single);
  ir_dims batch_axes = ir_dims_others(shape->len, &attrs->window_axes);
  ir_value *target = ir_full(b, ir_tensor_type(b->module, BASE_I64, shape), 0);
  ir_value *inside = IS(target, EQ, 0);
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++) {
    int64_t length = ir_dim(op->in[0], axis), width = 1;
    target = MUL(target, length);
    int i = ir_dims_find(&windowed, axis);
    if (i >= 0) {
      width = shape->at[attrs->window_axes.at[i]];
      target = ADD(target, ir_iota(b, BASE_I64, shape, attrs->window_axes.at[i]));
    }
    if ((i = ir_dims_find(&attrs->operand_batch_axes, axis)) >= 0) {
      int64_t index_axis = attrs->index_batch_axes.at[i];
      index_axis -= index_axis > attrs->index_vector_axis;
      target = ADD(target, ir_iota(b, BASE_I64, shape, batch_axes.at[index_axis]));
    }
    if ((i = ir_dims_find(&attrs->index_map, axis)) >= 0) {
      ir_value *start = window_start(b, op, i, &batch_axes);
      inside = AND(inside, AND(IS(start, GE, 0), IS(start, LE, length - width)));
      target = ADD(target, start);
    }
  }
  return SELECT(inside, target, -1);
}

/* The loop */

/* Gives the totals, with term number `trip` combined into those at `target`. */
static ir_block *combining_arm(const ir_builder *outer, const fold *f, ir_value *const *totals,
                               ir_value *trip, ir_value *target) {
  ir_builder b = ir_region_builder(outer);
  ir_value **args = ir_new_values(&b, f->op->out_count + f->term_count), **next = args;
  for (int i = 0; f->op->code != IR_MAP && i < f->op->out_count; i++)
    *next++ = ir_stack_get(&b, totals[i], target);
  for (int i = 0; i < f->term_count; i++) *next++ = ir_stack_get(&b, f->terms[i], trip);
  ir_value **results = ir_inline_block(&b, f->op->regions[0], args, NULL);
  for (int i = 0; i < f->op->out_count; i++)
    ir_block_add_result(b.module, b.block, ir_stack_set(&b, totals[i], target, results[i]));
  return b.block;
}

static void run_trip(ir_builder *b, const fold *f, ir_value *trip, ir_value **totals) {
  int count = f->op->out_count;
  ir_value *target = ir_stack_get(b, f->target, trip);
  ir_block *skip = ir_block_new(b->module);
  for (int i = 0; i < count; i++) ir_block_add_result(b->module, skip, totals[i]);
  ir_op *branch = ir_if(b, IS(target, GE, 0), combining_arm(b, f, totals, trip, target), skip);
  for (int i = 0; i < count; i++) totals[i] = branch->out[i];
}

static void run_fold(ir_builder *b, fold *f, ir_value **out) {
  int count = f->op->out_count;
  f->target = ir_flatten(b, f->target);
  for (int i = 0; i < f->term_count; i++) f->terms[i] = ir_flatten(b, f->terms[i]);
  for (int i = 0; i < count; i++) f->totals[i] = ir_flatten(b, f->totals[i]);
  ir_loop trips = ir_counted_begin(b, ir_values_of(count, f->totals));
  run_trip(&trips.body, f, trips.counter, trips.state);
  const ir_op *loop = ir_counted_end(&trips, ir_index(b, ir_count(f->target)));
  for (int i = 0; i < count; i++) out[i] = ir_reshape(b, loop->out[i], ir_shape(f->op->out[i]));
}

bool prepare_expand_body(const fuse_machine *machine, ir_builder *b, const ir_op *op,
                         ir_value **out) {
  bool is_map = op->code == IR_MAP, is_scatter = op->code == IR_SCATTER;
  if (!is_map && !is_scatter && op->code != IR_REDUCE && op->code != IR_REDUCE_WINDOW) return false;
  if (prepare_fits_in_kernel(machine, op->regions[0])) return false;
  int count = op->out_count;
  fold f = {op, out, ir_new_values(b, op->in_count), is_map ? op->in_count : count, NULL};
  for (int i = 0; i < f.term_count; i++) f.terms[i] = op->in[is_scatter ? count + 1 + i : i];
  for (int i = 0; i < count; i++)
    f.totals[i] = is_map       ? ir_full_like(b, op->out[i], 0)
                  : is_scatter ? op->in[i]
                               : ir_broadcast(b, op->in[count + i], ir_shape(op->out[i]));
  if (!ir_count(op->out[0]) || !ir_count(f.terms[0])) return true;
  if (op->code == IR_REDUCE_WINDOW)
    spread_windows(b, &f);
  else
    f.target = is_map       ? ir_positions(b, ir_shape(op->out[0]))
               : is_scatter ? prepare_scatter_targets(b, op)
                            : reduce_targets(b, op);
  run_fold(b, &f, out);
  return true;
}
