/* Recording a trace.
 *
 * A traced root is a variable: a write gives it a new SSA value. A region (a branch, a loop's body,
 * a transformed function) keeps its own version of each outer variable that it touches, so when it
 * closes, its versions say what it changed. A concrete root that the trace touches gets a traced
 * stand-in, and becomes an argument of the program. Everything here acts on this thread's trace. */
#ifndef TRACE_RECORD_RECORD_H
#define TRACE_RECORD_RECORD_H

#include "ir/toolkit/lengths.h"
#include "ir/toolkit/range.h"
#include "ir/toolkit/scan.h"
#include "trace/record/view.h"
#include "trace/storage/ragged.h"
#include "transform/sizes/pad.h"

typedef struct trace_variable trace_variable;
typedef struct trace_region trace_region;

typedef struct trace_version {
  trace_variable *variable;
  trace_region *region;
  struct trace_version *outer; /* NULL where the variable was made */
  ir_value *value;
  ir_value *entry; /* the value on entering the region; in a loop, a block argument */
  bool written;
} trace_version;

struct trace_variable {
  trace_version *newest;
  base_loc made, written_at;
  int scalar_reads;
  struct trace_buffer *buffer; /* NULL, or the wrapped memory that it stands for (buffer.h) */
  bool constant;               /* never written, so a loop need not carry it */
  bool watched;
  bool takes_max; /* under rg_vmap, it gets the largest of the lanes' values */
};

struct trace_region {
  trace_region *outer;
  ir_builder builder;
  base_loc loc;
  int depth;
  bool is_loop, is_rule, closed;
  BASE_LIST(trace_version *) versions; /* of outer variables */
};

/* An argument that a transform hands its function instead of `origin`. It is right as long as
 * neither is used after the other is written. */
typedef struct trace_shadow {
  struct trace_shadow *next;
  const trace_region *region;
  trace_array *argument, *origin;
  bool stale, written;
} trace_shadow;

/* A trace that asks whether a branch or loop changes C variables. The body at `loc` leaves nothing
 * in the program, so the program must be the same whichever of its blocks runs. */
typedef struct {
  base_loc loc;
  bool runs[2];    /* each block; of a loop, one pass or else many */
  bool keeps_else; /* but the second block stays in the program */
  uint8_t filler;  /* 0, or a byte that fills a wrapped buffer when the trace first writes it */
} trace_trial;

/* What the symbol of a row or a cut stands for (lengths.c). */
typedef struct {
  ir_value *mask;             /* NULL, or the mask or the ends of rows whose elements it counts */
  transform_length_rule rule; /* or else this; zeros for a whole row */
  int64_t room;               /* 0, or the size that bounds it if no other does */
  ir_value *built[2];         /* for trace_built_for */
} trace_row_length;

typedef struct trace_recorder {
  trace_recorder_head head;
  base_loc loc;      /* of the call that is traced */
  uint64_t failures; /* of the thread, when the trace began */
  struct trace_program *program;
  base_arena arena;   /* ends with the trace */
  trace_arrays given; /* the call's arguments, flattened */
  trace_region *region, *top;
  BASE_LIST(trace_variable *) inputs; /* one for each argument of the program */
  base_map stand_ins, ranges, sites;
  BASE_LIST(trace_array *) wrapped; /* the captures that are wrapped memory */
  size_t hashed_bytes;              /* of that memory */
  trace_variable *fault;
  trace_shadow *shadows;
  ir_value *lane;                          /* under rg_vmap, a u64 that differs between lanes */
  BASE_LIST(trace_row_length) row_lengths; /* of the rows and cuts in scope */
  const trace_trial *trial;                /* or NULL */
  int next_room;                           /* its number; each pass of a loop gets the same ones */
  int rechecking;                          /* how many loops are on their second pass */
  uintptr_t frames; /* the traced function's frames lie below this address; 0 outside it */
  bool maps_rows;   /* under rg_map_rows, where each row has its own lengths */
  /* The library is recording code of its own, whose bodies need no second pass and no trial, and
   * whose checks have been made elsewhere. */
  bool is_trusted;
  bool unchecked, allow_scalar, allow_empty_arms;
} trace_recorder;

/* Builds in the current region, at the user's line. */
ir_builder *trace_builder(void);
const ir_type *trace_type_of(const trace_array *array);
/* Throws if a call has failed since the trace began. */
void trace_require_sound(void);
/* As trace_require_contents, and throws inside a trace, where no value may reach the host. */
void trace_require_on_host(const trace_array *array);

/* Making arrays (record.c) */

