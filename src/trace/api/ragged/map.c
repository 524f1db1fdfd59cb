/* rg_map_rows: tracing a function for one row, and having it built for all.
 *
 * The transform (transform/ragged) sees only arrays whose first axis is a length of the row. So a
 * nested array is handed over as several. A row of [[[1,2],[3]], [[4]]] is a ragged array itself,
 * and each of its leaves is a row of some column:
 *
 *   values  [[1,2,3], [4]]      ends  [[2,3], [1]]      owners  [[0,0,1], [0]]
 *
 * A ragged result goes back as its values and the lengths of its rows. */
#include "trace/api/ragged/ragged.h"

#include "ir/toolkit/batch.h"
#include "ir/toolkit/formula.h"
#include "trace/api/nest.h"
#include "trace/record/lengths.h"

typedef struct {
  trace_fn fn;
  trace_body_fn *body;
  const void *context;
} body_fn;

static trace_arrays apply_body(trace_fn *fn, trace_arrays args) {
  return ((body_fn *)fn)->body(((body_fn *)fn)->context, args);
}

trace_fn *trace_fn_of_body(trace_body_fn *body, const void *context) {
  static const trace_fn_kind kind = {apply_body, .needs_trace = true};
  body_fn *fn = trace_fn_new(&kind, sizeof *fn, NULL);
  fn->body = body;
  fn->context = context;
  return &fn->fn;
}

/* One level of some columns: what a row has of the things that the level groups. */
typedef struct group {
  const struct group *outer;
  trace_array *ends, *owners;  /* of the first column that has the level */
  int64_t symbol;              /* their number */
  transform_row_layout layout; /* of those things, in the outermost rows */
  int leaf;                    /* where its ends are among the leaves, unless it is outermost */
} group;

typedef struct {
  trace_fn *fn;
  trace_arrays columns;
  transform_rows rows;
  BASE_LIST(group *) groups;
  /* The arrays that are handed over. Those that the rows share have no type. */
  trace_arrays leaves;
  const ir_type **types;
  int *leaf_of;               /* for each column */
  const group **innermost;    /* for each column; NULL if it is not ragged */
  trace_arrays args, results; /* the function's own */
} mapping;

/* Columns */

static bool is_shared(const trace_array *column, int64_t rows) {
  return !column->rank || (!column->partition && column->shape[0] == 1 && rows != 1);
}

static int64_t row_count(trace_arrays columns) {
  int64_t rows = -1;
  for (int i = 0; i < columns.count; i++) {
    trace_array *column = columns.at[i];
    if (!column->rank || (rows >= 0 && is_shared(column, 0))) continue;
    if (column->partition) return trace_row_count(column);
    if (rows < 0 || rows == 1) rows = column->shape[0];
  }
  if (rows < 0) TRACE_THROW("no column has rows");
  return rows;
}

/* x, which has an entry for each row. */
static ir_value *read_rows(const mapping *m, trace_array *x, int column) {
  ir_dims shape = trace_shape(x);
  shape.at[0] = m->rows.rows;
  if (x->shape[0] != shape.at[0] && !trace_may_agree(x->shape[0], shape.at[0]))
    TRACE_THROW("column %d has %s rows, and another has %s", column, ir_size_str(x->shape[0]).at,
                ir_size_str(shape.at[0]).at);
  return trace_agreeing(trace_builder(), trace_read(x), &shape);
}

static int add_leaf(mapping *m, ir_value *all, const group *rows) {
  ir_builder *b = trace_builder();
  ir_dims shape = *ir_shape(all);
  ir_dims_remove(&shape, 0);
  if (rows) {
    ir_dims_insert(&shape, 0, rows->symbol);
    const int64_t capacity = ir_count(rows->layout.owners);
    if (capacity != ir_dim(all, 0))
      all = transform_sealed(b, ir_take_at(b, all, ir_counting(b, capacity), 0), rows->layout, 0);
  }
  m->types[m->leaves.count] = ir_tensor_type(b->module, ir_dtype(all), &shape);
  m->leaves.at[m->leaves.count] = trace_traced_constant(all);
  return m->leaves.count++;
}

