/* What the examples in the headers' comments take for granted. snippets.py calls set_up before each
 * of them. An example that needs another name gets it here. */
#ifndef REAGENT_REFERENCE_CONTEXT_H
#define REAGENT_REFERENCE_CONTEXT_H

#include <math.h>
#include <reagent/reagent.h>

typedef struct {
  rg_array w, b;
} Layer;

typedef struct {
  Layer *layers;
  int depth;
  rg_optimizer adam;
} Model;

static const int rows = 2, steps = 3;
static const char text[] = "func.func @main(%w: tensor<12x12xf32> loc(\"wte.weight\"))"
                           " -> tensor<12x12xf32> {"
                           "  return %w : tensor<12x12xf32> }";
static float samples[2][3], host[4];
static Layer layer;
static Model model = {.layers = &layer, .depth = 1};
static rg_mesh mesh;
static rg_fn f, step, stable, dynamics, classify;
static rg_array x, y, xs, ys, params, expected, batch, field, guess, data, scores, gain, bias,
    angles, angular_speeds, speeds, torque, histogram, all_pt;
static rg_array norm, unchanged, total, error, time, loss, accuracy;
static rg_array grid, w, weights, edges, left, right, projected, image, images, filters, queries,
    keys;
static rg_array indices, bins, first_of_event, pt, eta;

static rg_array distance(rg_array a, rg_array b) { return rg_sum(rg_square(rg_sub(a, b))); }
static rg_array misfit(rg_array a, rg_array b) { return distance(a, b); }
static rg_array predict(rg_array a, rg_array b) { return rg_matmul(b, a); }
static rg_array position(rg_array a) { return rg_cumsum(rg_cos(a)); }
static rg_array softplus(rg_array a) { return rg_log1p(rg_exp(a)); }
static rg_array sum_of(rg_array a, rg_array b) { return rg_add(a, b); }
static rg_array loss_of(Model m, rg_array a) { return distance(m.layers->w, a); }
static rg_array train_step(Model *m, rg_array a) { return loss_of(*m, a); }

static void improve(rg_array a, rg_array residual) {
  rg_assign(a, rg_mul(a, 0.1));
  rg_assign(residual, rg_max(a));
}

static int bessel(void *context, int input_count, const rg_buffer *inputs, int output_count,
                  const rg_buffer *outputs) {
  (void)context, (void)input_count, (void)output_count;
  for (int64_t i = 0; i < inputs->size; i++)
    ((float *)outputs->data)[i] = j0f(((const float *)inputs->data)[i]);
  return 0;
}

static void fill(rg_shape shape, rg_array *const *arrays) {
  for (; *arrays; arrays++) **arrays = rg_full(RG_F32, shape, 2);
}
#define FILL(shape, ...) fill(shape, (rg_array *[]){__VA_ARGS__, NULL})

static void set_up(void) {
  FILL(RG_SHAPE(), &norm, &unchanged, &total, &error, &time, &loss, &accuracy);
  FILL(RG_SHAPE(4), &x, &y, &xs, &ys, &params, &expected, &batch, &field, &guess, &data, &scores,
       &gain, &bias, &angles, &angular_speeds, &speeds, &torque, &histogram, &all_pt, &layer.b);
  FILL(RG_SHAPE(12, 12), &grid, &w, &weights, &edges, &left, &right, &projected);
  FILL(RG_SHAPE(12, 12, 3), &image);
  FILL(RG_SHAPE(1, 3, 12, 12), &images, &filters, &queries, &keys);
  layer.w = params;
  indices = first_of_event = rg_arange(RG_I64, 0, 5, RG_STEP(2));
  bins = rg_arange(RG_I64, 0, 3);
  pt = eta = rg_ragged(all_pt, first_of_event);
  mesh = rg_mesh_new(RG_SHAPE(4, 2), "data, model");
  f = rg_jit(rg_func(distance));
  step = rg_jit(rg_method(train_step, &model));
  stable = rg_func(softplus);
  classify = rg_jit(stable);
  dynamics = rg_jit(rg_func(sum_of));
  rg_save("gpt2.safetensors", rg_named("wte.weight", w));
}

#endif
