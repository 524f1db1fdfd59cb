/* Builds a resident launch: one block that runs several steps, with their loops and branches.
 *
 * Every thread runs the driver's code (fuse/driver.c), so each has all tiny values in its registers
 * and takes the same way through each loop. The threads share out the points of each kernel, with a
 * barrier wherever one step may touch what another thread used in the step before. A Kalman filter:
 *
 *   for each reading:                          mean, of 6, is tiny
 *     thread t < 36:  a[t] = (move cov)[t]     a and cov are in shared memory
 *     barrier
 *     thread t < 36:  cov[t] = ...
 *     barrier;  mean = ...;  thread 0 stores it
 *
 * A small buffer that no other launch uses lies in shared memory. So does one that a loop carries,
 * for as long as the loop runs. */
#include "cuda/compiler/generator.h"

#include "cuda/ptx/thread.h"
#include "ir/fault.h"

#include <stddef.h>
#include <string.h>

/* The rest of CUDA_MOST_SHARED_BYTES is for the exchanges and the tiny results of one kernel. */
enum { MOST_BUFFER_BYTES = 60 << 10 };

typedef struct {
  cuda_launch_builder l;
  base_map mentions;
  int64_t buffer_bytes;       /* in shared memory */
  bool has_read, has_written; /* memory, since the last barrier */
} builder;

/* Barriers */

static void barrier(builder *r) {
  if (r->l.threads > 1) cuda_barrier(r->l.base.k);
  r->has_read = r->has_written = false;
}

static void before_reading(builder *r) {
  if (r->has_written) barrier(r);
  r->has_read = true;
}

static void settle(builder *r) {
  if (r->has_read || r->has_written) barrier(r);
}

static void before_writing(builder *r) {
  settle(r);
  r->has_written = true;
}

static kir_value *on_first_thread(builder *r) {
  kir *k = r->l.base.k;
  kir_value *zero = kir_int(k, KIR_I32, 0);
  return kir_if(k, kir_binary(k, KIR_EQ, r->l.threads > 1 ? cuda_thread_number(k) : zero, zero),
                KIR_EITHER);
}

/* Steps */

static void copy_bytes(builder *r, kir_value *to, kir_value *from, int64_t bytes) {
  kir *k = r->l.base.k;
  const int unit = (int)base_gcd(bytes, CUDA_ALIGN);
  kir_value *differ = kir_if(k, kir_binary(k, KIR_NE, from, to), KIR_EITHER);
  kir_loop_open(k);
  kir_value *at = kir_loop_variable(k, kir_convert(k, cuda_thread_number(k), KIR_I64));
  kir_loop_exit_unless(k, kir_binary(k, KIR_LT, at, kir_i64(k, bytes / unit)));
  kir_store(k, kir_offset(k, to, at, unit),
            kir_load(k, unit < 4 ? KIR_I8 : KIR_I32, unit < 4 ? unit : unit / 4,
                     kir_offset(k, from, at, unit), NULL));
  kir_loop_next(k, at, kir_add(k, at, kir_i64(k, r->l.threads)));
  kir_loop_close(k);
  kir_end_if(k, differ);
}

static void run_copy(builder *r, const fuse_copy *copy) {
  before_writing(r);
  copy_bytes(r, fuse_buffer_address(&r->l.base, copy->to),
             fuse_buffer_address(&r->l.base, copy->from), copy->to->bytes);
}

static void run_copies(builder *r, const fuse_copies *copies) {
  for (int i = 0; i < copies->len; i++) run_copy(r, &copies->at[i]);
}

