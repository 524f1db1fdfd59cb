/* Builds a kernel's function around its nests: its frame, its scratch and its loop over bands.
 *
 * A kernel must run on any thread, and should not depend on where its arrays lie, so that equal
 * kernels can share code. So it gets only a frame, its chunk's number and its worker's. The frame
 * is a block on the driver's stack, with the address of the scratch, and then a slot for each value
 * that the code uses: an address, or a tiny value itself.
 *
 * For y = e / sum(e, axis 1), with e = exp(x):
 *
 *   frame      scratch, &x, &y
 *   scratch    a band of e and a band of the sums, for each worker
 *
 *   kernel(frame, chunk, worker):
 *     for each band of this chunk:  the nest of stage 0;  the nest of stage 1
 *
 * If chunks have partial results (chunks.c), those lie in the scratch too. Each chunk clears its
 * own first, and a second function, `finish`, combines them once all are done. */
#include "cpu/kernel.h"
#include "cpu/sums.h"

/* Counted loops */

static kir_value *share_start(cpu_kernel_builder *b, kir_value *count, int later) {
  kir *k = b->e.k;
  return kir_binary(k, KIR_UDIV, kir_mul(k, kir_add(k, b->chunk, kir_i64(k, later)), count),
                    kir_i64(k, b->loops->chunks));
}

kir_value *cpu_chunk_start(cpu_kernel_builder *b, int64_t count, int later) {
  kir *k = b->e.k;
  if (count % b->loops->chunks) return share_start(b, kir_i64(k, count), later);
  return kir_mul(k, kir_add(k, b->chunk, kir_i64(k, later)), kir_i64(k, count / b->loops->chunks));
}

/* Rounds up, to a number from 1 to `most`. */
static kir_value *whole_steps(kir *k, kir_value *distance, int64_t step, int64_t most) {
  distance = kir_binary(k, KIR_MIN, kir_binary(k, KIR_MAX, distance, kir_i64(k, 1)),
                        kir_i64(k, most * step));
  return kir_binary(k, KIR_UDIV, kir_add(k, distance, kir_i64(k, step - 1)), kir_i64(k, step));
}

kir_value *cpu_needed_steps(cpu_kernel_builder *b, int64_t count) {
  if (!b->length) return NULL;
  kir *k = b->e.k;
  const int64_t rows = b->step->kernel->tasks.at[0]->domain.sizes.at[0],
                common = base_gcd(rows, count);
  /* A negative length may have been masked with its low 32 bits. */
  kir_value *all = kir_i64(k, rows),
            *length = kir_select(k, kir_binary(k, KIR_ULT, b->length, all), b->length, all);
  return whole_steps(k, kir_mul(k, length, kir_i64(k, count / common)), rows / common, count);
}

const kir_index *cpu_loop_open(cpu_kernel_builder *b, cpu_counted_loop *loop, int64_t trips,
                               int64_t step, bool chunked) {
  kir *k = b->e.k;
  chunked &= b->loops->chunks > 1;
  if (trips == 1 && !chunked) return kir_index_constant(&b->e.x, 0);
  kir_value *stride = kir_i64(k, step);
  kir_value *fewer = loop->needed ? whole_steps(k, loop->needed, step, trips) : NULL;
  kir_value *bounds[] = {kir_i64(k, 0), fewer ? fewer : kir_i64(k, trips)};
  for (int later = 0; chunked && later < 2; later++)
    bounds[later] = fewer ? share_start(b, fewer, later) : cpu_chunk_start(b, trips, later);
  kir_value *start = kir_mul(k, bounds[0], stride);
  loop->end = kir_mul(k, bounds[1], stride);
  loop->step = step;
  loop->tests_first = chunked && (fewer || trips < b->loops->chunks);
  loop->variables = BASE_NEW(k->arena, kir_value *, loop->carried_count);
  kir_loop_open(k);
  loop->counter = kir_loop_variable(k, start);
  for (int i = 0; i < loop->carried_count; i++)
    if (loop->carried[i])
      loop->carried[i] = loop->variables[i] = kir_loop_variable(k, loop->carried[i]);
  if (loop->tests_first) kir_loop_exit_unless(k, kir_binary(k, KIR_NE, loop->counter, loop->end));
  return kir_index_atom(&b->e.x,
                        (kir_atom){loop->counter, 0, (trips - 1) * step, .multiple = step});
}

