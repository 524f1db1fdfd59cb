/* Rewrites a scatter whose updates may meet, so that threads can share it.
 *
 * Atomic additions of floats would give other bits at each call. So the updates are sorted by their
 * targets, which keeps their order for each target, and one thread makes each run:
 *
 *   x[2] += a;  x[0] += b;  x[2] += c      becomes      x[0] += b;  x[2] += a, c
 *
 * Where the runs are long, as in a histogram, a scan first totals each, and only the totals are
 * scattered.
 *
 * Two kinds need no sort, since an atomic maximum of integers is the same in any order. For an
 * overwrite, that finds the last update of each target, and the others are dropped. A maximum or a
 * minimum of floats is one of integers that have the same order. */
#include "cuda/compiler/scatter.h"

#include "cuda/compiler/sort.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/scan.h"
#include "ir/toolkit/sort.h"
#include "prepare/prepare.h"

/* Reasoned, not timed. */
enum {
  MOST_IN_TURN = 32, /* windows, at a wait for memory each, that take less time than a sort */
  LONG_RUN = 64,     /* updates of one element, on average, that take longer than a scan */
  FEWEST_RANKED = 3, /* tiles; fewer are merged in as few launches */
  MOST_RANKED = 64,  /* beyond this, a search of each tile for each key is the greater work */
  SORT_PASSES = 64,  /* elements that can be filled or converted in the time that one is sorted */
  LAUNCH_ELEMENTS = 1 << 18, /* and in the time of a launch */
};

static const ir_gather_attrs into_list = {
    .collapsed_axes = {1, {0}}, .index_map = {1, {0}}, .index_vector_axis = 1};

static ir_value *list_of(ir_builder *b, int64_t count, int number) {
  return ir_full(b, ir_tensor_type(b->module, BASE_I32, &IR_DIMS(count)), number);
}

/* Whether a pass over so many elements takes less time than a sort of the keys. */
static bool beats_sort(int64_t elements, int64_t keys) {
  return elements <= LAUNCH_ELEMENTS || elements / SORT_PASSES <= keys;
}

/* Listing the windows */

/* A scatter whose windows lie along the first axis of its indices and of its updates. */
typedef struct {
  ir_value **in;
  ir_gather_attrs attrs;
  ir_value *keys;
} listing;

/* Brings these axes to the front, as one. */
static ir_value *listed(ir_builder *b, ir_value *x, const ir_dims *axes, int64_t count) {
  const ir_dims others = ir_dims_others(ir_rank(x), axes), order = ir_dims_concat(axes, &others);
  const ir_dims rest = ir_dims_pick(ir_shape(x), &others), shape = ir_with_leading(count, &rest);
  return ir_reshape(b, ir_transpose(b, x, &order), &shape);
}

/* For each window: where it starts, or -1 if it does not fit. */
static ir_value *window_keys(ir_builder *b, const ir_op *op) {
  const ir_dims *window = &op->gather->window_axes;
  ir_value *keys = prepare_scatter_targets(b, op);
  for (int i = 0; i < window->len; i++) keys = ir_slice_axis(b, keys, (int)window->at[i], 0, 1);
  return ir_flatten(b, keys);
}

static listing list_windows(ir_builder *b, const ir_op *op) {
  const int results = op->out_count;
  const int64_t count = cuda_rival_count(op);
  listing l = {base_arena_copy(&b->module->arena, op->in, op->in_count, sizeof *op->in),
               *op->gather, window_keys(b, op)};
  const ir_dims *window = &op->gather->window_axes,
                batch = ir_dims_others(ir_rank(op->in[op->in_count - 1]), window);
  for (int i = results + 1; i < op->in_count; i++) l.in[i] = listed(b, op->in[i], &batch, count);
  const ir_dims of_indices =
      ir_dims_others(ir_rank(op->in[results]), &IR_DIMS(l.attrs.index_vector_axis));
  l.in[results] = listed(b, op->in[results], &of_indices, count);
  l.attrs.window_axes = ir_dims_range(1, 1 + window->len);
  l.attrs.index_vector_axis = 1;
  return l;
}

