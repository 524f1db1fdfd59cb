/* What a back end gives.
 *
 * Each gives an executable, which runs one function on host memory. A back end with devices also
 * gives a platform, which keeps arrays on them, and its executables are device programs, which run
 * on such arrays. Nothing above src/compile knows more of a back end than this. */
#ifndef IR_BACKEND_H
#define IR_BACKEND_H

#include "ir/ir.h"

typedef struct ir_device_request ir_device_request;

typedef struct {
  bool fast_math;
  /* NULL, or for each result the argument whose memory it will be given at every call, or -1. Both
   * have one type. No other result overlaps anything, and no other argument is written. */
  const int *result_aliases;
  /* NULL, or for each result the i64 scalar that says how many of its rows are used: k + 1 for
   * result k, -k - 1 for argument k, or 0 for all. A back end may leave anything in the others. */
  const int *result_lengths;
  const ir_device_request *devices; /* for a back end with devices; may be NULL */
  struct profile_log *profile;      /* for cpu to fill while the executable lasts; may be NULL */
} ir_backend_options;

/* It needs nothing of the module once it is made, and many threads may run it at once. A back end
 * puts this first in a struct of its own. */
typedef struct ir_executable ir_executable;
struct ir_executable {
  /* Arrays are dense, row-major and aligned to their element (a complex one to its parts). `work`
   * is `work_bytes` for this call alone, aligned to BASE_ALIGN, with any contents. */
  bool (*run)(const ir_executable *self, void *const *args, void *const *results, void *work,
              base_error *error);
  void (*free)(ir_executable *self);
  size_t work_bytes;
};

/* Gives a custom call its routine. Ops may share attributes, so this one gets its own. */
static inline void ir_set_routine(ir_module *module, ir_op *op, const ir_routine *routine) {
  ir_custom_attrs *bound = base_arena_copy(&module->arena, op->custom, 1, sizeof *bound);
  bound->routine = routine;
  op->custom = bound;
}

/* Frees an executable. It has the type that base_arena_own takes. */
static inline void ir_executable_free(void *executable) {
  ((ir_executable *)executable)->free(executable);
}

/* Makes an executable of a function that has been through the pipeline. It may change the module,
 * and it throws. */
typedef ir_executable *ir_backend(ir_module *module, ir_func *entry,
                                  const ir_backend_options *options);

/* Devices. They are numbered across all the processes of a cluster. Any thread may call anything
 * below. A function that takes a base_error never throws, and fails with false or NULL. */

typedef struct ir_placement ir_placement;
typedef struct ir_device_array ir_device_array;

typedef struct {
  const char *kind; /* "cpu", "NVIDIA H100 80GB HBM3" */
  int process;
  bool is_local;
} ir_device;

/* A back end's devices, and what it does to arrays on them. It lasts as long as the process. */
typedef struct {
  const char *library, *name; /* the file that drives the devices; "cuda (PJRT 0.81)" */
  const char *too_few_hint;   /* how to get more devices */
  int process, process_count;
  int device_count, first_local;
  const ir_device *devices;
  /* Makes the buffers of a new array. `data` is all of it, and is not read after the return. */
  bool (*upload)(ir_device_array *array, const void *data, base_error *error);
  /* Waits for the array, and copies all of it. */
  bool (*download)(const ir_device_array *array, void *data, base_error *error);
  /* Fails with the error of the work that computes the array. */
  bool (*wait)(const ir_device_array *array, base_error *error);
  /* Frees a buffer, once the work that is queued has no more use for it. NULL is fine. */
  void (*release)(void *buffer);

  /* The rest are NULL unless it can share memory and streams with other code. `upload` then also
   * overwrites a shared array. */

  /* A shared array of this memory. One with no bytes is at `otherwise`. */
  ir_device_array *(*wrap)(const base_tensor *memory, const ir_placement *otherwise,
                           base_error *error);
  void *(*address)(const ir_device_array *array);
  /* Makes the buffers of a new array, or overwrites a shared one. Both are on one device. */
  bool (*assign)(ir_device_array *to, const ir_device_array *from, base_error *error);
  bool (*set_stream)(const ir_placement *device, void *stream, base_error *error);
} ir_platform;

/* Where an array is: on one device, or spread over a mesh, which is the first devices in row-major
 * order. Equal placements have one address, and last as long as the process. */
