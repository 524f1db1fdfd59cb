/* What the files that build a program's launches and steps share.
 *
 * A kernel gets each address as a parameter. It is built once, though a loop that is written out
 * launches it with other addresses in each trip. So it names them by *cells*, each of which holds
 * what a buffer, a tiny value or a counter is now, and a launch copies its cells. */
#ifndef CUDA_COMPILER_GENERATOR_H
#define CUDA_COMPILER_GENERATOR_H

#include "cuda/compiler/compiler.h"
#include "cuda/compiler/kernel.h"

/* How the launches after its own get a tiny value. */
typedef struct {
  cuda_address *cell;
  const fuse_step *recipe; /* if not NULL, they compute it again by this step, and need no cell */
  int cost;                /* of doing that */
  bool is_decided;
  cuda_address *ahead; /* of a counter: a number that is added to what its cell holds */
  cuda_address
      *in_memory; /* of a counter that is no more than a number, for a call that reads it */
} cuda_tiny;

/* What is made for a call, a loop or a branch only once, however often it is written out. */
typedef struct {
  bool is_made;
  int index[2]; /* among the program's calls; or of a sort's kernels */
  int row;
  cuda_address *flag;
} cuda_made;

/* A part of a resident launch. It is hashed, so it has no padding. */
typedef struct {
  const fuse_step *step;   /* which it runs, but for its first copies; or whose flag it sets */
  const fuse_step *finish; /* whose second pass it runs */
  const fuse_copy *copy;
  const ir_value *value; /* which it stores in `cell`; with a `step`, as the number of a body */
  const cuda_address *cell;
} cuda_item;

typedef struct {
  int kernel, row;
  int64_t blocks;
  BASE_LIST(const cuda_address *) cells;
} cuda_launch;

typedef struct {
  cuda_plan *plan;
  const fuse_plan *fused;
  base_arena *arena;
  cuda_steps *steps;          /* to which it adds */
  cuda_address *buffers;      /* a cell for each, by id */
  cuda_tiny *tiny;            /* by value id */
  cuda_made *made;            /* by step id */
  cuda_address *status;       /* NULL if the program has no check */
  base_map mentions;          /* of each buffer and value, in all the plan */
  base_map kernels;           /* by their code */
  base_map built;             /* launches, by their items */
  BASE_LIST(cuda_item) items; /* of the resident launch that is being gathered */
  cuda_placement gathered;
  int64_t gathered_code; /* about how many instructions they come to */
} cuda_generator;

/* generator.c */

cuda_address *cuda_new_cell(cuda_generator *g, int64_t bytes); /* in the workspace */
cuda_address *cuda_cell_of(cuda_generator *g, const ir_value *value);
/* Finishes a kernel, and returns its number, or that of an equal one. */
int cuda_add_kernel(cuda_generator *g, const kir *k, const ir_op *named_after, int threads);
/* It copies the addresses. The step stays where it is until the next is added. */
cuda_step *cuda_add_step(cuda_generator *g, cuda_step_kind kind, int index, int count,
                         const cuda_address *addresses);
/* Adds a row to the profile, if there is one, for steps that run as one. It is known by the last.
 */
int cuda_add_row(cuda_generator *g, const char *name, int64_t flops, int count,
                 const fuse_step *const *steps);
void cuda_add_launch(cuda_generator *g, const cuda_launch *launch);
/* Counts each buffer and tiny value that a step or a sequence names, at any depth. */
void cuda_count_in_step(const fuse_plan *plan, base_map *mentions, const fuse_step *step);
void cuda_count_in_sequence(const fuse_plan *plan, base_map *mentions,
                            const fuse_sequence *sequence);
void cuda_count_in_copy(base_map *mentions, const fuse_copy *copy);
int64_t cuda_mentions_of(const base_map *mentions, const void *thing);

/* steps.c and loops.c: the walk over the plan. */

bool cuda_same_address(const cuda_address *a, const cuda_address *b);
/* Adds the launch of the items that have been gathered, if there are any. */
void cuda_flush(cuda_generator *g);
/* Has a tiny value stored in a cell, unless it is there; the second does so for each of a list. */
void cuda_deliver(cuda_generator *g, const ir_value *value, const cuda_address *to);
void cuda_deliver_all(cuda_generator *g, ir_value *const *values, const ir_op *to_results_of);
/* Has the value stored as the flag of a loop or a branch, and returns the flag's cell. */
const cuda_address *cuda_set_flag(cuda_generator *g, const fuse_step *step, const ir_value *value);
void cuda_add_copy(cuda_generator *g, cuda_address from, cuda_address to, int64_t bytes);
/* Adds a step that has so many bodies, and returns them. */
cuda_steps *cuda_add_control(cuda_generator *g, cuda_step_kind kind, const cuda_address *flag,
                             int count);
void cuda_walk_copies(cuda_generator *g, const fuse_copies *copies);
void cuda_walk_sequence(cuda_generator *g, const fuse_sequence *sequence);
void cuda_walk_loop(cuda_generator *g, const fuse_step *step);

/* launch.c: the code of a launch. */

typedef struct {
  fuse_driver base;
  cuda_generator *g;
  cuda_launch *launch;
  int threads;
  base_map parameters, delivered; /* by cell: its parameter, and the registers just stored in it */
  kir_value *shared;              /* for the kernel that is being built */
} cuda_launch_builder;

void cuda_start_launch(cuda_launch_builder *l, cuda_generator *g, base_arena *arena, int threads);
kir_value *cuda_parameter(cuda_launch_builder *l, const cuda_address *cell);
/* Gives the driver the registers of a value, if it is tiny. */
void cuda_fetch(cuda_launch_builder *l, const ir_value *value);
void cuda_fetch_reads(cuda_launch_builder *l, const fuse_step *step);
cuda_kernel_builder cuda_kernel_in(cuda_launch_builder *l, const fuse_step *step, cuda_pass pass,
                                   int block);
cuda_launch *cuda_build_launch(cuda_generator *g, const fuse_step *step, cuda_pass pass);

/* resident.c: the launch of the items that have been gathered. */
cuda_launch *cuda_build_resident(cuda_generator *g);

/* sort.c. `arrays` are the operands, the results and the scratch. */
void cuda_add_sort(cuda_generator *g, const fuse_step *step, const cuda_address *arrays);

#endif
