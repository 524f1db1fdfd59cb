/* Plans a Fourier transform: its passes, their radices, and their tables of roots. */
#include "runtime/fft.h"

#include "base/arena.h"
#include "runtime/pool.h"

#include <complex.h>
#include <math.h>

enum {
  NEAR_LINE_BYTES = 32 * 1024, /* the lines in work should fit the first-level cache */
  POINTS_PER_THREAD = 16384,   /* with half as many, two threads were slower than one */
  LARGE_STAGE_COST = 20,       /* in usual stages: two transforms of over twice the length */
  BAND_BYTES = 64 * 1024,      /* of a few rows, which stay in the second-level cache */
};

base_scalar rt_unit_root(int64_t k, int64_t n) {
  k %= n;
  int64_t quarters = (8 * k + n) / (2 * n); /* the nearest axis keeps the angle small */
  double angle = M_PI_2 * (double)(4 * k - quarters * n) / (double)n;
  double near = cos(angle), far = sin(angle);
  switch (quarters % 4) {
  case 0: return (base_scalar){.re = near, .im = -far};
  case 1: return (base_scalar){.re = -far, .im = -near};
  case 2: return (base_scalar){.re = -near, .im = far};
  default: return (base_scalar){.re = far, .im = near};
  }
}

/* Returns what is left of the length, which is 1 if the radices make it up. */
static int64_t find_radices(int64_t length, uint8_t *radices) {
  for (int radix = 3; radix <= RT_FFT_MAX_RADIX; radix += 2)
    for (; length % radix == 0; length /= radix) *radices++ = (uint8_t)radix;
  while (length % 2 == 0) {
    int radix = length % 8 == 0 && length != 16 ? 8 : length % 4 == 0 ? 4 : 2;
    *radices++ = (uint8_t)radix;
    length /= radix;
  }
  *radices = 0;
  return length;
}

static int64_t large_factors(int64_t length) {
  uint8_t radices[RT_FFT_MAX_STAGES];
  return find_radices(length, radices);
}

static bool is_odd_real(const rt_fft *fft) { return fft->real && fft->length[fft->rank - 1] % 2; }

bool rt_fft_takes(const rt_fft *problem) {
  enum { FEWEST_LINES = 8, LONGEST = 4096 };
  int64_t points = 1;
  for (int i = 0; i < problem->rank; i++) points *= problem->length[i];
  if (problem->rank == 1) points *= problem->batch;
  const int64_t last = problem->length[problem->rank - 1];
  if (is_odd_real(problem) && (last == 1 || last > LONGEST || points < FEWEST_LINES * last))
    return false;
  for (int i = 0; i < problem->rank; i++) {
    const int64_t large = large_factors(problem->length[i]);
    if (large > 1 && (large > LONGEST || points < FEWEST_LINES * large)) return false;
  }
  return true;
}

/* The least 2^k, 3 * 2^k or 5 * 2^k that is long enough. */
int64_t rt_fft_convolved_length(int64_t length) {
  int64_t best = INT64_MAX;
  for (int64_t odd = 1; odd <= 5; odd += 2) {
    int64_t candidate = odd;
    while (candidate < 2 * length - 1) candidate *= 2;
    best = base_min(best, candidate);
  }
  return best;
}

typedef struct {
  rt_fft_plan *plan;
  void *tables; /* NULL while the plan is only measured */
  const rt_fft *problem;
  const rt_target *target;
  int64_t lanes;
} planner;

/* Tables */

static int64_t start_table(planner *p, int64_t size) {
  int64_t start = p->plan->table_size;
  p->plan->table_size += base_round_up(size, p->lanes);
  return start;
}

static void put(const planner *p, int64_t re_at, int64_t im_at, base_scalar value) {
  if (p->target->dtype == BASE_F32) {
    ((float *)p->tables)[re_at] = (float)value.re;
    ((float *)p->tables)[im_at] = (float)value.im;
  } else {
    ((double *)p->tables)[re_at] = value.re;
    ((double *)p->tables)[im_at] = value.im;
  }
}

