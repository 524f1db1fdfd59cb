/* Arenas, and the growing lists and strings that live in them.
 *
 * Memory comes zeroed and is freed all at once. Running out of it throws (see error.h). */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/alloc.h"
#include "base/error.h"

/* A zeroed arena is empty and ready. */
typedef struct {
  struct base_chunk *chunks;
  struct base_cleanup *cleanups;
  char *next, *end;
  size_t chunk_bytes;
} base_arena;

void *base_arena_alloc(base_arena *arena, size_t count, size_t size);
void *base_arena_copy(base_arena *arena, const void *items, size_t count, size_t size);
char *base_arena_format(base_arena *arena, const char *format, ...) BASE_PRINTF(2);
/* Calls release(object) when the arena is freed, or at once if this call throws. */
void base_arena_own(base_arena *arena, void (*release)(void *object), void *object);
/* Takes over one reference to the blob. A NULL blob throws, as out of memory. */
base_blob *base_arena_own_blob(base_arena *arena, base_blob *blob);
void base_arena_free(base_arena *arena);

#define BASE_NEW(arena, type, count) ((type *)base_arena_alloc(arena, count, sizeof(type)))

/* An arena for one job's tables. The enclosing base_protect closes it if the job does not. */
base_arena *base_temp_open(void);
void base_temp_close(base_arena *arena);
uint64_t base_temp_mark(void);
void base_temp_close_since(uint64_t mark);

/* A growing list; zeroed, it is empty. Growing moves the items. */
#define BASE_LIST(type)                                                                            \
  struct {                                                                                         \
    __typeof__(type) *at;                                                                          \
    int len, capacity;                                                                             \
  }

#define BASE_PUSH(arena, list, ...)                                                                \
  do {                                                                                             \
    __typeof__(*(list)->at) pushed_ = __VA_ARGS__;                                                 \
    if ((list)->len == (list)->capacity)                                                           \
      (list)->at = base_list_grow(arena, (list)->at, &(list)->capacity, sizeof pushed_);           \
    (list)->at[(list)->len++] = pushed_;                                                           \
  } while (0)

void *base_list_grow(base_arena *arena, const void *items, int *capacity, size_t size);

/* A growing string, always terminated once written to. Start with {.arena = arena}. */
typedef struct {
  base_arena *arena;
  char *at;
  size_t len, capacity;
} base_text;

void base_text_append(base_text *text, const char *bytes, size_t count);
void base_text_put(base_text *text, const char *string);
void base_text_format(base_text *text, const char *format, ...) BASE_PRINTF(2);

#endif
