/* From the ops of one row to ops on all rows.
 *
 * The user writes a function of one row, whose length n is a symbol. Running it in a loop over the
 * rows would be serial, on arrays too short for vectors. So each of its ops is built again, once,
 * for all rows. A value with n in its type gets the capacity on that axis: all rows' values lie
 * there end to end. Any other value is batched over the rows, or shared by them. There are three
 * kinds of op:
 *
 *   - One that never meets a length is batched, as by rg_vmap.
 *   - One that carries the length along is the same op on the longer axis.
 *   - One that works along the length becomes a segmented operation (segments.c).
 *
 * For x - 0.5 * sum(x), on 3 rows and a capacity of 8:
 *
 *   s: f32[]  = reduce(x)         s: f32[3] = scatter(zeros, owners, x)    works along
 *   h: f32[]  = 0.5 * s           h: f32[3] = 0.5 * s                      never meets
 *   w: f32[n] = broadcast(h)      w: f32[8] = h[owners]
 *   y: f32[n] = x - w             y: f32[8] = x - w                        carries along
 *
 * A cut (transform/sizes/cuts.h) makes a new symbol, and so a new layout. Branches and loops are
 * masked (transform/mask.h).
 */
#include "transform/ragged/ragged.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "transform/mask.h"
#include "transform/ragged/segments.h"
#include "transform/sizes/cuts.h"
#include "transform/transform.h"

/* The axis that has a row's length, or -1. */
static int row_axis(const ir_value *value) { return ir_symbolic_axis(ir_shape(value)); }

static bool has_length(const ir_value *value) { return row_axis(value) >= 0; }

static _Noreturn void refuse(const ir_op *op) {
  base_throw(
      BASE_UNSUPPORTED, op->loc,
      "this use of a row of unknown length (%s) has no form for all rows at once\n"
      "  hint: a row takes elementwise functions, reductions, scans, sorts, indexing and cuts, "
      "and branches and loops that have no effects",
      ir_ops[op->code].name);
}

/* What the rows of a block in the making have. It is the context of the block's masker. */
typedef struct {
  base_map *map;                 /* from the values of one row to those of all */
  transform_row_layout *layouts; /* by the number of the symbol */
} row_scope;

/* One op and its operands. */
typedef struct {
  const ad_masker *rows;
  row_scope *scope;
  ir_builder *b;
  const ir_op *op;
  ir_value **all; /* each operand, for all rows */
  int axis;       /* the first operand's row axis, or -1 */
} step;

static void define_results(const step *st, ir_value *const *all) {
  for (int i = 0; i < st->op->out_count; i++) base_map_set(st->scope->map, st->op->out[i], all[i]);
}

/* Whether the operand has a first axis of rows. */
static bool is_batched(const step *st, int operand) {
  return ir_is_batched(st->all[operand], st->op->in[operand]);
}

/* The operand, broadcast over the rows if they share it. */
static ir_value *for_each_row(const step *st, int operand) {
  const ir_value *one = st->op->in[operand];
  return has_length(one) ? st->all[operand]
                         : ir_batched(&(ir_batcher){st->b, st->rows->lanes}, st->all[operand], one);
}

/* A value with a length has none if it is a flattened row, or a row of an outer rg_map_rows. */
static transform_row_layout find_layout(const row_scope *scope, const ir_value *value) {
  const int number = has_length(value) ? ir_symbol_number(ir_dim(value, row_axis(value))) : -1;
  return number < 0 ? (transform_row_layout){0} : scope->layouts[number];
}

static transform_row_layout layout_of(const step *st, const ir_value *value) {
  const transform_row_layout layout = find_layout(st->scope, value);
  if (!layout.owners) refuse(st->op);
  return layout;
}

static const ir_type *with_capacity(const step *st, const ir_value *value) {
  const int axis = row_axis(value);
  if (axis < 0) refuse(st->op);
  ir_dims shape = *ir_shape(value);
  shape.at[axis] = ir_count(layout_of(st, value).owners);
  return ir_tensor_type(st->b->module, ir_dtype(value), &shape);
}

