/* Finding a program's arguments among named arrays. The functions here throw.
 *
 * Names are compared as paths, however they are spelt: JAX's `params['dense']['bias']`, PyTorch's
 * `params.dense.bias` and Flax's `params/dense/bias` are one. An argument takes the array of its
 * whole path. Failing that, it takes the one of its path without the first part, since that part is
 * the name of a Python parameter, which a checkpoint does not know. */
#ifndef IO_NAMES_H
#define IO_NAMES_H

#include "base/arena.h"

/* An array that an argument may take. */
typedef struct {
  const char *name;
  /* NULL, or the argument or group of arguments that it is meant for: a path, or a number. The name
   * continues that path. Those arguments then take no other offer. */
  const char *group;
  const char *origin; /* its file or list, for messages */
  bool is_alone;      /* it is no part of a checkpoint: its file can hold only one array */
} io_offer;

typedef BASE_LIST(io_offer) io_offers;

/* An argument with no offer is lacking if it seems to belong to a checkpoint: if it is in a group
 * that has offers, or if its path starts or ends as that of an argument which a checkpoint fills.
 */
enum { IO_NO_OFFER = -1, IO_LACKING = -2 };

/* For each argument, the index of its offer, or one of those. A name may be NULL. It is an error if
 * two offers fit one argument, or if arguments of two names would take one offer. */
int *io_match_names(base_arena *arena, int count, const char *const *names, io_offers offers);

/* Whether the argument is the group, or is in it. */
bool io_is_in_group(int index, const char *name, const char *group);

/* Changes the names as a JSON file says: a list of them all, or an object that gives the new name
 * for an old name or a number. The new ones are in the arena. */
void io_rename(base_arena *arena, const char *path, int count, const char **names);

#endif
