/* Taking a sandbox's memory back to a snapshot.
 *
 * A block that has been freed cannot be put back where it was, since malloc has other uses for it.
 * It gets a stand-in instead: new memory with what the snapshot has of it, and zeros for the rest.
 * The pointers that led to the block are made to lead there. */
#include "trace/host/piece.h"

#include <sys/mman.h>

TRACE_PEEKS void trace_snapshot_restore(const trace_snapshot *s, const void *floor,
                                        bool with_heap) {
  const trace_changes changes = trace_snapshot_compare(s);
  for (int i = 0; i < s->pieces.len; i++) {
    const piece *p = &s->pieces.at[i];
    if (changes.freed[i] || (p->in_heap && !with_heap) ||
        trace_is_dead_stack((uintptr_t)floor, p->extent.begin))
      continue;
    volatile uint8_t *memory = trace_memory_at(p->at);
    const uint8_t *copy = (uint8_t *)p->copy;
    /* A piece's ends are guesses, and half of an old pointer would lead nowhere. */
    const size_t first = (p->extent.begin - p->at) / sizeof(void *) * sizeof(void *);
    const size_t end = (size_t)base_round_up((int64_t)(p->extent.end - p->at), sizeof(void *));
    for (size_t k = first; k < end; k++)
      if (memory[k] != copy[k]) memory[k] = copy[k];
  }
}

typedef struct {
  trace_extent block;
  char *memory;
} stand_in;

typedef BASE_LIST(stand_in) stand_ins;

/* Where the address is now. */
static char *moved(const stand_ins *all, uintptr_t address) {
  for (const stand_in *one = all->at; one < all->at + all->len; one++)
    if (trace_within(one->block, address)) return one->memory + (address - one->block.begin);
  return trace_memory_at(address);
}

static bool has_moved(const stand_ins *all, uintptr_t address) {
  return moved(all, address) != trace_memory_at(address);
}

/* The function may read on past the piece. Pages that it does not touch cost nothing. */
static void add_stand_in(base_arena *arena, stand_ins *all, const piece *p) {
  enum { SPARE_BYTES = 1 << 30 };
  if (has_moved(all, p->extent.begin)) return;
  void *memory = mmap(NULL, p->block_size + SPARE_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory != MAP_FAILED) BASE_PUSH(arena, all, ((stand_in){block_of(p), memory}));
}

TRACE_PEEKS static void redirect(const stand_ins *all, const path *link, bool even_null) {
  char *volatile *pointer = (char **)moved(all, link->at);
  const bool dangles = (uintptr_t)*pointer == link->target && !link->was_changed;
  if (dangles || (even_null && !*pointer)) *pointer = moved(all, link->target);
}

void trace_snapshot_revive(const trace_snapshot *s, const trace_changes *changes, bool even_null) {
  base_arena *temp = base_temp_open();
  stand_ins all = {0};
  for (int blocks = 1; blocks >= 0; blocks--) /* first, since they hold other pieces */
    for (int i = 0; i < s->pieces.len; i++)
      if (changes->freed[i] && (s->pieces.at[i].block_size != 0) == blocks)
        add_stand_in(temp, &all, &s->pieces.at[i]);
  for (const piece *p = s->pieces.at; p < s->pieces.at + s->pieces.len; p++)
    if (has_moved(&all, p->extent.begin))
      memcpy(moved(&all, p->extent.begin), (char *)p->copy + (p->extent.begin - p->at),
             p->extent.end - p->extent.begin);
  for (const path *link = s->paths.at; link < s->paths.at + s->paths.len; link++)
    if (has_moved(&all, link->target)) redirect(&all, link, even_null);
  base_temp_close(temp);
}
