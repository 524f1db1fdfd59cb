/* Gradient descent and Adam, with PyTorch's formulas.
 *
 * An optimiser's state is a named list, so that a trace captures it and a checkpoint saves it: the
 * step count, the rate, and then the moments of each parameter in turn. */
#include "array/check.h"
#include "array/element.h"
#include "array/reduction.h"
#include "array/shape.h"
#include "trace/object/handle.h"

#include <limits.h>

typedef enum { SGD, NESTEROV, ADAM, ADAMW } update_rule;

enum { STEP, RATE, FIRST_MOMENT };

typedef struct {
  update_rule rule;
  double beta1, beta2, epsilon, decay; /* beta1 is the momentum of SGD */
} settings;

typedef struct {
  trace_object object;
  settings settings;
  int moments; /* for each parameter */
  int param_count;
  trace_list *state;
} stepper;

static void destroy(void *object) { trace_release(((stepper *)object)->state); }

static void *state_of(void *object) { return ((stepper *)object)->state; }

static const trace_class stepper_class = {"an optimiser", destroy, state_of};

static trace_arrays arrays_arg(rg_arg arg, const char *what) {
  if (trace_is_scalar(arg)) TRACE_THROW("%s must be an array or a list", what);
  const trace_arrays arrays = trace_splice((trace_args){1, &arg}, false);
  for (int i = 0; i < arrays.count; i++) trace_refuse_ragged(arrays.at[i]);
  return arrays;
}

static const char *name_in(rg_arg arrays, int index) {
  const trace_list *list = trace_as_list(arrays);
  return list && list->names ? list->names[index] : trace_format("%d", index);
}

/* Making one */

static double tag_within(trace_args tags, const char *name, double otherwise, double limit) {
  const double number = trace_tag_number(tags, name, otherwise);
  if (!(number >= 0 && number < limit))
    TRACE_THROW("%s is %g, and must be at least 0 and below %g", name, number, limit);
  return number;
}

static settings read_settings(update_rule rule, trace_args tags) {
  trace_check_tags(tags, rule == SGD ? "RG_MOMENTUM RG_NESTEROV RG_WEIGHT_DECAY"
                                     : "RG_BETA1 RG_BETA2 RG_EPSILON RG_WEIGHT_DECAY");
  if (trace_tag(tags, "RG_NESTEROV") && !trace_tag(tags, "RG_MOMENTUM"))
    TRACE_THROW("RG_NESTEROV needs RG_MOMENTUM");
  return (settings){
      trace_tag(tags, "RG_NESTEROV") ? NESTEROV : rule,
      rule == SGD ? tag_within(tags, "RG_MOMENTUM", 0, 1) : tag_within(tags, "RG_BETA1", 0.9, 1),
      tag_within(tags, "RG_BETA2", 0.999, 1), tag_within(tags, "RG_EPSILON", 1e-8, INFINITY),
      tag_within(tags, "RG_WEIGHT_DECAY", rule == ADAMW ? 0.01 : 0, INFINITY)};
}

static trace_array *filled(base_dtype dtype, const ir_dims *shape, double number) {
  if (trace_here.recorder)
    return trace_traced(
        ir_full(trace_builder(), ir_tensor_type(trace_builder()->module, dtype, shape), number));
  trace_array *array = trace_array_new(dtype, shape);
  trace_move_array(array, trace_passing_scalar(RG_A_(number), dtype), TRACE_COPY);
  return array;
}

/* The mean of the gradients, and that of their squares, are never narrower than f32. */
static base_dtype moment_dtype(base_dtype of_param, int moment) {
  return ir_sum_dtype(moment ? base_real_dtype(of_param) : of_param);
}

static void *make_optimizer(const trace_call *c) {
  const trace_arrays params = arrays_arg(c->args.at[0], "`params`");
  const double rate = trace_number(c->args.at[1], "the rate");
  if (!(rate >= 0 && rate < INFINITY))
    TRACE_THROW("the rate is %g, and must be finite and not negative", rate);
  if (params.count > INT_MAX / 4) base_throw_no_memory();
  stepper *o = TRACE_NEW(stepper);
  o->settings = read_settings(*(update_rule *)c->data, c->tags);
  o->moments = o->settings.rule >= ADAM ? 2 : o->settings.beta1 > 0;
  o->param_count = params.count;
  const trace_arrays state = trace_arrays_new(FIRST_MOMENT + o->moments * params.count);
  const char **names = TRACE_SCRATCH(const char *, state.count);
  state.at[STEP] = filled(BASE_I64, &IR_NO_DIMS, 0), names[STEP] = "step";
  state.at[RATE] = filled(BASE_F64, &IR_NO_DIMS, rate), names[RATE] = "rate";
  for (int i = 0, next = FIRST_MOMENT; i < params.count; i++) {
    const ir_dims shape = trace_shape(params.at[i]);
    if (!base_is(params.at[i]->dtype, BASE_KIND_INEXACT))
      TRACE_THROW("parameter %s is %s, which has no gradient", name_in(c->args.at[0], i),
                  trace_array_str(params.at[i]));
    for (int k = 0; k < o->moments; k++, next++) {
      state.at[next] = filled(moment_dtype(params.at[i]->dtype, k), &shape, 0);
      names[next] = trace_format("%s.%s", k ? "squares" : "momentum", name_in(c->args.at[0], i));
    }
  }
  trace_list_name(o->state = trace_retain(trace_list_new(state)), names);
  return o;
}

