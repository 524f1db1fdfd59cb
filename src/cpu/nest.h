/* What the files that build a loop nest share. nest.c explains the nest. */
#ifndef CPU_NEST_H
#define CPU_NEST_H

#include "cpu/kernel.h"

/* Loops over a long sum's result that do nothing but settle it. */
typedef struct {
  const fuse_task *task;
  kir_value *settled, *is_first, *is_last;
} cpu_settling_pass;

typedef struct {
  cpu_kernel_builder *b;
  fuse_eval *e;
  const fuse_stage *stage;
  const cpu_nest *nest;
  const kir_index *at[BASE_MAX_RANK]; /* each loop's index, but for the vector loop's */
  const kir_index *vector_at[CPU_MOST_UNROLL];
  int copies;
  int rows;           /* that are being reduced side by side, by a copy each; else 0 */
  kir_value **totals; /* by task, copy and result; NULL outside the task's innermost loops */
  int total_count;
  int *first_total;
  const cpu_settling_pass *settling; /* NULL but in such a pass */
} cpu_nest_builder;

static inline bool cpu_nest_reduces(const cpu_nest_builder *n, const fuse_task *task, int loop) {
  return loop >= 0 && task->domain.reduced & cpu_loop_axes(&n->nest->loops.at[loop]);
}

/* nest.c */

/* The point that the loops have reached, in one copy of the body. */
fuse_point cpu_nest_point(cpu_nest_builder *n, const fuse_task *task, int copy);
/* Memory that the kernel itself writes. */
kir_value *cpu_nest_load(cpu_nest_builder *n, const ir_value *value, const fuse_point *point);
void cpu_nest_store(cpu_nest_builder *n, const fuse_task *task, const fuse_point *point,
                    kir_value *const *elements);
/* The loop at this level with all inside it; or only the inside, for `width` elements from `start`.
 */
void cpu_build_level(cpu_nest_builder *n, int level);
void cpu_build_inside(cpu_nest_builder *n, int level, const kir_index *start, int64_t width);

/* nest_reduce.c. An `index` is that of a task in the stage. */

void cpu_make_totals(cpu_nest_builder *n);
/* Before and after the loop at this level. */
void cpu_begin_totals(cpu_nest_builder *n, int level);
void cpu_end_totals(cpu_nest_builder *n, int level);
void cpu_step_reduction(cpu_nest_builder *n, int index, int copy, const fuse_point *point);
void cpu_step_scan(cpu_nest_builder *n, int index, int copy, const fuse_point *point);
void cpu_settle_in_registers(cpu_nest_builder *n, int index, int level, const kir_index *counter,
                             int64_t width);
void cpu_settle_point(cpu_nest_builder *n);

/* nest_scatter.c */

void cpu_scatter_point(cpu_nest_builder *n, const fuse_task *task, const fuse_point *point);
/* Opens a branch that skips the window, if one starts at this level and is untested; else NULL. */
kir_value *cpu_guard_window(cpu_nest_builder *n, int level);
/* Whether the loop at this level is for cpu_build_own_updates, which tests each window itself. */
bool cpu_lists_updates(const cpu_nest_builder *n, int level);
void cpu_build_own_updates(cpu_nest_builder *n, int level);
void cpu_load_addresses(cpu_nest_builder *n, const fuse_task *task);

/* nest_runs.c: all of a nest that cpu_may_have_runs. */
void cpu_build_in_runs(cpu_nest_builder *n);

#endif
