/* Arithmetic on indices.
 *
 * An element's position passes through every reshape and slice between a loop and an array. Done at
 * run time, that is a division for each axis, and hides that neighbouring lanes are neighbours in
 * memory. So an index stays a sum of atoms times factors, with a range, simplified at each step.
 *
 * A loop over 6 x 4 reads a reshape of x, which is 3 x 8. With i < 6 and j < 4:
 *
 *   flatten        p = 4 i + j, in [0, 23]
 *   divide by 8    no factor is a multiple of 8, so the quotient is a new atom, q = p / 8.
 *                  The remainder stays a sum: 4 i + j - 8 q, known to lie in [0, 7].
 *   flatten in x   8 q + (4 i + j - 8 q) = 4 i + j
 *
 * The atom cancels, so the division is never used, and the load is contiguous. With a last axis of
 * 4 there would be no atom at all: (4 i + j) / 4 is i, since the range of j makes j / 4 zero.
 *
 * Equal indices are kept once, so they compare by address. */
#include "kir/index.h"

#include <string.h>

kir_indexer kir_indexer_new(kir *k, int usual_lanes) {
  return (kir_indexer){k, usual_lanes, {.arena = k->arena}, .atoms = {.arena = k->arena}};
}

static size_t index_bytes(int term_count) {
  return sizeof(kir_index) + term_count * sizeof(kir_term);
}

/* An index with room for terms, and no bounds but those that its terms will give. */
static kir_index *sketch(kir_indexer *x, int room) {
  kir_index *a = base_arena_alloc(x->k->arena, 1, index_bytes(room));
  a->low = INT64_MIN;
  a->high = INT64_MAX;
  a->lanes = 1;
  return a;
}

static void widen(int64_t *low, int64_t *high, int64_t factor, int64_t from, int64_t to) {
  *low += factor * (factor < 0 ? to : from);
  *high += factor * (factor < 0 ? from : to);
}

static bool same_index(const void *a, const void *b) {
  int count = ((const kir_index *)a)->term_count;
  return count == ((const kir_index *)b)->term_count && !memcmp(a, b, index_bytes(count));
}

static const kir_index *finish(kir_indexer *x, kir_index *a) {
  int64_t low = a->constant, high = a->constant;
  if (!a->lane_step) a->lanes = 1;
  widen(&low, &high, a->lane_step, 0, a->lanes - 1);
  for (int i = 0; i < a->term_count; i++) {
    const kir_atom *atom = a->terms[i].atom;
    widen(&low, &high, a->terms[i].factor, atom->low, atom->high);
    a->lanes = (int)base_max(a->lanes, atom->value->lanes);
  }
  a->low = base_max(a->low, low);
  a->high = base_min(a->high, high);
  uint64_t hash = base_hash_bytes(0, a, index_bytes(a->term_count));
  const kir_index *known = base_map_find(&x->indices, hash, same_index, a);
  if (!known) base_map_put(&x->indices, hash, same_index, a, a);
  return known ? known : a;
}

const kir_index *kir_index_constant(kir_indexer *x, int64_t number) {
  kir_index *a = sketch(x, 0);
  a->constant = number;
  return finish(x, a);
}

const kir_index *kir_index_of_atom(kir_indexer *x, const kir_atom *atom) {
  kir_index *a = sketch(x, 1);
  a->terms[a->term_count++] = (kir_term){atom, 1};
  return finish(x, a);
}

const kir_index *kir_index_atom(kir_indexer *x, kir_atom atom) {
  if (atom.low == atom.high) return kir_index_constant(x, atom.low);
  if (atom.value->op == KIR_CONSTANT) return kir_index_constant(x, atom.value->immediate);
  kir_atom *known = base_map_get(&x->atoms, atom.value);
  if (!known) {
    atom.multiple = base_max(atom.multiple, 1);
    known = base_arena_copy(x->k->arena, &atom, 1, sizeof atom);
    base_map_set(&x->atoms, atom.value, known);
  }
  /* A dry run assumes a range for each source, and several may share the value. */
  known->low = base_min(known->low, atom.low);
  known->high = base_max(known->high, atom.high);
  return kir_index_assume(x, kir_index_of_atom(x, known), atom.low, atom.high);
}

