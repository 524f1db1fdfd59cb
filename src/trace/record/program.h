/* Programs: what a trace makes. program.c has an example.
 *
 * A program's operands are the arrays that a call gives it: the arguments, then the captures. Its
 * function takes an input for each, and returns the results, then the inputs that it wrote, and
 * last the word that says which check failed. Operands that overlap share inputs (call/overlap.c).
 */
#ifndef TRACE_RECORD_PROGRAM_H
#define TRACE_RECORD_PROGRAM_H

#include "trace/host/snapshot.h"
#include "trace/object/settings.h"
#include "trace/record/record.h"

/* What an input is to its operand. */
typedef enum {
  TRACE_WHOLE,  /* its elements */
  TRACE_SAME,   /* none: it is the very elements of its leader */
  TRACE_SPAN,   /* the flat memory of the group that it leads */
  TRACE_OFFSET, /* where it starts in the span */
  TRACE_TABLE,  /* where each of its elements is in the span */
} trace_role;

/* How an operand is laid out among those that it overlaps. It has no padding, and is compared
 * whole.
 */
typedef struct {
  int64_t span;     /* the elements of the group's span */
  int32_t leader;   /* the group's first operand */
  int16_t role;     /* a trace_role, never TRACE_SPAN */
  int16_t in_place; /* the span is the group's one root, and not a copy */
} trace_share;

/* What a signature knows of an argument, or a program of a result. */
typedef struct {
  const ir_type *type;
  bool weak;
  int depth;     /* of a ragged array, whose other leaves come next */
  int same_ends; /* 0, or the earlier argument that these ends of rows are equal to */
} trace_form;

typedef struct {
  trace_form form;
  trace_array *capture; /* NULL for an argument */
  bool read, written, watched;
  /* The premises on a C integer (premises.h): its range, and 0 or the named size that it equals. */
  bool is_bounded;
  int64_t least, most, equal_size;
} trace_operand;

typedef struct {
  trace_role role;
  int operand;
  bool read, written;
} trace_input;

typedef struct {
  trace_form form;
  int operand; /* -1, or the operand that it is: the function does not return it */
} trace_output;

typedef struct {
  base_loc loc;
  const char *message;
  bool has_detail;
  /* 0, or a symbolic size that follows from the call's. The message then gets its number. */
  int64_t size;
} trace_site;

/* The bytes that a method's `self` had when it was traced. */
typedef struct {
  const void *self, *bytes;
  size_t size;
  base_loc made;
} trace_guard;

/* A branch or loop. */
typedef struct {
  base_loc loc;
  bool has_else;
} trace_body;

/* When a program's function is traced again (api/recheck.c). Calls are counted from 1. */
typedef struct {
  double trace_seconds;
  _Atomic uint64_t calls, due_call;
  _Atomic double due_at;
  _Atomic uint64_t compared_at;             /* the last call that compared all of the snapshot */
  _Atomic double paid_until;                /* the time that has paid for those comparisons */
  _Atomic uint64_t right_at;                /* the last call that was checked, and passed */
  _Atomic uint64_t stale_from, failed_from; /* 0 until a change is found */
  atomic_bool is_blind;                     /* a check has not recorded the program again */
} trace_checks;

/* Code as it is compiled for one way that its arrays lie on devices (call/device_run.c). */
typedef struct trace_variant {
  struct trace_variant *next;
  const ir_placement *default_device; /* that it was compiled for; NULL if an array chose */
  ir_device_program *compiled;
} trace_variant;

/* Code as it is compiled for one way that results are written over operands (call/run.c). */
typedef struct trace_in_place {
  struct trace_in_place *next;
  ir_executable *executable;
  int aliases[]; /* as in ir_backend_options */
} trace_in_place;

/* A function and its executable. It holds no array, so a cache may keep it. */
typedef struct {
  trace_object object;
  ir_module *module; /* as traced; it also has the tables of the program */
  ir_func *func;
  compile_options options;
  /* NULL, or for each input the order that the executable has its axes in: none if row-major. */
  const ir_dims *orders;
  ir_executable *_Atomic executable;
  trace_in_place *_Atomic in_place; /* only grows */
  /* Small eager code starts with no machine code (call/code.c). It gets some when these runs are
   * over, and keeps its first executable, which another thread may be in. */
  atomic_int runs_until_hot;
  ir_executable *replaced;
  /* For devices, instead of that. The list only grows, so a call finds its own without a lock. */
  trace_variant *_Atomic variants;
} trace_code;

/* Frees the executables of a trace_code. It has the type that base_arena_own takes. */
void trace_free_compiled(void *object);

typedef struct trace_program {
  trace_object object;
  trace_code *code;
  int arg_count;
  BASE_LIST(trace_operand) operands;
  BASE_LIST(trace_input) inputs;
  BASE_LIST(trace_output) outputs;
  BASE_LIST(trace_site) sites;
  BASE_LIST(trace_guard) guards;
  BASE_LIST(trace_body) bodies; /* each line's once */
  /* NULL, or the C memory that the function can reach. Only a first trace for a signature has it.
   */
  trace_snapshot *snapshot;
  trace_checks checks;
  uint64_t host_code_hash; /* of the addresses of the C functions that ran; 0 if none did */
  bool traces_once;
  bool exchanges;            /* with other ranks */
  const trace_share *shares; /* NULL, or one for each operand */
  bool is_one_op;            /* of eager mode: its checks fail at the caller's line */
  bool writes_buffer;        /* of rg_wrap */
  bool writes;               /* some operand is written or watched */
  struct trace_sizes *sizes; /* NULL if its shapes are fixed (lengths.h) */
  /* The programs that run in its place if they are not, each for its capacities (call/padded.c). */
  struct trace_program *_Atomic padded;
  const int64_t *capacities;
  const transform_given_sizes
      *given; /* of such a program, whose last operands are the named sizes */
  /* rg_jit chains its signatures, and under each the programs for its overlaps. */
  struct trace_program *next, *_Atomic overlapping;
} trace_program;

/* A held program whose function is empty. */
trace_program *trace_program_new(void);
/* Starts a trace on this thread. The recorder and its program are held. */
trace_recorder *trace_begin(void);
/* Adds an input, and returns a traced root of it. */
trace_array *trace_add_input(trace_role role, int operand, const ir_type *type);
/* Adds an operand that is like `array`, which it captures or else takes as an argument. */
int trace_add_operand(trace_array *array, bool captured);
/* Adds an operand and its input. */
trace_array *trace_add_whole(trace_array *array, bool captured);
/* The same for all arrays of this shape, whose symbols stand for the array's sizes. */
trace_array *trace_add_shaped(trace_array *array, const ir_dims *shape, bool captured);
/* Ends the trace with these results, and goes back to eager mode. */
trace_program *trace_end(trace_arrays results);
/* Releases the program and those after it. */
void trace_release_chain(trace_program *first);
/* Says that the trace depends on the bytes at `self`. */
void trace_add_guard(trace_guard guard);
/* Throws if the bytes have changed. */
void trace_check_guard(const trace_guard *guard, const char *when);
/* Notes a branch or loop, before it runs. Returns whether it is the one on trial. */
bool trace_add_body(base_loc loc, bool has_else);

/* Throws the error that a program's last result stands for (check.c). */
_Noreturn void trace_throw_fault(const trace_program *program, trace_arrays operands,
                                 uint64_t word);

#endif
