/* Parts of an array, for those that are too large to hold whole. */
#ifndef IO_BOX_H
#define IO_BOX_H

#include "io/io.h"

/* A range along each axis. */
typedef struct io_box {
  int rank;
  int64_t start[BASE_MAX_RANK], shape[BASE_MAX_RANK];
} io_box;

int64_t io_box_count(const io_box *box);
/* Returns whether they have any element in common. */
bool io_intersect(const io_box *a, const io_box *b, io_box *common);
/* The position of the first element of `part` among those of `box`. */
int64_t io_box_offset(const io_box *box, const io_box *part);
/* Each of `to` and `from` holds its box, row-major. This copies what the boxes have in common. */
void io_copy_common(int element_bytes, void *to, const io_box *to_box, const void *from,
                    const io_box *from_box);

/* An array is cut into slabs: boxes of at most IO_SLAB_BYTES that follow each other in row-major
 * order. What a slab has in common with any box is one run of that box's elements. `slab` starts
 * with the rank -1, and this returns false after the last. */
enum { IO_SLAB_BYTES = 1 << 20 };
bool io_next_slab(const base_tensor *whole, io_box *slab);

/* Gives an array that is being saved, a slab at a time and perhaps twice. It may throw. */
struct io_source {
  void (*fill)(const io_source *self, const io_box *slab, void *out);
};

/* io_read, for one box, or with NULL for all. It holds no more than a slab besides, unless the file
 * is column-major. */
bool io_read_box(const io_archive *archive, const io_array *array, const io_box *box, void *out,
                 base_error *error);

#endif
