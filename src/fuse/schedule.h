/* The schedule: tasks grouped into stages and kernels, and the steps of each block in order. */
#ifndef FUSE_SCHEDULE_H
#define FUSE_SCHEDULE_H

#include "fuse/task.h"

typedef struct fuse_kernel {
  BASE_LIST(fuse_stage *) stages;
  BASE_LIST(fuse_task *) tasks;
  ir_dims possible_rows; /* the numbers of rows into which all its tasks can be split */
  int64_t rows;          /* the one that was chosen; 0 for a single stage */
  bool in_driver;        /* a tiny update, which needs no function */
} fuse_kernel;

struct fuse_stage {
  fuse_kernel *kernel;
  int index;
  BASE_LIST(fuse_task *) tasks;
  int cost; /* of one point */
};

typedef enum {
  FUSE_REGISTERS, /* computes a tiny value */
  FUSE_KERNEL,
  FUSE_ROUTINE,
  FUSE_HOST,  /* a custom call, which goes back to the program that compiled it */
  FUSE_CHECK, /* of one number (ir/fault.h), which ends the program if it fails */
  FUSE_WHILE,
  FUSE_BRANCH
} fuse_step_kind;

struct fuse_step {
  fuse_step_kind kind;
  const ir_op *op;
  int id; /* its position in the plan's `all_steps`, for a back end's own tables */
  BASE_LIST(const ir_value *) reads; /* stored values; one that is read twice is there twice */
  BASE_LIST(const ir_value *) writes;
  fuse_kernel *kernel;
  fuse_sequence *regions; /* of a loop or a branch */
  int64_t repeats;        /* how often the loops around it run it, at a guess; 1 outside any */
  /* Of a tiny dynamic slice or update in a loop: the axes whose starts are in range here. */
  uint64_t safe_axes;
  struct fuse_step_memory *memory; /* set by buffers.c */
};

/* The steps of a block. */
struct fuse_sequence {
  const ir_block *block;
  BASE_LIST(fuse_step *) steps;
  struct fuse_copies *last_copies; /* set by buffers.c */
};

void fuse_schedule(fuse_plan *plan);

/* The most rows, up to `limit`, that a band can have, if the kernel and perhaps `another` task are
 * split into so many rows. */
int64_t fuse_band_rows(const fuse_machine *machine, const fuse_kernel *kernel,
                       const fuse_task *another, int64_t rows, int64_t limit);

static inline bool fuse_has_function(const fuse_step *step) {
  return step->kernel && !step->kernel->in_driver;
}

static inline bool fuse_is_read_by(const fuse_step *step, const ir_value *value) {
  for (int i = 0; i < step->reads.len; i++)
    if (step->reads.at[i] == value) return true;
  return false;
}

/* The task of this kernel that computes the value, or NULL. */
static inline const fuse_task *fuse_maker_in(const fuse_plan *plan, const fuse_kernel *kernel,
                                             const ir_value *v) {
  const fuse_task *maker = fuse_about(plan, v)->task;
  return maker && maker->stage->kernel == kernel ? maker : NULL;
}

/* Whether only a later stage of its own kernel reads the value, so that one band of it will do. */
static inline bool fuse_stays_in_band(const fuse_plan *plan, const ir_value *v) {
  const fuse_value *about = fuse_about(plan, v);
  return about->leaves_stage && !about->leaves_kernel && !fuse_is_tiny(plan->machine, v);
}

/* What a step reads, and then what it writes. */
static inline int fuse_touched_count(const fuse_step *step) {
  return step->reads.len + step->writes.len;
}
static inline const ir_value *fuse_touched(const fuse_step *step, int n) {
  return n < step->reads.len ? step->reads.at[n] : step->writes.at[n - step->reads.len];
}

#endif
