/* One call: getting its memory, and taking the stretches in order. */
#include "cuda/runtime/executable.h"

#include "ir/fault.h"
#include "profile/profile.h"

enum { FEW_BASES = 256 }; /* fit on the stack */

typedef struct {
  cuda_loaded *p;
  ir_device_array *const *args;
  ir_device_array **results;
  cuda_pointer *bases;
  cuda_buffer *workspace;
} call;

/* Waits, and throws the error of a check that has failed. */
static void hear_verdict(const call *c) {
  const cuda_program *program = &c->p->program;
  if (!program->faults.len) return;
  cuda_status status;
  cuda_copy_out(c->p->device, &status, c->bases[0] + (uint64_t)program->status_offset,
                sizeof status);
  if (!status.fault) return;
  base_error error = {0};
  ir_fault_report(program->faults.at[status.fault - 1]->data, status.detail, &error);
  base_rethrow(&error);
}

/* Steps that the host takes */

/* The routine may use the device itself, so it runs without the lock. */
static void call_host(const call *c, const cuda_step *step) {
  cuda_device *d = c->p->device;
  const ir_host_call *host = &c->p->program.host_calls.at[step->index];
  const int count = host->in_count + host->out_count;
  hear_verdict(c);
  base_arena *temp = base_temp_open();
  base_tensor *tensors = base_arena_copy(temp, host->tensors, count, sizeof *tensors);
  for (int i = 0; i < count; i++) {
    tensors[i].data = base_arena_own_blob(temp, base_blob_new(cuda_bytes_of(&tensors[i])))->data;
    if (i < host->in_count)
      cuda_copy_out(d, tensors[i].data, cuda_locate(c->p, c->bases, step->addresses[i]),
                    cuda_bytes_of(&tensors[i]));
  }
  base_error error = {0};
  cuda_step_off(d);
  const bool done = host->routine.call(host->routine.context, host->in_count, tensors,
                                       host->out_count, tensors + host->in_count, &error);
  cuda_step_on(d);
  if (!done) base_rethrow(&error);
  for (int i = host->in_count; i < count; i++)
    cuda_copy_in(d, cuda_locate(c->p, c->bases, step->addresses[i]), tensors[i].data,
                 cuda_bytes_of(&tensors[i]));
  base_temp_close(temp);
}

static int32_t read_flag(const call *c, const cuda_step *step) {
  int32_t flag;
  hear_verdict(c);
  cuda_copy_out(c->p->device, &flag, cuda_locate(c->p, c->bases, step->addresses[0]), sizeof flag);
  return flag;
}

static void destroy_event(void *event) { cuda_driver.cuEventDestroy_v2(event); }

/* The device's own clock leaves out the cost of launching and of waiting. */
static void time_step(const call *c, const cuda_step *step) {
  static const char doing[] = "time a kernel";
  cuda_device *d = c->p->device;
  base_arena *temp = base_temp_open();
  cuda_event events[2];
  for (int i = 0; i < 2; i++) {
    CUDA_CALL(doing, cuEventCreate, &events[i], 0);
    base_arena_own(temp, destroy_event, events[i]);
  }
  profile_start(c->p->profile);
  CUDA_CALL(doing, cuEventRecord, events[0], d->stream);
  cuda_enqueue(c->p, c->bases, step, d->stream);
  CUDA_CALL(doing, cuEventRecord, events[1], d->stream);
  cuda_wait(d);
  float milliseconds;
  CUDA_CALL(doing, cuEventElapsedTime, &milliseconds, events[0], events[1]);
  profile_end_after(c->p->profile, step->row, milliseconds / 1e3);
  base_temp_close(temp);
}

static void run_stretches(const call *c, cuda_stretches list) {
  for (cuda_stretch *s = list.at; s < list.at + list.len; s++) {
    const cuda_step *step = s->steps.at;
    profile_log *profile = step->kind != CUDA_COPY && step->row >= 0 ? c->p->profile : NULL;
    if (s->is_graph) {
      cuda_launch_graph(c->p, s, c->bases);
    } else if (step->kind == CUDA_WHILE) {
      while (read_flag(c, step)) run_stretches(c, s->bodies[0]);
    } else if (step->kind == CUDA_BRANCH) {
      run_stretches(c, s->bodies[read_flag(c, step)]);
    } else if (cuda_calls_host(c->p, step)) {
      if (profile) profile_start(profile);
      call_host(c, step);
      if (profile) profile_end(profile, step->row);
    } else if (profile) {
      time_step(c, step);
    } else {
      cuda_enqueue(c->p, c->bases, step, c->p->device->stream);
    }
  }
}

