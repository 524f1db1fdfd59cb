/* Legalisation: shape operands, and the dynamic_* ops that take them.
 *
 * A program with symbolic sizes computes its shapes as values. Once the arguments' sizes are known,
 * so are those values. Given x: f32[5,3],
 *
 *   dynamic_reshape(x, [dimension_size(x, 0) * 3])   becomes   reshape(x) : f32[15]
 *
 * A shape operand is folded when an op asks for it: the interpreter runs just the ops that it
 * depends on, each once. The program is not changed by this; the optimiser drops what is dead.
 *
 * An argument's size may be a symbol (ir/ir.h). The interpreter has no number for that, so such a
 * size is followed through the ops that move, add, multiply and divide it. Any other is refused. */
#include "lower/legalize/site.h"

#include "interp/interp.h"
#include "ir/fault.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"

#include <inttypes.h>

/* A shape is a few integers. What depends on an array this large is taken to depend on data. */
enum { MAX_FOLDED_ELEMENTS = 1 << 16 };
/* Exporters compute a symbolic size in a few dozen ops. */
enum { MAX_SIZE_STEPS = 1000 };

const char *lower_name_of(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL ? op->custom->target : ir_ops[op->code].name;
}

_Noreturn void lower_refuse_data_dependence(const ir_op *op) {
  base_throw(BASE_UNSUPPORTED, op->loc,
             "%s: a shape depends on data\n"
             "  hint: sizes must follow from constants and the inputs' shapes; pad to a fixed size "
             "and mask",
             lower_name_of(op));
}

/* The value that `v` merely passes on, or NULL. */
static ir_value *source_of(const lower_site *site, const ir_value *v) {
  if (!v->op) {
    lower_loop_state *state = base_map_get(&site->legalizer->loop_state, v);
    if (!state) return NULL;
    state->assumed_by = site->op;
    return state->initial;
  }
  if (v->op->code == IR_BARRIER || v->op->code == IR_SHARDING) return v->op->in[v->index];
  if (v->op->code != IR_WHILE) return NULL;
  const ir_block *body = v->op->regions[1];
  return body->results.at[v->index] == body->args.at[v->index] ? v->op->in[v->index] : NULL;
}

static bool can_fold(const ir_op *op) {
  if (!op || op->code == IR_WHILE || ir_has_effect(op) || !interp_can_evaluate(op)) return false;
  for (int i = 0; i < op->out_count; i++)
    if (ir_count(op->out[i]) > MAX_FOLDED_ELEMENTS) return false;
  return true;
}

static void evaluate(lower_legalizer *l, const ir_op *op) {
  void **in = BASE_NEW(l->arena, void *, op->in_count + op->out_count), **out = in + op->in_count;
  for (int i = 0; i < op->in_count; i++) in[i] = base_map_get(&l->folded, op->in[i]);
  for (int i = 0; i < op->out_count; i++) {
    out[i] = BASE_NEW(l->arena, base_scalar, ir_count(op->out[i]) + 1);
    base_map_set(&l->folded, op->out[i], out[i]);
  }
  base_error error = {0};
  if (!interp_evaluate(op, in, out, &error)) base_rethrow(&error);
}

static bool is_symbolic_length(const ir_value *v) {
  return v->op && ir_is_length(v->op) && ir_is_symbolic(ir_count(v->op->in[0]));
}

/* The elements, or NULL if they depend on a symbol. */
static const void *fold(const lower_site *site, ir_value *root) {
  lower_legalizer *l = site->legalizer;
  ir_values pending = {0};
  BASE_PUSH(l->arena, &pending, root);
  while (pending.len) {
    int waiting = pending.len;
    ir_value *v = pending.at[waiting - 1];
    if (base_map_get(&l->folded, v)) {
      pending.len--;
      continue;
    }
    if (is_symbolic_length(v)) return NULL;
    ir_value *source = source_of(site, v);
    if (!source && !can_fold(v->op)) lower_refuse_data_dependence(site->op);
    ir_value **needs = source ? &source : v->op->in;
    for (int i = 0; i < (source ? 1 : v->op->in_count); i++)
      if (!base_map_get(&l->folded, needs[i])) BASE_PUSH(l->arena, &pending, needs[i]);
    if (pending.len > waiting) continue;
    if (source)
      base_map_set(&l->folded, v, base_map_get(&l->folded, source));
    else
      evaluate(l, v->op);
  }
  return base_map_get(&l->folded, root);
}