static bool meets_length(const ir_op *op) {
  for (int i = 0; i < op->in_count; i++)
    if (has_length(op->in[i])) return true;
  for (int i = 0; i < op->out_count; i++)
    if (has_length(op->out[i])) return true;
  for (int i = 0; i < op->region_count; i++)
    for (const ir_op *inner = op->regions[i]->first; inner; inner = inner->next)
      if (meets_length(inner)) return true;
  return false;
}

/* Ops that never meet the length */

static void batch(const step *st) {
  base_arena *temp = base_temp_open();
  ir_values used = ir_captures(temp, st->op);
  for (int i = 0; i < st->op->in_count; i++) BASE_PUSH(temp, &used, st->op->in[i]);
  ir_builder one = ir_region_builder(st->b);
  base_map map = {.arena = temp};
  ir_values args = {0};
  for (int i = 0; i < used.len; i++) {
    if (base_map_get(&map, used.at[i])) continue;
    ir_value *all = ir_mapped(st->scope->map, used.at[i]);
    const bool varies = ir_is_batched(all, used.at[i]);
    if (varies) BASE_PUSH(temp, &args, all);
    base_map_set(&map, used.at[i],
                 varies ? ir_block_add_arg(one.module, one.block, used.at[i]->type) : all);
  }
  const ir_op *copy = ir_clone_op(args.len ? &one : st->b, st->op, &map);
  ir_value **out = copy->out;
  if (args.len) {
    for (int i = 0; i < copy->out_count; i++) ir_block_add_result(one.module, one.block, out[i]);
    out = transform_vmap(st->b, one.block, args.at, BASE_NEW(temp, int, args.len), st->rows->lanes,
                         BASE_NEW(temp, bool, copy->out_count));
  }
  define_results(st, out);
  base_temp_close(temp);
}

/* Ops that carry the length along */

static void require_shared(const step *st, int from) {
  for (int i = from; i < st->op->in_count; i++)
    if (is_batched(st, i)) refuse(st->op);
}

static void require_closed_regions(const step *st) {
  base_arena *temp = base_temp_open();
  if (ir_captures(temp, st->op).len) refuse(st->op);
  base_temp_close(temp);
}

static void carry(const step *st, const void *attrs) {
  require_shared(st, 0);
  const ir_type **types = BASE_NEW(&st->b->module->arena, const ir_type *, st->op->out_count);
  for (int i = 0; i < st->op->out_count; i++) types[i] = with_capacity(st, st->op->out[i]);
  define_results(
      st, ir_rebuild(st->b, st->op, st->all, (ir_changes){.attrs = attrs, .types = types})->out);
}

static void define_broadcast(const step *st, ir_value *x, const ir_dims *axes) {
  ir_value *all = ir_broadcast_in_dim(st->b, x, &with_capacity(st, st->op->out[0])->shape, axes);
  define_results(st, &all);
}

static void iota(const step *st) {
  const ir_value *out = st->op->out[0];
  ir_value *positions = ad_segment_positions(st->b, layout_of(st, out));
  define_broadcast(st, ir_convert(st->b, positions, ir_dtype(out)), &IR_DIMS(st->op->axis->axis));
}

/* Each value gets that of its row. */
static void broadcast_from_rows(const step *st) {
  const int axis = row_axis(st->op->out[0]);
  ir_value *x = ir_take_at(st->b, st->all[0], layout_of(st, st->op->out[0]).owners, 0);
  ir_dims axes = st->op->axes->axes, shape = *ir_shape(x);
  const int stretched = ir_dims_find(&axes, axis);
  if (stretched >= 0) {
    ir_dims_remove(&axes, stretched);
    ir_dims_remove(&shape, stretched + 1);
  }
  ir_dims_insert(&axes, 0, axis);
  define_broadcast(st, ir_reshape(st->b, x, &shape), &axes);
}

