/* Derivatives that are easy to get wrong: complex numbers, zeros, poles, ties and loops. */
#include "trace/harness.h"

#include <math.h>

static rg_array gradient(rg_fn f, rg_array x) { return rg_call1(rg_grad(f), x); }

static rg_array modulus_of_parts(rg_array x) {
  return rg_square(rg_abs(rg_complex(rg_at(x, 0), rg_at(x, 1))));
}
static rg_array rotation(rg_array t) {
  return rg_sum(rg_imag(rg_exp(rg_complex(rg_zeros_like(t), rg_mul(t, 2)))));
}
static rg_array energy(rg_array z) { return rg_sum(rg_square(rg_abs(z))); }
static rg_array gathered_energy(rg_array z) {
  return energy(rg_sum(rg_mul(rg_take(z, I32(2, 0, 2)), F64(1, 2, 3))));
}

TEST(complex_gradients_are_by_the_real_part_plus_i_by_the_imaginary) {
  assert_values(gradient(rg_func(modulus_of_parts), F64(3, -2)), 6, -4);
  assert_values(gradient(rg_func(rotation), F64(0.5)), 1.0806046117);
  rg_array g = gradient(rg_func(energy), rg_complex(F64(1, 0, 0), F64(2, -3, 0)));
  assert_values(rg_real(g), 2, 0, 0);
  assert_values(rg_imag(g), 4, -6, 0);
  g = gradient(rg_func(gathered_energy), rg_complex(F64(1, 5, 2), F64(-1, 7, 3)));
  assert_values(rg_real(g), 40, 0, 80);
  assert_values(rg_imag(g), 40, 0, 80);
}

static rg_array product(rg_array x) { return rg_prod(x); }
static rg_array deviation(rg_array x) { return rg_std(x); }
static rg_array polynomial(rg_array x, rg_array powers) {
  return rg_sum(rg_mul(F64(4, 3, 2), rg_pow(x, powers)));
}

TEST(zeros_are_not_divided_by) {
  assert_values(gradient(rg_func(product), F64(2, 0, 5)), 0, 10, 0);
  assert_values(gradient(rg_func(deviation), F64(2, 2, 2)), 0, 0, 0);
  assert_values(rg_call1(rg_hessian(rg_func(product)), F64(0, 0, 5)), 0, 5, 0, 5, 0, 0, 0, 0, 0);
  assert_values(rg_call1(rg_grad(rg_func(polynomial)), F64(0), I32(0, 1, 2)), 3);
  assert_values(rg_call1(rg_grad(rg_func(polynomial)), F64(0), F64(0, 1, 2)), 3);
  assert_values(rg_call1(rg_hessian(rg_func(polynomial)), F64(0), F64(0, 1, 2)), 4);
}

TEST(a_scattered_product_with_repeats) {
  rg_fn f =
      rg_parse("func.func @main(%u: tensor<3xf64>) -> tensor<2xf64> {\n"
               "  %ones = stablehlo.constant dense<1.0> : tensor<2xf64>\n"
               "  %i = stablehlo.constant dense<[0, 0, 1]> : tensor<3xi32>\n"
               "  %y = \"stablehlo.scatter\"(%ones, %i, %u) <{scatter_dimension_numbers = "
               "#stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], "
               "index_vector_dim = 1>}> ({\n"
               "  ^bb0(%a: tensor<f64>, %b: tensor<f64>):\n"
               "    %r = stablehlo.multiply %a, %b : tensor<f64>\n"
               "    stablehlo.return %r : tensor<f64>\n"
               "  }) : (tensor<2xf64>, tensor<3xi32>, tensor<3xf64>) -> tensor<2xf64>\n"
               "  return %y : tensor<2xf64>\n}");
  assert_values(rg_get(rg_call(rg_vjp(f), F64(2, 3, 5), 1), 1), 3, 2, 1);
  assert_values(rg_get(rg_call(rg_vjp(f), F64(0, 3, 0), 1), 1), 3, 0, 1);
}

