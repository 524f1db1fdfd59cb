/* Moving elements between two strided layouts.
 *
 * Axes that both sides walk as one are merged first, so a dense copy of any rank is one memcpy.
 * What is left is moved a line at a time. Threads share a large move into dense memory. */
#include "trace/storage/move.h"

#include "runtime/pool.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int64_t size, to, from; /* the strides of the two sides */
} axis;

static inline int64_t position(const trace_side *side, int64_t stride, int64_t i) {
  int64_t p = side->offset + stride * i;
  return side->table ? side->table[p] : p;
}

#define EACH(statement)                                                                            \
  for (int64_t i = 0; i < line.size; i++) {                                                        \
    const int64_t t = position(&to, line.to, i), f = position(&from, line.from, i);                \
    statement;                                                                                     \
  }                                                                                                \
  return
/* The same, with a loop of its own for a line that has no table. */
#define EACH_QUICKLY(statement)                                                                    \
  if (to.table || from.table) {                                                                    \
    EACH(statement);                                                                               \
  }                                                                                                \
  _Pragma("GCC unroll 2") for (int64_t i = 0, t = to.offset, f = from.offset; i < line.size;       \
                               i++, t += line.to, f += line.from)(statement);                      \
  return
#define COPY(bytes) memcpy(to.data + t * (bytes), from.data + f * (bytes), bytes)
#define ADD(type) ((type *)to.data)[t] += ((const type *)from.data)[f]

/* Whether `to` is contiguous, and `from` is too or repeats one element. */
static bool is_plain(axis line, trace_side to, trace_side from) {
  return line.to == 1 && (line.from == 0 || line.from == 1) && !to.table && !from.table;
}

/* By doubling what is filled, up to a stretch that stays in the first-level cache. */
static void fill_line(char *to, const char *element, int64_t bytes, int64_t all_bytes) {
  enum { LONGEST_STRETCH = 4096 };
  memcpy(to, element, bytes);
  for (int64_t done = bytes; done < all_bytes; done += bytes) {
    bytes = base_min(base_min(done, LONGEST_STRETCH), all_bytes - done);
    memcpy(to + done, to, bytes);
  }
}

static void copy_line(int bytes, axis line, trace_side to, trace_side from) {
  enum { SHORTEST_FILLED = 128 }; /* which repays eight calls */
  if (is_plain(line, to, from) && (line.from || line.size >= SHORTEST_FILLED)) {
    char *first = to.data + to.offset * bytes, *source = from.data + from.offset * bytes;
    if (line.from)
      memcpy(first, source, line.size * bytes);
    else
      fill_line(first, source, bytes, line.size * bytes);
    return;
  }
  switch (bytes) {
  case 1: EACH(COPY(1));
  case 2: EACH(COPY(2));
  case 4: EACH_QUICKLY(COPY(4));
  case 8: EACH_QUICKLY(COPY(8));
  default: EACH(COPY(16));
  }
}

static base_scalar sum(base_dtype dtype, base_scalar a, base_scalar b) {
  if (base_is(dtype, BASE_KIND_INEXACT)) return (base_scalar){.re = a.re + b.re, .im = a.im + b.im};
  return (base_scalar){.u = dtype == BASE_BOOL ? a.u | b.u : a.u + b.u};
}

/* Adds to the whole vectors of a plain line, and leaves the rest. Every processor has 16 bytes. */
#define ADD_VECTORS(type)                                                                          \
  if (is_plain(line, to, from)) {                                                                  \
    typedef type vector __attribute__((vector_size(16), aligned(sizeof(type))));                   \
    enum { LANES = sizeof(vector) / sizeof(type) };                                                \
    vector *sums = (vector *)((type *)to.data + to.offset), same;                                  \
    const type *terms = (const type *)from.data + from.offset;                                     \
    for (int lane = 0; lane < LANES; lane++) same[lane] = *terms;                                  \
    const vector *next = line.from ? (const vector *)terms : &same;                                \
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < line.size / LANES; i++, next += line.from)     \
        sums[i] += *next;                                                                          \
    const int64_t done = line.size / LANES * LANES;                                                \
    to.offset += done, from.offset += done * line.from, line.size -= done;                         \
  }

static void add_line(base_dtype dtype, axis line, trace_side to, trace_side from) {
  switch (dtype) {
  case BASE_F32: ADD_VECTORS(float) EACH(ADD(float));
  case BASE_F64: ADD_VECTORS(double) EACH(ADD(double));
  case BASE_I32:
  case BASE_U32: ADD_VECTORS(uint32_t) EACH(ADD(uint32_t));
  case BASE_I64:
  case BASE_U64: ADD_VECTORS(uint64_t) EACH(ADD(uint64_t));
  default:
    EACH(base_store(dtype, to.data, t,
                    sum(dtype, base_load(dtype, to.data, t), base_load(dtype, from.data, f))));
  }
}