void cpu_loop_close(cpu_kernel_builder *b, const cpu_counted_loop *loop) {
  kir *k = b->e.k;
  if (!loop->counter) return;
  kir_value *next = kir_add(k, loop->counter, kir_i64(k, loop->step));
  kir_loop_next(k, loop->counter, next);
  for (int i = 0; i < loop->carried_count; i++)
    if (loop->variables[i]) kir_loop_next(k, loop->variables[i], loop->carried[i]);
  if (!loop->tests_first) kir_loop_exit_unless(k, kir_binary(k, KIR_NE, next, loop->end));
  kir_loop_close(k);
  for (int i = 0; i < loop->carried_count; i++)
    if (loop->variables[i])
      loop->carried[i] =
          kir_after_loop(k, loop->tests_first ? loop->variables[i] : loop->variables[i]->in[1]);
}

/* Places */

/* A kernel gets the address at which it starts to read, so that it has the same code for each slice
 * of an array. */
static int64_t first_read(const cpu_kernel_builder *b, const ir_value *value) {
  const fuse_kernel *kernel = b->step->kernel;
  if (cpu_is_tiny(value) || fuse_maker_in(b->plan, kernel, value)) return 0;
  int64_t first = ir_count(value);
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    for (const fuse_access *read = task->reads.at; read < task->reads.at + task->reads.len; read++)
      if (read->value == value) first = base_min(first, read->start);
  }
  return first < 0 || first == ir_count(value) ? 0 : first;
}

static const cpu_argument *argument_for(cpu_kernel_builder *b, const ir_value *value) {
  cpu_call *call = b->call;
  for (int i = 0; i < call->arguments.len; i++)
    if (call->arguments.at[i].value == value) return &call->arguments.at[i];
  BASE_PUSH(b->plan->arena, &call->arguments,
            (cpu_argument){value, call->frame_bytes, first_read(b, value)});
  call->frame_bytes += cpu_is_tiny(value) ? base_round_up(ir_type_bytes(value->type), 8) : 8;
  return &call->arguments.at[call->arguments.len - 1];
}

static kir_value *argument_address(cpu_kernel_builder *b, const ir_value *value) {
  kir *k = b->e.k;
  kir_value *slot = kir_beyond(k, b->frame, argument_for(b, value)->offset);
  return cpu_is_tiny(value) ? slot : kir_load(k, KIR_PTR, 1, slot, k->body);
}

/* The scratch holds each chunk's partial results, and then each worker's bands. `owner` is a value,
 * or a task for its settled totals. */
static kir_value *scratch_address(cpu_kernel_builder *b, const void *owner, kir_value *chunk) {
  kir *k = b->e.k;
  kir_value *address = kir_load(k, KIR_PTR, 1, b->frame, k->body);
  kir_value *share = chunk ? kir_mul(k, chunk, kir_i64(k, b->scratch_per_chunk))
                           : kir_mul(k, b->worker, kir_i64(k, b->scratch_per_worker));
  const int64_t *offset = base_map_get(&b->scratch_offsets, owner);
  return kir_beyond(k, kir_offset(k, address, share, 1),
                    *offset + (chunk ? 0 : b->loops->chunks * b->scratch_per_chunk));
}

kir_value *cpu_settled_totals(cpu_kernel_builder *b, const fuse_task *task) {
  return scratch_address(b, task, cpu_is_partial(b->loops, task) ? b->chunk : NULL);
}

kir_value *cpu_chunk_note(cpu_kernel_builder *b, const fuse_task *task) {
  return scratch_address(b, task, b->chunk);
}

static void reserve_scratch(cpu_kernel_builder *b, const void *owner, int64_t *share,
                            int64_t bytes) {
  base_map_set(&b->scratch_offsets, owner, base_arena_copy(b->e.k->arena, share, 1, sizeof *share));
  *share += base_round_up(bytes, BASE_ALIGN);
}

static void lay_out_scratch(cpu_kernel_builder *b) {
  const fuse_kernel *kernel = b->step->kernel;
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    for (int j = 0; j < task->out_count; j++) {
      int64_t bytes = ir_type_bytes(task->out[j]->type);
      if (cpu_is_partial(b->loops, task))
        reserve_scratch(b, task->out[j], &b->scratch_per_chunk, bytes);
      else if (fuse_stays_in_band(b->plan, task->out[j]))
        reserve_scratch(b, task->out[j], &b->scratch_per_worker, bytes / b->loops->bands);
    }
    if (task->is_tiled)
      reserve_scratch(b, task, &b->scratch_per_worker,
                      cpu_tiles_scratch(task, cpu_nest_of(b->loops, task)->tiles));
    else if (cpu_nest_of(b->loops, task)->shares_runs)
      reserve_scratch(b, task, &b->scratch_per_chunk, 1);
    else if (cpu_settles_in_memory(b->loops, task))
      reserve_scratch(
          b, task, cpu_is_partial(b->loops, task) ? &b->scratch_per_chunk : &b->scratch_per_worker,
          ir_type_bytes(task->out[0]->type));
  }
  b->step->memory->scratch->bytes =
      b->loops->chunks * b->scratch_per_chunk +
      base_min(b->loops->chunks, b->machine->threads) * b->scratch_per_worker;
}

