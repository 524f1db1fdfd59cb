/* Builds the function of a scalar loop (scalar_loops.c), and the driver's call of it.
 *
 * It is called as a kernel is, `loop(frame, chunk, worker)`. The frame holds what the loop reads
 * from outside, and then a record for each chunk to fill: the check that failed, if any, and the
 * tiny values that it ended with. For s += x[i] * y[i], from i = 0 to n in two chunks:
 *
 *   frame    s, i, n, &x, &y, {check, s, i}, {check, s, i}
 *   chunk c  i = c * n / 2;  s = -0;  runs its trips;  fills record c
 *   driver   for each record:  fails if its check did;  s += its s;  i = its i
 *
 * So a failure is the one that the trips would have met first in order. A chunk copies a private
 * array to its stack. The last chunk's copy comes back through the frame, since the others may
 * still be reading the original. */
#include "cpu/driver.h"

#include <math.h>

enum { SLOT_BYTES = 8 };

/* A tiny value, or else a buffer's address, in the frame. */
typedef struct {
  const ir_value *value;
  const fuse_buffer *buffer;
  int64_t offset;
} input;

typedef struct {
  const fuse_step *step;
  const cpu_scalar_step *choice;
  BASE_LIST(input) inputs;
  int64_t *copies; /* for each of the loop's operands, where a private one comes back; or 0 */
  int64_t records, record_bytes, bytes;
  int state_size;
  const cpu_sharing **sharing; /* for each register of the state, with its type */
  base_dtype *dtypes;
} outline;

/* The frame */

static int64_t reserve(outline *o, int64_t bytes) {
  o->bytes += base_round_up(bytes, SLOT_BYTES);
  return o->bytes - base_round_up(bytes, SLOT_BYTES);
}

static void add_input(outline *o, base_map *seen, const ir_value *value,
                      const fuse_buffer *buffer) {
  const void *key = buffer ? (const void *)buffer : value;
  if (base_map_get(seen, key)) return;
  base_map_set(seen, key, o);
  const int64_t offset = reserve(o, buffer ? SLOT_BYTES : ir_type_bytes(value->type));
  BASE_PUSH(seen->arena, &o->inputs, (input){value, buffer, offset});
}

/* A table that is defined inside the loop is not among the loop's own reads. */
static void add_tables(const cpu_driver *d, outline *o, base_map *seen, const fuse_step *step) {
  for (int i = 0; i < step->reads.len; i++) {
    const fuse_buffer *buffer = fuse_about(d->base.plan, step->reads.at[i])->buffer;
    if (buffer && buffer->kind == FUSE_IN_CONSTANT) add_input(o, seen, NULL, buffer);
  }
  for (int r = 0; step->regions && r < step->op->region_count; r++)
    for (int i = 0; i < step->regions[r].steps.len; i++)
      add_tables(d, o, seen, step->regions[r].steps.at[i]);
}

static outline lay_out(cpu_driver *d, const fuse_step *step) {
  static const cpu_sharing undivided = {.combine = IR_OPCODE_COUNT};
  base_arena *arena = d->base.k->arena;
  const ir_op *loop = step->op;
  outline o = {step, &d->cpu->scalars[step->id], .copies = BASE_NEW(arena, int64_t, loop->in_count),
               .sharing = BASE_NEW(arena, const cpu_sharing *, (size_t)loop->in_count *CPU_TINY),
               .dtypes = BASE_NEW(arena, base_dtype, (size_t)loop->in_count * CPU_TINY)};
  base_map seen = {.arena = arena};
  for (int i = 0; i < step->reads.len; i++)
    add_input(&o, &seen, step->reads.at[i], fuse_about(d->base.plan, step->reads.at[i])->buffer);
  add_tables(d, &o, &seen, step);
  for (int i = 0; i < loop->in_count; i++) {
    const fuse_buffer *first = step->memory->carries[i].first;
    const cpu_sharing *sharing = o.choice->sharing ? &o.choice->sharing[i] : &undivided;
    if (first) add_input(&o, &seen, NULL, first);
    if (sharing->is_private && loop->out[i]->uses) o.copies[i] = reserve(&o, first->bytes);
    for (int64_t n = 0; n < fuse_register_count(&d->base, loop->in[i]); n++, o.state_size++)
      o.sharing[o.state_size] = sharing, o.dtypes[o.state_size] = ir_dtype(loop->in[i]);
  }
  o.record_bytes = (int64_t)sizeof(cpu_failed_check) + (int64_t)o.state_size * SLOT_BYTES;
  o.records = reserve(&o, o.choice->chunks * o.record_bytes);
  return o;
}

