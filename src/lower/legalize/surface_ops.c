/* Legalisation: the surface ops that are shorthand for others. */
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "ir/toolkit/loop.h"
#include "lower/legalize/site.h"

#include <inttypes.h>

/* The op's shapes were not checked if one was dynamic. Building it again does that. */
static void check_shapes(const lower_site *site, ir_block *region) {
  ir_op_unlink(ir_rebuild(site->b, site->op, site->in, (ir_changes){.regions = &region}));
}

/* map */

static bool is_elementwise_on_scalars(const ir_block *region) {
  IR_FOR_OPS (op, region) {
    if (op->code != IR_CONSTANT && !ir_has_trait(op, IR_ELEMENTWISE)) return false;
    if (ir_rank(op->out[0])) return false;
  }
  return true;
}

/* Runs each op of the region on whole arrays. */
static ir_value *map_arrays(const lower_site *site, const ir_block *region) {
  ir_builder *b = site->b;
  const ir_dims *shape = ir_shape(site->in[0]);
  base_map arrays = {.arena = site->legalizer->arena};
  for (int i = 0; i < region->args.len; i++) base_map_set(&arrays, region->args.at[i], site->in[i]);
  IR_FOR_OPS (op, region) {
    if (op->code == IR_CONSTANT) {
      ir_clone_op(b, op, &arrays);
      continue;
    }
    ir_value *in[3];
    for (int i = 0; i < op->in_count; i++)
      in[i] = ir_broadcast(b, ir_mapped(&arrays, op->in[i]), shape);
    base_map_set(&arrays, op->out[0], ir_elementwise_like(b, op, in));
  }
  return ir_broadcast(b, ir_mapped(&arrays, region->results.at[0]), shape);
}

/* Runs the region once for each element. */
static ir_value *map_elements(const lower_site *site, const ir_block *region) {
  ir_builder *b = site->b;
  const int64_t count = ir_count(site->in[0]);
  ir_value *results = ir_stack_new(b, region->results.at[0], count);
  if (!count) return ir_reshape(b, results, ir_shape(site->in[0]));
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &results));
  ir_value **args = ir_new_values(b, region->args.len);
  for (int i = 0; i < region->args.len; i++)
    args[i] = ir_stack_get(&loop.body, ir_flatten(b, site->in[i]), loop.counter);
  ir_value *element = ir_inline_block(&loop.body, region, args, NULL)[0];
  loop.state[0] = ir_stack_set(&loop.body, loop.state[0], loop.counter, element);
  results = ir_counted_end(&loop, ir_index(b, count))->out[0];
  return ir_reshape(b, results, ir_shape(site->in[0]));
}

static ir_value *map(const lower_site *site) {
  ir_block *region = lower_legalize_region(site, site->op->regions[0], NULL);
  check_shapes(site, region);
  return is_elementwise_on_scalars(region) ? map_arrays(site, region) : map_elements(site, region);
}

/* Batch normalisation. Statistics have one element for each feature. */

static ir_value *spread(const lower_site *site, ir_value *statistic) {
  return ir_broadcast_in_dim(site->b, statistic, ir_shape(site->in[0]),
                             &IR_DIMS(site->op->batch_norm->feature_axis));
}

static ir_value *feature_sum(const lower_site *site, ir_value *x) {
  ir_dims others = ir_dims_others(ir_rank(x), &IR_DIMS(site->op->batch_norm->feature_axis));
  return ir_reduce(site->b, IR_ADD, x, &others);
}

static ir_value *per_element(const lower_site *site, ir_value *sum) {
  ir_builder *b = site->b;
  return ir_count(sum) ? DIV(sum, ir_count(site->in[0]) / ir_count(sum)) : sum;
}

static ir_value *deviation(const lower_site *site, ir_value *variance) {
  ir_builder *b = site->b;
  return CALL(SQRT, ADD(variance, site->op->batch_norm->epsilon));
}

