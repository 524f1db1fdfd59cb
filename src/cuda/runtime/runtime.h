/* Runs programs on NVIDIA GPUs, behind ir/backend.h. It needs only the driver, which it loads on
 * first need, until a program calls a library. Any thread may call anything here. */
#ifndef CUDA_RUNTIME_RUNTIME_H
#define CUDA_RUNTIME_RUNTIME_H

#include "cuda/program.h"
#include "ir/backend.h"

/* Loads the driver unless it is loaded: this file, or with NULL the system's. It never throws, and
 * fails with NULL. */
const ir_platform *cuda_load(const char *path, base_error *error);

/* The rest need a loaded driver, and throw. */

/* The one device that a program with this request runs on. */
const ir_placement *cuda_choose_device(const ir_device_request *request);

/* Makes the device's context, which the first use of a device would do otherwise. */
void cuda_start(const ir_placement *home);

/* What machine code depends on: the driver's version, and the device's generation. */
typedef struct {
  int driver, major, minor;
} cuda_target;

cuda_target cuda_target_of(const ir_placement *home);

/* Has the driver compile PTX for the device. The machine code lasts as long as the arena. */
base_blob *cuda_assemble(base_arena *arena, const ir_placement *home, const char *ptx);

/* An empty program that is freed with the arena. */
cuda_program *cuda_program_in(base_arena *owner);

/* Takes the program over and leaves it empty. `code` is its PTX, assembled, or NULL if it has
 * none. `entry` gives the types of the arguments and results. The time that loading a library takes
 * is added to `load_s`. */
ir_executable *cuda_executable(cuda_program *program, const base_blob *code, const ir_func *entry,
                               const ir_placement *home, const ir_backend_options *options,
                               double *load_s);

#endif
