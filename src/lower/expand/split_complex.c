/* Expansion of complex values into their parts.
 *
 * A processor has no complex arithmetic, and vectors work best on the parts apart. Each op is
 * replaced by ops on parts, and by a `complex` op that joins the results. The ops that come later
 * look through that one, so it lives on only where a whole value is needed:
 *
 *   real(x + y)   →   real(complex(real(x) + real(y), imag(x) + imag(y)))   →   real(x) + real(y)
 */
#include "ir/toolkit/formula.h"
#include "lower/expand/complex_math.h"
#include "lower/expand/parts.h"

#include <string.h>

static bool any_complex(ir_value *const *values, int count) {
  for (int i = 0; i < count; i++)
    if (ir_is_complex(values[i])) return true;
  return false;
}

/* Part 0 is the real one. */
static ir_value *part_of(ir_builder *b, ir_value *z, int part) {
  const ir_op *joined = ir_defined_by(z, IR_COMPLEX);
  return joined ? joined->in[part] : ir_unary(b, part ? IR_IMAG : IR_REAL, z);
}

static lower_complex split(ir_builder *b, ir_value *z) {
  ir_value *re = part_of(b, z, 0);
  return (lower_complex){re, part_of(b, z, 1)};
}

static ir_value *join(ir_builder *b, lower_complex z) { return BINARY(IR_COMPLEX, z.re, z.im); }

static lower_complex convert_parts(ir_builder *b, lower_complex z, base_dtype dtype) {
  ir_value *re = ir_convert(b, z.re, base_real_dtype(dtype));
  return (lower_complex){re, ir_convert(b, z.im, base_real_dtype(dtype))};
}

/* Ops that treat both parts alike */

static ir_value *constant_part(ir_builder *b, const ir_op *op, int part) {
  base_dtype dtype = base_real_dtype(ir_dtype(op->out[0]));
  size_t size = base_dtype_bytes(dtype), count = op->constant->splat ? 1 : ir_count(op->out[0]);
  base_blob *blob = base_arena_own_blob(&b->module->arena, base_blob_new(count * size));
  const char *whole = op->constant->blob->data;
  for (size_t i = 0; i < count; i++)
    memcpy((char *)blob->data + i * size, whole + (2 * i + part) * size, size);
  const ir_type *type = ir_with_dtype(b->module, op->out[0]->type, dtype);
  ir_constant_attrs attrs = {blob, op->constant->splat, op->constant->any_sign,
                             op->constant->is_blank};
  return ir_build(b, &(ir_spec){IR_CONSTANT, 0, 1, .attrs = &attrs, .types = &type})->out[0];
}

static bool adds_or_overwrites(const ir_block *region) {
  return region->args.len == 2 && (ir_region_opcode(region) == IR_ADD ||
                                   (!region->first && region->results.at[0] == region->args.at[1]));
}

static ir_value *op_on_part(ir_builder *b, const ir_op *op, int part) {
  if (op->code == IR_CONSTANT) return constant_part(b, op, part);
  base_dtype dtype = base_real_dtype(ir_dtype(op->out[0]));
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    in[i] = ir_is_complex(op->in[i]) ? part_of(b, op->in[i], part) : op->in[i];
  ir_block *region =
      op->region_count ? ir_binary_region(b, ir_region_opcode(op->regions[0]), dtype) : NULL;
  return lower_retyped(b, op, in, &region, dtype)->out[0];
}

static ir_value *partwise(ir_builder *b, const ir_op *op) {
  ir_value *re = op_on_part(b, op, 0);
  return join(b, (lower_complex){re, op_on_part(b, op, 1)});
}

/* Ops that take any number of values: a complex one becomes two. */

static ir_values flatten(ir_builder *b, ir_value *const *values, int count) {
  ir_values flat = {0};
  for (int i = 0; i < count; i++)
    for (int part = 0; part <= ir_is_complex(values[i]); part++)
      BASE_PUSH(&b->module->arena, &flat,
                ir_is_complex(values[i]) ? part_of(b, values[i], part) : values[i]);
  return flat;
}

/* `group` arguments in a row belong to one operand, and their real parts come first. */
static ir_block *flatten_region(const ir_builder *outer, ir_block *old, int group) {
  if (!any_complex(old->args.at, old->args.len) && !any_complex(old->results.at, old->results.len))
    return old;
  ir_builder b = ir_region_builder(outer);
  ir_value **args = ir_new_values(&b, old->args.len);
  for (int first = 0; first < old->args.len; first += group) {
    const ir_value *whole = old->args.at[first];
    const ir_type *type = whole->type;
    if (ir_is_complex(whole)) type = ir_with_dtype(b.module, type, base_real_dtype(type->dtype));
    for (int i = first; i < first + group; i++) args[i] = ir_block_add_arg(b.module, b.block, type);
    for (int i = first; i < first + group && ir_is_complex(whole); i++)
      args[i] = join(&b, (lower_complex){args[i], ir_block_add_arg(b.module, b.block, type)});
  }
  ir_values results = flatten(&b, ir_inline_block(&b, old, args, NULL), old->results.len);
  b.block->results = results;
  return b.block;
}

