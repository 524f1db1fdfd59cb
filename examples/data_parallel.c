/* Trains a small network with its batch spread over 4 devices, and again on one.
 *
 * Only the inputs are sharded. XLA gives each device the weights, and sums their gradients.
 *
 *   REAGENT_BACKEND=pjrt build/examples/data_parallel
 */
#include <math.h>
#include <reagent/reagent.h>
#include <stdio.h>

enum { BATCH = 256, FEATURES = 8, HIDDEN = 32, STEPS = 200 };

typedef struct {
  rg_array first, second;
} network;

static rg_array train_step(network *net, rg_array x, rg_array y) {
  rg_list weights = rg_list_of(net->first, net->second);
  rg_tape tape = rg_watch(weights);
  rg_array predicted = rg_matmul(rg_tanh(rg_matmul(x, net->first)), net->second);
  rg_array loss = rg_mean(rg_square(rg_sub(predicted, y)));
  rg_list gradients = rg_backward(tape, loss);
  for (int i = 0; i < rg_count(weights); i++)
    rg_add_at(rg_get(weights, i), rg_mul(-0.1, rg_get(gradients, i)));
  return loss;
}

static rg_array noise(rg_rng rng, int rows, int columns) {
  return rg_sub(rg_uniform(rng, RG_F32, RG_SHAPE(rows, columns)), 0.5);
}

/* Returns the last loss. */
static double train(int devices) {
  RG_SCOPE;
  rg_rng rng = rg_rng_new(1);
  network net = {noise(rng, FEATURES, HIDDEN), noise(rng, HIDDEN, 1)};
  rg_mesh mesh = rg_mesh_new(RG_SHAPE(devices), "data");
  rg_array x = rg_shard(noise(rng, BATCH, FEATURES), mesh, "data");
  rg_array y = rg_sin(rg_matmul(x, noise(rng, FEATURES, 1))); /* sharded as x is */

  rg_fn step = rg_jit(rg_method(train_step, &net));
  double first = rg_item(rg_call1(step, x, y));
  for (int i = 2; i < STEPS; i++) {
    RG_SCOPE;
    rg_call1(step, x, y); /* the devices run behind this loop */
  }
  double last = rg_item(rg_call1(step, x, y));
  printf("%3d rows a device: the loss falls from %.6f to %.6f\n", (int)rg_shard_shape(y).dims[0],
         first, last);
  return last;
}

int main(void) {
  double spread = train(4), alone = train(1);
  return rg_failed() || !(fabs(spread - alone) <= 1e-3 * alone);
}
