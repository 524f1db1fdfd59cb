/* Reading and computing elements: stored values, constants, elementwise ops and regions.
 *
 * A task's body may hold hundreds of ops, and no array may be made for any of them. So the code is
 * built from the result backwards: to get an element of a value, get the elements of its operands
 * that it needs, and stop at stored values. For y = t * t + b, with t = transpose(x):
 *
 *   y at (i, j)  needs t * t and b at (i, j)
 *   t at (i, j)  needs x at (j, i), which is stored: a load
 *   the code     v = load x[j, i];  w = load b[i, j];  fma(v, v, w)
 *
 * Each element is remembered by its value and point, so t is built once though it is read twice.
 * The same code serves vectors, since an index may differ from lane to lane, and dry runs, in which
 * a probe counts the loads and instructions. */
#include "fuse/eval.h"

#include <assert.h>
#include <math.h>
#include <string.h>

fuse_eval fuse_eval_new(kir *k, const fuse_machine *machine, fuse_locate *locate, void *context) {
  return (fuse_eval){k,
                     kir_indexer_new(k, machine->usual_lanes),
                     machine,
                     locate,
                     context,
                     .known = {.arena = k->arena},
                     .bound = {.arena = k->arena}};
}

fuse_point fuse_origin(fuse_eval *e) {
  fuse_point point = {0};
  const kir_index *zero = kir_index_constant(&e->x, 0);
  for (int i = 0; i < BASE_COUNT(point.at); i++) point.at[i] = zero;
  return point;
}

bool fuse_can_compute(const fuse_machine *machine, const ir_op *op) {
  if (fuse_is_reduction(op)) {
    ir_dims sizes = fuse_reduced_sizes(op);
    return ir_dims_product(&sizes) <= machine->unrolled_terms && !machine->has_routine(op) &&
           !machine->is_tiled(op);
  }
  switch (op->code) {
  case IR_CONSTANT:
  case IR_IOTA:
  case IR_BITCAST:
  case IR_MAP:
  case IR_DYNAMIC_SLICE:
  case IR_DYNAMIC_UPDATE_SLICE:
  case IR_GATHER: return true;
  default: return ir_has_trait(op, IR_ELEMENTWISE | IR_MOVES);
  }
}

/* Whether elements of x may be rounded products that were only moved, chosen or negated since. */
static bool holds_products(const ir_value *x, int steps_left) {
  const ir_op *op = x->op;
  if (!op || op->code == IR_MULTIPLY) return op != NULL;
  if (!steps_left) return false;
  if (op->code == IR_SELECT)
    return holds_products(op->in[1], steps_left - 1) || holds_products(op->in[2], steps_left - 1);
  bool passes_on = ir_has_trait(op, IR_MOVES) || op->code == IR_DYNAMIC_SLICE ||
                   op->code == IR_GATHER || op->code == IR_NEGATE || op->code == IR_ABS ||
                   op->code == IR_BARRIER;
  return passes_on && holds_products(op->in[op->code == IR_BARRIER ? x->index : 0], steps_left - 1);
}

static bool is_square(const ir_value *x) {
  const ir_op *product = ir_defined_by(x, IR_MULTIPLY);
  return product && product->in[0] == product->in[1];
}

/* A product by 0 or a power of two has no rounding for a fusion to leave out. */
static bool is_exact(const ir_op *product) {
  base_scalar k;
  return ir_splat_value(product->in[1], &k) && (k.re == 0 || fabs(frexp(k.re, &(int){0})) == 0.5);
}

/* Whether x is a product with a factor that this function has computed. */
static bool is_scaled_by(const ir_value *x, ir_opcode function) {
  for (int i = 0; i < 2 && ir_defined_by(x, IR_MULTIPLY); i++) {
    const ir_op *op = x->op->in[i]->op;
    while (op && (op->code == IR_BROADCAST_IN_DIM || op->code == IR_RESHAPE)) op = op->in[0]->op;
    if (op && op->code == function) return true;
  }
  return false;
}

/* The terms of a rotation are equal only by the luck of how a sine and a cosine round. */
static bool rotates(const ir_value *x, const ir_value *y) {
  return is_scaled_by(x, IR_SIN) != is_scaled_by(y, IR_SIN) &&
         is_scaled_by(x, IR_COS) != is_scaled_by(y, IR_COS) &&
         is_scaled_by(x, IR_SIN) != is_scaled_by(x, IR_COS);
}

/* Equal products cancel only if both are rounded: with one of them fused, a*b - b*a is the other's
 * rounding error, and sqrt(a*a - b*b) may be NaN. What a square is compared with is nearly always
 * one too, even if it was folded or passed in. Two squares cannot cancel in a sum. */
static bool may_cancel(const ir_op *op, const ir_value *product, const ir_value *other) {
  enum { MOST_STEPS = 6 };
  if (is_square(product) && op->code == IR_SUBTRACT) return true;
  if (is_exact(product->op) || rotates(product, other)) return false;
  return !(is_square(product) && is_square(other)) && holds_products(other, MOST_STEPS);
}

