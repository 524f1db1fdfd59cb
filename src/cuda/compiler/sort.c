/* Sorts along the last axis with any comparator, by a bitonic network.
 *
 * In each layer, every element meets one other, and the lesser goes to the lower position. To merge
 * two sorted runs of length r, element i first meets its mirror image, i ^ (2r - 1), and then
 * i ^ r/2, i ^ r/4 and so on. A line is padded to a power of two with elements that do not exist,
 * and meet nothing. Each element carries its first position, which breaks ties, so the sort is
 * stable. Whatever the comparator says, the result is a permutation.
 *
 * A block keeps a *tile* of 1024 elements in shared memory, and runs all the layers that stay
 * inside it. The first launch sorts tiles of neighbours. The layers of a merge that reach further
 * need tiles of elements that lie far apart: a few neighbours from each of up to 128 places. For a
 * line of 4096:
 *
 *   sort tiles;  layer 2047;  layers 512 to 1;  layers 4095 and 1024;  layers 512 to 1 */
#include "cuda/compiler/sort.h"

#include "cuda/compiler/generator.h"
#include "cuda/ptx/thread.h"

enum {
  TILE_BITS = 10,
  TILE = 1 << TILE_BITS,
  MOST_FAR_LAYERS = 7, /* of one launch, which leaves it 8 neighbours, or a sector of f32 */
};
_Static_assert((int)TILE == CUDA_SORT_TILE && TILE == 2 * CUDA_MOST_THREADS,
               "a thread takes a pair");

typedef struct {
  int64_t lines, length, padded;
  int tile;
} sizes;

static sizes sizes_of(const ir_op *op) {
  const int64_t length = ir_dim(op->in[0], op->sort->axis), lines = ir_count(op->in[0]) / length;
  const int64_t padded = cuda_power_of_two_from(base_max(length, 2));
  return (sizes){lines, length, padded, 2 * cuda_threads_for(lines * padded / 2)};
}

/* Whether the last operand is the elements' first positions, as in an argsort. */
static bool ends_with_positions(const ir_op *op) {
  const ir_value *last = op->in[op->in_count - 1];
  const ir_op *iota = ir_defined_by(last, IR_IOTA);
  return iota && iota->axis->axis == op->sort->axis && ir_dtype(last) == BASE_I32;
}

int64_t cuda_sort_scratch_bytes(const ir_op *op) {
  return sizes_of(op).padded > TILE && !ends_with_positions(op)
             ? ir_count(op->in[0]) * (int64_t)sizeof(int32_t)
             : 0;
}

int64_t cuda_sort_launches(const ir_op *op) {
  const int64_t merges = __builtin_ctzll(base_max(sizes_of(op).padded / TILE, 1));
  int64_t launches = 1;
  for (int far_layers = 1; far_layers <= merges; far_layers++)
    launches += 1 + base_ceil_div(far_layers, MOST_FAR_LAYERS);
  return launches;
}

/* Code. A column is an operand, and the last is the first positions. A slot numbers the elements of
 * all the padded lines. */

enum { NO_ELEMENT = -1 }; /* as a first position */

/* The numbers that tell a launch of a merge which layers to run. */
enum {
  NEAREST_BIT, /* the last layer's elements are 1 << this apart */
  SPARE_BITS, /* TILE_BITS less the number of layers: a place in the tile has so many for neighbours
               */
  MIRROR,     /* all ones if the first layer is that of mirror images; else 0 */
  NUMBERS
};

typedef struct {
  cuda_launch_builder l;
  kir *k;
  const ir_op *op;
  sizes sizes;
  int columns;
  kir_type types[CUDA_MOST_SORTED + 1];
  kir_value *operands[CUDA_MOST_SORTED], *results[CUDA_MOST_SORTED + 1];
  kir_value *numbers[NUMBERS]; /* NULL in the first launch */
} builder;

static kir_value *with_number(kir *k, kir_opcode op, kir_value *x, int64_t number) {
  return kir_binary(k, op, x, kir_int(k, x->type, number));
}