/* A tiny result reaches all threads through shared memory. */
static void run_kernel(builder *r, const fuse_step *step, cuda_pass pass) {
  fuse_driver *d = &r->l.base;
  cuda_kernel_builder b = cuda_kernel_in(&r->l, step, pass, r->l.threads);
  for (int i = 0; i < step->writes.len; i++) {
    const ir_value *value = step->writes.at[i];
    if (!cuda_is_tiny(value)) continue;
    kir_value *address = kir_beyond(d->k, b.shared, b.shared_used);
    base_map_set(&b.tiny_results, value, address);
    b.shared_used += base_round_up(ir_type_bytes(value->type), CUDA_ALIGN);
    b.shared->immediate = base_max(b.shared->immediate, b.shared_used);
    if (value->op->code != IR_SCATTER) continue;
    before_writing(r);
    kir_value *branch = on_first_thread(r);
    fuse_store_tiny(d, value->op->in[value->index], address);
    kir_end_if(d->k, branch);
  }
  before_writing(r);
  cuda_build_kernel(&b);
  for (int i = 0; i < step->writes.len; i++) {
    if (!cuda_is_tiny(step->writes.at[i])) continue;
    before_reading(r);
    fuse_load_tiny(d, step->writes.at[i], base_map_get(&b.tiny_results, step->writes.at[i]));
  }
}

static kir_value *status_field(builder *r, size_t offset) {
  return kir_beyond(r->l.base.k, cuda_parameter(&r->l, r->l.g->status), (int64_t)offset);
}

/* The barrier waits for the threads that have yet to read the status, as the launch starts. */
static void run_check(builder *r, const ir_op *op) {
  fuse_driver *d = &r->l.base;
  cuda_program *program = r->l.g->plan->program;
  const base_text packed = ir_fault_pack(d->k->arena, ir_fault_of(d->k->arena, op));
  base_blob *fault = base_arena_own_blob(&program->arena, base_blob_new(packed.len));
  memcpy(fault->data, packed.at, packed.len);
  BASE_PUSH(&program->arena, &program->faults, fault);
  kir_value *failed = kir_if(d->k, fuse_nth_element(d, op->in[0], 0), KIR_RARELY);
  cuda_barrier(d->k);
  kir_value *branch = on_first_thread(r);
  kir_store(d->k, status_field(r, offsetof(cuda_status, fault)),
            kir_i64(d->k, program->faults.len));
  kir_store(d->k, status_field(r, offsetof(cuda_status, detail)),
            fuse_nth_element(d, op->in[1], 0));
  kir_end_if(d->k, branch);
  kir_return(d->k, kir_int(d->k, KIR_I32, 0));
  kir_end_if(d->k, failed);
}

static bool reads_memory(const fuse_step *step) {
  for (int i = 0; i < step->reads.len; i++)
    if (!cuda_is_tiny(step->reads.at[i])) return true;
  return false;
}

/* Control flow starts and ends with nothing unsettled, so that it is so wherever ways meet. */
static void run_step(builder *r, const fuse_step *step) {
  fuse_driver *d = &r->l.base;
  const ir_op *op = step->op;
  d->e.promise = (fuse_promise){op, .safe_axes = step->safe_axes};
  if (step->regions) settle(r);
  if (fuse_has_function(step)) {
    run_kernel(r, step, CUDA_FIRST_PASS);
  } else if (step->kind == FUSE_KERNEL) {
    before_writing(r);
    kir_value *branch = on_first_thread(r);
    fuse_run_tiny_update(d, step);
    kir_end_if(d->k, branch);
  } else if (step->kind == FUSE_REGISTERS) {
    if (reads_memory(step)) before_reading(r);
    fuse_run_registers(d, step->writes.at[0]);
  } else if (step->kind == FUSE_CHECK) {
    run_check(r, op);
  } else if (step->kind == FUSE_WHILE) {
    fuse_run_loop(d, step, fuse_all_registers(d, op->in_count, op->in), NULL);
  } else {
    fuse_run_branch(d, step);
  }
  run_copies(r, &step->memory->after);
}

static void run_sequence(fuse_driver *d, const fuse_sequence *sequence) {
  builder *r = (builder *)d;
  for (int i = 0; i < sequence->steps.len; i++) {
    run_copies(r, &sequence->steps.at[i]->memory->before);
    run_step(r, sequence->steps.at[i]);
  }
  run_copies(r, sequence->last_copies);
  settle(r);
}

/* Buffers in shared memory */

