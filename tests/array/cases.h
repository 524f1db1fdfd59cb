/* What some rows of cases.inc use. */
#ifndef TESTS_ARRAY_CASES_H
#define TESTS_ARRAY_CASES_H

#include <reagent/reagent.h>

/* The signs of singular vectors and eigenvectors are free. */
static rg_list magnitudes(rg_list list) {
  rg_array each[3];
  for (int i = 0; i < rg_count(list); i++) each[i] = rg_abs(rg_get(list, i));
  return rg_list_from(each, rg_count(list));
}

static rg_array rebuilt(rg_list eig) {
  rg_array vectors = rg_get(eig, 1);
  return rg_matmul(rg_mul(vectors, rg_expand_dims(rg_get(eig, 0), -2)), rg_inv(vectors));
}

static rg_list statistics_after(rg_array x, rg_array start) {
  rg_array mean = rg_copy(start), variance = rg_copy(start);
  rg_batch_norm(x, mean, variance, RG_TRAINING);
  return rg_list_of(mean, variance);
}

#endif