static kir_value *position_of(builder *s, kir_value *slot) {
  return with_number(s->k, KIR_AND, slot, s->sizes.padded - 1);
}

static kir_value *exists(builder *s, kir_value *slot) {
  kir *k = s->k;
  kir_value *is_inside = with_number(k, KIR_LT, slot, s->sizes.lines * s->sizes.padded);
  if (s->sizes.length == s->sizes.padded) return is_inside;
  return kir_binary(k, KIR_AND, is_inside,
                    with_number(k, KIR_LT, position_of(s, slot), s->sizes.length));
}

static kir_value *index_of(builder *s, kir_value *slot) {
  kir *k = s->k;
  if (s->sizes.length == s->sizes.padded) return slot;
  kir_value *line = with_number(k, KIR_SHR, slot, __builtin_ctzll(s->sizes.padded));
  return kir_add(k, with_number(k, KIR_MUL, line, s->sizes.length), position_of(s, slot));
}

static kir_value *element_address(builder *s, kir_value *const *arrays, int column,
                                  kir_value *index) {
  return kir_offset(s->k, arrays[column], index, kir_bytes(s->types[column]));
}

static kir_value *load(builder *s, kir_value *const *arrays, int column, kir_value *index) {
  return kir_load(s->k, s->types[column], 1, element_address(s, arrays, column, index), NULL);
}

/* Asks whether the one that came later is less, so that one call of the comparator settles ties. */
static void order_pair(builder *s, kir_value *const *arrays, kir_value *low, kir_value *high) {
  kir *k = s->k;
  kir_value *lows[CUDA_MOST_SORTED + 1], *highs[CUDA_MOST_SORTED + 1], *args[2 * CUDA_MOST_SORTED];
  const int last = s->columns - 1;
  for (int i = 0; i <= last; i++)
    lows[i] = load(s, arrays, i, low), highs[i] = load(s, arrays, i, high);
  kir_value *is_reversed = kir_binary(k, KIR_LT, highs[last], lows[last]), *is_less;
  for (int i = 0; i < s->op->in_count; i++) {
    args[2 * i] = kir_select(k, is_reversed, lows[i], highs[i]);
    args[2 * i + 1] = kir_select(k, is_reversed, highs[i], lows[i]);
  }
  fuse_apply(&s->l.base.e, s->op->regions[0], args, &is_less);
  kir_value *is_pair = with_number(k, KIR_NE, highs[last], NO_ELEMENT);
  kir_value *swaps = kir_if(
      k, kir_binary(k, KIR_AND, is_pair, kir_binary(k, KIR_XOR, is_less, is_reversed)), KIR_EITHER);
  for (int i = 0; i <= last; i++) {
    kir_store(k, element_address(s, arrays, i, low), highs[i]);
    kir_store(k, element_address(s, arrays, i, high), lows[i]);
  }
  kir_end_if(k, swaps);
}

/* In a merge, a place's high bits are those that its layers flip. For the mirror, the upper half of
 * the tile takes its neighbours from the other end. */
static kir_value *slot_of(builder *s, kir_value *place) {
  kir *k = s->k;
  const kir_type type = s->sizes.lines * s->sizes.padded < INT32_MAX / 2 ? KIR_I32 : KIR_I64;
  kir_value *block = kir_convert(k, cuda_block_number(k), type), *one = kir_int(k, type, 1);
  place = kir_convert(k, place, type);
  if (!s->numbers[0]) return kir_add(k, with_number(k, KIR_MUL, block, s->sizes.tile), place);
  kir_value *nearest = kir_convert(k, s->numbers[NEAREST_BIT], type),
            *spare = kir_convert(k, s->numbers[SPARE_BITS], type);
  kir_value *flipped = kir_binary(k, KIR_SHR, place, spare);
  kir_value *kept = kir_add(k, kir_binary(k, KIR_SHL, block, spare),
                            kir_sub(k, place, kir_binary(k, KIR_SHL, flipped, spare)));
  kir_value *above = kir_binary(k, KIR_SHL, kir_binary(k, KIR_SHR, kept, nearest),
                                kir_sub(k, kir_int(k, type, TILE_BITS), spare));
  kir_value *mirrored = kir_binary(k, KIR_XOR, kept, kir_convert(k, s->numbers[MIRROR], type));
  kir_value *below =
      kir_binary(k, KIR_AND, kir_select(k, with_number(k, KIR_LT, place, TILE / 2), kept, mirrored),
                 kir_sub(k, kir_binary(k, KIR_SHL, one, nearest), one));
  return kir_add(k, kir_binary(k, KIR_SHL, kir_add(k, above, flipped), nearest), below);
}