/* Each element of the updates is a window, in a target that is flat. */
static listing list_elements(ir_builder *b, const ir_op *op) {
  listing l = {ir_new_values(b, op->in_count), into_list,
               ir_flatten(b, prepare_scatter_targets(b, op))};
  for (int i = 0; i < op->in_count; i++)
    l.in[i] = i == op->out_count ? l.keys : ir_flatten(b, op->in[i]);
  return l;
}

/* The others get an index that is out of range. */
static void keep_only(ir_builder *b, const ir_op *op, listing *l, ir_value *is_kept) {
  ir_value **indices = &l->in[op->out_count];
  *indices = SELECT(ir_broadcast_in_dim(b, is_kept, ir_shape(*indices), &IR_DIMS(0)),
                    ir_convert(b, *indices, BASE_I64), -1);
  l->attrs.unique = l->attrs.is_proved = true;
}

/* The last update of each target */

static bool overwrites(const ir_op *op) {
  const ir_block *body = op->regions[0];
  for (int i = 0; i < op->out_count; i++)
    if (body->results.at[i] != body->args.at[op->out_count + i]) return false;
  return true;
}

/* Every key is a multiple of this. */
static int64_t key_spacing(const ir_op *op) {
  const ir_dims moving = ir_dims_concat(&op->gather->index_map, &op->gather->operand_batch_axes);
  int64_t spacing = 1;
  for (int axis = ir_rank(op->in[0]) - 1; axis >= 0 && ir_dims_find(&moving, axis) < 0; axis--)
    spacing *= ir_dim(op->in[0], axis);
  return spacing;
}

/* For each key: whether no later one is equal. NULL if that would take longer than a sort. */
static ir_value *is_last_of_its_key(ir_builder *b, const ir_op *op, ir_value *keys,
                                    int64_t spacing) {
  const int64_t slots = ir_count(op->in[0]) / spacing;
  if (ir_count(keys) > INT32_MAX || !beats_sort(slots, ir_count(keys))) return NULL;
  ir_value *slot = SUB(DIV(ADD(keys, spacing), spacing), 1); /* -1 stays */
  ir_value *own = ir_iota(b, BASE_I32, ir_shape(keys), 0);
  ir_value *last = ir_scatter(b, IR_MAXIMUM, list_of(b, slots, -1), slot, own, &into_list);
  return IS(ir_take_at(b, last, slot, 0), EQ, own);
}

/* Sorting the windows */

/* For each key of the sorted tiles, how many keys come before it. Each tile is searched for it. */
static ir_value *ranks_of(ir_builder *b, ir_value *tiles) {
  const ir_dims shape = ir_with_leading(ir_dim(tiles, 0), ir_shape(tiles));
  ir_value *searched = ir_iota(b, BASE_I32, &shape, 0), *own = ir_iota(b, BASE_I32, &shape, 1);
  ir_value *bound = ADD(ir_broadcast_in_dim(b, tiles, &shape, &IR_DIMS(1, 2)),
                        ir_convert(b, IS(searched, LT, own), BASE_I32));
  ir_value *start = MUL(searched, CUDA_SORT_TILE), *at = start, *flat = ir_flatten(b, tiles);
  for (int left = CUDA_SORT_TILE; left; left /= 2) {
    const int step = (left + 1) / 2;
    ir_value *is_before = IS(ir_take_at(b, flat, ADD(at, step - 1), 0), LT, bound);
    at = ADD(at, MUL(ir_convert(b, is_before, BASE_I32), step));
  }
  ir_value *before = SELECT(IS(searched, EQ, own), ir_iota(b, BASE_I32, &shape, 2), SUB(at, start));
  return ir_reduce(b, IR_ADD, before, &IR_DIMS(0));
}

