/* A select between an array and a few writes to it becomes writes that are masked themselves.
 *
 * Batching a branch or a loop runs it for all lanes, and then selects the results that each lane
 * keeps. If a trip writes one element, that select costs the whole array, and so the loop is
 * quadratic. A masked write runs in place:
 *
 *   select(p, update(x, u, i), x)   →  update(x, select(p, u, x[i]), i)
 *   select(p, scatter(x, i, u), x)  →  scatter(x, select(p, i, -1), u)      which drops index -1
 *
 * Each side of the select may be a chain of writes to one array, the base. If something else reads
 * the array after a write, that write must stay as it is. Then the chain runs unmasked, and masked
 * writes put back what it overwrote, last write first. */
#include "ir/toolkit/formula.h"
#include "opt/match.h"

enum {
  MOST_WRITES = 32, /* on one side, which keeps the search linear */
  LEAST_SPARED = 4, /* the array is so many times what is written, which is now also read */
  SHORT_ARRAY = 64, /* elements: a few vectors, whose select costs next to nothing */
};

/* Versions of an array, from the last back to the first. Each is a write to the next. */
typedef struct {
  ir_value *at[MOST_WRITES + 1];
  int writes;
} chain;

static ir_value *written_by(const ir_op *write) {
  return write->in[write->code == IR_SCATTER ? 2 : 1];
}

/* Whether the mask is the same all over each window of the scatter. */
static bool masks_whole_windows(const ir_value *mask, const ir_op *scatter) {
  const ir_op *spread = ir_defined_by(mask, IR_BROADCAST_IN_DIM);
  const ir_dims window = ir_scatter_reader(scatter).slice_sizes;
  for (int axis = 0; axis < ir_rank(mask); axis++) {
    const int own = spread ? ir_dims_find(&spread->axes->axes, axis) : -1;
    const bool varies = !spread || (own >= 0 && ir_dim(spread->in[0], own) > 1);
    if (varies && window.at[axis] > 1) return false;
  }
  return true;
}

static bool can_mask(const ir_op *write, const ir_op *select) {
  if (!write || write->block != select->block) return false;
  if (write->code != IR_SCATTER) return write->code == IR_DYNAMIC_UPDATE_SLICE;
  return write->out_count == 1 && write->out[0]->type == write->in[0]->type &&
         ir_count(write->in[1]) > 0 && ir_count(write->in[2]) > 0;
}

static chain chain_before(ir_value *last, const ir_op *select) {
  chain found = {.at = {last}};
  for (; found.writes < MOST_WRITES && can_mask(last->op, select); last = last->op->in[0])
    found.at[++found.writes] = last->op->in[0];
  return found;
}

/* Ends both chains at the last version that they have in common, if there is one. */
static bool end_at_base(chain *sides) {
  for (int i = 0; i <= sides[0].writes; i++)
    for (int j = 0; j <= sides[1].writes; j++) {
      if (sides[0].at[i] != sides[1].at[j]) continue;
      sides[0].writes = i;
      sides[1].writes = j;
      return true;
    }
  return false;
}

/* What the write would overwrite in x. */
static ir_value *overwritten(ir_builder *b, const ir_op *write, ir_value *x) {
  if (write->code == IR_SCATTER) return ir_scatter_targets(b, write, x);
  return ir_dynamic_slice(b, x, write->in + 2, ir_shape(write->in[1]));
}

/* The scatter's indices, with -1 wherever the mask at their window is not `wanted`. */
static ir_value *masked_indices(ir_builder *b, const ir_op *scatter, ir_value *mask, bool wanted) {
  ir_value *indices = scatter->in[1];
  if (ir_rank(mask) > 0) {
    ir_gather_attrs corners = ir_scatter_reader(scatter);
    corners.slice_sizes = ir_dims_filled(ir_rank(mask), 1);
    ir_dims axes = ir_dims_range(0, ir_rank(indices));
    if (corners.index_vector_axis < axes.len)
      axes = ir_dims_others(axes.len, &IR_DIMS(corners.index_vector_axis));
    const ir_dims shape = ir_dims_pick(ir_shape(indices), &axes);
    mask = ir_reshape(b, ir_gather(b, mask, indices, &corners), &shape);
    mask = ir_broadcast_in_dim(b, mask, ir_shape(indices), &axes);
  }
  return wanted ? SELECT(mask, indices, -1) : SELECT(mask, -1, indices);
}

