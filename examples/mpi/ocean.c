/* The ocean model and its gradient, on any number of MPI ranks.
 *
 * Each rank has a block of the grid, with a halo of two cells. After an exchange of halos, the step
 * of the one-process model is right on the block's own cells, so it needs no change. The program
 * compares its blocks with one process's results, and saves them in one file.
 *
 *   mpirun -n 4 build/examples/mpi/ocean
 */
#include "../ocean/model.h"

#include <mpi.h>
#include <stdio.h>

enum { NX = 128, NY = 96, HALO = 2, STEPS = 100 };

typedef struct {
  rg_array depth;
  rg_comm grid;
  bool is_whole;
} Ocean;

static rg_array own_cells(const Ocean *ocean, rg_array field) {
  return ocean->is_whole ? field : rg_at(field, RG_RANGE(HALO, -HALO), RG_RANGE(HALO, -HALO));
}

/* Returns the waves' energy, and the last surface. */
static rg_list simulate(const Ocean *ocean, rg_array surface) {
  rg_array h = rg_copy(surface), u = rg_zeros_like(h), v = rg_zeros_like(h);
  RG_FOR (t, 0, STEPS) {
    if (!ocean->is_whole) rg_exchange_halo(rg_list_of(h, u, v), ocean->grid, HALO);
    step(ocean->depth, h, u, v);
  }
  rg_array energy = rg_sum(rg_square(own_cells(ocean, h)));
  return rg_list_of(ocean->is_whole ? energy : rg_all_reduce(energy, ocean->grid, RG_BY_SUM), h);
}

/* The energy, its gradient by the first surface, and the last surface, on these cells. */
static rg_list run(Ocean ocean, const int first[2], const int sizes[2]) {
  static double depth[(NX + 2 * HALO) * (NY + 2 * HALO)],
      surface[(NX + 2 * HALO) * (NY + 2 * HALO)];
  for (int i = 0; i < sizes[X] * sizes[Y]; i++) {
    const int x = (first[X] + i / sizes[Y] + NX) % NX, y = (first[Y] + i % sizes[Y] + NY) % NY;
    depth[i] = 4000 - 3000 * bump(x - 85, y - 55, 15);
    surface[i] = 2 * bump(x - 60, y - 45, 6);
  }
  const rg_shape shape = RG_SHAPE(sizes[X], sizes[Y]);
  ocean.depth = rg_from(depth, RG_F64, shape);
  rg_list out =
      rg_call(rg_value_and_grad(rg_method(simulate, &ocean)), rg_from(surface, RG_F64, shape));
  return rg_named("energy", rg_get(out, 0), "gradient", own_cells(&ocean, rg_get(out, 1)),
                  "surface", own_cells(&ocean, rg_get(out, 2)));
}

int main(void) {
  MPI_Init(NULL, NULL);
  RG_SCOPE;
  int rank, ranks, grid[2] = {0}, place[2], first[2], last[2];
  MPI_Comm cartesian;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, 2, grid);
  MPI_Cart_create(MPI_COMM_WORLD, 2, grid, (int[]){true, true}, false, &cartesian);
  MPI_Comm_rank(cartesian, &rank);
  MPI_Cart_coords(cartesian, rank, 2, place);
  for (int axis = X; axis <= Y; axis++) {
    first[axis] = (axis == X ? NX : NY) * place[axis] / grid[axis];
    last[axis] = (axis == X ? NX : NY) * (place[axis] + 1) / grid[axis];
  }
  const Ocean ocean = {.grid = rg_comm_new(cartesian)};
  rg_list blocks = run(ocean, (int[]){first[X] - HALO, first[Y] - HALO},
                       (int[]){last[X] - first[X] + 2 * HALO, last[Y] - first[Y] + 2 * HALO});
  rg_save_blocks("ocean.npz", blocks, ocean.grid);

  rg_list alone = run((Ocean){.is_whole = true}, (int[]){0, 0}, (int[]){NX, NY});
  double worst = 0;
  for (int i = 0; i < rg_count(blocks); i++) {
    rg_array wanted = rg_get(alone, i);
    if (i) wanted = rg_at(wanted, RG_RANGE(first[X], last[X]), RG_RANGE(first[Y], last[Y]));
    rg_array error = rg_max(rg_abs(rg_sub(rg_get(blocks, i), wanted)));
    worst = fmax(worst, rg_item(rg_all_reduce(error, ocean.grid, RG_BY_MAX)));
  }
  if (rank == 0)
    printf(
        "%d by %d ranks: energy %.9f; the results and gradients are within %.0e of one process's\n",
        grid[X], grid[Y], rg_item(rg_get(blocks, 0)), worst);
  MPI_Finalize();
  return rg_failed() || !(worst < 1e-11);
}
