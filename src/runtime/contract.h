/* Strided tensor contractions: c[kept] = the sum over `summed` of a[kept, summed] * b[kept,
 * summed].
 *
 * Any dot_general is one. So is a convolution of a padded input, whose window and output axes
 * stride over the same elements. The plan sees it as a batch of matrix products whose rows, columns
 * and depth may each span several axes; simd/contract.h runs it.
 *
 * A complex product is a real one with twice the depth and twice the columns. It reads a and writes
 * c where they lie, and its copy of b has each row twice, the second times i:
 *
 *   [ar ai] [ br bi] = [cr ci]
 *           [-bi br]                                                                          */
#ifndef RUNTIME_CONTRACT_H
#define RUNTIME_CONTRACT_H

#include "runtime/routine.h"

enum { RT_A, RT_B, RT_C };

/* A stride is in elements. It is 0 where an operand lacks the axis, and may be negative. */
typedef struct {
  int64_t size, stride[3];
} rt_axis;

/* Nested loops, outermost first. */
typedef struct {
  int len;
  rt_axis at[BASE_MAX_RANK + 1];
} rt_axes;

/* No size is 0. The result is row-major over `kept`, so its strides need not be given. */
typedef struct {
  rt_axes kept, summed;
  int64_t origin[2]; /* of a and b: where all indices are 0 */
  bool symmetric;    /* each matrix of the result equals its transpose */
  bool is_complex;   /* an element is two numbers of the target's type */
} rt_contraction;

/* One of the four loops of a batched product. It is cut into `blocks` of `step`, of which the last
 * takes what is left. That is less, or else more by the odd columns. */
typedef struct {
  rt_axes axes;
  int64_t count, step, blocks;
} rt_extent;

/* A task is a block of the batch, of the rows and of the columns, and one part of the depth. The
 * columns are contiguous in c. */
typedef struct {
  rt_extent batch, rows, columns, depth;
  int64_t origin[2];
  int64_t parts;       /* of the depth; all but the first are summed in the scratch */
  int64_t packed_rows; /* of a, copied at a time; 0 reads it in place */
  int64_t odd_columns; /* the last few, which fill no vector and take theirs along the depth */
  bool pack_b;         /* else only the panels that are not whole vectors are copied */
  bool a_in_runs;      /* each RT_RUN steps of the depth are adjacent in a, or in its copy */
  bool b_like_panels;  /* each step of the depth is one panel's width in b */
  bool fetches_b;      /* the tiles prefetch the block of b that will be copied next */
  bool swapped;        /* a is the second buffer */
  bool symmetric;      /* compute the upper triangle, and mirror it */
  bool is_complex;
  int threads;
  /* Elements of scratch for a worker: its copy of b, that of the odd columns, and in all. */
  int64_t b_room, odd_room, task_room;
  size_t scratch_bytes;
} rt_contract_plan;

enum { RT_RUN = 4 };         /* steps of the depth in one turn of the innermost loop */
enum { RT_MAX_BLOCK = 512 }; /* bounds the step of the columns and of the depth */

/* A tile of c is held in registers. It has RT_TILE_ROWS rows, or RT_NARROW_ROWS if it has at most
 * half the vectors. */
enum { RT_TILE_ROWS = 6, RT_NARROW_ROWS = 8 };
#define RT_TILE_VECTORS(registers) ((registers) / 8)

/* Vectors of 16 bytes waste too little on odd columns to repay the code for them. */
#define RT_HAS_ODD_COLUMNS(vector_bytes) ((vector_bytes) > 16)

/* The columns in a tile. */
static inline int rt_panel_width(const rt_target *target) {
  return RT_TILE_VECTORS(rt_vector_registers(target->isa)) * rt_lanes(target);
}

void rt_plan_contraction(rt_contract_plan *plan, const rt_contraction *problem,
                         const rt_target *target);

/* Where an operand has the elements [first, first + count) of the nested loops. */
void rt_axes_offsets(const rt_axes *axes, int operand, int64_t first, int64_t count,
                     int64_t *offsets);

#endif
