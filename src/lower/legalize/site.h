/* What the parts of lower_legalize share. */
#ifndef LOWER_LEGALIZE_SITE_H
#define LOWER_LEGALIZE_SITE_H

#include "ir/build.h"
#include "lower/legalize/legalize.h"

/* A number, plus up to two products of symbols, each times its factor. Zeroed, it is 0. */
typedef struct {
  int64_t symbols[2], factors[2], number;
  int64_t size; /* the symbol that stands for it, once it has one */
} lower_sum;

typedef struct {
  ir_module *module;
  base_arena *arena;
  ir_value **copies;   /* by the id of an old value: its latest copy */
  base_map folded;     /* new value → its elements */
  base_map loop_state; /* new loop argument → lower_loop_state */
  base_map new_bodies; /* function in `funcs` → its new body, or its old one until that is made */
  BASE_LIST(ir_func *) funcs;
  ir_value *device; /* the lane's number, in a function that is batched over devices */
  bool has_random_keys;
  int depth;                        /* of regions */
  const lower_new_sizes *new_sizes; /* may be NULL */
  BASE_LIST(lower_sum) sums;
} lower_legalizer;

/* A shape inside a loop may depend on a carried value, provided that the loop never changes it. */
typedef struct {
  ir_value *initial;
  const ir_op *assumed_by; /* an op that took it to be unchanging */
} lower_loop_state;

/* One op being legalised. `in` are its new operands, and its new results go to `out`. */
typedef struct {
  lower_legalizer *legalizer;
  ir_builder *b;
  const ir_op *op;
  ir_value **in, **out;
} lower_site;

/* legalize.c: a legalised copy of the block. NULL `arg_types` keeps its own. */
ir_block *lower_legalize_region(const lower_site *site, const ir_block *block,
                                const ir_type *const *arg_types);
/* Builds an op that has as many results as the site's, and makes them the site's. */
void lower_finish_site(const lower_site *site, const ir_spec *spec);
/* Builds the site's op on its operands. */
void lower_copy_plain_op(const lower_site *site);

/* calls.c: refuses recursion, and calls that would inline to too many ops. */
void lower_check_calls(base_arena *arena, const ir_module *module, ir_func *entry);
/* The function that the op runs, or NULL. */
ir_func *lower_callee(base_arena *arena, const ir_module *module, const ir_op *op);

/* shapes.c: the `count` integers in a value that must be known at compile time. */
const int64_t *lower_fold_integers(const lower_site *site, ir_value *value, int64_t count);
ir_dims lower_fold_dims(const lower_site *site, ir_value *value);
/* The same for a shape, whose sizes may be symbolic. */
ir_dims lower_fold_shape(const lower_site *site, ir_value *value);
/* If the condition depends on what a symbol stands for, has the program check it, and returns true.
 */
bool lower_check_when_run(const lower_site *site, ir_value *holds, const char *message);
void lower_require_when_run(ir_builder *b, ir_value *holds, const char *message);
/* Whether a reduce_window with these sizes scans a symbolic axis. If so, it sets the padding. */
bool lower_fold_scan(const lower_site *site, ir_value *padding, ir_window_attrs *window);
/* Reads a matrix with a row for each of `rank` axes. */
void lower_fold_padding(const lower_site *site, ir_value *value, int rank, ir_dims *low,
                        ir_dims *high);
const char *lower_name_of(const ir_op *op);
_Noreturn void lower_refuse_data_dependence(const ir_op *op);
void lower_legalize_dynamic_op(const lower_site *site);

/* sums.c. A size may be symbolic, and a number may be negative. */
void lower_add_size(const lower_site *site, lower_sum *sum, int64_t size, int64_t times);
int64_t lower_size_of_sum(const lower_site *site, lower_sum sum);
int64_t lower_sum_of_sizes(const lower_site *site, int64_t first, int64_t second);
/* Pads the site's first operand with its second. */
ir_value *lower_pad(const lower_site *site, ir_pad_attrs pad);
/* Builds a join, a pad or a scatter that changes a symbolic size, or returns false. */
bool lower_legalize_varying_op(const lower_site *site);

/* quantised.c: builds a product or a convolution that has a quantised operand, or returns false. */
bool lower_quantised_product(const lower_site *site);

/* random_keys.c: replaces each IR_RANDOM_KEY in the new bodies. */
void lower_derive_random_keys(const lower_legalizer *l);

/* surface_ops.c: any IR_SURFACE op but a call. */
void lower_legalize_surface_op(const lower_site *site);

/* custom_calls.c: the custom calls that stand for ordinary ops. */
bool lower_is_builtin_call(const ir_op *op);
void lower_legalize_custom_call(const lower_site *site);

#endif
