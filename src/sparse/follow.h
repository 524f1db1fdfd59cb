/* Inside src/sparse: how one op passes on what its operands' elements depend on. */
#ifndef SPARSE_FOLLOW_H
#define SPARSE_FOLLOW_H

#include "ir/build.h"
#include "sparse/sets.h"

/* What is known of an array. Each part may be shared, and is written only by its sole holder. */
typedef struct {
  base_blob *data; /* its elements, or NULL if they are unknown */
  base_blob *sets; /* for each element, the columns that it depends on; NULL if none does */
} sparse_facts;

typedef struct {
  sparse_sets *sets;
  ir_builder twins; /* where an op is built again, to move sets instead of numbers */
  base_map twin_of;
  /* What the op at hand has allocated. The caller releases it, after keeping the results. */
  BASE_LIST(base_blob *) made;
} sparse_follower;

/* Zeros, among `made`. */
base_blob *sparse_blank(sparse_follower *f, int64_t bytes);
/* The union of all the elements' sets. */
sparse_set sparse_unite_all(sparse_follower *f, const base_blob *sets);

/* The sets of result `index` of an op that is not control flow. `in` has the operands' facts. If
 * `may_overwrite`, nothing needs the first operand afterwards. */
base_blob *sparse_follow(sparse_follower *f, const ir_op *op, int index, const sparse_facts *in,
                         bool may_overwrite);

#endif
