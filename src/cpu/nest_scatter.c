/* The nest of a scatter, which has its stage to itself. The outer loops visit the updates, and the
 * inner ones the window of each. A window that does not lie inside the target is skipped whole, as
 * is one in another thread's rows, so each is tested once, where its loops start. */
#include "cpu/nest.h"

/* Single elements of a large target miss every cache, so a later update's is fetched meanwhile. */
static void prefetch_target(cpu_nest_builder *n, const fuse_task *task) {
  /* With random indices, that saved a quarter of the time at 25 MB, and nothing at 8 MB. */
  enum { LARGE_BYTES = 16 << 20, UPDATES_AHEAD = 32 };
  const ir_value *target = task->out[0];
  if (n->nest->loops.len != 1 || !task->domain.reduced || ir_type_bytes(target->type) < LARGE_BYTES)
    return;
  kir_indexer *x = &n->e->x;
  const kir_index *now = n->at[0];
  n->at[0] = kir_index_clamp(x, kir_index_affine(x, now, 1, UPDATES_AHEAD), 0,
                             n->nest->loops.at[0].size - 1);
  kir_value *inside;
  const fuse_point point = cpu_nest_point(n, task, 0),
                   to = fuse_scatter_target(n->e, task->op, &point, &inside);
  n->at[0] = now;
  kir_prefetch(n->e->k, kir_index_address(x, cpu_kernel_place(n->b, target).address,
                                          fuse_position(n->e, target, &to),
                                          base_dtype_bytes(ir_dtype(target))));
}

void cpu_scatter_point(cpu_nest_builder *n, const fuse_task *task, const fuse_point *point) {
  const ir_op *op = task->op;
  kir_value **elements = BASE_NEW(n->e->k->arena, kir_value *, 2 * (size_t)op->out_count), *inside;
  fuse_point to = fuse_scatter_target(n->e, op, point, &inside);
  prefetch_target(n, task);
  for (int i = 0; i < op->out_count; i++) {
    elements[i] = cpu_nest_load(n, op->out[i], &to);
    elements[op->out_count + i] = fuse_read(n->e, op->in[op->out_count + 1 + i], point);
  }
  fuse_reduction_combine(n->e, op, elements, elements + op->out_count);
  cpu_nest_store(n, task, &to, elements);
}

static bool shares_out_rows(const cpu_nest_builder *n, const fuse_task *task) {
  return task->kind == FUSE_SCATTER && n->b->loops->chunks > 1 && n->nest->chunked_loop < 0;
}

/* Whether the window lies inside the target, and in this chunk's rows. */
static kir_value *window_is_own(cpu_nest_builder *n, const fuse_task *task) {
  kir *k = n->e->k;
  kir_value *inside;
  fuse_point point = cpu_nest_point(n, task, 0),
             to = fuse_scatter_target(n->e, task->op, &point, &inside);
  if (!shares_out_rows(n, task)) return inside;
  kir_value *row = kir_index_value(&n->e->x, to.at[0], KIR_I64);
  kir_value *first = cpu_chunk_start(n->b, ir_dim(task->out[0], 0), 0);
  kir_value *rows = kir_sub(k, cpu_chunk_start(n->b, ir_dim(task->out[0], 0), 1), first);
  return kir_binary(k, KIR_AND, inside, kir_binary(k, KIR_ULT, kir_sub(k, row, first), rows));
}

/* Lists this chunk's updates a block at a time, since a branch on each would be mispredicted. */
void cpu_build_own_updates(cpu_nest_builder *n, int level) {
  /* The list takes 2 KiB of stack, and the end of its loop is mispredicted once a block. */
  enum { BLOCK = 256, ENTRY = sizeof(int64_t) };
  kir *k = n->e->k;
  kir_indexer *x = &n->e->x;
  int64_t size = n->nest->loops.at[level].size;
  kir_value *list = kir_stack(k, (int64_t)BLOCK * ENTRY), *count = kir_i64(k, 0);
  cpu_counted_loop blocks = {0}, tests = {.carried = &count, .carried_count = 1};
  const kir_index *first = cpu_loop_open(n->b, &blocks, base_ceil_div(size, BLOCK), BLOCK, false);
  const kir_index *update =
      kir_index_add(x, first, cpu_loop_open(n->b, &tests, base_min(size, BLOCK), 1, false), 1);
  n->at[level] = kir_index_clamp(x, update, 0, size - 1);
  kir_value *own = kir_binary(k, KIR_AND, kir_index_below(x, update, size),
                              window_is_own(n, n->stage->tasks.at[0]));
  kir_store(k, kir_offset(k, list, count, ENTRY), kir_index_value(x, update, KIR_I64));
  count = kir_add(k, count, kir_convert_unsigned(k, own, KIR_I64));
  cpu_loop_close(n->b, &tests);

  kir_loop_open(k);
  kir_value *entry = kir_loop_variable(k, kir_i64(k, 0));
  kir_loop_exit_unless(k, kir_binary(k, KIR_NE, entry, count));
  kir_value *listed = kir_load(k, KIR_I64, 1, kir_offset(k, list, entry, ENTRY), NULL);
  cpu_build_inside(n, level, kir_index_atom(x, (kir_atom){listed, .high = size - 1}), 1);
  kir_loop_next(k, entry, kir_add(k, entry, kir_i64(k, 1)));
  kir_loop_close(k);
  cpu_loop_close(n->b, &blocks);
}

static bool starts_window(const cpu_nest_builder *n, const fuse_task *task, int level) {
  int first = n->nest->loops.len;
  while (first > 0 && !cpu_nest_reduces(n, task, first - 1)) first--;
  return task->kind == FUSE_SCATTER && level == first;
}

bool cpu_lists_updates(const cpu_nest_builder *n, int level) {
  const fuse_task *task = n->stage->tasks.at[0];
  return level >= 0 && shares_out_rows(n, task) && starts_window(n, task, level + 1);
}

/* Nothing is hoisted out of a branch, so the arrays' addresses are loaded ahead of it. */
void cpu_load_addresses(cpu_nest_builder *n, const fuse_task *task) {
  cpu_kernel_place(n->b, task->out[0]);
  for (int i = 0; i < task->reads.len; i++) cpu_kernel_place(n->b, task->reads.at[i].value);
}

kir_value *cpu_guard_window(cpu_nest_builder *n, int level) {
  const fuse_task *task = n->stage->tasks.at[0];
  if (!starts_window(n, task, level) || cpu_lists_updates(n, level - 1)) return NULL;
  cpu_load_addresses(n, task);
  return kir_if(n->e->k, window_is_own(n, task), KIR_EITHER);
}
