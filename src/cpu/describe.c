/* A step's row in a profile. */
#include "cpu/driver.h"

#include "ir/lapack.h"
#include "ir/toolkit/counter.h"

#include <inttypes.h>

typedef struct {
  profile_log *profile;
  const fuse_plan *plan;
  BASE_LIST(profile_op) ops;
  base_map seen;
  base_text shapes;
  int64_t bytes;
} description;

static void add_op(description *d, const ir_op *op, double work) {
  BASE_PUSH(d->plan->arena, &d->ops, profile_op_of(d->profile, op, work));
}

/* The op, and those that are computed inside it. */
static void add_fused_ops(description *d, const ir_op *op, int64_t points) {
  if (base_map_get(&d->seen, op) || op->code == IR_CONSTANT) return;
  base_map_set(&d->seen, op, d);
  const bool computes = ir_has_trait(op, IR_ELEMENTWISE);
  add_op(d, op, (double)points * (computes ? fuse_element_cost(op) : fuse_is_view(op) ? 0.1 : 1));
  for (int i = 0; i < op->in_count; i++)
    if (!fuse_about(d->plan, op->in[i])->stored) add_fused_ops(d, op->in[i]->op, points);
}

/* A kernel touches no more of an array than its own points. */
static void add_bytes(description *d, const ir_value *value, int64_t points) {
  if (base_map_get(&d->seen, value)) return;
  base_map_set(&d->seen, value, d);
  d->bytes += base_min(ir_count(value), points) * base_dtype_bytes(ir_dtype(value));
}

/* As in "f32[8,3] f32[3] -> f32[8]". */
static void add_signature(description *d, const ir_op *op) {
  enum { MOST_SHOWN = 2 };
  for (int i = 0; i < base_min(op->in_count, MOST_SHOWN); i++)
    base_text_format(&d->shapes, "%s ", ir_type_str(d->plan->arena, op->in[i]->type));
  if (op->out_count)
    base_text_format(&d->shapes, "-> %s", ir_type_str(d->plan->arena, op->out[0]->type));
}

static const char *kind_of_op(const ir_op *op) {
  switch (op->code) {
  case IR_DOT_GENERAL: return "product";
  case IR_CONVOLUTION: return "convolution";
  case IR_FFT: return "fft";
  case IR_SORT:
  case IR_TOP_K: return "sort";
  case IR_REDUCE: return "reduction";
  case IR_REDUCE_WINDOW: return ir_scan_axis(op) < 0 ? "window" : "scan";
  case IR_SCATTER: return "scatter";
  case IR_DYNAMIC_UPDATE_SLICE: return "update";
  case IR_WHILE: return "scalar loop";
  case IR_CHOLESKY:
  case IR_TRIANGULAR_SOLVE: return "factorisation";
  case IR_CUSTOM_CALL: return ir_is_lapack(op) ? "factorisation" : "custom call";
  default: return "routine";
  }
}

/* A kernel is known by the task that has the most work. */
static void describe_kernel(description *d, const fuse_kernel *kernel, const cpu_call *call,
                            profile_row *row) {
  const fuse_task *heaviest = kernel->tasks.at[0];
  int64_t most_points = 0;
  double most_work = 0;
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    const int64_t points = ir_dims_product(&task->domain.sizes);
    if ((double)points * task->cost > most_work)
      most_work = (double)points * task->cost, heaviest = task;
    most_points = base_max(most_points, points);
    row->operations += task->operations * points;
    add_fused_ops(d, task->op, points);
  }
  for (int i = 0; i < call->arguments.len; i++)
    add_bytes(d, call->arguments.at[i].value, most_points);
  row->name = call->body;
  row->kind = heaviest->kind == FUSE_MAP ? "elementwise" : kind_of_op(heaviest->op);
  if (heaviest->kind == FUSE_MAP)
    base_text_put(&d->shapes, ir_type_str(d->plan->arena, heaviest->out[0]->type));
  else
    add_signature(d, heaviest->op);
}

static void describe_call(description *d, const fuse_step *step, const cpu_call *call,
                          profile_row *row) {
  const ir_op *op = step->op;
  add_op(d, op, 1);
  row->kind = kind_of_op(op);
  row->name = step->kind == FUSE_ROUTINE ? call->routine.symbol
              : step->kind == FUSE_HOST  ? op->custom->target
                                         : "loop";
  if (step->kind == FUSE_WHILE) return;
  row->operations = call->routine.flops;
  add_signature(d, op);
  for (int i = 0; i < op->in_count; i++) add_bytes(d, op->in[i], INT64_MAX);
  for (int i = 0; i < op->out_count; i++) add_bytes(d, op->out[i], INT64_MAX);
}

/* Its bytes are those that its kernels would move, were they not tiled. */
static void describe_waves(description *d, const cpu_plan *plan, const fuse_step *loop,
                           profile_row *row) {
  const fuse_sequence *body = &loop->regions[1];
  for (int i = 0; i < body->steps.len; i++) {
    const fuse_step *step = body->steps.at[i];
    d->seen = (base_map){.arena = d->plan->arena};
    d->shapes.len = 0;
    if (step->kernel) describe_kernel(d, step->kernel, &plan->calls[step->id], row);
  }
  const int64_t trips = base_max(ir_trip_count(loop->op), 0);
  d->bytes *= trips;
  row->operations *= trips;
  row->kind = "tiled loop";
}

int cpu_describe_step(profile_log *profile, const cpu_plan *plan, const fuse_step *step) {
  base_arena *arena = plan->fused.arena;
  description d = {profile, &plan->fused, .seen.arena = arena, .shapes.arena = arena};
  profile_row row = {0};
  if (step->kernel)
    describe_kernel(&d, step->kernel, &plan->calls[step->id], &row);
  else if (plan->loops[step->id].wave_depth)
    describe_waves(&d, plan, step, &row);
  else
    describe_call(&d, step, &plan->calls[step->id], &row);
  row.shapes = d.shapes.at;
  row.ops = d.ops.at;
  row.op_count = d.ops.len;
  row.bytes = d.bytes;
  return profile_add(profile, row);
}

int cpu_describe_copy(profile_log *profile, const ir_op *cause, int64_t bytes) {
  profile_op op = cause ? profile_op_of(profile, cause, 1) : (profile_op){0};
  const char *size = base_arena_format(profile->arena, "%" PRId64 " bytes", bytes);
  return profile_add(profile,
                     (profile_row){"memcpy", "copy", size, &op, cause != NULL, .bytes = 2 * bytes});
}
