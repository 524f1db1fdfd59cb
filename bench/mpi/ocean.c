/* The ocean model at 1024 by 768 and its gradient, beside the same by hand in C. Each rank has some
 * rows, and one thread. The results are compared first.
 *
 *   mpirun -n 1 build/bench/mpi/ocean;  mpirun -n 2 build/bench/mpi/ocean
 */
#include "../../examples/ocean/model.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { NX = 1024, NY = 768, STEPS = 30, ROUNDS = 5 };

static MPI_Comm line;
static int rows, before, after; /* the rows count the two halos */

/* Reagent */

typedef struct {
  rg_array depth;
  rg_comm grid;
} Ocean;

static rg_array energy(const Ocean *ocean, rg_array surface) {
  rg_array h = rg_copy(surface), u = rg_zeros_like(h), v = rg_zeros_like(h);
  RG_FOR (t, 0, STEPS) {
    rg_exchange_halo(rg_list_of(h, u, v), ocean->grid, 1);
    step(ocean->depth, h, u, v);
  }
  return rg_all_reduce(rg_sum(rg_square(rg_at(h, RG_RANGE(1, -1)))), ocean->grid, RG_BY_SUM);
}

/* By hand. The gradient keeps every step's state, and so repeats none. */

typedef double Row[NY];
typedef struct {
  Row *h, *u, *v;
} State;

#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* The ends of a row are peeled off, so that the loop between them is vectorised. */
#define ALONG_ROW(...)                                                                             \
  do {                                                                                             \
    for (int j = 0, below = NY - 1, above = 1; j < 1; j++) {                                       \
      __VA_ARGS__, (void)below, (void)above;                                                       \
    }                                                                                              \
    INDEPENDENT for (int j = 1; j < NY - 1; j++) {                                                 \
      const int below = j - 1, above = j + 1;                                                      \
      __VA_ARGS__, (void)below, (void)above;                                                       \
    }                                                                                              \
    for (int j = NY - 1, below = NY - 2, above = 0; j < NY; j++) {                                 \
      __VA_ARGS__, (void)below, (void)above;                                                       \
    }                                                                                              \
  } while (0)

static State new_state(void) {
  Row *all = calloc(3 * (size_t)rows, sizeof(Row));
  return (State){all, all + rows, all + 2 * (size_t)rows};
}

/* Backwards, the halos go home, and are added to the edges. */
static void swap_halos(State s, bool backwards) {
  Row *fields[] = {s.h, s.u, s.v}, came[6];
  MPI_Request requests[12];
  for (int k = 0; k < 6; k++) {
    Row *f = fields[k / 2];
    const int peer = k % 2 ? after : before, halo = k % 2 ? rows - 1 : 0,
              edge = k % 2 ? rows - 2 : 1;
    MPI_Irecv(backwards ? came[k] : f[halo], NY, MPI_DOUBLE, peer, k ^ 1, line, &requests[k]);
    MPI_Isend(f[backwards ? halo : edge], NY, MPI_DOUBLE, peer, k, line, &requests[6 + k]);
  }
  MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
  for (int k = 0; k < 6 && backwards; k++) {
    for (int j = 0; j < NY; j++) fields[k / 2][k % 2 ? rows - 2 : 1][j] += came[k][j];
    memset(fields[k / 2][k % 2 ? rows - 1 : 0], 0, sizeof(Row));
  }
}

#define TURN (dt * coriolis / 4)
#define PULL (dt * gravity / dx)
#define FLOW (dt / dx / 2)
#define WATER(i, j) (depth[i][j] + s.h[i][j])

/* The velocities may be updated in place, and the surface may not. */
static void step_by_hand(Row *depth, State s, State n) {
  swap_halos(s, false);
  for (int i = 0; i < rows - 1; i++)
    ALONG_ROW(n.u[i][j] = s.u[i][j] - PULL * (s.h[i + 1][j] - s.h[i][j]) +
                          TURN * (s.v[i][j] + s.v[i + 1][j] + s.v[i][below] + s.v[i + 1][below]));
  for (int i = 1; i < rows - 1; i++)
    ALONG_ROW(n.v[i][j] = s.v[i][j] - PULL * (s.h[i][above] - s.h[i][j]) -
                          TURN * (n.u[i][j] + n.u[i][above] + n.u[i - 1][j] + n.u[i - 1][above]));
  for (int i = 1; i < rows - 1; i++)
    ALONG_ROW(n.h[i][j] = s.h[i][j] - FLOW * (n.u[i][j] * (WATER(i, j) + WATER(i + 1, j)) -
                                              n.u[i - 1][j] * (WATER(i - 1, j) + WATER(i, j)) +
                                              n.v[i][j] * (WATER(i, j) + WATER(i, above)) -
                                              n.v[i][below] * (WATER(i, below) + WATER(i, j))));
}

/* `d` holds the cotangents of n, and gets those of s, with the surface's in `dh`. It and n have a
 * row of zeros or of finite numbers beyond each end. */
