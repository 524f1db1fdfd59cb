! The Fortran module: each way in which a value crosses to C and back.
module functions
  use reagent
  implicit none
contains
  type(rg_list) function sum_and_product(args)
    type(rg_array), intent(in) :: args(:)
    sum_and_product = rg_list_of(args(1) + args(2), args(1) * args(2))
  end function

  subroutine require(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop "failed: " // what
  end subroutine
end module

program main
  use functions
  implicit none
  real, target :: a(3, 4)
  real :: columns(1, 4)
  complex(8) :: z
  logical :: flags(3, 4)
  integer :: i, status, scope, counts(3)
  type(rg_array) :: x, copy
  type(rg_list) :: out

  scope = rg_scope_open()
  a = reshape([(i, i=1, 12)], [3, 4])
  x = rg_wrap(a)
  copy = rg_from(a)
  call require(all(rg_shape_of(x) == [3, 4]), "shape")
  call require(rg_dtype_of(x) == RG_F32, "type")
  call require(nint(rg_item(rg_at(x, 1, 2))) == 8, "indices")

  call rg_read(rg_sum(x, rg_tag_axis(0), rg_tag_keepdims), columns)
  call require(all(nint(columns(1, :)) == [6, 15, 24, 33]), "tags")

  call rg_assign(rg_wrap(a(3:1:-2, 2)), rg_arange(RG_F32, 100, 102))
  call require(all(nint(a(:, 2)) == [101, 5, 100]), "a reversed section")
  call require(nint(rg_item(rg_at(copy, 0, 1))) == 4, "rg_from copies")
  call require(nint(rg_item(rg_sum(rg_at(copy, rg_tag_all, rg_tag_slice(2, 2))))) == 57, "slices")
  call require(nint(rg_item(rg_sum(-copy < -9.5))) == 3, "operators")

  call rg_read((0d0, 1d0) * rg_full(RG_C128, [integer ::], 2), z)
  call require(abs(z - (0d0, 2d0)) < 1d-12, "complex numbers")

  out = rg_call(rg_jit(rg_func(sum_and_product)), rg_from([1, 2, 3]), rg_from([4, 5, 6]))
  call rg_read(rg_get(out, 1), counts)
  call require(all(counts == [4, 10, 18]), "a function that returns a list")
  call require(.not. rg_failed(), "no error so far")

  call rg_read(x, counts, status)
  call require(status == RG_INVALID, "a read of another type fails")
  call require(index(rg_error_message(), "same type and shape") > 0, "its message")
  call rg_clear_error()
  call rg_read(x > 0, flags, status)
  call require(index(rg_error_message(), "logical(c_bool)") > 0, "a default logical is too wide")
  call rg_clear_error()
  call rg_scope_close(scope)
  call require(.not. rg_is_valid(x), "scopes")
end program
