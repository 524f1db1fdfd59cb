/* MPI's calls, as exchanges (ir/exchange.h). support/mpi_calls.h brings them down to four hooks. */
#include "import/mpi.h"

#include "import/ports.h"
#include "ir/exchange.h"

#include <stdio.h>
#include <string.h>

#define SPEC_NAME "MPI_COMM"

const char *import_comm_spec(base_arena *arena, const base_ranks *ranks) {
  return base_arena_format(arena, SPEC_NAME "=%d %d %d", ranks->channel, ranks->rank, ranks->size);
}

/* A rank that has nothing to exchange must still end the call with the others. */
static void take_part(import_translator *t, int channel) {
  ir_exchange(t->b, (ir_exchange_attrs){BASE_MESSAGES, .channel = channel}, NULL, (ir_values){0}, 0,
              NULL);
}

void import_take_comm(import_translator *t, const import_specs *specs) {
  for (import_spec *spec = specs->all.at; spec < specs->all.at + specs->all.len; spec++) {
    if (strcmp(spec->name, SPEC_NAME) != 0) continue;
    import_comm *c = &t->comm; /* NOLINTNEXTLINE(cert-err34-c): we wrote these numbers */
    spec->is_used = sscanf(spec->value, "%d %d %d", &c->channel, &c->rank, &c->size) == 3;
    take_part(t, c->channel);
  }
}

static int known(import_translator *t, ir_value *number, const char *what) {
  int64_t n;
  if (!import_is_known(number, &n))
    IMPORT_REFUSE(t,
                  "%s is not known before the call\n  hint: make it depend only on C integers "
                  "among the arguments, and on the rank, which RG_COMM fixes",
                  what);
  return (int)n;
}

/* Its size is 0 if that and the rank are only known as the program runs. */
static import_comm comm_of(import_translator *t, ir_value *handle) {
  const int given = known(t, handle, "the communicator");
  if (given == IMPORT_MPI_WORLD) return t->comm.channel ? (import_comm){0} : t->comm;
  if (!t->comm.size || (t->comm.has_handle && t->comm.handle != given))
    IMPORT_REFUSE(t,
                  "this is not MPI_COMM_WORLD, %s\n  hint: give one other communicator to "
                  "rg_import, as RG_COMM",
                  t->comm.size ? "nor the communicator of an earlier call"
                               : "and no other is named");
  t->comm.has_handle = true;
  t->comm.handle = given;
  return t->comm;
}

static ir_value *ask(import_translator *t, import_comm comm, int which) {
  return ir_ask_rank(t->b, (ir_exchange_attrs){BASE_PLACE, .channel = comm.channel}, NULL, which);
}

static void require_answer(import_translator *t, import_comm comm, int which, int wanted,
                           const char *message) {
  import_check(t,
               import_compare(t, IR_NE, ask(t, comm, which), import_integer(t, BASE_I32, wanted)),
               NULL, message);
}

/* An export of the function may be called on any rank. */
static ir_value *place(import_translator *t, import_comm comm, int which) {
  if (!comm.size) return ask(t, comm, which);
  const int fixed = which ? comm.size : comm.rank;
  require_answer(t, comm, which, fixed,
                 "the function was imported for another rank, or number of ranks\n"
                 "  hint: for an export, leave RG_COMM out");
  return import_integer(t, BASE_I32, fixed);
}

/* Buffers. Each passes through an object of its own, since it may be any part of the caller's. */

typedef struct {
  import_scalar address;
  const import_mpi_type *type;
  import_grid copy;
} buffer;

static buffer buffer_of(import_translator *t, import_scalar address, ir_value *count,
                        ir_value *type) {
  buffer b = {address, .type = import_mpi_type_of(known(t, type, "the datatype"))};
  const int items = known(t, count, "the count");
  if (!b.type || items < 0)
    IMPORT_REFUSE(t, "the count is negative, or the datatype is not a constant of mpi.h\n"
                     "  hint: name the type in the call, and pack the items of a derived one");
  const ir_dims sizes = IR_DIMS((int64_t)items * b.type->parts);
  import_object *object =
      import_object_new(t, "a message", ir_shape_bytes(b.type->dtype, &sizes), 1);
  BASE_PUSH(t->arena, &t->frame->locals, object);
  b.copy = import_grid_within((import_grid){.object = object}, &sizes,
                              base_dtype_bytes(b.type->dtype), false);
  return b;
}

static ir_value *read_buffer(import_translator *t, const buffer *b) {
  import_copy(t, import_address(t, b->copy.object, 0), b->address,
              import_i64(t, b->copy.object->bytes), false);
  return import_grid_get(t, b->copy, b->type->dtype);
}

static void write_buffer(import_translator *t, const buffer *b, ir_value *values) {
  import_grid_put(t, b->copy, values);
  import_copy(t, b->address, import_address(t, b->copy.object, 0),
              import_i64(t, b->copy.object->bytes), false);
}

/* Collectives */

enum { COMM, IN, OUT, COUNT, TYPE, LAST };

