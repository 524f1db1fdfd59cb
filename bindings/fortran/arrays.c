/* Fortran arrays as Reagent's. A descriptor gives the type, shape and strides of any array or
 * section, so none is copied. Parentheses keep the macros from blaming this file for errors. */
#include <reagent/reagent.h>

#include <ISO_Fortran_binding.h>
#include <string.h>

static rg_dtype dtype_of(const CFI_cdesc_t *array) {
  static const struct {
    CFI_type_t fortran;
    rg_dtype ours;
  } types[] = {{CFI_type_Bool, RG_BOOL},          {CFI_type_int8_t, RG_I8},
               {CFI_type_int16_t, RG_I16},        {CFI_type_int32_t, RG_I32},
               {CFI_type_int64_t, RG_I64},        {CFI_type_float, RG_F32},
               {CFI_type_double, RG_F64},         {CFI_type_float_Complex, RG_C64},
               {CFI_type_double_Complex, RG_C128}};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (types[i].fortran == array->type) return types[i].ours;
  return RG_NO_DTYPE;
}

rg_array rg_fortran_wrap(const CFI_cdesc_t *array) {
  rg_shape shape = {.rank = array->rank}, strides = shape;
  rg_dtype dtype = dtype_of(array);
  const char *fault =
      dtype ? NULL
            : "Reagent has no element type for this Fortran array\n"
              "  hint: use integer, real or complex of up to 64 bits, or logical(c_bool)";
  for (int axis = 0; axis < shape.rank && !fault; axis++) {
    CFI_index_t size = (CFI_index_t)array->elem_len;
    shape.dims[axis] = array->dim[axis].extent;
    strides.dims[axis] = array->dim[axis].sm / size;
    if (array->dim[axis].sm % size) fault = "an array's stride must be a whole number of elements";
  }
  if (fault) {
    (rg_fail)(fault);
    return (rg_array){0};
  }
  rg_arg tag = {"RG_STRIDES", RG_KIND_DIMS, {.pointer = &strides}};
  return (rg_wrap)(array->base_addr, dtype, shape, 1, &tag);
}

static rg_arg argument(rg_array x) { return (rg_arg){NULL, RG_KIND_HANDLE, {.id = x.id}}; }

rg_array rg_fortran_from(const CFI_cdesc_t *array) {
  rg_array borrowed = rg_fortran_wrap(array), copy = (rg_copy)(argument(borrowed));
  (rg_free)(borrowed.id);
  return copy;
}

rg_status rg_fortran_read(rg_array x, const CFI_cdesc_t *array) {
  RG_SCOPE;
  rg_array target = rg_fortran_wrap(array);
  rg_shape has = (rg_shape_of)(x), wants = (rg_shape_of)(target);
  if (has.rank < 0 || wants.rank < 0) return RG_INVALID;
  if ((rg_dtype_of)(x) != dtype_of(array) || has.rank != wants.rank ||
      memcmp(has.dims, wants.dims, has.rank * sizeof *has.dims) != 0)
    return (rg_fail)("rg_read: the Fortran array must have the same type and shape");
  return (rg_assign)(target, argument(x));
}
