/* The heap, behind the hook that lets tests count allocations and fail them. */
#include "base/alloc.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

bool (*_Atomic base_alloc_permit)(void);

static bool permitted(size_t bytes) {
  bool (*permit)(void) = atomic_load_explicit(&base_alloc_permit, memory_order_relaxed);
  return bytes <= PTRDIFF_MAX / 2 && (!permit || permit());
}

void *base_alloc(size_t bytes) { return permitted(bytes) ? malloc(bytes ? bytes : 1) : NULL; }

void *base_alloc_zeroed(size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || !permitted(bytes)) return NULL;
  return calloc(bytes ? bytes : 1, 1);
}

void *base_alloc_aligned(size_t bytes) {
  /* Huge pages spare large arrays most of their page faults and TLB misses. */
  bool huge = bytes >= HUGE_PAGE;
  void *block;
  if (!permitted(bytes) || posix_memalign(&block, huge ? HUGE_PAGE : BASE_ALIGN, bytes ? bytes : 1))
    return NULL;
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void *base_realloc(void *block, size_t bytes) {
  return permitted(bytes) ? realloc(block, bytes ? bytes : 1) : NULL;
}

void base_free(void *block) { free(block); }

base_blob *base_blob_new(size_t bytes) {
  base_blob *blob = bytes <= PTRDIFF_MAX ? base_alloc(sizeof *blob + BASE_ALIGN + bytes) : NULL;
  if (!blob) return NULL;
  atomic_init(&blob->references, 1);
  blob->bytes = bytes;
  char *after = (char *)(blob + 1);
  blob->data = after + (BASE_ALIGN - (uintptr_t)after % BASE_ALIGN) % BASE_ALIGN;
  return blob;
}

base_blob *base_blob_retain(base_blob *blob) {
  atomic_fetch_add(&blob->references, 1);
  return blob;
}

void base_blob_release(base_blob *blob) {
  if (blob && atomic_fetch_sub(&blob->references, 1) == 1) base_free(blob);
}
