/* What the files that spell out bytecode share. MLIR's "Bytecode Format" describes the input. */
#ifndef BYTECODE_READER_H
#define BYTECODE_READER_H

#include <string.h>

#include "base/map.h"
#include "bytecode/bytecode.h"

/* The first version of the format that has each of these. */
enum {
  BYTECODE_DIALECT_VERSIONS = 1,
  BYTECODE_REGION_SECTIONS = 2,
  BYTECODE_USE_ORDERS = 3,
  BYTECODE_OPTIONAL_LOCATIONS = 4,
  BYTECODE_PROPERTIES = 5,
  BYTECODE_NEWEST = 6,
};

enum { BYTECODE_MAX_DEPTH = 256 }; /* of regions and attributes together */

#define BYTECODE_HINT_NEWER                                                                        \
  "\n  hint: print the program as text, or export it with an older version of the tool"

/* An attribute or a type. */
typedef struct {
  const char *dialect;
  bytecode_span bytes;
  bool is_encoded;      /* else the bytes are its text */
  const char *spelling; /* once it has been looked up */
  const char *file;     /* a lasting copy, once a string has served as a location's file */
} bytecode_entry;

typedef struct {
  const char *dialect, *name;
  bool is_registered;               /* else its properties are a dictionary */
  const char *spelled;              /* the name in the text, once it has been looked up */
  const struct bytecode_row *lists; /* of its properties, from then on */
} bytecode_op_name;

typedef struct {
  const bytecode_file *file;
  base_arena *arena;
  const uint8_t *begin; /* of the module, from which alignment counts */
  uint64_t version;
  BASE_LIST(bytecode_span) strings, properties, resources;
  BASE_LIST(const char *) dialects;
  BASE_LIST(bytecode_op_name) op_names;
  BASE_LIST(bytecode_entry) entries; /* the attributes, and then the types */
  int attr_count;
  base_map rows;

  bytecode_text out;
  size_t text_limit;
  int depth;
  bool keeps_blobs; /* while a constant's value is spelled */

  /* The type of each value in scope, or -1 before its definition. An op's operands count from
   * `scope`, and the innermost region has yet to define `next_value` and those after it. */
  BASE_LIST(int) values;
  int scope, next_value;
} bytecode_reader;

/* cursor.c. Each read moves the start of the span. */

base_loc bytecode_byte_loc(const bytecode_file *file, const uint8_t *at);
#define BYTECODE_REFUSE(file, at, ...)                                                             \
  base_throw(BASE_UNSUPPORTED, bytecode_byte_loc(file, at), __VA_ARGS__)

bytecode_span bytecode_take(const bytecode_reader *r, bytecode_span *in, uint64_t count);
uint8_t bytecode_byte(const bytecode_reader *r, bytecode_span *in);
uint64_t bytecode_little_endian(const uint8_t *at, int bytes);
uint64_t bytecode_number(const bytecode_reader *r, bytecode_span *in);
int64_t bytecode_signed(const bytecode_reader *r, bytecode_span *in);
/* A number whose lowest bit is a flag, if `has_flag`. */
uint64_t bytecode_flagged(const bytecode_reader *r, bytecode_span *in, bool has_flag, bool *flag);
/* Fails unless `index`, which was read just before `in`, is below the count. */
int bytecode_check_index(const bytecode_reader *r, const bytecode_span *in, uint64_t index,
                         int count);
int bytecode_index(const bytecode_reader *r, bytecode_span *in, int count);
/* The length of a list, each of whose items takes a byte or more. */
int bytecode_count(const bytecode_reader *r, bytecode_span *in);
bytecode_span bytecode_blob(const bytecode_reader *r, bytecode_span *in);
bytecode_span bytecode_string(const bytecode_reader *r, bytecode_span *in);
/* A blob whose data start at a multiple of the alignment. */
bytecode_span bytecode_aligned(const bytecode_reader *r, bytecode_span *in, uint64_t size,
                               uint64_t alignment);
bytecode_span bytecode_section(const bytecode_reader *r, bytecode_span *in, int *id);

/* tables.c: reads the header and the tables, and returns the section that holds the ops. */
bytecode_span bytecode_read_tables(bytecode_reader *r, bytecode_span module);

/* spellings.c */

typedef struct bytecode_row {
  const char *key, *text;
  size_t key_length;
  const struct bytecode_row *other; /* with the same key */
} bytecode_row;

void bytecode_define_rows(bytecode_reader *r);
const bytecode_row *bytecode_find_row(const bytecode_reader *r, const char *key);

/* attributes.c. Each `put` appends to the text. */

void bytecode_put(bytecode_reader *r, const char *text);
/* ", ", unless a list has just opened. */
void bytecode_put_comma(bytecode_reader *r);
void bytecode_put_quoted(bytecode_reader *r, bytecode_span string);
/* A name in a dictionary, which has quotes only if it needs them. */
void bytecode_put_key(bytecode_reader *r, bytecode_span name);
void bytecode_put_entry(bytecode_reader *r, int entry);
/* Takes back what was put since the text had this length. */
void bytecode_rewind(bytecode_reader *r, size_t length);
/* Counts a level of nesting, which `r->depth--` ends. */
void bytecode_descend(bytecode_reader *r, const uint8_t *at);

/* Each returns an index in `entries`. */
int bytecode_attr(const bytecode_reader *r, bytecode_span *in);
int bytecode_type(const bytecode_reader *r, bytecode_span *in);
/* Whether the entry is the one of this code in builtin or in VHLO. `rest` gets what follows. */
bool bytecode_open(const bytecode_reader *r, int entry, int builtin, int vhlo, bytecode_span *rest);
bytecode_span bytecode_string_attr(const bytecode_reader *r, int entry);

/* numbers.c: the attributes and types that need more than a row. */

void bytecode_put_number(bytecode_reader *r, bytecode_span *in);
void bytecode_put_array(bytecode_reader *r, bytecode_span *in);
void bytecode_put_elements(bytecode_reader *r, int type, bytecode_span data);
void bytecode_put_quantised(bytecode_reader *r, bytecode_span *in, bool per_axis);

#endif
