/* From symbolic sizes to fixed shapes, by padding.
 *
 * The optimiser and the back ends need every size as a number, and one program is to serve many
 * lengths. So each symbol gets a capacity, which takes its place in every type, and a length, which
 * is a value. An axis holds its real elements first, and then padding.
 *
 * Padding may hold anything, NaN included. Most ops keep it apart from the real elements, and are
 * only built again on the larger shapes. An op that would mix the two gets its operands guarded
 * first. For the mean of log(x), with a capacity of 8:
 *
 *   y: f32[n] = log(x)           y: f32[8] = log(x)
 *   s: f32[]  = reduce(y, 0)     s: f32[]  = reduce(select(iota < length, y, 0), 0)
 *   m: f32[]  = s / length(n)    m: f32[]  = s / length
 *
 * This pass comes after all derivatives, which are taken on the symbolic shapes. So the sums of a
 * backward pass are guarded like any other, and no gradient meets the padding. */
#include "transform/sizes/pad.h"

#include "ir/fault.h"
#include "ir/lapack.h"
#include "ir/size.h"
#include "ir/toolkit/argmax.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "ir/toolkit/masks.h"
#include "transform/sizes/cuts.h"
#include "transform/sizes/runs.h"

#include <stdlib.h>

/* What a block in the making has. */
typedef struct {
  ir_builder *b;
  base_map *map; /* from the symbolic values to the padded ones */
  /* By number; with no length, if its cut is not in scope. A cut makes a new table. */
  const transform_extent *symbols;
  int symbol_count;
  base_map *tables; /* from each symbolic value to the table that it was made with */
} padder;

/* Sizes */

#define MANY_LENGTHS                                                                               \
  "a length that depends on the data cannot differ between the lanes of rg_vmap, or between the "  \
  "paths or passes that a gradient goes back through\n"                                            \
  "  hint: keep the shape with rg_where(mask, x, 0), or fix the length with RG_SIZE"

static int64_t capacity_of(const padder *p, int64_t size) {
  const ir_size_parts parts = ir_size_parts_of(size);
  int64_t capacity = parts.factor;
  for (int i = 0; i < parts.count; i++) {
    const transform_extent *symbol = &p->symbols[parts.numbers[i]];
    if (!symbol->length) base_throw(BASE_UNSUPPORTED, p->b->loc, MANY_LENGTHS);
    if (__builtin_mul_overflow(capacity, symbol->capacity, &capacity))
      base_throw(BASE_UNSUPPORTED, p->b->loc,
                 "a padded array is too large\n  hint: fix a length with RG_SIZE");
  }
  return capacity;
}

static transform_extent extent_of(const padder *p, int64_t size) {
  ir_builder *b = p->b;
  const ir_size_parts parts = ir_size_parts_of(size);
  transform_extent extent = {ir_index(b, parts.factor), capacity_of(p, size)};
  for (int i = 0; i < parts.count; i++)
    extent.length = MUL(extent.length, p->symbols[parts.numbers[i]].length);
  return extent;
}

static ir_value *length_of(const padder *p, int64_t size) { return extent_of(p, size).length; }

static ir_dims capacities(const padder *p, const ir_dims *sizes) {
  ir_dims padded = *sizes;
  for (int k = 0; k < padded.len; k++) padded.at[k] = capacity_of(p, sizes->at[k]);
  return padded;
}

static const ir_type *padded_type(const padder *p, const ir_type *type) {
  if (!ir_is_symbolic(type->count) && type->count) return ir_import_type(p->b->module, type);
  const ir_dims shape = capacities(p, &type->shape);
  return ir_tensor_type(p->b->module, type->dtype, &shape);
}

/* Guards. Each takes a padded array, and the shape that it stands for. */

