/* What the examples share: verdicts, timing and pictures. */
#include "common.h"

#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void check(const char *what, double error, double limit) {
  printf("%s: %.2g (at most %g)\n", what, error, limit);
  if (!(error <= limit)) rg_fail("the result is wrong");
}

double relative_error(rg_array actual, rg_array expected) {
  RG_SCOPE;
  return rg_item(rg_div(rg_max(rg_abs(rg_sub(actual, expected))), rg_max(rg_abs(expected))));
}

double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void report_gradient(rg_fn loss, rg_array x) {
  RG_SCOPE;
  enum { CALLS = 15 };
  double times[CALLS];
  rg_fn f = rg_jit(rg_value_and_grad(loss));
  rg_list out = rg_call(f, x);
  for (int i = 0; i < CALLS; i++) {
    double start = seconds();
    rg_call_into(f, out, x);
    rg_wait(rg_get(out, 1));
    times[i] = seconds() - start;
  }
  printf("the loss starts at %.6e; its gradient has norm %.6e, and takes %.3f ms\n",
         rg_item(rg_get(out, 0)), rg_item(rg_vector_norm(rg_get(out, 1))),
         1e3 * rg_item(rg_median(rg_wrap(times, RG_F64, RG_SHAPE(CALLS)))));
}

static rg_array paint(rg_array field) {
  enum { ZOOM = 2 };
  rg_array level = rg_div(field, rg_max(rg_abs(field)));
  rg_array ink = rg_stack(rg_relu(rg_negative(level)), rg_abs(level), rg_relu(level), RG_AXIS(-1));
  rg_array pixels = rg_astype(rg_round(rg_sub(255, rg_mul(255, ink))), RG_U8);
  return rg_repeat(rg_repeat(pixels, ZOOM, RG_AXIS(0)), ZOOM, RG_AXIS(1));
}

void write_picture(const char *path, rg_list panels) {
  RG_SCOPE;
  rg_array picture = rg_call1(rg_jit(rg_func(paint)), rg_concat(panels, RG_AXIS(1)));
  if (!rg_is_valid(picture)) return;
  size_t size = (size_t)rg_size(picture);
  void *pixels = malloc(size);
  if (pixels && rg_read(picture, pixels, size) == RG_OK &&
      stbi_write_png(path, (int)rg_dim(picture, 1), (int)rg_dim(picture, 0), 3, pixels, 0))
    printf("wrote %s\n", path);
  else
    rg_fail("cannot write the picture");
  free(pixels);
}
