/* The pieces that NumPy's and safetensors' headers are both made of. */
#include "io/format.h"

#include <string.h>

char io_peek(io_scanner *s) {
  while (s->at < s->end && *s->at && strchr(" \t\r\n", *s->at)) s->at++;
  return s->at < s->end ? *s->at : '\0';
}

bool io_accept(io_scanner *s, const char *word) {
  io_peek(s);
  size_t length = strlen(word);
  if ((size_t)(s->end - s->at) < length || memcmp(s->at, word, length) != 0) return false;
  s->at += length;
  return true;
}

_Noreturn void io_expected(const io_scanner *s, const char *what) {
  if (s->is_document) {
    int line = 1;
    for (const char *at = s->begin; at < s->at; at++) line += *at == '\n';
    base_throw(BASE_INVALID, (base_loc){s->archive->path, .line = line},
               "expected %s here\n  hint: the file must be JSON, as json.dump writes it", what);
  }
  io_refuse(s->archive, s->name, BASE_INVALID, "the header is malformed: expected %s at byte %td",
            what, s->at - s->begin);
}

void io_expect(io_scanner *s, const char *word) {
  if (!io_accept(s, word)) io_expected(s, base_arena_format(&s->archive->arena, "'%s'", word));
}

void io_expect_end(io_scanner *s) {
  io_peek(s);
  if (s->at != s->end) io_expected(s, "its end");
}

bool io_next_item(io_scanner *s, int index, const char *close) {
  if (index > 0 && !io_accept(s, ",")) {
    io_expect(s, close);
    return false;
  }
  return !io_accept(s, close);
}

static bool at_digit(const io_scanner *s) {
  return s->at < s->end && *s->at >= '0' && *s->at <= '9';
}

int64_t io_scan_size(io_scanner *s) {
  io_peek(s);
  if (!at_digit(s)) io_expected(s, "a size that is not negative");
  int64_t size = 0;
  for (; at_digit(s); s->at++)
    if (__builtin_mul_overflow(size, 10, &size) ||
        __builtin_add_overflow(size, *s->at - '0', &size))
      io_refuse(s->archive, s->name, BASE_INVALID, "a size in the header is too large for 64 bits");
  return size;
}

void io_scan_shape(io_scanner *s, const char *open, const char *close, base_tensor *tensor) {
  int64_t shape[BASE_MAX_RANK];
  io_expect(s, open);
  for (tensor->rank = 0; io_next_item(s, tensor->rank, close); tensor->rank++) {
    if (tensor->rank == BASE_MAX_RANK)
      io_refuse(s->archive, s->name, BASE_UNSUPPORTED, "the rank is over the limit of %d",
                BASE_MAX_RANK);
    shape[tensor->rank] = io_scan_size(s);
    io_accept(s, "L"); /* Python 2 marked its long integers */
  }
  tensor->shape = base_arena_copy(&s->archive->arena, shape, tensor->rank, sizeof *shape);
}
