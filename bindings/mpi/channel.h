/* libreagent_mpi: exchanges on the user's MPI (base/exchange.h).
 *
 *   channel.c   opening and closing, and the notices by which a failure spreads
 *   messages.c  sending and receiving, with waits that a notice ends
 *   exchange.c  each kind of exchange */
#ifndef MPI_CHANNEL_H
#define MPI_CHANNEL_H

#include "base/exchange.h"

#include <mpi.h>

enum { NOTICE_BYTES = 400 }; /* small enough that every MPI sends it without waiting */

/* Some of a channel's ranks, which a collective has run on. */
typedef struct group {
  struct group *older;
  MPI_Comm comm;
  int count, members[];
} group;

/* What a rank knows of another. */
typedef struct {
  uint32_t sent, awaited; /* how many messages have been started, to it and from it */
  bool is_gone;           /* it has failed or ended */
} contact;

typedef struct channel {
  struct channel *older;
  base_ranks ranks;
  MPI_Comm data, notices;
  MPI_Request closing;
  unsigned tag_count;
  int neighbours[BASE_MAX_RANK][2];
  group *groups;
  bool is_open;
  _Atomic bool is_spare; /* its communicator has been freed, so another may have it */
  contact *peers;
  int64_t stage;              /* it counts up as BASE_FINISH begins, and as that ends */
  int64_t surplus;            /* of all the messages sent over those awaited */
  char heard[NOTICE_BYTES];   /* the first notice from another rank */
  char failure[NOTICE_BYTES]; /* empty until this rank has given up */
} channel;

/* channel.c */

/* Formats this thread's error. */
const char *say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* NULL for MPI_SUCCESS. */
const char *say_status(int status);
const char *start_mpi(void);
void stop_mpi(void);
const char *open_channel(int comm, bool renews, int *number);
/* Finds a channel that is open and has not failed. */
const char *find_channel(int number, channel **found);
void give_up(int number, const char *why);
/* Gives up, for a rank that is gone. */
const char *pass_on_notice(channel *c);
/* Takes in the notices that have come. */
void listen_for_notices(channel *c);
/* Has the rank send a notice if this one waits for it in vain. */
void ask_after(channel *c, int rank);

/* messages.c */

typedef struct {
  int peer; /* or BASE_NO_RANK */
  base_message form;
  void *data;
} transfer;

/* It uses up the receives. On failure it has given up. `what` is for the error. */
const char *move_all(channel *c, const char *what, int send_count, const transfer *sends,
                     int receive_count, transfer *receives);

#endif
