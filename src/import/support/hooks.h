/* What the translator does for the support routines (../builtins.c). */

/* An entry point, which gives way to a routine of the user's with the same name. */
#define ROUTINE __attribute__((weak))

/* A global whose name begins with reagent_own_ is zeros at the start of each call. */
#define STATE reagent_own_state

/* The call fails if it gets here. */
_Noreturn void reagent_fail(const char *message);
/* The import fails if the translator gets here. */
void reagent_refuse(const char *message);
/* Whether x is known before the call. */
int reagent_is_known(int x);
/* The size of an object that both may point into, or else 0. It is known before the call. */
long reagent_shared_bytes(const void *a, const void *b);

/* MPI (../mpi.c). */
enum { REAGENT_MOST_MESSAGES = 256 };
typedef struct {
  void *data;
  int is_send, count, type, peer, tag, comm;
} reagent_message;
void reagent_mpi_messages(const reagent_message *messages, int count);
void reagent_mpi_reduce(int comm, const void *in, void *out, int count, int type, int op);
void reagent_mpi_broadcast(int comm, const void *in, void *out, int count, int type, int root);
/* With 0 the rank, and with 1 the number of ranks. */
int reagent_mpi_place(int comm, int which);
