/* Legalisation: the ops of Reactant.jl's dialect that move elements or work on matrices. Its
 * elementwise ones are in functions.c. Leading axes of a matrix are a batch. */
#include "ir/lapack.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/matrix.h"
#include "lower/legalize/builtin.h"

/* Moves */

static int axis_of(const lower_call *c) {
  const int64_t axis = lower_integer_setting(c, "dimension");
  lower_require(c, axis < ir_rank(c->site->in[0]), "a dimension that its operand has");
  return (int)axis;
}

/* [a, b, c, d] by 1 is [b, c, d, a]. */
static ir_value *rotated(const lower_call *c, int64_t amount) {
  ir_builder *b = c->site->b;
  ir_value *x = c->site->in[0];
  const int axis = axis_of(c);
  const int64_t size = ir_dim(x, axis), cut = size ? (amount % size + size) % size : 0;
  ir_value *parts[] = {ir_slice_axis(b, x, axis, cut, size), ir_slice_axis(b, x, axis, 0, cut)};
  return ir_concatenate(b, 2, parts, axis);
}

static void rotate(const lower_call *c) {
  c->site->out[0] = rotated(c, lower_integer_setting(c, "amount"));
}

static void rotate_several(const lower_call *c) {
  const int64_t left = lower_integer_setting(c, "left_amount");
  const int count = c->site->op->out_count;
  lower_require(c, count - 1 - left == lower_integer_setting(c, "right_amount"),
                "a result for each amount");
  for (int i = 0; i < count; i++) c->site->out[i] = rotated(c, left - i);
}

/* By 1 and 2, [a, b, c] is extended to [a, a, b, c, b, c], and wrapped to [c, a, b, c, a, b]. The
 * variant is true for the second. */
static void lengthen(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = c->site->in[0];
  const int axis = axis_of(c);
  const int64_t size = ir_dim(x, axis), left = lower_integer_setting(c, "lhs"),
                right = lower_integer_setting(c, "rhs");
  const int64_t before = c->builtin->variant ? size - left : 0;
  const int64_t after = c->builtin->variant ? 0 : size - right;
  ir_value *parts[] = {ir_slice_axis(b, x, axis, before, before + left), x,
                       ir_slice_axis(b, x, axis, after, after + right)};
  c->site->out[0] = ir_concatenate(b, 3, parts, axis);
}

/* Operands and flags */

static ir_value *matrix(const lower_call *c, int operand) {
  lower_require(c, ir_rank(c->site->in[operand]) >= 2, "matrices");
  return c->site->in[operand];
}

static ir_value *scaled(const lower_call *c, int factor, ir_value *x) {
  ir_builder *b = c->site->b;
  ir_value *k = c->site->in[factor];
  if (ir_is_splat_of(k, 1)) return x;
  return MUL(ir_broadcast(b, ir_convert(b, k, ir_dtype(x)), ir_shape(x)), x);
}

/* BLAS does not read what it multiplies by a zero, which may hold anything. */
static ir_value *plus_scaled(const lower_call *c, ir_value *sum, int factor, ir_value *x) {
  ir_builder *b = c->site->b;
  if (ir_is_splat_of(c->site->in[factor], 0)) return sum;
  ir_value *term = scaled(c, factor, x);
  ir_value *unread = ir_broadcast(b, IS(c->site->in[factor], EQ, 0), ir_shape(x));
  return ADD(sum, SELECT(AND(unread, ir_is_nan(b, term)), 0, term));
}

static bool is_left(const lower_call *c) {
  return lower_choice_setting(c, "side", (const char *const[]){"left", "right", NULL}) == 0;
}

/* F, the whole of a symmetric matrix, is read as its upper triangle. */
static bool is_lower(const lower_call *c) {
  return lower_choice_setting(c, "uplo", (const char *const[]){"U", "L", "F", NULL}) == 1;
}

static bool has_unit_diagonal(const lower_call *c) {
  return lower_choice_setting(c, "diag", (const char *const[]){"nonunit", "unit", NULL});
}

static ir_transposition transposition(const lower_call *c, const char *name) {
  return lower_choice_setting(c, name, (const char *const[]){"none", "transpose", "adjoint", NULL});
}

/* Products and solves */

