/* Tiles loops of stencils over their trips.
 *
 * A loop that steps a grid in time makes a pass over all its arrays for each kernel of each trip,
 * and its threads wait for each other after each. But a row of the new grid needs only the rows
 * beside it in the old one. So a few rows can go through many trips while they are in the cache.
 * The driver only notes the kernels' calls, and runtime/wave.h runs their chunks in that order.
 *
 * That needs chunks which touch only what their neighbours do. The arrays differ in shape, so
 * places are measured as fractions of an array: chunk c of C owns c / C to (c + 1) / C. An access's
 * reach is how far it strays from that. For 100 rows of u[i] = v[i - 1] + v[i + 1], the write has
 * no reach and the reads have 0.01 on each side. Two chunks with one between them cannot collide if
 * a write's reach and any other's add up to no more than 1 / C, so there may be 100 chunks. The
 * fractions wrap around, which suits a periodic grid.
 *
 * A small kernel, such as one that sets a row of the border, runs whole in the chunk where it lies.
 * Arrays that the loop only reads do not count. */
#include "cpu/plan.h"

#include "fuse/buffers.h"
#include "runtime/wave.h"

#include <math.h>

/* On Zen 3, whose third-level cache keeps up with a stencil, waves of 4 and of 8 trips ran alike.
 * They gained only on grids beyond that cache, and lost up to a fifth if sized for it. */
enum {
  CACHE_BYTES = 400 << 10,         /* most of the smallest second-level cache that is common */
  LEAST_BYTES = 1 << 20,           /* for each thread; less stays in a core's own caches anyway */
  LEAST_BYTES_PER_INSTRUCTION = 3, /* a loop that computes more does not wait for memory */
  LEAST_CHUNK_WORK = 600, /* instructions of the largest kernel, beside which a call is cheap */
  USUAL_TRIPS = 6,        /* in a wave */
  FEWEST_TRIPS = 2,
  MOST_DEPTH = 64, /* calls, which wait on the driver's stack */
  MOST_TRIES = 8,  /* of ever larger chunks */
};

typedef struct {
  double before, after;
} reach;

typedef struct {
  reach writes, all;
} reaches;

typedef struct {
  const fuse_plan *plan;
  cpu_loops *table;
  const fuse_step *loop;
  int threads;
  bool ignores_cost;
  BASE_LIST(const fuse_step *) kernels;
  BASE_LIST(fuse_buffer *) buffers; /* that they touch, each once */
  int64_t largest;                  /* array, in elements */

  /* For the number of chunks that is being tried: */
  int64_t chunks, *only; /* by kernel, as in rt_wave_call */
  base_map owners;       /* for each buffer, the `only` of a kernel that touches it */
} tiler;

/* Which loops */

static bool changes(const tiler *t, const ir_value *value) {
  return ir_is_inside(value, t->loop->op) && fuse_about(t->plan, value)->buffer;
}

static void add_buffer(tiler *t, fuse_buffer *buffer) {
  for (int i = 0; i < t->buffers.len; i++)
    if (t->buffers.at[i] == buffer) return;
  if (buffer) BASE_PUSH(t->plan->arena, &t->buffers, buffer);
}

static bool take_kernel(tiler *t, const fuse_step *step) {
  if (!fuse_has_function(step) || t->table[step->id].nests->tiles || step->memory->before.len ||
      step->kernel->tasks.at[0]->kind == FUSE_SCATTER || t->kernels.len == MOST_DEPTH)
    return false;
  for (int i = 0; i < step->writes.len; i++) {
    const ir_value *value = step->writes.at[i];
    if (cpu_is_tiny(value) || ir_is_complex(value)) return false;
    add_buffer(t, fuse_about(t->plan, value)->buffer);
  }
  for (int i = 0; i < step->reads.len; i++)
    add_buffer(t, fuse_about(t->plan, step->reads.at[i])->buffer);
  for (int i = 0; i < step->kernel->tasks.len; i++)
    t->largest = base_max(t->largest, ir_dims_product(&step->kernel->tasks.at[i]->domain.sizes));
  add_buffer(t, step->memory->scratch);
  BASE_PUSH(t->plan->arena, &t->kernels, step);
  return true;
}

