/* Decoding constants, straight into their blobs: lists of numbers, hexadecimal strings and
 * resources. Nothing is allocated until the text is known to be long enough to fill it. */
#include "base/decimal.h"
#include "text/parser.h"

enum { RESOURCE_HEADER_DIGITS = 8 }; /* a resource's data follow its alignment */

static void store_bits(void *data, int64_t index, int bytes, uint64_t bits) {
  base_store(base_integer_dtype(BASE_KIND_UNSIGNED, 8 * bytes), data, index,
             (base_scalar){.u = bits});
}

static _Noreturn void fail_range(text_parser *p, const char *at, base_dtype dtype) {
  text_span number = {at, p->at};
  TEXT_FAIL(p, at, "%.*s does not fit in %s", TEXT_SHOW(number), base_dtypes[dtype].stablehlo_name);
}

static bool fits(uint64_t value, int bits) { return bits == 64 || value >> bits == 0; }

/* A hexadecimal float gives the bits, which is how NaN and the infinities are written. */
static void read_float(text_parser *p, base_dtype dtype, void *data, int64_t index) {
  const char *start = text_here(p);
  if (p->end - start > 1 && start[0] == '0' && start[1] == 'x') {
    uint64_t bits = text_unsigned(p);
    if (!fits(bits, base_dtypes[dtype].bits)) fail_range(p, start, dtype);
    store_bits(data, index, base_dtype_bytes(dtype), bits);
    return;
  }
  base_scalar value = {.re = 0, .im = 0};
  const char *end = base_read_double(start, p->end, &value.re);
  if (!end) text_expected(p, "a number");
  p->at = end;
  base_store(dtype, data, index, value);
}

/* As in MLIR, a signed type takes the values of the unsigned one too, for their bits. */
static void read_integer(text_parser *p, base_dtype dtype, void *data, int64_t index) {
  base_scalar value = {.u = 0};
  const char *start = text_here(p);
  if (dtype == BASE_BOOL && text_accept_word(p, "true")) {
    value.u = 1;
  } else if (dtype != BASE_BOOL || !text_accept_word(p, "false")) {
    bool negative = text_accept(p, '-');
    value.u = text_unsigned(p);
    if (p->at < p->end && *p->at == '.')
      TEXT_FAIL(p, start, "expected an integer, for the type %s",
                base_dtypes[dtype].stablehlo_name);
    int bits = base_dtypes[dtype].bits;
    if (negative && value.u ? base_is(dtype, BASE_KIND_UNSIGNED) || !fits(value.u - 1, bits - 1)
                            : !fits(value.u, bits))
      fail_range(p, start, dtype);
    if (negative) value.u = -value.u;
  }
  base_store(dtype, data, index, value);
}

void text_read_element(text_parser *p, base_dtype dtype, void *data, int64_t index) {
  if (base_is(dtype, BASE_KIND_COMPLEX)) {
    text_expect(p, '(');
    read_float(p, base_real_dtype(dtype), data, 2 * index);
    text_expect(p, ',');
    read_float(p, base_real_dtype(dtype), data, 2 * index + 1);
    text_expect(p, ')');
  } else if (base_is(dtype, BASE_KIND_FLOAT)) {
    read_float(p, dtype, data, index);
  } else {
    read_integer(p, dtype, data, index);
  }
}

static void *allocate(text_parser *p, text_constant *constant, bool splat) {
  const ir_type *type = constant->type;
  size_t bytes = (size_t)(splat ? base_dtype_bytes(type->dtype) : ir_type_bytes(type));
  constant->attrs = (ir_constant_attrs){.blob = base_arena_own_blob(p->arena, base_blob_new(bytes)),
                                        .splat = splat};
  return constant->attrs.blob->data;
}

static _Noreturn void fail_shape(text_parser *p, const char *at, const ir_type *type) {
  TEXT_FAIL(p, at, "the elements of this constant do not have the shape of its type, %s",
            text_type_str(p, (text_type){.tensor = type}));
}

