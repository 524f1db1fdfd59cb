/* Runs an rt_fft_plan: moves lines into lanes and back, and tangles real spectra.
 *
 * An inverse transform is a forward one with the real and imaginary parts exchanged on the way in
 * and on the way out. */
#ifndef RUNTIME_SIMD_FFT_H
#define RUNTIME_SIMD_FFT_H

#include "base/alloc.h"
#include "runtime/pool.h"
#include "runtime/simd/butterfly.h"

#define LINE_IN(lane) RT_FFT_LINE_IN(lane, LANES, GROUP)
#define REAL_PARTS(i) (2 * LINE_IN(i))
#define IMAGINARY_PARTS(i) (2 * LINE_IN(i) + 1)

/* Up to LANES lines in memory. */
typedef struct {
  element *at;
  int64_t line_stride, point_stride, lines, parts; /* which are the real numbers of a line */
  bool exchanged;
  const element *ahead; /* as much memory to fetch meanwhile; the tables, if none is needed */
} bundle;

SIMD_INLINE void prefetch_vectors(const element *from, int count) {
  SIMD_UNROLL
  for (int i = 0; i < count * SIMD_BYTES; i += BASE_ALIGN)
    __builtin_prefetch((const char *)from + i, 0, 2);
}

/* The parts of point k are parts[2 * k] and parts[2 * k + 1]. */
SIMD_FUNCTION static void read_lines(vector *parts, bundle from) {
  int64_t swap = from.exchanged, i = 0;
  if (from.line_stride == 2 && from.lines == LANES) {
    for (const element *at = from.at; i < from.parts; i += 2, at += from.point_stride) {
      vector first = load(at), last = load(at + LANES);
      prefetch_vectors(from.ahead + i * LANES, 2);
      prefetch_vectors(at + 4 * LANES, 2); /* no hardware follows so many rows */
      parts[i + swap] = SHUFFLE(first, last, REAL_PARTS);
      parts[i + 1 - swap] = SHUFFLE(first, last, IMAGINARY_PARTS);
    }
  } else if (from.point_stride == 2) {
    for (; i + LANES <= from.parts; i += LANES) {
      vector square[LANES];
      prefetch_vectors(from.ahead + i * LANES, LANES);
      SIMD_UNROLL
      for (int j = 0; j < LANES; j++)
        square[j] =
            LINE_IN(j) < from.lines ? load(from.at + LINE_IN(j) * from.line_stride + i) : splat(0);
      transpose(square);
      SIMD_UNROLL
      for (int j = 0; j < LANES; j++) parts[i + j + (j % 2 ? -swap : swap)] = square[j];
    }
  }
  for (; i < from.parts; i++) {
    const element *at = from.at + i / 2 * from.point_stride + i % 2;
    element *lanes = (element *)&parts[i ^ swap];
    SIMD_UNROLL
    for (int j = 0; j < LANES; j++)
      lanes[j] = LINE_IN(j) < from.lines ? at[LINE_IN(j) * from.line_stride] : 0;
  }
}

SIMD_FUNCTION static void write_lines(bundle to, const vector *parts, element scale) {
  int64_t swap = to.exchanged, i = 0;
  if (to.line_stride == 2 && to.lines == LANES) {
    for (element *at = to.at; i < to.parts; i += 2, at += to.point_stride) {
      vector re = parts[i + swap] * scale, im = parts[i + 1 - swap] * scale;
      prefetch_vectors(to.ahead + i * LANES, 2);
      store(at, SHUFFLE(re, im, ZIP_LOW));
      store(at + LANES, SHUFFLE(re, im, ZIP_HIGH));
    }
  } else if (to.point_stride == 2) {
    for (; i + LANES <= to.parts; i += LANES) {
      vector square[LANES];
      prefetch_vectors(to.ahead + i * LANES, LANES);
      SIMD_UNROLL
      for (int j = 0; j < LANES; j++) square[j] = parts[i + j + (j % 2 ? -swap : swap)] * scale;
      transpose(square);
      SIMD_UNROLL
      for (int j = 0; j < LANES; j++)
        if (LINE_IN(j) < to.lines) store(to.at + LINE_IN(j) * to.line_stride + i, square[j]);
    }
  }
  for (; i < to.parts; i++) {
    element *at = to.at + i / 2 * to.point_stride + i % 2;
    const element *lanes = (const element *)&parts[i ^ swap];
    SIMD_UNROLL
    for (int j = 0; j < LANES; j++)
      if (LINE_IN(j) < to.lines) at[LINE_IN(j) * to.line_stride] = lanes[j] * scale;
  }
}

SIMD_INLINE void twist(point *lines, int64_t length, const element *of_group,
                       const point *of_lanes) {
  for (int64_t k = 1; k < length; k++)
    lines[k] = times(lines[k], times(of_lanes[k], root_at(of_group, k)));
}

/* Makes complex lines of an odd length from real ones, or from halves of their spectra, whose parts
 * are exchanged. */