static int64_t count_before(const ir_value *value, int axis) {
  int64_t count = 1;
  for (int k = 0; k < axis; k++) count *= ir_dim(value, k);
  return count;
}

static bool keeps_rows_whole(const ir_op *op, int axis) {
  const int to = op->out_count ? row_axis(op->out[0]) : -1;
  if (to < 0 || (axis >= 0 && ir_dim(op->in[0], axis) != ir_dim(op->out[0], to))) return false;
  switch (op->code) {
  case IR_RESHAPE: return count_before(op->in[0], axis) == count_before(op->out[0], to);
  case IR_DYNAMIC_UPDATE_SLICE:
    return axis >= 0 && ir_dim(op->in[1], axis) == ir_dim(op->in[0], axis);
  case IR_REVERSE: return ir_dims_find(&op->axes->axes, axis) < 0;
  case IR_PAD: /* these three are refused, when built, if they would change the length */
  case IR_CONCATENATE:
  case IR_REDUCE_WINDOW:
  case IR_CONSTANT:
  case IR_IOTA:
  case IR_BROADCAST_IN_DIM:
  case IR_TRANSPOSE:
  case IR_DYNAMIC_SLICE:
  case IR_BITCAST:
  case IR_REDUCE:
  case IR_SORT:
  case IR_GATHER:
  case IR_DOT_GENERAL:
  case IR_PAST_RULES:
  case IR_STOP_GRADIENT: return true;
  default: return ir_has_trait(op, IR_ELEMENTWISE);
  }
}

/* Ops that work along the length */

static void reduce(const step *st) {
  const int count = st->op->out_count;
  const transform_row_layout layout = layout_of(st, st->op->in[0]);
  require_shared(st, count);
  if (ir_is_length(st->op)) {
    ir_value *lengths = ad_segment_lengths(st->b, layout);
    define_results(st, &lengths);
    return;
  }
  if (count == 2 && ir_rank(st->op->in[0]) == 1 && ir_defined_by(st->op->in[1], IR_IOTA)) {
    define_results(st, ad_segment_search(st->b, layout, st->op, st->all[0], st->all + count));
    return;
  }
  ir_axes_attrs others = *st->op->axes;
  ir_dims_remove(&others.axes, ir_dims_find(&others.axes, st->axis));
  ir_value **values = others.axes.len
                          ? ir_rebuild(st->b, st->op, st->all, (ir_changes){.attrs = &others})->out
                          : st->all;
  int axis = st->axis;
  for (int i = 0; i < others.axes.len; i++) axis -= others.axes.at[i] < st->axis;
  define_results(st, ad_segment_reduce(st->b, layout, axis, count, values, st->all + count,
                                       st->op->regions[0]));
}

static void scan(const step *st) {
  const ir_op *op = st->op;
  if (op->out_count != 1 || op->out[0]->type != op->in[0]->type || ir_scan_axis(op) != st->axis ||
      op->window->high.at[st->axis] || ir_region_opcode(op->regions[0]) == IR_OPCODE_COUNT)
    refuse(op);
  ir_value *all = ad_segment_scan(st->b, layout_of(st, op->in[0]), st->axis, st->all[0],
                                  ir_region_opcode(op->regions[0]));
  define_results(st, &all);
}

/* The products of each position, summed over each row. */
static void contract(const step *st, int position) {
  require_shared(st, 0);
  ir_dot_attrs dot = *st->op->dot;
  ir_dims_insert(&dot.lhs_batch, 0, dot.lhs_contract.at[position]);
  ir_dims_insert(&dot.rhs_batch, 0, dot.rhs_contract.at[position]);
  ir_dims_remove(&dot.lhs_contract, position);
  ir_dims_remove(&dot.rhs_contract, position);
  const base_dtype dtype = ir_dtype(st->op->out[0]);
  ir_value *products = ir_dot_general(st->b, st->all[0], st->all[1], &dot, dtype);
  ir_value *zero = ir_scalar(st->b, dtype, 0);
  define_results(st, ad_segment_reduce(st->b, layout_of(st, st->op->in[0]), 0, 1, &products, &zero,
                                       ir_binary_region(st->b, IR_ADD, dtype)));
}

