/* Exchanges between the ranks of an MPI communicator. */
#include "array/ranks.h"

#include "array/check.h"
#include "trace/api/ranks.h"
#include "trace/record/view.h"

/* Communicators */

static void open_comm(const trace_call *c) {
  array_require_eager();
  int channel;
  ranks_check(ranks_transport()->open((int)c->args.at[0].value.integers[0], true, &channel));
  *(rg_comm *)c->data = trace_comm_of(channel);
}

rg_comm(rg_comm_new)(int comm) {
  rg_comm made = {0};
  TRACE_DO(open_comm, .args = TRACE_ARGS(comm), .data = &made);
  return made;
}

/* Every op's first parameter is the communicator. */
static ir_exchange_attrs attrs_of(const trace_op_call *c) {
  const base_ranks ranks = trace_ranks_arg(c->params[0]);
  return (ir_exchange_attrs){c->op->variant, ranks.channel, .members = ranks.size};
}

static ir_value *place(trace_op_call *c) {
  return ir_ask_rank(c->b, attrs_of(c), NULL, (int)c->params[1].value.integers[0]);
}

static const trace_op place_op = {place, .variant = BASE_PLACE};

rg_array(rg_comm_rank)(rg_comm comm) {
  const int which = 0;
  return TRACE_APPLY(&place_op, 0, NULL, comm.id, which);
}

rg_array(rg_comm_size)(rg_comm comm) {
  const int which = 1;
  return TRACE_APPLY(&place_op, 0, NULL, comm.id, which);
}

/* Collectives */

static base_combiner combiner_of(const trace_op_call *c) {
  static const base_combiner all[] = {BASE_SUM, BASE_PRODUCT, BASE_MINIMUM, BASE_MAXIMUM};
  const int64_t how = c->params[1].value.integers[0];
  if (how < RG_BY_SUM || how > RG_BY_MAX)
    TRACE_THROW("%" PRId64 " is not RG_BY_SUM, RG_BY_PRODUCT, RG_BY_MIN or RG_BY_MAX", how);
  if (how >= RG_BY_MIN && ir_is_complex(c->in[0])) TRACE_THROW("complex numbers have no order");
  return all[how - RG_BY_SUM];
}

static int axis_at(const trace_op_call *c, int param) {
  return trace_axis(c->params[param].value.integers[0], ir_rank(c->in[0]));
}

static ir_value *cut_for_ranks(const trace_op_call *c, int axis, int ranks) {
  if (ir_dim(c->in[0], axis) % ranks)
    TRACE_THROW("%d ranks do not divide axis %d of %s\n  hint: pad the axis to a multiple of that",
                ranks, axis, trace_value_str(c->in[0]));
  return ir_stack_pieces(c->b, c->in[0], axis, ranks);
}

static ir_value *collective(trace_op_call *c) {
  ir_exchange_attrs how = attrs_of(c);
  if (ir_combines(how.kind)) how.combiner = combiner_of(c);
  if (how.kind == BASE_BROADCAST) {
    how.number = (int)c->params[1].value.integers[0];
    if (how.number < 0 || how.number >= how.members)
      TRACE_THROW("there is no rank %d among the communicator's %d", how.number, how.members);
  }
  ir_value *x = c->in[0];
  if (how.kind == BASE_ALL_GATHER && !ir_rank(x)) x = ir_reshape(c->b, x, &IR_DIMS(1));
  const bool has_two_axes = how.kind == BASE_ALL_TO_ALL;
  if (!ir_has_stack(how.kind)) return ir_collective(c->b, how, NULL, x);
  const int axis = has_two_axes ? axis_at(c, 1) : trace_tag_axis(c->tags, ir_rank(x), 0);
  if (ir_takes_stack(how.kind)) x = cut_for_ranks(c, axis, how.members);
  x = ir_collective(c->b, how, NULL, x);
  return ir_gives_stack(how.kind) ? ir_join_pieces(c->b, x, has_two_axes ? axis_at(c, 2) : axis)
                                  : x;
}

