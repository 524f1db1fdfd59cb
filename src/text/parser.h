/* What the parser's files share.
 *
 * There is no token stream: functions read straight from a cursor. An op, in either of its forms,
 * is first read into a text_op, whose attributes are only named spans of the source. They are
 * decoded when the op is built and its types are known. */
#ifndef TEXT_PARSER_H
#define TEXT_PARSER_H

#include <string.h>

#include "bytecode/bytecode.h"
#include "lower/import/devices.h"
#include "text/syntax.h"
#include "text/text.h"

typedef struct {
  const char *at, *end;
} text_span;

/* For "%.*s" in a message; a long span is cut. */
#define TEXT_SHOW(span) (int)base_min((span).end - (span).at, 80), (span).at

typedef struct text_quantised text_quantised;

/* One of the first two is set. */
typedef struct {
  const ir_type *tensor;
  const struct text_tuple *tuple;
  const text_quantised *quantised; /* NULL, or what the integers of the tensor stand for */
} text_type;

typedef BASE_LIST(text_type) text_types;
typedef BASE_LIST(const ir_type *) text_leaf_types;

typedef struct text_tuple {
  text_types parts;
  int leaf_count, node_count, depth;
} text_tuple;

/* A tensor, or the tensors in a tuple. */
typedef struct {
  text_type type;
  ir_value **leaves;
} text_value;

typedef struct {
  text_span name, value; /* a name with no value has an empty one */
  bool must_be_known;    /* false in a dictionary, where anyone may leave a note */
  bool read;
} text_attr;

typedef BASE_LIST(text_attr) text_attrs;

/* A function's or a region's argument, or a function's result. */
typedef struct {
  text_span name;
  text_type type;
  const char *attrs; /* at their brace, or NULL */
  text_span label;   /* the name in its location, as in loc("x"), or nothing */
} text_param;

typedef BASE_LIST(text_param) text_params;

typedef struct text_parser text_parser;
typedef struct text_op text_op;

/* How an op of some name is read and built. */
typedef struct {
  const char *name;
  void (*build)(text_parser *p, text_op *op);
  text_layout layout;
  ir_opcode code; /* the op of the table that it stands for, or is like */
  int variant;    /* tells `build` which of its several names this is */
} text_form;

struct text_op {
  const text_form *form;
  const char *at;
  ir_builder builder;
  BASE_LIST(text_value) operands;
  text_attrs attrs;
  BASE_LIST(ir_block *) regions;
  text_types in_types, out_types;
  ir_values in, out;     /* flattened; `build` fills `out` */
  text_leaf_types types; /* of `out` */
};

typedef struct text_func {
  text_span name;
  text_params params, results;
  const char *body; /* at its brace; NULL for a declaration */
  ir_func *func;
  BASE_LIST(struct text_call) calls;
  int calls_checked; /* by the search for recursion */
  bool on_path;
} text_func;

typedef struct text_call {
  text_func *callee;
  const char *at;
} text_call;

struct text_parser {
  ir_module *module;
  base_arena *arena; /* for the parse alone */
  const char *at, *begin, *end;
  const char *file;
  int32_t first_line;
  const bytecode_text *bytecode; /* NULL, or what the text was spelled out from */
  struct {
    const char *at, *line_start;
    int32_t lines;
  } counted; /* how far lines have been counted */

  base_map forms, aliases, type_aliases, resources, meshes, funcs, wrappers, values;
  base_map constants; /* decoded ones, by their position in the source */
  size_t setting_bytes;
  int64_t device_count; /* that the module was exported for, in each replica */
  bool has_replicas;
  struct {
    text_span text;
    text_type type;
  } last_tensor;

  text_func *func;
  BASE_LIST(struct text_binding *) bindings; /* the names in scope, innermost last */
  BASE_LIST(struct text_message) messages;   /* of MPI, that are under way */
  int depth;
  text_op *ops[IR_MAX_NESTING + 1]; /* one for each depth, so that its lists are reused */
};

/* parse.c */
ir_func *text_parse_text(ir_module *module, const text_source *source,
                         const bytecode_text *bytecode);

/* scan.c. Whatever reads skips space and comments first. */

base_loc text_loc(text_parser *p, const char *at);
/* For text that is not valid. A message with no hint of its own gets one to print the text again.
 */
#define TEXT_FAIL(p, at, ...) text_fail(p, at, base_arena_format((p)->arena, __VA_ARGS__))
_Noreturn void text_fail(text_parser *p, const char *at, const char *message);
/* For valid text that is not supported. The message has a hint, which may be one of these. */
#define TEXT_HINT_RANK "\n  hint: reshape the array, so that neighbouring axes become one"
#define TEXT_HINT_DEVICES "\n  hint: export the program for a smaller mesh"
#define TEXT_HINT_TUPLES "\n  hint: pass the arrays one by one, or stack those of one shape"
#define TEXT_REFUSE(p, at, ...) base_throw(BASE_UNSUPPORTED, text_loc(p, at), __VA_ARGS__)
_Noreturn void text_expected(text_parser *p, const char *what);

