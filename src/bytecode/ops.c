/* Spelling out ops, in generic form and with all their attributes as properties:
 *
 *   %2 = "stablehlo.reverse"(%0) <{dimensions = array<i64: 0>}> : (tensor<3xf32>) ->
 * (tensor<3xf32>)
 */
#include "bytecode/reader.h"

enum {
  HAS_ATTRS = 1 << 0,
  HAS_RESULTS = 1 << 1,
  HAS_OPERANDS = 1 << 2,
  HAS_SUCCESSORS = 1 << 3,
  HAS_REGIONS = 1 << 4,
  HAS_USE_ORDERS = 1 << 5,
  HAS_PROPERTIES = 1 << 6,
};

/* Codes of attributes. */
enum {
  DICTIONARY = 1,
  VHLO_DICTIONARY = 6,
  CALL_SITE = 10,
  POSITION = 11,
  FUSED = 12,
  FUSED_WITH_NOTE = 13,
  NAMED = 14,
  RANGE = 22,
  NOT_IN_VHLO = -1
};

/* Ops share their attributes and types, so a small file could spell out to any length. JAX's
 * programs grew by 3 to 11 times. */
enum { MAX_GROWTH = 256, ALLOWANCE = 1 << 20 };

/* Places */

static base_loc read_position(bytecode_reader *r, bytecode_span in, bool is_range) {
  const int name = bytecode_attr(r, &in);
  bytecode_entry *file = &r->entries.at[name];
  if (!file->file)
    file->file = base_arena_format(r->file->lasting, "%.400s", bytecode_string_attr(r, name).at);
  const int count = is_range ? bytecode_count(r, &in) : 2;
  const uint64_t line = count > 0 ? bytecode_number(r, &in) : 0;
  const uint64_t column = count > 1 ? bytecode_number(r, &in) : 0;
  return (base_loc){file->file, (int32_t)(line & INT32_MAX), (int32_t)(column & INT32_MAX)};
}

/* The innermost call of the traceback, or else the op's own byte. */
static base_loc find_place(bytecode_reader *r, int location, const uint8_t *op) {
  for (int steps = 0; steps < BYTECODE_MAX_DEPTH; steps++) {
    bytecode_span in;
    if (bytecode_open(r, location, POSITION, NOT_IN_VHLO, &in)) return read_position(r, in, false);
    if (bytecode_open(r, location, RANGE, NOT_IN_VHLO, &in)) return read_position(r, in, true);
    if (bytecode_open(r, location, NAMED, NOT_IN_VHLO, &in) ||
        bytecode_open(r, location, FUSED, NOT_IN_VHLO, &in) ||
        bytecode_open(r, location, FUSED_WITH_NOTE, NOT_IN_VHLO, &in)) {
      bytecode_number(r, &in); /* the name, or how many are fused */
      if (in.at == in.end) break;
    } else if (!bytecode_open(r, location, CALL_SITE, NOT_IN_VHLO, &in)) {
      break;
    }
    location = bytecode_attr(r, &in);
  }
  return bytecode_byte_loc(r->file, op);
}

static void mark_place(bytecode_reader *r, base_loc loc) {
  BASE_PUSH(r->arena, &r->out.places, (bytecode_place){r->out.text.len, loc});
}

base_loc bytecode_place_of(const bytecode_text *text, size_t offset) {
  int low = 0;
  for (int high = text->places.len; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    *(text->places.at[middle].from <= offset ? &low : &high) = middle;
  }
  return text->places.at[low].loc;
}

/* Names and attributes */

static bool is_vhlo(const bytecode_op_name *op) { return strcmp(op->dialect, "vhlo") == 0; }

