/* Makes tasks, and finds out how each one uses memory.
 *
 * The schedule must know what a task reads, and the back end along which axes that is contiguous.
 * Those depend on every slice, pad and transpose that is computed inside the task. To keep no
 * second set of rules for them, we run the code generator itself (eval.h) as a dry run: at a point
 * whose coordinates are unknown counters, and with a probe that is told of each load and test.
 *
 * For y = pad(x[:, 1:] - b, one column on the left), with x of 100 x 75 and b a row of 74:
 *
 *   the domain    i < 100, j < 75
 *   a test        j - 1 < 0       so axis 1 has a cut at 1, after which the test always fails
 *   a load        x[75 i + j]     pointwise: point (i, j) reads element (i, j)
 *   a load        b[j - 1]        not by rows, since every row of y reads all of it
 *   the store     y[75 i + j]
 *
 * All three have a stride of 1 along j, so j is `streamed`, and suits vectors. The axes cannot
 * merge into one loop of 7500, because of b and of the test. */
#include "fuse/task.h"

#include "fuse/dry_run.h"

/* An update of most of an array is one pass as a select, whatever its update reads. */
static bool updates_in_place(const fuse_machine *machine, const ir_op *op) {
  bool fixed = true;
  for (int i = 2; i < op->in_count; i++) fixed &= ir_defined_by(op->in[i], IR_CONSTANT) != NULL;
  return !fuse_is_tiny(machine, op->in[0]) &&
         !(fixed && 2 * ir_count(op->in[1]) > ir_count(op->in[0]));
}

bool fuse_is_task(const fuse_machine *machine, const ir_op *op) {
  if (op->code == IR_DYNAMIC_UPDATE_SLICE) return updates_in_place(machine, op);
  if (fuse_is_reduction(op)) return !fuse_can_compute(machine, op) && !machine->has_routine(op);
  return op->code == IR_SCATTER;
}

/* Domains */

static void add_axis(fuse_domain *domain, int64_t size, int64_t coordinate, bool reduced) {
  if (size == 1 || ir_dims_find(&domain->coordinates, coordinate) >= 0) return;
  if (reduced) domain->reduced |= fuse_axis_bit(domain->sizes.len);
  ir_dims_push(&domain->sizes, size);
  ir_dims_push(&domain->coordinates, coordinate);
}

static void add_operand_axes(fuse_domain *domain, const ir_op *op, int operand) {
  ir_dims coordinates = fuse_operand_coordinates(op, operand);
  for (int axis = 0; axis < coordinates.len; axis++)
    add_axis(domain, ir_dim(op->in[operand], axis), coordinates.at[axis],
             coordinates.at[axis] >= ir_rank(op->out[0]));
}

/* In the order of the largest operand's memory. */
static fuse_domain reduction_domain(const ir_op *op) {
  fuse_domain domain = {0};
  int rank = ir_rank(op->out[0]), scanned = ir_scan_axis(op);
  if (op->code == IR_REDUCE_WINDOW) {
    for (int axis = 0; axis < rank; axis++)
      add_axis(&domain, ir_dim(op->out[0], axis), axis, axis == scanned);
    for (int axis = 0; scanned < 0 && axis < rank; axis++)
      add_axis(&domain, op->window->size.at[axis], rank + axis, true);
    if (scanned < 0) domain.sliding = domain.reduced;
  } else if (op->code == IR_REDUCE) {
    add_operand_axes(&domain, op, 0);
  } else if (op->code == IR_CONVOLUTION) {
    ir_dims summed = fuse_reduced_sizes(op), sizes = ir_dims_concat(ir_shape(op->out[0]), &summed);
    for (int axis = 0; axis < sizes.len; axis++)
      add_axis(&domain, sizes.at[axis], axis, axis >= rank);
  } else {
    int larger = ir_count(op->in[1]) > ir_count(op->in[0]);
    add_operand_axes(&domain, op, larger);
    add_operand_axes(&domain, op, !larger);
  }
  return domain;
}

static fuse_domain domain_of(const fuse_task *task) {
  const ir_op *op = task->op;
  if (task->kind == FUSE_REDUCE || task->kind == FUSE_SCAN) return reduction_domain(op);
  const ir_value *visited = task->kind == FUSE_MAP      ? task->out[0]
                            : task->kind == FUSE_UPDATE ? op->in[1]
                                                        : op->in[op->in_count - 1];
  fuse_domain domain = {0};
  for (int axis = 0; axis < ir_rank(visited); axis++)
    add_axis(&domain, ir_dim(visited, axis), axis,
             task->kind == FUSE_SCATTER && ir_dims_find(&op->gather->window_axes, axis) < 0);
  return domain;
}

