/* Colouring: which few products with a Jacobian give all of its entries. */
#ifndef SPARSE_COLOUR_H
#define SPARSE_COLOUR_H

#include "sparse/pattern.h"

/* Product c has the seed 1 where `of` is c, and 0 elsewhere. */
typedef struct {
  int32_t count;
  const int32_t *of;
} sparse_colours;

typedef struct {
  sparse_colours forward, reverse; /* of the columns, and of the rows */
  /* Where each entry is, if the forward products and then the reverse ones lie end to end. */
  const int32_t *sources;
} sparse_colouring;

sparse_colouring sparse_colour(base_arena *arena, const sparse_pattern *p);

#endif