const int64_t *lower_fold_integers(const lower_site *site, ir_value *value, int64_t count) {
  base_arena *arena = site->legalizer->arena;
  if (!base_is(ir_dtype(value), BASE_KIND_INTEGER | BASE_KIND_BOOL) || ir_count(value) != count)
    base_throw(BASE_INVALID, site->op->loc,
               "%s: an operand is %s, but must hold %" PRId64
               " integers\n  hint: give one for each axis",
               lower_name_of(site->op), ir_type_str(arena, value->type), count);
  const void *data = fold(site, value);
  if (!data) ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
  int64_t *integers = BASE_NEW(arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) integers[i] = base_load(ir_dtype(value), data, i).i;
  return integers;
}

ir_dims lower_fold_dims(const lower_site *site, ir_value *value) {
  const int64_t *integers = lower_fold_integers(site, value, ir_count(value));
  ir_dims dims = {0};
  for (int64_t i = 0; i < ir_count(value); i++) ir_dims_push(&dims, integers[i]);
  return dims;
}

static int64_t fold_size(const lower_site *site, ir_value *v, int64_t index, int *steps);

/* A whole sum is taken at once, since a part of it may be negative. */
static void fold_terms(const lower_site *site, ir_value *v, int64_t index, int *steps, int sign,
                       lower_sum *sum) {
  const ir_op *op = v->op;
  if (op && (op->code == IR_ADD || op->code == IR_SUBTRACT) && !fold(site, v)) {
    if (--*steps <= 0) ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
    fold_terms(site, op->in[0], index, steps, sign, sum);
    fold_terms(site, op->in[1], index, steps, op->code == IR_ADD ? sign : -sign, sum);
  } else {
    lower_add_size(site, sum, fold_size(site, v, index, steps), sign);
  }
}

/* Element `index`, in row-major order. `steps` bounds the search, which may branch. */
static int64_t fold_size(const lower_site *site, ir_value *v, int64_t index, int *steps) {
  const void *data = fold(site, v);
  if (data && ir_dtype(v) != BASE_F64) return base_load(ir_dtype(v), data, index).i;
  if (data) { /* torch-mlir counts the elements of a range as ceil((stop - start) / step) */
    const double number = base_load(BASE_F64, data, index).re;
    if (!(number >= 0 && number <= INT32_MAX && number == (int)number))
      ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
    return (int)number;
  }
  if (is_symbolic_length(v)) return ir_count(v->op->in[0]);
  const bool can_hold = ir_dtype(v) == BASE_F64 || (base_is(ir_dtype(v), BASE_KIND_INTEGER) &&
                                                    base_dtypes[ir_dtype(v)].bits >= 32);
  const bool keeps_order = ir_rank(v) <= 1 || ir_defined_by(v, IR_RESHAPE) ||
                           (ir_defined_by(v, IR_CONCATENATE) && !v->op->axis->axis);
  if (!can_hold || !keeps_order || --*steps <= 0)
    ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
  ir_value *source = source_of(site, v);
  if (source) return fold_size(site, source, index, steps);
  const ir_op *op = v->op;
  ir_value **in = op->in;
  int64_t size = -1;
  switch (op->code) {
  case IR_CEIL:
  case IR_CONVERT:
  case IR_RESHAPE: return fold_size(site, in[0], index, steps);
  case IR_BROADCAST_IN_DIM: return fold_size(site, in[0], ir_count(in[0]) > 1 ? index : 0, steps);
  case IR_SLICE:
    return fold_size(site, in[0], op->slice->start.at[0] + index * op->slice->stride.at[0], steps);
  case IR_DYNAMIC_SLICE: {
    const int64_t start = base_max(*lower_fold_integers(site, in[1], 1), 0);
    return fold_size(site, in[0], base_min(start, ir_count(in[0]) - ir_count(v)) + index, steps);
  }
  case IR_CONCATENATE:
    for (; index >= ir_count(*in); in++) index -= ir_count(*in);
    return fold_size(site, *in, index, steps);
  case IR_REDUCE:
    if (ir_region_opcode(op->regions[0]) != IR_MULTIPLY || ir_rank(v)) break;
    size = fold_size(site, in[1], 0, steps);
    for (int64_t k = 0; k < ir_count(in[0]); k++)
      size = ir_size_product(size, fold_size(site, in[0], k, steps));
    break;
  case IR_ADD:
  case IR_SUBTRACT: {
    lower_sum sum = {0};
    fold_terms(site, v, index, steps, 1, &sum);
    size = lower_size_of_sum(site, sum);
    break;
  }
  case IR_MULTIPLY:
  case IR_DIVIDE: {
    const int64_t x = fold_size(site, in[0], index, steps),
                  y = fold_size(site, in[1], index, steps);
    size = op->code == IR_MULTIPLY ? ir_size_product(x, y) : ir_size_quotient(x, y);
    break;
  }
  default: break;
  }
  if (size < 0) ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
  return size;
}

