/* The program generator's branches and loops, unrolled ones too. */
#include "support/generator.h"

enum { MAX_DEPTH = 2, CARRIED = 4 };

/* The generator for a new region, whose pool is a copy. */
static gen enter(gen *g, ir_builder *region) {
  gen inner = *g;
  inner.b = region;
  inner.state = test_random(&g->state);
  inner.depth++;
  inner.pool.capacity = inner.pool.len;
  return inner;
}

static void offer(gen *g, ir_value *v) { BASE_PUSH(&g->b->module->arena, &g->pool, v); }

/* A value of x's type that takes in the last value of the pool, if it can. */
static ir_value *result_like(gen *g, ir_value *x) {
  ir_value *last = g->pool.at[g->pool.len - 1];
  if (last->type == x->type) return last;
  if (ir_count(last) == 0 || gen_one_in(g, 5)) return gen_like(g, x);
  last = ir_reshape(g->b, last, &IR_DIMS(ir_count(last)));
  int at = gen_below(g, ir_count(last));
  last = ir_reshape(g->b, ir_slice_axis(g->b, last, 0, at, at + 1), &IR_NO_DIMS);
  last = gen_tamed(g, ir_convert(g->b, last, ir_dtype(x)));
  return gen_tamed(
      g, ir_binary(g->b, gen_binary_opcode(g, x), x, ir_broadcast(g->b, last, ir_shape(x))));
}

ir_value *gen_branch(gen *g, ir_value *x) {
  if (g->depth == MAX_DEPTH) return NULL;
  bool is_if = gen_one_in(g, 2);
  int count = is_if ? 2 : 1 + gen_below(g, 3);
  ir_value *index = gen_value(g, is_if ? BASE_BOOL : BASE_I32, &IR_NO_DIMS),
           *other = gen_like(g, x);
  ir_block *regions[3];
  for (int i = 0; i < count; i++) {
    ir_builder region = ir_region_builder(g->b);
    gen inner = enter(g, &region);
    gen_steps(&inner, gen_below(g, 3));
    ir_block_add_result(region.module, region.block, result_like(&inner, x));
    ir_block_add_result(region.module, region.block,
                        gen_one_in(g, 2) ? other : gen_like(&inner, x));
    regions[i] = region.block;
  }
  return ir_build(g->b, &(ir_spec){is_if ? IR_IF : IR_CASE, 1, 2, count, .in = &index,
                                   .regions = regions})
      ->out[0];
}

/* A loop being built. The first carried value counts. */
typedef struct {
  ir_value *initial[CARRIED], *args[CARRIED], *next[CARRIED];
  ir_builder condition, body;
} loop;

static void open_loop(gen *g, loop *l, ir_direction direction, ir_value *bound, int step) {
  l->condition = ir_region_builder(g->b);
  l->body = ir_region_builder(g->b);
  for (int i = 0; i < CARRIED; i++) {
    ir_block_add_arg(g->b->module, l->condition.block, l->initial[i]->type);
    l->next[i] = l->args[i] = ir_block_add_arg(g->b->module, l->body.block, l->initial[i]->type);
  }
  ir_value *goes_on = ir_compare(&l->condition, direction, l->condition.block->args.at[0], bound);
  ir_block_add_result(g->b->module, l->condition.block, goes_on);
  l->next[0] = ir_add(&l->body, l->args[0], ir_full_like(&l->body, l->args[0], step));
}

static ir_value *close_loop(gen *g, loop *l) {
  for (int i = 0; i < CARRIED; i++) ir_block_add_result(g->b->module, l->body.block, l->next[i]);
  return ir_while(g->b, CARRIED, l->initial, l->condition.block, l->body.block)->out[1];
}

ir_value *gen_loop(gen *g, ir_value *x) {
  if (g->depth == MAX_DEPTH) return NULL;
  int start = gen_below(g, 5) - 2, step = GEN_CHOICE(g, int, 1, 1, 2, -1, -3),
      trips = gen_below(g, 5);
  ir_direction direction = gen_one_in(g, 5) ? IR_NE : (step > 0 ? IR_LT : IR_GT) + gen_below(g, 2);
  ir_value *bound =
      ir_scalar(g->b, BASE_I32, start + trips * step - (direction != IR_NE && gen_one_in(g, 2)));
  if (direction != IR_NE && gen_one_in(g, 4))
    bound = ir_binary(g->b, step > 0 ? IR_MINIMUM : IR_MAXIMUM,
                      gen_argument(g, BASE_I32, &IR_NO_DIMS), bound);
  ir_value *first = ir_scalar(g->b, BASE_I32, start);
  loop l = {.initial = {first, x, gen_one_in(g, 3) ? x : gen_like(g, x), first}};
  open_loop(g, &l, direction, bound, step);
  gen inner = enter(g, &l.body);
  l.next[3] = ir_add(&l.body, l.args[3], ir_full_like(&l.body, first, gen_one_in(g, 2) ? step : 1));
  for (int i = 0; i < CARRIED; i++) offer(&inner, l.args[i]);
  offer(&inner, l.args[gen_below(g, 3)]);
  gen_steps(&inner, 1 + gen_below(g, 4));
  l.next[1] = result_like(&inner, l.args[1]);
  l.next[2] = GEN_CHOICE(g, ir_value *, l.args[2], l.args[2], l.args[1], l.next[1], x);
  return close_loop(g, &l);
}

