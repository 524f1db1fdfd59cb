/* Interval analysis of integers. */
#include "ir/toolkit/range.h"

#include "ir/toolkit/masks.h"

static ir_wide least(ir_wide a, ir_wide b) { return a < b ? a : b; }
static ir_wide most(ir_wide a, ir_wide b) { return a > b ? a : b; }

static ir_range join(ir_range a, ir_range b) {
  return (ir_range){least(a.low, b.low), most(a.high, b.high)};
}
static ir_range minimum(ir_range a, ir_range b) {
  return (ir_range){least(a.low, b.low), least(a.high, b.high)};
}
static ir_range maximum(ir_range a, ir_range b) {
  return (ir_range){most(a.low, b.low), most(a.high, b.high)};
}
static ir_range point(ir_wide number) { return (ir_range){number, number}; }

bool ir_constant_integer(const ir_value *v, ir_wide *number) {
  if (!ir_is_discrete(v) || !ir_as_splat(v)) return false;
  *number = ir_widen(ir_dtype(v), base_load(ir_dtype(v), v->op->constant->blob->data, 0));
  return true;
}

ir_range ir_type_range(base_dtype dtype) {
  ir_wide count = (ir_wide)1 << base_dtypes[dtype].bits;
  if (base_is(dtype, BASE_KIND_SIGNED)) return (ir_range){-count / 2, count / 2 - 1};
  return (ir_range){0, count - 1};
}

ir_direction ir_mirrored(ir_direction direction) {
  static const ir_direction mirror[] = {[IR_EQ] = IR_EQ, [IR_NE] = IR_NE, [IR_LT] = IR_GT,
                                        [IR_LE] = IR_GE, [IR_GT] = IR_LT, [IR_GE] = IR_LE};
  return mirror[direction];
}

static const ir_range unknown = {-((ir_wide)1 << 100), (ir_wide)1 << 100};

static ir_range constant_range(const ir_value *v) {
  const int64_t stored = v->op->constant->splat ? 1 : ir_count(v);
  ir_range range = {unknown.high, unknown.low};
  for (int64_t i = 0; i < stored; i++) {
    base_scalar element = base_load(ir_dtype(v), v->op->constant->blob->data, i);
    range = join(range, point(ir_widen(ir_dtype(v), element)));
  }
  return range;
}

static ir_range product(ir_range a, ir_range b) {
  ir_range limit = ir_type_range(BASE_I64);
  if (!ir_within(a, limit) || !ir_within(b, limit)) return unknown;
  return join(join(point(a.low * b.low), point(a.low * b.high)),
              join(point(a.high * b.low), point(a.high * b.high)));
}

static ir_range truth(bool always, bool never) { return (ir_range){always, !never}; }

static ir_range comparison(ir_direction direction, ir_range a, ir_range b) {
  bool apart = a.high < b.low || b.high < a.low;
  bool equal = a.low == a.high && b.low == b.high && !apart;
  switch (direction) {
  case IR_EQ: return truth(equal, apart);
  case IR_NE: return truth(apart, equal);
  case IR_LT: return truth(a.high < b.low, a.low >= b.high);
  case IR_LE: return truth(a.high <= b.low, a.low > b.high);
  default: return comparison(ir_mirrored(direction), b, a);
  }
}

ir_direction ir_opposite(ir_direction direction) {
  static const ir_direction table[] = {[IR_EQ] = IR_NE, [IR_NE] = IR_EQ, [IR_LT] = IR_GE,
                                       [IR_LE] = IR_GT, [IR_GT] = IR_LE, [IR_GE] = IR_LT};
  return table[direction];
}

static ir_range binary_range(const ir_op *op, ir_range a, ir_range b) {
  switch (op->code) {
  case IR_ADD: return (ir_range){a.low + b.low, a.high + b.high};
  case IR_SUBTRACT: return (ir_range){a.low - b.high, a.high - b.low};
  case IR_MULTIPLY: return product(a, b);
  case IR_MINIMUM: return minimum(a, b);
  case IR_MAXIMUM: return maximum(a, b);
  case IR_COMPARE: return comparison(op->compare->direction, a, b);
  case IR_DIVIDE:
    return a.low >= 0 && b.low > 0 ? (ir_range){a.low / b.high, a.high / b.low} : unknown;
  case IR_REMAINDER:
    return b.low > 0 ? (ir_range){a.low < 0 ? 1 - b.high : 0, least(most(a.high, 0), b.high - 1)}
                     : unknown;
  case IR_AND:
    if (a.low < 0 && b.low < 0) return unknown;
    return (ir_range){0, a.low < 0 ? b.high : b.low < 0 ? a.high : least(a.high, b.high)};
  case IR_SHIFT_RIGHT_ARITH:
    if (b.low < 0 || b.low != b.high || !base_is(ir_dtype(op->in[0]), BASE_KIND_SIGNED))
      return unknown;
    return (ir_range){a.low >> least(b.low, 64), a.high >> least(b.low, 64)};
  case IR_SHIFT_RIGHT_LOGICAL:
    if (a.low < 0 || b.low < 0) return unknown;
    return (ir_range){0, a.high >> least(b.low, 64)};
  default: return unknown;
  }
}

static ir_range range_of(const ir_range_source *source, const ir_value *v) {
  return source->of(source->context, v);
}

static ir_range joined_operands(const ir_range_source *source, const ir_op *op, int begin,
                                int end) {
  ir_range range = range_of(source, op->in[begin]);
  for (int i = begin + 1; i < end; i++) range = join(range, range_of(source, op->in[i]));
  return range;
}

static ir_range unwrapped_range(const ir_range_source *source, const ir_op *op) {
  if (op->code == IR_CONSTANT) return constant_range(op->out[0]);
  if (op->code == IR_IOTA && ir_dim(op->out[0], op->axis->axis) > 0)
    return (ir_range){0, ir_dim(op->out[0], op->axis->axis) - 1};
  if (op->in_count == 0 || !ir_is_discrete(op->in[0])) return unknown;
  if (ir_has_trait(op, IR_MOVES)) return joined_operands(source, op, 0, op->in_count);
  if (ir_searched_mask(op)) return (ir_range){0, ir_count(ir_searched_mask(op))};
  ir_range x = range_of(source, op->in[0]);
  switch (op->code) {
  case IR_CONVERT:
  case IR_DYNAMIC_SLICE:
  case IR_GATHER: return x;
  case IR_NEGATE: return (ir_range){-x.high, -x.low};
  case IR_SIGN: return (ir_range){(x.low > 0) - (x.low < 0), (x.high > 0) - (x.high < 0)};
  case IR_SELECT: return joined_operands(source, op, 1, 3);
  case IR_CLAMP:
    return minimum(maximum(x, range_of(source, op->in[1])), range_of(source, op->in[2]));
  default:
    if (op->in_count != 2 || !ir_has_trait(op, IR_ELEMENTWISE)) return unknown;
    return binary_range(op, x, range_of(source, op->in[1]));
  }
}

ir_range ir_result_range(const ir_range_source *source, const ir_value *result) {
  const ir_range all = ir_type_range(ir_dtype(result));
  if (result->op->out_count != 1 || ir_count(result) == 0) return all;
  const ir_range range = unwrapped_range(source, result->op);
  return ir_within(range, all) ? range : all;
}
