/* The totals of a nest's reductions and scans: starting them, adding a term, settling them
 * (sums.h), and storing them. nest.c has an example. */
#include "cpu/nest.h"
#include "cpu/sums.h"

#include <string.h>

enum { RUNNING, SETTLED, LEFT_OVER, TOTALS }; /* of a long sum in registers */

void cpu_make_totals(cpu_nest_builder *n) {
  base_arena *arena = n->e->k->arena;
  n->first_total = BASE_NEW(arena, int, n->stage->tasks.len);
  for (int i = 0; i < n->stage->tasks.len; i++) {
    n->first_total[i] = n->total_count;
    n->total_count += TOTALS * CPU_MOST_UNROLL * n->stage->tasks.at[i]->out_count;
  }
  n->totals = BASE_NEW(arena, kir_value *, n->total_count);
}

static kir_value **totals_of(const cpu_nest_builder *n, int task, int copy) {
  return n->totals + n->first_total[task] + copy * n->stage->tasks.at[task]->out_count;
}

/* One of the totals that a long sum adds (sums.h). Any other task's are NULL. */
static kir_value **extra_total(const cpu_nest_builder *n, int task, int copy, int which) {
  return totals_of(n, task, which * CPU_MOST_UNROLL + copy);
}

static kir_value *identity_of(cpu_nest_builder *n, const fuse_task *task) {
  return fuse_element_identity(n->e->k, fuse_reduction_opcode(task->op), ir_dtype(task->out[0]));
}

/* What the outer loops have made of the totals so far. */
static void totals_so_far(cpu_nest_builder *n, const fuse_task *task, const fuse_point *point,
                          kir_value **totals) {
  kir *k = n->e->k;
  if (cpu_is_partial(n->b->loops, task)) {
    totals[0] = cpu_nest_load(n, task->out[0], point);
    return;
  }
  fuse_reduction_start(n->e, task->op, totals);
  kir_value *first = NULL;
  for (int level = cpu_register_level(n->b->loops, task) - 1; level >= 0; level--) {
    if (!cpu_nest_reduces(n, task, level)) continue;
    kir_value *at_start = kir_index_below(&n->e->x, n->at[level], 1);
    first = first ? kir_binary(k, KIR_AND, first, at_start) : at_start;
  }
  if (first) totals[0] = kir_select(k, first, totals[0], cpu_nest_load(n, task->out[0], point));
}

static void begin_reduction(cpu_nest_builder *n, int index) {
  const fuse_task *task = n->stage->tasks.at[index];
  kir *k = n->e->k;
  const bool across_lanes = cpu_nest_reduces(n, task, n->nest->vector_loop);
  if (across_lanes && task->kind == FUSE_REDUCE) {
    for (int copy = 0; copy < base_max(n->nest->unroll, n->rows); copy++)
      *totals_of(n, index, copy) = kir_splat(k, identity_of(n, task), n->nest->lanes);
    return;
  }
  for (int copy = 0; copy < n->copies; copy++) {
    kir_value **totals = totals_of(n, index, copy);
    fuse_point point = cpu_nest_point(n, task, copy);
    if (cpu_sums_in_parts(n->b->loops, task))
      totals[0] = identity_of(n, task);
    else
      totals_so_far(n, task, &point, totals);
    for (int i = 0; i < task->out_count; i++)
      totals[i] = kir_splat(k, totals[i], n->vector_at[copy]->lanes);
  }
}

static void begin_settling(cpu_nest_builder *n, int index) {
  const fuse_task *task = n->stage->tasks.at[index];
  if (cpu_settling_in_registers(n->b->loops, task).level < 0) return;
  for (int copy = 0; copy < CPU_MOST_UNROLL && *totals_of(n, index, copy); copy++)
    *extra_total(n, index, copy, SETTLED) = *extra_total(n, index, copy, LEFT_OVER) =
        kir_splat(n->e->k, identity_of(n, task), (*totals_of(n, index, copy))->lanes);
}

static kir_value *whole_total(cpu_nest_builder *n, int index, int copy, kir_value *running) {
  kir *k = n->e->k;
  kir_value *settled = *extra_total(n, index, copy, SETTLED);
  return settled ? kir_add(k, settled, kir_add(k, *extra_total(n, index, copy, LEFT_OVER), running))
                 : running;
}

static kir_value *is_multiple(cpu_nest_builder *n, const kir_index *index, int64_t power_of_two) {
  kir *k = n->e->k;
  kir_value *rest = kir_binary(k, KIR_AND, kir_index_value(&n->e->x, index, KIR_I64),
                               kir_i64(k, power_of_two - 1));
  return kir_binary(k, KIR_EQ, rest, kir_i64(k, 0));
}

