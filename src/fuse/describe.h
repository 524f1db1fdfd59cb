/* The row of a profile for one step, or for several that run as one. */
#ifndef FUSE_DESCRIBE_H
#define FUSE_DESCRIBE_H

#include "fuse/schedule.h"
#include "profile/profile.h"

/* Start with the first two fields. The row's kind and shapes are those of the last step added. */
typedef struct {
  profile_log *profile;
  const fuse_plan *plan;
  profile_row row;
  BASE_LIST(profile_op) ops;
} fuse_description;

/* Adds a kernel, a call, or a loop as a whole. The back end counts a routine's operations. */
void fuse_describe_step(fuse_description *whole, const fuse_step *step);
/* Adds the kernels of a loop's body, with the bytes and operations of all its trips if those are
 * known. */
void fuse_describe_trips(fuse_description *d, const fuse_step *loop);
/* Returns the number of the row. */
int fuse_add_row(fuse_description *d, const char *name);

#endif
