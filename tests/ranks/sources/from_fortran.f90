! Exchanges from Fortran, on native arrays and the program's own communicator.
program from_fortran
  use mpi
  use reagent
  implicit none
  real(8), target :: u(5, 2)
  real(8) :: total
  type(rg_comm) :: line
  integer :: rank, ranks, cartesian, error, scope

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., cartesian, error)
  scope = rg_scope_open()
  line = rg_comm_new(cartesian)
  u = rank
  call rg_exchange_halo(rg_wrap(u), line, 1)
  if (any(u(1, :) /= mod(rank + ranks - 1, ranks)) .or. any(u(5, :) /= mod(rank + 1, ranks))) error stop 'halo'
  total = rg_item(rg_all_reduce(rank + 1, line, rg_by_sum))
  if (total /= ranks * (ranks + 1) / 2) error stop 'the sum'
  call rg_scope_close(scope)
  call MPI_Finalize(error)
  if (rg_failed()) error stop 'an error'
end program
