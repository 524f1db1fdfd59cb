/* Sparse matrices.
 *
 * Patterns are worked out on the host (src/sparse), and the values go through ordinary gathers and
 * sums by segment. So they differentiate, batch and run on any back end. */
#include "array/sparse.h"

#include "array/check.h"
#include "array/indexing.h"
#include "array/shape.h"
#include "io/file.h"
#include "ir/toolkit/sparse.h"
#include "runtime/sparse.h"
#include "sparse/colour.h"
#include "sparse/files.h"
#include "trace/object/handle.h"
#include "trace/object/settings.h"

/* Matrices */

static void destroy_matrix(void *object) {
  array_sparse *a = object;
  trace_release(a->pattern);
  trace_release(a->values);
}

static void *values_of(void *object) { return ((array_sparse *)object)->values; }

static const trace_class array_sparse_class = {"a sparse matrix", destroy_matrix, values_of};

array_sparse *array_sparse_new(array_pattern *pattern, trace_array *values) {
  if (values->rank != 1 || values->count != pattern->count || values->dtype == BASE_BOOL)
    TRACE_THROW("the values are %s, and must be a vector of %d numbers", trace_array_str(values),
                pattern->count);
  array_sparse *a = TRACE_NEW(array_sparse);
  a->pattern = trace_retain(pattern);
  a->values = trace_retain(values);
  return a;
}

array_sparse *array_sparse_of(uint64_t id) {
  array_sparse *a = trace_lookup(id, &array_sparse_class);
  trace_require_in_reach(a->values);
  return a;
}

static array_sparse *matrix_arg(const trace_call *c, int index) {
  return array_sparse_of(c->args.at[index].value.id);
}

static trace_array *index_list(const int32_t *indices, int64_t count) {
  if (!trace_here.recorder) return array_concrete_vector(BASE_I32, indices, count);
  return trace_traced_constant(ir_constant(trace_builder(), BASE_I32, &IR_DIMS(count), indices));
}

static trace_array *applied(const trace_op *op, trace_arrays operands, int64_t parameter) {
  return trace_apply_to(op, operands, TRACE_ARGS(parameter), (trace_args){0}).at[0];
}

static int64_t parameter(const trace_op_call *c) { return trace_integer(c->params[0], "the size"); }

/* The operands are the entry of each value, and the values in one array or two. */
static ir_value *add_by_entry(trace_op_call *c) {
  ir_value *values =
      c->count == 2 ? ir_flatten(c->b, c->in[1]) : ir_concatenate(c->b, 2, c->in + 1, 0);
  return array_by_segment(c->b, IR_ADD, values, c->in[0], parameter(c));
}

/* `more` is NULL, or the values of the pairs after those of `values`. */
static array_sparse *assembled(sparse_pairs pairs, trace_array *values, trace_array *more) {
  static const trace_op op = {add_by_entry, .flags = TRACE_PROMOTE | TRACE_STRONG,
                              .kinds = BASE_KIND_NUMBER, .apart = 1};
  base_arena *temp = base_temp_open();
  int32_t *entries = BASE_NEW(temp, int32_t, pairs.count);
  const sparse_pattern p = sparse_pattern_of(temp, pairs, entries);
  trace_array *operands[] = {index_list(entries, pairs.count), values, more};
  array_sparse *a = array_sparse_new(array_pattern_new(&p),
                                     applied(&op, (trace_arrays){more ? 3 : 2, operands}, p.count));
  base_temp_close(temp);
  return a;
}

/* Making them */

static sparse_pairs sizes_arg(rg_arg arg) {
  const ir_dims shape = trace_shape_arg(arg);
  if (shape.len != 2) TRACE_THROW("the shape has %d sizes, and must have two", shape.len);
  return (sparse_pairs){.row_count = sparse_checked_count(shape.at[0]),
                        sparse_checked_count(shape.at[1])};
}

/* Each is from 0 to `most`. */
static const int32_t *known_indices(trace_array *array, const char *what, int64_t most) {
  if (!base_is(array->dtype, BASE_KIND_INTEGER))
    TRACE_THROW("`%s` is %s, and must hold integers", what, trace_array_str(array));
  if (!trace_here.recorder) trace_require_contents(array);
  const void *elements =
      trace_here.recorder ? array_known_elements(trace_read(array)) : trace_dense(array);
  if (!elements)
    TRACE_THROW("`%s` is not known while the function is traced\n  hint: make the matrix "
                "beforehand, and give it new values with rg_sparse_with_values",
                what);
  int32_t *indices = TRACE_SCRATCH(int32_t, sparse_checked_count(array->count));
  for (int64_t k = 0; k < array->count; k++) {
    const int64_t index = base_load(array->dtype, elements, k).i;
    if (index < 0 || index > most)
      TRACE_THROW("element %" PRId64 " of `%s` is %" PRId64 ", and must be from 0 to %" PRId64, k,
                  what, index, most);
    indices[k] = (int32_t)index;
  }
  return indices;
}

