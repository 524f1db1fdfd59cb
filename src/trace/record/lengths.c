/* The symbols of a trace, and the cuts that make new ones: masks, ranges and joins.
 *
 * Each unknown length is a symbol (ir/ir.h), and the trace lists what each one stands for. One that
 * follows from a call's shapes is given: it holds in the whole program. Any other is defined by an
 * op (transform/sizes/cuts.h), and ends with the branch or loop that has the op.
 *
 * Arrays go together freely if their lengths are the same symbol. Otherwise the program checks
 * them, and rows cannot go together at all. So cuts that are always equally long should get the
 * same symbol, and a range is first brought to a normal form:
 *
 *   x[1:] and x[:-1]        both drop 1 value of n
 *   x[1:][1:] and x[1:-1]   both drop 2
 *
 * Cuts by masks get the same symbol if the masks are the same formula of the same values. */
#include "trace/record/lengths.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "trace/record/program.h"
#include "transform/ragged/ragged.h"
#include "transform/sizes/cuts.h"

#include <string.h>

#define FAR TRANSFORM_FAR

/* How many ops deep two masks are compared. A cut such as abs(eta) < 2.4 && pt > 20 is four deep,
 * with its broadcast numbers. The comparison may double with each level, so it must stop early. */
enum { FORMULA_DEPTH = 8 };

/* Symbols */

static trace_sizes *sizes(void) {
  trace_program *program = trace_here.recorder->program;
  if (!program->sizes) program->sizes = BASE_NEW(&program->code->module->arena, trace_sizes, 1);
  return program->sizes;
}

static int64_t symbol_at(int index, bool is_given) {
  const int number = transform_given_symbol(index) + !is_given;
  if (number >= IR_MAX_SYMBOLS)
    TRACE_THROW("arrays are cut in more than %d ways\n  hint: loop with RG_FOR",
                IR_MAX_SYMBOLS / 2);
  return ir_symbol(trace_builder()->module, number);
}

static int64_t add_length(trace_row_length length, bool is_given) {
  trace_recorder *r = trace_here.recorder;
  const int64_t symbol =
      symbol_at(is_given ? sizes()->given.rules.len : r->row_lengths.len, is_given);
  if (is_given) {
    BASE_PUSH(&r->program->code->module->arena, &sizes()->given.rules, length.rule);
  } else {
    BASE_PUSH(&r->arena, &r->row_lengths, length);
    if (!r->maps_rows) sizes()->has_cuts = true;
  }
  return symbol;
}

int64_t trace_new_named_length(void) {
  sizes()->given.named_count++;
  return add_length((trace_row_length){0}, true);
}

int64_t trace_new_row_length(void) { return add_length((trace_row_length){0}, false); }

void trace_adopt_sizes(const trace_sizes *known) {
  for (int i = known->given.named_count; i < known->given.rules.len; i++)
    add_length((trace_row_length){.rule = known->given.rules.at[i]}, true);
}

trace_program *trace_end_with_lengths(trace_arrays results) {
  ir_builder *b = trace_builder();
  trace_arrays all = trace_arrays_new(trace_flatten(results).count * (1 + BASE_MAX_RANK));
  for (all.count = 0; all.count < results.count; all.count++) {
    trace_array *result = results.at[all.count];
    all.at[all.count] = result->step == TRACE_MASK ? trace_traced(trace_read(result)) : result;
  }
  const trace_arrays leaves = trace_flatten(all);
  for (int i = 0; i < leaves.count; i++)
    for (int k = 0; k < leaves.at[i]->rank; k++)
      if (ir_is_symbolic(leaves.at[i]->shape[k]))
        all.at[all.count++] = trace_traced(ir_length(b, leaves.at[i]->shape[k]));
  trace_program *program = trace_end(all);
  trace_sizes *own = program->sizes;
  if (own) own->length_count = all.count - results.count;
  for (int i = 0; own && i < own->given.named_count; i++)
    own->is_costly[i] =
        own->has_close_bound[i] || transform_is_costly(program->code->func->body, i);
  if (own && own->given.room_count) {
    ir_module *module = program->code->module;
    own->counting_uses = BASE_NEW(&module->arena, bool, own->given.room_count);
    own->counting =
        transform_count_needs(module, program->code->func, &own->given, own->counting_uses);
  }
  return program;
}

