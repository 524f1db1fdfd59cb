/* Fits a small network to noisy samples of a curve, by compiled gradient steps. */
#include <reagent/reagent.h>

#include <stdio.h>
#include <time.h>

enum { SAMPLES = 256, HIDDEN = 32, STEPS = 5000 };

typedef struct {
  rg_array w, b;
} Layer;
typedef struct {
  Layer hidden, out;
} Network;
RG_STRUCT(Layer, RG_ARRAY(w), RG_ARRAY(b));
RG_STRUCT(Network, RG_NESTED(hidden, Layer), RG_NESTED(out, Layer));

/* Uniform in [-size, size). */
static rg_array noise(rg_rng rng, rg_shape shape, double size) {
  return rg_mul(rg_sub(rg_uniform(rng, RG_F32, shape), 0.5), 2 * size);
}

static rg_array apply(Layer layer, rg_array x) { return rg_add(rg_matmul(x, layer.w), layer.b); }

/* The weights are captured: each compiled call reads them, and updates them in place. */
static rg_array train_step(Network *net, rg_array x, rg_array y, rg_array rate) {
  rg_list weights = RG_LEAVES(Network, net);
  rg_tape tape = rg_watch(weights);
  rg_array loss = rg_mean(rg_square(rg_sub(apply(net->out, rg_tanh(apply(net->hidden, x))), y)));
  rg_list gradients = rg_backward(tape, loss);
  for (int i = 0; i < rg_count(weights); i++)
    rg_assign(rg_get(weights, i), rg_sub(rg_get(weights, i), rg_mul(rate, rg_get(gradients, i))));
  return loss;
}

static double seconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(void) {
  RG_SCOPE;
  rg_rng rng = rg_rng_new(42);
  rg_array x = noise(rng, RG_SHAPE(SAMPLES, 1), 2);
  rg_array y = rg_add(rg_sin(rg_mul(x, 3)), noise(rng, RG_SHAPE(SAMPLES, 1), 0.1));
  Network net = {{noise(rng, RG_SHAPE(1, HIDDEN), 3), noise(rng, RG_SHAPE(HIDDEN), 3)},
                 {noise(rng, RG_SHAPE(HIDDEN, 1), 0.1), rg_zeros(RG_F32, RG_SHAPE(1))}};
  printf("Fitting a network of %d tanh units to %d noisy samples of sin(3x).\n", HIDDEN, SAMPLES);

  rg_fn step = rg_jit(rg_method(train_step, &net));
  const double rate = 0.03, started = seconds();
  if (rg_compile(step, x, y, rate) != RG_OK) return 1;
  const double compiled = seconds();

  rg_array loss = rg_zeros(RG_F32, RG_SHAPE());
  for (int i = 0; i < STEPS; i++) {
    if (rg_call_into(step, loss, x, y, rate) != RG_OK) return 1;
    if (i % (STEPS / 10) == 0 || i == STEPS - 1) printf("step %4d  loss %.5f\n", i, rg_item(loss));
  }
  printf("traced and compiled in %.1f ms; %.1f us a step\n", 1e3 * (compiled - started),
         1e6 * (seconds() - compiled) / STEPS);
  return !(rg_item(loss) < 0.01); /* the noise alone gives 0.0033 */
}
