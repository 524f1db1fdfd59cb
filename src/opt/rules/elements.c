/* Code that reads, computes and writes one element at a time becomes array ops. */
#include "opt/elements.h"
#include "opt/match.h"

#include <stdlib.h>

/* Reads */

/* Single elements of a few arrays, side by side, are one slice or gather of those arrays. */
static ir_value *concatenate_of_elements(opt_context *c, ir_op *op) {
  ir_value *arrays[OPT_MANY];
  int64_t bases[OPT_MANY + 1] = {0};
  int count = op->in_count, sources = 0, runs = 0;
  if (count < 2 || ir_count(op->out[0]) != count) return NULL;
  int64_t *offsets = BASE_NEW(c->arena, int64_t, count);
  for (int i = 0; i < count; i++) {
    if (ir_count(op->in[i]) != 1) return NULL;
    opt_element element = opt_element_of(op->in[i]);
    int source = 0;
    while (source < sources && arrays[source] != element.array) source++;
    if (source == OPT_MANY) return NULL;
    arrays[source] = element.array;
    bases[source + 1] = bases[source] + ir_count(element.array);
    sources += source == sources;
    offsets[i] = bases[source] + element.offset;
    runs += i == 0 || offsets[i] != offsets[i - 1] + 1;
  }
  ir_dims start, size;
  bool is_box =
      sources == 1 && opt_box_of_offsets(ir_shape(arrays[0]), count, offsets, &start, &size);
  bool pays =
      runs >= OPT_MANY && (sources == 1 || (runs > 2 * sources && bases[sources] <= 4 * count));
  if (!is_box && !pays) return NULL;
  for (int i = 0; sources > 1 && i < sources; i++) arrays[i] = ir_flatten(c->b, arrays[i]);
  ir_value *all = sources > 1 ? ir_concatenate(c->b, sources, arrays, 0) : arrays[0];
  return ir_reshape(c->b, opt_pick(c->b, all, count, offsets), ir_shape(op->out[0]));
}

static ir_value *stack_elements(ir_builder *b, int count, ir_value **elements) {
  for (int i = 0; i < count; i++) elements[i] = ir_flatten(b, elements[i]);
  return ir_concatenate(b, count, elements, 0);
}

static bool is_read(ir_value *v) { return ir_count(opt_element_of(v).array) > 1; }

/* ((x[0] + x[1]) + x[2]) + … → reduce(x), for any op that may be reordered. */
static ir_value *chain_to_reduce(opt_context *c, ir_op *op) {
  ir_value *result = op->out[0];
  if (ir_count(result) != 1) return NULL;
  const ir_values terms = opt_terms_of_chain(c, op);
  ir_values reads = {0}, others = {0};
  for (int i = 0; i < terms.len; i++) {
    ir_values *leaves = is_read(terms.at[i]) ? &reads : &others;
    BASE_PUSH(c->arena, leaves, terms.at[i]);
  }
  if (reads.len < OPT_MANY) return NULL;
  ir_value *total =
      ir_reduce(c->b, op->code, stack_elements(c->b, reads.len, reads.at), &IR_DIMS(0));
  total = ir_reshape(c->b, total, ir_shape(result));
  for (int i = 0; i < others.len; i++) total = ir_binary(c->b, op->code, total, others.at[i]);
  return total;
}

/* Whether v is select(w == 0, …, w), of one integer. */
static bool keeps_nonzero(const ir_value *v) {
  const ir_op *op = ir_defined_by(v, IR_SELECT);
  const ir_op *test = op ? opt_sole(op->in[0], IR_COMPARE, op) : NULL;
  return test && test->compare->direction == IR_EQ && test->in[0] == op->in[2] &&
         opt_splat_is(test->in[1], 0) && ir_is_discrete(v) && ir_count(v) == 1;
}

