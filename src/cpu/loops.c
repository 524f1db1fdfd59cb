/* Chooses each kernel's loops.
 *
 * A stage says which points to visit, and not in what order. The order decides whether loads are
 * contiguous vectors, whether totals stay in registers, and whether threads can share the work. For
 * each stage, from what the dry runs of its tasks have found:
 *
 *   1. Neighbouring axes merge into one loop if every access is contiguous across them.
 *   2. The loop along which a point costs least runs in vectors, perhaps several at a time.
 *      What is not contiguous along it may be along another, whose trips then run in blocks.
 *   3. The loops are put in order around it.
 *   4. A loop is cut into pieces where a pad or a concatenation changes source.
 *
 * For a stencil on 100 x 75 doubles with a padded border, on AVX2:
 *
 *   loops 100, 75 (2 x 4 lanes) (cut at 1 74)
 *
 * The tests at the border keep the axes apart. The last axis is contiguous, so it takes the
 * vectors, two at a time. Its pieces are column 0, columns 1 to 73, which need no test of the
 * column, and column 74.
 *
 * A kernel of several stages first gets the size of its bands. Last, its work decides how many
 * chunks are wanted for threads, and chunks.c finds them.
 *
 * Work is counted in instructions. The thresholds come from the reasons beside them, and only one
 * from a timing. To learn how much hangs on each, it was halved and then doubled, and the race's 26
 * programs were compiled for AVX2 and two threads. So many got other code, and the rest changed
 * none:
 *
 *   CHUNK_WORK                12  13      LIGHT                      4   4
 *   WORK_FOR_THREADS           3   5      CHAIN                      6   1
 *   LONGEST_CHAIN              0   1
 *   MOST_CHUNKS               13  12      FEW_VECTORS                1   2
 *   HORIZONTAL_COST            0   2      MANY_VECTORS               1   0
 *   FEW_RESULTS                1   3      BAND_BYTES                 6   5
 */
#include "cpu/loops.h"

#include "fuse/eval.h"
#include "ir/toolkit/compose.h"
#include "kir/index.h"

enum {
  CHUNK_WORK = 10000,       /* a few microseconds, beside which claiming a chunk is cheap */
  WORK_FOR_THREADS = 60000, /* enough to repay waking a worker that sleeps */
  /* Less, since the workers are still awake. Handing out the work took 2 microseconds all the same,
   * and at 25,000 a loop of small products ran a quarter slower on two threads than on one. */
  WORK_FOR_THREADS_IN_LOOP = 45000,
  WORK_BESIDE_SERIAL =
      500000,           /* a guess at where a kernel's arrays leave one core's cache anyway */
  FAR_BYTES = 1 << 16,  /* take 5 microseconds from one core of Zen 3 to another */
  WORK_FOR_A_BYTE = 2,  /* that would move there; with less, tinygp ran a third slower on two */
  MUCH_WORK = 8000000,  /* of a program whose arguments then hardly stay in the caches */
  SLIGHT_WORK = 5000,   /* half a chunk, which no thread can shorten */
  MOST_CHUNKS = 64,     /* several for each core, so that a slow one holds up little */
  MOST_CUT_CODE = 4000, /* each piece is a copy of the body, which LLVM must compile */
};

typedef struct {
  const fuse_plan *plan;
  const cpu_machine *machine;
  cpu_loops *table;
} chooser;

static int last_axis(const cpu_loop *loop) { return loop->first_axis + loop->axis_count - 1; }

/* What the stage's tasks have in common. */
typedef struct {
  uint64_t reduced, unmergeable;
  uint64_t tested; /* the axes that have cuts */
  uint64_t tangled;
  uint64_t leading; /* the axes of a scatter's window whose loops stay outside the updates */
  bool ordered;
  uint64_t in_order; /* the axes that cannot take vectors for that reason */
  int64_t repeats;   /* of the kernel */
  int widest;        /* element, in bytes */
  int most_reads;    /* of a task */
  int operations;    /* of a point, where a function such as exp is one */
} summary;

