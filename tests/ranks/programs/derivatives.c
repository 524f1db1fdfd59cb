/* Derivatives through exchanges, against finite differences of the loss that the ranks share. */
#include "ranks.h"

static rg_comm line;

static rg_array total(rg_array y) {
  rg_array weights = numbers_of(rank + 50, rg_shape_of(y));
  return rg_all_reduce(rg_sum(rg_mul(rg_sin(y), weights)), world, RG_BY_SUM);
}

static rg_array collectives(rg_array x) {
  rg_array y = rg_mul(x, rg_all_reduce(x, world, RG_BY_SUM));
  y = rg_add(rg_sin(y), rg_broadcast_from(rg_cos(y), world, size - 1));
  y = rg_add(y, rg_all_reduce(y, world, RG_BY_MAX));
  y = rg_reduce_scatter(rg_all_gather(rg_tanh(y), world, RG_AXIS(1)), world, RG_BY_SUM);
  return total(rg_all_to_all(rg_mul(y, rank + 1), world, 1, 0));
}

/* What is sent is constant on the first rank, and what is received is dead on the last. */
static rg_array lopsided(rg_array x) {
  rg_array sent = rank == 0 ? rg_ones_like(x) : rg_square(x);
  rg_array got = rg_send_receive(sent, world, (rank + 1) % size, (rank + size - 1) % size);
  return total(rank == size - 1 ? x : rg_mul(x, got));
}

/* The first rank's operands are one for all lanes. */
static rg_array lane(rg_array x) {
  rg_array y = rg_copy(rank ? x : rg_copy(0.5));
  RG_FOR (t, 0, 2) {
    rg_assign(y, rg_sin(rg_send_receive(y, world, (rank + 1) % size, (rank + size - 1) % size)));
  }
  return rg_mul(x, y);
}

static rg_array lanes(rg_array x) { return total(rg_call1(rg_vmap(rg_func(lane)), x)); }

/* Only the first rank's steps are nonlinear, and only it has much to keep. */
static void step(rg_array u) {
  rg_exchange_halo(u, line, 1);
  rg_array mean = rg_mul(0.5, rg_add(rg_at(u, RG_RANGE(0, -2)), rg_at(u, RG_RANGE(2, RG_END))));
  rg_assign(rg_at(u, RG_RANGE(1, -1)), rank ? mean : rg_add(mean, rg_mul(0.1, rg_sin(mean))));
}

static rg_array counted(rg_array x) {
  rg_array u = rg_copy(x);
  RG_FOR (t, 0, 7, RG_CHECKPOINTS(3)) {
    RG_FOR (k, 0, 2) {
      step(u);
    }
  }
  return total(u);
}

static rg_array until_small(rg_array x) {
  rg_array u = rg_copy(x);
  RG_WHILE (rg_greater(rg_all_reduce(rg_sum(rg_square(u)), world, RG_BY_SUM), 0.5)) {
    rg_call(rg_checkpoint(rg_func(step)), u);
    rg_assign(u, rg_mul(u, 0.95));
  }
  return total(u);
}

static double dot(rg_array a, rg_array b) { return sum_over_ranks(rg_item(rg_sum(rg_mul(a, b)))); }

static bool is_near(double x, double y) { return fabs(x - y) <= 1e-5 * (1 + fabs(y)); }

static rg_array difference(rg_fn f, rg_array x, rg_array v) {
  const double h = 1e-6;
  rg_array ahead = rg_call1(f, rg_add(x, rg_mul(h, v)));
  return rg_div(rg_sub(ahead, rg_call1(f, rg_sub(x, rg_mul(h, v)))), 2 * h);
}

static void check_derivatives(rg_fn plain, rg_shape shape) {
  RG_SCOPE;
  rg_array x = numbers_of(rank, shape), v = numbers_of(rank + 20, shape);
  const double slope = rg_item(difference(rg_jit(plain), x, v));
  CHECK(is_near(rg_item(rg_get(rg_call(rg_jvp(plain), x, v), 1)), slope));
  CHECK(is_near(dot(rg_call1(rg_grad(plain), x), v), slope));
}

