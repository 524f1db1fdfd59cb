/* Rotating shallow water on a periodic, staggered grid. A step reaches one cell along X, and two
 * along Y. */
#ifndef EXAMPLES_OCEAN_MODEL_H
#define EXAMPLES_OCEAN_MODEL_H

#include <math.h>
#include <reagent/reagent.h>

enum { X, Y, AHEAD = 1, BEHIND = -1 };
static const double dx = 5e3, dt = 6, gravity = 9.81, coriolis = 1e-4; /* metres and seconds */

/* The derivative and the mean of a field, half a cell ahead or behind. */
static inline rg_array slope(rg_array field, int axis, int side) {
  return rg_mul(rg_sub(rg_roll(field, -side, RG_AXIS(axis)), field), side / dx);
}

static inline rg_array mean(rg_array field, int axis, int side) {
  return rg_mul(rg_add(rg_roll(field, -side, RG_AXIS(axis)), field), 0.5);
}

/* Advances the surface h, and the velocities u and v on the faces ahead of each cell. */
static inline void step(rg_array depth, rg_array h, rg_array u, rg_array v) {
  rg_array turn_u = rg_mul(coriolis, mean(mean(v, X, AHEAD), Y, BEHIND));
  rg_add_at(u, rg_mul(dt, rg_sub(turn_u, rg_mul(gravity, slope(h, X, AHEAD)))));
  rg_array turn_v = rg_mul(-coriolis, mean(mean(u, Y, AHEAD), X, BEHIND));
  rg_add_at(v, rg_mul(dt, rg_sub(turn_v, rg_mul(gravity, slope(h, Y, AHEAD)))));

  rg_array water = rg_add(depth, h);
  rg_array flux_x = rg_mul(u, mean(water, X, AHEAD)), flux_y = rg_mul(v, mean(water, Y, AHEAD));
  rg_add_at(h, rg_mul(-dt, rg_add(slope(flux_x, X, BEHIND), slope(flux_y, Y, BEHIND))));
}

static inline double bump(int x, int y, double width) {
  return exp(-(x * x + y * y) / (width * width));
}

#endif
