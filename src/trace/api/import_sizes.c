/* Calling an imported function on axes of unknown length.
 *
 * The importer needs numbers to lay out memory and to raise loops, so it gets a bound for each such
 * size, and the program is then for the calls that have those bounds. For f(n, x), with x: f64[n]
 * of 700 elements:
 *
 *   the specs      n=?0; x: [?0], with the bound 1,024
 *   the function   takes n as a value, and x as f64[1024]; x[i] fails unless i < n
 *   the trace      goes on with the first n elements of each result
 *
 * A C integer varies with the arrays if it equals one of their named sizes, or if a spec gives a
 * varying axis in terms of it. Any other is fixed, as in a call of fixed shapes. */
#include "trace/api/import_sizes.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "trace/record/premises.h"

ir_dims trace_sizes_of(trace_array *array) {
  ir_dims shape = trace_shape(array);
  for (int k = 0; k < shape.len; k++) shape.at[k] = trace_size_of(array, k);
  return shape;
}

/* Describing a call */

typedef struct {
  trace_import_call call;
  int64_t symbols[IMPORT_MOST_SIZES]; /* 0 for an integer */
} describer;

static int64_t add_size(describer *d, int64_t symbol, ir_value *value, int64_t bound) {
  ir_dims *bounds = &d->call.described.bounds;
  if (bounds->len == IMPORT_MOST_SIZES)
    TRACE_THROW(
        "more than %d sizes of an imported function vary\n  hint: give equal sizes one name",
        IMPORT_MOST_SIZES);
  d->symbols[bounds->len] = symbol;
  d->call.sizes[bounds->len] = value;
  ir_dims_push(bounds, bound);
  return ~(bounds->len - 1);
}

static int64_t size_for(describer *d, int64_t symbol) {
  for (int i = 0; i < d->call.described.bounds.len; i++)
    if (d->symbols[i] == symbol) return ~i;
  return add_size(d, symbol, ir_length(trace_builder(), symbol),
                  trace_bound_size(symbol, d->call.is_costly));
}

static bool gives_varying_size(import_slots slots, trace_arrays args, const char *name) {
  for (int i = 0; i < args.count; i++)
    for (int k = 0; k < args.at[i]->rank; k++)
      if (ir_is_symbolic(trace_size_of(args.at[i], k)) &&
          import_size_uses(&slots.at[i], args.at[i]->rank - k, name))
        return true;
  return false;
}

/* As import_argument has it, or 0 if it does not vary. */
static int64_t varying_integer(describer *d, trace_array *integer, bool gives_size) {
  const int64_t symbol = trace_integer_as_size(integer);
  if (symbol) return size_for(d, symbol);
  const int64_t bound = gives_size ? trace_bound_integer(integer, d->call.is_costly) : 0;
  return bound ? add_size(d, 0, trace_read(integer), bound) : 0;
}

trace_import_call trace_describe_call(import_slots slots, trace_arrays args, bool is_costly) {
  import_argument *all = TRACE_SCRATCH(import_argument, args.count + 1);
  describer d = {.call = {{args.count, .at = all}, .is_costly = is_costly}};
  for (int i = 0; i < args.count; i++) {
    trace_refuse_ragged(args.at[i]);
    all[i] = (import_argument){.shape = trace_sizes_of(args.at[i])};
    d.call.is_costly |= transform_has_costly_steps(ir_dims_product(&all[i].shape));
  }
  for (int i = 0; i < args.count; i++) {
    if (trace_here.recorder->maps_rows) trace_require_fixed(&all[i].shape);
    for (int64_t *size = all[i].shape.at; size < all[i].shape.at + all[i].shape.len; size++)
      if (ir_is_symbolic(*size)) *size = size_for(&d, *size);
  }
  const bool has_varying_axes = d.call.described.bounds.len;
  for (int i = 0; i < args.count; i++) {
    if (!slots.at[i].is_integer) continue;
    if (has_varying_axes)
      all[i].value =
          varying_integer(&d, args.at[i], gives_varying_size(slots, args, slots.at[i].name));
    all[i].varies = all[i].value;
    all[i].is_fixed = all[i].varies || trace_fix_integer(args.at[i], &all[i].value);
  }
  return d.call;
}

/* A loop over all pairs of the 256 points of the least bound has 85 lanes for each coordinate. A
 * loop that stays is taken to have as many trips as that bound. */
enum { COSTLY_LANES = 32, LIKELY_TRIPS = 256 };

/* The most elements that one op computes. */
static int64_t most_lanes(const ir_block *block, int64_t trips) {
  int64_t most = 0;
  for (const ir_op *op = block->first; op; op = op->next) {
    if (ir_has_trait(op, IR_ELEMENTWISE)) most = base_max(most, ir_count(op->out[0]) * trips);
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      most =
          base_max(most, most_lanes(op->regions[i], op->code == IR_WHILE ? LIKELY_TRIPS : trips));
  }
  return most;
}

bool trace_wants_closer_bounds(const trace_import_call *call, const import_result *result) {
  int64_t largest = 0;
  for (int i = 0; i < result->ports.len; i++)
    if (result->ports.at[i].varying) largest = base_max(largest, result->ports.at[i].type->count);
  return largest && !call->is_costly && most_lanes(result->func->body, 1) / COSTLY_LANES >= largest;
}

/* Ports */

ir_value *trace_repacked(const import_port *port, ir_value *x, const ir_dims *shape) {
  ir_builder *b = trace_builder();
  if (!port->packed) return ir_resized(b, x, shape, true);
  const int first = shape->len - port->packed;
  ir_dims order = ir_dims_range(0, shape->len), flat[2] = {*ir_shape(x), *shape};
  for (int k = first; port->by_columns && k < shape->len; k++)
    order.at[k] = first + shape->len - 1 - k;
  for (int side = 0; side < 2; side++)
    for (ir_dims *f = &flat[side]; f->len > first + 1; f->len--)
      f->at[f->len - 2] = ir_size_product(f->at[f->len - 2], f->at[f->len - 1]);
  const ir_dims in_memory = ir_dims_pick(shape, &order);
  x = ir_resized(b, ir_reshape(b, ir_transpose(b, x, &order), &flat[0]), &flat[1], true);
  return ir_transpose(b, ir_reshape(b, x, &in_memory), &order);
}

ir_value **trace_check_port(const import_port *port, const ir_dims *shape, ir_value **sizes) {
  ir_builder *b = trace_builder();
  for (int k = 0; k < shape->len; k++) {
    const bool varies = port->varying >> k & 1;
    if (!varies && !ir_is_symbolic(shape->at[k])) continue;
    ir_value *own = ir_length(b, shape->at[k]);
    trace_check(IS(own, NE, varies ? *sizes++ : ir_index(b, port->type->shape.at[k])), own,
                "%s has {} elements on axis %d, and its spec gives another number\n"
                "  hint: check the order of the arguments, and the sizes in the specs",
                port->name, k);
  }
  return sizes;
}