/* An integer that is read again at many points, such as a row's index, takes few instructions. */
static bool is_seldom_new(const fuse_task *task, const ir_value *read) {
  enum { MANY_POINTS = 16 }; /* the most lanes of f32, so that a vector needs one such integer */
  return cpu_is_tiny(read) ||
         (base_is(ir_dtype(read), BASE_KIND_INTEGER) &&
          ir_count(read) <= ir_dims_product(&task->domain.sizes) / MANY_POINTS);
}

/* A scan can combine the lanes of a vector in a tree, if it is associative. A body with a function
 * such as exp is taken to be, since it is slow in order, and has no exact result to keep. */
static bool scans_lanes(const fuse_task *task) {
  enum { SHORTEST = 32, COSTLY = 24 };
  const int axis = __builtin_ctzll(task->domain.reduced | fuse_axis_bit(BASE_MAX_RANK - 1));
  if (task->kind != FUSE_SCAN || task->out_count > 1 || task->domain.sizes.at[axis] < SHORTEST)
    return false;
  bool is_costly = false;
  IR_FOR_OPS (op, task->op->regions[0])
    is_costly |= ir_has_trait(op, IR_ELEMENTWISE) && fuse_element_cost(op) >= COSTLY;
  const ir_opcode code = fuse_reduction_opcode(task->op);
  /* A product of later terms alone may overflow, where no running one does. */
  if (code == IR_MULTIPLY) return ir_is_discrete(task->out[0]);
  return is_costly || code != IR_OPCODE_COUNT;
}

static summary summarise(const fuse_stage *stage) {
  summary all = {.widest = 1};
  int wide_cost = 0;
  for (int i = 0; i < stage->tasks.len; i++) {
    const fuse_task *task = stage->tasks.at[i];
    all.reduced |= task->domain.reduced;
    all.unmergeable |= task->unmergeable;
    all.ordered |= task->ordered;
    if (task->ordered) all.in_order |= scans_lanes(task) ? ~task->domain.reduced : UINT64_MAX;
    if (task->kind == FUSE_SCATTER && task->domain.reduced)
      all.leading =
          cpu_separate_axes(task) & fuse_axes_below(63 - __builtin_clzll(task->domain.reduced));
    all.tangled |= task->tangled;
    wide_cost += task->wide_cost;
    all.operations += task->operations;
    all.most_reads = (int)base_max(all.most_reads, task->reads.len);
    for (int j = 0; j < task->cuts.len; j++) all.tested |= fuse_axis_bit(task->cuts.at[j].axis);
    for (int j = 0; j < task->reads.len + task->out_count; j++) {
      const ir_value *v =
          j < task->reads.len ? task->reads.at[j].value : task->out[j - task->reads.len];
      if (j >= task->reads.len || !is_seldom_new(task, v))
        all.widest = (int)base_max(all.widest, base_dtype_bytes(base_real_dtype(ir_dtype(v))));
    }
  }
  /* Arithmetic on narrow elements is mostly done in wider ones. */
  if (stage->cost > 8) all.widest = (int)base_max(all.widest, 4);
  all.in_order = (all.in_order & all.reduced) | all.leading;
  /* Random doubles, say, are mostly made of 32-bit integers, which should fill their registers. */
  if (stage->cost > 32 && wide_cost < stage->cost * 2 / 3) all.widest = 4;
  return all;
}

static void merge_axes(base_arena *arena, cpu_nest *nest, const summary *all) {
  const ir_dims *sizes = &nest->sizes;
  for (int axis = 0; axis < sizes->len; axis++) {
    if (sizes->at[axis] == 1) continue;
    if (!nest->loops.len || all->unmergeable & fuse_axis_bit(axis - 1))
      BASE_PUSH(arena, &nest->loops, (cpu_loop){axis, .size = 1});
    nest->loops.at[nest->loops.len - 1].axis_count++;
    nest->loops.at[nest->loops.len - 1].size *= sizes->at[axis];
  }
}

/* About how many instructions a point takes with vectors along this loop. Those of a scattered
 * access count for less than one each, since the lanes do not wait for each other. */
