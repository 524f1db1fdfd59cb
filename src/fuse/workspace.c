/* Packs the buffers of temporaries into one workspace, so that a call allocates nothing.
 *
 * Buffers may share memory if they are never in use at the same tick of the plan's clock. A sweep
 * over time keeps a list of the gaps. A buffer that is born takes the start of the smallest gap
 * that holds it, and one that dies becomes a gap, joined with its neighbours:
 *
 *   A  ticks 1 to 2, 640 bytes    at 0
 *   B  ticks 2 to 3, 320 bytes    at 640, since A is still being read at tick 2
 *   C  ticks 3 to 4, 512 bytes    at 0, in the gap that A has left
 *
 * The workspace is the highest end, 960 bytes. Finding the least is NP-hard; this takes one pass.
 */
#include "fuse/buffers.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  base_arena *arena;
  const fuse_machine *machine;
  BASE_LIST(fuse_gap) gaps; /* in rising order; the last has no end */
  int64_t peak;
} workspace;

static int64_t padded_bytes(const workspace *w, const fuse_buffer *buffer) {
  int64_t bytes = base_round_up(buffer->bytes, BASE_ALIGN);
  return bytes % w->machine->alias_bytes ? bytes : bytes + w->machine->stagger_bytes;
}

static void remove_gap(workspace *w, int index) {
  memmove(&w->gaps.at[index], &w->gaps.at[index + 1], (--w->gaps.len - index) * sizeof(fuse_gap));
}

static void take(workspace *w, fuse_buffer *buffer) {
  int64_t bytes = padded_bytes(w, buffer);
  fuse_gap *best = &w->gaps.at[w->gaps.len - 1];
  if (bytes >= best->end - best->start) base_throw_no_memory();
  for (fuse_gap *g = w->gaps.at; g < w->gaps.at + w->gaps.len; g++)
    if (g->end - g->start >= bytes && g->end - g->start < best->end - best->start) best = g;
  buffer->offset = best->start;
  best->start += bytes;
  w->peak = base_max(w->peak, buffer->offset + base_round_up(buffer->bytes, BASE_ALIGN));
  if (best->start == best->end) remove_gap(w, (int)(best - w->gaps.at));
}

static void give_back(workspace *w, const fuse_buffer *buffer) {
  fuse_gap freed = {buffer->offset, buffer->offset + padded_bytes(w, buffer)};
  BASE_PUSH(w->arena, &w->gaps, freed);
  fuse_gap *gaps = w->gaps.at;
  int at = w->gaps.len - 1;
  for (; at > 0 && gaps[at - 1].start > freed.start; at--) gaps[at] = gaps[at - 1];
  gaps[at] = freed;
  for (int i = at; i >= at - 1 && i >= 0; i--) {
    if (gaps[i].end != gaps[i + 1].start) continue;
    gaps[i].end = gaps[i + 1].end;
    remove_gap(w, i + 1);
  }
}

typedef struct {
  int64_t time; /* at one tick, buffers are born before any dies */
  int order;
  fuse_buffer *buffer;
} event;

static int by_time(const void *left, const void *right) {
  const event *a = left, *b = right;
  if (a->time != b->time) return a->time < b->time ? -1 : 1;
  if (a->buffer->bytes != b->buffer->bytes) return a->buffer->bytes > b->buffer->bytes ? -1 : 1;
  return a->order - b->order;
}

void fuse_pack_workspace(fuse_plan *plan) {
  event *events = BASE_NEW(plan->arena, event, 2 * (size_t)plan->buffers.len);
  size_t count = 0;
  for (int i = 0; i < plan->buffers.len; i++) {
    fuse_buffer *buffer = plan->buffers.at[i];
    if (buffer->kind != FUSE_IN_WORKSPACE || !buffer->bytes) continue;
    if (buffer->bytes > INT64_MAX / 4) base_throw_no_memory();
    events[count++] = (event){2 * (int64_t)buffer->born, i, buffer};
    events[count++] = (event){2 * (int64_t)buffer->last_used + 1, i, buffer};
  }
  qsort(events, count, sizeof *events, by_time);
  workspace w = {plan->arena, .machine = plan->machine};
  BASE_PUSH(w.arena, &w.gaps, (fuse_gap){0, INT64_MAX / 2});
  for (size_t i = 0; i < count; i++) {
    if (events[i].time % 2)
      give_back(&w, events[i].buffer);
    else
      take(&w, events[i].buffer);
  }
  plan->work_bytes = w.peak;
  plan->is_packed = true;
}

fuse_gap fuse_next_gap(const fuse_plan *plan, const fuse_step *step, int64_t offset) {
  const int tick = step->memory->tick;
  for (;;) {
    const fuse_buffer *next = NULL;
    for (int i = 0; i < plan->buffers.len; i++) {
      const fuse_buffer *b = plan->buffers.at[i];
      if (b->kind == FUSE_IN_WORKSPACE && b->bytes && b->born <= tick && tick <= b->last_used &&
          b->offset + b->bytes > offset && (!next || b->offset < next->offset))
        next = b;
    }
    if (!next || next->offset > offset)
      return (fuse_gap){offset, next ? next->offset : (int64_t)plan->work_bytes};
    offset = next->offset + next->bytes;
  }
}
