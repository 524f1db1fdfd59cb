/* Arrays and calls on devices: what is the same for every platform. */
#include "ir/backend.h"

static bool no_memory(base_error *error) {
  return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
}

ir_device_array *ir_device_array_new(const base_tensor *type, const ir_placement *placement,
                                     base_error *error) {
  size_t count = (size_t)placement->local_count;
  ir_device_array *array =
      base_alloc(sizeof *array + count * sizeof(void *) + (size_t)type->rank * sizeof(int64_t));
  if (!array) {
    no_memory(error);
    return NULL;
  }
  *array = (ir_device_array){1,           false,      placement,
                             type->dtype, type->rank, (int64_t *)(array->buffers + count)};
  for (size_t i = 0; i < count; i++) array->buffers[i] = NULL;
  for (int i = 0; i < type->rank; i++) array->shape[i] = type->shape[i];
  return array;
}

ir_device_array *ir_device_retain(ir_device_array *array) {
  atomic_fetch_add(&array->references, 1);
  return array;
}

void ir_device_release(ir_device_array *array) {
  if (!array || atomic_fetch_sub(&array->references, 1) > 1) return;
  for (int i = 0; i < array->placement->local_count; i++)
    array->placement->platform->release(array->buffers[i]);
  base_free(array);
}

void ir_device_release_all(ir_device_array **arrays, int count) {
  for (int i = 0; i < count; i++) {
    ir_device_release(arrays[i]);
    arrays[i] = NULL;
  }
}

ir_device_array *ir_device_upload(const base_tensor *tensor, const ir_placement *placement,
                                  base_error *error) {
  ir_device_array *array = ir_device_array_new(tensor, placement, error);
  if (!array || placement->platform->upload(array, tensor->data, error)) return array;
  ir_device_release(array);
  return NULL;
}

ir_device_array *ir_device_move(ir_device_array *array, const ir_placement *placement,
                                base_error *error) {
  if (array->placement == placement) return ir_device_retain(array);
  size_t bytes = (size_t)base_shape_bytes(array->dtype, array->rank, array->shape);
  base_tensor host = {array->dtype, array->rank, array->shape, base_alloc_aligned(bytes)};
  bool copied = host.data ? ir_device_download(array, host.data, error) : no_memory(error);
  ir_device_array *moved = copied ? ir_device_upload(&host, placement, error) : NULL;
  base_free(host.data);
  return moved;
}

ir_device_array *ir_device_copy(const ir_device_array *array, base_error *error) {
  const base_tensor type = {array->dtype, array->rank, array->shape, NULL};
  ir_device_array *copy = ir_device_array_new(&type, array->placement, error);
  if (!copy || array->placement->platform->assign(copy, array, error)) return copy;
  ir_device_release(copy);
  return NULL;
}

base_tensor *ir_tensors_of(base_arena *arena, ir_value *const *values, int count) {
  base_tensor *types = BASE_NEW(arena, base_tensor, count);
  for (int i = 0; i < count; i++) {
    const ir_dims *shape = ir_shape(values[i]);
    types[i] =
        (base_tensor){ir_dtype(values[i]), shape->len,
                      base_arena_copy(arena, shape->at, shape->len, sizeof shape->at[0]), NULL};
  }
  return types;
}

void ir_device_describe(ir_device_program *program, base_arena *arena, const ir_block *body,
                        const ir_placement *const *args) {
  program->arg_count = body->args.len;
  program->result_count = body->results.len;
  program->arg_types = ir_tensors_of(arena, body->args.at, body->args.len);
  program->args = BASE_NEW(arena, const ir_placement *, body->args.len);
  for (int i = 0; i < body->args.len; i++) program->args[i] = args ? args[i] : program->home;
  program->executable.run = ir_device_run;
  program->executable.work_bytes =
      (size_t)(body->args.len + body->results.len) * sizeof(ir_device_array *);
}

bool ir_device_upload_args(const ir_device_program *self, void *const *data, ir_device_array **args,
                           base_error *error) {
  for (int i = 0; i < self->arg_count; i++) {
    base_tensor arg = self->arg_types[i];
    arg.data = data[i];
    args[i] = ir_device_upload(&arg, self->args[i], error);
    if (args[i]) continue;
    ir_device_release_all(args, i);
    return false;
  }
  return true;
}

bool ir_device_run(const ir_executable *executable, void *const *args, void *const *results,
                   void *work, base_error *error) {
  const ir_device_program *self = (const ir_device_program *)executable;
  ir_device_array **in = (ir_device_array **)work, **out = in + self->arg_count;
  if (!ir_device_upload_args(self, args, in, error)) return false;
  for (int i = 0; i < self->result_count; i++) out[i] = NULL;
  bool done = self->call(self, in, out, error);
  for (int i = 0; done && i < self->result_count; i++)
    done = ir_device_download(out[i], results[i], error);
  ir_device_release_all(in, self->arg_count + self->result_count);
  return done;
}
