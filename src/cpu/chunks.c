/* Splits a kernel into chunks, the shares of its work that threads take.
 *
 * A kernel of several stages shares out its bands; any other shares out the trips of one loop. If
 * that loop is reduced, chunks would add into the same elements. So each gets a partial result of
 * its own, and a second function combines these in order. For the column sums of 4000 x 8:
 *
 *   chunk 0 sums rows 0 to 999 into 8 totals, chunk 1 the next thousand into 8 more, and so on
 *
 * The chunks of a reduction depend on its shape and not on the number of threads, so neither do the
 * bits of its result. */
#include "cpu/loops.h"

#include "fuse/eval.h"

/* A chunk adds at least this many terms into each partial result, so that clearing and combining
 * them is a small part of the work. */
enum { PARTIAL_SHARE = 16 };

/* How many chunks these axes can give, where those that are reduced need partial results. */
static int64_t most_chunks(const cpu_nest *nest, uint64_t axes, int64_t trips) {
  for (int i = 0; i < nest->stage->tasks.len; i++) {
    const fuse_task *task = nest->stage->tasks.at[i];
    if (!(task->domain.reduced & axes)) continue;
    int64_t terms = ir_dims_product(&task->domain.sizes) / ir_count(task->out[0]);
    trips = task->ordered ? 1 : base_min(trips, terms / PARTIAL_SHARE);
  }
  return base_max(trips, 1);
}

static int64_t chunk_rows(cpu_loops *loops, int64_t chunks) {
  for (cpu_nest *nest = loops->nests; nest < loops->nests + loops->kernel->stages.len; nest++) {
    nest->partial_axes = fuse_axes_below(nest->row_axes);
    chunks = base_min(chunks, most_chunks(nest, nest->partial_axes, loops->bands));
  }
  return chunks;
}

/* Takes the outermost loop that gives enough chunks, or else the one that gives the most. */
static int64_t chunk_stage(cpu_nest *nest, int64_t wanted) {
  enum { ENOUGH = 8 }; /* an inner loop would give more, but would share cache lines among them */
  int64_t best = 1;
  for (int i = 0; i < nest->loops.len && best < base_min(wanted, ENOUGH); i++) {
    const cpu_loop *loop = &nest->loops.at[i];
    int64_t trips = i == nest->vector_loop ? loop->size / nest->lanes / nest->unroll : loop->size;
    int64_t chunks = base_min(wanted, most_chunks(nest, cpu_loop_axes(loop), trips));
    if (chunks > best) best = chunks, nest->chunked_loop = i;
  }
  if (best > 1) nest->partial_axes = cpu_loop_axes(&nest->loops.at[nest->chunked_loop]);
  return best;
}

/* Those of a batch, and those of a window that no index moves. */
uint64_t cpu_separate_axes(const fuse_task *scatter) {
  const ir_gather_attrs *attrs = scatter->op->gather;
  const ir_dims dropped = ir_dims_concat(&attrs->collapsed_axes, &attrs->operand_batch_axes);
  const ir_dims windowed = ir_dims_others(ir_rank(scatter->out[0]), &dropped);
  const ir_dims batch =
      ir_dims_others(ir_rank(scatter->op->in[scatter->op->in_count - 1]), &attrs->window_axes);
  uint64_t axes = 0;
  for (int axis = 0; axis < scatter->domain.sizes.len; axis++) {
    const int64_t own = scatter->domain.coordinates.at[axis];
    const int in_window = ir_dims_find(&attrs->window_axes, own), i = ir_dims_find(&batch, own);
    if (in_window >= 0
            ? ir_dims_find(&attrs->index_map, windowed.at[in_window]) < 0
            : ir_dims_find(&attrs->index_batch_axes, i + (i >= attrs->index_vector_axis)) >= 0)
      axes |= fuse_axis_bit(axis);
  }
  return axes;
}