static ir_value *normalize(const lower_site *site, ir_value *centered, ir_value *variance) {
  ir_builder *b = site->b;
  ir_value *scale = spread(site, site->in[1]), *offset = spread(site, site->in[2]);
  return ADD(MUL(scale, DIV(centered, spread(site, deviation(site, variance)))), offset);
}

static void batch_norm_inference(const lower_site *site) {
  ir_value *centered = ir_subtract(site->b, site->in[0], spread(site, site->in[3]));
  site->out[0] = normalize(site, centered, site->in[4]);
}

static void batch_norm_training(const lower_site *site) {
  ir_builder *b = site->b;
  ir_value *mean = per_element(site, feature_sum(site, site->in[0]));
  ir_value *centered = SUB(site->in[0], spread(site, mean));
  ir_value *variance = per_element(site, feature_sum(site, MUL(centered, centered)));
  site->out[0] = normalize(site, centered, variance);
  site->out[1] = mean;
  site->out[2] = variance;
}

static void batch_norm_grad(const lower_site *site) {
  ir_builder *b = site->b;
  ir_value *x = site->in[0], *scale = site->in[1], *mean = site->in[2], *grad = site->in[4];
  ir_value *sigma = deviation(site, site->in[3]);
  ir_value *normal = DIV(SUB(x, spread(site, mean)), spread(site, sigma));
  ir_value *grad_scale = feature_sum(site, MUL(grad, normal));
  ir_value *grad_offset = feature_sum(site, grad);
  ir_value *via_mean = spread(site, per_element(site, grad_offset));
  ir_value *via_variance = MUL(normal, spread(site, per_element(site, grad_scale)));
  site->out[0] = MUL(spread(site, DIV(scale, sigma)), SUB(SUB(grad, via_mean), via_variance));
  site->out[1] = grad_scale;
  site->out[2] = grad_offset;
}

/* Sums over a batch overflow a half-precision type, so these ops compute in f32 at least. */
static void batch_norm(const lower_site *site) {
  const ir_op *op = site->op;
  check_shapes(site, NULL);
  base_dtype dtype = ir_dtype(site->in[0]);
  for (int i = 0; i < op->in_count && dtype != BASE_F64; i++)
    site->in[i] = ir_convert(site->b, site->in[i], BASE_F32);
  if (op->code == IR_BATCH_NORM_INFERENCE) batch_norm_inference(site);
  if (op->code == IR_BATCH_NORM_TRAINING) batch_norm_training(site);
  if (op->code == IR_BATCH_NORM_GRAD) batch_norm_grad(site);
  for (int i = 0; i < op->out_count; i++) site->out[i] = ir_convert(site->b, site->out[i], dtype);
}

static ir_value *dimension_size(const lower_site *site) {
  int64_t axis = site->op->axis->axis;
  const int64_t size = axis >= 0 && axis < ir_rank(site->in[0]) ? ir_dim(site->in[0], axis) : -1;
  if (ir_is_symbolic(size)) return ir_convert(site->b, ir_length(site->b, size), BASE_I32);
  if (size < 0 || size > INT32_MAX)
    base_throw(BASE_INVALID, site->op->loc,
               "stablehlo.get_dimension_size: %s has no axis %" PRId64 " whose size fits in i32",
               ir_type_str(site->legalizer->arena, site->in[0]->type), axis);
  return ir_scalar(site->b, BASE_I32, (double)size);
}

void lower_legalize_surface_op(const lower_site *site) {
  switch (site->op->code) {
  case IR_SQUARE: site->out[0] = ir_multiply(site->b, site->in[0], site->in[0]); break;
  case IR_CONJ: site->out[0] = ir_conj(site->b, site->in[0]); break;
  case IR_MAP: site->out[0] = map(site); break;
  case IR_DIMENSION_SIZE: site->out[0] = dimension_size(site); break;
  case IR_BATCH_NORM_INFERENCE:
  case IR_BATCH_NORM_TRAINING:
  case IR_BATCH_NORM_GRAD: batch_norm(site); break;
  default: lower_legalize_dynamic_op(site); break;
  }
}
