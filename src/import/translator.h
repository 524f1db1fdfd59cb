/* The translator from LLVM IR to ours. It is a partial evaluator: it runs the function once, works
 * out all that is known before the call, and builds ops for the rest.
 *
 * Sizes are known, and so is where nearly every pointer points. So calls, callbacks, structs of
 * pointers, std::vector and Fortran's descriptors leave no trace. With n = 100,
 *
 *   for (int i = 0; i < p->n; i++) p->y[i] = twice(p->x[i]);
 *
 * becomes a while of 100 trips that carries the array y, and holds one dynamic_slice of x, one
 * multiply and one dynamic_update_slice.
 *
 *   numbers.c       arithmetic that folds constants
 *   instructions.c  one LLVM instruction; calls.c, builtins.c and ignored.c, one call
 *   memory.c        objects, loads and stores; copy.c, memcpy and memset; globals.c, their values
 *   allocation.c    new objects, and room for those whose size varies
 *   branches.c      acyclic control flow, as nested ifs
 *   loops.c         a loop, as a while or unrolled; swaps.c, pointers that change roles in one
 *   mpi.c           MPI's calls, as exchanges between ranks
 *   sizes.c         sizes that vary from call to call
 *   ports.c         the arguments and results
 *   support/        routines in C, such as flang's runtime, which are translated as the user's are
 */
#ifndef IMPORT_TRANSLATOR_H
#define IMPORT_TRANSLATOR_H

#include "base/integer.h"
#include "import/flow.h"
#include "ir/toolkit/compose.h"

typedef struct import_object import_object;
typedef struct import_plane import_plane;
typedef BASE_LIST(import_object *) import_objects;

/* The integers residue + k * modulus. A modulus of 0 leaves only the residue. */
typedef struct {
  int64_t modulus, residue;
} import_congruence;

/* The bytes from `low` up to `high`, again every `period` bytes unless that is 0. */
typedef struct {
  int64_t period, low, high;
} import_span;

/* A number, or a pointer. A pointer is a tag, which names a piece of an object, and an offset in
 * bytes. Either may be known or not. The null pointer's tag is 0. */
typedef struct {
  ir_value *number;       /* a pointer's offset */
  ir_value *tag;          /* NULL for a number */
  import_objects targets; /* all that the tag may name */
  import_span field;      /* the member of a struct that it points into; empty if unknown */
  int64_t at;             /* its place in an aggregate, in bytes */
} import_scalar;

/* A value of LLVM's. An aggregate has several parts, and an undefined value has none. `is_bytes`
 * marks an integer that only carries other things, as a small struct does to a callee. */
typedef struct {
  BASE_LIST(import_scalar) parts;
  bool is_bytes;
} import_value;

/* The element type of memory that holds pointers. */
#define IMPORT_POINTER BASE_DTYPE_COUNT

/* A piece of the program's state. Its value is absent (a NULL number) until it is written. */
typedef struct {
  import_scalar now;
  import_object *object;
  import_plane *plane; /* NULL for the object's own variables */
  int64_t at;          /* of a cell, in bytes; -1 for a plane's array */
} import_variable;

/* What an object holds of one type, as a flat array that covers all its bytes. A write at a known
 * offset goes to a cell, a variable that hides the element until an unknown offset needs it. */
struct import_plane {
  base_dtype dtype;
  import_variable array;
  base_map cell_at;
  BASE_LIST(import_variable *) cells;
  BASE_LIST(import_span) filled; /* where the array may have been written */
  bool written;
};

/* An argument, a variable, an allocation or a function. The rows of a `double **`, or all that a
 * loop allocates at one line, are the pieces of one object. Its bytes start as zeros. */
struct import_object {
  const char *name;
  int64_t bytes, pieces, first_tag; /* `bytes` of one piece */
  int birth;                        /* its place in the translator's list */
  int nesting;                      /* the translator's, when it was made */
  uint64_t site;                    /* of the allocation that made it, or 0 */
  ir_value *real_bytes;             /* NULL, or how many of `bytes` it has in this call */
  BASE_LIST(import_plane *) planes;
  BASE_LIST(import_span) fields; /* the members of a struct that is an argument */
  import_variable freed, pieces_given;
  llvm_ref function;
  const char *unusable, *unwritable; /* if set, why any access, or a write, is refused */
  bool is_unnamed;  /* an allocation that may yet take the name of the variable that holds it */
  bool is_variable; /* and the source names it */
  bool written, lent, used_while_lent, discarded;
};

/* A variable and a value that it had. */
typedef struct {
  import_variable *variable;
  import_scalar value;
} import_change;

typedef BASE_LIST(import_change) import_changes;

/* A routine without a body, and the specs of its parameters. */
typedef struct {
  const char *name, *parameters;
} import_routine;

