/* Sorts and top_k.
 *
 * The usual comparator is f(x) < f(y) for some elementwise f, or a lexicographic chain of such
 * tests. Then each f is applied to the whole operands beforehand, and the routine sorts by those
 * keys without calling the comparator. A custom call stands for that sort: its operands are the
 * keys, and then the source of each result that is not just the elements' positions. The routine
 * sorts along the last axis, so any other is moved there and back. */
#include "runtime/sort.h"
#include "cpu/library/parts.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_COMPARATOR_OPS = 1000 }; /* bounds the recursion below */

static const char sort_target[] = "reagent.sort_by_keys";

static bool is_sort_by_keys(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, sort_target) == 0;
}

typedef struct {
  ir_value *value; /* in the comparator, of the first element */
  bool descending, total_order;
} sort_key;

typedef struct {
  const ir_op *sort;
  base_map mirrors, copies, lifted;
  sort_key keys[RT_SORT_MAX_KEYS];
  int key_count;
} comparator;

/* Recognising keys */

static bool is_liftable(const ir_op *op) {
  if (op->code == IR_COMPARE && op->compare->total_order) return false;
  return ir_has_trait(op, IR_ELEMENTWISE) || op->code == IR_BITCAST || op->code == IR_CONSTANT;
}

/* Whether x is a function of the first element, and y is the same one: of the second element if
 * `shift` is 1, and of the first if it is 0. */
static bool same_function(comparator *c, ir_value *x, ir_value *y, int shift) {
  const ir_block *region = c->sort->regions[0];
  if (ir_rank(x) != 0 || x->type != y->type) return false;
  if (ir_block_of(x) != region || ir_block_of(y) != region) return x == y;
  if (!x->op || !y->op)
    return !x->op && !y->op && x->index % 2 == 0 && y->index == x->index + shift;
  base_map *known = shift ? &c->mirrors : &c->copies;
  if (base_map_get(known, x) == y) return true;
  if (x->op->code != y->op->code || !is_liftable(x->op) ||
      !ir_attrs_equal(ir_ops[x->op->code].attrs, x->op->attrs, y->op->attrs))
    return false;
  for (int i = 0; i < x->op->in_count; i++)
    if (!same_function(c, x->op->in[i], y->op->in[i], shift)) return false;
  base_map_set(known, x, y);
  return true;
}

/* Whether `test` compares one key of the two elements. `descending` says the second is on the left.
 */
static bool compares_key(comparator *c, const ir_op *test, sort_key *key) {
  for (int side = 0; test && side < 2; side++) {
    *key = (sort_key){test->in[side], side, test->compare->total_order};
    if (same_function(c, test->in[side], test->in[!side], 1)) return true;
  }
  return false;
}

static bool is_strict_order(comparator *c, const ir_value *x, sort_key *key) {
  const ir_op *test = ir_defined_by(x, IR_COMPARE);
  if (!compares_key(c, test, key)) return false;
  key->descending ^= test->compare->direction == IR_GT;
  return test->compare->direction == IR_LT || test->compare->direction == IR_GT;
}

static bool is_tie(comparator *c, const ir_value *x, const sort_key *key) {
  const ir_op *test = ir_defined_by(x, IR_COMPARE);
  sort_key tied;
  return compares_key(c, test, &tied) && test->compare->direction == IR_EQ &&
         tied.total_order == key->total_order && same_function(c, tied.value, key->value, 0);
}

/* If x is `less or (tie and rest)` or `tie ? rest : less`, sets the key and returns `rest`. */
static const ir_value *after_tie(comparator *c, const ir_value *x, sort_key *key) {
  const ir_op *choice = ir_defined_by(x, IR_SELECT), *either = ir_defined_by(x, IR_OR);
  if (choice && is_strict_order(c, choice->in[2], key) && is_tie(c, choice->in[0], key))
    return choice->in[1];
  for (int side = 0; either && side < 2; side++) {
    const ir_op *both = ir_defined_by(either->in[!side], IR_AND);
    if (!both || !is_strict_order(c, either->in[side], key)) continue;
    for (int tie = 0; tie < 2; tie++)
      if (is_tie(c, both->in[tie], key)) return both->in[!tie];
  }
  return NULL;
}

static bool find_keys(comparator *c) {
  const ir_value *rest = c->sort->regions[0]->results.at[0];
  while (rest && c->key_count < RT_SORT_MAX_KEYS) {
    sort_key *key = &c->keys[c->key_count++];
    if (is_strict_order(c, rest, key)) return true;
    rest = after_tie(c, rest, key);
  }
  return false;
}

/* Rewriting */

/* What x is for every element of the operands. */
static ir_value *lift(ir_builder *b, comparator *c, ir_value *x) {
  const ir_dims *shape = ir_shape(c->sort->in[0]);
  if (ir_block_of(x) != c->sort->regions[0]) return ir_broadcast(b, x, shape);
  if (!x->op) return c->sort->in[x->index / 2];
  if (x->op->code == IR_CONSTANT)
    return ir_broadcast(b, ir_clone_with(b, x->op, NULL)->out[0], shape);
  ir_value *whole = base_map_get(&c->lifted, x), *in[3];
  if (whole) return whole;
  for (int i = 0; i < x->op->in_count; i++) in[i] = lift(b, c, x->op->in[i]);
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(x), shape);
  ir_spec spec = {x->op->code, x->op->in_count, 1, .in = in, .attrs = x->op->attrs, .types = &type};
  whole = ir_build(b, &spec)->out[0];
  base_map_set(&c->lifted, x, whole);
  return whole;
}

