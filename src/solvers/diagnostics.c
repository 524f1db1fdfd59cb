/* Whether chains agree, and what their draws are worth (Gelman and others, Bayesian Data Analysis,
 * sections 11.4 and 11.5). Each chain is split in two, so that a drift shows as a disagreement. */
#include "solvers/solver.h"

/* [2 × chains, half the draws, …] */
static rg_array halves_of(rg_array draws) {
  if (rg_is_valid(draws) && (rg_ndim(draws) < 2 || rg_dim(draws, 0) < 1 || rg_dim(draws, 1) < 4)) {
    rg_fail("the draws must be [chains, draws, ...], with 4 draws or more");
    return (rg_array){0};
  }
  const int64_t half = rg_dim(draws, 1) / 2;
  return rg_concat(rg_at(draws, RG_ALL, RG_RANGE(0, half)),
                   rg_at(draws, RG_ALL, RG_RANGE(-half, RG_END)));
}

static rg_array variance_within(rg_array chains) {
  return rg_mean(rg_var(chains, RG_AXIS(1), RG_CORRECTION(1)), RG_AXIS(0));
}

/* An estimate that is too large while the chains have not mixed. */
static rg_array variance_overall(rg_array chains) {
  return rg_add(rg_mean(rg_var(chains, RG_AXIS(1)), RG_AXIS(0)),
                rg_var(rg_mean(chains, RG_AXIS(1)), RG_AXIS(0), RG_CORRECTION(1)));
}

rg_array(rg_rhat)(rg_array draws) {
  TRACE_COMPOSITE;
  rg_array chains = halves_of(draws);
  return rg_keep(rg_sqrt(rg_div(variance_overall(chains), variance_within(chains))));
}

/* The autocorrelations are summed in pairs, for as long as those are positive, and made to fall
 * (Geyer, 1992). */
rg_array(rg_effective_size)(rg_array draws) {
  TRACE_COMPOSITE;
  rg_array chains = halves_of(draws);
  const int64_t n = rg_dim(chains, 1), even = n / 2 * 2, total = n * rg_dim(chains, 0);
  rg_array centred = rg_sub(chains, rg_mean(chains, RG_AXIS(1), RG_KEEPDIMS));
  rg_array spectrum = rg_rfft(rg_concat(centred, rg_zeros_like(centred), RG_AXIS(1)), RG_AXIS(1));
  rg_array power = rg_mean(rg_mul(spectrum, rg_conj(spectrum)), RG_AXIS(0));
  rg_array covariances = rg_div(rg_irfft(power, RG_AXIS(0)), n - 1);
  rg_array correlations =
      rg_sub(1, rg_div(rg_sub(variance_within(chains), covariances), variance_overall(chains)));
  rg_array pairs =
      rg_add(rg_at(correlations, RG_RANGE(0, even, 2)), rg_at(correlations, RG_RANGE(1, even, 2)));
  rg_array time =
      rg_sub(rg_mul(rg_sum(rg_maximum(rg_cummin(pairs, RG_AXIS(0)), 0), RG_AXIS(0)), 2), 1);
  /* Draws that alternate are worth more than their number, but that is hard to estimate. */
  return rg_keep(rg_div(total, rg_maximum(time, 1 / log10((double)base_max(total, 10)))));
}