/* A chain of those, as index checks make, is a search for the first value that is not zero. */
static ir_value *first_nonzero(opt_context *c, ir_op *op) {
  enum { USES_BY_A_LINK = 2 };
  ir_value *result = op->out[0], *v = result;
  if (result->uses == USES_BY_A_LINK) return NULL;
  int count = 1;
  for (;
       keeps_nonzero(v) && v->op->block == op->block && (v == result || v->uses == USES_BY_A_LINK);
       v = v->op->in[2])
    count++;
  if (count < OPT_MANY) return NULL;
  ir_builder *b = c->b;
  ir_value **values = BASE_NEW(c->arena, ir_value *, count);
  values[0] = v;
  v = result;
  for (int i = count - 1; i > 0; i--, v = v->op->in[2]) values[i] = v->op->in[1];
  ir_value *all = stack_elements(b, count, values);
  ir_value *positions = ir_iota(b, BASE_I32, ir_shape(all), 0);
  positions = ir_select(b, ir_compare(b, IR_EQ, all, ir_full_like(b, all, 0)),
                        ir_integer(b, positions->type, count - 1), positions);
  ir_value *first = ir_reduce(b, IR_MINIMUM, positions, &IR_DIMS(0));
  return ir_reshape(b, ir_dynamic_slice(b, all, &first, &IR_DIMS(1)), ir_shape(result));
}

/* Writes. Each rule takes a whole chain, at its last link. */

typedef bool link_test(const ir_op *op, const ir_op *last);
typedef BASE_LIST(const ir_op *) op_list;

/* The links up to `last`, in order; none if the chain goes on, is too short, or must wait. */
static op_list chain_to(opt_context *c, const ir_op *last, link_test *is_link, int shortest) {
  op_list chain = {0};
  if (!is_link(last, last) || !opt_sole(last->in[0], last->code, last)) return chain;
  const ir_op *user = opt_only_user(c, last->out[0]);
  if (opt_waits_a_round(c) || (user && user->code == last->code && user->block == last->block &&
                               user->in[0] == last->out[0] && is_link(user, last)))
    return chain;
  for (const ir_op *op = last; op && is_link(op, last);
       op = op->in[0]->uses == 1 ? opt_sole(op->in[0], last->code, op) : NULL)
    BASE_PUSH(c->arena, &chain, op);
  for (int i = 0, j = chain.len - 1; i < j; i++, j--) {
    const ir_op *swapped = chain.at[i];
    chain.at[i] = chain.at[j];
    chain.at[j] = swapped;
  }
  return chain.len >= shortest ? chain : (op_list){0};
}

static bool is_fixed_update(const ir_op *op, const ir_op *last) {
  (void)last;
  ir_dims starts;
  return ir_count(op->in[1]) > 0 && opt_constant_starts(op, &starts);
}

static bool is_fixed_element(const ir_op *op, const ir_op *last) {
  return ir_count(op->in[1]) == 1 && is_fixed_update(op, last);
}

static ir_value *write_elements(opt_context *c, ir_value *x, ir_value *values,
                                const int64_t *offsets) {
  int count = (int)ir_count(values), rank = ir_rank(x);
  ir_dims start, size;
  if (opt_box_of_offsets(ir_shape(x), count, offsets, &start, &size))
    return opt_update_at(c->b, x, ir_reshape(c->b, values, &size), &start);
  int64_t *indices = BASE_NEW(c->arena, int64_t, (size_t)count * rank);
  for (int i = 0; i < count; i++) {
    start = opt_index_at(ir_shape(x), offsets[i]);
    for (int axis = 0; axis < rank; axis++) indices[(size_t)i * rank + axis] = start.at[axis];
  }
  ir_gather_attrs attrs = opt_element_indexing(rank);
  attrs.sorted = attrs.unique = attrs.is_proved = true;
  ir_value *where = ir_constant(c->b, BASE_I64, &IR_DIMS(count, rank), indices);
  return ir_scatter(c->b, IR_OPCODE_COUNT, x, where, values, &attrs);
}

/* Writes of single elements at constant indices, in any order → one update or scatter. */
static ir_value *fixed_element_writes(opt_context *c, ir_op *op) {
  op_list chain = chain_to(c, op, is_fixed_element, OPT_MANY);
  if (chain.len == 0) return NULL;
  opt_ranked *writes = BASE_NEW(c->arena, opt_ranked, chain.len);
  for (int i = 0; i < chain.len; i++) {
    ir_dims starts;
    opt_constant_starts(chain.at[i], &starts);
    writes[i] = (opt_ranked){opt_offset_of(ir_shape(op->out[0]), &starts), i, chain.at[i]->in[1]};
  }
  qsort(writes, chain.len, sizeof *writes, opt_compare_ranked);
  int64_t *offsets = BASE_NEW(c->arena, int64_t, chain.len);
  ir_value **values = BASE_NEW(c->arena, ir_value *, chain.len);
  int count = 0;
  for (int i = 0; i < chain.len; i++) {
    if (i + 1 < chain.len && writes[i + 1].offset == writes[i].offset) continue;
    offsets[count] = writes[i].offset;
    values[count++] = writes[i].value;
  }
  return write_elements(c, chain.at[0]->in[0], stack_elements(c->b, count, values), offsets);
}

