/* Gives each rank only its pieces of a program that was written for whole arrays.
 *
 * A shard_map has become its body, between marks that cut a piece from each operand and join each
 * result (lower/import/devices.h). Run as they are, the marks would have every rank hold every
 * array whole. So a value stays in pieces for as long as its users can work on pieces:
 *
 *   y = whole(f(piece(x)));  z = whole(f(piece(2 * y)))      becomes      z = f(2 * f(x))
 *
 * One pass notes which pieces are wished for of each value. Another then builds the
 * program again. Arguments, results, the state of loops, reductions, and ops that leave the cut
 * axes whole work on pieces. Any other op gets its operands whole, by a gather, and every rank
 * repeats it. */
#include "ranks/localize.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"

#include <string.h>

typedef struct {
  ir_dims piece;
  int64_t starts[]; /* for each rank, the first indices of its piece */
} cutting;
typedef const cutting *layout; /* NULL for an array that is whole */

/* What stands for an old value. One of the two may be missing. */
typedef struct {
  ir_value *whole, *piece;
  layout cut;
} stand_in;

typedef struct {
  base_arena *arena;
  int ranks;
  base_map wishes, stand_ins;
} localizer;

static bool is_mark(const ir_op *op, const char *target) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, target) == 0;
}

/* Layouts */

static cutting *cutting_new(const localizer *l, const ir_dims *piece) {
  cutting *cut = (cutting *)BASE_NEW(l->arena, int64_t,
                                     sizeof *cut / sizeof(int64_t) + (size_t)l->ranks * piece->len);
  cut->piece = *piece;
  return cut;
}

static layout cut_of_mark(const localizer *l, const ir_op *mark) {
  if (mark->in[0]->type == mark->out[0]->type) return NULL;
  cutting *cut = cutting_new(l, ir_shape(is_mark(mark, IR_OWN_PIECE) ? mark->out[0] : mark->in[0]));
  const ir_constant_attrs *table = mark->in[1]->op->constant;
  for (int64_t i = 0; i < ir_count(mark->in[1]); i++)
    cut->starts[i] = base_load(BASE_I64, table->blob->data, table->splat ? 0 : i).i;
  return cut;
}

static bool is_same_cut(const localizer *l, layout a, layout b) {
  return a && b && ir_dims_equal(&a->piece, &b->piece) &&
         memcmp(a->starts, b->starts, (size_t)l->ranks * a->piece.len * sizeof(int64_t)) == 0;
}

/* The first so many operands are arrays that the op can work on in pieces. */
static int operands_in_pieces(const ir_op *op) {
  switch (op->code) {
  case IR_BROADCAST_IN_DIM:
  case IR_RESHAPE:
  case IR_TRANSPOSE:
  case IR_SLICE:
  case IR_DYNAMIC_SLICE: return 1;
  case IR_DYNAMIC_UPDATE_SLICE: return 2;
  default: return ir_has_trait(op, IR_ELEMENTWISE) ? op->in_count : 0;
  }
}

/* The axis of the result that an operand's axis becomes, whole; or -1. */
static int axis_in_result(const ir_op *op, int operand, int axis) {
  const bool keeps_axes =
      op->code != IR_BROADCAST_IN_DIM && op->code != IR_RESHAPE && op->code != IR_TRANSPOSE;
  const int after = keeps_axes ? axis : ir_axis_after(op, axis);
  return after >= 0 && ir_dim(op->out[0], after) == ir_dim(op->in[operand], axis) ? after : -1;
}

/* The result's layout, given an operand's, or else the reverse. NULL if an axis that is cut is
 * lost. */
static layout carry(const localizer *l, const ir_op *op, int operand, layout cut, bool forward) {
  if (!cut || ir_has_trait(op, IR_ELEMENTWISE)) return cut;
  const ir_value *from = forward ? op->in[operand] : op->out[0],
                 *to = forward ? op->out[0] : op->in[operand];
  cutting *other = cutting_new(l, ir_shape(to));
  int lost = 0;
  for (int axis = 0; axis < ir_rank(from); axis++)
    lost += cut->piece.at[axis] != ir_dim(from, axis);
  for (int before = 0; before < ir_rank(op->in[operand]); before++) {
    const int after = axis_in_result(op, operand, before);
    const int source = forward ? before : after, target = forward ? after : before;
    if (after < 0 || cut->piece.at[source] == ir_dim(from, source)) continue;
    lost--;
    other->piece.at[target] = cut->piece.at[source];
    for (int rank = 0; rank < l->ranks; rank++)
      other->starts[rank * ir_rank(to) + target] = cut->starts[rank * ir_rank(from) + source];
  }
  return lost ? NULL : other;
}

