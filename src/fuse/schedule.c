/* Groups tasks into kernels, and puts all steps in order.
 *
 * A task that runs by itself reads its arrays from memory and writes one back. Tasks that share a
 * kernel pass values on in registers or in the cache. There are two ways to share:
 *
 * - In one stage, if the tasks have one domain, and each reads what another makes only at its own
 *   point. They share a loop nest, and the element stays in a register.
 * - In two stages, if the later task needs more than that, but nothing outside its own row. The
 *   kernel takes a band of a few rows through the first stage and then through the second.
 *
 * For e = exp(x), s = sum(e, axis 1) and y = e / broadcast(s), with x of 100 x 75:
 *
 *   e  starts a kernel, which could have 100 rows or 7500
 *   s  has e's domain and reads e pointwise, so it joins e's stage. That leaves only 100 rows.
 *   y  needs a finished s, so it cannot join that stage. Row i of y reads only row i of e and of s,
 *      so it becomes a second stage:
 *
 *   for each band of rows:
 *     for each point of the band:  e = exp(x); s += e
 *     for each point of the band:  y = e / s
 *
 * Nothing else reads e and s, so they take one band of scratch and no buffer. With a sum along axis
 * 0, a row of y would need every row of e, and y would start a second kernel.
 *
 * Ops are taken in program order, and each step gets the next slot. A task tries the kernels that
 * make or read its data, and may join one only if all that it reads is ready by that slot. Since
 * tasks only ever move earlier, no cycle can form, and a read never slips behind the update that
 * overwrites it. Arithmetic on tiny values moves as early as it can, so as not to stand between two
 * tasks; but a read stays behind a check that proves its index to be in range. */
#include "fuse/schedule.h"

#include "fuse/eval.h"

#include "ir/fault.h"
#include "ir/toolkit/counter.h"
#include "ir/toolkit/linear.h"

/* A step's `repeats` only tells code that is worth a longer compilation, or that finds the threads
 * awake, from code that is not. So a guess will do, and it may stop counting. */
enum {
  USUAL_TRIPS = 16, /* of a loop whose count is not known */
  MOST_REPEATS = 1 << 16,
};

/* A step, with the arithmetic on tiny values that follows it. */
typedef struct {
  fuse_step *step;
  BASE_LIST(fuse_step *) followers;
} slot;

/* When a value is ready: 2 * slot, and 1 more if a follower makes it. */
typedef struct {
  const ir_block *block;
  int ready, last_read_in;
  const ir_block *overwritten_in; /* the block of the last step so far that may take its buffer */
} timing;

typedef struct {
  fuse_plan *plan;
  const fuse_machine *machine;
  timing *timings;
  const ir_block *block;
  BASE_LIST(slot) slots; /* the first has no step */
  int64_t repeats;
  ir_linears *known;
  int last_check; /* its slot, or 0 */
} scheduler;

static int ready_at(const scheduler *s, const ir_value *value) {
  return ir_block_of(value) == s->block ? s->timings[value->id].ready : 0;
}

static fuse_step *new_step(scheduler *s, fuse_step_kind kind, const ir_op *op) {
  fuse_step *step = BASE_NEW(s->plan->arena, fuse_step, 1);
  *step = (fuse_step){kind, op, s->plan->all_steps.len, .repeats = s->repeats};
  BASE_PUSH(s->plan->arena, &s->plan->all_steps, step);
  return step;
}

static void add_read(scheduler *s, fuse_step *step, const ir_value *value) {
  value = fuse_storage(s->plan, value);
  if (fuse_about(s->plan, value)->stored) BASE_PUSH(s->plan->arena, &step->reads, value);
}

static void add_write(scheduler *s, fuse_step *step, const ir_value *value, int ready) {
  BASE_PUSH(s->plan->arena, &step->writes, value);
  s->timings[value->id].ready = ready;
}

static int add_slot(scheduler *s, fuse_step *step) {
  BASE_PUSH(s->plan->arena, &s->slots, (slot){.step = step});
  return s->slots.len - 1;
}

static void note_overwritten(scheduler *s, const ir_value *value) {
  s->timings[fuse_storage(s->plan, value)->id].overwritten_in = s->block;
}

/* The axes on which a dynamic slice or update needs no clamp, perhaps thanks to the checks before
 * it. Outside a loop, a clamp costs less than finding out. */
