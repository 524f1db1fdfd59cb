/* Decides which products are tiled, and prepares their operands.
 *
 * The routine costs no time to compile, and is near the processor's peak on large matrices of f32
 * and f64. But it reads only those types, has its vectors along the result's last axis, and copies
 * one operand before it uses it. So a product is tiled if its larger operand is narrow, if its
 * elements are integers, or if it is too thin or too small to repay that copy. */
#include "cpu/library/tiled.h"

#include "fuse/eval.h"
#include "ir/toolkit/compose.h"
#include "ir/toolkit/formula.h"

#include <math.h>

enum {
  LONGEST_PERIOD = 128,
  MOST_STEPS = 48, /* back through the ops that make an operand */
};

/* Operands */

static int last_long_axis(const ir_value *x) {
  int axis = ir_rank(x) - 1;
  while (axis > 0 && ir_dim(x, axis) == 1) axis--;
  return axis;
}

/* The operand of an op that most of its result comes from, if that is read in order. */
static const ir_value *main_operand(const ir_op *op) {
  if (op->code == IR_TRANSPOSE || op->code == IR_RESHAPE || op->code == IR_SLICE ||
      op->code == IR_DYNAMIC_SLICE || op->code == IR_BITCAST)
    return op->in[0];
  if (op->code == IR_CONCATENATE)
    return op->axis->axis == last_long_axis(op->out[0]) &&
                   ir_dim(op->out[0], (int)op->axis->axis) <= LONGEST_PERIOD
               ? op->in[0]
               : NULL;
  for (int i = 0; ir_has_trait(op, IR_ELEMENTWISE) && i < op->in_count; i++)
    if (!ir_as_splat(op->in[i]) && !ir_defined_by(op->in[i], IR_BROADCAST_IN_DIM)) return op->in[i];
  return NULL;
}

static cpu_factor follow(const ir_value *x, int wide_bytes, int steps) {
  const ir_value *from = x->op && steps && !fuse_paired_value(x) ? main_operand(x->op) : NULL;
  cpu_factor f = from ? follow(from, wide_bytes, steps - 1)
                      : (cpu_factor){last_long_axis(x), base_dtype_bytes(ir_dtype(x)) < wide_bytes,
                                     .period = 1};
  if (!from) return f;
  f.is_costly |= ir_has_trait(x->op, IR_ELEMENTWISE) && fuse_element_cost(x->op) > 1;
  f.is_joined |= x->op->code == IR_CONCATENATE;
  if (x->op->code == IR_TRANSPOSE) f.dense_axis = ir_axis_after(x->op, f.dense_axis);
  if (x->op->code != IR_RESHAPE || f.dense_axis < 0) return f;
  int64_t size = ir_dim(from, f.dense_axis);
  int axis = ir_axis_after(x->op, f.dense_axis);
  f.dense_axis = axis < 0 ? last_long_axis(x) : axis;
  if (axis < 0 && from->op && size <= LONGEST_PERIOD && f.dense_axis >= 0 &&
      ir_dim(x, f.dense_axis) % size == 0)
    f.period = size;
  return f;
}

cpu_factor cpu_factor_of(const ir_op *op, int operand) {
  return follow(op->in[operand], base_dtype_bytes(ir_dtype(op->out[0])), MOST_STEPS);
}

static const ir_dims *contracted(const ir_op *op, int operand) {
  return operand ? &op->dot->rhs_contract : &op->dot->lhs_contract;
}

/* The position of the operand's dense axis among the contracted ones, or -1. */
static int dense_contraction(const ir_op *op, int operand) {
  return ir_dims_find(contracted(op, operand), cpu_factor_of(op, operand).dense_axis);
}

/* Whether to transpose the right factor first, so that vectors lie along the result's rows. Along
 * so short a sum, adding up their lanes takes longer: twice as long, for matrices of 16 x 16. */
