#include "transform/properties.h"

#include <math.h>

#include "transform/transform.h"

enum { LANES = 3, EVERY_ARGUMENT = -1 };

static const double STEP = 1e-6, STEP_TOLERANCE = 2e-6, ROUNDING_TOLERANCE = 1e-9;

typedef struct {
  transform_test_body *build;
  const void *context;
  ir_func *func;
} making;

static void make(void *context) {
  making *m = context;
  ir_module *module = ir_module_in(test_arena());
  m->func = ir_func_new(module, "main");
  m->build(&(ir_builder){.module = module, .block = m->func->body}, m->context);
  ir_verify(module);
}

ir_func *transform_test_func(transform_test_body *build, const void *context) {
  making m = {build, context, NULL};
  test_protect(make, &m);
  return m.func;
}

ir_value *transform_test_arg(ir_builder *b, base_dtype dtype, ir_dims shape) {
  return ir_block_add_arg(b->module, b->block, ir_tensor_type(b->module, dtype, &shape));
}

static bool is_inexact(base_dtype dtype) { return base_is(dtype, BASE_KIND_INEXACT); }

/* An argument like each value; if `inexact_only`, NULL for the others. */
static ir_value **args_like(ir_builder *b, ir_values like, bool inexact_only) {
  ir_value **args = BASE_NEW(test_arena(), ir_value *, like.len);
  for (int i = 0; i < like.len; i++)
    if (!inexact_only || is_inexact(ir_dtype(like.at[i])))
      args[i] = transform_test_arg(b, ir_dtype(like.at[i]), *ir_shape(like.at[i]));
  return args;
}

static void return_each(ir_builder *b, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++)
    if (values[i]) ir_block_add_result(b->module, b->block, values[i]);
}

static void build_jvp(ir_builder *b, const void *context) {
  const ir_block *f = context;
  ir_value **args = args_like(b, f->args, false);
  transform_result r = transform_jvp(b, f, args, args_like(b, f->args, true), NULL);
  return_each(b, f->results.len, r.results);
  return_each(b, f->results.len, r.derivatives);
}

static void build_vjp(ir_builder *b, const void *context) {
  const ir_block *f = context;
  ir_value **args = args_like(b, f->args, false);
  bool *wrt = BASE_NEW(test_arena(), bool, f->args.len);
  for (int i = 0; i < f->args.len; i++) wrt[i] = is_inexact(ir_dtype(args[i]));
  transform_result r = transform_vjp(b, f, args, wrt, args_like(b, f->results, true));
  return_each(b, f->results.len, r.results);
  return_each(b, f->args.len, r.derivatives);
}

ir_func *transform_test_jvp(const ir_func *f) { return transform_test_func(build_jvp, f->body); }
ir_func *transform_test_vjp(const ir_func *f) { return transform_test_func(build_vjp, f->body); }

static void build_copy(ir_builder *b, const void *context) {
  const ir_block *f = context;
  return_each(b, f->results.len, ir_inline_block(b, f, args_like(b, f->args, false), NULL));
}

test_arrays transform_test_run(const ir_func *f, compile_options options, test_arrays args) {
  ir_func *copy = transform_test_func(build_copy, f->body);
  return test_run_program((test_program){(ir_module *)copy->module, copy}, options, args);
}

/* Lists of arrays, as vectors of real numbers */

static test_arrays new_list(int capacity) {
  return (test_arrays){0, BASE_NEW(test_arena(), base_tensor, capacity)};
}

static test_arrays random_like(uint64_t *seed, ir_values like) {
  test_arrays arrays = new_list(like.len);
  for (int i = 0; i < like.len; i++)
    arrays.at[arrays.len++] = test_random_array(seed, ir_dtype(like.at[i]), *ir_shape(like.at[i]));
  return arrays;
}

static test_arrays inexact_of(test_arrays arrays) {
  test_arrays found = new_list(arrays.len);
  for (int i = 0; i < arrays.len; i++)
    if (is_inexact(arrays.at[i].dtype)) found.at[found.len++] = arrays.at[i];
  return found;
}

static test_arrays joined(test_arrays first, test_arrays second) {
  test_arrays all = new_list(first.len + second.len);
  for (int i = 0; i < first.len + second.len; i++)
    all.at[all.len++] = i < first.len ? first.at[i] : second.at[i - first.len];
  return all;
}

static test_arrays behind(test_arrays arrays, int count) {
  return (test_arrays){arrays.len - count, arrays.at + count};
}

static size_t bytes_of(base_tensor array) {
  return (size_t)base_shape_bytes(array.dtype, array.rank, array.shape);
}

static double inner_product(test_arrays x, test_arrays y) {
  double sum = 0;
  for (int i = 0; i < x.len; i++)
    for (size_t k = 0; k < bytes_of(x.at[i]) / sizeof(double); k++)
      sum += ((double *)x.at[i].data)[k] * ((double *)y.at[i].data)[k];
  return sum;
}

