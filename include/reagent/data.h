/* Files of arrays, and sharing arrays with other libraries. None of these works inside a trace. */
#ifndef REAGENT_DATA_H
#define REAGENT_DATA_H

#include "core.h"

/* Files: .npy, .npz and .safetensors */

/* A list with names, from pairs of a name and an array. A list in an array's place gives all of
 * its own, as "NAME.ITS_NAME".
 *
 *   rg_save("run.npz", rg_named("field", field, "time", time));
 */
RG_API rg_list rg_named(int count, const rg_arg *pairs);
#define rg_named(...) RG_CALL_ALL_(rg_named, __VA_ARGS__)

/* A new handle to the array of this name in the list: no copy. */
RG_API rg_array rg_find(rg_list list, const char *name);
#define rg_find(...) RG_CALL_(rg_find, (RG_P_, RG_P_), __VA_ARGS__)

/* Saves an array or a list, in the format of the path's suffix. Arrays without names become
 * arr_0, arr_1, … The file is replaced whole or not at all, even if the power fails.
 *
 *   rg_save("model.safetensors", RG_STATE(Model, &model));
 */
RG_API rg_status rg_save(const char *path, rg_arg arrays, int count, const rg_arg *tags);
#define rg_save(...) RG_CALL_TAGS_(rg_save, (RG_P_, RG_A_), __VA_ARGS__)

/* Maps the file, so that an array is read only as it is used, and processes share its memory. You
 * promise that no one rewrites the file in place, as cp and numpy.save do: that would change the
 * arrays, or end the process with SIGBUS. rg_save is safe, and a write to an array never reaches
 * the file. An array with a checksum or in another layout is copied all the same. */
#define RG_MAPPED RG_FLAG_("RG_MAPPED")

/* Copies of the arrays of a file, with their names. It is an error if the file changes while it is
 * being read. An entry that is no array of numbers is left out, with a warning. The index of a
 * checkpoint, model.safetensors.index.json, gives the arrays of all its shards. Tags: RG_MAPPED.
 *
 *   rg_array embeddings = rg_find(rg_load("gpt2.safetensors"), "wte.weight");
 */
RG_API rg_list rg_load(const char *path, int count, const rg_arg *tags);
#define rg_load(...) RG_CALL_TAGS_(rg_load, (RG_P_), __VA_ARGS__)

/* Writes a file's entries into an array or a list, by the names that rg_save would give them. If
 * one is missing or damaged, or has another shape or type, the error names it and nothing
 * changes. Other entries are ignored. If the file changes while it is being read, that is an error
 * too, and the arrays that were not yet filled are invalid.
 *
 *   rg_load_into("model.safetensors", RG_STATE(Model, &model));
 */
RG_API rg_status rg_load_into(const char *path, rg_arg arrays, int count, const rg_arg *tags);
#define rg_load_into(...) RG_CALL_TAGS_(rg_load_into, (RG_P_, RG_A_), __VA_ARGS__)

/* DLPack, for memory on the host, and with the cuda back end on a GPU */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Lends the array's memory on a GPU, once it has been computed. The array then stays there. A view,
 * or wrapped host memory, is copied. */
#define RG_ON_GPU RG_FLAG_("RG_ON_GPU")

/* Shares x's memory, which lasts until the receiver calls the tensor's deleter. A read-only
 * array, or a view that strides cannot describe, is copied. It returns NULL on failure. Tags:
 * RG_ON_GPU. */
RG_API struct DLManagedTensor *rg_to_dlpack(rg_array x, int count, const rg_arg *tags);
#define rg_to_dlpack(...) RG_CALL_TAGS_(rg_to_dlpack, (RG_P_), __VA_ARGS__)

/* An array of the tensor's memory. The tensor's deleter is called when nothing uses it any more.
 * On failure the tensor is still the caller's. One on a GPU must be as rg_cuda_wrap needs. Tags:
 * RG_READ_ONLY. */
RG_API rg_array rg_from_dlpack(struct DLManagedTensor *tensor, int count, const rg_arg *tags);
#define rg_from_dlpack(...) RG_CALL_TAGS_(rg_from_dlpack, (RG_P_), __VA_ARGS__)

/* rg_to_dlpack, for DLPack 1. A read-only array is shared too, and the tensor's flags say so. Tags:
 * RG_ON_GPU. */
RG_API struct DLManagedTensorVersioned *rg_to_dlpack_versioned(rg_array x, int count,
                                                               const rg_arg *tags);
#define rg_to_dlpack_versioned(...) RG_CALL_TAGS_(rg_to_dlpack_versioned, (RG_P_), __VA_ARGS__)

/* rg_from_dlpack, for DLPack 1. The array is read-only if the tensor is. Tags: RG_READ_ONLY. */
RG_API rg_array rg_from_dlpack_versioned(struct DLManagedTensorVersioned *tensor, int count,
                                         const rg_arg *tags);
#define rg_from_dlpack_versioned(...) RG_CALL_TAGS_(rg_from_dlpack_versioned, (RG_P_), __VA_ARGS__)

#endif
