/* Building a kernel's functions.
 *
 * A kernel is `int kernel(frame, chunk, worker)`. The frame starts with the address of its scratch,
 * and then holds its arguments. */
#ifndef CPU_KERNEL_H
#define CPU_KERNEL_H

#include "cpu/plan.h"
#include "fuse/eval.h"

typedef struct {
  fuse_eval e;
  const fuse_plan *plan;
  const cpu_machine *machine;
  const fuse_step *step;
  const cpu_loops *loops;
  cpu_call *call;
  kir_value *frame, *chunk, *worker;
  kir_value *length; /* of `loops`, if it has one */
  base_map scratch_offsets;
  int64_t scratch_per_worker, scratch_per_chunk;
  const fuse_stage *stage; /* being built */
  const kir_index *band;
  kir_scope *band_scope;
} cpu_kernel_builder;

/* Builds the step's kernel and, where chunks must be combined, its `finish`; else that is NULL.
 * Sets the size of its scratch, and the arguments of its cpu_call. */
kir *cpu_build_kernel(base_arena *arena, const cpu_plan *plan, const fuse_step *step, kir **finish);

/* Where the kernel keeps one of its own values, or finds another's. A task with partial results
 * writes those of its chunk. */
fuse_place cpu_kernel_place(cpu_kernel_builder *b, const ir_value *value);
/* Where a task that cpu_settles_in_memory has a settled total for each element of its result. */
kir_value *cpu_settled_totals(cpu_kernel_builder *b, const fuse_task *task);
/* A byte of this chunk's own, for a scatter whose nest `shares_runs`. */
kir_value *cpu_chunk_note(cpu_kernel_builder *b, const fuse_task *task);
/* This chunk's part of `count` things begins at cpu_chunk_start(0) and ends at (1). */
kir_value *cpu_chunk_start(cpu_kernel_builder *b, int64_t count, int later);

/* nest.c: the loops of b->stage. */
void cpu_build_nest(cpu_kernel_builder *b);
/* nest_runs.c: the `finish` of a nest that `shares_runs`. */
void cpu_finish_runs(cpu_kernel_builder *b);
/* tile_nest.c: those of a tiled product, and the bytes of scratch that each worker needs for them.
 */
void cpu_build_tiles(cpu_kernel_builder *b, kir_value *scratch);
int64_t cpu_tiles_scratch(const fuse_task *task, const cpu_tiles *tiles);

/* A loop whose counter takes `trips` values, `step` apart from 0, or this chunk's share of them.
 * `carried` are values that the body may replace; NULL ones are passed over. */
typedef struct {
  kir_value *counter, *end, **variables;
  int64_t step;
  bool tests_first;
  kir_value **carried;
  int carried_count;
  kir_value *needed; /* NULL, or how far the counter must get, at least 1; it may then stop early */
} cpu_counted_loop;

/* How many of `count` equal steps along the first axis are needed, at least 1; NULL for all. */
kir_value *cpu_needed_steps(cpu_kernel_builder *b, int64_t count);

const kir_index *cpu_loop_open(cpu_kernel_builder *b, cpu_counted_loop *loop, int64_t trips,
                               int64_t step, bool chunked);
void cpu_loop_close(cpu_kernel_builder *b, const cpu_counted_loop *loop);

#endif