#define EXCHANGE(kind, tag_names, count, tags, ...)                                                \
  static const trace_op op = {collective, .operands = 1, TRACE_STRONG, tag_names,                  \
                              .variant = (kind)};                                                  \
  trace_expect_ranks();                                                                            \
  return TRACE_APPLY(&op, count, tags, __VA_ARGS__)

rg_array(rg_all_reduce)(rg_arg x, rg_comm comm, rg_combiner how) {
  EXCHANGE(BASE_ALL_REDUCE, NULL, 0, NULL, x, comm.id, how);
}

rg_array(rg_reduce_scatter)(rg_array x, rg_comm comm, rg_combiner how, int count,
                            const rg_arg *tags) {
  EXCHANGE(BASE_REDUCE_SCATTER, "RG_AXIS", count, tags, x, comm.id, how);
}

rg_array(rg_all_gather)(rg_arg x, rg_comm comm, int count, const rg_arg *tags) {
  EXCHANGE(BASE_ALL_GATHER, "RG_AXIS", count, tags, x, comm.id);
}

rg_array(rg_all_to_all)(rg_array x, rg_comm comm, int split_axis, int join_axis) {
  EXCHANGE(BASE_ALL_TO_ALL, NULL, 0, NULL, x, comm.id, split_axis, join_axis);
}

rg_array(rg_broadcast_from)(rg_arg x, rg_comm comm, int root) {
  EXCHANGE(BASE_BROADCAST, NULL, 0, NULL, x, comm.id, root);
}

rg_array(rg_replicated)(rg_arg x, rg_comm comm) {
  EXCHANGE(BASE_REPLICATED, NULL, 0, NULL, x, comm.id);
}

/* Neighbours */

/* A number that MPI's int cannot hold must not wrap to a rank that exists. */
static ir_value *as_rank(ir_builder *b, ir_value *number) {
  ir_value *wide = ir_convert(b, number, BASE_F64);
  return ir_convert(b, SELECT(IS(CALL(ABS, wide), LT, INT32_MAX), wide, INT32_MAX), BASE_I32);
}

static ir_value *send_receive(trace_op_call *c) {
  for (int i = 1; i < 3; i++)
    if (ir_rank(c->in[i]) || !base_is(ir_dtype(c->in[i]), BASE_KIND_INTEGER))
      TRACE_THROW("a rank is one integer, and `%s` is %s", i == 1 ? "to" : "from",
                  trace_value_str(c->in[i]));
  ir_value *label = ir_index(c->b, 0);
  const ir_message both[] = {{as_rank(c->b, c->in[1]), label, .sent = c->in[0]},
                             {as_rank(c->b, c->in[2]), label, .received = c->in[0]->type}};
  return ir_messages(c->b, attrs_of(c).channel, 2, both)[0];
}

rg_array(rg_send_receive)(rg_arg x, rg_comm comm, rg_arg to, rg_arg from) {
  static const trace_op op = {send_receive, .operands = 3, TRACE_STRONG, .variant = BASE_MESSAGES};
  trace_expect_ranks();
  return TRACE_APPLY(&op, 0, NULL, x, to, from, comm.id);
}

/* What a halo exchange takes of each array, along one axis. */
enum { LOW_HALO, HIGH_HALO, LOW_EDGE, HIGH_EDGE, STRIPS };

/* Returns the new halos. Two ranks may be neighbours on both sides, so each sends its edges in the
 * order in which the other takes them. */