/* Memory */

/* Whether any of the arrays, other than the one at `own`, is shared and overlaps this one. */
static bool meets_shared(const ir_device_array *array, ir_device_array *const *others, int count,
                         int own) {
  for (int i = 0; i < count; i++)
    if (i != own && others[i] && others[i]->is_shared &&
        cuda_overlap(cuda_buffer_of(array), cuda_buffer_of(others[i])))
      return true;
  return false;
}

/* A result goes where the caller asks, if nothing else of the call is there. Otherwise it is new.
 */
static void drop_unusable_targets(const call *c) {
  const ir_device_program *p = &c->p->public;
  for (int i = 0; i < p->result_count; i++)
    if (c->results[i] && (meets_shared(c->results[i], c->args, p->arg_count, -1) ||
                          meets_shared(c->results[i], c->results, p->result_count, i)))
      ir_device_release_all(&c->results[i], 1);
}

/* A result takes over the memory of its argument, unless something else can still read that. */
static void make_result(const call *c, int i) {
  const cuda_loaded *p = c->p;
  const int alias = p->aliases[i];
  if (c->results[i]) return;
  ir_device_array *arg = alias >= 0 ? c->args[alias] : NULL;
  if (arg && arg->is_shared && meets_shared(arg, c->args, p->public.arg_count, alias))
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "two arrays that wrap memory on the GPU overlap, and the function writes to one\n"
               "  hint: wrap the memory once, and take views inside the compiled function");
  if (arg && (arg->is_shared || atomic_load(&arg->references) == 1)) {
    c->results[i] = ir_device_retain(arg);
    return;
  }
  base_error error = {0};
  c->results[i] = ir_device_array_new(&p->result_types[i], p->public.home, &error);
  if (!c->results[i]) base_rethrow(&error);
  const cuda_buffer *buffer = c->results[i]->buffers[0] =
      cuda_buffer_new(p->device, cuda_bytes_of(&p->result_types[i]));
  if (alias < 0) return;
  cuda_copy(p->device->stream, buffer->pointer, c->bases[1 + alias], buffer->bytes);
  c->bases[1 + alias] = buffer->pointer;
}

static void run(void *context) {
  call *c = context;
  const cuda_loaded *p = c->p;
  cuda_pointer *args = c->bases + 1, *results = args + p->public.arg_count;
  for (int i = 0; i < p->public.arg_count; i++) args[i] = cuda_buffer_of(c->args[i])->pointer;
  /* In the reverse of the order of release, so that each gets the buffer that it had last time. */
  for (int i = p->public.result_count - 1; i >= 0; i--) {
    make_result(c, i);
    results[i] = cuda_buffer_of(c->results[i])->pointer;
  }
  c->workspace = cuda_buffer_new(p->device, p->work_bytes);
  c->bases[0] = c->workspace->pointer;
  if (p->program.faults.len)
    CUDA_CALL("start a call", cuMemsetD32Async, c->bases[0] + (uint64_t)p->program.status_offset, 0,
              sizeof(cuda_status) / sizeof(unsigned), p->device->stream);
  if (p->profile) profile_start_call(p->profile);
  run_stretches(c, p->stretches);
  if (p->profile) profile_end_call(p->profile);
  p->device->writes++;
  hear_verdict(c);
  cuda_buffer_recycle(c->workspace);
}

bool cuda_call(const ir_device_program *self, ir_device_array *const *args,
               ir_device_array **results, base_error *error) {
  cuda_pointer few[FEW_BASES];
  call c = {(cuda_loaded *)self, args, results, .bases = few};
  drop_unusable_targets(&c);
  if (c.p->base_count > FEW_BASES) c.bases = base_alloc(c.p->base_count * sizeof *few);
  const bool done = c.bases ? cuda_on(c.p->device, run, &c, error)
                            : base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
  if (c.bases != few) base_free(c.bases);
  if (done) return true;
  cuda_release(c.workspace);
  ir_device_release_all(results, self->result_count);
  return false;
}