#define OPTIMIZER(name, rule)                                                                      \
  rg_optimizer(name)(rg_arg params, double rate, int count, const rg_arg *tags) {                  \
    return TRACE_MAKE(rg_optimizer, make_optimizer, .args = TRACE_ARGS(params, rate),              \
                      .tags = {count, tags}, .data = &(update_rule){rule});                        \
  }

OPTIMIZER(rg_sgd, SGD)
OPTIMIZER(rg_adam, ADAM)
OPTIMIZER(rg_adamw, ADAMW)

static stepper *optimizer_arg(const trace_call *c) {
  stepper *o = trace_lookup(c->args.at[0].value.id, &stepper_class);
  trace_require_in_reach(o->state->items.at[STEP]);
  return o;
}

static void *rate_of(const trace_call *c) { return optimizer_arg(c)->state->items.at[RATE]; }

rg_array(rg_learning_rate)(rg_optimizer optimizer) {
  return TRACE_MAKE(rg_array, rate_of, .args = TRACE_ARGS(optimizer.id));
}

/* Stepping */

enum { PARAM, GRADIENT, STEP_COUNT, STEP_RATE, MOMENTUM, SQUARES, MOST_OPERANDS };

/* Each of these yields the new moments, and returns what to multiply by the rate and subtract. */

static ir_value *descent_direction(trace_op_call *c, const settings *s, ir_value *gradient) {
  ir_builder *b = c->b;
  if (c->count <= MOMENTUM) return gradient;
  ir_value *momentum = ADD(MUL(c->in[MOMENTUM], s->beta1), gradient);
  trace_yield(c, momentum);
  return s->rule == NESTEROV ? ADD(gradient, MUL(momentum, s->beta1)) : momentum;
}

static ir_value *adam_direction(trace_op_call *c, const settings *s, ir_value *gradient) {
  ir_builder *b = c->b;
  ir_value *mean = ADD(MUL(c->in[MOMENTUM], s->beta1), MUL(gradient, 1 - s->beta1));
  ir_value *squares =
      ADD(MUL(c->in[SQUARES], s->beta2), MUL(array_abs_squared(b, gradient), 1 - s->beta2));
  trace_yield(c, mean);
  trace_yield(c, squares);
  ir_value *t = ADD(ir_convert(b, c->in[STEP_COUNT], BASE_F64), 1);
  mean = MUL(mean, array_spread(b, DIV(1, SUB(1, BINARY(IR_POWER, s->beta1, t))), mean));
  squares = MUL(squares, array_spread(b, DIV(1, SUB(1, BINARY(IR_POWER, s->beta2, t))), squares));
  return DIV(mean, ir_convert(b, ADD(CALL(SQRT, squares), s->epsilon), ir_dtype(mean)));
}

static ir_value *update(trace_op_call *c) {
  ir_builder *b = c->b;
  const rg_arg *p = c->params;
  const settings s = {p[0].value.integers[0], p[1].value.reals[0], p[2].value.reals[0],
                      p[3].value.reals[0], p[4].value.reals[0]};
  ir_value *x = array_widen(b, c->in[PARAM]),
           *gradient = ir_convert(b, c->in[GRADIENT], ir_dtype(x));
  if (s.decay > 0 && s.rule != ADAMW) gradient = ADD(gradient, MUL(x, s.decay));
  ir_value *direction = (s.rule >= ADAM ? adam_direction : descent_direction)(c, &s, gradient);
  if (s.decay > 0 && s.rule == ADAMW) direction = ADD(direction, MUL(x, s.decay));
  return array_narrow(c, SUB(x, MUL(direction, array_spread(b, c->in[STEP_RATE], x))));
}