static double cost_along(const cpu_nest *nest, const summary *all, const cpu_loop *loop,
                         int lanes) {
  enum { HORIZONTAL_COST = 8 }; /* a shuffle and an addition for each halving of sixteen lanes */
  double size = (double)loop->size,
         cost = nest->stage->cost * (double)base_ceil_div(loop->size, lanes);
  for (int i = 0; i < nest->stage->tasks.len; i++)
    cost += nest->stage->tasks.at[i]->scattered[last_axis(loop)] * size * 0.6;
  if (!(all->reduced & cpu_loop_axes(loop))) return cost / size;
  /* A scan shuffles and combines for each halving, and once for its total. */
  const double halvings = __builtin_ctz(lanes);
  return (cost + (all->ordered ? (halvings + 1) * 1.5 * size / lanes : HORIZONTAL_COST)) / size;
}

/* Blocks */

typedef struct {
  int loop, trips;
  double saving; /* in instructions for a point */
} block;

/* The innermost of the loops that are reduced, or any if none is. */
static bool may_be_innermost(const cpu_nest *nest, const summary *all, int index) {
  const uint64_t axes = cpu_loop_axes(&nest->loops.at[index]);
  return nest->stage->tasks.at[0]->kind != FUSE_SCATTER &&
         (!all->reduced || (all->reduced & axes && all->reduced < 2 * axes));
}

/* A block takes a whole loop if that is short, and else 16 bytes of each row. */
static block block_of(const cpu_nest *nest, const summary *all, int index, int vector, int lanes) {
  enum { ROW_BYTES = 16, MOST_BLOCK_CODE = 400 };
  const cpu_loop *loop = &nest->loops.at[index], *along = &nest->loops.at[vector];
  const bool is_whole = loop->size <= KIR_LONGEST_DENSE_ROW;
  block b = {index, is_whole ? (int)loop->size : 1, 0};
  for (int i = 0; i < nest->stage->tasks.len; i++) {
    const fuse_task *task = nest->stage->tasks.at[i];
    if (task->kind == FUSE_SCAN && fuse_scans_backwards(task->op)) continue;
    for (const fuse_crossing *c = task->crossings.at; c < task->crossings.at + task->crossings.len;
         c++) {
      if (c->axis != last_axis(loop) || !(c->strided & fuse_axis_bit(last_axis(along))) ||
          (!c->writes && all->tangled & cpu_loop_axes(loop)) || along->size < lanes)
        continue;
      const int side = (int)base_min(base_max(ROW_BYTES / c->bytes, 1), lanes);
      if (!is_whole) b.trips = (int)base_max(b.trips, side);
      b.saving += c->cost * 0.6 - (2.0 + __builtin_ctz(side)) / lanes;
    }
  }
  while (!is_whole && b.trips > loop->size) b.trips /= 2;
  b.saving *= 1 - (double)(loop->size % b.trips) / (double)loop->size;
  return b.trips > 1 && nest->stage->cost * b.trips <= MOST_BLOCK_CODE ? b : (block){-1, 1, 0};
}

static block best_block(const cpu_nest *nest, const summary *all, int vector, int lanes) {
  block best = {-1, 1, 0};
  if (all->reduced & cpu_loop_axes(&nest->loops.at[vector])) return best;
  for (int i = 0; i < nest->loops.len; i++) {
    if (i == vector || !may_be_innermost(nest, all, i)) continue;
    const block next = block_of(nest, all, i, vector, lanes);
    if (next.saving > best.saving) best = next;
  }
  return best;
}

/* Vectors */

/* Copies hide the latency of a reduction, or of a long chain of arithmetic, but each takes
 * registers, and time to compile. */
