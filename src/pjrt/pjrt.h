/* The pjrt back end: XLA's devices, the arrays on them, and programs that XLA compiles.
 *
 * A process has one plugin, which stays loaded. Devices are numbered across all the processes of a
 * cluster. Any thread may call anything here. A function that takes a base_error never throws, and
 * fails with false or NULL. */
#ifndef PJRT_PJRT_H
#define PJRT_PJRT_H

#include "ir/backend.h"

/* Devices */

typedef struct {
  const char *kind; /* "cpu", "NVIDIA H100 80GB HBM3" */
  int process;
  bool is_local;
  int id;       /* the plugin's number for it */
  void *handle; /* the plugin's */
} pjrt_device;

typedef struct {
  const char *plugin, *platform;
  int minor_version; /* of the PJRT interface */
  int process, process_count;
  int device_count, first_local;
  const pjrt_device *devices;
} pjrt_system;

/* Loads a plugin unless one is loaded: this file, or if that is NULL REAGENT_PJRT_PLUGIN's, or else
 * one that pip installed. With REAGENT_STORE set, the process joins a cluster first. */
const pjrt_system *pjrt_load(const char *path, base_error *error);

/* Where an array is: on one device, or spread over a mesh, which is the first devices in row-major
 * order. Equal placements have one address, and last as long as the process. */
typedef struct pjrt_placement {
  int first_device, device_count, local_count;
  ir_sharding_attrs sharding; /* no mesh on one device; the axes after its last are unsplit */
  const struct pjrt_placement *whole; /* a copy of all the array on each of the same devices */
  struct pjrt_placement *older;
} pjrt_placement;

const pjrt_placement *pjrt_on_device(int device, base_error *error);
const pjrt_placement *pjrt_on_mesh(const ir_sharding_attrs *sharding, base_error *error);
/* Into how many pieces an array's axis is cut. */
int64_t pjrt_piece_count(const pjrt_placement *placement, int axis);
/* For messages: "device 2", "devices 0 to 3". */
const char *pjrt_devices_str(base_arena *arena, const pjrt_placement *placement);

/* Arrays. They never change, and may still be being computed. */

typedef struct pjrt_array {
  atomic_int references;
  const pjrt_placement *placement;
  base_dtype dtype;
  int rank;
  int64_t *shape;
  void *buffers[]; /* one for each local device */
} pjrt_array;

/* In a cluster, each process gives the whole array, and keeps its devices' pieces. */
pjrt_array *pjrt_upload(const base_tensor *tensor, const pjrt_placement *placement,
                        base_error *error);
bool pjrt_download(const pjrt_array *array, void *data, base_error *error);
/* A new reference to the array if it is there already, or else a copy made through the host. */
pjrt_array *pjrt_move(pjrt_array *array, const pjrt_placement *placement, base_error *error);
/* Fails with the error of the work that computes the array. */
bool pjrt_wait(const pjrt_array *array, base_error *error);
pjrt_array *pjrt_retain(pjrt_array *array);
void pjrt_release(pjrt_array *array);                  /* NULL is fine */
void pjrt_release_all(pjrt_array **arrays, int count); /* and sets them to NULL */

/* How many arrays have been copied to or from the host. */
uint64_t pjrt_transfer_count(void);

/* Programs */

/* Where a program is to run. */
typedef struct pjrt_request {
  const pjrt_placement *home; /* NULL: on the mesh of its sharding constraints, else `otherwise` */
  const pjrt_placement *otherwise; /* NULL: the first local device */
  /* A NULL one is whole on every device. With no list, the program's constraints choose. */
  const pjrt_placement *const *args;
} pjrt_request;

typedef struct {
  ir_executable executable; /* its `run` copies the arguments in and the results out */
  const pjrt_placement *home, **args;
  int arg_count, result_count;
  size_t temporary_bytes; /* on each device, by XLA's account */
} pjrt_program;

/* An ir_backend, whose executable is a pjrt_program. */
ir_executable *pjrt_compile(ir_module *module, ir_func *entry, const ir_backend_options *options);

/* Copies a call's arguments to where the program wants them. */
bool pjrt_upload_args(const pjrt_program *program, void *const *data, pjrt_array **args,
                      base_error *error);

/* Starts a call, and gives a reference to each result. The arguments must be where the program
 * wants them. One that `result_aliases` names is used up if it has no other reference, even by a
 * call that fails: it can then only be released. */
bool pjrt_call(const pjrt_program *program, pjrt_array *const *args, pjrt_array **results,
               base_error *error);

#endif