/* Wishes */

static layout wish_of(const localizer *l, const ir_value *v) { return base_map_get(&l->wishes, v); }

static void wish(localizer *l, const ir_value *v, layout cut) {
  if (cut && !wish_of(l, v)) base_map_set(&l->wishes, v, (void *)cut);
}

/* An array that meets a piece in an op is best cut alike, so wishes spread both ways. */
static void note_wishes(localizer *l, const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; op->code == IR_WHILE && i < op->in_count; i++)
      wish(l, op->regions[1]->args.at[i], wish_of(l, op->in[i]));
    for (int r = 0; r < op->region_count; r++) note_wishes(l, op->regions[r]);
    if (is_mark(op, IR_WHOLE_OF_PIECES)) wish(l, op->out[0], cut_of_mark(l, op));
    for (int i = 0; i < operands_in_pieces(op); i++)
      wish(l, op->out[0], carry(l, op, i, wish_of(l, op->in[i]), true));
    for (int i = 0; op->code == IR_WHILE && i < op->in_count; i++) {
      wish(l, op->regions[1]->args.at[i], wish_of(l, op->regions[1]->results.at[i]));
      wish(l, op->out[i], wish_of(l, op->regions[1]->args.at[i]));
    }
  }
  for (const ir_op *op = block->last; op; op = op->prev) {
    if (is_mark(op, IR_OWN_PIECE)) wish(l, op->in[0], cut_of_mark(l, op));
    for (int i = 0; i < operands_in_pieces(op); i++)
      wish(l, op->in[i], carry(l, op, i, wish_of(l, op->out[0]), false));
    for (int i = 0; op->code == IR_WHILE && i < op->in_count; i++)
      wish(l, op->in[i], wish_of(l, op->regions[1]->args.at[i]));
  }
}

/* Pieces and wholes */

static stand_in *stand_in_for(const localizer *l, const ir_value *old) {
  return base_map_get(&l->stand_ins, old);
}

static void set(localizer *l, const ir_value *old, ir_value *built, layout cut) {
  const stand_in made = {cut ? NULL : built, cut ? built : NULL, cut};
  base_map_set(&l->stand_ins, old, base_arena_copy(l->arena, &made, 1, sizeof made));
}

static ir_value **starts_at(const localizer *l, ir_builder *b, layout cut, ir_value *rank) {
  ir_value *table = ir_constant(b, BASE_I64, &IR_DIMS(l->ranks, cut->piece.len), cut->starts);
  ir_value *row = ir_item(b, table, 0, rank), **starts = ir_new_values(b, cut->piece.len);
  for (int axis = 0; axis < cut->piece.len; axis++)
    starts[axis] = ir_item(b, row, 0, ir_index(b, axis));
  return starts;
}

/* It is gathered where the piece is made, so that it serves every later user. Of the ranks that
 * have one piece, the first is written last. */
static ir_value *whole_of(localizer *l, ir_builder *at, const ir_value *old) {
  stand_in *s = stand_in_for(l, old);
  if (s->whole) return s->whole;
  ir_block *home = ir_block_of(s->piece);
  ir_builder *b =
      &(ir_builder){at->module, home, s->piece->op ? s->piece->op->next : home->first, at->loc};
  const ir_exchange_attrs gather = {BASE_ALL_GATHER, .members = l->ranks};
  ir_value *pieces = ir_collective(b, gather, NULL, s->piece), *empty = ir_full_like(b, old, 0);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &empty));
  ir_value *rank = ir_subtract(&loop.body, ir_index(&loop.body, l->ranks - 1), loop.counter);
  loop.state[0] =
      ir_dynamic_update_slice(&loop.body, loop.state[0], ir_stack_get(&loop.body, pieces, rank),
                              starts_at(l, &loop.body, s->cut, rank));
  return s->whole = ir_counted_end(&loop, ir_index(b, l->ranks))->out[0];
}