static ir_value *symmetric(const lower_call *c, ir_value *x) {
  ir_builder *b = c->site->b;
  return SELECT(ir_in_band(b, x, is_lower(c) ? IR_GE : IR_LE), x, ir_transposed(b, x));
}

static ir_value *applied(const lower_call *c, ir_value *a, ir_value *x) {
  return is_left(c) ? ir_matmul(c->site->b, a, x) : ir_matmul(c->site->b, x, a);
}

static ir_value *turned(const lower_call *c, ir_value *x, const char *flag) {
  const ir_transposition how = transposition(c, flag);
  if (!how) return x;
  return how == IR_ADJOINT ? ir_dagger(c->site->b, x) : ir_transposed(c->site->b, x);
}

static void gemm(const lower_call *c) {
  enum { ALPHA, A, B, BETA, C };
  ir_value *a = turned(c, matrix(c, A), "transa"), *x = turned(c, matrix(c, B), "transb");
  c->site->out[0] =
      plus_scaled(c, scaled(c, ALPHA, ir_matmul(c->site->b, a, x)), BETA, matrix(c, C));
}

static void symm(const lower_call *c) {
  enum { A, B, C, ALPHA, BETA };
  ir_value *product = applied(c, symmetric(c, matrix(c, A)), matrix(c, B));
  c->site->out[0] = plus_scaled(c, scaled(c, ALPHA, product), BETA, matrix(c, C));
}

/* The whole result is computed, whichever triangle `output_uplo` asks for. */
static void syrk(const lower_call *c) {
  enum { A, C, ALPHA, BETA };
  ir_builder *b = c->site->b;
  ir_value *a = matrix(c, A), *other = ir_transposed(b, a);
  const ir_transposition how = transposition(c, "transpose");
  lower_require(c, how != IR_ADJOINT || !ir_is_complex(a), "a plain transposition");
  ir_value *product = how ? ir_matmul(b, other, a) : ir_matmul(b, a, other);
  c->site->out[0] = plus_scaled(c, scaled(c, ALPHA, product), BETA, symmetric(c, matrix(c, C)));
}

static void trmm(const lower_call *c) {
  enum { A, B, ALPHA };
  ir_builder *b = c->site->b;
  ir_value *a = ir_band(b, matrix(c, A), is_lower(c) ? IR_GE : IR_LE);
  if (has_unit_diagonal(c)) a = SELECT(ir_in_band(b, a, IR_EQ), 1, a);
  a = turned(c, a, "transpose");
  c->site->out[0] = scaled(c, ALPHA, applied(c, a, matrix(c, B)));
}

static void trsm(const lower_call *c) {
  enum { ALPHA, A, B };
  const ir_triangle_attrs how = {is_lower(c), is_left(c), has_unit_diagonal(c),
                                 transposition(c, "transa")};
  c->site->out[0] = ir_solve(c->site->b, matrix(c, A), scaled(c, ALPHA, matrix(c, B)), how);
}

/* Factorisations */

/* Reactant chooses the width of pivots and of `info`. */
static void give(const lower_call *c, int result, ir_value *x) {
  c->site->out[result] = ir_convert(c->site->b, x, c->types[result]->dtype);
}

/* A size that the result's type gives, counted from its last axis. */
static int64_t declared_size(const lower_call *c, int result, int from_last) {
  const ir_type *type = c->types[result];
  lower_require(c, type->count != IR_DYNAMIC && type->shape.len > from_last,
                "results of static shapes, with the axes of its routine");
  return type->shape.at[type->shape.len - 1 - from_last];
}

static ir_value *zeros(const lower_call *c, int result) {
  lower_require(c, c->types[result]->count != IR_DYNAMIC, "results of static shapes");
  return ir_full(c->site->b, c->types[result], 0);
}

static const ir_op *lapack(const lower_call *c, base_lapack_options options) {
  return ir_lapack(c->site->b, options, c->site->in);
}

/* The factors, the pivots, the permutation that those make, and `info`. Rows count from 1. */
static void lu(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value **found = lapack(c, (base_lapack_options){.routine = BASE_GETRF})->out;
  ir_dims column = *ir_shape(found[0]), vector = column;
  column.at[--vector.len] = 1;
  const int axis = vector.len - 1;
  ir_value *order = ir_swap_rows(b, ADD(ir_iota(b, BASE_I32, &column, axis), 1), found[1]);
  give(c, 0, found[0]);
  give(c, 1, found[1]);
  give(c, 2, ir_slice_axis(b, ir_reshape(b, order, &vector), axis, 0, declared_size(c, 2, 0)));
  give(c, 3, found[2]);
}

