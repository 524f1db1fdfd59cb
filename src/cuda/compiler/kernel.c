/* Builds what every kernel has: the thread's place in the layout, its points, and its memory. */
#include "cuda/compiler/kernel.h"

#include "cuda/compiler/machine.h"
#include "cuda/ptx/thread.h"

/* Loops */

const kir_index *cuda_open_loop(cuda_kernel_builder *b, cuda_loop *loop, kir_value *first,
                                int64_t most) {
  kir *k = b->e.k;
  loop->most = most;
  loop->variables = BASE_NEW(k->arena, kir_value *, loop->carried_count);
  kir_loop_open(k);
  loop->counter =
      kir_loop_variable(k, first ? first : kir_int(k, most < INT32_MAX ? KIR_I32 : KIR_I64, 0));
  for (int i = 0; i < loop->carried_count; i++)
    if (loop->carried[i])
      loop->carried[i] = loop->variables[i] = kir_loop_variable(k, loop->carried[i]);
  return kir_index_atom(&b->e.x, (kir_atom){loop->counter, 0, .high = most - 1});
}

void cuda_leave_loop_unless(cuda_kernel_builder *b, cuda_loop *loop, kir_value *test) {
  kir_loop_exit_unless(b->e.k, test);
  loop->has_exit = true;
}

void cuda_close_loop(cuda_kernel_builder *b, cuda_loop *loop, kir_value *goes_on) {
  kir *k = b->e.k;
  const kir_type type = loop->counter->type;
  kir_value *next = kir_add(k, loop->counter, kir_int(k, type, 1));
  kir_loop_next(k, loop->counter, next);
  for (int i = 0; i < loop->carried_count; i++)
    if (loop->variables[i]) kir_loop_next(k, loop->variables[i], loop->carried[i]);
  if (!loop->has_exit)
    kir_loop_exit_unless(k, goes_on ? goes_on
                                    : kir_binary(k, KIR_LT, next, kir_int(k, type, loop->most)));
  kir_loop_close(k);
  loop->counter = kir_after_loop(k, loop->counter);
  for (int i = 0; i < loop->carried_count; i++) {
    kir_value *variable = loop->variables[i];
    loop->carried[i] =
        variable ? kir_after_loop(k, loop->has_exit ? variable : variable->in[1]) : NULL;
  }
}

/* Points */

void cuda_spread(cuda_kernel_builder *b, const fuse_domain *domain, const ir_dims *axes,
                 const kir_index *position, fuse_point *point) {
  const ir_dims sizes = ir_dims_pick(&domain->sizes, axes);
  const kir_index *at[BASE_MAX_RANK];
  kir_index_unflatten(&b->e.x, sizes.len, sizes.at, position, at);
  for (int i = 0; i < axes->len; i++) point->at[domain->coordinates.at[axes->at[i]]] = at[i];
}

/* The fast axis counts last. */
static ir_dims in_order(const cuda_kernel_builder *b, const fuse_domain *domain, uint64_t axes) {
  const int fast = b->layout.fast_axis;
  ir_dims order = IR_NO_DIMS;
  for (int axis = 0; axis < domain->sizes.len; axis++)
    if (axes & fuse_axis_bit(axis) && axis != fast) ir_dims_push(&order, axis);
  if (fast >= 0 && axes & fuse_axis_bit(fast)) ir_dims_push(&order, fast);
  return order;
}

fuse_point cuda_point_at(cuda_kernel_builder *b, const fuse_task *task, const kir_index *position) {
  const uint64_t axes = cuda_axes_along(task, &b->layout);
  const ir_dims across = in_order(b, &task->domain, ~axes),
                along = in_order(b, &task->domain, axes);
  fuse_point point = fuse_origin(&b->e);
  cuda_spread(b, &task->domain, &across, b->line, &point);
  if (position) cuda_spread(b, &task->domain, &along, position, &point);
  return point;
}

/* Memory */

/* The dry run has proved that what it did not see is selected away. */
static bool locate(fuse_eval *e, const ir_value *value, fuse_place *place) {
  const cuda_kernel_builder *b = e->context;
  if (!fuse_is_loaded(b->driver->plan, value)) return false;
  if (!fuse_is_read_by(b->step, value)) return true;
  if (cuda_is_tiny(value))
    place->registers = base_map_get(&b->driver->registers, value);
  else
    *place = (fuse_place){.address = fuse_value_address(b->driver, value), .steady = b->steady};
  return true;
}

kir_value *cuda_result_address(cuda_kernel_builder *b, const ir_value *value) {
  const fuse_task *task = fuse_about(b->driver->plan, value)->task;
  if (cuda_is_tiny(value)) return base_map_get(&b->tiny_results, value);
  return task->kind == FUSE_UPDATE ? fuse_window_address(b->driver, task->op)
                                   : fuse_value_address(b->driver, value);
}

void cuda_store_results(cuda_kernel_builder *b, const fuse_task *task, const fuse_point *point,
                        kir_value *const *elements) {
  for (int i = 0; i < task->out_count; i++) {
    kir_value *array = cuda_result_address(b, task->out[i]);
    const kir_index *position = fuse_position(&b->e, task->out[i], point);
    if (array && ir_is_complex(task->out[i]))
      kir_index_store_parts(&b->e.x, array, position, elements[0], elements[1]);
    else if (array)
      kir_index_store(&b->e.x, array, position, elements[i]);
  }
}