/* Where x has real elements, as far as these axes go; NULL if they have no padding. */
static ir_value *is_real(const padder *p, const ir_value *x, const ir_dims *shape,
                         const ir_dims *axes) {
  ir_builder *b = p->b;
  ir_value *real = NULL;
  for (int i = 0; i < axes->len; i++) {
    const int64_t axis = axes->at[i];
    if (!ir_is_symbolic(shape->at[axis])) continue;
    const base_dtype dtype = ir_dim(x, axis) > INT32_MAX ? BASE_I64 : BASE_I32;
    ir_value *length = ir_convert(b, length_of(p, shape->at[axis]), dtype);
    ir_value *positions = ir_iota(b, dtype, ir_shape(x), axis);
    ir_value *within = IS(positions, LT, ir_broadcast(b, length, ir_shape(x)));
    real = real ? AND(real, within) : within;
  }
  return real;
}

/* x, with the scalar `fill` as the padding of these axes. A NULL fill is zero. */
static ir_value *filled(const padder *p, ir_value *x, const ir_dims *shape, const ir_dims *axes,
                        ir_value *fill) {
  ir_builder *b = p->b;
  ir_value *real = is_real(p, x, shape, axes);
  if (!real) return x;
  return SELECT(real, x, fill ? ir_broadcast(b, fill, ir_shape(x)) : ir_full_like(b, x, 0));
}

/* x, with enough padding for a window to fit. A program has checks that fail if it needs any. */
static ir_value *with_room(const padder *p, ir_value *x, const ir_dims *window) {
  ir_pad_attrs pad = ir_no_padding(window->len);
  for (int k = 0; k < window->len; k++) pad.high.at[k] = base_max(window->at[k] - ir_dim(x, k), 0);
  return ir_pad(p->b, x, ir_scalar(p->b, ir_dtype(x), 0), &pad);
}

/* An op in the making. */
typedef struct {
  const padder *p;
  const ir_op *op;
  ir_value **in; /* padded; a guard replaces them */
  ir_block **regions;
  const ir_type **types;
} step;

static const ir_dims *shape_in(const step *st, int operand) {
  return ir_shape(st->op->in[operand]);
}

static ir_value **rebuild(const step *st, const void *attrs) {
  return ir_rebuild(st->p->b, st->op, st->in, (ir_changes){attrs, st->regions, st->types})->out;
}

static ir_value **only(const step *st, ir_value *result) {
  ir_value **results = ir_new_values(st->p->b, 1);
  *results = result;
  return results;
}

/* Ops that combine elements */

/* An initial value may be combined any number of times, but a sum's is often used as an addend. */
static void fill_with_identities(const step *st, const ir_dims *axes) {
  ir_builder *b = st->p->b;
  const ir_opcode combine = ir_region_opcode(st->op->regions[0]);
  /* Padding loses an argmax by its value or its position, and plain positions let it run fast. */
  const int count = ir_arg_extreme(st->op) != IR_OPCODE_COUNT ? 1 : st->op->out_count;
  for (int i = 0; i < count; i++) {
    ir_value *fill = st->in[st->op->out_count + i];
    if (combine == IR_ADD || combine == IR_MULTIPLY || combine == IR_XOR)
      fill = ir_splat(b, fill->type, ir_identity(combine, ir_dtype(fill)));
    st->in[i] = filled(st->p, st->in[i], shape_in(st, i), axes, fill);
  }
}

static ir_value **reduce(const step *st) {
  if (ir_is_length(st->op)) return only(st, length_of(st->p, ir_count(st->op->in[0])));
  fill_with_identities(st, &st->op->axes->axes);
  return rebuild(st, NULL);
}

/* Only a scan has a window along a symbolic axis, and only one from the end meets the padding. */
static ir_value **reduce_window(const step *st) {
  const int axis = ir_scan_axis(st->op);
  if (axis < 0 || !ir_is_symbolic(shape_in(st, 0)->at[axis])) return rebuild(st, NULL);
  if (!ir_dim(st->in[0], axis)) return st->in;
  ir_window_attrs window = *st->op->window;
  const bool from_end = window.high.at[axis];
  if (from_end) fill_with_identities(st, &IR_DIMS(axis));
  window.size.at[axis] = ir_dim(st->in[0], axis);
  (from_end ? &window.high : &window.low)->at[axis] = window.size.at[axis] - 1;
  return rebuild(st, &window);
}

