/* Reactant.jl's calls of MPI, as exchanges on MPI_COMM_WORLD (ir/exchange.h).
 *
 * An exchange of messages starts and ends in one op, so those that are started wait in a list, and
 * the first wait makes them all. But `irecv` gives its array at once. That is a stand-in until the
 * wait, which fills it in and moves it, with the ops that use it, behind the exchange:
 *
 *   y = irecv;  z = f(y);  isend x;  wait      becomes      y = messages(x);  z = f(y) */
#include "text/parser.h"

#include "ir/fault.h"
#include "ir/toolkit/formula.h"

/* A buffer, as the vector that MPI sees. Reactant always gives the count of all its elements. */
static ir_value *flat_buffer(text_parser *p, text_op *op, ir_value *count) {
  ir_builder *b = &op->builder;
  ir_value *buffer = op->in.at[0];
  if (ir_count(buffer) == IR_DYNAMIC)
    TEXT_FAIL(p, op->at, "%s needs an array of a fixed size", op->form->name);
  count = ir_convert(b, count, BASE_I64);
  ir_fail_if(b, IS(count, NE, ir_count(buffer)), count,
             "the count {} is not that of the array's elements\n  hint: exchange a whole array");
  return ir_reshape(b, buffer, &IR_DIMS(ir_count(buffer)));
}

/* Collectives */

/* The variant is the place of the answer. */
static void build_question(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 1);
  const ir_exchange_attrs place = {.kind = BASE_PLACE};
  text_add_result(p, op, ir_ask_rank(&op->builder, place, NULL, op->form->variant));
}

static void build_barrier(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 0, 0);
  ir_collective(&op->builder, (ir_exchange_attrs){.kind = BASE_ALL_REDUCE}, NULL,
                ir_scalar(&op->builder, BASE_I32, 0));
}

static void finish_collective(text_parser *p, text_op *op, ir_exchange_attrs how, ir_value *x) {
  ir_builder *b = &op->builder;
  const ir_type *type = text_static_result(p, op);
  x = ir_convert(b, ir_collective(b, how, NULL, x), ir_dtype(op->in.at[0]));
  text_add_result(p, op, ir_reshape(b, x, &type->shape));
}

static void build_all_reduce(text_parser *p, text_op *op) {
  /* The combiners, and then the last three again for truth values. */
  static const char *const names[] = {"MPI_SUM",  "MPI_PROD", "MPI_MIN",  "MPI_MAX",
                                      "MPI_BAND", "MPI_BOR",  "MPI_BXOR", "MPI_LAND",
                                      "MPI_LOR",  "MPI_LXOR", NULL};
  text_expect_counts(p, op, 3, 1);
  int combiner = text_decode_enum(p, text_required(p, op, "op"), &(text_enum){"reduction", names});
  ir_value *x = flat_buffer(p, op, op->in.at[2]);
  if (combiner >= BASE_COMBINERS) {
    x = ir_convert(&op->builder, x, BASE_BOOL);
    combiner += BASE_BITS_AND - BASE_COMBINERS;
  }
  finish_collective(p, op, (ir_exchange_attrs){BASE_ALL_REDUCE, .combiner = combiner}, x);
}

static void build_broadcast(text_parser *p, text_op *op) {
  text_expect_counts(p, op, 3, 1);
  base_scalar root;
  if (ir_dtype(op->in.at[2]) != BASE_I32 || !ir_splat_value(op->in.at[2], &root))
    TEXT_REFUSE(p, op->at, "%s needs a constant root\n  hint: give it as a plain integer",
                op->form->name);
  finish_collective(p, op, (ir_exchange_attrs){BASE_BROADCAST, .number = (int)root.i},
                    flat_buffer(p, op, op->in.at[1]));
}

/* Messages */

typedef struct text_message {
  ir_message message;
  const ir_block *block;
  const char *at;
  ir_op *stand_in; /* of one that is received: a select, whose last operand is to be its array */
} text_message;

/* Those of the innermost block are the last in the list. */
static int first_under_way(const text_parser *p, const ir_block *block) {
  int first = p->messages.len;
  while (first && p->messages.at[first - 1].block == block) first--;
  return first;
}

static _Noreturn void refuse_wait(text_parser *p, const text_message *m) {
  TEXT_REFUSE(p, m->at,
              "this request is not waited for in the function, loop or branch that starts it\n"
              "  hint: move the wait there, or use a blocking send or receive");
}

