/* The plan of a program: which code runs when, and where each array lies. It names no machine; a
 * back end describes its own (machine.h), and turns the plan into code.
 *
 *   stored value  an array that exists as the program runs. Any other value is computed, an
 *                 element at a time, inside the code of whatever reads it.
 *   task          the work of computing one stored value. Its domain is the grid of points that
 *                 it visits.
 *   stage         tasks of one domain that share a loop nest
 *   kernel        one piece of generated, fused code: a stage, or several stages that take turns
 *                 on each band of rows
 *   routine       a precompiled function, such as a matrix product
 *   step          a kernel, a call, a check, arithmetic on tiny values, a loop or a branch
 *   driver        the code that runs the steps in order
 *   place         where a stored value lies: in registers, in one band of a kernel's scratch, or
 *                 in a buffer
 *   buffer        memory for a whole array: an argument, a result, a constant, or a part of the
 *                 workspace, which is the one block that a call gets for all its temporaries
 *
 * The passes fill it in turn, and print.c shows it after any of them:
 *
 *   stored.c     which values are stored                                 this header
 *   schedule.c   a task for each, the kernels, and the order of steps    task.h, schedule.h
 *   buffers.c    a buffer for each value that leaves its kernel          buffers.h
 *   workspace.c  where in the workspace each buffer lies                 buffers.h */
#ifndef FUSE_PLAN_H
#define FUSE_PLAN_H

#include "fuse/machine.h"

typedef struct fuse_task fuse_task;
typedef struct fuse_stage fuse_stage;
typedef struct fuse_step fuse_step;
typedef struct fuse_sequence fuse_sequence;
typedef struct fuse_buffer fuse_buffer;

/* What is known of a value. */
typedef struct {
  const ir_value *storage; /* the value that it is a reshape of, or itself */
  bool stored;
  bool starts_blank; /* the result of a loop or an update, whose first value is never read */
  fuse_task *task;
  bool leaves_stage;  /* a later stage of its own kernel reads it */
  bool leaves_kernel; /* another step reads it, or it is a result */
  fuse_buffer *buffer;
} fuse_value;

/* An operand of a routine, which reads a stored value through slices and transposes. */
typedef struct {
  const ir_value *base;
  ir_dims strides;
} fuse_view;

/* Start with the first three fields. */
typedef struct fuse_plan {
  base_arena *arena;
  const fuse_machine *machine;
  const ir_func *func;
  int64_t copies;      /* that run side by side, a thread each; 0 for a whole program */
  fuse_value *values;  /* by id */
  base_map views;      /* for an op that a routine runs, a fuse_view for each operand */
  fuse_sequence *main; /* NULL until the steps are scheduled */
  BASE_LIST(fuse_step *) all_steps;
  BASE_LIST(fuse_buffer *) buffers;
  bool has_buffers, is_packed;
  int64_t work_bytes;
} fuse_plan;

static inline fuse_value *fuse_about(const fuse_plan *plan, const ir_value *v) {
  return &plan->values[v->id];
}
static inline const ir_value *fuse_storage(const fuse_plan *plan, const ir_value *v) {
  return fuse_about(plan, v)->storage;
}
static inline bool fuse_is_splat(const ir_value *v) {
  return v->op && v->op->code == IR_CONSTANT && v->op->constant->splat;
}
/* Whether a reader loads the value. A splat is stored only for a reader that must have memory. */
static inline bool fuse_is_loaded(const fuse_plan *plan, const ir_value *v) {
  return fuse_about(plan, v)->stored && !fuse_is_splat(v);
}
/* Whether the operand is the first value of an array that starts blank. */
static inline bool fuse_ignores(const fuse_plan *plan, const ir_op *op, int operand) {
  return operand < op->out_count && fuse_about(plan, op->out[operand])->starts_blank;
}

/* The first pass. It counts the function's uses, and nothing may change the function afterwards. */
void fuse_choose_stored(fuse_plan *plan);
/* Its parts. The first sets `starts_blank`; the second gives the operand as a view, of itself if
 * need be. */
void fuse_find_blanks(fuse_plan *plan, const ir_block *block);
fuse_view fuse_view_of(const fuse_plan *plan, const ir_op *op, int operand);
/* The position in `base` of the first element of such a view, if that is fixed. */
int64_t fuse_view_offset(const fuse_plan *plan, const ir_value *view, const ir_value *base);

/* Adds a back end's own choices to the line of a step, or of a stage if one is given. */
typedef void fuse_remark(base_text *out, const void *context, const fuse_step *step,
                         const fuse_stage *stage);

/* Appends all that has been decided so far. `numbers` has the N of each value's %N, by id. */
void fuse_print(base_text *out, const fuse_plan *plan, const int *numbers, fuse_remark *remark,
                const void *context);
/* Throws if the plan so far would read a value that is not there, or overwrite one that is still
 * needed. */
void fuse_verify(const fuse_plan *plan);

#endif