static void second_order(void) {
  rg_array x = numbers_of(rank, RG_SHAPE(4)), v = numbers_of(rank + 20, RG_SHAPE(4));
  rg_fn gradient = rg_jit(rg_grad(rg_func(lopsided)));
  const double bend = dot(difference(gradient, x, v), x);
  CHECK(is_near(dot(rg_get(rg_call(rg_jvp(gradient), x, v), 1), x), bend));
  CHECK(is_near(dot(rg_get(rg_call(rg_vjp(gradient), x, v), 1), x), bend));
}

static void eager_tape(void) {
  rg_array x = numbers_of(rank, RG_SHAPE(4));
  rg_tape tape = rg_watch(x);
  rg_array gradient = rg_get(rg_backward(tape, lopsided(x)), 0);
  CHECK(is_close(gradient, rg_call1(rg_grad(rg_func(lopsided)), x)));
}

/* Its least value is at the mean of the ranks' numbers and of 0, if the last term counts once. */
static rg_array ridge(rg_array given) {
  rg_array w = rg_replicated(given, world);
  return rg_add(rg_all_reduce(rg_sum(rg_square(rg_sub(w, rank))), world, RG_BY_SUM),
                rg_sum(rg_square(w)));
}

/* w³ + w, where w is marked twice over, in a loop, and is also used as it came. */
static rg_array cubic(rg_array w) {
  rg_array sum = rg_copy(w);
  RG_FOR (t, 0, 2) {
    rg_array part = rg_div(rg_pow(rg_replicated(rg_replicated(w, world), world), 3), 2 * size);
    rg_add_at(sum, rg_all_reduce(part, world, RG_BY_SUM));
  }
  return sum;
}

static rg_array after_a_step(rg_array w) {
  return cubic(rg_sub(w, rg_mul(0.1, rg_call1(rg_grad(rg_func(cubic)), w))));
}

/* The first element is shared, and the second is this rank's. */
static rg_array partly_shared(rg_array x) {
  return rg_all_reduce(rg_mul(rg_replicated(rg_at(x, 0), world), rg_at(x, 1)), world, RG_BY_SUM);
}

static rg_array tied(rg_array x) { return rg_all_reduce(x, world, RG_BY_MIN); }

static void shared_variable(void) {
  rg_array one = rg_copy(1.0);
  CHECK(is_near(rg_item(rg_call1(rg_grad(rg_func(cubic)), one)), 4));
  CHECK(is_near(rg_item(rg_call1(rg_grad(rg_func(after_a_step)), one)), (3 * 0.36 + 1) * 0.4));
  rg_array parts = rg_call1(rg_grad(rg_func(partly_shared)), rg_ones(RG_F64, RG_SHAPE(2)));
  CHECK(rg_item(rg_at(parts, 0)) == size && rg_item(rg_at(parts, 1)) == 1);
  CHECK(is_near(rg_item(rg_call1(rg_grad(rg_func(tied)), one)), 1.0 / size));
  rg_array best = rg_get(rg_lbfgs(rg_func(ridge), rg_full(RG_F64, RG_SHAPE(1), 9)), 0);
  CHECK(is_near(rg_item(best), size * (size - 1) / 2.0 / (size + 1)));
}

int main(void) {
  RG_SCOPE;
  begin();
  MPI_Comm cartesian;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){0}, 0, &cartesian);
  line = rg_comm_new(cartesian);
  check_derivatives(rg_func(collectives), RG_SHAPE(size, 2));
  check_derivatives(rg_func(lopsided), RG_SHAPE(3));
  check_derivatives(rg_func(counted), RG_SHAPE(rank ? 5 : 40, 3));
  check_derivatives(rg_func(until_small), RG_SHAPE(4 + rank));
  check_derivatives(rg_func(lanes), RG_SHAPE(2));
  second_order();
  eager_tape();
  shared_variable();
  return end();
}
