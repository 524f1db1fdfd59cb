/* A stand-in for NVIDIA's driver and libraries, which runs on the CPU. It says nothing of speed.
 *
 * It is stricter than a card. Work runs only once something waits for it, so a missing wait shows.
 * A kernel that goes out of bounds or races fails that wait, with a message that says where. A call
 * that breaks a rule of NVIDIA's documentation ends the process.
 *
 * | variable               | sets                                       | otherwise |
 * | STAND_IN_CUDA_VERSION  | the driver's version                       | 13000     |
 * | STAND_IN_CUDA_DEVICES  | how many devices there are                 | 1         |
 * | STAND_IN_CUDA_MAJOR    | their compute capability                   | 8         |
 * | STAND_IN_CUDA_MEMORY   | their memory in all, in bytes              | 4 GiB     |
 * | STAND_IN_CUDA_KEEP     | a folder for each module that is compiled  | none      | */
#ifndef STAND_IN_STAND_IN_H
#define STAND_IN_STAND_IN_H

#include <stdint.h>

/* What has been asked of it so far. It exports one of these as `stand_in_counts`. */
typedef struct {
  int64_t allocations, bytes_in_use, objects; /* objects that are not yet destroyed */
  int64_t copies, waits;                      /* by the host */
  int64_t launches;                           /* of a kernel or a graph, by the host */
  int64_t compilations, instantiations, updates, library_calls;
} stand_in_counters;

#endif
