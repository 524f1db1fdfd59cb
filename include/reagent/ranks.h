/* Computing across the ranks of an MPI communicator. docs/mpi.md is the guide.
 *
 * Every rank of the communicator must make each of these calls, and each call of a compiled
 * function that holds one, in the same order. They work eagerly, in a trace and in an export, and
 * have derivatives. A call that fails on one rank fails on all. */
#ifndef REAGENT_RANKS_H
#define REAGENT_RANKS_H

#include "core.h"

/* Communicators */

/* Reagent's way into one of the program's communicators. It belongs to no scope, and lasts until
 * that is freed. */
typedef struct {
  uint64_t id;
} rg_comm;

/* Takes an MPI_Comm in C and C++, and its integer handle in Fortran. Reagent's messages never meet
 * the program's own. After a failure, calling this again puts the communicator back in use. */
RG_API rg_comm rg_comm_new(int comm);
#define rg_comm_new(comm) RG_CALL_(rg_comm_new, (RG_P_), (int)MPI_Comm_c2f(comm))

/* For rg_import: the communicator that the code means by any but MPI_COMM_WORLD. The code's rank
 * and size there are then constants, so that they can choose sizes and messages. */
#define RG_COMM(comm) RG_TAG_("RG_COMM", (comm).id)

/* This rank's number, as an i32 scalar. Unlike a C integer, it is right on each rank that runs an
 * export. */
RG_API rg_array rg_comm_rank(rg_comm comm);
#define rg_comm_rank(...) RG_CALL_(rg_comm_rank, (RG_P_), __VA_ARGS__)

/* The number of ranks, in the same way. */
RG_API rg_array rg_comm_size(rg_comm comm);
#define rg_comm_size(...) RG_CALL_(rg_comm_size, (RG_P_), __VA_ARGS__)

/* Collectives. Each rank's x has the same shape and type. */

/* How the ranks' elements are combined. For bools, a sum is "any" and a product "all". */
typedef enum { RG_BY_SUM = 1, RG_BY_PRODUCT = 2, RG_BY_MIN = 3, RG_BY_MAX = 4 } rg_combiner;

/* Combines the ranks' arrays, element by element. Every rank gets the result. */
RG_API rg_array rg_all_reduce(rg_arg x, rg_comm comm, rg_combiner how);
#define rg_all_reduce(...) RG_CALL_(rg_all_reduce, (RG_A_, RG_P_, RG_P_), __VA_ARGS__)

/* The same, where an axis of the result is cut into equal pieces, and rank k gets piece k.
 * Tags: RG_AXIS, which is 0 without it. */
RG_API rg_array rg_reduce_scatter(rg_array x, rg_comm comm, rg_combiner how, int count,
                                  const rg_arg *tags);
#define rg_reduce_scatter(...) RG_CALL_TAGS_(rg_reduce_scatter, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* The ranks' arrays, joined along an axis in the order of the ranks. Scalars give a vector.
 * Tags: RG_AXIS, which is 0 without it. */
RG_API rg_array rg_all_gather(rg_arg x, rg_comm comm, int count, const rg_arg *tags);
#define rg_all_gather(...) RG_CALL_TAGS_(rg_all_gather, (RG_A_, RG_P_), __VA_ARGS__)

/* Each rank cuts x into equal pieces along `split_axis`, and sends piece k to rank k. It joins
 * those that it gets along `join_axis`. With 1 and 0, blocks of rows become blocks of columns. */
RG_API rg_array rg_all_to_all(rg_array x, rg_comm comm, int split_axis, int join_axis);
#define rg_all_to_all(...) RG_CALL_(rg_all_to_all, (RG_P_, RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* The x of the rank `root`, on every rank. */
RG_API rg_array rg_broadcast_from(rg_arg x, rg_comm comm, int root);
#define rg_broadcast_from(...) RG_CALL_(rg_broadcast_from, (RG_A_, RG_P_, RG_P_), __VA_ARGS__)

/* A copy of x, which every rank must hold alike, as it does a model's weights. It says that they
 * are one variable, so every rank gets the whole gradient by x, and not only its own part of it. */
RG_API rg_array rg_replicated(rg_arg x, rg_comm comm);
#define rg_replicated(...) RG_CALL_(rg_replicated, (RG_A_, RG_P_), __VA_ARGS__)

/* Neighbours */

/* Sends x to the rank `to`, and returns the array of the same shape and type that the rank `from`
 * sends. Each is a C integer or an integer scalar, or MPI_PROC_NULL for none; from that come zeros.
 */
RG_API rg_array rg_send_receive(rg_arg x, rg_comm comm, rg_arg to, rg_arg from);
#define rg_send_receive(...) RG_CALL_(rg_send_receive, (RG_A_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Fills the halo of an array, or of each of a list, from the neighbouring ranks. The communicator
 * comes from MPI_Cart_create, and axis k of its grid cuts axis k of the arrays. The halo is the
 * first and the last `width` items along each such axis, corners included. Where the grid ends and
 * is not periodic, the halo stays as it is. Tags: RG_AXES, for the array's axis that each of the
 * grid's cuts. */
RG_API rg_status rg_exchange_halo(rg_arg arrays, rg_comm grid, int width, int count,
                                  const rg_arg *tags);
#define rg_exchange_halo(...) RG_CALL_TAGS_(rg_exchange_halo, (RG_A_, RG_P_, RG_P_), __VA_ARGS__)

/* Checkpoints */

/* A list with names, of more arrays for the file. Every rank holds them whole and alike. */
#define RG_WHOLE(arrays) RG_TAG_("RG_WHOLE", arrays)

/* rg_save of whole arrays, of which each rank gives its block, without halos. The blocks lie as the
 * ranks do in the communicator's grid, or else in a row along axis 0, and may differ in size. A
 * scalar is taken from rank 0. The file is an ordinary one, and is replaced whole or not at all.
 * Tags: RG_AXES, as for rg_exchange_halo; RG_WHOLE. */
RG_API rg_status rg_save_blocks(const char *path, rg_arg blocks, rg_comm comm, int count,
                                const rg_arg *tags);
#define rg_save_blocks(...) RG_CALL_TAGS_(rg_save_blocks, (RG_P_, RG_A_, RG_P_), __VA_ARGS__)

/* rg_load_into, in the same way, on any number of ranks. Each reads its own blocks from the file.
 * If one fails, nothing changes on any. Tags: RG_AXES, RG_WHOLE. */
RG_API rg_status rg_load_blocks(const char *path, rg_arg blocks, rg_comm comm, int count,
                                const rg_arg *tags);
#define rg_load_blocks(...) RG_CALL_TAGS_(rg_load_blocks, (RG_P_, RG_A_, RG_P_), __VA_ARGS__)

#endif