/* The positions of keys that are less than `limit`, in their stable order. Merging tiles takes two
 * launches at each doubling, and finding their keys' ranks takes one in all. */
static ir_value *order_by_ranks(ir_builder *b, ir_value *keys, int64_t limit) {
  const int64_t count = ir_count(keys), tiles = base_ceil_div(count, CUDA_SORT_TILE);
  keys = ir_pad_axis(b, keys, ir_scalar(b, BASE_I32, (double)limit), 0, 0,
                     tiles * CUDA_SORT_TILE - count);
  keys = ir_split_axis(b, keys, 0, tiles);
  const ir_op *sort = ir_sort_pairs(b, keys, ir_iota(b, BASE_I32, ir_shape(keys), 1), 1, IR_LT);
  ir_value *positions =
      ADD(sort->out[1], MUL(ir_iota(b, BASE_I32, ir_shape(keys), 0), CUDA_SORT_TILE));
  ir_gather_attrs attrs = into_list;
  attrs.unique = attrs.is_proved = true;
  return ir_scatter(b, IR_OPCODE_COUNT, list_of(b, count, 0),
                    ir_flatten(b, ranks_of(b, sort->out[0])), ir_flatten(b, positions), &attrs);
}

static void sort_windows(ir_builder *b, const ir_op *op, listing *l) {
  const int64_t limit = ir_count(op->in[0]), count = ir_count(l->keys);
  const int64_t tiles = base_ceil_div(count, CUDA_SORT_TILE);
  if (limit < INT32_MAX) l->keys = ir_convert(b, l->keys, BASE_I32);
  ir_value *order;
  if (limit < INT32_MAX && tiles >= FEWEST_RANKED && tiles <= MOST_RANKED) {
    order = order_by_ranks(b, l->keys, limit);
    l->keys = ir_take_at(b, l->keys, order, 0);
  } else {
    ir_value *positions = ir_iota(b, count < INT32_MAX ? BASE_I32 : BASE_I64, &IR_DIMS(count), 0);
    const ir_op *sort = ir_sort_pairs(b, l->keys, positions, 0, IR_LT);
    l->keys = sort->out[0];
    order = sort->out[1];
  }
  for (int i = op->out_count; i < op->in_count; i++) l->in[i] = ir_take_at(b, l->in[i], order, 0);
  l->attrs.sorted = l->attrs.is_proved = true;
}

static bool has_long_runs(const ir_op *op) {
  return (overwrites(op) || fuse_reduction_opcode(op) != IR_OPCODE_COUNT) &&
         op->gather->index_map.len &&
         ir_count(op->in[op->in_count - 1]) / LONG_RUN > ir_count(op->in[0]);
}

/* The last update of each run becomes its total, and is the only one that is made. Unless the keys
 * were sorted here, the -1 of a window that does not fit may be anywhere, so the runs are counted.
 */
static void total_runs(ir_builder *b, const ir_op *op, listing *l, bool keys_rise) {
  const ir_opcode combine = fuse_reduction_opcode(op);
  ir_value *none = ir_scalar(b, ir_dtype(l->keys), -1);
  keep_only(b, op, l, IS(l->keys, NE, ir_pad_axis(b, l->keys, none, 0, -1, 1)));
  if (combine == IR_OPCODE_COUNT) return;
  ir_value *runs = ADD(l->keys, 1);
  if (!keys_rise) {
    ir_value *is_first = IS(l->keys, NE, ir_pad_axis(b, l->keys, none, 0, 1, -1));
    runs = ir_scan(b, IR_ADD, ir_convert(b, is_first, BASE_I64), 0);
  }
  l->in[2] = ir_scan_segments(b, combine, l->in[2], runs);
}

/* Extremes of floats */

