/* Reading types, and the tuples that only the parser knows. */
#include "text/parser.h"

enum { MAX_TUPLE_NODES = 1 << 16 }; /* aliases could otherwise double a tuple on each line */

typedef struct {
  text_span name;
  text_type type;
} type_alias;

base_dtype text_read_element_type(text_parser *p) {
  const char *at = text_here(p);
  text_span name = text_word(p);
  if (text_is(name, "complex")) {
    text_expect(p, '<');
    bool wide = text_accept_word(p, "f64");
    if (!wide && !text_accept_word(p, "f32")) text_expected(p, "f32 or f64");
    text_expect(p, '>');
    return wide ? BASE_C128 : BASE_C64;
  }
  if (text_is(name, "index")) return BASE_I64;
  text_span signless = {name.at + text_starts(name, "si"), name.end};
  for (int dtype = BASE_DTYPE_COUNT - 1; dtype >= 0; dtype--)
    if (text_is(signless, base_dtypes[dtype].stablehlo_name)) return (base_dtype)dtype;
  TEXT_REFUSE(
      p, at,
      "the element type '%.*s' is not supported"
      "\n  hint: convert to f32, or to an integer of 8, 16, 32 or 64 bits, before you export",
      TEXT_SHOW(name));
}

/* Not text_integer, which would take "0xf32" for a number. */
static int64_t read_size(text_parser *p) {
  if (text_accept(p, '?')) return IR_DYNAMIC;
  int64_t size = 0;
  for (const char *start = p->at; p->at < p->end && text_is_digit(*p->at); p->at++)
    if (__builtin_mul_overflow(size, 10, &size) ||
        __builtin_add_overflow(size, *p->at - '0', &size))
      TEXT_FAIL(p, start, "this size is too large: it does not fit in 64 bits");
  return size;
}

/* A quantised type, or an alias. */
static text_type read_named_type(text_parser *p, const char *start, text_span name) {
  if (text_is(name, "quant.uniform")) return text_read_quantised(p);
  const type_alias *alias = text_find(&p->type_aliases, name);
  if (!alias)
    TEXT_REFUSE(p, start,
                "the type '!%.*s' is not supported"
                "\n  hint: define it, if it is an alias; else have the exporter lower the program "
                "to StableHLO",
                TEXT_SHOW(name));
  return alias->type;
}

static text_type read_scalar(text_parser *p) {
  const char *start = text_here(p);
  if (!text_accept(p, '!'))
    return (text_type){.tensor = ir_scalar_type(p->module, text_read_element_type(p))};
  const text_type type = read_named_type(p, start, text_word(p));
  if (!type.tensor || type.tensor->token || type.tensor->shape.len)
    TEXT_FAIL(p, start, "expected an element type");
  return type;
}

static text_type read_tensor(text_parser *p, const char *start) {
  text_expect(p, '<');
  if (text_peek(p) == '*')
    TEXT_REFUSE(p, start, "unranked tensors are not supported\n  hint: export with known ranks");
  ir_dims shape = {0}, known = {0};
  while (text_is_digit(text_peek(p)) || text_peek(p) == '?') {
    if (shape.len == BASE_MAX_RANK)
      TEXT_REFUSE(p, start, "this tensor's rank is above the limit of %d" TEXT_HINT_RANK,
                  BASE_MAX_RANK);
    ir_dims_push(&shape, read_size(p));
    ir_dims_push(&known, base_max(shape.at[shape.len - 1], 1));
    text_expect(p, 'x');
  }
  text_type type = read_scalar(p);
  const base_dtype dtype = type.tensor->dtype;
  if (text_peek(p) == ',')
    TEXT_REFUSE(p, start,
                "tensors with an encoding are not supported: those with bounds (shapes that depend "
                "on data) and sparse ones\n  hint: pad the array to a fixed size");
  text_expect(p, '>');
  if (base_shape_bytes(dtype, known.len, known.at) < 0)
    TEXT_FAIL(p, start, "this tensor is too large: its size in bytes does not fit in 63 bits");
  type.tensor = ir_tensor_type(p->module, dtype, &shape);
  text_check_quantised(p, start, type);
  return type;
}

text_type text_tuple_of(text_parser *p, text_types parts) {
  text_tuple *tuple = BASE_NEW(p->arena, text_tuple, 1);
  tuple->parts = parts;
  for (int i = 0; i < parts.len; i++) {
    const text_tuple *part = parts.at[i].tuple;
    tuple->leaf_count += text_leaf_count(parts.at[i]);
    tuple->node_count += 1 + (part ? part->node_count : 0);
    if (part && part->depth >= tuple->depth) tuple->depth = part->depth + 1;
    if (tuple->node_count > MAX_TUPLE_NODES || tuple->depth >= IR_MAX_NESTING)
      TEXT_REFUSE(
          p, p->at,
          "this tuple is past the limit of %d elements or %d levels of nesting" TEXT_HINT_TUPLES,
          MAX_TUPLE_NODES, IR_MAX_NESTING);
  }
  return (text_type){.tuple = tuple};
}

