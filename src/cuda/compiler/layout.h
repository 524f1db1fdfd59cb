/* How a kernel's points are dealt to blocks and threads. layout.c explains the words. */
#ifndef CUDA_COMPILER_LAYOUT_H
#define CUDA_COMPILER_LAYOUT_H

#include "cuda/compiler/compiler.h"

enum {
  CUDA_MOST_THREADS = 512, /* of a block that we lay out, so that each may have 128 registers */
  CUDA_MOST_HELD = 16,     /* points of a line that a thread keeps in registers between stages */
  CUDA_MOST_TOTALS = 4,    /* that a team of several warps combines, through 8 KiB each at most */
};

typedef enum {
  CUDA_STREAMED, /* one stage; a thread loops over its share of a line */
  CUDA_HELD,     /* several stages; the line stays in its team's registers */
  CUDA_ORDERED,  /* a scan, or a reduction that must keep its order */
  CUDA_TILED,    /* a product, by tiles in shared memory (tiles.c); never resident */
} cuda_style;

typedef struct {
  cuda_style style;
  uint64_t along; /* the domain's axes that run along a line; not for CUDA_HELD */
  int fast_axis;  /* which neighbouring threads step along, or -1 for the last */
  int64_t lines, length;
  int lanes_across, lanes_along; /* of a vector; at least one of the two is 1 */
  int copies;                    /* of the body, in one trip of a thread */
  int team, apart;               /* threads to a line, and how far apart their numbers are */
  int64_t span, chunks;          /* a line is cut into chunks of so many vectors */
  int threads;
  int64_t blocks;
} cuda_layout;

/* With a `block` of 0 the kernel is a launch of its own. Otherwise one block of so many threads
 * takes the layout's blocks in turn. */
cuda_layout cuda_lay_out(const cuda_plan *plan, const fuse_kernel *kernel, int block);
/* Of the pass that combines the partial results of the first. */
cuda_layout cuda_lay_out_finish(const cuda_plan *plan, const cuda_layout *first, int block);

static inline bool cuda_has_totals(const fuse_task *task) {
  return task->kind == FUSE_REDUCE || task->kind == FUSE_SCAN;
}
/* Whether the kernel takes two passes. The first leaves a total for each chunk of each line. */
bool cuda_has_partials(const fuse_kernel *kernel, const cuda_layout *layout);
/* Where in the scratch those of a value lie; for NULL, the size of the scratch. */
int64_t cuda_partials_offset(const fuse_kernel *kernel, const cuda_layout *layout,
                             const ir_value *value);

int64_t cuda_power_of_two_from(int64_t number);
/* The power of two, from a warp to CUDA_MOST_THREADS, that has a thread for each if it can. */
int cuda_threads_for(int64_t points);
/* Of tasks of one domain: the axis along which most of their accesses are contiguous. */
int cuda_fast_axis(int count, const fuse_task *const *tasks);
/* The task's axes that run along a line. */
uint64_t cuda_axes_along(const fuse_task *task, const cuda_layout *layout);

#endif
