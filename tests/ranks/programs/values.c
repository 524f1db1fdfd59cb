/* Each exchange gives what one process computes from all the ranks' arrays. */
#include "ranks.h"

enum { MOST_RANKS = 8 };

static rg_array stack_of(rg_shape shape) {
  rg_array all[MOST_RANKS];
  for (int r = 0; r < size; r++) all[r] = numbers_of(r, shape);
  return rg_stack(rg_list_from(all, size));
}

static rg_list exchanges(rg_array x) {
  return rg_list_of(rg_all_reduce(x, world, RG_BY_SUM), rg_all_reduce(x, world, RG_BY_MAX),
                    rg_all_gather(x, world, RG_AXIS(1)), rg_reduce_scatter(x, world, RG_BY_MIN),
                    rg_all_to_all(x, world, 0, 1), rg_broadcast_from(x, world, size - 1),
                    rg_send_receive(x, world, (rank + 1) % size, (rank + size - 1) % size));
}

static void check_results(rg_list got, rg_array all) {
  const int64_t rows = rg_dim(all, 1) / size;
  rg_array mine = rg_at(all, RG_ALL, RG_RANGE(rank * rows, (rank + 1) * rows));
  rg_list wanted = rg_list_of(rg_sum(all, RG_AXIS(0)), rg_max(all, RG_AXIS(0)),
                              rg_concat(rg_unstack(all), RG_AXIS(1)), rg_min(mine, RG_AXIS(0)),
                              rg_concat(rg_unstack(mine), RG_AXIS(1)), rg_at(all, size - 1),
                              rg_at(all, (rank + size - 1) % size));
  for (int i = 0; i < rg_count(wanted); i++) CHECK(is_close(rg_get(got, i), rg_get(wanted, i)));
}

/* The first size rides on the meeting, and the second is too large for an eager message. */
static void collectives(void) {
  const int widths[] = {3, 5000};
  for (int i = 0; i < 2; i++) {
    RG_SCOPE;
    rg_array all = stack_of(RG_SHAPE(2 * size, widths[i])), x = rg_copy(rg_at(all, rank));
    check_results(rg_call(rg_jit(rg_func(exchanges)), x), all);
    if (i == 0) check_results(exchanges(x), all);
  }
  rg_array all = stack_of(RG_SHAPE(2, size, 3));
  rg_list lanes = rg_call(rg_vmap(rg_func(exchanges)), rg_at(all, rank)),
          second = rg_list_from(NULL, 0);
  for (int i = 0; i < rg_count(lanes); i++) second = rg_list_of(second, rg_at(rg_get(lanes, i), 1));
  check_results(second, rg_at(all, RG_ALL, 1));
}

static double reduced(double x, rg_dtype dtype, rg_combiner how) {
  return rg_item(rg_all_reduce(rg_astype(rg_copy(x), dtype), world, how));
}

static void types(void) {
  CHECK(reduced(100, RG_I8, RG_BY_SUM) == (int8_t)(100 * size));
  CHECK(reduced(0.5, RG_BF16, RG_BY_PRODUCT) == ldexp(1, -size));
  CHECK(reduced(rank == 0, RG_BOOL, RG_BY_SUM) == 1);
  CHECK(reduced(rank != 0, RG_BOOL, RG_BY_PRODUCT) == 0);
  CHECK(reduced(rank ? 1 : 4e9, RG_U32, RG_BY_MAX) == 4e9);
  for (int owner = 0; owner < size; owner++)
    CHECK(isnan(reduced(rank == owner ? NAN : 1, RG_F32, RG_BY_MIN)));
  rg_array z = rg_all_reduce(rg_complex(rg_copy(1.0), rg_copy(2.0)), world, RG_BY_SUM);
  CHECK(rg_item(rg_imag(z)) == 2 * size);
  CHECK(rg_size(rg_all_gather(rg_zeros(RG_F32, RG_SHAPE(0, 2)), world)) == 0);
  CHECK(rg_item(rg_comm_rank(world)) == rank && rg_item(rg_comm_size(world)) == size);
  CHECK(rg_item(rg_send_receive(1.5, world, MPI_PROC_NULL, MPI_PROC_NULL)) == 0);
}

/* Each element is a function of its place in the whole grid, so every halo can be foreseen. */
static void halos(int periodic) {
  enum { WIDTH = 2, INNER = 3, SIDE = INNER + 2 * WIDTH };
  int sizes[2] = {0}, place[2];
  MPI_Comm cartesian;
  MPI_Dims_create(size, 2, sizes);
  MPI_Cart_create(MPI_COMM_WORLD, 2, sizes, (int[]){periodic, 1}, 0, &cartesian);
  MPI_Cart_coords(cartesian, rank, 2, place);
  float field[SIDE][SIDE], wanted[SIDE][SIDE];
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
      const int rows = sizes[0] * INNER, columns = sizes[1] * INNER;
      const int row = place[0] * INNER + i - WIDTH, column = place[1] * INNER + j - WIDTH;
      wanted[i][j] = (float)(100 * ((row + rows) % rows) + (column + columns) % columns);
      if (!periodic && (row < 0 || row >= rows)) wanted[i][j] = -1;
      const bool is_inner = i >= WIDTH && i < SIDE - WIDTH && j >= WIDTH && j < SIDE - WIDTH;
      field[i][j] = is_inner ? wanted[i][j] : -1;
    }
  rg_array x = rg_wrap(field, RG_F32, RG_SHAPE(SIDE, SIDE));
  rg_array turned = rg_astype(rg_transpose(x), RG_I64), other = rg_astype(x, RG_F64);
  rg_comm grid = rg_comm_new(cartesian);
  rg_exchange_halo(rg_list_of(x, other), grid, WIDTH);
  rg_exchange_halo(turned, grid, WIDTH, RG_AXES(1, 0));
  rg_array expected = rg_from(wanted, RG_F32, RG_SHAPE(SIDE, SIDE));
  CHECK(is_close(x, expected) && is_close(other, expected));
  CHECK(is_close(turned, rg_transpose(expected)));
  MPI_Comm_free(&cartesian);
}

/* The program's own message waits, with any tag, while ours pass. */
static void beside_own_calls(void) {
  int own = -1;
  MPI_Request request;
  MPI_Irecv(&own, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  const int in_half = (size + 1 - rank % 2) / 2;
  CHECK(rg_item(rg_all_reduce(1, rg_comm_new(half), RG_BY_SUM)) == in_half);
  CHECK(rg_item(rg_all_reduce(1, world, RG_BY_SUM)) == size);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(own == (rank + size - 1) % size);
}

/* Only the first rank asks about the other communicator. */
static rg_comm other;
static rg_array asks_alone(rg_array x) {
  return rg_all_reduce(rank ? x : rg_add(x, rg_comm_size(other)), world, RG_BY_SUM);
}

static void questions(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  other = rg_comm_new(copy);
  CHECK(rg_item(rg_call1(rg_jit(rg_func(asks_alone)), rg_copy(1.0))) == 2 * size);
  MPI_Barrier(copy);
}

int main(void) {
  RG_SCOPE;
  begin();
  collectives();
  types();
  halos(0);
  halos(1);
  beside_own_calls();
  questions();
  return end();
}
