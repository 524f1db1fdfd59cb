/* A program that is compiled for an NVIDIA GPU: PTX text, and a tree of steps.
 *
 * It is plain data, which the compiler fills in and the runtime turns into a graph. Every address
 * is fixed once a call's arguments are known. A loop of a few known trips is written out, and a
 * small one lies inside a kernel; only the others are steps. */
#ifndef CUDA_PROGRAM_H
#define CUDA_PROGRAM_H

#include "ir/host_call.h"

enum {
  CUDA_ALIGN = 16,                  /* of each argument, result and constant, and the workspace */
  CUDA_MOST_SHARED_BYTES = 96 << 10 /* of a block; every card from sm_80 on allows 99 KiB */
};

typedef enum {
  CUDA_IN_WORKSPACE,
  CUDA_IN_ARGUMENT,
  CUDA_IN_RESULT,
  CUDA_IN_CONSTANT,
  CUDA_NUMBER, /* no address: a kernel's parameter that is `offset` itself */
} cuda_space;

typedef struct {
  cuda_space space;
  int index; /* of the argument, result or constant */
  int64_t offset;
} cuda_address;

typedef enum {
  CUDA_LAUNCH,  /* `addresses` are the kernel's parameters, of 8 bytes each */
  CUDA_COPY,    /* of `bytes`, from addresses[0] to addresses[1], which do not overlap */
  CUDA_LIBRARY, /* `addresses` are the operands, the results, and last the scratch */
  CUDA_HOST,    /* `addresses` are the operands and the results */
  CUDA_WHILE,   /* runs bodies[0] for as long as the i32 at addresses[0] is not 0 */
  CUDA_BRANCH,  /* runs the body whose number, always in range, is the i32 at addresses[0] */
} cuda_step_kind;

typedef struct cuda_step cuda_step;

/* They run in order. */
typedef BASE_LIST(cuda_step) cuda_steps;

struct cuda_step {
  cuda_step_kind kind;
  int index; /* among the program's kernels, library calls or host calls */
  int address_count, body_count;
  cuda_address *addresses;
  cuda_steps *bodies;
  int64_t blocks; /* of a launch, along x */
  int64_t bytes;  /* of a copy */
  int row;        /* of a launch or a call, in the profile, if there is one */
};

typedef struct {
  const char *name;
  int threads;      /* of a block, along x */
  int shared_bytes; /* all dynamic; above 48 KiB the function must be allowed them first */
} cuda_kernel;

/* A call of cuBLAS or the like, or of a user's kernel. */
typedef struct {
  const char *name; /* for the profile */
  const void *plan; /* holds no pointers, so that it can be saved */
  size_t plan_bytes, scratch_bytes;
  int64_t flops;
} cuda_library_call;

/* What the first check that fails leaves behind. A program that has `faults` needs this zeroed
 * before each call. Once it is set, later kernels do no harm but compute nonsense, so the runtime
 * must make no host call and no further trip of a CUDA_WHILE. */
typedef struct {
  int64_t fault; /* 1 + an index among the program's `faults`; 0 if no check has failed */
  int64_t detail;
} cuda_status;

/* A zeroed program is empty. Its arena owns all of it. */
typedef struct {
  base_arena arena;
  const char *ptx; /* one module; NULL if there is no kernel */
  BASE_LIST(cuda_kernel) kernels;
  BASE_LIST(base_blob *) constants;
  BASE_LIST(base_blob *) faults; /* for ir_fault_report */
  BASE_LIST(cuda_library_call) library_calls;
  BASE_LIST(ir_host_call) host_calls;
  cuda_steps steps;
  int64_t work_bytes;
  int64_t status_offset; /* of the cuda_status, in the workspace */
} cuda_program;

#endif
