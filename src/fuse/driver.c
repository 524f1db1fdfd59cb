/* What the drivers of all back ends share: tiny values as scalars in registers, and the program's
 * loops and branches as those of the kernel IR.
 *
 * A loop carries the registers of its tiny values, and the pointers that buffers.c has chosen for
 * the others. For ten trips of u = stencil(u), starting from x:
 *
 *   i = 0;  now = x;  spare = work + 0;  second_spare = result
 *   while i < 10:
 *     the back end's code for the kernel, from now to spare
 *     i, now, spare, second_spare = i + 1, spare, second_spare, spare */
#include "fuse/driver.h"

/* Places */

kir_value *fuse_buffer_address(fuse_driver *d, const fuse_buffer *buffer) {
  kir_value *pointer = base_map_get(&d->pointers, buffer);
  return pointer ? pointer : d->address_of(d, buffer);
}

kir_value *fuse_value_address(fuse_driver *d, const ir_value *value) {
  const fuse_buffer *buffer = fuse_about(d->plan, fuse_storage(d->plan, value))->buffer;
  return buffer ? fuse_buffer_address(d, buffer) : NULL;
}

static bool locate(fuse_eval *e, const ir_value *value, fuse_place *place) {
  fuse_driver *d = e->context;
  if (!fuse_is_loaded(d->plan, value)) return false;
  if (fuse_is_tiny(d->plan->machine, value))
    place->registers = base_map_get(&d->registers, value);
  else
    place->address = fuse_value_address(d, value);
  return true;
}

void fuse_driver_start(fuse_driver *d, kir *k, const fuse_plan *plan) {
  d->e = fuse_eval_new(k, plan->machine, locate, d);
  d->k = k;
  d->plan = plan;
  d->registers = d->pointers = (base_map){.arena = k->arena};
}

/* Tiny values */

static fuse_point nth_point(fuse_driver *d, const ir_value *value, int64_t n) {
  fuse_point point = fuse_origin(&d->e);
  kir_index_unflatten(&d->e.x, ir_rank(value), ir_shape(value)->at, kir_index_constant(&d->e.x, n),
                      point.at);
  return point;
}

kir_value *fuse_nth_element(fuse_driver *d, const ir_value *value, int64_t n) {
  fuse_point point = nth_point(d, value, n);
  return fuse_read(&d->e, value, &point);
}

static kir_value **new_registers(fuse_driver *d, const ir_value *value) {
  kir_value **registers = BASE_NEW(d->k->arena, kir_value *, fuse_register_count(d, value));
  base_map_set(&d->registers, value, (void *)registers);
  return registers;
}

static kir_value *nth_address(fuse_driver *d, const ir_value *value, kir_value *array, int64_t n) {
  return kir_beyond(d->k, array, n * base_dtype_bytes(ir_dtype(value)));
}

void fuse_store_tiny(fuse_driver *d, const ir_value *value, kir_value *array) {
  for (int64_t n = 0; n < fuse_register_count(d, value); n++)
    kir_store(d->k, nth_address(d, value, array, n), fuse_nth_element(d, value, n));
}

void fuse_load_tiny(fuse_driver *d, const ir_value *value, kir_value *array) {
  kir_value **registers = new_registers(d, value);
  for (int64_t n = 0; n < fuse_register_count(d, value); n++)
    registers[n] = kir_load(d->k, fuse_element_type(ir_dtype(value)), 1,
                            nth_address(d, value, array, n), NULL);
}

void fuse_run_registers(fuse_driver *d, const ir_value *value) {
  kir_value **registers = new_registers(d, value);
  for (int64_t n = 0; n < ir_count(value); n++) {
    fuse_point point = nth_point(d, value, n);
    registers[n] = fuse_compute(&d->e, value, &point);
  }
}

/* Parts of arrays */

static kir_value *address_at(fuse_driver *d, const ir_value *value, kir_value *array,
                             const fuse_point *point) {
  return kir_index_address(&d->e.x, array, fuse_position(&d->e, value, point),
                           base_dtype_bytes(ir_dtype(value)));
}

kir_value *fuse_window_address(fuse_driver *d, const ir_op *update) {
  fuse_point corner = fuse_update_corner(&d->e, update);
  return address_at(d, update->out[0], fuse_value_address(d, update->out[0]), &corner);
}

void fuse_run_tiny_update(fuse_driver *d, const fuse_step *step) {
  const ir_value *update = step->op->in[1], *result = step->op->out[0];
  kir_value *window = fuse_window_address(d, step->op);
  for (int64_t n = 0; n < ir_count(update); n++) {
    fuse_point point = nth_point(d, update, n);
    kir_store(d->k, address_at(d, result, window, &point), fuse_nth_element(d, update, n));
  }
}

kir_value *fuse_view_address(fuse_driver *d, const ir_value *operand, const ir_value *base,
                             kir_value *array) {
  if (operand == base) return array;
  fuse_point corner = fuse_view_corner(&d->e, operand, base);
  return address_at(d, base, array, &corner);
}

/* Control flow */

kir_value **fuse_all_registers(fuse_driver *d, int count, ir_value *const *values) {
  kir_value **all =
                BASE_NEW(d->k->arena, kir_value *, (size_t)count * d->plan->machine->tiny_elements),
            **at = all;
  for (int i = 0; i < count; i++)
    for (int64_t n = 0; n < fuse_register_count(d, values[i]); n++)
      *at++ = fuse_nth_element(d, values[i], n);
  return all;
}