/* Indices into all rows' values, and how they are read. */
typedef struct {
  ir_value *indices;
  ir_gather_attrs attrs;
  ir_value *owners; /* NULL, or the row of each index along `axis`; else that axis has the rows */
  int axis;
} row_indices;

/* The operand of a gather or a scatter. */
static row_indices given_indices(const step *st) {
  row_indices ix = {st->all[1], *st->op->gather, NULL, row_axis(st->op->in[1])};
  if (ix.attrs.operand_batch_axes.len || ir_dims_find(&ix.attrs.index_map, st->axis) < 0)
    refuse(st->op);
  if (ix.axis >= 0) {
    ix.owners = layout_of(st, st->op->in[1]).owners;
  } else {
    ix.indices = for_each_row(st, 1);
    ix.axis = 0;
    ix.attrs.index_vector_axis++;
    for (int i = 0; i < ix.attrs.window_axes.len; i++) ix.attrs.window_axes.at[i]++;
  }
  ix.indices = ir_convert(st->b, ix.indices, BASE_I64);
  ix.attrs.sorted = ix.attrs.unique = false;
  return ix;
}

/* The starts of a dynamic slice or update, which are the operands from `first` on. */
static row_indices window_indices(const step *st, int first) {
  const int rank = ir_rank(st->op->in[0]);
  ir_value *columns[BASE_MAX_RANK];
  for (int k = 0; k < rank; k++) {
    ir_value *start = ir_convert(st->b, for_each_row(st, first + k), BASE_I64);
    columns[k] = ir_reshape(st->b, start, &IR_DIMS(st->rows->lanes, 1));
  }
  return (row_indices){.indices = ir_concatenate(st->b, rank, columns, 1),
                       .attrs = {.window_axes = ir_dims_range(1, rank + 1),
                                 .index_map = ir_dims_range(0, rank),
                                 .index_vector_axis = 1}};
}

/* For each index along a row, where that starts or ends. For the others, `otherwise`. */
static ir_value *row_bounds(const step *st, const row_indices *ix, int side, int64_t otherwise) {
  ir_builder *b = st->b;
  ir_value *bounds = layout_of(st, st->op->in[0]).offsets;
  bounds = ix->owners ? ad_segment_bounds(b, bounds, ix->owners, side)
                      : ir_slice_axis(b, bounds, 0, side, side + st->rows->lanes);
  bounds = ir_broadcast_in_dim(b, bounds, ir_shape(ix->indices), &IR_DIMS(ix->axis));
  if (ix->attrs.index_map.len == 1) return bounds;
  ir_value *column = ir_iota(b, BASE_I64, ir_shape(bounds), ix->attrs.index_vector_axis);
  return SELECT(IS(column, EQ, ir_dims_find(&ix->attrs.index_map, st->axis)), bounds, otherwise);
}

/* An index into a row is one into all values, once the row's start is added. */
static void read_rows(const step *st, row_indices ix) {
  ir_value *x = st->all[0];
  if (st->op->code == IR_DYNAMIC_SLICE) ix.attrs.slice_sizes = *ir_shape(st->op->out[0]);
  const int64_t missing = ix.attrs.slice_sizes.at[st->axis] - ir_dim(x, st->axis);
  if (missing > 0)
    x = ir_pad_axis(st->b, x, ir_scalar(st->b, ir_dtype(x), 0), st->axis, 0, missing);
  x = ir_gather(st->b, x, ir_add(st->b, ix.indices, row_bounds(st, &ix, 0, 0)), &ix.attrs);
  define_results(st, &x);
}

