/* What fusion needs to know of the machine that will run a plan. Each back end fills in one, and
 * says there how it chose each number. A cost is a count of instructions for one element. */
#ifndef FUSE_MACHINE_H
#define FUSE_MACHINE_H

#include "ir/ir.h"

struct fuse_plan;
struct fuse_kernel;
struct fuse_task;

typedef struct {
  const char *name; /* of the back end, for messages */

  /* Whether a precompiled routine runs the op, and whether that can read an operand where it lies,
   * with these strides in elements. */
  bool (*has_routine)(const ir_op *op);
  bool (*reads_strided)(const ir_op *op, int operand, const ir_dims *strides);
  bool needs_fixed_views; /* that start at a position which is known at compile time */
  /* Whether a dot or a convolution is a stage by itself, which sums a tile of results at a time,
   * and whether that can compute an operand as it goes, each element about once. */
  bool (*is_tiled)(const ir_op *op);
  bool (*computes_factor)(const ir_op *op, int operand);

  /* The code for one element (eval.h) */
  int tiny_elements;  /* a value up to this size is `tiny`: it lives in registers between steps */
  int unrolled_terms; /* a reduction up to this long is written out, with no loop */
  int usual_lanes;    /* of a vector, for choices that are made before the lanes are */
  int most_lanes;     /* of the widest vector of f32 */

  /* Which values are stored (stored.c) */
  int memory_cost;   /* of storing an element and loading it again */
  int light_cost;    /* a value that has several readers and costs more is expected to be stored */
  int most_repeated; /* the code that computing one value in several readers may add */

  /* Which tasks share a kernel (schedule.c) */
  int most_tasks;      /* in a kernel; at most 64 */
  int most_stage_cost; /* of all the tasks of a stage */
  int shortest_row;    /* in points, or else in a band of rows */
  int longest_band;    /* that is counted on to make up for short rows */
  int fewest_bands;    /* of a kernel whose domain is not small */
  int small_domain;    /* a kernel of fewer points is not shared among threads */
  int latest_kernels;  /* of maps, that a map of their domain tries though they share no data */
  /* Limits of the machine's own, or NULL for none: whether the kernel can take the task too, with
   * so many rows or 0 for one stage; and whether a map of the kernel may overwrite what it reads.
   */
  bool (*may_join)(const struct fuse_plan *plan, const struct fuse_kernel *kernel,
                   const struct fuse_task *task, int64_t rows);
  bool (*may_overwrite)(const struct fuse_kernel *kernel);

  /* The workspace (workspace.c). A buffer whose size is a multiple of `alias_bytes` is followed by
   * `stagger_bytes` of padding, a multiple of BASE_ALIGN. */
  int alias_bytes, stagger_bytes;
} fuse_machine;

static inline bool fuse_is_tiny(const fuse_machine *machine, const ir_value *v) {
  return ir_count(v) <= machine->tiny_elements && !base_is(ir_dtype(v), BASE_KIND_COMPLEX);
}

#endif