static uint64_t safe_axes(const scheduler *s, const ir_op *op, bool after_checks) {
  const bool writes = op->code == IR_DYNAMIC_UPDATE_SLICE;
  if (s->repeats == 1 || (!writes && op->code != IR_DYNAMIC_SLICE)) return 0;
  const ir_value *window = writes ? op->in[1] : op->out[0];
  uint64_t safe = 0;
  for (int axis = 0; axis < ir_rank(window); axis++) {
    const ir_linear *start = ir_linear_of(s->known, op->in[1 + writes + axis]);
    const ir_range range = after_checks ? ir_checked_range(s->known, start, op)
                                        : ir_linear_range(s->known, start, op->block);
    if (ir_within(range, (ir_range){0, ir_dim(op->in[0], axis) - ir_dim(window, axis)}))
      safe |= fuse_axis_bit(axis);
  }
  return safe;
}

/* Joining a kernel */

static bool same_domain(const fuse_task *a, const fuse_task *b) {
  return ir_dims_equal(&a->domain.sizes, &b->domain.sizes);
}

/* The first stage in which the task finds all that it reads, or -1. */
static int first_stage(const scheduler *s, const fuse_kernel *kernel, const fuse_task *task) {
  int first = 0;
  for (int i = 0; i < task->reads.len; i++) {
    const fuse_task *maker = fuse_maker_in(s->plan, kernel, task->reads.at[i].value);
    if (!maker) continue;
    if (fuse_task_overwrites(maker)) return -1;
    bool alongside =
        maker->kind == FUSE_MAP && task->reads.at[i].pointwise && same_domain(maker, task);
    first = (int)base_max(first, maker->stage->index + !alongside);
  }
  return first;
}

static bool splits_into(const scheduler *s, const fuse_kernel *kernel, const fuse_task *task,
                        int64_t rows) {
  int axes = fuse_row_axes(&task->domain, rows);
  if (!(task->row_splits & fuse_axis_bit(axes))) return false;
  for (int i = 0; i < task->reads.len; i++) {
    const fuse_task *maker = fuse_maker_in(s->plan, kernel, task->reads.at[i].value);
    if (maker && !(task->reads.at[i].by_rows & fuse_axis_bit(axes) &&
                   maker->write.by_rows & fuse_axis_bit(fuse_row_axes(&maker->domain, rows))))
      return false;
  }
  return true;
}

static ir_dims rows_with(const scheduler *s, const fuse_kernel *kernel, const fuse_task *task) {
  ir_dims rows = {0};
  for (int i = 0; i < kernel->possible_rows.len; i++)
    if (splits_into(s, kernel, task, kernel->possible_rows.at[i]))
      ir_dims_push(&rows, kernel->possible_rows.at[i]);
  return rows;
}

int64_t fuse_band_rows(const fuse_machine *machine, const fuse_kernel *kernel,
                       const fuse_task *another, int64_t rows, int64_t limit) {
  int64_t common = 0; /* a band lies within the last axis of the rows, and divides it */
  for (int i = 0; i < kernel->tasks.len + (another != NULL); i++) {
    const fuse_domain *domain = &(i < kernel->tasks.len ? kernel->tasks.at[i] : another)->domain;
    common = base_gcd(common, domain->sizes.at[fuse_row_axes(domain, rows) - 1]);
  }
  int64_t best = 1;
  for (int64_t band = base_min(limit, common); band > 1; band--) {
    if (common % band) continue;
    if (band % machine->usual_lanes == 0 && 2 * band >= best) return band;
    best = base_max(best, band);
  }
  return best;
}

/* The most rows that leave enough in each, or failing that in each band; or 0. */
static int64_t best_rows(const scheduler *s, const fuse_kernel *kernel, const fuse_task *task,
                         const ir_dims *possible) {
  int64_t points = ir_dims_product(&task->domain.sizes);
  for (int i = 0; i < kernel->tasks.len; i++)
    points = base_max(points, ir_dims_product(&kernel->tasks.at[i]->domain.sizes));
  int64_t fewest = points < s->machine->small_domain ? 1 : s->machine->fewest_bands;
  for (int i = possible->len - 1; i >= 0; i--)
    if (points / possible->at[i] >= s->machine->shortest_row && possible->at[i] >= fewest)
      return possible->at[i];
  for (int i = possible->len - 1; i >= 0; i--) {
    int64_t rows = possible->at[i], limit = base_min(rows / fewest, s->machine->longest_band);
    if (fuse_band_rows(s->machine, kernel, task, rows, limit) >= s->machine->shortest_row)
      return rows;
  }
  return 0;
}