static int copies_wanted(const cpu_nest *nest, const summary *all, int lanes) {
  enum {
    FEW_RESULTS = 3,     /* more tasks are chains enough, and fill the registers */
    FEW_READS = 5,       /* many tasks that read so few are links of one chain */
    LIGHT = 12,          /* such a reduction waits for its total, and not for its terms */
    CHAIN = 40,          /* the cost of one inlined function of an f64 */
    FUNCTION_SHARE = 3,  /* of cost to ops; four copies then ran 1.1 times as fast as two */
    LONGEST_CHAIN = 250, /* beyond this, four copies take long to compile */
    FEW_VECTORS = 256,   /* run in less time than a copy takes to compile */
    MANY_VECTORS = 16384 /* repay the copies of a long body */
  };
  int64_t vectors = ir_dims_product(&nest->stage->tasks.at[0]->domain.sizes) / lanes;
  if (all->reduced && nest->stage->cost <= LIGHT)
    return vectors < FEW_VECTORS ? 2 : CPU_MOST_UNROLL;
  if (nest->stage->cost >= CHAIN) vectors = base_min(vectors, MANY_VECTORS) * all->repeats;
  /* A loop's `repeats` are a low guess where its length is not known. */
  const int64_t repays_long_body = all->repeats > 1 ? MANY_VECTORS / 4 : MANY_VECTORS;
  if (vectors < (nest->stage->cost > LONGEST_CHAIN ? repays_long_body : FEW_VECTORS)) return 1;
  const int cost = nest->stage->cost;
  const bool is_mostly_functions = cost >= CHAIN && cost >= FUNCTION_SHARE * all->operations;
  const bool one_chain =
      (is_mostly_functions && cost <= 2 * LONGEST_CHAIN) ||
      (nest->stage->tasks.len <= FEW_RESULTS && cost >= CHAIN && cost <= LONGEST_CHAIN) ||
      (all->repeats == 1 && all->most_reads <= FEW_READS && cost >= 2 * CHAIN &&
       cost <= 2 * LONGEST_CHAIN);
  return one_chain && vectors >= MANY_VECTORS ? CPU_MOST_UNROLL : 2;
}

/* Returns the loop that runs in blocks, if any. */
static block choose_vectors(cpu_nest *nest, const summary *all, rt_isa isa) {
  int lanes = (int)base_min(rt_vector_bytes(isa) / all->widest, KIR_MAX_LANES / 2);
  double least = nest->stage->cost;
  block chosen = {-1, 1, 0};
  nest->vector_loop = -1;
  nest->lanes = nest->unroll = nest->block = 1;
  for (int i = nest->loops.len - 1; i >= 0; i--) {
    if (all->in_order & cpu_loop_axes(&nest->loops.at[i])) continue;
    if (all->tested & fuse_axes_below(nest->row_axes) & cpu_loop_axes(&nest->loops.at[i])) continue;
    const block b = best_block(nest, all, i, lanes);
    double cost = cost_along(nest, all, &nest->loops.at[i], lanes) - b.saving;
    if (cost < least) least = cost, nest->vector_loop = i, chosen = b;
  }
  if (nest->vector_loop < 0) return chosen;
  const cpu_loop *along = &nest->loops.at[nest->vector_loop];
  nest->block = chosen.trips;
  const int asked = lanes;
  if (nest->block > 1 && nest->loops.at[chosen.loop].size <= KIR_LONGEST_DENSE_ROW)
    while (lanes * nest->block > KIR_MAX_LANES) lanes /= 2;
  while (nest->lanes < base_min(lanes, along->size)) nest->lanes *= 2;
  const bool is_reduced = all->reduced & cpu_loop_axes(along);
  const int wanted = is_reduced && all->ordered ? 1 : copies_wanted(nest, all, asked);
  while (nest->unroll < wanted && 2 * nest->unroll * nest->lanes <= along->size) nest->unroll *= 2;
  /* Short rows keep all their totals in registers. */
  if (all->reduced && !is_reduced && along->size <= wanted * nest->lanes)
    while (nest->unroll * nest->lanes < along->size) nest->unroll *= 2;
  while (nest->unroll > 1 && nest->unroll * nest->block > 2 * CPU_MOST_UNROLL) nest->unroll /= 2;
  return chosen;
}

/* Whether a matrix is near enough to be walked down its columns, a few vectors wide. That ran 1.1
 * to 2.7 times as fast as adding its rows into memory, but half as fast with 32 rows of 4 KiB. */
static bool suits_strips(int64_t row_bytes, int64_t rows) {
  enum { FIRST_CACHE = 1 << 15, SECOND_CACHE = 1 << 18, NARROW_ROW = 1 << 10 };
  return row_bytes * rows <= (row_bytes <= NARROW_ROW ? SECOND_CACHE : FIRST_CACHE);
}

