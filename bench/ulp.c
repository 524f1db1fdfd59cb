/* Measures the error of the cpu back end's inlined functions, in units in the last place, and fails
 * if one is above its bound in docs/numerics.md.
 *
 *   ulp [BATCHES [BINADES]]
 *
 * It compares BATCHES of samples, in f32 and in f64, with libm's long double functions. Then it
 * compares every f32 within BINADES of 1 with the f64 function just checked; 128 takes in all. */
#include <reagent/reagent.h>

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 1 << 12, SWEEP = 1 << 24 };

static long double logistic(long double x) { return 1 / (1 + expl(-x)); }

typedef struct {
  const char *op;
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
  double bound;
  int inlined_binades; /* above which f32 goes to libm, or 0 */
  bool positive_only;  /* a negative argument goes to libm */
  double constant;     /* the second operand, if not 0 */
} function;

static const function functions[] = {
    {"stablehlo.exponential", expl, .bound = 1.5},
    {"stablehlo.exponential_minus_one", expm1l, .bound = 2.5},
    {"stablehlo.log", logl, .bound = 2},
    {"stablehlo.log_plus_one", log1pl, .bound = 2},
    {"stablehlo.logistic", logistic, .bound = 3},
    {"stablehlo.tanh", tanhl, .bound = 3},
    {"stablehlo.sine", sinl, .bound = 2, .inlined_binades = 17},
    {"stablehlo.cosine", cosl, .bound = 2, .inlined_binades = 17},
    {"stablehlo.tan", tanl, .bound = 3.5, .inlined_binades = 17},
    {"stablehlo.cbrt", cbrtl, .bound = 1.5},
    {"chlo.sinh", sinhl, .bound = 2.5},
    {"chlo.cosh", coshl, .bound = 2},
    {"chlo.atan", atanl, .bound = 2.5},
    {"chlo.asin", asinl, .bound = 2.5},
    {"chlo.acos", acosl, .bound = 2},
    {"chlo.asinh", asinhl, .bound = 2.5},
    {"chlo.acosh", acoshl, .bound = 2.5},
    {"chlo.atanh", atanhl, .bound = 2.5},
    {"chlo.erf", erfl, .bound = 2},
    {"chlo.erfc", erfcl, .bound = 4},
    {"chlo.lgamma", lgammal, .bound = 6, .positive_only = true},
    {"stablehlo.remainder", .binary = fmodl, .bound = 0},
    {"stablehlo.atan2", .binary = atan2l, .bound = 2.5},
    {"stablehlo.power", .binary = powl, .bound = 0.9},
    {"stablehlo.power", .binary = powl, .bound = 0.9, .constant = 0.5},
    {"stablehlo.power", .binary = powl, .bound = 0.9, .constant = -0.5},
    {"stablehlo.power", .binary = powl, .bound = 0.9, .constant = 1.5},
    {"stablehlo.power", .binary = powl, .bound = 0.9, .constant = -1.5},
    {"stablehlo.power", .binary = powl, .bound = 0.9, .constant = 2.5},
    {"stablehlo.power", .binary = powl, .bound = 0.9, .constant = -2.5},
};

static uint64_t random_bits(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state ^ state >> 32;
}

/* Edge cases, numbers of any size, near multiples of π/2, near 1, and of the usual sizes. */
static double sample(bool is_f32) {
  static const double edges[] = {
      0, 1, 2, 3, 0.5, INFINITY, NAN, FLT_MAX, FLT_TRUE_MIN, DBL_MAX, DBL_TRUE_MIN};
  uint64_t pick = random_bits();
  double unit = (double)(int64_t)random_bits() * 0x1p-63;
  int range = is_f32 ? 150 : 1075, size = (int)(pick >> 40);
  switch (pick % 8) {
  case 0: return copysign(edges[size % (sizeof edges / sizeof *edges)], unit);
  case 1:
  case 2: return ldexp(unit, size % (2 * range) - range);
  case 3: return rint(ldexp(unit, size % 42)) * M_PI_2;
  case 4: return 1 + ldexp(unit, -(size % 16));
  default: return ldexp(unit, size % 14 - 3);
  }
}

