/* Whole programs, as a user writes them. */
#include "trace/harness.h"

#include <math.h>

static rg_array project(rg_array a, rg_array x) {
  rg_array out = rg_zeros(RG_F32, RG_SHAPE(rg_dim(a, 0)));
  rg_assign(out, rg_matmul(a, x));
  return out;
}

TEST(a_product_of_host_arrays) {
  float a[2][2] = {{1, 2}, {3, 4}}, x[2] = {5, 6}, y[2];
  rg_array borrowed = rg_wrap(a, RG_F32, RG_SHAPE(2, 2)), copied = rg_from(x, RG_F32, RG_SHAPE(2));
  if (rg_read(rg_call1(rg_jit(rg_func(project)), borrowed, copied), y, sizeof y) != RG_OK) fail();
  assert_true(y[0] == 17 && y[1] == 39);
}

typedef struct {
  rg_array w, b;
} Layer;
typedef struct {
  Layer *layers;
  int depth;
  rg_optimizer adam;
} Model;
RG_STRUCT(Layer, RG_ARRAY(w), RG_ARRAY(b));
RG_STRUCT(Model, RG_NESTED_N(layers, Layer, RG_FIELD(depth)));

static rg_array forward(const Model *model, rg_array x) {
  for (int i = 0; i < model->depth; i++)
    x = rg_add(rg_matmul(i ? rg_tanh(x) : x, model->layers[i].w), model->layers[i].b);
  return x;
}

static rg_array train_step(Model *model, rg_array x, rg_array labels) {
  rg_list params = RG_LEAVES(Model, model);
  rg_tape tape = rg_watch(params);
  rg_array loss = rg_cross_entropy(forward(model, x), labels);
  rg_optimizer_step(model->adam, params, rg_backward(tape, loss));
  return loss;
}

TEST(a_network_learns_xor_in_the_same_steps_in_both_modes) {
  rg_array batch = rg_reshape(F64(0, 0, 0, 1, 1, 0, 1, 1), RG_SHAPE(4, 2)),
           labels = I32(0, 1, 1, 0);
  Layer layers[2];
  Model model = {.layers = layers, .depth = 2};
  int steps[2];
  FOR_MODES(step, rg_method(train_step, &model)) {
    rg_rng rng = rg_rng_new(1);
    layers[0] = (Layer){rg_sub(rg_uniform(rng, RG_F64, RG_SHAPE(2, 8)), 0.5),
                        rg_zeros(RG_F64, RG_SHAPE(8))};
    layers[1] = (Layer){rg_sub(rg_uniform(rng, RG_F64, RG_SHAPE(8, 2)), 0.5),
                        rg_zeros(RG_F64, RG_SHAPE(2))};
    model.adam = rg_adam(RG_LEAVES(Model, &model), 0.1);
    for (steps[mode] = 0; steps[mode] < 200; steps[mode]++) {
      RG_SCOPE;
      if (rg_item(rg_call1(step, batch, labels)) < 0.01) break;
    }
    assert_values(rg_argmax(forward(&model, batch), RG_AXIS(1)), 0, 1, 1, 0);
  }
  assert_in_range(steps[0], 5, 199);
  assert_int_equal(steps[0], steps[1]);
}

/* Nested bodies, a check that runs, and writes through views. At 2 it is x^4 + x^2 sin x. */
static rg_array winding(rg_array x) {
  rg_array terms = rg_ones(RG_F64, RG_SHAPE(2)), passes = rg_copy(0);
  RG_WHILE (rg_less(rg_at(terms, 0), 10)) {
    rg_add_at(passes, 1);
    RG_FOR (i, 0, rg_where(rg_less(passes, 3), 2, 1)) {
      rg_assign(rg_at(terms, i), rg_mul(rg_at(terms, i), x));
    }
    RG_IF (rg_equal(passes, 3)) {
      rg_assign(rg_at(terms, 1), rg_mul(rg_at(terms, 1), rg_sin(x)));
    }
    RG_ENDIF
  }
  return rg_sum(terms);
}