static bool is_private(const builder *r, const void *thing) {
  return cuda_mentions_of(&r->mentions, thing) == cuda_mentions_of(&r->l.g->mentions, thing);
}

static bool move_to_shared(builder *r, const fuse_buffer *buffer) {
  fuse_driver *d = &r->l.base;
  if (!buffer || !buffer->bytes || base_map_get(&d->pointers, buffer) ||
      r->buffer_bytes + buffer->bytes > MOST_BUFFER_BYTES)
    return false;
  r->buffer_bytes += base_round_up(buffer->bytes, CUDA_ALIGN);
  base_map_set(&d->pointers, buffer, kir_stack(d->k, buffer->bytes));
  return true;
}

static void share_if_private(builder *r, const fuse_buffer *buffer) {
  if (buffer && buffer->kind == FUSE_IN_WORKSPACE && is_private(r, buffer))
    move_to_shared(r, buffer);
}

/* Those of the innermost loops come first, since they are used most. */
static void share_private_buffers(builder *r, const fuse_step *step) {
  for (int i = 0; step->regions && i < step->op->region_count; i++)
    for (int j = 0; j < step->regions[i].steps.len; j++)
      share_private_buffers(r, step->regions[i].steps.at[j]);
  for (int i = 0; step->kind == FUSE_WHILE && i < step->op->out_count; i++) {
    share_if_private(r, step->memory->carries[i].first_spare);
    share_if_private(r, step->memory->carries[i].second_spare);
  }
  for (int i = 0; i < step->writes.len; i++)
    if (!fuse_about(r->l.base.plan, step->writes.at[i])->starts_blank)
      share_if_private(r, fuse_about(r->l.base.plan, step->writes.at[i])->buffer);
}

/* What the loop carries and other launches use is copied in before it, and out after it. One thread
 * would take longer over that than it gains. */
static void run_outermost_loop(builder *r, const fuse_step *step) {
  fuse_driver *d = &r->l.base;
  BASE_LIST(const fuse_buffer *) visiting = {0};
  for (int i = 0; r->l.threads > 1 && i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    const fuse_buffer *written[] = {carry->second_spare ? carry->second_spare : carry->first,
                                    carry->first_spare};
    for (int j = 0; j < BASE_COUNT(written); j++) {
      if (fuse_ignores(d->plan, step->op, i) || !move_to_shared(r, written[j])) continue;
      BASE_PUSH(d->k->arena, &visiting, written[j]);
      if (written[j] != carry->first) continue;
      before_writing(r);
      copy_bytes(r, fuse_buffer_address(d, written[j]), d->address_of(d, written[j]),
                 written[j]->bytes);
    }
  }
  run_step(r, step);
  if (visiting.len) before_writing(r);
  for (int i = 0; i < visiting.len; i++) {
    kir_value *global = d->address_of(d, visiting.at[i]);
    copy_bytes(r, global, fuse_buffer_address(d, visiting.at[i]), visiting.at[i]->bytes);
    base_map_set(&d->pointers, visiting.at[i], global);
  }
}

/* Items */

static void export_results(builder *r, const fuse_step *step) {
  fuse_driver *d = &r->l.base;
  for (int i = 0; i < step->writes.len; i++) {
    const ir_value *value = step->writes.at[i];
    if (!fuse_register_count(d, value) || is_private(r, value)) continue;
    kir_value *branch = on_first_thread(r);
    fuse_store_tiny(d, value, cuda_parameter(&r->l, cuda_cell_of(r->l.g, value)));
    kir_end_if(d->k, branch);
  }
}

/* The number of the body that a branch takes, or whether a loop goes on. */
static void set_flag(builder *r, const cuda_item *item) {
  kir *k = r->l.base.k;
  const ir_op *op = item->step->op;
  cuda_fetch(&r->l, item->value);
  kir_value *flag = fuse_nth_element(&r->l.base, item->value, 0);
  if (op->code == IR_IF) flag = kir_not(k, flag);
  if (op->code == IR_CASE)
    flag = kir_binary(k, KIR_UMIN, kir_convert(k, flag, KIR_I64), kir_i64(k, op->region_count - 1));
  kir_value *branch = on_first_thread(r);
  kir_store(k, cuda_parameter(&r->l, item->cell), kir_convert_unsigned(k, flag, KIR_I32));
  kir_end_if(k, branch);
}