static ir_value *all_operands(trace_op_call *c) {
  for (int i = 0; i < c->count; i++) trace_yield(c, c->in[i]);
  return NULL;
}

static void *from_triplets(const trace_call *c) {
  static const trace_op broadcast = {all_operands, .flags = TRACE_BROADCAST};
  sparse_pairs pairs = sizes_arg(c->args.at[3]);
  trace_array *given[3];
  for (int i = 0; i < 3; i++) given[i] = trace_operand_arg(c->args.at[i]);
  trace_array **whole =
      trace_apply_to(&broadcast, (trace_arrays){3, given}, (trace_args){0}, (trace_args){0}).at;
  pairs.rows = known_indices(whole[0], "rows", pairs.row_count - 1);
  pairs.columns = known_indices(whole[1], "columns", pairs.column_count - 1);
  pairs.count = (int32_t)whole[0]->count;
  return assembled(pairs, whole[2], NULL);
}

rg_sparse(rg_sparse_from_triplets)(rg_arg rows, rg_arg columns, rg_arg values, rg_shape shape) {
  return TRACE_MAKE(rg_sparse, from_triplets, .args = TRACE_ARGS(rows, columns, values, shape));
}

static void *from_csr(const trace_call *c) {
  const sparse_pairs sizes = sizes_arg(c->args.at[3]);
  trace_array *starts = trace_array_arg(c->args.at[0]), *columns = trace_array_arg(c->args.at[1]);
  if (starts->rank != 1 || starts->count != sizes.row_count + 1 || columns->rank != 1)
    TRACE_THROW(
        "`starts` is %s and `columns` is %s; both must be vectors, the first of %d integers",
        trace_array_str(starts), trace_array_str(columns), sizes.row_count + 1);
  sparse_pattern p = {sizes.row_count, sizes.column_count, sparse_checked_count(columns->count),
                      .starts = known_indices(starts, "starts", columns->count),
                      .columns = known_indices(columns, "columns", sizes.column_count - 1)};
  bool rises = p.starts[0] == 0 && p.starts[p.row_count] == p.count;
  for (int32_t i = 0; i < p.row_count; i++) rises &= p.starts[i] <= p.starts[i + 1];
  if (!rises) TRACE_THROW("`starts` must go from 0 to %d, and never fall", p.count);
  p.rows = sparse_rows_of(base_temp_open(), p.row_count, p.starts);
  for (int32_t k = 1; k < p.count; k++)
    if (p.rows[k] == p.rows[k - 1] && p.columns[k] <= p.columns[k - 1])
      TRACE_THROW("the columns of row %d do not rise\n"
                  "  hint: rg_sparse_from_triplets takes entries in any order",
                  p.rows[k]);
  return array_sparse_new(array_pattern_new(&p), trace_array_arg(c->args.at[2]));
}

rg_sparse(rg_sparse_from_csr)(rg_array starts, rg_array columns, rg_array values, rg_shape shape) {
  return TRACE_MAKE(rg_sparse, from_csr, .args = TRACE_ARGS(starts, columns, values, shape));
}

static void *with_values(const trace_call *c) {
  return array_sparse_new(matrix_arg(c, 0)->pattern, trace_array_arg(c->args.at[1]));
}

rg_sparse(rg_sparse_with_values)(rg_sparse a, rg_array values) {
  return TRACE_MAKE(rg_sparse, with_values, .args = TRACE_ARGS(a.id, values));
}

/* Files */

static bool is_market(const char *path) {
  array_require_eager();
  if (!io_has_suffix(path, ".mtx") && !io_has_suffix(path, ".npz"))
    TRACE_THROW("%s: the name must end in .mtx or .npz", path);
  return io_has_suffix(path, ".mtx");
}

