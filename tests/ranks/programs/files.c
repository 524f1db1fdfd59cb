/* `save` writes a checkpoint and an export, and `load` reads the checkpoint on other ranks. */
#include "ranks.h"

#include <unistd.h>

enum { ROWS = 301, COLUMNS = 701 }; /* more than one slab, and no number of ranks divides them */

static rg_array own_block(rg_array whole, const int sizes[2], const int place[2]) {
  return rg_at(whole, RG_RANGE(ROWS * place[0] / sizes[0], ROWS * (place[0] + 1) / sizes[0]),
               RG_RANGE(COLUMNS * place[1] / sizes[1], COLUMNS * (place[1] + 1) / sizes[1]));
}

static rg_array weighed(rg_array x, rg_array i) {
  return rg_all_reduce(rg_mul(rg_at(x, i), rg_comm_rank(world)), world, RG_BY_SUM);
}

int main(int argc, char **argv) {
  RG_SCOPE;
  begin();
  int sizes[2] = {0}, place[2];
  MPI_Comm cartesian;
  MPI_Dims_create(size, 2, sizes);
  MPI_Cart_create(MPI_COMM_WORLD, 2, sizes, (int[]){0, 0}, 0, &cartesian);
  MPI_Cart_coords(cartesian, rank, 2, place);
  rg_comm grid = rg_comm_new(cartesian);
  rg_array whole = numbers_of(0, RG_SHAPE(ROWS, COLUMNS)), weights = numbers_of(1, RG_SHAPE(5));
  rg_array block = own_block(whole, sizes, place);
  const char *const paths[] = {"run.npz", "run.safetensors"};
  for (int i = 0; i < 2 && strcmp(argv[argc - 1], "save") == 0; i++) {
    rg_save_blocks(paths[i], rg_named("field", block, "step", rg_copy(40)), grid,
                   RG_WHOLE(rg_named("weights", weights)));
    CHECK(is_close(rg_find(rg_load(paths[i]), "field"), whole));
    if (i && rank == 0)
      rg_export(rg_func(weighed), "weighed.o", rg_placeholder(RG_F64, RG_SHAPE(3)),
                rg_placeholder(RG_I64, RG_SHAPE()), RG_THREADS(1));
  }
  for (int i = 0; i < 2; i++) {
    rg_array field = rg_zeros_like(block), step = rg_copy(0), shared = rg_zeros_like(weights);
    rg_load_blocks(paths[i], rg_named("field", field, "step", step), grid,
                   RG_WHOLE(rg_named("weights", shared)));
    CHECK(is_close(field, block) && rg_item(step) == 40 && is_close(shared, weights));
  }
  CHECK(!rg_failed());

  /* A save that fails on the last rank leaves the old file. So does a load the arrays. */
  rg_on_error(stay_quiet, NULL);
  CHECK(
      rg_save_blocks("run.npz", rg_named("field", rank == size - 1 ? (rg_array){0} : block), grid));
  CHECK(is_close(rg_find(rg_load("run.npz"), "field"), whole));
  CHECK(rg_save_blocks("no/such/folder.npz", rg_named("field", block), rg_comm_new(cartesian)));
  rg_array field = rg_zeros_like(block);
  CHECK(rg_load_blocks(rank ? "run.npz" : "missing.npz", rg_named("field", field),
                       rg_comm_new(cartesian)));
  CHECK(rg_item(rg_max(rg_abs(field))) == 0);
  rg_clear_error();
  return end();
}