/* Places among all rows of what `things` has, as places in their own row. */
static ir_value *within_row(ir_value *places, const group *of_places, const group *things) {
  ir_builder *b = trace_builder();
  ir_value *starts = transform_row_starts(b, things->layout.ends);
  const int64_t capacity = ir_count(of_places->layout.owners);
  if (capacity != ir_count(places)) places = ir_take_at(b, places, ir_counting(b, capacity), 0);
  return SUB(places, ir_take_at(b, starts, of_places->layout.owners, 0));
}

static bool are_same_ends(trace_array *a, trace_array *b) {
  return a->trace || b->trace ? trace_same_value(trace_read(a), trace_read(b))
                              : trace_same_ends(a, b);
}

static const group *group_for(mapping *m, int column, int level, const group *outer) {
  ir_builder *b = trace_builder();
  trace_array *ends = trace_ends(m->columns.at[column], level);
  for (int i = 0; i < m->groups.len; i++)
    if (m->groups.at[i]->outer == outer && are_same_ends(m->groups.at[i]->ends, ends))
      return m->groups.at[i];
  group *g = BASE_NEW(&trace_here.recorder->arena, group, 1);
  *g = (group){outer, ends, trace_owners(m->columns.at[column], level),
               .symbol = trace_new_row_length()};
  BASE_PUSH(&trace_here.recorder->arena, &m->groups, g);
  if (!outer) return g;
  ir_value *last = SUB(outer->layout.ends, 1), *owners = trace_read(g->owners);
  g->layout = transform_rows_ending(
      b, SELECT(IS(last, GE, 0), ir_take_at(b, trace_read(ends), last, 0), 0), owners);
  g->leaf = add_leaf(m, within_row(trace_read(ends), outer, g), outer);
  add_leaf(m, within_row(owners, g, outer), g);
  return g;
}

/* Its checks are of the rows as a whole, and its new symbols are of one row. */
static void add_column(mapping *m, int index) {
  trace_array *column = m->columns.at[index];
  const bool was_mapping = trace_here.recorder->maps_rows;
  const group *rows = NULL;
  for (int level = 0; level < trace_depth(column); level++) {
    trace_here.recorder->maps_rows = true;
    group *g = (group *)(rows = group_for(m, index, level, rows));
    trace_here.recorder->maps_rows = was_mapping;
    if (!g->layout.ends)
      g->layout = (transform_row_layout){read_rows(m, g->ends, index), trace_read(g->owners)};
  }
  m->innermost[index] = rows;
  if (!is_shared(column, m->rows.rows)) {
    m->leaf_of[index] = add_leaf(m, rows ? trace_read(column) : read_rows(m, column, index), rows);
    return;
  }
  ir_dims shape = trace_shape(column);
  if (shape.len) ir_dims_remove(&shape, 0);
  trace_array *shared =
      trace_traced_constant(ir_reshape(trace_builder(), trace_read(column), &shape));
  shared->weak = column->weak;
  m->types[m->leaves.count] = NULL;
  m->leaves.at[m->leaf_of[index] = m->leaves.count++] = shared;
}

/* One row */

static trace_array *row_of_column(const mapping *m, int index, trace_arrays leaves) {
  const int depth = trace_depth(m->columns.at[index]) - 1;
  trace_array *own[1 + 2 * BASE_MAX_RANK] = {leaves.at[m->leaf_of[index]]}, **level = own + 1;
  if (depth < 1) return own[0];
  level += 2 * (size_t)depth;
  for (const group *g = m->innermost[index]; g->outer; g = g->outer) {
    *--level = leaves.at[g->leaf + 1];
    *--level = leaves.at[g->leaf];
  }
  trace_array *row = trace_from_leaves(own, depth);
  row->partition->has_no_padding = true;
  return row;
}

/* x, with a length of the row even if its size is the same for all. */
static trace_array *as_row(const mapping *m, ir_value *x) {
  ir_builder *b = trace_builder();
  if (transform_is_row_length(&m->rows, ir_dim(x, 0))) return trace_traced(x);
  ir_value *all = ir_full(b, ir_tensor_type(b->module, BASE_BOOL, &IR_DIMS(ir_dim(x, 0))), true);
  return trace_traced(ir_take_at(b, x, trace_true_positions(all), 0));
}

