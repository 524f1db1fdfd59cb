/* Spelling out attributes and types, by following the rows of spellings.c. */
#include "bytecode/reader.h"

enum { BUILTIN_STRING = 2, VHLO_STRING = 14 };

void bytecode_put(bytecode_reader *r, const char *text) { base_text_put(&r->out.text, text); }

static void put_span(bytecode_reader *r, bytecode_span span) {
  base_text_append(&r->out.text, (const char *)span.at, bytecode_size(span));
}

void bytecode_put_comma(bytecode_reader *r) {
  if (!strchr("([{<\n", r->out.text.at[r->out.text.len - 1])) bytecode_put(r, ", ");
}

void bytecode_put_quoted(bytecode_reader *r, bytecode_span string) {
  bytecode_put(r, "\"");
  for (const uint8_t *at = string.at; at < string.end; at++) {
    if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
      base_text_format(&r->out.text, "\\%02X", *at);
    else
      put_span(r, (bytecode_span){at, at + 1});
  }
  bytecode_put(r, "\"");
}

void bytecode_put_key(bytecode_reader *r, bytecode_span name) {
  bool is_bare = name.at<name.end && * name.at> '9';
  for (const uint8_t *at = name.at; at < name.end; at++)
    is_bare &= (uint8_t)((*at | 0x20) - 'a') < 26 || (*at && strchr("0123456789_.", *at));
  (is_bare ? put_span : bytecode_put_quoted)(r, name);
}

void bytecode_rewind(bytecode_reader *r, size_t length) {
  r->text_limit -=
      base_min(r->text_limit, r->out.text.len - length); /* it took time all the same */
  r->out.text.at[r->out.text.len = length] = '\0';
}

void bytecode_descend(bytecode_reader *r, const uint8_t *at) {
  if (++r->depth > BYTECODE_MAX_DEPTH)
    BYTECODE_REFUSE(r->file, at,
                    "regions, types and attributes are nested past the limit of %d levels\n"
                    "  hint: flatten the loops and branches, or export a damaged file again",
                    BYTECODE_MAX_DEPTH);
  if (r->out.text.len > r->text_limit)
    BYTECODE_REFUSE(r->file, at,
                    "written out, the attributes and types are past the limit for a file of this "
                    "size\n  hint: pass large values as operands, or print the program as text");
}

int bytecode_attr(const bytecode_reader *r, bytecode_span *in) {
  return bytecode_index(r, in, r->attr_count);
}

int bytecode_type(const bytecode_reader *r, bytecode_span *in) {
  return r->attr_count + bytecode_index(r, in, r->entries.len - r->attr_count);
}

bool bytecode_open(const bytecode_reader *r, int entry, int builtin, int vhlo,
                   bytecode_span *rest) {
  const bytecode_entry *e = &r->entries.at[entry];
  const int code = strcmp(e->dialect, "builtin") == 0 ? builtin
                   : strcmp(e->dialect, "vhlo") == 0  ? vhlo
                                                      : -1;
  *rest = e->bytes;
  return code >= 0 && e->is_encoded && bytecode_number(r, rest) == (uint64_t)code;
}

bytecode_span bytecode_string_attr(const bytecode_reader *r, int entry) {
  bytecode_span rest;
  if (!bytecode_open(r, entry, BUILTIN_STRING, VHLO_STRING, &rest))
    bytecode_damaged(r->file, rest.at, "a name is not a string");
  return bytecode_string(r, &rest);
}

/* Directives */

static const char *after_group(const char *at) {
  for (int open = 1; open; at += 2) {
    at = strchr(at, '%');
    open += (strchr("*?yn|", at[1]) != NULL) - (at[1] == ';');
  }
  return at;
}

static void put_enumerator(bytecode_reader *r, bytecode_span *in, const char *names) {
  for (uint64_t skipped = bytecode_number(r, in); skipped; skipped--) {
    names += strcspn(names, "|%");
    if (*names++ == '%')
      BYTECODE_REFUSE(r->file, in->at, "this attribute has an unknown value" BYTECODE_HINT_NEWER);
  }
  base_text_append(&r->out.text, names, strcspn(names, "|%"));
}

