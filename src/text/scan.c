/* The cursor: locations, words, numbers, strings and brackets. */
#include "text/parser.h"

/* Counting goes on from the last location asked for, so a walk through the text counts it once. */
base_loc text_loc(text_parser *p, const char *at) {
  if (p->bytecode) return bytecode_place_of(p->bytecode, (size_t)(at - p->begin));
  if (at < p->counted.at) {
    p->counted.at = p->counted.line_start = p->begin;
    p->counted.lines = 0;
  }
  for (const char *newline;
       (newline = memchr(p->counted.at, '\n', (size_t)(at - p->counted.at)));) {
    p->counted.at = p->counted.line_start = newline + 1;
    p->counted.lines += p->counted.lines < INT32_MAX - p->first_line;
  }
  p->counted.at = at;
  return (base_loc){p->file, p->first_line + p->counted.lines,
                    (int32_t)base_min(at - p->counted.line_start + 1, INT32_MAX)};
}

static bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || text_is_digit(c) || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '.' || c == '$' || c == '-';
}

static const char *word_end(const text_parser *p, const char *at) {
  while (at < p->end && in_word(*at)) at++;
  return at < p->end && at > p->at && *at == '>' && at[-1] == '-' ? at - 1 : at;
}

void text_fail(text_parser *p, const char *at, const char *message) {
  base_throw(BASE_INVALID, text_loc(p, at), "%s%s", message,
             strstr(message, "\n  hint: ") ? ""
             : p->bytecode
                 ? "\n  hint: export the program again, or print it as text to see the op"
                 : "\n  hint: correct the text here, or print it again from the tool that made it; "
                   "if that printed it so, try its generic form");
}

void text_expected(text_parser *p, const char *what) {
  unsigned char next = (unsigned char)text_peek(p);
  if (p->at == p->end)
    TEXT_FAIL(p, p->at, "expected %s, but the text ends\n  hint: the file may be truncated", what);
  if (next < ' ' || next > '~')
    TEXT_FAIL(p, p->at, "expected %s, found the byte 0x%02X", what, next);
  text_span found = {p->at, word_end(p, p->at + 1)};
  TEXT_FAIL(p, p->at, "expected %s, found '%.*s'", what, TEXT_SHOW(found));
}

static bool at_comment(const text_parser *p) {
  return p->end - p->at >= 2 && p->at[0] == '/' && p->at[1] == '/';
}

static void skip_line(text_parser *p) {
  while (p->at < p->end && *p->at != '\n' && *p->at != '\r') p->at++;
}

char text_peek_slowly(text_parser *p) {
  while (p->at < p->end) {
    char c = *p->at;
    if (c == ' ' || (c >= '\t' && c <= '\r'))
      p->at++;
    else if (at_comment(p))
      skip_line(p);
    else
      return c;
  }
  return 0;
}

void text_expect(text_parser *p, char c) {
  if (!text_accept(p, c)) text_expected(p, (char[]){'\'', c, '\'', 0});
}

bool text_accept_word(text_parser *p, const char *word) {
  if (text_peek(p) != word[0] || !text_starts((text_span){p->at, p->end}, word)) return false;
  const char *after = p->at + strlen(word);
  if (in_word(after[-1]) && word_end(p, after) > after) return false;
  p->at = after;
  return true;
}

void text_expect_word(text_parser *p, const char *word) {
  if (!text_accept_word(p, word)) text_expected(p, base_arena_format(p->arena, "'%s'", word));
}

bool text_open(text_parser *p, char opener, char closer) {
  text_expect(p, opener);
  return !text_accept(p, closer);
}

bool text_more(text_parser *p, char closer) {
  if (text_accept(p, ',')) return true;
  if (!text_accept(p, closer)) text_expected(p, base_arena_format(p->arena, "',' or '%c'", closer));
  return false;
}

text_span text_word(text_parser *p) {
  text_span word = {.at = text_here(p)};
  word.end = word_end(p, word.at);
  if (word.end == word.at) text_expected(p, "a name");
  p->at = word.end;
  return word;
}

static bool is_escaped(const char *start, const char *quote) {
  const char *first = quote;
  while (first > start && first[-1] == '\\') first--;
  return (quote - first) % 2 != 0;
}

