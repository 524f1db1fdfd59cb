/* Attributes: finding where each value lies in the source, and decoding the simple ones. */
#include "text/parser.h"

/* Aliases that name other aliases could otherwise double a setting on each line. */
enum { MAX_SETTING_GROWTH = 16, SETTING_ALLOWANCE = 1 << 20 };

static bool opens_group(char c) { return c == '[' || c == '{' || c == '(' || c == '<'; }

/* A group, a string, or a word and the groups that follow it. */
static void skip_atom(text_parser *p) {
  char first = text_peek(p);
  if (opens_group(first)) {
    text_skip_group(p);
    return;
  }
  if (first == '#' || first == '@' || first == '!' || first == '+') p->at++;
  text_span word = text_name(p);
  if (first == '"') return;
  if (p->at < p->end && *p->at == '+' && (word.end[-1] | 0x20) == 'e') { /* as in 1.0e+00 */
    p->at++;
    text_word(p);
  }
  for (const char *end = p->at;; end = p->at) {
    char next = text_peek(p);
    if (next != '<' && (p->at != end || (next != '(' && next != '['))) {
      p->at = end;
      return;
    }
    text_skip_group(p);
  }
}

static const text_attr *find_alias(const text_parser *p, text_span name) {
  return name.at < name.end && *name.at == '#'
             ? text_find(&p->aliases, (text_span){name.at + 1, name.end})
             : NULL;
}

text_span text_skip_value(text_parser *p, bool typed) {
  text_span value = {.at = text_here(p)};
  do {
    skip_atom(p);
    value.end = p->at;
  } while (text_accept_word(p, "->") || (value.end[-1] == ']' && text_accept_word(p, "x")) ||
           (typed && (text_accept_word(p, "::") || text_accept(p, ':'))));
  const text_attr *alias = find_alias(p, value);
  return alias ? alias->value : value;
}

void text_read_alias(text_parser *p) {
  text_expect(p, '#');
  text_span name = text_word(p);
  text_expect(p, '=');
  text_span value = text_skip_value(p, true);
  if (text_starts(value, "loc(")) return; /* locations are never read, and there are many */
  text_define(&p->aliases, base_arena_copy(p->arena, &(text_attr){.name = name, .value = value}, 1,
                                           sizeof(text_attr)));
}

void text_add_attr(text_parser *p, text_attrs *attrs, const char *name, text_span value) {
  BASE_PUSH(p->arena, attrs, (text_attr){.name = text_span_of(name), .value = value});
}

void text_read_entry(text_parser *p, text_attrs *attrs, bool in_dictionary) {
  text_attr attr = {.name = text_name(p), .must_be_known = !in_dictionary};
  attr.value = (text_span){p->at, p->at};
  if (!in_dictionary) text_expect(p, '=');
  if (!in_dictionary || text_accept(p, '=')) attr.value = text_skip_value(p, in_dictionary);
  BASE_PUSH(p->arena, attrs, attr);
}

void text_read_dictionary(text_parser *p, text_attrs *attrs) {
  if (text_peek(p) != '{') return;
  for (bool more = text_open(p, '{', '}'); more; more = text_more(p, '}'))
    text_read_entry(p, attrs, true);
}

void text_read_properties(text_parser *p, text_attrs *attrs) {
  if (!text_accept(p, '<')) return;
  if (text_peek(p) == '{') {
    text_read_dictionary(p, attrs);
    text_expect(p, '>');
    return;
  }
  do text_read_entry(p, attrs, true); /* newer MLIR leaves out the braces */
  while (text_more(p, '>'));
}

text_attr *text_attr_named(text_attrs *attrs, const char *name) {
  for (int i = 0; i < attrs->len; i++) {
    if (!text_is(attrs->at[i].name, name)) continue;
    attrs->at[i].read = true;
    return &attrs->at[i];
  }
  return NULL;
}

text_span text_required(text_parser *p, text_op *op, const char *name) {
  const text_attr *attr = text_attr_named(&op->attrs, name);
  if (!attr) TEXT_FAIL(p, op->at, "%s needs the attribute '%s'", op->form->name, name);
  return attr->value;
}

static int64_t read_integer_or_bool(text_parser *p) {
  if (text_accept_word(p, "true")) return 1;
  return text_accept_word(p, "false") ? 0 : text_integer(p);
}

static void push_integer(text_parser *p, text_integers *list, int64_t item) {
  if (list->len == BASE_COUNT(list->at))
    TEXT_REFUSE(p, p->at, "this list is too long: ranks have a limit of %d" TEXT_HINT_RANK,
                BASE_MAX_RANK);
  list->at[list->len++] = item;
}

