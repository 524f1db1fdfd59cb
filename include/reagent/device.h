/* Devices, and arrays that are sharded over them.
 *
 * The cuda back end has NVIDIA's GPUs, and the pjrt back end has XLA's devices. Only pjrt shards an
 * array over several. The other back ends have one, the host, where all of this works too and
 * nothing is sharded. An array that was put somewhere stays there, and so does what is computed
 * from it. Any other array goes wherever a call needs it. */
#ifndef REAGENT_DEVICE_H
#define REAGENT_DEVICE_H

#include "core.h"

/* Devices */

/* How many devices there are, in all the processes of a cluster, or -1 on failure. They are
 * numbered from 0. */
RG_API int rg_device_count(void);
#define rg_device_count() (RG_HERE_(), (rg_device_count)())

/* What kind of device it is, such as "cpu" or "NVIDIA H100 80GB HBM3", or NULL on failure. The text
 * lasts as long as the process. */
RG_API const char *rg_device_name(int device);
#define rg_device_name(...) RG_CALL_(rg_device_name, (RG_P_), __VA_ARGS__)

/* The number of the process that has the device, or -1 on failure. */
RG_API int rg_device_process(int device);
#define rg_device_process(...) RG_CALL_(rg_device_process, (RG_P_), __VA_ARGS__)

/* This process's number in its cluster, or -1 on failure. A process that works alone is 0. */
RG_API int rg_process_index(void);
#define rg_process_index() (RG_HERE_(), (rg_process_index)())

/* Chooses, for all threads, the device for calls whose arrays were not put anywhere. It starts as
 * this process's first. */
RG_API rg_status rg_set_device(int device);
#define rg_set_device(...) RG_CALL_(rg_set_device, (RG_P_), __VA_ARGS__)

/* A copy of x that stays on the device. It is an error inside a trace. */
RG_API rg_array rg_to_device(rg_array x, int device, int count, const rg_arg *tags);
#define rg_to_device(...) RG_CALL_TAGS_(rg_to_device, (RG_P_, RG_P_), __VA_ARGS__)

/* The first device that the array is on, or -1 if it is on the host alone, or on failure. */
RG_API int rg_device_of(rg_array x);
#define rg_device_of(...) RG_CALL_(rg_device_of, (RG_P_), __VA_ARGS__)

/* Sharding */

/* Devices in a grid whose axes have names. */
typedef struct {
  uint64_t id;
} rg_mesh;

/* A mesh of the first devices, in row-major order. `names` has one for each axis, between commas.
 * Where there is only one device, it stands for a mesh of any shape.
 *
 *   rg_mesh mesh = rg_mesh_new(RG_SHAPE(4, 2), "data, model");
 */
RG_API rg_mesh rg_mesh_new(rg_shape shape, const char *names, int count, const rg_arg *tags);
#define rg_mesh_new(...) RG_CALL_TAGS_(rg_mesh_new, (RG_P_, RG_P_), __VA_ARGS__)

/* A copy of x that is spread over the mesh. For each of x's first axes, `axes` names the axis of
 * the mesh that cuts it into equal pieces, or has _ to leave it whole. With "" each device has all
 * of x. Inside a trace it tells XLA how to hold the value, and the derivative is held likewise.
 *
 *   rg_array weights = rg_shard(w, mesh, "_, model");
 */
RG_API rg_array rg_shard(rg_array x, rg_mesh mesh, const char *axes, int count, const rg_arg *tags);
#define rg_shard(...) RG_CALL_TAGS_(rg_shard, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* The shape of the piece of x that one device has. On failure its rank is -1. It is an error inside
 * a trace. */
RG_API rg_shape rg_shard_shape(rg_array x);
#define rg_shard_shape(...) RG_CALL_(rg_shard_shape, (RG_P_), __VA_ARGS__)

/* Collectives. Each cuts the first axis of x into one piece for each device along the named axis of
 * the mesh, and has the devices exchange them. Tags: RG_AXIS cuts another axis. */

/* The sum of the pieces, which every device gets. It has the shape of a piece. */
RG_API rg_array rg_collective_sum(rg_array x, rg_mesh mesh, const char *axis_name, int count,
                                  const rg_arg *tags);
#define rg_collective_sum(...) RG_CALL_TAGS_(rg_collective_sum, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* x, with every device getting all the pieces. */
RG_API rg_array rg_collective_gather(rg_array x, rg_mesh mesh, const char *axis_name, int count,
                                     const rg_arg *tags);
#define rg_collective_gather(...)                                                                  \
  RG_CALL_TAGS_(rg_collective_gather, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* x with its pieces passed round a ring: device i gets that of device i - shift.
 *
 *   rg_array from_left = rg_collective_permute(edges, mesh, "data", 1);
 */
RG_API rg_array rg_collective_permute(rg_array x, rg_mesh mesh, const char *axis_name, int shift,
                                      int count, const rg_arg *tags);
#define rg_collective_permute(...)                                                                 \
  RG_CALL_TAGS_(rg_collective_permute, (RG_P_, RG_P_, RG_P_, RG_P_), __VA_ARGS__)

#endif
