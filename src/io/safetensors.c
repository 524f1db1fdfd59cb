/* The safetensors format: the length of a JSON header, the header, and all elements back to back.
 */
#include "io/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const io_safetensors_names[BASE_DTYPE_COUNT] = {
    [BASE_BOOL] = "BOOL",         [BASE_I8] = "I8",
    [BASE_I16] = "I16",           [BASE_I32] = "I32",
    [BASE_I64] = "I64",           [BASE_U8] = "U8",
    [BASE_U16] = "U16",           [BASE_U32] = "U32",
    [BASE_U64] = "U64",           [BASE_F4E2M1FN] = "F4",
    [BASE_F8E4M3FN] = "F8_E4M3",  [BASE_F8E4M3FNUZ] = "F8_E4M3FNUZ",
    [BASE_F8E5M2] = "F8_E5M2",    [BASE_F8E5M2FNUZ] = "F8_E5M2FNUZ",
    [BASE_F8E8M0FNU] = "F8_E8M0", [BASE_BF16] = "BF16",
    [BASE_F16] = "F16",           [BASE_F32] = "F32",
    [BASE_F64] = "F64",           [BASE_C64] = "C64",
};

/* Negative if the elements overflow, or fill no whole number of bytes. */
static int64_t stored_bytes(const base_tensor *tensor) {
  int64_t bytes = io_tensor_bytes(tensor);
  if (base_dtypes[tensor->dtype].bits != 4) return bytes;
  return bytes % 2 ? -1 : bytes / 2;
}

/* Reading */

/* A type that we lack is the array's flaw, and it is then counted in bytes. */
static base_dtype scan_dtype(io_scanner *s, io_array *array) {
  const char *name = io_json_string(s);
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++)
    if (io_safetensors_names[dtype] && strcmp(name, io_safetensors_names[dtype]) == 0) return dtype;
  array->flaw = base_arena_format(&s->archive->arena,
                                  "array '%.200s': the dtype '%.32s' is not supported\n"
                                  "  hint: save it with a wider type",
                                  s->name, name);
  return BASE_U8;
}

/* The elements start where the header ends. */
static uint64_t first_element(const io_scanner *s) {
  return sizeof(uint64_t) + (s->end - s->begin);
}

static io_span scan_offsets(io_scanner *s) {
  io_expect(s, "[");
  int64_t begin = io_scan_size(s);
  io_expect(s, ",");
  int64_t end = io_scan_size(s);
  io_expect(s, "]");
  int64_t held = (int64_t)(s->archive->input->size - first_element(s));
  if (begin > end) io_refuse(s->archive, s->name, BASE_INVALID, "its offsets are out of order");
  if (end > held)
    io_refuse(s->archive, s->name, BASE_INVALID,
              "truncated: its data ends at offset %" PRId64 ", and the file's at %" PRId64, end,
              held);
  return (io_span){first_element(s) + begin, end - begin, .size = end - begin};
}

static void scan_tensor(io_scanner *s) {
  io_entry entry = {.array = {s->name, .tensor.dtype = BASE_DTYPE_COUNT}};
  base_tensor *tensor = &entry.array.tensor;
  io_expect(s, "{");
  for (int i = 0; io_next_item(s, i, "}"); i++) {
    const char *key = io_json_key(s);
    if (strcmp(key, "dtype") == 0)
      tensor->dtype = scan_dtype(s, &entry.array);
    else if (strcmp(key, "shape") == 0)
      io_scan_shape(s, "[", "]", tensor);
    else if (strcmp(key, "data_offsets") == 0)
      entry.span = scan_offsets(s);
    else
      io_json_skip(s);
  }
  if (tensor->dtype == BASE_DTYPE_COUNT || !tensor->shape || !entry.span.offset)
    io_expected(s, "the keys 'dtype', 'shape' and 'data_offsets'");
  if (entry.array.flaw) tensor->rank = 0;
  if (!entry.array.flaw && stored_bytes(tensor) != (int64_t)entry.span.size)
    io_refuse(s->archive, s->name, BASE_INVALID,
              "its shape and dtype do not fit the %" PRIu64 " bytes between its offsets",
              entry.span.size);
  io_add(s->archive, &entry);
}

static int compare_spans(const void *left, const void *right) {
  const io_span *a = &(*(io_entry *const *)left)->span, *b = &(*(io_entry *const *)right)->span;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  return (a->size > b->size) - (a->size < b->size);
}