/* Loops run by rising rank, and in the domain's order within one. */
enum { OUTSIDE, AT_VECTOR, INSIDE, IN_BLOCKS = INSIDE + 2 };

static int rank_of(const cpu_nest *nest, const summary *all, int index) {
  int vector = nest->vector_loop;
  bool reduced = all->reduced & cpu_loop_axes(&nest->loops.at[index]);
  if (nest->stage->tasks.at[0]->kind == FUSE_SCATTER)
    return reduced || all->leading & cpu_loop_axes(&nest->loops.at[index]) ? OUTSIDE : INSIDE;
  if (index == vector) return AT_VECTOR;
  if (vector < 0) return reduced && all->ordered ? INSIDE : OUTSIDE;
  const cpu_loop *along = &nest->loops.at[vector];
  if (all->reduced & cpu_loop_axes(along)) return OUTSIDE;
  if (reduced) {
    /* Long rows are added into memory one by one, and short ones in registers. */
    bool long_rows = along->size > (int64_t)nest->lanes * nest->unroll &&
                     nest->loops.at[index].first_axis >= nest->row_axes &&
                     !suits_strips(along->size * all->widest, nest->loops.at[index].size);
    return index < vector && long_rows && !all->ordered ? OUTSIDE : INSIDE + 1;
  }
  if (index > vector) return INSIDE;
  /* A transposed read walks its own rows, a few at a time. */
  bool transposed = false;
  for (int i = 0; i < nest->stage->tasks.len; i++)
    transposed |=
        nest->stage->tasks.at[i]->scattered[last_axis(along)] &&
        nest->stage->tasks.at[i]->streamed & fuse_axis_bit(last_axis(&nest->loops.at[index]));
  return transposed ? INSIDE : OUTSIDE;
}

static void order_loops(base_arena *arena, cpu_nest *nest, const summary *all, int block_loop) {
  cpu_loop *ordered = BASE_NEW(arena, cpu_loop, nest->loops.len);
  int count = 0, vector = -1;
  for (int rank = OUTSIDE; rank <= IN_BLOCKS; rank++) {
    for (int i = 0; i < nest->loops.len; i++) {
      if ((i == block_loop ? IN_BLOCKS : rank_of(nest, all, i)) != rank) continue;
      if (i == nest->vector_loop) vector = count;
      ordered[count++] = nest->loops.at[i];
    }
  }
  nest->loops.at = ordered;
  nest->vector_loop = vector;
}

/* Combining the lanes of a short row takes as long as reading it, and waits at every step. So each
 * copy of the body takes a row of its own. Then those waits overlap, and a vector that all the rows
 * are multiplied by is loaded once. */
static void reduce_rows_together(cpu_nest *nest, const summary *all, int lanes) {
  enum { MOST_VECTORS = 40 }; /* in a row; 32 gained a tenth, and 50 lost. None needs settling */
  const int vector = nest->vector_loop;
  if (vector < 1 || vector != nest->loops.len - 1 || all->ordered ||
      all->reduced != cpu_loop_axes(&nest->loops.at[vector]) ||
      nest->loops.at[vector].size <= nest->unroll * nest->lanes ||
      nest->loops.at[vector].size > MOST_VECTORS * nest->lanes ||
      all->tested & cpu_loop_axes(&nest->loops.at[vector - 1]))
    return;
  const int64_t rows = base_min(copies_wanted(nest, all, lanes), nest->loops.at[vector - 1].size);
  if (rows >= base_max(nest->unroll, 2)) nest->block = (int)rows, nest->unroll = 1;
}

static void add_cut(base_arena *arena, cpu_loop *loop, int64_t at) {
  for (int i = 0; i < loop->cuts.len; i++)
    if (loop->cuts.at[i] == at) return;
  BASE_PUSH(arena, &loop->cuts, at);
  for (int i = loop->cuts.len - 1; i > 0 && loop->cuts.at[i - 1] > at; i--) {
    loop->cuts.at[i] = loop->cuts.at[i - 1];
    loop->cuts.at[i - 1] = at;
  }
}