const ir_op *fuse_fused_product(const ir_op *op) {
  if ((op->code != IR_ADD && op->code != IR_SUBTRACT) ||
      !base_is(ir_dtype(op->out[0]), BASE_KIND_FLOAT))
    return NULL;
  for (int i = 1; i >= 0; i--) {
    const ir_op *product = ir_defined_by(op->in[i], IR_MULTIPLY);
    if (product && op->in[i]->uses == 1 && product->block == op->block)
      return may_cancel(op, op->in[i], op->in[!i]) ? NULL : product;
  }
  return NULL;
}

static kir_type type_of(const ir_value *value) { return fuse_element_type(ir_dtype(value)); }

/* Stands for any element in a dry run. */
static kir_value *unknown(fuse_eval *e, const ir_value *value, int cost) {
  e->probe->cost += cost;
  if (kir_bytes(type_of(value)) == 8) e->probe->wide_cost += cost;
  return kir_parameter(e->k, type_of(value));
}

static kir_value *pick_register(fuse_eval *e, kir_value *const *registers,
                                const kir_index *position) {
  kir_value *element = registers[position->high];
  for (int64_t i = position->high; i-- > position->low;)
    element = kir_select(e->k, kir_index_below(&e->x, position, i + 1), registers[i], element);
  return element;
}

static kir_value *load(fuse_eval *e, const ir_value *value, const fuse_place *place,
                       const fuse_point *point) {
  if (e->probe) {
    e->probe->access(e, value, point);
    return unknown(e, value, 1);
  }
  const kir_index *position = fuse_position(e, value, point);
  if (place->registers) return pick_register(e, place->registers, position);
  if (!place->address) return kir_zero(e->k, type_of(value));
  if (place->origin) position = kir_index_add(&e->x, position, place->origin, -1);
  int bytes = base_dtype_bytes(ir_dtype(value));
  if (place->prefetch && kir_index_is_contiguous(position) &&
      position->constant * bytes % BASE_ALIGN == 0)
    kir_prefetch(e->k, kir_offset(e->k, kir_index_address(&e->x, place->address, position, bytes),
                                  kir_i64(e->k, place->prefetch), 1));
  if (base_is(ir_dtype(value), BASE_KIND_COMPLEX))
    return kir_index_load_part(&e->x, type_of(value), place->address, position, point->part,
                               place->steady);
  /* The driver has just stored a tiny value's elements one by one, and a load of several at once
   * would wait until they are in the cache. */
  if (fuse_is_tiny(e->machine, value) && !position->term_count && kir_is_float(type_of(value)))
    return kir_index_load_lanes(&e->x, type_of(value), place->address, position, place->steady);
  return kir_index_load(&e->x, type_of(value), place->address, position, place->steady);
}

typedef struct {
  const ir_value *value;
  int part;
  const kir_index *const *at;
  kir_value *element;
} memo;

static bool same_element(const void *item, const void *key) {
  const memo *a = item, *b = key;
  return a->value == b->value && a->part == b->part &&
         !memcmp(a->at, b->at, ir_rank(a->value) * sizeof *a->at);
}

static kir_value *build_element(fuse_eval *e, const ir_value *value, const fuse_point *point);

static kir_value *element_of(fuse_eval *e, const ir_value *value, const fuse_point *point,
                             bool may_load) {
  memo key = {value, base_is(ir_dtype(value), BASE_KIND_COMPLEX) ? point->part : 0, point->at,
              NULL};
  size_t at_bytes = ir_rank(value) * sizeof *point->at;
  uint64_t hash = base_hash_bytes(2 * (uint64_t)value->id + key.part, point->at, at_bytes);
  const memo *known = base_map_find(&e->known, hash, same_element, &key);
  if (known && kir_is_visible(known->element)) return known->element;

  fuse_place place = {0};
  key.element = may_load && e->locate(e, value, &place) ? load(e, value, &place, point)
                                                        : build_element(e, value, point);
  key.at = base_arena_copy(e->k->arena, point->at, 1, at_bytes);
  base_map_put(&e->known, hash, same_element, &key,
               base_arena_copy(e->k->arena, &key, 1, sizeof key));
  return key.element;
}

kir_value *fuse_read(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  if (!ir_count(value)) return kir_zero(e->k, type_of(value));
  kir_value *bound = base_map_get(&e->bound, value);
  return bound ? bound : element_of(e, value, point, true);
}

kir_value *fuse_read_scalar(fuse_eval *e, const ir_value *value) {
  fuse_point origin = fuse_origin(e);
  return fuse_read(e, value, &origin);
}

kir_value *fuse_compute(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  return element_of(e, value, point, false);
}