_Noreturn void trace_refuse_length(void) {
  base_throw(BASE_UNSUPPORTED, trace_here.loc, "it does not apply to %s",
             trace_here.recorder->maps_rows
                 ? "a row of unknown length"
                 : "an axis of unknown length\n  hint: call it outside the function; or leave the "
                   "axis out of RG_VARYING, or fix its length with RG_SIZE or rg_where");
}

void trace_require_fixed(const ir_dims *shape) {
  if (ir_symbolic_axis(shape) >= 0) trace_refuse_length();
}

static bool same_value(const ir_value *x, const ir_value *y, int depth) {
  if (x == y) return true;
  const ir_op *a = x ? x->op : NULL, *b = y ? y->op : NULL;
  if (!a || !b || !depth || a->code != b->code || x->type != y->type ||
      a->in_count != b->in_count ||
      !(ir_has_trait(a, IR_ELEMENTWISE | IR_MOVES) || a->code == IR_CONSTANT) ||
      !ir_attrs_equal(ir_ops[a->code].attrs, a->attrs, b->attrs))
    return false;
  for (int i = 0; i < a->in_count; i++)
    if (!same_value(a->in[i], b->in[i], depth - 1)) return false;
  return true;
}

bool trace_same_value(const ir_value *x, const ir_value *y) {
  return same_value(x, y, FORMULA_DEPTH);
}

static bool is_given(int64_t size) {
  const ir_size_parts parts = ir_size_parts_of(size);
  for (int i = 0; i < parts.count; i++)
    if (parts.numbers[i] % 2) return false;
  return true;
}

static trace_row_length meaning_of(int number) {
  return number % 2 ? trace_here.recorder->row_lengths.at[number / 2]
                    : (trace_row_length){.rule = sizes()->given.rules.at[number / 2]};
}

/* A range such as x[-3:5] shrinks as the axis grows, so no capacity follows from the axis's. */
static int64_t size_for(ir_value *mask, transform_length_rule rule) {
  const bool given = !mask && rule.dropped >= 0 && is_given(rule.whole) && is_given(rule.added);
  const int count = given ? sizes()->given.rules.len : trace_here.recorder->row_lengths.len;
  for (int i = 0; i < count; i++) {
    const trace_row_length known = meaning_of(transform_given_symbol(i) + !given);
    if (trace_same_value(known.mask, mask) && !memcmp(&known.rule, &rule, sizeof rule))
      return symbol_at(i, given);
  }
  return add_length((trace_row_length){mask, .rule = rule}, given);
}

ir_value **trace_built_for(int64_t length) {
  const trace_recorder *r = trace_here.recorder;
  ir_value **built = r->row_lengths.at[ir_symbol_number(length) / 2].built;
  for (const trace_region *open = r->region; *built && open; open = open->outer)
    if (open->builder.block == ir_block_of(*built)) return built;
  *built = NULL;
  return built;
}

/* Rooms */

int64_t trace_new_room(void) {
  trace_recorder *r = trace_here.recorder;
  if (r->maps_rows) return trace_new_row_length();
  sizes()->given.room_count = (int)base_max(sizes()->given.room_count, ++r->next_room);
  return size_for(NULL, (transform_length_rule){.most = r->next_room});
}

/* After each division it is a binomial coefficient again, so all of it is exact. */
static ir_value *choices(ir_builder *b, int64_t size, int64_t shift, int64_t k) {
  ir_value *things = ir_convert(b, ir_convert(b, ir_length(b, size), BASE_I32), BASE_F64);
  things = BINARY(IR_MAXIMUM, ADD(things, shift), 0);
  ir_value *ways = things;
  for (int64_t i = 1; i < k; i++)
    ways = CALL(ROUND_EVEN, MUL(MUL(ways, SUB(things, i)), 1.0 / (double)(i + 1)));
  return ways;
}

int64_t trace_size_of_choices(int64_t size, int64_t shift, int64_t k) {
  return size_for(NULL, (transform_length_rule){size, k, -1, shift, 0});
}

ir_value *trace_zeros_for_choices(int64_t length) {
  trace_recorder *r = trace_here.recorder;
  ir_builder *b = trace_builder();
  const transform_length_rule rule = meaning_of(ir_symbol_number(length)).rule;
  ir_value *count = choices(b, rule.whole, rule.most, rule.added);
  if (r->maps_rows) return transform_room(b, count, length);
  int64_t *room = &r->row_lengths.at[ir_symbol_number(length) / 2].room;
  if (!*room) *room = trace_new_room();
  return ir_take_at(b, transform_room(b, count, *room),
                    transform_first_positions(b, ir_convert(b, count, BASE_I64), *room, 0, length),
                    0);
}

