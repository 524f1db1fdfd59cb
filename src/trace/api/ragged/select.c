/* Choosing rows of a ragged array, and joining those of several.
 *
 * Both are trivial while a row is only a start and a length, which may lie anywhere. The rows are
 * then packed end to end, one level after another. */
#include "trace/api/ragged/ragged.h"

#include "ir/toolkit/formula.h"
#include "trace/api/index.h"
#include "trace/record/lengths.h"
#include "transform/sizes/cuts.h"

/* The rows of one level, among what the next level has. */
typedef struct {
  ir_value *starts, *lengths;
  ir_value *like; /* a vector with a capacity that holds them, or NULL if they need a room */
} loose_rows;

static loose_rows loosened(ir_builder *b, transform_row_layout level) {
  return (loose_rows){transform_row_starts(b, level.ends), transform_row_lengths(b, level.ends),
                      level.owners};
}

/* `chosen` is NULL, or the outermost rows to take. */
static trace_array *packed(ir_value *values, int depth, const loose_rows *levels,
                           ir_value *chosen) {
  ir_builder *b = trace_builder();
  transform_ragged result = {.depth = depth};
  for (int level = 0; level < depth; level++) {
    loose_rows own = levels[level];
    if (chosen) own.starts = ir_take_at(b, own.starts, chosen, 0);
    if (chosen) own.lengths = ir_take_at(b, own.lengths, chosen, 0);
    if (level) own.lengths = SELECT(transform_in_rows(b, result.levels[level - 1]), own.lengths, 0);
    if (!own.like)
      own.like =
          transform_room(b, ir_reduce(b, IR_ADD, ir_convert(b, own.lengths, BASE_F64), &IR_DIMS(0)),
                         trace_new_room());
    result.levels[level] = transform_rows_of_lengths(b, own.lengths, own.like);
    chosen = transform_count_from(b, result.levels[level], own.starts);
  }
  result.values =
      transform_sealed(b, ir_take_at(b, values, chosen, 0), result.levels[depth - 1], 0);
  return trace_traced_ragged(&result);
}

/* Joining */

trace_array *trace_join_rows(trace_arrays parts, ir_value *values) {
  ir_builder *b = trace_builder();
  const int depth = trace_depth(parts.at[0]);
  loose_rows levels[BASE_MAX_RANK];
  for (int level = 0; level < depth; level++) {
    ir_value **starts = ir_new_values(b, 3 * parts.count), **lengths = starts + parts.count,
             **likes = lengths + parts.count, *before = ir_scalar(b, BASE_I32, 0);
    for (int i = 0; i < parts.count; i++) {
      const loose_rows own = loosened(b, trace_read_ragged(parts.at[i]).levels[level]);
      starts[i] = ADD(own.starts, ir_broadcast(b, before, ir_shape(own.starts)));
      lengths[i] = own.lengths;
      before = ADD(before, ir_count(likes[i] = own.like));
    }
    levels[level] = (loose_rows){trace_concatenate(b, parts.count, starts, 0),
                                 trace_concatenate(b, parts.count, lengths, 0),
                                 trace_concatenate(b, parts.count, likes, 0)};
    const int64_t capacity = ir_count(levels[level].like);
    if (capacity > INT32_MAX && !ir_is_symbolic(capacity)) TRACE_THROW(TRANSFORM_TOO_MANY);
  }
  return packed(values, depth, levels, NULL);
}

/* Choosing */

/* The arguments are the array and the numbers of its rows. `context` says whether none repeats. */
static trace_arrays take_rows(const void *context, trace_arrays args) {
  ir_builder *b = trace_builder();
  const transform_ragged x = trace_read_ragged(args.at[0]);
  loose_rows levels[BASE_MAX_RANK];
  for (int level = 0; level < x.depth; level++) {
    levels[level] = loosened(b, x.levels[level]);
    if (!*(const bool *)context) levels[level].like = NULL;
  }
  const trace_arrays result = trace_arrays_new(1);
  result.at[0] = packed(x.values, x.depth, levels, ir_flatten(b, trace_read(args.at[1])));
  return result;
}

static trace_array *row_numbers(int64_t rows) {
  if (trace_here.recorder)
    return trace_traced(ir_iota(trace_builder(), BASE_I32, &IR_DIMS(rows), 0));
  trace_array *numbers = trace_array_new(BASE_I32, &IR_DIMS(rows));
  int32_t *number = (int32_t *)trace_host_data(numbers);
  for (int32_t i = 0; i < rows; i++) number[i] = i;
  return numbers;
}