void fuse_apply(fuse_eval *e, const ir_block *region, kir_value *const *args, kir_value **results) {
  base_map outer = e->known;
  e->known = (base_map){.arena = e->k->arena};
  for (int i = 0; i < region->args.len; i++) base_map_set(&e->bound, region->args.at[i], args[i]);
  fuse_point origin = fuse_origin(e);
  IR_FOR_OPS (op, region) {
    assert(fuse_can_compute(e->machine, op) && "a back end turns any other body into a loop");
    for (int i = 0; i < op->out_count; i++)
      if (ir_count(op->out[i]) == 1 && !base_is(ir_dtype(op->out[i]), BASE_KIND_COMPLEX))
        base_map_set(&e->bound, op->out[i], build_element(e, op->out[i], &origin));
  }
  for (int i = 0; i < region->results.len; i++)
    results[i] = fuse_read(e, region->results.at[i], &origin);
  e->known = outer;
}

static kir_value *constant_element(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  const ir_constant_attrs *constant = value->op->constant;
  if (constant->splat)
    return fuse_element_at(e->k, ir_dtype(value), constant->blob->data, 0, point->part);
  const kir_index *position = fuse_position(e, value, point);
  kir_value **registers = BASE_NEW(e->k->arena, kir_value *, ir_count(value));
  for (int64_t i = position->low; i <= position->high; i++)
    registers[i] = fuse_element_at(e->k, ir_dtype(value), constant->blob->data, i, point->part);
  return pick_register(e, registers, position);
}

static kir_value *iota_element(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  const kir_index *index = point->at[value->op->axis->axis];
  if (e->probe) e->probe->tangled |= kir_index_depends(index);
  if (point->part && base_is(ir_dtype(value), BASE_KIND_COMPLEX))
    return kir_zero(e->k, type_of(value));
  kir_type type = kir_index_type(&e->x, index);
  return fuse_element_convert(e->k, kir_index_value(&e->x, index, type),
                              type == KIR_I32 ? BASE_I32 : BASE_I64,
                              base_real_dtype(ir_dtype(value)));
}

static kir_value *part_of(fuse_eval *e, const ir_value *value, const fuse_point *point, int part) {
  if (part && !base_is(ir_dtype(value), BASE_KIND_COMPLEX)) return kir_zero(e->k, type_of(value));
  fuse_point of_part = *point;
  of_part.part = part;
  return fuse_read(e, value, &of_part);
}

static kir_value *as_promised(fuse_eval *e, const ir_op *op, kir_value *result) {
  return op == e->promise.op && e->promise.is_relaxed ? kir_relaxed(e->k, result) : result;
}

static kir_value *multiply_add(fuse_eval *e, const ir_op *op, const ir_op *product,
                               const fuse_point *point) {
  bool product_first = op->in[0] == product->out[0];
  kir_value *x = fuse_read(e, product->in[0], point), *y = fuse_read(e, product->in[1], point);
  kir_value *z = fuse_read(e, op->in[product_first], point);
  if (e->probe) return unknown(e, op->out[0], 1);
  if (op->code == IR_SUBTRACT && product_first) z = kir_unary(e->k, KIR_NEG, z);
  if (op->code == IR_SUBTRACT && !product_first) x = kir_unary(e->k, KIR_NEG, x);
  return as_promised(e, op, kir_fma(e->k, x, y, z));
}

/* Whether the op is applied to the elements of another op's operands. */
static bool is_in_body(const ir_op *op) {
  return op->block->owner && !ir_is_control(op->block->owner);
}

static kir_value *elementwise(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  const ir_op *product = fuse_fused_product(op);
  if (e->probe) e->probe->operations += product ? 2 : 1;
  if (product) return multiply_add(e, op, product, point);
  kir_value *in[3];
  for (int i = 0; i < op->in_count; i++) in[i] = fuse_read(e, op->in[i], point);
  if (e->probe) return unknown(e, op->out[0], fuse_element_cost(op));
  /* A tiny value is computed only once, where short code counts for more. */
  kir_value *result = fuse_element_op(e->k, e->machine, op, in,
                                      fuse_is_tiny(e->machine, op->out[0]) && !is_in_body(op));
  bool is_folded = result == in[0] || result == in[op->in_count - 1];
  return is_folded ? result : as_promised(e, op, result);
}

static kir_value *map_element(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  kir_value **args = BASE_NEW(e->k->arena, kir_value *, op->in_count);
  for (int i = 0; i < op->in_count; i++) args[i] = fuse_read(e, op->in[i], point);
  fuse_apply(e, op->regions[0], args, args);
  return args[0];
}

static kir_value *build_element(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  const ir_op *op = value->op;
  switch (op->code) {
  case IR_CONSTANT: return constant_element(e, value, point);
  case IR_IOTA: return iota_element(e, value, point);
  case IR_REAL: return part_of(e, op->in[0], point, 0);
  case IR_IMAG: return part_of(e, op->in[0], point, 1);
  case IR_COMPLEX: return part_of(e, op->in[point->part], point, 0);
  case IR_MAP: return map_element(e, op, point);
  default: break;
  }
  if (op->code == IR_BITCAST || ir_has_trait(op, IR_ELEMENTWISE)) return elementwise(e, op, point);
  if (fuse_is_reduction(op)) return fuse_compute_reduction(e, value, point);
  kir_value *moved = fuse_compute_move(e, op, point);
  return moved ? moved : kir_zero(e->k, type_of(value));
}