/* Returns the index after the last element read. */
static int64_t read_list(text_parser *p, const ir_type *type, int axis, void *data, int64_t index) {
  const char *start = text_here(p);
  if ((text_peek(p) == '[') != (axis < type->shape.len)) fail_shape(p, start, type);
  if (axis == type->shape.len) {
    text_read_element(p, type->dtype, data, index);
    return index + 1;
  }
  int64_t count = 0;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    if (count++ == type->shape.at[axis]) fail_shape(p, start, type);
    index = read_list(p, type, axis + 1, data, index);
  }
  if (count != type->shape.at[axis]) fail_shape(p, start, type);
  return index;
}

/* Branch-free, so that it vectorises; the digits are checked as a whole. */
static void decode_hex(text_parser *p, text_span digits, uint8_t *restrict bytes) {
  const uint8_t *restrict in = (const uint8_t *)digits.at;
  size_t count = text_size(digits) / 2;
  uint8_t bad = 0;
  for (size_t i = 0; i < count; i++) {
    uint8_t high = in[2 * i], low = in[2 * i + 1];
    bad |= ((uint8_t)(high - '0') > 9) & ((uint8_t)((high | 0x20) - 'a') > 5);
    bad |= ((uint8_t)(low - '0') > 9) & ((uint8_t)((low | 0x20) - 'a') > 5);
    bytes[i] = (uint8_t)(((high & 15) + 9 * (high >> 6)) << 4 | ((low & 15) + 9 * (low >> 6)));
  }
  for (const char *at = digits.at; bad && at < digits.end; at++)
    if (text_hex_digit(*at) < 0) TEXT_FAIL(p, at, "expected a hexadecimal digit");
}

/* Elements as they lie in memory, or the hexadecimal digits of that. */
typedef struct {
  text_span data;
  bool is_hex, may_be_splat;
  const char *at;
} raw_elements;

static raw_elements hex_elements(text_parser *p, text_span string, int header_digits) {
  if (!text_starts(string, "0x") || text_size(string) < 2 + (size_t)header_digits ||
      text_size(string) % 2)
    TEXT_FAIL(p, string.at, "expected \"0x\" and an even number of hexadecimal digits");
  return (raw_elements){
      {string.at + 2 + header_digits, string.end}, true, !header_digits, string.at};
}

static void decode_raw(text_parser *p, raw_elements raw, text_constant *constant) {
  const ir_type *type = constant->type;
  const int64_t bytes = (int64_t)text_size(raw.data) >> raw.is_hex;
  const bool whole = bytes == ir_type_bytes(type);
  const bool packed = /* eight booleans in a byte */
      !whole && type->dtype == BASE_BOOL && bytes == type->count / 8 + (type->count % 8 != 0);
  if (!whole && !packed && !(raw.may_be_splat && bytes == base_dtype_bytes(type->dtype)))
    TEXT_FAIL(p, raw.at, "this constant has %lld bytes of data, but its type, %s, needs %lld",
              (long long)bytes, text_type_str(p, (text_type){.tensor = type}),
              (long long)ir_type_bytes(type));
  uint8_t *data = allocate(p, constant, !packed && (!whole || type->count == 1));
  if (raw.is_hex)
    decode_hex(p, raw.data, data);
  else
    memcpy(data, raw.data.at, (size_t)bytes);
  if (packed) {
    for (int64_t i = type->count - 1; i >= 0; i--) data[i] = data[i / 8] >> i % 8 & 1;
    return;
  }
  int bits = base_dtypes[type->dtype].bits;
  for (int64_t i = 0; bits < 8 && i < bytes; i++) {
    if (base_is(type->dtype, BASE_KIND_FLOAT))
      data[i] &= (uint8_t)((1 << bits) - 1);
    else
      base_store(type->dtype, data, i, (base_scalar){.u = data[i]});
  }
}

static _Noreturn void refuse_elided(text_parser *p, const char *at) {
  TEXT_FAIL(p, at,
            "this constant was elided when the program was printed, so its values are not in the "
            "file\n  hint: print the module again with no large_elements_limit");
}

static raw_elements find_resource(text_parser *p) {
  if (p->bytecode && text_is_digit(text_peek(p))) {
    const uint64_t index = text_unsigned(p);
    if (index >= (uint64_t)p->bytecode->blobs.len) text_expected(p, "a resource");
    const bytecode_span blob = p->bytecode->blobs.at[index];
    return (raw_elements){{(const char *)blob.at, (const char *)blob.end}, false, true, p->at};
  }
  text_span name = text_name(p);
  if (text_is(name, "__elided__")) refuse_elided(p, name.at);
  const text_attr *resource = text_find(&p->resources, name);
  if (!resource)
    TEXT_FAIL(p, name.at,
              "the resource '%.*s' is not in the file: it was elided, or the file is truncated\n"
              "  hint: print the module with its dialect_resources section",
              TEXT_SHOW(name));
  return hex_elements(p, resource->value, RESOURCE_HEADER_DIGITS);
}