static void variadic(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_values in = flatten(b, op->in, op->in_count);
  ir_block **regions = BASE_NEW(&b->module->arena, ir_block *, op->region_count);
  for (int i = 0; i < op->region_count; i++)
    regions[i] = flatten_region(b, op->regions[i], op->code == IR_SORT ? 2 : 1);
  ir_spec spec = {op->code, in.len, 0, op->region_count, in.at, regions, .attrs = op->attrs};
  ir_value *const *flat = ir_build(b, &spec)->out;
  for (int i = 0; i < op->out_count; flat += 1 + ir_is_complex(op->out[i++]))
    out[i] = ir_is_complex(op->out[i]) ? join(b, (lower_complex){flat[0], flat[1]}) : flat[0];
}

/* The rest */

static ir_value *real_product(ir_builder *b, const ir_op *op, ir_value *x, ir_value *y) {
  return lower_retyped(b, op, (ir_value *[]){x, y}, NULL, ir_dtype(x))->out[0];
}

/* The two parts along a new axis, which comes first among the dot operand's free ones. Sets `free`
 * to their number. */
static ir_value *stack_parts(ir_builder *b, lower_complex z, ir_dims *batch, ir_dims *summed,
                             int *free) {
  ir_dims bound = ir_dims_concat(batch, summed), others = ir_dims_others(ir_rank(z.re), &bound);
  ir_dims shape = *ir_shape(z.re);
  int axis = (int)others.at[0];
  *free = others.len + 1;
  ir_dims_insert(&shape, axis, 1);
  for (int i = 0; i < batch->len; i++) batch->at[i] += batch->at[i] > axis;
  for (int i = 0; i < summed->len; i++) summed->at[i] += summed->at[i] > axis;
  return ir_concatenate(
      b, 2, (ir_value *[]){ir_reshape(b, z.re, &shape), ir_reshape(b, z.im, &shape)}, axis);
}

/* Four products of small matrices are faster as one, which threads can share. A thin product reads
 * its parts where they lie, and a large one may find that some are symmetric. */
static bool suits_one_product(const ir_op *op) {
  enum { THIN = 16, LARGE = 1 << 22 };
  if (op->code != IR_DOT_GENERAL || ir_rank(op->in[0]) + ir_rank(op->in[1]) + 2 > BASE_MAX_RANK)
    return false;
  ir_dims bound = ir_dims_concat(&op->dot->lhs_batch, &op->dot->lhs_contract);
  ir_dims sizes = ir_dims_pick(ir_shape(op->in[0]), &bound);
  int64_t shared = base_max(ir_dims_product(&sizes), 1), rows = ir_count(op->in[0]) / shared;
  return rows > THIN && ir_count(op->in[1]) / shared > THIN && ir_count(op->in[1]) <= LARGE / rows;
}

static ir_value *product(ir_builder *b, const ir_op *op) {
  lower_complex x = split(b, op->in[0]), y = split(b, op->in[1]);
  ir_value *parts[2][2], *whole = NULL;
  int free[2] = {0};
  if (suits_one_product(op)) {
    ir_dot_attrs dot = *op->dot;
    ir_value *lhs = stack_parts(b, x, &dot.lhs_batch, &dot.lhs_contract, &free[0]);
    ir_value *rhs = stack_parts(b, y, &dot.rhs_batch, &dot.rhs_contract, &free[1]);
    whole = ir_dot_general(b, lhs, rhs, &dot, ir_dtype(lhs));
  }
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++) {
      if (!whole) {
        parts[i][j] = real_product(b, op, i ? x.im : x.re, j ? y.im : y.re);
        continue;
      }
      int axis = ir_rank(whole) - free[1];
      ir_value *part =
          ir_slice_axis(b, ir_slice_axis(b, whole, axis, j, j + 1), axis - free[0], i, i + 1);
      parts[i][j] = ir_reshape(b, part, ir_shape(op->out[0]));
    }
  return join(b, (lower_complex){SUB(parts[0][0], parts[1][1]), ADD(parts[0][1], parts[1][0])});
}

static ir_value *convert(ir_builder *b, ir_value *x, base_dtype to) {
  if (!ir_is_complex(x)) {
    ir_value *re = ir_convert(b, x, base_real_dtype(to));
    return join(b, (lower_complex){re, ir_full_like(b, re, 0)});
  }
  if (base_is(to, BASE_KIND_COMPLEX)) return join(b, convert_parts(b, split(b, x), to));
  return ir_convert(b, part_of(b, x, 0), to);
}

