/* NumPy's .npy format: a magic string, a version, a Python dictionary, and the elements. */
#include "io/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAGIC_BYTES = 6, LONGEST_HEADER = 1 << 20, HEADER_ALIGN = 64, LONGEST_WORD = 32 };

const char io_npy_magic[] = "\x93NUMPY";

const char *const io_npy_codes[BASE_DTYPE_COUNT] = {
    [BASE_BOOL] = "b1", [BASE_I8] = "i1",  [BASE_I16] = "i2", [BASE_I32] = "i4",  [BASE_I64] = "i8",
    [BASE_U8] = "u1",   [BASE_U16] = "u2", [BASE_U32] = "u4", [BASE_U64] = "u8",  [BASE_F16] = "f2",
    [BASE_F32] = "f4",  [BASE_F64] = "f8", [BASE_C64] = "c8", [BASE_C128] = "c16"};

static void scan_word(io_scanner *s, char word[LONGEST_WORD]) {
  char quote = io_peek(s);
  if (quote != '\'' && quote != '"') io_expected(s, "a string");
  int length = 0;
  for (s->at++; s->at < s->end && *s->at != quote; s->at++) {
    if (length == LONGEST_WORD - 1 || *s->at < ' ') io_expected(s, "the end of the string");
    word[length++] = *s->at;
  }
  word[length] = '\0';
  io_expect(s, (char[]){quote, '\0'});
}

static _Noreturn void refuse_type(const io_scanner *s, const char *descr, const char *code) {
  if (code[0] == 'O')
    io_refuse(s->archive, s->name, BASE_UNSUPPORTED,
              "it holds pickled Python objects (dtype '%s')\n"
              "  hint: save each array on its own, with a numeric dtype",
              descr);
  if (code[0] == 'U' || code[0] == 'S')
    io_refuse(s->archive, s->name, BASE_UNSUPPORTED,
              "it holds strings (dtype '%s')\n  hint: encode them as integers", descr);
  io_refuse(s->archive, s->name, BASE_UNSUPPORTED, "the dtype '%s' is not supported\n  hint: %s",
            descr,
            code[0] == 'V' || strcmp(code, "f1") == 0
                ? "NumPy's files lose the type of bf16 and f8 arrays; save them as .safetensors"
                : "use bool, an integer, float16 to float64, complex64 or complex128");
}

/* Returns the length, if the type is a string of bytes. */
static int64_t scan_descr(io_scanner *s, io_entry *entry) {
  if (io_peek(s) == '[')
    io_refuse(s->archive, s->name, BASE_UNSUPPORTED,
              "a structured dtype is not supported\n  hint: save each field as an array");
  char descr[LONGEST_WORD];
  scan_word(s, descr);
  const char *code = descr[0] && strchr("<>|=", descr[0]) ? descr + 1 : descr;
  entry->big_endian = descr[0] == '>';
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++)
    if (io_npy_codes[dtype] && strcmp(code, io_npy_codes[dtype]) == 0) {
      entry->array.tensor.dtype = dtype;
      return 0;
    }
  const int64_t length = code[0] == 'S' ? strtol(code + 1, NULL, 10) : 0;
  if (length < 1) refuse_type(s, descr, code);
  return length;
}

