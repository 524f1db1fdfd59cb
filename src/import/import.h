/* The front end for plain C, C++ and Fortran: one function of the user's becomes IR of scalar
 * loops. docs/importing.md gives the subset, and translator.h the method. Everything here throws.
 */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "base/exchange.h"
#include "import/inputs.h"
#include "io/store.h"
#include "ir/ir.h"

/* Source files, compiled and linked. It lasts as long as its arena. */
typedef struct import_unit import_unit;

/* A file is C, C++, Fortran or LLVM IR, by its suffix. `flags` go to the compilers. */
import_unit *import_compile(base_arena *arena, io_words files, io_words flags);

/* One file of LLVM IR. `source` is the file that an error names. */
typedef struct {
  const char *source;
  io_piece code;
  bool is_support;
} import_code;

/* What the compilers made of the files. It holds nothing of LLVM's, so it can be stored. */
typedef struct {
  BASE_LIST(import_code) parts;
  bool keeps_loops; /* the flags hold -fno-unroll-loops */
  int proc_null;    /* MPI_PROC_NULL, as they were compiled */
  import_inputs inputs;
  base_digest digest; /* of all but the inputs, once the cache has them */
} import_sources;

/* The unit that these came from, again. It starts no compiler. */
import_unit *import_reload(base_arena *arena, const import_sources *sources);

typedef enum { IMPORT_IN = 1, IMPORT_OUT = 2, IMPORT_INOUT = 3 } import_role;

/* An array or a number that the function reads or writes: a parameter, a member of one, as in
 * "p->x", or a global. */
typedef struct {
  const char *name;
  import_role role;
  const ir_type *type;
  unsigned varying; /* a bit for each axis whose size is only a bound */
  /* The real elements of so many last axes lie together, by rows or by columns, before all the
   * padding. With 0, each axis has its own padding. */
  int packed;
  bool by_columns;
} import_port;

/* `func` takes the ports that are read. It returns the function's own value, as `value_count`
 * results, and then the ports that are written. */
typedef struct {
  ir_func *func;
  BASE_LIST(import_port) ports;
  int value_count;
  io_words overwritten; /* the fixed integers that the function gives another value */
} import_result;

/* Each of `specs` is "NAME=VALUE" or "NAME: ROLE TYPE[SIZES]". "NAME=ignore" passes over the calls
 * of a routine, as --ignore does. The result is in the module. */
import_result import_function(ir_module *module, const import_unit *unit, const char *name,
                              io_words specs);

enum { IMPORT_MOST_SIZES = 10 };

/* The same with sizes that vary (sizes.c), which the specs call ?0, ?1 and so on. `func` takes them
 * before the ports. After the ports, it returns the size of each of their varying axes. */
import_result import_for_sizes(ir_module *module, const import_unit *unit, const char *name,
                               io_words specs, const ir_dims *bounds);

/* The specs of a text, where a semicolon or a new line ends each, unless it is in brackets. */
io_words import_split_specs(base_arena *arena, const char *text);
/* The spec that makes the calls of a routine without a body into custom calls (routines.c). */
const char *import_routine_spec(base_arena *arena, const char *name, const char *parameters);

/* The spec that gives the code a communicator besides MPI_COMM_WORLD, and fixes its rank there. */
const char *import_comm_spec(base_arena *arena, const base_ranks *ranks);

#endif
