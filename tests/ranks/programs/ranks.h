/* What the MPI programs of the tests share. Each checks itself, and names what fails. */
#ifndef TESTS_RANKS_PROGRAMS_RANKS_H
#define TESTS_RANKS_PROGRAMS_RANKS_H

#include <math.h>
#include <mpi.h>
#include <reagent/reagent.h>
#include <stdio.h>
#include <string.h>

static int rank, size, failures;
static rg_comm world;

#define CHECK(condition) check(condition, #condition, __LINE__)
static inline void check(bool holds, const char *text, int line) {
  if (!holds) fprintf(stderr, "rank %d of %d, line %d: not true: %s\n", rank, size, line, text);
  failures += !holds;
}

static inline bool is_close(rg_array x, rg_array y) {
  return rg_size(x) == rg_size(y) &&
         rg_item(rg_all(rg_isclose(x, y, RG_RTOL(1e-9), RG_ATOL(1e-11)))) == 1;
}

/* Numbers that every rank can work out for any other. */
static inline rg_array numbers_of(int owner, rg_shape shape) {
  return rg_normal(rg_rng_new(100 + owner), RG_F64, shape);
}

static inline double sum_over_ranks(double x) {
  MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return x;
}

static inline void stay_quiet(void *context, rg_status status, const char *message) {
  (void)context, (void)status, (void)message;
}

static inline void begin(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  world = rg_comm_new(MPI_COMM_WORLD);
}

static inline int end(void) {
  MPI_Finalize();
  return failures || rg_failed();
}

#endif
