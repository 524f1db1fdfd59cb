/* Factorisations and triangular solves: by cuSOLVER and cuBLAS, or else as plain loops.
 *
 * The libraries take one matrix at a time. The loops (lower/linalg) take a step for each column,
 * but on all the batch at once, and a small one runs inside one kernel. So a library gets large
 * matrices in a short batch. Neither threshold has been timed. */
#include "cuda/library/parts.h"

#include "ir/lapack.h"
#include "lower/linalg/stacks.h"

enum {
  SMALL_MATRIX = 32,   /* rows or columns, whichever are fewer: a block holds it all */
  STEPS_IN_A_CALL = 4, /* of a loop, that take as long as the least call of a library */
  NOT_FINITE = -4,     /* the `info` of such a matrix, as on the CPU */
};

static bool suits_library(const ir_value *a) {
  const int64_t steps = base_min(ir_rows(a), ir_columns(a));
  return ir_rows(a) * ir_columns(a) <= INT32_MAX &&
         cuda_wants_library(steps > SMALL_MATRIX && ir_dim(a, BATCH) * STEPS_IN_A_CALL <= steps);
}

/* The type of [batch, sizes…]. */
static const ir_type *stack_of(ir_builder *b, const ir_value *a, base_dtype dtype, ir_dims sizes) {
  sizes = ir_with_leading(ir_dim(a, BATCH), &sizes);
  return ir_tensor_type(b->module, dtype, &sizes);
}

/* Calls cuSOLVER, which works in place on a matrix by columns. Returns that matrix by rows, the
 * results of the types in `between`, and `info`. */
static ir_value **call_solver(ir_builder *b, cuda_routine routine, ir_value *a, ir_value *taus,
                              const ir_type *const *between, int option) {
  ir_value *in[] = {ir_transposed(b, a), taus};
  const ir_type *types[CUDA_MOST_ARRAYS] = {in[0]->type};
  int count = 1;
  while (between && *between) types[count++] = *between++;
  types[count++] = stack_of(b, a, BASE_I32, IR_NO_DIMS);
  ir_value **given =
      cuda_build_call(b, routine, ir_values_of(taus ? 2 : 1, in), types, IR_DIMS(option));
  ir_value **out = ir_new_values(b, count);
  for (int i = 0; i < count; i++)
    out[i] = ir_rank(given[i]) == 3 ? ir_transposed(b, given[i]) : given[i];
  return out;
}

static ir_value *not_a_number(ir_builder *b, const ir_value *like) {
  return ir_splat(b, like->type, (base_scalar){.re = NAN, .im = NAN});
}

/* LAPACK's routines */

/* cuSOLVER may never stop on a matrix that is not finite, so it gets zeros instead. Returns which
 * matrices are sound. */
static ir_value *make_finite(ir_builder *b, ir_value **a) {
  ir_value *finite = AND(CALL(IS_FINITE, CALL(REAL, *a)), CALL(IS_FINITE, CALL(IMAG, *a)));
  finite = ir_reduce(b, IR_AND, finite, &IR_DIMS(ROW, COLUMN));
  *a = SELECT(spread(b, finite, *a, 0), *a, 0);
  return finite;
}

static void spoil_unless(ir_builder *b, ir_value *sound, int count, ir_value **given,
                         ir_value **out) {
  for (int i = 0; i < count - 1; i++)
    out[i] = SELECT(spread(b, sound, given[i], 0), given[i], not_a_number(b, given[i]));
  out[count - 1] = SELECT(sound, given[count - 1], NOT_FINITE);
}

static void eigh(ir_builder *b, ir_value *a, base_lapack_options options, ir_value **out) {
  a = ir_hermitian(b, a, options.lower);
  ir_value *sound = make_finite(b, &a);
  const ir_type *values[] = {stack_of(b, a, base_real_dtype(ir_dtype(a)), IR_DIMS(ir_rows(a))),
                             NULL};
  spoil_unless(b, sound, 3, call_solver(b, CUDA_SYEVD, a, NULL, values, options.vectors), out);
}

static void svd(ir_builder *b, ir_value *a, base_lapack_options options, ir_value **out) {
  const bool is_tall = ir_rows(a) >= ir_columns(a);
  ir_value *tall = is_tall ? a : ir_dagger(b, a), *sound = make_finite(b, &tall);
  const int64_t m = ir_rows(tall), n = ir_columns(tall);
  const base_dtype dtype = ir_dtype(a);
  const ir_type *types[] = {
      stack_of(b, a, base_real_dtype(dtype), IR_DIMS(n)),
      stack_of(b, a, dtype, IR_DIMS(options.vectors && options.full ? m : n, m)),
      stack_of(b, a, dtype, IR_DIMS(n, n)), NULL};
  const int job = !options.vectors ? 'N' : options.full ? 'A' : 'S';
  spoil_unless(b, sound, 5, call_solver(b, CUDA_GESVD, tall, NULL, types, job), out);
  ir_value *u = is_tall ? out[2] : ir_dagger(b, out[3]),
           *v = is_tall ? out[3] : ir_dagger(b, out[2]);
  out[0] = a;
  out[2] = options.vectors ? u : ir_full_like(b, u, 0);
  out[3] = options.vectors ? v : ir_full_like(b, v, 0);
}

