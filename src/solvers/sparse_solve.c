/* A sparse matrix's direct solve, and the matrix as an operator or a preconditioner. The
 * factorisations run on the host, behind custom calls, so this builds IR. */
#include "solvers/linear.h"

#include "array/matrix.h"
#include "array/shape.h"
#include "ir/toolkit/sparse.h"
#include "runtime/sparse.h"
#include "trace/object/handle.h"

/* Calls to the host. The operands are the starts, the columns, the values, and perhaps x. */

typedef struct {
  trace_routine_context head;
  rt_sparse_key key;
  int64_t transposed;
} host_call;

static rt_sparse_matrix matrix_of(const base_tensor *in) {
  return (rt_sparse_matrix){(int32_t)in[0].shape[0] - 1, in[0].data, in[1].data, in[2].dtype,
                            in[2].data};
}

static void copy_tensor(const base_tensor *to, const base_tensor *from) {
  memcpy(to->data, from->data, base_shape_bytes(to->dtype, to->rank, to->shape));
}

static bool run_solve(void *context, int in_count, const base_tensor *in, int out_count,
                      const base_tensor *out, base_error *error) {
  (void)out_count;
  const host_call *call = context;
  const rt_sparse_matrix a = matrix_of(in);
  copy_tensor(out, &in[in_count - 1]);
  return rt_sparse_solve(&a, call->key, call->transposed, (int32_t)out->shape[0], out->data, error);
}

static bool run_incomplete_lu(void *context, int in_count, const base_tensor *in, int out_count,
                              const base_tensor *out, base_error *error) {
  (void)context, (void)in_count, (void)out_count;
  const rt_sparse_matrix a = matrix_of(in);
  const int32_t row = rt_incomplete_lu(&a, out->data);
  return row < 0 || base_fail(error, BASE_INVALID, BASE_NOWHERE,
                              "the incomplete factorisation has the pivot 0 in row %d\n"
                              "  hint: factorise the matrix with a little added to its diagonal",
                              row);
}

static bool run_incomplete_solve(void *context, int in_count, const base_tensor *in, int out_count,
                                 const base_tensor *out, base_error *error) {
  (void)out_count, (void)error;
  const rt_sparse_matrix factors = matrix_of(in);
  copy_tensor(out, &in[in_count - 1]);
  rt_incomplete_solve(&factors, ((host_call *)context)->transposed, out->data);
  return true;
}

/* The result is like the last operand. */
static ir_value *on_host(ir_builder *b, const char *target, array_routine *routine, host_call call,
                         int count, ir_value *const *in) {
  call.head.size = sizeof call;
  return array_on_host(b, target, routine, &call.head, count, in, in[count - 1]->type);
}

/* Direct solves */

static ir_value *part_of(const array_pattern *p, array_part part) {
  return trace_read(array_pattern_part(p, part));
}

solver_function solver_direct(ir_builder *outer, const array_pattern *p, ir_value *values,
                              const ir_value *like, bool adjoint) {
  ir_builder body = ir_region_builder(outer), *b = &body;
  ir_value *x = solver_add_argument(b, like);
  if (ir_count(x)) {
    const int64_t n = p->row_count;
    const base_dtype wide = ir_is_complex(x) ? BASE_C128 : BASE_F64;
    x = ir_transposed(b, ir_reshape(b, ir_convert(b, x, wide), &IR_DIMS(n, ir_count(x) / n)));
    const host_call call = {.key = {p->digest, base_hash_word((uintptr_t)b->loc.file, b->loc.line)},
                            adjoint};
    ir_value *in[] = {part_of(p, ARRAY_STARTS), part_of(p, ARRAY_COLUMNS),
                      ir_convert(b, values, wide), adjoint ? ir_conj(b, x) : x};
    x = ir_transposed(b, on_host(b, IR_SPARSE_SOLVE, run_solve, call, 4, in));
    x = ir_convert(b, ir_reshape(b, adjoint ? ir_conj(b, x) : x, ir_shape(like)), ir_dtype(like));
  }
  ir_block_add_result(b->module, b->block, x);
  return (solver_function){.block = b->block};
}

static trace_arrays build_solve(const solver_call *c) {
  array_sparse *a = array_with_diagonal(c->data);
  const solver_traced t = solver_trace_square(c->f, "the matrix", c->args, 1);
  ir_value *rhs = trace_read(c->args.at[0]), *values = trace_read(a->values);
  ir_builder *b = trace_builder();
  values = transform_stop_gradient(b, values);
  solver_system s = solver_system_for(c, t.f, NULL, rhs);
  for (int adjoint = 0; adjoint < 2; adjoint++)
    s.helpers[adjoint] = solver_direct(b, a->pattern, values, rhs, adjoint);
  ir_value **found = solver_solve(b, &s, rhs);
  found[SOLVER_SOLUTION] =
      array_unless_singular(c->tags, found[SOLVER_CONVERGED], found[SOLVER_SOLUTION]);
  return solver_traced_values(SOLVER_RESULTS, found);
}

/* Operators. Each ignores the arguments after its first. */

typedef struct {
  trace_fn fn;
  array_sparse *matrix;
  trace_array *(*times)(const array_sparse *a, trace_array *x);
} operator_fn;

static trace_arrays apply_operator(trace_fn *fn, trace_arrays args) {
  const operator_fn *f = (operator_fn *)fn;
  trace_require_arg_count(fn, 1, args.count > 0);
  trace_require_in_reach(f->matrix->values);
  trace_refuse_ragged(args.at[0]);
  const trace_arrays results = trace_arrays_new(1);
  results.at[0] = f->times(f->matrix, args.at[0]);
  return results;
}

static void destroy_operator(trace_fn *fn) { trace_release(((operator_fn *)fn)->matrix); }

