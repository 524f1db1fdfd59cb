/* Gives each stored value a buffer, so that as little as possible is copied.
 *
 * A program's values never change, but its memory does. The pass walks the steps in order, and
 * notes which value each buffer holds, until that value's last reader. Three rules save copies:
 *
 *   - Each result of a block has a destination, the buffer in which it is wanted: one of the
 *     function's results, of a branch's, or a loop's carried buffer. It is computed there, if that
 *     is free by then, and so is a value that updates or loops will turn into it.
 *   - An update takes over its target's buffer if it is the last to read it, or else a copy.
 *   - A map may overwrite an operand that it is the last to read, if it reads that pointwise.
 *
 * Any other value gets a new buffer in the workspace; workspace.c lets such buffers share memory. A
 * result that is not in its destination at the end of its block is copied there.
 *
 *   a = dot(x, w)       a new buffer in the workspace
 *   b = tanh(a)         the same buffer, since a dies here
 *   c = dot(b, w)       the result's buffer, since d is wanted there and will take c's over
 *   d = update(c, row)  the result's buffer, in place
 *
 * A loop would pay for such a copy in every trip, so it reaches each large value that it carries
 * through a pointer (fuse_carry). A body that updates the value in place leaves the pointer alone.
 * A body that computes `next = f(now)` cannot overwrite `now` while f reads it. So it writes a
 * second buffer, the spare, and the two change roles after each trip:
 *
 *   trip 1 reads A and writes B;  trip 2 reads B and writes A
 *
 * If the loop starts from an argument X, which it must not write, X is not copied to A first. The
 * first trip reads X and writes B. From then on B takes turns with A, the second spare. */
#include "fuse/buffers.h"

#include "ir/toolkit/counter.h"

typedef struct {
  fuse_plan *plan;
  int *clock;
  fuse_sequence *sequence;
  base_map last_reader; /* of a value: a step, or the sequence if the value is a result */
  base_map wanted;      /* the buffer that a value should be in */
  fuse_step *step;
} assigner;

static bool needs_buffer(const assigner *a, const ir_value *value) {
  return !fuse_is_tiny(a->plan->machine, value);
}

static fuse_buffer *new_buffer(assigner *a, fuse_buffer_kind kind, int64_t bytes) {
  fuse_buffer *buffer = BASE_NEW(a->plan->arena, fuse_buffer, 1);
  *buffer = (fuse_buffer){kind,
                          a->plan->buffers.len,
                          .bytes = bytes,
                          .born = *a->clock,
                          .last_used = *a->clock,
                          .owner = a->sequence};
  BASE_PUSH(a->plan->arena, &a->plan->buffers, buffer);
  return buffer;
}

static fuse_buffer *buffer_of(assigner *a, const ir_value *value) {
  value = fuse_storage(a->plan, value);
  fuse_value *about = fuse_about(a->plan, value);
  if (!about->buffer) { /* a constant, or empty */
    const ir_op *constant = ir_defined_by(value, IR_CONSTANT);
    about->buffer = new_buffer(a, constant ? FUSE_IN_CONSTANT : FUSE_IN_WORKSPACE, 0);
    about->buffer->constant = constant ? constant->constant->blob : NULL;
    about->buffer->bytes = ir_type_bytes(value->type);
    about->buffer->owner = NULL;
  }
  about->buffer->last_used = *a->clock;
  return about->buffer;
}

static fuse_buffer *hold(assigner *a, const ir_value *value, fuse_buffer *buffer) {
  fuse_about(a->plan, value)->buffer = buffer;
  buffer->holder = value;
  buffer->last_used = *a->clock;
  return buffer;
}

static fuse_buffer *write_to(assigner *a, const ir_value *value, fuse_buffer *buffer) {
  buffer->written = true;
  return hold(a, value, buffer);
}

static fuse_buffer *free_destination(assigner *a, const ir_value *value) {
  fuse_buffer *destination = base_map_get(&a->wanted, value);
  return destination && !destination->holder ? destination : NULL;
}

static fuse_buffer *allocate(assigner *a, const ir_value *value) {
  fuse_buffer *destination = free_destination(a, value);
  return write_to(a, value,
                  destination ? destination
                              : new_buffer(a, FUSE_IN_WORKSPACE, ir_type_bytes(value->type)));
}

