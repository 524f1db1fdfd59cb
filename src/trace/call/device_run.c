/* Running a program on devices.
 *
 * Code is compiled once for each way that its arrays lie on the devices. A call returns when the
 * work is queued, unless the program checks values or writes to the host's memory. */
#include "trace/call/device_run.h"

#include "trace/call/cache.h"
#include "trace/call/code.h"
#include "trace/call/device_parts.h"
#include "trace/call/overlap.h"
#include "trace/call/run.h"
#include "trace/call/tapes.h"

static const ir_placement *_Atomic chosen_devices[COMPILE_BACKEND_COUNT];

const ir_platform *trace_platform(void) {
  base_error error = {0};
  const ir_platform *platform = compile_open_platform(trace_backend(), NULL, &error);
  if (!platform) trace_throw_here(&error);
  return platform;
}

const ir_placement *trace_on_device(int device) {
  if (!compile_has_devices(trace_backend())) return NULL;
  base_error error = {0};
  const ir_placement *placement = ir_on_device(trace_platform(), device, &error);
  if (!placement) trace_throw_here(&error);
  return placement;
}

const ir_placement *trace_on_mesh(const ir_sharding_attrs *sharding) {
  if (!compile_has_devices(trace_backend())) return NULL;
  base_error error = {0};
  const ir_placement *placement = ir_on_mesh(trace_platform(), sharding, &error);
  if (!placement) trace_throw_here(&error);
  return placement;
}

void trace_set_default_device(int device) {
  const ir_placement *placement = trace_on_device(device);
  if (placement) atomic_store(&chosen_devices[trace_backend()], placement);
}

const ir_placement *trace_default_device(compile_backend backend) {
  const ir_placement *device = atomic_load(&chosen_devices[backend]), *none = NULL;
  if (device) return device;
  base_error error = {0};
  const ir_platform *platform = compile_open_platform(backend, NULL, &error);
  if (!platform || !(device = ir_on_device(platform, platform->first_local, &error)))
    trace_throw_here(&error);
  return atomic_compare_exchange_strong(&chosen_devices[backend], &none, device) ? device : none;
}

static compile_backend backend_for(const trace_code *code) {
  return compile_has_devices(code->options.backend) ? code->options.backend : trace_backend();
}

bool trace_runs_on_devices(const trace_code *code, trace_arrays operands) {
  if (code->options.backend != COMPILE_INTERP || !compile_has_devices(trace_backend()))
    return compile_has_devices(code->options.backend);
  for (int i = 0; i < operands.count; i++)
    if (trace_prefers_devices(operands.at[i])) return true;
  return false;
}

static _Noreturn void throw_apart(const trace_array *a, const trace_array *b) {
  base_arena *arena = base_temp_open();
  TRACE_THROW(
      "the arrays are on different devices: %s made at %s is on %s, and %s made at %s is on %s\n"
      "  hint: move one with rg_to_device or rg_shard",
      trace_array_str(a), trace_loc_str(a->made), ir_devices_str(arena, a->root->storage.pin),
      trace_array_str(b), trace_loc_str(b->made), ir_devices_str(arena, b->root->storage.pin));
}

/* An array that was put on another back end's device goes wherever it is needed. */
static ir_device_request request_for(const trace_program *program, const trace_code *code,
                                     trace_arrays operands) {
  const ir_placement *otherwise = trace_default_device(backend_for(code));
  const ir_placement **args = TRACE_SCRATCH(const ir_placement *, program->inputs.len);
  ir_device_request request = {.args = args};
  const trace_array *first = NULL;
  for (int i = 0; i < program->inputs.len; i++) {
    const trace_array *array = operands.at[program->inputs.at[i].operand];
    const ir_placement *pin = array->root->storage.pin;
    if (pin && pin->platform != otherwise->platform) pin = NULL;
    args[i] = array == array->root && program->inputs.at[i].role == TRACE_WHOLE ? pin : NULL;
    if (!pin) continue;
    if (first && pin->whole != request.home) throw_apart(first, array);
    first = array;
    request.home = pin->whole;
  }
  if (!request.home) request.otherwise = otherwise;
  return request;
}

