/* What passes between Reagent and libreagent_mpi, the small library that is built against the
 * user's MPI. No type of MPI's appears here, so neither libreagent nor an export depends on one.
 *
 * A channel is our private copy of one of the program's communicators. It has a number, and 0 is
 * that of MPI_COMM_WORLD, which opens on first use. */
#ifndef BASE_EXCHANGE_H
#define BASE_EXCHANGE_H

#include "base/dtype.h"

/* Each takes `peers`, of i32, and then its arrays. For a collective, the peers are the ranks of
 * this rank's group, or none for all. A stack has an item for each member. */
typedef enum {
  BASE_ALL_REDUCE,
  BASE_ALL_GATHER,     /* gives a stack */
  BASE_REDUCE_SCATTER, /* takes a stack, and gives the reduction of this member's items */
  BASE_ALL_TO_ALL,     /* takes a stack, and gives that of this member's items */
  BASE_BROADCAST,      /* from the member `number` */
  /* Sends the operands and receives the results, all at once. The peers are a rank for each, and
   * then a label for each. A rank's messages arrive in order, and each goes to the first result
   * that has its label and type. From BASE_NO_RANK or MPI_PROC_NULL come zeros. */
  BASE_MESSAGES,
  BASE_FINISH, /* ends a call: it returns once every rank has come this far. It has no arrays */
  /* The rest involve no other rank. */
  BASE_REPLICATED, /* a copy of what all ranks hold alike; only its derivative is an exchange */
  BASE_WITHDRAW,   /* if its one peer is not 0, the call has failed, and its exchanges do nothing */
  /* These are questions, and each gives three i32, of which the last is MPI_PROC_NULL. */
  BASE_PLACE,      /* this rank's place in its group, and the group's size */
  BASE_NEIGHBOURS, /* the ranks before and after this one, along the grid's axis `number` */
  BASE_STRANGERS,  /* how many ranks of the channel `number` are not in this one, and 0 */
  BASE_EXCHANGE_KINDS
} base_exchange_kind;

typedef enum {
  BASE_SUM,
  BASE_PRODUCT,
  BASE_MINIMUM,
  BASE_MAXIMUM,
  BASE_BITS_AND,
  BASE_BITS_OR,
  BASE_BITS_XOR,
  BASE_COMBINERS
} base_combiner;

enum { BASE_NO_RANK = INT32_MIN, BASE_MOST_MESSAGES = 256 };

typedef struct {
  int32_t bytes;
  uint32_t signature; /* of the exchange and the array's type; the ranks must agree on it */
} base_message;

/* One exchange, as plain bytes that compiled code can carry. */
typedef struct {
  int32_t kind, channel, number;
  int32_t combiner, dtype; /* of a reduction: integers of 32 or 64 bits, f32, f64 or complex */
  int32_t members;         /* the size that the group must have; 0 for any */
  int32_t peer_count, in_count, out_count;
  int32_t line;
  char file[120], what[96]; /* for errors */
  base_message arrays[];    /* the operands after the peers, and then the results */
} base_exchange;

typedef struct {
  int channel, rank, size;
  int grid_rank; /* 0 unless the communicator is Cartesian */
  int grid[BASE_MAX_RANK], place[BASE_MAX_RANK];
} base_ranks;

/* A function that returns text returns NULL on success. The text lasts until this thread's next
 * failure. */
typedef struct {
  /* For the command, which has no MPI of its own. */
  const char *(*start)(void);
  void (*stop)(void);
  /* `comm` is a Fortran handle. A channel that has failed stays so unless all its ranks renew it.
   */
  const char *(*open)(int comm, bool renews, int *channel);
  const char *(*describe)(int channel, base_ranks *ranks);
  /* `buffers` holds the peers, the operands and the results. */
  const char *(*exchange)(int channel, const base_exchange *plan, void *const *buffers);
  /* Tells the other ranks that this one has failed, on a channel or with -1 on all. It must
   * follow every call that failed. */
  void (*give_up)(int channel, const char *why);
} base_transport;

#define BASE_TRANSPORT reagent_mpi_1 /* the one symbol of libreagent_mpi, with its version */

#endif