/* Casts the floats in the order that memory has them. */
static ir_value *bitcast(ir_builder *b, ir_value *x, const ir_type *type) {
  if (x->type == type) return x;
  lower_complex z = split(b, x);
  ir_dims column = IR_DIMS(ir_count(x), 1), pairs = IR_DIMS(type->count, 2);
  ir_value *columns[2] = {ir_reshape(b, z.re, &column), ir_reshape(b, z.im, &column)};
  ir_value *floats = ir_bitcast(b, ir_concatenate(b, 2, columns, 1), base_real_dtype(type->dtype));
  floats = ir_reshape(b, floats, &pairs);
  for (int i = 0; i < 2; i++)
    columns[i] = ir_reshape(b, ir_slice_axis(b, floats, 1, i, i + 1), &type->shape);
  return join(b, (lower_complex){columns[0], columns[1]});
}

static ir_value *compare_parts(ir_builder *b, ir_compare_attrs how, ir_value *x, ir_value *y) {
  return ir_build(b, &(ir_spec){IR_COMPARE, 2, 1, .in = (ir_value *[]){x, y}, .attrs = &how})
      ->out[0];
}

/* The order is lexicographic. */
static ir_value *compare(ir_builder *b, ir_compare_attrs how, lower_complex x, lower_complex y) {
  ir_value *tie = compare_parts(b, (ir_compare_attrs){IR_EQ, how.total_order}, x.re, y.re);
  return SELECT(tie, compare_parts(b, how, x.im, y.im), compare_parts(b, how, x.re, y.re));
}

static ir_value *has_nan(ir_builder *b, lower_complex z) {
  return OR(ir_is_nan(b, z.re), ir_is_nan(b, z.im));
}

/* A NaN in either part wins. */
static lower_complex extreme(ir_builder *b, ir_direction better, lower_complex x, lower_complex y) {
  ir_value *first = compare(b, (ir_compare_attrs){better, false}, x, y);
  first = OR(has_nan(b, x), AND(first, CALL(NOT, has_nan(b, y))));
  ir_value *re = SELECT(first, x.re, y.re);
  return (lower_complex){re, SELECT(first, x.im, y.im)};
}

static ir_value *elementwise(ir_builder *b, const ir_op *op) {
  lower_complex x = split(b, op->in[0]), y = op->in_count > 1 ? split(b, op->in[1]) : x;
  switch (op->code) {
  case IR_ABS: return lower_complex_abs(b, x);
  case IR_COMPARE: return compare(b, *op->compare, x, y);
  case IR_MULTIPLY: return join(b, lower_complex_multiply(b, x, y));
  case IR_DIVIDE: return join(b, lower_complex_divide(b, x, y));
  case IR_MAXIMUM: return join(b, extreme(b, IR_GT, x, y));
  case IR_MINIMUM: return join(b, extreme(b, IR_LT, x, y));
  default: break;
  }
  x = convert_parts(b, x, BASE_F64);
  y = convert_parts(b, y, BASE_F64);
  return join(b, convert_parts(b, lower_complex_function(b, op->code, x, y), ir_dtype(op->out[0])));
}

static ir_value *single_result(ir_builder *b, const ir_op *op) {
  switch (op->code) {
  case IR_REAL:
  case IR_IMAG:
    return ir_defined_by(op->in[0], IR_COMPLEX) ? part_of(b, op->in[0], op->code == IR_IMAG) : NULL;
  case IR_COMPLEX:
  case IR_FFT:
  case IR_CHOLESKY:
  case IR_TRIANGULAR_SOLVE: return NULL;
  case IR_CONVERT: return convert(b, op->in[0], ir_dtype(op->out[0]));
  case IR_BITCAST: return bitcast(b, op->in[0], op->out[0]->type);
  case IR_DOT_GENERAL:
  case IR_CONVOLUTION: return product(b, op);
  case IR_NEGATE:
  case IR_ADD:
  case IR_SUBTRACT:
  case IR_SELECT: return partwise(b, op);
  default: return ir_has_trait(op, IR_ELEMENTWISE) ? elementwise(b, op) : partwise(b, op);
  }
}

bool lower_split_complex(ir_builder *b, const ir_op *op, ir_value **out) {
  if (!any_complex(op->in, op->in_count) && !any_complex(op->out, op->out_count)) return false;
  switch (op->code) {
  case IR_CUSTOM_CALL: return false;
  case IR_SELECT_AND_SCATTER: return (out[0] = lower_select_then_scatter(b, op));
  case IR_REMAINDER:
    base_throw(BASE_UNSUPPORTED, op->loc,
               "%s of complex numbers is not supported\n  hint: apply it to real arrays",
               ir_ops[op->code].name);
  case IR_REDUCE:
  case IR_REDUCE_WINDOW:
  case IR_SCATTER:
    if (adds_or_overwrites(op->regions[0])) return (out[0] = partwise(b, op));
    break;
  default:
    if (!op->region_count && op->code != IR_BARRIER) return (out[0] = single_result(b, op));
  }
  variadic(b, op, out);
  return true;
}