static kir_value *record_of(cpu_driver *d, const outline *o, kir_value *chunk) {
  return kir_offset(d->base.k, kir_beyond(d->base.k, d->frame, o->records), chunk,
                    (int)o->record_bytes);
}

static kir_value *state_slot(kir *k, kir_value *record, int index) {
  return kir_beyond(k, record, (int64_t)sizeof(cpu_failed_check) + (int64_t)index * SLOT_BYTES);
}

/* The function makes a constant itself, so that LLVM sees it. */
static bool is_constant(const input *in) {
  return !in->buffer && ir_defined_by(in->value, IR_CONSTANT);
}

/* The function */

static kir_value *widened(cpu_driver *d, const ir_value *integer) {
  return fuse_element_convert(d->base.k, fuse_nth_element(&d->base, integer, 0), ir_dtype(integer),
                              BASE_I64);
}

/* From how far apart the two sides of the loop's comparison are at first. */
static kir_value *count_trips(cpu_driver *d, const outline *o) {
  kir *k = d->base.k;
  const ir_op *loop = o->step->op;
  const ir_block *test = loop->regions[0];
  fuse_set_registers(&d->base, loop->in_count, test->args.at,
                     fuse_all_registers(&d->base, loop->in_count, loop->in));
  d->base.run_sequence(&d->base, &o->step->regions[0]);
  const ir_op *compare = test->results.at[0]->op;
  const bool is_strict =
      compare->compare->direction != IR_LE && compare->compare->direction != IR_GE;
  kir_value *gap = widened(d, compare->in[0]), *zero = kir_i64(k, 0);
  gap = kir_sub(k, gap, widened(d, compare->in[1]));
  kir_value *room =
      kir_sub(k, kir_binary(k, KIR_MAX, gap, kir_sub(k, zero, gap)), kir_i64(k, is_strict));
  kir_value *last = kir_binary(k, KIR_UDIV, room, kir_i64(k, o->choice->test_step));
  return kir_select(k, fuse_nth_element(&d->base, compare->out[0], 0),
                    kir_add(k, last, kir_i64(k, 1)), zero);
}

/* Moves the state to the chunk's first trip, and returns how many it has. The last chunk has at
 * least one, unless the loop has none. */
static kir_value *enter_chunk(cpu_driver *d, const outline *o, kir_value *chunk,
                              kir_value **state) {
  kir *k = d->base.k;
  kir_value *trips = count_trips(d, o), *ends[2];
  for (int i = 0; i < 2; i++)
    ends[i] = kir_binary(k, KIR_UDIV, kir_mul(k, kir_add(k, chunk, kir_i64(k, i)), trips),
                         kir_i64(k, o->choice->chunks));
  for (int i = 0; i < o->state_size; i++) {
    const cpu_sharing *sharing = o->sharing[i];
    kir_value *skipped = kir_mul(k, ends[0], kir_i64(k, sharing->step));
    if (sharing->step) state[i] = kir_add(k, state[i], kir_convert(k, skipped, state[i]->type));
    if (sharing->combine != IR_OPCODE_COUNT)
      state[i] = sharing->nan == RAISE_REPLACES_NAN
                     ? kir_float(k, state[i]->type, NAN)
                     : fuse_element_identity(k, sharing->combine, o->dtypes[i]);
  }
  const fuse_carry *carries = o->step->memory->carries;
  for (int i = 0; i < o->step->op->in_count; i++) {
    if (!o->choice->sharing[i].is_private) continue;
    kir_value *copy = kir_stack(k, carries[i].first->bytes);
    cpu_copy(d, copy, fuse_buffer_address(&d->base, carries[i].first), carries[i].first->bytes);
    base_map_set(&d->base.pointers, carries[i].first, copy);
  }
  return kir_sub(k, ends[1], ends[0]);
}

static void leave_chunk(cpu_driver *d, const outline *o, kir_value *chunk) {
  kir *k = d->base.k;
  for (int i = 0; i < o->step->op->in_count; i++) {
    if (!o->copies[i]) continue;
    const fuse_buffer *array = o->step->memory->carries[i].first;
    kir_value *if_last =
        kir_if(k, kir_binary(k, KIR_EQ, chunk, kir_i64(k, o->choice->chunks - 1)), KIR_RARELY);
    cpu_copy(d, kir_beyond(k, d->frame, o->copies[i]), fuse_buffer_address(&d->base, array),
             array->bytes);
    kir_end_if(k, if_last);
  }
}