ir_dims lower_fold_shape(const lower_site *site, ir_value *value) {
  if (!base_is(ir_dtype(value), BASE_KIND_INTEGER) || fold(site, value))
    return lower_fold_dims(site, value);
  ir_dims shape = {0};
  for (int64_t i = 0; i < ir_count(value); i++)
    ir_dims_push(&shape, fold_size(site, value, i, &(int){MAX_SIZE_STEPS}));
  return shape;
}

void lower_require_when_run(ir_builder *b, ir_value *holds, const char *message) {
  const char *text = base_arena_format(
      &b->module->arena, "%s\n  hint: give inputs of the sizes that the program was exported for",
      message);
  ir_fail_if(b, CALL(NOT, holds), ir_index(b, 0), text);
}

bool lower_check_when_run(const lower_site *site, ir_value *holds, const char *message) {
  if (holds->type != ir_scalar_type(site->b->module, BASE_BOOL) || fold(site, holds)) return false;
  lower_require_when_run(site->b, holds, message);
  return true;
}

void lower_fold_padding(const lower_site *site, ir_value *value, int rank, ir_dims *low,
                        ir_dims *high) {
  const int64_t *pairs = lower_fold_integers(site, value, 2 * rank);
  low->len = high->len = rank;
  for (int i = 0; i < rank; i++) {
    low->at[i] = pairs[2 * i];
    high->at[i] = pairs[2 * i + 1];
  }
}

bool lower_fold_scan(const lower_site *site, ir_value *padding, ir_window_attrs *window) {
  const int rank = window->size.len, axis = ir_symbolic_axis(&window->size);
  if (axis < 0 || ir_count(padding) != 2 * rank) return false;
  const int64_t size = window->size.at[axis], before = lower_sum_of_sizes(site, size, -1);
  window->low.len = window->high.len = rank;
  for (int i = 0; i < 2 * rank; i++) {
    const int64_t own = fold_size(site, padding, i, &(int){MAX_SIZE_STEPS});
    if (own && (own != before || i / 2 != axis)) return false;
    (i % 2 ? &window->high : &window->low)->at[i / 2] = own ? size - 1 : 0;
  }
  return true;
}

static ir_dims fold_sizes(const lower_site *site, ir_value *value) {
  ir_dims sizes = lower_fold_shape(site, value);
  for (int i = 0; i < sizes.len; i++)
    if (sizes.at[i] < 0)
      base_throw(
          BASE_INVALID, site->op->loc,
          "%s: size %d is %" PRId64
          ", which is negative\n  hint: give inputs of the sizes that the program was exported for",
          lower_name_of(site->op), i, sizes.at[i]);
  return sizes;
}

/* The extent of a slice, where that is known though its start may not be. */
static bool fold_extent(const lower_site *site, const ir_dims *stride, ir_dims *extent) {
  ir_value *start = site->in[1];
  const ir_op *sum = ir_defined_by(site->in[2], IR_ADD);
  if (sum && (sum->in[0] == start || sum->in[1] == start)) {
    *extent = fold_sizes(site, sum->in[sum->in[0] == start]);
    return true;
  }
  *extent = *ir_shape(site->op->out[0]);
  return ir_count(site->op->out[0]) != IR_DYNAMIC && ir_dims_all(stride, 1);
}

/* The `extent` elements from the i64 scalar `start` on, where that or the axis's size is symbolic.
 */
static ir_value *varying_window(ir_builder *b, ir_value *x, int axis, ir_value *start,
                                int64_t extent) {
  if (extent == ir_dim(x, axis)) return x;
  ir_value *room = SUB(ir_length(b, ir_dim(x, axis)), extent), *positions = ir_counting(b, extent);
  lower_require_when_run(b, IS(room, GE, 0), "a slice does not fit in its array");
  start = BINARY(IR_MAXIMUM, BINARY(IR_MINIMUM, start, room), 0);
  return ir_take_at(b, x, ADD(positions, ir_broadcast(b, start, ir_shape(positions))), axis);
}

/* Takes the slice along those axes, and leaves the others whole for it. */
static ir_value *slice_varying_axes(const lower_site *site, ir_value *x, ir_slice_attrs *slice) {
  ir_builder *b = site->b;
  for (int k = 0; k < slice->limit.len && slice->start.len == ir_rank(x) && k < ir_rank(x); k++) {
    const int64_t start = slice->start.at[k], limit = slice->limit.at[k];
    if (!ir_is_symbolic(base_max(limit, ir_dim(x, k)))) continue;
    if (start < 0 || start > limit) ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
    if (start)
      lower_require_when_run(b, IS(ir_length(b, ir_dim(x, k)), GE, limit),
                             "a slice does not fit in its array");
    slice->start.at[k] = 0;
    slice->limit.at[k] = lower_sum_of_sizes(site, limit, -start);
    x = varying_window(b, x, k, ir_index(b, start), slice->limit.at[k]);
  }
  return x;
}

