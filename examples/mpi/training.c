/* Trains a small network with its batch spread over MPI ranks, and again on one.
 *
 * Every rank has all the weights, and some rows of the batch. It takes the gradient of its rows'
 * part of the loss, and the ranks add those up.
 *
 *   mpirun -n 4 build/examples/mpi/training
 */
#include <math.h>
#include <mpi.h>
#include <reagent/reagent.h>
#include <stdio.h>

enum { BATCH = 240, FEATURES = 8, HIDDEN = 32, STEPS = 200 };

typedef struct {
  rg_list weights;
  rg_comm comm;
} Training;

static rg_array train_step(const Training *training, rg_array x, rg_array y) {
  rg_tape tape = rg_watch(training->weights);
  rg_array hidden = rg_tanh(rg_matmul(x, rg_get(training->weights, 0)));
  rg_array errors = rg_sub(rg_matmul(hidden, rg_get(training->weights, 1)), y);
  rg_array part = rg_div(rg_sum(rg_square(errors)), BATCH);
  rg_list gradients = rg_backward(tape, part);
  for (int i = 0; i < rg_count(gradients); i++) {
    rg_array gradient = rg_all_reduce(rg_get(gradients, i), training->comm, RG_BY_SUM);
    rg_add_at(rg_get(training->weights, i), rg_mul(-0.1, gradient));
  }
  return rg_all_reduce(part, training->comm, RG_BY_SUM);
}

static rg_array noise(rg_rng rng, int rows, int columns) {
  return rg_sub(rg_uniform(rng, RG_F64, RG_SHAPE(rows, columns)), 0.5);
}

/* Returns the last loss, and then the weights. */
static rg_list train(MPI_Comm comm) {
  int rank, ranks;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  rg_rng rng = rg_rng_new(1); /* the same on every rank */
  Training training = {rg_list_of(noise(rng, FEATURES, HIDDEN), noise(rng, HIDDEN, 1)),
                       rg_comm_new(comm)};
  rg_array x = rg_at(noise(rng, BATCH, FEATURES), RG_RANGE(rank, BATCH, ranks));
  rg_array y = rg_sin(rg_matmul(x, noise(rng, FEATURES, 1)));

  rg_fn step = rg_jit(rg_method(train_step, &training));
  for (int i = 1; i < STEPS; i++) {
    RG_SCOPE;
    rg_call1(step, x, y);
  }
  return rg_list_of(rg_call1(step, x, y), training.weights);
}

int main(void) {
  MPI_Init(NULL, NULL);
  RG_SCOPE;
  rg_list spread = train(MPI_COMM_WORLD), alone = train(MPI_COMM_SELF);
  double worst = 0;
  for (int i = 0; i < rg_count(spread); i++)
    worst = fmax(worst, rg_item(rg_max(rg_abs(rg_sub(rg_get(spread, i), rg_get(alone, i))))));
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    printf("loss %.9f; it and the weights are within %.0e of one process's\n",
           rg_item(rg_get(spread, 0)), worst);
  MPI_Finalize();
  return rg_failed() || !(worst < 1e-12);
}
