/* What a profile says of a step: its ops, its kind, its shapes, and the bytes that it moves. */
#include "fuse/describe.h"

#include "fuse/eval.h"
#include "ir/lapack.h"
#include "ir/toolkit/counter.h"

typedef struct {
  fuse_description *whole;
  const fuse_plan *plan;
  base_map seen;
  base_text shapes;
} description;

static void add_op(description *d, const ir_op *op, double work) {
  BASE_PUSH(d->plan->arena, &d->whole->ops, profile_op_of(d->whole->profile, op, work));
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
  d->whole->row.bytes += base_min(ir_count(value), points) * base_dtype_bytes(ir_dtype(value));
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

static bool is_only_overwritten(const fuse_kernel *kernel, const ir_value *value) {
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    if (fuse_task_overwrites(task) && task->op->in[0] == value && !task->in_place) return true;
  }
  return false;
}

/* A kernel is known by the task that has the most work. */
static void describe_kernel(description *d, const fuse_step *step, profile_row *row) {
  const fuse_kernel *kernel = step->kernel;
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
  for (int i = 0; i < step->reads.len; i++)
    if (!is_only_overwritten(kernel, step->reads.at[i]))
      add_bytes(d, step->reads.at[i], most_points);
  for (int i = 0; i < step->writes.len; i++)
    if (fuse_about(d->plan, step->writes.at[i])->leaves_kernel)
      add_bytes(d, step->writes.at[i], most_points);
  row->kind = heaviest->kind == FUSE_MAP ? "elementwise" : kind_of_op(heaviest->op);
  if (heaviest->kind == FUSE_MAP)
    base_text_put(&d->shapes, ir_type_str(d->plan->arena, heaviest->out[0]->type));
  else
    add_signature(d, heaviest->op);
}

static void describe_call(description *d, const ir_op *op, profile_row *row) {
  add_op(d, op, 1);
  row->kind = kind_of_op(op);
  if (ir_is_control(op)) return;
  add_signature(d, op);
  for (int i = 0; i < op->in_count; i++) add_bytes(d, op->in[i], INT64_MAX);
  for (int i = 0; i < op->out_count; i++) add_bytes(d, op->out[i], INT64_MAX);
}

void fuse_describe_step(fuse_description *whole, const fuse_step *step) {
  base_arena *arena = whole->plan->arena;
  description d = {whole, whole->plan, .seen.arena = arena, .shapes.arena = arena};
  if (step->kernel)
    describe_kernel(&d, step, &whole->row);
  else
    describe_call(&d, step->op, &whole->row);
  whole->row.shapes = d.shapes.at;
}

void fuse_describe_trips(fuse_description *d, const fuse_step *loop) {
  const fuse_sequence *body = &loop->regions[1];
  const profile_row before = d->row;
  for (int i = 0; i < body->steps.len; i++)
    if (fuse_has_function(body->steps.at[i])) fuse_describe_step(d, body->steps.at[i]);
  const int64_t trips = base_max(ir_trip_count(loop->op), 0);
  d->row.bytes = before.bytes + (d->row.bytes - before.bytes) * trips;
  d->row.operations = before.operations + (d->row.operations - before.operations) * trips;
}

int fuse_add_row(fuse_description *d, const char *name) {
  d->row.name = name;
  d->row.ops = d->ops.at;
  d->row.op_count = d->ops.len;
  return profile_add(d->profile, d->row);
}