static bool serves(const trace_variant *v, const ir_device_request *request) {
  const ir_device_program *compiled = v->compiled;
  if (request->home
          ? compiled->home != request->home
          : compiled->home != request->otherwise && v->default_device != request->otherwise)
    return false;
  for (int i = 0; i < compiled->arg_count; i++)
    if (compiled->args[i] != (request->args[i] ? request->args[i] : compiled->home)) return false;
  return true;
}

static const ir_device_program *find(const trace_code *code, const ir_device_request *request) {
  const trace_variant *v = atomic_load_explicit(&code->variants, memory_order_acquire);
  while (v && !serves(v, request)) v = v->next;
  return v ? v->compiled : NULL;
}

/* Threads that miss at once each compile, and all but the first get NULL. */
static const ir_device_program *add_variant(trace_code *code, const ir_device_request *request) {
  compile_options options = code->options;
  options.backend = backend_for(code);
  options.devices = request;
  base_arena *temp = base_temp_open();
  ir_module *module;
  ir_func *func = trace_copy_code(code, temp, &module);
  compile_report report;
  ir_executable *executable = compile_executable(module, func, &options, &report);
  base_temp_close(temp);
  trace_variant *v = base_alloc(sizeof *v);
  if (!v) {
    executable->free(executable);
    base_throw_no_memory();
  }
  *v = (trace_variant){atomic_load(&code->variants), request->otherwise,
                       (ir_device_program *)executable};
  while (!find(code, request)) {
    if (!atomic_compare_exchange_weak(&code->variants, &v->next, v)) continue;
    if (report.warning) trace_warn(trace_here.name, report.warning);
    return v->compiled;
  }
  executable->free(executable);
  base_free(v);
  return NULL;
}

bool trace_compile_for_devices(const trace_program *program, trace_arrays operands) {
  const ir_device_request request = request_for(program, program->code, operands);
  return !find(program->code, &request) && add_variant(program->code, &request);
}

/* One call. As an object, it releases its arrays however the entry ends. */
typedef struct {
  trace_object object;
  const trace_program *program;
  trace_arrays operands;
  int count;
  bool pins;                 /* its results stay where they are */
  ir_device_array *arrays[]; /* the arguments, then the results */
} call;

static void destroy_call(void *object) {
  call *c = object;
  ir_device_release_all(c->arrays, c->count);
}

static const trace_class call_class = {.noun = "a call", .destroy = destroy_call};

/* A reshaped or transposed root is made on its devices. Any other view goes through the host, which
 * keeps its copy for the next; but of shared memory it can keep none. */
static trace_array *made_on_devices(trace_array *array) {
  if (trace_is_device_part(array)) return trace_read_part(array);
  if (array == array->root || array->count != array->root->count || array->layout.table ||
      !trace_prefers_devices(array))
    return array;
  trace_begin();
  trace_program *program = trace_end((trace_arrays){1, &array});
  return trace_run_once(program, trace_operands(program, (trace_arrays){0}), NULL).at[0];
}

/* An input that is no array's whole: it is made on the host, and `*memory` says where. */
static ir_device_array *send_shared(const call *c, int index, const ir_placement *placement,
                                    void **memory) {
  const ir_type *type = c->program->code->func->body->args.at[index]->type;
  *memory = trace_shared_input(c->program, c->operands, c->program->inputs.at[index]);
  base_error error = {0};
  ir_device_array *sent = ir_device_upload(
      &(base_tensor){type->dtype, type->shape.len, type->shape.at, *memory}, placement, &error);
  if (!sent) trace_throw_here(&error);
  return sent;
}

static void spoil_written(const call *c) {
  for (int i = 0; i < c->operands.count; i++)
    if (c->program->operands.at[i].written) trace_spoil(c->operands.at[i]);
}

static _Noreturn void fail(const call *c, base_error *error) {
  spoil_written(c);
  trace_throw_here(error);
}

static void download(const call *c, const ir_device_array *array, void *memory) {
  base_error error = {0};
  if (!ir_device_download(array, memory, &error)) fail(c, &error);
}