SIMD_INLINE void make_whole(point *lines, int64_t length, bool from_spectrum) {
  if (!from_spectrum) {
    for (int64_t k = length - 1; k >= 0; k--) lines[k] = (point){((vector *)lines)[k], splat(0)};
    return;
  }
  lines[0].re = splat(0);
  for (int64_t k = 1; 2 * k < length; k++) lines[length - k] = (point){-lines[k].re, lines[k].im};
}

/* Here a vector holds LANES / 2 whole complex numbers. */
#define GROUPS_BACKWARDS(i) ((i) ^ (LANES - GROUP))
#define BACKWARDS_IN_GROUPS(i) ((i) ^ (GROUP - 2))
#define PARTNER(i) ((i) ^ 1)
#define REAL_PART(i) ((i) & ~1)
#define IMAGINARY_PART(i) ((i) | 1)
#define CONJUGATE_SIGN(i) ((i) % 2 ? -1 : 1)

SIMD_INLINE vector backwards(vector v) {
  v = SHUFFLE(v, v, GROUPS_BACKWARDS);
  return SHUFFLE(v, v, BACKWARDS_IN_GROUPS);
}

/* With z the conjugate of the mirrored input: (x + z) / 2 + t (x - z), and its mirror image. */
SIMD_INLINE void tangle_vectors(vector *front, vector *back, vector t) {
  vector conjugate = {EACH_LANE(CONJUGATE_SIGN)};
  vector mirrored = backwards(*back) * conjugate;
  vector sum = *front + mirrored, gap = *front - mirrored;
  vector cross = SHUFFLE(gap, gap, PARTNER) * SHUFFLE(t, t, IMAGINARY_PART);
  vector turned = multiply_add(cross, -conjugate, gap * SHUFFLE(t, t, REAL_PART));
  *front = multiply_add(sum, splat((element)0.5), turned);
  mirrored = multiply_add(sum, splat((element)0.5), -turned) * conjugate;
  *back = backwards(mirrored);
}

/* Works from both ends towards the middle, so `to` may be `from`. */
SIMD_FUNCTION static void tangle(element *to, const element *from, int64_t pairs,
                                 const element *table, bool inverse) {
  element first = from[0], other = from[inverse ? 2 * pairs : 1];
  to[0] = inverse ? (first + other) / 2 : first + other;
  to[1] = inverse ? (first - other) / 2 : 0;
  if (!inverse) to[2 * pairs] = first - other, to[2 * pairs + 1] = 0;
  int64_t begin = 2, end = 2 * pairs;
  for (; end - begin >= LANES; begin += LANES, end -= LANES) {
    vector front = load(from + begin), back = load(from + end - LANES);
    tangle_vectors(&front, &back, load(table + begin));
    store(to + end - LANES, back);
    store(to + begin, front);
  }
  if (end <= begin) return;
  element padded[2 * LANES] = {0};
  copy_few(padded + LANES, from + begin, end - begin);
  vector front = load(padded + LANES), back = load(padded + end - begin);
  tangle_vectors(&front, &back, load(table + begin));
  store_few(to + begin, front, end - begin);
}

typedef struct {
  const rt_fft_plan *plan;
  element *buffers[3], *lines;   /* `lines` has room for each thread */
  const rt_fft_pass *pass, *end; /* those that threads share */
  int64_t tasks, index;          /* of the slab */
} fourier;

SIMD_INLINE int64_t groups_in(const rt_fft_pass *pass) {
  return pass->tangles ? pass->lines : base_ceil_div(pass->lines, LANES);
}

/* The group of lines from `line` on. While it is moved, the memory that will be new to the next
 * slab or the next group is fetched in its natural order, which a walk down columns is not. */
SIMD_INLINE bundle bundle_at(const fourier *slab, const rt_fft_pass *pass, const rt_fft_view *view,
                             int64_t plane, int64_t line) {
  const rt_fft_plan *plan = slab->plan;
  bundle group = {slab->buffers[view->buffer] + plane * view->plane + line * view->line,
                  view->line,
                  view->point,
                  base_min(pass->lines - line, LANES),
                  2 * pass->length,
                  plan->inverse,
                  .ahead = (const element *)plan->tables};
  if (view->buffer == RT_FFT_TEMP || (pass->from.buffer == RT_FFT_OUT && plan->slabs > 1))
    return group;
  if (plan->share_slabs && slab->index + 1 < plan->slabs)
    group.ahead = slab->buffers[view->buffer] + plan->slab_stride[view->buffer] +
                  plane * view->plane + line * 2 * pass->length;
  else if (view->point == 2 && line + LANES < pass->lines)
    group.ahead = group.at + LANES * view->line;
  return group;
}