void text_end_messages(text_parser *p, const ir_block *block) {
  const int first = first_under_way(p, block);
  if (first < p->messages.len) refuse_wait(p, &p->messages.at[first]);
}

static bool uses_any(const base_map *values, const ir_op *op) {
  const ir_values captures = ir_captures(values->arena, op);
  for (int i = 0; i < op->in_count + captures.len; i++)
    if (base_map_get(values, i < op->in_count ? op->in[i] : captures.at[i - op->in_count]))
      return true;
  return false;
}

/* Moves the ops from `start` to the exchange that use one of the `late` values to the block's end.
 */
static void move_users(text_parser *p, const char *at, ir_op *start, const ir_op *exchange,
                       base_map *late) {
  for (ir_op *op = start, *next; op != exchange; op = next) {
    next = op->next;
    if (!uses_any(late, op)) continue;
    for (int i = 0; i < op->out_count; i++) base_map_set(late, op->out[i], op);
    ir_op_unlink(op);
    ir_op_insert(op, exchange->block, NULL);
  }
  if (uses_any(late, exchange))
    TEXT_REFUSE(p, at,
                "a message depends on one that has not been received yet\n"
                "  hint: wait for that one first");
}

static void complete(text_parser *p, text_op *op) {
  ir_builder *b = &op->builder;
  const int first = first_under_way(p, b->block), count = p->messages.len - first;
  if (!count && first) refuse_wait(p, &p->messages.at[first - 1]);
  if (!count) return;
  const text_message *all = p->messages.at + first;
  ir_message *plain = BASE_NEW(p->arena, ir_message, count);
  for (int i = 0; i < count; i++) plain[i] = all[i].message;
  ir_value **received = ir_messages(b, 0, count, plain);
  const ir_op *exchange = b->block->last;
  base_map late = {.arena = p->arena};
  ir_op *start = NULL;
  for (int i = 0; i < count; i++) {
    ir_op *stand_in = all[i].stand_in;
    if (!stand_in) continue;
    stand_in->in[2] = *received++;
    base_map_set(&late, stand_in->in[2], stand_in);
    if (!start) start = stand_in;
  }
  if (start) move_users(p, op->at, start, exchange, &late);
  p->messages.len = first;
}

enum { RECEIVES = 1, IS_REQUEST = 2 };

static void build_message(text_parser *p, text_op *op) {
  enum { BUFFER, COUNT, PEER, TAG, OPERANDS };
  ir_builder *b = &op->builder;
  const bool receives = op->form->variant & RECEIVES, is_request = op->form->variant & IS_REQUEST;
  text_expect_counts(p, op, OPERANDS, receives + is_request);
  ir_value *flat = flat_buffer(p, op, op->in.at[COUNT]), *peer = op->in.at[PEER];
  text_message m = {{peer, .label = op->in.at[TAG]}, b->block, .at = op->at};
  if (receives) { /* from MPI_PROC_NULL, the array stays as it was */
    m.message.received = flat->type;
    ir_value *in[] = {ir_broadcast(b, IS(peer, LT, 0), ir_shape(flat)), flat, flat};
    m.stand_in = ir_build(b, &(ir_spec){IR_SELECT, 3, 1, .in = in});
    text_add_result(p, op, ir_reshape(b, m.stand_in->out[0], ir_shape(op->in.at[BUFFER])));
  } else {
    m.message.sent = flat;
  }
  BASE_PUSH(p->arena, &p->messages, m);
  if (is_request) text_add_result(p, op, ir_scalar(b, BASE_I32, 0));
  if (!is_request || p->messages.len - first_under_way(p, b->block) > BASE_MOST_MESSAGES)
    complete(p, op);
}

#define FORM(name, build, kind)                                                                    \
  { "enzymexla.mpi." name, build, TEXT_MPI, .variant = (kind) }
const text_form text_mpi_forms[] = {
    FORM("comm_rank", build_question, 0),
    FORM("comm_size", build_question, 1),
    FORM("barrier", build_barrier, 0),
    FORM("allreduce", build_all_reduce, 0),
    FORM("bcast", build_broadcast, 0),
    FORM("send", build_message, 0),
    FORM("recv", build_message, RECEIVES),
    FORM("isend", build_message, IS_REQUEST),
    FORM("irecv", build_message, RECEIVES | IS_REQUEST),
    FORM("wait", complete, 0),
    FORM("waitall", complete, 0),
    {0},
};
