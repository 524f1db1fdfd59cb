/* Making ragged arrays, and mapping functions over their rows. */
#include "transform/ragged/ragged.h"
#include "ir/toolkit/batch.h"
#include "trace/api/op.h"
#include "trace/api/transforms/nest.h"
#include "trace/record/lengths.h"
#include "transform/sizes/pad.h"

#include <string.h>

/* Making them */

#define BAD_OFFSETS "the offsets must rise from 0 to %" PRId64 ", the number of values"

static trace_array *padded_copy(trace_array *values) {
  ir_dims shape = trace_shape(values);
  shape.at[0] = transform_capacity(shape.at[0], false);
  trace_array *padded = trace_array_new(values->dtype, &shape);
  memset(trace_host_data(padded) + trace_bytes(values), 0,
         trace_bytes(padded) - trace_bytes(values));
  trace_assign(trace_rows(padded, 0, values->shape[0]), values, TRACE_COPY);
  return padded;
}

static trace_array *concrete_ragged(trace_array *values, trace_array *given) {
  const int64_t rows = given->count - 1, count = values->shape[0];
  trace_array *padded = padded_copy(values),
              *offsets = trace_array_new(BASE_I64, &IR_DIMS(rows + 1));
  trace_array *owners = trace_array_new(BASE_I32, &IR_DIMS(padded->shape[0]));
  trace_assign(offsets, given, TRACE_COPY);
  const int64_t *starts = trace_dense(offsets);
  int32_t *owner = (int32_t *)trace_host_data(owners);
  for (int64_t row = 0; row <= rows; row++) {
    const int64_t end = row < rows ? starts[row + 1] : owners->count;
    if (starts[0] != 0 || starts[rows] != count || end < starts[row] || (row < rows && end > count))
      TRACE_THROW(BAD_OFFSETS, count);
    for (int64_t i = starts[row]; i < end; i++) owner[i] = (int32_t)row;
  }
  trace_make_ragged(padded, offsets, owners);
  return padded;
}

static trace_array *traced_ragged(trace_array *values, trace_array *given) {
  const int64_t rows = given->count - 1, count = values->shape[0];
  ir_builder *b = trace_builder();
  ir_value *offsets = ir_convert(b, trace_read(given), BASE_I64);
  ir_value *ends[] = {ir_slice_axis(b, offsets, 0, 0, 1),
                      ir_slice_axis(b, offsets, 0, rows, rows + 1)};
  ir_value *due = ir_constant(b, BASE_I64, &IR_DIMS(2), (int64_t[]){0, count});
  trace_check(ir_compare(b, IR_NE, ir_concatenate(b, 2, ends, 0), due), NULL, BAD_OFFSETS, count);
  trace_check(ir_compare(b, IR_GT, ir_slice_axis(b, offsets, 0, 0, rows),
                         ir_slice_axis(b, offsets, 0, 1, rows + 1)),
              NULL, BAD_OFFSETS, count);
  trace_array *ragged = trace_copy(values);
  trace_make_ragged(ragged, trace_traced_constant(offsets),
                    trace_traced_constant(transform_owners(b, offsets, count)));
  ragged->owners->has_no_padding = true;
  return ragged;
}

static void *make_ragged(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  trace_array *values = trace_array_arg(c->args.at[0]), *offsets = trace_array_arg(c->args.at[1]);
  if (!values->rank || values->count < 0 || ir_is_symbolic(values->shape[0]))
    TRACE_THROW("the values are %s, and need a first axis of a known size",
                trace_array_str(values));
  if (offsets->rank != 1 || offsets->count < 1 || offsets->count > INT32_MAX ||
      !base_is(offsets->dtype, BASE_KIND_INTEGER))
    TRACE_THROW(
        "the offsets are %s, and must be a vector of integers, one more than there are rows",
        trace_array_str(offsets));
  return trace_here.recorder ? traced_ragged(values, offsets) : concrete_ragged(values, offsets);
}

rg_array(rg_ragged)(rg_array values, rg_array offsets, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, make_ragged, .args = TRACE_ARGS(values, offsets),
                    .tags = {count, tags});
}