/* `counter` is that of the loop at this level, and grows by `width`. */
void cpu_settle_in_registers(cpu_nest_builder *n, int index, int level, const kir_index *counter,
                             int64_t width) {
  kir *k = n->e->k;
  const fuse_task *task = n->stage->tasks.at[index];
  cpu_settling settling = cpu_settling_in_registers(n->b->loops, task);
  if (settling.level != level || n->settling) return;
  kir_value **totals = totals_of(n, index, 0), *before[TOTALS * CPU_MOST_UNROLL];
  memcpy(before, totals, sizeof before);
  kir_value *branch = kir_if(k, is_multiple(n, counter, settling.period * width), KIR_RARELY);
  for (int copy = 0; copy < CPU_MOST_UNROLL && totals[copy]; copy++) {
    kir_value **left_over = extra_total(n, index, copy, LEFT_OVER);
    *left_over = kir_add(k, *left_over, totals[copy]);
    cpu_settle(k, extra_total(n, index, copy, SETTLED), left_over);
    totals[copy] = kir_splat(k, identity_of(n, task), totals[copy]->lanes);
  }
  kir_end_if(k, branch);
  for (int i = 0; i < BASE_COUNT(before); i++)
    if (totals[i]) totals[i] = kir_merge(k, totals[i], before[i]);
}

/* At a point of the pass that settle_in_memory makes. The result holds the running totals. */
void cpu_settle_point(cpu_nest_builder *n) {
  kir *k = n->e->k;
  const cpu_settling_pass *pass = n->settling;
  for (int copy = 0; copy < n->copies; copy++) {
    fuse_point point = cpu_nest_point(n, pass->task, copy);
    const kir_index *position = fuse_position(n->e, pass->task->out[0], &point);
    kir_value *running = cpu_nest_load(n, pass->task->out[0], &point);
    kir_value *settled = kir_index_load(&n->e->x, running->type, pass->settled, position, NULL);
    settled = kir_select(k, pass->is_first, identity_of(n, pass->task), settled);
    cpu_settle(k, &settled, &running);
    kir_index_store(&n->e->x, pass->settled, position, settled);
    running = kir_select(k, pass->is_last, settled, running);
    cpu_nest_store(n, pass->task, &point, &running);
  }
}

static kir_value *widen(kir *k, kir_value *x, int lanes, kir_value *fill, int wider) {
  if (lanes == 1) return kir_insert(k, kir_splat(k, fill, wider), x, 0);
  int8_t picks[KIR_MAX_LANES];
  for (int lane = 0; lane < wider; lane++) picks[lane] = (int8_t)base_min(lane, lanes);
  return kir_shuffle(k, kir_splat(k, x, lanes), kir_splat(k, fill, lanes), wider, picks);
}

void cpu_step_reduction(cpu_nest_builder *n, int index, int copy, const fuse_point *point) {
  const fuse_task *task = n->stage->tasks.at[index];
  kir_value **totals = totals_of(n, index, copy);
  int lanes = n->vector_at[copy]->lanes;
  if (!cpu_nest_reduces(n, task, n->nest->vector_loop) || lanes == n->nest->lanes) {
    fuse_reduction_step(n->e, task->op, point, totals);
    return;
  }
  kir_value *term = identity_of(n, task);
  fuse_reduction_step(n->e, task->op, point, &term);
  term = widen(n->e->k, term, lanes, identity_of(n, task), n->nest->lanes);
  fuse_reduction_combine(n->e, task->op, totals, &term);
}

/* A vector that lies along the scan. Each round doubles the runs of lanes that have been scanned:
 *
 *   a, b, c, d    a, a+b, c, c+d    a, a+b, (a+b)+c, (a+b)+(c+d)
 *
 * In this order a sum of terms that are not negative never falls. Returns the running totals, and
 * leaves the last of them in `total`. */
static kir_value *scan_lanes(cpu_nest_builder *n, const ir_op *op, const fuse_point *point,
                             int lanes, kir_value **total) {
  kir *k = n->e->k;
  kir_value *own = kir_splat(k, fuse_read(n->e, op->in[0], point), lanes);
  for (int run = 1; run < lanes; run *= 2) {
    int8_t before[KIR_MAX_LANES], kept[KIR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) {
      before[lane] = (int8_t)((lane & -2 * run) + base_min(run - 1, lanes - 1 - (lane & -2 * run)));
      kept[lane] = (int8_t)(lane & run ? lanes + lane : lane);
    }
    kir_value *joined = kir_shuffle(k, own, own, lanes, before);
    fuse_scan_combine(n->e, op, &joined, &own);
    own = kir_shuffle(k, own, kir_splat(k, joined, lanes), lanes, kept);
  }
  kir_value *running = *total, *last = kir_extract(k, own, lanes - 1);
  fuse_scan_combine(n->e, op, &running, &own);
  /* One instruction more keeps the shuffles out of the chain from one trip to the next. */
  if (fuse_reduction_opcode(op) != IR_OPCODE_COUNT)
    fuse_scan_combine(n->e, op, total, &last);
  else
    *total = kir_extract(k, running, lanes - 1);
  return running;
}

void cpu_step_scan(cpu_nest_builder *n, int index, int copy, const fuse_point *point) {
  const fuse_task *task = n->stage->tasks.at[index];
  kir_value **totals = totals_of(n, index, copy), *running;
  if (cpu_nest_reduces(n, task, n->nest->vector_loop)) {
    running = scan_lanes(n, task->op, point, n->vector_at[copy]->lanes, totals);
  } else {
    fuse_scan_step(n->e, task->op, point, totals);
    running = *totals;
  }
  kir_value *whole = whole_total(n, index, copy, running);
  cpu_nest_store(n, task, point, task->out_count > 1 ? totals : &whole);
}