static int64_t add_roots(planner *p, int64_t length) {
  const int64_t roots = start_table(p, 2 * length);
  for (int64_t k = 0; p->tables && k < length; k++)
    put(p, roots + 2 * k, roots + 2 * k + 1, rt_unit_root(k, length));
  return roots;
}

static double complex root_of(int64_t k, int64_t n) {
  const base_scalar root = rt_unit_root(k, n);
  return root.re + root.im * I;
}

/* A plain transform, for a table, of `count` points that lie `step` apart. `roots` has
 * count * step entries. */
static void transform_table(double complex *to, const double complex *from, int64_t count,
                            int64_t step, const double complex *roots) {
  const int64_t half = count / 2;
  if (count % 2) {
    for (int64_t i = 0; i < count * count; i++)
      to[i / count] += from[i % count * step] * roots[(i / count) * (i % count) % count * step];
    return;
  }
  transform_table(to, from, half, 2 * step, roots);
  transform_table(to + half, from + step, half, 2 * step, roots);
  for (int64_t k = 0; k < half; k++) {
    const double complex turned = to[half + k] * roots[k * step];
    to[half + k] = to[k] - turned;
    to[k] += turned;
  }
}

/* With c(k) = exp(-pi i k^2 / n), point k of a transform is c(k) times the convolution of x c with
 * the conjugate of c. */
static void add_large_stage(planner *p, rt_fft_pass *pass) {
  const int64_t n = pass->large.radix, length = pass->large.length = rt_fft_convolved_length(n);
  find_radices(length, pass->large.radices);
  pass->large.roots = add_roots(p, length);
  const int64_t chirp = pass->large.chirp = start_table(p, 2 * n);
  const int64_t filter = pass->large.filter = start_table(p, 2 * length);
  if (!p->tables) return;
  base_arena *temp = base_temp_open();
  double complex *taps = BASE_NEW(temp, double complex, 3 * length);
  double complex *roots = taps + length, *spectrum = roots + length;
  for (int64_t k = 0; k < length; k++) roots[k] = root_of(k, length);
  for (int64_t k = 0; k < n; k++) {
    put(p, chirp + 2 * k, chirp + 2 * k + 1, rt_unit_root(k * k, 2 * n));
    taps[k] = taps[(length - k) % length] = conj(root_of(k * k, 2 * n)) / (double)length;
  }
  transform_table(spectrum, taps, length, 1, roots);
  for (int64_t k = 0; k < length; k++)
    put(p, filter + 2 * k, filter + 2 * k + 1,
        (base_scalar){.re = creal(spectrum[k]), .im = cimag(spectrum[k])});
  base_temp_close(temp);
}

static void add_twists(planner *p, rt_fft_pass *pass) {
  int64_t groups = base_ceil_div(pass->lines, p->lanes), n = pass->lines * pass->length;
  pass->group_twists = start_table(p, 2 * groups * pass->length);
  pass->lane_twists = start_table(p, 2 * p->lanes * pass->length);
  for (int64_t k = 0; p->tables && k < pass->length; k++) {
    for (int64_t group = 0; group < groups; group++) {
      int64_t at = pass->group_twists + 2 * (group * pass->length + k);
      put(p, at, at + 1, rt_unit_root(group * p->lanes * k, n));
    }
    for (int64_t lane = 0; lane < p->lanes; lane++) {
      int64_t at = pass->lane_twists + 2 * k * p->lanes + lane;
      int64_t line = RT_FFT_LINE_IN(lane, p->lanes, 16 / base_dtype_bytes(p->target->dtype));
      put(p, at, at + p->lanes, rt_unit_root(line * k, n));
    }
  }
}

/* Passes */

static rt_fft_pass *add_pass(planner *p, rt_fft_view from, rt_fft_view to, int64_t planes,
                             int64_t lines, int64_t length) {
  rt_fft_pass *pass = &p->plan->passes[p->plan->pass_count++];
  *pass = (rt_fft_pass){.from = from, .to = to, .planes = planes, .lines = lines, .length = length};
  return pass;
}