static void put_field(bytecode_reader *r, bytecode_span *in, char directive) {
  base_text *text = &r->out.text;
  switch (directive) {
  case ',': bytecode_put_comma(r); break;
  case 'a': bytecode_put_entry(r, bytecode_attr(r, in)); break;
  case 't': bytecode_put_entry(r, bytecode_type(r, in)); break;
  case 'o':
    bytecode_put_entry(r, bytecode_check_index(r, in, bytecode_number(r, in) >> 1, r->attr_count));
    break;
  case 'k': bytecode_put_key(r, bytecode_string_attr(r, bytecode_attr(r, in))); break;
  case 's': bytecode_put_quoted(r, bytecode_string(r, in)); break;
  case 'i': base_text_format(text, "%lld", (long long)bytecode_signed(r, in)); break;
  case 'z': {
    const long long size = bytecode_signed(r, in);
    size == INT64_MIN ? bytecode_put(r, "?x") : base_text_format(text, "%lldx", size);
    break;
  }
  case 'W': {
    enum { UNSIGNED = 2 };
    const unsigned long long both = bytecode_number(r, in);
    base_text_format(text, "%si%llu", (both & 3) == UNSIGNED ? "u" : "", both >> 2);
    break;
  }
  case 'N': bytecode_put_number(r, in); break;
  case 'A': bytecode_put_array(r, in); break;
  case 'Q':
  case 'P': bytecode_put_quantised(r, in, directive == 'P'); break;
  default: {
    const int type = bytecode_type(r, in);
    bytecode_put_elements(r, type,
                          directive == 'E'
                              ? bytecode_blob(r, in)
                              : r->resources.at[bytecode_index(r, in, r->resources.len)]);
  }
  }
}

/* How many times the group that the directive opens is spelled. */
static int repeats(const bytecode_reader *r, bytecode_span *in, char directive) {
  if (directive == '*') return bytecode_count(r, in);
  if (directive != '?') return (bytecode_byte(r, in) != 0) == (directive == 'y');
  bytecode_span after = *in;
  if (bytecode_number(r, &after)) return 1;
  *in = after;
  return 0;
}

/* Up to the end of the row, or of the group. */
static void follow(bytecode_reader *r, bytecode_span *in, const char *at) {
  for (;;) {
    const size_t plain = strcspn(at, "%");
    base_text_append(&r->out.text, at, plain);
    if (!at[plain] || at[plain + 1] == ';') return;
    const char directive = at[plain + 1];
    at += plain + 2;
    if (directive == '|') {
      put_enumerator(r, in, at);
    } else if (strchr("*?yn", directive)) {
      for (int left = repeats(r, in, directive); left > 0; left--) follow(r, in, at);
    } else {
      put_field(r, in, directive);
      continue;
    }
    at = after_group(at);
  }
}

static const char *find_spelling(bytecode_reader *r, int entry, unsigned long long code) {
  const bytecode_entry *e = &r->entries.at[entry];
  const bool is_type = entry >= r->attr_count;
  const bytecode_row *row = bytecode_find_row(
      r, base_arena_format(r->arena, "%s%c%llu", e->dialect, is_type ? '!' : '#', code));
  if (!row)
    BYTECODE_REFUSE(r->file, e->bytes.at,
                    "%s %llu of the dialect '%s' is not read from bytecode" BYTECODE_HINT_NEWER,
                    is_type ? "type" : "attribute", code, e->dialect);
  return row->text;
}

void bytecode_put_entry(bytecode_reader *r, int entry) {
  bytecode_entry *e = &r->entries.at[entry];
  bytecode_span in = e->bytes;
  bytecode_descend(r, in.at);
  if (e->is_encoded) {
    const uint64_t code = bytecode_number(r, &in);
    if (!e->spelling) e->spelling = find_spelling(r, entry, code);
    follow(r, &in, e->spelling);
  } else {
    in.end -= in.at < in.end; /* the terminator */
    put_span(r, in);
  }
  r->depth--;
}