int64_t fuse_set_registers(fuse_driver *d, int count, ir_value *const *values, kir_value **all) {
  int64_t used = 0;
  for (int i = 0; i < count; used += fuse_register_count(d, values[i++]))
    base_map_set(&d->registers, values[i], (void *)(all + used));
  return used;
}

/* A loop's pointers: for each carried value, its current buffer and the two spares. */
enum { CURRENT, SPARE, SECOND_SPARE, POINTERS };

static kir_value **first_pointers(fuse_driver *d, const fuse_step *step) {
  kir_value **pointers = BASE_NEW(d->k->arena, kir_value *, (size_t)step->op->out_count * POINTERS);
  for (int i = 0; i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    const fuse_buffer *firsts[POINTERS] = {carry->first, carry->first_spare, carry->second_spare};
    for (int j = 0; j < POINTERS; j++)
      if (firsts[j]) pointers[i * POINTERS + j] = fuse_buffer_address(d, firsts[j]);
  }
  return pointers;
}

static void open_carry(fuse_driver *d, const fuse_carry *carry, kir_value **pointers) {
  kir *k = d->k;
  for (int j = 0; carry->next != carry->current && j < POINTERS; j++)
    if (pointers[j]) pointers[j] = kir_loop_variable(k, pointers[j]);
  if (carry->current) base_map_set(&d->pointers, carry->current, pointers[CURRENT]);
  if (carry->spare) base_map_set(&d->pointers, carry->spare, pointers[SPARE]);
}

static void advance_carry(fuse_driver *d, const fuse_carry *carry, kir_value **pointers) {
  kir *k = d->k;
  if (carry->next == carry->current) return;
  kir_loop_next(k, pointers[CURRENT], base_map_get(&d->pointers, carry->next));
  if (carry->second_spare) kir_loop_next(k, pointers[SECOND_SPARE], pointers[SPARE]);
  if (carry->spare)
    kir_loop_next(k, pointers[SPARE],
                  carry->second_spare ? pointers[SECOND_SPARE]
                                      : base_map_get(&d->pointers, carry->next_spare));
}

void fuse_run_loop(fuse_driver *d, const fuse_step *step, kir_value **state, kir_value *trips) {
  kir *k = d->k;
  const ir_op *op = step->op;
  int count = op->out_count;
  kir_value **pointers = first_pointers(d, step);
  int64_t state_size = fuse_set_registers(d, count, op->out, state);
  kir_loop_open(k);
  for (int64_t n = 0; n < state_size; n++) state[n] = kir_loop_variable(k, state[n]);
  for (int i = 0; i < count; i++) open_carry(d, &step->memory->carries[i], pointers + i * POINTERS);
  for (int i = 0; i < 2; i++) fuse_set_registers(d, count, op->regions[i]->args.at, state);

  if (trips) {
    kir_value *trip = kir_loop_variable(k, kir_i64(k, 0));
    kir_loop_exit_unless(k, kir_binary(k, KIR_LT, trip, trips));
    kir_loop_next(k, trip, kir_add(k, trip, kir_i64(k, 1)));
  } else {
    d->run_sequence(d, &step->regions[0]);
    kir_loop_exit_unless(k, fuse_nth_element(d, op->regions[0]->results.at[0], 0));
  }
  d->run_sequence(d, &step->regions[1]);

  kir_value **next = fuse_all_registers(d, count, op->regions[1]->results.at);
  for (int64_t n = 0; n < state_size; n++) kir_loop_next(k, state[n], next[n]);
  for (int i = 0; i < count; i++)
    advance_carry(d, &step->memory->carries[i], pointers + i * POINTERS);
  kir_loop_close(k);
  for (int64_t n = 0; n < state_size; n++) state[n] = kir_after_loop(k, state[n]);
  for (int i = 0; i < count; i++) {
    fuse_buffer *current = step->memory->carries[i].current;
    if (current)
      base_map_set(&d->pointers, current, kir_after_loop(k, base_map_get(&d->pointers, current)));
  }
}

/* Runs the one of the arms in [first, last] that the operand chooses, and returns the registers of
 * its results. A case's last arm also takes any index that is out of range. */
static kir_value **run_arms(fuse_driver *d, const fuse_step *step, int first, int last) {
  kir *k = d->k;
  const ir_op *op = step->op;
  if (first == last) {
    d->run_sequence(d, &step->regions[first]);
    return fuse_all_registers(d, op->out_count, op->regions[first]->results.at);
  }
  int middle = (first + last) / 2;
  kir_value *choice = fuse_nth_element(d, op->in[0], 0);
  if (op->code == IR_CASE)
    choice = kir_binary(k, KIR_ULE, choice, kir_int(k, choice->type, middle));
  kir_value *branch = kir_if(k, choice, KIR_EITHER);
  kir_value **merged = run_arms(d, step, first, middle);
  kir_else(k, branch);
  kir_value **others = run_arms(d, step, middle + 1, last);
  kir_end_if(k, branch);
  for (int64_t n = 0; n < (int64_t)op->out_count * d->plan->machine->tiny_elements && merged[n];
       n++)
    merged[n] = kir_merge(k, merged[n], others[n]);
  return merged;
}

void fuse_run_branch(fuse_driver *d, const fuse_step *step) {
  const ir_op *op = step->op;
  fuse_set_registers(d, op->out_count, op->out, run_arms(d, step, 0, op->region_count - 1));
}