static bool turns_factor(const ir_op *op) {
  enum { SHORT_SUM = 32, LEAST_SIDE = 8, MOST_COLUMNS = 1024 };
  if (!cpu_larger_factor(op) || op->dot->rhs_contract.len != 1 || ir_is_discrete(op->out[0]) ||
      ir_rank(op->in[1]) != op->dot->rhs_batch.len + 2 || ir_rank(op->in[0]) < ir_rank(op->in[1]))
    return false;
  const int last = ir_rank(op->out[0]) - 1;
  return ir_dim(op->in[1], op->dot->rhs_contract.at[0]) <= SHORT_SUM &&
         base_min(ir_dim(op->out[0], last), ir_dim(op->out[0], last - 1)) >= LEAST_SIDE &&
         ir_dim(op->out[0], last) <= MOST_COLUMNS && !cpu_factor_of(op, 1).is_narrow &&
         dense_contraction(op, 1) >= 0;
}

/* The parts of a concatenation can be told apart only within a trip of the sum. */
bool cpu_computes_factor(const ir_op *op, int operand) {
  if (op->code != IR_DOT_GENERAL || operand != cpu_larger_factor(op) || turns_factor(op))
    return false;
  cpu_factor f = cpu_factor_of(op, operand);
  const ir_op *maker = op->in[operand]->op;
  return (!maker || main_operand(maker)) && !f.is_costly &&
         (!f.is_joined || (f.period > 1 && dense_contraction(op, operand) >= 0));
}

ir_op *cpu_invariant_in(const ir_block *block, ir_value **x) {
  ir_op *outermost = NULL;
  for (ir_op *loop; (loop = block->owner) && loop->code == IR_WHILE && block == loop->regions[1];
       block = loop->block) {
    if (ir_block_of(*x) == block) {
      if ((*x)->op || block->results.at[(*x)->index] != *x) break;
      *x = loop->in[(*x)->index];
    }
    outermost = loop;
  }
  return outermost;
}

/* The choice */

static bool is_tiled_dot(const ir_op *op) {
  /* Timed on Zen 3 against the routine. With f32, tiles won by 1.1 to 6 times up to 16 rows, and
   * lost a tenth at 128. With narrow weights they tied at 64 rows and lost a twentieth at 200, if
   * the widened weights stay in the last cache. If not, tiles spare a trip through memory. */
  enum {
    FEW_ROWS = 16,
    FEW_NARROW_ROWS = 96,
    MANY_NARROW_ROWS = 256,
    CACHED_BYTES = 16 << 20,
    LARGE_SIDE = 256,       /* for those; widening a smaller matrix costs little */
    SMALL_SIDE = 32,        /* in a batch; at 128 the routine won */
    LEAST_WORK = 4096,      /* multiplications; less is better fused with its neighbours */
    LARGE_MATRIX = 1 << 19, /* for one row, which then won by 1.2 to 1.5 times */
    LONGEST_SUM = 16384,    /* the routine shares a longer one among threads */
  };
  int larger = cpu_larger_factor(op);
  ir_dims summed = fuse_reduced_sizes(op),
          batch = ir_dims_pick(ir_shape(op->in[0]), &op->dot->lhs_batch);
  int64_t depth = ir_dims_product(&summed), matrices = ir_dims_product(&batch);
  int64_t rows = ir_count(op->in[!larger]) / depth / matrices;
  int64_t columns = ir_count(op->in[larger]) / depth / matrices;
  if (depth <= cpu_fuse_machine.unrolled_terms || columns == 1 ||
      ir_count(op->out[0]) < LEAST_WORK / depth)
    return false;
  cpu_factor f = cpu_factor_of(op, larger);
  if (ir_is_discrete(op->out[0])) return rows > 1 || f.is_narrow;
  int64_t narrow_rows =
      ir_type_bytes(op->in[larger]->type) > CACHED_BYTES ? MANY_NARROW_ROWS : FEW_NARROW_ROWS;
  if (f.is_narrow && cpu_computes_factor(op, larger))
    return rows <= (base_min(depth, columns) < LARGE_SIDE ? FEW_ROWS : narrow_rows) &&
           (rows > 1 || (f.is_joined && depth <= LONGEST_SUM));
  /* Threads that share the columns need no partial sums. But a second reader may share a loop. */
  if (rows == 1)
    return columns >= LARGE_SIDE && depth * columns >= LARGE_MATRIX && depth <= LONGEST_SUM &&
           dense_contraction(op, larger) < 0 && op->in[larger]->uses == 1 &&
           cpu_computes_factor(op, larger);
  /* A loop makes the routine's copy only once. With 16 rows of an LSTM, tiles then lost a third. */
  ir_value *weights = op->in[1];
  if (rows > FEW_ROWS / 2 && matrices == 1 && larger == 1 && columns >= LARGE_SIDE &&
      cpu_invariant_in(op->block, &weights))
    return false;
  return depth <= LONGEST_SUM &&
         (rows <= FEW_ROWS || (matrices > 1 && base_max(columns, depth) <= SMALL_SIDE));
}