static bool scatters_many_into_vector(const cpu_nest *nest) {
  enum { FEWEST_UPDATES = 1024 }; /* fewer would not repay the longer code */
  const fuse_task *task = nest->stage->tasks.at[0];
  return task->kind == FUSE_SCATTER && task->out_count == 1 && ir_rank(task->out[0]) == 1 &&
         ir_count(task->out[0]) > 1 && task->op->gather->index_map.len == 1 &&
         !task->op->gather->window_axes.len && nest->loops.len == 1 &&
         nest->loops.at[0].size >= FEWEST_UPDATES;
}

bool cpu_may_have_runs(const cpu_nest *nest) {
  enum { SHORTEST_RUN = 3 };
  return nest->shares_runs ||
         (scatters_many_into_vector(nest) &&
          nest->loops.at[0].size >= SHORTEST_RUN * ir_count(nest->stage->tasks.at[0]->out[0]));
}

/* If a scatter's outermost loop has only such axes, or its indices are sorted and chunks can keep
 * their runs whole, chunks share that loop out.
 *
 * Else a scatter into a small array reduces like a histogram: each chunk has its own. Into a large
 * one, each thread reads all indices and writes its own rows, in the order of one thread. */
static int64_t chunk_scatter(const cpu_machine *machine, cpu_nest *nest, int64_t wanted) {
  /* Reasoned, not timed. Halved or doubled, only the last changes the code of a program of the
   * race, embedding_grad. */
  enum {
    UPDATES_PER_PARTIAL = 4,    /* for each element, which is also cleared and combined */
    WIDE_WINDOW = 16,           /* elements, which outweigh the test that every thread makes */
    LARGEST_PARTIALS = 1 << 20, /* bytes in all, about a second-level cache */
  };
  const fuse_task *task = nest->stage->tasks.at[0];
  const ir_gather_attrs *attrs = task->op->gather;
  const ir_value *target = task->out[0], *updates = task->op->in[task->op->in_count - 1];
  const bool commutes = fuse_reduction_opcode(task->op) != IR_OPCODE_COUNT;
  nest->shares_runs = wanted > 1 && attrs->sorted && commutes && scatters_many_into_vector(nest) &&
                      !cpu_separate_axes(task);
  if (task->domain.reduced &&
      (nest->shares_runs || !(cpu_loop_axes(nest->loops.at) & ~cpu_separate_axes(task)))) {
    nest->chunked_loop = 0;
    return base_min(wanted, nest->loops.at[0].size);
  }
  int64_t partials = base_min(ir_count(updates) / ir_count(target) / UPDATES_PER_PARTIAL,
                              LARGEST_PARTIALS / ir_type_bytes(target->type));
  if (base_min(wanted, partials) > 1 && task->domain.reduced && commutes) {
    nest->partial_axes = task->domain.reduced;
    nest->chunked_loop = 0;
    return base_min(wanted, partials);
  }
  ir_dims window = ir_dims_pick(ir_shape(updates), &attrs->window_axes);
  bool by_rows = ir_dims_find(&attrs->collapsed_axes, 0) >= 0 ||
                 ir_dims_find(&attrs->operand_batch_axes, 0) >= 0;
  nest->shares_target = wanted > 1 && by_rows && ir_dims_product(&window) >= WIDE_WINDOW;
  return nest->shares_target ? base_min(base_min(wanted, machine->threads), ir_dim(target, 0)) : 1;
}

int64_t cpu_choose_chunks(cpu_loops *loops, const cpu_machine *machine, int64_t wanted) {
  if (loops->kernel->rows) return chunk_rows(loops, wanted);
  if (loops->nests->tiles) return base_min(wanted, cpu_all_blocks(loops->nests->tiles));
  if (loops->kernel->tasks.at[0]->kind == FUSE_SCATTER)
    return chunk_scatter(machine, loops->nests, wanted);
  return chunk_stage(loops->nests, wanted);
}
