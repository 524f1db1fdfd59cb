/* Loads and stores at an index, in the cheapest form that its stride across the lanes allows. */
#include "kir/index.h"

static bool is_strided(const kir_index *position) {
  for (int i = 0; i < position->term_count; i++)
    if (position->terms[i].atom->value->lanes > 1) return false;
  return true;
}

/* The constant comes last, so that neighbours share a pointer and differ in a displacement. */
kir_value *kir_index_address(kir_indexer *x, kir_value *array, const kir_index *position,
                             int bytes) {
  kir *k = x->k;
  const kir_index *sum = k->narrow_indices ? kir_index_terms(x, position) : NULL;
  if (sum) array = kir_offset(k, array, kir_index_value(x, sum, kir_index_type(x, sum)), bytes);
  for (int i = 0; !sum && i < position->term_count; i++) {
    kir_value *atom = kir_convert(k, position->terms[i].atom->value, KIR_I64);
    array = kir_offset(k, array, kir_mul(k, atom, kir_i64(k, position->terms[i].factor)), bytes);
  }
  return kir_offset(k, array, kir_i64(k, position->constant), bytes);
}

static kir_value *address_beyond(kir_indexer *x, kir_value *array, const kir_index *position,
                                 int64_t offset, kir_type type) {
  return kir_index_address(x, array, kir_index_affine(x, position, 1, offset), kir_bytes(type));
}

/* Two loads that overlap by one element, so as to read nothing past the last lane's. */
static kir_value *load_alternate(kir_indexer *x, kir_type type, kir_value *array,
                                 const kir_index *position, kir_scope *steady) {
  int lanes = position->lanes;
  kir_value *halves[2];
  for (int i = 0; i < 2; i++)
    halves[i] = kir_load(x->k, type, lanes,
                         address_beyond(x, array, position, i * (lanes - 1), type), steady);
  int8_t picks[KIR_MAX_LANES];
  for (int lane = 0; lane < lanes; lane++) picks[lane] = (int8_t)(2 * lane + (2 * lane >= lanes));
  return kir_shuffle(x->k, halves[0], halves[1], lanes, picks);
}

/* One load and a shuffle, if the lanes' distances are known and short; else NULL. */
static kir_value *load_nearby(kir_indexer *x, kir_type type, kir_value *array,
                              const kir_index *position, kir_scope *steady) {
  int lanes = position->lanes;
  int64_t offsets[KIR_MAX_LANES], lowest = INT64_MAX, highest = INT64_MIN;
  for (int lane = 0; lane < lanes; lane++) offsets[lane] = lane * position->lane_step;
  const kir_index *shared =
      kir_index_add(x, position, kir_index_lane(x, lanes), -position->lane_step);
  for (const kir_term *t = position->terms; t < position->terms + position->term_count; t++) {
    if (t->atom->value->lanes == 1) continue;
    if (!t->atom->lane_values) return NULL;
    for (int lane = 0; lane < lanes; lane++)
      offsets[lane] += t->factor * t->atom->lane_values[lane];
    shared = kir_index_add(x, shared, kir_index_atom(x, *t->atom), -t->factor);
  }
  for (int lane = 0; lane < lanes; lane++)
    lowest = base_min(lowest, offsets[lane]), highest = base_max(highest, offsets[lane]);
  if (highest - lowest >= 2 * lanes) return NULL;
  int8_t picks[KIR_MAX_LANES];
  for (int lane = 0; lane < lanes; lane++) picks[lane] = (int8_t)(offsets[lane] - lowest);
  kir_value *span = kir_load(x->k, type, (int)(highest - lowest + 1),
                             address_beyond(x, array, shared, lowest, type), steady);
  return span->lanes == 1 ? span : kir_shuffle(x->k, span, span, lanes, picks);
}

kir_value *kir_index_load_lanes(kir_indexer *x, kir_type type, kir_value *array,
                                const kir_index *position, kir_scope *steady) {
  kir *k = x->k;
  const int lanes = position->lanes;
  kir_value *vector = NULL;
  for (int lane = 0; lane < lanes; lane++) {
    kir_value *address = address_beyond(x, array, position, lane * position->lane_step, type);
    kir_value *element = kir_load(k, type, 1, address, steady);
    vector = lane ? kir_insert(k, vector, element, lane) : kir_splat(k, element, lanes);
  }
  return vector;
}

