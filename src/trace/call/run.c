/* Running a program on concrete arrays.
 *
 * An array that is dense in the order that the program takes (order.c) is passed by its address,
 * and a written one is updated there. Any other goes through scratch memory, so a view costs its
 * own elements and its offset is no part of the program.
 *
 * A result that is to be written over an operand would go through scratch too, and a new row for a
 * cache would cost two copies of the cache. So large ones get code of their own, which takes the
 * operand as donated. */
#include "trace/call/run.h"

#include "trace/call/code.h"
#include "trace/call/device_run.h"
#include "trace/call/order.h"
#include "trace/call/overlap.h"
#include "trace/call/tapes.h"
#include "trace/call/workspace.h"

#include <string.h>

/* Two copies of less take a few microseconds, which would not repay a second compilation. */
enum { WORTH_DONATING_BYTES = 64 << 10 };

_Atomic uint64_t trace_tape_clock = 1;

trace_arrays trace_operands(const trace_program *program, trace_arrays args) {
  if (program->operands.len == args.count) return args;
  trace_arrays operands = trace_arrays_new(program->operands.len);
  for (int i = 0; i < operands.count; i++)
    operands.at[i] = i < args.count ? args.at[i] : program->operands.at[i].capture;
  return operands;
}

void trace_check_out_count(const trace_arrays *outs, int count) {
  if (outs->count != count)
    TRACE_THROW("the function has %d result%s, and `out` has %d", count, count == 1 ? "" : "s",
                outs->count);
}

void trace_check_out(const trace_arrays *outs, int index, base_dtype dtype, const ir_dims *shape) {
  const trace_array *out = outs->at[index];
  trace_refuse_ragged(out);
  trace_require_writable(out);
  if (!trace_has_type(out, dtype, shape->len, shape->at))
    TRACE_THROW("result %d is %s, and the array for it is %s", index,
                trace_type_str(dtype, shape->len, shape->at), trace_array_str(out));
}

static void check_arrays(const trace_program *program, trace_arrays operands,
                         const trace_arrays *outs) {
  for (int i = 0; i < operands.count; i++) {
    if (program->operands.at[i].read) trace_require_contents(operands.at[i]);
    if (program->operands.at[i].written) trace_require_writable(operands.at[i]);
  }
  if (!outs) return;
  for (int i = 0; i < program->outputs.len; i++)
    if (program->outputs.at[i].form.depth)
      TRACE_THROW("result %d is ragged\n  hint: use rg_call", i);
  trace_check_out_count(outs, program->outputs.len);
  for (int i = 0; i < outs->count; i++) {
    const ir_type *type = program->outputs.at[i].form.type;
    trace_check_out(outs, i, type->dtype, &type->shape);
  }
}

static void *address_of(const trace_array *array) {
  return trace_host_data(array) + array->layout.offset * base_dtype_bytes(array->dtype);
}

static void *input_memory(const trace_program *program, trace_arrays operands, trace_input input) {
  if (input.role != TRACE_WHOLE) return trace_shared_input(program, operands, input);
  const trace_array *array = operands.at[input.operand];
  if (array->layout.dense && input.written) return address_of(array);
  return input.read || array->layout.dense ? (void *)trace_dense(array)
                                           : trace_scratch(trace_bytes(array), 1);
}

static bool overlaps_any(const trace_array *array, trace_array *const *others, int count) {
  uintptr_t begin = 0, end = 0, other_begin, other_end;
  const bool is_wrapped = array->root->storage.residence == TRACE_WRAPPED;
  for (int i = 0; i < count; i++) {
    const trace_array *root = others[i]->root;
    if (root != array->root && !is_wrapped && root->storage.residence != TRACE_WRAPPED) continue;
    if (!end) trace_address_range(array, &begin, &end);
    trace_address_range(others[i], &other_begin, &other_end);
    if (begin < other_end && other_begin < end) return true;
  }
  return false;
}

