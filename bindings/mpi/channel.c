/* Channels, and the notices that keep a failure from becoming a hang.
 *
 * A channel has two copies of the user's communicator, so that our messages never meet the
 * program's. One carries data, and the other notices. A rank that gives up sends every other rank a
 * notice with the reason. A rank that has waited a while listens for notices, and gives up in turn
 * if it waits for one that is gone.
 *
 * A rank that ends in good order sends nothing, since that would take every pair of ranks a message
 * in each run. But it stays until all have ended, and answers those who ask after it. So does any
 * rank that waits. A question carries the counts of the messages between the two, which
 * tell whether the asker waits in vain, or its message is only slow. */
#include "channel.h"

#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GONE, QUESTION }; /* the tags of notices */

typedef struct {
  int64_t stage;
  contact counts;
} question;

static channel *_Atomic newest; /* it only grows, so it is read with no lock */
static _Thread_local char error_text[2 * NOTICE_BYTES];

const char *say(const char *format, ...) {
  va_list args;
  va_start(args, format);
  vsnprintf(error_text, sizeof error_text, format, args);
  va_end(args);
  return error_text;
}

const char *say_status(int status) {
  if (status == MPI_SUCCESS) return NULL;
  char text[MPI_MAX_ERROR_STRING];
  MPI_Error_string(status, text, &(int){0});
  return say("MPI failed: %s", text);
}

/* Notices */

static void tell(const channel *c, int rank, const char *notice) {
  MPI_Send(notice, (int)strlen(notice) + 1, MPI_CHAR, rank, GONE, c->notices);
}

void ask_after(channel *c, int rank) {
  const question q = {c->stage, c->peers[rank]};
  MPI_Send(&q, sizeof q, MPI_CHAR, rank, QUESTION, c->notices);
}

/* The counts wrap round. */
static bool exceeds(uint32_t a, uint32_t b) { return (int32_t)(a - b) > 0; }

/* What this rank does, if the asker waits for it in vain; else NULL. At a later stage than the
 * asker's, it has started every message that it will in that one. */
static const char *excuse(const channel *c, int asker, const char *notice) {
  question q;
  memcpy(&q, notice, sizeof q);
  const contact *own = &c->peers[asker];
  if (!c->is_open) return "has ended without making this exchange";
  const bool is_awaited = exceeds(q.counts.awaited, own->sent);
  if (c->stage > q.stage && (is_awaited || exceeds(q.counts.sent, own->awaited)))
    return "has ended its call without making this exchange";
  if (is_awaited && exceeds(own->awaited, q.counts.sent))
    return "and a rank that it waits for each want the other to send first";
  return NULL;
}

static bool take_notice(channel *c, int tag) {
  int has_come;
  MPI_Status status;
  if (MPI_Iprobe(MPI_ANY_SOURCE, tag, c->notices, &has_come, &status) || !has_come) return false;
  char notice[NOTICE_BYTES] = "";
  const int rank = status.MPI_SOURCE;
  MPI_Recv(notice, sizeof notice, MPI_CHAR, rank, tag, c->notices, MPI_STATUS_IGNORE);
  if (tag == GONE) {
    c->peers[rank].is_gone = true;
    if (!c->heard[0]) memcpy(c->heard, notice, sizeof notice);
    return true;
  }
  const char *what = c->peers[rank].is_gone ? NULL : excuse(c, rank, notice);
  if (!what) return true;
  snprintf(notice, sizeof notice,
           "rank %d %s\n  hint: every rank of a communicator must make each call on it, and each "
           "message needs a sender and a receiver",
           c->ranks.rank, what);
  tell(c, rank, notice);
  return true;
}

void listen_for_notices(channel *c) {
  while (take_notice(c, GONE) || take_notice(c, QUESTION)) continue;
}

static void tell_all(channel *c) {
  for (int rank = 0; rank < c->ranks.size; rank++)
    if (rank != c->ranks.rank) tell(c, rank, c->failure);
}

const char *pass_on_notice(channel *c) {
  memcpy(c->failure, c->heard, sizeof c->failure);
  tell_all(c);
  return c->failure;
}

void give_up(int number, const char *why) {
  for (channel *c = newest; c; c = c->older) {
    if (!c->is_open || c->failure[0] || (number >= 0 && c->ranks.channel != number)) continue;
    snprintf(c->failure, sizeof c->failure, "rank %d failed: %s", c->ranks.rank, why);
    tell_all(c);
  }
}

/* Closing */

/* MPI may never finish with the messages of a channel that has failed, so those are left to it. */
static void release(channel *c) {
  for (group *g = c->groups; g; g = c->groups) {
    c->groups = g->older;
    MPI_Comm_free(&g->comm);
    free(g);
  }
  if (!c->failure[0] && !c->heard[0]) {
    MPI_Comm_free(&c->data);
    MPI_Comm_free(&c->notices);
  }
  free(c->peers);
  c->peers = NULL;
}

/* With NULL, all of them at once: a rank may be waiting for this one on any. */
static void close_channels(const channel *only) {
  for (channel *c = newest; c; c = c->older) {
    if (!c->is_open || (only && c != only)) continue;
    c->is_open = false;
    MPI_Ibarrier(c->notices, &c->closing);
  }
  for (bool waits = true; waits; sched_yield()) {
    waits = false;
    for (channel *c = newest; c; c = c->older) {
      if (c->closing == MPI_REQUEST_NULL) continue;
      int all_have_come;
      const int status = MPI_Test(&c->closing, &all_have_come, MPI_STATUS_IGNORE);
      listen_for_notices(c);
      if (status || all_have_come) release(c);
      if (status) c->closing = MPI_REQUEST_NULL;
      waits |= c->closing != MPI_REQUEST_NULL;
    }
  }
}