static trace_array **moments_of(const stepper *o, int index) {
  return o->state->items.at + FIRST_MOMENT + (ptrdiff_t)index * o->moments;
}

static void check_step(const stepper *o, rg_arg named, trace_arrays params,
                       trace_arrays gradients) {
  if (params.count != o->param_count || gradients.count != params.count)
    TRACE_THROW("the optimiser was made for %d arrays, and got %d with %d gradients",
                o->param_count, params.count, gradients.count);
  for (int i = 0; i < params.count; i++) {
    const trace_array *x = params.at[i], *gradient = gradients.at[i];
    trace_require_writable(x);
    trace_require_contents(x);
    trace_require_contents(gradient);
    if (!trace_has_type(gradient, x->dtype, x->rank, x->shape) ||
        !base_is(x->dtype, BASE_KIND_INEXACT))
      TRACE_THROW("parameter %s is %s and its gradient is %s, and they must be floats of one type "
                  "and shape",
                  name_in(named, i), trace_array_str(x), trace_array_str(gradient));
    if (o->moments &&
        !trace_has_type(moments_of(o, i)[0], moment_dtype(x->dtype, 0), x->rank, x->shape))
      TRACE_THROW("parameter %s is %s, and the optimiser was made for %s", name_in(named, i),
                  trace_array_str(x), trace_array_str(moments_of(o, i)[0]));
  }
}

static void update_one(const stepper *o, int index, trace_array *param, trace_array *gradient) {
  static const trace_op op = {.build = update};
  const settings s = o->settings;
  trace_array **state = o->state->items.at, **moments = moments_of(o, index);
  trace_array *in[MOST_OPERANDS] = {param, gradient, state[STEP], state[RATE]};
  for (int k = 0; k < o->moments; k++) in[MOMENTUM + k] = moments[k];
  const trace_arrays out =
      trace_apply_to(&op, (trace_arrays){MOMENTUM + o->moments, in},
                     TRACE_ARGS(s.rule, s.beta1, s.beta2, s.epsilon, s.decay), (trace_args){0});
  for (int k = 0; k < out.count; k++)
    trace_assign(k < o->moments ? moments[k] : param, out.at[k], TRACE_COPY);
}

static void step(const trace_call *c) {
  const stepper *o = optimizer_arg(c);
  const trace_arrays params = arrays_arg(c->args.at[1], "`params`"),
                     gradients = arrays_arg(c->args.at[2], "`gradients`");
  check_step(o, c->args.at[1], params, gradients);
  for (int i = 0; i < params.count; i++) update_one(o, i, params.at[i], gradients.at[i]);
  const int one = 1;
  trace_assign(o->state->items.at[STEP], trace_scalar_array(RG_A_(one), BASE_I64), TRACE_ADD);
}

rg_status(rg_optimizer_step)(rg_optimizer optimizer, rg_arg params, rg_arg gradients) {
  return TRACE_DO(step, .args = TRACE_ARGS(optimizer.id, params, gradients));
}

/* Clipping */

/* In f64, because the gradients that need clipping most are those whose squares overflow. */
static ir_value *sum_of_squares(ir_builder *b, ir_value *x) {
  array_require_kind(x, "a gradient", BASE_KIND_INEXACT);
  x = ir_convert(b, x, ir_is_complex(x) ? BASE_C128 : BASE_F64);
  return array_reduce_all(b, IR_ADD, array_abs_squared(b, x));
}

static ir_value *clip_by_norm(trace_op_call *c) {
  ir_builder *b = c->b;
  const int count = c->count - 1;
  ir_value *limit = ir_convert(b, array_scalar(b, c->in[count], "the limit"), BASE_F64),
           *sum = ir_scalar(b, BASE_F64, 0);
  trace_check(CALL(NOT, IS(limit, GE, 0)), NULL, "the limit must not be negative");
  for (int i = 0; i < count; i++) sum = ADD(sum, sum_of_squares(b, c->in[i]));
  ir_value *norm = CALL(SQRT, sum), *scale = SELECT(IS(norm, LE, limit), 1, DIV(limit, norm));
  for (int i = 0; i < count; i++) {
    ir_value *x = array_widen(b, c->in[i]);
    trace_yield(c, ir_convert(b, MUL(x, array_spread(b, scale, x)), ir_dtype(c->in[i])));
  }
  return NULL;
}

rg_list(rg_clip_by_norm)(rg_arg gradients, rg_arg limit) {
  static const trace_op op = {clip_by_norm, .operands = 2, .flags = TRACE_LISTS | TRACE_ANY_LENGTH};
  return TRACE_APPLY_LIST(&op, 0, NULL, gradients, limit);
}
