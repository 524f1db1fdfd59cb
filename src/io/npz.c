/* NumPy's .npz format: a zip archive of .npy files.
 *
 * Reading trusts the central directory, as Python's zipfile does. Writing stores each member
 * uncompressed with zip64 sizes, so small files take the same path as those over 4 GiB. */
#include "io/format.h"

#include <string.h>
#include <zlib.h>

enum {
  LOCAL_MAGIC = 0x04034B50,
  CENTRAL_MAGIC = 0x02014B50,
  END_MAGIC = 0x06054B50,
  END64_MAGIC = 0x06064B50,
  LOCATOR_MAGIC = 0x07064B50,
};
enum { STORED = 0, DEFLATED = 8 };
enum { ENCRYPTED = 1 << 0, UTF8_NAME = 1 << 11 };
enum { ZIP64_FIELD = 1, ZIP64_VERSION = 45, JANUARY_1980 = 0x21 };
enum { BEST_DEFLATE_RATIO = 1032 };

#pragma pack(push, 1)

typedef struct {
  uint16_t version, flags, method, time, date;
  uint32_t crc, stored_size, size;
  uint16_t name_bytes, extra_bytes;
} zip_member;

typedef struct {
  uint32_t magic;
  zip_member member;
} zip_local;

typedef struct {
  uint32_t magic;
  uint16_t made_by;
  zip_member member;
  uint16_t comment_bytes, disk, internal_attributes;
  uint32_t attributes, offset;
} zip_central;

typedef struct {
  uint16_t id, bytes;
} zip_field;

typedef struct {
  uint32_t magic;
  uint16_t disk, directory_disk, count_here, count;
  uint32_t directory_bytes, directory_at;
  uint16_t comment_bytes;
} zip_end;

typedef struct {
  uint32_t magic;
  uint64_t remaining_bytes;
  uint16_t made_by, version;
  uint32_t disk, directory_disk;
  uint64_t count_here, count, directory_bytes, directory_at;
} zip_end64;

typedef struct {
  uint32_t magic, disk;
  uint64_t end64_at;
  uint32_t disks;
} zip_locator;

#pragma pack(pop)

/* What a zip64 field holds, in its order. */
enum { SIZE, STORED_SIZE, OFFSET, WIDE_COUNT };

/* Reading */

static _Noreturn void refuse_zip(const io_archive *archive, const char *why) {
  io_refuse(archive, NULL, BASE_INVALID, "the zip archive is truncated or corrupt: %s", why);
}

static void require_within(const io_archive *archive, uint64_t offset, uint64_t count) {
  if (offset > archive->input->size || count > archive->input->size - offset)
    refuse_zip(archive, "a record lies past the end of the file");
}

static const void *bytes_at(base_arena *arena, const io_archive *archive, uint64_t offset,
                            uint64_t count) {
  require_within(archive, offset, count);
  return io_fetch(arena, archive, offset, count);
}

static const void *record_at(base_arena *arena, const io_archive *archive, uint64_t offset,
                             size_t size, uint32_t magic) {
  const void *record = bytes_at(arena, archive, offset, size);
  if (memcmp(record, &magic, sizeof magic) != 0) refuse_zip(archive, "a record's signature is bad");
  return record;
}

/* The end record lies before a comment of unknown length, and after the locator if there is one. */
static zip_end64 find_directory(base_arena *arena, const io_archive *archive) {
  const uint64_t size = archive->input->size;
  const int64_t tail_bytes = base_min(size, sizeof(zip_locator) + sizeof(zip_end) + UINT16_MAX);
  const char *tail = bytes_at(arena, archive, size - tail_bytes, tail_bytes);
  int64_t last = tail_bytes - (int64_t)sizeof(zip_end);
  for (int64_t at = last; at >= 0 && last - at <= UINT16_MAX; at--) {
    const zip_end *end = (const zip_end *)(tail + at);
    if (end->magic != END_MAGIC || end->comment_bytes > last - at) continue;
    if (at >= (int64_t)sizeof(zip_locator)) {
      const zip_locator *locator = (const zip_locator *)end - 1;
      if (locator->magic == LOCATOR_MAGIC)
        return *(const zip_end64 *)record_at(arena, archive, locator->end64_at, sizeof(zip_end64),
                                             END64_MAGIC);
    }
    return (zip_end64){.count = end->count,
                       .directory_bytes = end->directory_bytes,
                       .directory_at = end->directory_at};
  }
  refuse_zip(archive, "its directory is missing");
}

