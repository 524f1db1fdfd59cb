#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ALLOCATIONS = 1 << 18 };

/* Numbers are used in turn, so that a stale address stays wrong for a long time. */
static allocation allocations[MOST_ALLOCATIONS];
static size_t newest;

void memory_scramble(char *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) bytes[i] = (char)(UNDEFINED >> i % 8 * 8);
}

cuda_pointer memory_allocate(size_t bytes, cuda_context context) {
  for (size_t tries = 0; allocations[newest = (newest + 1) % MOST_ALLOCATIONS].bytes; tries++)
    if (tries == MOST_ALLOCATIONS) base_throw_no_memory();
  char *block = malloc(bytes);
  if (!block) base_throw_no_memory();
  memory_scramble(block, bytes);
  allocations[newest] = (allocation){block, bytes, context, NULL, 2};
  return (newest + FIRST_ALLOCATION) << OFFSET_BITS;
}

allocation *memory_find(cuda_pointer address) {
  const uint64_t number = (address >> OFFSET_BITS) - FIRST_ALLOCATION;
  if (number >= MOST_ALLOCATIONS) return NULL;
  return memory_offset(address) < allocations[number].size ? &allocations[number] : NULL;
}

void memory_free(cuda_pointer address) {
  allocation *a = memory_find(address);
  free(a->bytes);
  free(a->histories);
  *a = (allocation){0};
}

void *memory_at(cuda_pointer address, size_t bytes) {
  const allocation *a = memory_find(address);
  if (!a || bytes > a->size - memory_offset(address))
    base_throw(BASE_DEVICE, BASE_NOWHERE, "%zu bytes at %#" PRIx64 " are outside every allocation",
               bytes, address);
  return a->bytes + memory_offset(address);
}
