/* Conjugate gradients, BiCGStab and GMRES. Each starts from 0. */
#include "solvers/krylov.h"

static rg_array inner_product(rg_array x, rg_array y) { return rg_sum(rg_mul(rg_conj(x), y)); }

static rg_array real_product(rg_array x, rg_array y) { return rg_real(inner_product(x, y)); }

/* x + factor y */
static rg_array plus(rg_array x, rg_array factor, rg_array y) {
  return rg_add(x, rg_mul(factor, y));
}

static rg_array minus(rg_array x, rg_array factor, rg_array y) {
  return rg_sub(x, rg_mul(factor, y));
}

static rg_array preconditioned(const solver_krylov *k, rg_array x) {
  return k->preconditioner.id ? rg_call1(k->preconditioner, x) : rg_copy(x);
}

/* What they share. A square is the residual's inner product with itself. */

typedef struct {
  rg_array b, size; /* b is divided by its size, so that no square overflows or vanishes */
  rg_array x, residual, square, bound, steps;
} iteration;

static iteration begin(const solver_krylov *k, rg_array b) {
  rg_array size = solver_size_of(b);
  size = rg_where(rg_less_equal(size, 0), 1, size);
  b = rg_div(b, size);
  rg_array square = real_product(b, b);
  rg_array bound = rg_maximum(rg_mul(square, k->rtol * k->rtol), rg_square(rg_div(k->atol, size)));
  return (iteration){b,      size,  rg_zeros_like(b),        rg_copy(b),
                     square, bound, solver_number(RG_I64, 0)};
}

static rg_array goes_on(const solver_krylov *k, const iteration *it) {
  return rg_logical_and(rg_greater(it->square, it->bound), rg_less(it->steps, k->max_steps));
}

static void move_to(const iteration *it, rg_array x, rg_array residual) {
  rg_assign(it->x, x);
  rg_assign(it->residual, residual);
  rg_assign(it->square, real_product(residual, residual));
  rg_add_at(it->steps, 1);
}

static rg_list results_of(const iteration *it) {
  return rg_list_of(rg_mul(rg_where(rg_isnan(it->square), NAN, it->size), it->x),
                    rg_less_equal(it->square, it->bound), it->steps);
}

rg_list solver_cg(const solver_krylov *k, rg_array b) {
  const iteration it = begin(k, b);
  rg_array direction = preconditioned(k, it.b), weight = real_product(it.b, direction);
  RG_WHILE (goes_on(k, &it)) {
    rg_array image = rg_call1(k->f, direction),
             length = rg_div(weight, real_product(direction, image));
    move_to(&it, plus(it.x, length, direction), minus(it.residual, length, image));
    rg_array descent = preconditioned(k, it.residual), next = real_product(it.residual, descent);
    rg_assign(direction, plus(descent, rg_div(next, weight), direction));
    rg_assign(weight, next);
  }
  return results_of(&it);
}

/* BiCGStab (van der Vorst, 1992) */

/* The usual shadow is b. If that has few entries, as a gradient's often has, the method breaks
 * down, so each element gets a share. */
static rg_array shadow_of(rg_array b) {
  return rg_add(b, rg_mul(rg_sub(solver_uneven_like(b, 1), 0.4), 0.25));
}

rg_list solver_bicgstab(const solver_krylov *k, rg_array b) {
  const iteration it = begin(k, b);
  rg_array shadow = shadow_of(it.b), direction = rg_copy(it.b),
           weight = inner_product(shadow, it.b);
  RG_WHILE (goes_on(k, &it)) {
    rg_array first = preconditioned(k, direction), first_image = rg_call1(k->f, first);
    rg_array length = rg_div(weight, inner_product(shadow, first_image));
    rg_array half = minus(it.residual, length, first_image);
    rg_array second = preconditioned(k, half), second_image = rg_call1(k->f, second);
    rg_array square = real_product(second_image, second_image);
    rg_array smoothing =
        rg_div(inner_product(second_image, half), rg_where(rg_equal(square, 0), 1, square));
    move_to(&it, plus(plus(it.x, length, first), smoothing, second),
            minus(half, smoothing, second_image));
    rg_array next = inner_product(shadow, it.residual);
    rg_assign(direction, plus(it.residual, rg_mul(rg_div(next, weight), rg_div(length, smoothing)),
                              minus(direction, smoothing, first_image)));
    rg_assign(weight, next);
  }
  return results_of(&it);
}