static rg_array elu(rg_array x) {
  return rg_sum(rg_where(rg_greater(x, 0), x, rg_sub(rg_exp(x), 1)));
}
static rg_array floored_norm(rg_array v) { return rg_maximum(rg_sqrt(rg_vecdot(v, v)), 0.5); }
static rg_array entropy(rg_array p) {
  return rg_sum(rg_where(rg_greater(p, 0), rg_mul(p, rg_log(p)), 0));
}
static rg_array squared_exp(rg_array x) { return rg_sum(rg_square(rg_sub(rg_exp(x), 1))); }
static rg_array misfit(rg_array w, rg_array rows, rg_array present) {
  return rg_sum(rg_where(rg_greater(present, 0), rg_square(rg_matmul(rows, w)), 0));
}

TEST(a_zero_cotangent_stays_zero) {
  assert_values(gradient(rg_func(elu), F64(800)), 1);
  assert_values(rg_call1(rg_hessian(rg_func(elu)), F64(800, -1)), 0, 0, 0, 1 / M_E);
  assert_values(gradient(rg_func(floored_norm), F64(0, 0)), 0, 0);
  assert_values(gradient(rg_func(entropy), F64(0, 1)), 0, 1);
  rg_array rows = rg_reshape(F64(1, 2, NAN, INFINITY), RG_SHAPE(2, 2));
  assert_values(rg_call1(rg_grad(rg_func(misfit)), F64(1, 1), rows, I32(1, 0)), 6, 12);
}

TEST(the_guard_keeps_the_hessian_where_the_cotangent_passes_through_zero) {
  assert_values(rg_call1(rg_hessian(rg_func(squared_exp)), F64(0)), 2);
  assert_values(rg_call1(rg_jacobian(rg_grad(rg_func(squared_exp)), RG_REVERSE_MODE), F64(0)), 2);
}

static rg_array normalised(rg_array x) {
  rg_array centred = rg_sub(x, rg_mean(x));
  rg_array unit = rg_div(centred, rg_sqrt(rg_add(rg_mean(rg_square(centred)), 1e-5)));
  return rg_sum(rg_mul(rg_sin(unit), x));
}

TEST(code_that_has_no_pole_gets_no_guard) {
  assert_int_equal(harness_occurrences(rg_hlo(rg_grad(rg_func(normalised)), F64(1, 2)), "select"),
                   0);
}

static rg_array largest(rg_array x) { return rg_max(x); }
static rg_array running_largest(rg_array x) { return rg_at(rg_cummax(x), -1); }
static rg_array kinks(rg_array x) { return rg_sum(rg_add(rg_maximum(x, 0), rg_abs(x))); }

TEST(ties_share_equally) {
  assert_values(gradient(rg_func(largest), F64(7, 2, 7)), 0.5, 0, 0.5);
  assert_values(gradient(rg_func(running_largest), F64(7, 7, 2, 7, 1, 7)), 0.25, 0.25, 0, 0.25, 0,
                0.25);
  assert_values(gradient(rg_func(kinks), F64(0)), 0.5);
}

static rg_array weighted_q(rg_array a) {
  rg_array weights = rg_reshape(F64(0, 0, 0, 1, 0, 0, 0, 2, 0), RG_SHAPE(3, 3));
  return rg_sum(rg_mul(rg_get(rg_qr(a), 0), weights));
}

TEST(qr_of_a_matrix_that_is_triangular_already) {
  assert_values(gradient(rg_func(weighted_q), rg_diag(F64(2, 4, 1))), 0, 0, 0, 0.5, 0, 0, 0, 0.5,
                0);
}

static rg_array recurrence(const int *checkpoints, rg_array a) {
  rg_array w = F64(1, 2, 3, 4, 5), s = rg_ones(RG_F64, RG_SHAPE(1));
  RG_FOR (t, 0, 5, RG_CHECKPOINTS(*checkpoints)) {
    rg_assign(s, rg_add(rg_mul(rg_mul(a, s), rg_at(w, t)), 1));
  }
  return rg_sum(s);
}