static void *load(const trace_call *c) {
  const char *path = trace_string(c->args.at[0], "the path");
  const sparse_triplets t =
      (is_market(path) ? sparse_read_market : sparse_read_npz)(base_temp_open(), path);
  trace_array *values = array_concrete_vector(t.dtype, t.values, t.pairs.count);
  if (t.dtype == BASE_BOOL) values->dtype = BASE_U8;
  return assembled(t.pairs, values, NULL);
}

rg_sparse(rg_sparse_load)(const char *path) {
  return TRACE_MAKE(rg_sparse, load, .args = TRACE_ARGS(path));
}

static void save(const trace_call *c) {
  const char *path = trace_string(c->args.at[0], "the path");
  const array_sparse *a = matrix_arg(c, 1);
  const sparse_pattern p = array_pattern_on_host(a->pattern);
  trace_require_on_host(a->values);
  (is_market(path) ? sparse_write_market : sparse_write_npz)(path, &p, a->values->dtype,
                                                             trace_dense(a->values));
}

rg_status(rg_sparse_save)(const char *path, rg_sparse a) {
  return TRACE_DO(save, .args = TRACE_ARGS(path, a.id));
}

/* Parts */

static void ask_shape(const trace_call *c) {
  const array_pattern *p = matrix_arg(c, 0)->pattern;
  *(rg_shape *)c->data = RG_SHAPE(p->row_count, p->column_count);
}

rg_shape(rg_sparse_shape)(rg_sparse a) {
  rg_shape shape = {.rank = -1};
  TRACE_DO(ask_shape, .args = TRACE_ARGS(a.id), .data = &shape);
  return shape;
}

static void ask_colours(const trace_call *c) {
  const sparse_pattern p = array_pattern_on_host(matrix_arg(c, 0)->pattern);
  const sparse_colouring colouring = sparse_colour(base_temp_open(), &p);
  *(int64_t *)c->data = colouring.forward.count + colouring.reverse.count;
}

int64_t(rg_sparse_color_count)(rg_sparse a) {
  int64_t count = -1;
  TRACE_DO(ask_colours, .args = TRACE_ARGS(a.id), .data = &count);
  return count;
}

static void *part(const trace_call *c) {
  const array_sparse *a = matrix_arg(c, 0);
  const array_part which = (array_part)c->args.at[1].value.id;
  return which == ARRAY_PARTS ? a->values : array_pattern_part(a->pattern, which);
}

#define PART(name, number)                                                                         \
  rg_array(name)(rg_sparse a) {                                                                    \
    const int which = number;                                                                      \
    return TRACE_MAKE(rg_array, part, .args = TRACE_ARGS(a.id, which));                            \
  }

PART(rg_sparse_values, ARRAY_PARTS)
PART(rg_sparse_starts, ARRAY_STARTS)
PART(rg_sparse_rows, ARRAY_ROWS)
PART(rg_sparse_columns, ARRAY_COLUMNS)

/* The op's operands are the rows, the columns and the values, and unless x is NULL, x, the
 * starts and the offsets. Its parameters are the matrix's sizes. */
static trace_array *on_entries(const trace_op *op, const array_sparse *a, trace_array *x) {
  const array_pattern *p = a->pattern;
  trace_array *operands[] = {array_pattern_part(p, ARRAY_ROWS),
                             array_pattern_part(p, ARRAY_COLUMNS),
                             a->values,
                             x,
                             x ? array_pattern_part(p, ARRAY_STARTS) : NULL,
                             x ? array_pattern_part(p, ARRAY_OFFSETS) : NULL};
  return trace_apply_to(op, (trace_arrays){x ? 6 : 3, operands},
                        TRACE_ARGS(p->row_count, p->column_count), (trace_args){0})
      .at[0];
}

static int64_t column_count(const trace_op_call *c) {
  return trace_integer(c->params[1], "the size");
}

static ir_value *diagonal_entries(trace_op_call *c) {
  ir_builder *b = c->b;
  return array_by_segment(b, IR_ADD, c->in[2], SELECT(IS(c->in[0], EQ, c->in[1]), c->in[0], -1),
                          base_min(parameter(c), column_count(c)));
}

trace_array *array_sparse_diagonal(const array_sparse *a) {
  static const trace_op op = {.build = diagonal_entries};
  return on_entries(&op, a, NULL);
}

static void *diagonal(const trace_call *c) { return array_sparse_diagonal(matrix_arg(c, 0)); }

rg_array(rg_sparse_diagonal)(rg_sparse a) {
  return TRACE_MAKE(rg_array, diagonal, .args = TRACE_ARGS(a.id));
}