/* Returns the size of the code, given that of one piece. */
static int64_t cut_loop(base_arena *arena, cpu_nest *nest, int index, int64_t code) {
  cpu_loop *loop = &nest->loops.at[index];
  bool is_vector = index == nest->vector_loop;
  const bool is_one_block = !is_vector && index == nest->loops.len - 1 && loop->size == nest->block;
  if (loop->first_axis < nest->row_axes || is_one_block) return code;
  /* A light body feels the tests of each row. Waves need the outermost loop whole. */
  const bool takes_all = is_vector || (index > 0 && nest->stage->cost <= CPU_LIGHT_BODY);
  for (int i = 0; i < nest->stage->tasks.len; i++) {
    const fuse_task *task = nest->stage->tasks.at[i];
    for (int j = 0; task->kind != FUSE_SCATTER && task->kind != FUSE_SCAN && j < task->cuts.len;
         j++)
      if (task->cuts.at[j].axis == loop->first_axis && (takes_all || task->cuts.at[j].major))
        add_cut(arena, loop, task->cuts.at[j].at);
  }
  int64_t pieces = 1;
  for (int i = 0; i < loop->cuts.len; i++)
    pieces += !is_vector || loop->cuts.at[i] - (i ? loop->cuts.at[i - 1] : 0) > CPU_SHORT_PIECE;
  if (code * pieces <= MOST_CUT_CODE) return code * pieces;
  loop->cuts.len = 0;
  return code;
}

/* Returns about how many instructions the stage runs. */
static double choose_for_stage(const chooser *c, cpu_nest *nest, int64_t bands, int64_t repeats) {
  base_arena *arena = c->plan->arena;
  const fuse_stage *stage = nest->stage;
  const fuse_domain *domain = &stage->tasks.at[0]->domain;
  summary all = summarise(stage);
  all.repeats = repeats;
  nest->row_axes = fuse_row_axes(domain, stage->kernel->rows);
  nest->sizes = domain->sizes;
  for (int axis = 0; axis < nest->row_axes; axis++)
    nest->sizes.at[axis] = axis + 1 < nest->row_axes ? 1 : stage->kernel->rows / bands;
  if (stage->tasks.at[0]->is_tiled) {
    enum { WORK_IN_CYCLE = 4 };
    cpu_tiles tiles =
        cpu_choose_tiles(stage->tasks.at[0], &nest->sizes, nest->row_axes, c->machine);
    nest->tiles = base_arena_copy(arena, &tiles, 1, sizeof tiles);
    return WORK_IN_CYCLE * tiles.cycles * (double)bands;
  }
  merge_axes(arena, nest, &all);
  const block blocks = choose_vectors(nest, &all, c->machine->isa);
  order_loops(arena, nest, &all, blocks.loop);
  reduce_rows_together(nest, &all, nest->lanes);
  int64_t code = (int64_t)stage->cost * nest->unroll * nest->block;
  if (nest->vector_loop >= 0) code = cut_loop(arena, nest, nest->vector_loop, code);
  for (int i = 0; i < nest->loops.len; i++)
    if (i != nest->vector_loop) code = cut_loop(arena, nest, i, code);
  double cost =
      nest->vector_loop < 0
          ? stage->cost
          : cost_along(nest, &all, &nest->loops.at[nest->vector_loop], nest->lanes) - blocks.saving;
  return cost * (double)ir_dims_product(&domain->sizes);
}

/* Kernels */

/* A band should fit the first-level cache. It lets a stage that has one point in a row use
 * vectors, and keeps one row's latencies from holding up the next. */
static int64_t choose_bands(const fuse_kernel *kernel, rt_isa isa, int64_t work_for_threads) {
  enum { BAND_BYTES = 8 * 1024 }; /* of one array, so that four fit in 32 KiB */
  if (!kernel->rows) return 1;
  int64_t bytes = 0;
  double work = 0;
  for (int i = 0; i < kernel->stages.len; i++) {
    const fuse_stage *stage = kernel->stages.at[i];
    int64_t points = ir_dims_product(&stage->tasks.at[0]->domain.sizes);
    int widest = summarise(stage).widest;
    int64_t elements = stage->tasks.at[0]->is_tiled ? ir_count(stage->tasks.at[0]->out[0]) : points;
    bytes = base_max(bytes, elements / kernel->rows * widest);
    work += (double)points * stage->cost * widest / rt_vector_bytes(isa);
  }
  int64_t limit = work < (double)work_for_threads
                      ? kernel->rows
                      : kernel->rows / (2 * cpu_fuse_machine.fewest_bands);
  limit = base_min(limit, BAND_BYTES / base_max(bytes, 1));
  return kernel->rows / fuse_band_rows(&cpu_fuse_machine, kernel, NULL, kernel->rows, limit);
}

