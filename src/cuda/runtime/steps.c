/* Queuing one step. */
#include "cuda/runtime/executable.h"

cuda_pointer cuda_locate(const cuda_loaded *p, const cuda_pointer *bases, cuda_address address) {
  const int base = cuda_base_of(p, address);
  const cuda_pointer start = base >= 0 ? bases[base]
                             : address.space == CUDA_IN_CONSTANT
                                 ? p->constants[address.index]->pointer
                                 : 0;
  return start + (cuda_pointer)address.offset;
}

static const cuda_pointer *locate_all(const cuda_loaded *p, const cuda_pointer *bases,
                                      const cuda_step *step) {
  for (int i = 0; i < step->address_count; i++)
    p->words[i] = cuda_locate(p, bases, step->addresses[i]);
  return p->words;
}

cuda_kernel_node cuda_kernel_of(const cuda_loaded *p, const cuda_pointer *bases,
                                const cuda_step *launch) {
  const cuda_kernel *kernel = &p->program.kernels.at[launch->index];
  locate_all(p, bases, launch);
  return (cuda_kernel_node){p->kernels[launch->index],
                            {(unsigned)launch->blocks, 1, 1},
                            {(unsigned)kernel->threads, 1, 1},
                            (unsigned)kernel->shared_bytes,
                            .parameters = p->parameters};
}

static void launch_users_kernels(const cuda_loaded *p, const ir_host_call *call,
                                 const cuda_pointer *at, cuda_stream stream) {
  for (int i = 0; i < call->in_count + call->out_count; i++) {
    p->tensors[i] = call->tensors[i];
    p->tensors[i].data = cuda_as_host_pointer(at[i]);
  }
  base_error error = {0};
  if (!call->routine.launch(call->routine.context, stream, call->in_count, p->tensors,
                            call->out_count, p->tensors + call->in_count, &error))
    base_rethrow(&error);
}

void cuda_enqueue(const cuda_loaded *p, const cuda_pointer *bases, const cuda_step *step,
                  cuda_stream stream) {
  if (step->kind == CUDA_LAUNCH) {
    const cuda_kernel_node k = cuda_kernel_of(p, bases, step);
    CUDA_CALL("launch a kernel", cuLaunchKernel, k.function, k.grid[0], 1, 1, k.block[0], 1, 1,
              k.shared_bytes, stream, k.parameters, NULL);
    return;
  }
  const cuda_pointer *at = locate_all(p, bases, step);
  if (step->kind == CUDA_COPY) {
    cuda_copy(stream, at[1], at[0], (size_t)step->bytes);
  } else if (step->kind == CUDA_HOST) {
    launch_users_kernels(p, &p->program.host_calls.at[step->index], at, stream);
  } else {
    const cuda_library_use *use = &p->libraries[step->index];
    use->library->enqueue(use, &(cuda_library_run){at, bases[0] + p->scratch_start, stream});
  }
}