fuse_place cpu_kernel_place(cpu_kernel_builder *b, const ir_value *value) {
  const fuse_value *about = fuse_about(b->plan, value);
  if (!fuse_maker_in(b->plan, b->step->kernel, value)) {
    /* The dry run has proved that what it did not see is selected away. */
    if (!fuse_is_read_by(b->step, value)) return (fuse_place){0};
    const int64_t start = argument_for(b, value)->start;
    return (fuse_place){.address = argument_address(b, value),
                        .origin = start ? kir_index_constant(&b->e.x, start) : NULL,
                        .steady = b->e.k->body};
  }
  fuse_place place = {.steady = b->band_scope};
  if (cpu_is_partial(b->loops, about->task)) {
    place.address = scratch_address(b, value, b->chunk);
  } else if (fuse_stays_in_band(b->plan, value)) {
    place.address = scratch_address(b, value, NULL);
    place.origin = kir_index_affine(&b->e.x, b->band, ir_count(value) / b->loops->bands, 0);
  } else if (about->buffer || cpu_is_tiny(value)) {
    place.address = argument_address(b, value);
  }
  return place;
}

/* While a kernel reads a large array's band for the second time, memory is idle, and can fetch the
 * next. Returns the bytes to there, or 0. */
static int64_t prefetch_distance(const cpu_kernel_builder *b, const ir_value *value) {
  /* A smaller array stays in the second-level cache, and a longer band would not fit the first.
   * Neither was timed. Halving FITS_IN_CACHE changes the code of two programs of the race, and
   * doubling it, of one; LONGEST_BAND changes none. */
  enum { FITS_IN_CACHE = 1 << 20, LONGEST_BAND = 1 << 15 };
  const fuse_kernel *kernel = b->step->kernel;
  int64_t bytes = ir_type_bytes(value->type);
  if (!b->stage || !kernel->rows || bytes < FITS_IN_CACHE || bytes / b->loops->bands > LONGEST_BAND)
    return 0;
  uint64_t earlier_stages = 0;
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    for (const fuse_access *read = task->reads.at; read < task->reads.at + task->reads.len; read++)
      if (read->value == value && read->pointwise && task->stage->index < b->stage->index)
        earlier_stages |= (uint64_t)1 << task->stage->index;
  }
  return __builtin_popcountll(earlier_stages) == 1 && fuse_is_read_by(b->step, value)
             ? bytes / b->loops->bands
             : 0;
}

static bool locate(fuse_eval *e, const ir_value *value, fuse_place *place) {
  cpu_kernel_builder *b = e->context;
  const fuse_task *maker = fuse_about(b->plan, value)->task;
  if (!fuse_is_loaded(b->plan, value) ||
      (maker && maker->stage == b->stage && maker->kind == FUSE_MAP))
    return false;
  *place = cpu_kernel_place(b, value);
  const cpu_tiles *tiles = b->stage ? b->loops->nests[b->stage->index].tiles : NULL;
  place->prefetch = tiles ? cpu_tiles_prefetch(tiles, value) : prefetch_distance(b, value);
  if (tiles) place->steady = NULL; /* a load that left its loop would take a register */
  return true;
}

/* Partial results */

typedef void sweep_body(cpu_kernel_builder *b, const fuse_task *task, const kir_index *position);

/* Visits the task's result in vectors. */
static void sweep(cpu_kernel_builder *b, const fuse_task *task, sweep_body *visit) {
  kir_indexer *x = &b->e.x;
  int64_t count = ir_count(task->out[0]);
  int lanes = rt_vector_bytes(b->machine->isa) / base_dtype_bytes(ir_dtype(task->out[0]));
  if (count >= lanes) {
    cpu_counted_loop loop = {0};
    const kir_index *start = cpu_loop_open(b, &loop, count / lanes, lanes, false);
    visit(b, task, kir_index_add(x, start, kir_index_lane(x, lanes), 1));
    cpu_loop_close(b, &loop);
  }
  if (count % lanes)
    visit(b, task, kir_index_affine(x, kir_index_lane(x, count % lanes), 1, count - count % lanes));
}