static void add_copy(assigner *a, fuse_copies *copies, fuse_buffer *from, fuse_buffer *to) {
  from->last_used = to->last_used = *a->clock;
  to->written = true;
  if (from != to && to->bytes) BASE_PUSH(a->plan->arena, copies, (fuse_copy){from, to});
}

/* Whether this step may overwrite the value once it has read it. */
static bool dies_here(assigner *a, const ir_value *value) {
  const fuse_buffer *buffer = buffer_of(a, value);
  return base_map_get(&a->last_reader, value) == a->step && buffer->owner == a->sequence &&
         buffer->holder == value;
}

static bool is_read_once(const fuse_step *step, const ir_value *value) {
  int count = 0;
  for (int i = 0; i < step->reads.len; i++) count += step->reads.at[i] == value;
  return count == 1;
}

/* Starts `result` off as `operand`: in the same buffer if nothing else needs that, else as a copy.
 */
static fuse_buffer *take_over(assigner *a, const ir_value *result, const ir_value *operand) {
  if (fuse_about(a->plan, result)->starts_blank) return allocate(a, result);
  operand = fuse_storage(a->plan, operand);
  fuse_buffer *from = buffer_of(a, operand);
  if (dies_here(a, operand) && is_read_once(a->step, operand)) return write_to(a, result, from);
  fuse_buffer *to = allocate(a, result);
  add_copy(a, &a->step->memory->before, from, to);
  return to;
}

/* Kernels */

/* Whether the kernel is done with each element of `value` by the time `writer` reaches it. */
static bool is_read_before(const fuse_kernel *kernel, const fuse_task *writer,
                           const ir_value *value) {
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    for (int j = 0; j < task->reads.len; j++) {
      const fuse_access *read = &task->reads.at[j];
      if (read->value != value) continue;
      bool by_rows = read->by_rows & fuse_axis_bit(fuse_row_axes(&task->domain, kernel->rows));
      bool earlier = task->stage->index < writer->stage->index && by_rows;
      if (task->stage == writer->stage ? !read->pointwise : !earlier) return false;
    }
  }
  return true;
}

static bool can_overwrite(assigner *a, const fuse_task *task, const ir_value *operand) {
  const ir_value *value = task->out[0];
  const fuse_machine *machine = a->plan->machine;
  if (machine->may_overwrite && !machine->may_overwrite(a->step->kernel)) return false;
  return needs_buffer(a, operand) && ir_count(operand) == ir_count(value) &&
         ir_type_bytes(operand->type) == ir_type_bytes(value->type) && dies_here(a, operand) &&
         is_read_before(a->step->kernel, task, operand);
}

static void assign_map(assigner *a, fuse_task *task) {
  const ir_value *value = task->out[0];
  fuse_buffer *destination = base_map_get(&a->wanted, value), *chosen = NULL;
  for (int i = 0; !free_destination(a, value) && i < a->step->reads.len; i++) {
    if (!can_overwrite(a, task, a->step->reads.at[i])) continue;
    fuse_buffer *buffer = buffer_of(a, a->step->reads.at[i]);
    if (buffer == destination ||
        (!chosen && buffer->kind == FUSE_IN_WORKSPACE && !buffer->is_destination))
      chosen = buffer;
  }
  task->in_place = chosen != NULL;
  if (chosen)
    write_to(a, value, chosen);
  else
    allocate(a, value);
}

static void assign_kernel(assigner *a) {
  const fuse_kernel *kernel = a->step->kernel;
  /* Updates come first, since no other task may take a target's buffer. */
  for (int updates = 1; updates >= 0; updates--) {
    for (int i = 0; i < kernel->tasks.len; i++) {
      fuse_task *task = kernel->tasks.at[i];
      for (int j = 0; fuse_task_overwrites(task) == updates && j < task->out_count; j++) {
        if (!needs_buffer(a, task->out[j])) continue;
        if (updates)
          take_over(a, task->out[j], task->op->in[j]);
        else if (task->kind == FUSE_MAP && fuse_about(a->plan, task->out[j])->leaves_kernel)
          assign_map(a, task);
        else if (task->kind != FUSE_MAP && !fuse_stays_in_band(a->plan, task->out[j]))
          allocate(a, task->out[j]);
      }
    }
  }
}