/* Each thread moves two elements: into the tile from `source`, or for NULL out to the results. */
static void move_tile(builder *s, kir_value *const *tile, kir_value *const *source) {
  kir *k = s->k;
  const int last = s->columns - 1;
  for (int half = 0; half < 2; half++) {
    kir_value *place = with_number(k, KIR_ADD, cuda_thread_number(k), half * s->sizes.tile / 2);
    kir_value *slot = slot_of(s, place), *index = index_of(s, slot);
    if (source)
      kir_store(k, element_address(s, tile, last, place), kir_int(k, KIR_I32, NO_ELEMENT));
    kir_value *branch = kir_if(k, exists(s, slot), KIR_EITHER), *elements[CUDA_MOST_SORTED + 1];
    for (int i = 0; i <= last; i++)
      elements[i] = !source ? load(s, tile, i, place)
                    : source == s->operands && i == last
                        ? kir_convert(k, position_of(s, slot), KIR_I32)
                        : load(s, source, i, index);
    for (int i = 0; i < (source || s->sizes.padded > TILE ? s->columns : s->op->out_count); i++)
      kir_store(k, element_address(s, source ? tile : s->results, i, source ? place : index),
                elements[i]);
    kir_end_if(k, branch);
  }
}

/* A thread's pair has its own number, with a 0 put in at the bit `apart`, and that xor the mask. */
static void run_layer(builder *s, kir_value *const *tile, kir_value *apart, kir_value *mask) {
  kir *k = s->k;
  kir_value *pair = cuda_thread_number(k), *from_apart = kir_sub(k, kir_int(k, KIR_I32, 0), apart);
  kir_value *low = kir_add(k, pair, kir_binary(k, KIR_AND, pair, from_apart));
  order_pair(s, tile, low, kir_binary(k, KIR_XOR, low, mask));
  cuda_barrier(k);
}

static void sort_tile(builder *s, kir_value *const *tile) {
  kir *k = s->k;
  kir_loop_open(k);
  kir_value *one = kir_int(k, KIR_I32, 1), *run = kir_loop_variable(k, one);
  kir_value *apart = kir_loop_variable(k, one), *twice = kir_add(k, run, run);
  run_layer(s, tile, apart,
            kir_select(k, kir_binary(k, KIR_EQ, apart, run), kir_sub(k, twice, one), apart));
  kir_value *is_merged = kir_binary(k, KIR_EQ, apart, one),
            *next = kir_select(k, is_merged, twice, run);
  kir_loop_next(k, run, next);
  kir_loop_next(k, apart, kir_select(k, is_merged, twice, kir_binary(k, KIR_SHR, apart, one)));
  kir_loop_exit_unless(k, with_number(k, KIR_LT, next, base_min(s->sizes.padded, TILE)));
  kir_loop_close(k);
}

