/* The routine rt_find_true: from a vector of bools, the i32 positions of its first `size` true
 * elements, and `missing` for any that it lacks. */
#ifndef RUNTIME_FIND_H
#define RUNTIME_FIND_H

#include "runtime/routine.h"

typedef struct {
  int64_t length, size; /* the length is below 2^31 */
  int64_t missing, threads;
} rt_find_plan;

#endif
