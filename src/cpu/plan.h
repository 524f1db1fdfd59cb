/* The plan of a program for a CPU: fusion's plan, and what this back end adds to each step. */
#ifndef CPU_PLAN_H
#define CPU_PLAN_H

#include "cpu/library/library.h"
#include "cpu/loops.h"
#include "cpu/scalar_loops.h"
#include "fuse/buffers.h"

/* The loop that takes `block` trips at once. If it lies outside the vector loop, they are rows that
 * are reduced side by side, each by one copy of the body. */
static inline int cpu_block_loop(const cpu_nest *nest) {
  return nest->loops.len - 1 - (nest->block > 1 && nest->vector_loop == nest->loops.len - 1);
}

/* Something that the driver passes to a kernel in its frame: a tiny value, or another's address. */
typedef struct {
  const ir_value *value;
  int64_t offset; /* in the frame */
  int64_t start;  /* the element whose address it is */
} cpu_argument;

/* How the driver calls a step's kernel, or else its routine. */
typedef struct {
  const char *body, *finish; /* function names; `finish` runs once after the chunks, or is NULL */
  BASE_LIST(cpu_argument) arguments;
  int64_t frame_bytes;
  int64_t width; /* the most threads for the groups of a `batch`; else 0 */
  cpu_library_call routine;
} cpu_call;

typedef struct {
  fuse_plan fused;
  cpu_machine machine;
  cpu_loops *loops;         /* by step id */
  cpu_call *calls;          /* likewise */
  cpu_scalar_step *scalars; /* likewise */
} cpu_plan;

#endif