/* The driver runs ahead of the kernels, so it must not look at what they write. */
static bool take_steps(tiler *t, const fuse_sequence *sequence) {
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    if (step->kind != FUSE_REGISTERS && !take_kernel(t, step)) return false;
    for (int j = 0; step->kind == FUSE_REGISTERS && j < step->reads.len; j++)
      if (changes(t, step->reads.at[j])) return false;
  }
  return !sequence->last_copies->len;
}

/* Reach */

static void widen(reach *r, reach other) {
  *r = (reach){fmax(r->before, other.before), fmax(r->after, other.after)};
}

/* An update that keeps a whole slice of each trip, and nothing else touches. Two trips may write
 * one slice, but then chunk by chunk alike. */
static bool only_records(const fuse_task *task) {
  if (task->kind != FUSE_UPDATE) return false;
  const ir_value *stack = task->op->in[0], *slice = task->op->in[1];
  for (int axis = 0; axis < ir_rank(stack); axis++)
    if (ir_dim(slice, axis) > 1 && ir_dim(slice, axis) != ir_dim(stack, axis)) return false;
  const ir_block *body = task->op->block;
  return !stack->op && stack->block == body && stack->uses == 1 && task->out[0]->uses == 1 &&
         body->results.at[stack->index] == task->out[0];
}

/* How far a chunk's points stray from its share of the domain, where the loop that is shared out
 * does not divide evenly. Returns false if that loop is not along the first axis. */
static bool find_slack(const tiler *t, const cpu_loops *loops, const fuse_task *task,
                       reach *slack) {
  const cpu_nest *nest = cpu_nest_of(loops, task);
  int64_t size = loops->bands, width = 1;
  if (!task->domain.sizes.len || task->domain.reduced & fuse_axis_bit(0)) return false;
  if (!loops->kernel->rows) {
    const cpu_loop *outer = &nest->loops.at[0];
    if (outer->first_axis || outer->cuts.len) return false;
    size = outer->size;
    if (nest->vector_loop == 0) width = (int64_t)nest->lanes * nest->unroll;
    if (nest->vector_loop > 0 && cpu_block_loop(nest) == 0) width = nest->block;
  }
  const int64_t rows = task->domain.sizes.at[0];
  const double trip = (double)width / (double)size, row = 1 / (double)rows;
  if (size % (width * t->chunks) == 0 && rows % t->chunks == 0)
    *slack = (reach){0, 0};
  else
    *slack = width == 1 && size == rows ? (reach){row, 0} : (reach){row + 2 * trip, row + trip};
  return true;
}

static reach reach_of_shared(const fuse_task *task, const fuse_access *access, reach slack) {
  const fuse_span *span = &access->span;
  const double count = (double)ir_count(access->value);
  const double pace = (double)span->stride * (double)task->domain.sizes.at[0] / count;
  const double drift = pace - 1, stretch = fmax(pace, 1);
  return (reach){stretch * slack.before - (double)span->low / count + fmax(-drift, 0),
                 stretch * slack.after + (double)(span->high + 1 - span->stride) / count +
                     fmax(drift, 0)};
}

/* The first access of a kernel that runs whole chooses its chunk. */
static reach reach_of_whole(const tiler *t, const fuse_task *task, const fuse_access *access,
                            int64_t *only) {
  const fuse_span *span = &access->span;
  const double count = (double)ir_count(access->value), chunks = (double)t->chunks;
  const int64_t rows = task->domain.sizes.len ? task->domain.sizes.at[0] : 1;
  const double first = (double)span->low / count;
  const double end = (double)(span->high + 1 + span->stride * (rows - 1)) / count;
  if (*only == RT_ALL_CHUNKS)
    *only = ((int64_t)floor((first + end) / 2 * chunks) % t->chunks + t->chunks) % t->chunks;
  const double start = (double)*only / chunks + round(first - (double)*only / chunks);
  return (reach){start - first, end - start - 1 / chunks};
}

static int access_count(const fuse_task *task) {
  return task->reads.len + (only_records(task) ? 0 : task->out_count);
}

/* The reads, and then the writes. */
static fuse_access nth_access(const fuse_task *task, int n) {
  if (n < task->reads.len) return task->reads.at[n];
  fuse_access write = task->write;
  write.value = task->out[n - task->reads.len];
  return write;
}