/* Both factors are guarded, since zero times NaN is NaN. */
static ir_value **contract(const step *st, const ir_dims *lhs_axes, const ir_dims *rhs_axes) {
  st->in[0] = filled(st->p, st->in[0], shape_in(st, 0), lhs_axes, NULL);
  st->in[1] = filled(st->p, st->in[1], shape_in(st, 1), rhs_axes, NULL);
  return rebuild(st, NULL);
}

/* Only its batch can vary. But a routine may take two lanes as one, or be slow with NaN. */
static ir_value **routine(const step *st) {
  for (int i = 0; i < st->op->in_count; i++) {
    const ir_dims axes = ir_dims_range(0, ir_rank(st->in[i]));
    st->in[i] = filled(st->p, st->in[i], shape_in(st, i), &axes, NULL);
  }
  return rebuild(st, NULL);
}

/* The region that chooses the later of two elements of a sort. Each has a flag for being real. */
static ir_block *later_of_two(const step *st, ir_value *const *in) {
  ir_builder region = ir_region_builder(st->p->b), *b = &region;
  const int count = st->op->in_count;
  for (int side = 0; side < 2; side++)
    for (int i = 0; i <= count; i++)
      ir_block_add_arg(b->module, b->block, ir_scalar_type(b->module, ir_dtype(in[i])));
  ir_value **left = b->block->args.at, **right = left + count + 1;
  ir_value **pairs = ir_new_values(b, 2 * count);
  for (int i = 0; i < 2 * count; i++) pairs[i] = (i % 2 ? right : left)[i / 2];
  ir_value *is_before = ir_inline_block(b, st->regions[0], pairs, NULL)[0];
  ir_value *takes_right = AND(right[count], OR(is_before, CALL(NOT, left[count])));
  for (int i = 0; i <= count; i++)
    ir_block_add_result(b->module, b->block, SELECT(takes_right, right[i], left[i]));
  return b->block;
}

/* Takes the operands and their flags, and gives the last of each along the axis. */
static ir_value **sorting_last(const step *st, ir_value *const *operands, int64_t axis) {
  ir_builder *b = st->p->b;
  const int count = st->op->in_count + 1;
  ir_value **in = ir_new_values(b, 2 * count);
  for (int i = 0; i < count; i++) {
    in[i] = operands[i];
    in[count + i] = ir_scalar(b, ir_dtype(in[i]), 0);
  }
  ir_block *region = later_of_two(st, in);
  return ir_build(b, &(ir_spec){IR_REDUCE, 2 * count, count, 1, in, &region,
                                .attrs = &(ir_axes_attrs){IR_DIMS(axis)}})
      ->out;
}

/* The padding becomes copies of the element that sorts last, and a stable sort leaves them behind
 * it. A further key would do too, but the fast routines take only plain comparators. */
static ir_value **sort(const step *st) {
  enum { COLUMNS = 64 }; /* several vectors, whose latencies overlap */
  ir_builder *b = st->p->b;
  const int count = st->op->in_count;
  const int64_t axis = st->op->sort->axis;
  ir_value *real = is_real(st->p, st->in[0], shape_in(st, 0), &IR_DIMS(axis));
  if (!real) return rebuild(st, NULL);
  ir_value **last = ir_new_values(b, count + 1);
  for (int i = 0; i <= count; i++) last[i] = i < count ? st->in[i] : real;
  /* Such a reduction takes its terms one by one, but those of several columns side by side. */
  if (ir_dim(real, axis) % COLUMNS == 0 && axis == ir_rank(real) - 1 && axis + 1 < BASE_MAX_RANK) {
    ir_dims shape = *ir_shape(real);
    shape.at[axis] /= COLUMNS;
    ir_dims_push(&shape, COLUMNS);
    for (int i = 0; i <= count; i++) last[i] = ir_reshape(b, last[i], &shape);
    last = sorting_last(st, last, axis);
  }
  last = sorting_last(st, last, axis);
  const ir_dims others = ir_dims_others(ir_rank(real), &IR_DIMS(axis));
  for (int i = 0; i < count; i++)
    st->in[i] = SELECT(real, st->in[i], ir_broadcast_in_dim(b, last[i], ir_shape(real), &others));
  return rebuild(st, &(ir_sort_attrs){axis, .stable = true});
}

