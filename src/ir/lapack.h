/* The `lapack_*_ffi` custom calls, as JAX writes factorisations: reading them and building them.
 *
 * base/lapack.h lists each routine's operands, results and flags. In the IR they are ordinary
 * row-major arrays with leading batch axes; a call's layouts only tell XLA how to store them. */
#ifndef IR_LAPACK_H
#define IR_LAPACK_H

#include "base/lapack.h"
#include "ir/build.h"

/* Whether the op is a custom call of one of the routines, and has no ir_routine of its own. */
bool ir_is_lapack(const ir_op *op);

/* Decodes such a call. Throws if its types, flags or layouts are not the routine's. */
base_lapack_call ir_lapack_decode(const ir_op *op);

/* Builds a call that XLA accepts too. A gehrd with a `high` of 0 reduces the whole matrix. To batch
 * a call, build it again from its options, on operands with more leading axes.
 *
 *   ir_op *eigh = ir_lapack(b, (base_lapack_options){BASE_SYEVD, .lower = true, .vectors = true},
 * &a);
 */
ir_op *ir_lapack(ir_builder *b, base_lapack_options options, ir_value *const *in);

#endif
