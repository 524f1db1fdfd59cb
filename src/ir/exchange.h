/* Exchanges between the ranks of an MPI communicator, as custom calls. base/exchange.h lists the
 * kinds, with their operands and results.
 *
 * An exchange has a side effect, so no pass drops, repeats or reorders one. A question has none. */
#ifndef IR_EXCHANGE_H
#define IR_EXCHANGE_H

#include "base/exchange.h"
#include "ir/build.h"

#define IR_EXCHANGE "reagent.exchange"
#define IR_RANK_QUESTION "reagent.rank_question"
/* Marks around a shard_map, which ranks_localize removes. Each takes an array, and a constant with
 * the first indices of each rank's piece. */
#define IR_OWN_PIECE "reagent.own_piece"
#define IR_WHOLE_OF_PIECES "reagent.whole_of_pieces"

typedef struct {
  base_exchange_kind kind;
  int channel;
  int members; /* the size of the group; it binds only where there is a stack */
  int number;
  base_combiner combiner;
} ir_exchange_attrs;

static inline bool ir_takes_stack(base_exchange_kind kind) {
  return kind == BASE_REDUCE_SCATTER || kind == BASE_ALL_TO_ALL;
}
static inline bool ir_gives_stack(base_exchange_kind kind) {
  return kind == BASE_ALL_GATHER || kind == BASE_ALL_TO_ALL;
}
static inline bool ir_has_stack(base_exchange_kind kind) {
  return ir_takes_stack(kind) || ir_gives_stack(kind);
}
static inline bool ir_combines(base_exchange_kind kind) {
  return kind == BASE_ALL_REDUCE || kind == BASE_REDUCE_SCATTER;
}

/* Reading */

/* Whether the op is of any of the kinds. */
bool ir_is_exchange(const ir_op *op);
/* Throws if the op's operands and results are not those of its kind. */
ir_exchange_attrs ir_exchange_of(const ir_op *op);
/* Whether the op, or one in its regions, is an exchange that all ranks must make alike. */
bool ir_holds_exchange(const ir_op *op);
bool ir_block_holds_exchange(const ir_block *block);
/* BASE_COMBINERS if the opcode is none of them. */
base_combiner ir_combiner_of(ir_opcode code);
ir_opcode ir_opcode_of(base_combiner combiner);

/* Building. `group` is a vector of i32 ranks, or NULL for all. */

ir_op *ir_exchange(ir_builder *b, ir_exchange_attrs how, ir_value *group, ir_values arrays,
                   int out_count, const ir_type *const *types);
/* Any kind that takes one array and gives one. A reduction may be of any element type. */
ir_value *ir_collective(ir_builder *b, ir_exchange_attrs how, ir_value *group, ir_value *x);
/* One of the answers to a question, as an i32 scalar. */
ir_value *ir_ask_rank(ir_builder *b, ir_exchange_attrs question, ir_value *group, int which);
/* The rest of the call makes no exchange if this integer scalar is not 0. */
void ir_withdraw_if(ir_builder *b, ir_value *status);

/* One of the arrays that BASE_MESSAGES moves. The peer and the label are integer scalars. */
typedef struct {
  ir_value *peer, *label;
  ir_value *sent;          /* NULL for one that is received, */
  const ir_type *received; /* and then its type */
} ir_message;

/* Returns those that are received, in order. */
ir_value **ir_messages(ir_builder *b, int channel, int count, const ir_message *messages);
/* The messages of such an op, in the module's arena. */
ir_message *ir_messages_of(ir_builder *b, const ir_op *op);

#endif
