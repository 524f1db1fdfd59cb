/* The order in which Fortran files must be compiled. */
#ifndef IMPORT_MODULES_H
#define IMPORT_MODULES_H

#include "io/process.h"

/* The files, each after those whose modules it uses, and otherwise as they were given. It also
 * tells whether one uses the module `ours`, and none defines it. */
io_words import_in_module_order(base_arena *arena, io_words files, const char *ours,
                                bool *is_lacking);

#endif