kir_value *cuda_partials_address(cuda_kernel_builder *b, const ir_value *value) {
  return kir_beyond(b->e.k, fuse_buffer_address(b->driver, b->step->memory->scratch),
                    cuda_partials_offset(b->step->kernel, &b->first, value));
}

static void store_partials(cuda_kernel_builder *b, const fuse_task *task, const kir_index *line,
                           kir_value *const *totals) {
  const kir_index *position = kir_index_add(&b->e.x, line, b->chunk, b->layout.lines);
  for (int i = 0; i < task->out_count; i++)
    kir_index_store(&b->e.x, cuda_partials_address(b, task->out[i]), position, totals[i]);
}

void cuda_store_totals_at(cuda_kernel_builder *b, const fuse_task *task, const fuse_point *point,
                          kir_value *const *totals) {
  if (b->layout.chunks == 1) {
    cuda_store_results(b, task, point, totals);
    return;
  }
  const ir_dims across = in_order(b, &task->domain, ~b->layout.along);
  const ir_dims sizes = ir_dims_pick(&task->domain.sizes, &across);
  const kir_index *at[BASE_MAX_RANK];
  for (int i = 0; i < across.len; i++) at[i] = point->at[task->domain.coordinates.at[across.at[i]]];
  store_partials(b, task, kir_index_flatten(&b->e.x, sizes.len, sizes.at, at), totals);
}

void cuda_store_totals(cuda_kernel_builder *b, const fuse_task *task, kir_value *const *totals) {
  kir *k = b->e.k;
  kir_value *is_first = kir_index_below(&b->e.x, b->member, 1);
  kir_value *branch = kir_if(k, kir_binary(k, KIR_AND, b->has_line, is_first), KIR_EITHER);
  if (b->layout.chunks == 1) {
    const fuse_point point = cuda_point_at(b, task, NULL);
    cuda_store_results(b, task, &point, totals);
  } else {
    store_partials(b, task, b->line, totals);
  }
  kir_end_if(k, branch);
}

/* The thread's place */

const kir_index *cuda_digit_of_thread(cuda_kernel_builder *b, int divisor, int count) {
  kir *k = b->e.k;
  kir_value *digit =
      kir_binary(k, KIR_SHR, cuda_thread_number(k), kir_int(k, KIR_I32, __builtin_ctz(divisor)));
  if (divisor * count < b->layout.threads)
    digit = kir_binary(k, KIR_AND, digit, kir_int(k, KIR_I32, count - 1));
  return kir_index_atom(&b->e.x, (kir_atom){digit, 0, .high = count - 1});
}

/* A team with no line still joins in exchanges. An ordered one repeats the last line's loads. */
static void find_place(cuda_kernel_builder *b, const kir_index *block) {
  kir_indexer *x = &b->e.x;
  const cuda_layout *l = &b->layout;
  const int per_block = l->threads / l->team;
  const int64_t lines = l->lines / l->lanes_across, teams = lines * l->chunks;
  b->member = cuda_digit_of_thread(b, l->apart, l->team);
  b->place = cuda_digit_of_thread(b, l->apart == 1 ? l->team : 1, per_block);
  const kir_index *team = kir_index_add(x, b->place, block, per_block), *line;
  b->has_line = kir_index_below(x, team, teams);
  team = (l->style == CUDA_ORDERED ? kir_index_clamp : kir_index_assume)(x, team, 0, teams - 1);
  if (teams == 1) team = kir_index_constant(x, 0);
  b->chunk = kir_index_divide(x, team, lines, &line);
  b->line = kir_index_add(x, kir_index_lane(x, l->lanes_across), line, l->lanes_across);
}

void cuda_build_kernel(cuda_kernel_builder *b) {
  kir *k = b->driver->k;
  const fuse_kernel *kernel = b->step->kernel;
  const bool is_second = b->pass == CUDA_SECOND_PASS;
  b->e = fuse_eval_new(k, &cuda_fuse_machine, locate, b);
  b->layout = b->first = cuda_lay_out(b->plan, kernel, is_second ? 0 : b->block);
  if (is_second && kernel->tasks.at[0]->kind != FUSE_SCAN)
    b->layout = cuda_lay_out_finish(b->plan, &b->first, b->block);

  /* No load of this scope is taken for that of a later kernel, which may follow a write. */
  kir_value *scope = kir_if(k, kir_int(k, KIR_BOOL, true), KIR_EITHER);
  b->steady = k->scope;
  const bool takes_turns = b->block && b->layout.blocks > 1;
  cuda_loop turns = {0};
  const kir_index *block = takes_turns
                               ? cuda_open_loop(b, &turns, NULL, b->layout.blocks)
                               : kir_index_atom(&b->e.x, (kir_atom){cuda_block_number(k), 0,
                                                                    .high = b->layout.blocks - 1});
  if (b->layout.style == CUDA_TILED) {
    cuda_build_tiles(b, block);
  } else {
    find_place(b, block);
    (b->layout.style == CUDA_ORDERED ? cuda_build_ordered : cuda_build_stages)(b);
  }
  if (takes_turns && cuda_team_spans_warps(&b->layout)) cuda_barrier(k);
  if (takes_turns) cuda_close_loop(b, &turns, NULL);
  kir_end_if(k, scope);
}
