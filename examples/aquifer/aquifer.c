/* Maps how well the ground conducts water, from the levels in a few wells.
 *
 * The water table h of an island obeys -div(k h grad h) = rain - pumping, with sea level at the
 * coast. That is solved by finite elements on triangles, with rg_newton, which finds the sparse
 * Jacobian for itself. rg_lbfgs then fits log k at every node to eight pumping tests, through the
 * solves. */
#include "../common/common.h"

#include <math.h>
#include <stdio.h>

enum { RINGS = 16, NODES = 1 + 3 * RINGS * (RINGS + 1), TRIANGLES = 6 * RINGS * RINGS };
enum { COAST = NODES - 6 * RINGS }; /* the first node on it */
enum { TESTS = 8, WELLS = 90, PIXELS = 500 };

typedef struct {
  rg_array points, triangles; /* [NODES, 2] and [TRIANGLES, 3] */
  rg_array stiffness;         /* [TRIANGLES, 3, 3], where k h is 1 */
  rg_array is_coast, sources; /* [NODES], and [TESTS, NODES] */
  rg_array wells, levels;     /* their nodes, and what each test measured there */
} Island;

/* The mesh */

static double points[NODES][2];
static int triangles[TRIANGLES][3];

/* Ring r has 6r nodes. */
static int node(int ring, int place) {
  return ring ? 1 + 3 * ring * (ring - 1) + place % (6 * ring) : 0;
}

static void make_mesh(void) {
  int count = 0;
  for (int ring = 1; ring <= RINGS; ring++)
    for (int place = 0, inner = 0; place < 6 * ring; place++) {
      const int own = node(ring, place), next = node(ring, place + 1);
      const double angle = M_PI * (place + 0.25 * sin(own * own)) / (3 * ring);
      const double share = (ring + (ring < RINGS) * 0.2 * cos(own * own * 0.7)) / RINGS;
      const double radius = share * (0.82 + share * (0.1 * sin(3 * angle) + 0.06 * cos(5 * angle)));
      points[own][0] = radius * cos(angle), points[own][1] = radius * sin(angle);
      int *t = triangles[count++];
      t[0] = own, t[1] = next, t[2] = node(ring - 1, inner);
      if ((place + 1) % ring == 0) continue;
      t = triangles[count++];
      t[0] = next, t[1] = node(ring - 1, inner + 1), t[2] = node(ring - 1, inner);
      inner++;
    }
}

static rg_array cross(rg_array a, rg_array b) {
  return rg_sub(rg_mul(rg_at(a, RG_ELLIPSIS, 0), rg_at(b, RG_ELLIPSIS, 1)),
                rg_mul(rg_at(a, RG_ELLIPSIS, 1), rg_at(b, RG_ELLIPSIS, 0)));
}

/* So many nodes, on a spiral that covers the island evenly. */
static rg_array spread_nodes(rg_array all, int count) {
  rg_array i = rg_arange(RG_F64, 0.5, count), angles = rg_mul(i, 2.4);
  rg_array places =
      rg_mul(rg_stack(rg_cos(angles), rg_sin(angles)), rg_mul(rg_sqrt(rg_div(i, count)), 0.68));
  return rg_argmin(rg_vector_norm(rg_sub(rg_expand_dims(all, 2), places), RG_AXIS(1)), RG_AXIS(0));
}

static Island make_island(void) {
  make_mesh();
  Island land = {.points = rg_from(points, RG_F64, RG_SHAPE(NODES, 2)),
                 .triangles = rg_from(triangles, RG_I32, RG_SHAPE(TRIANGLES, 3))};
  rg_array corners = rg_take(land.points, land.triangles, RG_AXIS(0));
  rg_array sides = rg_sub(rg_roll(corners, 1, RG_AXIS(1)), rg_roll(corners, -1, RG_AXIS(1)));
  rg_array areas = rg_mul(cross(rg_at(sides, RG_ALL, 0), rg_at(sides, RG_ALL, 1)), 0.5);
  land.stiffness = rg_einsum("tix,tjx,t->tij", sides, sides, rg_div(0.25, areas));
  land.is_coast = rg_greater_equal(rg_arange(RG_I32, 0, NODES), COAST);
  rg_array shares = rg_broadcast_to(rg_expand_dims(areas, 1), RG_SHAPE(TRIANGLES, 3));
  rg_array pumps = rg_one_hot(RG_F64, spread_nodes(land.points, TESTS), NODES);
  land.sources =
      rg_sub(rg_segment_sum(rg_div(shares, 3), land.triangles, NODES), rg_mul(pumps, 0.25));
  land.wells = spread_nodes(land.points, WELLS);
  return land;
}

/* The model */

