/* Dots take in the transposes and reshapes around them, skip zeros, and are multiplied in the
 * cheapest order. */
#include "opt/match.h"

static ir_dims *batch_axes(ir_dot_attrs *dot, int side) {
  return side ? &dot->rhs_batch : &dot->lhs_batch;
}
static ir_dims *contracted_axes(ir_dot_attrs *dot, int side) {
  return side ? &dot->rhs_contract : &dot->lhs_contract;
}

/* The dot again, with another operand on one side. */
static ir_value *dot_with(ir_builder *b, const ir_op *op, int side, ir_value *x,
                          const ir_dot_attrs *dot) {
  return ir_dot_general(b, side ? op->in[0] : x, side ? x : op->in[1], dot, ir_dtype(op->out[0]));
}

static int64_t term_count(const ir_op *op) {
  ir_dims sizes = ir_dims_pick(ir_shape(op->in[0]), &op->dot->lhs_contract);
  return ir_dims_product(&sizes);
}

static ir_value *zero_dot(opt_context *c, ir_op *op) {
  bool has_zeros = opt_splat_is(op->in[0], 0) || opt_splat_is(op->in[1], 0);
  bool exact = opt_obeys_algebra(c, op->in[0]) && opt_obeys_algebra(c, op->in[1]);
  return term_count(op) == 0 || (has_zeros && exact) ? ir_full_like(c->b, op->out[0], 0) : NULL;
}

/* A dot of one term is a product, added to the +0 that a dot starts from. */
static ir_value *dot_to_multiply(opt_context *c, ir_op *op) {
  base_dtype dtype = ir_dtype(op->out[0]);
  if (term_count(op) != 1 || ir_dtype(op->in[0]) != dtype || ir_dtype(op->in[1]) != dtype)
    return NULL;
  ir_value *in[2];
  for (int side = 0; side < 2; side++) {
    ir_dims to_axes = opt_dot_result_axes(op, side);
    in[side] = opt_spread(c->b, op->in[side], ir_shape(op->out[0]), &to_axes);
  }
  ir_value *product = ir_multiply(c->b, in[0], in[1]);
  return ir_add(c->b, product, ir_full_like(c->b, product, 0));
}

/* If the transpose reorders free axes, what is left of it moves to the result. */
static ir_value *dot_of_transpose(opt_context *c, ir_op *op) {
  int side = !ir_defined_by(op->in[0], IR_TRANSPOSE);
  const ir_op *transpose = ir_defined_by(op->in[side], IR_TRANSPOSE);
  if (!transpose) return NULL;
  const ir_dims *permutation = &transpose->axes->axes;
  ir_dot_attrs dot = *op->dot;
  *batch_axes(&dot, side) = ir_dims_pick(permutation, batch_axes(&dot, side));
  *contracted_axes(&dot, side) = ir_dims_pick(permutation, contracted_axes(&dot, side));
  ir_value *result = dot_with(c->b, op, side, transpose->in[0], &dot);
  ir_dims old_axes = opt_dot_result_axes(op, side),
          new_axes = opt_dot_result_axes(result->op, side);
  ir_dims order = ir_dims_range(0, ir_rank(result));
  for (int axis = 0; axis < old_axes.len; axis++)
    if (old_axes.at[axis] >= 0) order.at[old_axes.at[axis]] = new_axes.at[permutation->at[axis]];
  return ir_transpose(c->b, result, &order);
}

/* transpose(dot(x, y)) → dot(y, x) */
static ir_value *transpose_of_dot(opt_context *c, ir_op *op) {
  const ir_op *inner = opt_sole(op->in[0], IR_DOT_GENERAL, op);
  if (!inner) return NULL;
  const ir_dot_attrs *dot = inner->dot;
  int rank = ir_rank(op->out[0]), batch = dot->lhs_batch.len;
  int right = ir_rank(inner->in[1]) - batch - dot->rhs_contract.len;
  for (int axis = 0; axis < rank; axis++) {
    int swapped = axis < batch           ? axis
                  : axis < batch + right ? axis + rank - right - batch
                                         : axis - right;
    if (op->axes->axes.at[axis] != swapped) return NULL;
  }
  ir_dot_attrs mirror = {dot->rhs_batch, dot->lhs_batch, dot->rhs_contract, dot->lhs_contract,
                         dot->precision};
  return ir_dot_general(c->b, inner->in[1], inner->in[0], &mirror, ir_dtype(op->out[0]));
}