/* The padding becomes the least of the total order, and of equal elements the first is taken. */
static ir_value **top_k(const step *st) {
  ir_builder *b = st->p->b;
  const base_dtype dtype = ir_dtype(st->in[0]);
  const int last = ir_rank(st->in[0]) - 1;
  ir_value *least =
      base_is(dtype, BASE_KIND_FLOAT)
          ? ir_reinterpret(b, CALL(NOT, ir_scalar(b, ir_storage_dtype(dtype), 0)), dtype)
          : ir_splat(b, ir_scalar_type(b->module, dtype), ir_identity(IR_MAXIMUM, dtype));
  st->in[0] = with_room(st->p, st->in[0], &st->types[0]->shape);
  st->in[0] = filled(st->p, st->in[0], shape_in(st, 0), &IR_DIMS(last), least);
  return rebuild(st, NULL);
}

/* Ops that move elements */

static ir_value **reverse(const step *st) {
  ir_builder *b = st->p->b;
  ir_value *x = st->in[0];
  for (int i = 0; i < st->op->axes->axes.len; i++) {
    const int axis = (int)st->op->axes->axes.at[i];
    x = ir_reverse(b, x, &IR_DIMS(axis));
    if (!ir_is_symbolic(shape_in(st, 0)->at[axis])) continue;
    const int64_t capacity = ir_dim(x, axis);
    ir_value *positions = ir_counting(b, capacity);
    ir_value *padding = SUB(capacity, length_of(st->p, shape_in(st, 0)->at[axis]));
    x = ir_take_at(b, x, ADD(positions, ir_broadcast(b, padding, ir_shape(positions))), axis);
  }
  return only(st, x);
}

/* Row-major positions among the capacities of these sizes, as positions among their lengths; or the
 * other way. */
static ir_value *renumbered(const padder *p, ir_value *positions, const ir_dims *sizes,
                            bool to_lengths) {
  ir_builder *b = p->b;
  ir_value *sum = ir_full_like(b, positions, 0), *stride = ir_full_like(b, positions, 1);
  for (int k = sizes->len - 1; k > 0; k--) {
    const transform_extent extent = extent_of(p, sizes->at[k]);
    ir_value *capacity = ir_index(b, extent.capacity),
             *length = BINARY(IR_MAXIMUM, extent.length, 1);
    ir_value *from = ir_broadcast(b, to_lengths ? capacity : length, ir_shape(positions)),
             *to = ir_broadcast(b, to_lengths ? length : capacity, ir_shape(positions));
    ir_value *outer = DIV(positions, from);
    sum = ADD(sum, MUL(SUB(positions, MUL(outer, from)), stride));
    stride = MUL(stride, to);
    positions = outer;
  }
  return ADD(sum, MUL(positions, stride));
}

/* Whether the real elements of these axes lie together, before all the padding. */
static bool is_packed(const ir_dims *sizes) {
  for (int k = 1; k < sizes->len; k++)
    if (ir_is_symbolic(sizes->at[k])) return false;
  return true;
}

static ir_dims without_ones(const ir_dims *shape) {
  ir_dims sizes = {0};
  for (int k = 0; k < shape->len; k++)
    if (shape->at[k] != 1) ir_dims_push(&sizes, shape->at[k]);
  return sizes;
}

/* The axes fall into groups with equal products before and after. [n,3] to [3n] moves nothing, but
 * in [3,n] to [3n] there is padding between the real elements, and a gather closes the gaps. */