/* NULL, or the column whose inner rows a result has. Only its values need go back then. */
static const trace_array *column_like(const mapping *m, const trace_array *result) {
  for (int k = 1; k < result->rank; k++)
    if (ir_is_symbolic(result->shape[k])) return NULL;
  for (int i = 0; result->partition && i < m->args.count; i++)
    if (m->args.at[i]->partition == result->partition &&
        m->innermost[i]->layout.owners->type ==
            trace_type_of(trace_owners(m->columns.at[i], trace_depth(result))) &&
        trace_row_count(m->columns.at[i]) == m->rows.rows)
      return m->columns.at[i];
  return NULL;
}

static trace_arrays call_on_row(const void *context, trace_arrays leaves) {
  mapping *m = (mapping *)context;
  const trace_arrays args = m->args = trace_arrays_new(m->columns.count);
  for (int i = 0; i < args.count; i++) args.at[i] = row_of_column(m, i, leaves);
  m->results = trace_fn_call(m->fn, args);
  trace_require_sound();
  trace_arrays plain = trace_arrays_new(trace_flatten(m->results).count);
  plain.count = 0;
  for (int i = 0; i < m->results.count; i++) {
    trace_array *x = m->results.at[i];
    if (column_like(m, x)) x = trace_traced(trace_read(x));
    for (; x->partition; x = trace_without_level(x))
      plain.at[plain.count++] =
          as_row(m, transform_row_lengths(trace_builder(), trace_read(trace_ends(x, 0))));
    plain.at[plain.count++] = x == m->results.at[i] ? x : as_row(m, trace_read(x));
  }
  return plain;
}

/* All rows */

static ir_value *fraction_of(ir_builder *b, int64_t size, int64_t step) {
  return trace_range_indices(b, size, 0, RG_END, step);
}

static transform_ragged *build_for_all(mapping *m, const trace_nest *nest, bool *varies) {
  ir_builder *b = trace_builder();
  ir_values args = {0};
  for (int i = 0; i < m->leaves.count; i++)
    if (m->types[i]) ir_push(b, &args, trace_read(m->leaves.at[i]));
  ir_push(b, &args, ir_iota(b, BASE_U64, &IR_DIMS(m->rows.rows), 0));
  m->rows.layouts =
      BASE_NEW(&trace_here.recorder->arena, transform_row_layout, b->module->symbol_count);
  for (int i = 0; i < m->groups.len; i++)
    m->rows.layouts[ir_symbol_number(m->groups.at[i]->symbol)] = m->groups.at[i]->layout;
  m->rows.new_room = trace_new_room;
  m->rows.fraction = trace_here.recorder->maps_rows ? NULL : fraction_of;
  return transform_map_rows(b, nest->block, args.at, &m->rows, varies);
}

/* The result whose lengths, for `depth` levels, come before its values. */
static trace_array *assemble(const mapping *m, const transform_ragged *parts, int depth) {
  ir_builder *b = trace_builder();
  transform_ragged whole = {parts[depth].values, depth + parts[depth].depth, {parts->levels[0]}};
  if (whole.depth >= BASE_MAX_RANK) TRACE_THROW("rows are nested over %d deep", BASE_MAX_RANK - 1);
  for (int level = 1; level < whole.depth; level++) {
    if (level > depth) {
      whole.levels[level] = parts[depth].levels[level - depth];
      continue;
    }
    const transform_ragged *lengths = &parts[level - 1];
    whole.levels[level] = transform_rows_of_lengths(
        b, SELECT(transform_in_rows(b, lengths->levels[0]), lengths->values, 0),
        parts[level].levels[0].owners);
  }
  for (int i = 0; whole.depth == 1 && i < m->columns.count; i++)
    if (trace_depth(m->columns.at[i]) == 1 &&
        m->innermost[i]->ends == trace_ends(m->columns.at[i], 0) &&
        m->innermost[i]->layout.owners == whole.levels[0].owners &&
        trace_row_count(m->columns.at[i]) == m->rows.rows)
      return trace_make_ragged(trace_traced(whole.values), m->columns.at[i]->partition);
  return trace_traced_ragged(&whole);
}

