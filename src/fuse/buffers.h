/* Buffers: the memory of a plan's whole arrays, and the copies between them. */
#ifndef FUSE_BUFFERS_H
#define FUSE_BUFFERS_H

#include "fuse/schedule.h"

typedef enum {
  FUSE_IN_WORKSPACE,
  FUSE_IN_ARGUMENT,
  FUSE_IN_RESULT,
  FUSE_IN_CONSTANT,
  FUSE_IN_LOOP, /* a pointer that a loop carries, to one of the others */
} fuse_buffer_kind;

struct fuse_buffer {
  fuse_buffer_kind kind;
  int id;    /* its position in the plan's `buffers` */
  int index; /* of the argument or result */
  base_blob *constant;
  int64_t bytes, offset; /* the offset is in the workspace */
  int born, last_used;   /* by a clock that ticks at each step */

  /* These change as buffers.c walks the steps. */
  const ir_value *holder;     /* the value that is in it; NULL if it is free */
  const fuse_sequence *owner; /* which may overwrite it once its holder is dead */
  bool written, is_destination;
};

typedef struct {
  fuse_buffer *from, *to;
} fuse_copy;

typedef struct fuse_copies {
  fuse_copy *at;
  int len, capacity;
} fuse_copies;

/* The pointers through which a loop reaches one large value that it carries (see buffers.c). */
typedef struct {
  /* `current` points to the value: to `first` in the first trip, and then to what was `next`. If
   * `next` is `current`, the value is updated in place and the pointer never changes. */
  fuse_buffer *first, *current, *next;
  /* If a trip writes the value anew, it does so through `spare`, which points to `first_spare` in
   * the first trip, and then to what was `next_spare`. */
  fuse_buffer *spare, *first_spare, *next_spare;
  /* If `first` must not be written, this takes turns with `first_spare` in its stead. */
  fuse_buffer *second_spare;
} fuse_carry;

typedef struct fuse_step_memory {
  fuse_copies before, after;
  fuse_buffer *scratch; /* of a kernel or a routine; the back end sets its size */
  fuse_carry *carries;  /* one for each of a loop's operands */
  int tick;
} fuse_step_memory;

/* `result_aliases` is as in ir_backend_options. */
void fuse_assign_buffers(fuse_plan *plan, const int *result_aliases);
/* Sets the offsets, and the plan's `work_bytes`. Each step's scratch must have its size by now. */
void fuse_pack_workspace(fuse_plan *plan);

typedef struct {
  int64_t start, end;
} fuse_gap;

/* The first part of the packed workspace, from this offset on, that holds nothing during a step
 * that has no regions. It is empty if there is none. */
fuse_gap fuse_next_gap(const fuse_plan *plan, const fuse_step *step, int64_t offset);

#endif