/* The communicator that the import was given, and the handle by which the code names it. */
typedef struct {
  int channel, rank, size; /* all 0 if it was given none */
  int handle;
  bool has_handle;
} import_comm;

typedef struct import_frame {
  struct import_frame *caller;
  llvm_ref function, call;
  base_map values;
  import_objects locals;
} import_frame;

/* An allocation whose size is not known before the call. */
typedef struct {
  uint64_t site;
  ir_value *bytes;
  const ir_block *block;
  base_loc loc;
} import_request;

typedef struct {
  base_arena *arena;
  const import_unit *unit;
  ir_builder *b;
  ir_block *top;
  import_frame *frame;
  uint64_t context; /* tells apart the calls and the unrolled trips that lead here */
  int depth, nesting;
  int64_t op_count, loop_count, next_tag;
  import_objects objects, pools;
  import_changes trail; /* the old values, so that a try can be taken back */
  /* The plane of each access at an unknown offset, and each plane whose `filled` grew */
  BASE_LIST(import_plane *) indexed, grown;
  BASE_LIST(import_request) requests;
  io_words ignored;
  BASE_LIST(import_routine) routines;
  import_comm comm;
  ir_dims bounds; /* of the sizes that vary */
  ir_value *sizes[IMPORT_MOST_SIZES];
  ir_op *formulas_end; /* before it in `top` lie the formulas of those sizes */
  base_map *rooms;     /* the most bytes that each site asked for, in earlier translations */
  base_map constants, congruences, exact, flows, globals, files, guesses;
  base_map rules;   /* by array: its first import_rule */
  base_map exposed; /* by tag: the objects whose address has become an integer */
} import_translator;

/* Throws, at the line being translated. */
#define IMPORT_REFUSE(t, ...) base_throw(BASE_UNSUPPORTED, (t)->b->loc, __VA_ARGS__)

/* numbers.c. Integers are signed in the IR, whatever the source says. */

ir_value *import_constant(import_translator *t, base_dtype dtype, base_scalar value);
ir_value *import_integer(import_translator *t, base_dtype dtype, int64_t n);
static inline ir_value *import_i64(import_translator *t, int64_t n) {
  return import_integer(t, BASE_I64, n);
}
bool import_is_known(const ir_value *v, int64_t *n); /* for an integer or a bool; n may be NULL */
bool import_is(const ir_value *v, int64_t n);
ir_value *import_unary(import_translator *t, ir_opcode code, ir_value *x);
ir_value *import_binary(import_translator *t, ir_opcode code, ir_value *x, ir_value *y);
ir_value *import_compare(import_translator *t, ir_direction direction, ir_value *x, ir_value *y);
ir_value *import_select(import_translator *t, ir_value *predicate, ir_value *x, ir_value *y);
ir_value *import_convert(import_translator *t, ir_value *x, base_dtype dtype);
ir_value *import_unsigned(import_translator *t, ir_value *x);
/* Sign extension, carried into arithmetic that cannot overflow, so that subscripts stay linear. */
ir_value *import_extend(import_translator *t, ir_value *x, base_dtype dtype);
/* The same bits as another type of their size. */
ir_value *import_reinterpret(import_translator *t, ir_value *x, base_dtype dtype);
/* x / size, for a power of two that divides x. */
ir_value *import_divide(import_translator *t, ir_value *x, int64_t size);
import_congruence import_congruence_of(import_translator *t, const ir_value *v);
import_congruence import_either(import_congruence a, import_congruence b);
void import_note_congruence(import_translator *t, const ir_value *v, import_congruence c);
/* The call fails here if `wrong` holds. "{}" in the message stands for `detail`. */
void import_check(import_translator *t, ir_value *wrong, ir_value *detail, const char *message);

/* values.c */

static inline import_scalar import_number(ir_value *v) { return (import_scalar){.number = v}; }
import_value import_single(import_translator *t, import_scalar scalar);
/* Adds a member's parts to an aggregate. */
void import_add_parts(import_translator *t, import_value *whole, import_value member, int64_t at);
/* The parts that lie in the span, as a value of their own; or else all the others. */
import_value import_parts_in(import_translator *t, import_value whole, import_span span,
                             bool inside);
/* The part with the same place and type, or NULL. */
const import_scalar *import_part_like(import_value value, import_scalar like);
/* The value as one scalar of this type. */
import_scalar import_as_scalar(import_translator *t, import_value value, base_dtype dtype);
import_scalar import_zero(import_translator *t, base_dtype dtype);
import_scalar import_zero_like(import_translator *t, import_scalar like);
base_dtype import_dtype_of(import_scalar s);
int64_t import_size_of(base_dtype dtype);
bool import_has_target(import_objects targets, const import_object *object);
/* The size of the largest object that both pointers may name, or 0. */
int64_t import_shared_bytes(import_scalar a, import_scalar b);
import_objects import_all_targets(import_translator *t, import_objects a, import_objects b);
/* What is known of a scalar that is a or b. Its values are a's, for the caller to replace. */
import_scalar import_joined(import_translator *t, import_scalar a, import_scalar b);
/* Gives both values the same parts, in the same order. What is undefined in one gets no number. */
void import_align(import_translator *t, import_value *a, import_value *b);
import_scalar import_choose_scalar(import_translator *t, ir_value *predicate, import_scalar x,
                                   import_scalar y);
