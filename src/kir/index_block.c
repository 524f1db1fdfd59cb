/* Loads and stores whose lanes lie far apart, as in a transpose, by shuffles in registers.
 *
 * Lane by lane, each element costs a load and an insert. But the next trips of some loop often take
 * the neighbours of those elements. A block is a few such trips, built one after another. For each
 * lane their elements make a short row in memory, and each trip wants a column:
 *
 *   memory    a0 a1 . . .  b0 b1 . . .        the rows of lanes a and b
 *   trip 0    a0 b0
 *   trip 1    a1 b1
 *
 * So each trip loads all the rows, transposes them, and takes its column. The builder merges equal
 * loads and shuffles, and so they happen once. Stores wait until the last trip has its column. The
 * two parts of a complex number are a row too, even with no block. */
#include "kir/index.h"

enum { GROUP_BYTES = 16, MOST_COLUMNS = 64 }; /* shuffles within a group are the cheap ones */

const kir_index *kir_index_in_block(kir_indexer *x, int trip, int trips, bool reads_alike) {
  const kir_atom atom = {kir_i64(x->k, trip),       trip, trip, 1, .block_trips = trips,
                         .reads_alike = reads_alike};
  return kir_index_of_atom(x, base_arena_copy(x->k->arena, &atom, 1, sizeof atom));
}

typedef struct {
  kir_indexer *x;
  kir_type type;
  kir_value *array;
  const kir_index *corner; /* of column 0, in parts */
  int column, columns;
  bool is_dense; /* the rows follow each other in memory */
} block;

/* Returns whether shuffles can move the block. */
static bool find_block(block *b, const kir_index *position, int parts, bool loads) {
  b->columns = parts;
  for (const kir_term *t = position->terms; t < position->terms + position->term_count; t++) {
    const kir_atom *atom = t->atom;
    if (atom->value->lanes > 1) return false;
    if (!atom->block_trips || t->factor != 1 || (loads && !atom->reads_alike)) continue;
    b->column = parts * (int)atom->low;
    b->columns = parts * atom->block_trips;
    b->corner = kir_index_add(b->x, position, kir_index_of_atom(b->x, atom), -1);
  }
  b->corner = kir_index_affine(b->x, b->corner ? b->corner : position, parts, 0);
  const int lanes = position->lanes;
  b->is_dense = b->corner->lane_step == b->columns && b->columns <= KIR_LONGEST_DENSE_ROW &&
                lanes * b->columns <= KIR_MAX_LANES;
  const bool are_powers_of_two = !(lanes & (lanes - 1)) && !(b->columns & (b->columns - 1));
  return lanes > 1 && b->columns > 1 && b->columns <= MOST_COLUMNS && position->lane_step != 1 &&
         position->lane_step && (b->is_dense || are_powers_of_two);
}

static kir_value *row_address(const block *b, int lane, int column) {
  const kir_index *at = kir_index_affine(b->x, b->corner, 1, lane * b->corner->lane_step + column);
  return kir_index_address(b->x, b->array, at, kir_bytes(b->type));
}

/* The side of the squares that are transposed, side by side in a vector. */
static int side_of(const block *b) {
  return (int)base_min(base_min(b->columns, b->corner->lanes), GROUP_BYTES / kir_bytes(b->type));
}

/* The vectors end to end. If they are no power of two, the last is repeated. */
static kir_value *joined(kir *k, kir_value *const *vectors, int count, int room) {
  if (room == 1) return vectors[0];
  const int half = room / 2, second = (int)base_min(half, count - 1);
  kir_value *low = joined(k, vectors, (int)base_min(count, half), half);
  kir_value *high = joined(k, vectors + second, count - second, half);
  int8_t picks[2 * KIR_MAX_LANES];
  for (int i = 0; i < 2 * low->lanes; i++) picks[i] = (int8_t)i;
  return kir_shuffle(k, low, high, 2 * low->lanes, picks);
}

