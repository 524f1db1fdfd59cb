/* Functions of each element. Operands broadcast and are promoted to one type, and any may be a C
 * scalar. A function that needs a floating type computes integers as f64. */
#ifndef REAGENT_ELEMENTWISE_H
#define REAGENT_ELEMENTWISE_H

#include "core.h"

/* Arithmetic */

/* x + y. */
RG_API rg_array rg_add(rg_arg x, rg_arg y);
#define rg_add(...) RG_CALL_(rg_add, (RG_A_, RG_A_), __VA_ARGS__)

/* x - y. */
RG_API rg_array rg_sub(rg_arg x, rg_arg y);
#define rg_sub(...) RG_CALL_(rg_sub, (RG_A_, RG_A_), __VA_ARGS__)

/* x * y. */
RG_API rg_array rg_mul(rg_arg x, rg_arg y);
#define rg_mul(...) RG_CALL_(rg_mul, (RG_A_, RG_A_), __VA_ARGS__)

/* x / y, in a floating type. */
RG_API rg_array rg_div(rg_arg x, rg_arg y);
#define rg_div(...) RG_CALL_(rg_div, (RG_A_, RG_A_), __VA_ARGS__)

/* The larger of x and y. NaN wins. */
RG_API rg_array rg_maximum(rg_arg x, rg_arg y);
#define rg_maximum(...) RG_CALL_(rg_maximum, (RG_A_, RG_A_), __VA_ARGS__)

/* The smaller of x and y. NaN wins. */
RG_API rg_array rg_minimum(rg_arg x, rg_arg y);
#define rg_minimum(...) RG_CALL_(rg_minimum, (RG_A_, RG_A_), __VA_ARGS__)

/* -x. */
RG_API rg_array rg_negative(rg_arg x);
#define rg_negative(...) RG_CALL_(rg_negative, (RG_A_), __VA_ARGS__)

/* The magnitude of x, which is real. */
RG_API rg_array rg_abs(rg_arg x);
#define rg_abs(...) RG_CALL_(rg_abs, (RG_A_), __VA_ARGS__)

/* x * x. */
RG_API rg_array rg_square(rg_arg x);
#define rg_square(...) RG_CALL_(rg_square, (RG_A_), __VA_ARGS__)

/* The square root. */
RG_API rg_array rg_sqrt(rg_arg x);
#define rg_sqrt(...) RG_CALL_(rg_sqrt, (RG_A_), __VA_ARGS__)

/* e to the power x. */
RG_API rg_array rg_exp(rg_arg x);
#define rg_exp(...) RG_CALL_(rg_exp, (RG_A_), __VA_ARGS__)

/* The natural logarithm. */
RG_API rg_array rg_log(rg_arg x);
#define rg_log(...) RG_CALL_(rg_log, (RG_A_), __VA_ARGS__)

/* The sine. */
RG_API rg_array rg_sin(rg_arg x);
#define rg_sin(...) RG_CALL_(rg_sin, (RG_A_), __VA_ARGS__)

/* The cosine. */
RG_API rg_array rg_cos(rg_arg x);
#define rg_cos(...) RG_CALL_(rg_cos, (RG_A_), __VA_ARGS__)

/* The hyperbolic tangent. */
RG_API rg_array rg_tanh(rg_arg x);
#define rg_tanh(...) RG_CALL_(rg_tanh, (RG_A_), __VA_ARGS__)

/* Comparing */

/* Whether x == y. */
RG_API rg_array rg_equal(rg_arg x, rg_arg y);
#define rg_equal(...) RG_CALL_(rg_equal, (RG_A_, RG_A_), __VA_ARGS__)

/* Whether x != y. */
RG_API rg_array rg_not_equal(rg_arg x, rg_arg y);
#define rg_not_equal(...) RG_CALL_(rg_not_equal, (RG_A_, RG_A_), __VA_ARGS__)

/* Whether x < y. */
RG_API rg_array rg_less(rg_arg x, rg_arg y);
#define rg_less(...) RG_CALL_(rg_less, (RG_A_, RG_A_), __VA_ARGS__)

/* Whether x <= y. */
RG_API rg_array rg_less_equal(rg_arg x, rg_arg y);
#define rg_less_equal(...) RG_CALL_(rg_less_equal, (RG_A_, RG_A_), __VA_ARGS__)

/* Whether x > y. */
RG_API rg_array rg_greater(rg_arg x, rg_arg y);
#define rg_greater(...) RG_CALL_(rg_greater, (RG_A_, RG_A_), __VA_ARGS__)

/* Whether x >= y. */
RG_API rg_array rg_greater_equal(rg_arg x, rg_arg y);
#define rg_greater_equal(...) RG_CALL_(rg_greater_equal, (RG_A_, RG_A_), __VA_ARGS__)

/* x where the bool `condition` is true, and y elsewhere. */
RG_API rg_array rg_where(rg_arg condition, rg_arg x, rg_arg y);
#define rg_where(...) RG_CALL_(rg_where, (RG_A_, RG_A_, RG_A_), __VA_ARGS__)

#endif