static trace_arrays finish(const mapping *m, const trace_nest *nest, transform_ragged *all,
                           const bool *varies) {
  ir_builder *b = trace_builder();
  ir_value **values = ir_new_values(b, nest->block->results.len);
  for (int i = 0; i < nest->block->results.len; i++) {
    const ir_value *one = nest->block->results.at[i];
    if (i >= nest->results.count) {
      all[i].values = trace_shared_by_lanes(all[i].values, varies[i],
                                            nest->changes[i - nest->results.count].variable);
    } else if (!varies[i]) {
      all[i].values = ir_batched(&(ir_batcher){b, m->rows.rows}, all[i].values, one);
    }
    values[i] = all[i].values;
  }
  trace_nest_finish(nest, values);
  const trace_arrays results = trace_arrays_new(m->results.count);
  for (int i = 0; i < results.count; i++) {
    const trace_array *like = column_like(m, m->results.at[i]);
    const int depth = like ? 0 : trace_depth(m->results.at[i]);
    results.at[i] = like ? trace_make_ragged(trace_traced(all->values), like->partition)
                         : assemble(m, all, depth);
    all += depth + 1;
  }
  return results;
}

static void require_lengths_first(const mapping *m, const trace_nest *nest) {
  for (int i = 0; i < nest->results.count; i++) {
    const ir_value *one = nest->block->results.at[i];
    for (int k = 1; k < ir_rank(one); k++)
      if (transform_is_row_length(&m->rows, ir_dim(one, k)) &&
          !transform_is_row_length(&m->rows, ir_dim(one, k - 1)))
        TRACE_THROW("a result is %s\n  hint: put the row's axis first", trace_value_str(one));
  }
}

static trace_arrays apply(trace_fn *fn, trace_arrays given) {
  trace_recorder *r = trace_here.recorder;
  const int most = trace_flatten(given).count;
  mapping m = {fn->inner,
               trace_arrays_new(given.count),
               .leaves = trace_arrays_new(most),
               TRACE_SCRATCH(const ir_type *, most),
               TRACE_SCRATCH(int, most),
               TRACE_SCRATCH(const group *, most)};
  for (int i = 0; i < given.count; i++)
    m.columns.at[i] = given.at[i]->step == TRACE_MASK ? trace_copy(given.at[i]) : given.at[i];
  m.leaves.count = 0;
  m.rows.rows = row_count(m.columns);
  const int outer_lengths = r->row_lengths.len;
  m.rows.first_symbol = transform_given_symbol(outer_lengths) + 1;
  for (int i = 0; i < given.count; i++) add_column(&m, i);

  const bool was_mapping = r->maps_rows;
  r->maps_rows = true;
  trace_nest nest = trace_nest_open(m.leaves);
  for (int i = 0; i < m.leaves.count; i++)
    if (m.types[i]) trace_nest_argument(&nest, i, m.types[i]);
  trace_nest_call_lanes(&nest, trace_fn_of_body(call_on_row, &m), m.rows.rows);
  r->maps_rows = was_mapping;
  require_lengths_first(&m, &nest);

  /* The row's symbols end here, unless later ones have been made for all the rows. */
  const int own_lengths = r->row_lengths.len;
  bool *varies = TRACE_SCRATCH(bool, nest.block->results.len);
  transform_ragged *all = build_for_all(&m, &nest, varies);
  if (r->row_lengths.len == own_lengths) r->row_lengths.len = outer_lengths;
  return finish(&m, &nest, all, varies);
}

trace_arrays trace_map_rows(trace_fn *fn, trace_arrays columns) {
  static const trace_fn_kind kind = {apply, .needs_trace = true};
  return trace_fn_call(trace_fn_new(&kind, sizeof *fn, fn), columns);
}

static trace_arrays map_rows(const trace_call *c) {
  return trace_map_rows(trace_fn_arg(c->args.at[0]), trace_splice(c->tags, false));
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