/* A number that is all ones has its true value in the zip64 field. */
static void widen(const io_archive *archive, const char *extra, size_t extra_bytes,
                  uint64_t wide[WIDE_COUNT]) {
  for (size_t at = 0; at + sizeof(zip_field) <= extra_bytes;) {
    const zip_field *field = (const zip_field *)(extra + at);
    size_t next = at + sizeof *field;
    at = next + field->bytes;
    if (at > extra_bytes) refuse_zip(archive, "an extra field is too long");
    for (int i = 0; i < WIDE_COUNT && field->id == ZIP64_FIELD; i++) {
      if (wide[i] != UINT32_MAX) continue;
      if (next + sizeof *wide > at) refuse_zip(archive, "a zip64 field is too short");
      memcpy(&wide[i], extra + next, sizeof *wide);
      next += sizeof *wide;
    }
  }
}

static io_span find_span(base_arena *arena, const io_archive *archive, const char *name,
                         const zip_central *central) {
  zip_member member = central->member;
  if (member.flags & ENCRYPTED) io_refuse(archive, name, BASE_UNSUPPORTED, "it is encrypted");
  if (member.method != STORED && member.method != DEFLATED)
    io_refuse(archive, name, BASE_UNSUPPORTED,
              "compression method %d is not supported\n"
              "  hint: save it with numpy.savez or numpy.savez_compressed",
              member.method);
  const char *file_name = (const char *)(central + 1);
  uint64_t wide[WIDE_COUNT] = {member.size, member.stored_size, central->offset};
  widen(archive, file_name + member.name_bytes, member.extra_bytes, wide);

  const zip_local *local = record_at(arena, archive, wide[OFFSET], sizeof *local, LOCAL_MAGIC);
  uint64_t at = wide[OFFSET] + sizeof *local;
  if (local->member.name_bytes != member.name_bytes ||
      memcmp(bytes_at(arena, archive, at, member.name_bytes), file_name, member.name_bytes) != 0)
    refuse_zip(archive, "a member's name differs from the directory's");
  at += member.name_bytes + local->member.extra_bytes;
  require_within(archive, at, wide[STORED_SIZE]);
  bool deflated = member.method == DEFLATED;
  if (deflated ? wide[SIZE] / BEST_DEFLATE_RATIO > wide[STORED_SIZE]
               : wide[SIZE] != wide[STORED_SIZE])
    refuse_zip(archive, "a member's sizes disagree");
  return (io_span){at, wide[STORED_SIZE], wide[SIZE], deflated, true, member.crc};
}

typedef struct {
  base_arena *temp;
  io_archive *archive;
  const zip_central *central;
  const char *name;
} member_job;

static void list_array(void *context) {
  const member_job *job = context;
  io_span span = find_span(job->temp, job->archive, job->name, job->central);
  io_list_npy(job->archive, job->name, &span);
}

/* A member that holds no array of ours is listed with that flaw. Damage fails the whole archive. */
static void list_member(base_arena *temp, io_archive *archive, const zip_central *central) {
  char *name = base_arena_format(&archive->arena, "%.*s", central->member.name_bytes,
                                 (const char *)(central + 1));
  if (io_has_suffix(name, "/")) return;
  if (io_has_suffix(name, "/data.pkl"))
    io_refuse(archive, NULL, BASE_UNSUPPORTED,
              "this is a PyTorch checkpoint, which holds pickled objects\n"
              "  hint: convert it with safetensors.torch.save_file(torch.load(FILE), "
              "\"model.safetensors\")");
  const bool is_npy = io_has_suffix(name, ".npy");
  if (is_npy) *strrchr(name, '.') = '\0';
  base_error error = {0};
  if (base_protect(&error, list_array, &(member_job){temp, archive, central, name})) return;
  if (error.status != BASE_UNSUPPORTED && (is_npy || error.status != BASE_INVALID))
    base_rethrow(&error);
  const char *flaw = io_take_cause(&archive->arena, &error);
  io_add(archive, &(io_entry){.array = {name, {.dtype = BASE_U8}, .flaw = flaw}});
}

