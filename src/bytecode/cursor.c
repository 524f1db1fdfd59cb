/* Reading numbers, blobs and sections, with every bound checked. */
#include "bytecode/reader.h"

base_loc bytecode_byte_loc(const bytecode_file *file, const uint8_t *at) {
  return (base_loc){.file = base_arena_format(file->lasting, "%s (byte %td)",
                                              file->name ? file->name : "", at - file->bytes.at)};
}

void bytecode_damaged(const bytecode_file *file, const uint8_t *at, const char *cause) {
  base_throw(BASE_INVALID, bytecode_byte_loc(file, at),
             "the program is truncated or damaged: %s\n"
             "  hint: export it again, and write and copy it as binary; to rg_parse, give its size "
             "with RG_BYTE_COUNT",
             cause);
}

bytecode_span bytecode_take(const bytecode_reader *r, bytecode_span *in, uint64_t count) {
  if (count > bytecode_size(*in)) bytecode_damaged(r->file, in->at, "a part of it ends too soon");
  in->at += count;
  return (bytecode_span){in->at - count, in->at};
}

uint8_t bytecode_byte(const bytecode_reader *r, bytecode_span *in) {
  return *bytecode_take(r, in, 1).at;
}

uint64_t bytecode_little_endian(const uint8_t *at, int bytes) {
  uint64_t number = 0;
  while (bytes--) number = number << 8 | at[bytes];
  return number;
}

/* The first byte ends in a zero bit for each byte that follows it. */
uint64_t bytecode_number(const bytecode_reader *r, bytecode_span *in) {
  const uint8_t first = bytecode_byte(r, in);
  const int more = __builtin_ctz(first | 0x100u);
  const uint64_t rest = bytecode_little_endian(bytecode_take(r, in, more).at, more);
  return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

int64_t bytecode_signed(const bytecode_reader *r, bytecode_span *in) {
  const uint64_t zigzag = bytecode_number(r, in);
  return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

uint64_t bytecode_flagged(const bytecode_reader *r, bytecode_span *in, bool has_flag, bool *flag) {
  const uint64_t number = bytecode_number(r, in);
  if (has_flag) *flag = number & 1;
  return number >> has_flag;
}

int bytecode_check_index(const bytecode_reader *r, const bytecode_span *in, uint64_t index,
                         int count) {
  if (index >= (uint64_t)count) bytecode_damaged(r->file, in->at, "an index is out of range");
  return (int)index;
}

int bytecode_index(const bytecode_reader *r, bytecode_span *in, int count) {
  return bytecode_check_index(r, in, bytecode_number(r, in), count);
}

int bytecode_count(const bytecode_reader *r, bytecode_span *in) {
  const uint64_t count = bytecode_number(r, in);
  if (count > bytecode_size(*in) || count > INT32_MAX / 2)
    bytecode_damaged(r->file, in->at, "a list is longer than the part that holds it");
  return (int)count;
}

bytecode_span bytecode_blob(const bytecode_reader *r, bytecode_span *in) {
  return bytecode_take(r, in, bytecode_number(r, in));
}

bytecode_span bytecode_string(const bytecode_reader *r, bytecode_span *in) {
  return r->strings.at[bytecode_index(r, in, r->strings.len)];
}

bytecode_span bytecode_aligned(const bytecode_reader *r, bytecode_span *in, uint64_t size,
                               uint64_t alignment) {
  bytecode_take(r, in, (uint64_t)(r->begin - in->at) & (alignment - 1));
  return bytecode_take(r, in, size);
}

bytecode_span bytecode_section(const bytecode_reader *r, bytecode_span *in, int *id) {
  enum { IS_ALIGNED = 0x80 };
  const uint8_t first = bytecode_byte(r, in);
  const uint64_t size = bytecode_number(r, in);
  *id = first & ~IS_ALIGNED;
  return bytecode_aligned(r, in, size, first & IS_ALIGNED ? bytecode_number(r, in) : 1);
}
