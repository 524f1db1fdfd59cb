/* Compiling for wrapped memory whose axes lie in another order than row-major, as Fortran's do.
 *
 * A program takes row-major inputs. To copy a column-major array in and out would make a call that
 * touches one column cost as much as the whole array.
 *
 * So the function is changed to take such an input as it lies, and to read it through a
 * transposition. That is then moved past slices and updates, and through branches and loops, so
 * that those work on the input itself. For a column-major `a` of 3 × 1000, whose memory is a
 * row-major `m` of 1000 × 3:
 *
 *   as traced:    a' = dynamic_update_slice(a, column, 0, k)
 *   as compiled:  m' = dynamic_update_slice(m, transpose(column), k, 0)
 *
 * An input's order lists its axes by falling stride: here (1, 0). It is no part of a signature. So
 * a program takes the orders of the arrays that it is traced for, and a later call with others has
 * them copied. An eager op has a program for each order, and so reads a transposed view in place.
 */
#include "trace/call/order.h"

#include <stdlib.h>

ir_dims trace_order_of(const trace_array *array) {
  ir_dims order = {0};
  if (array->layout.dense || array->layout.table) return order;
  const int64_t *strides = array->layout.strides;
  for (int axis = 0; axis < array->rank; axis++) {
    int at = axis;
    while (at && llabs(strides[order.at[at - 1]]) < llabs(strides[axis])) at--;
    ir_dims_insert(&order, at, axis);
  }
  return ir_dims_is_identity(&order) ? (ir_dims){0} : order;
}

void trace_adopt_orders(trace_program *program, trace_arrays operands) {
  trace_code *code = program->code;
  ir_dims *orders = NULL;
  for (int i = 0; i < operands.count && !compile_has_devices(code->options.backend); i++) {
    if (operands.at[i]->root->layout.dense && !program->is_one_op) continue;
    const ir_dims order = trace_order_of(operands.at[i]);
    if (!order.len) continue;
    if (!orders) code->orders = orders = BASE_NEW(&code->module->arena, ir_dims, operands.count);
    orders[i] = order;
  }
}

trace_arrays trace_operands_in_order(const trace_code *code, trace_arrays operands) {
  trace_arrays ordered = trace_arrays_new(operands.count);
  for (int i = 0; i < operands.count; i++) {
    const trace_array *array = ordered.at[i] = operands.at[i];
    const ir_dims *order = &code->orders[i];
    if (!order->len) continue;
    trace_array *view = ordered.at[i] = TRACE_SCRATCH(trace_array, 1);
    *view = (trace_array){.dtype = array->dtype,
                          .rank = array->rank,
                          .count = array->count,
                          .shape = TRACE_SCRATCH(int64_t, 2 * array->rank),
                          .made = array->made,
                          .root = array->root,
                          .layout = array->layout};
    view->layout.strides = view->shape + view->rank;
    for (int k = 0; k < view->rank; k++) {
      view->shape[k] = array->shape[order->at[k]];
      view->layout.strides[k] = array->layout.strides[order->at[k]];
    }
    trace_settle_layout(view);
  }
  return ordered;
}

/* The function */

typedef struct {
  ir_module *module;
  base_map readers; /* from each value that is now in another order, to its transposition */
  base_map orders;  /* from those transpositions */
} reorderer;

/* Gives the value this order. Its users will get a transposition, which is built before `before`.
 */
static void reorder(reorderer *r, ir_value *value, const ir_dims *order, ir_op *before) {
  const ir_dims shape = ir_dims_pick(ir_shape(value), order), back = ir_dims_invert(order);
  value->type = ir_tensor_type(r->module, ir_dtype(value), &shape);
  ir_builder b = {r->module, ir_block_of(value), before, BASE_NOWHERE};
  ir_value *reader = ir_transpose(&b, value, &back);
  base_map_set(&r->readers, value, reader);
  base_map_set(&r->orders, reader, (void *)order);
}

static void return_in_order(reorderer *r, ir_block *block, int index, const ir_dims *order) {
  ir_builder b = {r->module, block, NULL, BASE_NOWHERE};
  block->results.at[index] = ir_transpose(&b, block->results.at[index], order);
}