/* Blocks */

static void assign_steps(assigner *outer, fuse_sequence *sequence,
                         fuse_buffer *const *destinations);

/* The operand whose buffer the value would take over, or NULL. */
static const ir_value *predecessor(const fuse_plan *plan, const ir_value *value) {
  const ir_op *op = value->op;
  const fuse_task *task = fuse_about(plan, value)->task;
  if (op && !fuse_about(plan, value)->starts_blank &&
      (op->code == IR_WHILE || (task && fuse_task_overwrites(task))))
    return fuse_storage(plan, op->in[value->index]);
  return NULL;
}

static const ir_value *result_of(const assigner *a, const fuse_sequence *sequence, int index) {
  return fuse_storage(a->plan, sequence->block->results.at[index]);
}

/* Copies the block's results to their destinations, by way of a temporary where one sits in
 * another's. */
static void deliver(assigner *a, fuse_sequence *sequence, fuse_buffer *const *destinations) {
  int count = sequence->block->results.len;
  fuse_buffer **sources = BASE_NEW(a->plan->arena, fuse_buffer *, count);
  base_map overwritten = {.arena = a->plan->arena};
  ++*a->clock;
  for (int i = 0; i < count; i++) {
    if (destinations[i]) sources[i] = buffer_of(a, result_of(a, sequence, i));
    if (sources[i] != destinations[i]) base_map_set(&overwritten, destinations[i], destinations[i]);
  }
  for (int i = 0; i < count; i++) {
    if (!destinations[i] || !base_map_get(&overwritten, sources[i])) continue;
    fuse_buffer *temporary = new_buffer(a, FUSE_IN_WORKSPACE, sources[i]->bytes);
    add_copy(a, sequence->last_copies, sources[i], temporary);
    sources[i] = temporary;
  }
  for (int i = 0; i < count; i++)
    if (destinations[i]) add_copy(a, sequence->last_copies, sources[i], destinations[i]);
}

/* Branches */

/* A dying value from outside that some arm updates, or passes through, into this result. */
static const ir_value *passed_through(assigner *a, int result) {
  for (int arm = 0; arm < a->step->op->region_count; arm++) {
    const fuse_sequence *sequence = &a->step->regions[arm];
    const ir_value *value = result_of(a, sequence, result);
    while (value && ir_block_of(value) == sequence->block) value = predecessor(a->plan, value);
    if (value && dies_here(a, value)) return value;
  }
  return NULL;
}

static void assign_branch(assigner *a) {
  const ir_op *op = a->step->op;
  fuse_buffer **destinations = BASE_NEW(a->plan->arena, fuse_buffer *, op->out_count);
  const ir_value **incoming = BASE_NEW(a->plan->arena, const ir_value *, op->out_count);
  for (int i = 0; i < op->out_count; i++) {
    if (!needs_buffer(a, op->out[i])) continue;
    incoming[i] = passed_through(a, i);
    destinations[i] =
        incoming[i] ? write_to(a, op->out[i], buffer_of(a, incoming[i])) : allocate(a, op->out[i]);
  }
  for (int arm = 0; arm < op->region_count; arm++) {
    for (int i = 0; i < op->out_count; i++)
      if (destinations[i]) destinations[i]->holder = incoming[i];
    assign_steps(a, &a->step->regions[arm], destinations);
    deliver(a, &a->step->regions[arm], destinations);
  }
  for (int i = 0; i < op->out_count; i++)
    if (destinations[i]) hold(a, op->out[i], destinations[i])->owner = a->sequence;
}

/* Loops */

/* Finds the buffer in which each carried value ends a trip. Each must have one of its own,
 * which the loop owns. */
static void claim_next_buffers(assigner *a, base_map *claimed_by) {
  fuse_sequence *body = &a->step->regions[1];
  ++*a->clock;
  for (int i = 0; i < a->step->op->out_count; i++) {
    fuse_carry *carry = &a->step->memory->carries[i];
    if (!carry->current) continue;
    carry->next = buffer_of(a, result_of(a, body, i));
    if (carry->next->owner != body || base_map_get(claimed_by, carry->next)) {
      fuse_buffer *copy = new_buffer(a, FUSE_IN_WORKSPACE, carry->current->bytes);
      add_copy(a, body->last_copies, carry->next, copy);
      carry->next = copy;
    }
    base_map_set(claimed_by, carry->next, carry);
    if (carry->next->kind == FUSE_IN_LOOP) continue;
    carry->spare = carry->next;
    carry->spare->kind = FUSE_IN_LOOP;
  }
}

