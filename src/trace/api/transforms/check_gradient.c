/* rg_check_gradient: compares reverse mode with central differences.
 *
 * With random weights w on the results, the gradient of w · f(x) must predict how that number
 * changes over a small random step. This costs a few calls, however large the arrays are. */
#include "trace/api/transforms/derivative.h"

#include "trace/api/ranks.h"

#include <math.h>

/* One random direction may happen to hide an error. Three are unlikely to, and cost few calls. */
enum { DIRECTIONS = 3 };

typedef struct {
  trace_fn *f; /* compiled */
  trace_arrays args, weights;
  ir_dims of;
  double tolerance; /* 0 if it follows from the types */
  uint64_t random;
} checker;

static double next_random(checker *c) {
  c->random = base_hash_word(c->random, 1);
  return ldexp((double)(c->random >> 11), -52) - 1;
}

static double epsilon_of(const trace_array *array) { return base_epsilon(array->dtype); }

/* An array as real numbers: a complex element is two. */
typedef struct {
  base_dtype dtype;
  int64_t count;
  const void *data;
} reals;

static reals reals_of(const trace_array *array) {
  const base_dtype dtype = base_real_dtype(array->dtype);
  return (reals){dtype, array->count * (dtype == array->dtype ? 1 : 2), trace_dense(array)};
}

static double real_at(reals x, int64_t i) { return base_load(x.dtype, x.data, i).re; }

/* A copy of the array with each number x as keep x + step max(|x|, 1) r, for r in [-1, 1]. */
static trace_array *perturbed(checker *c, trace_array *array, double keep, double step) {
  const reals x = reals_of(array);
  void *data = trace_scratch(trace_bytes(array), 1);
  for (int64_t i = 0; i < x.count; i++) {
    const double old = keep ? real_at(x, i) : 0;
    base_store(x.dtype, data, i,
               (base_scalar){.re = old + step * fmax(fabs(old), 1) * next_random(c)});
  }
  trace_array *copy = trace_copy(array);
  trace_copy_in(copy, data);
  return copy;
}

/* Calls the function on copies of the arguments, with one replaced, and then on `more`. */
static trace_arrays call_with(const checker *c, trace_fn *f, int64_t index,
                              trace_array *replacement, trace_arrays more) {
  trace_arrays args = trace_arrays_new(c->args.count + more.count);
  for (int i = 0; i < c->args.count; i++)
    args.at[i] = trace_copy(i == index ? replacement : c->args.at[i]);
  for (int i = 0; i < more.count; i++) args.at[c->args.count + i] = more.at[i];
  return trace_fn_call(f, args);
}

/* Σ w (ahead - behind), with the root sum of squares of its terms and of their rounding errors. */
typedef struct {
  double sum, size, noise;
} change;

static void add_change(change *total, const trace_array *weights, const trace_array *ahead,
                       const trace_array *behind) {
  const reals w = reals_of(weights), x = reals_of(ahead), y = reals_of(behind);
  for (int64_t i = 0; i < w.count; i++) {
    const double term = real_at(w, i) * (real_at(x, i) - real_at(y, i));
    total->sum += term;
    total->size = hypot(total->size, term);
    total->noise = hypot(total->noise, real_at(w, i) * real_at(x, i) * epsilon_of(ahead));
  }
}

static void check_direction(checker *c, int64_t index, const trace_array *gradient) {
  trace_array *arg = c->args.at[index];
  double epsilon = epsilon_of(arg);
  for (int i = 0; i < c->weights.count; i++) epsilon = fmax(epsilon, epsilon_of(c->weights.at[i]));
  const uint64_t direction = c->random;
  trace_array *ahead = perturbed(c, arg, 1, cbrt(epsilon));
  c->random = direction;
  trace_array *behind = perturbed(c, arg, 1, -cbrt(epsilon));
  const trace_arrays at_ahead = call_with(c, c->f, index, ahead, (trace_arrays){0});
  const trace_arrays at_behind = call_with(c, c->f, index, behind, (trace_arrays){0});

  change predicted = {0}, measured = {0};
  add_change(&predicted, gradient, ahead, behind);
  for (int i = 0; i < c->of.len; i++)
    add_change(&measured, c->weights.at[i], at_ahead.at[c->of.at[i]], at_behind.at[c->of.at[i]]);
  const double tolerance = c->tolerance ? c->tolerance : 16 * sqrt(epsilon) + cbrt(epsilon);
  const double size = fmax(predicted.size, fabs(measured.sum));
  if (!(fabs(predicted.sum - measured.sum) <= tolerance * size + 16 * measured.noise))
    TRACE_THROW(
        "the derivative by argument %" PRId64 " predicts a change of %.8g over a small "
        "step, and the function changes by %.8g\n"
        "  hint: check the custom rules; a kink near this point, or rg_stop_gradient, gives "
        "such a difference too",
        index, predicted.sum, measured.sum);
}

/* The function with all the results in RG_OF, of which some may be arguments that it writes. */
typedef struct {
  trace_fn fn;
  ir_dims of;
} completed;

static trace_arrays apply_completed(trace_fn *fn, trace_arrays args) {
  trace_nest nest = trace_nest_open(args);
  nest.of = ((completed *)fn)->of;
  trace_nest_call(&nest, fn->inner);
  trace_refuse_exchanges(nest.block);
  return trace_nest_finish(&nest, ir_inline_block(trace_builder(), nest.block, NULL, NULL));
}

static void check_gradient(const trace_call *call) {
  if (trace_here.recorder)
    TRACE_THROW("the check needs values, and a trace has none\n  hint: call it at top level");
  trace_args given = call->tags;
  const trace_args tags = trace_split_tags(&given, "RG_WRT RG_OF RG_RTOL"), no_tags = {0};
  trace_fn *f = trace_fn_arg(call->args.at[0]);
  const ir_dims wrt = trace_tag_wrt(tags);
  static const trace_fn_kind kind = {apply_completed, .needs_trace = true};
  completed *whole = trace_fn_new(&kind, sizeof *whole, f);
  whole->of = trace_tag_of(tags);
  checker c = {trace_jit_new(&whole->fn, no_tags), trace_splice(given, false), .of = whole->of,
               .tolerance = trace_tag_number(tags, "RG_RTOL", 0)};
  trace_check_wrt(&wrt, c.args);
  const trace_arrays results = call_with(&c, c.f, -1, NULL, (trace_arrays){0});
  trace_check_of(&c.of, results);
  c.weights = trace_arrays_new(c.of.len);
  for (int i = 0; i < c.of.len; i++) c.weights.at[i] = perturbed(&c, results.at[c.of.at[i]], 0, 1);
  const trace_arrays found = call_with(&c, trace_vjp_new(f, tags), -1, NULL, c.weights);
  for (int i = 0; i < wrt.len * DIRECTIONS; i++)
    check_direction(&c, wrt.at[i / DIRECTIONS], found.at[c.of.len + i / DIRECTIONS]);
}

rg_status(rg_check_gradient)(rg_fn f, int count, const rg_arg *args) {
  return TRACE_DO(check_gradient, .args = TRACE_ARGS(f), .tags = {count, args});
}
