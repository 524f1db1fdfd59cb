/* Generated programs give the same results on the cuda back end as on the interpreter. They are
 * small, so they are laid out for each made-up card in turn. Every fourth gives all its products to
 * cuBLAS.
 *
 *   cuda_generated [COUNT [FIRST_SEED]] */
#include "cuda/cards.h"
#include "support/generate.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  const uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 200;
  const uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
  const bool chooses_libraries = !getenv("REAGENT_CUDA_LIBRARIES");
  int passed = 0, failed = 0;
  for (uint64_t seed = first; seed < first + count && failed < 3; seed++) {
    if (chooses_libraries) setenv("REAGENT_CUDA_LIBRARIES", seed % 4 == 3 ? "always" : "", 1);
    const compile_options options = test_on_card(seed);
    const test_recipe recipe = {seed, seed % 2 ? TEST_WHOLE_FLOATS : TEST_PORTABLE_FLOATS};
    ++*(test_agrees(recipe, &options) ? &passed : &failed);
  }
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