static bool unreshape_axes(const ir_op *reshape, ir_dims *axes) {
  for (int i = 0; i < axes->len; i++) {
    axes->at[i] =
        ir_reshaped_axis(ir_shape(reshape->out[0]), ir_shape(reshape->in[0]), (int)axes->at[i]);
    if (axes->at[i] < 0) return false;
  }
  return true;
}

/* A reshape of free axes moves to the result, if that leaves fewer axes or uncovers another op
 * that the dot takes in. */
static ir_value *dot_of_reshape(opt_context *c, ir_op *op) {
  for (int side = 0; side < 2; side++) {
    const ir_op *reshape = ir_defined_by(op->in[side], IR_RESHAPE);
    if (!reshape) continue;
    ir_value *x = reshape->in[0];
    int more_axes = ir_rank(x) - ir_rank(op->in[side]);
    bool uncovers = ir_defined_by(x, IR_TRANSPOSE) || ir_defined_by(x, IR_DOT_GENERAL);
    ir_dot_attrs dot = *op->dot;
    if ((more_axes > 0 && !uncovers) || ir_rank(op->out[0]) + more_axes > BASE_MAX_RANK ||
        !unreshape_axes(reshape, batch_axes(&dot, side)) ||
        !unreshape_axes(reshape, contracted_axes(&dot, side)))
      continue;
    return ir_reshape(c->b, dot_with(c->b, op, side, x, &dot), ir_shape(op->out[0]));
  }
  return NULL;
}

/* dot(ravel(x), ravel(y)) → a contraction over all the axes, whose loops are those of x and y. */
static ir_value *dot_of_flattened(opt_context *c, ir_op *op) {
  const ir_op *x = ir_defined_by(op->in[0], IR_RESHAPE), *y = ir_defined_by(op->in[1], IR_RESHAPE);
  if (!x || !y || ir_rank(op->in[0]) != 1 || ir_rank(op->out[0]) != 0 ||
      !ir_dims_equal(ir_shape(x->in[0]), ir_shape(y->in[0])))
    return NULL;
  ir_dot_attrs dot = *op->dot;
  dot.lhs_contract = dot.rhs_contract = ir_dims_range(0, ir_rank(x->in[0]));
  return ir_dot_general(c->b, x->in[0], y->in[0], &dot, ir_dtype(op->out[0]));
}

/* Repeated matrices.
 *
 * A batch that repeats a matrix is better one product with more rows. Attention with grouped
 * queries repeats each key for several heads, and then merges those axes:
 *
 *   q: [6, m, d] times reshape(broadcast(k: [2, d, n] to [2, 3, d, n]) to [6, d, n])
 *   →  reshape(q to [2, 3, m, d]) times k
 *
 * So each axis of the operand is seen as a run of `parts`, which are axes of the broadcast. */

/* Sets where the run of each axis of x starts among the parts, and where the last one ends. */
static bool find_runs(const ir_value *x, const ir_op *broadcast, const ir_dims *parts, int *runs) {
  runs[0] = 0;
  for (int axis = 0, at = 0; axis < ir_rank(x); runs[++axis] = at) {
    int64_t size = 1;
    while (size < ir_dim(x, axis)) size *= ir_dim(broadcast->out[0], (int)parts->at[at++]);
    if (size != ir_dim(x, axis)) return false;
  }
  return true;
}

/* The broadcast that x is a rearrangement of, or NULL. `parts` gets its long axes in x's order. */
static const ir_op *broadcast_behind(const ir_value *x, ir_dims *parts, int steps) {
  const ir_op *op = x->op;
  if (op && op->code == IR_BROADCAST_IN_DIM) return *parts = opt_long_axes(ir_shape(x)), op;
  if (!op || !steps || (op->code != IR_RESHAPE && op->code != IR_TRANSPOSE)) return NULL;
  const ir_op *broadcast = broadcast_behind(op->in[0], parts, steps - 1);
  if (!broadcast || op->code == IR_RESHAPE) return broadcast;
  int runs[BASE_MAX_RANK + 1];
  if (!find_runs(op->in[0], broadcast, parts, runs)) return NULL;
  ir_dims moved = IR_NO_DIMS;
  for (int i = 0; i < ir_rank(x); i++)
    for (int64_t axis = op->axes->axes.at[i], at = runs[axis]; at < runs[axis + 1]; at++)
      ir_dims_push(&moved, parts->at[at]);
  *parts = moved;
  return broadcast;
}

