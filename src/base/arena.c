/* Arenas as chains of chunks, what they own, and each thread's temporary ones. */
#include "base/arena.h"

#include "base/no_room.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Chunks grow from a page, so a small arena is cheap and a large one wastes little. Not measured.
 */
enum { GRAIN = 16, FIRST_CHUNK = 4 << 10, LARGEST_CHUNK = 1 << 20 };

typedef struct base_chunk {
  struct base_chunk *older;
  _Alignas(GRAIN) char bytes[];
} base_chunk;

typedef struct base_cleanup {
  struct base_cleanup *older;
  void (*release)(void *);
  void *object;
} base_cleanup;

static char *add_chunk(base_arena *arena, size_t bytes) {
  base_chunk *chunk = base_alloc_zeroed(1, sizeof *chunk + bytes);
  if (!chunk) return NULL;
  chunk->older = arena->chunks;
  arena->chunks = chunk;
  return chunk->bytes;
}

static void *try_alloc(base_arena *arena, size_t bytes) {
  bytes = bytes ? (bytes + GRAIN - 1) / GRAIN * GRAIN : GRAIN;
  if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
    size_t chunk_bytes = base_min(base_max(2 * arena->chunk_bytes, FIRST_CHUNK), LARGEST_CHUNK);
    if (bytes > chunk_bytes / 2) return add_chunk(arena, bytes);
    char *fresh = add_chunk(arena, chunk_bytes);
    if (!fresh) return NULL;
    arena->chunk_bytes = chunk_bytes;
    arena->next = fresh;
    arena->end = fresh + chunk_bytes;
  }
  arena->next += bytes;
  return arena->next - bytes;
}

void *base_arena_alloc(base_arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) base_throw_no_memory();
  void *block = try_alloc(arena, bytes);
  if (!block) base_throw_no_room(BASE_NOWHERE, "a table of the compiler", bytes);
  return block;
}

void *base_arena_copy(base_arena *arena, const void *items, size_t count, size_t size) {
  void *copy = base_arena_alloc(arena, count, size);
  if (count) memcpy(copy, items, count * size);
  return copy;
}

char *base_arena_format(base_arena *arena, const char *format, ...) {
  va_list args;
  va_start(args, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
  va_end(args);
  char *string = base_arena_alloc(arena, size, 1);
  va_start(args, format);
  vsnprintf(string, size, format, args);
  va_end(args);
  return string;
}

void base_arena_own(base_arena *arena, void (*release)(void *object), void *object) {
  base_cleanup *cleanup = try_alloc(arena, sizeof *cleanup);
  if (!cleanup) {
    release(object);
    base_throw_no_memory();
  }
  *cleanup = (base_cleanup){arena->cleanups, release, object};
  arena->cleanups = cleanup;
}

static void release_blob(void *blob) { base_blob_release(blob); }

base_blob *base_arena_own_blob(base_arena *arena, base_blob *blob) {
  if (!blob) base_throw_no_memory();
  base_arena_own(arena, release_blob, blob);
  return blob;
}

void base_arena_free(base_arena *arena) {
  for (base_cleanup *c = arena->cleanups; c; c = c->older) c->release(c->object);
  for (base_chunk *chunk = arena->chunks, *older; chunk; chunk = older) {
    older = chunk->older;
    base_free(chunk);
  }
  *arena = (base_arena){0};
}

typedef struct temp {
  base_arena arena; /* first, so that the arena's address is the temp's */
  struct temp *older;
  uint64_t serial;
} temp;

static _Thread_local temp *newest_temp __attribute__((tls_model("initial-exec")));
static _Thread_local uint64_t temps_opened __attribute__((tls_model("initial-exec")));

base_arena *base_temp_open(void) {
  temp *t = base_alloc(sizeof *t);
  if (!t) base_throw_no_memory();
  *t = (temp){.older = newest_temp, .serial = ++temps_opened};
  newest_temp = t;
  return &t->arena;
}

void base_temp_close(base_arena *arena) {
  temp *t = (temp *)arena, **link = &newest_temp;
  while (*link != t) link = &(*link)->older;
  *link = t->older;
  base_arena_free(arena);
  base_free(t);
}

uint64_t base_temp_mark(void) { return temps_opened; }

void base_temp_close_since(uint64_t mark) {
  while (newest_temp && newest_temp->serial > mark) base_temp_close(&newest_temp->arena);
}

void *base_list_grow(base_arena *arena, const void *items, int *capacity, size_t size) {
  if (*capacity > INT_MAX / 2) base_throw_no_memory();
  int grown = *capacity ? 2 * *capacity : 4;
  void *moved = base_arena_alloc(arena, grown, size);
  if (*capacity) memcpy(moved, items, *capacity * size);
  *capacity = grown;
  return moved;
}

static void text_reserve(base_text *text, size_t more) {
  if (more < text->capacity - text->len) return;
  size_t capacity = base_max(2 * text->capacity, text->len + more + 256);
  char *moved = base_arena_alloc(text->arena, capacity, 1);
  if (text->len) memcpy(moved, text->at, text->len);
  text->at = moved;
  text->capacity = capacity;
}

void base_text_append(base_text *text, const char *bytes, size_t count) {
  text_reserve(text, count);
  if (count) memcpy(text->at + text->len, bytes, count);
  text->len += count;
  text->at[text->len] = '\0';
}

void base_text_put(base_text *text, const char *string) {
  base_text_append(text, string, strlen(string));
}

void base_text_format(base_text *text, const char *format, ...) {
  for (size_t needed = 64;;) {
    text_reserve(text, needed);
    va_list args;
    va_start(args, format);
    needed = (size_t)vsnprintf(text->at + text->len, text->capacity - text->len, format, args);
    va_end(args);
    if (needed < text->capacity - text->len) {
      text->len += needed;
      return;
    }
  }
}
