/* Rank 0 writes an ordinary file, so it is whole or absent as any other is, and any number of ranks
 * can read it. For each slab, it asks the ranks whose blocks reach into that slab for their parts.
 * They answer until it says that it has done. */
#include "ranks/blocks.h"

#include <stdio.h>
#include <string.h>

typedef union {
  base_exchange plan;
  char room[sizeof(base_exchange) + 2 * sizeof(base_message)];
} small_plan;

static void run(small_plan *p, int32_t *peers, void *first, void *second) {
  snprintf(p->plan.what, sizeof p->plan.what, "its part of saving or loading a file");
  ranks_check(ranks_exchange(&p->plan, (void *[]){peers, first, second}));
}

void ranks_gather(int channel, uint32_t label, const void *own, int bytes, void *all) {
  small_plan p = {{BASE_ALL_GATHER, channel, .in_count = 1, .out_count = 1}};
  p.plan.arrays[0] = (base_message){bytes, label};
  run(&p, NULL, (void *)own, all);
}

void ranks_meet(int channel) {
  run(&(small_plan){{BASE_FINISH, .channel = channel}}, NULL, NULL, NULL);
}

static void move(int channel, bool sends, int peer, const void *data, int64_t bytes) {
  small_plan p = {{BASE_MESSAGES, channel, .in_count = sends, .out_count = !sends}};
  p.plan.arrays[0] = (base_message){(int32_t)bytes, .signature = 1};
  run(&p, (int32_t[]){peer, 0}, (void *)data, NULL);
}

enum { DONE = -1 };

typedef struct {
  int array; /* or DONE */
  io_box part;
} request;

static void answer_requests(const base_ranks *ranks, const ranks_array *arrays) {
  for (request r; move(ranks->channel, false, 0, &r, sizeof r), r.array != DONE;) {
    const base_tensor *own = &arrays[r.array].whole.tensor;
    const int size = base_dtype_bytes(own->dtype);
    const int64_t offset = io_box_offset(&arrays[r.array].boxes[ranks->rank], &r.part);
    move(ranks->channel, true, 0, (char *)own->data + offset * size, io_box_count(&r.part) * size);
  }
}

static void release_others(const base_ranks *ranks) {
  for (int rank = 1; rank < ranks->size; rank++)
    move(ranks->channel, true, rank, &(request){.array = DONE}, sizeof(request));
}

typedef struct {
  io_source source;
  const base_ranks *ranks;
  const ranks_array *array;
  int index;
  void *buffer; /* of IO_SLAB_BYTES */
} collector;

static bool repeats_earlier(const io_box *boxes, int rank) {
  for (int other = 0; other < rank; other++)
    if (io_intersect(&boxes[other], &boxes[rank], &(io_box){0})) return true;
  return false;
}

static void collect_slab(const io_source *source, const io_box *slab, void *out) {
  const collector *c = (const collector *)source;
  const io_box *boxes = c->array->boxes;
  const int size = base_dtype_bytes(c->array->whole.tensor.dtype);
  io_copy_common(size, out, slab, c->array->whole.tensor.data, &boxes[0]);
  for (int rank = 1; rank < c->ranks->size; rank++) {
    request r = {.array = c->index};
    if (!io_intersect(slab, &boxes[rank], &r.part) || repeats_earlier(boxes, rank)) continue;
    move(c->ranks->channel, true, rank, &r, sizeof r);
    move(c->ranks->channel, false, rank, c->buffer, io_box_count(&r.part) * size);
    io_copy_common(size, out, slab, c->buffer, &r.part);
  }
}

void ranks_save(int channel, const char *path, io_format format, int count,
                const ranks_array *arrays, bool durable) {
  const base_ranks ranks = ranks_describe(channel);
  if (ranks.rank) {
    answer_requests(&ranks, arrays);
    return;
  }
  base_arena *temp = base_temp_open();
  io_array *entries = BASE_NEW(temp, io_array, count);
  collector *collectors = BASE_NEW(temp, collector, count);
  void *buffer = base_arena_alloc(temp, IO_SLAB_BYTES, 1);
  for (int i = 0; i < count; i++) {
    collectors[i] = (collector){{collect_slab}, &ranks, &arrays[i], i, buffer};
    entries[i] = arrays[i].whole;
    entries[i].source = &collectors[i].source;
  }
  base_error error = {0};
  if (!io_save(path, format, count, entries, durable, &error)) base_rethrow(&error);
  base_temp_close(temp);
  release_others(&ranks);
}

void *ranks_collect(base_arena *arena, int channel, const ranks_array *array) {
  const base_ranks ranks = ranks_describe(channel);
  if (ranks.rank) {
    answer_requests(&ranks, array);
    return NULL;
  }
  const base_tensor *whole = &array->whole.tensor;
  const collector c = {{collect_slab}, &ranks, array, 0, base_arena_alloc(arena, IO_SLAB_BYTES, 1)};
  char *all = base_arena_alloc(arena, base_shape_bytes(whole->dtype, whole->rank, whole->shape), 1);
  int64_t done = 0;
  for (io_box slab = {.rank = -1}; io_next_slab(whole, &slab); done += io_box_count(&slab))
    collect_slab(&c.source, &slab, all + done * base_dtype_bytes(whole->dtype));
  release_others(&ranks);
  return all;
}