import_value import_choose(import_translator *t, ir_value *predicate, import_value x,
                           import_value y);

/* state.c */

/* In a table of pointers that is an argument, element first + k * period is base + k * step. So
 * a[i].size() is known for every i, until the table is written. */
typedef struct import_rule {
  int64_t first, period, base, step;
  const struct import_rule *next;
} import_rule;

/* A moment that the translation can return to. */
typedef struct {
  int trail, objects;
} import_mark;

import_mark import_mark_now(const import_translator *t);
void import_set(import_translator *t, import_variable *variable, import_scalar value);
/* The variables written since the mark, each once, with their present values. */
import_changes import_changes_since(import_translator *t, import_mark mark);
void import_restore(import_translator *t, import_mark mark);

/* A piece of translation that can be undone whole, with its ops and its objects. */
typedef struct {
  import_mark mark;
  ir_op *last;
  int64_t op_count, loop_count;
  int requests;
} import_try;

import_try import_try_begin(const import_translator *t);
void import_try_undo(import_translator *t, import_try begun);

import_object *import_object_new(import_translator *t, const char *name, int64_t bytes,
                                 int64_t pieces);
import_scalar import_address(import_translator *t, import_object *object, int64_t offset);
/* The object, if the pointer is known to name it, and it has one piece. */
import_object *import_sole_target(import_scalar pointer);
import_plane *import_find_plane(const import_object *object, base_dtype dtype);
import_plane *import_plane_of(import_translator *t, import_object *object, base_dtype dtype);
import_variable *import_cell(import_translator *t, import_plane *plane, int64_t at);
/* The variable's value, made explicit if it is absent. */
import_scalar import_current(import_translator *t, import_variable *variable);
/* Writes the plane's cells into its array. */
void import_flush(import_translator *t, import_plane *plane);
void import_note_filled(import_translator *t, import_plane *plane, import_span span);
bool import_spans_meet(import_span a, import_span b);
/* Makes all of the object zeros again. */
void import_wipe(import_translator *t, import_object *object);
void import_free(import_translator *t, import_object *object);
bool import_is_freed(const import_object *object);
import_scalar import_element(import_translator *t, import_plane *plane, ir_value *index);
void import_set_element(import_translator *t, import_plane *plane, ir_value *index,
                        import_scalar value);

/* memory.c */

import_scalar import_offset(import_translator *t, import_scalar pointer, ir_value *bytes);
/* The bytes that an access of this size may touch. */
import_span import_span_of(import_translator *t, import_scalar pointer, int64_t bytes);
/* These two see one plane alone. A store with no span leaves the caller to note what it fills. */
import_scalar import_read(import_translator *t, import_scalar pointer, base_dtype dtype);
void import_write(import_translator *t, import_scalar pointer, import_scalar value,
                  const import_span *span);
/* Whether the plane may hold something in the span. */
bool import_holds(const import_plane *plane, import_span span);
import_value import_load(import_translator *t, import_scalar pointer, base_dtype dtype);
/* Whatever lies in these bytes. */
import_value import_load_bytes(import_translator *t, import_scalar pointer, int64_t bytes);
void import_store(import_translator *t, import_scalar pointer, import_value value, int64_t bytes);
/* Throws if nothing is known of an object that the pointer may name. */
void import_use_pointer(import_translator *t, import_scalar pointer);

/* allocation.c */

/* `site` is the alloca or the call. */
import_scalar import_allocate(import_translator *t, llvm_ref site, ir_value *bytes);
/* After a translation: whether it had the right room for each request. If not, the next will. */
bool import_rooms_fit(import_translator *t);

/* sizes.c */

/* Adds an argument to the function for each size that varies. */
void import_take_sizes(import_translator *t, const ir_dims *bounds);
/* v as a value that the whole function can use, if it follows from those sizes alone; else NULL. */
ir_value *import_from_sizes(import_translator *t, ir_value *v);
/* The bytes that one piece has in this call. */
ir_value *import_real_bytes(import_translator *t, const import_object *object);
bool import_have_one_size(import_translator *t, const import_object *a, const import_object *b);

/* copy.c */

void import_copy(import_translator *t, import_scalar to, import_scalar from, ir_value *bytes,
                 bool may_overlap);