static bool suits(const scheduler *s, const fuse_stage *stage, const fuse_task *task) {
  const fuse_task *other = stage->tasks.at[0];
  return same_domain(other, task) && !other->ordered && !task->ordered &&
         stage->cost + task->cost <= s->machine->most_stage_cost;
}

static void add_task(scheduler *s, int slot_index, int stage_index, fuse_task *task) {
  base_arena *arena = s->plan->arena;
  fuse_step *step = s->slots.at[slot_index].step;
  fuse_kernel *kernel = step->kernel;
  if (stage_index == kernel->stages.len) {
    fuse_stage *fresh = BASE_NEW(arena, fuse_stage, 1);
    *fresh = (fuse_stage){kernel, .index = stage_index};
    BASE_PUSH(arena, &kernel->stages, fresh);
  }
  task->stage = kernel->stages.at[stage_index];
  task->stage->cost += task->cost;
  BASE_PUSH(arena, &task->stage->tasks, task);
  BASE_PUSH(arena, &kernel->tasks, task);
  for (int i = 0; i < task->reads.len; i++) {
    const ir_value *value = task->reads.at[i].value;
    const fuse_task *maker = fuse_maker_in(s->plan, kernel, value);
    if (!maker) add_read(s, step, value);
    if (maker && maker->stage != task->stage) fuse_about(s->plan, value)->leaves_stage = true;
    s->timings[value->id].block = s->block;
    s->timings[value->id].last_read_in = slot_index;
  }
  for (int i = 0; i < task->out_count; i++) {
    if (fuse_task_overwrites(task) && !fuse_ignores(s->plan, task->op, i))
      add_read(s, step, task->op->in[i]);
    if (fuse_task_overwrites(task)) note_overwritten(s, task->op->in[i]);
    add_write(s, step, task->out[i], 2 * slot_index);
    fuse_about(s->plan, task->out[i])->task = task;
  }
}

static bool try_join(scheduler *s, int slot_index, fuse_task *task) {
  fuse_kernel *kernel = slot_index ? s->slots.at[slot_index].step->kernel : NULL;
  if (!kernel || kernel->in_driver || kernel->tasks.len == s->machine->most_tasks ||
      kernel->tasks.at[0]->kind == FUSE_SCATTER)
    return false;
  int stage = first_stage(s, kernel, task);
  if (stage < 0) return false;
  while (stage < kernel->stages.len && !suits(s, kernel->stages.at[stage], task)) stage++;
  ir_dims possible = rows_with(s, kernel, task);
  int64_t rows = 0;
  if ((stage > 0 || kernel->rows) && !(rows = best_rows(s, kernel, task, &possible))) return false;
  if (s->machine->may_join && !s->machine->may_join(s->plan, kernel, task, rows)) return false;
  kernel->rows = rows;
  kernel->possible_rows = possible;
  add_task(s, slot_index, stage, task);
  return true;
}

static void start_routine(scheduler *s, fuse_task *task, bool in_driver) {
  fuse_step *step = new_step(s, FUSE_KERNEL, task->op);
  fuse_kernel *kernel = step->kernel = BASE_NEW(s->plan->arena, fuse_kernel, 1);
  kernel->in_driver = in_driver;
  if (in_driver) step->safe_axes = safe_axes(s, task->op, true);
  for (int64_t axis = 0, rows = 1; axis < task->domain.sizes.len; axis++)
    ir_dims_push(&kernel->possible_rows, rows *= task->domain.sizes.at[axis]);
  kernel->possible_rows = rows_with(s, kernel, task);
  add_task(s, add_slot(s, step), 0, task);
}

/* The earliest slot that the task could share, or the number of slots. */
static int earliest_slot(const scheduler *s, const fuse_task *task) {
  int earliest = 0;
  for (int i = 0; i < task->reads.len; i++)
    earliest = (int)base_max(earliest, (ready_at(s, task->reads.at[i].value) + 1) / 2);
  if (!fuse_task_overwrites(task)) return earliest;
  const ir_value *target = task->op->in[0];
  if (task->kind == FUSE_SCATTER || target->uses > 1 || fuse_storage(s->plan, target) != target)
    return s->slots.len;
  return (int)base_max(earliest, ready_at(s, target) / 2 + 1);
}