/* Turns a float's bits into an integer of the same order, and back. */
static ir_value *flip_negatives(ir_builder *b, ir_value *bits) {
  return XOR(bits, SHR(SAR(bits, 8 * base_dtype_bytes(ir_dtype(bits)) - 1), 1));
}

/* A NaN becomes the integer that always wins, which turns back into a NaN. */
static ir_value *as_ordered(ir_builder *b, ir_value *x, ir_opcode extreme) {
  const bool is_wide = ir_dtype(x) == BASE_F64;
  const int64_t most = is_wide ? INT64_MAX : INT32_MAX;
  return SELECT(ir_is_nan(b, x), extreme == IR_MAXIMUM ? most : -most - 1,
                flip_negatives(b, ir_bitcast(b, x, is_wide ? BASE_I64 : BASE_I32)));
}

static bool extreme_by_integers(ir_builder *b, const ir_op *op, ir_value **out) {
  const ir_opcode extreme = fuse_reduction_opcode(op);
  const base_dtype dtype = ir_dtype(op->out[0]);
  if ((extreme != IR_MAXIMUM && extreme != IR_MINIMUM) || !base_is(dtype, BASE_KIND_FLOAT) ||
      !beats_sort(ir_count(op->in[0]), cuda_rival_count(op)))
    return false;
  ir_value *ordered = ir_scatter(b, extreme, as_ordered(b, op->in[0], extreme), op->in[1],
                                 as_ordered(b, op->in[2], extreme), op->gather);
  return (out[0] = ir_bitcast(b, flip_negatives(b, ordered), dtype));
}

/* Choosing a way */

/* Windows that overlap must be written one after another, so their own axes come last. */
static bool order_by_windows(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_gather_attrs attrs = *op->gather;
  const ir_dims others = ir_dims_others(ir_rank(op->in[op->in_count - 1]), &attrs.window_axes);
  const ir_dims order = ir_dims_concat(&others, &attrs.window_axes);
  if (!cuda_windows_may_overlap(op) || cuda_rival_count(op) == 1 || ir_dims_is_identity(&order))
    return false;
  ir_value **in = base_arena_copy(&b->module->arena, op->in, op->in_count, sizeof *in);
  for (int i = op->out_count + 1; i < op->in_count; i++) in[i] = ir_transpose(b, in[i], &order);
  attrs.window_axes = ir_dims_range(others.len, order.len);
  const ir_op *scatter = ir_rebuild(b, op, in, (ir_changes){.attrs = &attrs});
  for (int i = 0; i < op->out_count; i++) out[i] = scatter->out[i];
  return true;
}

static bool share_out_scatter(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  const cuda_scattering way = cuda_scatter_way(op, fast_math);
  const bool by_elements = cuda_windows_may_overlap(op) || op->gather->operand_batch_axes.len;
  const int64_t in_turn =
      cuda_windows_may_overlap(op) ? ir_count(op->in[op->in_count - 1]) : cuda_rival_count(op);
  if (!ir_count(op->in[0]) ||
      (way == CUDA_IN_TURN ? in_turn <= MOST_IN_TURN : way != CUDA_BY_RUNS || !has_long_runs(op)))
    return false;
  if (extreme_by_integers(b, op, out)) return true;
  listing l = (by_elements ? list_elements : list_windows)(b, op);
  ir_value *is_last = overwrites(op) && op->gather->index_map.len
                          ? is_last_of_its_key(b, op, l.keys, by_elements ? 1 : key_spacing(op))
                          : NULL;
  if (is_last) {
    keep_only(b, op, &l, is_last);
  } else {
    const bool sorts = way != CUDA_BY_RUNS || by_elements;
    if (sorts) sort_windows(b, op, &l);
    if (has_long_runs(op)) total_runs(b, op, &l, sorts);
  }
  const ir_op *scatter = ir_rebuild(b, op, l.in, (ir_changes){.attrs = &l.attrs});
  for (int i = 0; i < op->out_count; i++)
    out[i] = ir_reshape(b, scatter->out[i], ir_shape(op->out[i]));
  return true;
}

