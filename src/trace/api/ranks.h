/* An rg_comm is the number of a channel (base/exchange.h), counted from 1. */
#ifndef TRACE_API_RANKS_H
#define TRACE_API_RANKS_H

#include "ranks/ranks.h"
#include "trace/object/entry.h"

static inline rg_comm trace_comm_of(int channel) { return (rg_comm){(uint64_t)channel + 1}; }

/* From here on the other ranks hear of a failure, even of an argument that is refused. */
static inline void trace_expect_ranks(void) { trace_here.others_wait |= !trace_here.recorder; }

/* For what takes a function's derivative as if it were all this rank's. */
static inline void trace_refuse_exchanges(const ir_block *block) {
  if (ir_block_holds_exchange(block))
    base_throw(BASE_UNSUPPORTED, trace_here.loc,
               "the function exchanges with other ranks, so its Jacobian is not one rank's\n"
               "  hint: take products with it, by rg_jvp or rg_vjp");
}

static inline base_ranks trace_ranks_arg(rg_arg id) {
  if (!id.value.id || id.value.id > INT32_MAX)
    TRACE_THROW("the communicator is invalid\n  hint: make it with rg_comm_new");
  return ranks_describe((int)id.value.id - 1);
}

#endif
