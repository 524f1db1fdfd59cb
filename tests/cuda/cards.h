/* Made-up cards, on which small programs take the ways that large ones take on a real card. */
#ifndef TESTS_CUDA_CARDS_H
#define TESTS_CUDA_CARDS_H

#include "compile/compile.h"
#include "cuda/compiler/machine.h"
#include "support/stand_in.h"

enum { TEST_CARDS = 5 };

static inline compile_options test_on_card(uint64_t number) {
  static const cuda_card cards[TEST_CARDS] = {
      {1 << 17, 1500, 4096},    /* the usual one */
      {1 << 17, 0, 4096},       /* all is launched, by large teams and in chunks */
      {16, 0, 0},               /* vectors and copies, and every loop is a conditional node */
      {1 << 17, 1 << 30, 4096}, /* all is resident */
      {1024, 100, 8},           /* resident and launched steps take turns */
  };
  compile_options options = TEST_CUDA;
  options.card = &cards[number % TEST_CARDS];
  options.verify_each = true;
  return options;
}

#endif