TEST(a_checkpointed_loop_reads_its_counter) {
  for (int checkpoints = 1; checkpoints <= 6; checkpoints++) {
    rg_list out = rg_call(rg_value_and_grad(rg_method(recurrence, &checkpoints)), 0.5);
    assert_values(rg_get(out, 0), 27.25);
    assert_values(rg_get(out, 1), 167.5);
  }
}

static rg_array power_past_100(rg_array x) {
  rg_array v = rg_copy(x);
  RG_WHILE (rg_less(v, 100)) {
    rg_assign(v, rg_mul(v, x));
  }
  return v;
}

TEST(a_loop_whose_length_depends_on_the_data) {
  rg_list out = rg_call(rg_value_and_grad(rg_func(power_past_100)), 3.0);
  assert_values(rg_get(out, 0), 243);
  assert_values(rg_get(out, 1), 405);
  assert_values(rg_call1(rg_vmap(rg_grad(rg_func(power_past_100))), F64(3, 200, 11)), 405, 1, 22);
}

typedef struct {
  int checkpoints, known_steps;
} schedule;

static int count_step(void *steps, int input_count, const rg_buffer *in, int output_count,
                      const rg_buffer *out) {
  (void)input_count, (void)output_count;
  ++*(int *)steps;
  *(double *)out->data = *(double *)in->data;
  return 0;
}

static int steps_run;

static rg_array swing(const schedule *s, rg_array x, rg_array steps) {
  rg_array v = rg_copy(x);
  RG_FOR (t, 0, s->known_steps ? rg_full(RG_I64, RG_SHAPE(), s->known_steps) : steps,
          RG_CHECKPOINTS(s->checkpoints)) {
    rg_array seen =
        rg_get(rg_host_call(count_step, &steps_run, rg_stop_gradient(v), v, RG_PURE), 0);
    rg_assign(v, rg_add(v, rg_mul(rg_sin(rg_add(rg_mul(v, seen), t)), 0.01)));
  }
  return v;
}

/* With c checkpoints, C(c + r, c) steps are reversed with none run more than r + 1 times. */
TEST(every_schedule_agrees_with_forward_mode_and_repeats_few_steps) {
  static const int checkpoints[] = {1, 3, 4, 10};
  for (int i = 0; i < 4; i++) {
    const schedule online = {checkpoints[i], 0};
    rg_fn f = rg_method(swing, &online);
    rg_fn forward = rg_jit(rg_jvp(f)), reverse = rg_jit(rg_grad(f));
    for (int steps = 0; steps < 70; steps += 1 + steps / 8)
      assert_values(rg_call1(reverse, 0.7, steps),
                    rg_item(rg_get(rg_call(forward, 0.7, steps, 1), 1)));
  }
  for (int known = 0; known < 2; known++) {
    steps_run = 0;
    const schedule ten = {10, known ? 286 : 0};
    rg_call(rg_grad(rg_method(swing, &ten)), 0.7, 286);
    assert_in_range(steps_run, 2 * 286, (known ? 4 : 5) * 286);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(complex_gradients_are_by_the_real_part_plus_i_by_the_imaginary),
      harness_test(zeros_are_not_divided_by),
      harness_test(a_scattered_product_with_repeats),
      harness_test(a_zero_cotangent_stays_zero),
      harness_test(the_guard_keeps_the_hessian_where_the_cotangent_passes_through_zero),
      harness_test(code_that_has_no_pole_gets_no_guard),
      harness_test(ties_share_equally),
      harness_test(qr_of_a_matrix_that_is_triangular_already),
      harness_test(a_checkpointed_loop_reads_its_counter),
      harness_test(a_loop_whose_length_depends_on_the_data),
      harness_test(every_schedule_agrees_with_forward_mode_and_repeats_few_steps),
  };
  return harness_run(tests);
}
