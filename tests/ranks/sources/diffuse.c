/* Plain MPI code, for rg_import. Each rank has n cells between two halos. */
#include <mpi.h>

static void swap_in_turn(int n, double *u, int left, int right, MPI_Comm comm) {
  MPI_Sendrecv(&u[n], 1, MPI_DOUBLE, right, 7, &u[0], 1, MPI_DOUBLE, left, 7, comm,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 8, &u[n + 1], 1, MPI_DOUBLE, right, 8, comm,
               MPI_STATUS_IGNORE);
}

/* On two ranks in a ring, only the tags tell the two messages apart. */
static void swap_at_once(int n, double *u, int left, int right, MPI_Comm comm) {
  MPI_Request requests[4];
  int count = 0;
  if (left != MPI_PROC_NULL) MPI_Irecv(&u[0], 1, MPI_DOUBLE, left, 1, comm, &requests[count++]);
  if (right != MPI_PROC_NULL)
    MPI_Irecv(&u[n + 1], 1, MPI_DOUBLE, right, 0, comm, &requests[count++]);
  if (left != MPI_PROC_NULL) MPI_Isend(&u[1], 1, MPI_DOUBLE, left, 0, comm, &requests[count++]);
  if (right != MPI_PROC_NULL) MPI_Isend(&u[n], 1, MPI_DOUBLE, right, 1, comm, &requests[count++]);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

double diffuse(int n, int left, int right, const double *start, MPI_Comm comm);
double diffuse(int n, int left, int right, const double *start, MPI_Comm comm) {
  double u[64], next[64], sum = 0, rate = start[1] * start[1] / 50;
  int me;
  MPI_Comm_rank(comm, &me);
  MPI_Bcast(&rate, 1, MPI_DOUBLE, 0, comm);
  for (int i = 0; i < n + 2; i++) u[i] = start[i];
  for (int t = 0; t < 20; t++) {
    if (t % 2)
      swap_in_turn(n, u, left, right, comm);
    else
      swap_at_once(n, u, left, right, comm);
    for (int i = 1; i <= n; i++)
      next[i] = u[i] + rate * (u[i - 1] - 2 * u[i] + u[i + 1] * u[i + 1] / 4);
    for (int i = 1; i <= n; i++) u[i] = next[i];
  }
  for (int i = 1; i <= n; i++) sum += (me + i) * u[i] * u[i];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
  return sum;
}

void leaves_a_request(double *x, MPI_Request *request);
void leaves_a_request(double *x, MPI_Request *request) {
  MPI_Irecv(x, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, request);
}