/* The groups [first, end) of lines, counted through all planes. */
SIMD_FUNCTION static void run_groups(const fourier *slab, const rt_fft_pass *pass, int64_t first,
                                     int64_t end, int64_t worker) {
  const element *tables = (const element *)slab->plan->tables;
  point *lines = (point *)(slab->lines + worker * slab->plan->line_room);
  for (int64_t i = first, groups = groups_in(pass); i < end; i++) {
    int64_t plane = i / groups, group = i % groups, line = pass->tangles ? group : group * LANES;
    bundle from = bundle_at(slab, pass, &pass->from, plane, line);
    bundle to = bundle_at(slab, pass, &pass->to, plane, line);
    if (pass->tangles) {
      tangle(to.at, from.at, pass->length, tables + pass->roots, slab->plan->inverse);
      continue;
    }
    if (pass->is_odd_real) {
      bundle *signal = from.exchanged ? &to : &from, *spectrum = from.exchanged ? &from : &to;
      signal->parts = pass->length, spectrum->parts = pass->length + 1;
      signal->exchanged = false;
    }
    read_lines((vector *)lines, from);
    if (pass->is_odd_real) make_whole(lines, pass->length, from.exchanged);
    point *result = transform(pass, tables, lines);
    for (int64_t k = 0; pass->is_odd_real && from.exchanged && k < pass->length; k++)
      ((vector *)result)[k] = result[k].im;
    if (pass->lane_twists)
      twist(result, pass->length, tables + pass->group_twists + 2 * group * pass->length,
            (const point *)(tables + pass->lane_twists));
    write_lines(to, (const vector *)result, (element)pass->scale);
  }
}

SIMD_FUNCTION static void run_part_of_pass(void *context, int64_t task, int64_t worker) {
  const fourier *slab = context;
  int64_t groups = slab->pass->planes * groups_in(slab->pass);
  run_groups(slab, slab->pass, groups * task / slab->tasks, groups * (task + 1) / slab->tasks,
             worker);
}

/* The passes from `pass` to `end` keep rows apart. */
SIMD_FUNCTION static void run_band(void *context, int64_t band, int64_t worker) {
  const fourier *slab = context;
  const int64_t first = band * slab->plan->band_rows;
  const int64_t end = base_min(first + slab->plan->band_rows, slab->plan->rows);
  for (const rt_fft_pass *pass = slab->pass; pass < slab->end; pass++) {
    const bool has_planes = pass->plane_rows != RT_FFT_ROW_IN_LINE;
    const int64_t rows = has_planes ? pass->plane_rows : pass->tangles ? 1 : LANES;
    const int64_t groups = has_planes ? groups_in(pass) : 1;
    run_groups(slab, pass, first / rows * groups, base_ceil_div(end, rows) * groups, worker);
  }
}

SIMD_INLINE fourier slab_at(const fourier *whole, int64_t index, int64_t worker) {
  fourier slab = *whole;
  slab.index = index;
  slab.buffers[RT_FFT_IN] += index * whole->plan->slab_stride[RT_FFT_IN];
  slab.buffers[RT_FFT_OUT] += index * whole->plan->slab_stride[RT_FFT_OUT];
  slab.buffers[RT_FFT_TEMP] += worker * whole->plan->temp_room;
  return slab;
}

SIMD_FUNCTION static void run_slabs(void *context, int64_t task, int64_t worker) {
  const fourier *whole = context;
  const rt_fft_plan *plan = whole->plan;
  for (int64_t i = plan->slabs * task / whole->tasks; i < plan->slabs * (task + 1) / whole->tasks;
       i++) {
    fourier slab = slab_at(whole, i, worker);
    for (const rt_fft_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++)
      run_groups(&slab, pass, 0, pass->planes * groups_in(pass), worker);
  }
}

SIMD_FUNCTION int SIMD_NAME(rt_fft)(const void *opaque, void *const *buffers, void *scratch) {
  const rt_fft_plan *plan = opaque;
  element *temp = (element *)scratch + plan->threads * plan->line_room;
  fourier whole = {plan, {buffers[0], buffers[1], temp}, scratch, .tasks = 8 * plan->threads};
  if (plan->share_slabs) {
    whole.tasks = base_min(whole.tasks, plan->slabs);
    rt_parallel_for(run_slabs, &whole, whole.tasks, plan->threads);
    return 0;
  }
  for (int64_t i = 0; i < plan->slabs; i++) {
    fourier slab = slab_at(&whole, i, 0);
    const rt_fft_pass *last = plan->passes + plan->pass_count;
    const int64_t bands = base_ceil_div(plan->rows, plan->band_rows);
    for (slab.pass = plan->passes; slab.pass < last; slab.pass = slab.end) {
      slab.end = slab.pass + 1;
      while (bands >= 4 * plan->threads && slab.pass->plane_rows && slab.end < last &&
             slab.end->plane_rows)
        slab.end++;
      if (slab.end > slab.pass + 1)
        rt_parallel_for(run_band, &slab, bands, plan->threads);
      else
        rt_parallel_for(run_part_of_pass, &slab, slab.tasks, plan->threads);
    }
  }
  return 0;
}

#endif