char text_peek_slowly(text_parser *p);
/* The next character, or 0 at the end. */
static inline char text_peek(text_parser *p) {
  if (p->at < p->end && *p->at == ' ') p->at++;
  if (p->at<p->end && * p->at> '/') return *p->at;
  return text_peek_slowly(p);
}
static inline const char *text_here(text_parser *p) {
  text_peek(p);
  return p->at;
}
static inline bool text_accept(text_parser *p, char c) {
  if (text_peek(p) != c) return false;
  p->at++;
  return true;
}
void text_expect(text_parser *p, char c);
/* A keyword, which must not run on, or punctuation such as "->". */
bool text_accept_word(text_parser *p, const char *word);
void text_expect_word(text_parser *p, const char *word);
/* `for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']'))` reads a list. */
bool text_open(text_parser *p, char opener, char closer);
bool text_more(text_parser *p, char closer);

text_span text_word(text_parser *p);   /* letters, digits and "_.$-" */
text_span text_string(text_parser *p); /* without its quotes, escapes as written */
text_span text_name(text_parser *p);   /* a word or a string */
text_span text_unescape(text_parser *p, text_span string); /* terminated, in the arena */
/* A decimal or hexadecimal number with no sign. */
uint64_t text_unsigned(text_parser *p);
int64_t text_integer(text_parser *p);
void text_skip_group(text_parser *p); /* from a bracket to its match */
void text_skip_location(text_parser *p);

static inline size_t text_size(text_span span) { return (size_t)(span.end - span.at); }
static inline text_span text_span_of(const char *s) { return (text_span){s, s + strlen(s)}; }
static inline bool text_is(text_span span, const char *s) {
  return text_size(span) == strlen(s) && memcmp(span.at, s, text_size(span)) == 0;
}
static inline bool text_starts(text_span span, const char *s) {
  return text_size(span) >= strlen(s) && memcmp(span.at, s, strlen(s)) == 0;
}
static inline bool text_is_digit(char c) { return c >= '0' && c <= '9'; }
int text_hex_digit(char c); /* or -1 */

/* Tables of structs that start with a text_span, their name. */
void *text_find(const base_map *table, text_span name);
void text_define(base_map *table, void *item);

/* types.c */

base_dtype text_read_element_type(text_parser *p);
text_type text_read_type(text_parser *p);
const ir_type *text_read_tensor_type(text_parser *p);
void text_read_types(text_parser *p, text_types *types); /* one or more, between commas */
/* One type, or a list in parentheses. */
void text_read_result_types(text_parser *p, text_types *types);
void text_read_function_type(text_parser *p, text_types *in, text_types *out);
void text_read_type_alias(text_parser *p);
text_type text_tuple_of(text_parser *p, text_types parts);
bool text_types_equal(text_type a, text_type b);
const char *text_type_str(text_parser *p, text_type type);
static inline int text_leaf_count(text_type type) {
  return type.tuple ? type.tuple->leaf_count : 1;
}
void text_flatten_type(text_parser *p, text_type type, text_leaf_types *leaves); /* appends */

/* quantised.c */

text_type text_read_quantised(text_parser *p); /* after `!quant.uniform`, as a scalar */
void text_check_quantised(text_parser *p, const char *at, text_type type); /* against its shape */
bool text_quantised_equal(const text_quantised *a, const text_quantised *b);
void text_put_quantised(base_text *text, const text_quantised *q); /* for messages */
ir_block *text_quantised_region(text_parser *p, const text_op *op, ir_opcode combine,
                                const text_quantised *q);
bool text_is_quantised(const text_op *op);
void text_build_quantised(text_parser *p, text_op *op);

/* attributes.c */

/* Skips a value, and returns it or what it is an alias of. A `typed` one may end in ": type". */
text_span text_skip_value(text_parser *p, bool typed);
void text_read_alias(text_parser *p);
void text_add_attr(text_parser *p, text_attrs *attrs, const char *name, text_span value);
/* `name = value`, or a name alone. */
void text_read_entry(text_parser *p, text_attrs *attrs, bool in_dictionary);
/* Each reads `{…}`, or `<{…}>`, if it comes next. */
void text_read_dictionary(text_parser *p, text_attrs *attrs);
void text_read_properties(text_parser *p, text_attrs *attrs);
/* The attribute, marked as read, or NULL. */
text_attr *text_attr_named(text_attrs *attrs, const char *name);
text_span text_required(text_parser *p, text_op *op, const char *name);

