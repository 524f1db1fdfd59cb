/* A GPU, as fusion sees it. */
#ifndef CUDA_COMPILER_MACHINE_H
#define CUDA_COMPILER_MACHINE_H

#include "fuse/machine.h"

/* What the layouts and placements assume of a card. Tests give others, so that small programs take
 * the ways of large ones. */
typedef struct cuda_card {
  int threads;          /* that run at once */
  double launch_time;   /* of a kernel in a graph, in nanoseconds; with 0, no kernel is resident */
  int most_graph_steps; /* of a loop that is written out */
} cuda_card;

extern const cuda_card cuda_usual_card;

/* A loop over elements runs in one thread, at a third of a CPU's clock, with no overlap of its
 * instructions and a slower cache. Array code takes the whole card. */
enum { CUDA_SCALAR_SLOWDOWN = 64 };

/* One description serves every card. */
extern const fuse_machine cuda_fuse_machine;

static inline bool cuda_is_tiny(const ir_value *v) { return fuse_is_tiny(&cuda_fuse_machine, v); }

#endif
