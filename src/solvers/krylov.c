/* Conjugate gradients, BiCGStab and GMRES. Each starts from 0. */
#include "solvers/linear.h"

#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"

static ir_value *inner_product(ir_builder *b, ir_value *x, ir_value *y) {
  return array_reduce_all(b, IR_ADD, MUL(ir_conj(b, x), y));
}

static ir_value *real_product(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *sum = inner_product(b, x, y);
  return ir_is_complex(sum) ? CALL(REAL, sum) : sum;
}

/* x + factor y */
static ir_value *plus(ir_builder *b, ir_value *x, ir_value *factor, ir_value *y) {
  return ADD(x, solver_scaled(b, factor, y));
}

static ir_value *minus(ir_builder *b, ir_value *x, ir_value *factor, ir_value *y) {
  return SUB(x, solver_scaled(b, factor, y));
}

/* The loop that they share. SQUARE is the residual's inner product with itself. */

enum { X, SQUARE, COUNT, RESIDUAL, MOST_STATE = RESIDUAL + 3 };

typedef struct {
  const solver_system *system;
  ir_value *rhs, *size; /* it is brought to size 1, so that no square overflows or vanishes */
  ir_value *bound, *start[MOST_STATE];
} iteration;

static iteration begin(ir_builder *b, const solver_system *s, ir_value *rhs) {
  ir_value *size = array_size_of(b, rhs);
  size = SELECT(IS(size, LE, 0), 1, size);
  rhs = DIV(rhs, array_spread(b, size, rhs));
  ir_value *square = real_product(b, rhs, rhs), *floor = DIV(s->atol, size);
  ir_value *bound = BINARY(IR_MAXIMUM, MUL(square, s->rtol * s->rtol), MUL(floor, floor));
  return (iteration){s, rhs, size, bound, {ir_full_like(b, rhs, 0), square, ir_index(b, 0), rhs}};
}

static ir_value *goes_on(ir_builder *b, const iteration *it, ir_value *const *s) {
  return AND(IS(s[SQUARE], GT, it->bound), IS(s[COUNT], LT, it->system->max_steps));
}

static void iterate(ir_builder *b, iteration *it, int count,
                    void (*step)(ir_builder *, const iteration *, ir_value **), ir_value **found) {
  ir_loop loop = ir_loop_begin(b, ir_values_of(count, it->start));
  step(&loop.body, it, loop.state);
  ir_value **end = ir_loop_end(&loop, goes_on(&loop.test, it, loop.seen))->out;
  found[SOLVER_SOLUTION] =
      solver_scaled(b, SELECT(ir_is_nan(b, end[SQUARE]), NAN, it->size), end[X]);
  found[SOLVER_CONVERGED] = IS(end[SQUARE], LE, it->bound);
  found[SOLVER_STEPS] = end[COUNT];
}

/* Conjugate gradients. WEIGHT is the residual's inner product with its preconditioned form. */

enum { DIRECTION = RESIDUAL + 1, WEIGHT };

static void cg_step(ir_builder *b, const iteration *it, ir_value **s) {
  ir_value *image = solver_image(b, it->system, s[DIRECTION]), *old_weight = s[WEIGHT];
  ir_value *length = DIV(old_weight, real_product(b, s[DIRECTION], image));
  s[X] = plus(b, s[X], length, s[DIRECTION]);
  s[RESIDUAL] = minus(b, s[RESIDUAL], length, image);
  s[SQUARE] = real_product(b, s[RESIDUAL], s[RESIDUAL]);
  ir_value *descent = *solver_help(b, it->system, s[RESIDUAL]);
  s[WEIGHT] = real_product(b, s[RESIDUAL], descent);
  s[DIRECTION] = plus(b, descent, DIV(s[WEIGHT], old_weight), s[DIRECTION]);
  s[COUNT] = ADD(s[COUNT], 1);
}

void solver_cg(ir_builder *b, const solver_system *s, ir_value *rhs, ir_value **found) {
  iteration it = begin(b, s, rhs);
  it.start[DIRECTION] = *solver_help(b, s, it.rhs);
  it.start[WEIGHT] = real_product(b, it.rhs, it.start[DIRECTION]);
  iterate(b, &it, WEIGHT + 1, cg_step, found);
}