static void look_up(bytecode_reader *r, bytecode_op_name *op, const uint8_t *at) {
  const char *version = is_vhlo(op) ? strrchr(op->name, '_') : NULL;
  const char *bare =
      version ? base_arena_format(r->arena, "%.*s", (int)(version - op->name), op->name) : op->name;
  const bool is_func = strcmp(bare, "func") == 0 || strcmp(bare, "call") == 0;
  const char *dialect = !version ? op->dialect : is_func ? "func" : "stablehlo";
  op->spelled = base_arena_format(r->arena, "%s.%s", dialect, bare);
  op->lists = bytecode_find_row(r, version ? op->name : op->spelled);
  if (op->lists) return;
  if (version && strcmp(version, "_v1") != 0)
    BYTECODE_REFUSE(r->file, at, "unsupported op 'vhlo.%s'" BYTECODE_HINT_NEWER, op->name);
  static const char broadcasting[] = "chlo.broadcast_";
  if (version || strcmp(dialect, "stablehlo") == 0)
    op->lists = bytecode_find_row(r, bare);
  else if (strncmp(op->spelled, broadcasting, sizeof broadcasting - 1) == 0)
    op->lists = bytecode_find_row(r, broadcasting);
}

static bool is_named(bytecode_span name, const char *wanted) {
  return bytecode_size(name) == strlen(wanted) && memcmp(name.at, wanted, strlen(wanted)) == 0;
}

/* VHLO has no optional attributes, and writes an empty value where StableHLO has none. Bytecode of
 * versions with no properties gives VHLO's own name for the channel. */
static void put_attribute(bytecode_reader *r, const bytecode_op_name *op, bytecode_span name,
                          int attr) {
  const size_t start = r->out.text.len;
  const bool is_channel = is_named(name, "channel_handle") || is_named(name, "channel_id");
  bytecode_put_comma(r);
  is_channel ? bytecode_put(r, "channel_handle") : bytecode_put_key(r, name);
  const size_t name_end = r->out.text.len;
  bytecode_put(r, " = ");
  r->keeps_blobs = is_named(name, "value") && strcmp(op->spelled, "stablehlo.custom_call") != 0;
  bytecode_put_entry(r, attr);
  const char *value = r->out.text.at + name_end + strlen(" = ");
  const bool is_absent = strcmp(value, "[]") == 0 || strcmp(value, "\"\"") == 0 ||
                         strcmp(value, "none") == 0 || (is_channel && *value == '0');
  if (is_absent && is_vhlo(op))
    bytecode_rewind(r, start);
  else if (strcmp(value, "unit") == 0)
    bytecode_rewind(r, name_end);
}

static void put_dictionary(bytecode_reader *r, const bytecode_op_name *op, int dictionary) {
  bytecode_span in;
  if (!bytecode_open(r, dictionary, DICTIONARY, VHLO_DICTIONARY, &in))
    bytecode_damaged(r->file, in.at, "an op's attributes are not a dictionary");
  for (int left = bytecode_count(r, &in); left > 0; left--) {
    const bytecode_span name = bytecode_string_attr(r, bytecode_attr(r, &in));
    put_attribute(r, op, name, bytecode_attr(r, &in));
  }
}

static bool fits(const bytecode_reader *r, const char *names, bytecode_span in) {
  for (; *names != '.'; names++) {
    if (in.at == in.end) return false;
    bytecode_number(r, &in);
    if (!(names = strchr(names, ' '))) return in.at == in.end;
  }
  return true;
}

static void put_properties(bytecode_reader *r, const bytecode_op_name *op, bytecode_span in,
                           base_loc place) {
  if (!op->is_registered) {
    put_dictionary(r, op, bytecode_attr(r, &in));
    return;
  }
  const bytecode_row *row = op->lists;
  while (row && !fits(r, row->text, in)) row = row->other;
  if (!row)
    base_throw(BASE_UNSUPPORTED, place,
               "the attributes of '%s.%s' are not read from bytecode" BYTECODE_HINT_NEWER,
               op->dialect, op->name);
  for (const char *name = row->text; *name && *name != '.'; name += strspn(name, "? ")) {
    const bytecode_span key = {(const uint8_t *)name, (const uint8_t *)name + strcspn(name, "? ")};
    name = (const char *)key.end;
    bool is_there = true;
    const uint64_t attr = bytecode_flagged(r, &in, *name == '?' && !is_vhlo(op), &is_there);
    if (is_there && *key.at != '_')
      put_attribute(r, op, key, bytecode_check_index(r, &in, attr, r->attr_count));
  }
}

