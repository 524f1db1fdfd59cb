/* MPI's routines, for C and Fortran. A request only notes its message, and the first wait then
 * makes all that are noted as one exchange. */
#include "hooks.h"
#include "include/mpi.h"

int reagent_own_in_place_;

struct {
  int noted_count, unclaimed; /* the requests that are done, and have not been waited for */
  reagent_message noted[REAGENT_MOST_MESSAGES];
} STATE;

static int note(int is_send, const void *data, int count, int type, int peer, int tag, int comm) {
  if (!reagent_is_known(STATE.noted_count))
    reagent_refuse("which requests are under way is not known before the call\n  hint: make that "
                   "depend only on C integers among the arguments, and on the rank, which RG_COMM "
                   "fixes; or name MPI_PROC_NULL for a message that is not needed");
  if (STATE.unclaimed)
    reagent_refuse(
        "this message starts while an earlier request has yet to be waited for, and "
        "others have been\n  hint: start a round of messages, and then wait for them all");
  STATE.noted[STATE.noted_count++] =
      (reagent_message){(void *)data, is_send, count, type, peer, tag, comm};
  return MPI_SUCCESS;
}

ROUTINE int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses) {
  if (!STATE.noted_count && !STATE.unclaimed && count && *requests)
    reagent_fail("this waits for a request that was started outside the imported function");
  reagent_mpi_messages(STATE.noted, STATE.noted_count);
  STATE.unclaimed += STATE.noted_count - count;
  STATE.unclaimed *= STATE.unclaimed > 0;
  STATE.noted_count = 0;
  if (requests) __builtin_memset(requests, 0, count * sizeof *requests);
  return MPI_SUCCESS;
}

/* The translator calls this as the imported function returns. */
ROUTINE void reagent_end_of_mpi(void) {
  if (STATE.noted_count)
    reagent_refuse("the function returns with a request under way\n  hint: wait for it first");
}

ROUTINE int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  if (reagent_is_known(*request) && *request == MPI_REQUEST_NULL) return MPI_SUCCESS;
  return MPI_Waitall(1, request, status);
}

ROUTINE int MPI_Isend(const void *data, int count, int type, int to, int tag, int comm,
                      int *request) {
  *request = 1;
  return note(1, data, count, type, to, tag, comm);
}

ROUTINE int MPI_Irecv(void *data, int count, int type, int from, int tag, int comm, int *request) {
  *request = 1;
  return note(0, data, count, type, from, tag, comm);
}

ROUTINE int MPI_Send(const void *data, int count, int type, int to, int tag, int comm) {
  note(1, data, count, type, to, tag, comm);
  return MPI_Waitall(1, 0, 0);
}

ROUTINE int MPI_Recv(void *data, int count, int type, int from, int tag, int comm,
                     MPI_Status *status) {
  note(0, data, count, type, from, tag, comm);
  return MPI_Waitall(1, 0, status);
}

ROUTINE int MPI_Sendrecv(const void *out, int out_count, int out_type, int to, int out_tag,
                         void *in, int in_count, int in_type, int from, int in_tag, int comm,
                         MPI_Status *status) {
  note(1, out, out_count, out_type, to, out_tag, comm);
  note(0, in, in_count, in_type, from, in_tag, comm);
  return MPI_Waitall(2, 0, status);
}

ROUTINE int MPI_Allreduce(const void *in, void *out, int count, int type, int op, int comm) {
  reagent_mpi_reduce(comm, in == MPI_IN_PLACE ? out : in, out, count, type, op);
  return MPI_SUCCESS;
}

ROUTINE int MPI_Bcast(void *data, int count, int type, int root, int comm) {
  reagent_mpi_broadcast(comm, data, data, count, type, root);
  return MPI_SUCCESS;
}

/* No value depends on it, and a call ends with one of its own. */
ROUTINE int MPI_Barrier(int comm) { return MPI_SUCCESS; }

ROUTINE int MPI_Comm_rank(int comm, int *rank) {
  *rank = reagent_mpi_place(comm, 0);
  return MPI_SUCCESS;
}

ROUTINE int MPI_Comm_size(int comm, int *size) {
  *size = reagent_mpi_place(comm, 1);
  return MPI_SUCCESS;
}

/* Fortran's take addresses, and give the status as a last argument. */

#define FORTRAN(name, call, ...)                                                                   \
  ROUTINE void name(__VA_ARGS__, int *error) { *error = call; }

/* clang-format off */
FORTRAN(mpi_waitall_, MPI_Waitall(*n, requests, 0), int *n, int *requests, int *statuses)
FORTRAN(mpi_wait_, MPI_Wait(request, 0), int *request, int *status)
FORTRAN(mpi_isend_, MPI_Isend(data, *n, *type, *to, *tag, *comm, request),
        void *data, int *n, int *type, int *to, int *tag, int *comm, int *request)
FORTRAN(mpi_irecv_, MPI_Irecv(data, *n, *type, *from, *tag, *comm, request),
        void *data, int *n, int *type, int *from, int *tag, int *comm, int *request)
FORTRAN(mpi_send_, MPI_Send(data, *n, *type, *to, *tag, *comm),
        void *data, int *n, int *type, int *to, int *tag, int *comm)
FORTRAN(mpi_recv_, MPI_Recv(data, *n, *type, *from, *tag, *comm, 0),
        void *data, int *n, int *type, int *from, int *tag, int *comm, int *status)
FORTRAN(mpi_sendrecv_,
        MPI_Sendrecv(out, *m, *out_type, *to, *out_tag, in, *n, *in_type, *from, *in_tag, *comm, 0),
        void *out, int *m, int *out_type, int *to, int *out_tag,
        void *in, int *n, int *in_type, int *from, int *in_tag, int *comm, int *status)
FORTRAN(mpi_allreduce_, MPI_Allreduce(in, out, *n, *type, *op, *comm),
        void *in, void *out, int *n, int *type, int *op, int *comm)
FORTRAN(mpi_bcast_, MPI_Bcast(data, *n, *type, *root, *comm),
        void *data, int *n, int *type, int *root, int *comm)
FORTRAN(mpi_barrier_, MPI_Barrier(*comm), int *comm)
FORTRAN(mpi_comm_rank_, MPI_Comm_rank(*comm, rank), int *comm, int *rank)
FORTRAN(mpi_comm_size_, MPI_Comm_size(*comm, size), int *comm, int *size)
/* clang-format on */
