/* Tasks: the work of computing one stored value, and what a dry run has learnt about it. */
#ifndef FUSE_TASK_H
#define FUSE_TASK_H

#include "fuse/plan.h"

/* Sets of a domain's axes are bit masks. */
static inline uint64_t fuse_axis_bit(int axis) { return (uint64_t)1 << axis; }
static inline uint64_t fuse_axes_below(int count) { return fuse_axis_bit(count) - 1; }

/* The points that a task visits. Axes of size 1 are left out. A kernel takes the first few axes as
 * its rows: with two of 4 x 5 x 6, it has 20 rows of 6 points. */
typedef struct {
  ir_dims sizes;
  ir_dims coordinates; /* which coordinate of a fuse_point each axis gives */
  uint64_t reduced;    /* the axes along which many points write one element */
  uint64_t sliding;    /* those of them whose counter is added to another axis's, as in x[i + w] */
} fuse_domain;

/* At index i of its first axis, a task touches the elements from stride * i + low to stride * i +
 * high. They count round the end of the value, so that a roll keeps them near. The stride is
 * negative if no such rule holds. */
typedef struct {
  int64_t stride, low, high;
} fuse_span;

/* How a task reads or writes one stored value. */
typedef struct {
  const ir_value *value;
  /* Bit k: with the first k axes as rows, row i of the task touches only row i of the value. */
  uint64_t by_rows;
  bool pointwise; /* point i touches only element i */
  int64_t start;  /* the first element that it may touch; it may be negative beside a pad */
  fuse_span span;
} fuse_access;

/* A position on an axis at which a pad or a concatenation changes source. A loop that is cut there
 * needs no test on either side. */
typedef struct {
  int axis;
  int64_t at;
  bool major; /* much work hangs on the test */
} fuse_cut;

/* An access that is contiguous along one axis, and has a longer stride along some others. */
typedef struct {
  int axis;
  uint64_t strided;
  int cost;  /* its part of `scattered` on each of those */
  int bytes; /* of an element */
  bool writes;
} fuse_crossing;

typedef enum {
  FUSE_MAP,     /* computes each element of a value */
  FUSE_UPDATE,  /* a dynamic_update_slice, in place */
  FUSE_REDUCE,  /* a reduction too long to unroll */
  FUSE_SCAN,    /* a cumulative reduce_window */
  FUSE_SCATTER, /* in place */
} fuse_task_kind;

struct fuse_task {
  fuse_task_kind kind;
  const ir_op *op;
  ir_value *const *out;
  int out_count;
  fuse_domain domain;
  bool ordered;  /* it must take its reduced axes in order */
  bool is_tiled; /* a product that shares its stage with no other task (machine.h) */

  BASE_LIST(fuse_access) reads;
  fuse_access write;
  BASE_LIST(fuse_cut) cuts;
  BASE_LIST(fuse_crossing) crossings;
  uint64_t tangled;     /* as in fuse_probe */
  uint64_t row_splits;  /* bit k: the first k axes may be a kernel's rows */
  uint64_t unmergeable; /* the axes that cannot share a loop with the next one */
  uint64_t streamed;    /* the axes along which some access is contiguous */
  uint64_t phased; /* the axes that an index divides, so that vectors should start at multiples */
  int scattered[BASE_MAX_RANK];    /* for each axis, the cost of the accesses that are not */
  int cost, wide_cost, operations; /* of one point, as in fuse_probe */

  fuse_stage *stage; /* set by schedule.c */
  bool in_place;     /* it overwrites what its kernel reads; for a map, buffers.c sets this */
};

/* Whether the op is a task of its own kind, and never part of another's. */
bool fuse_is_task(const fuse_machine *machine, const ir_op *op);
/* The task of such an op, or the one that computes `value` of any other. */
fuse_task *fuse_task_new(const fuse_plan *plan, const ir_op *op, ir_value *const *value);

static inline bool fuse_task_overwrites(const fuse_task *task) {
  return task->kind == FUSE_UPDATE || task->kind == FUSE_SCATTER;
}

/* The number of leading axes that make this many rows, or 0. */
int fuse_row_axes(const fuse_domain *domain, int64_t rows);

#endif
