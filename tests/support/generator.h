/* What the parts of the program generator share. */
#ifndef TESTS_SUPPORT_GENERATOR_H
#define TESTS_SUPPORT_GENERATOR_H

#include "ir/build.h"
#include "support/generate.h"
#include "support/random.h"

enum { GEN_MAX_ELEMENTS = 256, GEN_MAX_RANK = 4 };

typedef struct {
  ir_builder *b;
  ir_block *entry;
  uint64_t state;
  test_floats floats;
  ir_values pool; /* the values in scope that later ops may use */
  int depth;      /* of regions */
} gen;

/* A step builds on x. It returns a new value, or NULL if it does not apply. */
typedef ir_value *gen_step(gen *g, ir_value *x);

static inline int gen_below(gen *g, int64_t count) {
  return (int)test_random_between(&g->state, 0, count - 1);
}
static inline bool gen_one_in(gen *g, int count) { return gen_below(g, count) == 0; }
#define GEN_CHOICE(g, type, ...)                                                                   \
  ((type[]){__VA_ARGS__})[gen_below(g, BASE_COUNT(((type[]){__VA_ARGS__})))]

/* Values (generate.c) */

ir_value *gen_argument(gen *g, base_dtype dtype, const ir_dims *shape);
ir_value *gen_splat(gen *g, base_dtype dtype, const ir_dims *shape);
/* Any value of the type: from the pool, a constant, or a new argument behind some op. */
ir_value *gen_value(gen *g, base_dtype dtype, const ir_dims *shape);
/* The same, and often made as x is. */
ir_value *gen_like(gen *g, ir_value *x);
/* Brings whole floats that may have grown back to where sums and products are exact. */
ir_value *gen_tamed(gen *g, ir_value *x);
/* Whether x may be summed in any order. */
bool gen_may_sum(const gen *g, const ir_value *x);
base_dtype gen_now_and_then_any(gen *g, base_dtype usual);
ir_dims gen_permutation(gen *g, int rank);
ir_dims gen_some_axes(gen *g, int rank);
/* Takes `count` steps, each on a value of the pool. */
void gen_steps(gen *g, int count);

ir_opcode gen_binary_opcode(gen *g, const ir_value *x);
gen_step gen_unary, gen_binary, gen_select, gen_convert, gen_reduce, gen_dot, gen_summed_product;
gen_step gen_reshape, gen_transpose, gen_broadcast, gen_slice, gen_pad, gen_concatenate,
    gen_pad_sum;
gen_step gen_dynamic, gen_gather_scatter, gen_elements, gen_branch, gen_loop, gen_map;

#endif