static bool is_delivery(const cuda_item *item) { return item->value && !item->step; }

/* Deliveries in a row happen at once, as a loop's next values must. Returns the item after them. */
static const cuda_item *deliver(builder *r, const cuda_item *first, const cuda_item *end) {
  fuse_driver *d = &r->l.base;
  const cuda_item *last = first;
  for (; last < end && is_delivery(last); last++) cuda_fetch(&r->l, last->value);
  barrier(r);
  kir_value *branch = on_first_thread(r);
  for (const cuda_item *item = first; item < last; item++)
    fuse_store_tiny(d, item->value, cuda_parameter(&r->l, item->cell));
  kir_end_if(d->k, branch);
  for (const cuda_item *item = first; item < last; item++)
    base_map_set(&r->l.delivered, item->cell,
                 base_map_get(&d->registers, fuse_storage(d->plan, item->value)));
  return last;
}

static void run_item(builder *r, const cuda_item *item) {
  if (item->copy) {
    run_copy(r, item->copy);
  } else if (item->value) {
    set_flag(r, item);
  } else {
    const fuse_step *step = item->finish ? item->finish : item->step;
    cuda_fetch_reads(&r->l, step);
    if (item->finish)
      run_kernel(r, step, CUDA_SECOND_PASS);
    else
      (step->kind == FUSE_WHILE ? run_outermost_loop : run_step)(r, step);
    export_results(r, step);
  }
}

/* After a failed check, an index that it was to prove may be out of range, or a loop endless. */
static void return_if_failed(builder *r) {
  kir *k = r->l.base.k;
  kir_value *fault = kir_load(k, KIR_I64, 1, status_field(r, offsetof(cuda_status, fault)), NULL);
  kir_value *failed = kir_if(k, kir_binary(k, KIR_NE, fault, kir_i64(k, 0)), KIR_RARELY);
  kir_return(k, kir_int(k, KIR_I32, 0));
  kir_end_if(k, failed);
}

cuda_launch *cuda_build_resident(cuda_generator *g) {
  base_arena *arena = base_temp_open();
  builder r = {.mentions = {.arena = arena}};
  cuda_start_launch(&r.l, g, arena, g->gathered.threads);
  r.l.base.run_sequence = run_sequence;
  const cuda_item *item, *end = g->items.at + g->items.len;
  BASE_LIST(const fuse_step *) steps = {0}; /* the slowest is last */
  for (item = g->items.at; item < end; item++) {
    if (item->copy) cuda_count_in_copy(&r.mentions, item->copy);
    if (!item->step || item->value) continue;
    cuda_count_in_step(g->fused, &r.mentions, item->step);
    BASE_PUSH(arena, &steps, item->step);
    const fuse_step **last = &steps.at[steps.len - 1];
    if (steps.len > 1 &&
        g->plan->placements[last[-1]->id].best > g->plan->placements[item->step->id].best)
      last[0] = last[-1], last[-1] = item->step;
  }
  for (int i = steps.len; i-- > 0;)
    if (steps.at[i]->regions || !g->gathered.has_loop) share_private_buffers(&r, steps.at[i]);
  if (g->status) return_if_failed(&r);
  for (item = g->items.at; item < end;)
    if (is_delivery(item))
      item = deliver(&r, item, end);
    else
      run_item(&r, item++);
  r.l.launch->kernel =
      cuda_add_kernel(g, r.l.base.k, steps.len ? steps.at[steps.len - 1]->op : NULL, r.l.threads);
  g->plan->kernels.at[r.l.launch->kernel].is_alone = true;
  r.l.launch->row =
      cuda_add_row(g, g->plan->kernels.at[r.l.launch->kernel].name, 0, steps.len, steps.at);
  base_temp_close(arena);
  return r.l.launch;
}
