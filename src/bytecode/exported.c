/* The output of jax.export(...).serialize(): a FlatBuffer of JAX's table `Exported`.
 *
 * A table starts with the distance back to its list of slots. Each slot gives where a field lies in
 * the table, or 0 if it has its default. A field that is a table, a list or a string holds the
 * distance forward to that, and a list starts with its length. */
#include "bytecode/reader.h"

/* The slots of each table. */
enum {
  EXPORTED_TREE = 2,
  EXPORTED_ARRAYS = 3,
  EXPORTED_PLATFORMS = 9,
  EXPORTED_ORDERED_EFFECTS = 10,
  EXPORTED_MODULE = 13,
  EXPORTED_CONVENTION = 14,
  EXPORTED_KEPT = 15,
  EXPORTED_VJP = 17,
  EXPORTED_DISTINCT_ARRAYS = 19,
  EXPORTED_ARRAY_INDICES = 22,
};
enum { ARRAY_SHAPE = 1, ARRAY_DTYPE };
enum { TREE_KIND, TREE_CHILDREN, TREE_KEYS };

enum { OLDEST_CONVENTION = 9, NEWEST_CONVENTION = 10, MAX_VJP_ORDER = 8 };
enum { OFFSET_BYTES = 4 };

typedef struct {
  const bytecode_file *file;
  size_t steps; /* left; tables may be shared, so a walk could otherwise take any time */
} container;

typedef struct {
  size_t at;
  int len;
} list;

static _Noreturn void damaged(const container *c, size_t at, const char *cause) {
  bytecode_damaged(c->file, c->file->bytes.at + base_min(at, bytecode_size(c->file->bytes)), cause);
}

static const uint8_t *bytes_at(const container *c, size_t at, size_t count) {
  const size_t size = bytecode_size(c->file->bytes);
  if (at > size || count > size - at) damaged(c, at, "a part of it lies past the end");
  return c->file->bytes.at + at;
}

static void spend(container *c, size_t at, size_t steps) {
  if (steps > c->steps) damaged(c, at, "it describes more arguments than its size allows");
  c->steps -= steps;
}

static size_t load(const container *c, size_t at, int bytes) {
  return bytecode_little_endian(bytes_at(c, at, bytes), bytes);
}

static size_t target(const container *c, size_t at) { return at + load(c, at, OFFSET_BYTES); }

/* Where the field lies, or 0. */
static size_t field(const container *c, size_t table, size_t slot) {
  const size_t slots = table - (size_t)(int32_t)load(c, table, OFFSET_BYTES), at = 4 + 2 * slot;
  const size_t offset = at < load(c, slots, 2) ? load(c, slots + at, 2) : 0;
  return offset ? table + offset : 0;
}

static size_t number_in(const container *c, size_t table, int slot, int bytes) {
  const size_t at = field(c, table, slot);
  return at ? load(c, at, bytes) : 0;
}

static list list_at(const container *c, size_t at, size_t item_bytes) {
  const size_t len = load(c, at, OFFSET_BYTES);
  bytes_at(c, at + OFFSET_BYTES, len > INT32_MAX ? SIZE_MAX : len * item_bytes);
  return (list){at + OFFSET_BYTES, (int)len};
}

static list list_in(const container *c, size_t table, int slot, size_t item_bytes) {
  const size_t at = field(c, table, slot);
  return at ? list_at(c, target(c, at), item_bytes) : (list){0};
}

static size_t item(const container *c, list items, size_t index) {
  if (index >= (size_t)items.len) damaged(c, items.at, "an index is out of range");
  return target(c, items.at + OFFSET_BYTES * index);
}

static const char *string_item(container *c, list strings, int index) {
  const list string = list_at(c, item(c, strings, index), 1);
  spend(c, string.at, 1 + (size_t)string.len);
  return base_arena_format(c->file->arena, "%.*s", string.len, c->file->bytes.at + string.at);
}

/* Arguments */

/* A size is a number, or an expression of symbols. */
static int64_t parse_size(const char *text) {
  int64_t size = 0;
  for (; *text >= '0' && *text <= '9' && size < INT64_MAX / 16; text++)
    size = 10 * size + (*text - '0');
  return *text ? -1 : size;
}