static void build_body(cpu_driver *d, const outline *o) {
  kir *k = d->base.k;
  const ir_op *loop = o->step->op;
  const bool is_divided = o->choice->chunks > 1;
  d->outlined = o->step;
  d->frame = kir_parameter(k, KIR_PTR);
  kir_value *chunk = is_divided ? kir_parameter(k, KIR_I64) : kir_i64(k, 0);
  for (const input *in = o->inputs.at; in < o->inputs.at + o->inputs.len; in++) {
    kir_value *slot = kir_beyond(k, d->frame, in->offset);
    if (in->buffer)
      base_map_set(&d->base.pointers, in->buffer, kir_load(k, KIR_PTR, 1, slot, NULL));
    else if (is_constant(in))
      fuse_run_registers(&d->base, in->value);
    else
      fuse_load_tiny(&d->base, in->value, slot);
  }
  cpu_note_checks_in(d, record_of(d, o, chunk));
  kir_value **state = fuse_all_registers(&d->base, loop->in_count, loop->in);
  fuse_run_loop(&d->base, o->step, state, is_divided ? enter_chunk(d, o, chunk, state) : NULL);
  for (int i = 0; i < o->state_size; i++) kir_store(k, state_slot(k, d->check, i), state[i]);
  leave_chunk(d, o, chunk);
}

/* Returns its name. */
static const char *add_function(const cpu_driver *caller, const outline *o) {
  base_arena *arena = caller->base.plan->arena, *temp = base_temp_open();
  cpu_driver d;
  cpu_driver_start(&d, temp, caller->cpu, caller->program);
  build_body(&d, o);
  const char *name = base_arena_format(arena, CPU_PREFIX "while_%d", caller->source->functions.len);
  BASE_PUSH(arena, &caller->source->functions,
            (cpu_function){name, kir_finish(arena, d.base.k), CPU_OPTIMISED});
  base_temp_close(temp);
  return name;
}

/* The call */

/* The value after one more chunk, which ended with `own`. */
static kir_value *join(kir *k, const cpu_sharing *sharing, base_dtype dtype, kir_value *total,
                       kir_value *own) {
  if (sharing->combine == IR_OPCODE_COUNT) return own;
  if (sharing->nan == RAISE_GIVES_NAN)
    return fuse_element_binary(k, sharing->combine, dtype, total, own);
  kir_value *best = kir_binary(k, sharing->combine == IR_MAXIMUM ? KIR_MAX : KIR_MIN, own, total);
  if (sharing->nan == RAISE_SKIPS_NAN) return best;
  return kir_select(k, kir_binary(k, KIR_UNORDERED, total, total), own, best);
}

static void read_records(cpu_driver *d, const outline *o, kir_value **state) {
  kir *k = d->base.k;
  kir_loop_open(k);
  kir_value *chunk = kir_loop_variable(k, kir_i64(k, 0)), *next = kir_add(k, chunk, kir_i64(k, 1));
  for (int i = 0; i < o->state_size; i++) state[i] = kir_loop_variable(k, state[i]);
  kir_value *record = record_of(d, o, chunk);
  cpu_fail_if_noted(d, record);
  for (int i = 0; i < o->state_size; i++) {
    kir_value *own = kir_load(k, state[i]->type, 1, state_slot(k, record, i), NULL);
    own = join(k, o->sharing[i], o->dtypes[i], state[i], own);
    kir_loop_next(k, state[i], own);
    state[i] = own;
  }
  kir_loop_next(k, chunk, next);
  kir_loop_exit_unless(k, kir_binary(k, KIR_NE, next, kir_i64(k, o->choice->chunks)));
  kir_loop_close(k);
  for (int i = 0; i < o->state_size; i++) state[i] = kir_after_loop(k, state[i]);
}

void cpu_run_outlined(cpu_driver *d, const fuse_step *step) {
  kir *k = d->base.k;
  const ir_op *loop = step->op;
  const outline o = lay_out(d, step);
  kir_value *frame = cpu_frame_slot(d, 0, o.bytes);
  for (const input *in = o.inputs.at; in < o.inputs.at + o.inputs.len; in++) {
    kir_value *slot = kir_beyond(k, frame, in->offset);
    if (in->buffer)
      kir_store(k, slot, fuse_buffer_address(&d->base, in->buffer));
    else if (!is_constant(in))
      fuse_store_tiny(&d->base, in->value, slot);
  }
  cpu_run_chunks(d, &(cpu_call){.body = add_function(d, &o)}, o.choice->chunks);
  kir_value **state = fuse_all_registers(&d->base, loop->in_count, loop->in);
  read_records(d, &o, state);
  fuse_set_registers(&d->base, loop->out_count, loop->out, state);
  for (int i = 0; i < loop->in_count; i++) {
    const fuse_buffer *array = step->memory->carries[i].first;
    if (o.copies[i])
      cpu_copy(d, fuse_buffer_address(&d->base, array), kir_beyond(k, frame, o.copies[i]),
               array->bytes);
  }
}