/* From the factors and the pivots of P A = L U. */
static void inverse(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *factors = matrix(c, 0), *pivots = ir_convert(b, c->site->in[1], BASE_I32);
  lower_require(c, ir_rank(pivots) == ir_rank(factors) - 1, "a vector of pivots for each matrix");
  ir_value *x = ir_convert(b, ir_in_band(b, factors, IR_EQ), ir_dtype(factors));
  x = ir_solve(b, factors, ir_swap_rows(b, x, pivots),
               (ir_triangle_attrs){.lower = true, .left_side = true, .unit_diagonal = true});
  give(c, 0, ir_solve(b, factors, x, (ir_triangle_attrs){.left_side = true}));
}

static void potrf(const lower_call *c) {
  ir_value **found = lapack(c, (base_lapack_options){BASE_POTRF, .lower = is_lower(c)})->out;
  for (int i = 0; i < 2; i++) give(c, i, found[i]);
}

static void geqrf(const lower_call *c) {
  ir_value **found = lapack(c, (base_lapack_options){.routine = BASE_GEQRF})->out;
  for (int i = 0; i < 3; i++) give(c, i, i < 2 ? found[i] : zeros(c, i));
}

/* The first result, Q, with as many columns as its type has. */
static void give_q(const lower_call *c, ir_value *reflectors, ir_value *scales) {
  ir_builder *b = c->site->b;
  ir_value *in[] = {ir_resize_matrix(b, reflectors, ir_rows(reflectors), declared_size(c, 0, 0)),
                    scales};
  give(c, 0, ir_lapack(b, (base_lapack_options){.routine = BASE_ORGQR}, in)->out[0]);
}

static void orgqr(const lower_call *c) { give_q(c, matrix(c, 0), c->site->in[1]); }

static void qr(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value **found = lapack(c, (base_lapack_options){.routine = BASE_GEQRF})->out;
  give_q(c, found[0], found[1]);
  ir_value *top = ir_resize_matrix(b, found[0], declared_size(c, 1, 1), ir_columns(found[0]));
  give(c, 1, ir_band(b, top, IR_LE));
}

static void apply_q(const lower_call *c, ir_value *scales) {
  const ir_transposition how = transposition(c, "transpose");
  lower_require(c, how != IR_TRANSPOSED || !ir_is_complex(c->site->in[0]),
                "the adjoint of a complex matrix, and not its transpose");
  const base_lapack_options options = {BASE_ORMQR, .left = is_left(c), .transpose = how};
  ir_value *in[] = {c->site->in[0], scales, c->site->in[2]};
  give(c, 0, ir_lapack(c->site->b, options, in)->out[0]);
}

static void ormqr(const lower_call *c) { apply_q(c, c->site->in[1]); }

static ir_value *index_in(ir_builder *b, const ir_value *x, int from_last) {
  return ir_iota(b, BASE_I64, ir_shape(x), ir_rank(x) - 1 - from_last);
}

/* A block of reflectors V is I - V T V^H, and the blocks' triangles T lie side by side. With the
 * scales on the diagonal of D, and U the part of V^H V above its own, (I + D U) T = D. */
static void geqrt(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value **found = lapack(c, (base_lapack_options){.routine = BASE_GEQRF})->out;
  const int64_t width = declared_size(c, 1, 1), count = declared_size(c, 1, 0);
  lower_require(c, width > 0, "blocks of one column or more");
  ir_value *v = ir_unit_lower(b, ir_resize_matrix(b, found[0], ir_rows(found[0]), count));
  ir_value *gram = ir_matmul(b, ir_dagger(b, v), v), *scales = ir_by_row(b, found[1], gram);
  ir_value *in_block = IS(DIV(index_in(b, gram, 1), width), EQ, DIV(index_in(b, gram, 0), width));
  ir_value *t = ir_solve(b, ir_mask(b, in_block, MUL(scales, gram)), ir_band(b, scales, IR_EQ),
                         (ir_triangle_attrs){.left_side = true, .unit_diagonal = true});
  const int64_t blocks = (count + width - 1) / width;
  const int rows = ir_rank(t) - 2;
  t = ir_split_axis(b, ir_resize_matrix(b, t, blocks * width, count), rows, blocks);
  give(c, 0, found[0]);
  give(c, 1, ir_sum_over(b, t, &IR_DIMS(rows)));
  give(c, 2, zeros(c, 2));
}