/* A NaN, an infinity or the sign of a zero must be exactly right. */
static double ulp_error(double got, long double exact, bool is_f32) {
  double rounded = is_f32 ? (float)exact : (double)exact;
  if (isnan(got) || isnan(rounded)) return isnan(got) && isnan(rounded) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(rounded) || (exact == 0 && got != 0)) return INFINITY;
  if (isinf(got) || isinf(rounded)) return got == rounded ? 0 : INFINITY;
  if (exact == 0) return 0;
  long double spacing = ldexpl(is_f32 ? FLT_EPSILON : DBL_EPSILON, ilogbl(exact));
  return (double)(fabsl(got - exact) / fmaxl(spacing, is_f32 ? FLT_TRUE_MIN : DBL_TRUE_MIN));
}

/* The program takes and returns f64, and applies the op in the type being measured. */
static rg_fn sampled_program(const function *f, bool is_f32) {
  char text[1024];
  snprintf(text, sizeof text,
           "!wide = tensor<%dxf64>\n!t = tensor<%dxf%d>\n"
           "func.func @main(%%a: !wide, %%b: !wide) -> !wide {\n"
           "  %%x = stablehlo.convert %%a : (!wide) -> !t\n"
           "  %%y = stablehlo.convert %%b : (!wide) -> !t\n"
           "  %%k = stablehlo.constant dense<%.1f> : !t\n"
           "  %%z = \"%s\"%s -> !t\n"
           "  %%r = stablehlo.convert %%z : (!t) -> !wide\n"
           "  return %%r : !wide\n}\n",
           BATCH, BATCH, is_f32 ? 32 : 64, f->constant, f->op,
           f->unary      ? "(%x) : (!t)"
           : f->constant ? "(%x, %k) : (!t, !t)"
                         : "(%x, %y) : (!t, !t)");
  return rg_parse(text);
}

static double sampled_error(const function *f, bool is_f32, long batches) {
  RG_SCOPE;
  static double x[BATCH], y[BATCH], z[BATCH];
  rg_fn program = sampled_program(f, is_f32);
  rg_array xs = rg_wrap(x, RG_F64, RG_SHAPE(BATCH)), ys = rg_wrap(y, RG_F64, RG_SHAPE(BATCH));
  rg_array zs = rg_wrap(z, RG_F64, RG_SHAPE(BATCH));
  double worst = 0;
  for (long batch = 0; batch < batches; batch++) {
    for (int i = 0; i < BATCH; i++) {
      x[i] = is_f32 ? (float)sample(true) : sample(false);
      y[i] = f->constant ? f->constant : is_f32 ? (float)sample(true) : sample(false);
    }
    if (rg_call_into(program, zs, xs, ys) != RG_OK) exit(1);
    for (int i = 0; i < BATCH; i++) {
      double error = ulp_error(z[i], f->unary ? f->unary(x[i]) : f->binary(x[i], y[i]), is_f32);
      if (error > f->bound && error > worst)
        fprintf(stderr, "%s(%a, %a) is %a, %.2f ulp off\n", f->op, x[i], y[i], z[i], error);
      worst = fmax(worst, error);
    }
  }
  return worst;
}