/* Promises. Threads would race if a program were wrong to call its indices sorted or unique, so a
 * promise counts only if a test finds it true as the program runs. */

/* Whether it is the same in each trip of a loop. Only what the optimiser leaves inside is seen. */
static bool is_steady(const ir_value *x, const ir_op *loop) {
  while (x->op && ir_has_trait(x->op, IR_MOVES) && x->op->in_count == 1) x = x->op->in[0];
  return !ir_is_inside(x, loop);
}

/* The test and its branch take several launches. So does a sort that leaves half the card idle, and
 * one that moves out of its loop takes none. */
static bool is_worth_testing(const cuda_plan *plan, const ir_op *op, const ir_gather_attrs *plain) {
  const ir_op *loop = op->block->owner;
  ir_op unpromised = *op;
  unpromised.gather = plain;
  return cuda_scatter_way(&unpromised, plan->fast_math) == CUDA_IN_TURN && !overwrites(op) &&
         !cuda_windows_may_overlap(op) && ir_count(op->in[0]) &&
         cuda_rival_count(op) > base_max(MOST_IN_TURN, plan->card->threads / 2) &&
         !(loop && loop->code == IR_WHILE && is_steady(op->in[op->out_count], loop));
}

void cuda_drop_idle_promises(const cuda_plan *plan, ir_module *module, ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++)
      cuda_drop_idle_promises(plan, module, op->regions[i]);
    if (op->code != IR_SCATTER || op->gather->is_proved) continue;
    ir_gather_attrs *plain = base_arena_copy(&module->arena, op->gather, 1, sizeof *plain);
    plain->sorted = plain->unique = false;
    if (!is_worth_testing(plan, op, plain)) op->gather = plain;
  }
}

static ir_block *scatter_with(const ir_builder *outer, const ir_op *op,
                              const ir_gather_attrs *attrs) {
  ir_builder b = ir_region_builder(outer);
  const ir_op *scatter = ir_rebuild(&b, op, op->in, (ir_changes){.attrs = attrs});
  for (int i = 0; i < op->out_count; i++) ir_block_add_result(b.module, b.block, scatter->out[i]);
  return b.block;
}

/* All its elements are true if the promise holds. To be seen to rise, the windows that do not fit
 * must come last. */
static ir_value *keeps_promise(ir_builder *b, const ir_op *op) {
  ir_value *keys = window_keys(b, op);
  ir_value *is_last = op->gather->unique ? is_last_of_its_key(b, op, keys, key_spacing(op)) : NULL;
  if (is_last) return OR(is_last, IS(keys, LT, 0));
  keys = ir_bits_of(b, keys);
  ir_value *earlier = ir_slice_axis(b, keys, 0, 0, ir_count(keys) - 1);
  ir_value *later = ir_slice_axis(b, keys, 0, 1, ir_count(keys));
  return op->gather->unique ? OR(IS(earlier, LT, later), IS(CALL(NOT, later), EQ, 0))
                            : IS(earlier, LE, later);
}

static bool test_promise(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_gather_attrs trusted = *op->gather, plain = trusted;
  if (trusted.is_proved || !(trusted.sorted || trusted.unique)) return false;
  trusted.is_proved = true;
  trusted.sorted = !trusted.unique; /* only one of them is tested */
  plain.sorted = plain.unique = false;
  const ir_op *branch = ir_if(b, ir_reduce(b, IR_AND, keeps_promise(b, op), &IR_DIMS(0)),
                              scatter_with(b, op, &trusted), scatter_with(b, op, &plain));
  for (int i = 0; i < op->out_count; i++) out[i] = branch->out[i];
  return true;
}

bool cuda_expand_scatter(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  return test_promise(b, op, out) || order_by_windows(b, op, out) ||
         share_out_scatter(b, op, out, fast_math);
}