static int64_t features_in_group(const ir_op *op) {
  const ir_conv_attrs *conv = op->conv;
  return ir_dim(op->in[1], (int)conv->rhs.batch) / (conv->feature_groups * conv->batch_groups);
}

bool cpu_is_stencil(const ir_op *op) {
  enum { FEW_TAPS = 4 }; /* with 9, tiles took half the time */
  ir_dims summed = fuse_reduced_sizes(op);
  return features_in_group(op) == 1 && ir_dims_product(&summed) <= FEW_TAPS;
}

/* Timed on Zen 3. The routine does well if a group's features fill its vectors, and it can take
 * vectors across the rows of a narrow image, which tiles cannot. */
static bool is_tiled_convolution(const ir_op *op) {
  enum { FEW_FEATURES = 16, VECTOR = 8, NARROW_IMAGE = 12 };
  int64_t features = features_in_group(op);
  int last = last_long_axis(op->out[0]);
  if (cpu_is_stencil(op)) return false;
  if (ir_is_discrete(op->out[0]) || features < VECTOR) return true;
  return features <= FEW_FEATURES &&
         (last == op->conv->out.feature ? features % VECTOR != 0
                                        : ir_dim(op->out[0], last) >= NARROW_IMAGE);
}

bool cpu_is_tiled(const ir_op *op) {
  if (op->code != IR_DOT_GENERAL && op->code != IR_CONVOLUTION) return false;
  if (cpu_is_tiny(op->out[0]) || ir_is_complex(op->out[0]) ||
      ir_rank(op->out[0]) + ir_rank(op->in[1]) > BASE_MAX_RANK)
    return false;
  ir_dims summed = fuse_reduced_sizes(op);
  if (ir_dims_product(&summed) < 2) return false;
  return op->code == IR_DOT_GENERAL ? is_tiled_dot(op) : is_tiled_convolution(op);
}

/* Integers */

/* The operand before it was widened, if that kept its value. */
static ir_value *narrowest(ir_value *x) {
  const ir_op *op = ir_defined_by(x, IR_CONVERT);
  base_dtype from = op ? ir_dtype(op->in[0]) : ir_dtype(x);
  bool kept = base_is(from, BASE_KIND_UNSIGNED | BASE_KIND_BOOL) ||
              (base_is(from, BASE_KIND_SIGNED) && base_is(ir_dtype(x), BASE_KIND_SIGNED));
  return op && kept && base_dtype_bytes(from) < base_dtype_bytes(ir_dtype(x)) ? narrowest(op->in[0])
                                                                              : x;
}

static bool fits(const ir_value *x, base_dtype signed_type) {
  return ir_dtype(x) == signed_type || ir_dtype(x) == BASE_BOOL ||
         base_dtype_bytes(ir_dtype(x)) < base_dtype_bytes(signed_type);
}

base_dtype cpu_exact_factors(ir_builder *b, const ir_op *op, base_dtype least, ir_value **in) {
  ir_dims summed = fuse_reduced_sizes(op);
  double largest = (double)ir_dims_product(&summed);
  for (int side = 0; side < 2; side++) {
    base_dtype dtype = ir_dtype(in[side] = narrowest(op->in[side]));
    largest = ldexp(largest, 8 * base_dtype_bytes(dtype) - base_is(dtype, BASE_KIND_SIGNED));
  }
  /* Sums that wrap keep their low bits, and processors are slow to multiply 64-bit integers. */
  base_dtype sums = base_dtype_bytes(ir_dtype(op->out[0])) <= 4 || largest < 0x1p31 ? BASE_I32
                    : largest <= 0x1p53                                             ? BASE_F64
                                        : ir_dtype(op->out[0]);
  base_dtype factors = sums;
  for (int bits = 16; sums == BASE_I32 && bits >= base_dtypes[least].bits; bits /= 2) {
    base_dtype narrow = base_integer_dtype(BASE_KIND_SIGNED, bits);
    if (fits(in[0], narrow) && fits(in[1], narrow)) factors = narrow;
  }
  for (int side = 0; side < 2; side++) in[side] = ir_convert(b, in[side], factors);
  return sums;
}

