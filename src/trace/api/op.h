/* How a function of the array library is written, once for both modes.
 *
 * Declare it in a public header (reagent/macros.h says how), and define it by a callback that
 * builds StableHLO from its operands, and may throw:
 *
 *   static ir_value *sum(trace_op_call *c) {
 *     ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
 *     return ir_reduce(c->b, IR_ADD, c->in[0], &axes);
 *   }
 *
 *   rg_array(rg_sum)(rg_arg x, int count, const rg_arg *tags) {
 *     static const trace_op op = {sum, .operands = 1, .tags = "RG_AXIS RG_AXES"};
 *     return TRACE_APPLY(&op, count, tags, x);
 *   }
 *
 * In a trace the callback records. In eager mode it builds a program, which is compiled
 * (call/code.c) and cached by the op, the operands' types, the parameters and the
 * tags. So it must depend on nothing else. It reads parameters and tags with arg.h, fails with
 * TRACE_THROW, and checks values at run time with trace_check and trace_checked_index
 * (record/record.h).
 *
 * A function that makes views or writes arrays is written with public functions instead, after
 * TRACE_COMPOSITE; one that needs the objects themselves goes through TRACE_MAKE (object/entry.h).
 */
#ifndef TRACE_API_OP_H
#define TRACE_API_OP_H

#include "trace/api/assign.h"
#include "trace/api/list.h"
#include "trace/record/record.h"

typedef struct trace_op trace_op;

typedef struct {
  ir_builder *b;
  const trace_op *op;
  int count;
  ir_value **in;         /* the operands, with each list replaced by its arrays */
  const rg_arg *params;  /* the arguments after the operands */
  trace_args tags;       /* already checked against the op's */
  ir_value **tag_values; /* for trace_tag_value */
  ir_values yielded;
} trace_op_call;

enum {
  TRACE_PROMOTE = 1 << 0,   /* the operands get one element type */
  TRACE_INEXACT = 1 << 1,   /* with TRACE_PROMOTE: that is f64 if it would not be floating */
  TRACE_BROADCAST = 1 << 2, /* the operands get one shape */
  /* It may work on symbolic sizes (ir/ir.h), because it takes no number from a size but through
   * ir_length. */
  TRACE_ANY_LENGTH = 1 << 3,
  TRACE_STRONG = 1 << 4, /* a result is not weak, even if all the operands are C scalars */
  TRACE_LISTS = 1 << 5,  /* an operand may be a list */
  /* How it takes ragged arrays, if it is neither elementwise nor along an axis (ragged/whole.c). */
  TRACE_IN_ROWS = 1 << 6, /* row by row, with any plain array as one table for all rows */
  TRACE_TALLIES = 1 << 7, /* all their values at once */
  TRACE_JOINS = 1 << 8,   /* it concatenates, and so joins their rows */
  TRACE_ELEMENTWISE = TRACE_PROMOTE | TRACE_BROADCAST | TRACE_ANY_LENGTH,
};

struct trace_op {
  ir_value *(*build)(trace_op_call *c); /* returns the last result, or NULL if all are yielded */
  int operands; /* how many of the first arguments are arrays or C scalars */
  unsigned flags;
  const char *tags; /* those that apply, between spaces */
  base_kind kinds;  /* what the promoted operands may be; 0 is any */
  unsigned apart;   /* bit i keeps argument i out of the promotion */
  int variant;      /* for a callback that serves several functions: an opcode, say */
};

/* The arguments must be variables: the operands, and then parameters of any type that an rg_arg
 * holds (integers, an rg_dtype, doubles, an rg_shape, a string). */
#define TRACE_APPLY(op, count, tags, ...)                                                          \
  trace_apply(op, __func__, TRACE_ARGS(__VA_ARGS__), (trace_args){count, tags})
#define TRACE_APPLY_LIST(op, count, tags, ...)                                                     \
  trace_apply_list(op, __func__, TRACE_ARGS(__VA_ARGS__), (trace_args){count, tags})

rg_array trace_apply(const trace_op *op, const char *name, trace_args args, trace_args tags);
rg_list trace_apply_list(const trace_op *op, const char *name, trace_args args, trace_args tags);
/* The same inside an entry, on arrays. The results are held. */
trace_arrays trace_apply_to(const trace_op *op, trace_arrays operands, trace_args params,
                            trace_args tags);

/* An op with all that it is given. `arrays` are the operands, and then those among the tags. */
typedef struct {
  const trace_op *op;
  trace_arrays arrays;
  int operand_count;
  const bool *promoted; /* for each operand */
  trace_args params, tags;
} trace_application;

trace_arrays trace_apply_now(const trace_application *a);

/* Whole definitions. The arguments after the name initialise the trace_op. */
#define TRACE_UNARY(name, ...)                                                                     \
  rg_array(name)(rg_arg x) {                                                                       \
    static const trace_op op = {__VA_ARGS__, .operands = 1};                                       \
    return TRACE_APPLY(&op, 0, NULL, x);                                                           \
  }
#define TRACE_BINARY(name, ...)                                                                    \
  rg_array(name)(rg_arg x, rg_arg y) {                                                             \
    static const trace_op op = {__VA_ARGS__, .operands = 2};                                       \
    return TRACE_APPLY(&op, 0, NULL, x, y);                                                        \
  }
#define TRACE_UNARY_TAGS(name, ...)                                                                \
  rg_array(name)(rg_arg x, int count, const rg_arg *tags) {                                        \
    static const trace_op op = {__VA_ARGS__, .operands = 1};                                       \
    return TRACE_APPLY(&op, count, tags, x);                                                       \
  }
#define TRACE_BINARY_TAGS(name, ...)                                                               \
  rg_array(name)(rg_arg x, rg_arg y, int count, const rg_arg *tags) {                              \
    static const trace_op op = {__VA_ARGS__, .operands = 2};                                       \
    return TRACE_APPLY(&op, count, tags, x, y);                                                    \
  }

/* For callbacks */

/* Adds a result, before the one that the callback returns. */
void trace_yield(trace_op_call *c, ir_value *result);
/* The array or C scalar of a tag, converted to `dtype`; NULL if the tag is not given. */
ir_value *trace_tag_value(trace_op_call *c, const char *name, base_dtype dtype);
/* "f32[2,3]", for a message. */
const char *trace_value_str(const ir_value *value);

#endif
