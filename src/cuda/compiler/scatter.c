/* One point of a scatter. prepare_scatter.c has rewritten any that would take long in turn. */
#include "cuda/compiler/scatter.h"

#include "cuda/compiler/kernel.h"
#include "cuda/ptx/thread.h"

static const ir_value *updates_of(const ir_op *op) { return op->in[op->in_count - 1]; }

int64_t cuda_rival_count(const ir_op *op) {
  const ir_dims axes = ir_rival_axes(op);
  const ir_dims sizes = ir_dims_pick(ir_shape(updates_of(op)), &axes);
  return ir_dims_product(&sizes);
}

bool cuda_windows_may_overlap(const ir_op *op) {
  const ir_gather_attrs *attrs = op->gather;
  const ir_dims dropped = ir_dims_concat(&attrs->collapsed_axes, &attrs->operand_batch_axes);
  const ir_dims kept = ir_dims_others(ir_rank(op->in[0]), &dropped);
  for (int i = 0; i < kept.len; i++) {
    const int64_t width = ir_dim(updates_of(op), attrs->window_axes.at[i]);
    if (ir_dims_find(&attrs->index_map, kept.at[i]) >= 0 && width > 1 &&
        width < ir_dim(op->in[0], kept.at[i]))
      return true;
  }
  return false;
}

/* PTX's name for the combining op, or NULL. A sum of floats depends on the order of its terms. */
static const char *atomic_operation(const ir_op *op, bool fast_math) {
  const base_dtype dtype = ir_dtype(op->out[0]);
  const bool is_wide = base_dtype_bytes(dtype) == 8, is_signed = base_is(dtype, BASE_KIND_SIGNED);
  const ir_opcode code = fuse_reduction_opcode(op);
  if (base_dtype_bytes(dtype) < 4) return NULL;
  if (base_is(dtype, BASE_KIND_FLOAT))
    return !fast_math || code != IR_ADD ? NULL : is_wide ? "add.f64" : "add.f32";
  static const char *const extremes[2][2][2] = {{{"min.u32", "min.u64"}, {"min.s32", "min.s64"}},
                                                {{"max.u32", "max.u64"}, {"max.s32", "max.s64"}}};
  switch (code) {
  case IR_ADD: return is_wide ? "add.u64" : "add.u32";
  case IR_AND: return is_wide ? "and.b64" : "and.b32";
  case IR_OR: return is_wide ? "or.b64" : "or.b32";
  case IR_XOR: return is_wide ? "xor.b64" : "xor.b32";
  case IR_MINIMUM:
  case IR_MAXIMUM: return extremes[code == IR_MAXIMUM][is_signed][is_wide];
  default: return NULL;
  }
}

cuda_scattering cuda_scatter_way(const ir_op *op, bool fast_math) {
  const bool may_overlap = cuda_windows_may_overlap(op);
  if (cuda_rival_count(op) == 1 || (op->gather->unique && !may_overlap)) return CUDA_AT_ONCE;
  if (atomic_operation(op, fast_math)) return CUDA_ATOMICALLY;
  return op->gather->sorted && !may_overlap && ir_rival_axes(op).len == 1 ? CUDA_BY_RUNS
                                                                          : CUDA_IN_TURN;
}

/* Code */

static int axis_of_windows(const ir_op *op) { return (int)ir_rival_axes(op).at[0]; }

static void apply_update(cuda_kernel_builder *b, const ir_op *op, const fuse_point *point,
                         kir_value **elements) {
  kir_value **updates = BASE_NEW(b->e.k->arena, kir_value *, op->out_count);
  for (int i = 0; i < op->out_count; i++)
    updates[i] = fuse_read(&b->e, op->in[op->out_count + 1 + i], point);
  fuse_reduction_combine(&b->e, op, elements, updates);
}

/* Whether there is an update at this index of the axis, and it has the same target. */
static kir_value *is_in_run(cuda_kernel_builder *b, const ir_op *op, fuse_point *point,
                            const kir_index *index, const kir_index *target) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  const int64_t count = cuda_rival_count(op);
  point->at[axis_of_windows(op)] = kir_index_clamp(x, index, 0, count - 1);
  kir_value *inside;
  const fuse_point to = fuse_scatter_target(&b->e, op, point, &inside);
  const kir_index *position = fuse_position(&b->e, op->out[0], &to);
  const kir_type type = kir_index_type(x, target);
  kir_value *same = kir_binary(k, KIR_EQ, kir_extract(k, kir_index_value(x, position, type), 0),
                               kir_extract(k, kir_index_value(x, target, type), 0));
  kir_value *exists = kir_binary(k, KIR_AND, kir_not(k, kir_index_below(x, index, 0)),
                                 kir_index_below(x, index, count));
  return kir_binary(k, KIR_AND, kir_binary(k, KIR_AND, inside, exists), same);
}

/* A trip loads its update together with the next index, so that it waits for memory once. */
static void apply_run(cuda_kernel_builder *b, const ir_op *op, fuse_point point,
                      const kir_index *target, kir_value **elements) {
  kir_indexer *x = &b->e.x;
  const int axis = axis_of_windows(op);
  const int64_t count = cuda_rival_count(op);
  cuda_loop loop = {.carried = elements, .carried_count = op->out_count};
  const kir_index *trip = cuda_open_loop(b, &loop, NULL, count);
  const kir_index *index =
      kir_index_assume(x, kir_index_add(x, point.at[axis], trip, 1), 0, count - 1);
  fuse_point next = point;
  kir_value *goes_on = is_in_run(b, op, &next, kir_index_affine(x, index, 1, 1), target);
  point.at[axis] = index;
  apply_update(b, op, &point, elements);
  cuda_close_loop(b, &loop, goes_on);
}

void cuda_scatter_point(cuda_kernel_builder *b, const fuse_task *task, const fuse_point *point) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  const ir_op *op = task->op;
  const cuda_scattering way = cuda_scatter_way(op, b->plan->fast_math);
  kir_value **elements = BASE_NEW(k->arena, kir_value *, op->out_count), *is_due;
  const fuse_point to = fuse_scatter_target(&b->e, op, point, &is_due);
  const kir_index *target = fuse_position(&b->e, op->out[0], &to);
  if (way == CUDA_BY_RUNS) {
    fuse_point before = *point;
    const kir_index *index = kir_index_affine(x, point->at[axis_of_windows(op)], 1, -1);
    is_due = kir_binary(k, KIR_AND, is_due, kir_not(k, is_in_run(b, op, &before, index, target)));
  }
  kir_value *branch = kir_if(k, is_due, KIR_EITHER);
  if (way == CUDA_ATOMICALLY) {
    const int bytes = base_dtype_bytes(ir_dtype(op->out[0]));
    cuda_atomic(k, atomic_operation(op, b->plan->fast_math),
                kir_index_address(x, cuda_result_address(b, op->out[0]), target, bytes),
                fuse_read(&b->e, updates_of(op), point));
  } else {
    for (int i = 0; i < op->out_count; i++)
      elements[i] = kir_index_load(x, fuse_element_type(ir_dtype(op->out[i])),
                                   cuda_result_address(b, op->out[i]), target, NULL);
    if (way == CUDA_BY_RUNS)
      apply_run(b, op, *point, target, elements);
    else
      apply_update(b, op, point, elements);
    cuda_store_results(b, task, &to, elements);
  }
  kir_end_if(k, branch);
}
