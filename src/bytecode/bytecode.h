/* Programs in binary: MLIR bytecode, and the container in which JAX serialises it. All of it
 * throws.
 *
 * Bytecode holds just what MLIR's generic text does, as indices into tables. So it is not turned
 * into IR here, but spelled out as that text, and the parser of src/text is the only code that
 * knows what an op or an attribute means. VHLO, the versioned form of StableHLO in a portable
 * artifact, is spelled as StableHLO. The text differs from MLIR's in three ways:
 *
 *   - A constant's elements stay where they are: `dense_resource<2>` stands for blobs.at[2].
 *   - Each op has a place, since nobody sees the text's lines.
 *   - VHLO gives a group of attributes, such as a gather's axes, as its members. */
#ifndef BYTECODE_BYTECODE_H
#define BYTECODE_BYTECODE_H

#include "base/arena.h"
#include "base/dtype.h"

typedef struct {
  const uint8_t *at, *end;
} bytecode_span;

static inline size_t bytecode_size(bytecode_span span) { return (size_t)(span.end - span.at); }

typedef struct {
  size_t from;  /* the offset in the text at which this place starts to hold */
  base_loc loc; /* the source position that the op records, or else its byte of the file */
} bytecode_place;

typedef struct {
  base_text text;
  BASE_LIST(bytecode_span) blobs;
  BASE_LIST(bytecode_place) places; /* in order */
} bytecode_text;

/* A whole file. Messages count bytes from its start. */
typedef struct {
  bytecode_span bytes;
  const char *name;
  base_arena *arena;   /* for what is read from it */
  base_arena *lasting; /* for the file names in places */
} bytecode_file;

_Noreturn void bytecode_damaged(const bytecode_file *file, const uint8_t *at, const char *cause);

bool bytecode_is_module(bytecode_span bytes);
/* `module` lies within the file. */
bytecode_text bytecode_spell(const bytecode_file *file, bytecode_span module);
base_loc bytecode_place_of(const bytecode_text *text, size_t offset);

/* The output of jax.export(...).serialize() */

typedef struct {
  base_dtype dtype;
  int rank;
  int64_t *shape;      /* -1 for a symbolic size */
  bool is_kept;        /* JAX leaves out of the module the arguments that it does not use */
  int parameter;       /* the parameter of the Python function that holds this array */
  const char *keyword; /* NULL, or the name by which that parameter was passed */
  const char *path;    /* within that parameter, such as "['w'][0]"; NULL if it is not known */
} bytecode_argument;

/* The module's @main takes the platform's index if there are several, then tokens, and then the
 * arguments that were kept. */
typedef struct bytecode_export {
  bytecode_span module;
  int platform; /* the index of the CPU; -1 if there is only one platform */
  int token_count, arg_count;
  bytecode_argument *args;
  /* NULL, or what takes the arguments and a cotangent for each result, and gives a gradient for
   * each argument. */
  const struct bytecode_export *vjp;
} bytecode_export;

bool bytecode_is_export(bytecode_span bytes);
const bytecode_export *bytecode_read_export(const bytecode_file *file);

#endif