/* GMRES (Saad and Schultz, 1986), preconditioned on the right.
 *
 * A cycle builds an orthonormal basis, in which the operator is a Hessenberg matrix. `rotation` is
 * the product of the Givens rotations that make that triangular, and `triangle` has the result's
 * columns as its rows. So the first column of `rotation` is the right-hand side of the small
 * problem. */

typedef struct {
  rg_array basis, rotation, triangle, count;
} cycle;

static rg_array row(rg_array rows, rg_array i) { return rg_at(rows, i, RG_UNCHECKED); }

/* Adds a vector to the basis, and returns the share of the first residual that is left. */
static rg_array arnoldi_step(const solver_krylov *k, const cycle *c) {
  rg_array j = rg_copy(c->count), next = rg_add(j, 1),
           column = rg_zeros_like(rg_at(c->rotation, 0));
  rg_array v = rg_call1(k->f, preconditioned(k, row(c->basis, j)));
  RG_FOR (i, 0, next) {
    rg_array share = inner_product(row(c->basis, i), v);
    rg_assign(v, minus(v, share, row(c->basis, i)));
    rg_assign(row(column, i), share);
  }
  rg_array below = rg_sqrt(real_product(v, v));
  rg_assign(row(c->basis, next), rg_mul(v, rg_where(rg_equal(below, 0), 0, rg_reciprocal(below))));

  column = rg_sum(rg_mul(c->rotation, column), RG_AXIS(1));
  rg_array top = row(column, j), length = rg_sqrt(rg_add(real_product(top, top), rg_square(below)));
  rg_array cosine = rg_div(top, length), sine = rg_div(below, length);
  rg_array upper = row(c->rotation, j), lower = row(c->rotation, next);
  rg_array turned = minus(rg_mul(cosine, lower), sine, upper);
  rg_assign(upper, plus(rg_mul(rg_conj(cosine), upper), sine, lower));
  rg_assign(lower, turned);
  rg_assign(top, length);
  rg_assign(row(c->triangle, j), column);
  rg_assign(c->count, next);
  return rg_at(turned, 0);
}

rg_list solver_gmres(const solver_krylov *k, rg_array b) {
  const iteration it = begin(k, b);
  const int64_t most = base_max(base_min(k->restart, rg_size(b)), 1);
  const rg_dtype dtype = rg_dtype_of(b);
  RG_WHILE (goes_on(k, &it)) {
    rg_array square = real_product(it.residual, it.residual), length = rg_sqrt(square);
    const cycle c = {rg_zeros(dtype, solver_with_leading(most + 1, rg_shape_of(b))),
                     rg_eye(dtype, most + 1), rg_eye(dtype, most + 1), solver_number(RG_I64, 0)};
    rg_assign(rg_at(c.basis, 0), rg_mul(it.residual, rg_reciprocal(length)));
    rg_assign(it.square, square);
    RG_WHILE (rg_logical_and(goes_on(k, &it), rg_less(c.count, most))) {
      rg_array left = arnoldi_step(k, &c);
      rg_assign(it.square, rg_mul(square, real_product(left, left)));
      rg_add_at(it.steps, 1);
    }
    rg_array is_used = rg_less(rg_arange(RG_I64, 0, most + 1), c.count);
    rg_array weights = rg_solve_triangular(rg_transpose(c.triangle),
                                           rg_where(is_used, rg_at(c.rotation, RG_ALL, 0), 0),
                                           RG_UPPER, RG_ALLOW_SINGULAR);
    rg_array sum = rg_sum(rg_mul(rg_reshape(weights, RG_SHAPE(most + 1, 1)),
                                 rg_reshape(c.basis, RG_SHAPE(most + 1, rg_size(b)))),
                          RG_AXIS(0));
    rg_assign(it.x, plus(it.x, length, preconditioned(k, rg_reshape(sum, rg_shape_of(b)))));
    rg_assign(it.residual, rg_sub(it.b, rg_call1(k->f, it.x)));
  }
  return results_of(&it);
}
