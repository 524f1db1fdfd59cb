/* Independent runs of one function, such as a sampler's chains. At top level each gets a thread.
 * In a trace they take turns in a loop, since rg_vmap would have every lane wait at each step. */
#include "solvers/solver.h"

#include "ir/fault.h"
#include "ir/lapack.h"
#include "runtime/pool.h"
#include "trace/call/code.h"
#include "trace/call/device_run.h"
#include "trace/call/run.h"
#include "trace/call/workspace.h"
#include "trace/object/handle.h"

/* With more data, one lane's kernels can keep all the threads busy, and a few lanes cannot. */
enum { MOST_BYTES = 4 << 20 };

typedef struct {
  const ir_executable *executable;
  void **in, **out;
  char *work; /* of all the workers */
  int64_t number;
  uint64_t fault;
  base_error error;
} lane;

static size_t work_bytes(const ir_executable *e) {
  return base_round_up(e->work_bytes, BASE_ALIGN);
}

static void run_lane(void *lanes, int64_t number, int64_t worker) {
  lane *l = (lane *)lanes + number;
  l->executable->run(l->executable, l->in, l->out, l->work + worker * work_bytes(l->executable),
                     &l->error);
}

/* The user's routines may have state that two threads cannot share. */
static bool calls_user(const ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int r = 0; r < op->region_count; r++)
      if (calls_user(op->regions[r])) return true;
    if (op->code == IR_CUSTOM_CALL && !ir_is_fault(op) && !ir_is_lapack(op) &&
        !strstr(op->custom->target, "sparse_") && strcmp(op->custom->target, "rg_print") != 0)
      return true;
  }
  return false;
}

/* Returns false if the lanes must take turns. */
static bool run_on_threads(trace_fn *f, trace_arrays outs) {
  const int64_t count = outs.at[0]->shape[0];
  if (trace_here.recorder || trace_here.tapes || trace_backend() != COMPILE_CPU ||
      base_min(count, rt_threads()) < 2)
    return false;
  trace_array *number = trace_array_new(BASE_I64, &IR_NO_DIMS);
  trace_copy_in(number, &(int64_t){0});
  trace_arrays operands;
  trace_program *program = trace_specialise(f, (trace_arrays){1, &number}, &operands);
  if (program->writes || program->shares || program->sizes ||
      calls_user(program->code->func->body) || trace_runs_on_devices(program->code, operands))
    return false;
  trace_code *code = program->code;
  trace_compile(code);
  size_t bytes = 0;
  for (int i = 0; i < operands.count; i++) bytes += trace_bytes(operands.at[i]);
  const int64_t width =
      bytes > MOST_BYTES && count < rt_threads() ? 1 : base_min(count, rt_threads());
  char *work = trace_workspace(code, width * work_bytes(code->executable));
  lane *lanes = TRACE_SCRATCH(lane, count);
  for (int64_t k = 0; k < count; k++) {
    void **in = TRACE_SCRATCH(void *, operands.count + outs.count + 1);
    lanes[k] = (lane){code->executable, in, in + operands.count, work, .number = k};
    in[0] = &lanes[k].number;
    for (int i = 1; i < operands.count; i++) {
      if (!k) trace_require_contents(operands.at[i]);
      in[i] = k ? lanes[0].in[i] : (void *)trace_dense(operands.at[i]);
    }
    for (int i = 0; i < outs.count; i++)
      lanes[k].out[i] = trace_host_data(outs.at[i]) + k * (trace_bytes(outs.at[i]) / count);
    lanes[k].out[outs.count] = &lanes[k].fault;
  }
  if (width > 1) rt_parallel_for(run_lane, lanes, count, width);
  for (int64_t k = 0; width == 1 && k < count; k++) run_lane(lanes, k, 0);
  lane *failed = NULL;
  for (lane *l = lanes; l < lanes + count; l++) {
    if (failed) base_error_clear(&l->error);
    if (!failed && (l->error.status || l->fault)) failed = l;
  }
  if (failed && failed->error.status) base_rethrow(&failed->error);
  if (failed) trace_throw_fault(program, (trace_arrays){0}, failed->fault);
  return true;
}

static rg_list take_turns(const void *f, rg_list outs) {
  RG_FOR (k, 0, rg_dim(rg_get(outs, 0), 0)) {
    rg_list found = rg_call(*(const rg_fn *)f, k);
    for (int i = 0; i < rg_count(outs); i++) rg_assign(rg_at(rg_get(outs, i), k), rg_get(found, i));
  }
  return rg_list_from(NULL, 0);
}

void solver_run_lanes(rg_fn f, rg_list outs) {
  const trace_arrays arrays = trace_splice(TRACE_ARGS(outs), false);
  if (!run_on_threads(trace_fn_arg(RG_A_(f)), arrays)) {
    const rg_fn loop = solver_closure(take_turns, &f);
    trace_fn_call(trace_fn_arg(RG_A_(loop)), arrays);
  }
}
