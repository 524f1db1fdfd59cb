/* Fast Fourier transforms of 1 to 3 axes.
 *
 * There is one primitive: transform as many lines as a vector has lanes, side by side. A long
 * contiguous line of n1 * n2 points is seen as a matrix, and takes two such passes with a twist
 * between them. A real line is transformed as a complex one of half the length, and untangled; or
 * if its length is odd, with imaginary parts of zero.
 * simd/fft.h runs the plan. */
#ifndef RUNTIME_FFT_H
#define RUNTIME_FFT_H

#include "runtime/routine.h"

/* A prime radix costs each point that many products. Bluestein's method costs as much as about 300.
 */
enum { RT_FFT_MAX_RADIX = 127, RT_FFT_MAX_PASSES = 5, RT_FFT_MAX_STAGES = 40 };

/* A real signal's spectrum has half as many points on the last axis, rounded down, and one more. An
 * inverse divides by the number of points. */
typedef struct {
  int64_t batch, length[3];
  int rank;
  bool inverse, real;
} rt_fft;

typedef enum { RT_FFT_IN, RT_FFT_OUT, RT_FFT_TEMP } rt_fft_buffer;

/* Strides count real numbers. Either `line` or `point` is 2. */
typedef struct {
  rt_fft_buffer buffer;
  int64_t plane, line, point;
} rt_fft_view;

enum { RT_FFT_ROW_IN_LINE = -1 }; /* as `plane_rows`: there is one plane, and its lines are rows */

/* Works on `planes` times `lines` lines of `length` points. Tables are offsets in plan->tables. */
typedef struct {
  bool tangles;     /* between a real signal's spectrum and that of its pairs; else it transforms */
  bool is_odd_real; /* the lines on the signal's side are real, and the others half a spectrum */
  rt_fft_view from, to;
  int64_t planes, lines, length;
  /* How many rows, or lines along the last axis, a plane has. 0 if the pass mixes all of them. */
  int64_t plane_rows;
  uint8_t radices[RT_FFT_MAX_STAGES]; /* ends with 0 */
  int64_t roots;
  /* The factors too large to be radices make the first stage, by Bluestein's method: a convolution
   * of `length` points, with its own radices and roots. `chirp` has `radix` entries, and `filter`
   * is the transform of the other side of the convolution. `radix` is 1 if there is no such stage.
   */
  struct {
    int64_t radix, length, roots, chirp, filter;
    uint8_t radices[RT_FFT_MAX_STAGES];
  } large;
  /* Point k of line j is multiplied by root j * k of lines * length: the product of an entry for
   * j's group of lanes and one for its lane. Both are 0 if there is no twist. */
  int64_t group_twists, lane_twists;
  double scale;
} rt_fft_pass;

/* A slab is a part of the batch that goes through all passes before the next one starts.
 * Likewise a band of its rows goes through neighbouring passes that keep rows apart. */
typedef struct {
  rt_fft_pass passes[RT_FFT_MAX_PASSES];
  int pass_count, threads;
  bool inverse, share_slabs; /* threads take whole slabs; else they share each pass */
  int64_t slabs, slab_stride[2], rows, band_rows;
  int64_t line_room, temp_room; /* elements of scratch, for one thread and for one slab */
  int64_t table_size;           /* in elements */
  size_t scratch_bytes;
  _Alignas(64) unsigned char tables[];
} rt_fft_plan;

/* Which of the lines in work a lane holds. Parts are split within each 16 bytes, `group` elements,
 * where shuffles are cheap, and that mixes the lines of two vectors. */
#define RT_FFT_LINE_IN(lane, lanes, group)                                                         \
  ((lane) % (group) / ((group) / 2) * ((lanes) / 2) + (lane) / (group) * ((group) / 2) +           \
   (lane) % ((group) / 2))

/* A large prime factor, or an odd real length, needs lines enough to fill the lanes, and short
 * enough to stay in the cache side by side. */
bool rt_fft_takes(const rt_fft *problem);
/* A quick length for the convolution that gives a transform of so many points. */
int64_t rt_fft_convolved_length(int64_t length);

/* Returns the plan's size, and fills the plan if it is not NULL. */
size_t rt_plan_fft(rt_fft_plan *plan, const rt_fft *problem, const rt_target *target);

/* exp(-2 pi i k / n), for k >= 0. It is exact on the axes. */
base_scalar rt_unit_root(int64_t k, int64_t n);

#endif