static rt_fft_pass *add_transform(planner *p, rt_fft_view from, rt_fft_view to, int64_t planes,
                                  int64_t lines, int64_t length) {
  rt_fft_pass *pass = add_pass(p, from, to, planes, lines, length);
  pass->large.radix = find_radices(length, pass->radices);
  if (pass->large.radix > 1) add_large_stage(p, pass);
  pass->scale = p->problem->inverse ? 1 / (double)length : 1;
  pass->roots = add_roots(p, length);
  p->plan->line_room = base_max(p->plan->line_room, 4 * (length + pass->large.length) * p->lanes);
  return pass;
}

/* Its table holds -i/2 times the roots of the real length, conjugated for an inverse. */
static void add_tangle(planner *p, rt_fft_view from, rt_fft_view to, int64_t rows, int64_t pairs) {
  rt_fft_pass *pass = add_pass(p, from, to, 1, rows, pairs);
  pass->tangles = true;
  pass->plane_rows = RT_FFT_ROW_IN_LINE;
  int64_t count = pairs / 2 + p->lanes;
  pass->roots = start_table(p, 2 * count);
  for (int64_t k = 0; p->tables && k < count; k++) {
    base_scalar root = rt_unit_root(k, 2 * pairs);
    base_scalar entry = {.re = root.im / 2, .im = root.re / (p->problem->inverse ? 2 : -2)};
    put(p, pass->roots + 2 * k, pass->roots + 2 * k + 1, entry);
  }
}

static double pass_cost(const planner *p, int64_t lines, int64_t length) {
  int64_t bytes = 4 * length * rt_vector_bytes(p->target->isa);
  double misses = bytes > 8 * NEAR_LINE_BYTES ? 3 : bytes > NEAR_LINE_BYTES ? 1.5 : 1;
  double stages = ceil(log2((double)length) / 3);
  if (large_factors(length) > 1) stages += LARGE_STAGE_COST;
  return (double)base_ceil_div(lines, p->lanes) * ((double)length * (stages + 2) * misses + 16);
}

/* The length of the first of two passes over each row, or 0 if one pass over all rows is better. */
static int64_t choose_split(const planner *p, int64_t rows, int64_t length) {
  int64_t split = 0;
  double least = pass_cost(p, rows, length);
  for (int64_t n1 = 2; n1 * n1 <= length; n1++) {
    if (length % n1) continue;
    double cost = (double)rows * (pass_cost(p, length / n1, n1) + pass_cost(p, n1, length / n1));
    if (cost <= least) least = cost, split = n1;
  }
  return split;
}

static rt_fft_view rows_of(rt_fft_buffer buffer, int64_t points) {
  return (rt_fft_view){buffer, .line = 2 * points, .point = 2};
}

/* With a split, `from` and `to` must differ. */
static void add_last_axis(planner *p, rt_fft_view from, rt_fft_view to, int64_t rows,
                          int64_t length, int64_t split) {
  if (!split) {
    rt_fft_pass *pass = add_transform(p, from, to, 1, rows, length);
    pass->plane_rows = RT_FFT_ROW_IN_LINE;
    pass->is_odd_real = is_odd_real(p->problem);
    return;
  }
  int64_t n1 = split, n2 = length / split;
  rt_fft_view columns = {from.buffer, from.line, 2, 2 * n2};
  rt_fft_view transposed = {to.buffer, to.line, 2 * n1, 2};
  rt_fft_view result = {to.buffer, to.line, 2, 2 * n1};
  rt_fft_pass *first = add_transform(p, columns, transposed, rows, n2, n1);
  add_twists(p, first);
  add_transform(p, result, result, rows, n1, n2)->plane_rows = first->plane_rows = 1;
}

/* Returns the buffer that holds the result. */
static rt_fft_buffer add_leading_axes(planner *p, rt_fft_buffer from, rt_fft_buffer to,
                                      int64_t rows, int64_t points) {
  for (int axis = p->problem->rank - 2; axis >= 0; axis--) {
    int64_t length = p->problem->length[axis];
    rt_fft_view source = {from, 2 * length * points, 2, 2 * points}, result = source;
    result.buffer = from = to;
    rows /= length;
    add_transform(p, source, result, rows, points, length)->plane_rows = axis ? length : 0;
    points *= length;
  }
  return from;
}