/* With no checksum, that the arrays tile the file is the one sign of its health. */
static void check_tiling(io_archive *archive, uint64_t next) {
  int count = archive->entries.len;
  io_entry **sorted = base_arena_copy(&archive->arena, archive->entries.at, count, sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, compare_spans);
  for (int i = 0; i < count; i++) {
    if (sorted[i]->span.offset != next)
      io_refuse(archive, sorted[i]->array.name, BASE_INVALID, "its offsets %s",
                sorted[i]->span.offset < next ? "overlap another array's"
                                              : "leave a gap before it");
    next += sorted[i]->span.size;
  }
  if (next != archive->input->size)
    io_refuse(archive, NULL, BASE_INVALID, "trailing bytes follow the last array");
}

void io_list_safetensors(io_archive *archive) {
  uint64_t length;
  io_input_read(archive->input, 0, &length, sizeof length);
  if (length > archive->input->size - sizeof length)
    io_refuse(archive, NULL, BASE_INVALID,
              "truncated: the header needs %" PRIu64 " bytes, and the file has %" PRIu64, length,
              archive->input->size);
  if (length > IO_LONGEST_JSON)
    io_refuse(archive, NULL, BASE_INVALID,
              "the header's %" PRIu64 " bytes are over the limit of %d", length, IO_LONGEST_JSON);
  base_arena *temp = base_temp_open();
  const char *text = io_fetch(temp, archive, sizeof length, length);
  io_scanner s = {archive, NULL, text, text, .end = text + length};
  io_expect(&s, "{");
  for (int i = 0; io_next_item(&s, i, "}"); i++) {
    s.name = io_json_key(&s);
    if (strcmp(s.name, "__metadata__") == 0)
      io_json_skip(&s);
    else
      scan_tensor(&s);
    s.name = NULL;
  }
  io_expect_end(&s);
  check_tiling(archive, first_element(&s));
  base_temp_close(temp);
}

/* Writing */

static void describe(base_text *json, const io_array *array, int64_t offset) {
  base_text_put(json, "\"");
  for (const char *c = array->name; *c; c++)
    base_text_format(json, *c == '"' || *c == '\\' || (unsigned char)*c < ' ' ? "\\u%04x" : "%c",
                     *c);
  const base_tensor *tensor = &array->tensor;
  base_text_format(json, "\":{\"dtype\":\"%s\",\"shape\":[", io_safetensors_names[tensor->dtype]);
  for (int axis = 0; axis < tensor->rank; axis++)
    base_text_format(json, "%s%" PRId64, axis ? "," : "", tensor->shape[axis]);
  base_text_format(json, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", offset,
                   offset + stored_bytes(tensor));
}

typedef struct {
  io_output *out;
  unsigned char low;
  bool has_low;
} packer;

static void pack_nibbles(void *context, const void *bytes, size_t count) {
  packer *p = context;
  for (const unsigned char *nibble = bytes; count--; p->low = *nibble++, p->has_low = !p->has_low)
    if (p->has_low) io_output_write(p->out, &(unsigned char){p->low | *nibble << 4}, 1);
}

static void write_elements(io_output *out, const io_array *array) {
  if (base_dtypes[array->tensor.dtype].bits == 4)
    io_pour(array, pack_nibbles, &(packer){.out = out});
  else
    io_write_elements(out, array);
}

void io_write_safetensors(io_output *out, base_arena *arena, int count, const io_array *arrays) {
  /* The widest elements go first, so that every array is aligned in a mapping. */
  int64_t *offsets = BASE_NEW(arena, int64_t, count), next = 0;
  BASE_LIST(const io_array *) in_order = {0};
  for (int width = 8; width > 0; width /= 2)
    for (int i = 0; i < count; i++) {
      if (base_dtype_bytes(arrays[i].tensor.dtype) != width) continue;
      BASE_PUSH(arena, &in_order, &arrays[i]);
      offsets[i] = next;
      next += stored_bytes(&arrays[i].tensor);
    }

  base_text json = {.arena = arena};
  base_text_put(&json, "{");
  for (int i = 0; i < count; i++) {
    base_text_put(&json, i ? "," : "");
    describe(&json, &arrays[i], offsets[i]);
  }
  uint64_t length = base_round_up(sizeof length + json.len + 1, BASE_ALIGN) - sizeof length;
  base_text_format(&json, "%-*s", (int)(length - json.len), "}");
  io_output_write(out, &length, sizeof length);
  io_output_write(out, json.at, json.len);
  for (int i = 0; i < in_order.len; i++) write_elements(out, in_order.at[i]);
}
