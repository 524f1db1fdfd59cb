/* A failure on one rank is an error on all, never a hang. It needs two ranks or more. */
#include "ranks.h"

#include <signal.h>

/* Checks the error, and then that the communicator can be put back in use. */
#define CHECK_FAILURE(text) check_failure(text, __LINE__)
static void check_failure(const char *text, int line) {
  check(strstr(rg_error_message(), text), rg_error_message(), line);
  rg_clear_error();
  rg_all_reduce(1, world, RG_BY_SUM);
  check(strstr(rg_error_message(), "out of use"), rg_error_message(), line);
  rg_clear_error();
  world = rg_comm_new(MPI_COMM_WORLD);
  check(rg_item(rg_all_reduce(1, world, RG_BY_SUM)) == size, "it works again", line);
}

static void disagreements(void) {
  const bool is_odd_one = rank == size - 1;
  const int sizes[] = {6, 600000};
  for (int i = 0; i < 2; i++) {
    rg_all_reduce(rg_ones(RG_F32, RG_SHAPE(sizes[i] + is_odd_one)), world, RG_BY_SUM);
    CHECK_FAILURE("another shape");
    rg_send_receive(rg_ones(RG_F32, is_odd_one ? RG_SHAPE(sizes[i], 1) : RG_SHAPE(1, sizes[i])),
                    world, (rank + 1) % size, (rank + size - 1) % size);
    CHECK_FAILURE("another shape");
  }
  rg_all_gather(rg_ones(is_odd_one ? RG_I32 : RG_F32, RG_SHAPE(2)), world);
  CHECK_FAILURE("another shape or type");
  rg_broadcast_from(1.0, world, is_odd_one);
  CHECK_FAILURE("another exchange");
  rg_send_receive(1.0, world, is_odd_one ? size : MPI_PROC_NULL, MPI_PROC_NULL);
  CHECK_FAILURE("there is no rank");
  rg_send_receive(1.0, world, is_odd_one ? 1LL << 32 : MPI_PROC_NULL, MPI_PROC_NULL);
  CHECK_FAILURE("there is no rank");
}

/* On four ranks, the first and the last never meet as a call ends. */
static void lone_messages(void) {
  const int nobody = MPI_PROC_NULL, last = size - 1;
  rg_send_receive(1.0, world, rank ? nobody : last, nobody);
  CHECK_FAILURE("no rank received");
  rg_send_receive(1.0, world, nobody, rank ? nobody : last);
  CHECK_FAILURE("has ended its call");
  rg_send_receive(1.0, world, nobody, last - rank);
  CHECK_FAILURE("each want the other to send first");
}

static rg_array sums_then_indexes(rg_array x, rg_array i) {
  return rg_copy(rg_at(rg_all_reduce(x, world, RG_BY_SUM), i));
}

/* The failed check ends the loop on one rank alone. */
static rg_array indexes_in_a_loop(rg_array x, rg_array i) {
  rg_array sum = rg_copy(0.0);
  RG_WHILE (rg_less(sum, 1000)) {
    rg_add_at(sum, rg_all_reduce(rg_at(x, i), world, RG_BY_SUM));
  }
  return rg_all_gather(sum, world);
}

static rg_array multiplies_then_sums(rg_array x, rg_array y) {
  return rg_all_reduce(rg_mul(x, y), world, RG_BY_SUM);
}

static rg_array own_loss(rg_array x) {
  return rg_sum(rg_mul(x, rg_all_reduce(x, world, RG_BY_SUM)));
}
static rg_array shared_loss(rg_array x) { return rg_all_reduce(rg_sum(x), world, RG_BY_SUM); }
static rg_array spreads(rg_array t, rg_array y) { return rg_sub(rg_mul(t, shared_loss(y)), y); }
static rg_array adds_up(rg_array x) { return rg_all_reduce(x, world, RG_BY_SUM); }
static rg_array solves(rg_array b) { return rg_sum(rg_get(rg_cg(rg_func(adds_up), b), 0)); }
static rg_array marks_a_sum(rg_array x) { return rg_replicated(shared_loss(x), world); }
static rg_array indexes(rg_array x, rg_array i) { return rg_copy(rg_at(x, i)); }

