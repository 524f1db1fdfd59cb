/* Effects. Inside a trace they act at run time, in order. */
#ifndef REAGENT_EFFECTS_H
#define REAGENT_EFFECTS_H

#include "core.h"

/* Text to print before the array. */
#define RG_LABEL(text) RG_TAG_("RG_LABEL", text)

/* Prints an array to stdout, as NumPy would. Tags: RG_LABEL.
 *
 *   rg_print(loss, RG_LABEL("loss"));
 */
RG_API rg_status rg_print(rg_arg x, int count, const rg_arg *tags);
#define rg_print(...) RG_CALL_TAGS_(rg_print, (RG_A_), __VA_ARGS__)

/* Fails, with the message and the caller's line, unless every element of `condition` is true. In a
 * trace it is the compiled call that fails. */
RG_API rg_status rg_assert(rg_arg condition, const char *message);
#define rg_assert(...) RG_CALL_(rg_assert, (RG_A_, RG_P_), __VA_ARGS__)

/* An array as a routine sees it: dense, in host memory, and valid until the routine returns. */
typedef struct {
  void *data;
  const int64_t *shape;
  int64_t size; /* the number of elements */
  int rank;
  rg_dtype dtype;
} rg_buffer;

/* Reads `inputs` and fills all of `outputs`. It returns 0, or any other number to fail the call. It
 * may run on any thread. */
typedef int rg_routine(void *context, int input_count, const rg_buffer *inputs, int output_count,
                       const rg_buffer *outputs);

/* The routine only computes its outputs, so a call of it may be dropped, repeated or moved. */
#define RG_PURE RG_FLAG_("RG_PURE")

/* Runs a C or Fortran routine on `inputs`, and returns its outputs, which have the shapes and types
 * of `outputs_like`. Each is an array or a list. Under rg_vmap the routine runs for each lane, and
 * rg_custom_vjp gives it a derivative. `context` must last as long as the compiled function.
 * Tags: RG_PURE, RG_COL_MAJOR.
 *
 *   rg_array y = rg_get(rg_host_call(bessel, NULL, x, x, RG_PURE), 0);
 */
RG_API rg_list rg_host_call(rg_routine *routine, void *context, rg_arg inputs, rg_arg outputs_like,
                            int count, const rg_arg *tags);
#define rg_host_call(...) RG_CALL_TAGS_(rg_host_call, (RG_P_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Makes the routine the target of every `stablehlo.custom_call @name` in programs that are compiled
 * from now on. */
RG_API rg_status rg_register_target(const char *name, rg_routine *routine, void *context, int count,
                                    const rg_arg *tags);
#ifdef __cplusplus
#define rg_register_target(...)                                                                    \
  RG_CALL_TAGS_(rg_register_target, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)
#else
/* clang-format off */
RG_KEEPER_(rg_status, rg_register_target_,
           const char *name; rg_routine *routine; void *context; RG_TAGS_MEMBERS_,
           rg_register_target(c.name, c.routine, c.context, c.count, c.tags))
/* clang-format on */
#define rg_register_target(...) RG_REGISTER_TARGET_(__VA_ARGS__, 0)
#define RG_REGISTER_TARGET_(name, routine, context, ...)                                           \
  RG_KEEP_(rg_register_target_, name, routine, context, RG_TAGS_(__VA_ARGS__))
#endif

#endif