/* Each decodes a value, and leaves the cursor anywhere. */
typedef struct {
  int len;
  int64_t at[2 * BASE_MAX_RANK];
} text_integers;
text_integers text_decode_integers(text_parser *p, text_span value); /* nesting is flattened */
ir_dims text_decode_dims(text_parser *p, text_span value);
int64_t text_decode_integer(text_parser *p, text_span value);
bool text_decode_bool(text_parser *p, text_span value);
int text_decode_enum(text_parser *p, text_span value, const text_enum *choices);
const char *text_decode_name(text_parser *p, text_span value); /* a string or a symbol */
/* The value on one line, with its aliases resolved. */
const char *text_decode_verbatim(text_parser *p, text_span value);

/* params.c: gives the entry its `params`, once every body is read. */
void text_describe_params(text_parser *p, const text_func *entry);

/* constants.c */

typedef struct {
  const ir_type *type;
  ir_constant_attrs attrs; /* the blob lasts as long as the parse */
  const text_quantised *quantised;
} text_constant;

/* `dense<…> : type` or `dense_resource<…> : type`. */
text_constant text_decode_constant(text_parser *p, text_span value);
/* Reads one element into data[index]. */
void text_read_element(text_parser *p, base_dtype dtype, void *data, int64_t index);
/* The `{-# … #-}` section. */
void text_read_resources(text_parser *p);

/* fields.c: fills the attribute struct of the opcode, and completes what may be left out. */
void text_decode_fields(text_parser *p, text_op *op, ir_opcode code, void *attrs);
/* Adds the entries of `#dialect.type<a = …, b = …>` to the op's attributes. */
void text_open_group(text_parser *p, text_op *op, text_span value);

/* shardings.c */

enum { TEXT_MOST_DEVICES = 1 << 16 };

typedef struct {
  const char *at;
  lower_sharding cuts;
  bool is_partial; /* the text says more than this about which device holds what */
} text_sharding;

typedef BASE_LIST(text_sharding) text_shardings;

void text_define_mesh(text_parser *p, text_span name, text_span value);
text_sharding text_read_sharding(text_parser *p); /* `<@mesh, [{"a", "b"}, {?}]>` */
text_shardings text_decode_shardings(text_parser *p, text_span value);
/* `#stablehlo.replica_group_mesh_axes<…>`: a mesh, and in `cuts.by` the axes that a group spans. */
text_sharding text_decode_mesh_axes(text_parser *p, text_span value);
/* Fails unless it suits an array of this rank. */
void text_check_sharding(text_parser *p, const text_sharding *s, int rank);
ir_value *text_constrain(text_parser *p, ir_builder *b, ir_value *x, const text_sharding *s);
/* Constrains the values, if the attributes give their shardings. */
void text_apply_shardings(text_parser *p, ir_builder *b, text_attrs *attrs, int count,
                          ir_value **values);

/* parse_op.c: reads what follows an op's name. */

void text_read_generic_op(text_parser *p, text_op *op);
void text_read_pretty_op(text_parser *p, text_op *op);

/* remedies.c */
_Noreturn void text_refuse_op(text_parser *p, const char *at, text_span name);

/* wrappers.c */
void text_skip_wrapper(text_parser *p); /* after `llvm.func`; it is read when it is called */
void text_build_lowered_call(text_parser *p, text_op *op);

/* mpi.c: refuses a block that ends with a message under way. */
void text_end_messages(text_parser *p, const ir_block *block);

/* sizes.c */
void text_read_size_op(text_parser *p, text_op *op);

/* parse_block.c */

text_value text_read_operand(text_parser *p);
text_param text_read_param(text_parser *p);
void text_read_params(text_parser *p, text_params *params); /* in parentheses */
/* Reads `{…}`. The arguments are `params`, or else those of a block label. */
ir_block *text_read_region(text_parser *p, text_params params);
void text_read_body(text_parser *p, text_func *func);
void text_add_args(text_parser *p, ir_block *block, text_type type); /* one for each leaf */

/* forms.c, and the ops that have no row in the op table. legacy.c, accelerated.c and devices.c
 * decode those, and lower/import builds them. */

void text_define_forms(text_parser *p);
const text_form *text_find_form(text_parser *p, text_span name);
void text_expect_counts(text_parser *p, const text_op *op, int operands, int results);
/* The first result's type. Refuses the op if that or an operand's has a symbolic size. */
const ir_type *text_static_result(text_parser *p, const text_op *op);
void text_add_result(text_parser *p, text_op *op, ir_value *value);
/* Builds the op's operands, regions and result types as an op of the table. */
void text_build(text_parser *p, text_op *op, ir_opcode code, const void *attrs);
void text_build_row(text_parser *p, text_op *op);
void text_build_forward(text_parser *p, text_op *op); /* the results are the operands */
void text_build_builtin(text_parser *p, text_op *op); /* see lower/legalize/builtin.h */
bool text_is_placement(const char *custom_call_target);
void text_build_placement(text_parser *p, text_op *op);

/* Each ends in a NULL name. */
extern const text_form text_legacy_forms[], text_accelerated_forms[], text_device_forms[],
    text_size_forms[], text_reactant_forms[], text_mpi_forms[];

#endif
