/* Running on the ranks of an MPI job: the way to libreagent_mpi, and the pass that makes a
 * program's exchanges (ir/exchange.h) into calls of it. The functions throw, unless they say
 * otherwise. */
#ifndef RANKS_RANKS_H
#define RANKS_RANKS_H

#include "ir/exchange.h"

/* transport.c */

/* Loads the library on first need. */
const base_transport *ranks_transport(void);
/* Throws the text of one of its functions, unless that is NULL. */
void ranks_check(const char *failure);
base_ranks ranks_describe(int channel);
/* Whether the process has an MPI, and that is of MPICH's family and not Open MPI. It loads nothing.
 */
bool ranks_has_mpich(void);
/* Runs a plan. It never throws, and returns NULL or the failure. */
const char *ranks_exchange(const base_exchange *plan, void *const *buffers);
/* Tells the ranks of every channel that this one has failed. It never throws. */
void ranks_give_up(const char *why);

/* lower.c */

/* Makes each exchange a host call, whose first operand is its plan, and ends the function by
 * waiting for the other ranks. Returns the number of channels that it uses. */
int ranks_lower(ir_module *module, ir_func *entry);
/* Whether the op is such a host call. */
bool ranks_is_lowered(const ir_op *op);

#endif
