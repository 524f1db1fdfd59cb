/* Sending and receiving.
 *
 * A message's tag is its signature, and the receiver looks at the tag and the size before it takes
 * the message. So ranks that disagree on a shape find out, at no cost to those that agree.
 *
 * No receive is posted ahead, and a rank stays until each of its messages is taken or its receiver
 * is gone. So after a failure, MPI touches no buffer of the call again. */
#include "channel.h"

#include <sched.h>
#include <string.h>

/* A message on one host comes within a few tries. After these, a wait lets other ranks have the
 * core, and looks for notices. */
enum { QUICK_TRIES = 100 };
static const double SECONDS_BETWEEN_QUESTIONS = 1;

typedef struct {
  int peer, tries;
  double asked_at;
} patience;

/* What the peer sent before its notice gets one more try. */
static bool keeps_waiting(channel *c, patience *p) {
  if (p->tries < QUICK_TRIES) return ++p->tries;
  if (c->peers[p->peer].is_gone) return false;
  listen_for_notices(c);
  sched_yield();
  const double now = MPI_Wtime();
  if (!p->asked_at) p->asked_at = now;
  if (now > p->asked_at + SECONDS_BETWEEN_QUESTIONS) {
    ask_after(c, p->peer);
    p->asked_at = now;
  }
  return true;
}

static int tag_of(const channel *c, const transfer *t) {
  return (int)(t->form.signature % c->tag_count);
}

/* Takes the next message from the peer of `t`, into the first receive from there on that it fits.
 * That one loses its peer. */
static const char *receive(channel *c, const char *what, transfer *t, const transfer *end) {
  const int from = t->peer;
  MPI_Message message;
  MPI_Status status;
  int has_come = 0, bytes;
  for (patience p = {.peer = from};;) {
    const int failure = MPI_Improbe(from, MPI_ANY_TAG, c->data, &has_come, &message, &status);
    if (failure) return say_status(failure);
    if (has_come) break;
    if (!keeps_waiting(c, &p)) return pass_on_notice(c);
  }
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  while (t < end && (t->peer != from || tag_of(c, t) != status.MPI_TAG || t->form.bytes != bytes))
    t++;
  if (t == end)
    return say("rank %d makes %s here, and rank %d another exchange, or one of another shape or "
               "type\n  hint: the ranks must make the same exchanges, in the same order",
               c->ranks.rank, what, from);
  t->peer = BASE_NO_RANK;
  return say_status(MPI_Mrecv(t->data, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE));
}

static bool is_taken(channel *c, int peer, MPI_Request *request) {
  int is_done = 0;
  for (patience p = {.peer = peer};;) {
    if (MPI_Test(request, &is_done, MPI_STATUS_IGNORE) || is_done) return true;
    const bool is_own_and_lost = peer == c->ranks.rank && c->failure[0];
    if (is_own_and_lost || !keeps_waiting(c, &p)) break;
  }
  MPI_Request_free(request);
  return false;
}

const char *move_all(channel *c, const char *what, int send_count, const transfer *sends,
                     int receive_count, transfer *receives) {
  MPI_Request requests[BASE_MOST_MESSAGES];
  const char *error = NULL;
  for (int i = 0; i < send_count; i++) {
    const transfer *t = &sends[i];
    requests[i] = MPI_REQUEST_NULL;
    if (t->peer == BASE_NO_RANK || error) continue;
    c->peers[t->peer].sent++, c->surplus++;
    error = say_status(
        MPI_Isend(t->data, t->form.bytes, MPI_BYTE, t->peer, tag_of(c, t), c->data, &requests[i]));
  }
  const transfer *end = receives + receive_count;
  for (const transfer *t = receives; t < end; t++) {
    if (t->peer != BASE_NO_RANK)
      c->peers[t->peer].awaited++, c->surplus--;
    else if (t->form.bytes)
      memset(t->data, 0, t->form.bytes);
  }
  for (transfer *t = receives; t < end; t++)
    while (t->peer != BASE_NO_RANK && !error) error = receive(c, what, t, end);
  if (error) give_up(c->ranks.channel, error);
  for (int i = 0; i < send_count; i++)
    if (!is_taken(c, sends[i].peer, &requests[i]) && !error) error = pass_on_notice(c);
  return error;
}