static ir_value *all_entries(trace_op_call *c) {
  const ir_dims shape = IR_DIMS(parameter(c), column_count(c));
  ir_value *zeros = ir_full(c->b, ir_tensor_type(c->b->module, ir_dtype(c->in[2]), &shape), 0);
  return ir_count(c->in[2]) ? ir_put(c->b, IR_ADD, zeros, c->in, ir_shape(c->in[0]), 0, c->in[2])
                            : zeros;
}

static void *to_dense(const trace_call *c) {
  static const trace_op op = {.build = all_entries};
  return on_entries(&op, matrix_arg(c, 0), NULL);
}

rg_array(rg_sparse_to_dense)(rg_sparse a) {
  return TRACE_MAKE(rg_array, to_dense, .args = TRACE_ARGS(a.id));
}

/* Arithmetic */

ir_value *array_on_host(ir_builder *b, const char *target, array_routine *routine,
                        const trace_routine_context *context, int count, ir_value *const *in,
                        const ir_type *type) {
  base_arena *arena = &b->module->arena;
  const ir_routine bound = {routine, .context = base_arena_copy(arena, context, 1, context->size)};
  const ir_custom_attrs attrs = {target,
                                 .routine = base_arena_copy(arena, &bound, 1, sizeof bound)};
  return ir_build(b,
                  &(ir_spec){IR_CUSTOM_CALL, count, 1, .in = in, .attrs = &attrs, .types = &type})
      ->out[0];
}

static bool run_product(void *context, int in_count, const base_tensor *in, int out_count,
                        const base_tensor *out, base_error *error) {
  (void)context, (void)in_count, (void)out_count, (void)error;
  const rt_sparse_matrix a = {(int32_t)out->shape[0], in[4].data, in[1].data, out->dtype,
                              in[2].data};
  rt_sparse_times(&a, in[5].shape[0] ? in[5].data : NULL, in[3].data, out->data);
  return true;
}

/* The routine took under half the time of the ops on a large matrix. On a small one, the ops can
 * fuse with their neighbours, and a batch of them runs side by side. */
enum { FEWEST_FOR_ROUTINE = 1 << 12 };

static ir_value *times_array(trace_op_call *c) {
  const ir_value *x = c->in[3];
  if (!ir_rank(x) || ir_dim(x, 0) != column_count(c))
    TRACE_THROW("the matrix has %" PRId64 " columns, so the array needs as many rows, and it is %s",
                column_count(c), trace_value_str(x));
  if (trace_backend() != COMPILE_CPU || ir_rank(x) > 1 || ir_count(c->in[2]) < FEWEST_FOR_ROUTINE ||
      (ir_dtype(x) != BASE_F32 && ir_dtype(x) != BASE_F64))
    return ir_sparse_product(c->b, c->in, parameter(c));
  return array_on_host(c->b, IR_SPARSE_PRODUCT, run_product,
                       &(trace_routine_context){sizeof(trace_routine_context)}, c->count, c->in,
                       ir_tensor_type(c->b->module, ir_dtype(x), &IR_DIMS(parameter(c))));
}

trace_array *array_sparse_times(const array_sparse *a, trace_array *x) {
  static const trace_op op = {times_array, .flags = TRACE_PROMOTE,
                              .apart = 1 | 1 << 1 | 1 << 4 | 1 << 5};
  return on_entries(&op, a, x);
}

static void *matmul(const trace_call *c) {
  return array_sparse_times(matrix_arg(c, 0), trace_operand_arg(c->args.at[1]));
}

rg_array(rg_sparse_matmul)(rg_sparse a, rg_arg x) {
  return TRACE_MAKE(rg_array, matmul, .args = TRACE_ARGS(a.id, x));
}

static void require_fit(bool fits, const sparse_pattern *a, const sparse_pattern *b) {
  if (!fits)
    TRACE_THROW("the matrices are %d by %d and %d by %d, which do not fit", a->row_count,
                a->column_count, b->row_count, b->column_count);
}

static ir_value *multiply_terms(trace_op_call *c) {
  ir_builder *b = c->b;
  if (!ir_count(c->in[0])) return ir_slice_axis(b, c->in[2], 0, 0, 0);
  return MUL(ir_take_at(b, c->in[2], c->in[0], 0), ir_take_at(b, c->in[3], c->in[1], 0));
}