typedef struct {
  ir_value *update;
  ir_dims starts;
} block_write;

static block_write block_write_of(const ir_op *op) {
  block_write write = {.update = op->in[1]};
  opt_constant_starts(op, &write.starts);
  return write;
}

/* The axis along which `b` starts where `a` ends, the two being alike along the rest; or -1. */
static int following_axis(const block_write *a, const block_write *b) {
  int found = -1;
  for (int axis = 0; axis < a->starts.len; axis++) {
    int64_t step = b->starts.at[axis] - a->starts.at[axis], size = ir_dim(a->update, axis);
    if (step == 0 && size == ir_dim(b->update, axis)) continue;
    if (step != size || found >= 0) return -1;
    found = axis;
  }
  return found;
}

static bool touch(const block_write *a, const block_write *b) {
  return following_axis(a, b) >= 0 || following_axis(b, a) >= 0;
}

static block_write joined(ir_builder *b, const block_write *x, const block_write *y) {
  int axis = following_axis(x, y);
  if (axis < 0) return joined(b, y, x);
  return (block_write){ir_concatenate(b, 2, (ir_value *[]){x->update, y->update}, axis), x->starts};
}

/* Updates at constant starts that follow each other, side by side → one update. */
static ir_value *neighbouring_updates(opt_context *c, ir_op *op) {
  op_list chain = chain_to(c, op, is_fixed_update, 2);
  block_write *writes = BASE_NEW(c->arena, block_write, chain.len);
  int count = 0;
  for (int i = 0; i < chain.len; i++)
    for (writes[count++] = block_write_of(chain.at[i]);
         count > 1 && touch(&writes[count - 2], &writes[count - 1]); count--)
      writes[count - 2] = joined(c->b, &writes[count - 2], &writes[count - 1]);
  if (count == chain.len) return NULL;
  ir_value *x = chain.at[0]->in[0];
  for (int i = 0; i < count; i++) x = opt_update_at(c->b, x, writes[i].update, &writes[i].starts);
  return x;
}

/* A write of one element at run-time indices: an update, which clamps them, or a scatter, which
 * drops what is out of range. A u64 index may not fit the i64 that they are merged in. */
static bool is_indexed_element(const ir_op *op, const ir_op *last) {
  int rank = ir_rank(op->out[0]);
  if (op->code == IR_DYNAMIC_UPDATE_SLICE)
    return rank > 0 && ir_count(op->in[1]) == 1 && ir_dtype(op->in[2]) != BASE_U64 &&
           (op != last || !is_fixed_update(op, last));
  ir_opcode combine, wanted;
  return opt_scatter_combine(op, &combine) && opt_scatter_combine(last, &wanted) &&
         combine == wanted && rank > 0 && ir_count(op->in[2]) == 1 && ir_count(op->in[1]) == rank &&
         op->gather->index_map.len == rank && ir_dims_is_identity(&op->gather->index_map) &&
         ir_dtype(op->in[1]) != BASE_U64;
}

/* The links' indices along one axis, as an i64 vector. */
static ir_value *index_column(opt_context *c, const ir_op *const *links, int count, int axis) {
  ir_builder *b = c->b;
  bool scatters = links[0]->code == IR_SCATTER, mixed = false;
  ir_value **indices = BASE_NEW(c->arena, ir_value *, count);
  for (int i = 0; i < count; i++) {
    indices[i] = scatters ? ir_slice_axis(b, ir_flatten(b, links[i]->in[1]), 0, axis, axis + 1)
                          : links[i]->in[2 + axis];
    mixed |= ir_dtype(indices[i]) != ir_dtype(indices[0]);
  }
  for (int i = 0; mixed && i < count; i++) indices[i] = ir_convert(b, indices[i], BASE_I64);
  ir_value *column = ir_convert(b, stack_elements(b, count, indices), BASE_I64);
  if (scatters) return column;
  ir_value *last = ir_integer(b, column->type, ir_dim(links[0]->out[0], axis) - 1);
  column = ir_binary(b, IR_MAXIMUM, column, ir_integer(b, column->type, 0));
  return ir_binary(b, IR_MINIMUM, column, last);
}