static void merge_tile(builder *s, kir_value *const *tile) {
  kir *k = s->k;
  kir_value *half = kir_int(k, KIR_I32, TILE / 2);
  kir_value *nearest = kir_binary(k, KIR_SHL, kir_int(k, KIR_I32, 1),
                                  kir_convert(k, s->numbers[SPARE_BITS], KIR_I32));
  kir_value *mirror = kir_binary(k, KIR_AND, kir_sub(k, half, nearest),
                                 kir_convert(k, s->numbers[MIRROR], KIR_I32));
  kir_value *first_mask = kir_add(k, half, mirror);
  kir_loop_open(k);
  kir_value *apart = kir_loop_variable(k, half), *mask = kir_loop_variable(k, first_mask);
  run_layer(s, tile, apart, mask);
  kir_value *next = with_number(k, KIR_SHR, apart, 1);
  kir_loop_next(k, apart, next);
  kir_loop_next(k, mask, next);
  kir_loop_exit_unless(k, kir_binary(k, KIR_LE, nearest, next));
  kir_loop_close(k);
}

static int build_kernel(cuda_generator *g, const ir_op *op, bool merges) {
  base_arena *arena = base_temp_open();
  builder s = {.op = op, .sizes = sizes_of(op), .columns = op->in_count + !ends_with_positions(op)};
  cuda_start_launch(&s.l, g, arena, 0);
  s.k = s.l.base.k;
  kir_value *tile[CUDA_MOST_SORTED + 1];
  for (int i = 0; i < op->in_count; i++) s.operands[i] = kir_parameter(s.k, KIR_PTR);
  for (int i = 0; i <= op->out_count; i++) s.results[i] = kir_parameter(s.k, KIR_PTR);
  for (int i = 0; i < s.columns; i++) {
    s.types[i] = i < op->in_count ? fuse_element_type(ir_dtype(op->in[i])) : KIR_I32;
    tile[i] = kir_stack(s.k, (int64_t)s.sizes.tile * kir_bytes(s.types[i]));
  }
  for (int i = 0; merges && i < NUMBERS; i++) s.numbers[i] = kir_parameter(s.k, KIR_I64);
  move_tile(&s, tile, merges ? s.results : s.operands);
  cuda_barrier(s.k);
  (merges ? merge_tile : sort_tile)(&s, tile);
  move_tile(&s, tile, NULL);
  const int kernel = cuda_add_kernel(g, s.k, op, s.sizes.tile / 2);
  base_temp_close(arena);
  return kernel;
}

/* Launches */

/* `numbers` is NULL for the first. */
static void add_launch(cuda_generator *g, const fuse_step *step, const cuda_address *arrays,
                       const int64_t *numbers) {
  const cuda_made *call = &g->made[step->id];
  const sizes s = sizes_of(step->op);
  cuda_address addresses[2 * CUDA_MOST_SORTED + 1 + NUMBERS];
  int count = 0;
  for (; count < 2 * step->op->in_count + 1; count++) addresses[count] = arrays[count];
  for (int i = 0; numbers && i < NUMBERS; i++)
    addresses[count++] = (cuda_address){CUDA_NUMBER, .offset = numbers[i]};
  cuda_step *launch = cuda_add_step(g, CUDA_LAUNCH, call->index[numbers != NULL], count, addresses);
  launch->blocks = base_ceil_div(s.lines * s.padded, s.tile);
  launch->row = call->row;
}

void cuda_add_sort(cuda_generator *g, const fuse_step *step, const cuda_address *arrays) {
  const int bits = __builtin_ctzll(sizes_of(step->op).padded);
  cuda_made *call = &g->made[step->id];
  if (!call->is_made) {
    for (int merges = 0; merges <= (bits > TILE_BITS); merges++)
      call->index[merges] = build_kernel(g, step->op, merges);
    call->row = cuda_add_row(g, g->plan->kernels.at[call->index[0]].name, 0, 1, &step);
    call->is_made = true;
  }
  add_launch(g, step, arrays, NULL);
  for (int merged = TILE_BITS + 1; merged <= bits; merged++) {
    for (int left = merged, layers; left; left -= layers) {
      layers = left > TILE_BITS ? (int)base_min(left - TILE_BITS, MOST_FAR_LAYERS) : TILE_BITS;
      add_launch(g, step, arrays,
                 (int64_t[NUMBERS]){left - layers, TILE_BITS - layers, left == merged ? -1 : 0});
    }
  }
}