/* Nothing is asynchronous on one device, so a future is its value. */
static text_type read_future(text_parser *p) {
  text_expect(p, '<');
  const char *start = text_here(p);
  text_expect_word(p, "tensor");
  text_type type = read_tensor(p, start);
  text_expect(p, '>');
  return type;
}

static text_type read_dialect_type(text_parser *p, const char *start) {
  text_span name = text_word(p);
  if (text_is(name, "stablehlo.future")) return read_future(p);
  if (text_is(name, "stablehlo.token") || text_is(name, "mhlo.token"))
    return (text_type){.tensor = ir_token_type(p->module)};
  if (text_is(name, "shape.witness")) /* that a check of shapes has passed */
    return (text_type){.tensor = ir_scalar_type(p->module, BASE_BOOL)};
  return read_named_type(p, start, name);
}

/* index, or such as i64 and f32. */
static bool is_element_type(const text_parser *p) {
  return text_starts((text_span){p->at, p->end}, "index") ||
         (p->end - p->at > 1 && (*p->at == 'i' || *p->at == 'f') && text_is_digit(p->at[1]));
}

static text_type read_type(text_parser *p, int depth) {
  const char *start = text_here(p);
  size_t last_size = text_size(p->last_tensor.text);
  if (last_size && (size_t)(p->end - start) >= last_size &&
      memcmp(start, p->last_tensor.text.at, last_size) == 0) {
    p->at += last_size;
  } else if (text_accept_word(p, "tensor") || text_accept_word(p, "memref")) { /* a pinned one */
    p->last_tensor.type = read_tensor(p, start);
    p->last_tensor.text = (text_span){start, p->at};
  } else if (text_accept(p, '!')) {
    return read_dialect_type(p, start);
  } else if (text_accept_word(p, "tuple")) {
    if (depth == IR_MAX_NESTING)
      TEXT_REFUSE(p, start, "tuples are nested past the limit of %d levels" TEXT_HINT_TUPLES,
                  IR_MAX_NESTING);
    text_types parts = {0};
    for (bool more = text_open(p, '<', '>'); more; more = text_more(p, '>'))
      BASE_PUSH(p->arena, &parts, read_type(p, depth + 1));
    return text_tuple_of(p, parts);
  } else if (is_element_type(p)) { /* a scalar stands as a tensor with no axes */
    return read_scalar(p);
  } else {
    text_expected(p, "a type such as tensor<2x3xf32>");
  }
  return p->last_tensor.type;
}

text_type text_read_type(text_parser *p) { return read_type(p, 0); }

const ir_type *text_read_tensor_type(text_parser *p) {
  const char *start = text_here(p);
  const ir_type *type = text_read_type(p).tensor;
  if (!type || type->token) TEXT_FAIL(p, start, "expected a tensor type");
  return type;
}

void text_read_types(text_parser *p, text_types *types) {
  do BASE_PUSH(p->arena, types, text_read_type(p));
  while (text_accept(p, ','));
}

void text_read_result_types(text_parser *p, text_types *types) {
  if (text_peek(p) != '(') {
    BASE_PUSH(p->arena, types, text_read_type(p));
    return;
  }
  for (bool more = text_open(p, '(', ')'); more; more = text_more(p, ')'))
    BASE_PUSH(p->arena, types, text_read_type(p));
}

void text_read_function_type(text_parser *p, text_types *in, text_types *out) {
  if (text_peek(p) != '(') text_expected(p, "'('");
  text_read_result_types(p, in);
  text_expect_word(p, "->");
  text_read_result_types(p, out);
}

void text_read_type_alias(text_parser *p) {
  text_expect(p, '!');
  type_alias *alias = BASE_NEW(p->arena, type_alias, 1);
  alias->name = text_word(p);
  text_expect(p, '=');
  alias->type = text_read_type(p);
  text_define(&p->type_aliases, alias);
}

bool text_types_equal(text_type a, text_type b) {
  if (!a.tuple || !b.tuple || a.tuple == b.tuple)
    return a.tensor == b.tensor && text_quantised_equal(a.quantised, b.quantised);
  if (a.tuple->parts.len != b.tuple->parts.len) return false;
  for (int i = 0; i < a.tuple->parts.len; i++)
    if (!text_types_equal(a.tuple->parts.at[i], b.tuple->parts.at[i])) return false;
  return true;
}

static void put_type(base_text *text, text_type type) {
  if (type.tensor) {
    text_put_type(text, type.tensor);
    if (type.quantised) text_put_quantised(text, type.quantised);
    return;
  }
  base_text_put(text, "tuple<");
  for (int i = 0; i < type.tuple->parts.len; i++) {
    if (i) base_text_put(text, ", ");
    put_type(text, type.tuple->parts.at[i]);
  }
  base_text_put(text, ">");
}

const char *text_type_str(text_parser *p, text_type type) {
  base_text text = {.arena = p->arena};
  put_type(&text, type);
  return text.at;
}

void text_flatten_type(text_parser *p, text_type type, text_leaf_types *leaves) {
  if (type.tensor) BASE_PUSH(p->arena, leaves, type.tensor);
  for (int i = 0; type.tuple && i < type.tuple->parts.len; i++)
    text_flatten_type(p, type.tuple->parts.at[i], leaves);
}