static void errors_of_one_rank(void) {
  rg_array x = rg_ones(RG_F64, RG_SHAPE(3)), i = rg_copy(rank == 1 ? 7 : 0);
  rg_call(rg_jit(rg_func(sums_then_indexes)), x, i);
  CHECK_FAILURE("index 7 is out of range");
  rg_call(rg_jit(rg_func(indexes_in_a_loop)), x, i);
  CHECK_FAILURE("index 7 is out of range");
  rg_call(rg_jit(rg_func(multiplies_then_sums)), x, rg_ones(RG_F64, RG_SHAPE(3 + (rank == 1))));
  CHECK_FAILURE("do not broadcast");
  rg_all_reduce(rg_at(x, i), world, RG_BY_SUM);
  CHECK_FAILURE("index 7 is out of range");
  rg_call(rg_grad(rg_func(own_loss)), rg_mul(x, rank + 1));
  CHECK_FAILURE("the loss differs from rank to rank");
  rg_call(rg_hessian(rg_func(own_loss)), x);
  CHECK_FAILURE("rg_jvp or rg_vjp");
  rg_sparse_jacobian(rg_func(own_loss), x);
  CHECK(strstr(rg_error_message(), "rg_jvp or rg_vjp"));
  rg_clear_error();
  rg_check_gradient(rg_func(own_loss), x);
  CHECK(strstr(rg_error_message(), "rg_jvp or rg_vjp"));
  rg_clear_error();
  rg_call(rg_grad(rg_func(marks_a_sum)), x);
  CHECK_FAILURE("would count its gradient on each rank");
  rg_call(rank == 1 ? (rg_fn){0} : rg_jit(rg_func(shared_loss)), x);
  CHECK_FAILURE("an argument is invalid");
  rg_call(rg_func(shared_loss), rank == 1 ? (rg_array){0} : x);
  CHECK_FAILURE("an argument is invalid");
  rg_lbfgs(rg_func(shared_loss), rank == 1 ? (rg_array){0} : x);
  CHECK_FAILURE("an argument is invalid");
  rg_odeint(rg_func(spreads), rg_mul(x, rank), rg_linspace(RG_F64, 0, 1, 2));
  CHECK_FAILURE("unknowns differ from rank to rank");
  rg_call(rg_grad(rg_func(solves)), x);
  CHECK_FAILURE("this solver has no derivative");
  rg_tape tape = rg_watch(x);
  rg_array loss = shared_loss(x);
  rg_backward(tape, rank == 1 ? x : loss);
  CHECK_FAILURE("needs a real scalar");

  /* An error that concerns no other rank stays at home. */
  rg_call(rg_jit(rg_func(indexes)), x, i);
  CHECK(rg_failed() == (rank == 1));
  rg_clear_error();
  CHECK(rg_item(rg_all_reduce(1, world, RG_BY_SUM)) == size);
}

static void freed(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  rg_comm comm = rg_comm_new(copy);
  MPI_Comm_free(&copy);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  CHECK(rg_item(rg_all_reduce(1, rg_comm_new(copy), RG_BY_SUM)) == size);
  rg_all_reduce(1, comm, RG_BY_SUM);
  CHECK_FAILURE("has been freed");
}

int main(int argc, char **argv) {
  RG_SCOPE;
  begin();
  rg_on_error(stay_quiet, NULL);
  if (argc > 1 && strcmp(argv[1], "killed") == 0) {
    if (rank == 1) raise(SIGKILL);
    rg_all_reduce(1, world, RG_BY_SUM);
    return 0;
  }
  disagreements();
  if (size == 4) lone_messages();
  errors_of_one_rank();
  freed();
  if (rank != 1) {
    rg_all_reduce(1, world, RG_BY_SUM);
    CHECK(strstr(rg_error_message(), "rank 1 has ended"));
    rg_clear_error();
  }
  return end();
}