static int64_t work_for_threads(const fuse_step *step) {
  return step->repeats > 1 ? WORK_FOR_THREADS_IN_LOOP : WORK_FOR_THREADS;
}

static double choose_for_kernel(const chooser *c, const fuse_step *step) {
  const fuse_kernel *kernel = step->kernel;
  cpu_loops *loops = &c->table[step->id];
  *loops = (cpu_loops){kernel, choose_bands(kernel, c->machine->isa, work_for_threads(step)),
                       .nests = BASE_NEW(c->plan->arena, cpu_nest, kernel->stages.len)};
  double work = 0;
  for (int i = 0; i < kernel->stages.len; i++) {
    loops->nests[i] = (cpu_nest){kernel->stages.at[i], .chunked_loop = -1};
    work += choose_for_stage(c, &loops->nests[i], loops->bands,
                             step->repeats * base_max(c->plan->copies, 1));
  }
  return loops->work = work;
}

int64_t cpu_chunks_wanted(double work) {
  int64_t chunks = 2;
  while (chunks < MOST_CHUNKS && 2 * (double)chunks * CHUNK_WORK <= work) chunks *= 2;
  return chunks;
}

/* Sets of large arrays, as maps of each to itself. */
static void note_arrays(base_map *arrays, const fuse_step *step) {
  for (int i = 0; i < fuse_touched_count(step); i++) {
    const ir_value *v = fuse_touched(step, i);
    if (v->op && ir_type_bytes(v->type) >= FAR_BYTES) base_map_set(arrays, v, (void *)v);
  }
}

static int64_t bytes_among(const base_map *arrays, const fuse_step *step) {
  int64_t bytes = 0;
  for (int i = 0; i < fuse_touched_count(step); i++)
    if (base_map_get(arrays, fuse_touched(step, i)))
      bytes += ir_type_bytes(fuse_touched(step, i)->type);
  return bytes;
}

/* Transforms and sorts of fewer elements stay on one thread, and factorisations mostly do. */
static bool is_threaded_routine(const fuse_step *step) {
  enum { FEWEST_SHARED = 1 << 15 };
  if (step->kind != FUSE_ROUTINE) return false;
  const bool goes_by_size = step->op->code == IR_FFT || step->op->code == IR_TOP_K ||
                            (step->op->code == IR_CUSTOM_CALL && step->op->in_count);
  return !goes_by_size || ir_count(step->op->in[0]) >= FEWEST_SHARED;
}

/* In a long program, weights come from memory, which two cores read faster than one. A step of
 * decoding was 4% faster for it. */
static bool streams_weights(const fuse_step *step) {
  if (step->repeats > 1 || step->op->code != IR_DOT_GENERAL) return false;
  for (int i = 0; i < step->reads.len; i++)
    if (!step->reads.at[i]->op && ir_type_bytes(step->reads.at[i]->type) / 2 >= FAR_BYTES)
      return true;
  return false;
}

/* Outside loops, a light kernel takes threads too if a neighbour leaves or wants its array in the
 * caches of all the cores. The kernels of a loop use threads together or not at all. If only some
 * did, their arrays would move from one core's cache to another's and back in every trip. */
