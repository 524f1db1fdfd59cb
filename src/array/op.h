/* How a function of the array library is declared and applied. trace/api/op.h says how one is
 * written, and ir/toolkit/formula.h gives the macros for its arithmetic. Whatever this folder's
 * headers declare may throw. */
#ifndef ARRAY_OP_H
#define ARRAY_OP_H

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/matrix.h"
#include "trace/api/op.h"
#include "trace/record/lengths.h"
#include "transform/transform.h"

#include <math.h>
#include <string.h>

enum { ARRAY_FLOATING = TRACE_PROMOTE | TRACE_INEXACT };

#define ARRAY_ORDERED ((base_kind)(BASE_KIND_ANY & ~BASE_KIND_COMPLEX))
#define ARRAY_REAL ((base_kind)(BASE_KIND_INTEGER | BASE_KIND_FLOAT))
#define ARRAY_AXES_TAGS "RG_AXIS RG_AXES RG_KEEPDIMS"

/* Defines a function of one array and tags that has several results. */
#define ARRAY_UNARY_LIST(name, ...)                                                                \
  rg_list(name)(rg_arg x, int count, const rg_arg *tags) {                                         \
    static const trace_op op = {__VA_ARGS__, .operands = 1};                                       \
    return TRACE_APPLY_LIST(&op, count, tags, x);                                                  \
  }

/* Bodies for TRACE_MAKE, whose data is a trace_op. The call's tail holds any number of operands and
 * then the tags, and its arguments are the op's parameters. */
void *array_of_many(const trace_call *c);
void *array_list_of_many(const trace_call *c);

/* An op whose results have a length that depends on the data. */
typedef struct {
  trace_op count; /* computes that length, as an i64 scalar, in eager mode */
  trace_op fill;  /* gets it, or RG_SIZE, or IR_DYNAMIC, as its parameter */
  /* May be zeroed. What it computes for both of them comes after their operands. */
  trace_op shared;
} array_sized_op;

/* Applies the array_sized_op in the call's data. */
trace_arrays array_apply_sized(const trace_call *c);

/* For the `fill` callback: the size. The call fails if the i64 scalar `needed` exceeds it, unless
 * RG_TRUNCATE allows that. In a trace without RG_SIZE it is IR_DYNAMIC. */
int64_t array_checked_size(const trace_op_call *c, ir_value *needed);

#define ARRAY_SIZE_TAGS "RG_SIZE RG_TRUNCATE"

#endif
