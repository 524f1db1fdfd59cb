/* PTX, the text that NVIDIA's driver compiles, from the kernel IR. */
#ifndef CUDA_PTX_PRINT_H
#define CUDA_PTX_PRINT_H

#include "kir/function.h"

/* Its parameters are addresses of global memory, aligned to 16 bytes, and i64 numbers. */
typedef struct {
  const char *name;
  const kir_function *code;
  int threads;   /* of a block */
  bool is_alone; /* it is launched as one block, which may have all the registers that it can use */
} cuda_function;

/* Of all the function's stack blocks. */
int64_t cuda_shared_bytes(const kir_function *code);
/* Appends a whole module of these kernels. */
void cuda_print_module(base_text *out, int count, const cuda_function *kernels);

#endif
