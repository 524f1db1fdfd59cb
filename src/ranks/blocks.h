/* Arrays of which each rank holds a block. Every rank makes each call, and all of them throw. */
#ifndef RANKS_BLOCKS_H
#define RANKS_BLOCKS_H

#include "io/box.h"
#include "ranks/ranks.h"

typedef struct {
  io_array whole;      /* its name and type; `data` is this rank's block */
  const io_box *boxes; /* by rank. Several ranks may have the same, and the first speaks for them */
} ranks_array;

/* Saves the whole arrays as io_save does. They pass through rank 0, a slab at a time. */
void ranks_save(int channel, const char *path, io_format format, int count,
                const ranks_array *arrays, bool durable);
/* The whole array on rank 0, in the arena, and NULL on the others. */
void *ranks_collect(base_arena *arena, int channel, const ranks_array *array);

/* Each rank's `bytes` bytes, in order of rank. `label` must be the same on all. */
void ranks_gather(int channel, uint32_t label, const void *own, int bytes, void *all);
/* Returns once every rank has come this far. */
void ranks_meet(int channel);

#endif