static void choose_for_sequence(const chooser *c, const fuse_sequence *sequence) {
  double *works = BASE_NEW(c->plan->arena, double, sequence->steps.len), total = 0;
  base_map spread = {.arena = c->plan->arena};
  int counted = 0;
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    for (int j = 0; step->regions && j < step->op->region_count; j++)
      choose_for_sequence(c, &step->regions[j]);
    if (fuse_has_function(step)) works[i] = choose_for_kernel(c, step);
    if (works[i] >= SLIGHT_WORK) total += works[i], counted++;
    if (step->repeats == 1 && (is_threaded_routine(step) || works[i] >= WORK_FOR_THREADS))
      note_arrays(&spread, step);
  }
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    if (!fuse_has_function(step)) continue;
    double usual = step->repeats > 1 && works[i] >= SLIGHT_WORK ? total / counted : works[i];
    const bool shares = usual >= (double)work_for_threads(step) || bytes_among(&spread, step) ||
                        (total >= MUCH_WORK && streams_weights(step));
    int64_t wanted = shares && !c->plan->copies ? cpu_chunks_wanted(works[i]) : 1;
    c->table[step->id].chunks = cpu_choose_chunks(&c->table[step->id], c->machine, wanted);
  }
}

static bool has_serial_loop(const fuse_sequence *sequence, const cpu_scalar_step *scalars) {
  for (int i = 0; i < sequence->steps.len; i++)
    if (sequence->steps.at[i]->repeats > 1 && scalars[sequence->steps.at[i]->id].chunks == 1)
      return true;
  return false;
}

/* Judged by the work, since the chunks of some kernels depend on the number of threads, and the
 * order of a neighbour's sum must not. */
static bool takes_threads(const chooser *c, const fuse_step *step, const cpu_scalar_step *scalars) {
  bool takes = step->kind == FUSE_ROUTINE || c->table[step->id].work >= WORK_FOR_THREADS_IN_LOOP ||
               scalars[step->id].chunks > 1;
  for (int r = 0; step->regions && r < step->op->region_count; r++)
    for (int i = 0; !takes && i < step->regions[r].steps.len; i++)
      takes = takes_threads(c, step->regions[r].steps.at[i], scalars);
  return takes;
}

static bool is_serial(const chooser *c, const fuse_step *step, const cpu_scalar_step *scalars) {
  if (step->kind == FUSE_WHILE) return !takes_threads(c, step, scalars);
  if (step->kind == FUSE_ROUTINE) return !is_threaded_routine(step);
  const cpu_loops *loops = &c->table[step->id];
  return loops->kernel && loops->kernel->tasks.at[0]->kind == FUSE_SCATTER && loops->chunks == 1 &&
         !loops->nests->shares_target && loops->work >= SLIGHT_WORK;
}

/* For the same reason, and likewise a kernel that does little to the arrays of a loop, a scatter or
 * a routine on one thread. Conjugate gradients on 16,384 sparse rows took a third longer on two
 * threads than on one.
 */
static void follow_serial_loops(const chooser *c, const fuse_sequence *sequence,
                                const cpu_scalar_step *scalars, bool follows) {
  base_map near = {.arena = c->plan->arena};
  follows |= has_serial_loop(sequence, scalars);
  for (int i = 0; i < sequence->steps.len; i++)
    if (is_serial(c, sequence->steps.at[i], scalars)) note_arrays(&near, sequence->steps.at[i]);
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    for (int j = 0; step->regions && j < step->op->region_count; j++)
      follow_serial_loops(c, &step->regions[j], scalars, follows);
    const cpu_loops shared = c->table[step->id];
    const int64_t least =
        follows ? WORK_BESIDE_SERIAL
                : base_min(bytes_among(&near, step) * WORK_FOR_A_BYTE, 2 * WORK_BESIDE_SERIAL);
    if (shared.chunks <= 1 || shared.work >= (double)least) continue;
    choose_for_kernel(c, step);
    c->table[step->id].chunks = cpu_choose_chunks(&c->table[step->id], c->machine, 1);
  }
}

void cpu_follow_serial_loops(const fuse_plan *plan, const cpu_machine *machine, cpu_loops *table,
                             const cpu_scalar_step *scalars) {
  follow_serial_loops(&(chooser){plan, machine, table}, plan->main, scalars, false);
}

cpu_loops *cpu_choose_loops(const fuse_plan *plan, const cpu_machine *machine) {
  chooser c = {plan, machine, BASE_NEW(plan->arena, cpu_loops, plan->all_steps.len)};
  choose_for_sequence(&c, plan->main);
  return c.table;
}