int fuse_row_axes(const fuse_domain *domain, int64_t rows) {
  int64_t product = 1;
  for (int axis = 0; axis < domain->sizes.len; axis++)
    if ((product *= domain->sizes.at[axis]) == rows) return axis + 1;
  return 0;
}

/* The dry run */

/* The instructions for one lane of an access that is not contiguous, by count and not by
 * measurement: a load and an insert; or an extract, an address and a store. */
enum { READ_WEIGHT = 2, WRITE_WEIGHT = 3 };

typedef struct {
  fuse_probe probe; /* first, so that the callbacks can get from it to the rest */
  const fuse_plan *plan;
  fuse_task *task;
  const kir_index *counters[BASE_MAX_RANK];
  const kir_index *written; /* an update's position in its target */
  uint64_t guarded;         /* the axes that are tested, and so may be clamped */
} dry_run;

static void note_strides(dry_run *run, const ir_value *value, const kir_index *position,
                         int weight) {
  fuse_task *task = run->task;
  const ir_dims *sizes = &task->domain.sizes;
  int64_t strides[BASE_MAX_RANK + 1] = {0};
  uint64_t varying = 0;
  uint64_t irregular = fuse_strides_of(position, strides, &varying);
  run->probe.tangled |= irregular;
  task->phased |= irregular & ~varying;
  const bool writes = weight != READ_WEIGHT;
  fuse_crossing crossing = {-1, 0, weight, base_dtype_bytes(ir_dtype(value)), writes};
  for (int axis = 0; axis < sizes->len; axis++) {
    int64_t stride = strides[axis];
    if (axis + 1 < sizes->len && stride != strides[axis + 1] * sizes->at[axis + 1])
      task->unmergeable |= fuse_axis_bit(axis);
    if (varying & fuse_axis_bit(axis) || stride < -1 || stride > 2 - writes) {
      task->scattered[axis] += weight;
      crossing.strided |= fuse_axis_bit(axis) & ~irregular;
    } else if (stride) {
      task->streamed |= fuse_axis_bit(axis);
    }
    if (stride == 1 && !(irregular & fuse_axis_bit(axis))) crossing.axis = axis;
  }
  if (weight && crossing.strided && crossing.axis >= 0)
    BASE_PUSH(run->plan->arena, &task->crossings, crossing);
}

static fuse_span span_of(fuse_eval *e, const ir_value *value, const kir_index *position) {
  dry_run *run = (dry_run *)e->probe;
  int64_t strides[BASE_MAX_RANK + 1] = {0};
  fuse_strides_of(position, strides, &(uint64_t){0});
  if (strides[0]) position = kir_index_add(&e->x, position, run->counters[0], -strides[0]);
  const int64_t count = base_max(ir_count(value), 1);
  const int64_t turns = base_floor_div(position->low / 2 + position->high / 2 + count / 2, count);
  return (fuse_span){strides[0], position->low - turns * count, position->high - turns * count};
}

static fuse_span join_spans(fuse_span a, fuse_span b) {
  return (fuse_span){a.stride == b.stride ? a.stride : -1, base_min(a.low, b.low),
                     base_max(a.high, b.high)};
}

static fuse_access classify(fuse_eval *e, const ir_value *value, const kir_index *position) {
  dry_run *run = (dry_run *)e->probe;
  const ir_dims *sizes = &run->task->domain.sizes;
  fuse_access access = {value, 0, sizes->len == 0 && ir_count(value) == 1, position->low,
                        span_of(e, value, position)};
  int64_t row_size = ir_count(value);
  for (int axis = 0; axis < sizes->len && row_size % sizes->at[axis] == 0; axis++) {
    row_size /= sizes->at[axis];
    position = kir_index_add(&e->x, position, run->counters[axis], -row_size);
    if (position->low < 0 || position->high >= row_size) continue;
    access.by_rows |= fuse_axis_bit(axis + 1);
    access.pointwise = axis + 1 == sizes->len && row_size == 1;
  }
  return access;
}

