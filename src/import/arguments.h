/* A function that is called as its source would call it: which arguments the call passes, and the
 * specs that follow from them. Everything here throws. */
#ifndef IMPORT_ARGUMENTS_H
#define IMPORT_ARGUMENTS_H

#include "import/import.h"

/* All that is known before a call. */
typedef struct {
  import_sources sources;
  const char *function;
  io_words specs;
  io_words routines; /* more specs, which give way to a parameter or a spec of the same name */
  bool strict_sums, fast_math;
} import_subject;

/* A place in the call. It has the name of its port, unless the argument is fixed. */
typedef struct {
  const char *name;
  bool is_integer;   /* one that can be fixed */
  const char *sizes; /* as in its spec, or "" */
} import_slot;

typedef BASE_LIST(import_slot) import_slots;

/* In the shape and as the value, ~k stands for the size that varies up to the k-th bound. */
typedef struct {
  ir_dims shape;
  bool is_fixed, varies; /* the first if it has a value, and the second if that is such a size */
  int64_t value;
} import_argument;

typedef struct {
  int count;
  const import_argument *at;
  ir_dims bounds;
} import_arguments;

/* Whether the slot's spec gives an axis, counted back from 1 for its last, in terms of the name. */
bool import_size_uses(const import_slot *slot, int back, const char *name);

import_slots import_slots_of(base_arena *arena, const import_unit *unit,
                             const import_subject *subject);
/* The subject's specs, completed. Sizes that they give stay, so the caller must compare each
 * argument with its port. */
io_words import_specs_for(base_arena *arena, const import_unit *unit, const import_subject *subject,
                          import_arguments arguments);

#endif
