! Finds a rod's diffusivity from its temperatures after 200 time steps, by the gradient through the
! time loop. The arrays stay Fortran's own: Reagent reads and writes them in place.
module heat
  use reagent
  implicit none
  integer, parameter :: cells = 64, steps = 200
  real(8), target :: initial(cells), observed(cells)

contains

  ! The reference, in plain Fortran.
  subroutine diffuse(u, diffusivity)
    real(8), intent(inout) :: u(cells)
    real(8), intent(in) :: diffusivity
    integer :: t
    do t = 1, steps
      u(2:cells - 1) = u(2:cells - 1) + diffusivity * (u(:cells - 2) - 2 * u(2:cells - 1) + u(3:))
    end do
  end subroutine

  ! The same loop on Reagent's arrays, which count from 0. It stays one loop in the compiled code.
  type(rg_array) function misfit(args)
    type(rg_array), intent(in) :: args(:)
    type(rg_array) :: u, left, middle, right
    type(rg_loop) :: time
    associate (diffusivity => args(1), start => args(2), goal => args(3))
      u = rg_copy(start)
      left = rg_at(u, rg_tag_range(0, -2))
      middle = rg_at(u, rg_tag_range(1, -1))
      right = rg_at(u, rg_tag_range(2, RG_END))
      do while (rg_for(time, 0, steps))
        call rg_assign(middle, middle + diffusivity * (left - 2 * middle + right))
      end do
      misfit = rg_sum(rg_square(u - goal))
    end associate
  end function

end module

program main
  use heat
  implicit none
  real(8), parameter :: truth = 0.3d0
  real(8), target :: guess = 0.1d0
  type(rg_fn) :: slope
  type(rg_list) :: out
  integer :: i, scope

  initial = [(exp(-((i - 32) / 6d0)**2), i=1, cells)]
  observed = initial
  call diffuse(observed, truth)

  slope = rg_jit(rg_value_and_grad(rg_func(misfit)))
  do i = 0, 30
    scope = rg_scope_open()
    out = rg_call(slope, rg_wrap(guess), rg_wrap(initial), rg_wrap(observed))
    if (mod(i, 5) == 0) print "(a, i3, a, es9.2, a, f9.6)", "step", i, "  misfit", &
      rg_item(rg_get(out, 0)), "  diffusivity", guess
    guess = guess - 0.05d0 * rg_item(rg_get(out, 1))
    call rg_scope_close(scope)
  end do
  if (rg_failed()) error stop 1
  if (abs(guess - truth) > 1d-3) error stop "the diffusivity was not found"
end program