/* A new root of this value; the second can never be written. */
trace_array *trace_traced(ir_value *value);
trace_array *trace_traced_constant(ir_value *value);
/* A new root with this value, and the weakness and raggedness of `like`. */
trace_array *trace_traced_like(ir_value *value, const trace_array *like);
/* A weak array, in the current mode. */
trace_array *trace_scalar_array(rg_arg scalar, base_dtype dtype);
/* The array of a handle, or a C scalar as a weak array, in the current mode. */
trace_array *trace_operand_arg(rg_arg arg);

/* Reading and writing them (access.c) */

ir_value *trace_read(trace_array *array);
/* The size of an axis. That of a view by a mask is a symbol, once it has been read. */
int64_t trace_size_of(trace_array *array, int axis);
/* `value` has the array's element type, and broadcasts to its shape. */
void trace_write(trace_array *array, ir_value *value, trace_move move);
/* Gives the array a value that equals the one it has, which does not count as a write. */
void trace_relabel(trace_array *array, ir_value *value);
/* Fails, now or at run time, if the arrays share an element. Two that lie between each other's
 * elements may fail too, where their positions are not known until then. */
void trace_check_apart(trace_array *a, trace_array *b, const char *message);
/* The variable behind the array's root. */
trace_variable *trace_variable_of(trace_array *array);
/* Throws unless `from` broadcasts to `to`, as the source of an rg_assign must. */
void trace_require_broadcast(base_dtype dtype, const ir_dims *to, const ir_dims *from);
/* x, repeated to `shape` as by rg_assign. */
ir_value *trace_broadcast_to(ir_builder *b, ir_value *x, const ir_dims *shape);

/* Variables and regions (record.c) */

trace_variable *trace_variable_new(ir_value *value);
/* A variable of the whole program, with a value from its first block. */
trace_variable *trace_top_variable_new(ir_value *value);
/* Its version in the current region. */
trace_version *trace_version_of(trace_variable *variable);
ir_value *trace_get(trace_variable *variable);
void trace_set(trace_variable *variable, ir_value *value);

trace_region *trace_region_open(bool is_loop);
/* Closes the regions that are deeper than `depth`. It never throws. */
void trace_unwind(trace_recorder *recorder, int depth);
static inline void trace_region_close(trace_region *region) {
  trace_unwind(trace_here.recorder, region->depth - 1);
}

/* The stand-in of a concrete root, which this captures if it has none. */
trace_array *trace_stand_in(trace_array *root);
void trace_bind(trace_array *root, trace_array *stand_in);
/* The array, or one of the same memory that a trace wrapped before and this one has captured. */
trace_array *trace_wrapped_once(trace_array *wrapped);

/* Checks at run time (check.c). The first that fails is the error of the compiled call. */

/* Fails where the bool `wrong` is true. A message with a `detail`, which is an i64 of wrong's
 * shape, has "{}" where that goes. */
void trace_check(ir_value *wrong, ir_value *detail, const char *format, ...) BASE_PRINTF(3);
/* A derivative's rule cannot reach the fault word, so it uses ir_fail_later_if. This turns those
 * that a transform has built, after this op of the current block or from its start, into checks. */
void trace_adopt_checks(const ir_op *after);
/* i64 starts of `length` elements on an axis of `size`, counted from 0 and clamped. If they are
 * `checked`, one out of range is an error, now if it is known. */
ir_value *trace_checked_index(ir_value *index, int64_t size, int64_t length, bool checked);
/* The same for a C integer. */
int64_t trace_checked_integer(int64_t index, int64_t size, int64_t length, bool checked);
/* Converts a weak value, and checks that an integer fits. */
ir_value *trace_convert_weak(ir_value *value, base_dtype dtype);

/* Ranges of integers (range.c) */

/* All of the value lies in this. At worst it is the range of its type. */
ir_range trace_range_of(const ir_value *value);
/* Whether all of an integer value is known to lie in [least, greatest]. */
bool trace_known_range(const ir_value *value, int64_t *least, int64_t *greatest);
void trace_note_range(const ir_value *value, int64_t least, int64_t greatest);

/* Comparing traces (compare.c) */

/* Whether the blocks compute the same. If not, `where` gets the locations of the first ops that
 * differ. Values from outside them must be the very same. */
bool trace_same_blocks(const ir_block *a, const ir_block *b, base_loc where[2]);
uint64_t trace_hash_block(uint64_t hash, const ir_block *block);

/* The head of every ir_routine's context that this folder makes: two are the same if their bytes
 * are. */
typedef struct {
  size_t size;
} trace_routine_context;

#endif