/* BiCGStab (van der Vorst, 1992). WEIGHT is the residual's inner product with the shadow. */

/* The usual shadow is the right-hand side. If that has few entries, as a gradient's often has, the
 * method breaks down, so each element gets a share. */
static ir_value *shadow_of(ir_builder *b, ir_value *rhs) {
  ir_value *turns =
      MUL(ir_convert(b, ir_positions(b, ir_shape(rhs)), BASE_F64), 0.6180339887498949);
  ir_value *noise = MUL(ADD(SUB(turns, CALL(FLOOR, turns)), 0.1), 0.25);
  return ADD(rhs, ir_convert(b, noise, ir_dtype(rhs)));
}

static void bicgstab_step(ir_builder *b, const iteration *it, ir_value **s) {
  ir_value *shadow = shadow_of(b, it->rhs), *old_weight = s[WEIGHT];
  ir_value *first = *solver_help(b, it->system, s[DIRECTION]),
           *first_image = solver_image(b, it->system, first);
  ir_value *length = DIV(old_weight, inner_product(b, shadow, first_image));
  ir_value *half = minus(b, s[RESIDUAL], length, first_image);
  ir_value *second = *solver_help(b, it->system, half),
           *second_image = solver_image(b, it->system, second);
  ir_value *square = inner_product(b, second_image, second_image);
  ir_value *smoothing =
      DIV(inner_product(b, second_image, half), SELECT(IS(square, EQ, 0), 1, square));
  s[X] = plus(b, plus(b, s[X], length, first), smoothing, second);
  s[RESIDUAL] = minus(b, half, smoothing, second_image);
  s[SQUARE] = real_product(b, s[RESIDUAL], s[RESIDUAL]);
  s[WEIGHT] = inner_product(b, shadow, s[RESIDUAL]);
  s[DIRECTION] = plus(b, s[RESIDUAL], MUL(DIV(s[WEIGHT], old_weight), DIV(length, smoothing)),
                      minus(b, s[DIRECTION], smoothing, first_image));
  s[COUNT] = ADD(s[COUNT], 1);
}

void solver_bicgstab(ir_builder *b, const solver_system *s, ir_value *rhs, ir_value **found) {
  iteration it = begin(b, s, rhs);
  it.start[DIRECTION] = it.rhs;
  it.start[WEIGHT] = inner_product(b, shadow_of(b, it.rhs), it.rhs);
  iterate(b, &it, WEIGHT + 1, bicgstab_step, found);
}

/* GMRES (Saad and Schultz, 1986), preconditioned on the right.
 *
 * A cycle builds an orthonormal BASIS, in which the operator is a Hessenberg matrix. ROTATION is
 * the product of the Givens rotations that make that triangular, and TRIANGLE has the result's
 * columns as its rows. So the first column of ROTATION is the right-hand side of the small problem.
 */

enum { BASIS = X, INDEX = RESIDUAL, ROTATION, TRIANGLE };

/* Takes the first j + 1 vectors of the basis out of v, and gives `shares` how much of each. */
static ir_value *orthogonalised(ir_builder *b, ir_value *v, ir_value *basis, ir_value *j,
                                ir_value **shares) {
  ir_value *trips = ADD(j, 1);
  ir_loop loop = ir_counted_begin(b, ir_values_of(2, (ir_value *[]){v, *shares}));
  b = &loop.body;
  ir_value *earlier = ir_stack_get(b, basis, loop.counter),
           *share = inner_product(b, earlier, loop.state[0]);
  loop.state[0] = minus(b, loop.state[0], share, earlier);
  loop.state[1] = ir_stack_set(b, loop.state[1], loop.counter, share);
  ir_value **end = ir_counted_end(&loop, trips)->out;
  *shares = end[1];
  return end[0];
}

/* Σ weights[i] rows[i] */
static ir_value *combination(ir_builder *b, ir_value *weights, ir_value *rows, int axis) {
  return ir_sum_over(b, MUL(array_along(b, weights, ir_shape(rows), axis), rows), &IR_DIMS(axis));
}