/* Gives each axis of a batch several in its place, whose sizes are `split`, and renumbers. */
static ir_value *split_batch(ir_builder *b, ir_value *x, ir_dims *batch, ir_dims *contracted,
                             const ir_dims *split) {
  ir_dims shape = IR_NO_DIMS, starts = IR_NO_DIMS, axes = IR_NO_DIMS;
  for (int axis = 0; axis < ir_rank(x); axis++) {
    int i = ir_dims_find(batch, axis);
    ir_dims_push(&starts, shape.len);
    shape = ir_dims_concat(&shape, i < 0 ? &IR_DIMS(ir_dim(x, axis)) : &split[i]);
  }
  for (int i = 0; i < batch->len; i++)
    for (int j = 0; j < split[i].len; j++) ir_dims_push(&axes, starts.at[batch->at[i]] + j);
  *batch = axes;
  *contracted = ir_dims_pick(&starts, contracted);
  return ir_reshape(b, x, &shape);
}

static ir_value *without_repeats(ir_builder *b, const ir_op *op, int side) {
  enum { MOST_MOVES = 4 };
  ir_dims parts;
  int runs[BASE_MAX_RANK + 1];
  const ir_op *broadcast = broadcast_behind(op->in[side], &parts, MOST_MOVES);
  if (!broadcast || !find_runs(op->in[side], broadcast, &parts, runs) ||
      base_max(ir_rank(op->out[0]), base_max(ir_rank(op->in[0]), ir_rank(op->in[1]))) + parts.len >
          BASE_MAX_RANK)
    return NULL;
  ir_dot_attrs dot = *op->dot;
  ir_dims *batch = batch_axes(&dot, side), *other = batch_axes(&dot, !side);
  ir_dims shape = *ir_shape(broadcast->out[0]), kept = IR_NO_DIMS;
  ir_dims all_sizes[BASE_MAX_RANK] = {0}, kept_sizes[BASE_MAX_RANK] = {0};
  for (int i = 0, count = 0; i < batch->len; i++)
    for (int at = runs[batch->at[i]]; at < runs[batch->at[i] + 1]; at++, count++) {
      int from = ir_dims_find(&broadcast->axes->axes, parts.at[at]);
      int64_t *size = &shape.at[parts.at[at]];
      ir_dims_push(&all_sizes[i], *size);
      *size = from < 0 ? 1 : ir_dim(broadcast->in[0], from);
      if (*size > 1) ir_dims_push(&kept_sizes[i], *size), ir_dims_push(&kept, count);
    }
  if (ir_dims_equal(&shape, ir_shape(broadcast->out[0]))) return NULL;

  ir_dims units = ir_dims_others(shape.len, &parts), order = ir_dims_concat(&units, &parts);
  ir_dims fewer = *ir_shape(op->in[side]);
  for (int i = 0; i < batch->len; i++) fewer.at[batch->at[i]] = ir_dims_product(&kept_sizes[i]);
  ir_value *in[2], *once = ir_broadcast_in_dim(b, broadcast->in[0], &shape, &broadcast->axes->axes);
  once = ir_reshape(b, ir_transpose(b, once, &order), &fewer);
  in[side] = split_batch(b, once, batch, contracted_axes(&dot, side), kept_sizes);
  in[!side] = split_batch(b, op->in[!side], other, contracted_axes(&dot, !side), all_sizes);
  ir_dims whole_batch = *other;
  *other = ir_dims_pick(other, &kept);
  ir_value *result = ir_dot_general(b, in[0], in[1], &dot, ir_dtype(op->out[0]));
  ir_dims places = opt_dot_result_axes(result->op, !side);
  ir_dims front = ir_dims_pick(&places, &whole_batch),
          back = ir_dims_others(ir_rank(result), &front);
  order = ir_dims_concat(&front, &back);
  return ir_reshape(b, ir_transpose(b, result, &order), ir_shape(op->out[0]));
}