static fuse_buffer *buffer_for_loop(assigner *a, const fuse_carry *carry, int start) {
  fuse_buffer *buffer = new_buffer(a, FUSE_IN_WORKSPACE, carry->current->bytes);
  buffer->born = start;
  return buffer;
}

/* A value that alternates between two buffers and is never overwritten can start from where it is,
 * and in the order that makes it end in `home`. */
static void skip_first_copy(assigner *a, fuse_carry *carry, fuse_buffer *home) {
  fuse_copies *copies = &a->step->memory->before;
  for (int i = 0; i < copies->len; i++) {
    if (copies->at[i].to != home) continue;
    fuse_buffer *other = carry->first_spare;
    bool odd = ir_trip_count(a->step->op) % 2 != 0;
    carry->first = copies->at[i].from;
    carry->first_spare = odd ? home : other;
    carry->second_spare = odd ? other : home;
    copies->at[i] = copies->at[--copies->len];
    return;
  }
}

/* Links one carried value's pointers, and brings its last value to the buffer of the loop's result.
 */
static void settle_carry(assigner *a, int index, const base_map *claimed_by, int start) {
  fuse_carry *carry = &a->step->memory->carries[index];
  const ir_value *result = a->step->op->out[index];
  fuse_buffer *home = carry->first;
  home->last_used = *a->clock;
  if (carry->next == carry->current) return;
  if (carry->spare) {
    /* Carried values may hand their buffers on. In (u, old) = (f(u, old), u), the new u is in the
     * spare, and old takes u's buffer. Nothing takes old's, so that is free to be the next spare.
     */
    const fuse_carry *last = carry, *follower;
    while ((follower = base_map_get(claimed_by, last->current))) last = follower;
    carry->next_spare = last->current;
    carry->first_spare = buffer_for_loop(a, carry, start);
  }
  if (carry->next_spare == carry->current) {
    if (!carry->current->written) skip_first_copy(a, carry, home);
  } else {
    home->holder = NULL;
    home = write_to(a, result, new_buffer(a, FUSE_IN_WORKSPACE, home->bytes));
  }
  add_copy(a, &a->step->memory->after, carry->current, home);
}

static void assign_loop(assigner *a) {
  fuse_step *step = a->step;
  const ir_op *op = step->op;
  int start = *a->clock;
  step->memory->carries = BASE_NEW(a->plan->arena, fuse_carry, op->out_count);
  fuse_buffer **destinations = BASE_NEW(a->plan->arena, fuse_buffer *, op->out_count);
  for (int i = 0; i < op->out_count; i++) {
    if (!needs_buffer(a, op->out[i])) continue;
    step->memory->carries[i].first = take_over(a, op->out[i], op->in[i]);
    destinations[i] = step->memory->carries[i].current =
        new_buffer(a, FUSE_IN_LOOP, ir_type_bytes(op->out[i]->type));
    hold(a, op->regions[0]->args.at[i], destinations[i]);
  }
  assign_steps(a, &step->regions[0], NULL);
  for (int i = 0; i < op->out_count; i++)
    if (destinations[i]) hold(a, op->regions[1]->args.at[i], destinations[i]);
  assign_steps(a, &step->regions[1], destinations);

  base_map claimed_by = {.arena = a->plan->arena};
  claim_next_buffers(a, &claimed_by);
  for (int i = 0; i < op->out_count; i++)
    if (destinations[i]) settle_carry(a, i, &claimed_by, start);
}

/* Sequences */

static void release_if_dead(assigner *a, const ir_value *value) {
  fuse_buffer *buffer = fuse_about(a->plan, value)->buffer;
  if (!buffer) return;
  buffer->last_used = *a->clock;
  const void *reader = base_map_get(&a->last_reader, value);
  if (buffer->holder == value && buffer->owner == a->sequence && (!reader || reader == a->step))
    buffer->holder = NULL;
}

