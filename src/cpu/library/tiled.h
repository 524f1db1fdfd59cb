/* The products that are not left to the routine, but are generated code in tiles (cpu/tiles.h). */
#ifndef CPU_LIBRARY_TILED_H
#define CPU_LIBRARY_TILED_H

#include "cpu/library/machine.h"
#include "ir/build.h"

/* The two questions of fuse_machine. */
bool cpu_is_tiled(const ir_op *op);
bool cpu_computes_factor(const ir_op *op, int operand);

/* Whether a convolution has so few terms, for each feature alone, that it is best simply fused. */
bool cpu_is_stencil(const ir_op *op);

/* How an operand is made from the array that it mostly comes from. */
typedef struct {
  int dense_axis; /* along which that array is contiguous */
  bool is_narrow; /* that array has narrower elements than the result of the product */
  /* The elements along the dense axis that share a scale, or that are packed together; or 1. */
  int64_t period;
  bool is_costly; /* a division or a function such as exp is on the way */
  bool is_joined; /* a period is a concatenation */
} cpu_factor;

cpu_factor cpu_factor_of(const ir_op *op, int operand);

static inline int cpu_larger_factor(const ir_op *op) {
  return ir_count(op->in[1]) >= ir_count(op->in[0]);
}

/* The outermost of the loops right around `block` through which *x stays the same, or NULL.
 * Sets *x to the value as it is outside that loop. */
ir_op *cpu_invariant_in(const ir_block *block, ir_value **x);

/* For a dot or a convolution of integers: sets its two operands in the type in which they multiply
 * fastest, no narrower than `least`, and returns the type of the sums. That may be f64, or wider
 * than the op's. cpu_exact_result takes a result of that type back to the op's. */
base_dtype cpu_exact_factors(ir_builder *b, const ir_op *op, base_dtype least, ir_value **in);
ir_value *cpu_exact_result(ir_builder *b, const ir_op *op, ir_value *sums);

/* The same dot, with the layout and the types that suit its tiles. */
ir_value *cpu_prepare_tiled_dot(ir_builder *b, const ir_op *op, const cpu_machine *machine);

#endif
