/* The heap. Every allocation of the library comes through here, so that tests can count
 * allocations and make any one of them fail. All return NULL on failure. */
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include "base/integer.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BASE_ALIGN = 64 }; /* a cache line, and the widest vector */

void *base_alloc(size_t bytes);
void *base_alloc_zeroed(size_t count, size_t size);
void *base_alloc_aligned(size_t bytes); /* to BASE_ALIGN */
void *base_realloc(void *block, size_t bytes);
void base_free(void *block);

/* For tests: if set, it is asked before each allocation, which fails when it returns false. */
extern bool (*_Atomic base_alloc_permit)(void);

/* Shared bytes that never change once filled: a constant's data outlives the module it came in. */
typedef struct {
  atomic_int references;
  size_t bytes;
  void *data; /* aligned to BASE_ALIGN */
} base_blob;

base_blob *base_blob_new(size_t bytes);
base_blob *base_blob_retain(base_blob *blob);
void base_blob_release(base_blob *blob);

#endif
