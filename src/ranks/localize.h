/* A program with shard_map, as the program of one rank. */
#ifndef RANKS_LOCALIZE_H
#define RANKS_LOCALIZE_H

#include "ranks/blocks.h"

/* How each argument and result is cut. They have no names and no data, and lie in the module. */
typedef struct {
  ranks_array *args, *results;
} ranks_layout;

/* Takes a function that was parsed for module->ranks ranks and has been legalised, and makes it
 * take and return this rank's blocks. It throws. */
ranks_layout ranks_localize(ir_module *module, ir_func *entry);

#endif