static ir_value *dot_of_repeats(opt_context *c, ir_op *op) {
  if (!op->dot->lhs_batch.len || !ir_count(op->in[0]) || !ir_count(op->in[1])) return NULL;
  ir_value *result = without_repeats(c->b, op, 1);
  return result ? result : without_repeats(c->b, op, 0);
}

/* Zero padding is cut from the other operand where it is contracted, and else moves to the result.
 */
static ir_value *dot_of_zero_pad(opt_context *c, ir_op *op) {
  if (!opt_obeys_algebra(c, op->in[0]) || !opt_obeys_algebra(c, op->in[1])) return NULL;
  for (int side = 0; side < 2; side++) {
    const ir_op *pad = ir_defined_by(op->in[side], IR_PAD);
    if (!pad || opt_crops(pad->pad) || !opt_splat_is(pad->in[1], 0) || ir_count(pad->in[0]) == 0)
      continue;
    ir_dot_attrs dot = *op->dot;
    ir_dims shared = ir_dims_concat(batch_axes(&dot, side), contracted_axes(&dot, side));
    ir_dims other = ir_dims_concat(batch_axes(&dot, !side), contracted_axes(&dot, !side));
    opt_box kept = opt_unpadded_box(pad), box = opt_whole_box(ir_shape(op->in[!side]));
    for (int i = 0; i < shared.len; i++)
      opt_copy_box_axis(&box, (int)other.at[i], &kept, (int)shared.at[i]);
    ir_value *in[2];
    in[side] = pad->in[0];
    in[!side] = opt_slice(c->b, op->in[!side], &box);
    ir_dims to_axes = opt_dot_result_axes(op, side), shape = *ir_shape(op->out[0]);
    ir_pad_attrs rest = ir_no_padding(shape.len);
    opt_carry_padding(pad, &to_axes, &rest, &shape);
    ir_value *result = ir_dot_general(c->b, in[0], in[1], &dot, ir_dtype(op->out[0]));
    return ir_pad(c->b, result, ir_scalar(c->b, ir_dtype(result), 0), &rest);
  }
  return NULL;
}

/* Chains of matrices and vectors.
 *
 * The order of a chain's products decides its cost: for n by n matrices, (A B) v takes n^3 steps
 * and A (B v) takes 2 n^2. The chain is flattened into its factors, and dynamic programming finds
 * the cheapest order for each run of them. */

enum { MAX_FACTORS = 16 }; /* the search is cubic, so a longer chain is taken in parts */

/* A matrix, by the axes of its rows and columns. A vector, at either end, lacks one: -1. */
typedef struct {
  ir_value *array;
  int row, column;
} factor;

typedef struct {
  const ir_op *root;
  int count;
  factor at[MAX_FACTORS];
  double written_cost;
  double cost[MAX_FACTORS][MAX_FACTORS]; /* the least for the factors from one to another */
  int split[MAX_FACTORS][MAX_FACTORS];   /* the last factor of the left product then */
} chain;

static bool is_matrix_product(const ir_op *op) {
  return op && op->code == IR_DOT_GENERAL && op->dot->lhs_batch.len == 0 &&
         op->dot->lhs_contract.len == 1 && ir_rank(op->in[0]) <= 2 && ir_rank(op->in[1]) <= 2 &&
         ir_dtype(op->in[0]) == ir_dtype(op->out[0]) && ir_dtype(op->in[1]) == ir_dtype(op->out[0]);
}

static double extent(const factor *f, int axis) {
  return axis < 0 ? 1 : (double)ir_dim(f->array, axis);
}
static factor flipped(factor f) { return (factor){f.array, f.column, f.row}; }

/* A product's result, with the rows of its left operand. */
static factor product_factor(ir_value *result) {
  return (factor){result, ir_rank(result->op->in[0]) == 2 ? 0 : -1,
                  ir_rank(result->op->in[1]) == 2 ? ir_rank(result) - 1 : -1};
}

