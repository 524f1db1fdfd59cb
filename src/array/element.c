/* Formulas of single elements that several functions share. */
#include "array/element.h"

ir_value *array_widen(ir_builder *b, ir_value *x) {
  return base_is(ir_dtype(x), BASE_KIND_FLOAT) ? ir_convert(b, x, ir_sum_dtype(ir_dtype(x))) : x;
}

ir_value *array_narrow(trace_op_call *c, ir_value *result) {
  const base_dtype dtype = ir_dtype(c->in[0]);
  return ir_convert(c->b, result, ir_is_complex(result) ? dtype : base_real_dtype(dtype));
}

ir_value *array_is_nonzero(ir_builder *b, ir_value *x) {
  return ir_dtype(x) == BASE_BOOL ? x : IS(x, NE, 0);
}

ir_value *array_abs_squared(ir_builder *b, ir_value *x) {
  if (!ir_is_complex(x)) return MUL(x, x);
  ir_value *real = CALL(REAL, x), *imag = CALL(IMAG, x);
  return ADD(MUL(real, real), MUL(imag, imag));
}

ir_value *array_undefined_slope(ir_builder *outer, ir_value *x) {
  ir_builder body = ir_region_builder(outer), rule = ir_region_builder(outer), *b = &rule;
  ir_block_add_arg(b->module, body.block, x->type);
  ir_block_add_result(b->module, body.block, ir_full(&body, x->type, 0));
  for (int i = 0; i < 3; i++) ir_block_add_arg(b->module, rule.block, x->type);
  ir_block_add_result(b->module, rule.block, MUL(rule.block->args.at[2], NAN));
  return transform_custom(outer, IR_CUSTOM_JVP, body.block, rule.block, &x)->out[0];
}

/* Each side of the choice is the whole function, so every derivative is right where x == y. */
ir_value *array_log_add_exp(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *x_leads = IS(x, GT, y);
  ir_value *large = SELECT(x_leads, x, y), *gap = SUB(SELECT(x_leads, y, x), large);
  return SELECT(ir_is_nan(b, gap), ADD(x, y), ADD(large, CALL(LOG1P, CALL(EXP, gap))));
}

ir_value *array_wrap_index(ir_builder *b, ir_value *index, int64_t size) {
  ir_value *rest = BINARY(IR_REMAINDER, index, size);
  return SELECT(IS(rest, LT, 0), ADD(rest, size), rest);
}

double array_largest(base_dtype dtype) {
  return ldexp(2 - base_epsilon(dtype), base_dtypes[dtype].bias);
}