ir_value *cpu_exact_result(ir_builder *b, const ir_op *op, ir_value *sums) {
  if (ir_is_inexact(sums) && ir_is_discrete(op->out[0])) sums = ir_convert(b, sums, BASE_I64);
  return ir_convert(b, sums, ir_dtype(op->out[0]));
}

/* Preparing a dot */

/* Puts the summed axis last, where vectors can lie along it. */
static ir_value *with_dense_sums(ir_builder *b, ir_value *x, ir_dims *batch, ir_dims *summed,
                                 int dense) {
  int axis = (int)summed->at[dense], last = ir_rank(x) - 1;
  for (int i = 0; i < batch->len; i++) batch->at[i] -= batch->at[i] > axis;
  for (int i = 0; i < summed->len; i++) summed->at[i] -= summed->at[i] > axis;
  summed->at[dense] = last;
  return ir_move_axis(b, x, axis, last);
}

/* VNNI takes one operand as unsigned, so 128 is added to it. Returns what that adds to the product
 * with x, the other operand. */
static ir_value *excess_of_shift(ir_builder *b, const ir_op *op, ir_value *x, int operand) {
  ir_dims coordinates = fuse_operand_coordinates(op, operand);
  ir_dims kept = ir_dims_others(ir_rank(x), contracted(op, operand));
  ir_dims axes = ir_dims_pick(&coordinates, &kept);
  ir_value *sums = ir_reduce(b, IR_ADD, ir_convert(b, x, BASE_I32), contracted(op, operand));
  sums = ir_multiply(b, sums, ir_full_like(b, sums, 128));
  return ir_broadcast_in_dim(b, sums, ir_shape(op->out[0]), &axes);
}

ir_value *cpu_prepare_tiled_dot(ir_builder *b, const ir_op *op, const cpu_machine *machine) {
  int smaller = !cpu_larger_factor(op), dense = dense_contraction(op, !smaller);
  base_dtype sums = ir_dtype(op->out[0]);
  ir_value *in[2] = {op->in[0], op->in[1]};
  if (ir_is_discrete(op->out[0]))
    sums = cpu_exact_factors(b, op, machine->multiplies_bytes ? BASE_I8 : BASE_I16, in);
  ir_dot_attrs attrs = *op->dot;
  bool shifts = ir_dtype(in[0]) == BASE_I8 && machine->isa != RT_ISA_NEON;
  ir_value *excess = shifts ? excess_of_shift(b, op, in[smaller], smaller) : NULL;
  if (shifts) {
    ir_value *bits = ir_reinterpret(b, in[!smaller], BASE_U8);
    in[!smaller] = ir_binary(b, IR_XOR, bits, ir_full_like(b, bits, 128));
  }
  if (turns_factor(op)) {
    const int rank = ir_rank(in[1]);
    const ir_dims first = ir_dims_concat(&attrs.rhs_batch, &attrs.rhs_contract);
    const ir_dims rest = ir_dims_others(rank, &first), order = ir_dims_concat(&first, &rest);
    in[1] = ir_transpose(b, in[1], &order);
    attrs.rhs_batch = ir_dims_range(0, rank - 2);
    attrs.rhs_contract = IR_DIMS(rank - 2);
  } else if (dense >= 0)
    in[smaller] = with_dense_sums(b, in[smaller], smaller ? &attrs.rhs_batch : &attrs.lhs_batch,
                                  smaller ? &attrs.rhs_contract : &attrs.lhs_contract, dense);
  ir_value *product = ir_dot_general(b, in[0], in[1], &attrs, sums);
  return cpu_exact_result(b, op, excess ? ir_subtract(b, product, excess) : product);
}