static bool by_library(ir_builder *b, base_lapack_options options, ir_value **in, ir_value **out) {
  ir_value *a = in[0];
  if (ir_rank(a) != 3 || !suits_library(a)) return false;
  const bool is_lu = options.routine == BASE_GETRF;
  switch (options.routine) {
  case BASE_GETRF:
  case BASE_GEQRF: {
    const ir_dims steps = IR_DIMS(base_min(ir_rows(a), ir_columns(a)));
    const ir_type *types[] = {stack_of(b, a, is_lu ? BASE_I32 : ir_dtype(a), steps), NULL};
    ir_value **given = call_solver(b, is_lu ? CUDA_GETRF : CUDA_GEQRF, a, NULL, types, 0);
    for (int i = 0; i < 2 + is_lu; i++) out[i] = given[i];
    return true;
  }
  case BASE_SYEVD: eigh(b, a, options, out); return true;
  case BASE_GESDD:
  case BASE_GESVD: svd(b, a, options, out); return true;
  default: return false;
  }
}

/* The ops that the others are written in */

static ir_value *q_of(ir_builder *b, ir_value *reflectors, ir_value *taus) {
  ir_value *identity = ir_convert(b, ir_in_band(b, reflectors, IR_EQ), ir_dtype(reflectors));
  if (!ir_count(taus)) return identity;
  if (suits_library(reflectors)) return call_solver(b, CUDA_ORGQR, reflectors, taus, NULL, 0)[0];
  return lower_apply_q(b, (ir_value *[]){reflectors, taus, identity}, true, false);
}

/* A matrix that is not positive definite gives NaN throughout. */
static ir_value *cholesky(ir_builder *b, ir_value *a, bool lower) {
  ir_value *info = NULL;
  if (suits_library(a)) { /* the transposes cancel */
    ir_value **given = call_solver(b, CUDA_POTRF, ir_transposed(b, a), NULL, NULL, !lower);
    a = ir_transposed(b, given[0]);
    info = given[1];
  } else {
    a = lower_cholesky(b, a, lower);
  }
  ir_value *sound = ir_reduce(b, IR_AND, IS(CALL(REAL, ir_diagonal(b, a)), GT, 0), &IR_DIMS(1));
  if (info) sound = AND(sound, IS(info, EQ, 0));
  return SELECT(spread(b, sound, a, 0), ir_band(b, a, lower ? IR_GE : IR_LE), not_a_number(b, a));
}

static ir_value *solve(ir_builder *b, ir_value **in, ir_triangle_attrs how) {
  if (base_max(ir_rows(in[1]), ir_columns(in[1])) > INT32_MAX || !suits_library(in[0]))
    return lower_solve_triangle(b, in[0], in[1], how);
  return cuda_build_call(b, CUDA_TRSM, ir_values_of(2, in), (const ir_type *[]){in[1]->type, NULL},
                         IR_DIMS(how.lower, how.left_side, how.unit_diagonal, how.transpose_a))[0];
}

static ir_value *triangle_op(ir_builder *b, const ir_op *op) {
  if (!ir_count(op->out[0])) return ir_full_like(b, op->out[0], 0);
  const base_dtype dtype = ir_dtype(op->out[0]);
  ir_value *in[2] = {0};
  for (int i = 0; i < op->in_count; i++) {
    const int64_t m = ir_rows(op->in[i]), n = ir_columns(op->in[i]);
    in[i] = ir_reshape(b, ir_convert(b, op->in[i], ir_sum_dtype(dtype)),
                       &IR_DIMS(ir_count(op->in[i]) / (m * n), m, n));
  }
  ir_value *x = op->code == IR_CHOLESKY ? cholesky(b, in[0], op->triangle->lower)
                                        : solve(b, in, *op->triangle);
  return ir_convert(b, ir_reshape(b, x, ir_shape(op->out[0])), dtype);
}

bool cuda_expand_factorisation(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code == IR_CHOLESKY || op->code == IR_TRIANGULAR_SOLVE)
    return (out[0] = triangle_op(b, op));
  if (op->code == IR_CUSTOM_CALL && lower_is_form_q(op))
    return (out[0] = q_of(b, op->in[0], op->in[1]));
  return ir_is_lapack(op) && lower_expand_lapack(b, op, out, by_library);
}