static ir_value *real_dynamic_slice(const lower_site *site) {
  ir_builder *b = site->b;
  ir_value *x = site->in[0], *start = site->in[1];
  ir_slice_attrs slice = {.stride = lower_fold_dims(site, site->in[3])};
  if (ir_rank(start) == 1 && ir_dim(start, 0) == ir_rank(x) &&
      fold_extent(site, &slice.stride, &slice.limit)) {
    ir_value *starts[BASE_MAX_RANK];
    for (int i = 0; i < ir_rank(x); i++)
      starts[i] = ir_reshape(b, ir_slice_axis(b, start, 0, i, i + 1), &IR_NO_DIMS);
    for (int k = 0; k < base_min(slice.limit.len, ir_rank(x)); k++)
      if (ir_is_symbolic(base_max(slice.limit.at[k], ir_dim(x, k))))
        x = varying_window(b, x, k, ir_convert(b, starts[k], BASE_I64), slice.limit.at[k]);
    x = ir_dynamic_slice(b, x, starts, &slice.limit);
    slice.start = ir_dims_filled(ir_rank(x), 0);
  } else {
    slice.start = lower_fold_dims(site, start);
    slice.limit = lower_fold_shape(site, site->in[2]);
    x = slice_varying_axes(site, x, &slice);
  }
  return ir_slice(b, x, &slice);
}

static ir_value *dynamic_pad(const lower_site *site) {
  ir_value **in = site->in;
  ir_pad_attrs pad = {lower_fold_dims(site, in[2]), lower_fold_dims(site, in[3]),
                      lower_fold_dims(site, in[4])};
  return lower_pad(site, pad);
}

static ir_value *dynamic_gather(const lower_site *site) {
  ir_gather_attrs attrs = *site->op->gather;
  attrs.slice_sizes = fold_sizes(site, site->in[2]);
  ir_builder *b = site->b;
  ir_value *x = site->in[0], *indices = site->in[1];
  /* JAX writes x[:n] as a gather of one window. A symbolic window must be its whole axis. */
  for (int k = 0; k < base_min(attrs.slice_sizes.len, ir_rank(x)); k++) {
    const int column = ir_dims_find(&attrs.index_map, k);
    const bool has_one_start = column < 0 || ir_count(indices) == attrs.index_map.len;
    if (!ir_is_symbolic(attrs.slice_sizes.at[k]) || !has_one_start) continue;
    ir_value *start =
        column < 0 ? ir_index(b, 0) : ir_item(b, ir_flatten(b, indices), 0, ir_index(b, column));
    x = varying_window(b, x, k, ir_convert(b, start, BASE_I64), attrs.slice_sizes.at[k]);
  }
  return ir_gather(b, x, indices, &attrs);
}

static ir_value *dynamic_conv(const lower_site *site) {
  ir_conv_attrs attrs = *site->op->conv;
  lower_fold_padding(site, site->in[2], attrs.lhs.spatial.len, &attrs.low, &attrs.high);
  return ir_convolution(site->b, site->in[0], site->in[1], &attrs, ir_dtype(site->op->out[0]));
}

/* The ops whose last operand is their result's shape. */
static ir_value *dynamically_shaped(const lower_site *site) {
  const ir_op *op = site->op;
  ir_dims shape = fold_sizes(site, site->in[op->in_count - 1]);
  if (op->code == IR_DYNAMIC_IOTA)
    return ir_iota(site->b, ir_dtype(op->out[0]), &shape, op->axis->axis);
  if (op->code == IR_DYNAMIC_RESHAPE) return ir_reshape(site->b, site->in[0], &shape);
  return ir_broadcast_in_dim(site->b, site->in[0], &shape, &op->axes->axes);
}

void lower_legalize_dynamic_op(const lower_site *site) {
  switch (site->op->code) {
  case IR_REAL_DYNAMIC_SLICE: site->out[0] = real_dynamic_slice(site); break;
  case IR_DYNAMIC_PAD: site->out[0] = dynamic_pad(site); break;
  case IR_DYNAMIC_GATHER: site->out[0] = dynamic_gather(site); break;
  case IR_DYNAMIC_CONV: site->out[0] = dynamic_conv(site); break;
  default: site->out[0] = dynamically_shaped(site); break;
  }
}