static void collective(import_translator *t, base_exchange_kind kind, const import_scalar *args) {
  const import_comm comm = comm_of(t, args[COMM].number);
  ir_exchange_attrs how = {kind, comm.channel, .members = comm.size};
  buffer b = buffer_of(t, args[IN], args[COUNT].number, args[TYPE].number);
  ir_value *x = read_buffer(t, &b);
  if (kind == BASE_BROADCAST) {
    how.number = known(t, args[LAST].number, "the root");
  } else {
    const import_mpi_op *op = import_mpi_op_of(known(t, args[LAST].number, "the operation"));
    if (!op || (op->combiner >= BASE_BITS_AND && ir_is_inexact(x)) ||
        (b.type->parts == 2 && op->combiner != BASE_SUM))
      IMPORT_REFUSE(t,
                    "this reduction of %s is not supported\n  hint: name MPI_SUM, MPI_PROD, "
                    "MPI_MIN or MPI_MAX in the call; complex numbers have only a sum",
                    b.type->name);
    if (op->is_logical) x = ir_convert(t->b, x, BASE_BOOL);
    how.combiner = op->combiner;
  }
  b.address = args[OUT];
  write_buffer(t, &b, ir_convert(t->b, ir_collective(t->b, how, NULL, x), b.type->dtype));
}

/* Messages */

/* The members of a reagent_message after its address. */
enum {
  IS_SEND,
  ITEMS,
  ITEM_TYPE,
  PEER,
  TAG,
  MESSAGE_COMM,
  MEMBERS,
  RECORD_BYTES = 8 + 4 * MEMBERS
};

typedef struct {
  ir_message message;
  buffer data;
} noted_message;

/* Returns false for one that is known to have no peer. */
static bool read_message(import_translator *t, import_scalar record, import_comm *comm,
                         noted_message *m) {
  ir_value *members[MEMBERS];
  for (int i = 0; i < MEMBERS; i++)
    members[i] =
        import_read(t, import_offset(t, record, import_i64(t, 8 + 4 * i)), BASE_I32).number;
  const import_comm own = comm_of(t, members[MESSAGE_COMM]);
  if (comm->channel >= 0 && comm->channel != own.channel)
    IMPORT_REFUSE(t,
                  "requests on two communicators are under way\n  hint: wait for each's in turn");
  *comm = own;
  if (import_is(members[PEER], t->unit->sources.proc_null)) return false;
  *m = (noted_message){{members[PEER], .label = members[TAG]},
                       .data = buffer_of(t, import_read(t, record, IMPORT_POINTER), members[ITEMS],
                                         members[ITEM_TYPE])};
  if (known(t, members[IS_SEND], "which messages are under way"))
    m->message.sent = read_buffer(t, &m->data);
  else
    m->message.received = ir_tensor_type(t->b->module, m->data.type->dtype, &m->data.copy.shape);
  return true;
}

static void messages(import_translator *t, import_scalar records, ir_value *noted_count) {
  const int most = known(t, noted_count, "the number of messages that are under way");
  noted_message *all = BASE_NEW(t->arena, noted_message, most);
  import_comm comm = {.channel = -1};
  int count = 0;
  for (int64_t i = 0; i < most; i++)
    count += read_message(t, import_offset(t, records, import_i64(t, i * RECORD_BYTES)), &comm,
                          &all[count]);
  if (most && !count) take_part(t, comm.channel);
  if (!count) return;
  require_answer(t, comm, 2, t->unit->sources.proc_null,
                 "the code was compiled for another MPI's MPI_PROC_NULL\n  hint: for MPICH, "
                 "import it with the flag " IMPORT_PROC_NULL_FLAG "-1");
  ir_message *plain = BASE_NEW(t->arena, ir_message, count);
  for (int i = 0; i < count; i++) plain[i] = all[i].message;
  ir_value **received = ir_messages(t->b, comm.channel, count, plain);
  for (const noted_message *m = all; m < all + count; m++) {
    if (m->message.sent) continue;
    ir_value *has_come = import_compare(t, IR_GE, m->message.peer, import_integer(t, BASE_I32, 0));
    ir_value *values = *received++;
    if (!import_is(has_come, true))
      values = ir_select(t->b, has_come, values, read_buffer(t, &m->data));
    write_buffer(t, &m->data, values);
  }
}

bool import_call_mpi(import_translator *t, const char *symbol, llvm_ref call,
                     import_value *result) {
  static const char prefix[] = "reagent_mpi_";
  if (!import_starts_with(symbol, prefix)) {
    if (strncasecmp(symbol, "mpi_", 4) == 0)
      IMPORT_REFUSE(t,
                    "%s is not among the routines of MPI that can be imported\n  hint: call it "
                    "outside; inside, use MPI_Allreduce, MPI_Bcast, MPI_Sendrecv, MPI_Send, "
                    "MPI_Recv, MPI_Isend and MPI_Irecv",
                    symbol);
    return false;
  }
  import_scalar args[LAST + 1] = {0};
  for (unsigned i = 0; i < import_llvm.GetNumArgOperands(call) && i <= LAST; i++)
    args[i] = import_scalar_of(t, import_llvm.GetOperand(call, i));
  const char *hook = symbol + strlen(prefix);
  if (strcmp(hook, "place") == 0) {
    const import_comm comm = comm_of(t, args[0].number);
    *result = import_single(t, import_number(place(t, comm, known(t, args[1].number, "it"))));
  } else if (strcmp(hook, "messages") == 0) {
    messages(t, args[0], args[1].number);
  } else {
    collective(t, strcmp(hook, "reduce") == 0 ? BASE_ALL_REDUCE : BASE_BROADCAST, args);
  }
  return true;
}

void import_end_mpi(import_translator *t) {
  llvm_ref end = import_llvm.GetNamedFunction(t->unit->module, "reagent_end_of_mpi");
  if (end) import_inline(t, NULL, end, NULL);
}
