/* The routine rt_find_owners: from the i32 ends of some rows, which do not fall, the i32 row of
 * each of the first `size` places. A place after the last row gets the number of rows. Ends that do
 * fall give some rising numbers of rows. */
#ifndef RUNTIME_OWNERS_H
#define RUNTIME_OWNERS_H

#include "runtime/routine.h"

typedef struct {
  int64_t rows, size; /* both are below 2^31 */
  int64_t threads;
} rt_owners_plan;

#endif
