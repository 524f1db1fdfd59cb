/* Arrays and host memory. */
#ifndef REAGENT_ARRAY_H
#define REAGENT_ARRAY_H

#include "core.h"

/* A shape, from its sizes. RG_SHAPE() is that of a single number. */
#define RG_SHAPE(...) RG_DIMS_(__VA_ARGS__)

/* The distance between neighbours along each axis, in elements. Any may be negative or 0. */
#define RG_STRIDES(...) RG_DIMS_TAG_("RG_STRIDES", __VA_ARGS__)

/* Makes a write to the array, or to a view of it, an error. */
#define RG_READ_ONLY RG_FLAG_("RG_READ_ONLY")

/* Copies elements into a new array. Inside a trace they are constants of the program, so it is an
 * error if a later trace would copy others.
 * Tags: RG_STRIDES or RG_COL_MAJOR.
 *
 *   rg_array x = rg_from(samples, RG_F32, RG_SHAPE(rows, 3));
 *   rg_array y = rg_from((float[]){1, 2, 3}, RG_F32, RG_SHAPE(3));
 */
RG_API rg_array rg_from(const void *data, rg_dtype dtype, rg_shape shape, int count,
                        const rg_arg *tags);
#ifdef __cplusplus
#define rg_from(...) RG_CALL_TAGS_(rg_from, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)
#else
#define rg_from(...) RG_FROM_AS_(RG_UNIQUE_(), __VA_ARGS__)
#endif

/* Makes an array of the caller's buffer, which must outlive every use of it. `data` is the element
 * whose indices are all 0, aligned as its C type. Each call reads what the buffer holds then, and
 * its writes land there before it returns. A traced function must not change the buffer itself.
 * Tags: RG_STRIDES, RG_COL_MAJOR, RG_READ_ONLY. */
RG_API rg_array rg_wrap(const void *data, rg_dtype dtype, rg_shape shape, int count,
                        const rg_arg *tags);
#ifdef __cplusplus
#define rg_wrap(...) RG_CALL_TAGS_(rg_wrap, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)
#else
/* The same, given the text of `data`. A compound literal would end with any macro's call around
 * this one, while a view lives on. Nothing else can reach the literal, so it is copied. */
RG_API rg_array rg_wrap_written_(const char *text, const void *data, rg_dtype dtype, rg_shape shape,
                                 int count, const rg_arg *tags);
/* clang-format off */
RG_KEEPER_(rg_array, rg_wrap_,
           const char *text; const void *data; rg_dtype dtype; rg_shape shape; RG_TAGS_MEMBERS_,
           rg_wrap_written_(c.text, c.data, c.dtype, c.shape, c.count, c.tags))
/* clang-format on */
#define rg_wrap(...) RG_WRAP_(__VA_ARGS__, 0)
#define RG_WRAP_(data, dtype, shape, ...)                                                          \
  RG_KEEP_(rg_wrap_, __extension__(__builtin_strchr(#data, '{') ? #data : ""), data, dtype,        \
           rg_shape_only_(shape), RG_TAGS_(__VA_ARGS__))
#endif

/* Points an array from rg_wrap at another buffer of the same layout. Its views follow it, and so do
 * the compiled functions that captured it. */
RG_API rg_status rg_rebind(rg_array wrapped, const void *data);
#ifdef __cplusplus
#define rg_rebind(...) RG_CALL_(rg_rebind, (RG_P_, RG_P_), __VA_ARGS__)
#else
RG_KEEPER_(rg_status, rg_rebind_, rg_array wrapped; const void *data, rg_rebind(c.wrapped, c.data))
#define rg_rebind(wrapped, data) RG_KEEP_(rg_rebind_, rg_array_only_(wrapped), data)
#endif

/* An array that has a type and a shape, and no elements. It describes an argument to rg_compile
 * and rg_hlo, or a result to rg_host_call. */
RG_API rg_array rg_placeholder(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags);
#define rg_placeholder(...) RG_CALL_TAGS_(rg_placeholder, (RG_P_, RG_P_), __VA_ARGS__)

/* Copies the elements out, in row-major order. `bytes` must be their exact size. It is an error
 * inside a trace. Tags: RG_COL_MAJOR.
 *
 *   if (rg_read(y, host, sizeof host) != RG_OK) return 1;
 */
RG_API rg_status rg_read(rg_array x, void *data, size_t bytes, int count, const rg_arg *tags);
#define rg_read(...) RG_CALL_TAGS_(rg_read, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* The value of a real array of one element, or NaN on failure. It is an error inside a trace. */
RG_API double rg_item(rg_array x);
#define rg_item(...) RG_CALL_(rg_item, (RG_P_), __VA_ARGS__)

/* Returns when the array's elements are computed, with the status of that work. */
RG_API rg_status rg_wait(rg_array x);
#define rg_wait(...) RG_CALL_(rg_wait, (RG_P_), __VA_ARGS__)

/* The number of axes, or -1 on failure. */
RG_API int rg_ndim(rg_array x);
#define rg_ndim(...) RG_CALL_(rg_ndim, (RG_P_), __VA_ARGS__)

/* The size of an axis, or -1 on failure. A negative axis counts from the end. */
RG_API int64_t rg_dim(rg_array x, int axis);
#define rg_dim(...) RG_CALL_(rg_dim, (RG_P_, RG_P_), __VA_ARGS__)

/* The same for an axis whose size a trace may not know: one of RG_VARYING, or one that a mask has
 * cut. What it then returns stands for the size in a shape, or as the stop of rg_arange, and is no
 * number to compute with. For that there is rg_length.
 *
 *   rg_array forces = rg_zeros(RG_F32, RG_SHAPE(rg_varying_dim(x, 0), 3));
 */
RG_API int64_t rg_varying_dim(rg_array x, int axis);
#define rg_varying_dim(...) RG_CALL_(rg_varying_dim, (RG_P_, RG_P_), __VA_ARGS__)

/* The number of elements, or -1 on failure. */
RG_API int64_t rg_size(rg_array x);
#define rg_size(...) RG_CALL_(rg_size, (RG_P_), __VA_ARGS__)

/* The shape. On failure its rank is -1. */
RG_API rg_shape rg_shape_of(rg_array x);
#define rg_shape_of(...) RG_CALL_(rg_shape_of, (RG_P_), __VA_ARGS__)

/* The element type, or RG_NO_DTYPE on failure. */
RG_API rg_dtype rg_dtype_of(rg_array x);
#define rg_dtype_of(...) RG_CALL_(rg_dtype_of, (RG_P_), __VA_ARGS__)

#endif
