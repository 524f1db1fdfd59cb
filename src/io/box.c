#include "io/box.h"

#include "base/alloc.h"

#include <string.h>

int64_t io_box_count(const io_box *box) {
  int64_t count = 1;
  for (int axis = 0; axis < box->rank; axis++) count *= box->shape[axis];
  return count;
}

bool io_intersect(const io_box *a, const io_box *b, io_box *common) {
  common->rank = a->rank;
  for (int axis = 0; axis < a->rank; axis++) {
    const int64_t end = base_min(a->start[axis] + a->shape[axis], b->start[axis] + b->shape[axis]);
    common->start[axis] = base_max(a->start[axis], b->start[axis]);
    common->shape[axis] = end - common->start[axis];
    if (common->shape[axis] <= 0) return false;
  }
  return true;
}

int64_t io_box_offset(const io_box *box, const io_box *part) {
  int64_t offset = 0;
  for (int axis = 0; axis < box->rank; axis++)
    offset = offset * box->shape[axis] + part->start[axis] - box->start[axis];
  return offset;
}

/* Moves `at` on by one along `axis`, and carries into the axes before it. */
static bool step_within(const io_box *limits, io_box *at, int axis) {
  for (; axis >= 0; axis--) {
    if (++at->start[axis] < limits->start[axis] + limits->shape[axis]) return true;
    at->start[axis] = limits->start[axis];
  }
  return false;
}

void io_copy_common(int element_bytes, void *to, const io_box *to_box, const void *from,
                    const io_box *from_box) {
  io_box common;
  if (!io_intersect(to_box, from_box, &common)) return;
  const size_t row_bytes = (common.rank ? common.shape[common.rank - 1] : 1) * element_bytes;
  io_box row = common;
  do
    memcpy((char *)to + io_box_offset(to_box, &row) * element_bytes,
           (const char *)from + io_box_offset(from_box, &row) * element_bytes, row_bytes);
  while (step_within(&common, &row, common.rank - 2));
}

/* A slab has one position along the first axes, a range along the next, and all of the rest. */
bool io_next_slab(const base_tensor *whole, io_box *slab) {
  io_box all = {.rank = whole->rank};
  for (int axis = 0; axis < all.rank; axis++) all.shape[axis] = whole->shape[axis];
  int cut = all.rank - 1;
  int64_t room = IO_SLAB_BYTES / base_dtype_bytes(whole->dtype);
  if (!io_box_count(&all)) return false;
  for (; cut > 0 && all.shape[cut] <= room; cut--) room /= all.shape[cut];
  if (slab->rank < 0) {
    *slab = all;
    for (int axis = 0; axis < cut; axis++) slab->shape[axis] = 1;
  } else {
    if (cut >= 0) slab->start[cut] += slab->shape[cut] - 1;
    if (!step_within(&all, slab, cut)) return false;
  }
  if (cut >= 0) slab->shape[cut] = base_min(room, all.shape[cut] - slab->start[cut]);
  return true;
}