static void clear_partial(cpu_kernel_builder *b, const fuse_task *task, const kir_index *position) {
  kir_value *identity =
      fuse_element_identity(b->e.k, fuse_reduction_opcode(task->op), ir_dtype(task->out[0]));
  kir_index_store(&b->e.x, scratch_address(b, task->out[0], b->chunk), position, identity);
  if (cpu_settles_in_memory(b->loops, task))
    kir_index_store(&b->e.x, cpu_settled_totals(b, task), position, identity);
}

static void combine_partials(cpu_kernel_builder *b, const fuse_task *task,
                             const kir_index *position) {
  fuse_eval *e = &b->e;
  kir_value *total, *result = argument_address(b, task->out[0]);
  if (task->kind == FUSE_SCATTER)
    total =
        kir_index_load(&e->x, fuse_element_type(ir_dtype(task->out[0])), result, position, NULL);
  else
    fuse_reduction_start(e, task->op, &total);
  total = kir_splat(e->k, total, position->lanes);
  cpu_counted_loop loop = {.carried = &total, .carried_count = 1};
  const kir_index *trip = cpu_loop_open(b, &loop, b->loops->chunks, 1, false);
  kir_value *chunk = kir_index_value(&e->x, trip, KIR_I64);
  kir_value *term =
      kir_index_load(&e->x, total->type, scratch_address(b, task->out[0], chunk), position, NULL);
  if (cpu_settles_in_memory(b->loops, task))
    term = kir_add(
        e->k, term,
        kir_index_load(&e->x, total->type, scratch_address(b, task, chunk), position, NULL));
  fuse_reduction_combine(e, task->op, &total, &term);
  cpu_loop_close(b, &loop);
  kir_index_store(&e->x, result, position, total);
}

static void sweep_partials(cpu_kernel_builder *b, sweep_body *visit) {
  const fuse_kernel *kernel = b->step->kernel;
  for (int i = 0; i < kernel->tasks.len; i++)
    if (cpu_is_partial(b->loops, kernel->tasks.at[i])) sweep(b, kernel->tasks.at[i], visit);
}

/* Functions */

static kir *start_function(base_arena *arena, cpu_kernel_builder *b) {
  kir *k = kir_new(arena, cpu_has_fma(b->machine));
  b->e = fuse_eval_new(k, &cpu_fuse_machine, locate, b);
  b->frame = kir_parameter(k, KIR_PTR);
  b->chunk = kir_parameter(k, KIR_I64);
  b->worker = kir_parameter(k, KIR_I64);
  if (b->loops->chunks == 1) b->chunk = b->worker = kir_i64(k, 0);
  return k;
}

kir *cpu_build_kernel(base_arena *arena, const cpu_plan *plan, const fuse_step *step,
                      kir **finish) {
  const fuse_kernel *kernel = step->kernel;
  cpu_kernel_builder b = {.plan = &plan->fused,
                          .machine = &plan->machine,
                          .step = step,
                          .loops = &plan->loops[step->id],
                          .call = &plan->calls[step->id],
                          .scratch_offsets = {.arena = arena}};
  kir *k = start_function(arena, &b);
  b.call->frame_bytes = sizeof(void *);
  lay_out_scratch(&b);
  sweep_partials(&b, clear_partial);

  if (b.loops->length)
    b.length = kir_load(k, KIR_I64, 1, argument_address(&b, b.loops->length), k->body);
  cpu_counted_loop bands = {.needed = cpu_needed_steps(&b, b.loops->bands)};
  b.band = cpu_loop_open(&b, &bands, b.loops->bands, 1, kernel->rows > 0);
  b.band_scope = k->scope;
  for (int i = 0; i < kernel->stages.len; i++) {
    b.stage = kernel->stages.at[i];
    if (b.stage->tasks.at[0]->is_tiled)
      cpu_build_tiles(&b, scratch_address(&b, b.stage->tasks.at[0], NULL));
    else
      cpu_build_nest(&b);
  }
  cpu_loop_close(&b, &bands);

  b.stage = NULL;
  *finish = b.scratch_per_chunk && b.loops->chunks > 1 ? start_function(arena, &b) : NULL;
  sweep_partials(&b, combine_partials);
  if (b.loops->nests->shares_runs) cpu_finish_runs(&b);
  return k;
}