/* Tries the kernels that make or read much of what the task reads. */
static bool try_neighbours(scheduler *s, fuse_task *task) {
  int earliest = earliest_slot(s, task);
  int64_t points = ir_dims_product(&task->domain.sizes);
  for (int i = 0; i < task->reads.len; i++) {
    const ir_value *value = task->reads.at[i].value;
    if (ready_at(s, value) == 2 * earliest && try_join(s, earliest, task)) return true;
  }
  for (int i = 0; i < task->reads.len; i++) {
    const ir_value *value = task->reads.at[i].value;
    const timing *t = &s->timings[value->id];
    if (t->block == s->block && t->last_read_in >= earliest && 2 * ir_count(value) >= points &&
        try_join(s, t->last_read_in, task))
      return true;
  }
  return false;
}

static bool holds_only_maps_like(const fuse_kernel *kernel, const fuse_task *task) {
  for (int i = 0; i < kernel->tasks.len; i++)
    if (kernel->tasks.at[i]->kind != FUSE_MAP || !same_domain(kernel->tasks.at[i], task))
      return false;
  return task->kind == FUSE_MAP && !kernel->rows;
}

/* Where it costs much to start a kernel, maps share one just to save that. */
static bool try_strangers(scheduler *s, fuse_task *task) {
  int first =
      (int)base_max(earliest_slot(s, task), base_max(s->slots.len - s->machine->latest_kernels, 1));
  for (int at = s->slots.len - 1; at >= first; at--) {
    const fuse_kernel *kernel = s->slots.at[at].step->kernel;
    if (kernel && holds_only_maps_like(kernel, task) && suits(s, kernel->stages.at[0], task) &&
        try_join(s, at, task))
      return true;
  }
  return false;
}

static void schedule_task(scheduler *s, const ir_op *op, ir_value *const *value) {
  fuse_task *task = fuse_task_new(s->plan, op, value);
  bool in_driver = task->kind == FUSE_UPDATE && fuse_is_tiny(s->machine, op->in[1]);
  if (in_driver || !(try_neighbours(s, task) || try_strangers(s, task)))
    start_routine(s, task, in_driver);
}

/* Other steps */

static void schedule_registers(scheduler *s, const ir_op *op, ir_value *const *value) {
  fuse_step *step = new_step(s, FUSE_REGISTERS, op);
  bool plain = !op->region_count && !fuse_fused_product(op);
  for (int i = 0; i < op->in_count; i++) plain &= fuse_is_tiny(s->machine, op->in[i]);
  if (plain) {
    for (int i = 0; i < op->in_count; i++) add_read(s, step, op->in[i]);
  } else {
    const fuse_task *task = fuse_task_new(s->plan, op, value);
    for (int i = 0; i < task->reads.len; i++) add_read(s, step, task->reads.at[i].value);
  }
  int after = 0;
  for (int i = 0; i < step->reads.len; i++)
    after = (int)base_max(after, ready_at(s, step->reads.at[i]) / 2);
  /* A read waits for the check that spares it a clamp, unless it must get ahead of an update. */
  step->safe_axes = safe_axes(s, op, true);
  if (step->safe_axes && after < s->last_check) {
    const uint64_t unchecked = safe_axes(s, op, false);
    if (s->timings[fuse_storage(s->plan, op->in[0])->id].overwritten_in == s->block)
      step->safe_axes = unchecked;
    else if (step->safe_axes != unchecked)
      after = s->last_check;
  }
  BASE_PUSH(s->plan->arena, &s->slots.at[after].followers, step);
  add_write(s, step, *value, 2 * after + 1);
}

static void schedule_block(scheduler outer, fuse_sequence *sequence, const ir_block *block);

static void schedule_regions(scheduler *s, fuse_step *step) {
  const ir_op *op = step->op;
  scheduler inner = *s;
  if (op->code == IR_WHILE) {
    int64_t trips = ir_trip_count(op);
    inner.repeats = base_min(s->repeats * (trips > 1 ? base_min(trips, MOST_REPEATS) : USUAL_TRIPS),
                             MOST_REPEATS);
  }
  step->regions = BASE_NEW(s->plan->arena, fuse_sequence, op->region_count);
  for (int i = 0; i < op->region_count; i++) {
    fuse_sequence *region = &step->regions[i];
    schedule_block(inner, region, op->regions[i]);
    for (int j = 0; j < region->steps.len; j++)
      for (int r = 0; r < region->steps.at[j]->reads.len; r++)
        if (!ir_is_inside(region->steps.at[j]->reads.at[r], op))
          add_read(s, step, region->steps.at[j]->reads.at[r]);
    for (int j = 0; j < region->block->results.len; j++)
      if (!ir_is_inside(fuse_storage(s->plan, region->block->results.at[j]), op))
        add_read(s, step, region->block->results.at[j]);
  }
  for (int i = 0; i < op->in_count; i++) note_overwritten(s, op->in[i]);
  for (int i = 0; i < step->reads.len; i++) {
    const ir_block *where = s->timings[step->reads.at[i]->id].overwritten_in;
    if (where && where->owner == op) note_overwritten(s, step->reads.at[i]);
  }
}

