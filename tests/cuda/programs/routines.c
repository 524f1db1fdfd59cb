/* Each routine of NVIDIA's libraries gives a matrix back, by taking it apart and putting it
 * together again. It does so alone, and in a loop whose trips the data decide. No other library is
 * needed. */
#include <reagent/reagent.h>

#include <stdio.h>
#include <stdlib.h>

enum { N = 12 };

/* `a` is Hermitian and positive definite, and `one` is the identity. */
typedef rg_array round_trip(rg_array a, rg_array one);

static rg_array adjoint(rg_array x) { return rg_conj(rg_transpose(x)); }

static rg_array product(rg_array a, rg_array one) { return rg_matmul(adjoint(a), one); }
static rg_array solve(rg_array a, rg_array one) { return rg_solve(rg_solve(a, one), one); }

static rg_array fft(rg_array a, rg_array one) {
  const rg_array real = rg_real(rg_ifft(rg_fft(rg_matmul(a, one))));
  return rg_add(rg_sub(a, rg_real(a)), rg_irfft(rg_rfft(real)));
}

static rg_array convolution(rg_array a, rg_array one) {
  const rg_array image = rg_reshape(rg_real(a), RG_SHAPE(1, N, N));
  const rg_array same = rg_conv(image, rg_reshape(rg_real(one), RG_SHAPE(N, N, 1)));
  return rg_add(rg_sub(a, rg_real(a)), rg_at(same, 0));
}

static rg_array cholesky(rg_array a, rg_array one) {
  const rg_array l = rg_cholesky(rg_matmul(a, one), RG_UNCHECKED);
  return rg_matmul(l, adjoint(l));
}

static rg_array qr(rg_array a, rg_array one) {
  const rg_list parts = rg_qr(rg_matmul(a, one));
  return rg_matmul(rg_get(parts, 0), rg_get(parts, 1));
}

static rg_array eigh(rg_array a, rg_array one) {
  const rg_list parts = rg_eigh(rg_matmul(a, one), RG_UNCHECKED);
  return rg_matmul(rg_mul(rg_get(parts, 1), rg_get(parts, 0)), adjoint(rg_get(parts, 1)));
}

static rg_array svd(rg_array a, rg_array one) {
  const rg_list parts = rg_svd(rg_matmul(a, one));
  return rg_matmul(rg_mul(rg_get(parts, 0), rg_get(parts, 1)), rg_get(parts, 2));
}

static const struct routine {
  const char *name;
  round_trip *run;
} routines[] = {{"product", product},
                {"fft", fft},
                {"convolution", convolution},
                {"solve", solve},
                {"cholesky", cholesky},
                {"qr", qr},
                {"eigh", eigh},
                {"svd", svd}};

static rg_array worst_change(void *routine, rg_array a, rg_array one, rg_array trips) {
  round_trip *run = ((const struct routine *)routine)->run;
  const rg_array now = rg_copy(run(a, one)), left = rg_copy(trips);
  RG_WHILE (rg_greater(left, 0)) {
    rg_assign(now, run(now, one));
    rg_add_at(left, -1);
  }
  return rg_max(rg_abs(rg_sub(now, a)));
}

int main(void) {
  RG_SCOPE;
  setenv("REAGENT_CUDA_LIBRARIES", "always", 1);
  rg_set_backend("cuda");
  int passed = 0, failed = 0;
  for (int is_wide = 0; is_wide < 2; is_wide++) {
    const rg_dtype dtype = is_wide ? RG_C128 : RG_F32;
    const rg_array noise = rg_normal(rg_rng_new(1), dtype, RG_SHAPE(N, N)), one = rg_eye(dtype, N);
    const rg_array a = rg_add(rg_add(noise, adjoint(noise)), rg_mul(one, 2 * N));
    for (size_t i = 0; i < sizeof routines / sizeof *routines; i++) {
      const rg_fn f = rg_jit(rg_method(worst_change, (void *)&routines[i]));
      const double change = rg_item(rg_call1(f, a, one, rg_full(RG_I32, RG_SHAPE(1), 2)));
      const bool holds = change < (is_wide ? 1e-11 : 2e-3);
      if (!holds)
        printf("%s of %s is off by %g\n", routines[i].name, is_wide ? "c128" : "f32", change);
      ++*(holds ? &passed : &failed);
      rg_clear_error();
    }
  }
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