static void add_passes(planner *p) {
  const rt_fft *fft = p->problem;
  rt_fft_plan *plan = p->plan;
  const bool is_odd = is_odd_real(fft);
  int64_t length = fft->length[fft->rank - 1], rows = 1;
  const int64_t spectrum = fft->real ? length / 2 + 1 : length;
  const int64_t signal_parts = fft->real ? length : 2 * length;
  if (fft->real && !is_odd) length /= 2;
  for (int axis = 0; axis < fft->rank - 1; axis++) rows *= fft->length[axis];
  int64_t split = is_odd ? 0 : choose_split(p, fft->rank == 1 ? fft->batch : rows, length);
  plan->slabs = fft->batch;
  if (fft->rank == 1 && !split) rows = fft->batch, plan->slabs = 1;
  const int64_t step =
      p->lanes * (fft->rank == 3 ? fft->length[1] / base_gcd(fft->length[1], p->lanes) : 1);
  const int64_t row_bytes = 2 * spectrum * base_dtype_bytes(p->target->dtype);
  plan->rows = rows;
  plan->band_rows = base_round_up(base_ceil_div(BAND_BYTES, row_bytes), step);
  plan->slab_stride[fft->inverse ? RT_FFT_OUT : RT_FFT_IN] = rows * signal_parts;
  plan->slab_stride[fft->inverse ? RT_FFT_IN : RT_FFT_OUT] = 2 * rows * spectrum;

  if (fft->real && fft->inverse) {
    rt_fft_view out = {RT_FFT_OUT, .line = signal_parts, .point = 2};
    rt_fft_view pairs = split || fft->rank > 1 ? rows_of(RT_FFT_TEMP, spectrum) : out;
    if (pairs.buffer == RT_FFT_TEMP) plan->temp_room = base_round_up(2 * rows * spectrum, p->lanes);
    rt_fft_buffer from = add_leading_axes(p, RT_FFT_IN, RT_FFT_TEMP, rows, spectrum);
    if (!is_odd) add_tangle(p, rows_of(from, spectrum), pairs, rows, length);
    add_last_axis(p, is_odd ? rows_of(from, spectrum) : pairs, out, rows, length, split);
  } else {
    rt_fft_view out = rows_of(RT_FFT_OUT, spectrum);
    rt_fft_view in = {RT_FFT_IN, .line = signal_parts, .point = 2};
    add_last_axis(p, in, out, rows, length, split);
    if (fft->real && !is_odd) add_tangle(p, out, out, rows, length);
    add_leading_axes(p, RT_FFT_OUT, RT_FFT_OUT, rows, spectrum);
  }
}

size_t rt_plan_fft(rt_fft_plan *plan, const rt_fft *problem, const rt_target *target) {
  rt_fft_plan measured;
  planner p = {plan ? plan : &measured, plan ? plan->tables : NULL, problem, target,
               rt_lanes(target)};
  plan = p.plan;
  *plan = (rt_fft_plan){.inverse = problem->inverse};
  add_passes(&p);

  int64_t slab_points = plan->slab_stride[RT_FFT_IN] / 2, bytes = base_dtype_bytes(target->dtype);
  plan->share_slabs = plan->slabs >= 2 * target->threads || slab_points < 2 * POINTS_PER_THREAD;
  int64_t shared_points = plan->share_slabs ? plan->slabs * slab_points : slab_points;
  plan->threads = (int)base_min(base_max(shared_points / POINTS_PER_THREAD, 1), target->threads);
  int64_t temps = plan->share_slabs ? plan->threads : 1;
  plan->line_room = rt_scratch_apart(plan->line_room * bytes, plan->threads) / bytes;
  plan->temp_room = rt_scratch_apart(plan->temp_room * bytes, temps) / bytes;
  plan->scratch_bytes =
      (size_t)((plan->threads * plan->line_room + temps * plan->temp_room) * bytes);
  return sizeof *plan + (size_t)(plan->table_size * bytes);
}
