/* Special functions that need a loop. The operands are floats of one type and shape, and the work
 * is in f64. Each loop runs as often as the hardest element needs, and never stops at a tolerance,
 * so the ops can be differentiated as they stand, by every operand. */
#ifndef IR_TOOLKIT_SPECIAL_H
#define IR_TOOLKIT_SPECIAL_H

#include "ir/toolkit/compose.h"

/* The scaled forms are I exp(-|x|) and K exp(x). */
typedef enum {
  IR_BESSEL_J,
  IR_BESSEL_Y,
  IR_BESSEL_I,
  IR_BESSEL_K,
  IR_BESSEL_I_SCALED,
  IR_BESSEL_K_SCALED,
} ir_bessel_kind;

/* Of any real order up to 10^6. It is NaN beyond that, and where the value is not real. */
ir_value *ir_bessel(ir_builder *b, ir_bessel_kind kind, ir_value *order, ir_value *x);
/* J, Y, I or K in c128, for |z| up to 10^6. The work grows with |z|. The scaled ones are times
 * exp(-|Im z|), exp(-|Im z|), exp(-|Re z|) and exp(z). */
ir_value *ir_complex_bessel(ir_builder *b, ir_bessel_kind kind, ir_value *order, ir_value *z,
                            bool is_scaled);
/* The same for J + sign i Y, whose scaled form is times exp(-sign i z). The sign is 1 or -1. */
ir_value *ir_hankel(ir_builder *b, ir_value *sign, ir_value *order, ir_value *z, bool is_scaled);

/* The regularised incomplete gamma function P(a, x), or if `upper`, Q = 1 - P. */
ir_value *ir_incomplete_gamma(ir_builder *b, ir_value *a, ir_value *x, bool upper);
/* The regularised incomplete beta function I_x(p, q). Both are NaN for a parameter above 10^12. */
ir_value *ir_incomplete_beta(ir_builder *b, ir_value *p, ir_value *q, ir_value *x);

/* log |B(x, y)|, of f64. It needs no loop. */
ir_value *ir_log_beta(ir_builder *b, ir_value *x, ir_value *y);
/* Where the gamma function has a pole. */
ir_value *ir_is_gamma_pole(ir_builder *b, ir_value *x);

/* For these files: the largest of the f64 counts, as a scalar i64; and a loop's counter as f64. */
ir_value *ir_largest_count(ir_builder *b, ir_value *counts);
ir_value *ir_counter_like(ir_builder *b, ir_value *counter, const ir_value *like);

#endif