static void note_read(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  dry_run *run = (dry_run *)e->probe;
  const kir_index *position = fuse_position(e, value, point);
  note_strides(run, value, position, READ_WEIGHT);
  if (run->written && value == fuse_storage(run->plan, run->task->op->in[0])) {
    const kir_index *gap = kir_index_add(&e->x, position, run->written, -1);
    if (gap->low == 0 && gap->high == 0) {
      run->task->in_place = true; /* and the read is part of the update */
      return;
    }
  }
  fuse_access access = classify(e, value, position);
  for (int i = 0; i < run->task->reads.len; i++) {
    fuse_access *known = &run->task->reads.at[i];
    if (known->value != value) continue;
    known->by_rows &= access.by_rows;
    known->pointwise &= access.pointwise;
    known->start = base_min(known->start, access.start);
    known->span = join_spans(known->span, access.span);
    return;
  }
  BASE_PUSH(run->plan->arena, &run->task->reads, access);
}

static void note_write(fuse_eval *e, const fuse_point *point) {
  dry_run *run = (dry_run *)e->probe;
  const ir_value *value = run->task->out[0];
  const kir_index *position = fuse_position(e, value, point);
  note_strides(run, value, position, run->task->kind == FUSE_REDUCE ? 0 : WRITE_WEIGHT);
  run->task->write = classify(e, value, position);
  if (run->written) run->task->write.span = span_of(e, value, run->written);
  run->probe.cost++;
}

/* Cuts each axis where the test's answer becomes certain, whatever the other terms are. */
static void note_test(fuse_eval *e, const kir_index *index, int64_t bound, bool major) {
  dry_run *run = (dry_run *)e->probe;
  run->guarded |= kir_index_depends(index);
  for (const kir_term *t = index->terms; t < index->terms + index->term_count; t++) {
    if (!t->atom->is_counter) continue;
    int axis = __builtin_ctzll(t->atom->depends);
    const kir_index *rest = kir_index_add(&e->x, index, run->counters[axis], -t->factor);
    for (int side = 0; side < 2; side++) {
      int64_t gap = bound - (side ? rest->high : rest->low);
      int64_t at =
          t->factor > 0 ? -base_floor_div(-gap, t->factor) : base_floor_div(-gap, -t->factor) + 1;
      if (at > 0 && at < run->task->domain.sizes.at[axis])
        BASE_PUSH(run->plan->arena, &run->task->cuts, (fuse_cut){axis, at, major});
    }
  }
}

static void note_window(fuse_eval *e, const ir_op *update, const fuse_point *point) {
  fuse_point target = fuse_update_corner(e, update);
  if (ir_is_complex(update->in[0])) return;
  for (int axis = 0; axis < ir_rank(update->in[0]); axis++)
    target.at[axis] = kir_index_add(&e->x, target.at[axis], point->at[axis], 1);
  ((dry_run *)e->probe)->written = fuse_position(e, update->in[0], &target);
}

static void run_body(fuse_eval *e, const fuse_task *task, fuse_point point) {
  const ir_op *op = task->op;
  kir_value **totals = BASE_NEW(e->k->arena, kir_value *, op->out_count), *inside;
  int parts = base_is(ir_dtype(task->out[0]), BASE_KIND_COMPLEX) ? 2 : 1;
  switch (task->kind) {
  case FUSE_MAP:
    for (point.part = 0; point.part < parts; point.part++) fuse_compute(e, task->out[0], &point);
    break;
  case FUSE_UPDATE:
    note_window(e, op, &point);
    for (point.part = 0; point.part < parts; point.part++) fuse_read(e, op->in[1], &point);
    break;
  case FUSE_REDUCE:
  case FUSE_SCAN:
    fuse_reduction_start(e, op, totals);
    (task->kind == FUSE_SCAN ? fuse_scan_step : fuse_reduction_step)(e, op, &point, totals);
    break;
  case FUSE_SCATTER:
    for (int i = 0; i < op->out_count; i++)
      totals[i] = fuse_read(e, op->in[op->out_count + 1 + i], &point);
    fuse_reduction_combine(e, op, totals, totals);
    point = fuse_scatter_target(e, op, &point, &inside);
    break;
  }
  note_write(e, &point);
}

/* Rows run in any order, and on any thread. So they may be reduced only if the terms may come in
 * any order, and if every row adds to the same elements. */