static void read_array(container *c, size_t table, bytecode_argument *arg) {
  /* In JAX's order. The gradient of an integer is held as a bool, and a random key as 2 or 4 u32.
   */
  static const uint8_t dtypes[] = {
      BASE_BOOL,     BASE_I8,         BASE_I16,      BASE_I32,        BASE_I64,  BASE_U8,
      BASE_U16,      BASE_U32,        BASE_U64,      BASE_F16,        BASE_F32,  BASE_F64,
      BASE_C64,      BASE_C128,       BASE_BF16,     BASE_I4,         BASE_U4,   BASE_F8E4M3B11FNUZ,
      BASE_F8E4M3FN, BASE_F8E4M3FNUZ, BASE_F8E5M2,   BASE_F8E5M2FNUZ, BASE_BOOL, BASE_F8E4M3,
      BASE_F8E3M4,   BASE_F8E8M0FNU,  BASE_F4E2M1FN, BASE_U32,        BASE_U32,  BASE_U32};
  enum { THREEFRY_KEY = 27 };
  const size_t dtype = number_in(c, table, ARRAY_DTYPE, 1);
  const list shape = list_in(c, table, ARRAY_SHAPE, OFFSET_BYTES);
  if (dtype >= sizeof dtypes || shape.len + (dtype >= THREEFRY_KEY) > BASE_MAX_RANK)
    BYTECODE_REFUSE(c->file, c->file->bytes.at + table,
                    "an unused argument has an unknown type, or more than %d axes\n"
                    "  hint: export a function that does not take it",
                    BASE_MAX_RANK);
  arg->dtype = dtypes[dtype];
  arg->shape = BASE_NEW(c->file->arena, int64_t, shape.len + 1);
  for (; arg->rank < shape.len; arg->rank++)
    arg->shape[arg->rank] = parse_size(string_item(c, shape, arg->rank));
  if (dtype >= THREEFRY_KEY) arg->shape[arg->rank++] = dtype == THREEFRY_KEY ? 2 : 4;
}

/* Newer versions list each distinct type once. */
static void read_arguments(container *c, size_t table, bytecode_export *export) {
  const list indices = list_in(c, table, EXPORTED_ARRAY_INDICES, OFFSET_BYTES);
  const list arrays =
      list_in(c, table, indices.len ? EXPORTED_DISTINCT_ARRAYS : EXPORTED_ARRAYS, OFFSET_BYTES);
  const list kept = list_in(c, table, EXPORTED_KEPT, 2);
  export->arg_count = indices.len ? indices.len : arrays.len;
  export->args = BASE_NEW(c->file->arena, bytecode_argument, export->arg_count);
  for (size_t i = 0; i < (size_t)kept.len; i++) {
    const size_t index = load(c, kept.at + 2 * i, 2);
    if (index >= (size_t) export->arg_count) damaged(c, kept.at, "an index is out of range");
    export->args[index].is_kept = true;
  }
  for (size_t i = 0; i < (size_t) export->arg_count; i++) {
    const size_t index = indices.len ? load(c, indices.at + OFFSET_BYTES * i, OFFSET_BYTES) : i;
    if (!export->args[i].is_kept) read_array(c, item(c, arrays, index), &export->args[i]);
  }
}

typedef struct {
  bytecode_export *export;
  int leaves, parameters; /* so far */
  const char *keyword;    /* of the present parameter */
} tree_walk;