/* Puts the values into the write's windows of x, where the mask is `wanted`. */
static ir_value *put_where(ir_builder *b, const ir_op *write, ir_value *x, ir_value *values,
                           ir_value *mask, bool wanted) {
  ir_value *old = overwritten(b, write, x);
  if (ir_rank(mask) > 0) mask = overwritten(b, write, mask);
  values = wanted ? ir_select(b, mask, values, old) : ir_select(b, mask, old, values);
  if (write->code != IR_SCATTER) return ir_dynamic_update_slice(b, x, values, write->in + 2);
  return ir_scatter(b, IR_OPCODE_COUNT, x, write->in[1], values, write->gather);
}

/* The write again, to x and where the mask is `wanted`. A scatter whose windows cannot be dropped
 * whole runs unmasked, and is undone. */
static ir_value *write_where(ir_builder *b, const ir_op *write, ir_value *x, ir_value *mask,
                             bool wanted) {
  if (write->code != IR_SCATTER) return put_where(b, write, x, write->in[1], mask, wanted);
  ir_value *in[] = {x, write->in[1], write->in[2]};
  if (!base_is(ir_dtype(in[1]), BASE_KIND_SIGNED) || !masks_whole_windows(mask, write)) {
    ir_value *old = overwritten(b, write, x);
    return put_where(b, write, ir_clone_with(b, write, in)->out[0], old, mask, !wanted);
  }
  ir_gather_attrs *attrs = base_arena_copy(&b->module->arena, write->gather, 1, sizeof *attrs);
  attrs->sorted = false;
  in[1] = masked_indices(b, write, mask, wanted);
  return ir_rebuild(b, write, in, (ir_changes){.attrs = attrs})->out[0];
}

static ir_value *undo_writes(ir_builder *b, const chain *done, ir_value *mask, bool wanted) {
  ir_value *x = done->at[0];
  for (int i = 0; i < done->writes; i++) {
    const ir_op *write = done->at[i]->op;
    x = put_where(b, write, x, overwritten(b, write, write->in[0]), mask, wanted);
  }
  return x;
}

static ir_value *select_of_writes(opt_context *c, ir_op *op) {
  if (ir_count(op->out[0]) <= SHORT_ARRAY) return NULL;
  chain sides[] = {chain_before(op->in[1], op), chain_before(op->in[2], op)};
  if (!end_at_base(sides) || sides[0].writes + sides[1].writes == 0) return NULL;
  int64_t written = 0;
  bool is_read = false;
  for (const chain *side = sides; side < sides + 2; side++)
    for (int i = 0; i < side->writes; i++) {
      written += ir_count(written_by(side->at[i]->op));
      is_read |= side->at[i]->uses > 1;
    }
  if (LEAST_SPARED * written > ir_count(op->out[0])) return NULL;

  ir_value *mask = op->in[0], *x = sides[0].at[sides[0].writes];
  for (int side = 0; is_read && side < 2; side++)
    if (!sides[!side].writes) return undo_writes(c->b, &sides[side], mask, side);
  for (int side = 0; side < 2; side++)
    for (int i = sides[side].writes - 1; i >= 0; i--)
      x = write_where(c->b, sides[side].at[i]->op, x, mask, !side);
  return x;
}

static const opt_rule rules[] = {
    {"select_of_writes", IR_SELECT, OPT_EXACT, .rewrite = select_of_writes},
};
OPT_DEFINE_GROUP(masks, rules);