static void assign_step(assigner *a, fuse_step *step) {
  a->step = step;
  step->memory = BASE_NEW(a->plan->arena, fuse_step_memory, 1);
  step->memory->tick = ++*a->clock;
  for (int i = 0; i < step->reads.len; i++)
    if (needs_buffer(a, step->reads.at[i])) buffer_of(a, step->reads.at[i]);
  if (step->kind == FUSE_KERNEL) assign_kernel(a);
  if (step->kind == FUSE_WHILE) assign_loop(a);
  if (step->kind == FUSE_BRANCH) assign_branch(a);
  for (int i = 0; (step->kind == FUSE_ROUTINE || step->kind == FUSE_HOST) && i < step->writes.len;
       i++)
    if (needs_buffer(a, step->writes.at[i])) allocate(a, step->writes.at[i]);
  if (step->kind == FUSE_KERNEL || step->kind == FUSE_ROUTINE)
    step->memory->scratch = new_buffer(a, FUSE_IN_WORKSPACE, 0);
  for (int i = 0; i < step->reads.len; i++) release_if_dead(a, step->reads.at[i]);
  for (int i = 0; i < step->writes.len; i++) release_if_dead(a, step->writes.at[i]);
}

/* Wants the result in its destination, and so all that it takes a buffer over from. */
static void want(assigner *a, const ir_value *value, fuse_buffer *destination) {
  while (value && !base_map_get(&a->wanted, value)) {
    base_map_set(&a->wanted, value, destination);
    const ir_value *before = predecessor(a->plan, value);
    const fuse_step *reader = before ? base_map_get(&a->last_reader, before) : NULL;
    bool dies_there = false;
    for (int i = 0; reader && (void *)reader != a->sequence && i < reader->writes.len; i++)
      dies_there |= reader->writes.at[i] == value;
    value = dies_there ? before : NULL;
  }
}

static void assign_steps(assigner *outer, fuse_sequence *sequence,
                         fuse_buffer *const *destinations) {
  base_arena *arena = outer->plan->arena;
  assigner a = {outer->plan, outer->clock, sequence, {.arena = arena}, {.arena = arena}, NULL};
  sequence->last_copies = BASE_NEW(arena, fuse_copies, 1);
  for (int i = 0; i < sequence->steps.len; i++) {
    fuse_step *step = sequence->steps.at[i];
    for (int j = 0; j < step->reads.len; j++) base_map_set(&a.last_reader, step->reads.at[j], step);
  }
  int result_count = sequence->block->results.len;
  for (int i = 0; i < result_count; i++)
    base_map_set(&a.last_reader, result_of(&a, sequence, i), sequence);
  for (int i = 0; destinations && i < result_count; i++) {
    if (!destinations[i]) continue;
    destinations[i]->owner = sequence;
    destinations[i]->is_destination = true;
    if (destinations[i]->holder) release_if_dead(&a, destinations[i]->holder);
    want(&a, result_of(&a, sequence, i), destinations[i]);
  }
  for (int i = 0; i < sequence->steps.len; i++) assign_step(&a, sequence->steps.at[i]);
}

void fuse_assign_buffers(fuse_plan *plan, const int *result_aliases) {
  int clock = 0;
  assigner a = {plan, .clock = &clock};
  const ir_block *body = plan->func->body;
  for (int i = 0; i < body->args.len; i++) {
    const ir_value *arg = body->args.at[i];
    if (needs_buffer(&a, arg))
      hold(&a, arg, new_buffer(&a, FUSE_IN_ARGUMENT, ir_type_bytes(arg->type)))->index = i;
  }
  fuse_buffer **destinations = BASE_NEW(plan->arena, fuse_buffer *, body->results.len);
  for (int i = 0; i < body->results.len; i++) {
    if (!needs_buffer(&a, body->results.at[i])) continue;
    destinations[i] = new_buffer(&a, FUSE_IN_RESULT, ir_type_bytes(body->results.at[i]->type));
    destinations[i]->index = i;
    if (result_aliases && result_aliases[i] >= 0)
      hold(&a, body->args.at[result_aliases[i]], destinations[i]);
  }
  assign_steps(&a, plan->main, destinations);
  deliver(&a, plan->main, destinations);
  plan->has_buffers = true;
}
