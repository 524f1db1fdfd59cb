/* What saving and loading share. */
#ifndef ARRAY_FILES_H
#define ARRAY_FILES_H

#include "array/check.h"
#include "io/io.h"

typedef struct {
  trace_arrays arrays;
  const char **names;
} array_named;

/* An array or a list, with the names that it has in a file. */
array_named array_named_arg(rg_arg arg);
/* The format that the path's suffix names. */
io_format array_format_for(const char *path);
/* Open until the entry returns. */
const io_archive *array_open(const char *path);
/* The entry of this name, which must have the type. A .npy file's one entry has any name. */
const io_array *array_entry_for(const io_archive *archive, const char *path, const char *name,
                                const base_tensor *type);
_Noreturn void array_throw_for_file(const char *path, base_error *error);

#endif
