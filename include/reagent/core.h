/* Scopes, errors and settings. */
#ifndef REAGENT_CORE_H
#define REAGENT_CORE_H

#include "macros.h"

/* Scopes */

/* Opens a scope on this thread, and returns the number that closes it. */
RG_API int rg_scope_open(void);

/* Releases every object that was made on this thread since that rg_scope_open. */
RG_API void rg_scope_close(int scope);

static inline void rg_scope_guard_(const int *scope) { rg_scope_close(*scope); }

/* A declaration. Every object made after it on this thread is released when the C block ends, by
 * any exit. An object made outside all scopes lives until rg_free.
 *
 *   for (int i = 0; i < steps; i++) {
 *     RG_SCOPE;
 *     rg_assign(x, rg_mul(x, 0.5));
 *   }
 */
#define RG_SCOPE                                                                                   \
  __attribute__((cleanup(rg_scope_guard_), unused)) const int RG_UNIQUE_() = rg_scope_open()

#define RG_ON_HANDLE_(id_, function, object)                                                       \
  __extension__({                                                                                  \
    RG_BIND_(id_, object)                                                                          \
    RG_HERE_();                                                                                    \
    (function)((id_).id);                                                                          \
    id_;                                                                                           \
  })
#ifdef __cplusplus
#define RG_HOLD_(function, object) RG_ON_HANDLE_(RG_UNIQUE_(), function, object)
#else
/* With no block, since the object may be a function that keeps a compound literal. The assignment
 * lets the caller ignore the result. */
RG_KEEPER_(uint64_t, rg_hold_, void (*function)(uint64_t); uint64_t id, (c.function(c.id), c.id))
#define RG_HOLD_(function, object)                                                                 \
  __extension__((__typeof__((void)0, object)){0} =                                                 \
                    (__typeof__((void)0, object)){RG_KEEP_(rg_hold_, function, (object).id)})
#endif

/* Moves an object of the innermost scope to the enclosing one. The macro takes any handle, and
 * returns it.
 *
 *   static rg_array hypotenuse(rg_array a, rg_array b) {
 *     RG_SCOPE;
 *     return rg_keep(rg_sqrt(rg_add(rg_square(a), rg_square(b))));
 *   }
 */
RG_API void rg_keep(uint64_t id);
#define rg_keep(object) RG_HOLD_(rg_keep, object)

/* Takes an object out of all scopes: it lives until rg_free. The macro takes any handle, and
 * returns it. */
RG_API void rg_persist(uint64_t id);
#define rg_persist(object) RG_HOLD_(rg_persist, object)

/* Ends a handle early. Views, lists and functions keep the storage that they use. An invalid handle
 * is ignored, and a stale one is an error. The macro takes any handle. */
RG_API void rg_free(uint64_t id);
#define rg_free(object) ((void)RG_ON_HANDLE_(RG_UNIQUE_(), rg_free, object))

/* Whether the handle is alive and, for an array, its contents can be used. It never fails. The
 * macro takes any handle. */
RG_API bool rg_is_valid(uint64_t id);
#define rg_is_valid(object) (rg_is_valid)((object).id)

/* Errors
 *
 * A failed call returns an invalid handle or a status, and so does any call on an invalid handle.
 * Each thread keeps its first error until rg_clear_error. Later calls work all the same. */

/* Whether this thread has an error. */
RG_API bool rg_failed(void);

/* The kind of this thread's error, or RG_OK. */
RG_API rg_status rg_error_status(void);

/* This thread's error, as "FILE:LINE: error: …", or "". It lasts until rg_clear_error. */
RG_API const char *rg_error_message(void);

/* Forgets this thread's error. */
RG_API void rg_clear_error(void);

/* Fails as a call of the library would, with this message. A trace that is under way fails too. */
RG_API rg_status rg_fail(const char *message);
#define rg_fail(...) RG_CALL_(rg_fail, (RG_P_), __VA_ARGS__)

/* Takes a thread's first error, or a warning, on that thread. It must return. */
typedef void rg_error_handler(void *context, rg_status status, const char *message);

/* Sends the errors and warnings of all threads to `handler`. NULL prints them to stderr again. */
RG_API void rg_on_error(rg_error_handler *handler, void *context);

/* Settings */

/* Sets how many threads a kernel may use, the caller included. 1 starts no thread. 0 restores the
 * default: REAGENT_THREADS, or else what the CPU affinity and the cgroup allow. */
RG_API rg_status rg_set_threads(int count);
#define rg_set_threads(...) RG_CALL_(rg_set_threads, (RG_P_), __VA_ARGS__)

/* Chooses the back end for all threads: "cpu", "cuda", "interp" or "pjrt". NULL restores the
 * default: REAGENT_BACKEND, or else "cpu". */
RG_API rg_status rg_set_backend(const char *name);
#define rg_set_backend(...) RG_CALL_(rg_set_backend, (RG_P_), __VA_ARGS__)

/* Tags that several topics share */

/* The axis to work along. A negative one counts from the end. */
#define RG_AXIS(axis) RG_DIMS_TAG_("RG_AXIS", axis)

/* The axes to work along. */
#define RG_AXES(...) RG_DIMS_TAG_("RG_AXES", __VA_ARGS__)

/* The element type of the result. */
#define RG_DTYPE(dtype) RG_TAG_("RG_DTYPE", (int)(dtype))

/* The step between the values of a range or a loop. */
#define RG_STEP(step) RG_TAG_("RG_STEP", step)

/* Drops the checks that the function would make at run time. An index out of range is clamped. */
#define RG_UNCHECKED RG_FLAG_("RG_UNCHECKED")

/* Host memory is in Fortran's order: the first index moves fastest. */
#define RG_COL_MAJOR RG_FLAG_("RG_COL_MAJOR")

/* The value for positions that have no element of their own: a number or an array of one. */
#define RG_FILL(value) RG_TAG_("RG_FILL", value)

/* The length of a result whose own length depends on the data. A shorter one is padded to this,
 * and a longer one is an error. */
#define RG_SIZE(size) RG_TAG_("RG_SIZE", size)

/* A result that is longer than RG_SIZE is cut to its first elements, and is no error. */
#define RG_TRUNCATE RG_FLAG_("RG_TRUNCATE")

/* An id, a label or a class that is out of range counts for nothing, and is no error. */
#define RG_SKIP_OUT_OF_RANGE RG_FLAG_("RG_SKIP_OUT_OF_RANGE")

/* An absolute tolerance. */
#define RG_ATOL(tolerance) RG_TAG_("RG_ATOL", tolerance)

/* A relative tolerance. */
#define RG_RTOL(tolerance) RG_TAG_("RG_RTOL", tolerance)

/* The order of a norm or of a difference. */
#define RG_ORDER(order) RG_TAG_("RG_ORDER", order)

/* A number or an array to multiply by. */
#define RG_SCALE(scale) RG_TAG_("RG_SCALE", scale)

/* A small number that keeps a divisor from being 0. */
#define RG_EPSILON(epsilon) RG_TAG_("RG_EPSILON", epsilon)

/* The momentum of an optimiser, or of running statistics. */
#define RG_MOMENTUM(momentum) RG_TAG_("RG_MOMENTUM", momentum)

#endif
