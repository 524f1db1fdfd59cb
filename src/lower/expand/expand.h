/* Expansion: the passes that shrink the set of ops, by replacing one op with several simpler ones.
 *
 * They run with and without optimisation, and they throw. Each returns whether it replaced any op.
 * If so, it may have left ops that are unused or equal, and the caller runs opt_clean. */
#ifndef LOWER_EXPAND_EXPAND_H
#define LOWER_EXPAND_EXPAND_H

#include "base/lapack.h"
#include "ir/build.h"

/* Rewrites every IR_COMPOSITE op into core ops. A long reduction whose body would drift is moved to
 * f64. */
bool lower_expand(ir_module *module, ir_func *func);

/* The same for XLA, instead: sharding constraints stay, and the usual LAPACK calls become
 * plain ops and the custom calls that XLA itself expands. */
bool lower_expand_for_xla(ir_module *module, ir_func *func);
/* The type in which XLA holds these elements. Its plugins refuse or crash on the rare types, those
 * of a byte or less but for bool, i8, u8, f8e4m3fn and f8e5m2, so it gets their bytes. */
base_dtype lower_xla_dtype(base_dtype dtype);
/* Does what lower_expand_types does, to the rare types alone. Each can then stand as its bytes. */
bool lower_expand_rare_types(ir_module *module, ir_func *func);

/* After lower_expand, leaves only arithmetic that a processor has. The signature does not change.
 *
 * - Complex values are split into their parts. One remains only as an argument or result of the
 *   function, or of fft, cholesky, triangular_solve or custom_call; `real` and `imag` read it, and
 *   `complex` makes it.
 * - Floats narrower than f32 and integers narrower than a byte are computed in a wider type, and
 *   rounded or wrapped. They remain only in constants, in ops that move, select or carry elements,
 *   and in bitcasts between types whose elements fill the same bytes, which copy those bytes.
 * - No bitcast changes the shape. No reduce_precision, clamp or total-order compare remains,
 *   except for compares in a sort's comparator on f32 and f64.
 * - A dot or convolution has one element type throughout, not bool, and so do a reduction's or
 *   scatter's operands and its region's arguments. */
bool lower_expand_types(ir_module *module, ir_func *func);

/* For a program that leaves this process: replaces each routine of ours that plain ops can stand
 * for. */
bool lower_expand_routines(ir_module *module, ir_func *func);

/* For a back end's own expansions */

/* Builds ops that stand for `op` and puts their values in `out`, or builds nothing and returns
 * false. What it builds is offered to it in turn, so each step only has to come nearer the goal. */
typedef bool lower_expansion(ir_builder *b, const ir_op *op, ir_value **out);

bool lower_expand_all(ir_module *module, ir_func *func, lower_expansion *expansion);
/* One step of lower_expand_types. */
lower_expansion lower_expand_op_types;
/* An expansion of one of LAPACK's routines, on arrays that have one batch axis. */
typedef bool lower_lapack_expansion(ir_builder *b, base_lapack_options options, ir_value **in,
                                    ir_value **out);
/* Expands a LAPACK call, other than geev, gees or one of an empty matrix. `own` is tried first, and
 * may be NULL. What is built may have a cholesky, a triangular_solve, and a call that forms Q. */
bool lower_expand_lapack(ir_builder *b, const ir_op *op, ir_value **out,
                         lower_lapack_expansion *own);
bool lower_is_form_q(const ir_op *custom_call);
/* For each window of a select_and_scatter, the row-major position that it selects, or -1. */
ir_value *lower_selected_positions(ir_builder *b, const ir_op *op);
/* A select_and_scatter, as that reduce_window and a scatter. */
ir_value *lower_select_then_scatter(ir_builder *b, const ir_op *op);

#endif
