/* Combines the totals of a team's members, by a fixed tree that keeps their order.
 *
 * Within a warp, each member exchanges with the one whose number differs in one bit, lowest bit
 * first, and both join the two totals. Afterwards every member has the total of all:
 *
 *   a     b     c     d
 *   ab    ab    cd    cd
 *   abcd  abcd  abcd  abcd
 *
 * For a scan, the later of each pair also puts what it received before what it had received so far.
 * That gives it the total of all the members before it: nothing, a, ab and abc. If the team spans
 * several warps, each leaves its total in shared memory, and every member joins those in turn. */
#include "cuda/compiler/kernel.h"

#include "cuda/program.h"
#include "cuda/ptx/thread.h"

kir_value **cuda_copy_totals(cuda_kernel_builder *b, const fuse_task *task,
                             kir_value *const *totals) {
  return base_arena_copy(b->e.k->arena, totals, task->out_count, sizeof *totals);
}

void cuda_choose(cuda_kernel_builder *b, const fuse_task *task, kir_value **totals, kir_value *test,
                 kir_value *const *chosen) {
  for (int i = 0; i < task->out_count; i++)
    totals[i] = kir_select(b->e.k, test, chosen[i], totals[i]);
}

void cuda_join(cuda_kernel_builder *b, const fuse_task *task, kir_value **totals,
               kir_value *const *later) {
  const bool is_backwards = task->kind == FUSE_SCAN && fuse_scans_backwards(task->op);
  kir_value **joined = cuda_copy_totals(b, task, is_backwards ? later : totals);
  fuse_reduction_combine(&b->e, task->op, joined, is_backwards ? totals : later);
  for (int i = 0; i < task->out_count; i++) totals[i] = joined[i];
}

static int members_in_warp(const cuda_layout *l) {
  return (int)base_min(l->team, base_max(CUDA_WARP / l->apart, 1));
}

bool cuda_team_spans_warps(const cuda_layout *layout) {
  return layout->team > members_in_warp(layout);
}

static kir_value *member_bits(cuda_kernel_builder *b, int mask) {
  return kir_binary(b->e.k, KIR_AND, kir_index_value(&b->e.x, b->member, KIR_I32),
                    kir_int(b->e.k, KIR_I32, mask));
}

static kir_value *has_any_of(cuda_kernel_builder *b, int mask) {
  return kir_binary(b->e.k, KIR_NE, member_bits(b, mask), kir_int(b->e.k, KIR_I32, 0));
}

/* Joins `later` to the totals, if the member that it starts with has any. */
static void join_from(cuda_kernel_builder *b, const cuda_fold *f, kir_value *member,
                      kir_value *const *later) {
  kir *k = b->e.k;
  kir_value **joined = cuda_copy_totals(b, f->task, f->totals);
  cuda_join(b, f->task, joined, later);
  cuda_choose(b, f->task, f->totals,
              f->count ? kir_binary(k, KIR_LT, member, f->count) : kir_int(k, KIR_BOOL, true),
              joined);
}

/* Where `applies`, puts `earlier` before the totals of the members before this one in its group of
 * `width`. */
static void extend_before(cuda_kernel_builder *b, const cuda_fold *f, kir_value *applies, int width,
                          kir_value *const *earlier) {
  kir_value **joined = cuda_copy_totals(b, f->task, earlier);
  cuda_join(b, f->task, joined, f->before);
  cuda_choose(b, f->task, joined, kir_not(b->e.k, has_any_of(b, width - 1)), earlier);
  cuda_choose(b, f->task, f->before, applies, joined);
}