/* With no layout, the whole. */
static ir_value *as_cut(localizer *l, ir_builder *b, const ir_value *old, layout cut) {
  const stand_in *s = stand_in_for(l, old);
  if (is_same_cut(l, s->cut, cut)) return s->piece;
  ir_value *whole = whole_of(l, b, old);
  if (!cut) return whole;
  ir_value *rank = ir_ask_rank(b, (ir_exchange_attrs){.kind = BASE_PLACE}, NULL, 0);
  return ir_dynamic_slice(b, whole, starts_at(l, b, cut, rank), &cut->piece);
}

static layout cut_of(const localizer *l, const ir_value *old) { return stand_in_for(l, old)->cut; }

/* Building */

static void build_ops(localizer *l, ir_builder *b, const ir_block *old);

/* Each of the lists may be NULL, for whole arrays. */
static ir_block *build_region(localizer *l, const ir_builder *outer, const ir_block *old,
                              const layout *args, const layout *results) {
  ir_builder b = ir_region_builder(outer);
  for (int i = 0; i < old->args.len; i++) {
    const ir_value *arg = old->args.at[i];
    layout cut = args ? args[i] : NULL;
    const ir_type *type = cut ? ir_tensor_type(b.module, ir_dtype(arg), &cut->piece) : arg->type;
    set(l, arg, ir_block_add_arg(b.module, b.block, type), cut);
  }
  build_ops(l, &b, old);
  for (int i = 0; i < old->results.len; i++)
    ir_block_add_result(b.module, b.block,
                        as_cut(l, &b, old->results.at[i], results ? results[i] : NULL));
  return b.block;
}

static void build_loop(localizer *l, ir_builder *b, const ir_op *op) {
  layout *cuts = BASE_NEW(l->arena, layout, op->in_count);
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++) {
    cuts[i] = cut_of(l, op->in[i]) ? cut_of(l, op->in[i]) : wish_of(l, op->regions[1]->args.at[i]);
    in[i] = as_cut(l, b, op->in[i], cuts[i]);
  }
  ir_block *regions[] = {build_region(l, b, op->regions[0], cuts, NULL),
                         build_region(l, b, op->regions[1], cuts, cuts)};
  const ir_op *loop = ir_rebuild(b, op, in, (ir_changes){.regions = regions});
  for (int i = 0; i < op->out_count; i++) set(l, op->out[i], loop->out[i], cuts[i]);
}

/* Each rank reduces its piece, if that counts every element once and the result is not cut. */
static ir_value *reduce_pieces(localizer *l, ir_builder *b, const ir_op *op) {
  if (op->code != IR_REDUCE || op->in_count != 2 || !cut_of(l, op->in[0])) return NULL;
  const stand_in *s = stand_in_for(l, op->in[0]);
  const ir_opcode code = ir_region_opcode(op->regions[0]);
  const ir_exchange_attrs how = {BASE_ALL_REDUCE, .members = l->ranks,
                                 .combiner = ir_combiner_of(code)};
  if (how.combiner == BASE_COMBINERS || !ir_is_identity(op->in[1], code) ||
      ir_count(s->piece) * l->ranks != ir_count(op->in[0]) ||
      ir_dtype(op->out[0]) != ir_dtype(s->piece) ||
      (ir_is_complex(s->piece) && how.combiner > BASE_PRODUCT))
    return NULL;
  ir_value *own = ir_reduce(b, code, s->piece, &op->axes->axes);
  return own->type == op->out[0]->type ? ir_collective(b, how, NULL, own) : NULL;
}