static void step_back_by_hand(Row *depth, State s, State n, State d, Row *dh) {
  for (int i = 1; i < rows - 1; i++)
    ALONG_ROW(d.v[i][j] += FLOW * (d.h[i][above] - d.h[i][j]) * (WATER(i, j) + WATER(i, above)));
  for (int i = 0; i < rows - 1; i++)
    ALONG_ROW(d.u[i][j] += FLOW * (d.h[i + 1][j] - d.h[i][j]) * (WATER(i, j) + WATER(i + 1, j)) -
                           TURN * (d.v[i][j] + d.v[i][below] + d.v[i + 1][j] + d.v[i + 1][below]));
  for (int i = 0; i < rows; i++) {
    const int up = (i + 1) % rows, down = (i + rows - 1) % rows; /* these rows hold zeros there */
    ALONG_ROW(dh[i][j] = d.h[i][j] + PULL * (d.u[i][j] - d.u[down][j] + d.v[i][j] - d.v[i][below]) +
                         FLOW * ((d.h[up][j] - d.h[i][j]) * n.u[i][j] +
                                 (d.h[i][j] - d.h[down][j]) * n.u[down][j] +
                                 (d.h[i][above] - d.h[i][j]) * n.v[i][j] +
                                 (d.h[i][j] - d.h[i][below]) * n.v[i][below]));
    ALONG_ROW(d.v[i][j] += TURN * (d.u[i][j] + d.u[down][j] + d.u[i][above] + d.u[down][above]));
  }
  swap_halos((State){dh, d.u, d.v}, true);
}

static double sum_of_squares(Row *h) {
  double sums[NY] = {0}, sum = 0;
  for (int i = 1; i < rows - 1; i++)
    for (int j = 0; j < NY; j++) sums[j] += h[i][j] * h[i][j];
  for (int j = 0; j < NY; j++) sum += sums[j];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, line);
  return sum;
}

static State states[STEPS + 3];

/* With a place for it, it gives the gradient too. */
static double energy_by_hand(Row *depth, Row *surface, Row *gradient) {
  const size_t bytes = rows * sizeof(Row);
  State s = states[0], d = states[STEPS + 1];
  memcpy(s.h, surface, bytes);
  memset(s.u, 0, 2 * bytes);
  for (int t = 0; t < STEPS; t++) {
    const State next = gradient ? states[t + 1] : (State){states[(t + 1) % 2].h, s.u, s.v};
    step_by_hand(depth, s, next);
    s = next;
  }
  const double sum = sum_of_squares(s.h);
  if (!gradient) return sum;
  memset(d.h, 0, 3 * bytes);
  for (int i = 1; i < rows - 1; i++)
    for (int j = 0; j < NY; j++) d.h[i][j] = 2 * s.h[i][j];
  Row *spare = states[STEPS + 2].h;
  for (int t = STEPS - 1; t >= 0; t--) {
    Row *dh = t ? spare : gradient;
    step_back_by_hand(depth, states[t], states[t + 1], d, dh);
    spare = d.h;
    d.h = dh;
  }
  return sum;
}

/* The race */

static double peak_megabytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (double)usage.ru_maxrss / 1024;
}

int main(void) {
  setenv("REAGENT_THREADS", "1", true);
  MPI_Init(NULL, NULL);
  RG_SCOPE;
  int rank, ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){true}, false, &line);
  MPI_Comm_rank(line, &rank);
  MPI_Cart_shift(line, 0, 1, &before, &after);
  rows = NX / ranks + 2;
  const State given = new_state();
  Row *depth = given.h, *surface = given.u, *by_hand = given.v;
  for (int i = 0; i < rows * NY; i++) {
    const int x = (rank * (NX / ranks) + i / NY - 1 + NX) % NX, y = i % NY;
    depth[i / NY][y] = 4000 - 3000 * bump(x - 600, y - 400, 150);
    surface[i / NY][y] = 1 + 2 * bump(x - 510, y - 300, 60);
  }
  Ocean ocean = {rg_wrap(depth, RG_F64, RG_SHAPE(rows, NY)), rg_comm_new(line)};
  rg_array h = rg_wrap(surface, RG_F64, RG_SHAPE(rows, NY));
  rg_fn forward = rg_jit(rg_method(energy, &ocean), RG_TRACE_ONCE);
  rg_fn functions[] = {forward, rg_jit(rg_grad(forward), RG_TRACE_ONCE)};
  double megabytes[3] = {peak_megabytes()};
  rg_array results[2];
  for (int k = 0; k < 2; k++) {
    results[k] = rg_call1(functions[k], h);
    megabytes[k + 1] = peak_megabytes();
  }
  for (int t = 0; t < STEPS + 3; t++) states[t] = new_state();
  const double wanted = energy_by_hand(depth, surface, by_hand);
  rg_assert(rg_all(rg_isclose(results[0], wanted, RG_RTOL(1e-10))), "the energies agree");
  rg_assert(
      rg_all(rg_isclose(results[1], rg_wrap(by_hand, RG_F64, RG_SHAPE(rows, NY)), RG_ATOL(1e-9))),
      "the gradients agree");
  for (int k = 0; k < 2; k++) {
    double ours = INFINITY, theirs = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
      RG_SCOPE;
      MPI_Barrier(line);
      const double start = MPI_Wtime();
      rg_call1(functions[k], h);
      const double middle = MPI_Wtime();
      energy_by_hand(depth, surface, k ? by_hand : NULL);
      theirs = fmin(theirs, MPI_Wtime() - middle);
      ours = fmin(ours, middle - start);
    }
    if (rank == 0)
      printf("%d ranks, %-8s %7.2f ms a step, by hand %7.2f: %.2fx; peak memory up by %.0f MB, of "
             "which a field is %.1f\n",
             ranks, k ? "gradient" : "model", 1e3 * ours / STEPS, 1e3 * theirs / STEPS,
             theirs / ours, megabytes[k + 1] - megabytes[0],
             (double)rows * sizeof(Row) / (1 << 20));
  }
  MPI_Finalize();
  return rg_failed();
}
