! Plain MPI code, for rg_import. It finds its rank as it runs.
subroutine ring(n, x, total)
  use mpi
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: total
  real(8) :: y(n)
  integer :: rank, ranks, requests(2), status(MPI_STATUS_SIZE), error

  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Irecv(y, n, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 3, MPI_COMM_WORLD, requests(1), error)
  call MPI_Isend(x, n, MPI_DOUBLE_PRECISION, mod(rank + ranks - 1, ranks), 3, MPI_COMM_WORLD, requests(2), error)
  call MPI_Wait(requests(2), status, error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  total = sum(x * y)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
end subroutine
