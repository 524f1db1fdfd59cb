/* Shardings, code that is written for each device, and its collectives.
 *
 * A manual computation runs its body once on each device, on that device's piece of each operand.
 * Here it becomes a batch of the body with a lane for each device, on pieces that are stacked and
 * sharded by lane. So it runs anywhere and has derivatives. On 4 devices:
 *
 *   x: f32[8,3], cut by rows  →  f32[4,2,3]  →  the batched body  →  f32[4,2,3]  →  f32[8,3]
 *
 * Within the body, a collective takes what it needs from all the lanes' values (IR_ALL_DEVICES).
 *
 * In a module for MPI ranks, the body runs once, on this rank's pieces, and a collective is an
 * exchange (ir/exchange.h). */
#ifndef LOWER_IMPORT_DEVICES_H
#define LOWER_IMPORT_DEVICES_H

#include "ir/exchange.h"

/* Shardings */

/* A cut divides an axis of the array among the devices along an axis of the mesh. */
typedef struct {
  ir_dims mesh;
  ir_dims axes, by; /* each cut, major first: the array's axis, and the mesh's */
  ir_dims open;     /* for each axis of the array, whether the partitioner may cut it further */
} lower_sharding;

/* It does not on a single device, or for a scalar. */
static inline bool lower_sharding_matters(const lower_sharding *s, int rank) {
  return ir_dims_product(&s->mesh) > 1 && rank > 0;
}
/* x, under a sharding constraint if that matters. */
ir_value *lower_constrain(ir_builder *b, ir_value *x, const lower_sharding *s);

/* Manual computations */

/* How the pieces lie in an array. */
typedef struct {
  const lower_sharding *sharding;
  const ir_type *whole;
  ir_dims stacked; /* the mesh's axes, then the piece's */
  ir_dims axes;    /* of `stacked`: for each axis of the array, those that cut it, then its own */
} lower_pieces;

/* Returns whether the sharding cuts `whole` into such pieces. */
bool lower_find_pieces(const lower_sharding *s, const ir_type *whole, const ir_type *piece,
                       lower_pieces *pieces);
/* Adopts the body, which has no captures. `pieces` are those of the operands, then of the results.
 */
ir_value **lower_manual(ir_builder *b, int64_t devices, ir_block *body, ir_value *const *in,
                        const lower_pieces *pieces);

/* Collectives */

/* This device's number, as a u32. */
ir_value *lower_this_device(ir_builder *b, int64_t devices);

/* A matrix of devices' numbers. */
typedef struct {
  int64_t rows, columns, *at;
} lower_device_table;

/* A row for each set of devices that differ only along these axes of the mesh, which are distinct.
 */
lower_device_table lower_mesh_groups(base_arena *arena, const ir_dims *mesh, const ir_dims *axes);

/* Each row of `pairs` is a source and a target. A device that nothing is sent to gets zeros. */
ir_value *lower_permute(ir_builder *b, int64_t devices, lower_device_table pairs, ir_value *x);

/* What the members of a group do with their values. A stack is cut along `split_axis`, and joined
 * along `join_axis`. A broadcast is from the first member. */
typedef struct {
  base_exchange_kind kind;
  ir_opcode combine; /* it commutes, unless each group has one member */
  base_dtype dtype;  /* of a reduction, which may widen its operand */
  int split_axis, join_axis;
} lower_collective;

/* This device's number, its row and column in the table of groups, and that table. */
typedef struct {
  ir_value *id, *group, *member, *table;
} lower_membership;

/* Each row of the table is a group, and each device is in exactly one. */
lower_membership lower_find_membership(ir_builder *b, lower_device_table groups);
ir_value *lower_exchange(ir_builder *b, const lower_membership *me, const lower_collective *how,
                         ir_value *x);

#endif