static ir_value **reshape(const step *st) {
  ir_builder *b = st->p->b;
  ir_value *x = st->in[0];
  if (!ir_count(x)) return rebuild(st, NULL);
  const ir_dims shapes[2] = {without_ones(shape_in(st, 0)), without_ones(ir_shape(st->op->out[0]))};
  int next[2] = {0, 0};
  for (int64_t before = 1; next[0] < shapes[0].len;) {
    ir_dims group[2] = {{0}, {0}};
    int64_t count[2] = {1, 1};
    do {
      /* A side that holds the other's count already, or all its own axes, waits. */
      const int side = next[0] == shapes[0].len || (next[1] < shapes[1].len && group[0].len &&
                                                    ir_size_quotient(count[0], count[1]) > 0);
      ir_dims_push(&group[side], shapes[side].at[next[side]++]);
      count[side] = ir_dims_product(&group[side]);
    } while (count[0] != count[1]);
    const int64_t capacity = capacity_of(st->p, count[0]);
    if (!is_packed(&group[0]) || !is_packed(&group[1])) {
      ir_value *sources = ir_counting(b, capacity);
      if (!is_packed(&group[1])) sources = renumbered(st->p, sources, &group[1], true);
      if (!is_packed(&group[0])) sources = renumbered(st->p, sources, &group[0], false);
      x = ir_reshape(b, x, &IR_DIMS(before, capacity, ir_count(x) / before / capacity));
      x = ir_take_at(b, x, sources, 1);
    }
    before *= capacity;
  }
  return only(st, ir_reshape(b, x, &st->types[0]->shape));
}

static ir_value **slice(const step *st) {
  ir_slice_attrs attrs = *st->op->slice;
  attrs.limit = capacities(st->p, &attrs.limit);
  return rebuild(st, &attrs);
}

/* Indexing. A read clamps its window to the real elements, and a scatter skips one outside them. */

/* Whether the window can move along the axis of the first operand, up to an end that varies. */
static bool has_varying_end(const step *st, const ir_dims *window, int axis) {
  return ir_is_symbolic(shape_in(st, 0)->at[axis]) && !ir_is_symbolic(window->at[axis]);
}

static ir_value *within(const step *st, ir_value *starts, const ir_dims *window, int axis) {
  ir_value *length = length_of(st->p, shape_in(st, 0)->at[axis]);
  return ir_starts_within(st->p->b, starts, window->at[axis], length);
}

/* A dynamic slice or update, whose starts are its last operands. */
static ir_value **window_at(const step *st, const ir_dims *window) {
  ir_value **starts = st->in + st->op->in_count - window->len;
  for (int k = 0; k < window->len; k++)
    if (has_varying_end(st, window, k)) starts[k] = within(st, starts[k], window, k);
  const ir_dims padded = capacities(st->p, window), shape = st->types[0]->shape;
  st->in[0] = with_room(st->p, st->in[0], &padded);
  if (st->op->code == IR_DYNAMIC_SLICE) return rebuild(st, NULL);
  ir_value *x = ir_dynamic_update_slice(st->p->b, st->in[0], st->in[1], starts);
  const ir_slice_attrs own = {ir_dims_filled(shape.len, 0), shape, ir_dims_filled(shape.len, 1)};
  return only(st, ir_slice(st->p->b, x, &own));
}

static ir_value **gather(const step *st) {
  ir_builder *b = st->p->b;
  ir_gather_attrs attrs = *st->op->gather;
  for (int i = 0; i < attrs.index_map.len; i++) {
    const int axis = (int)attrs.index_map.at[i];
    if (has_varying_end(st, &attrs.slice_sizes, axis))
      st->in[1] = ir_indices_with(b, st->in[1], &attrs, axis,
                                  within(st, st->in[1], &attrs.slice_sizes, axis));
  }
  if (!ir_count(st->in[0]) || !st->types[0]->count) return only(st, ir_full(b, st->types[0], 0));
  attrs.slice_sizes = capacities(st->p, &attrs.slice_sizes);
  attrs.sorted = attrs.unique = false;
  st->in[0] = with_room(st->p, st->in[0], &attrs.slice_sizes);
  return rebuild(st, &attrs);
}