static void list_line(axis line, trace_side to, trace_side from) {
  EACH_QUICKLY(((int64_t *)to.data)[t] = f);
}

typedef struct {
  trace_move move;
  base_dtype dtype;
  int rank; /* at least 2 */
  axis axes[BASE_MAX_RANK + 2];
  int64_t strip; /* of the last axis: the one before it is walked once for each strip */
} plan;

/* A strip touches this many cache lines of the side that it crosses, 2 KB, and the next rows use
 * them again. That fits any first-level cache. */
enum { STRIP = 32 };

/* Merges the axes that both sides walk as one. If the sides move fastest along different axes,
 * those two come last and are cut into strips, so that both stay in the cache. */
static void plan_axes(plan *p, int rank, const int64_t *shape, trace_side to, trace_side from) {
  p->axes[0] = p->axes[1] = (axis){1, 0, 0};
  p->rank = 2;
  for (int i = 0; i < rank; i++) {
    const axis next = {shape[i], to.strides[i], from.strides[i]};
    axis *last = &p->axes[p->rank - 1];
    if (next.size == 1) continue;
    if (last->size == 1 ||
        (last->to == next.to * next.size && last->from == next.from * next.size)) {
      *last = (axis){last->size * next.size, next.to, next.from};
    } else {
      p->axes[p->rank++] = next;
    }
  }
  const axis line = p->axes[p->rank - 1];
  p->strip = line.size;
  for (int i = 0; i < p->rank - 1; i++) {
    const axis other = p->axes[i];
    if ((other.to != 1 || llabs(line.to) <= 1) && (other.from != 1 || llabs(line.from) <= 1))
      continue;
    p->axes[i] = p->axes[p->rank - 2];
    p->axes[p->rank - 2] = other;
    p->strip = STRIP;
    return;
  }
}

static void move_plane(const plan *p, trace_side to, trace_side from) {
  const axis rows = p->axes[p->rank - 2], whole = p->axes[p->rank - 1];
  for (int64_t first = 0; first < whole.size; first += p->strip) {
    const axis line = {base_min(p->strip, whole.size - first), whole.to, whole.from};
    for (int64_t row = 0; row < rows.size; row++) {
      trace_side t = to, f = from;
      t.offset += row * rows.to + first * line.to;
      f.offset += row * rows.from + first * line.from;
      if (p->move == TRACE_COPY) copy_line(base_dtype_bytes(p->dtype), line, t, f);
      if (p->move == TRACE_ADD) add_line(p->dtype, line, t, f);
      if (p->move == TRACE_POSITIONS) list_line(line, t, f);
    }
  }
}

static void move_from_axis(const plan *p, int first, trace_side to, trace_side from) {
  if (first == p->rank - 2) {
    move_plane(p, to, from);
    return;
  }
  for (int64_t i = 0; i < p->axes[first].size; i++) {
    move_from_axis(p, first + 1, to, from);
    to.offset += p->axes[first].to;
    from.offset += p->axes[first].from;
  }
}

typedef struct {
  const plan *whole;
  trace_side to, from;
  int axis; /* that is shared out */
  int64_t parts;
} shared_move;

static void move_part(void *context, int64_t part, int64_t worker) {
  const shared_move *m = context;
  (void)worker;
  plan own = *m->whole;
  axis *cut = &own.axes[m->axis];
  const int64_t first = cut->size * part / m->parts;
  cut->size = cut->size * (part + 1) / m->parts - first;
  trace_side to = m->to, from = m->from;
  to.offset += first * cut->to;
  from.offset += first * cut->from;
  move_from_axis(&own, 0, to, from);
}

void trace_move_elements(trace_move move, base_dtype dtype, int rank, const int64_t *shape,
                         trace_side to, trace_side from) {
  enum { BYTES_PER_PART = 256 << 10, MOST_PARTS = 64 }; /* a part takes ten microseconds or more */
  int64_t count = 1;
  bool is_dense = !to.table;
  for (int i = rank - 1; i >= 0 && count; count *= shape[i--])
    is_dense &= shape[i] == 1 || to.strides[i] == count;
  if (!count) return;
  plan p;
  p.move = move;
  p.dtype = dtype;
  plan_axes(&p, rank, shape, to, from);
  shared_move m = {&p, to, from, 0, count * base_dtype_bytes(dtype) / BYTES_PER_PART};
  if (!is_dense || m.parts < 2) {
    move_from_axis(&p, 0, to, from);
    return;
  }
  while (p.axes[m.axis].size == 1) m.axis++;
  m.parts = base_min(base_min(m.parts, MOST_PARTS), p.axes[m.axis].size);
  rt_parallel_for(move_part, &m, m.parts, m.parts);
}