static void deliver(const call *c, trace_array *array, ir_device_array *elements) {
  if (trace_can_reside(array)) {
    trace_adopt(array, ir_device_retain(elements), c->pins);
  } else if (trace_is_device_part(array)) {
    const ir_dims shape = trace_shape(array);
    trace_array *part = trace_array_on_devices(array->dtype, &shape);
    trace_adopt(part, ir_device_retain(elements), false);
    trace_write_part(array, part, TRACE_COPY);
  } else {
    void *dense = trace_scratch(trace_bytes(array), 1);
    download(c, elements, dense);
    trace_copy_in(array, dense);
  }
  trace_mend(array);
}

/* A root that is written gives up its old elements, so that the call may use their memory. It is
 * spoiled until it has the new ones. */
static void give_up_written(const call *c) {
  for (int i = 0; i < c->program->inputs.len; i++) {
    const trace_input *input = &c->program->inputs.at[i];
    trace_array *array = c->operands.at[input->operand];
    if (!input->written || input->role != TRACE_WHOLE || !trace_can_reside(array)) continue;
    trace_spoil(array);
    trace_adopt(array, NULL, false);
  }
}

/* A result that is for shared memory may be computed there. */
static void offer_targets(const call *c, const ir_device_program *compiled, trace_arrays results) {
  ir_device_array **out = (ir_device_array **)c->arrays + compiled->arg_count;
  for (int i = 0; i < results.count; i++) {
    if (c->program->outputs.at[i].operand >= 0) continue;
    const trace_storage *storage = &results.at[i]->storage;
    if (storage->is_shared_on_device && storage->pin == compiled->home)
      *out = trace_device_copy(results.at[i]);
    out++;
  }
}

/* `out` has the results, then what was written, and perhaps the word that says which check failed.
 */
static void hand_back(const call *c, ir_device_array **out, void *const *spans,
                      trace_arrays results) {
  const trace_program *program = c->program;
  ir_device_array **written = out, **end = (ir_device_array **)c->arrays + c->count;
  for (int i = 0; i < results.count; i++) written += program->outputs.at[i].operand < 0;
  int write_count = 0;
  for (int i = 0; i < program->inputs.len; i++) write_count += program->inputs.at[i].written;
  uint64_t fault = 0;
  if (written + write_count < end) download(c, end[-1], &fault);
  if (fault) {
    spoil_written(c);
    trace_throw_fault(program, c->operands, fault);
  }
  for (int i = 0; i < program->inputs.len; i++) {
    const trace_input *input = &program->inputs.at[i];
    if (!input->written) continue;
    if (input->role == TRACE_WHOLE) {
      deliver(c, c->operands.at[input->operand], *written++);
    } else {
      download(c, *written++, spans[i]);
      trace_return_span(program, c->operands, input->operand, spans[i]);
    }
  }
  for (int i = 0; i < results.count; i++)
    if (program->outputs.at[i].operand < 0) deliver(c, results.at[i], *out++);
}

void trace_run_on_devices(const trace_program *program, const trace_code *code,
                          trace_arrays operands, trace_arrays results) {
  const ir_device_request request = request_for(program, code, operands);
  const ir_device_program *compiled = find(code, &request);
  if (!compiled) compiled = add_variant((trace_code *)code, &request);
  if (!compiled) compiled = find(code, &request);
  const int count = compiled->arg_count + compiled->result_count;
  call *c = trace_new(&call_class, sizeof *c, count * sizeof(ir_device_array *));
  c->program = program;
  c->operands = operands;
  c->pins = request.home || compiled->home != request.otherwise;
  while (c->count < count) c->arrays[c->count++] = NULL;
  void **spans = TRACE_SCRATCH(void *, compiled->arg_count);
  for (int i = 0; i < compiled->arg_count; i++) {
    const trace_input *input = &program->inputs.at[i];
    c->arrays[i] = input->role == TRACE_WHOLE
                       ? trace_send(made_on_devices(operands.at[input->operand]), compiled->args[i])
                       : send_shared(c, i, compiled->args[i], &spans[i]);
  }
  if (trace_here.tapes) trace_here.hooks.tapes->run(program, operands, results);
  if (program->writes) give_up_written(c);
  offer_targets(c, compiled, results);
  base_error error = {0};
  if (!compiled->call(compiled, c->arrays, c->arrays + compiled->arg_count, &error))
    fail(c, &error);
  hand_back(c, c->arrays + compiled->arg_count, spans, results);
  ir_device_release_all(c->arrays, count);
}