static ir_value **scatter(const step *st) {
  ir_builder *b = st->p->b;
  ir_gather_attrs attrs = *st->op->gather;
  const int at = st->op->out_count;
  const ir_dims window = ir_scatter_reader(st->op).slice_sizes, padded = capacities(st->p, &window);
  for (int k = 0; k < padded.len; k++)
    if (padded.at[k] > ir_dim(st->in[0], k)) return st->in;
  ir_value *indices = st->in[at];
  if (!base_is(ir_dtype(indices), BASE_KIND_SIGNED)) indices = ir_convert(b, indices, BASE_I64);
  /* A window of one element that lands in the padding does no harm. */
  for (int i = 0; i < attrs.index_map.len; i++) {
    const int axis = (int)attrs.index_map.at[i];
    if (!has_varying_end(st, &window, axis) || window.at[axis] == 1) continue;
    ir_value *last = SUB(length_of(st->p, shape_in(st, 0)->at[axis]), window.at[axis]);
    last = ir_broadcast(b, last, ir_shape(indices));
    ir_value *fits = IS(ir_convert(b, indices, BASE_I64), LE, last);
    indices = ir_indices_with(b, indices, &attrs, axis, SELECT(fits, indices, -1));
  }
  const ir_dims axes = ir_dims_others(ir_rank(indices), &attrs.index_batch_axes);
  ir_value *real = is_real(st->p, indices, shape_in(st, at), &axes);
  if (real && !attrs.index_map.len) ir_refuse_symbol(b->loc, "a scatter with empty indices");
  /* Sorted indices of single elements stay so, with the padding beyond them all. */
  attrs.sorted &= ir_rank(indices) == 1 && ir_dtype(indices) == BASE_I32 &&
                  attrs.collapsed_axes.len == 1 &&
                  ir_dim(st->in[0], attrs.index_map.at[0]) <= INT32_MAX;
  attrs.unique = false;
  st->in[at] = real ? SELECT(real, indices, attrs.sorted ? INT32_MAX : -1) : indices;
  return rebuild(st, &attrs);
}

/* A gather or scatter of a run (runs.h) is a shift, which fuses and needs no indices. A short run
 * is still scattered, since that is done in place. Returns NULL for any other. */
static ir_value **shift(const step *st) {
  ir_builder *b = st->p->b;
  transform_run run;
  if (!transform_find_run(st->op, &run)) return NULL;
  ir_value *x = st->in[0];
  const int64_t size = ir_count(st->op->in[1]), count = capacity_of(st->p, size);
  const int64_t after = ir_dim(x, run.axis) - count - run.start;
  if (!ir_count(x) || !count || llabs(run.start) >= base_min(count, ir_dim(x, run.axis)))
    return NULL;
  if (run.clamps && (run.start < 0 || after < 0)) return NULL;
  if (st->op->code == IR_GATHER)
    return only(st, ir_pad_axis(b, x, NULL, run.axis, -run.start, -after));
  if (2 * count < ir_dim(x, run.axis)) return NULL;
  ir_value *real = is_real(st->p, st->in[2], shape_in(st, 2), &IR_DIMS(run.axis));
  ir_value *update = ir_pad_axis(b, st->in[2], NULL, run.axis, run.start, after);
  const ir_op *filler = ir_defined_by(st->op->in[0], IR_CONSTANT);
  if (run.combine != IR_OPCODE_COUNT)
    update = BINARY(run.combine, x, update);
  else if (filler && filler->constant->is_blank)
    return only(st, update);
  return only(st, SELECT(ir_pad_axis(b, real, NULL, run.axis, run.start, after), update, x));
}

/* Cuts */