/* Their parts */

static trace_array *ragged_of_call(const trace_call *c) {
  trace_array *ragged = trace_any_array_arg(c->args.at[0]);
  if (!ragged->offsets) TRACE_THROW("%s is not ragged", trace_array_str(ragged));
  return ragged;
}

static void *values_of(const trace_call *c) {
  trace_array *ragged = ragged_of_call(c);
  if (ragged->owners->has_no_padding) return trace_rows(ragged, 0, ragged->shape[0]);
  if (ragged->offsets->trace)
    TRACE_THROW("the number of values is not known in this trace\n"
                "  hint: reduce the rows with rg_map_rows, or return the ragged array");
  return trace_rows(ragged, 0,
                    ((const int64_t *)trace_dense(ragged->offsets))[ragged->offsets->count - 1]);
}

rg_array(rg_ragged_values)(rg_array ragged) {
  return TRACE_MAKE(rg_array, values_of, .args = TRACE_ARGS(ragged));
}

static void *offsets_of(const trace_call *c) { return trace_copy(ragged_of_call(c)->offsets); }

rg_array(rg_ragged_offsets)(rg_array ragged) {
  return TRACE_MAKE(rg_array, offsets_of, .args = TRACE_ARGS(ragged));
}

static void *length_of(const trace_call *c) {
  trace_array *x = trace_any_array_arg(c->args.at[0]);
  if (!x->rank) TRACE_THROW("%s has no length", trace_array_str(x));
  const int64_t size = x->offsets ? x->offsets->count - 1 : trace_size_of(x, 0);
  if (!ir_is_symbolic(size)) return trace_scalar_array(RG_A_(size), BASE_I64);
  trace_array *length = trace_traced(ir_length(trace_builder(), size));
  length->weak = true;
  return length;
}

rg_array(rg_length)(rg_array x) { return TRACE_MAKE(rg_array, length_of, .args = TRACE_ARGS(x)); }

/* Mapping */

static int64_t row_count(trace_arrays columns) {
  if (!columns.count) TRACE_THROW("no column is given");
  int64_t rows = -1;
  for (int i = 0; i < columns.count; i++) {
    const trace_array *column = columns.at[i];
    if (!column->rank)
      TRACE_THROW("column %d is %s, which has no rows", i, trace_array_str(column));
    const int64_t own = column->offsets ? column->offsets->count - 1 : column->shape[0];
    if (i && own != rows)
      TRACE_THROW("column 0 has %s rows, and column %d has %s", ir_size_str(rows).at, i,
                  ir_size_str(own).at);
    rows = own;
  }
  return rows;
}

/* The column's values, laid out as those of the first ragged one. */
static ir_value *values_like(trace_array *column, int index, transform_row_layout layout) {
  ir_builder *b = trace_builder();
  ir_value *values = trace_read(column), *offsets = trace_read(column->offsets);
  if (offsets != layout.offsets)
    trace_check(ir_compare(b, IR_NE, offsets, layout.offsets), NULL,
                "column %d has other offsets than the ragged columns before it", index);
  const int64_t spare = ir_count(layout.owners) - column->shape[0];
  return ir_pad_axis(b, values, ir_scalar(b, column->dtype, 0), 0, 0, spare);
}

typedef struct {
  int64_t rows, length;
  const trace_array *first;    /* of the ragged columns */
  transform_row_layout layout; /* of that one */
  ir_value **args;
} mapping;

