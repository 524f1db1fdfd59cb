/* Special functions of each real element. Operands broadcast, and integers are computed as f64. */
#ifndef REAGENT_SPECIAL_H
#define REAGENT_SPECIAL_H

#include "core.h"

/* The error function. */
RG_API rg_array rg_erf(rg_arg x);
#define rg_erf(...) RG_CALL_(rg_erf, (RG_A_), __VA_ARGS__)

/* 1 - erf(x), accurate for large x. */
RG_API rg_array rg_erfc(rg_arg x);
#define rg_erfc(...) RG_CALL_(rg_erfc, (RG_A_), __VA_ARGS__)

/* The inverse of erf. */
RG_API rg_array rg_erfinv(rg_arg x);
#define rg_erfinv(...) RG_CALL_(rg_erfinv, (RG_A_), __VA_ARGS__)

/* The distribution function of the standard normal distribution. */
RG_API rg_array rg_ndtr(rg_arg x);
#define rg_ndtr(...) RG_CALL_(rg_ndtr, (RG_A_), __VA_ARGS__)

/* The inverse of rg_ndtr. */
RG_API rg_array rg_ndtri(rg_arg p);
#define rg_ndtri(...) RG_CALL_(rg_ndtri, (RG_A_), __VA_ARGS__)

/* The gamma function. */
RG_API rg_array rg_gamma(rg_arg x);
#define rg_gamma(...) RG_CALL_(rg_gamma, (RG_A_), __VA_ARGS__)

/* log |gamma(x)|. */
RG_API rg_array rg_lgamma(rg_arg x);
#define rg_lgamma(...) RG_CALL_(rg_lgamma, (RG_A_), __VA_ARGS__)

/* log |gamma(x) gamma(y) / gamma(x + y)|. */
RG_API rg_array rg_betaln(rg_arg x, rg_arg y);
#define rg_betaln(...) RG_CALL_(rg_betaln, (RG_A_, RG_A_), __VA_ARGS__)

/* The regularised lower incomplete gamma function: the distribution function at x of the gamma
 * distribution with shape a. It is NaN for an a above 10^12. */
RG_API rg_array rg_gammainc(rg_arg a, rg_arg x);
#define rg_gammainc(...) RG_CALL_(rg_gammainc, (RG_A_, RG_A_), __VA_ARGS__)

/* 1 - rg_gammainc(a, x), accurate for large x. */
RG_API rg_array rg_gammaincc(rg_arg a, rg_arg x);
#define rg_gammaincc(...) RG_CALL_(rg_gammaincc, (RG_A_, RG_A_), __VA_ARGS__)

/* The regularised incomplete beta function: the distribution function at x of the beta
 * distribution. It is NaN unless a and b are above 0, and at most 10^12. */
RG_API rg_array rg_betainc(rg_arg a, rg_arg b, rg_arg x);
#define rg_betainc(...) RG_CALL_(rg_betainc, (RG_A_, RG_A_, RG_A_), __VA_ARGS__)

/* The derivative of lgamma. */
RG_API rg_array rg_digamma(rg_arg x);
#define rg_digamma(...) RG_CALL_(rg_digamma, (RG_A_), __VA_ARGS__)

/* The n-th derivative of digamma. */
RG_API rg_array rg_polygamma(rg_arg n, rg_arg x);
#define rg_polygamma(...) RG_CALL_(rg_polygamma, (RG_A_, RG_A_), __VA_ARGS__)

/* Hurwitz's zeta function: the sum of (k + q)^-x over k = 0, 1, … */
RG_API rg_array rg_zeta(rg_arg x, rg_arg q);
#define rg_zeta(...) RG_CALL_(rg_zeta, (RG_A_, RG_A_), __VA_ARGS__)

/* The Bessel function J, of any real order up to 10^6. It is NaN where its value is not real. Like
 * the other Bessel functions, it has derivatives by the order too. */
RG_API rg_array rg_jv(rg_arg order, rg_arg x);
#define rg_jv(...) RG_CALL_(rg_jv, (RG_A_, RG_A_), __VA_ARGS__)

/* The Bessel function Y. */
RG_API rg_array rg_yv(rg_arg order, rg_arg x);
#define rg_yv(...) RG_CALL_(rg_yv, (RG_A_, RG_A_), __VA_ARGS__)

/* The modified Bessel function I. */
RG_API rg_array rg_iv(rg_arg order, rg_arg x);
#define rg_iv(...) RG_CALL_(rg_iv, (RG_A_, RG_A_), __VA_ARGS__)

/* The modified Bessel function K. */
RG_API rg_array rg_kv(rg_arg order, rg_arg x);
#define rg_kv(...) RG_CALL_(rg_kv, (RG_A_, RG_A_), __VA_ARGS__)

/* rg_iv(order, x), times exp(-|x|). */
RG_API rg_array rg_ive(rg_arg order, rg_arg x);
#define rg_ive(...) RG_CALL_(rg_ive, (RG_A_, RG_A_), __VA_ARGS__)

/* rg_kv(order, x), times exp(x). */
RG_API rg_array rg_kve(rg_arg order, rg_arg x);
#define rg_kve(...) RG_CALL_(rg_kve, (RG_A_, RG_A_), __VA_ARGS__)

/* The modified Bessel function of order 1, times exp(-|x|). */
RG_API rg_array rg_i1e(rg_arg x);
#define rg_i1e(...) RG_CALL_(rg_i1e, (RG_A_), __VA_ARGS__)

/* 1 / (1 + exp(-x)). */
RG_API rg_array rg_sigmoid(rg_arg x);
#define rg_sigmoid(...) RG_CALL_(rg_sigmoid, (RG_A_), __VA_ARGS__)

/* log(p / (1 - p)), the inverse of rg_sigmoid. */
RG_API rg_array rg_logit(rg_arg p);
#define rg_logit(...) RG_CALL_(rg_logit, (RG_A_), __VA_ARGS__)

/* x log(y), and 0 where x is 0. */
RG_API rg_array rg_xlogy(rg_arg x, rg_arg y);
#define rg_xlogy(...) RG_CALL_(rg_xlogy, (RG_A_, RG_A_), __VA_ARGS__)

/* x log1p(y), and 0 where x is 0. */
RG_API rg_array rg_xlog1py(rg_arg x, rg_arg y);
#define rg_xlog1py(...) RG_CALL_(rg_xlog1py, (RG_A_, RG_A_), __VA_ARGS__)

/* sin(π x) / (π x), and 1 at 0. */
RG_API rg_array rg_sinc(rg_arg x);
#define rg_sinc(...) RG_CALL_(rg_sinc, (RG_A_), __VA_ARGS__)

#endif
