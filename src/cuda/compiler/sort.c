/* Sorts along the last axis with any comparator, by a bitonic network.
 *
 * In each layer, every element meets one other, and the lesser goes to the lower position. To merge
 * two sorted runs of length r, element i first meets its mirror image, i ^ (2r - 1), and then
 * i ^ r/2, i ^ r/4 and so on. A line is padded to a power of two with elements that do not exist,
 * and meet nothing. Each element carries its first position, which breaks ties, so the sort is
 * stable. Whatever the comparator says, the result is a permutation.
 *
 * A block keeps a *tile* of 1024 elements in shared memory, for all the layers that stay inside it.
 * A layer that reaches further is a launch of its own, in place in the results. For lines of 4096:
 *
 *   sort the tiles;  layer 2047;  merge in tiles;  layer 4095;  layer 1024;  merge in tiles */
#include "cuda/compiler/sort.h"

#include "cuda/compiler/generator.h"
#include "cuda/ptx/thread.h"

enum { TILE = 2 * CUDA_MOST_THREADS, LAYER_THREADS = 256 };
enum { SORT_TILES, MERGE_TILES, FAR_LAYER };

typedef struct {
  int64_t lines, length, padded;
  int tile;
} sizes;

static sizes sizes_of(const ir_op *op) {
  const int64_t length = ir_dim(op->in[0], op->sort->axis), lines = ir_count(op->in[0]) / length;
  int64_t padded = 2;
  while (padded < length) padded *= 2;
  return (sizes){lines, length, padded, 2 * cuda_threads_for(lines * padded / 2)};
}

int64_t cuda_sort_scratch_bytes(const ir_op *op) {
  return sizes_of(op).padded > TILE ? ir_count(op->in[0]) * (int64_t)sizeof(int32_t) : 0;
}

int64_t cuda_sort_launches(const ir_op *op) {
  const int64_t merges = __builtin_ctzll(base_max(sizes_of(op).padded / TILE, 1));
  return 1 + merges * (merges + 3) / 2;
}

/* Code. A column is an operand, or last the first positions. A slot numbers the elements of all the
 * padded lines. */