/* Appends the factors of f. `later` more are still to come. */
static void add_factors(chain *ch, factor f, int later) {
  const ir_op *op = f.array->op;
  bool opens = op == ch->root ||
               (is_matrix_product(op) && f.array->uses == 1 && op->block == ch->root->block &&
                op->dot->precision == ch->root->dot->precision);
  if (!opens || ch->count + later + 2 > MAX_FACTORS) {
    ch->at[ch->count++] = f;
    return;
  }
  int left_axis = (int)op->dot->lhs_contract.at[0], right_axis = (int)op->dot->rhs_contract.at[0];
  factor left = {op->in[0], ir_rank(op->in[0]) == 2 ? 1 - left_axis : -1, left_axis};
  factor right = {op->in[1], right_axis, ir_rank(op->in[1]) == 2 ? 1 - right_axis : -1};
  ch->written_cost += (double)ir_count(f.array) * extent(&left, left.column);
  bool transposed = f.row != product_factor(f.array).row;
  add_factors(ch, transposed ? flipped(right) : left, later + 1);
  add_factors(ch, transposed ? flipped(left) : right, later);
}

static void find_cheapest_order(chain *ch) {
  for (int first = ch->count - 1; first >= 0; first--)
    for (int last = first + 1; last < ch->count; last++)
      for (int split = first; split < last; split++) {
        const factor *a = &ch->at[first], *m = &ch->at[split], *z = &ch->at[last];
        double cost = ch->cost[first][split] + ch->cost[split + 1][last] +
                      extent(a, a->row) * extent(m, m->column) * extent(z, z->column);
        if (split > first && cost >= ch->cost[first][last]) continue;
        ch->cost[first][last] = cost;
        ch->split[first][last] = split;
      }
}

static factor multiply_factors(ir_builder *b, const chain *ch, int first, int last) {
  if (first == last) return ch->at[first];
  factor left = multiply_factors(b, ch, first, ch->split[first][last]);
  factor right = multiply_factors(b, ch, ch->split[first][last] + 1, last);
  ir_dot_attrs dot = {.lhs_contract = IR_DIMS(left.column),
                      .rhs_contract = IR_DIMS(right.row),
                      .precision = ch->root->dot->precision};
  return product_factor(ir_dot_general(b, left.array, right.array, &dot, ir_dtype(left.array)));
}

/* (A B) v → A (B v), or whichever order takes the fewest multiplications. */
static ir_value *reorder_products(opt_context *c, ir_op *op) {
  if (!is_matrix_product(op) || !opt_obeys_algebra(c, op->out[0])) return NULL;
  if (!is_matrix_product(op->in[0]->op) && !is_matrix_product(op->in[1]->op)) return NULL;
  chain ch = {.root = op};
  add_factors(&ch, product_factor(op->out[0]), 0);
  find_cheapest_order(&ch);
  if (ch.cost[0][ch.count - 1] >= 0.9 * ch.written_cost) return NULL;
  return multiply_factors(c->b, &ch, 0, ch.count - 1).array;
}

static const opt_rule rules[] = {
    {"zero_dot", IR_DOT_GENERAL, OPT_EXACT, .rewrite = zero_dot},
    {"dot_to_multiply", IR_DOT_GENERAL, OPT_EXACT, .rewrite = dot_to_multiply},
    {"dot_of_transpose", IR_DOT_GENERAL, OPT_EXACT, .rewrite = dot_of_transpose},
    {"transpose_of_dot", IR_TRANSPOSE, OPT_EXACT, .rewrite = transpose_of_dot},
    {"dot_of_reshape", IR_DOT_GENERAL, OPT_EXACT, .rewrite = dot_of_reshape},
    {"dot_of_flattened", IR_DOT_GENERAL, OPT_EXACT, .rewrite = dot_of_flattened},
    {"dot_of_repeats", IR_DOT_GENERAL, OPT_EXACT, .rewrite = dot_of_repeats},
    {"dot_of_zero_pad", IR_DOT_GENERAL, OPT_EXACT, .rewrite = dot_of_zero_pad},
    {"reorder_products", IR_DOT_GENERAL, OPT_EXACT, .rewrite = reorder_products},
    {"zero_dot_fast", IR_DOT_GENERAL, OPT_FAST_MATH, .rewrite = zero_dot},
    {"dot_of_zero_pad_fast", IR_DOT_GENERAL, OPT_FAST_MATH, .rewrite = dot_of_zero_pad},
    {"reorder_products_fast", IR_DOT_GENERAL, OPT_FAST_MATH, .rewrite = reorder_products},
};
OPT_DEFINE_GROUP(dots, rules);