/* Values */

static void put_value(bytecode_reader *r, int value) {
  bytecode_put_comma(r);
  base_text_format(&r->out.text, "%%%d", value);
}

static void define_value(bytecode_reader *r, const bytecode_span *in, int type) {
  put_value(r, bytecode_check_index(r, in, r->next_value, r->values.len));
  r->values.at[r->next_value++] = type;
}

static int read_operand(const bytecode_reader *r, bytecode_span *in) {
  const int value = r->scope + bytecode_index(r, in, r->values.len - r->scope);
  if (r->values.at[value] < 0)
    bytecode_damaged(r->file, in->at, "a value is used before it is made");
  return value;
}

/* The order in which MLIR lists a value's uses means nothing to a program. */
static void skip_use_orders(const bytecode_reader *r, bytecode_span *in, int value_count) {
  for (int left = value_count > 1 ? bytecode_count(r, in) : 1; left > 0; left--) {
    if (value_count > 1) bytecode_number(r, in);
    for (uint64_t uses = bytecode_number(r, in) >> 1; uses > 0; uses--) bytecode_number(r, in);
  }
}

/* Blocks and ops */

static void put_op(bytecode_reader *r, bytecode_span *in);

/* JAX gives an argument's name as its location. */
static void put_arguments(bytecode_reader *r, bytecode_span *in) {
  const int count = bytecode_count(r, in);
  bytecode_put(r, "^bb0(");
  for (int i = 0; i < count; i++) {
    bool has_location = true;
    const uint64_t index =
        bytecode_flagged(r, in, r->version >= BYTECODE_OPTIONAL_LOCATIONS, &has_location);
    const int type =
        r->attr_count + bytecode_check_index(r, in, index, r->entries.len - r->attr_count);
    define_value(r, in, type);
    bytecode_put(r, ": ");
    bytecode_put_entry(r, type);
    bytecode_span name;
    if (!has_location || !bytecode_open(r, bytecode_attr(r, in), NAMED, NOT_IN_VHLO, &name))
      continue;
    bytecode_put(r, " loc(");
    bytecode_put_quoted(r, bytecode_string_attr(r, bytecode_attr(r, &name)));
    bytecode_put(r, ")");
  }
  bytecode_put(r, "):\n");
  if (r->version >= BYTECODE_USE_ORDERS && bytecode_byte(r, in)) skip_use_orders(r, in, count);
}

static void put_block(bytecode_reader *r, bytecode_span *in) {
  bool has_arguments;
  uint64_t op_count = bytecode_flagged(r, in, true, &has_arguments);
  if (has_arguments) put_arguments(r, in);
  while (op_count--) put_op(r, in);
}

static _Noreturn void refuse_jumps(base_loc place) {
  base_throw(BASE_UNSUPPORTED, place,
             "a region of several blocks is not supported\n"
             "  hint: write the loop or the branch as stablehlo.while or stablehlo.if");
}

/* A region sets numbers aside for all its values, so those of an inner region come after them. */
static void put_region(bytecode_reader *r, bytecode_span *in, base_loc place) {
  bytecode_put(r, "{\n");
  const uint64_t block_count = bytecode_number(r, in);
  if (block_count > 1) refuse_jumps(place);
  if (block_count) {
    const int first = r->values.len, outer_next = r->next_value, count = bytecode_count(r, in);
    if ((size_t)first + (size_t)count > bytecode_size(r->file->bytes))
      bytecode_damaged(r->file, in->at, "it claims more values than it has bytes");
    for (int i = 0; i < count; i++) BASE_PUSH(r->arena, &r->values, -1);
    r->next_value = first;
    put_block(r, in);
    if (r->next_value < r->values.len) bytecode_damaged(r->file, in->at, "values are missing");
    r->values.len = first;
    r->next_value = outer_next;
  }
  bytecode_put(r, "}");
}