static kir_value *reduce_lanes(cpu_nest_builder *n, int index, int row) {
  const ir_op *op = n->stage->tasks.at[index]->op;
  for (int apart = n->nest->unroll / 2; apart; apart /= 2)
    for (int copy = 0; copy < apart; copy++)
      fuse_reduction_combine(n->e, op, totals_of(n, index, copy),
                             totals_of(n, index, copy + apart));
  kir_value *total = *totals_of(n, index, row);
  while (total->lanes > 1) {
    int8_t picks[KIR_MAX_LANES];
    int half = total->lanes / 2;
    for (int lane = 0; lane < total->lanes; lane++) picks[lane] = (int8_t)lane;
    kir_value *upper = kir_shuffle(n->e->k, total, total, half, picks + half);
    total = kir_shuffle(n->e->k, total, total, half, picks);
    fuse_reduction_combine(n->e, op, &total, &upper);
  }
  return total;
}

static void end_reduction(cpu_nest_builder *n, int index) {
  const fuse_task *task = n->stage->tasks.at[index];
  for (int copy = 0; task->kind == FUSE_REDUCE && copy < CPU_MOST_UNROLL; copy++)
    *totals_of(n, index, copy) = whole_total(n, index, copy, *totals_of(n, index, copy));
  for (int copy = 0; task->kind == FUSE_REDUCE && copy < base_max(n->copies, n->rows); copy++) {
    if (n->rows) n->vector_at[copy] = n->vector_at[0];
    fuse_point point = cpu_nest_point(n, task, copy);
    kir_value **totals = totals_of(n, index, copy);
    bool across_lanes = cpu_nest_reduces(n, task, n->nest->vector_loop);
    if (across_lanes || cpu_sums_in_parts(n->b->loops, task)) {
      kir_value *own = across_lanes ? reduce_lanes(n, index, copy) : totals[0];
      totals_so_far(n, task, &point, totals);
      fuse_reduction_combine(n->e, task->op, totals, &own);
    }
    cpu_nest_store(n, task, &point, totals);
  }
  for (int i = 0; i < TOTALS * CPU_MOST_UNROLL * task->out_count; i++)
    totals_of(n, index, 0)[i] = NULL;
}

static bool keeps_totals_from(const cpu_nest_builder *n, int index, int level) {
  const fuse_task *task = n->stage->tasks.at[index];
  return (task->kind == FUSE_REDUCE || task->kind == FUSE_SCAN) &&
         cpu_register_level(n->b->loops, task) == level;
}

/* Now and then, the loops inside the last one that adds into memory run once more, to settle what
 * they wrote. A task with partial results finds its settled totals cleared, and leaves them to be
 * combined; any other does both here, at its first and last visit. */
static void settle_in_memory(const cpu_nest_builder *outer, const fuse_task *task, int level) {
  const cpu_loops *loops = outer->b->loops;
  if (!cpu_settles_in_memory(loops, task) || level != cpu_memory_level(loops, task)) return;
  bool is_partial = cpu_is_partial(loops, task);
  cpu_nest_builder n = *outer;
  kir *k = n.e->k;
  kir_indexer *x = &n.e->x;
  const kir_index *visit = is_partial ? n.b->band : kir_index_constant(x, 0);
  int64_t last_visit = 0;
  for (int i = 0; i < level; i++) {
    if (!cpu_nest_reduces(&n, task, i)) continue;
    /* With odd strides, a chunk of any one loop still meets the multiples. */
    int64_t size = n.nest->loops.at[i].size;
    visit = kir_index_add(x, n.at[i], visit, size | 1);
    last_visit = last_visit * (size | 1) + size - 1;
  }
  kir_value *never = kir_int(k, KIR_BOOL, 0);
  cpu_settling_pass pass = {task, cpu_settled_totals(n.b, task),
                            is_partial ? never : kir_index_below(x, visit, 1),
                            is_partial ? never : kir_not(k, kir_index_below(x, visit, last_visit))};
  kir_value *is_due =
      kir_binary(k, KIR_OR, is_multiple(&n, visit, CPU_TERMS_TO_SETTLE), pass.is_last);
  kir_value *branch = kir_if(k, is_due, KIR_RARELY);
  n.settling = &pass;
  n.total_count = 0;
  cpu_build_level(&n, level);
  kir_end_if(k, branch);
}

void cpu_begin_totals(cpu_nest_builder *n, int level) {
  for (int i = 0; i < n->stage->tasks.len; i++)
    if (keeps_totals_from(n, i, level)) begin_reduction(n, i), begin_settling(n, i);
}

void cpu_end_totals(cpu_nest_builder *n, int level) {
  for (int i = 0; i < n->stage->tasks.len; i++)
    if (keeps_totals_from(n, i, level)) end_reduction(n, i);
  for (int i = 0; i < n->stage->tasks.len; i++) settle_in_memory(n, n->stage->tasks.at[i], level);
}
