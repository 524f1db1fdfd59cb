/* What imported code sees of MPI. It is compiled against these, and not the user's own headers, so
 * that every handle is a plain integer with a meaning that we know. */
#ifndef IMPORT_MPI_H
#define IMPORT_MPI_H

#include "base/exchange.h"
#include "io/process.h"

/* A datatype's handle is its place in this list, and an operation's in the next. */
typedef struct {
  const char *name;
  base_dtype dtype;
  int parts; /* 2 for a complex number */
} import_mpi_type;

typedef struct {
  const char *name;
  base_combiner combiner;
  bool is_logical;
} import_mpi_op;

/* NULL if the handle is none. */
const import_mpi_type *import_mpi_type_of(int64_t handle);
const import_mpi_op *import_mpi_op_of(int64_t handle);

/* Unlike any handle of a real MPI's, which an argument may bring. */
enum { IMPORT_MPI_WORLD = -77 };

/* MPI_PROC_NULL has the value of the user's MPI, since ranks come in as arguments. This flag gives
 * it; without the flag, it is Open MPI's. */
#define IMPORT_PROC_NULL_FLAG "-DREAGENT_PROC_NULL="
int import_proc_null(io_words flags);

/* mpi.h, mpif.h, and the source of the module mpi. */
base_text import_mpi_header(base_arena *arena, int proc_null, bool for_fortran);
extern const char import_mpi_module[];

#endif