static void *product(const trace_call *c) {
  static const trace_op op = {multiply_terms, .flags = TRACE_PROMOTE, .apart = 3};
  const array_sparse *a = matrix_arg(c, 0), *b = matrix_arg(c, 1);
  const sparse_pattern left = array_pattern_on_host(a->pattern),
                       right = array_pattern_on_host(b->pattern);
  require_fit(left.column_count == right.row_count, &left, &right);
  const sparse_terms t = sparse_product_terms(base_temp_open(), &left, &right);
  trace_array *operands[] = {index_list(t.left, t.pairs.count), index_list(t.right, t.pairs.count),
                             a->values, b->values};
  return assembled(t.pairs, applied(&op, (trace_arrays){4, operands}, 0), NULL);
}

rg_sparse(rg_sparse_product)(rg_sparse a, rg_sparse b) {
  return TRACE_MAKE(rg_sparse, product, .args = TRACE_ARGS(a.id, b.id));
}

static const int32_t *joined(const int32_t *a, int32_t a_count, const int32_t *b, int32_t b_count) {
  int32_t *both = TRACE_SCRATCH(int32_t, sparse_checked_count((int64_t)a_count + b_count));
  memcpy(both, a, a_count * sizeof *a);
  memcpy(both + a_count, b, b_count * sizeof *b);
  return both;
}

static array_sparse *with_more(const array_sparse *a, const int32_t *rows, const int32_t *columns,
                               trace_array *values) {
  const sparse_pattern p = array_pattern_on_host(a->pattern);
  const int32_t more = (int32_t)values->count;
  rows = joined(p.rows, p.count, rows, more), columns = joined(p.columns, p.count, columns, more);
  return assembled((sparse_pairs){p.row_count, p.column_count, p.count + more, rows, columns},
                   a->values, values);
}

static void *sum(const trace_call *c) {
  const array_sparse *a = matrix_arg(c, 0), *b = matrix_arg(c, 1);
  const sparse_pattern left = array_pattern_on_host(a->pattern),
                       right = array_pattern_on_host(b->pattern);
  require_fit(left.row_count == right.row_count && left.column_count == right.column_count, &left,
              &right);
  return with_more(a, right.rows, right.columns, b->values);
}

rg_sparse(rg_sparse_add)(rg_sparse a, rg_sparse b) {
  return TRACE_MAKE(rg_sparse, sum, .args = TRACE_ARGS(a.id, b.id));
}

static ir_value *zeros(trace_op_call *c) {
  return ir_full(c->b, ir_tensor_type(c->b->module, ir_dtype(c->in[0]), &IR_DIMS(parameter(c))), 0);
}

array_sparse *array_with_diagonal(array_sparse *a) {
  static const trace_op op = {.build = zeros};
  const int32_t n = a->pattern->row_count;
  if (n != a->pattern->column_count)
    TRACE_THROW("the matrix is %d by %d, and must be square", n, a->pattern->column_count);
  if (a->pattern->has_diagonal) return a;
  int32_t *places = TRACE_SCRATCH(int32_t, n);
  for (int32_t i = 0; i < n; i++) places[i] = i;
  return with_more(a, places, places, applied(&op, (trace_arrays){1, &a->values}, n));
}

static ir_value *times_number(trace_op_call *c) {
  ir_builder *b = c->b;
  return MUL(c->in[0], array_spread(b, array_scalar(b, c->in[1], "the factor"), c->in[0]));
}

static void *scale(const trace_call *c) {
  static const trace_op op = {times_number, .flags = TRACE_PROMOTE};
  const array_sparse *a = matrix_arg(c, 0);
  trace_array *operands[] = {a->values, trace_operand_arg(c->args.at[1])};
  return array_sparse_new(a->pattern, applied(&op, (trace_arrays){2, operands}, 0));
}

rg_sparse(rg_sparse_scale)(rg_sparse a, rg_arg factor) {
  return TRACE_MAKE(rg_sparse, scale, .args = TRACE_ARGS(a.id, factor));
}

static void *transpose(const trace_call *c) {
  const array_sparse *a = matrix_arg(c, 0);
  const sparse_pattern p = array_pattern_on_host(a->pattern);
  return assembled((sparse_pairs){p.column_count, p.row_count, p.count, p.columns, p.rows},
                   a->values, NULL);
}

rg_sparse(rg_sparse_transpose)(rg_sparse a) {
  return TRACE_MAKE(rg_sparse, transpose, .args = TRACE_ARGS(a.id));
}
