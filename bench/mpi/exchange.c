/* The time of an exchange inside a compiled loop, beside the bare MPI call.
 *
 *   mpirun -n 2 build/bench/mpi/exchange
 */
#include <math.h>
#include <mpi.h>
#include <reagent/reagent.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIPS = 5000, ROUNDS = 15 };
enum { ALL_REDUCE, SEND_RECEIVE, BROADCAST, KINDS };

typedef struct {
  int kind, next, previous;
  rg_comm world;
} Job;

static rg_array loop(const Job *job, rg_array start) {
  rg_array x = rg_copy(start);
  RG_FOR (trip, 0, TRIPS) {
    rg_assign(x, job->kind == ALL_REDUCE ? rg_all_reduce(x, job->world, RG_BY_SUM)
                 : job->kind == BROADCAST
                     ? rg_broadcast_from(x, job->world, 0)
                     : rg_send_receive(x, job->world, job->next, job->previous));
  }
  return x;
}

/* Like the compiled loop, each trip sends what the last one received. */
static void bare_loop(const Job *job, double *x, int count) {
  for (int trip = 0; trip < TRIPS; trip++) {
    double *in = x + (size_t)count * (trip % 2), *out = x + (size_t)count * (1 - trip % 2);
    if (job->kind == ALL_REDUCE) MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (job->kind == BROADCAST) MPI_Bcast(in, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (job->kind == SEND_RECEIVE)
      MPI_Sendrecv(in, count, MPI_DOUBLE, job->next, 0, out, count, MPI_DOUBLE, job->previous, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) {
  static const char *const names[KINDS] = {"all-reduce", "send-and-receive", "broadcast"};
  static const int counts[] = {1, 128, 768};
  MPI_Init(NULL, NULL);
  RG_SCOPE;
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Job job = {0, (rank + 1) % ranks, (rank + ranks - 1) % ranks, rg_comm_new(MPI_COMM_WORLD)};
  if (rank == 0) printf("%-18s %8s %10s %10s\n", "", "doubles", "MPI, us", "ours, us");
  for (; job.kind < KINDS; job.kind++)
    for (int i = 0; i < 3; i++) {
      rg_fn f = rg_jit(rg_method(loop, &job), RG_TRACE_ONCE);
      rg_array x = rg_zeros(RG_F64, RG_SHAPE(counts[i]));
      double *buffers = calloc(2 * (size_t)counts[i], sizeof *buffers), bare = INFINITY,
             ours = INFINITY;
      for (int round = 0; round < ROUNDS; round++) {
        const double start = MPI_Wtime();
        bare_loop(&job, buffers, counts[i]);
        const double middle = MPI_Wtime();
        rg_call1(f, x);
        ours = fmin(ours, MPI_Wtime() - middle);
        bare = fmin(bare, middle - start);
      }
      if (rank == 0)
        printf("%-18s %8d %10.2f %10.2f\n", names[job.kind], counts[i], 1e6 * bare / TRIPS,
               1e6 * ours / TRIPS);
      free(buffers);
    }
  MPI_Finalize();
  return rg_failed();
}
