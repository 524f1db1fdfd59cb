/* Loops in which some rows take many more trips than others.
 *
 * A masked loop (transform/mask.h) does the work of all rows until the last one ends, so one long
 * row would slow down a million short ones. Instead the loop stops once the rows that go on fit in
 * a sixteenth of its arrays. They move to a smaller copy of the loop, which does the same in its
 * turn:
 *
 *   500,000 rows    trips 1 to 11
 *    31,250 rows    trip 12
 *     1,954 rows    no trip, since the one row that is left fits in the next
 *       123 rows    trips 13 to 200
 *
 * An array that the loop only indexes stays where it is, so that its row need not fit. */
#include "transform/ragged/map.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "transform/ragged/segments.h"

/* Each copy adds to the time to compile, and below so many rows a trip takes about a microsecond.
 */
enum { SHRINKING = 16, MOST_COPIES = 3, FEWEST_ROWS = 512 };

typedef struct {
  ad_row_scope *scope;
  base_map whole; /* the values that it needs in full */
  /* By the number of a symbol: whether the loop has it, and whether it has arrays of that size. */
  bool *appears, *must_fit;
  int64_t rows, *capacities; /* in the copy */
} survey;

/* What the loop uses */

static bool only_indexes(const survey *s, const ir_op *op) {
  const ir_dims own = ad_row_axes(s->scope, ir_shape(op->in[0]));
  if (own.len != 1 || own.at[0]) return false;
  if (op->code == IR_DYNAMIC_SLICE) return !ad_has_row_axis(s->scope, op->out[0]);
  return op->code == IR_GATHER && !op->gather->operand_batch_axes.len &&
         ir_dims_find(&op->gather->index_map, 0) >= 0 && op->gather->slice_sizes.at[0] == 1;
}

static void note_use(survey *s, ir_value *value, bool is_whole) {
  if (is_whole) base_map_set(&s->whole, value, value);
  for (int k = 0; k < ir_rank(value); k++) {
    const ir_size_parts parts = ir_size_parts_of(ir_dim(value, k));
    for (int i = 0; i < parts.count; i++) {
      const int number = parts.numbers[i];
      s->appears[number] = s->scope->rows.layouts[number].owners;
      s->must_fit[number] |= is_whole && s->appears[number];
    }
  }
}

static void note_uses(survey *s, const ir_op *op, const ir_op *loop) {
  for (int i = 0; i < op->in_count; i++)
    note_use(s, op->in[i],
             i || !(ir_is_length(op) || (only_indexes(s, op) && !ir_is_inside(op->in[0], loop))));
  for (int r = 0; r < op->region_count; r++) {
    IR_FOR_OPS (inner, op->regions[r]) note_uses(s, inner, loop);
    for (int i = 0; i < op->regions[r]->results.len; i++)
      note_use(s, op->regions[r]->results.at[i], true);
  }
}

static int64_t shrunk(const ad_row_scope *scope, int64_t size) {
  return ir_is_symbolic(size) ? ir_count(scope->rows.fraction(scope->b, size, SHRINKING))
                              : base_ceil_div(size, SHRINKING);
}

static ir_value *exceeds(ir_builder *b, ir_value *active, ir_value *lengths, int64_t capacity) {
  return IS(ir_reduce(b, IR_ADD, SELECT(active, lengths, 0), &IR_DIMS(0)), GT, capacity);
}

static ir_value *too_many_to_move(const void *context, ir_builder *b, ir_value *active) {
  const survey *s = context;
  ir_value *too_many = exceeds(b, active, ir_convert(b, active, BASE_I32), s->rows);
  for (int i = 0; i < s->scope->layout_count; i++)
    if (s->must_fit[i])
      too_many =
          OR(too_many, exceeds(b, active, transform_row_lengths(b, s->scope->rows.layouts[i].ends),
                               s->capacities[i]));
  return too_many;
}

/* Moving rows */

typedef struct {
  ad_row_scope *all, few;
  ir_value *chosen;  /* for each of the few, its row among all */
  ir_value *is_used; /* false for those that stand for none */
} move;

static ir_value *counting(ir_builder *b, int64_t size) {
  return ir_iota(b, BASE_I32, &IR_DIMS(size), 0);
}