static void decode_resource(text_parser *p, text_constant *constant) {
  const raw_elements raw = find_resource(p);
  const text_constant *known = base_map_get(&p->constants, raw.data.at);
  if (known && known->type == constant->type) {
    constant->attrs = known->attrs;
    return;
  }
  decode_raw(p, raw, constant);
  base_map_set(&p->constants, raw.data.at,
               base_arena_copy(p->arena, constant, 1, sizeof *constant));
}

static void decode_dense(text_parser *p, text_span value, text_constant *constant) {
  const ir_type *type = constant->type;
  char first = text_peek(p);
  if (first == '.' || first == '_') refuse_elided(p, value.at);
  if (first == '"') {
    decode_raw(p, hex_elements(p, text_string(p), 0), constant);
  } else if (first == '>' || first == '[') {
    if (type->count > (first == '>' ? 0 : (int64_t)text_size(value))) fail_shape(p, value.at, type);
    void *data = allocate(p, constant, type->count == 1);
    if (first == '[') read_list(p, type, 0, data, 0);
  } else {
    text_read_element(p, type->dtype, allocate(p, constant, true), 0);
  }
  text_expect(p, '>');
}

/* `3 : index`, or `true`. */
static text_constant decode_scalar(text_parser *p, text_span value) {
  text_skip_value(p, false);
  const bool is_typed = p->at < value.end && text_accept(p, ':');
  const ir_type *type = is_typed ? text_read_tensor_type(p) : ir_scalar_type(p->module, BASE_BOOL);
  text_constant constant = {.type = type};
  p->at = value.at;
  if (type->shape.len) text_expected(p, "dense<...>");
  text_read_element(p, type->dtype, allocate(p, &constant, true), 0);
  return constant;
}

text_constant text_decode_constant(text_parser *p, text_span value) {
  enum { WORTH_SHARING = 1 << 10 }; /* an alias may be used many times */
  bool share = text_size(value) > WORTH_SHARING;
  const text_constant *known = share ? base_map_get(&p->constants, value.at) : NULL;
  if (known) return *known;
  p->at = value.at;
  if (text_accept_word(p, "opaque")) refuse_elided(p, value.at);
  if (text_peek(p) != 'd') return decode_scalar(p, value);
  bool is_resource = text_accept_word(p, "dense_resource");
  if (!is_resource && !text_accept_word(p, "dense")) text_expected(p, "dense<...>");
  if (text_peek(p) != '<') text_expected(p, "'<'");
  const char *elements = p->at + 1;
  text_skip_group(p);
  text_expect(p, ':');
  const text_type type = text_read_type(p);
  text_constant constant = {type.tensor, .quantised = type.quantised};
  if (!type.tensor || type.tensor->token || type.tensor->count == IR_DYNAMIC)
    TEXT_FAIL(p, value.at, "a constant needs a tensor type with a static shape");
  p->at = elements;
  if (is_resource)
    decode_resource(p, &constant);
  else
    decode_dense(p, value, &constant);
  if (share)
    base_map_set(&p->constants, value.at, base_arena_copy(p->arena, &constant, 1, sizeof constant));
  return constant;
}

/* dialect_resources: { builtin: { name: "0x…", … } } */
static void read_resource_entries(text_parser *p, int depth) {
  do {
    if (text_peek(p) == '}' || text_peek(p) == '#') return;
    text_attr *entry = BASE_NEW(p->arena, text_attr, 1);
    entry->name = text_name(p);
    text_expect(p, ':');
    if (depth < 2 && text_accept(p, '{')) {
      read_resource_entries(p, depth + 1);
      text_expect(p, '}');
    } else {
      entry->value = text_name(p);
      text_define(&p->resources, entry);
    }
  } while (text_accept(p, ','));
}

void text_read_resources(text_parser *p) {
  text_expect_word(p, "{-#");
  read_resource_entries(p, 0);
  text_expect_word(p, "#-}");
}
