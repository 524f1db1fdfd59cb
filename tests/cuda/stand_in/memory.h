/* Device memory, and the record of who touched it.
 *
 * An address is the number of its allocation, followed by 40 bits of offset. So the host cannot
 * read through one, and no overrun lands in a neighbour. The functions throw on a bad address. */
#ifndef STAND_IN_MEMORY_H
#define STAND_IN_MEMORY_H

#include "ptx.h"

/* What fresh memory holds, and what an instruction gives where its result is not defined. It is a
 * NaN in each width, and a wild index. */
#define UNDEFINED 0xfffbfffbfffbfffbu

enum { OFFSET_BITS = 40, SHARED_WINDOW = 1, LOCAL_WINDOW = 2, FIRST_ALLOCATION = 256 };

/* One access, for finding races (race.c). */
typedef struct {
  uint32_t time;
  uint32_t thread : 31, is_strong : 1; /* its number in the grid; an atomic or volatile access */
} touch;

typedef struct {
  touch write, reads[2];
} history;

typedef struct {
  char *bytes;
  size_t size;
  cuda_context context;
  history *histories; /* one for each 4 bytes, until a narrower access needs one for each byte */
  int shift;
} allocation;

cuda_pointer memory_allocate(size_t bytes, cuda_context context);
void memory_free(cuda_pointer address);
/* The allocation that has the address, or NULL. */
allocation *memory_find(cuda_pointer address);
void *memory_at(cuda_pointer address, size_t bytes);
void memory_scramble(char *bytes, size_t count);

static inline uint64_t memory_offset(cuda_pointer address) {
  return address & (((uint64_t)1 << OFFSET_BITS) - 1);
}

/* Where a space lies among generic addresses. */
static inline uint64_t memory_window(ptx_space space) {
  return (uint64_t)(space == SHARED  ? SHARED_WINDOW
                    : space == LOCAL ? LOCAL_WINDOW
                                     : 0)
         << OFFSET_BITS;
}

#endif
