/* Linear algebra. */
#ifndef REAGENT_LINALG_H
#define REAGENT_LINALG_H

#include "core.h"

/* Multiplies x [..., m, k] by y [..., k, n] and returns [..., m, n]. Leading axes broadcast. A
 * vector counts as a row on the left and as a column on the right, and that axis is dropped.
 *
 *   rg_array logits = rg_matmul(images, weights);
 */
RG_API rg_array rg_matmul(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_matmul(...) RG_CALL_TAGS_(rg_matmul, (RG_A_, RG_A_), __VA_ARGS__)

#endif