static fuse_step_kind kind_of_call(const scheduler *s, const ir_op *op) {
  if (s->machine->has_routine(op)) return FUSE_ROUTINE;
  if (op->code == IR_WHILE) return FUSE_WHILE;
  if (op->code == IR_IF || op->code == IR_CASE) return FUSE_BRANCH;
  if (ir_is_fault(op)) return FUSE_CHECK;
  if (op->code == IR_CUSTOM_CALL && op->custom->routine) return FUSE_HOST;
  base_throw(BASE_UNSUPPORTED, op->loc, "the %s back end cannot run %s", s->machine->name,
             op->code == IR_CUSTOM_CALL ? op->custom->target : ir_ops[op->code].name);
}

static void schedule_call(scheduler *s, const ir_op *op) {
  fuse_step *step = new_step(s, kind_of_call(s, op), op);
  const fuse_view *views = base_map_get(&s->plan->views, op);
  for (int i = 0; i < op->in_count; i++)
    if (!fuse_ignores(s->plan, op, i)) add_read(s, step, views ? views[i].base : op->in[i]);
  if (step->kind == FUSE_WHILE || step->kind == FUSE_BRANCH) schedule_regions(s, step);
  int slot_index = add_slot(s, step);
  if (step->kind == FUSE_CHECK) s->last_check = slot_index;
  for (int i = 0; i < op->out_count; i++) add_write(s, step, op->out[i], 2 * slot_index);
}

static void schedule_op(scheduler *s, const ir_op *op) {
  if (fuse_is_task(s->machine, op)) {
    if (ir_count(op->out[0])) schedule_task(s, op, op->out);
  } else if (!fuse_can_compute(s->machine, op)) {
    schedule_call(s, op);
  } else if (op->code != IR_CONSTANT || op->constant->splat ||
             ir_count(op->out[0]) <= s->machine->tiny_elements) {
    for (int i = 0; i < op->out_count; i++)
      if (fuse_about(s->plan, op->out[i])->stored && ir_count(op->out[i]))
        (fuse_is_tiny(s->machine, op->out[i]) ? schedule_registers : schedule_task)(s, op,
                                                                                    &op->out[i]);
  }
}

static void schedule_block(scheduler outer, fuse_sequence *sequence, const ir_block *block) {
  scheduler s = {outer.plan, outer.machine, outer.timings, block, .repeats = outer.repeats,
                 outer.known};
  add_slot(&s, NULL);
  IR_FOR_OPS (op, block) schedule_op(&s, op);

  sequence->block = block;
  for (const slot *at = s.slots.at; at < s.slots.at + s.slots.len; at++) {
    if (at->step) BASE_PUSH(s.plan->arena, &sequence->steps, at->step);
    for (int i = 0; i < at->followers.len; i++)
      BASE_PUSH(s.plan->arena, &sequence->steps, at->followers.at[i]);
  }
  for (int i = 0; i < block->results.len; i++)
    fuse_about(s.plan, fuse_storage(s.plan, block->results.at[i]))->leaves_kernel = true;
}

void fuse_schedule(fuse_plan *plan) {
  timing *timings = BASE_NEW(plan->arena, timing, plan->func->module->value_count);
  plan->main = BASE_NEW(plan->arena, fuse_sequence, 1);
  ir_linears known = ir_linears_in(base_temp_open());
  schedule_block((scheduler){plan, plan->machine, .timings = timings, .repeats = 1, &known},
                 plan->main, plan->func->body);
  base_temp_close(known.forms.arena);
  for (int i = 0; i < plan->all_steps.len; i++) {
    const fuse_step *step = plan->all_steps.at[i];
    for (int j = 0; j < step->reads.len; j++)
      fuse_about(plan, step->reads.at[j])->leaves_kernel = true;
  }
}
