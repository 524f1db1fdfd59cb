/* Interval analysis of integers, one op at a time as the sweep reaches it. */
#include "opt/analysis.h"
#include "opt/match.h"

/* Larger constants are not scanned. */
enum { MAX_SCANNED = 1 << 16 };

static opt_wide least(opt_wide a, opt_wide b) { return a < b ? a : b; }
static opt_wide most(opt_wide a, opt_wide b) { return a > b ? a : b; }

static opt_range join(opt_range a, opt_range b) {
  return (opt_range){least(a.low, b.low), most(a.high, b.high)};
}
static opt_range minimum(opt_range a, opt_range b) {
  return (opt_range){least(a.low, b.low), least(a.high, b.high)};
}
static opt_range maximum(opt_range a, opt_range b) {
  return (opt_range){most(a.low, b.low), most(a.high, b.high)};
}
static opt_range point(opt_wide number) { return (opt_range){number, number}; }

bool opt_constant_integer(const ir_value *v, opt_wide *number) {
  if (!opt_is_discrete(v) || !opt_splat(v)) return false;
  *number = opt_widen(ir_dtype(v), opt_splat_value(v));
  return true;
}

opt_range opt_type_range(base_dtype dtype) {
  opt_wide count = (opt_wide)1 << base_dtypes[dtype].bits;
  if (base_is(dtype, BASE_KIND_SIGNED)) return (opt_range){-count / 2, count / 2 - 1};
  return (opt_range){0, count - 1};
}

opt_range opt_range_of(opt_context *c, const ir_value *v) {
  opt_wide number;
  if (opt_constant_integer(v, &number)) return point(number);
  const opt_range *range = opt_facts_of(c, v)->range;
  return range ? *range : opt_type_range(ir_dtype(v));
}

void opt_set_range(opt_context *c, const ir_value *v, opt_range range) {
  opt_range all = opt_type_range(ir_dtype(v));
  if (!opt_within(range, all) || opt_within(all, range)) return;
  opt_facts_of(c, v)->range = base_arena_copy(c->arena, &range, 1, sizeof range);
}

ir_direction opt_mirrored(ir_direction direction) {
  static const ir_direction mirror[] = {[IR_EQ] = IR_EQ, [IR_NE] = IR_NE, [IR_LT] = IR_GT,
                                        [IR_LE] = IR_GE, [IR_GT] = IR_LT, [IR_GE] = IR_LE};
  return mirror[direction];
}

static const opt_range unknown = {-((opt_wide)1 << 100), (opt_wide)1 << 100};

static opt_range constant_range(const ir_value *v) {
  if (opt_splat(v) || ir_count(v) > MAX_SCANNED) return unknown;
  opt_range range = {unknown.high, unknown.low};
  for (int64_t i = 0; i < ir_count(v); i++) {
    base_scalar element = base_load(ir_dtype(v), v->op->constant->blob->data, i);
    range = join(range, point(opt_widen(ir_dtype(v), element)));
  }
  return range;
}

static opt_range product(opt_range a, opt_range b) {
  opt_range limit = opt_type_range(BASE_I64);
  if (!opt_within(a, limit) || !opt_within(b, limit)) return unknown;
  return join(join(point(a.low * b.low), point(a.low * b.high)),
              join(point(a.high * b.low), point(a.high * b.high)));
}

static opt_range truth(bool always, bool never) { return (opt_range){always, !never}; }

static opt_range comparison(ir_direction direction, opt_range a, opt_range b) {
  bool apart = a.high < b.low || b.high < a.low;
  bool equal = a.low == a.high && b.low == b.high && !apart;
  switch (direction) {
  case IR_EQ: return truth(equal, apart);
  case IR_NE: return truth(apart, equal);
  case IR_LT: return truth(a.high < b.low, a.low >= b.high);
  case IR_LE: return truth(a.high <= b.low, a.low > b.high);
  default: return comparison(opt_mirrored(direction), b, a);
  }
}

static opt_range binary_range(const ir_op *op, opt_range a, opt_range b) {
  switch (op->code) {
  case IR_ADD: return (opt_range){a.low + b.low, a.high + b.high};
  case IR_SUBTRACT: return (opt_range){a.low - b.high, a.high - b.low};
  case IR_MULTIPLY: return product(a, b);
  case IR_MINIMUM: return minimum(a, b);
  case IR_MAXIMUM: return maximum(a, b);
  case IR_COMPARE: return comparison(op->compare->direction, a, b);
  case IR_DIVIDE:
    return a.low >= 0 && b.low > 0 ? (opt_range){a.low / b.high, a.high / b.low} : unknown;
  case IR_REMAINDER:
    return b.low > 0 ? (opt_range){a.low < 0 ? 1 - b.high : 0, least(most(a.high, 0), b.high - 1)}
                     : unknown;
  case IR_AND:
    if (a.low < 0 && b.low < 0) return unknown;
    return (opt_range){0, a.low < 0 ? b.high : b.low < 0 ? a.high : least(a.high, b.high)};
  case IR_SHIFT_RIGHT_LOGICAL:
    if (a.low < 0 || b.low < 0) return unknown;
    return (opt_range){0, a.high >> least(b.low, 64)};
  default: return unknown;
  }
}

static opt_range joined_operands(opt_context *c, const ir_op *op, int begin, int end) {
  opt_range range = opt_range_of(c, op->in[begin]);
  for (int i = begin + 1; i < end; i++) range = join(range, opt_range_of(c, op->in[i]));
  return range;
}

static opt_range result_range(opt_context *c, const ir_op *op) {
  if (op->code == IR_CONSTANT) return constant_range(op->out[0]);
  if (op->code == IR_IOTA) return (opt_range){0, ir_dim(op->out[0], op->axis->axis) - 1};
  if (op->in_count == 0 || !opt_is_discrete(op->in[0])) return unknown;
  if (ir_has_trait(op, IR_MOVES)) return joined_operands(c, op, 0, op->in_count);
  opt_range x = opt_range_of(c, op->in[0]);
  switch (op->code) {
  case IR_CONVERT:
  case IR_DYNAMIC_SLICE:
  case IR_GATHER: return x;
  case IR_NEGATE: return (opt_range){-x.high, -x.low};
  case IR_SIGN: return (opt_range){(x.low > 0) - (x.low < 0), (x.high > 0) - (x.high < 0)};
  case IR_SELECT: return joined_operands(c, op, 1, 3);
  case IR_CLAMP: return minimum(maximum(x, opt_range_of(c, op->in[1])), opt_range_of(c, op->in[2]));
  default:
    if (op->in_count != 2 || !ir_has_trait(op, IR_ELEMENTWISE)) return unknown;
    return binary_range(op, x, opt_range_of(c, op->in[1]));
  }
}

void opt_infer_range(opt_context *c, const ir_op *op) {
  if (op->out_count == 1 && opt_is_discrete(op->out[0]) && ir_count(op->out[0]) > 0)
    opt_set_range(c, op->out[0], result_range(c, op));
}
