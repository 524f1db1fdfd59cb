/* Prints and checks the loops of a plan's kernels. A nest is written outermost loop first:
 *
 *   loops 100 (in chunks), 75 (2 x 4 lanes) (cut at 1 74) */
#include "cpu/plan.h"

#include <inttypes.h>

static void put_loop(base_text *out, const cpu_nest *nest, int index) {
  const cpu_loop *loop = &nest->loops.at[index];
  base_text_format(out, "%s%" PRId64, index ? ", " : ": loops ", loop->size);
  if (index == nest->chunked_loop) base_text_put(out, " (in chunks)");
  if (index == nest->vector_loop)
    base_text_format(out, " (%d x %d lanes)", nest->unroll, nest->lanes);
  if (index == cpu_block_loop(nest) && nest->block > 1)
    base_text_format(out, " (blocks of %d)", nest->block);
  for (int i = 0; i < loop->cuts.len; i++)
    base_text_format(out, "%s %" PRId64, i ? "" : " (cut at", loop->cuts.at[i]);
  if (loop->cuts.len) base_text_put(out, ")");
}

static void put_tiles(base_text *out, const cpu_tiles *t) {
  base_text_format(out,
                   ": tiles of %" PRId64 " x %" PRId64 ", %d lanes%s; blocks %" PRId64
                   ", passes %" PRId64 "%s",
                   t->rows.tile, t->columns.tile, t->lanes, t->sums_lanes ? " summed" : "",
                   cpu_all_blocks(t), cpu_pass_count(t), t->is_staged ? ", staged" : "");
}

void cpu_remark_on_loops(base_text *out, const void *context, const fuse_step *step,
                         const fuse_stage *stage) {
  const cpu_plan *plan = context;
  if (plan->scalars && plan->scalars[step->id].chunks)
    base_text_format(out, ": scalar, chunks %" PRId64, plan->scalars[step->id].chunks);
  if (plan->loops && plan->loops[step->id].wave_depth)
    base_text_format(out, ": waves of %" PRId64 " calls", plan->loops[step->id].wave_depth);
  if (!plan->loops || !fuse_has_function(step)) return;
  const cpu_loops *loops = &plan->loops[step->id];
  if (!stage)
    base_text_format(out, ": bands %" PRId64 ", chunks %" PRId64, loops->bands, loops->chunks);
  if (!stage && loops->length) base_text_put(out, ", stops early");
  if (stage && loops->nests[stage->index].tiles) put_tiles(out, loops->nests[stage->index].tiles);
  for (int i = 0; stage && i < loops->nests[stage->index].loops.len; i++)
    put_loop(out, &loops->nests[stage->index], i);
}

static bool covers_domain(const cpu_nest *nest, int64_t bands) {
  int64_t points = bands * (nest->tiles ? cpu_tiled_points(nest->tiles) : 1);
  uint64_t taken = 0;
  for (const cpu_loop *loop = nest->loops.at; loop < nest->loops.at + nest->loops.len; loop++) {
    if (taken & cpu_loop_axes(loop)) return false;
    taken |= cpu_loop_axes(loop);
    points *= loop->size;
    for (int i = 0; i < loop->cuts.len; i++)
      if (loop->cuts.at[i] <= (i ? loop->cuts.at[i - 1] : 0) || loop->cuts.at[i] >= loop->size)
        return false;
  }
  return points == ir_dims_product(&nest->stage->tasks.at[0]->domain.sizes);
}

void cpu_verify_loops(const fuse_plan *plan, const cpu_loops *table) {
  for (int id = 0; id < plan->all_steps.len; id++) {
    const ir_op *op = plan->all_steps.at[id]->op;
    for (int i = 0; table[id].kernel && i < table[id].kernel->stages.len; i++)
      if (!covers_domain(&table[id].nests[i], table[id].bands))
        base_throw(BASE_INVALID, op->loc, "in the plan, the loops of %s do not cover its domain",
                   ir_ops[op->code].name);
  }
}
