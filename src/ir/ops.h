/* The op table: one row an op. The parser, printer, verifier and passes all read it. */
#ifndef IR_OPS_H
#define IR_OPS_H

#include "base/dtype.h"

enum {
  IR_ELEMENTWISE = 1 << 0, /* result[i] depends on each operand's [i] alone */
  IR_COMMUTES = 1 << 1,
  IR_MOVES = 1 << 2,     /* only moves elements, by indices that are known at compile time */
  IR_COMPOSITE = 1 << 3, /* lower_expand rewrites it into other ops; no back end of ours sees it */
  IR_SURFACE = 1 << 4,   /* lower_legalize removes it; no other pass sees it */
  IR_TRANSFORM = 1 << 5, /* transform_lower removes it */
  IR_MARK = 1 << 6, /* steers derivatives; opaque to the optimiser; transform_lower removes it */
};
enum { IR_VARIADIC = -1 };

/* `kinds` are the element types that the last operand may have. `attrs` names a struct of
 * attrs.h. The operands are in the order of the StableHLO specification. */
/* clang-format off */
/*  id                   name                                 arity attrs  kinds traits */
#define IR_OPS(X) \
  X(CONSTANT,            "stablehlo.constant",                0, constant, ANY, 0) \
  X(IOTA,                "stablehlo.iota",                    0, axis, ANY, 0) \
  X(ABS,                 "stablehlo.abs",                     1, no, SIGNED_NUMBER, IR_ELEMENTWISE) \
  X(NEGATE,              "stablehlo.negate",                  1, no, NUMBER, IR_ELEMENTWISE) \
  X(SIGN,                "stablehlo.sign",                    1, no, SIGNED_NUMBER, IR_ELEMENTWISE) \
  X(NOT,                 "stablehlo.not",                     1, no, BITS, IR_ELEMENTWISE) \
  X(POPCNT,              "stablehlo.popcnt",                  1, no, INTEGER, IR_ELEMENTWISE) \
  X(CLZ,                 "stablehlo.count_leading_zeros",     1, no, INTEGER, IR_ELEMENTWISE) \
  X(CEIL,                "stablehlo.ceil",                    1, no, FLOAT, IR_ELEMENTWISE) \
  X(FLOOR,               "stablehlo.floor",                   1, no, FLOAT, IR_ELEMENTWISE) \
  X(ROUND_AFZ,           "stablehlo.round_nearest_afz",       1, no, FLOAT, IR_ELEMENTWISE) \
  X(ROUND_EVEN,          "stablehlo.round_nearest_even",      1, no, FLOAT, IR_ELEMENTWISE) \
  X(IS_FINITE,           "stablehlo.is_finite",               1, no, FLOAT, IR_ELEMENTWISE) \
  X(SQRT,                "stablehlo.sqrt",                    1, no, INEXACT, IR_ELEMENTWISE) \
  X(RSQRT,               "stablehlo.rsqrt",                   1, no, INEXACT, IR_ELEMENTWISE) \
  X(CBRT,                "stablehlo.cbrt",                    1, no, INEXACT, IR_ELEMENTWISE) \
  X(EXP,                 "stablehlo.exponential",             1, no, INEXACT, IR_ELEMENTWISE) \
  X(EXPM1,               "stablehlo.exponential_minus_one",   1, no, INEXACT, IR_ELEMENTWISE) \
  X(LOG,                 "stablehlo.log",                     1, no, INEXACT, IR_ELEMENTWISE) \
  X(LOG1P,               "stablehlo.log_plus_one",            1, no, INEXACT, IR_ELEMENTWISE) \
  X(LOGISTIC,            "stablehlo.logistic",                1, no, INEXACT, IR_ELEMENTWISE) \
  X(SIN,                 "stablehlo.sine",                    1, no, INEXACT, IR_ELEMENTWISE) \
  X(COS,                 "stablehlo.cosine",                  1, no, INEXACT, IR_ELEMENTWISE) \
  X(TAN,                 "stablehlo.tan",                     1, no, INEXACT, IR_ELEMENTWISE) \
  X(TANH,                "stablehlo.tanh",                    1, no, INEXACT, IR_ELEMENTWISE) \
  X(REAL,                "stablehlo.real",                    1, no, INEXACT, IR_ELEMENTWISE) \
  X(IMAG,                "stablehlo.imag",                    1, no, INEXACT, IR_ELEMENTWISE) \
  X(CONVERT,             "stablehlo.convert",                 1, no, ANY, IR_ELEMENTWISE) \
  X(REDUCE_PRECISION,    "stablehlo.reduce_precision",        1, precision, FLOAT, IR_ELEMENTWISE) \
  X(BITCAST,             "stablehlo.bitcast_convert",         1, no, ANY, 0) \
  X(ADD,                 "stablehlo.add",                     2, no, ANY, IR_ELEMENTWISE | IR_COMMUTES) \
  X(SUBTRACT,            "stablehlo.subtract",                2, no, NUMBER, IR_ELEMENTWISE) \
  X(MULTIPLY,            "stablehlo.multiply",                2, no, ANY, IR_ELEMENTWISE | IR_COMMUTES) \
  X(DIVIDE,              "stablehlo.divide",                  2, no, NUMBER, IR_ELEMENTWISE) \
  X(REMAINDER,           "stablehlo.remainder",               2, no, NUMBER, IR_ELEMENTWISE) \
  X(POWER,               "stablehlo.power",                   2, no, NUMBER, IR_ELEMENTWISE) \
  X(MAXIMUM,             "stablehlo.maximum",                 2, no, ANY, IR_ELEMENTWISE | IR_COMMUTES) \
  X(MINIMUM,             "stablehlo.minimum",                 2, no, ANY, IR_ELEMENTWISE | IR_COMMUTES) \
  X(ATAN2,               "stablehlo.atan2",                   2, no, INEXACT, IR_ELEMENTWISE) \
  X(AND,                 "stablehlo.and",                     2, no, BITS, IR_ELEMENTWISE | IR_COMMUTES) \
  X(OR,                  "stablehlo.or",                      2, no, BITS, IR_ELEMENTWISE | IR_COMMUTES) \
  X(XOR,                 "stablehlo.xor",                     2, no, BITS, IR_ELEMENTWISE | IR_COMMUTES) \
  X(SHIFT_LEFT,          "stablehlo.shift_left",              2, no, INTEGER, IR_ELEMENTWISE) \
  X(SHIFT_RIGHT_ARITH,   "stablehlo.shift_right_arithmetic",  2, no, INTEGER, IR_ELEMENTWISE) \
  X(SHIFT_RIGHT_LOGICAL, "stablehlo.shift_right_logical",     2, no, INTEGER, IR_ELEMENTWISE) \
  X(COMPLEX,             "stablehlo.complex",                 2, no, FLOAT, IR_ELEMENTWISE) \
  X(COMPARE,             "stablehlo.compare",                 2, compare, ANY, IR_ELEMENTWISE) \
  X(SELECT,              "stablehlo.select",                  3, no, ANY, IR_ELEMENTWISE) \
  X(CLAMP,               "stablehlo.clamp",                   3, no, ANY, IR_ELEMENTWISE) \
  X(FMA,                 "stablehlo.fma",                     3, no, FLOAT, IR_ELEMENTWISE) \
  X(ERF,                 "chlo.erf",                          1, no, FLOAT, IR_ELEMENTWISE) \
  X(ERFC,                "chlo.erfc",                         1, no, FLOAT, IR_ELEMENTWISE) \
  X(LGAMMA,              "chlo.lgamma",                       1, no, FLOAT, IR_ELEMENTWISE) \
  X(ASIN,                "chlo.asin",                         1, no, INEXACT, IR_ELEMENTWISE) \
  X(ACOS,                "chlo.acos",                         1, no, INEXACT, IR_ELEMENTWISE) \
  X(ATAN,                "chlo.atan",                         1, no, INEXACT, IR_ELEMENTWISE) \
  X(SINH,                "chlo.sinh",                         1, no, INEXACT, IR_ELEMENTWISE) \
  X(COSH,                "chlo.cosh",                         1, no, INEXACT, IR_ELEMENTWISE) \
  X(ASINH,               "chlo.asinh",                        1, no, INEXACT, IR_ELEMENTWISE) \
  X(ACOSH,               "chlo.acosh",                        1, no, INEXACT, IR_ELEMENTWISE) \
  X(ATANH,               "chlo.atanh",                        1, no, INEXACT, IR_ELEMENTWISE) \
  X(ERF_INV,             "chlo.erf_inv",                      1, no, FLOAT, IR_ELEMENTWISE | IR_COMPOSITE) \
  X(DIGAMMA,             "chlo.digamma",                      1, no, FLOAT, IR_ELEMENTWISE | IR_COMPOSITE) \
  X(BESSEL_I1E,          "chlo.bessel_i1e",                   1, no, FLOAT, IR_ELEMENTWISE | IR_COMPOSITE) \
  X(POLYGAMMA,           "chlo.polygamma",                    2, no, FLOAT, IR_ELEMENTWISE | IR_COMPOSITE) \
  X(ZETA,                "chlo.zeta",                         2, no, FLOAT, IR_ELEMENTWISE | IR_COMPOSITE) \
  X(NEXT_AFTER,          "chlo.next_after",                   2, no, FLOAT, IR_ELEMENTWISE | IR_COMPOSITE) \
  X(SQUARE,              "chlo.square",                       1, no, NUMBER, IR_ELEMENTWISE | IR_SURFACE) \
  X(CONJ,                "chlo.conj",                         1, no, INEXACT, IR_ELEMENTWISE | IR_SURFACE) \
  X(TOP_K,               "chlo.top_k",                        1, top_k, ANY, 0) \
  X(BROADCAST_IN_DIM,    "stablehlo.broadcast_in_dim",        1, axes, ANY, IR_MOVES) \
  X(RESHAPE,             "stablehlo.reshape",                 1, no, ANY, IR_MOVES) \
  X(TRANSPOSE,           "stablehlo.transpose",               1, axes, ANY, IR_MOVES) \
  X(REVERSE,             "stablehlo.reverse",                 1, axes, ANY, IR_MOVES) \
  X(SLICE,               "stablehlo.slice",                   1, slice, ANY, IR_MOVES) \
  X(PAD,                 "stablehlo.pad",                     2, pad, ANY, IR_MOVES) \
  X(CONCATENATE,         "stablehlo.concatenate",             IR_VARIADIC, axis, ANY, IR_MOVES) \
  X(DYNAMIC_SLICE,       "stablehlo.dynamic_slice",           IR_VARIADIC, no, ANY, 0) \
  X(DYNAMIC_UPDATE_SLICE,"stablehlo.dynamic_update_slice",    IR_VARIADIC, no, ANY, 0) \
  X(GATHER,              "stablehlo.gather",                  2, gather, INTEGER, 0) \
  X(SCATTER,             "stablehlo.scatter",                 IR_VARIADIC, gather, ANY, 0) \
  X(REDUCE,              "stablehlo.reduce",                  IR_VARIADIC, axes, ANY, 0) \
  X(REDUCE_WINDOW,       "stablehlo.reduce_window",           IR_VARIADIC, window, ANY, 0) \
  X(SELECT_AND_SCATTER,  "stablehlo.select_and_scatter",      3, window, ANY, 0) \
  X(DOT_GENERAL,         "stablehlo.dot_general",             2, dot, ANY, 0) \
  X(CONVOLUTION,         "stablehlo.convolution",             2, conv, ANY, 0) \
  X(SORT,                "stablehlo.sort",                    IR_VARIADIC, sort, ANY, 0) \
  X(FFT,                 "stablehlo.fft",                     1, fft, INEXACT, 0) \
  X(CHOLESKY,            "stablehlo.cholesky",                1, triangle, INEXACT, 0) \
  X(TRIANGULAR_SOLVE,    "stablehlo.triangular_solve",        2, triangle, INEXACT, 0) \
  X(RNG_BIT_GENERATOR,   "stablehlo.rng_bit_generator",       1, rng, INTEGER, IR_COMPOSITE) \
  X(WHILE,               "stablehlo.while",                   IR_VARIADIC, loop, ANY, 0) \
  X(IF,                  "stablehlo.if",                      1, no, BOOL, 0) \
  X(CASE,                "stablehlo.case",                    1, no, SIGNED, 0) \
  X(BARRIER,             "stablehlo.optimization_barrier",    IR_VARIADIC, no, ANY, 0) \
  X(AFTER_ALL,           "stablehlo.after_all",               IR_VARIADIC, no, ANY, IR_COMPOSITE) \
  X(SHARDING,            "sdy.sharding_constraint",           1, sharding, ANY, IR_COMPOSITE) \
  X(CUSTOM_CALL,         "stablehlo.custom_call",             IR_VARIADIC, custom, ANY, 0) \
  X(CALL,                "func.call",                         IR_VARIADIC, call, ANY, IR_SURFACE) \
  X(MAP,                 "stablehlo.map",                     IR_VARIADIC, no, ANY, IR_SURFACE) \
  X(DIMENSION_SIZE,      "stablehlo.get_dimension_size",      1, axis, ANY, IR_SURFACE) \
  X(BATCH_NORM_INFERENCE,"stablehlo.batch_norm_inference",    5, batch_norm, FLOAT, IR_SURFACE) \
  X(BATCH_NORM_TRAINING, "stablehlo.batch_norm_training",     3, batch_norm, FLOAT, IR_SURFACE) \
  X(BATCH_NORM_GRAD,     "stablehlo.batch_norm_grad",         5, batch_norm, FLOAT, IR_SURFACE) \
  X(DYNAMIC_BROADCAST,   "stablehlo.dynamic_broadcast_in_dim",2, axes, INTEGER, IR_SURFACE) \
  X(DYNAMIC_RESHAPE,     "stablehlo.dynamic_reshape",         2, no, INTEGER, IR_SURFACE) \
  X(DYNAMIC_IOTA,        "stablehlo.dynamic_iota",            1, axis, INTEGER, IR_SURFACE) \
  X(DYNAMIC_PAD,         "stablehlo.dynamic_pad",             5, no, INTEGER, IR_SURFACE) \
  X(DYNAMIC_GATHER,      "stablehlo.dynamic_gather",          3, gather, INTEGER, IR_SURFACE) \
  X(DYNAMIC_CONV,        "stablehlo.dynamic_conv",            3, conv, INTEGER, IR_SURFACE) \
  X(REAL_DYNAMIC_SLICE,  "stablehlo.real_dynamic_slice",      4, no, INTEGER, IR_SURFACE) \
  X(STOP_GRADIENT,       "reagent.stop_gradient",             1, no, ANY, IR_MARK) \
  X(PAST_RULES,          "reagent.past_rules",                1, no, ANY, IR_MARK) \
  X(CHECKPOINT,          "reagent.checkpoint",                0, no, ANY, IR_MARK) \
  X(CUSTOM_JVP,          "reagent.custom_jvp",                IR_VARIADIC, no, ANY, IR_MARK) \
  X(CUSTOM_VJP,          "reagent.custom_vjp",                IR_VARIADIC, no, ANY, IR_MARK) \
  X(AUTODIFF,            "enzyme.autodiff",                   IR_VARIADIC, call, ANY, IR_TRANSFORM) \
  X(FWDDIFF,             "enzyme.fwddiff",                    IR_VARIADIC, call, ANY, IR_TRANSFORM) \
  X(BATCH,               "enzyme.batch",                      IR_VARIADIC, call, ANY, IR_TRANSFORM)
/* clang-format on */

#define IR_AS_OPCODE(id, ...) IR_##id,
typedef enum { IR_OPS(IR_AS_OPCODE) IR_OPCODE_COUNT } ir_opcode;

typedef struct {
  const char *name;
  int arity;
  const struct ir_attrs_info *attrs; /* NULL if it has none */
  base_kind kinds;
  unsigned traits;
} ir_op_info;

extern const ir_op_info ir_ops[IR_OPCODE_COUNT];

#endif
