/* Finds the source of a tsunami from the waves that gauges record later.
 *
 * The model is in model.h. Its fields live in the
 * caller's column-major buffers, as in a Fortran code. L-BFGS fits the initial surface, with
 * gradients from the checkpointed adjoint of the time loop. */
#include "../common/common.h"
#include "model.h"

#include <stdio.h>

enum { NX = 128, NY = 96, GAUGE_SPACING = 3, QUIET_STEPS = 60, STEPS = 200 };

typedef struct {
  rg_array depth, observed;
} Ocean;

/* Runs from rest, leaves the last surface in h, and returns what the gauges record. */
static rg_array simulate(const Ocean *ocean, rg_array h) {
  rg_array u = rg_zeros_like(h), v = rg_zeros_like(h);
  rg_array gauges = rg_at(h, RG_RANGE(0, NX, GAUGE_SPACING), RG_RANGE(0, NY, GAUGE_SPACING));
  rg_array record = rg_zeros(RG_F64, RG_SHAPE(STEPS, rg_dim(gauges, X), rg_dim(gauges, Y)));
  RG_FOR (t, 0, STEPS, RG_CHECKPOINTS(20)) {
    step(ocean->depth, h, u, v);
    rg_assign(rg_at(record, t), gauges);
  }
  return rg_at(record, RG_RANGE(QUIET_STEPS, STEPS));
}

static rg_array misfit(const Ocean *ocean, rg_array surface) {
  return rg_sum(rg_square(rg_sub(simulate(ocean, rg_copy(surface)), ocean->observed)));
}

int main(void) {
  RG_SCOPE;
  static double depth[NY][NX], surface[NY][NX];
  for (int y = 0; y < NY; y++)
    for (int x = 0; x < NX; x++) {
      depth[y][x] = 4000 - 3000 * bump(x - 85, y - 55, 15);
      surface[y][x] = 2 * bump(x - 40, y - 35, 6) - 1.5 * bump(x - 50, y - 45, 5);
    }
  Ocean ocean = {.depth = rg_wrap(depth, RG_F64, RG_SHAPE(NX, NY), RG_COL_MAJOR, RG_READ_ONLY)};
  rg_array h = rg_wrap(surface, RG_F64, RG_SHAPE(NX, NY), RG_COL_MAJOR);

  rg_array source = rg_copy(h);
  ocean.observed = rg_call1(rg_jit(rg_method(simulate, &ocean)), h);
  rg_array waves = rg_copy(h);
  printf("after %.0f minutes, the sea at the source is %.3f m high\n", STEPS * dt / 60,
         surface[35][40]);

  rg_assign(h, 0);
  rg_fn loss = rg_method(misfit, &ocean);
  report_gradient(loss, h);
  rg_assign(h,
            rg_get(rg_lbfgs(loss, h, RG_MAX_STEPS(20), RG_PROGRESS(4), RG_ALLOW_UNCONVERGED), 0));
  printf("the fit says it was %.3f m\n", surface[35][40]);

  check("error of the recovered surface", relative_error(h, source), 0.01);
  write_picture("ocean.png",
                rg_list_of(rg_transpose(source), rg_transpose(waves), rg_transpose(h)));
  return rg_failed();
}