/* To a kernel that runs whole, a small array such as a row lies in no particular chunk. */
static bool has_place(const tiler *t, const ir_value *value, bool is_whole) {
  return !is_whole || ir_count(value) * t->chunks > 2 * t->largest;
}

/* Returns false if the kernel cannot run that way. */
static bool measure(const tiler *t, int index, bool is_whole, reaches *found) {
  const fuse_step *step = t->kernels.at[index];
  t->only[index] = RT_ALL_CHUNKS;
  *found = (reaches){0};
  for (int i = 0; i < step->kernel->tasks.len; i++) {
    const fuse_task *task = step->kernel->tasks.at[i];
    reach slack = {0};
    if (!is_whole && !find_slack(t, &t->table[step->id], task, &slack)) return false;
    for (int n = 0; n < access_count(task); n++) {
      const fuse_access access = nth_access(task, n);
      if (!changes(t, access.value) || !has_place(t, access.value, is_whole)) continue;
      if (access.span.stride < 0) return false;
      const reach r = is_whole ? reach_of_whole(t, task, &access, &t->only[index])
                               : reach_of_shared(task, &access, slack);
      widen(&found->all, r);
      if (n >= task->reads.len) widen(&found->writes, r);
    }
  }
  return fmax(found->all.before, found->all.after) * (double)t->chunks < 2 &&
         is_whole == (t->only[index] != RT_ALL_CHUNKS);
}

/* An array with no place is safe if only kernels of one chunk touch it. */
static bool claim_buffers(tiler *t, int index) {
  static int64_t everywhere = RT_ALL_CHUNKS;
  const fuse_kernel *kernel = t->kernels.at[index]->kernel;
  for (int i = 0; i < kernel->tasks.len; i++)
    for (int n = 0; n < access_count(kernel->tasks.at[i]); n++) {
      const ir_value *value = nth_access(kernel->tasks.at[i], n).value;
      if (!changes(t, value)) continue;
      const fuse_buffer *buffer = fuse_about(t->plan, value)->buffer;
      const bool is_placed = has_place(t, value, t->only[index] != RT_ALL_CHUNKS);
      int64_t *own = is_placed ? &everywhere : &t->only[index];
      const int64_t *other = base_map_get(&t->owners, buffer);
      if ((other && *other != *own) || (!is_placed && buffer->kind != FUSE_IN_WORKSPACE))
        return false;
      base_map_set(&t->owners, buffer, own);
    }
  return true;
}

static bool allows_chunks(tiler *t, int64_t chunks) {
  t->chunks = chunks;
  t->owners = (base_map){.arena = t->plan->arena};
  reaches all = {0}, one;
  for (int i = 0; i < t->kernels.len; i++) {
    if (!(measure(t, i, false, &one) || measure(t, i, true, &one)) || !claim_buffers(t, i))
      return false;
    widen(&all.all, one.all);
    widen(&all.writes, one.writes);
  }
  /* Any collision is of a whole element, which is far more than the rounding here. */
  const double room = 1 / (double)chunks + 0x1p-48;
  return all.writes.before + all.all.after <= room && all.all.before + all.writes.after <= room;
}

/* Choosing */

static int64_t bytes_in_trip(const tiler *t, const fuse_buffer *buffer) {
  return base_min(buffer->bytes, t->largest * (int64_t)sizeof(double));
}

static int64_t bytes_touched(const tiler *t) {
  int64_t bytes = 0;
  for (int i = 0; i < t->buffers.len; i++) bytes += bytes_in_trip(t, t->buffers.at[i]);
  return bytes;
}

/* Chunks are as large as leaves a wave of the usual depth in the cache, since the rows of one chunk
 * find their neighbours in the nearest cache. Returns whether the loop allows those or larger. */