static test_arrays moved(test_arrays point, test_arrays direction, double step) {
  test_arrays to = joined(point, new_list(0));
  for (int i = 0, next = 0; i < to.len; i++) {
    if (!is_inexact(to.at[i].dtype)) continue;
    double *x = to.at[i].data = base_arena_copy(test_arena(), to.at[i].data, bytes_of(to.at[i]), 1);
    const double *d = direction.at[next++].data;
    for (size_t k = 0; k < bytes_of(to.at[i]) / sizeof(double); k++) x[k] += step * d[k];
  }
  return to;
}

static test_arrays run(const ir_func *f, test_arrays args) {
  return transform_test_run(f, TEST_REFERENCE, args);
}

static void require_near(const char *name, const char *what, double got, double want,
                         double tolerance) {
  if (!(fabs(got - want) <= tolerance * fmax(1, fabs(want))))
    fail_msg("%s: %s gives %.12g, and should give %.12g", name, what, got, want);
}

void transform_test_derivatives(const char *name, const ir_func *f, int order) {
  uint64_t seed = 1;
  int count = f->body->results.len;
  test_arrays x = random_like(&seed, f->body->args);
  test_arrays t = inexact_of(random_like(&seed, f->body->args));
  test_arrays ct = inexact_of(random_like(&seed, f->body->results));
  double ahead = inner_product(ct, inexact_of(run(f, moved(x, t, STEP))));
  double back = inner_product(ct, inexact_of(run(f, moved(x, t, -STEP))));
  const ir_func *jvp = transform_test_jvp(f), *vjp = transform_test_vjp(f);
  double forward = inner_product(ct, behind(run(jvp, joined(x, t)), count));
  test_arrays both = run(vjp, joined(x, ct));
  require_near(name, "forward mode", forward, (ahead - back) / (2 * STEP), STEP_TOLERANCE);
  require_near(name, "reverse mode", inner_product(t, behind(both, count)), forward,
               ROUNDING_TOLERANCE);
  test_assert_close((test_arrays){count, both.at}, run(f, x), ROUNDING_TOLERANCE);
  if (order == 1) return;
  transform_test_derivatives(test_format("jvp of %s", name), jvp, order - 1);
  transform_test_derivatives(test_format("vjp of %s", name), vjp, order - 1);
}

/* Batching */

typedef struct {
  const ir_block *f;
  int mapped; /* an argument, or EVERY_ARGUMENT */
} mapping;

static bool is_mapped(const mapping *m, int i) {
  return m->mapped == EVERY_ARGUMENT || m->mapped == i;
}

static ir_dims with_lanes(const ir_value *v) {
  ir_dims shape = *ir_shape(v);
  ir_dims_insert(&shape, 0, LANES);
  return shape;
}

static void build_vmap(ir_builder *b, const void *context) {
  const mapping *m = context;
  int *axes = BASE_NEW(test_arena(), int, m->f->args.len);
  bool *varies = BASE_NEW(test_arena(), bool, m->f->results.len);
  for (int i = 0; i < m->f->args.len; i++) {
    const ir_value *arg = m->f->args.at[i];
    transform_test_arg(b, ir_dtype(arg), is_mapped(m, i) ? with_lanes(arg) : *ir_shape(arg));
    axes[i] = is_mapped(m, i) ? 0 : TRANSFORM_SHARED;
  }
  ir_value **results = transform_vmap(b, m->f, b->block->args.at, axes, LANES, varies);
  for (int i = 0; i < m->f->results.len; i++) {
    ir_dims shape = with_lanes(m->f->results.at[i]);
    if (!varies[i]) results[i] = ir_broadcast(b, results[i], &shape);
  }
  return_each(b, m->f->results.len, results);
}

static base_tensor lane_of(base_tensor array, int lane) {
  base_tensor one = {array.dtype, array.rank - 1, array.shape + 1, NULL};
  one.data = (char *)array.data + (size_t)lane * bytes_of(one);
  return one;
}

static void check_mapping(const ir_func *f, const mapping *m) {
  uint64_t seed = 2;
  const ir_func *batched = transform_test_func(build_vmap, m);
  test_arrays args = random_like(&seed, batched->body->args), results = run(batched, args);
  for (int lane = 0; lane < LANES; lane++) {
    test_arrays own = new_list(args.len), got = new_list(results.len);
    for (int i = 0; i < args.len; i++)
      own.at[own.len++] = is_mapped(m, i) ? lane_of(args.at[i], lane) : args.at[i];
    for (int i = 0; i < results.len; i++) got.at[got.len++] = lane_of(results.at[i], lane);
    test_assert_close(got, run(f, own), ROUNDING_TOLERANCE);
  }
}

void transform_test_batching(const ir_func *f) {
  int count = f->body->args.len;
  for (int i = EVERY_ARGUMENT; i < (count > 1 ? count : 0); i++)
    check_mapping(f, &(mapping){f->body, i});
}
