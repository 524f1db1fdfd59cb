/* Imported code that calls MPI, against the same code as the C compiler builds it. The argument is
 * the folder of the sources. */
#include "ranks.h"

#include "../sources/diffuse.c" /* NOLINT(bugprone-suspicious-include): it is compiled both ways */
#include "../sources/rounds.c"  /* NOLINT(bugprone-suspicious-include) */

enum { CELLS = 12 };

static const char *path_of(const char *folder, const char *name) {
  static char path[1024];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static void diffusion(const char *folder, int periodic) {
  MPI_Comm line;
  int left, right;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &line);
  MPI_Cart_shift(line, 0, 1, &left, &right);
  rg_fn f = rg_import(path_of(folder, "diffuse.c"), "diffuse", "", RG_COMM(rg_comm_new(line)));
  rg_array x = numbers_of(rank, RG_SHAPE(CELLS + 2)), v = numbers_of(rank + 9, RG_SHAPE(CELLS + 2));
  double moved[3][CELLS + 2], values[3];
  const double h = 1e-6;
  for (int k = 0; k < 3; k++) {
    rg_read(rg_add(x, rg_mul((k - 1) * h, v)), moved[k], sizeof moved[k]);
    values[k] = diffuse(CELLS, left, right, moved[k], line);
  }
  rg_list out = rg_call(rg_value_and_grad(f, RG_WRT(3)), CELLS, left, right, x, MPI_Comm_c2f(line));
  CHECK(is_close(rg_get(out, 0), rg_copy(values[1])));
  const double slope = sum_over_ranks(rg_item(rg_sum(rg_mul(rg_get(out, 1), v))));
  CHECK(fabs(slope - (values[2] - values[0]) / (2 * h)) < 1e-5 * fabs(slope));
}

static void ring(const char *folder) {
  rg_array x = numbers_of(rank, RG_SHAPE(CELLS)), total = rg_zeros(RG_F64, RG_SHAPE());
  rg_call(rg_import(path_of(folder, "ring.f90"), "ring", "x: [n]"), CELLS, x, total);
  rg_array next = numbers_of((rank + 1) % size, RG_SHAPE(CELLS));
  CHECK(is_close(total, rg_copy(sum_over_ranks(rg_item(rg_sum(rg_mul(x, next)))))));
}

/* The sum of the ranks' results, and its slope. */
static void agrees(rg_fn f, double (*plain)(double *)) {
  rg_array x = numbers_of(rank, RG_SHAPE(4)), v = numbers_of(rank + 9, RG_SHAPE(4));
  double moved[4], values[3];
  const double h = 1e-6;
  for (int k = 0; k < 3; k++) {
    rg_read(rg_add(x, rg_mul((k - 1) * h, v)), moved, sizeof moved);
    values[k] = plain(moved);
  }
  rg_list out = rg_call(rg_vjp(f), x, 1.0);
  CHECK(is_close(rg_get(out, 0), rg_copy(values[1])));
  const double slope = sum_over_ranks(rg_item(rg_sum(rg_mul(rg_get(out, 1), v))));
  CHECK(fabs(slope - sum_over_ranks(values[2] - values[0]) / (2 * h)) < 1e-5 * fabs(slope));
}

static void rounds(const char *folder) {
  agrees(rg_import(path_of(folder, "rounds.c"), "crosses", "x: [4]"), crosses);
  rg_fn f = rg_import(path_of(folder, "rounds.c"), "pairs", "x: [4]", RG_COMM(world));
  agrees(f, pairs);
  /* The second rank would take the first message's tangent for the second message. */
  rg_on_error(stay_quiet, NULL);
  CHECK(!rg_failed());
  rg_call(rg_jvp(f), rg_ones(RG_F64, RG_SHAPE(4)), rg_ones(RG_F64, RG_SHAPE(4)));
  CHECK(strstr(rg_error_message(), "another exchange"));
  rg_clear_error();
}

int main(int argc, char **argv) {
  RG_SCOPE;
  begin();
  diffusion(argv[argc - 1], 0);
  diffusion(argv[argc - 1], 1);
  ring(argv[argc - 1]);
  rounds(argv[argc - 1]);
  return end();
}
