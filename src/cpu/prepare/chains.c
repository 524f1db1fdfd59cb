/* Takes a chain of products in blocks, so that what lies between them stays in the cache.
 *
 * The scores of attention grow with the square of its length, and only the next product reads them:
 *
 *   s = dot(q, k)    [heads, n, n]
 *   p = exp(s - max(s)) / sum(...)
 *   y = dot(p, v)    [heads, n, 64]
 *
 * A row of y needs only that row of p and of s. So y is computed by a loop over blocks of heads,
 * and if one head is still too large, by a loop over its rows. The arithmetic stays the same.
 *
 * The chain is found backwards from the second product, along one axis of its result. An op joins
 * if it keeps that axis, and if only the chain reads it. Whatever else the chain reads is sliced.
 */
#include "cpu/prepare/prepare.h"

#include "cpu/library/tiled.h"
#include "fuse/eval.h"
#include "ir/toolkit/compose.h"
#include "ir/toolkit/loop.h"
#include "lower/expand/expand.h"
#include "opt/opt.h"

/* Timed on Zen 3, whose last cache has 32 MiB. Smaller blocks gained nothing. */
enum {
  LARGE_BYTES = 16 << 20,
  BLOCK_BYTES = 4 << 20,
  FEWEST_ROWS = 384, /* in a block, each of which copies the other operands again */
  MOST_LINKS = 64,
  MOST_SMALL_STEPS = 8, /* from a reduction back to the size of the scores */
};

enum { SAME = -1, MIXED = -2 }; /* in place of an axis: each block reads it all; none may be cut */

typedef struct {
  ir_value *value;
  int axis;
  int uses;        /* by the chain */
  bool is_inside;  /* computed for each block */
  ir_value *block; /* in the loop */
} chain_link;

typedef struct {
  int64_t large; /* elements */
  int count;
  chain_link links[MOST_LINKS];
} chain;

/* The axis of an operand that runs along this one of the op's result. */
static int operand_axis(const ir_op *op, int operand, int axis) {
  const ir_value *in = op->in[operand];
  int from;
  switch (op->code) {
  case IR_TRANSPOSE: return (int)op->axes->axes.at[axis];
  case IR_RESHAPE:
    from = ir_reshaped_axis(ir_shape(op->out[0]), ir_shape(in), axis);
    return from < 0 ? MIXED : from;
  case IR_BROADCAST_IN_DIM:
    from = ir_dims_find(&op->axes->axes, axis);
    return from < 0 || ir_dim(in, from) == 1 ? SAME : from;
  case IR_REDUCE:
  case IR_DOT_GENERAL: {
    if (!ir_rank(in)) return SAME;
    const ir_dims coordinates = fuse_operand_coordinates(op, operand);
    return ir_dims_find(&coordinates, axis);
  }
  default: return !ir_has_trait(op, IR_ELEMENTWISE) ? MIXED : ir_rank(in) ? axis : SAME;
  }
}

/* Whether x is large, or is made from a reduction of what is. */
static bool leads_to_large(const chain *c, const ir_value *x, int steps) {
  if (ir_count(x) >= c->large) return true;
  if (!x->op || !steps || x->op->code == IR_DOT_GENERAL) return false;
  for (int i = 0; i < base_min(x->op->in_count, 3); i++)
    if (leads_to_large(c, x->op->in[i], steps - 1)) return true;
  return false;
}

static chain_link *find_link(chain *c, const ir_value *x, int axis) {
  for (chain_link *at = c->links; at < c->links + c->count; at++)
    if (at->value == x && at->axis == axis) return at;
  return NULL;
}

/* Takes the link's op into the chain, and then each operand that has no other reader left. Returns
 * how many products it took. */