/* Which writes a later one overwrites. A scatter may take equal indices in any order. */
static ir_value *overwritten(ir_builder *b, int rank, ir_value *const *columns) {
  ir_dims square = IR_DIMS(ir_count(columns[0]), ir_count(columns[0]));
  ir_value *row = ir_iota(b, BASE_I32, &square, 0);
  ir_value *hides = ir_compare(b, IR_LT, row, ir_iota(b, BASE_I32, &square, 1));
  for (int axis = 0; axis < rank; axis++) {
    ir_value *earlier = ir_broadcast_in_dim(b, columns[axis], &square, &IR_DIMS(0));
    ir_value *same = ir_compare(b, IR_EQ, earlier, ir_broadcast(b, columns[axis], &square));
    hides = ir_binary(b, IR_AND, hides, same);
  }
  return ir_reduce(b, IR_OR, hides, &IR_DIMS(1));
}

static ir_value *scatter_links(opt_context *c, ir_value *x, const ir_op *const *links, int count,
                               ir_opcode combine) {
  ir_builder *b = c->b;
  int rank = ir_rank(x);
  ir_value *columns[BASE_MAX_RANK], **values = BASE_NEW(c->arena, ir_value *, count);
  for (int axis = 0; axis < rank; axis++) columns[axis] = index_column(c, links, count, axis);
  if (combine == IR_OPCODE_COUNT) {
    ir_value *hidden = overwritten(b, rank, columns);
    columns[0] = ir_select(b, hidden, ir_integer(b, columns[0]->type, -1), columns[0]);
  }
  for (int axis = 0; axis < rank; axis++)
    columns[axis] = ir_reshape(b, columns[axis], &IR_DIMS(count, 1));
  for (int i = 0; i < count; i++) values[i] = links[i]->in[links[i]->code == IR_SCATTER ? 2 : 1];
  ir_gather_attrs attrs = opt_element_indexing(rank);
  ir_value *indices = ir_concatenate(b, rank, columns, 1);
  return ir_scatter(b, combine, x, indices, stack_elements(b, count, values), &attrs);
}

/* Writes of single elements at run-time indices → a scatter for each OPT_SMALL of them. */
static ir_value *indexed_element_writes(opt_context *c, ir_op *op) {
  ir_opcode combine = IR_OPCODE_COUNT;
  if (op->code != IR_DYNAMIC_UPDATE_SLICE &&
      (op->code != IR_SCATTER || !opt_scatter_combine(op, &combine)))
    return NULL;
  bool reorders = combine != IR_OPCODE_COUNT;
  if (reorders && !((ir_ops[combine].traits & IR_COMMUTES) && opt_obeys_algebra(c, op->out[0])))
    return NULL;
  op_list chain = chain_to(c, op, is_indexed_element, 2 * OPT_MANY);
  ir_value *x = chain.len ? chain.at[0]->in[0] : NULL;
  for (int i = 0; i < chain.len; i += OPT_SMALL)
    x = scatter_links(c, x, chain.at + i, (int)base_min(chain.len - i, OPT_SMALL), combine);
  return x;
}

static const opt_rule rules[] = {
    {"concatenate_of_elements", IR_CONCATENATE, OPT_EXACT, .rewrite = concatenate_of_elements},
    {"vectorize", OPT_ANY, OPT_EXACT, .pass = opt_vectorize},
    {"chain_to_reduce", OPT_ELEMENTWISE, OPT_EXACT, .rewrite = chain_to_reduce},
    {"first_nonzero", IR_SELECT, OPT_EXACT, .rewrite = first_nonzero},
    {"fixed_element_writes", IR_DYNAMIC_UPDATE_SLICE, OPT_EXACT, .rewrite = fixed_element_writes},
    {"neighbouring_updates", IR_DYNAMIC_UPDATE_SLICE, OPT_EXACT, .rewrite = neighbouring_updates},
    {"indexed_element_writes", OPT_ANY, OPT_EXACT, .rewrite = indexed_element_writes},
    {"chain_to_reduce_fast", OPT_ELEMENTWISE, OPT_FAST_MATH, .rewrite = chain_to_reduce},
    {"indexed_element_writes_fast", IR_SCATTER, OPT_FAST_MATH, .rewrite = indexed_element_writes},
};
OPT_DEFINE_GROUP(elements, rules);
