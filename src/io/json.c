/* The pieces of JSON that safetensors headers, indexes of shards and maps of names are read with.
 * Each has one fixed form, so it is read directly, with no tree and no recursion. */
#include "io/format.h"

#include <stdlib.h>
#include <string.h>

enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_BITS = 10 };

static uint32_t scan_hex(io_scanner *s) {
  char digits[5] = {0};
  if (s->end - s->at >= 4) memcpy(digits, s->at, 4);
  if (strspn(digits, "0123456789abcdefABCDEF") != 4) io_expected(s, "four hexadecimal digits");
  s->at += 4;
  return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads what follows "\u", and writes it as UTF-8. Returns the end of what it wrote. */
static char *scan_code_point(io_scanner *s, char *out) {
  uint32_t code = scan_hex(s);
  if (code >> SURROGATE_BITS == HIGH_SURROGATE >> SURROGATE_BITS) {
    io_expect(s, "\\u");
    uint32_t low = scan_hex(s) - LOW_SURROGATE;
    if (low >> SURROGATE_BITS) io_expected(s, "a low surrogate");
    code = 0x10000 + ((code - HIGH_SURROGATE) << SURROGATE_BITS) + low;
  }
  int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
  *out++ = (char)(leads[trailing] | code >> (6 * trailing));
  while (trailing--) *out++ = (char)(0x80 | (code >> (6 * trailing) & 0x3F));
  return out;
}

static char *scan_escape(io_scanner *s, char *out) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  char letter = *s->at++;
  if (letter == 'u') return scan_code_point(s, out);
  const char *found = letter ? strchr(letters, letter) : NULL;
  if (!found) io_expected(s, "an escape");
  *out = meanings[found - letters];
  return out + 1;
}

const char *io_json_string(io_scanner *s) {
  io_expect(s, "\"");
  ptrdiff_t length = 0, room = s->end - s->at;
  while (length < room && s->at[length] != '"') length += s->at[length] == '\\' ? 2 : 1;
  if (length >= room) io_expected(s, "a string with an end");
  char *string = base_arena_alloc(&s->archive->arena, length + 1, 1), *out = string;
  for (const char *close = s->at + length; s->at < close;) {
    char c = *s->at++;
    if (c == '\\')
      out = scan_escape(s, out);
    else
      *out++ = c;
  }
  s->at++;
  return string;
}

const char *io_json_key(io_scanner *s) {
  const char *key = io_json_string(s);
  io_expect(s, ":");
  return key;
}

void io_json_skip(io_scanner *s) {
  int64_t depth = 0;
  do {
    const char next = io_peek(s);
    if (!next || (!depth && strchr(",:]}", next))) io_expected(s, "a value");
    if (next == '"') {
      io_json_string(s);
    } else if (strchr("[]{},:", next)) {
      depth += (next == '[' || next == '{') - (next == ']' || next == '}');
      s->at++;
    } else {
      while (s->at < s->end && !strchr("[]{},:\" \t\r\n", *s->at)) s->at++;
    }
  } while (depth);
}

io_scanner io_json_document(base_arena *arena, io_archive *archive) {
  const uint64_t size = archive->input->size;
  if (size > IO_LONGEST_JSON)
    io_refuse(archive, NULL, BASE_INVALID, "the file is over the limit of %d bytes for JSON",
              IO_LONGEST_JSON);
  const char *text = io_fetch(arena, archive, 0, size);
  io_scanner s = {archive, NULL, text, text, text + size, .is_document = true};
  io_accept(&s, "\xEF\xBB\xBF");
  return s;
}
