#include "runtime/idle.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_PARTS = 8 };

static _Thread_local struct { char *start, *end; } parts[MOST_PARTS];
static _Thread_local int count;

void rt_note_idle(void *memory, int64_t bytes) {
  if (count == MOST_PARTS) return;
  parts[count].start = memory;
  parts[count++].end = (char *)memory + bytes;
}

void rt_forget_idle(void) { count = 0; }

void rt_release_idle(void) {
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  for (int i = 0; i < count; i++) {
    char *start = parts[i].start + -(uintptr_t)parts[i].start % page;
    const char *end = parts[i].end - (uintptr_t)parts[i].end % page;
    if (start < end) madvise(start, end - start, MADV_DONTNEED);
  }
  malloc_trim(0);
}