const kir_index *kir_index_lane(kir_indexer *x, int lanes) {
  kir_index *a = sketch(x, 0);
  a->lane_step = lanes > 1;
  a->lanes = lanes;
  return finish(x, a);
}

static int64_t atom_order(const kir_atom *atom) {
  return (int64_t)atom->value->scope->depth << 32 | atom->value->id;
}

const kir_index *kir_index_add(kir_indexer *x, const kir_index *a, const kir_index *b,
                               int64_t factor) {
  if (!factor || (!b->constant && !b->lane_step && !b->term_count)) return a;
  kir_index *sum = sketch(x, a->term_count + b->term_count);
  sum->constant = a->constant + b->constant * factor;
  sum->lane_step = a->lane_step + b->lane_step * factor;
  sum->lanes = (int)base_max(a->lanes, b->lanes);
  sum->low = a->low;
  sum->high = a->high;
  widen(&sum->low, &sum->high, factor, b->low, b->high);
  for (int i = 0, j = 0; i < a->term_count || j < b->term_count;) {
    int64_t left = i < a->term_count ? atom_order(a->terms[i].atom) : INT64_MAX;
    int64_t right = j < b->term_count ? atom_order(b->terms[j].atom) : INT64_MAX;
    kir_term term = {left <= right ? a->terms[i].atom : b->terms[j].atom, 0};
    if (left <= right) term.factor += a->terms[i++].factor;
    if (right <= left) term.factor += b->terms[j++].factor * factor;
    if (term.factor) sum->terms[sum->term_count++] = term;
  }
  return finish(x, sum);
}

const kir_index *kir_index_affine(kir_indexer *x, const kir_index *a, int64_t factor,
                                  int64_t offset) {
  if (factor == 1 && !offset) return a;
  return kir_index_add(x, kir_index_constant(x, offset), a, factor);
}

const kir_index *kir_index_assume(kir_indexer *x, const kir_index *a, int64_t low, int64_t high) {
  if (a->low >= low && a->high <= high) return a;
  kir_index *narrowed = base_arena_copy(x->k->arena, a, 1, index_bytes(a->term_count));
  narrowed->low = base_max(a->low, low);
  narrowed->high = base_min(a->high, high);
  return finish(x, narrowed);
}

uint64_t kir_index_depends(const kir_index *a) {
  uint64_t axes = 0;
  for (int i = 0; i < a->term_count; i++) axes |= a->terms[i].atom->depends;
  return axes;
}

uint64_t kir_index_varies(const kir_index *a) {
  uint64_t axes = 0;
  for (int i = 0; i < a->term_count; i++) axes |= a->terms[i].atom->varies;
  return axes;
}

/* A number that divides both the divisor and the sum of the terms; 0 if the terms vary by lane. */
static int64_t common_period(const kir_index *a, int64_t divisor) {
  for (int i = 0; i < a->term_count; i++) {
    if (a->terms[i].atom->value->lanes > 1) return 0;
    divisor = base_gcd(divisor, a->terms[i].factor * a->terms[i].atom->multiple);
  }
  return divisor;
}

/* Whether no multiple of the period falls between two lanes. */
static bool lanes_share_quotient(const kir_index *a, int64_t period) {
  int64_t last = a->constant + a->lane_step * (a->lanes - 1);
  return period && base_floor_div(a->constant, period) == base_floor_div(last, period);
}

static const kir_index *without_lanes(kir_indexer *x, const kir_index *a) {
  return kir_index_add(x, a, kir_index_lane(x, a->lanes), -a->lane_step);
}

