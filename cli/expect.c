/* The check.* custom calls of StableHLO's test files, which compare an array with the expected one.
 * Complex numbers are compared part by part. A NaN matches any NaN, and an infinity only itself. */
#include "program.h"

#include "io/print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef enum { EQUAL, WITHIN_TOLERANCE, WITHIN_ULPS } closeness;

static const struct {
  const char *target;
  closeness closeness;
} kinds[] = {
    {"check.eq", EQUAL}, /* it also returns true */
    {"check.expect_eq", EQUAL},
    {"check.expect_eq_const", EQUAL},
    {"check.expect_almost_eq", WITHIN_TOLERANCE},
    {"check.expect_almost_eq_const", WITHIN_TOLERANCE},
    {"check.expect_close", WITHIN_ULPS},
};

static const double DEFAULT_TOLERANCE = 1e-3, DEFAULT_ULPS = 3;

typedef struct {
  ir_routine routine;
  const char *target;
  base_loc loc;
  closeness closeness;
  double tolerance, least_ulps, most_ulps;
  atomic_long *passed;
} expectation;

typedef struct {
  const expectation *expectation;
  const base_tensor *in;
  int64_t count, wrong, first_wrong;
} verdict;

static uint64_t ulps_apart(base_dtype dtype, double a, double b) {
  uint64_t x = base_float_encode(dtype, fabs(a)), y = base_float_encode(dtype, fabs(b));
  if ((a < 0) != (b < 0)) return x + y;
  return x > y ? x - y : y - x;
}

static bool parts_match(const expectation *e, base_dtype dtype, double got, double wanted) {
  if (isnan(got) || isnan(wanted)) return isnan(got) && isnan(wanted);
  if (e->closeness == EQUAL || isinf(got) || isinf(wanted)) return got == wanted;
  if (e->closeness == WITHIN_TOLERANCE) return fabs(got - wanted) <= e->tolerance;
  double ulps = (double)ulps_apart(dtype, got, wanted);
  return ulps >= e->least_ulps && ulps <= e->most_ulps;
}

static bool elements_match(const expectation *e, const base_tensor *in, int64_t index) {
  base_dtype dtype = in[0].dtype, part = base_real_dtype(dtype);
  base_scalar got = base_load(dtype, in[0].data, index);
  base_scalar wanted = base_load(dtype, in[1].data, index);
  if (!base_is(dtype, BASE_KIND_INEXACT)) return got.u == wanted.u;
  return parts_match(e, part, got.re, wanted.re) &&
         (dtype == part || parts_match(e, part, got.im, wanted.im));
}

static void throw_mismatch(void *context) {
  const verdict *v = context;
  base_text text = {.arena = base_temp_open()};
  base_text_format(&text, "element %" PRId64 " is ", v->first_wrong);
  io_print_element(&text, &v->in[0], v->first_wrong);
  base_text_put(&text, ", expected ");
  io_print_element(&text, &v->in[1], v->first_wrong);
  base_throw(BASE_INVALID, v->expectation->loc, "%s failed: %s (%" PRId64 " of %" PRId64 " differ)",
             v->expectation->target, text.at, v->wrong, v->count);
}

static bool expect(void *context, int in_count, const base_tensor *in, int out_count,
                   const base_tensor *out, base_error *error) {
  (void)in_count;
  if (out_count) *(bool *)out->data = true;
  const expectation *e = context;
  if (in[0].dtype != in[1].dtype || in[0].rank != in[1].rank ||
      (in[0].rank && memcmp(in[0].shape, in[1].shape, in[0].rank * sizeof *in->shape) != 0))
    return base_fail(error, BASE_INVALID, e->loc, "%s failed: the types differ", e->target);
  verdict v = {e, in, .count = base_shape_bytes(BASE_BOOL, in->rank, in->shape)};
  for (int64_t i = 0; i < v.count; i++)
    if (!elements_match(e, in, i) && v.wrong++ == 0) v.first_wrong = i;
  if (v.wrong) return base_protect(error, throw_mismatch, &v);
  atomic_fetch_add(e->passed, 1);
  return true;
}

static void bind(ir_module *module, ir_op *op, closeness how, atomic_long *passed) {
  const ir_custom_attrs *call = op->custom;
  const bool returns_bool =
      op->out_count == 1 && op->out[0]->type == ir_scalar_type(module, BASE_BOOL);
  if (op->in_count != 2 || (op->out_count && !returns_bool))
    base_throw(BASE_INVALID, op->loc, "%s takes two arrays and returns nothing or an i1",
               call->target);
  ir_settings settings = call->config.len ? call->config : call->settings;
  expectation *e = BASE_NEW(&module->arena, expectation, 1);
  *e = (expectation){
      .routine = {.call = expect, .context = e},
      .target = call->target,
      .loc = op->loc,
      .closeness = how,
      .tolerance = ir_setting_number(settings, "tolerance", DEFAULT_TOLERANCE),
      .least_ulps = ir_setting_number(settings, "min_ulp_difference", 0),
      .most_ulps = ir_setting_number(settings, "max_ulp_difference", DEFAULT_ULPS),
      .passed = passed,
  };
  /* A check has an effect, whether or not its file says so. */
  ir_custom_attrs *bound = base_arena_copy(&module->arena, call, 1, sizeof *call);
  bound->has_side_effect = true;
  bound->routine = &e->routine;
  op->custom = bound;
}

static void bind_block(ir_module *module, ir_block *block, atomic_long *passed) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) bind_block(module, op->regions[i], passed);
    for (int i = 0; op->code == IR_CUSTOM_CALL && i < BASE_COUNT(kinds); i++)
      if (strcmp(op->custom->target, kinds[i].target) == 0)
        bind(module, op, kinds[i].closeness, passed);
  }
}

atomic_long *cli_bind_checks(ir_module *module) {
  atomic_long *passed = BASE_NEW(&module->arena, atomic_long, 1);
  for (int i = 0; i < module->funcs.len; i++) bind_block(module, module->funcs.at[i]->body, passed);
  return passed;
}
