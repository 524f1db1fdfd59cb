/* The optimiser. It takes legalised functions (lower.h), and throws. */
#ifndef OPT_OPT_H
#define OPT_OPT_H

#include "ir/ir.h"

typedef struct {
  bool fast_math;
} opt_options;

/* Rewrites, folds, merges equal ops and drops dead ones, until nothing changes. The signature
 * stays. */
void opt_optimize(ir_module *module, ir_func *func, const opt_options *options);

/* Merges equal ops and drops dead ones, and no more. */
void opt_clean(ir_module *module, ir_func *func);

/* How often a while's body runs, or -1 if that is not known at compile time. */
int64_t opt_trip_count(const ir_op *loop);

#endif
