/* A checkpoint that version 0.1 wrote must always open. It is RG_STATE of this model after
 * SAVED_STEPS steps. Never write it again: add another file for a new version. */
#include "reagent/reagent.h"
#include "support/test.h"

enum { SAVED_STEPS = 3, MORE_STEPS = 2 };

typedef struct {
  rg_array w, b;
} Layer;

typedef struct {
  Layer layers[2];
  rg_optimizer adam;
  rg_rng rng;
} Model;

RG_STRUCT(Layer, RG_ARRAY(w), RG_ARRAY(b));
RG_STRUCT(Model, RG_NESTED_N(layers, Layer, 2), RG_STATE_OF(adam), RG_STATE_OF(rng));

static Model make_model(uint64_t seed) {
  Model model = {.rng = rg_rng_new(seed)};
  for (int i = 0; i < 2; i++)
    model.layers[i] = (Layer){rg_uniform(model.rng, RG_F32, RG_SHAPE(3, 3)),
                              rg_uniform(model.rng, RG_F32, RG_SHAPE(3))};
  model.adam = rg_adam(RG_LEAVES(Model, &model), 0.1);
  return model;
}

static void train(Model *model, int steps) {
  for (int step = 0; step < steps; step++) {
    RG_SCOPE;
    rg_list params = RG_LEAVES(Model, model);
    rg_array x = rg_uniform(model->rng, RG_F32, RG_SHAPE(4, 3));
    rg_tape tape = rg_watch(params);
    for (int i = 0; i < 2; i++)
      x = rg_tanh(rg_add(rg_matmul(x, model->layers[i].w), model->layers[i].b));
    rg_optimizer_step(model->adam, params, rg_backward(tape, rg_sum(rg_square(x))));
  }
}

/* The later steps agree only if the optimiser's and the generator's state came back too. */
static void training_goes_on_from_the_first_releases_checkpoint(void **state) {
  (void)state;
  RG_SCOPE;
  Model resumed = make_model(2), unbroken = make_model(1);
  assert_int_equal(rg_load_into("tests/ship/checkpoint-0.1.safetensors", RG_STATE(Model, &resumed)),
                   RG_OK);
  train(&resumed, MORE_STEPS);
  train(&unbroken, SAVED_STEPS + MORE_STEPS);
  rg_list got = RG_LEAVES(Model, &resumed), expected = RG_LEAVES(Model, &unbroken);
  assert_int_equal(rg_count(got), 4);
  for (int i = 0; i < rg_count(got); i++)
    assert_true(rg_item(rg_max(rg_abs(rg_sub(rg_get(got, i), rg_get(expected, i))))) < 1e-5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(training_goes_on_from_the_first_releases_checkpoint),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