static trace_nest trace_one_row(trace_fn *inner, trace_arrays columns, mapping *m) {
  trace_arrays plain = trace_arrays_new(columns.count);
  for (int i = 0; i < columns.count; i++) {
    trace_array *column = columns.at[i];
    if (column->offsets && !m->first) {
      m->first = column;
      m->layout = (transform_row_layout){trace_read(column->offsets), trace_read(column->owners)};
    }
    m->args[i] = column->offsets ? values_like(column, i, m->layout) : trace_read(column);
    plain.at[i] = trace_traced_constant(m->args[i]);
  }
  m->args[columns.count] = ir_iota(trace_builder(), BASE_U64, &IR_DIMS(m->rows), 0);
  trace_nest nest = trace_nest_open(plain);
  for (int i = 0; i < columns.count; i++) {
    ir_dims shape = trace_shape(columns.at[i]);
    ir_dims_remove(&shape, 0);
    if (columns.at[i]->offsets) ir_dims_insert(&shape, 0, m->length);
    trace_nest_argument(&nest, i,
                        ir_tensor_type(trace_builder()->module, columns.at[i]->dtype, &shape));
  }
  trace_nest_call_lanes(&nest, inner, m->rows);
  return nest;
}

static void attach_rows(const mapping *m, trace_array *result, int64_t length,
                        const transform_row_layout *layouts) {
  const transform_row_layout layout = layouts[ir_symbol_number(length)];
  if (length == m->length) {
    trace_make_ragged(result, m->first->offsets, m->first->owners);
  } else {
    trace_make_ragged(result, trace_traced_constant(layout.offsets),
                      trace_traced_constant(layout.owners));
  }
}

static trace_arrays apply(trace_fn *fn, trace_arrays columns) {
  ir_builder *b = trace_builder();
  const int outer_lengths = trace_here.recorder->row_lengths.len;
  const bool was_mapping = trace_here.recorder->maps_rows;
  trace_here.recorder->maps_rows = true;
  mapping m = {row_count(columns), trace_new_row_length(),
               .args = ir_new_values(b, columns.count + 1)};
  const trace_nest nest = trace_one_row(fn->inner, columns, &m);
  trace_here.recorder->row_lengths.len = outer_lengths;
  trace_here.recorder->maps_rows = was_mapping;

  transform_row_layout *layouts =
      BASE_NEW(&trace_here.recorder->arena, transform_row_layout, b->module->symbol_count);
  layouts[ir_symbol_number(m.length)] = m.layout;
  ir_value *const *of_one = nest.block->results.at;
  bool *varies = TRACE_SCRATCH(bool, nest.block->results.len);
  ir_value **values = transform_map_rows(b, nest.block, m.args, m.rows, layouts, varies);

  const int count = nest.results.count;
  for (int i = 0; i < count; i++) {
    trace_refuse_ragged(nest.results.at[i]);
    if (ir_symbolic_axis(ir_shape(of_one[i])) > 0)
      TRACE_THROW("result %d is %s\n  hint: put the row's axis first", i,
                  trace_array_str(nest.results.at[i]));
    if (!varies[i]) values[i] = ir_batched(&(ir_batcher){b, m.rows}, values[i], of_one[i]);
  }
  for (int i = count; i < count + nest.change_count; i++)
    values[i] = trace_shared_by_lanes(values[i], varies[i], nest.changes[i - count].variable);
  const trace_arrays results = trace_nest_finish(&nest, values);
  for (int i = 0; i < count; i++)
    if (ir_symbolic_axis(ir_shape(of_one[i])) == 0)
      attach_rows(&m, results.at[i], ir_dim(of_one[i], 0), layouts);
  return results;
}

static trace_arrays map_rows(const trace_call *c) {
  static const trace_fn_kind kind = {apply, .needs_trace = true};
  trace_fn *fn = trace_fn_new(&kind, sizeof *fn, trace_fn_arg(c->args.at[0]));
  return trace_fn_call(fn, trace_splice(c->tags, false));
}

static void *map_to_list(const trace_call *c) { return trace_list_new(map_rows(c)); }

rg_list(rg_map_rows)(rg_fn f, int count, const rg_arg *columns) {
  return TRACE_MAKE(rg_list, map_to_list, .args = TRACE_ARGS(f), .tags = {count, columns});
}

static void *map_to_one(const trace_call *c) {
  return trace_only_result(map_rows(c), "rg_map_rows");
}

rg_array(rg_map_rows1)(rg_fn f, int count, const rg_arg *columns) {
  return TRACE_MAKE(rg_array, map_to_one, .args = TRACE_ARGS(f), .tags = {count, columns});
}