/* It applies if an operand is there only in pieces, and the others can be cut to match. */
static bool build_in_pieces(localizer *l, ir_builder *b, const ir_op *op) {
  layout cut = NULL;
  for (int i = 0; i < operands_in_pieces(op) && !cut; i++)
    if (!stand_in_for(l, op->in[i])->whole) cut = carry(l, op, i, cut_of(l, op->in[i]), true);
  for (int i = 0; i < operands_in_pieces(op); i++)
    if (!carry(l, op, i, cut, false)) return false;
  if (!cut) return false;
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    in[i] =
        as_cut(l, b, op->in[i], i < operands_in_pieces(op) ? carry(l, op, i, cut, false) : NULL);
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(op->out[0]), &cut->piece);
  ir_slice_attrs slice = op->code == IR_SLICE ? *op->slice : (ir_slice_attrs){0};
  for (int axis = 0; axis < slice.limit.len; axis++)
    slice.limit.at[axis] = base_min(slice.limit.at[axis], ir_dim(in[0], axis));
  const ir_changes changes = {op->code == IR_SLICE ? &slice : NULL, .types = &type};
  set(l, op->out[0], ir_rebuild(b, op, in, changes)->out[0], cut);
  return true;
}

static void build_whole(localizer *l, ir_builder *b, const ir_op *op) {
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++) in[i] = whole_of(l, b, op->in[i]);
  ir_block **regions = BASE_NEW(l->arena, ir_block *, op->region_count);
  for (int r = 0; r < op->region_count; r++)
    regions[r] = build_region(l, b, op->regions[r], NULL, NULL);
  const ir_changes changes = {.regions = regions, ir_types_of(b, op->out_count, op->out)};
  const ir_op *built = ir_rebuild(b, op, in, changes);
  for (int i = 0; i < op->out_count; i++) set(l, op->out[i], built->out[i], NULL);
}

static void build_ops(localizer *l, ir_builder *b, const ir_block *old) {
  for (const ir_op *op = old->first; op; op = op->next) {
    b->loc = op->loc;
    ir_value *reduced = reduce_pieces(l, b, op);
    if (reduced)
      set(l, op->out[0], reduced, NULL);
    else if (is_mark(op, IR_OWN_PIECE))
      set(l, op->out[0], as_cut(l, b, op->in[0], cut_of_mark(l, op)), NULL);
    else if (is_mark(op, IR_WHOLE_OF_PIECES))
      set(l, op->out[0], whole_of(l, b, op->in[0]), cut_of_mark(l, op));
    else if (op->code == IR_WHILE)
      build_loop(l, b, op);
    else if (!build_in_pieces(l, b, op))
      build_whole(l, b, op);
  }
}

/* The function */

static ranks_array describe(const localizer *l, const ir_value *old, layout cut) {
  io_box *boxes = BASE_NEW(l->arena, io_box, l->ranks);
  for (int rank = 0; rank < l->ranks; rank++)
    for (int axis = 0; axis < (boxes[rank].rank = ir_rank(old)); axis++) {
      boxes[rank].start[axis] = cut ? cut->starts[rank * ir_rank(old) + axis] : 0;
      boxes[rank].shape[axis] = cut ? cut->piece.at[axis] : ir_dim(old, axis);
    }
  return (ranks_array){{.tensor = {ir_dtype(old), ir_rank(old), ir_shape(old)->at, NULL}}, boxes};
}

ranks_layout ranks_localize(ir_module *module, ir_func *entry) {
  base_arena *arena = &module->arena;
  localizer l = {arena, module->ranks, {.arena = arena}, {.arena = arena}};
  ir_block *old = entry->body;
  const ir_values results = old->results;
  const ranks_layout found = {BASE_NEW(arena, ranks_array, old->args.len),
                              BASE_NEW(arena, ranks_array, results.len)};
  enum { ROUNDS = 4 }; /* a wish turns round once in each; a loop's stack of residuals takes two */
  for (int round = 0; round < ROUNDS; round++) note_wishes(&l, old);
  layout *cuts = BASE_NEW(arena, layout, old->args.len);
  for (int i = 0; i < old->args.len; i++)
    found.args[i] = describe(&l, old->args.at[i], cuts[i] = wish_of(&l, old->args.at[i]));
  old->results.len = 0; /* each is returned as it lies */
  entry->body = build_region(&l, &(ir_builder){module, old, NULL, entry->loc}, old, cuts, NULL);
  for (int i = 0; i < results.len; i++) {
    const stand_in *s = stand_in_for(&l, results.at[i]);
    found.results[i] = describe(&l, results.at[i], s->cut);
    ir_block_add_result(module, entry->body, s->cut ? s->piece : s->whole);
  }
  return found;
}