static ir_value *cut(padder *p, const ir_op *op, ir_value *const *in) {
  ir_builder *b = p->b;
  const int number = ir_symbol_number(ir_count(op->out[0]));
  if (number % 2 == 0) return ir_counting(b, p->symbols[number].capacity);
  transform_extent *symbols =
      base_arena_copy(p->map->arena, p->symbols, p->symbol_count, sizeof *symbols);
  const int64_t most = ir_count(in[0]) + (op->in_count == 3 ? ir_count(in[2]) : 0);
  ir_value *keep =
      op->in_count == 1 ? filled(p, in[0], ir_shape(op->in[0]), &IR_DIMS(0), NULL) : NULL;
  symbols[number] = (transform_extent){keep ? ir_count_true(b, keep) : in[1], most};
  p->symbols = symbols;
  return keep ? ir_find_true(b, keep, most) : ir_counting(b, most);
}

/* The count was taken by another program, which may have rounded or drawn otherwise. */
static ir_value *room(const padder *p, const ir_op *op, ir_value *count) {
  ir_builder *b = p->b;
  const ir_type *type = padded_type(p, op->out[0]->type);
  ir_fail_if(b, IS(count, GT, type->count), ir_convert(b, count, BASE_I64),
             "there are {} values or pairs, and far fewer were counted before the call\n"
             "  hint: their number must not depend on a C routine that changes its answer");
  return ir_full(b, type, 0);
}

/* A cut may come twice: for one mask, or because a transform has copied its block. A value from
 * before the second can be used only if they found the same length. */
static void check_symbols(const padder *p, const ir_value *value) {
  ir_builder *b = p->b;
  const transform_extent *then = base_map_get(p->tables, value);
  const ir_size_parts parts = ir_size_parts_of(ir_count(value));
  for (int i = 0; i < parts.count; i++) {
    ir_value *old = then[parts.numbers[i]].length, *now = p->symbols[parts.numbers[i]].length;
    if (old != now) ir_fail_if(b, IS(old, NE, now), now, MANY_LENGTHS);
  }
}

static void define(const padder *p, const ir_value *value, ir_value *padded) {
  base_map_set(p->map, value, padded);
  if (ir_is_symbolic(ir_count(value))) base_map_set(p->tables, value, (void *)p->symbols);
}

/* Blocks */

static bool has_symbols(int count, ir_value *const *values) {
  for (int i = 0; i < count; i++)
    if (ir_symbolic_axis(ir_shape(values[i])) >= 0) return true;
  return false;
}

static ir_value **build(const step *st) {
  const ir_op *op = st->op;
  if (!has_symbols(op->in_count, op->in) && !has_symbols(op->out_count, op->out))
    return rebuild(st, NULL);
  ir_value **shifted = shift(st);
  if (shifted) return shifted;
  switch (op->code) {
  case IR_REDUCE: return reduce(st);
  case IR_REDUCE_WINDOW: return reduce_window(st);
  case IR_DOT_GENERAL: return contract(st, &op->dot->lhs_contract, &op->dot->rhs_contract);
  case IR_CONVOLUTION:
    return contract(st, &IR_DIMS(op->conv->lhs.feature), &IR_DIMS(op->conv->rhs.feature));
  case IR_SORT: return sort(st);
  case IR_TOP_K: return top_k(st);
  case IR_REVERSE: return reverse(st);
  case IR_RESHAPE: return reshape(st);
  case IR_SLICE: return slice(st);
  case IR_DYNAMIC_SLICE: return window_at(st, ir_shape(op->out[0]));
  case IR_DYNAMIC_UPDATE_SLICE: return window_at(st, shape_in(st, 1));
  case IR_GATHER: return gather(st);
  case IR_SCATTER: return scatter(st);
  case IR_CUSTOM_CALL:
    /* With zeros for its padding, a check fails only for real elements. */
    if (!ir_is_lapack(op) && !ir_is_fault(op)) ir_refuse_symbol(op->loc, op->custom->target);
    return routine(st);
  case IR_FFT: return routine(st);
  /* Any other op that would work along a symbolic axis has been refused when it was built. */
  default: return rebuild(st, NULL);
  }
}

