/* What the expansions share. */
#ifndef LOWER_EXPAND_PARTS_H
#define LOWER_EXPAND_PARTS_H

#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"

/* expand.c */
lower_expansion lower_expand_composite;
/* The op again, on operands of other element types. With a `dtype`, all results have it; with
 * BASE_DTYPE_COUNT, their types are inferred. */
ir_op *lower_retyped(ir_builder *b, const ir_op *op, ir_value *const *in, ir_block *const *regions,
                     base_dtype dtype);
/* A region of constants and elementwise ops again, in wider types. */
typedef base_dtype lower_widening(base_dtype dtype);
ir_block *lower_widened_region(const ir_builder *outer, const ir_block *old,
                               lower_widening *wide_dtype);

/* long_sums.c */
lower_expansion lower_widen_long_sum;

/* special.c: erf_inv, digamma, polygamma, zeta, bessel_i1e and next_after. */
ir_value *lower_special_function(ir_builder *b, const ir_op *op);
/* fma.c */
ir_value *lower_emulated_fma(ir_builder *b, ir_value *x, ir_value *y, ir_value *z);
/* random.c */
void lower_random_bits(ir_builder *b, const ir_op *op, ir_value **out);

/* integers.c */
ir_value *lower_integer_power(ir_builder *b, ir_value *x, ir_value *n);
/* The convolution on these operands, as a loop of matrix products in their type. */
ir_value *lower_convolution_as_products(ir_builder *b, const ir_op *op, ir_value *x,
                                        ir_value *weights);

/* split_complex.c */
lower_expansion lower_split_complex;

/* bits.c: between a float narrower than f32 and f32 or f64, with integer arithmetic. */
ir_value *lower_decode_float(ir_builder *b, ir_value *x);
ir_value *lower_encode_float(ir_builder *b, ir_value *x, base_dtype dtype);
/* Keeps the low `bits` of an integer, and extends them with zeros or with their sign. */
ir_value *lower_wrap_integer(ir_builder *b, ir_value *x, int bits, bool is_signed);
/* A signed integer that is ordered as the f32 or f64 is in the total order. */
ir_value *lower_total_order_key(ir_builder *b, ir_value *x);
ir_value *lower_reduce_precision(ir_builder *b, ir_value *x, const ir_precision_attrs *to);
/* A bitcast that changes the shape. */
ir_value *lower_repack(ir_builder *b, ir_value *x, const ir_type *type);

#endif