TEST(nested_bodies_go_through_every_transform) {
  const double value = 16 + 4 * sin(2), slope = 32 + 4 * sin(2) + 4 * cos(2),
               curvature = 48 - 2 * sin(2) + 8 * cos(2);
  FOR_MODES(f, rg_func(winding)) {
    assert_values(rg_call1(f, 2.0), value);
    assert_values(rg_call1(rg_grad(rg_checkpoint(f)), 2.0), slope);
    assert_values(rg_get(rg_call(rg_jvp(f), 2.0, 3.0), 1), 3 * slope);
    assert_values(rg_get(rg_call(rg_vjp(f), 2.0, 3.0), 1), 3 * slope);
    assert_values(rg_call1(rg_jacobian(f), 2.0), slope);
    assert_values(rg_call1(rg_vmap(rg_hessian(f)), F64(2, 20)), curvature, 0);
  }
}

static rg_array noisy_length(const rg_rng *rng, rg_array row) {
  return rg_add(rg_length(row), rg_uniform(*rng, RG_F64, RG_SHAPE()));
}

static rg_array softmax_of_row(rg_array row) {
  rg_array weights = rg_exp(rg_sub(row, rg_max(row)));
  return rg_div(weights, rg_sum(weights));
}

static rg_array softmax_by_events(rg_array values, rg_array offsets) {
  return rg_ragged_values(rg_map_rows1(rg_func(softmax_of_row), rg_ragged(values, offsets)));
}

TEST(ragged_rows_in_corners) {
  rg_rng rng = rg_rng_new(1);
  rg_array drawn =
      rg_map_rows1(rg_method(noisy_length, &rng), rg_ragged(F64(1, 2), I32(0, 0, 0, 2)));
  assert_values(rg_floor(drawn), 0, 0, 2);
  assert_true(rg_item(rg_at(drawn, 0)) != rg_item(rg_at(drawn, 1)));
  rg_array none = rg_zeros(RG_F64, RG_SHAPE(0));
  FOR_MODES(f, rg_func(softmax_by_events)) {
    assert_int_equal(rg_size(rg_call1(f, none, I32(0))), 0);
    assert_int_equal(rg_size(rg_call1(f, none, I32(0, 0, 0))), 0);
    rg_array two_sets = rg_reshape(F64(1, 1, 7, 0, log(3), 5), RG_SHAPE(2, 3));
    assert_values(rg_call1(rg_vmap(f, RG_IN_AXES(0, RG_SHARED)), two_sets, I32(0, 2, 3)), 0.5, 0.5,
                  1, 0.25, 0.75, 1);
  }
}

#define OF_ROW(name, ...)                                                                          \
  static rg_array name(rg_array x) { return __VA_ARGS__; }
OF_ROW(product, rg_prod(x))
OF_ROW(variance, rg_var(x))
OF_ROW(any_large, rg_any(rg_greater(x, 4)))
OF_ROW(soft_maximum, rg_logsumexp(x))
OF_ROW(softmax, rg_softmax(x))
OF_ROW(running_product, rg_cumprod(x))
OF_ROW(clipped, rg_clip(x, 2, 4))

TEST(the_library_gives_for_ragged_rows_what_it_gives_for_each) {
  const rg_fn functions[] = {rg_func(product),      rg_func(variance), rg_func(any_large),
                             rg_func(soft_maximum), rg_func(softmax),  rg_func(running_product),
                             rg_func(clipped)};
  rg_array values = F64(3, 1, 2, 5, 4, 4, 0, 9);
  const int offsets[] = {0, 3, 4, 8};
  for (int i = 0; i < 7; i++) {
    rg_array all =
        rg_map_rows1(functions[i], rg_ragged(values, rg_from(offsets, RG_I32, RG_SHAPE(4))));
    for (int row = 0; row < 3; row++) {
      const rg_arg range = RG_RANGE(offsets[row], offsets[row + 1]);
      rg_array expected = rg_astype(rg_call1(functions[i], rg_at(values, range)), RG_F64);
      rg_array found = rg_ndim(expected) ? rg_at(rg_ragged_values(all), range) : rg_at(all, row);
      if (!(rg_item(rg_max(rg_abs(rg_sub(found, expected)))) < 1e-12))
        fail_msg("function %d, row %d: %s", i, row, rg_error_message());
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_product_of_host_arrays),
      harness_test(a_network_learns_xor_in_the_same_steps_in_both_modes),
      harness_test(nested_bodies_go_through_every_transform),
      harness_test(ragged_rows_in_corners),
      harness_test(the_library_gives_for_ragged_rows_what_it_gives_for_each),
  };
  return harness_run(tests);
}