/* Result `index` goes straight to its array if nothing else of the call is there. A span may be. */
static void *out_memory(const trace_program *program, const trace_arrays *outs, int index,
                        trace_arrays operands) {
  const trace_array *out = outs->at[index];
  void *own = address_of(out);
  const bool is_alone = out->layout.dense && !program->shares &&
                        !overlaps_any(out, operands.at, operands.count) &&
                        !overlaps_any(out, outs->at, index);
  return is_alone ? own : trace_scratch(trace_bytes(out), 1);
}

/* The operand that is just where the result must go, if nothing else of the call is there; or -1.
 */
static int operand_under(const trace_program *program, const trace_arrays *outs, int index,
                         trace_arrays operands) {
  const trace_array *out = outs->at[index];
  if (!out->layout.dense || !trace_bytes(out)) return -1;
  for (int i = 0; i < operands.count; i++) {
    const trace_array *x = operands.at[i];
    if (!x->layout.dense || address_of(x) != address_of(out)) continue;
    const bool is_alone = !overlaps_any(out, operands.at, i) &&
                          !overlaps_any(out, operands.at + i + 1, operands.count - i - 1) &&
                          !overlaps_any(out, outs->at, index) &&
                          !overlaps_any(out, outs->at + index + 1, outs->count - index - 1);
    return is_alone && !program->operands.at[i].written &&
                   trace_has_type(x, out->dtype, out->rank, out->shape)
               ? i
               : -1;
  }
  return -1;
}

/* NULL, or the code's aliases with those of the results that are to take an operand's memory. */
static const int *find_donations(const trace_program *program, const trace_code *code,
                                 const trace_arrays *outs, trace_arrays operands) {
  size_t bytes = 0;
  for (int i = 0; outs && i < outs->count; i++) bytes += trace_bytes(outs->at[i]);
  if (bytes < WORTH_DONATING_BYTES || program->shares || program->is_one_op || code->orders)
    return NULL;
  const int count = code->func->body->results.len;
  int *aliases =
      memcpy(TRACE_SCRATCH(int, count), code->options.result_aliases, count * sizeof(int));
  bytes = 0;
  for (int i = 0; i < outs->count; i++)
    if ((aliases[i] = operand_under(program, outs, i, operands)) >= 0)
      bytes += trace_bytes(outs->at[i]);
  return bytes < WORTH_DONATING_BYTES ? NULL : aliases;
}

/* When the oldest of the floating arrays behind a result was computed. */
static uint64_t computed_at(trace_arrays operands) {
  uint64_t oldest = operands.count ? trace_tape_clock : 0;
  for (int i = 0; i < operands.count; i++) {
    const uint64_t at = operands.at[i]->root->storage.computed_at;
    if (at && at < oldest && base_is(operands.at[i]->dtype, BASE_KIND_INEXACT)) oldest = at;
  }
  return oldest;
}

static trace_arrays new_results(const trace_program *program, trace_arrays operands,
                                bool on_devices) {
  const uint64_t oldest = computed_at(operands);
  trace_arrays results = trace_arrays_new(program->outputs.len);
  for (int i = 0; i < results.count; i++) {
    const trace_output *output = &program->outputs.at[i];
    if (output->operand >= 0) {
      results.at[i] = operands.at[output->operand];
      continue;
    }
    results.at[i] = (on_devices ? trace_array_on_devices : trace_array_new)(
        output->form.type->dtype, &output->form.type->shape);
    results.at[i]->weak = output->form.weak;
    results.at[i]->storage.computed_at = oldest;
  }
  return results;
}

static trace_arrays with_rows(const trace_program *program, trace_arrays leaves) {
  int count = 0;
  for (int i = 0; i < leaves.count; i += trace_leaf_count(program->outputs.at[i].form.depth))
    leaves.at[count++] = trace_from_leaves(leaves.at + i, program->outputs.at[i].form.depth);
  return (trace_arrays){count, leaves.at};
}

