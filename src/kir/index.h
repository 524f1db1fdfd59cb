/* Indices into arrays, as sums of multiples of loop counters.
 *
 * Slices, transposes, reshapes and broadcasts are arithmetic on these sums, done at compile time,
 * so that a load knows its stride across the lanes and a test knows when it cannot fail. Whatever
 * is not such a sum becomes an atom: a value of the kernel IR with a known range. */
#ifndef KIR_INDEX_H
#define KIR_INDEX_H

#include "kir/kir.h"

typedef struct {
  kir_value *value;
  int64_t low, high, multiple;
  /* When probing: the domain's axes that it depends on, and those along which it would differ from
   * lane to lane. An atom that is an axis's own counter `is_counter`. */
  uint64_t depends, varies;
  bool is_counter;
  const int64_t *lane_values; /* of a vector that is known at compile time; else NULL */
  /* Of a trip's number in a block; see kir_index_in_block. */
  int block_trips;
  bool reads_alike;
} kir_atom;

typedef struct {
  const kir_atom *atom;
  int64_t factor;
} kir_term;

/* constant + lane_step * lane + the terms, which lies in [low, high]. Equal ones have one address.
 */
typedef struct {
  int64_t constant, lane_step, low, high;
  int lanes; /* 1 if all lanes agree */
  int term_count;
  kir_term terms[]; /* those of outer loops first */
} kir_index;

typedef struct {
  const kir_value *array;
  const kir_index *corner;
  kir_value **columns;
} kir_waiting;

typedef struct {
  kir *k;
  int usual_lanes; /* of a vector, for a dry run, which comes before the lanes are chosen */
  base_map indices, atoms;
  BASE_LIST(kir_waiting) waiting; /* the stores of a block */
} kir_indexer;

kir_indexer kir_indexer_new(kir *k, int usual_lanes);

const kir_index *kir_index_constant(kir_indexer *x, int64_t number);
const kir_index *kir_index_atom(kir_indexer *x, kir_atom atom);
/* The same for an atom that is kept already. */
const kir_index *kir_index_of_atom(kir_indexer *x, const kir_atom *atom);
/* The lane's own number. */
const kir_index *kir_index_lane(kir_indexer *x, int lanes);
/* a + b * factor */
const kir_index *kir_index_add(kir_indexer *x, const kir_index *a, const kir_index *b,
                               int64_t factor);
/* a * factor + offset */
const kir_index *kir_index_affine(kir_indexer *x, const kir_index *a, int64_t factor,
                                  int64_t offset);
/* The terms alone, without the constant and the lanes' steps. */
const kir_index *kir_index_terms(kir_indexer *x, const kir_index *a);
/* For an index that is never negative. */
const kir_index *kir_index_divide(kir_indexer *x, const kir_index *a, int64_t divisor,
                                  const kir_index **remainder);
const kir_index *kir_index_clamp(kir_indexer *x, const kir_index *a, int64_t low, int64_t high);
/* The same sum, on the caller's word that it lies in the range. */
const kir_index *kir_index_assume(kir_indexer *x, const kir_index *a, int64_t low, int64_t high);

/* The row-major position of an element, and back. */
const kir_index *kir_index_flatten(kir_indexer *x, int rank, const int64_t *shape,
                                   const kir_index *const *at);
void kir_index_unflatten(kir_indexer *x, int rank, const int64_t *shape, const kir_index *position,
                         const kir_index **at);

/* The narrowest type that it pays to compute the index in. */
kir_type kir_index_type(const kir_indexer *x, const kir_index *a);
kir_value *kir_index_value(kir_indexer *x, const kir_index *a, kir_type type);
/* a < bound; a constant where the range decides it. */
kir_value *kir_index_below(kir_indexer *x, const kir_index *a, int64_t bound);
uint64_t kir_index_depends(const kir_index *a);
uint64_t kir_index_varies(const kir_index *a);

/* Whether each lane is 1 more than the lane before. */
bool kir_index_is_contiguous(const kir_index *position);

/* Memory at array[position]. A scalar position is stored from a scalar. */
kir_value *kir_index_address(kir_indexer *x, kir_value *array, const kir_index *position,
                             int bytes);
kir_value *kir_index_load(kir_indexer *x, kir_type type, kir_value *array,
                          const kir_index *position, kir_scope *steady);
/* With a load for each lane. The lanes must differ by their `lane_step` alone. */
kir_value *kir_index_load_lanes(kir_indexer *x, kir_type type, kir_value *array,
                                const kir_index *position, kir_scope *steady);
void kir_index_store(kir_indexer *x, kir_value *array, const kir_index *position, kir_value *value);
/* The same for an array of complex numbers with parts of this type. */
kir_value *kir_index_load_part(kir_indexer *x, kir_type type, kir_value *array,
                               const kir_index *position, int part, kir_scope *steady);
void kir_index_store_parts(kir_indexer *x, kir_value *array, const kir_index *position,
                           kir_value *real, kir_value *imaginary);

/* Blocks: a few trips of a loop, whose loads and stores are transposed together (index_block.c). */

enum { KIR_LONGEST_DENSE_ROW = 4 }; /* of rows without gaps, which one long vector takes */

/* The number of a trip, to add to the block's first index. The trips must be built in order, in one
 * scope, and none may read what another stores. They `reads_alike` if they load the same but for
 * this number. */
const kir_index *kir_index_in_block(kir_indexer *x, int trip, int trips, bool reads_alike);
/* What the functions above try first. An element has 1 or 2 parts. NULL or false if it is no use.
 */
kir_value *kir_index_load_in_block(kir_indexer *x, kir_type type, kir_value *array,
                                   const kir_index *position, int parts, int part,
                                   kir_scope *steady);
bool kir_index_store_in_block(kir_indexer *x, kir_value *array, const kir_index *position,
                              int parts, kir_value *const *values);

#endif
