/* Calls the export of programs/files.c, with no libreagent, on other ranks than it was made on. */
#include "weighed.h"

#include <mpi.h>

int main(void) {
  static char work[WEIGHED_WORK_BYTES];
  int rank, size;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int comm = MPI_Comm_c2f(MPI_COMM_WORLD);
  const double x[] = {1, 2, 3};
  double sum = 0;
  const int first = weighed(x, &(int64_t){1}, &sum, comm, work);
  const bool is_right = first == 0 && sum == size * (size - 1);
  const int second = weighed(x, &(int64_t){rank == 1 ? 3 : 0}, &sum, comm, work);
  MPI_Finalize();
  return !is_right || second != (rank == 1 ? 3 : 5);
}