static ir_value **pad_block(padder *p, const ir_block *block, ir_value *const *args);

/* The cuts of a region are values inside it, and end with it. */
static ir_block *pad_region(const padder *outer, const ir_block *region) {
  ir_builder b = ir_region_builder(outer->b);
  padder p = *outer;
  p.b = &b;
  for (int i = 0; i < region->args.len; i++)
    ir_block_add_arg(b.module, b.block, padded_type(&p, region->args.at[i]->type));
  ir_value **results = pad_block(&p, region, b.block->args.at);
  for (int i = 0; i < region->results.len; i++) ir_block_add_result(b.module, b.block, results[i]);
  return b.block;
}

static ir_value **pad_op(padder *p, const ir_op *op) {
  base_arena *arena = p->map->arena;
  const step st = {p, op, BASE_NEW(arena, ir_value *, op->in_count),
                   BASE_NEW(arena, ir_block *, op->region_count),
                   BASE_NEW(arena, const ir_type *, op->out_count)};
  for (int i = 0; i < op->in_count; i++) {
    check_symbols(p, op->in[i]);
    st.in[i] = ir_mapped(p->map, op->in[i]);
  }
  if (transform_is_cut(op)) return only(&st, cut(p, op, st.in));
  if (transform_is_room(op)) return only(&st, room(p, op, st.in[0]));
  for (int i = 0; i < op->out_count; i++) st.types[i] = padded_type(p, op->out[i]->type);
  for (int i = 0; i < op->region_count; i++) st.regions[i] = pad_region(p, op->regions[i]);
  return build(&st);
}

static ir_value **pad_block(padder *p, const ir_block *block, ir_value *const *args) {
  const base_loc loc = p->b->loc;
  for (int i = 0; i < block->args.len; i++) define(p, block->args.at[i], args[i]);
  IR_FOR_OPS (op, block) {
    p->b->loc = op->loc;
    ir_value **out = pad_op(p, op);
    for (int i = 0; i < op->out_count; i++) define(p, op->out[i], out[i]);
  }
  p->b->loc = loc;
  ir_value **results = ir_new_values(p->b, block->results.len);
  for (int i = 0; i < block->results.len; i++) results[i] = ir_mapped(p->map, block->results.at[i]);
  return results;
}

static transform_extent by_rule(const padder *p, const transform_length_rule *rule) {
  ir_builder *b = p->b;
  const transform_extent whole = extent_of(p, rule->whole), added = extent_of(p, rule->added);
  ir_value *left = BINARY(IR_MAXIMUM, SUB(ADD(whole.length, added.length), rule->dropped), 0);
  return (transform_extent){
      DIV(ADD(BINARY(IR_MINIMUM, left, rule->most), rule->step - 1), rule->step),
      transform_rule_capacity(rule, whole.capacity + added.capacity)};
}

ir_value **transform_pad_sizes(ir_builder *b, const ir_func *func, ir_value *const *args,
                               const transform_given_sizes *given, const transform_extent *named) {
  base_map map = {.arena = base_temp_open()};
  const int count =
      (int)base_max(func->module->symbol_count, transform_given_symbol(given->rules.len));
  transform_extent *symbols = BASE_NEW(map.arena, transform_extent, count);
  padder p = {b, &map, symbols, count, &(base_map){.arena = map.arena}};
  for (int i = 0; i < given->rules.len; i++) {
    const transform_length_rule *rule = &given->rules.at[i];
    symbols[transform_given_symbol(i)] =
        rule->step ? by_rule(&p, rule)
                   : named[rule->most ? given->named_count + rule->most - 1 : i];
  }
  ir_value **results = pad_block(&p, func->body, args);
  base_temp_close(map.arena);
  return results;
}

ir_dims transform_shape_for(const ir_dims *shape, const int64_t *named) {
  ir_dims sized = *shape;
  for (int k = 0; k < sized.len; k++)
    if (ir_is_symbolic(sized.at[k])) sized.at[k] = named[transform_given_index(sized.at[k])];
  return sized;
}
