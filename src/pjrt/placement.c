/* Placements, and the piece of an array that each device has.
 *
 * They are kept in a list that only grows, so it is read with no lock. */
#include <pthread.h>

#include "pjrt/internal.h"

static pjrt_placement *_Atomic newest;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static const pjrt_placement *find(const pjrt_placement *wanted) {
  for (const pjrt_placement *p = atomic_load(&newest); p; p = p->older)
    if (p->first_device == wanted->first_device &&
        ir_attrs_equal(&ir_sharding_attrs_info, &p->sharding, &wanted->sharding))
      return p;
  return NULL;
}

static const pjrt_placement *intern(const pjrt_placement *wanted, base_error *error) {
  const pjrt_placement *found = find(wanted);
  if (found) return found;
  pthread_mutex_lock(&adding);
  found = find(wanted);
  pjrt_placement *added = found ? NULL : base_alloc(sizeof *added);
  if (added) {
    *added = *wanted;
    if (!added->whole) added->whole = added;
    for (int i = 0; i < added->device_count; i++)
      added->local_count += pjrt_loaded()->devices[added->first_device + i].is_local;
    added->older = atomic_load(&newest);
    atomic_store(&newest, added);
    found = added;
  }
  pthread_mutex_unlock(&adding);
  if (!found) pjrt_no_memory(error);
  return found;
}

const pjrt_placement *pjrt_on_device(int device, base_error *error) {
  const pjrt_system *system = pjrt_load(NULL, error);
  if (!system) return NULL;
  if (device < 0 || device >= system->device_count)
    base_fail(error, BASE_INVALID, BASE_NOWHERE, "there is no device %d: they are numbered 0 to %d",
              device, system->device_count - 1);
  else if (!system->devices[device].is_local)
    base_fail(error, BASE_INVALID, BASE_NOWHERE, "device %d belongs to process %d", device,
              system->devices[device].process);
  else
    return intern(&(pjrt_placement){.first_device = device, .device_count = 1}, error);
  return NULL;
}

const pjrt_placement *pjrt_on_mesh(const ir_sharding_attrs *sharding, base_error *error) {
  const pjrt_system *system = pjrt_load(NULL, error);
  if (!system) return NULL;
  int64_t count = ir_dims_product(&sharding->mesh);
  if (count == 1 || system->device_count == 1) return pjrt_on_device(system->first_local, error);
  if (count > system->device_count || count <= system->first_local) {
    base_fail(error, BASE_INVALID, BASE_NOWHERE,
              count > system->device_count
                  ? "the mesh needs %lld devices, and there are %d\n"
                    "  hint: for the CPU plugin, set REAGENT_PJRT_OPTIONS=cpu_device_count=N"
                  : "a mesh of %lld of the %d devices leaves this process out",
              (long long)count, system->device_count);
    return NULL;
  }
  pjrt_placement wanted = {.device_count = (int)count, .sharding.mesh = IR_DIMS(count)};
  wanted.whole = intern(&wanted, error);
  for (int i = 0; i < sharding->axes.len; i++) {
    int64_t axis = sharding->axes.at[i];
    bool split = axis >= 0 && sharding->mesh.at[axis] > 1;
    wanted.sharding.axes.at[i] = split ? axis : IR_UNSPLIT;
    if (split) wanted.sharding.axes.len = i + 1;
  }
  if (wanted.sharding.axes.len) wanted.sharding.mesh = sharding->mesh;
  return wanted.whole ? intern(&wanted, error) : NULL;
}

const char *pjrt_devices_str(base_arena *arena, const pjrt_placement *placement) {
  return placement->device_count == 1
             ? base_arena_format(arena, "device %d", placement->first_device)
             : base_arena_format(arena, "devices 0 to %d", placement->device_count - 1);
}

static int64_t splitting_axis(const pjrt_placement *placement, int axis) {
  return axis < placement->sharding.axes.len ? placement->sharding.axes.at[axis] : IR_UNSPLIT;
}

int64_t pjrt_piece_count(const pjrt_placement *placement, int axis) {
  int64_t by = splitting_axis(placement, axis);
  return by < 0 ? 1 : placement->sharding.mesh.at[by];
}

int64_t pjrt_piece_index(const pjrt_placement *placement, int i, int axis) {
  int64_t by = splitting_axis(placement, axis);
  if (by < 0) return 0;
  return i / ir_dims_strides(&placement->sharding.mesh).at[by] % placement->sharding.mesh.at[by];
}
