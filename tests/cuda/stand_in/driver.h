/* What the stand-in's entry points share. Each holds the one lock while it runs. */
#ifndef STAND_IN_DRIVER_H
#define STAND_IN_DRIVER_H

#include "memory.h"
#include "stand_in.h"

#define EXPORTED __attribute__((visibility("default")))
#define AS_EXPORT(name, parameters) EXPORTED int name parameters;
CUDA_DRIVER_FUNCTIONS(AS_EXPORT)

EXPORTED extern stand_in_counters stand_in_counts;

int driver_lock(void);
void driver_unlock(const int *unused);
#define LOCKED const int locked __attribute__((cleanup(driver_unlock), unused)) = driver_lock()

_Noreturn void driver_misuse(const char *function, const char *rule);
#define REQUIRE(test, rule) ((test) ? (void)0 : driver_misuse(__func__, rule))

/* Returns the status, for which cuGetErrorString then gives the error's text. Clears the error. */
int driver_fail(int status, base_error *error);
/* The thread's context. It must have one. */
cuda_context driver_context(void);
/* Whether all the bytes lie in one allocation of the thread's context. */
bool driver_owns(cuda_pointer address, size_t bytes);
/* Zeroed memory that counts among the `objects`. */
void *driver_new(size_t bytes);
void driver_delete(void *object);

/* A piece of work for a device. `run` throws if it faults. */
typedef struct {
  void (*run)(void *data);
  void *data; /* its own, from driver_new, with no pointer into itself */
  size_t bytes;
  cuda_module module;   /* that it needs, or NULL */
  cuda_graph_exec exec; /* likewise */
  bool touches_host;
} task;

/* With a copy of the data. */
task task_new(void (*run)(void *data), const void *data, size_t bytes);
/* driver.c: checks a launch, and copies its parameters. */
task task_of_kernel(const cuda_kernel_node *kernel);

/* stream.c */

/* Takes over the task, and queues or captures it. */
int stream_submit(cuda_stream stream, task work);
/* For what cannot be captured: if the stream is capturing, spoils that and returns true. */
bool stream_refuses(cuda_stream stream);
void stream_run_all(void);
bool stream_needs(cuda_module module);

/* graph.c */

void graph_add_task(cuda_graph graph, task work);
bool graph_needs(cuda_graph_exec exec, cuda_module module);

#endif
