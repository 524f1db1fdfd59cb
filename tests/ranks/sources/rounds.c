/* Plain MPI code, for rg_import, in which the ranks play different parts. x has four elements. */
#include <mpi.h>

/* Only the tags tell the messages apart, and neither they nor the rank are known beforehand. */
double crosses(double *x);
double crosses(double *x) {
  int me, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int left = (me + ranks - 1) % ranks, right = (me + 1) % ranks;
  MPI_Request requests[4] = {MPI_REQUEST_NULL};
  MPI_Irecv(&x[2], 1, MPI_DOUBLE, left, 2 * me, MPI_COMM_WORLD, &requests[1]);
  MPI_Irecv(&x[3], 1, MPI_DOUBLE, left, 2 * me + 1, MPI_COMM_WORLD, &requests[2]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE); /* NOLINT(*MPI-Checker): a null request */
  MPI_Isend(&x[0], 1, MPI_DOUBLE, right, 2 * right + 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&x[1], 1, MPI_DOUBLE, right, 2 * right, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  double own = x[0] * x[2] + x[3], most;
  MPI_Allreduce(&own, &most, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return most;
}

/* The first rank sends one at a time what the second takes at once. Others have nothing to do. */
double pairs(double *x);
double pairs(double *x) {
  int me;
  MPI_Request requests[2];
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  for (int k = 0; k < 2; k++) {
    if (me == 0) MPI_Send(&x[k], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    if (me == 1) MPI_Irecv(&x[2 + k], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[k]);
  }
  if (me == 1) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  if (me == 1) MPI_Send(&x[3], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  if (me == 0) MPI_Recv(&x[2], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return x[2] * x[2] + x[3];
}

void gathers(double *x);
void gathers(double *x) {
  int ranks;
  MPI_Request requests[4];
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int k = 0; k < ranks; k++)
    MPI_Irecv(&x[k], 1, MPI_DOUBLE, k, 0, MPI_COMM_WORLD, &requests[k]);
  MPI_Waitall(ranks, requests, MPI_STATUSES_IGNORE);
}
