/* Building the code of one kernel of the plan, for one thread of its layout. */
#ifndef CUDA_COMPILER_KERNEL_H
#define CUDA_COMPILER_KERNEL_H

#include "cuda/compiler/layout.h"
#include "fuse/driver.h"

/* A kernel with partial results is built twice. */
typedef enum { CUDA_FIRST_PASS, CUDA_SECOND_PASS } cuda_pass;

/* The caller sets the fields down to `tiny_results`. */
typedef struct {
  fuse_driver *driver; /* which has the registers of the tiny values that the kernel reads */
  const fuse_step *step;
  cuda_pass pass;
  const cuda_plan *plan;
  int block;             /* as for cuda_lay_out */
  kir_value *shared;     /* a block of shared memory, which the kernel may enlarge */
  int64_t shared_used;   /* of it, so far */
  base_map tiny_results; /* the address of each */

  fuse_eval e;
  kir_scope *steady;
  cuda_layout first, layout; /* of the first pass, and of this one */
  const kir_index *place;    /* of the thread's team, in its block */
  const kir_index *member, *line, *chunk;
  kir_value *has_line; /* the last block may have teams to spare */
} cuda_kernel_builder;

void cuda_build_kernel(cuda_kernel_builder *b);

/* The rest is shared by the files that build it. */

/* thread / divisor % count, for powers of two. */
const kir_index *cuda_digit_of_thread(cuda_kernel_builder *b, int divisor, int count);
/* Gives the point its coordinates on these axes of the domain, from a row-major position. */
void cuda_spread(cuda_kernel_builder *b, const fuse_domain *domain, const ir_dims *axes,
                 const kir_index *position, fuse_point *point);
/* The task's point at a position along the thread's line. */
fuse_point cuda_point_at(cuda_kernel_builder *b, const fuse_task *task, const kir_index *position);
kir_value *cuda_result_address(cuda_kernel_builder *b, const ir_value *value);
void cuda_store_results(cuda_kernel_builder *b, const fuse_task *task, const fuse_point *point,
                        kir_value *const *elements);
kir_value *cuda_partials_address(cuda_kernel_builder *b, const ir_value *value);
/* Has the team's first member store its totals: as results, or as the partial ones of its chunk. */
void cuda_store_totals(cuda_kernel_builder *b, const fuse_task *task, kir_value *const *totals);
/* The same for any thread, and the line of any point. */
void cuda_store_totals_at(cuda_kernel_builder *b, const fuse_task *task, const fuse_point *point,
                          kir_value *const *totals);

/* A loop that counts from `first`, or from 0 for NULL, and stays below `most`. `carried` are values
 * that the body may replace; NULL ones are passed over. */
typedef struct {
  kir_value **carried;
  int carried_count;
  int64_t most;
  kir_value *counter, **variables;
  bool has_exit;
} cuda_loop;

const kir_index *cuda_open_loop(cuda_kernel_builder *b, cuda_loop *loop, kir_value *first,
                                int64_t most);
void cuda_leave_loop_unless(cuda_kernel_builder *b, cuda_loop *loop, kir_value *test);
/* A loop with no exit yet ends here, unless `goes_on`; or for NULL, after `most` trips. */
void cuda_close_loop(cuda_kernel_builder *b, cuda_loop *loop, kir_value *goes_on);

/* team.c: combining the totals of a team's members, in their order. */
typedef struct {
  const fuse_task *task;
  kir_value **totals; /* the member's own, and then the team's */
  kir_value **before; /* if not NULL, receives the totals of the members before, if there are any */
  kir_value *count;   /* an i32: only so many members have totals. NULL for all */
  int64_t shared_offset;
} cuda_fold;

/* `totals` becomes itself followed by `later`, in the direction of the task. */
void cuda_join(cuda_kernel_builder *b, const fuse_task *task, kir_value **totals,
               kir_value *const *later);
/* totals = test ? chosen : totals */
void cuda_choose(cuda_kernel_builder *b, const fuse_task *task, kir_value **totals, kir_value *test,
                 kir_value *const *chosen);
kir_value **cuda_copy_totals(cuda_kernel_builder *b, const fuse_task *task,
                             kir_value *const *totals);
/* All threads of the block must come here. */
void cuda_fold_team(cuda_kernel_builder *b, int count, cuda_fold *folds);
/* Whether that goes through shared memory, so that a loop around it needs a barrier at its end. */
bool cuda_team_spans_warps(const cuda_layout *layout);

void cuda_build_stages(cuda_kernel_builder *b);                        /* stages.c */
void cuda_build_ordered(cuda_kernel_builder *b);                       /* ordered.c */
void cuda_build_tiles(cuda_kernel_builder *b, const kir_index *block); /* tiles.c */
void cuda_scatter_point(cuda_kernel_builder *b, const fuse_task *task, const fuse_point *point);

#endif
