/* Ahead-of-time code: a function as an object file that needs neither Reagent nor LLVM. */
#ifndef REAGENT_EXPORT_H
#define REAGENT_EXPORT_H

#include "core.h"

/* A list with names, such as RG_LEAVES gives. The captures that are in it take its names and its
 * order. */
#define RG_NAMES(list) RG_TAG_("RG_NAMES", list)

/* The most threads that the exported code uses. With 1 it allocates nothing and needs only libm. */
#define RG_THREADS(count) RG_TAG_("RG_THREADS", count)

/* The machine to export for: "x86_64-linux-gnu" or "aarch64-linux-gnu". */
#define RG_TARGET(triple) RG_TAG_("RG_TARGET", triple)

/* The instructions that the exported code may use, such as "avx2" or "cortex-a72". */
#define RG_CPU(name) RG_TAG_("RG_CPU", name)

/* Compiles f for these arguments, which may be placeholders, into `path`: NAME.o or libNAME.so.
 * NAME.h beside it declares `int NAME(inputs…, outputs…, void *work)`. The inputs are f's
 * arguments and then its captures. The outputs are its results, and then the new contents of each
 * input that it writes, which may be given that input's own pointer. The captures in the list of
 * RG_WEIGHTS are built in, and are no inputs. A NAME.h that no export wrote is an error, and stays.
 * If f has RG_VARYING, these arguments give the largest sizes, and the sizes are further inputs.
 * It needs a C compiler. Tags: RG_NAMES, RG_WEIGHTS, RG_THREADS, RG_TARGET, RG_CPU.
 *
 *   rg_export(classify, "classify.o", rg_placeholder(RG_F32, RG_SHAPE(1, 784)), RG_THREADS(1));
 */
RG_API rg_status rg_export(rg_fn f, const char *path, int count, const rg_arg *args);
#define rg_export(...) RG_CALL_TAGS_(rg_export, (RG_P_, RG_P_), __VA_ARGS__)

#endif