/* Zeros what lies in a few bytes, but for the places of kept's parts. */
void import_clear_around(import_translator *t, import_scalar to, int64_t bytes, import_value kept);
/* Memory that holds nothing yet is taken to be of the `likely` type. */
void import_fill(import_translator *t, import_scalar to, ir_value *byte, ir_value *bytes,
                 base_dtype likely);

/* types.c and globals.c */

/* A scalar's type; throws for one that we do not have. */
base_dtype import_dtype(import_translator *t, llvm_ref type);
int64_t import_bytes(const import_translator *t, llvm_ref type);
/* Without the padding that an array of it would have. */
int64_t import_stored_bytes(const import_translator *t, llvm_ref type);
/* An aggregate's number of members, or -1 for a scalar. */
int64_t import_member_count(llvm_ref type);
/* Returns the type of a member, and adds its offset to *at. */
llvm_ref import_member(const import_translator *t, llvm_ref type, int64_t index, int64_t *at);
import_value import_load_typed(import_translator *t, import_scalar pointer, llvm_ref type);
import_value import_constant_value(import_translator *t, llvm_ref constant);
/* If the address is that of a C++ constant that a formula sets: its value. */
bool import_read_late_constant(import_translator *t, llvm_ref address, import_value *value);

/* instructions.c */

import_value import_value_of(import_translator *t, llvm_ref value);
import_scalar import_scalar_of(import_translator *t, llvm_ref value);
void import_bind(import_translator *t, llvm_ref name, import_value value);
/* The value of an instruction or of a constant expression. */
import_value import_evaluate(import_translator *t, llvm_ref instruction, llvm_opcode code);
void import_locate(import_translator *t, llvm_ref instruction);
/* Binds the block's phis, and translates all else but its last instruction. */
void import_instructions(import_translator *t, const import_block *block, const import_value *phis);

/* calls.c and builtins.c */

import_value import_call(import_translator *t, llvm_ref call);
/* `call` is NULL for the function that is imported. */
import_value import_inline(import_translator *t, llvm_ref call, llvm_ref function,
                           const import_value *args);
/* Returns false if we do not know the routine. */
bool import_builtin(import_translator *t, const char *symbol, llvm_ref call, import_value *result);
/* The text that a support routine gives to reagent_fail or reagent_refuse. */
const char *import_message_of(llvm_ref call);
/* Whether to follow the branch in which a std::vector grows. If not, it has become a check. */
bool import_may_grow(import_translator *t, llvm_ref call, ir_value *reached);
/* The call fails if `reached`, since only `failure` can follow. */
void import_fail(import_translator *t, ir_value *reached, llvm_ref failure);

/* routines.c. Returns false if no spec describes the routine. */
bool import_call_routine(import_translator *t, const char *symbol, llvm_ref call,
                         import_value *result);

/* mpi.c. Returns false if the routine has nothing to do with MPI. */
bool import_call_mpi(import_translator *t, const char *symbol, llvm_ref call, import_value *result);
void import_end_mpi(import_translator *t);

/* ignored.c */

bool import_is_output(const char *symbol);
_Noreturn void import_refuse_output(import_translator *t);
/* Throws if the call is ignored, and its value is needed. */
bool import_is_ignored(import_translator *t, llvm_ref call);

/* branches.c */

/* A way out of what has been translated so far. Exactly one of a list's edges is taken. */
typedef struct {
  const import_block *target; /* NULL for a return */
  ir_value *taken;
  int count;
  import_value *values; /* for the target's phis, or the value returned */
} import_edge;

typedef BASE_LIST(import_edge) import_edges;

/* Translates a block and all that it dominates, and returns the edges that leave these. */
import_edges import_region(import_translator *t, const import_block *block,
                           const import_value *phis);
/* The same for one trip of a loop, or a block that heads none. If `forced` is given, the block's
 * own branch is known to go there. */
import_edges import_trip(import_translator *t, const import_block *block, const import_value *phis,
                         const import_block *forced);
/* Follows the edge to a loop's header, if there is one, for one trip. */
void import_follow_trip(import_translator *t, import_edges *edges, const import_block *header,
                        const import_block *forced);
/* Counts the regions around the line being translated. */
void import_nest(import_translator *t, int change);
/* Removes the edge to this target, if there is one. */
bool import_take_edge(import_edges *edges, const import_block *target, import_edge *edge);

/* loops.c and unroll.c. Each gives the edges that leave the loop. */

/* With `may_decline`, it returns false if the first trip should be translated apart. */
bool import_loop(import_translator *t, const import_block *header, const import_value *phis,
                 bool may_decline, import_edges *exits);
bool import_unroll(import_translator *t, const import_block *header, const import_value *phis,
                   import_edges *exits);
/* If the header's own branch may leave the loop: the index of the successor that stays. Else -1. */
int import_staying_side(const import_block *header);
/* Whether that branch stays, after import_instructions. */
ir_value *import_stays(import_translator *t, const import_block *header);

#endif