static trace_fn *operator_of(array_sparse *a,
                             trace_array *(*times)(const array_sparse *, trace_array *)) {
  static const trace_fn_kind kind = {apply_operator, false, destroy_operator};
  operator_fn *f = trace_fn_new(&kind, sizeof *f, NULL);
  f->matrix = trace_retain(a), f->times = times;
  return &f->fn;
}

static array_sparse *matrix_arg(const trace_call *c) {
  return array_sparse_of(c->args.at[0].value.id);
}

static void *make_operator(const trace_call *c) {
  return operator_of(matrix_arg(c), array_sparse_times);
}

rg_fn(rg_sparse_operator)(rg_sparse a) {
  return TRACE_MAKE(rg_fn, make_operator, .args = TRACE_ARGS(a.id));
}

static ir_value *second_operand(trace_op_call *c) { return c->in[1]; }

static void *solve(const trace_call *c) {
  static const trace_op promote = {second_operand, .flags = ARRAY_FLOATING};
  static const solver_kind kind = {"RG_ALLOW_SINGULAR", BASE_KIND_INEXACT, .build = build_solve};
  trace_check_tags(c->tags, kind.tags);
  array_sparse *a = matrix_arg(c);
  trace_array *operands[] = {a->values, trace_operand_arg(c->args.at[1])};
  const rg_array b = {trace_handle_new(
      trace_apply_to(&promote, (trace_arrays){2, operands}, (trace_args){0}, (trace_args){0})
          .at[0])};
  /* In single precision, the residual of a fine mesh would look like a singularity. */
  const rg_dtype dtype = rg_dtype_of(b);
  const rg_array wide = rg_astype(b, dtype == RG_F32 ? RG_F64 : dtype == RG_C64 ? RG_C128 : dtype);
  const rg_list found = solver_list_of(
      solver_apply(&kind, operator_of(a, array_sparse_times), RG_A_(wide), c->tags, a));
  const rg_array x = rg_astype(rg_get(found, SOLVER_SOLUTION), dtype);
  return trace_operand_arg(RG_A_(x));
}

rg_array(rg_sparse_solve)(rg_sparse a, rg_arg b, int count, const rg_arg *tags) {
  RG_SCOPE;
  return rg_keep(TRACE_MAKE(rg_array, solve, .args = TRACE_ARGS(a.id, b), .tags = {count, tags}));
}

rg_fn(rg_jacobi)(rg_sparse a) {
  TRACE_COMPOSITE;
  rg_array diagonal = rg_sparse_diagonal(a), places = rg_arange(RG_I32, 0, rg_size(diagonal));
  rg_assert(rg_not_equal(diagonal, 0), "the matrix has a 0 on its diagonal");
  return rg_keep(rg_sparse_operator(
      rg_sparse_from_triplets(places, places, rg_reciprocal(diagonal), rg_sparse_shape(a))));
}

/* Incomplete factors. They are kept as the values of a matrix. */

static ir_value *factorise(trace_op_call *c) {
  array_require_kind(c->in[2], "the matrix", ARRAY_REAL);
  c->in[2] = ir_convert(c->b, c->in[2], BASE_F64);
  return on_host(c->b, "rg_incomplete_lu", run_incomplete_lu, (host_call){0}, 3, c->in);
}

static ir_block *triangles_block(const trace_op_call *c, const ir_value *x, bool is_rule) {
  ir_builder b = ir_region_builder(c->b);
  ir_value *in[] = {c->in[0], c->in[1], c->in[2], NULL};
  for (int i = 0; i < (is_rule ? 3 : 1); i++) in[3] = solver_add_argument(&b, x);
  ir_block_add_result(b.module, b.block,
                      on_host(&b, "rg_incomplete_solve", run_incomplete_solve,
                              (host_call){.transposed = is_rule}, 4, in));
  return b.block;
}

static ir_value *solve_triangles(trace_op_call *c) {
  if (ir_rank(c->in[3]) != 1 || ir_count(c->in[3]) != ir_count(c->in[0]) - 1 ||
      !base_is(ir_dtype(c->in[3]), BASE_KIND_FLOAT))
    TRACE_THROW("the incomplete factors take a vector of %" PRId64 " floats, and got %s",
                ir_count(c->in[0]) - 1, trace_value_str(c->in[3]));
  ir_value *x = ir_convert(c->b, c->in[3], BASE_F64);
  const ir_op *op = transform_custom(c->b, IR_CUSTOM_VJP, triangles_block(c, x, false),
                                     triangles_block(c, x, true), &x);
  return ir_convert(c->b, op->out[0], ir_dtype(c->in[3]));
}

/* `x` may be NULL. */
static trace_array *on_rows(const trace_op *op, const array_sparse *a, trace_array *x) {
  trace_array *operands[] = {array_pattern_part(a->pattern, ARRAY_STARTS),
                             array_pattern_part(a->pattern, ARRAY_COLUMNS), a->values, x};
  return trace_apply_to(op, (trace_arrays){x ? 4 : 3, operands}, (trace_args){0}, (trace_args){0})
      .at[0];
}

static trace_array *times_inverse(const array_sparse *factors, trace_array *x) {
  static const trace_op op = {.build = solve_triangles};
  return on_rows(&op, factors, x);
}

static void *make_incomplete_lu(const trace_call *c) {
  static const trace_op op = {.build = factorise};
  const array_sparse *a = array_with_diagonal(matrix_arg(c));
  return operator_of(array_sparse_new(a->pattern, on_rows(&op, a, NULL)), times_inverse);
}

rg_fn(rg_incomplete_lu)(rg_sparse a) {
  return TRACE_MAKE(rg_fn, make_incomplete_lu, .args = TRACE_ARGS(a.id));
}