/* Masks */

ir_value *trace_true_positions(ir_value *mask) {
  const int64_t length = size_for(mask, (transform_length_rule){0});
  ir_value **built = trace_built_for(length);
  return *built ? *built : (*built = transform_true_positions(trace_builder(), mask, length));
}

ir_value *trace_positions_in_rows(ir_value *ends, int64_t capacity) {
  ir_builder *b = trace_builder();
  return transform_first_positions(b, ir_convert(b, transform_row_total(b, ends), BASE_I64),
                                   capacity, 0,
                                   size_for(ends, (transform_length_rule){.whole = capacity}));
}

/* Every cut is a gather: a box needs a known size. */
static trace_array *view_of(trace_array *row, int axis, ir_value *indices) {
  trace_array *by_axis[BASE_MAX_RANK] = {0};
  by_axis[axis] = trace_traced_constant(indices);
  return trace_gather(row, by_axis, ir_shape(indices), axis);
}

trace_array *trace_cut_row(trace_array *row, trace_array *mask, int axis) {
  return view_of(row, axis, trace_true_positions(trace_read(mask)));
}

/* Ranges. Here they rise, and their bounds are within FAR of 0. */

static int64_t size_of_range(int64_t whole, int64_t start, int64_t stop, int64_t step) {
  const int64_t back = stop == FAR ? 0 : -stop;
  transform_length_rule own = {whole, 0, start, base_max(stop - start, 0), step};
  if (stop < 0 || stop == FAR) {
    own.dropped = base_max(start, 0) + back;
    own.most = start < 0 ? base_max(-start - back, 0) : FAR;
  }
  if (!own.dropped && own.most == FAR && step == 1) return whole;
  const int number = ir_symbol_number(whole);
  const transform_length_rule outer =
      number < 0 ? (transform_length_rule){0} : meaning_of(number).rule;
  if (outer.step == 1 && outer.dropped >= 0 && own.dropped >= 0) {
    if (outer.most != FAR) own.most = base_min(own.most, base_max(outer.most - own.dropped, 0));
    own.whole = outer.whole;
    own.added = outer.added;
    own.dropped += outer.dropped;
  }
  return size_for(NULL, own);
}

static ir_value *clipped(ir_builder *b, int64_t bound, ir_value *length) {
  if (bound >= 0) return ir_binary(b, IR_MINIMUM, ir_index(b, bound), length);
  return ir_binary(b, IR_MAXIMUM, ir_add(b, length, ir_index(b, bound)), ir_index(b, 0));
}

ir_value *trace_range_indices(ir_builder *b, int64_t length, int64_t start, int64_t stop,
                              int64_t step) {
  const bool falls = step < 0;
  if (falls) {
    start = -1 - start;
    stop = stop == RG_END ? RG_END : -1 - stop;
  }
  start = start <= -FAR ? 0 : base_min(start, FAR);
  stop = base_min(base_max(stop, -FAR), FAR);
  step = base_min(falls ? -step : step, FAR);

  ir_value *whole = ir_length(b, length), *first = clipped(b, start, whole);
  const ir_dims shape = IR_DIMS(size_of_range(length, start, stop, step));
  ir_value *positions;
  if (shape.at[0] == length) {
    positions = ir_counting(b, length);
  } else {
    ir_value *span = ir_subtract(b, clipped(b, stop, whole), first);
    span = ir_add(b, ir_binary(b, IR_MAXIMUM, span, ir_index(b, 0)), ir_index(b, step - 1));
    positions = transform_first_positions(b, DIV(span, step), length, 0, shape.at[0]);
  }
  /* An axis that ends before `start` gives an empty range. */
  if (!falls && start >= 0) first = ir_index(b, start);
  if (falls) first = ir_subtract(b, ir_subtract(b, whole, ir_index(b, 1)), first);
  ir_value *stride = ir_broadcast(b, ir_index(b, falls ? -step : step), &shape);
  return ir_add(b, ir_broadcast(b, first, &shape), ir_multiply(b, positions, stride));
}