/* Regions that use nothing from outside number their values afresh. */
static void put_regions(bytecode_reader *r, bytecode_span *in, base_loc place) {
  bool is_isolated;
  uint64_t count = bytecode_flagged(r, in, true, &is_isolated);
  bytecode_span section;
  if (is_isolated && r->version >= BYTECODE_REGION_SECTIONS) {
    section = bytecode_section(r, in, &(int){0});
    in = &section;
  }
  const int outer_scope = r->scope;
  if (is_isolated) r->scope = r->values.len;
  bytecode_put(r, " (");
  while (count--) {
    bytecode_put_comma(r);
    put_region(r, in, place);
  }
  bytecode_put(r, ")");
  r->scope = outer_scope;
  mark_place(r, place);
}

static void put_signature(bytecode_reader *r, bytecode_span operands, int first_result, int count) {
  bytecode_put(r, " : (");
  for (int left = operands.at ? bytecode_count(r, &operands) : 0; left > 0; left--) {
    bytecode_put_comma(r);
    bytecode_put_entry(r, r->values.at[read_operand(r, &operands)]);
  }
  bytecode_put(r, ") -> (");
  for (int i = 0; i < count; i++) {
    bytecode_put_comma(r);
    bytecode_put_entry(r, r->values.at[first_result + i]);
  }
  bytecode_put(r, ")\n");
}

static void put_op(bytecode_reader *r, bytecode_span *in) {
  const uint8_t *start = in->at;
  bytecode_descend(r, start);
  bytecode_op_name *op = &r->op_names.at[bytecode_index(r, in, r->op_names.len)];
  if (!op->spelled) look_up(r, op, start);
  const uint8_t has = bytecode_byte(r, in);
  const base_loc place = find_place(r, bytecode_attr(r, in), start);
  const int attrs = has & HAS_ATTRS ? bytecode_attr(r, in) : -1;
  const int properties = has & HAS_PROPERTIES ? bytecode_index(r, in, r->properties.len) : -1;
  mark_place(r, place);

  const int first_result = r->next_value, results = has & HAS_RESULTS ? bytecode_count(r, in) : 0;
  for (int i = 0; i < results; i++) define_value(r, in, bytecode_type(r, in));
  if (results) bytecode_put(r, " = ");
  const uint8_t *name = (const uint8_t *)op->spelled;
  bytecode_put_quoted(r, (bytecode_span){name, name + strlen(op->spelled)});
  const bytecode_span operands = has & HAS_OPERANDS ? *in : (bytecode_span){0};
  bytecode_put(r, "(");
  for (int left = operands.at ? bytecode_count(r, in) : 0; left > 0; left--)
    put_value(r, read_operand(r, in));
  bytecode_put(r, ") <{");
  if (properties >= 0) put_properties(r, op, r->properties.at[properties], place);
  if (attrs >= 0) put_dictionary(r, op, attrs);
  bytecode_put(r, "}>");
  if (has & HAS_SUCCESSORS) refuse_jumps(place);
  if (has & HAS_USE_ORDERS) skip_use_orders(r, in, results);
  if (has & HAS_REGIONS) put_regions(r, in, place);
  put_signature(r, operands, first_result, results);
  r->depth--;
}

bytecode_text bytecode_spell(const bytecode_file *file, bytecode_span module) {
  bytecode_reader r = {file, file->arena, module.at, .out.text.arena = file->arena,
                       .text_limit = ALLOWANCE + MAX_GROWTH * bytecode_size(module)};
  bytecode_span ops = bytecode_read_tables(&r, module);
  bytecode_define_rows(&r);
  mark_place(&r, (base_loc){.file = file->name});
  bytecode_put(&r, "\n");
  put_block(&r, &ops);
  return r.out;
}