const kir_index *kir_index_terms(kir_indexer *x, const kir_index *a) {
  return kir_index_affine(x, without_lanes(x, a), 1, -a->constant);
}

/* (constant + lane_step * lane) / divisor */
static kir_value *lane_quotients(kir *k, kir_type type, const kir_index *a, int64_t divisor,
                                 int64_t *values) {
  kir_value *vector = NULL;
  for (int lane = 0; lane < a->lanes; lane++) {
    values[lane] = base_floor_div(a->constant + lane * a->lane_step, divisor);
    kir_value *value = kir_int(k, type, values[lane]);
    vector = lane ? kir_insert(k, vector, value, lane) : kir_splat(k, value, a->lanes);
  }
  return vector;
}

/* Where the divisor divides the terms, each lane's part of the quotient is a constant. */
static const kir_index *divide_in_phase(kir_indexer *x, const kir_index *a, int64_t divisor) {
  kir *k = x->k;
  const kir_index *terms = kir_index_terms(x, a);
  kir_value *shared =
      kir_binary(k, KIR_DIV, kir_index_value(x, terms, KIR_I64), kir_i64(k, divisor));
  int64_t *values = BASE_NEW(k->arena, int64_t, a->lanes);
  kir_atom own = {lane_quotients(k, kir_index_type(x, a), a, divisor, values),
                  .lane_values = values};
  own.low = base_min(values[0], values[a->lanes - 1]);
  own.high = base_max(values[0], values[a->lanes - 1]);
  kir_atom whole = {shared, base_floor_div(terms->low, divisor),
                    .high = base_floor_div(terms->high, divisor)};
  return kir_index_add(x, kir_index_atom(x, whole), kir_index_atom(x, own), 1);
}

static const kir_index *divide_at_run_time(kir_indexer *x, const kir_index *a, int64_t divisor) {
  bool keeps_phase = divisor % x->usual_lanes == 0 || x->usual_lanes % divisor == 0;
  kir_atom quotient = {.low = a->low / divisor,
                       .high = a->high / divisor,
                       .depends = kir_index_depends(a),
                       .varies = keeps_phase ? 0 : kir_index_varies(a)};
  int64_t period = common_period(a, divisor);
  if (lanes_share_quotient(a, period)) /* and so do neighbours, as 4 i and 4 i + 1 do for 16 */
    a = kir_index_affine(x, kir_index_terms(x, a), 1, base_floor_div(a->constant, period) * period);
  else if (period == divisor)
    return divide_in_phase(x, a, divisor);
  kir_type type = kir_index_type(x, a);
  quotient.value =
      kir_binary(x->k, KIR_UDIV, kir_index_value(x, a, type), kir_int(x->k, type, divisor));
  return kir_index_atom(x, quotient);
}

/* Each reshape in a chain multiplies the factors of terms that nearly cancel. Before they can
 * overflow, their sum becomes one atom. */
static const kir_index *with_small_factors(kir_indexer *x, const kir_index *a) {
  int64_t low = 0, high = 0;
  for (const kir_term *t = a->terms; t < a->terms + a->term_count; t++)
    widen(&low, &high, t->factor, t->atom->low, t->atom->high);
  if ((high - low) / 4 <= base_max(a->high, INT32_MAX)) return a;
  return kir_index_atom(x, (kir_atom){kir_index_value(x, a, KIR_I64), a->low, a->high,
                                      .depends = kir_index_depends(a),
                                      .varies = kir_index_depends(a)});
}

