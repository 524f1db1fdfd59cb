/* Finding a library that pip has installed, without running Python. */
#ifndef BASE_PACKAGES_H
#define BASE_PACKAGES_H

#include "base/arena.h"

/* The path of one of the files, which are patterns below a folder of packages, or NULL. It tries
 * them all in one folder before it goes on to the next. */
const char *base_find_in_packages(base_arena *arena, int count, const char *const *files);

#endif