trace_array *trace_range_view(trace_array *x, int axis, int64_t start, int64_t stop, int64_t step) {
  if (start == 0 && stop == RG_END && step == 1) return x;
  x = view_of(x, axis, trace_range_indices(trace_builder(), x->shape[axis], start, stop, step));
  x->is_range = !trace_here.recorder->maps_rows;
  return x;
}

trace_array *trace_in_groups(trace_array *x, int64_t group) {
  ir_builder *b = trace_builder();
  ir_value *count = ir_length(b, x->count);
  trace_check(IS(BINARY(IR_REMAINDER, count, group), NE, 0), count,
              "cannot view {} elements in that shape\n  hint: they must be a multiple of %" PRId64,
              group);
  const int64_t groups = ir_count(trace_range_indices(b, x->count, 0, RG_END, group));
  x = view_of(trace_reshape(x, &IR_DIMS(x->count)), 0,
              ir_counting(b, ir_size_product(groups, group)));
  x->is_range = true;
  return x;
}

/* Joins */

static ir_value *join(ir_builder *b, ir_value *x, ir_value *y, int axis) {
  const int64_t first = ir_dim(x, axis), second = ir_dim(y, axis);
  if (!first || !second) return first ? x : y;
  if (!ir_is_symbolic(first) && !ir_is_symbolic(second))
    return ir_concatenate(b, 2, (ir_value *[]){x, y}, axis);
  const int64_t size = size_for(NULL, transform_sum_rule(first, second, 0));
  ir_value *positions =
      transform_first_positions(b, ADD(ir_length(b, first), second), first, second, size);
  return ir_join_at(b, x, y, positions, axis);
}

ir_value *trace_concatenate(ir_builder *b, int count, ir_value *const *parts, int axis) {
  int64_t longest = 0;
  for (int i = 0; i < count; i++) longest = base_max(longest, ir_dim(parts[i], axis));
  if (!ir_is_symbolic(longest)) return ir_concatenate(b, count, parts, axis);
  ir_value *joined = parts[0];
  for (int i = 1; i < count; i++) joined = join(b, joined, parts[i], axis);
  return joined;
}

static int64_t symbol_for_sum(void *unused, int64_t whole, int64_t added, int64_t dropped) {
  (void)unused;
  if (trace_here.recorder->maps_rows || !is_given(whole) || !is_given(added)) return 0;
  return size_for(NULL, transform_sum_rule(whole, added, dropped));
}

const lower_new_sizes trace_new_sizes = {.symbol_for = symbol_for_sum};

/* Sizes that agree only when the program runs */

bool trace_may_agree(int64_t a, int64_t b) {
  const trace_recorder *r = trace_here.recorder;
  if (!r || a == b) return false;
  if (a == IR_DYNAMIC) return true;
  return r->maps_rows ? ir_is_symbolic(a) && ir_is_symbolic(b)
                      : ir_is_symbolic(a) || ir_is_symbolic(b);
}

void trace_require_not_one(int64_t size) {
  if (!ir_is_symbolic(size) || trace_here.recorder->maps_rows) return;
  ir_builder *b = trace_builder();
  sizes()->compares = true;
  trace_check(IS(ir_length(b, size), EQ, 1), NULL,
              "an axis of unknown length has 1 element, and so would be removed\n"
              "  hint: name the axes with RG_AXIS or RG_AXES");
}

ir_value *trace_agreeing(ir_builder *b, ir_value *x, const ir_dims *shape) {
  const bool in_row = trace_here.recorder->maps_rows;
  for (int back = 1; back <= base_min(ir_rank(x), shape->len); back++) {
    const int axis = ir_rank(x) - back;
    const int64_t own = ir_dim(x, axis), wanted = shape->at[shape->len - back];
    if (own == 1 || !trace_may_agree(own, wanted)) continue;
    if (!in_row) sizes()->compares = true;
    ir_value *length = ir_length(b, own);
    trace_check(IS(length, NE, wanted), length,
                "%s has {} elements, and the one that it goes with has another number\n  hint: %s",
                in_row ? "a row" : "an axis",
                in_row
                    ? "for all pairs of two rows, use rg_cartesian"
                    : "of the axes of unknown length, only one that RG_VARYING names broadcasts");
    x = ir_take_at(b, x, ir_counting(b, wanted), axis);
  }
  return x;
}
