/* Functions from plain C, C++ and Fortran source. */
#ifndef REAGENT_IMPORT_H
#define REAGENT_IMPORT_H

#include "core.h"

/* One more file to compile. It may be given many times. */
#define RG_SOURCE(path) RG_TAG_("RG_SOURCE", path)

/* One word for the compiler's command line, such as "-Iinclude". It may be given many times. */
#define RG_COMPILER_FLAG(word) RG_TAG_("RG_COMPILER_FLAG", word)

/* Floats are added in the source's order. Without it, the terms of a sum may be reordered. */
#define RG_STRICT_SUMS RG_FLAG_("RG_STRICT_SUMS")

/* Makes a compiled function of the one with this name in the source file at `path`. It is called as
 * that one is, with an array for each pointer: it writes into them, and returns that function's
 * value. It is compiled for each set of shapes and C integers, except for the axes in RG_VARYING
 * and the integers that give their sizes. A struct takes an argument for each
 * member. `specs` says what neither the source nor the call does, as in "u: inout [n, 3];
 * rhs=lorenz", and may be "". A global that it names takes an argument after the parameters, and a
 * parameter that it fixes takes none. It needs clang or flang, unless the cache has their work.
 * Tags: RG_SOURCE, RG_COMPILER_FLAG, RG_STRICT_SUMS, RG_FAST_MATH, RG_COMM, RG_VARYING. */
RG_API rg_fn rg_import(const char *path, const char *function, const char *specs, int count,
                       const rg_arg *tags);
#define rg_import(...) RG_CALL_TAGS_(rg_import, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* Makes f stand for the routine of this name, wherever it has no body in what is imported from now
 * on. `specs` describes each parameter in order, as in "n: in i32; x: inout f64[n]", and may be ""
 * if none is a pointer. f takes those that are read, and returns the routine's value and then those
 * that are written. It may use rg_host_call, and have a rule from rg_custom_jvp or rg_custom_vjp.
 * It is kept for good. */
RG_API rg_status rg_register_routine(const char *name, const char *specs, rg_fn f, int count,
                                     const rg_arg *tags);
#define rg_register_routine(...)                                                                   \
  RG_CALL_TAGS_(rg_register_routine, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

#endif
