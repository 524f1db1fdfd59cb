/* The function's arguments and results, and where their elements lie in its memory. */
#ifndef IMPORT_PORTS_H
#define IMPORT_PORTS_H

#include "import/notes.h"
#include "import/specs.h"
#include "import/translator.h"

/* Items at even steps in one object, such as the member x of each struct in an array. */
typedef struct {
  import_object *object;
  int64_t offset;
  ir_dims shape, strides; /* in bytes, with the pieces side by side */
} import_grid;

/* grids.c. `values` has the grid's shape, and the type that the source declares. */
void import_grid_put(import_translator *t, import_grid grid, ir_value *values);
ir_value *import_grid_get(import_translator *t, import_grid grid, base_dtype dtype);
/* Makes each item of the grid point to its own piece of `rows`, at this offset unless that is
 * NULL. */
void import_grid_point(import_translator *t, import_grid grid, import_object *rows,
                       ir_value *offset);
/* A copy of the pieces of `rows`, in the order in which the table now points to them. It is NULL if
 * the table may point elsewhere. */
import_object *import_rows_in_order(import_translator *t, import_grid table, import_object *rows);
/* The grid of the items of each item, which are dense. */
import_grid import_grid_within(import_grid grid, const ir_dims *sizes, int64_t item_bytes,
                               bool by_columns);

/* A size that lies beside a pointer, as a vector's end does. */
typedef struct {
  int64_t offset;
  ir_value *value;
  base_dtype dtype;
} import_size;

typedef BASE_LIST(import_size) import_sizes;

typedef struct {
  import_port port; /* its role is 0 until the function shows whether it writes there */
  import_grid grid;
  import_grid holder;             /* of the pointer that leads to it, if that lies in memory */
  import_sizes sizes;             /* beside that pointer */
  ir_value *first;                /* of a single number: what the memory held at the start */
  bool is_copy;                   /* it is passed by value */
  ir_value *reals[BASE_MAX_RANK]; /* the size of each axis that varies */
} import_leaf;

typedef struct {
  import_translator *t;
  import_specs specs;
  bool is_fortran;
  import_members parameters;
  BASE_LIST(import_leaf) leaves, fixed; /* the fixed ones are integers in memory, and no ports */
} import_ports;

/* function.c. The variables that the specs name, other than parameters, each once. */

typedef struct {
  llvm_ref global;
  import_member_note variable;
} import_global;

typedef BASE_LIST(import_global) import_globals;

import_globals import_named_globals(base_arena *arena, const import_unit *unit,
                                    const import_signature *signature, const import_specs *specs);

/* routines.c. Notes the specs that describe routines. */
void import_take_routines(import_translator *t, const import_specs *specs);

/* mpi.c. Notes the spec that import_comm_spec made, if there is one. */
void import_take_comm(import_translator *t, const import_specs *specs);

/* ports.c */

#define IMPORT_NAMELESS "a parameter without a name"

/* The type of the items in nested arrays, whose sizes it appends. A struct of one member, such as
 * std::array or std::complex, counts as that member. */
import_type import_item_type(base_arena *arena, const import_unit *unit, import_type type,
                             ir_dims *sizes);
/* Whether it points to any number of items. */
bool import_leads_on(import_type type);
/* As import_find_spec, where a member of `this` may be named alone. */
import_spec *import_spec_of_place(const import_specs *specs, const char *name);

/* Lays a parameter or a global out in a new object, and returns its address. With `by_reference`
 * the type is that of what a Fortran parameter names. */
import_scalar import_lay_out(import_ports *ports, import_member_note variable, bool by_reference);
/* The values of the ports that are written, once the function has run. */
void import_return_ports(import_ports *ports, import_result *result);
/* The numbers in a value of this type. */
void import_return_value(import_ports *ports, import_note type, import_grid grid);

#endif
