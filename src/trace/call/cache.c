/* The programs of eager mode, kept so that each is built and compiled once. */
#include "trace/call/cache.h"

#include "trace/call/code.h"
#include "trace/call/run.h"

#include <string.h>

/* The limit bounds the code that is kept when shapes keep changing. With twice as many buckets, a
 * look-up compares about one key. */
enum { BUCKETS = 2048, MOST_ENTRIES = 1024 };

typedef struct entry {
  struct entry *next;
  uint64_t hash;
  void *object;
  bool used; /* since the clock's hand last passed */
  size_t size;
  char key[];
} entry;

/* Under the lock. */
static entry *buckets[BUCKETS], *clock_face[MOST_ENTRIES];
static int hand;

void *trace_cache_find(const void *key, size_t size) {
  const uint64_t hash = base_hash_bytes(0, key, size);
  trace_lock();
  entry *e = buckets[hash % BUCKETS];
  while (e && (e->hash != hash || e->size != size || memcmp(e->key, key, size) != 0)) e = e->next;
  void *object = e ? trace_retain(e->object) : NULL;
  if (e) e->used = true;
  trace_unlock();
  return object ? trace_hold(object) : NULL;
}

/* Moves the hand to a free position, and returns the entry that had to go. */
static entry *make_room(void) {
  for (;; hand = (hand + 1) % MOST_ENTRIES) {
    entry *e = clock_face[hand];
    if (!e) return NULL;
    if (e->used) {
      e->used = false;
      continue;
    }
    entry **link = &buckets[e->hash % BUCKETS];
    while (*link != e) link = &(*link)->next;
    *link = e->next;
    return e;
  }
}

void trace_cache_store(const void *key, size_t size, void *object) {
  entry *e = base_alloc(sizeof *e + size);
  if (!e) base_throw_no_memory();
  *e = (entry){.hash = base_hash_bytes(0, key, size), .object = trace_retain(object), .size = size};
  memcpy(e->key, key, size);
  trace_lock();
  entry *dropped = make_room();
  clock_face[hand] = e;
  hand = (hand + 1) % MOST_ENTRIES;
  e->next = buckets[e->hash % BUCKETS];
  buckets[e->hash % BUCKETS] = e;
  trace_unlock();
  if (dropped) trace_release(dropped->object);
  base_free(dropped);
}

/* An op's key is longer. */
static uint64_t key_of(const trace_code *code, trace_code_use use) {
  return trace_hash_block(code->options.backend, code->func->body) << 1 | use;
}

trace_code *trace_cache_find_code(const trace_code *like, trace_code_use use) {
  const uint64_t key = key_of(like, use);
  trace_code *known = trace_cache_find(&key, sizeof key);
  base_loc where[2];
  return known && known->options.backend == like->options.backend &&
                 trace_same_code(known, like, where)
             ? known
             : NULL;
}

void trace_cache_store_code(trace_code *code, trace_code_use use) {
  const uint64_t key = key_of(code, use);
  trace_cache_store(&key, sizeof key, code);
}

trace_arrays trace_run_once(trace_program *program, trace_arrays operands,
                            const trace_arrays *outs) {
  trace_code *code = program->code;
  trace_interpret_if_small(code);
  trace_code *known = trace_cache_find_code(code, TRACE_FOR_CALLS);
  if (known) return trace_run(program, known, operands, outs);
  trace_borrow_blocks(code);
  trace_compile(code);
  trace_cache_store_code(code, TRACE_FOR_CALLS);
  return trace_run(program, code, operands, outs);
}