static void read_integer_list(text_parser *p, text_integers *list, bool may_nest) {
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    if (may_nest && text_peek(p) == '[')
      read_integer_list(p, list, false);
    else
      push_integer(p, list, read_integer_or_bool(p));
  }
}

text_integers text_decode_integers(text_parser *p, text_span value) {
  text_integers list = {0};
  p->at = value.at;
  if (text_peek(p) == '[') {
    read_integer_list(p, &list, true);
  } else if (text_accept_word(p, "array")) {
    text_expect(p, '<');
    text_word(p);
    for (bool more = text_accept(p, ':'); more; more = text_more(p, '>'))
      push_integer(p, &list, read_integer_or_bool(p));
  } else {
    if (!text_starts(value, "dense")) text_expected(p, "a list of integers");
    text_constant dense = text_decode_constant(p, value);
    if (base_is(dense.type->dtype, BASE_KIND_INEXACT)) TEXT_FAIL(p, value.at, "expected integers");
    for (int64_t i = 0; i < dense.type->count; i++)
      push_integer(
          p, &list,
          base_load(dense.type->dtype, dense.attrs.blob->data, dense.attrs.splat ? 0 : i).i);
  }
  return list;
}

ir_dims text_decode_dims(text_parser *p, text_span value) {
  text_integers list = text_decode_integers(p, value);
  if (list.len > BASE_MAX_RANK)
    TEXT_REFUSE(p, value.at, "this list is too long: ranks have a limit of %d" TEXT_HINT_RANK,
                BASE_MAX_RANK);
  ir_dims dims = {.len = list.len};
  memcpy(dims.at, list.at, (size_t)list.len * sizeof list.at[0]);
  return dims;
}

int64_t text_decode_integer(text_parser *p, text_span value) {
  p->at = value.at;
  int64_t number = read_integer_or_bool(p);
  if (p->at < value.end && text_peek(p) != ':') TEXT_FAIL(p, value.at, "expected an integer");
  return number;
}

bool text_decode_bool(text_parser *p, text_span value) {
  return value.at == value.end || text_decode_integer(p, value) != 0;
}

/* NAME, "NAME", #dialect<mnemonic NAME> or #dialect.mnemonic<NAME>. */
int text_decode_enum(text_parser *p, text_span value, const text_enum *choices) {
  p->at = value.at;
  if (text_accept(p, '#')) {
    text_word(p);
    text_expect(p, '<');
    text_accept_word(p, choices->mnemonic);
  }
  text_span name = text_name(p);
  base_text known = {.arena = p->arena};
  for (int i = 0; choices->names[i]; i++)
    if (text_is(name, choices->names[i])) return i;
  for (int i = 0; choices->names[i]; i++)
    base_text_format(&known, "%s%s", i ? ", " : "", choices->names[i]);
  TEXT_FAIL(p, name.at, "'%.*s' is not a %s\n  hint: use one of %s", TEXT_SHOW(name),
            choices->mnemonic, known.at);
}

const char *text_decode_name(text_parser *p, text_span value) {
  p->at = value.at;
  text_accept(p, '@');
  return text_unescape(p, text_name(p)).at;
}

static void append_verbatim(text_parser *p, text_span value, base_text *text, int depth) {
  p->setting_bytes += text_size(value);
  if (depth == IR_MAX_NESTING ||
      p->setting_bytes > SETTING_ALLOWANCE + MAX_SETTING_GROWTH * (size_t)(p->end - p->begin))
    TEXT_REFUSE(p, value.at,
                "aliases make this attribute grow past the limit of %d times the file"
                "\n  hint: pass large values to the call as operands",
                MAX_SETTING_GROWTH);
  for (const char *at = value.at; at < value.end;) {
    p->at = at;
    char first = text_peek(p);
    if (p->at != at) base_text_put(text, " ");
    if (p->at >= value.end) break;
    if (!first) text_expected(p, "an attribute");
    text_span piece = {.at = p->at};
    if (first == '"')
      text_string(p);
    else if (*p->at++ == '#')
      text_word(p);
    at = piece.end = p->at;
    const text_attr *alias = find_alias(p, piece);
    if (alias)
      append_verbatim(p, alias->value, text, depth + 1);
    else
      base_text_append(text, piece.at, text_size(piece));
  }
}

const char *text_decode_verbatim(text_parser *p, text_span value) {
  base_text text = {.arena = p->arena};
  append_verbatim(p, value, &text, 0);
  if (text.len && strlen(text.at) != text.len) TEXT_FAIL(p, value.at, "this holds a zero byte");
  return text.len ? text.at : "unit";
}