struct ir_placement {
  const ir_platform *platform;
  int first_device, device_count, local_count;
  ir_sharding_attrs sharding; /* no mesh on one device; the axes after its last are unsplit */
  const ir_placement *whole;  /* a copy of all the array on each of the same devices */
  ir_placement *older;
};

const ir_placement *ir_on_device(const ir_platform *platform, int device, base_error *error);
/* A platform's only device stands for a mesh of any shape. */
const ir_placement *ir_on_mesh(const ir_platform *platform, const ir_sharding_attrs *sharding,
                               base_error *error);
/* Into how many pieces an array's axis is cut, and which of them the placement's i-th device has.
 */
int64_t ir_piece_count(const ir_placement *placement, int axis);
int64_t ir_piece_index(const ir_placement *placement, int i, int axis);
/* For messages: "device 2", "devices 0 to 3". */
const char *ir_devices_str(base_arena *arena, const ir_placement *placement);

/* An array on devices. It may still be being computed, and never changes unless it is shared. */
struct ir_device_array {
  atomic_int references;
  bool is_shared; /* with other code, which knows its address, so writes must go to that memory */
  const ir_placement *placement;
  base_dtype dtype;
  int rank;
  int64_t *shape;
  void *buffers[]; /* the back end's, one for each local device */
};

/* For a back end: an array with no buffers yet. */
ir_device_array *ir_device_array_new(const base_tensor *type, const ir_placement *placement,
                                     base_error *error);
/* In a cluster, each process gives the whole array, and keeps its devices' pieces. */
ir_device_array *ir_device_upload(const base_tensor *tensor, const ir_placement *placement,
                                  base_error *error);
static inline bool ir_device_download(const ir_device_array *array, void *data, base_error *error) {
  return array->placement->platform->download(array, data, error);
}
static inline bool ir_device_wait(const ir_device_array *array, base_error *error) {
  return array->placement->platform->wait(array, error);
}
/* A new reference to the array if it is there already, or else a copy made through the host. */
ir_device_array *ir_device_move(ir_device_array *array, const ir_placement *placement,
                                base_error *error);
/* A copy that is not shared, of an array whose platform has `assign`. */
ir_device_array *ir_device_copy(const ir_device_array *array, base_error *error);
ir_device_array *ir_device_retain(ir_device_array *array);
void ir_device_release(ir_device_array *array);                  /* NULL is fine */
void ir_device_release_all(ir_device_array **arrays, int count); /* and sets them to NULL */

/* Where a program is to run. */
struct ir_device_request {
  const ir_placement *home; /* NULL: on the mesh of its sharding constraints, else `otherwise` */
  const ir_placement *otherwise; /* NULL: the first local device */
  /* A NULL one is whole on every device. With no list, the program's constraints choose. */
  const ir_placement *const *args;
};

/* The executable of a back end with devices, which puts this first in a struct of its own. */
typedef struct ir_device_program ir_device_program;
struct ir_device_program {
  ir_executable executable; /* its `run` is ir_device_run */
  /* Starts a call, and gives a reference to each result, or NULL for each. The arguments are where
   * `args` says. One that `result_aliases` names is used up if it has no other reference, even by a
   * call that fails: it can then only be released. A shared one is written in place.
   *
   * `results` starts with NULL for each, or with a reference to a shared array at `home`, which the
   * call may fill and give back. */
  bool (*call)(const ir_device_program *self, ir_device_array *const *args,
               ir_device_array **results, base_error *error);
  const ir_placement *home, **args;
  const base_tensor *arg_types; /* with no data */
  int arg_count, result_count;
  size_t temporary_bytes; /* on each device */
};

/* For a back end: fills in all that follows from the function and the program's `home`. With NULL
 * for `args`, they are all there. It throws. */
void ir_device_describe(ir_device_program *program, base_arena *arena, const ir_block *body,
                        const ir_placement *const *args);
/* The values' types, with no data. It throws. */
base_tensor *ir_tensors_of(base_arena *arena, ir_value *const *values, int count);
/* Copies a call's arguments to where the program wants them. */
bool ir_device_upload_args(const ir_device_program *program, void *const *data,
                           ir_device_array **args, base_error *error);
/* Copies the arguments in, calls, and copies the results out. `work` holds a pointer for each. */
bool ir_device_run(const ir_executable *executable, void *const *args, void *const *results,
                   void *work, base_error *error);

#endif
