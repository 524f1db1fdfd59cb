/* Working with CUDA code of your own: its memory, its stream and its kernels. These need the cuda
 * back end. A `stream` is a cudaStream_t or a CUstream, so no header of NVIDIA's is needed here. */
#ifndef REAGENT_CUDA_H
#define REAGENT_CUDA_H

#include "effects.h"

/* Makes an array of the caller's memory on a GPU, which must outlive every use of it. The elements
 * are dense and in row-major order, and `data` is aligned to 16 bytes, as cudaMalloc's are. Calls
 * read and write that memory in the order of Reagent's stream, and do not wait. Tags: RG_READ_ONLY.
 */
RG_API rg_array rg_cuda_wrap(const void *data, rg_dtype dtype, rg_shape shape, int count,
                             const rg_arg *tags);
#define rg_cuda_wrap(...) RG_CALL_TAGS_(rg_cuda_wrap, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* Queues all later work for the device of rg_set_device, from all threads, on this stream. It
 * follows the work that is queued already. The stream must last until another is set. NULL restores
 * CUDA's default stream. */
RG_API rg_status rg_cuda_set_stream(void *stream);
#define rg_cuda_set_stream(...) RG_CALL_(rg_cuda_set_stream, (RG_P_), __VA_ARGS__)

/* Queues kernels on the stream, to read `inputs` and fill all of `outputs`, whose data is on the
 * GPU. It returns 0, or any other number to fail the call. What it queues may be captured in a
 * graph, and run many times. So it must not wait, allocate on the GPU, or call Reagent. */
typedef int rg_cuda_launcher(void *context, void *stream, int input_count, const rg_buffer *inputs,
                             int output_count, const rg_buffer *outputs);

/* rg_host_call with RG_PURE, for kernels of your own. The arrays stay on the GPU, and the kernels
 * become part of the program's graph. rg_custom_vjp or rg_custom_jvp gives it a derivative.
 * Tags: RG_COL_MAJOR. */
RG_API rg_list rg_cuda_call(rg_cuda_launcher *launcher, void *context, rg_arg inputs,
                            rg_arg outputs_like, int count, const rg_arg *tags);
#define rg_cuda_call(...) RG_CALL_TAGS_(rg_cuda_call, (RG_P_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

#endif
