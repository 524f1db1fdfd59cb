/* Heat spreads over a plate that is cut into 2 by 2 pieces, one for each device; then again on one.
 *
 * The function says nothing of devices. XLA exchanges the edges of the pieces at each step.
 *
 *   REAGENT_BACKEND=pjrt build/examples/sharded_stencil
 */
#include <reagent/reagent.h>
#include <stdio.h>

enum { SIZE = 256, STEPS = 100 };

static void diffuse(rg_array u, rg_array steps) {
  rg_arg inner = RG_RANGE(1, -1), before = RG_RANGE(0, -2), after = RG_RANGE(2, RG_END);
  RG_FOR (t, 0, steps) {
    rg_array vertical = rg_add(rg_at(u, before, inner), rg_at(u, after, inner));
    rg_array horizontal = rg_add(rg_at(u, inner, before), rg_at(u, inner, after));
    rg_assign(rg_at(u, inner, inner), rg_mul(0.25, rg_add(vertical, horizontal)));
  }
}

int main(void) {
  RG_SCOPE;
  rg_array plate = rg_uniform(rg_rng_new(1), RG_F32, RG_SHAPE(SIZE, SIZE));
  rg_mesh mesh = rg_mesh_new(RG_SHAPE(2, 2), "rows, columns");
  rg_array sharded = rg_shard(plate, mesh, "rows, columns");

  rg_fn run = rg_jit(rg_func(diffuse));
  rg_call(run, sharded, STEPS);
  rg_call(run, plate, STEPS);

  rg_shape piece = rg_shard_shape(sharded);
  double difference = rg_item(rg_max(rg_abs(rg_sub(sharded, plate))));
  printf("pieces of %d by %d; the largest difference from one device is %g\n", (int)piece.dims[0],
         (int)piece.dims[1], difference);
  return rg_failed() || !(difference <= 1e-6);
}
