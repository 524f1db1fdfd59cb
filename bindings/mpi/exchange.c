/* Each kind of exchange.
 *
 * MPI's collectives cannot be given up, and they hang or corrupt memory if the ranks disagree. So
 * the ranks first meet, by messages of our own: in round k, each swaps a signature with the member
 * whose number differs in bit k. A rank that gets through knows that all have come, and agree. Only
 * then does MPI's collective run. A small reduction or broadcast rides on those messages, and needs
 * no more. */
#include "channel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RIDING_BYTES = 2048 }; /* above this, MPI's own algorithms move less data */

/* Reductions */

/* MPI's own minimum and maximum drop NaN, and some releases take unsigned numbers for signed. */
#define DEFINE_EXTREME(type, is_below, is_nan)                                                     \
  static void extreme_##type(const type *in, type out[], int count, bool wants_least) {            \
    for (int i = 0; i < count; i++) {                                                              \
      const type a = wants_least ? in[i] : out[i], b = wants_least ? out[i] : in[i];               \
      if ((is_below) || (is_nan)) out[i] = in[i];                                                  \
    }                                                                                              \
  }
#define DEFINE_FOR_FLOAT(type) DEFINE_EXTREME(type, a < b || (a == b && signbit(a)), isnan(in[i]))
DEFINE_FOR_FLOAT(float)
DEFINE_FOR_FLOAT(double)
DEFINE_EXTREME(int32_t, a < b, false)
DEFINE_EXTREME(int64_t, a < b, false)
DEFINE_EXTREME(uint32_t, a < b, false)
DEFINE_EXTREME(uint64_t, a < b, false)