static trace_array *concrete_row(trace_array *x, int64_t index) {
  const int32_t *ends = trace_dense(trace_ends(x, 0));
  index = trace_checked_integer(index, trace_row_count(x), 1, true);
  return trace_rows(x, index ? ends[index - 1] : 0, ends[index]);
}

/* Applies one index, which is `array` if that is not NULL. An integer takes a level away.
 *
 * Rows that a mask or a range picks fit in the capacity at hand, and a trace keeps that, since to
 * count them it would have to compute the mask twice. */
static trace_array *chosen_rows(trace_array *x, trace_array *array, const rg_arg *index) {
  if (!array && !trace_here.recorder && trace_depth(x) == 1 && index->kind == RG_KIND_INT &&
      !index->tag)
    return concrete_row(x, trace_integer(*index, "an index"));
  trace_array *numbers =
      trace_index(row_numbers(trace_row_count(x)), array, (trace_args){!array, index});
  if (numbers->rank > 1)
    TRACE_THROW("rows are chosen by an integer, a range, a mask or a vector of indices\n"
                "  hint: to pick from each row, use rg_take with RG_AXIS(1)");
  const bool fit = trace_here.recorder && numbers->rank && (!array || array->dtype == BASE_BOOL);
  trace_array *args[] = {x, trace_copy(numbers)};
  x = trace_fn_call(trace_fn_of_body(take_rows, &fit), (trace_arrays){2, args}).at[0];
  return numbers->rank ? x : trace_without_level(x);
}

/* The arguments are a row, and perhaps its first index. */
static trace_arrays index_row(const void *rest, trace_arrays args) {
  const trace_arrays result = trace_arrays_new(1);
  result.at[0] = trace_index(args.at[0], args.count > 1 ? args.at[1] : NULL, *(trace_args *)rest);
  return result;
}

static bool takes_all(const rg_arg *index) {
  const int64_t *range = index->value.integers;
  return index->tag && trace_names_tag("RG_RANGE", index->tag) && range[0] == 0 &&
         range[1] == RG_END && range[2] == 1;
}

/* As with plain arrays, arrays of indices go together. So one that follows those of the rows has an
 * index for each chosen row. It is taken off the list, and is NULL if there is none. */
static trace_array *paired_indices(trace_args *indices) {
  trace_array *paired = NULL;
  for (int i = 0; i < indices->count; i++) {
    if (indices->at[i].tag || indices->at[i].kind != RG_KIND_HANDLE) continue;
    trace_array *array = trace_array_arg(indices->at[i]);
    if (array->rank && (i || array->rank > 1 || array->dtype == BASE_BOOL))
      TRACE_THROW("after an array that chooses rows, only the next index can be an array, and it "
                  "must be a vector of integers\n  hint: choose the rows by an rg_at of their own");
    if (array->rank) paired = array;
  }
  if (paired) *indices = (trace_args){indices->count - 1, indices->at + 1};
  return paired;
}

trace_array *trace_index_ragged(trace_array *x, trace_array *first, trace_args indices) {
  const rg_arg *index = first || !indices.count ? NULL : indices.at;
  if (index) indices = (trace_args){indices.count - 1, indices.at + 1};
  if (index && index->kind == RG_KIND_HANDLE && !index->tag) first = trace_any_array_arg(*index);
  if (index && index->tag && !trace_names_tag("RG_RANGE RG_SLICE", index->tag))
    TRACE_THROW("%s cannot be the first index of a ragged array", index->tag);
  const bool is_in_rows = first && first->partition;
  trace_array *columns[] = {x, is_in_rows ? first : NULL};
  if (first && !is_in_rows && first->rank) columns[1] = paired_indices(&indices);
  if (!is_in_rows && (first || (index && !takes_all(index))))
    columns[0] = chosen_rows(x, first, index);
  if (trace_depth(columns[0]) < trace_depth(x)) {
    x = trace_index(columns[0], NULL, indices);
  } else if (columns[1] || indices.count || columns[0] == x) {
    x = trace_map_rows(trace_fn_of_body(index_row, &indices),
                       (trace_arrays){columns[1] ? 2 : 1, columns})
            .at[0];
  } else {
    x = columns[0];
  }
  x->read_only |= !x->partition; /* it is no view, so a write to it would be lost */
  return x;
}