/* The largest error over SWEEP bit patterns in a row. A correctly rounded result counts as 0. */
static rg_fn sweeping_program(const function *f) {
  char text[2048];
  snprintf(text, sizeof text,
           "!u = tensor<%1$dxui32>\n!f = tensor<%1$dxf32>\n!d = tensor<%1$dxf64>\n"
           "!q = tensor<%1$dxui64>\n!b = tensor<%1$dxi1>\n"
           "func.func @main(%%first: tensor<ui32>) -> tensor<f64> {\n"
           "  %%0 = stablehlo.broadcast_in_dim %%first, dims = [] : (tensor<ui32>) -> !u\n"
           "  %%1 = stablehlo.iota dim = 0 : !u\n"
           "  %%2 = stablehlo.add %%0, %%1 : !u\n"
           "  %%x = stablehlo.bitcast_convert %%2 : (!u) -> !f\n"
           "  %%3 = \"%2$s\"(%%x) : (!f) -> !f\n"
           "  %%got = stablehlo.convert %%3 : (!f) -> !d\n"
           "  %%4 = stablehlo.convert %%x : (!f) -> !d\n"
           "  %%exact = \"%2$s\"(%%4) : (!d) -> !d\n"
           "  %%rounded = stablehlo.convert %%exact : (!d) -> !f\n"
           "  %%5 = stablehlo.compare EQ, %%3, %%rounded : (!f, !f) -> !b\n"
           "  %%6 = stablehlo.compare NE, %%got, %%got : (!d, !d) -> !b\n"
           "  %%7 = stablehlo.compare NE, %%exact, %%exact : (!d, !d) -> !b\n"
           "  %%8 = stablehlo.and %%6, %%7 : !b\n"
           "  %%right = stablehlo.or %%5, %%8 : !b\n"
           "  %%9 = stablehlo.bitcast_convert %%exact : (!d) -> !q\n"
           "  %%exponent = stablehlo.constant dense<0x7FF0000000000000> : !q\n"
           "  %%10 = stablehlo.and %%9, %%exponent : !q\n"
           "  %%11 = stablehlo.bitcast_convert %%10 : (!q) -> !d\n"
           "  %%least = stablehlo.constant dense<%3$.17e> : !d\n"
           "  %%binade = stablehlo.maximum %%11, %%least : !d\n"
           "  %%12 = stablehlo.subtract %%got, %%exact : !d\n"
           "  %%13 = stablehlo.abs %%12 : !d\n"
           "  %%14 = stablehlo.divide %%13, %%binade : !d\n"
           "  %%zeros = stablehlo.constant dense<0.0> : !d\n"
           "  %%errors = stablehlo.select %%right, %%zeros, %%14 : !b, !d\n"
           "  %%zero = stablehlo.constant dense<0.0> : tensor<f64>\n"
           "  %%worst = stablehlo.reduce(%%errors init: %%zero) applies stablehlo.maximum\n"
           "    across dimensions = [0] : (!d, tensor<f64>) -> tensor<f64>\n"
           "  return %%worst : tensor<f64>\n}\n",
           SWEEP, f->op, FLT_MIN);
  return rg_parse(text);
}

static double exhaustive_error(const function *f, long binades) {
  RG_SCOPE;
  uint32_t first;
  double error, worst = 0;
  rg_fn program = sweeping_program(f);
  rg_array in = rg_wrap(&first, RG_U32, RG_SHAPE()), out = rg_wrap(&error, RG_F64, RG_SHAPE());
  for (uint64_t pattern = 0; pattern <= (f->positive_only ? INT32_MAX : UINT32_MAX);
       pattern += SWEEP) {
    first = (uint32_t)pattern;
    long exponent = (long)(first >> 23 & 0xFF) - 127;
    if (exponent < -binades || exponent >= binades ||
        (f->inlined_binades && exponent >= f->inlined_binades))
      continue;
    if (rg_call_into(program, out, in) != RG_OK) exit(1);
    worst = fmax(worst, isnan(error) ? INFINITY : error / FLT_EPSILON);
  }
  return worst;
}

int main(int argc, char **argv) {
  bool within_bounds = true;
  long batches = argc > 1 ? strtol(argv[1], NULL, 10) : 256;
  long binades = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  printf("%-32s %6s %6s %6s\n", "op", "f32", "f64", "bound");
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
    const function *f = &functions[i];
    double f32 = sampled_error(f, true, batches), f64 = sampled_error(f, false, batches);
    if (binades && f->unary) f32 = fmax(f32, exhaustive_error(f, binades));
    printf("%-32s %6.2f %6.2f %6.1f", f->op, f32, f64, f->bound);
    printf(f->constant ? "  to the power %g\n" : "\n", f->constant);
    fflush(stdout);
    within_bounds &= f32 <= f->bound && f64 <= f->bound;
  }
  return !within_bounds;
}
