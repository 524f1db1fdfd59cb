/* Keeping a root's elements on the host and on devices in step.
 *
 * Many threads may read one array at once, and each may cause a copy. So `on_devices` changes under
 * the folder's lock, and fetching, which is slow, has a lock of its own. */
#include "trace/storage/resident.h"

#include "base/no_room.h"
#include "trace/storage/allocator.h"

#include <pthread.h>

static pthread_mutex_t fetching = PTHREAD_MUTEX_INITIALIZER;

bool trace_can_reside(const trace_array *array) {
  return array == array->root && array->storage.residence == TRACE_OWNED && !array->storage.lent;
}

bool trace_prefers_devices(const trace_array *array) {
  const trace_storage *storage = &array->root->storage;
  return storage->pin || atomic_load(&storage->holder) == TRACE_DEVICES;
}

ir_device_array *trace_device_copy(const trace_array *root) {
  trace_lock();
  const bool is_current =
      root->storage.on_devices && atomic_load(&root->storage.holder) != TRACE_HOST;
  ir_device_array *copy = is_current ? ir_device_retain(root->storage.on_devices) : NULL;
  trace_unlock();
  return copy;
}

static void set_copy(trace_array *root, ir_device_array *copy, trace_holder holder) {
  trace_lock();
  ir_device_array *old = root->storage.on_devices;
  root->storage.on_devices = copy;
  atomic_store(&root->storage.holder, holder);
  trace_unlock();
  ir_device_release(old);
}

/* Shared memory */

/* Takes over the reference, and gives one to a copy. */
static ir_device_array *private_copy(ir_device_array *elements) {
  base_error error = {0};
  ir_device_array *copy = ir_device_copy(elements, &error);
  ir_device_release(elements);
  if (!copy) trace_throw_here(&error);
  return copy;
}

static void overwrite_shared(trace_array *root, ir_device_array *elements) {
  ir_device_array *own = root->storage.on_devices;
  base_error error = {0};
  ir_device_array *near = ir_device_move(elements, own->placement, &error);
  const bool done = near && (near == own || own->placement->platform->assign(own, near, &error));
  ir_device_release(near);
  ir_device_release(elements);
  if (!done) trace_throw_here(&error);
  atomic_store(&root->storage.holder, TRACE_DEVICES);
}

void trace_share_on_device(trace_array *root) {
  if (root->storage.is_shared_on_device) return;
  ir_device_array *elements = trace_device_copy(root);
  if (atomic_load(&elements->references) > 2) elements = private_copy(elements);
  set_copy(root, elements, TRACE_DEVICES);
  root->storage.pin = elements->placement;
  root->storage.is_shared_on_device = elements->is_shared = true;
}

static bool send_back(trace_array *root, base_error *error) {
  ir_device_array *own = root->storage.on_devices;
  return atomic_exchange(&root->storage.holder, TRACE_DEVICES) != TRACE_HOST ||
         own->placement->platform->upload(own, root->storage.data, error);
}

/* The entry holds one for as long as the host has a copy. */
typedef struct {
  trace_object object;
  trace_array *root;
} visit;

static void end_visit(void *object) {
  trace_array *root = ((visit *)object)->root;
  base_error error = {0};
  if (!send_back(root, &error)) {
    trace_spoil(root);
    trace_report("a write to memory on a GPU", &error);
  }
  trace_release(root);
}

static const trace_class visit_class = {.noun = "a visit", .destroy = end_visit};

/* Any root */

void trace_adopt(trace_array *root, ir_device_array *elements, bool pin) {
  if (root->storage.is_shared_on_device) {
    if (elements) overwrite_shared(root, elements);
    return;
  }
  if (elements && elements->is_shared) elements = private_copy(elements);
  if (pin && !root->storage.pin) root->storage.pin = elements->placement;
  set_copy(root, elements, TRACE_DEVICES);
}

trace_array *trace_array_on_devices(base_dtype dtype, const ir_dims *shape) {
  trace_array *root = trace_root_new(dtype, shape, 0);
  root->storage.data = NULL;
  atomic_init(&root->storage.holder, TRACE_DEVICES);
  return root;
}

void trace_wait(const trace_array *root) {
  ir_device_array *copy = trace_device_copy(root);
  base_error error = {0};
  const bool done = !copy || ir_device_wait(copy, &error);
  ir_device_release(copy);
  if (!done) trace_throw_here(&error);
}

void trace_allocate_host(trace_array *root) {
  if (atomic_load(&root->storage.holder) != TRACE_DEVICES) return;
  pthread_mutex_lock(&fetching);
  if (!root->storage.data)
    root->storage.data = root->storage.block = trace_block_new(trace_block_bytes(root));
  pthread_mutex_unlock(&fetching);
  if (!root->storage.data)
    base_throw_no_room(trace_here.loc, trace_array_str(root), trace_bytes(root));
}

static void download(trace_array *root) {
  trace_allocate_host(root);
  base_error error = {0};
  pthread_mutex_lock(&fetching);
  ir_device_array *copy =
      atomic_load(&root->storage.holder) == TRACE_DEVICES ? trace_device_copy(root) : NULL;
  const bool done = !copy || ir_device_download(copy, root->storage.data, &error);
  if (done) atomic_store(&root->storage.holder, TRACE_BOTH);
  pthread_mutex_unlock(&fetching);
  ir_device_release(copy);
  if (!done) trace_throw_here(&error);
}

void trace_fetch(trace_array *root, bool may_write) {
  const bool is_shared = root->storage.is_shared_on_device;
  if (is_shared && (may_write || atomic_load(&root->storage.holder) == TRACE_DEVICES))
    TRACE_NEW(visit)->root = trace_retain(root);
  if (atomic_load(&root->storage.holder) == TRACE_DEVICES) download(root);
  if (may_write && !is_shared) set_copy(root, NULL, TRACE_HOST);
  if (may_write && is_shared && !root->read_only) atomic_store(&root->storage.holder, TRACE_HOST);
}

ir_device_array *trace_send(trace_array *array, const ir_placement *placement) {
  const bool is_shared = array == array->root && array->storage.is_shared_on_device;
  base_error error = {0};
  if (is_shared && !send_back(array, &error)) trace_throw_here(&error);
  ir_device_array *copy = trace_can_reside(array) ? trace_device_copy(array) : NULL;
  if (copy && copy->placement == placement) return copy;
  ir_device_release(copy);
  const base_tensor tensor = {array->dtype, array->rank, array->shape, (void *)trace_dense(array)};
  copy = ir_device_upload(&tensor, placement, &error);
  if (!copy) trace_throw_here(&error);
  if (trace_can_reside(array) && !is_shared) set_copy(array, ir_device_retain(copy), TRACE_BOTH);
  return copy;
}
