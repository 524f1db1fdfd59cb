/* A program that is loaded on a device, and one call of it.
 *
 * The steps are cut into *stretches*. Most programs are one stretch, which is one graph. A step
 * that needs the host is a stretch of its own, and so is each loop or branch around it: the host
 * drives those, and their bodies are cut in turn.
 *
 *   launch, while { launch, launch, print }, launch, launch
 *   [     ] [ host: [     graph    ] [host] ] [    graph    ]
 *
 * A function that takes no base_error may throw, and must be called from inside cuda_on. */
#ifndef CUDA_RUNTIME_EXECUTABLE_H
#define CUDA_RUNTIME_EXECUTABLE_H

#include "cuda/runtime/device.h"
#include "cuda/runtime/libraries.h"

/* A node of a graph that was made from a step, and may have to be given other addresses. */
typedef struct {
  const cuda_step *step;
  cuda_node node;
  uint64_t condition; /* that the node sets, for a loop or a branch */
  int body;           /* of a branch, that the condition is for */
} cuda_step_node;

typedef struct {
  cuda_graph graph;
  cuda_graph_exec exec;
  BASE_LIST(cuda_step_node) nodes;
  cuda_pointer *bases; /* that its nodes have */
} cuda_bound_graph;

typedef struct cuda_stretch cuda_stretch;
typedef BASE_LIST(cuda_stretch) cuda_stretches;

struct cuda_stretch {
  cuda_steps steps;
  bool is_graph;              /* or else it is one step, which the host takes */
  cuda_stretches *bodies;     /* of a loop or a branch that the host drives */
  cuda_bound_graph graphs[2]; /* built on first need */
  int last_used;
};

typedef struct {
  ir_device_program public;
  cuda_program program; /* its arena owns all the rest */
  cuda_device *device;
  cuda_module module;
  cuda_function *kernels;
  cuda_buffer **constants;
  cuda_library_use *libraries;
  base_arena library_objects; /* which must be destroyed on the device */
  const base_tensor *result_types;
  int *aliases;                     /* for each result, as `result_aliases` has them */
  size_t scratch_start, work_bytes; /* the libraries' scratch ends the workspace */
  int base_count;
  uint64_t *words; /* room for the addresses of any step */
  void **parameters;
  base_tensor *tensors;
  cuda_stretches stretches;
  struct profile_log *profile;
} cuda_loaded;

/* A call's *bases* are the addresses of its workspace, its arguments and its results. Returns
 * which one the address is from, or -1. */
static inline int cuda_base_of(const cuda_loaded *p, cuda_address address) {
  return address.space == CUDA_IN_WORKSPACE  ? 0
         : address.space == CUDA_IN_ARGUMENT ? 1 + address.index
         : address.space == CUDA_IN_RESULT   ? 1 + p->public.arg_count + address.index
                                             : -1;
}

/* Whether it is a custom call whose routine runs on the host, and does not only launch kernels. */
static inline bool cuda_calls_host(const cuda_loaded *p, const cuda_step *step) {
  return step->kind == CUDA_HOST && !p->program.host_calls.at[step->index].routine.launch;
}

/* steps.c */

cuda_pointer cuda_locate(const cuda_loaded *p, const cuda_pointer *bases, cuda_address address);
/* Its parameters are valid until the next use of the program. */
cuda_kernel_node cuda_kernel_of(const cuda_loaded *p, const cuda_pointer *bases,
                                const cuda_step *launch);
/* Queues any step but a loop, a branch or a call of the host. */
void cuda_enqueue(const cuda_loaded *p, const cuda_pointer *bases, const cuda_step *step,
                  cuda_stream stream);

/* graph.c */

void cuda_launch_graph(cuda_loaded *p, cuda_stretch *stretch, const cuda_pointer *bases);
void cuda_drop_graph(cuda_bound_graph *graph); /* never throws */

/* call.c */

bool cuda_call(const ir_device_program *self, ir_device_array *const *args,
               ir_device_array **results, base_error *error);

#endif