static uint64_t splits_that_keep_the_order(const fuse_task *task) {
  uint64_t splits = 0;
  for (int axes = 1; axes <= task->domain.sizes.len; axes++) {
    uint64_t reduced = task->domain.reduced & fuse_axes_below(axes);
    if (!reduced || (reduced == fuse_axes_below(axes) && !task->ordered))
      splits |= fuse_axis_bit(axes);
  }
  return splits;
}

/* A tile gains by sharing factors between its points. So rows may part only products that share
 * none, as the channels of a depthwise convolution do, or whole images. */
static uint64_t splits_between_products(const fuse_task *task) {
  const ir_op *op = task->op;
  uint64_t splits = 0;
  for (int axis = 0; axis < task->domain.sizes.len && !(task->domain.reduced >> axis & 1); axis++) {
    int64_t along = task->domain.coordinates.at[axis];
    bool is_image = op->code == IR_CONVOLUTION && along == op->conv->out.batch;
    bool is_apart = fuse_factor_varies(op, 0, along) && fuse_factor_varies(op, 1, along);
    if ((!is_image && !is_apart) || !task->scattered[axis]) break;
    splits |= fuse_axis_bit(axis + 1);
  }
  return splits;
}

/* Where x[i + w] is tested against a border, cutting i clears the interior of the test, and cutting
 * w clears nothing. So vectors belong along i: along w their loads count as scattered, and no row
 * may start at w, since it would have no other axis. */
static void keep_vectors_off_sliding_axes(fuse_task *task, uint64_t tested) {
  for (int axis = 0; axis < task->domain.sizes.len; axis++)
    if (task->domain.sliding & tested & fuse_axis_bit(axis)) task->scattered[axis] += READ_WEIGHT;
  task->row_splits &= ~task->domain.sliding;
}

static void survey(const fuse_plan *plan, fuse_task *task) {
  base_arena *arena = base_temp_open();
  dry_run run = {{note_read, .test = note_test}, plan, .task = task};
  fuse_eval e = fuse_dry_run(arena, plan, &run.probe);
  fuse_point point = fuse_origin(&e);
  const fuse_domain *domain = &task->domain;
  for (int axis = 0; axis < domain->sizes.len; axis++)
    point.at[domain->coordinates.at[axis]] = run.counters[axis] =
        fuse_new_counter(&e, axis, domain->sizes.at[axis]);
  run_body(&e, task, point);
  base_temp_close(arena);

  task->cost = run.probe.cost;
  task->wide_cost = run.probe.wide_cost;
  task->tangled = run.probe.tangled;
  task->operations = task->is_tiled ? 2 : run.probe.operations; /* tiles share the rest */
  task->unmergeable |= run.probe.tangled | run.probe.tangled >> 1;
  task->unmergeable |= domain->reduced ^ domain->reduced >> 1;
  task->row_splits =
      task->is_tiled ? splits_between_products(task) : splits_that_keep_the_order(task);
  keep_vectors_off_sliding_axes(task, run.guarded);
  /* A clamped index may reach into another row. */
  for (int i = 0; run.guarded && i < task->reads.len; i++)
    task->reads.at[i].by_rows &= fuse_axes_below(__builtin_ctzll(run.guarded) + 1);
}

static fuse_task_kind kind_of(const fuse_machine *machine, const ir_op *op) {
  if (!fuse_is_task(machine, op)) return FUSE_MAP;
  if (fuse_is_reduction(op)) return ir_scan_axis(op) < 0 ? FUSE_REDUCE : FUSE_SCAN;
  return op->code == IR_SCATTER ? FUSE_SCATTER : FUSE_UPDATE;
}

fuse_task *fuse_task_new(const fuse_plan *plan, const ir_op *op, ir_value *const *value) {
  fuse_task *task = BASE_NEW(plan->arena, fuse_task, 1);
  task->kind = kind_of(plan->machine, op);
  task->op = op;
  task->out = value;
  task->out_count = task->kind == FUSE_MAP ? 1 : op->out_count;
  task->domain = domain_of(task);
  task->is_tiled = task->kind == FUSE_REDUCE && plan->machine->is_tiled(op);
  task->ordered = task->kind == FUSE_SCAN || task->kind == FUSE_SCATTER || task->is_tiled ||
                  (task->kind == FUSE_REDUCE && fuse_reduction_opcode(op) == IR_OPCODE_COUNT);
  survey(plan, task);
  return task;
}