/* The root holds the positional parameters and the named ones, so each parameter is at depth 2. */
static void find_paths(container *c, tree_walk *walk, size_t node, int depth, const char *path) {
  enum { LEAF, NONE, TUPLE, LIST, DICT, PARAMETER_DEPTH = 2 };
  spend(c, node, depth < BYTECODE_MAX_DEPTH ? 1 + (path ? strlen(path) : 0) : SIZE_MAX);
  if (depth == PARAMETER_DEPTH) {
    walk->parameters++;
    path = "";
  }
  const size_t kind = number_in(c, node, TREE_KIND, 1);
  if (kind == LEAF && walk->leaves < walk->export->arg_count) {
    walk->export->args[walk->leaves].parameter = walk->parameters;
    walk->export->args[walk->leaves].keyword = walk->keyword;
    walk->export->args[walk->leaves++].path = path;
  }
  const list children = list_in(c, node, TREE_CHILDREN, OFFSET_BYTES);
  const list keys = list_in(c, node, TREE_KEYS, OFFSET_BYTES);
  base_arena *arena = c->file->arena;
  for (int i = 0; i < children.len; i++) {
    const char *longer = NULL; /* only Python knows how a class names its members */
    if (path && kind < DICT) longer = base_arena_format(arena, "%s[%d]", path, i);
    if (path && kind == DICT)
      longer = base_arena_format(arena, "%s['%s']", path, string_item(c, keys, i));
    if (depth + 1 == PARAMETER_DEPTH) walk->keyword = kind == DICT ? string_item(c, keys, i) : NULL;
    find_paths(c, walk, item(c, children, i), depth + 1, longer);
  }
}

static const bytecode_export *read_exported(container *c, size_t table, int order) {
  const uint8_t *start = bytes_at(c, table, OFFSET_BYTES);
  const list module = list_in(c, table, EXPORTED_MODULE, 1);
  if (!module.len)
    BYTECODE_REFUSE(c->file, start,
                    "this is a FlatBuffer, such as a LiteRT model, but not one of JAX's exports\n"
                    "  hint: give the output of jax.export.export(...).serialize()");
  const size_t convention = number_in(c, table, EXPORTED_CONVENTION, 2);
  if (convention < OLDEST_CONVENTION || convention > NEWEST_CONVENTION)
    BYTECODE_REFUSE(c->file, start,
                    "this export has version %zu of JAX's calling convention, which is not read\n"
                    "  hint: export it with JAX_EXPORT_CALLING_CONVENTION_VERSION=%d",
                    convention, NEWEST_CONVENTION);
  if (order > MAX_VJP_ORDER)
    BYTECODE_REFUSE(c->file, start,
                    "this export's derivatives are past the limit of order %d\n"
                    "  hint: serialise it with a lower vjp_order",
                    MAX_VJP_ORDER);
  bytecode_export *export = BASE_NEW(c->file->arena, bytecode_export, 1);
  export->module.at = c->file->bytes.at + module.at;
  export->module.end = export->module.at + module.len;
  const list platforms = list_in(c, table, EXPORTED_PLATFORMS, OFFSET_BYTES);
  export->platform = -1;
  for (int i = 0; platforms.len > 1 && i < platforms.len; i++)
    if (strcmp(string_item(c, platforms, i), "cpu") == 0) export->platform = i;
  if (platforms.len > 1 && export->platform < 0)
    BYTECODE_REFUSE(c->file, start,
                    "this export has code for %d platforms, and none of them is the CPU\n"
                    "  hint: add \"cpu\" to the platforms that jax.export is given",
                    platforms.len);
  export->token_count = list_in(c, table, EXPORTED_ORDERED_EFFECTS, OFFSET_BYTES).len;
  read_arguments(c, table, export);
  const size_t tree = field(c, table, EXPORTED_TREE), vjp = field(c, table, EXPORTED_VJP);
  if (tree && !order) find_paths(c, &(tree_walk){.export = export}, target(c, tree), 0, NULL);
  if (vjp) export->vjp = read_exported(c, target(c, vjp), order + 1);
  return export;
}

/* It has no signature, but starts with the short distance to its root. Text has no zero bytes, and
 * a safetensors file has four more. */
bool bytecode_is_export(bytecode_span bytes) {
  return bytecode_size(bytes) >= 8 && bytes.at[0] && bytes.at[0] % OFFSET_BYTES == 0 &&
         !bytecode_little_endian(bytes.at + 1, 3) && bytecode_little_endian(bytes.at + 4, 4);
}

const bytecode_export *bytecode_read_export(const bytecode_file *file) {
  enum { STEPS_FOR_A_BYTE = 64 }; /* a step is a byte of a path; each node takes 12 bytes or more */
  container c = {file, STEPS_FOR_A_BYTE * bytecode_size(file->bytes)};
  return read_exported(&c, target(&c, 0), 0);
}