/* MPI_Comm_free calls this with the communicator's channel, and MPI_Finalize first with NULL. */
static int on_delete(MPI_Comm comm, int key, void *its_channel, void *unused) {
  (void)comm, (void)key, (void)unused;
  channel *c = its_channel;
  close_channels(c);
  if (c) c->is_spare = true;
  return MPI_SUCCESS;
}

/* Opening */

/* If the program has another MPI, our calls reach that one, and it would misread every handle. */
static const char *check_mpi(void) {
  static char version[1 << 13]; /* MPICH's limit, which is the larger */
  MPI_Get_library_version(version, &(int){0});
#ifdef OPEN_MPI
  const bool is_ours = strstr(version, "Open MPI") || strstr(version, "Spectrum");
#else
  const bool is_ours = !strstr(version, "Open MPI");
#endif
  if (!is_ours)
    return say("libreagent_mpi was built for another MPI than the program's, which is %.*s\n"
               "  hint: build it with this one's mpicc, and name the file in REAGENT_MPI",
               (int)strcspn(version, ",\n"), version);
  int has_begun, has_ended;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  if (has_begun && !has_ended) return NULL;
  return say("MPI is not running\n  hint: make this call between MPI_Init and MPI_Finalize");
}

static void find_grid(channel *c) {
  base_ranks *r = &c->ranks;
  int topology, periods[BASE_MAX_RANK];
  MPI_Topo_test(c->data, &topology);
  if (topology != MPI_CART) return;
  MPI_Cartdim_get(c->data, &r->grid_rank);
  if (r->grid_rank > BASE_MAX_RANK) r->grid_rank = 0;
  if (r->grid_rank) MPI_Cart_get(c->data, r->grid_rank, r->grid, periods, r->place);
  for (int axis = 0; axis < r->grid_rank; axis++) {
    int *pair = c->neighbours[axis];
    MPI_Cart_shift(c->data, axis, 1, &pair[0], &pair[1]);
    for (int side = 0; side < 2; side++)
      if (pair[side] == MPI_PROC_NULL) pair[side] = BASE_NO_RANK;
  }
}

static const char *connect_ranks(channel *c, MPI_Comm comm) {
  *c = (channel){c->older, {.channel = c->ranks.channel}, .closing = MPI_REQUEST_NULL};
  int status = MPI_Comm_dup(comm, &c->data), *largest_tag, has_tag;
  if (!status) status = MPI_Comm_dup(comm, &c->notices);
  if (status) return say_status(status);
  MPI_Comm_set_errhandler(c->data, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(c->notices, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &c->ranks.rank);
  MPI_Comm_size(comm, &c->ranks.size);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&largest_tag, &has_tag);
  c->tag_count = (unsigned)*largest_tag;
  find_grid(c);
  c->peers = calloc(c->ranks.size, sizeof *c->peers);
  c->is_open = c->peers;
  return c->is_open ? NULL : say("out of memory");
}

/* It is closed, and in the list. */
static channel *unused_channel(void) {
  channel *c = newest;
  while (c && !atomic_exchange(&c->is_spare, false)) c = c->older;
  if (c || !(c = malloc(sizeof *c))) return c;
  *c = (channel){newest, {.channel = -1}, .closing = MPI_REQUEST_NULL};
  while (!atomic_compare_exchange_weak(&newest, &c->older, c)) continue;
  return c;
}

static const char *channel_of(MPI_Comm comm, bool renews, channel **found) {
  static int key = MPI_KEYVAL_INVALID;
  static atomic_int last_number;
  if (key == MPI_KEYVAL_INVALID) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    int at_the_end;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &at_the_end, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, at_the_end, NULL);
  }
  int has_one, is_between;
  MPI_Comm_get_attr(comm, key, (void *)found, &has_one);
  if (has_one && !renews) return NULL;
  if (has_one) {
    close_channels(*found);
    return connect_ranks(*found, comm);
  }
  MPI_Comm_test_inter(comm, &is_between);
  if (is_between) return say("this is an intercommunicator\n  hint: use MPI_Intercomm_merge");
  channel *c = *found = unused_channel();
  if (!c) return say("out of memory");
  c->ranks.channel = comm == MPI_COMM_WORLD ? 0 : ++last_number;
  const char *error = connect_ranks(c, comm);
  MPI_Comm_set_attr(comm, key, c);
  return error;
}

const char *open_channel(int comm, bool renews, int *number) {
  const char *error = check_mpi();
  if (error) return error;
  MPI_Comm given = MPI_Comm_f2c(comm);
  if (!given || given == MPI_COMM_NULL)
    return say("the communicator is MPI_COMM_NULL, or has been freed");
  channel *c = NULL;
  error = channel_of(given, renews, &c);
  if (!error) *number = c->ranks.channel;
  return error;
}

const char *find_channel(int number, channel **found) {
  channel *c = newest;
  while (c && c->ranks.channel != number) c = c->older;
  if (!c && number == 0) {
    const char *error = check_mpi();
    if (error || (error = channel_of(MPI_COMM_WORLD, false, &c))) return error;
  }
  if (!c || !c->is_open) return say("the communicator has been freed, or MPI has ended");
  *found = c;
  if (!c->failure[0]) return NULL;
  return say("the communicator is out of use, since %.*s\n"
             "  hint: to go on, call rg_comm_new on every rank",
             (int)strcspn(c->failure, "\n"), c->failure);
}

const char *start_mpi(void) {
  return say_status(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}));
}

void stop_mpi(void) { MPI_Finalize(); }