/* The remainder stays a - quotient * divisor, so that it cancels when flattened again. */
const kir_index *kir_index_divide(kir_indexer *x, const kir_index *a, int64_t divisor,
                                  const kir_index **remainder) {
  a = with_small_factors(x, a);
  const kir_index *quotient = kir_index_constant(x, a->low / divisor);
  if (a->low / divisor != a->high / divisor) {
    kir_index *whole = sketch(x, a->term_count);
    for (int i = 0; i < a->term_count; i++)
      if (a->terms[i].factor % divisor == 0)
        whole->terms[whole->term_count++] =
            (kir_term){a->terms[i].atom, a->terms[i].factor / divisor};
    whole->lane_step = a->lane_step % divisor ? 0 : a->lane_step / divisor;
    whole->lanes = a->lanes;
    quotient = finish(x, whole);
    const kir_index *rest = kir_index_add(x, a, quotient, -divisor);
    int64_t shift = base_floor_div(rest->low, divisor);
    rest = kir_index_affine(x, rest, 1, -shift * divisor);
    quotient = kir_index_affine(x, quotient, 1, shift);
    if (rest->high >= divisor)
      quotient = kir_index_add(x, quotient, divide_at_run_time(x, rest, divisor), 1);
    quotient = kir_index_assume(x, quotient, a->low / divisor, a->high / divisor);
  }
  *remainder = kir_index_assume(x, kir_index_add(x, a, quotient, -divisor), 0, divisor - 1);
  return quotient;
}

const kir_index *kir_index_clamp(kir_indexer *x, const kir_index *a, int64_t low, int64_t high) {
  if (a->low >= low && a->high <= high) return a;
  if (a->high <= low || a->low >= high) return kir_index_constant(x, a->high <= low ? low : high);
  kir_type type = kir_index_type(x, a);
  kir_value *value = kir_index_value(x, a, type);
  if (a->low < low) value = kir_binary(x->k, KIR_MAX, value, kir_int(x->k, type, low));
  if (a->high > high) value = kir_binary(x->k, KIR_MIN, value, kir_int(x->k, type, high));
  return kir_index_atom(x,
                        (kir_atom){value, base_max(low, a->low), base_min(high, a->high),
                                   .depends = kir_index_depends(a), .varies = kir_index_varies(a)});
}

const kir_index *kir_index_flatten(kir_indexer *x, int rank, const int64_t *shape,
                                   const kir_index *const *at) {
  const kir_index *position = kir_index_constant(x, 0);
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; stride *= shape[axis--])
    if (shape[axis] > 1) position = kir_index_add(x, position, at[axis], stride);
  return position;
}

void kir_index_unflatten(kir_indexer *x, int rank, const int64_t *shape, const kir_index *position,
                         const kir_index **at) {
  const kir_index *zero = kir_index_constant(x, 0);
  for (int axis = rank - 1; axis >= 0; axis--) {
    at[axis] = zero;
    if (shape[axis] > 1) position = kir_index_divide(x, position, shape[axis], &at[axis]);
  }
}

kir_type kir_index_type(const kir_indexer *x, const kir_index *a) {
  return (a->lanes > 1 || x->k->narrow_indices) && a->low > INT32_MIN && a->high < INT32_MAX
             ? KIR_I32
             : KIR_I64;
}

kir_value *kir_index_value(kir_indexer *x, const kir_index *a, kir_type type) {
  kir *k = x->k;
  kir_value *sum = kir_int(k, type, 0);
  for (int i = 0; i < a->term_count; i++) {
    kir_value *atom = kir_convert(k, a->terms[i].atom->value, type);
    sum = kir_add(k, sum, kir_mul(k, atom, kir_int(k, type, a->terms[i].factor)));
  }
  int64_t values[KIR_MAX_LANES];
  return kir_add(
      k, sum, a->lane_step ? lane_quotients(k, type, a, 1, values) : kir_int(k, type, a->constant));
}

kir_value *kir_index_below(kir_indexer *x, const kir_index *a, int64_t bound) {
  if (a->high < bound || a->low >= bound) return kir_int(x->k, KIR_BOOL, a->high < bound);
  kir_type type = kir_index_type(x, a);
  return kir_binary(x->k, KIR_LT, kir_index_value(x, a, type), kir_int(x->k, type, bound));
}