/* A row that is too short for the write must leave the next one alone. */
static void write_rows(const step *st, row_indices ix) {
  ir_builder *b = st->b;
  const bool scatters = st->op->code == IR_SCATTER;
  const int given = scatters ? 2 : 1;
  if (st->op->out_count != 1 || has_length(st->op->in[given]) != (ix.owners != NULL))
    refuse(st->op);
  if (scatters && ir_dims_find(&ix.attrs.collapsed_axes, st->axis) < 0) refuse(st->op);
  const int64_t width = scatters ? 1 : ir_dim(st->op->in[given], st->axis);
  ir_value *starts = ir_add(b, ix.indices, row_bounds(st, &ix, 0, 0));
  ir_value *ends = ADD(starts, width), *fits = IS(ends, LE, row_bounds(st, &ix, 1, INT64_MAX));
  ir_value *in[] = {st->all[0], SELECT(fits, starts, -width), for_each_row(st, given)};
  ir_block *region = scatters ? ir_clone_block(b->module, st->op->regions[0], NULL)
                              : ir_binary_region(b, IR_OPCODE_COUNT, ir_dtype(in[0]));
  define_results(
      st, ir_build(b, &(ir_spec){IR_SCATTER, 3, 1, 1, in, &region, .attrs = &ix.attrs})->out);
}

static void cut(const step *st) {
  transform_row_layout *left = &st->scope->layouts[ir_symbol_number(ir_count(st->op->out[0]))];
  ir_value *positions;
  if (st->op->in_count == 1) {
    positions = ad_segment_cut(st->b, layout_of(st, st->op->in[0]), st->all[0], left);
  } else {
    *left = ad_segment_layout(st->b, for_each_row(st, 1), ir_count(st->all[0]));
    positions = ad_segment_positions(st->b, *left);
  }
  define_results(st, &positions);
}

/* Returns whether the op works along the first operand's length, and has been built. */
static bool work_along(const step *st) {
  const ir_op *op = st->op;
  const int axis = st->axis;
  if (op->code == IR_REDUCE && ir_dims_find(&op->axes->axes, axis) >= 0) {
    reduce(st);
  } else if (op->code == IR_REDUCE_WINDOW && op->window->size.at[axis] != 1) {
    scan(st);
  } else if (op->code == IR_SORT && op->sort->axis == axis) {
    define_results(st, ad_segment_sort(st->b, layout_of(st, op->in[0]), op, st->all));
  } else if (op->code == IR_DOT_GENERAL && ir_dims_find(&op->dot->lhs_contract, axis) >= 0) {
    contract(st, ir_dims_find(&op->dot->lhs_contract, axis));
  } else if (op->code == IR_GATHER && !ir_is_symbolic(op->gather->slice_sizes.at[axis])) {
    read_rows(st, given_indices(st));
  } else if (op->code == IR_DYNAMIC_SLICE && !has_length(op->out[0])) {
    read_rows(st, window_indices(st, 1));
  } else if (op->code == IR_SCATTER) {
    write_rows(st, given_indices(st));
  } else if (op->code == IR_DYNAMIC_UPDATE_SLICE && !has_length(op->in[1])) {
    write_rows(st, window_indices(st, 2));
  } else if (transform_is_cut(op) && op->in_count < 3) {
    cut(st);
  } else {
    return false;
  }
  return true;
}

static void carry_along(const step *st) {
  const ir_op *op = st->op;
  const int axis = st->axis, to = op->out_count ? row_axis(op->out[0]) : -1;
  if (op->code == IR_IOTA && op->axis->axis == to) {
    iota(st);
  } else if (op->code == IR_BROADCAST_IN_DIM && axis < 0 && is_batched(st, 0)) {
    broadcast_from_rows(st);
  } else if (op->code == IR_SLICE) {
    ir_slice_attrs slice = *op->slice;
    slice.limit.at[axis] = ir_dim(st->all[0], axis);
    carry(st, &slice);
  } else if (op->code == IR_GATHER && axis >= 0) {
    ir_gather_attrs gather = *op->gather;
    gather.slice_sizes.at[axis] = ir_dim(st->all[0], axis);
    carry(st, &gather);
  } else if (keeps_rows_whole(op, axis)) {
    carry(st, op->attrs);
  } else {
    refuse(op);
  }
}