typedef struct {
  cuda_launch_builder l;
  kir *k;
  const ir_op *op;
  sizes sizes;
  int columns;
  kir_type types[CUDA_MOST_SORTED + 1];
  kir_value *operands[CUDA_MOST_SORTED], *results[CUDA_MOST_SORTED + 1];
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

/* The lower of the pair's two numbers: the pair's own, with a 0 put in at the bit `apart`. */
static kir_value *lower_of(kir *k, kir_value *pair, kir_value *apart) {
  return kir_add(k, pair,
                 kir_binary(k, KIR_AND, pair, kir_sub(k, kir_int(k, pair->type, 0), apart)));
}

/* Asks whether the one that came later is less, so that one call of the comparator settles ties. */
static void order_pair(builder *s, kir_value *const *arrays, kir_value *low, kir_value *high) {
  kir *k = s->k;
  kir_value *lows[CUDA_MOST_SORTED + 1], *highs[CUDA_MOST_SORTED + 1], *args[2 * CUDA_MOST_SORTED];
  const int last = s->columns - 1;
  for (int i = 0; i <= last; i++)
    lows[i] = load(s, arrays, i, low), highs[i] = load(s, arrays, i, high);
  kir_value *is_reversed = kir_binary(k, KIR_LT, highs[last], lows[last]), *is_less;
  for (int i = 0; i < last; i++) {
    args[2 * i] = kir_select(k, is_reversed, lows[i], highs[i]);
    args[2 * i + 1] = kir_select(k, is_reversed, highs[i], lows[i]);
  }
  fuse_apply(&s->l.base.e, s->op->regions[0], args, &is_less);
  kir_value *swaps = kir_if(k, kir_binary(k, KIR_XOR, is_less, is_reversed), KIR_EITHER);
  for (int i = 0; i <= last; i++) {
    kir_store(k, element_address(s, arrays, i, low), highs[i]);
    kir_store(k, element_address(s, arrays, i, high), lows[i]);
  }
  kir_end_if(k, swaps);
}

static kir_type slot_type(const builder *s) {
  return s->sizes.lines * s->sizes.padded < INT32_MAX / 2 ? KIR_I32 : KIR_I64;
}

static kir_value *first_of_block(builder *s, int per_block) {
  return with_number(s->k, KIR_MUL, kir_convert(s->k, cuda_block_number(s->k), slot_type(s)),
                     per_block);
}

static void build_far_layer(builder *s) {
  kir *k = s->k;
  kir_value *apart = kir_convert(k, kir_parameter(k, KIR_I64), slot_type(s));
  kir_value *mask = kir_convert(k, kir_parameter(k, KIR_I64), slot_type(s));
  kir_value *pair = kir_add(k, first_of_block(s, LAYER_THREADS),
                            kir_convert(k, cuda_thread_number(k), slot_type(s)));
  kir_value *low = lower_of(k, pair, apart), *high = kir_binary(k, KIR_XOR, low, mask);
  kir_value *branch = kir_if(k, exists(s, high), KIR_EITHER);
  order_pair(s, s->results, index_of(s, low), index_of(s, high));
  kir_end_if(k, branch);
}

static kir_value *slot_in_tile(builder *s, kir_value *place) {
  return kir_add(s->k, first_of_block(s, s->sizes.tile), kir_convert(s->k, place, slot_type(s)));
}

/* Each thread moves two elements: into the tile from `source`, or for NULL out to the results. */
static void move_tile(builder *s, kir_value *const *tile, kir_value *const *source) {
  kir *k = s->k;
  const int last = s->columns - 1;
  for (int half = 0; half < 2; half++) {
    kir_value *place = with_number(k, KIR_ADD, cuda_thread_number(k), half * s->sizes.tile / 2);
    kir_value *slot = slot_in_tile(s, place), *index = index_of(s, slot);
    kir_value *branch = kir_if(k, exists(s, slot), KIR_EITHER);
    for (int i = 0; source && i <= last; i++)
      kir_store(k, element_address(s, tile, i, place),
                source == s->operands && i == last ? kir_convert(k, position_of(s, slot), KIR_I32)
                                                   : load(s, source, i, index));
    for (int i = 0; !source && i < last + (s->sizes.padded > TILE); i++)
      kir_store(k, element_address(s, s->results, i, index), load(s, tile, i, place));
    kir_end_if(k, branch);
  }
}

/* A trip is a layer. A merge starts as if its runs were whole tiles, past their first layer. */
static void build_tile(builder *s, bool merges) {
  kir *k = s->k;
  kir_value *tile[CUDA_MOST_SORTED + 1];
  for (int i = 0; i < s->columns; i++)
    tile[i] = kir_stack(k, (int64_t)s->sizes.tile * kir_bytes(s->types[i]));
  move_tile(s, tile, merges ? s->results : s->operands);
  cuda_barrier(k);
  kir_loop_open(k);
  kir_value *run = kir_loop_variable(k, kir_int(k, KIR_I32, merges ? TILE : 1));
  kir_value *apart = kir_loop_variable(k, kir_int(k, KIR_I32, merges ? TILE / 2 : 1));
  kir_value *mask = kir_select(k, kir_binary(k, KIR_EQ, apart, run),
                               with_number(k, KIR_SUB, kir_add(k, run, run), 1), apart);
  kir_value *low = lower_of(k, cuda_thread_number(k), apart),
            *high = kir_binary(k, KIR_XOR, low, mask);
  kir_value *branch = kir_if(k, exists(s, slot_in_tile(s, high)), KIR_EITHER);
  order_pair(s, tile, low, high);
  kir_end_if(k, branch);
  cuda_barrier(k);
  kir_value *is_merged = with_number(k, KIR_EQ, apart, 1);
  kir_value *next_run = kir_select(k, is_merged, kir_add(k, run, run), run);
  kir_loop_next(k, run, next_run);
  kir_loop_next(k, apart, kir_select(k, is_merged, next_run, with_number(k, KIR_SHR, apart, 1)));
  kir_loop_exit_unless(
      k, with_number(k, KIR_LT, next_run, merges ? 2 * TILE : base_min(s->sizes.padded, TILE)));
  kir_loop_close(k);
  move_tile(s, tile, NULL);
}

static int build_kernel(cuda_generator *g, const ir_op *op, int kind) {
  base_arena *arena = base_temp_open();
  builder s = {.op = op, .sizes = sizes_of(op), .columns = op->in_count + 1};
  cuda_start_launch(&s.l, g, arena, 0);
  s.k = s.l.base.k;
  for (int i = 0; i < op->in_count; i++) s.operands[i] = kir_parameter(s.k, KIR_PTR);
  for (int i = 0; i < s.columns; i++) {
    s.results[i] = kir_parameter(s.k, KIR_PTR);
    s.types[i] = i < op->in_count ? fuse_element_type(ir_dtype(op->in[i])) : KIR_I32;
  }
  if (kind == FAR_LAYER)
    build_far_layer(&s);
  else
    build_tile(&s, kind == MERGE_TILES);
  const int kernel =
      cuda_add_kernel(g, s.k, op, kind == FAR_LAYER ? LAYER_THREADS : s.sizes.tile / 2);
  base_temp_close(arena);
  return kernel;
}

/* Launches */

/* A far layer's two numbers follow the arrays. */
static void add_launch(cuda_generator *g, const fuse_step *step, int kind,
                       const cuda_address *arrays, int64_t apart, int64_t mask) {
  const cuda_call *call = &g->calls[step->id];
  const sizes s = sizes_of(step->op);
  const int count = 2 * step->op->in_count + 1;
  cuda_address addresses[2 * CUDA_MOST_SORTED + 3];
  for (int i = 0; i < count; i++) addresses[i] = arrays[i];
  addresses[count] = (cuda_address){CUDA_NUMBER, .offset = apart};
  addresses[count + 1] = (cuda_address){CUDA_NUMBER, .offset = mask};
  cuda_step *launch =
      cuda_add_step(g, CUDA_LAUNCH, call->index[kind], count + 2 * (kind == FAR_LAYER), addresses);
  launch->blocks =
      base_ceil_div(s.lines * s.padded, kind == FAR_LAYER ? 2 * LAYER_THREADS : s.tile);
  launch->row = call->row;
}

void cuda_add_sort(cuda_generator *g, const fuse_step *step, const cuda_address *arrays) {
  const int64_t padded = sizes_of(step->op).padded;
  cuda_call *call = &g->calls[step->id];
  for (int kind = SORT_TILES; !call->is_made && kind <= (padded > TILE ? FAR_LAYER : SORT_TILES);
       kind++)
    call->index[kind] = build_kernel(g, step->op, kind);
  call->is_made = true;
  call->row = -1;
  add_launch(g, step, SORT_TILES, arrays, 0, 0);
  for (int64_t run = TILE; run < padded; run *= 2) {
    for (int64_t apart = run; apart >= TILE; apart /= 2)
      add_launch(g, step, FAR_LAYER, arrays, apart, apart == run ? 2 * run - 1 : apart);
    add_launch(g, step, MERGE_TILES, arrays, 0, 0);
  }
}