kir_value *kir_index_load(kir_indexer *x, kir_type type, kir_value *array,
                          const kir_index *position, kir_scope *steady) {
  kir *k = x->k;
  int lanes = position->lanes;
  int64_t step = position->lane_step;
  kir_value *shuffled = is_strided(position)
                            ? kir_index_load_in_block(x, type, array, position, 1, 0, steady)
                            : load_nearby(x, type, array, position, steady);
  if (shuffled) return shuffled;
  if (!is_strided(position))
    return kir_gather(k, type, array, kir_index_value(x, position, kir_index_type(x, position)),
                      steady);
  if (step == 0 || step == 1)
    return kir_load(k, type, lanes, address_beyond(x, array, position, 0, type), steady);
  if (step == -1) {
    kir_value *lowest = address_beyond(x, array, position, 1 - lanes, type);
    return kir_pick_lanes(k, kir_load(k, type, lanes, lowest, steady), lanes, lanes - 1, -1);
  }
  if (step == 2) return load_alternate(x, type, array, position, steady);
  return kir_index_load_lanes(x, type, array, position, steady);
}

void kir_index_store(kir_indexer *x, kir_value *array, const kir_index *position,
                     kir_value *value) {
  kir *k = x->k;
  kir_type type = value->type;
  if (is_strided(position) && position->lane_step == 1) {
    kir_store(k, address_beyond(x, array, position, 0, type), kir_splat(k, value, position->lanes));
    return;
  }
  if (is_strided(position) && position->lane_step == -1) {
    const int lanes = position->lanes;
    kir_store(k, address_beyond(x, array, position, 1 - lanes, type),
              kir_pick_lanes(k, kir_splat(k, value, lanes), lanes, lanes - 1, -1));
    return;
  }
  if (kir_index_store_in_block(x, array, position, 1, &value)) return;
  kir_value *positions = is_strided(position) ? NULL : kir_index_value(x, position, KIR_I64);
  for (int lane = 0; lane < position->lanes; lane++) {
    kir_value *address =
        positions ? kir_offset(k, array, kir_extract(k, positions, lane), kir_bytes(type))
                  : address_beyond(x, array, position, lane * position->lane_step, type);
    kir_store(k, address, kir_extract(k, value, lane));
  }
}

bool kir_index_is_contiguous(const kir_index *position) {
  return position->lane_step == 1 && is_strided(position);
}

kir_value *kir_index_load_part(kir_indexer *x, kir_type type, kir_value *array,
                               const kir_index *position, int part, kir_scope *steady) {
  kir_value *shuffled = kir_index_load_in_block(x, type, array, position, 2, part, steady);
  if (shuffled) return shuffled;
  if (!kir_index_is_contiguous(position))
    return kir_index_load(x, type, array, kir_index_affine(x, position, 2, part), steady);
  kir_value *address = kir_index_address(x, array, position, 2 * kir_bytes(type));
  kir_value *pairs = kir_load(x->k, type, 2 * position->lanes, address, steady);
  return kir_pick_lanes(x->k, pairs, position->lanes, part, 2);
}

void kir_index_store_parts(kir_indexer *x, kir_value *array, const kir_index *position,
                           kir_value *real, kir_value *imaginary) {
  kir *k = x->k;
  if (kir_index_store_in_block(x, array, position, 2, (kir_value *[]){real, imaginary})) return;
  if (!kir_index_is_contiguous(position)) {
    kir_index_store(x, array, kir_index_affine(x, position, 2, 0), real);
    kir_index_store(x, array, kir_index_affine(x, position, 2, 1), imaginary);
    return;
  }
  int lanes = position->lanes;
  int8_t picks[KIR_MAX_LANES];
  for (int i = 0; i < 2 * lanes; i++) picks[i] = (int8_t)(i / 2 + i % 2 * lanes);
  kir_value *pairs =
      kir_shuffle(k, kir_splat(k, real, lanes), kir_splat(k, imaginary, lanes), 2 * lanes, picks);
  kir_store(k, kir_index_address(x, array, position, 2 * kir_bytes(real->type)), pairs);
}
