/* The pattern of a Jacobian, from the program of its product with a vector. */
#ifndef SPARSE_DEPENDENCE_H
#define SPARSE_DEPENDENCE_H

#include "ir/ir.h"
#include "sparse/pattern.h"

/* `product` is optimised and has no marks. Its first argument is the vector, and it has one result.
 * For each argument, this says whether its elements decide where the vector's go, as indices do. */
const bool *sparse_steering_arguments(base_arena *arena, ir_module *module, ir_func *product);

/* Which elements of the result may depend on which of the vector. `known` has the elements of each
 * argument, or NULL if they may be anything. Returns false if that takes more than `most` entries.
 * A square pattern can be made to have its whole diagonal. */
bool sparse_find_pattern(base_arena *arena, ir_module *module, ir_func *product,
                         const void *const *known, int32_t most, bool with_diagonal,
                         sparse_pattern *found);

#endif