/* The routine orders floats totally. A plain comparison ties -0 with 0, and orders no NaN. */
static ir_value *lift_key(ir_builder *b, comparator *c, const sort_key *key) {
  ir_value *x = lift(b, c, key->value);
  if (key->total_order || !base_is(ir_dtype(x), BASE_KIND_FLOAT)) return x;
  ir_value *zero = ir_full_like(b, x, 0);
  return ir_select(b, ir_compare(b, IR_EQ, x, zero), zero, x);
}

static bool holds_positions(const ir_value *x, int64_t axis) {
  const ir_op *spread = ir_defined_by(x, IR_BROADCAST_IN_DIM);
  const ir_op *iota = ir_defined_by(spread ? spread->in[0] : x, IR_IOTA);
  if (!iota || !base_is(ir_dtype(x), BASE_KIND_INTEGER) || base_dtype_bytes(ir_dtype(x)) < 4 ||
      ir_dim(iota->out[0], iota->axis->axis) != ir_dim(x, axis))
    return false;
  return (spread ? spread->axes->axes.at[iota->axis->axis] : iota->axis->axis) == axis;
}

static ir_setting setting(base_arena *arena, const char *name, int64_t value) {
  return (ir_setting){name, base_arena_format(arena, "%" PRId64, value)};
}

static void sort_by_keys(ir_builder *b, comparator *c, ir_value **results) {
  const ir_op *sort = c->sort;
  ir_value *in[RT_SORT_MAX_KEYS + RT_SORT_MAX_RESULTS];
  const ir_type *types[RT_SORT_MAX_RESULTS];
  ir_spec spec = {IR_CUSTOM_CALL, .in = in, .types = types};
  const int axis = (int)sort->sort->axis, last = ir_rank(sort->in[0]) - 1;
  ir_dims shape = *ir_shape(sort->in[0]);
  ir_dims_remove(&shape, axis);
  ir_dims_push(&shape, ir_dim(sort->in[0], axis));
  int64_t descending = 0, positions = 0; /* a bit for each key, and for each result */
  for (int i = 0; i < c->key_count; i++) {
    in[spec.in_count++] = ir_move_axis(b, lift_key(b, c, &c->keys[i]), axis, last);
    descending |= (int64_t)c->keys[i].descending << i;
  }
  for (int i = 0; i < sort->out_count; i++) {
    if (!sort->out[i]->uses) continue;
    if (holds_positions(sort->in[i], axis))
      positions |= INT64_C(1) << spec.out_count;
    else
      in[spec.in_count++] = ir_move_axis(b, sort->in[i], axis, last);
    types[spec.out_count++] = ir_tensor_type(b->module, ir_dtype(sort->out[i]), &shape);
  }
  if (spec.out_count == 0) return;
  base_arena *arena = c->lifted.arena;
  ir_setting settings[] = {setting(arena, "keys", c->key_count),
                           setting(arena, "descending", descending),
                           setting(arena, "positions", positions)};
  spec.attrs = &(ir_custom_attrs){sort_target, .settings = {BASE_COUNT(settings), settings}};
  ir_value **sorted = ir_build(b, &spec)->out;
  for (int i = 0; i < sort->out_count; i++)
    if (sort->out[i]->uses) results[i] = ir_move_axis(b, *sorted++, last, axis);
}

static bool prepare(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                    ir_value **results) {
  (void)machine;
  if (is_sort_by_keys(op))
    base_throw(BASE_UNSUPPORTED, op->loc,
               "the custom call @%s is reserved for the compiler\n  hint: use stablehlo.sort",
               sort_target);
  if (op->code != IR_SORT || op->in_count > RT_SORT_MAX_RESULTS || ir_has_effect(op) ||
      ir_count_ops(op->regions[0]) > MAX_COMPARATOR_OPS)
    return false;
  base_arena *temp = base_temp_open();
  comparator c = {op, {.arena = temp}, {.arena = temp}, .lifted = {.arena = temp}};
  bool found = find_keys(&c);
  if (found) sort_by_keys(b, &c, results);
  base_temp_close(temp);
  return found;
}

/* Planning */

static bool takes(const ir_op *op) { return op->code == IR_TOP_K || is_sort_by_keys(op); }

static int64_t number(const ir_op *op, const char *name) {
  return (int64_t)ir_setting_number(op->custom->settings, name, 0);
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  (void)strides;
  bool top_k = op->code == IR_TOP_K;
  int axis = ir_rank(op->in[0]) - 1;
  int64_t descending = top_k ? 1 : number(op, "descending");
  int64_t positions = top_k ? 2 : number(op, "positions");
  rt_sort_plan *sort = BASE_NEW(arena, rt_sort_plan, 1);
  sort->lines = 1;
  for (int i = 0; i < axis; i++) sort->lines *= ir_dim(op->in[0], i);
  sort->length = ir_dim(op->in[0], axis);
  sort->kept = ir_dim(op->out[0], axis);
  sort->operand_count = op->in_count;
  sort->result_count = op->out_count;
  sort->key_count = top_k ? 1 : (int)number(op, "keys");
  for (int i = 0; i < sort->key_count; i++)
    sort->keys[i] = rt_sort_key_for(ir_dtype(op->in[i]), descending >> i & 1);
  for (int i = 0, source = top_k ? 0 : sort->key_count; i < op->out_count; i++)
    sort->results[i] = (rt_sort_result){positions >> i & 1 ? RT_SORT_POSITIONS : source++,
                                        base_dtype_bytes(ir_dtype(op->out[i]))};
  rt_target target = cpu_library_target(machine, BASE_F64);
  rt_plan_sort(sort, &target);
  return (cpu_library_call){cpu_library_vector_symbol(arena, "rt_sort", &target), sort,
                            sizeof *sort, sort->scratch_bytes, 0};
}

const cpu_library_part cpu_library_sort = {prepare, takes, plan, .reads_any_strides = false};