/* The diagonals of geqrt's triangles are geqrf's scales. */
static void gemqrt(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *t = matrix(c, 1);
  ir_value *diagonals =
      IS(index_in(b, t, 1), EQ, BINARY(IR_REMAINDER, index_in(b, t, 0), ir_rows(t)));
  apply_q(c, ir_sum_over(b, ir_mask(b, diagonals, t), &IR_DIMS(ir_rank(t) - 2)));
}

/* The vectors, the values and `info`. */
static void syevd(const lower_call *c) {
  const base_lapack_options options = {BASE_SYEVD, .lower = is_lower(c), .vectors = true};
  ir_value **found = lapack(c, options)->out;
  for (int i = 0; i < 3; i++) give(c, i, found[i]);
}

static void gtsv(const lower_call *c) {
  ir_value **found = lapack(c, (base_lapack_options){.routine = BASE_GTSV})->out;
  for (int i = 0; i < 2; i++) give(c, i, found[3 + i]);
}

/* U, the values, the adjoint of V, and `info`. The variant is the routine. */
static void svd(const lower_call *c) {
  const ir_settings settings = c->site->op->custom->settings;
  const base_lapack_options options = {c->builtin->variant,
                                       .vectors = ir_setting_number(settings, "compute_uv", 1) != 0,
                                       .full = ir_setting_number(settings, "full", 0) != 0};
  ir_value **found = lapack(c, options)->out;
  give(c, 0, options.vectors ? found[2] : zeros(c, 0));
  give(c, 1, found[1]);
  give(c, 2, options.vectors ? found[3] : zeros(c, 2));
  give(c, 3, found[4]);
}

/* clang-format off */
const lower_builtin lower_reactant_builtins[] = {
  {"enzymexla.rotate",       rotate,         1, 1, 0},
  {"enzymexla.multi_rotate", rotate_several, 1, LOWER_ANY, 0},
  {"enzymexla.wrap",         lengthen,       1, 1, true},
  {"enzymexla.extend",       lengthen,       1, 1, false},
  {"enzymexla.blas.gemm",    gemm,           5, 1, 0},
  {"enzymexla.blas.symm",    symm,           5, 1, 0},
  {"enzymexla.blas.syrk",    syrk,           4, 1, 0},
  {"enzymexla.blas.trmm",    trmm,           3, 1, 0},
  {"enzymexla.blas.trsm",    trsm,           3, 1, 0},
  {"enzymexla.linalg.lu",    lu,             1, 4, 0},
  {"enzymexla.linalg.qr",    qr,             1, 2, 0},
  {"enzymexla.linalg.svd",   svd,            1, 4, BASE_GESDD},
  {"enzymexla.lapack.getrf", lu,             1, 4, 0},
  {"enzymexla.lapack.getri", inverse,        2, 1, 0},
  {"enzymexla.lapack.potrf", potrf,          1, 2, 0},
  {"enzymexla.lapack.geqrf", geqrf,          1, 3, 0},
  {"enzymexla.lapack.orgqr", orgqr,          2, 1, 0},
  {"enzymexla.lapack.ormqr", ormqr,          3, 1, 0},
  {"enzymexla.lapack.geqrt", geqrt,          1, 3, 0},
  {"enzymexla.lapack.gemqrt", gemqrt,        3, 1, 0},
  {"enzymexla.lapack.syevd", syevd,          1, 3, 0},
  {"enzymexla.lapack.gtsv",  gtsv,           4, 2, 0},
  {"enzymexla.linalg.tridiagonal_solve", gtsv, 4, 2, 0},
  {"enzymexla.lapack.gesdd", svd,            1, 4, BASE_GESDD},
  {"enzymexla.lapack.gesvd", svd,            1, 4, BASE_GESVD},
  {"enzymexla.lapack.gesvj", svd,            1, 4, BASE_GESVD},
  {0},
};
/* clang-format on */