static rg_array corner_flows(const Island *land, rg_array x) {
  return rg_vecdot(land->stiffness, rg_expand_dims(rg_take(x, land->triangles), 1));
}

static rg_array in_triangles(const Island *land, rg_array x) {
  return rg_mean(rg_take(x, land->triangles), RG_AXIS(1), RG_KEEPDIMS);
}

/* What flows out of each node, beyond its source. */
static rg_array imbalance(const Island *land, rg_array h, rg_array log_k, rg_array source) {
  rg_array conductance = rg_mul(rg_exp(in_triangles(land, log_k)), in_triangles(land, h));
  rg_array outflow =
      rg_segment_sum(rg_mul(conductance, corner_flows(land, h)), land->triangles, NODES);
  return rg_where(land->is_coast, rg_sub(h, 1), rg_sub(outflow, source));
}

static rg_array water_table(const Island *land, rg_array log_k, rg_array source) {
  return rg_get(rg_newton(rg_method(imbalance, land), rg_ones_like(log_k), log_k, source), 0);
}

static rg_array well_levels(const Island *land, rg_array log_k) {
  rg_fn all_tests = rg_vmap(rg_method(water_table, land), RG_IN_AXES(RG_SHARED, 0));
  return rg_take(rg_call1(all_tests, log_k, land->sources), land->wells, RG_AXIS(1));
}

/* The wells say little of the ground between them, so a smooth map is preferred. */
static rg_array misfit(const Island *land, rg_array log_k) {
  rg_array roughness = rg_sum(rg_mul(corner_flows(land, log_k), rg_take(log_k, land->triangles)));
  return rg_add(rg_mul(rg_sum(rg_square(rg_sub(well_levels(land, log_k), land->levels))), 1e3),
                rg_mul(roughness, 0.005));
}

static rg_array bump(rg_array all, double x, double y, double width) {
  return rg_exp(rg_div(rg_sum(rg_square(rg_sub(all, rg_stack(x, y))), RG_AXIS(1)), -width * width));
}

/* The picture */

/* Each triangle has its mean value, but for a thin white edge. */
static rg_array draw(const Island *land, rg_array x) {
  static double values[TRIANGLES], image[PIXELS][PIXELS];
  rg_read(in_triangles(land, x), values, sizeof values);
  for (int t = 0; t < TRIANGLES; t++) {
    const double *p[] = {points[triangles[t][0]], points[triangles[t][1]], points[triangles[t][2]]};
    const int reach = PIXELS / RINGS, row = (int)((1 - p[0][1]) * PIXELS / 2),
              column = (int)((1 + p[0][0]) * PIXELS / 2);
    for (int i = row - reach; i <= row + reach; i++)
      for (int j = column - reach; j <= column + reach; j++) {
        bool is_inside = i >= 0 && i < PIXELS && j >= 0 && j < PIXELS;
        for (int k = 0; k < 3; k++) {
          const double *from = p[k], dx = p[(k + 1) % 3][0] - from[0],
                       dy = p[(k + 1) % 3][1] - from[1];
          is_inside &=
              dx * (1 - 2.0 * i / PIXELS - from[1]) - dy * (2.0 * j / PIXELS - 1 - from[0]) >
              0.5 / PIXELS * hypot(dx, dy);
        }
        if (is_inside) image[i][j] = values[t];
      }
  }
  return rg_from(image, RG_F64, RG_SHAPE(PIXELS, PIXELS));
}

int main(void) {
  RG_SCOPE;
  Island land = make_island();
  /* Gravel in the north-east, and clay in the south-west. */
  rg_array truth =
      rg_sub(bump(land.points, 0.25, 0.25, 0.25), bump(land.points, -0.25, -0.2, 0.25));
  rg_array levels = well_levels(&land, truth);
  land.levels =
      rg_add(levels, rg_normal(rg_rng_new(0), RG_F64, rg_shape_of(levels), RG_SCALE(1e-4)));
  printf("fitting %d nodes of %d triangles to %d levels\n", NODES, TRIANGLES, TESTS * WELLS);

  rg_fn loss = rg_method(misfit, &land);
  report_gradient(loss, rg_zeros_like(truth));
  rg_array fitted = rg_get(rg_lbfgs(loss, rg_zeros_like(truth), RG_AT_LEAST(-1.5), RG_AT_MOST(1.5),
                                    RG_ATOL(2e-3), RG_PROGRESS(10)),
                           0);
  check("error of the map", relative_error(fitted, truth), 0.15);
  rg_array table = rg_mul(rg_sub(water_table(&land, truth, rg_at(land.sources, 3)), 1), 7);
  write_picture("aquifer.png",
                rg_list_of(draw(&land, truth), draw(&land, table), draw(&land, fitted)));
  return rg_failed();
}