/* A loop over the rows of x, which mostly writes each result to a row of its own. */
ir_value *gen_map(gen *g, ir_value *x) {
  if (g->depth == MAX_DEPTH || ir_rank(x) == 0 || ir_count(x) == 0 || ir_dim(x, 0) > 8) return NULL;
  ir_value *zero = ir_scalar(g->b, BASE_I32, 0), *starts[GEN_MAX_RANK] = {zero, zero, zero, zero};
  int rows = (int)ir_dim(x, 0);
  loop l = {.initial = {zero, gen_like(g, x), zero, zero}};
  open_loop(g, &l, IR_LT, ir_scalar(g->b, BASE_I32, rows + GEN_CHOICE(g, int, 0, 0, 0, 1, -1)), 1);
  gen inner = enter(g, &l.body);
  ir_dims row = *ir_shape(x);
  row.at[0] = 1 + (rows > 1 && gen_one_in(g, 10));
  starts[0] = gen_one_in(g, 3)
                  ? ir_subtract(&l.body, ir_full_like(&l.body, zero, rows - 1), l.args[0])
                  : l.args[0];
  ir_value *read = ir_dynamic_slice(&l.body, gen_one_in(g, 3) ? l.args[1] : x, starts, &row);
  offer(&inner, read);
  gen_steps(&inner, gen_below(g, 4));
  if (gen_one_in(g, 4)) starts[0] = l.args[0];
  l.next[1] = ir_dynamic_update_slice(&l.body, l.args[1], result_like(&inner, read), starts);
  return close_loop(g, &l);
}

/* The index of the i-th element that an unrolled loop visits. */
typedef struct {
  ir_value *table; /* of run-time indices, or NULL */
  int start, step;
} walk;

static walk random_walk(gen *g, int count) {
  int step = GEN_CHOICE(g, int, 1, 1, 1, -1, 2, 7);
  return (walk){gen_one_in(g, 4) ? gen_argument(g, BASE_I32, &IR_DIMS(count)) : NULL,
                step < 0 ? count - 1 : gen_below(g, 2), step};
}

static void visit(gen *g, const walk *w, int i, const ir_value *x, ir_value **starts) {
  int64_t offset = (w->start + i * w->step) % ir_count(x);
  for (int axis = ir_rank(x) - 1; axis >= 0; offset /= ir_dim(x, axis--))
    starts[axis] = w->table && axis == 0
                       ? ir_reshape(g->b, ir_slice_axis(g->b, w->table, 0, i, i + 1), &IR_NO_DIMS)
                       : ir_scalar(g->b, BASE_I32, (double)(offset % ir_dim(x, axis)));
}

static ir_value *write_element(gen *g, ir_value *x, ir_value *element, ir_value **starts,
                               int style) {
  ir_dims ones = ir_dims_filled(ir_rank(x), 1), all = ir_dims_range(0, ir_rank(x));
  if (style < 3) return ir_dynamic_update_slice(g->b, x, ir_reshape(g->b, element, &ones), starts);
  for (int axis = 0; axis < ones.len; axis++)
    starts[axis] = ir_reshape(g->b, starts[axis], &IR_DIMS(1));
  ir_gather_attrs attrs = {.collapsed_axes = all, .index_map = all};
  ir_opcode combine = style == 4 && gen_may_sum(g, x) ? IR_ADD : IR_OPCODE_COUNT;
  return ir_scatter(g->b, combine, x, ir_concatenate(g->b, ones.len, starts, 0), element, &attrs);
}

/* A C loop over single elements: out[i] = f(x[j], …), or total += f(x[j], …). */
ir_value *gen_elements(gen *g, ir_value *x) {
  if (ir_rank(x) == 0 || ir_count(x) < 6 || gen_one_in(g, 2)) return NULL;
  int count = 6 + gen_below(g, 13), style = gen_below(g, 6), operand = gen_below(g, 4);
  walk from = random_walk(g, count), to = gen_one_in(g, 2) ? from : random_walk(g, count);
  bool in_place = style < 5 && !base_is(ir_dtype(x), BASE_KIND_INEXACT) && gen_one_in(g, 2);
  ir_opcode code = gen_binary_opcode(g, x);
  ir_value *out = in_place ? x : gen_like(g, x), *other = gen_value(g, ir_dtype(x), &IR_NO_DIMS),
           *total = other;
  ir_value *starts[GEN_MAX_RANK];
  ir_dims ones = ir_dims_filled(ir_rank(x), 1);
  for (int i = 0; i < count; i++) {
    visit(g, &from, i, x, starts);
    ir_value *read =
        ir_reshape(g->b, ir_dynamic_slice(g->b, in_place ? out : x, starts, &ones), &IR_NO_DIMS);
    ir_value *element = operand == 0 ? read : ir_binary(g->b, code, read, other);
    if (operand == 2) other = read;
    if (operand == 3 && i + 1 < count) other = gen_splat(g, ir_dtype(x), &IR_NO_DIMS);
    if (style == 5 && gen_may_sum(g, x)) {
      total = ir_add(g->b, total, element);
      continue;
    }
    visit(g, &to, i, x, starts);
    out = write_element(g, out, element, starts, style);
  }
  return style == 5 && gen_may_sum(g, x) ? total : out;
}