/* Each round zips the first half of the vectors with the second. */
static void transpose_squares(kir *k, kir_value **vectors, int side) {
  const int lanes = vectors[0]->lanes;
  for (int round = 1; round < side; round *= 2) {
    kir_value *zipped[GROUP_BYTES];
    for (int i = 0; i < side; i++) {
      int8_t picks[KIR_MAX_LANES];
      for (int lane = 0; lane < lanes; lane++)
        picks[lane] =
            (int8_t)(lane % 2 * lanes + lane / side * side + (i % 2 * side + lane % side) / 2);
      zipped[i] = kir_shuffle(k, vectors[i / 2], vectors[(side + i) / 2], lanes, picks);
    }
    for (int i = 0; i < side; i++) vectors[i] = zipped[i];
  }
}

kir_value *kir_index_load_in_block(kir_indexer *x, kir_type type, kir_value *array,
                                   const kir_index *position, int parts, int part,
                                   kir_scope *steady) {
  kir *k = x->k;
  if (type == KIR_BOOL) {
    kir_value *bytes = kir_index_load_in_block(x, KIR_I8, array, position, parts, part, steady);
    return bytes ? kir_binary(k, KIR_NE, bytes, kir_int(k, KIR_I8, 0)) : NULL;
  }
  block b = {x, type, .array = array};
  if (!steady || !find_block(&b, position, parts, true)) return NULL;
  const int lanes = position->lanes, column = b.column + part, side = side_of(&b);
  if (b.is_dense) {
    kir_value *all = kir_load(k, type, lanes * b.columns, row_address(&b, 0, 0), steady);
    return kir_pick_lanes(k, all, lanes, column, b.columns);
  }
  kir_value *vectors[GROUP_BYTES], *rows[KIR_MAX_LANES];
  for (int i = 0; i < side; i++) {
    for (int square = 0; square < lanes / side; square++)
      rows[square] =
          kir_load(k, type, side, row_address(&b, square * side + i, column / side * side), steady);
    vectors[i] = joined(k, rows, lanes / side, lanes / side);
  }
  transpose_squares(k, vectors, side);
  return vectors[column % side];
}

static void store_dense(const block *b, kir_value **columns) {
  kir *k = b->x->k;
  const int lanes = columns[0]->lanes;
  int half = 1;
  while (2 * half < b->columns) half *= 2;
  int8_t picks[KIR_MAX_LANES];
  for (int i = 0; i < lanes * b->columns; i++)
    picks[i] = (int8_t)(i % b->columns * lanes + i / b->columns);
  kir_store(k, row_address(b, 0, 0),
            kir_shuffle(k, joined(k, columns, half, half),
                        joined(k, columns + half, b->columns - half, half), lanes * b->columns,
                        picks));
}

static void store_squares(const block *b, kir_value **columns) {
  kir *k = b->x->k;
  const int side = side_of(b);
  for (int first = 0; first < b->columns; first += side)
    transpose_squares(k, columns + first, side);
  for (int lane = 0; lane < b->corner->lanes; lane++)
    for (int first = 0; first < b->columns; first += side)
      kir_store(k, row_address(b, lane, first),
                kir_pick_lanes(k, columns[first + lane % side], side, lane / side * side, 1));
}

/* The columns that wait to be stored at one place. */
static kir_value **waiting_columns(const block *b) {
  kir_indexer *x = b->x;
  for (kir_waiting *w = x->waiting.at; w < x->waiting.at + x->waiting.len; w++)
    if (w->array == b->array && w->corner == b->corner) return w->columns;
  kir_value **columns = BASE_NEW(x->k->arena, kir_value *, b->columns);
  BASE_PUSH(x->k->arena, &x->waiting, (kir_waiting){b->array, b->corner, columns});
  return columns;
}

bool kir_index_store_in_block(kir_indexer *x, kir_value *array, const kir_index *position,
                              int parts, kir_value *const *values) {
  block b = {x, values[0]->type, .array = array};
  if (!find_block(&b, position, parts, false)) return false;
  kir_value *own[2], **columns = b.columns > parts ? waiting_columns(&b) : own;
  for (int part = 0; part < parts; part++) {
    kir_value *value = kir_splat(x->k, values[part], position->lanes);
    columns[b.column + part] =
        b.type == KIR_BOOL ? kir_convert_unsigned(x->k, value, KIR_I8) : value;
  }
  if (b.column + parts == b.columns) (b.is_dense ? store_dense : store_squares)(&b, columns);
  return true;
}
