#include "import/mpi.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
static const import_mpi_type types[] = {
  {"MPI_FLOAT", BASE_F32, 1}, {"MPI_REAL", BASE_F32, 1}, {"MPI_REAL4", BASE_F32, 1},
  {"MPI_DOUBLE", BASE_F64, 1}, {"MPI_DOUBLE_PRECISION", BASE_F64, 1}, {"MPI_REAL8", BASE_F64, 1},
  {"MPI_INT", BASE_I32, 1}, {"MPI_INT32_T", BASE_I32, 1}, {"MPI_INTEGER", BASE_I32, 1},
  {"MPI_INTEGER4", BASE_I32, 1}, {"MPI_LOGICAL", BASE_I32, 1},
  {"MPI_LONG", BASE_I64, 1}, {"MPI_LONG_LONG", BASE_I64, 1}, {"MPI_LONG_LONG_INT", BASE_I64, 1},
  {"MPI_INT64_T", BASE_I64, 1}, {"MPI_INTEGER8", BASE_I64, 1},
  {"MPI_C_FLOAT_COMPLEX", BASE_F32, 2}, {"MPI_COMPLEX", BASE_F32, 2},
  {"MPI_C_DOUBLE_COMPLEX", BASE_F64, 2}, {"MPI_DOUBLE_COMPLEX", BASE_F64, 2},
};

static const import_mpi_op ops[] = {
  {"MPI_SUM", BASE_SUM, false}, {"MPI_PROD", BASE_PRODUCT, false},
  {"MPI_MIN", BASE_MINIMUM, false}, {"MPI_MAX", BASE_MAXIMUM, false},
  {"MPI_BAND", BASE_BITS_AND, false}, {"MPI_BOR", BASE_BITS_OR, false},
  {"MPI_BXOR", BASE_BITS_XOR, false},
  {"MPI_LAND", BASE_BITS_AND, true}, {"MPI_LOR", BASE_BITS_OR, true},
};
/* clang-format on */

/* The handles begin far from those of a real MPI, so that one from an argument is refused. */
enum { FIRST_TYPE = -1000, FIRST_OP = -2000 };

const import_mpi_type *import_mpi_type_of(int64_t handle) {
  return handle >= FIRST_TYPE && handle - FIRST_TYPE < BASE_COUNT(types)
             ? &types[handle - FIRST_TYPE]
             : NULL;
}

const import_mpi_op *import_mpi_op_of(int64_t handle) {
  return handle >= FIRST_OP && handle - FIRST_OP < BASE_COUNT(ops) ? &ops[handle - FIRST_OP] : NULL;
}

int import_proc_null(io_words flags) {
  const size_t length = strlen(IMPORT_PROC_NULL_FLAG);
  for (int i = 0; i < flags.len; i++)
    if (strncmp(flags.at[i], IMPORT_PROC_NULL_FLAG, length) == 0)
      return (int)strtol(flags.at[i] + length, NULL, 10);
  return -2;
}

/* A status has no members, since nothing fills one in. Routines that are not declared here do not
 * compile. */
static const char c_declarations[] =
    "typedef int MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request;\n"
    "typedef struct { int unused; } MPI_Status;\n"
    "#ifdef __cplusplus\nextern \"C\" {\n#endif\n"
    "extern int reagent_own_in_place_;\n"
    "int MPI_Allreduce(const void *, void *, int, int, int, int);\n"
    "int MPI_Bcast(void *, int, int, int, int);\n"
    "int MPI_Sendrecv(const void *, int, int, int, int, void *, int, int, int, int, int, "
    "MPI_Status *);\n"
    "int MPI_Send(const void *, int, int, int, int, int);\n"
    "int MPI_Recv(void *, int, int, int, int, int, MPI_Status *);\n"
    "int MPI_Isend(const void *, int, int, int, int, int, int *);\n"
    "int MPI_Irecv(void *, int, int, int, int, int, int *);\n"
    "int MPI_Wait(int *, MPI_Status *), MPI_Waitall(int, int *, MPI_Status *);\n"
    "int MPI_Barrier(int), MPI_Comm_rank(int, int *), MPI_Comm_size(int, int *);\n"
    "#ifdef __cplusplus\n}\n#endif\n"
    "#define MPI_IN_PLACE ((void *)&reagent_own_in_place_)\n"
    "#define MPI_STATUS_IGNORE ((MPI_Status *)0)\n"
    "#define MPI_STATUSES_IGNORE ((MPI_Status *)0)\n";

static const char fortran_declarations[] =
    "      integer MPI_IN_PLACE, MPI_STATUS_IGNORE(1)\n"
    "      integer MPI_STATUSES_IGNORE(1, 1)\n"
    "      common /reagent_own_in_place/ MPI_IN_PLACE\n"
    "      common /reagent_own_status/ MPI_STATUS_IGNORE\n"
    "      common /reagent_own_statuses/ MPI_STATUSES_IGNORE\n";

const char import_mpi_module[] =
    "module mpi\n"
    "  include 'mpif.h'\n"
    "  external MPI_Allreduce, MPI_Bcast, MPI_Sendrecv, MPI_Isend, MPI_Irecv, MPI_Wait\n"
    "  external MPI_Waitall, MPI_Send, MPI_Recv, MPI_Barrier, MPI_Comm_rank, MPI_Comm_size\n"
    "end module\n";

static void put_constant(base_text *text, bool for_fortran, const char *name, int value) {
  base_text_format(text,
                   for_fortran ? "      integer, parameter :: %s = %d\n" : "#define %s (%d)\n",
                   name, value);
}

base_text import_mpi_header(base_arena *arena, int proc_null, bool for_fortran) {
  base_text text = {.arena = arena};
  base_text_put(&text, for_fortran ? "" : "#pragma once\n");
  for (int i = 0; i < BASE_COUNT(types); i++)
    put_constant(&text, for_fortran, types[i].name, FIRST_TYPE + i);
  for (int i = 0; i < BASE_COUNT(ops); i++)
    put_constant(&text, for_fortran, ops[i].name, FIRST_OP + i);
  put_constant(&text, for_fortran, "MPI_COMM_WORLD", IMPORT_MPI_WORLD);
  put_constant(&text, for_fortran, "MPI_PROC_NULL", proc_null);
  put_constant(&text, for_fortran, "MPI_SUCCESS", 0);
  put_constant(&text, for_fortran, "MPI_REQUEST_NULL", 0);
  put_constant(&text, for_fortran, "MPI_STATUS_SIZE", 1);
  base_text_put(&text, for_fortran ? fortran_declarations : c_declarations);
  return text;
}