static void extreme(void *in, void *out, int count, MPI_Datatype type, bool wants_least) {
  if (type == MPI_FLOAT) extreme_float(in, out, count, wants_least);
  if (type == MPI_DOUBLE) extreme_double(in, out, count, wants_least);
  if (type == MPI_INT32_T) extreme_int32_t(in, out, count, wants_least);
  if (type == MPI_INT64_T) extreme_int64_t(in, out, count, wants_least);
  if (type == MPI_UINT32_T) extreme_uint32_t(in, out, count, wants_least);
  if (type == MPI_UINT64_T) extreme_uint64_t(in, out, count, wants_least);
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI gives these their type */
static void least(void *in, void *out, int *count, MPI_Datatype *type) {
  extreme(in, out, *count, *type, true);
}

static void greatest(void *in, void *out, int *count, MPI_Datatype *type) {
  extreme(in, out, *count, *type, false);
}
/* NOLINTEND(readability-non-const-parameter) */

typedef struct {
  MPI_Op op;
  MPI_Datatype type;
  int count;
} reduction;

static reduction reduction_of(const base_exchange *plan) {
  static MPI_Op minimum, maximum;
  if (!maximum) {
    MPI_Op_create(least, true, &minimum);
    MPI_Op_create(greatest, true, &maximum);
  }
  const MPI_Op ops[BASE_COMBINERS] = {MPI_SUM,  MPI_PROD, minimum, maximum,
                                      MPI_BAND, MPI_BOR,  MPI_BXOR};
  reduction r = {ops[plan->combiner], MPI_C_DOUBLE_COMPLEX, 0};
  switch (plan->dtype) {
  case BASE_I32: r.type = MPI_INT32_T; break;
  case BASE_I64: r.type = MPI_INT64_T; break;
  case BASE_U32: r.type = MPI_UINT32_T; break;
  case BASE_U64: r.type = MPI_UINT64_T; break;
  case BASE_F32: r.type = MPI_FLOAT; break;
  case BASE_F64: r.type = MPI_DOUBLE; break;
  case BASE_C64: r.type = MPI_C_FLOAT_COMPLEX; break;
  default: break;
  }
  MPI_Type_size(r.type, &r.count);
  r.count = plan->arrays[1].bytes / r.count;
  return r;
}

/* Meeting */

typedef struct {
  channel *c;
  const char *what;
  const int32_t *members; /* NULL for all the channel's ranks */
  int count, me;
} meeting;

/* Sends `own` to one member, and receives from another, or with -1 does not. Given a reduction, it
 * combines what comes with `own`, and else replaces it. */
static const char *swap(const meeting *m, int to, int from, transfer own, const reduction *r) {
  _Alignas(max_align_t) char other[MOST_RIDING_BYTES];
  transfer in = {m->members && from >= 0 ? m->members[from] : from, own.form, r ? other : own.data};
  own.peer = m->members && to >= 0 ? m->members[to] : to;
  const char *error = move_all(m->c, m->what, to >= 0, &own, from >= 0, &in);
  if (!error && r && from >= 0) MPI_Reduce_local(other, own.data, r->count, r->type, r->op);
  return error;
}

/* The members beyond a power of two each have one of the others speak for them. */
static const char *meet(const meeting *m, transfer own, const reduction *r) {
  int speakers = 1;
  while (2 * speakers <= m->count) speakers *= 2;
  if (m->me >= speakers) {
    const char *error = swap(m, m->me - speakers, -1, own, NULL);
    return error ? error : swap(m, -1, m->me - speakers, own, NULL);
  }
  const int client = m->me + speakers < m->count ? m->me + speakers : -1;
  const char *error = client < 0 ? NULL : swap(m, -1, client, own, r);
  for (int bit = 1; bit < speakers && !error; bit *= 2)
    error = swap(m, m->me ^ bit, m->me ^ bit, own, r);
  return error || client < 0 ? error : swap(m, client, -1, own, NULL);
}

static const char *check_rank(const channel *c, int rank) {
  if (rank >= 0 && rank < c->ranks.size) return NULL;
  return say("there is no rank %d among the communicator's %d", rank, c->ranks.size);
}

static const char *convene(channel *c, const base_exchange *plan, const int32_t *peers,
                           meeting *m) {
  *m = (meeting){c, plan->what, NULL, c->ranks.size, c->ranks.rank};
  if (plan->peer_count) *m = (meeting){c, plan->what, peers, plan->peer_count, -1};
  for (int i = 0; i < plan->peer_count; i++) {
    const char *error = check_rank(c, peers[i]);
    if (error) return error;
    if (peers[i] == c->ranks.rank) m->me = i;
  }
  if (m->me < 0) return say("rank %d is not in the group of %s", c->ranks.rank, plan->what);
  if (plan->members && plan->members != m->count)
    return say("the program is for %d ranks, and the communicator has %d", plan->members, m->count);
  return NULL;
}

static const char *find_comm(const meeting *m, MPI_Comm *comm) {
  channel *c = m->c;
  const size_t bytes = m->count * sizeof(int);
  group *g = m->members ? c->groups : NULL;
  while (g && (g->count != m->count || memcmp(g->members, m->members, bytes) != 0)) g = g->older;
  if (m->members && !g) {
    if (!(g = malloc(sizeof *g + bytes))) return say("out of memory");
    *g = (group){c->groups, MPI_COMM_NULL, m->count};
    memcpy(g->members, m->members, bytes);
    c->groups = g;
    MPI_Group all, some;
    MPI_Comm_group(c->notices, &all);
    MPI_Group_incl(all, g->count, g->members, &some);
    enum { UNUSED_TAG = 2 }; /* Open MPI makes the group by messages on that communicator */
    const int status = MPI_Comm_create_group(c->notices, some, UNUSED_TAG, &g->comm);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    if (status) return say_status(status);
  }
  *comm = g ? g->comm : c->data;
  return NULL;
}

/* The kinds */

static int run_in_mpi(const meeting *m, const base_exchange *plan, void *in, void *out,
                      MPI_Comm comm) {
  const int bytes = plan->arrays[0].bytes, share = bytes / m->count;
  if (plan->kind == BASE_ALL_GATHER)
    return MPI_Allgather(in, bytes, MPI_BYTE, out, bytes, MPI_BYTE, comm);
  if (plan->kind == BASE_ALL_TO_ALL)
    return MPI_Alltoall(in, share, MPI_BYTE, out, share, MPI_BYTE, comm);
  if (plan->kind == BASE_BROADCAST) {
    if (m->me == plan->number) memcpy(out, in, bytes);
    return MPI_Bcast(out, bytes, MPI_BYTE, plan->number, comm);
  }
  const reduction r = reduction_of(plan);
  if (plan->kind == BASE_ALL_REDUCE) return MPI_Allreduce(in, out, r.count, r.type, r.op, comm);
  return MPI_Reduce_scatter_block(in, out, r.count, r.type, r.op, comm);
}

static const char *run_collective(const meeting *m, const base_exchange *plan, void *in,
                                  void *out) {
  const base_message form = plan->arrays[0];
  if (plan->kind == BASE_BROADCAST && (plan->number < 0 || plan->number >= m->count))
    return say("there is no rank %d among the communicator's %d", plan->number, m->count);
  if (plan->kind == BASE_ALL_REDUCE && form.bytes && form.bytes <= MOST_RIDING_BYTES) {
    const reduction r = reduction_of(plan);
    return meet(m, (transfer){.form = form, memcpy(out, in, form.bytes)}, &r);
  }
  if (plan->kind == BASE_BROADCAST && form.bytes && form.bytes <= MOST_RIDING_BYTES) {
    void *bits = m->me == plan->number ? memcpy(out, in, form.bytes) : memset(out, 0, form.bytes);
    return meet(m, (transfer){.form = form, bits}, &(reduction){MPI_BOR, MPI_BYTE, form.bytes});
  }
  /* The size is compared too, so that two signatures that happen to be equal do no harm. */
  int32_t sizes[2] = {form.bytes, -form.bytes};
  const reduction largest = {MPI_MAX, MPI_INT32_T, 2};
  const char *error = meet(m, (transfer){.form = {sizeof sizes, form.signature}, sizes}, &largest);
  if (!error && sizes[0] != -sizes[1]) return say("the ranks disagree on %s", plan->what);
  MPI_Comm comm = MPI_COMM_NULL;
  if (error || !form.bytes || (error = find_comm(m, &comm))) return error;
  return say_status(run_in_mpi(m, plan, in, out, comm));
}

static const char *run_messages(channel *c, const base_exchange *plan, const int32_t *peers,
                                void *const *arrays) {
  const int count = plan->in_count + plan->out_count;
  transfer all[BASE_MOST_MESSAGES];
  for (int i = 0; i < count; i++) {
    const int peer = peers[i] == MPI_PROC_NULL ? BASE_NO_RANK : peers[i];
    const char *error = peer == BASE_NO_RANK ? NULL : check_rank(c, peer);
    if (error) return error;
    all[i] = (transfer){peer, plan->arrays[i], arrays[i]};
    all[i].form.signature += (uint32_t)peers[count + i];
  }
  return move_all(c, plan->what, plan->in_count, all, plan->out_count, all + plan->in_count);
}

/* A message that nobody has taken would be taken for one of the next call. */
static const char *finish(const meeting *m) {
  int64_t surplus = m->c->surplus;
  m->c->stage++;
  const char *error = meet(m, (transfer){.form = {.bytes = sizeof surplus}, &surplus},
                           &(reduction){MPI_SUM, MPI_INT64_T, 1});
  m->c->stage++;
  if (error || !surplus) return error;
  return say("a message was sent that no rank received\n"
             "  hint: each message needs a sender and a receiver, in the same call");
}

static const char *count_strangers(const channel *c, int other, int32_t *count) {
  channel *inner;
  const char *error = find_channel(other, &inner);
  if (error) return error;
  MPI_Group groups[3];
  MPI_Comm_group(c->data, &groups[0]);
  MPI_Comm_group(inner->data, &groups[1]);
  MPI_Group_difference(groups[1], groups[0], &groups[2]);
  MPI_Group_size(groups[2], count);
  for (int i = 0; i < 2 + (*count > 0); i++) MPI_Group_free(&groups[i]);
  return NULL;
}

static const char *answer(const meeting *m, const base_exchange *plan, int32_t *answers) {
  answers[2] = MPI_PROC_NULL;
  answers[0] = m->me;
  answers[1] = plan->kind == BASE_PLACE ? m->count : 0;
  if (plan->kind == BASE_STRANGERS) return count_strangers(m->c, plan->number, answers);
  if (plan->kind == BASE_PLACE) return NULL;
  if (plan->number < 0 || plan->number >= m->c->ranks.grid_rank)
    return say("the communicator's grid has no axis %d\n  hint: make it with MPI_Cart_create",
               plan->number);
  memcpy(answers, m->c->neighbours[plan->number], 2 * sizeof *answers);
  return NULL;
}

static _Thread_local bool has_withdrawn;

static const char *run(channel *c, const base_exchange *plan, const int32_t *peers,
                       void *const *arrays) {
  if (plan->kind == BASE_REPLICATED) {
    if (plan->arrays[0].bytes) memcpy(arrays[1], arrays[0], plan->arrays[0].bytes);
    return NULL;
  }
  if (has_withdrawn && plan->kind < BASE_PLACE) {
    for (int i = plan->in_count; i < plan->in_count + plan->out_count; i++)
      if (plan->arrays[i].bytes) memset(arrays[i], 0, plan->arrays[i].bytes);
    return NULL;
  }
  if (plan->kind == BASE_MESSAGES) return run_messages(c, plan, peers, arrays);
  meeting m;
  const char *error = convene(c, plan, peers, &m);
  if (error) return error;
  if (plan->kind >= BASE_PLACE) return answer(&m, plan, arrays[0]);
  if (plan->kind == BASE_FINISH) return finish(&m);
  return run_collective(&m, plan, arrays[0], arrays[1]);
}

/* The interface */

static const char *exchange(int number, const base_exchange *plan, void *const *buffers) {
  if (plan->kind == BASE_WITHDRAW) {
    has_withdrawn |= *(const int32_t *)buffers[0] != 0;
    return NULL;
  }
  channel *c;
  const char *error = find_channel(number, &c);
  if (!error && (error = run(c, plan, buffers[0], buffers + 1))) give_up(number, error);
  return error;
}

static const char *describe(int number, base_ranks *ranks) {
  channel *c = NULL;
  const char *error = find_channel(number, &c);
  if (c) *ranks = c->ranks;
  return error;
}

static void end_failed_call(int number, const char *why) {
  has_withdrawn = false;
  give_up(number, why);
}

__attribute__((visibility("default"))) const base_transport BASE_TRANSPORT = {
    start_mpi, stop_mpi, open_channel, describe, exchange, end_failed_call};