static bool choose_chunks(tiler *t) {
  const cpu_loops *heaviest = &t->table[t->kernels.at[0]->id];
  double work = 0;
  int64_t recorded = 0; /* bytes, which go to memory whatever the order */
  for (int i = 0; i < t->kernels.len; i++) {
    const cpu_loops *loops = &t->table[t->kernels.at[i]->id];
    if (loops->work > heaviest->work) heaviest = loops;
    work += loops->work;
    for (int j = 0; j < loops->kernel->tasks.len; j++)
      if (only_records(loops->kernel->tasks.at[j]))
        recorded +=
            bytes_in_trip(t, fuse_about(t->plan, loops->kernel->tasks.at[j]->out[0])->buffer);
  }
  const int64_t bytes = bytes_touched(t), depth = (int64_t)USUAL_TRIPS * t->kernels.len;
  int64_t wanted = base_max(bytes * (depth + 2) / CACHE_BYTES, 2 * depth * t->threads);
  if (!t->ignores_cost) {
    if (bytes - recorded < (int64_t)LEAST_BYTES * t->threads ||
        (double)(bytes - recorded) < LEAST_BYTES_PER_INSTRUCTION * work)
      return false;
    wanted = base_min(wanted, 1 + (int64_t)(heaviest->work / LEAST_CHUNK_WORK));
  }
  const int64_t rows = heaviest->kernel->tasks.at[0]->domain.sizes.at[0];
  int64_t rows_in_chunk = base_max(rows / wanted, 1);
  for (int i = 0; i < MOST_TRIES && rows_in_chunk <= rows; i++) {
    if (allows_chunks(t, rows / rows_in_chunk)) return true;
    rows_in_chunk += 1 + rows_in_chunk / 4;
  }
  return false;
}

/* The number of calls in a wave, or 0 if too few would fit. If the chunks are too large for the
 * second-level cache, the next one still gains. */
static int64_t choose_depth(const tiler *t) {
  const int64_t in_cache = CACHE_BYTES / base_ceil_div(bytes_touched(t), t->chunks) - 2;
  const int64_t depth = base_min(base_max(in_cache, (int64_t)USUAL_TRIPS * t->kernels.len),
                                 base_min(t->chunks / (2 * (int64_t)t->threads), MOST_DEPTH));
  return depth < (int64_t)FEWEST_TRIPS * t->kernels.len ? 0 : depth;
}

/* The kernels of several trips now run at once, so none of their temporaries may share memory. */
static void keep_buffers_apart(const tiler *t) {
  int born = INT32_MAX, last_used = 0;
  for (int i = 0; i < t->kernels.len; i++) {
    born = (int)base_min(born, t->kernels.at[i]->memory->scratch->born);
    last_used = (int)base_max(last_used, t->kernels.at[i]->memory->scratch->last_used);
  }
  for (int i = 0; i < t->buffers.len; i++) {
    fuse_buffer *buffer = t->buffers.at[i];
    buffer->born = (int)base_min(buffer->born, born);
    buffer->last_used = (int)base_max(buffer->last_used, last_used);
  }
}

static void share_first_axis(cpu_loops *loops, int64_t chunks, int64_t only) {
  loops->chunks = only == RT_ALL_CHUNKS ? chunks : 1;
  loops->only_chunk = only;
  if (loops->kernel->rows) return;
  loops->nests->chunked_loop = loops->chunks > 1 ? 0 : -1;
  loops->nests->partial_axes = 0;
}

static void tile(tiler t) {
  if (!take_steps(&t, &t.loop->regions[0]) || !take_steps(&t, &t.loop->regions[1]) ||
      !t.kernels.len)
    return;
  t.only = BASE_NEW(t.plan->arena, int64_t, t.kernels.len);
  const int64_t depth = choose_chunks(&t) ? choose_depth(&t) : 0;
  if (!depth) return;
  t.table[t.loop->id] = (cpu_loops){.chunks = t.chunks, .wave_depth = depth};
  for (int i = 0; i < t.kernels.len; i++)
    share_first_axis(&t.table[t.kernels.at[i]->id], t.chunks, t.only[i]);
  keep_buffers_apart(&t);
}

void cpu_choose_waves(const fuse_plan *plan, const cpu_machine *machine, cpu_loops *table,
                      bool ignores_cost) {
  for (int id = 0; id < plan->all_steps.len; id++)
    if (plan->all_steps.at[id]->kind == FUSE_WHILE)
      tile((tiler){plan, table, plan->all_steps.at[id], machine->threads,
                   .ignores_cost = ignores_cost});
}