static void exchange(cuda_kernel_builder *b, const cuda_fold *f, int distance) {
  kir *k = b->e.k;
  const fuse_task *task = f->task;
  kir_value **other = cuda_copy_totals(b, task, f->totals), *is_later = has_any_of(b, distance);
  for (int i = 0; i < task->out_count; i++)
    other[i] = cuda_exchange(k, other[i], distance * b->layout.apart);
  if (f->before) extend_before(b, f, is_later, distance, other);
  if (f->count || fuse_reduction_opcode(task->op) == IR_OPCODE_COUNT) {
    kir_value **own = cuda_copy_totals(b, task, f->totals);
    cuda_choose(b, task, f->totals, is_later, other);
    cuda_choose(b, task, other, is_later, own);
  }
  join_from(b, f, kir_binary(k, KIR_OR, member_bits(b, -distance), kir_int(k, KIR_I32, distance)),
            other);
}

/* Shared memory has an array for each total, by warp of the team and then by team. */

static int64_t bytes_of_entry(const kir_value *total) {
  return (int64_t)total->lanes * kir_bytes(total->type);
}

static int64_t offset_of_array(const cuda_kernel_builder *b, const cuda_fold *f, int index) {
  int64_t offset = f->shared_offset, entries = b->layout.threads / members_in_warp(&b->layout);
  for (int i = 0; i < index; i++)
    offset += base_round_up(entries * bytes_of_entry(f->totals[i]), CUDA_ALIGN);
  return offset;
}

static kir_value *entry_address(cuda_kernel_builder *b, const cuda_fold *f, int index,
                                const kir_index *warp) {
  const kir_index *entry =
      kir_index_add(&b->e.x, b->place, warp, b->layout.threads / b->layout.team);
  return kir_index_address(&b->e.x, kir_beyond(b->e.k, b->shared, offset_of_array(b, f, index)),
                           entry, (int)bytes_of_entry(f->totals[index]));
}

static void post(cuda_kernel_builder *b, cuda_fold *f, const kir_index *warp) {
  f->shared_offset = b->shared_used;
  b->shared_used = offset_of_array(b, f, f->task->out_count);
  b->shared->immediate = base_max(b->shared->immediate, b->shared_used);
  for (int i = 0; i < f->task->out_count; i++)
    kir_store(b->e.k, entry_address(b, f, i, warp), f->totals[i]);
}

static void collect(cuda_kernel_builder *b, const cuda_fold *f, const kir_index *own_warp) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  const int width = members_in_warp(&b->layout);
  kir_value **earlier = cuda_copy_totals(b, f->task, f->totals);
  for (int warp = 0; warp < b->layout.team / width; warp++) {
    kir_value **entry = cuda_copy_totals(b, f->task, f->totals);
    for (int i = 0; i < f->task->out_count; i++)
      entry[i] = kir_load(k, entry[i]->type, entry[i]->lanes,
                          entry_address(b, f, i, kir_index_constant(x, warp)), NULL);
    cuda_choose(b, f->task, earlier, kir_not(k, kir_index_below(x, own_warp, warp)), f->totals);
    if (warp)
      join_from(b, f, kir_int(k, KIR_I32, warp * width), entry);
    else
      cuda_choose(b, f->task, f->totals, kir_int(k, KIR_BOOL, true), entry);
  }
  if (f->before) extend_before(b, f, has_any_of(b, -width), width, earlier);
}

void cuda_fold_team(cuda_kernel_builder *b, int count, cuda_fold *folds) {
  kir *k = b->e.k;
  const int width = members_in_warp(&b->layout);
  for (int distance = 1; distance < width; distance *= 2)
    for (int i = 0; i < count; i++) exchange(b, &folds[i], distance);
  if (!count || !cuda_team_spans_warps(&b->layout)) return;
  const kir_index *within, *warp = kir_index_divide(&b->e.x, b->member, width, &within);
  kir_value *branch = kir_if(k, kir_index_below(&b->e.x, within, 1), KIR_EITHER);
  for (int i = 0; i < count; i++) post(b, &folds[i], warp);
  kir_end_if(k, branch);
  cuda_barrier(k);
  for (int i = 0; i < count; i++) collect(b, &folds[i], warp);
}