/* Blocks */

static void control(const step *st) {
  if (ir_has_effect(st->op)) refuse(st->op);
  define_results(st, st->op->code == IR_IF ? ad_mask_branch(st->rows, st->op, for_each_row(st, 0))
                                           : ad_mask_loop(st->rows, st->op, st->all));
}

static void map_op(const ad_masker *rows, const ir_op *op) {
  const step st = {rows,
                   rows->context,
                   rows->b,
                   op,
                   ir_new_values(rows->b, op->in_count),
                   op->in_count ? row_axis(op->in[0]) : -1};
  for (int i = 0; i < op->in_count; i++) {
    st.all[i] = ir_mapped(st.scope->map, op->in[i]);
    if (has_length(st.all[i])) refuse(op); /* it is a row of an outer rg_map_rows */
  }
  for (int i = 0; i < op->out_count; i++)
    if (ir_size_parts_of(ir_count(op->out[i])).count > 1)
      base_throw(
          BASE_UNSUPPORTED, op->loc,
          "an array would have two axes of unknown length\n  hint: loop over one with RG_FOR");
  /* A loop must not run on for a row that does not reach it. */
  const bool is_guarded = rows->active && !ir_has_effect(op);
  if ((op->code == IR_IF || op->code == IR_WHILE) && (is_guarded || meets_length(op))) {
    control(&st);
  } else if (!meets_length(op)) {
    batch(&st);
  } else {
    require_closed_regions(&st);
    if (st.axis < 0 || !work_along(&st)) carry_along(&st);
  }
}

static ir_value **map_block(const ad_masker *rows, const ir_block *block, ir_value *const *args) {
  const row_scope *scope = rows->context;
  ir_builder *b = rows->b;
  const base_loc loc = b->loc;
  for (int i = 0; i < block->args.len; i++) base_map_set(scope->map, block->args.at[i], args[i]);
  IR_FOR_OPS (op, block) {
    b->loc = op->loc;
    map_op(rows, op);
  }
  b->loc = loc;
  ir_value **results = ir_new_values(b, block->results.len);
  for (int i = 0; i < block->results.len; i++) {
    ir_value *one = block->results.at[i];
    results[i] = ir_mapped(scope->map, one);
    if (has_length(one) && !find_layout(scope, one).owners)
      ir_refuse_symbol(loc, "giving each row a whole row of an outer rg_map_rows");
  }
  return results;
}

/* The layouts that a loop's cuts make are values inside the loop, and end with it. Those of a
 * branch last: it is built in line, and may return a cut row for its derivative to use. */
static ir_value **map_region(const ad_masker *rows, const ir_block *block, ir_value *const *args) {
  if (block->owner->code != IR_WHILE) return map_block(rows, block, args);
  base_arena *temp = base_temp_open();
  row_scope scope = *(row_scope *)rows->context;
  scope.layouts =
      base_arena_copy(temp, scope.layouts, rows->b->module->symbol_count, sizeof *scope.layouts);
  ad_masker inner = *rows;
  inner.context = &scope;
  ir_value **results = map_block(&inner, block, args);
  base_temp_close(temp);
  return results;
}

static ir_value *owners_of(const ad_masker *rows, const ir_value *original) {
  return find_layout(rows->context, original).owners;
}

ir_value **transform_map_rows(ir_builder *b, const ir_block *block, ir_value *const *args,
                              int64_t rows, transform_row_layout *layouts, bool *varies) {
  base_map map = {.arena = base_temp_open()};
  const ad_masker all = {b, rows, NULL, &(row_scope){&map, layouts}, map_region, owners_of, NULL};
  ir_value **results = map_block(&all, block, args);
  for (int i = 0; i < block->results.len; i++)
    varies[i] = has_length(block->results.at[i]) || ir_is_batched(results[i], block->results.at[i]);
  base_temp_close(map.arena);
  return results;
}