static ir_value *new_halos(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_exchange_attrs question = attrs_of(c);
  question.number = (int)c->params[1].value.integers[0];
  ir_value *peers[] = {ir_ask_rank(b, question, NULL, 0), ir_ask_rank(b, question, NULL, 1)};
  ir_message *messages = TRACE_SCRATCH(ir_message, c->count), *next = messages;
  for (ir_value **strips = c->in; strips < c->in + c->count; strips += STRIPS)
    for (int side = 0; side < 2; side++) {
      ir_value *label = ir_index(b, 1 + side);
      *next++ = (ir_message){peers[!side], label, .sent = strips[LOW_EDGE + !side]};
      *next++ = (ir_message){peers[side], label, .received = strips[side]->type};
    }
  ir_value **received = ir_messages(b, question.channel, c->count, messages);
  for (ir_value **strips = c->in; strips < c->in + c->count; strips += STRIPS)
    for (int side = 0; side < 2; side++)
      trace_yield(c, ir_select(b, IS(peers[side], GE, 0), *received++, strips[side]));
  return NULL;
}

ir_dims array_cut_axes(trace_args tags, int grid_rank, int rank) {
  const rg_arg *tag = trace_tag(tags, "RG_AXES");
  const ir_dims axes = tag ? trace_dims(*tag, "RG_AXES") : ir_dims_range(0, grid_rank);
  if (axes.len != grid_rank || rank < grid_rank)
    TRACE_THROW("the grid has %d axes, and %s has %d", grid_rank,
                axes.len != grid_rank ? "RG_AXES" : "an array",
                axes.len != grid_rank ? axes.len : rank);
  return trace_axes(&axes, rank);
}

static trace_array *strip_of(trace_array *x, int axis, int64_t width, int strip) {
  const int64_t size = x->shape[axis];
  if (size < 3 * width)
    TRACE_THROW("axis %d of %s has no room for two halos of %" PRId64 " and as much between them",
                axis, trace_array_str(x), width);
  const int64_t starts[STRIPS] = {0, size - width, width, size - 2 * width};
  trace_cut *cuts = TRACE_SCRATCH(trace_cut, x->rank);
  for (int k = 0; k < x->rank; k++)
    cuts[k] = (trace_cut){k, k == axis ? starts[strip] : 0, .stride = 1};
  ir_dims shape = trace_shape(x);
  shape.at[axis] = width;
  return trace_box(x, &shape, cuts);
}

/* The axes take turns, so a corner comes by way of two neighbours. */
static void exchange_halo(const trace_call *c) {
  static const trace_op op = {new_halos, .variant = BASE_NEIGHBOURS};
  trace_check_tags(c->tags, "RG_AXES");
  const trace_arrays arrays = trace_splice((trace_args){1, c->args.at}, false);
  const base_ranks ranks = trace_ranks_arg(c->args.at[1]);
  const int64_t width = c->args.at[2].value.integers[0];
  if (!ranks.grid_rank)
    TRACE_THROW("the communicator has no grid\n  hint: make it with MPI_Cart_create");
  if (width < 1) TRACE_THROW("the width is %" PRId64 ", and must be 1 or more", width);
  const trace_arrays strips = trace_arrays_new(STRIPS * arrays.count);
  for (int along = 0; along < ranks.grid_rank && arrays.count; along++) {
    trace_expect_ranks();
    for (int i = 0; i < strips.count; i++) {
      trace_array *x = arrays.at[i / STRIPS];
      trace_refuse_ragged(x);
      trace_require_writable(x);
      const int axis = (int)array_cut_axes(c->tags, ranks.grid_rank, x->rank).at[along];
      strips.at[i] = strip_of(x, axis, width, i % STRIPS);
    }
    const trace_arrays halos =
        trace_apply_to(&op, strips, TRACE_ARGS(c->args.at[1], along), (trace_args){0});
    for (int i = 0; i < halos.count; i++)
      trace_assign(strips.at[i / 2 * STRIPS + i % 2], halos.at[i], TRACE_COPY);
  }
}

rg_status(rg_exchange_halo)(rg_arg arrays, rg_comm grid, int width, int count, const rg_arg *tags) {
  trace_expect_ranks();
  return TRACE_DO(exchange_halo, .args = TRACE_ARGS(arrays, grid.id, width), .tags = {count, tags});
}