static void deliver(const trace_array *array, const void *memory) {
  if (!array->layout.dense || memory != address_of(array)) trace_copy_in(array, memory);
  trace_mend(array);
}

static void write_back(const trace_program *program, trace_arrays operands, void *const *in) {
  for (int i = 0; i < program->inputs.len; i++) {
    const trace_input *input = &program->inputs.at[i];
    if (!input->written) continue;
    if (input->role == TRACE_WHOLE) {
      deliver(operands.at[input->operand], in[i]);
    } else {
      trace_return_span(program, operands, input->operand, in[i]);
    }
  }
}

static void execute(const trace_program *program, const ir_executable *executable,
                    trace_arrays operands, void *const *in, void **out, int out_count) {
  uint64_t fault = 0;
  for (int i = 0; i < program->inputs.len; i++)
    if (program->inputs.at[i].written) out[out_count++] = in[i];
  out[out_count] = &fault;
  void *work = trace_workspace(program->code, executable->work_bytes);
  base_error error = {0};
  const bool ok = executable->run(executable, in, out, work, &error);
  if (ok && !fault) return;
  for (int i = 0; i < operands.count; i++)
    if (program->operands.at[i].written) trace_spoil(operands.at[i]);
  if (!ok) base_rethrow(&error);
  trace_throw_fault(program, operands, fault);
}

/* A run may count any number of steps on from its start, so the starts lie far apart. */
static trace_arrays with_own_count(trace_arrays operands, int index) {
  const uint64_t apart = 0xA0761D6478BD642F; /* any large odd number */
  const uint64_t start =
      atomic_fetch_add((_Atomic uint64_t *)address_of(operands.at[index]), apart);
  const trace_arrays own = trace_arrays_new(operands.count);
  for (int i = 0; i < own.count; i++)
    own.at[i] = i == index ? trace_array_new(BASE_U64, &IR_NO_DIMS) : operands.at[i];
  trace_copy_in(own.at[index], &start);
  return own;
}

trace_arrays trace_run(const trace_program *program, trace_code *code, trace_arrays operands,
                       const trace_arrays *outs) {
  for (int i = 0; program->writes && i < operands.count; i++)
    if (operands.at[i]->counts_runs) operands = with_own_count(operands, i);
  trace_here.others_wait = program->exchanges;
  check_arrays(program, operands, outs);
  const bool on_devices = trace_runs_on_devices(code, operands);
  const trace_arrays results = outs ? *outs : new_results(program, operands, on_devices);
  if (on_devices) {
    trace_run_on_devices(program, code, operands, results);
    return outs ? results : with_rows(program, results);
  }
  void **in = TRACE_SCRATCH(void *, 2 * program->inputs.len + results.count + 1);
  void **out = in + program->inputs.len;
  int out_count = 0;
  const trace_arrays ordered = code->orders ? trace_operands_in_order(code, operands) : operands;
  for (int i = 0; i < program->inputs.len; i++)
    in[i] = input_memory(program, ordered, program->inputs.at[i]);
  const int *donations = find_donations(program, code, outs, operands);
  for (int i = 0; i < results.count; i++)
    if (program->outputs.at[i].operand < 0)
      out[out_count++] = outs && !(donations && donations[i] >= 0)
                             ? out_memory(program, outs, i, operands)
                             : address_of(results.at[i]);
  if (trace_here.tapes) trace_here.hooks.tapes->run(program, operands, results);
  if (atomic_load_explicit(&code->runs_until_hot, memory_order_relaxed) > 0) trace_count_run(code);
  execute(program, donations ? trace_compile_in_place(code, donations) : code->executable, operands,
          in, out, out_count);
  trace_here.others_wait = false;
  if (program->writes) write_back(program, ordered, in);
  if (!outs) return with_rows(program, results);
  for (int i = 0; i < results.count; i++) deliver(results.at[i], out[i]);
  return results;
}