static void arnoldi_step(ir_builder *b, const iteration *it, ir_value **s, ir_value *first_square) {
  ir_value *j = s[INDEX], *next = ADD(j, 1),
           *column = ir_full_like(b, array_pick(b, s[ROTATION], 0, 0), 0);
  ir_value *v =
      solver_image(b, it->system, *solver_help(b, it->system, ir_stack_get(b, s[BASIS], j)));
  v = orthogonalised(b, v, s[BASIS], j, &column);
  ir_value *below = CALL(SQRT, real_product(b, v, v));
  s[BASIS] = ir_stack_set(b, s[BASIS], next,
                          solver_scaled(b, SELECT(IS(below, EQ, 0), 0, DIV(1, below)), v));

  column = combination(b, column, s[ROTATION], 1);
  ir_value *top = ir_stack_get(b, column, j);
  ir_value *length =
      ir_convert(b, CALL(SQRT, ADD(real_product(b, top, top), MUL(below, below))), ir_dtype(v));
  ir_value *cosine = DIV(top, length), *sine = DIV(ir_convert(b, below, ir_dtype(v)), length);
  ir_value *upper = ir_stack_get(b, s[ROTATION], j), *lower = ir_stack_get(b, s[ROTATION], next);
  ir_value *turned = minus(b, solver_scaled(b, cosine, lower), sine, upper);
  upper = plus(b, solver_scaled(b, ir_conj(b, cosine), upper), sine, lower);
  s[ROTATION] = ir_stack_set(b, ir_stack_set(b, s[ROTATION], j, upper), next, turned);
  s[TRIANGLE] = ir_stack_set(b, s[TRIANGLE], j, ir_stack_set(b, column, j, length));
  ir_value *left = array_pick(b, turned, 0, 0);
  s[SQUARE] = MUL(first_square, real_product(b, left, left));
  s[INDEX] = next;
  s[COUNT] = ADD(s[COUNT], 1);
}

static void gmres_cycle(ir_builder *b, const iteration *it, ir_value **s) {
  const int64_t most = base_max(base_min(it->system->restart, ir_count(it->rhs)), 1);
  ir_value *square = real_product(b, s[RESIDUAL], s[RESIDUAL]), *length = CALL(SQRT, square);
  ir_value *zero = ir_index(b, 0), *first = solver_scaled(b, DIV(1, length), s[RESIDUAL]);
  ir_value *identity =
      ir_convert(b, array_band(b, &IR_DIMS(most + 1, most + 1), IR_EQ, 0), ir_dtype(first));
  ir_value *start[] = {[BASIS] = ir_stack_set(b, ir_stack_new(b, first, most + 1), zero, first),
                       [SQUARE] = square,
                       [COUNT] = s[COUNT],
                       [INDEX] = zero,
                       [ROTATION] = identity,
                       [TRIANGLE] = identity};
  ir_loop loop = ir_loop_begin(b, ir_values_of(BASE_COUNT(start), start));
  arnoldi_step(&loop.body, it, loop.state, square);
  b = &loop.test;
  ir_value **end =
      ir_loop_end(&loop, AND(goes_on(b, it, loop.seen), IS(loop.seen[INDEX], LT, most)))->out;

  b = loop.outer;
  ir_value *places = ir_iota(b, BASE_I64, &IR_DIMS(most + 1, 1), 0);
  ir_value *wanted = ir_mask(b, IS(places, LT, array_spread(b, end[INDEX], places)),
                             ir_slice_axis(b, end[ROTATION], 1, 0, 1));
  ir_value *weights =
      ir_solve(b, ir_transposed(b, end[TRIANGLE]), wanted, (ir_triangle_attrs){.left_side = true});
  s[X] = plus(b, s[X], length,
              *solver_help(b, it->system, combination(b, ir_flatten(b, weights), end[BASIS], 0)));
  s[RESIDUAL] = SUB(it->rhs, solver_image(b, it->system, s[X]));
  s[SQUARE] = end[SQUARE];
  s[COUNT] = end[COUNT];
}

void solver_gmres(ir_builder *b, const solver_system *s, ir_value *rhs, ir_value **found) {
  iteration it = begin(b, s, rhs);
  iterate(b, &it, RESIDUAL + 1, gmres_cycle, found);
}