static void choose_rows(move *m, const survey *s, ir_value *active) {
  ir_builder *b = m->all->b;
  base_arena *arena = m->all->map->arena;
  transform_row_layout left;
  ir_value *places = ad_segment_cut(b, ad_grid_of(m->all, &IR_NO_DIMS)->rows, active, &left);
  m->chosen = ir_take_at(b, places, counting(b, s->rows), 0);
  m->is_used = IS(counting(b, s->rows), LT,
                  ir_broadcast(b, transform_row_total(b, left.ends), &IR_DIMS(s->rows)));
  base_map *maps = BASE_NEW(arena, base_map, 4);
  for (int i = 0; i < 4; i++) maps[i].arena = arena;
  m->few =
      (ad_row_scope){m->all->rows, m->all->layout_count,        b, &maps[0], &maps[1], &maps[2],
                     &maps[3],     .copies = m->all->copies + 1};
  m->few.rows.rows = s->rows;
  m->few.rows.layouts = BASE_NEW(arena, transform_row_layout, m->all->layout_count);
  for (int i = 0; i < m->all->layout_count; i++) {
    if (!s->appears[i]) continue;
    ir_value *lengths = transform_row_lengths(b, m->all->rows.layouts[i].ends);
    m->few.rows.layouts[i] =
        transform_rows_of_lengths(b, SELECT(m->is_used, ir_take_at(b, lengths, m->chosen, 0), 0),
                                  counting(b, s->capacities[i]));
  }
}

static ir_value *starts_of(move *m, const ir_value *one) {
  ir_builder *b = m->all->b;
  ir_value *starts = base_map_get(m->all->starts, one);
  if (!starts) starts = transform_row_starts(b, ad_grid_of_shape(m->all, ir_shape(one))->rows.ends);
  return ir_take_at(b, starts, m->chosen, 0);
}

/* Where the few rows' entries of a value are among those of all, on `axis`; -1 for padding. */
static ir_value *places_of(move *m, const ir_value *one, int *axis) {
  ir_builder *b = m->all->b;
  const ir_dims own = ad_row_axes(m->all, ir_shape(one));
  *axis = (int)own.at[0];
  if (!own.len) return SELECT(m->is_used, m->chosen, -1);
  const transform_row_layout rows = ad_grid_of_shape(&m->few, ir_shape(one))->rows;
  return SELECT(transform_in_rows(b, rows), transform_count_from(b, rows, starts_of(m, one)), -1);
}

static ir_value *moved(move *m, const ir_value *one, ir_value *all) {
  if (!ad_has_row_axis(m->all, one) && !ir_is_batched(all, one)) return all;
  int axis;
  ir_builder *b = m->all->b;
  ir_value *places = places_of(m, one, &axis), *few = ir_take_at(b, all, places, axis);
  return SELECT(ir_broadcast_in_dim(b, IS(places, GE, 0), ir_shape(few), &IR_DIMS(axis)), few, 0);
}

static ir_value *moved_back(move *m, const ir_value *one, ir_value *all, ir_value *few) {
  int axis;
  ir_value *places = places_of(m, one, &axis), *by_axis[BASE_MAX_RANK] = {0};
  by_axis[axis] = places;
  return ir_put(m->all->b, IR_OPCODE_COUNT, all, by_axis, ir_shape(places), axis, few);
}

static void move_captures(move *m, const survey *s, const ir_op *op) {
  const ir_values captures = ir_captures(m->all->map->arena, op);
  for (int i = 0; i < captures.len; i++) {
    ir_value *one = captures.at[i], *all = ir_mapped(m->all->map, one);
    const bool stays = ad_row_axes(m->all, ir_shape(one)).len == 1 && !base_map_get(&s->whole, one);
    if (stays) base_map_set(m->few.starts, one, starts_of(m, one));
    base_map_set(m->few.map, one, stays ? all : moved(m, one, all));
  }
}

ir_value **ad_loop_in_shrinking_copies(const ad_masker *rows, const ir_op *op,
                                       ir_value *const *state) {
  ad_row_scope *scope = rows->context;
  if (scope->copies == MOST_COPIES || rows->lanes < FEWEST_ROWS || !scope->rows.fraction)
    return ad_mask_trips(rows, op, state, NULL, NULL);
  base_arena *arena = scope->map->arena;
  const int count = scope->layout_count;
  survey s = {scope,
              {.arena = arena},
              BASE_NEW(arena, bool, count),
              BASE_NEW(arena, bool, count),
              shrunk(scope, rows->lanes),
              BASE_NEW(arena, int64_t, count)};
  note_uses(&s, op, op);
  for (int i = 0; i < count; i++)
    if (s.appears[i]) s.capacities[i] = shrunk(scope, ir_count(scope->rows.layouts[i].owners));
  ir_value **all = ad_mask_trips(rows, op, state, too_many_to_move, &s);

  move m = {.all = scope};
  choose_rows(&m, &s, all[op->in_count]);
  move_captures(&m, &s, op);
  ir_value **values = ir_new_values(rows->b, op->in_count);
  for (int i = 0; i < op->in_count; i++) values[i] = moved(&m, op->in[i], all[i]);
  const ad_masker fewer = ad_row_masker(&m.few, m.is_used);
  ir_value **few = ad_loop_in_shrinking_copies(&fewer, op, values);
  for (int i = 0; i < op->in_count; i++) values[i] = moved_back(&m, op->in[i], all[i], few[i]);
  return values;
}