text_span text_string(text_parser *p) {
  text_expect(p, '"');
  const char *start = p->at, *quote = memchr(start, '"', (size_t)(p->end - start));
  while (quote && is_escaped(start, quote))
    quote = memchr(quote + 1, '"', (size_t)(p->end - quote - 1));
  if (!quote)
    TEXT_FAIL(p, start - 1, "the text ends inside this string\n  hint: the file may be truncated");
  if (memchr(start, '\n', (size_t)(quote - start)))
    TEXT_FAIL(p, start - 1, "this string does not end on its line");
  p->at = quote + 1;
  return (text_span){start, quote};
}

text_span text_name(text_parser *p) { return text_peek(p) == '"' ? text_string(p) : text_word(p); }

int text_hex_digit(char c) {
  if (text_is_digit(c)) return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

text_span text_unescape(text_parser *p, text_span string) {
  char *plain = BASE_NEW(p->arena, char, text_size(string) + 1), *out = plain;
  for (const char *at = string.at; at < string.end; at++, out++) {
    *out = *at;
    if (*at == '\\' && string.end - at > 2 &&
        (text_hex_digit(at[1]) | text_hex_digit(at[2])) >= 0) {
      *out = (char)(text_hex_digit(at[1]) * 16 + text_hex_digit(at[2]));
      at += 2;
    } else if (*at == '\\') {
      at++;
      *out = (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at);
    }
    if (!*out) TEXT_FAIL(p, at, "a name cannot hold a zero byte");
  }
  return (text_span){plain, out};
}

uint64_t text_unsigned(text_parser *p) {
  if (!text_is_digit(text_peek(p))) text_expected(p, "an integer");
  const char *start = p->at;
  int radix = 10;
  if (p->end - start > 2 && start[0] == '0' && start[1] == 'x' && text_hex_digit(start[2]) >= 0) {
    radix = 16;
    p->at += 2;
  }
  uint64_t value = 0;
  for (int digit; p->at < p->end && (digit = text_hex_digit(*p->at)) >= 0 && digit < radix; p->at++)
    if (__builtin_mul_overflow(value, radix, &value) ||
        __builtin_add_overflow(value, digit, &value))
      TEXT_FAIL(p, start, "this integer does not fit in 64 bits");
  return value;
}

int64_t text_integer(text_parser *p) {
  const char *start = text_here(p);
  bool negative = text_accept(p, '-');
  uint64_t magnitude = text_unsigned(p);
  if (magnitude > (uint64_t)INT64_MAX + negative)
    TEXT_FAIL(p, start, "this integer does not fit in 64 bits");
  return (int64_t)(negative ? -magnitude : magnitude);
}

/* Only brackets of the opener's kind are counted: a fault among the others is met when they are
 * read. */
void text_skip_group(text_parser *p) {
  const char *start = text_here(p);
  char opener = *start, closer = (char)(opener == '(' ? ')' : opener + 2);
  bool stops[256] = {['"'] = true, ['/'] = true};
  stops[(unsigned char)opener] = stops[(unsigned char)closer] = true;
  for (size_t depth = 0;;) {
    const char *at = p->at;
    while (at < p->end && !stops[(unsigned char)*at]) at++;
    p->at = at;
    if (at == p->end) break;
    if (*at == '"') {
      text_string(p);
    } else if (at_comment(p)) {
      skip_line(p);
    } else {
      p->at++;
      depth += *at == opener;
      if (*at == closer && !(closer == '>' && at[-1] == '-') && --depth == 0) return;
    }
  }
  int32_t line = text_loc(p, start).line;
  TEXT_FAIL(p, p->end,
            "the text ends before the '%c' on line %d is closed\n"
            "  hint: the file may be truncated",
            opener, line);
}

void text_skip_location(text_parser *p) {
  if (!text_accept_word(p, "loc")) return;
  if (text_peek(p) != '(') text_expected(p, "'('");
  text_skip_group(p);
}

static bool has_name(const void *item, const void *key) {
  const text_span *a = item, *b = key;
  return text_size(*a) == text_size(*b) && memcmp(a->at, b->at, text_size(*a)) == 0;
}

void *text_find(const base_map *table, text_span name) {
  return base_map_find(table, base_hash_bytes(0, name.at, text_size(name)), has_name, &name);
}

void text_define(base_map *table, void *item) {
  const text_span *name = item;
  base_map_put(table, base_hash_bytes(0, name->at, text_size(*name)), has_name, name, item);
}