static int take_in(chain *c, chain_link *own) {
  const ir_op *op = own->value->op;
  if (!op->in_count || op->out_count > 1 || c->count + op->in_count > MOST_LINKS) return 0;
  for (int i = 0; i < op->in_count; i++)
    if (operand_axis(op, i, own->axis) == MIXED) return 0;
  own->is_inside = true;
  int products = op->code == IR_DOT_GENERAL;
  chain_link *next[3] = {0};
  for (int i = 0; i < op->in_count; i++) {
    const int axis = operand_axis(op, i, own->axis);
    if (axis == SAME) continue;
    chain_link *in = find_link(c, op->in[i], axis);
    if (!in) *(in = &c->links[c->count++]) = (chain_link){op->in[i], .axis = axis};
    if (++in->uses == (int)in->value->uses && in->value->op && in->value->op->block == op->block &&
        leads_to_large(c, in->value, MOST_SMALL_STEPS))
      next[i] = in;
  }
  for (int i = 0; i < op->in_count; i++) products += next[i] ? take_in(c, next[i]) : 0;
  return products;
}

static void start_at(ir_builder *b, const chain_link *own, ir_value *first, ir_value **starts) {
  for (int axis = 0; axis < ir_rank(own->value); axis++)
    starts[axis] = axis == own->axis ? first : ir_index(b, 0);
}

static ir_value *block_of(ir_builder *b, chain *c, chain_link *own, ir_value *first, int64_t size) {
  if (own->block) return own->block;
  const ir_op *op = own->value->op;
  ir_dims shape = *ir_shape(own->value);
  shape.at[own->axis] = size;
  ir_value *in[BASE_MAX_RANK];
  if (!own->is_inside) {
    start_at(b, own, first, in);
    return own->block = ir_dynamic_slice(b, own->value, in, &shape);
  }
  for (int i = 0; i < op->in_count; i++) {
    const int axis = operand_axis(op, i, own->axis);
    in[i] = axis == SAME ? op->in[i] : block_of(b, c, find_link(c, op->in[i], axis), first, size);
  }
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(own->value), &shape);
  return own->block = ir_rebuild(b, op, in, (ir_changes){.types = &type})->out[0];
}

/* A slice that would pass the end moves back, so the last block overlaps the one before. */
static ir_value *in_blocks(ir_builder *b, chain *c, int64_t blocks) {
  chain_link *result = c->links;
  const int64_t length = ir_dim(result->value, result->axis), size = base_ceil_div(length, blocks);
  ir_value *whole = ir_full_like(b, result->value, 0), *starts[BASE_MAX_RANK];
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &whole));
  ir_builder *body = &loop.body;
  ir_value *first = ir_multiply(body, loop.counter, ir_index(body, size));
  start_at(body, result, first, starts);
  loop.state[0] =
      ir_dynamic_update_slice(body, loop.state[0], block_of(body, c, result, first, size), starts);
  return ir_counted_end(&loop, ir_index(b, base_ceil_div(length, size)))->out[0];
}

static bool block_chain(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code != IR_DOT_GENERAL) return false;
  const int side = cpu_larger_factor(op);
  const int64_t bytes = ir_type_bytes(op->in[side]->type), count = ir_count(op->in[side]);
  if (bytes < LARGE_BYTES || count < 2 * ir_count(op->out[0])) return false;
  const ir_dims summed = fuse_reduced_sizes(op),
                batch = ir_dims_pick(ir_shape(op->in[0]), &op->dot->lhs_batch);
  const int64_t rows = count / ir_dims_product(&summed) / ir_dims_product(&batch);
  for (int axis = 0; axis < ir_rank(op->out[0]); axis++) {
    int64_t blocks = base_min(base_ceil_div(bytes, BLOCK_BYTES), ir_dim(op->out[0], axis));
    if (axis >= batch.len) blocks = base_min(blocks, rows / FEWEST_ROWS);
    chain c = {count / 2, 1, {{op->out[0], .axis = axis}}};
    if (blocks < 2 || operand_axis(op, side, axis) == SAME || take_in(&c, c.links) < 2) continue;
    return (out[0] = in_blocks(b, &c, blocks));
  }
  return false;
}

void cpu_block_chains(ir_module *module, ir_func *func) {
  enum { MOST_ROUNDS = 3 }; /* over sequences, heads and rows */
  for (int round = 0; round < MOST_ROUNDS; round++) {
    ir_count_uses(func->body);
    if (!lower_expand_all(module, func, block_chain)) return;
    opt_clean(module, func);
  }
}