static void reorder_block(reorderer *r, ir_block *block, const ir_dims *const *orders);

/* A slice, a dynamic slice or an update. */
static void reorder_window(reorderer *r, ir_op *op, const ir_dims *order) {
  ir_builder b = ir_builder_before(r->module, op);
  op->in[0] = op->in[0]->op->in[0];
  if (op->code == IR_DYNAMIC_UPDATE_SLICE) op->in[1] = ir_transpose(&b, op->in[1], order);
  if (op->code == IR_SLICE) {
    const ir_slice_attrs slice = {ir_dims_pick(&op->slice->start, order),
                                  ir_dims_pick(&op->slice->limit, order),
                                  ir_dims_pick(&op->slice->stride, order)};
    op->slice = base_arena_copy(&r->module->arena, &slice, 1, sizeof slice);
  } else {
    ir_value **starts = op->in + op->in_count - order->len, *old[BASE_MAX_RANK];
    for (int k = 0; k < order->len; k++) old[k] = starts[k];
    for (int k = 0; k < order->len; k++) starts[k] = old[order->at[k]];
  }
  reorder(r, op->out[0], order, op->next);
}

static void reorder_loop(reorderer *r, ir_op *op) {
  const ir_dims **orders = BASE_NEW(r->orders.arena, const ir_dims *, op->in_count);
  for (int i = 0; i < op->in_count; i++) orders[i] = base_map_get(&r->orders, op->in[i]);
  for (int i = 0; i < op->region_count; i++) reorder_block(r, op->regions[i], orders);
  for (int i = 0; i < op->in_count; i++) {
    if (!orders[i]) continue;
    op->in[i] = op->in[i]->op->in[0];
    return_in_order(r, op->regions[1], i, orders[i]);
    reorder(r, op->out[i], orders[i], op->next);
  }
}

static void reorder_branch(reorderer *r, ir_op *op) {
  for (int i = 0; i < op->out_count; i++) {
    const ir_dims *order = NULL;
    for (int arm = 0; arm < 2 && !order; arm++)
      order = base_map_get(&r->orders, op->regions[arm]->results.at[i]);
    if (!order) continue;
    for (int arm = 0; arm < 2; arm++) return_in_order(r, op->regions[arm], i, order);
    reorder(r, op->out[i], order, op->next);
  }
}

/* `orders` is NULL, or has an entry for each argument, which may be NULL too. */
static void reorder_block(reorderer *r, ir_block *block, const ir_dims *const *orders) {
  ir_op *first = block->first;
  for (int i = 0; orders && i < block->args.len; i++)
    if (orders[i]) reorder(r, block->args.at[i], orders[i], first);
  for (ir_op *op = first, *next; op; op = next) {
    next = op->next;
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(&r->readers, op->in[i]);
    if (op->code == IR_WHILE) {
      reorder_loop(r, op);
      continue;
    }
    for (int i = 0; i < op->region_count; i++) reorder_block(r, op->regions[i], NULL);
    if (op->code == IR_IF) reorder_branch(r, op);
    const bool has_window =
        op->code == IR_SLICE || op->code == IR_DYNAMIC_SLICE || op->code == IR_DYNAMIC_UPDATE_SLICE;
    if (has_window && base_map_get(&r->orders, op->in[0]))
      reorder_window(r, op, base_map_get(&r->orders, op->in[0]));
  }
  for (int i = 0; i < block->results.len; i++)
    block->results.at[i] = ir_mapped(&r->readers, block->results.at[i]);
}

void trace_apply_orders(const trace_code *code, ir_module *module, ir_func *func) {
  if (!code->orders) return;
  base_arena *temp = base_temp_open();
  ir_block *body = func->body;
  reorderer r = {module, {.arena = temp}, {.arena = temp}};
  const ir_dims **orders = BASE_NEW(temp, const ir_dims *, body->args.len);
  for (int i = 0; i < body->args.len; i++)
    orders[i] = code->orders[i].len ? &code->orders[i] : NULL;
  reorder_block(&r, body, orders);
  for (int i = 0; i < body->results.len; i++) {
    const int input = code->options.result_aliases[i];
    if (input >= 0 && orders[input]) return_in_order(&r, body, i, orders[input]);
  }
  base_temp_close(temp);
}