void io_list_npz(io_archive *archive) {
  base_arena *temp = base_temp_open();
  zip_end64 directory = find_directory(temp, archive);
  uint64_t at = directory.directory_at;
  for (uint64_t i = 0; i < directory.count; i++) {
    const zip_central *central = record_at(temp, archive, at, sizeof *central, CENTRAL_MAGIC);
    size_t bytes = sizeof *central + central->member.name_bytes + central->member.extra_bytes +
                   central->comment_bytes;
    list_member(temp, archive, bytes_at(temp, archive, at, bytes));
    at += bytes;
  }
  if (at - directory.directory_at != directory.directory_bytes)
    refuse_zip(archive, "its directory has the wrong size");
  base_temp_close(temp);
}

/* Writing */

static void append_record(base_text *text, const void *record, size_t size, const char *name,
                          const uint64_t *wide, int wide_count) {
  zip_field field = {ZIP64_FIELD, wide_count * sizeof *wide};
  base_text_append(text, record, size);
  base_text_put(text, name);
  base_text_append(text, (const char *)&field, sizeof field);
  base_text_append(text, (const char *)wide, field.bytes);
}

static void add_to_checksum(void *crc, const void *bytes, size_t count) {
  *(uLong *)crc = crc32_z(*(uLong *)crc, bytes, count);
}

static void write_member(io_output *out, base_text *directory, const io_array *array) {
  base_arena *temp = base_temp_open();
  const char *name = base_arena_format(temp, "%s.npy", array->name);
  base_text header = io_npy_header(temp, array), start = {.arena = temp};
  size_t bytes = io_tensor_bytes(&array->tensor);
  uLong crc = crc32_z(0, (const Bytef *)header.at, header.len);
  io_pour(array, add_to_checksum, &crc);
  uint64_t wide[WIDE_COUNT] = {header.len + bytes, header.len + bytes, io_output_size(out)};
  zip_member member = {.version = ZIP64_VERSION,
                       .flags = UTF8_NAME,
                       .date = JANUARY_1980,
                       .crc = (uint32_t)crc,
                       .stored_size = UINT32_MAX,
                       .size = UINT32_MAX,
                       .name_bytes = (uint16_t)strlen(name),
                       .extra_bytes = sizeof(zip_field) + OFFSET * sizeof *wide};
  append_record(&start, &(zip_local){LOCAL_MAGIC, member}, sizeof(zip_local), name, wide, OFFSET);
  io_output_write(out, start.at, start.len);
  io_output_write(out, header.at, header.len);
  io_write_elements(out, array);

  member.extra_bytes = sizeof(zip_field) + sizeof wide;
  zip_central central = {CENTRAL_MAGIC, ZIP64_VERSION, member, .offset = UINT32_MAX};
  append_record(directory, &central, sizeof central, name, wide, WIDE_COUNT);
  base_temp_close(temp);
}

void io_write_npz(io_output *out, base_arena *arena, int count, const io_array *arrays) {
  base_text directory = {.arena = arena};
  for (int i = 0; i < count; i++) write_member(out, &directory, &arrays[i]);
  uint64_t directory_at = io_output_size(out);
  io_output_write(out, directory.at, directory.len);
  /* NumPy knows an empty archive by its first bytes, which must be the short end record's. */
  if (count > 0) {
    zip_end64 end64 = {.magic = END64_MAGIC,
                       .remaining_bytes = sizeof end64 - offsetof(zip_end64, made_by),
                       .made_by = ZIP64_VERSION,
                       .version = ZIP64_VERSION,
                       .count_here = count,
                       .count = count,
                       .directory_bytes = directory.len,
                       .directory_at = directory_at};
    zip_locator locator = {LOCATOR_MAGIC, .end64_at = io_output_size(out), .disks = 1};
    io_output_write(out, &end64, sizeof end64);
    io_output_write(out, &locator, sizeof locator);
  }
  zip_end end = {.magic = END_MAGIC,
                 .count_here = (uint16_t)base_min(count, UINT16_MAX),
                 .count = (uint16_t)base_min(count, UINT16_MAX),
                 .directory_bytes = (uint32_t)base_min(directory.len, UINT32_MAX),
                 .directory_at = (uint32_t)base_min(directory_at, UINT32_MAX)};
  io_output_write(out, &end, sizeof end);
}