static void scan_dictionary(io_scanner *s, io_entry *entry) {
  bool has_descr = false, has_order = false;
  int64_t length = 0;
  io_expect(s, "{");
  for (int i = 0; io_next_item(s, i, "}"); i++) {
    char key[LONGEST_WORD];
    scan_word(s, key);
    io_expect(s, ":");
    if (strcmp(key, "descr") == 0) {
      length = scan_descr(s, entry);
      has_descr = true;
    } else if (strcmp(key, "fortran_order") == 0) {
      entry->column_major = io_accept(s, "True");
      if (!entry->column_major) io_expect(s, "False");
      has_order = true;
    } else if (strcmp(key, "shape") == 0) {
      io_scan_shape(s, "(", ")", &entry->array.tensor);
    } else {
      io_refuse(s->archive, s->name, BASE_INVALID, "the header has an unknown key, '%s'", key);
    }
  }
  if (!has_descr || !has_order || !entry->array.tensor.shape)
    io_expected(s, "the keys 'descr', 'fortran_order' and 'shape'");
  io_expect_end(s);
  if (!length) return;
  if (entry->array.tensor.rank)
    refuse_type(s, base_arena_format(&s->archive->arena, "|S%" PRId64, length), "S");
  entry->array.is_string = true;
  entry->array.tensor = (base_tensor){
      .dtype = BASE_U8, 1, base_arena_copy(&s->archive->arena, &length, 1, sizeof length)};
}

static void read_header(io_archive *archive, io_entry *entry) {
  const char *name = entry->array.name;
  base_arena *temp = base_temp_open();
  io_stream *stream = io_stream_open(temp, archive, name, &entry->span);
  unsigned char start[MAGIC_BYTES + 2];
  io_stream_read(stream, start, sizeof start);
  if (memcmp(start, io_npy_magic, MAGIC_BYTES) != 0)
    io_refuse(archive, name, BASE_INVALID, "not in NumPy's format: its magic number is wrong");
  int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
  if (major < 1 || major > 3 || minor != 0)
    io_refuse(archive, name, BASE_UNSUPPORTED, "version %d.%d of the .npy format is not supported",
              major, minor);
  uint32_t length = 0;
  size_t length_bytes = major == 1 ? 2 : 4;
  io_stream_read(stream, &length, length_bytes);
  if (length > LONGEST_HEADER)
    io_refuse(archive, name, BASE_INVALID,
              "the header's %" PRIu32 " bytes are over the limit of %d", length, LONGEST_HEADER);
  char *text = base_arena_alloc(temp, length, 1);
  io_stream_read(stream, text, length);
  scan_dictionary(&(io_scanner){archive, name, text, text, .end = text + length}, entry);
  entry->header_bytes = sizeof start + length_bytes + length;
  base_temp_close(temp);
}

void io_list_npy(io_archive *archive, const char *name, const io_span *span) {
  io_entry entry = {.array.name = name, .span = *span};
  read_header(archive, &entry);
  int64_t needed = io_tensor_bytes(&entry.array.tensor);
  uint64_t held = span->size - entry.header_bytes;
  if (needed < 0) io_refuse(archive, name, BASE_INVALID, "the shape is too large");
  if (held != (uint64_t)needed)
    io_refuse(archive, name, BASE_INVALID,
              "%s: the shape needs %" PRId64 " bytes of data, and there are %" PRIu64,
              held < (uint64_t)needed ? "truncated" : "trailing bytes", needed, held);
  io_add(archive, &entry);
}

base_text io_npy_header(base_arena *arena, const io_array *array) {
  const base_tensor *tensor = &array->tensor;
  const int rank = array->is_string ? 0 : tensor->rank;
  const char *code = array->is_string ? base_arena_format(arena, "S%" PRId64, tensor->shape[0])
                                      : io_npy_codes[tensor->dtype];
  base_text text = {.arena = arena};
  base_text_put(&text, io_npy_magic);
  base_text_append(&text, "\1\0\0\0", 4); /* version 1.0, and room for the length */
  size_t start = text.len;
  base_text_format(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   base_dtype_bytes(tensor->dtype) == 1 ? '|' : '<', code);
  for (int axis = 0; axis < rank; axis++)
    base_text_format(&text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
  base_text_put(&text, rank == 1 ? ",), }" : "), }");
  int padding = (int)(base_round_up(text.len + 1, HEADER_ALIGN) - text.len - 1);
  base_text_format(&text, "%*s\n", padding, "");
  uint16_t length = (uint16_t)(text.len - start);
  memcpy(text.at + start - sizeof length, &length, sizeof length);
  return text;
}
