/* The header of a module, and the tables that its ops index. An entry is only found here, and is
 * decoded when an op needs it. */
#include "bytecode/reader.h"

enum {
  STRINGS,
  DIALECTS,
  ENTRIES,
  ENTRY_SIZES,
  OPS,
  RESOURCES,
  RESOURCE_SIZES,
  DIALECT_VERSIONS,
  PROPERTIES,
  SECTION_COUNT
};

static const char magic[4] = {'M', 'L', '\xEF', 'R'};

bool bytecode_is_module(bytecode_span bytes) {
  return bytecode_size(bytes) >= sizeof magic && memcmp(bytes.at, magic, sizeof magic) == 0;
}

/* The sizes come first, from the last string's to the first's. Each counts a terminator. */
static void read_strings(bytecode_reader *r, bytecode_span in) {
  r->strings.len = bytecode_count(r, &in);
  r->strings.at = BASE_NEW(r->arena, bytecode_span, r->strings.len);
  for (int i = r->strings.len - 1; i >= 0; i--) {
    const uint64_t size = bytecode_number(r, &in);
    if (size == 0 || size > bytecode_size(in) || in.end[-1])
      bytecode_damaged(r->file, in.at, "a string has no end");
    r->strings.at[i] = (bytecode_span){in.end - size, in.end - 1};
    in.end -= size;
  }
}

static const char *flagged_name(bytecode_reader *r, bytecode_span *in, uint64_t since, bool *flag) {
  enum { LONGEST = 256 };
  const uint64_t index = bytecode_flagged(r, in, r->version >= since, flag);
  const bytecode_span name = r->strings.at[bytecode_check_index(r, in, index, r->strings.len)];
  if (bytecode_size(name) > LONGEST) bytecode_damaged(r->file, in->at, "a name is too long");
  return (const char *)name.at;
}

static const char *read_dialect(const bytecode_reader *r, bytecode_span *in) {
  return r->dialects.at[bytecode_index(r, in, r->dialects.len)];
}

static void read_dialects(bytecode_reader *r, bytecode_span in) {
  for (int left = bytecode_count(r, &in); left > 0; left--) {
    bool has_version = false;
    BASE_PUSH(r->arena, &r->dialects,
              flagged_name(r, &in, BYTECODE_DIALECT_VERSIONS, &has_version));
    if (has_version) bytecode_section(r, &in, &(int){0});
  }
  if (r->version >= BYTECODE_OPTIONAL_LOCATIONS) bytecode_number(r, &in); /* how many ops follow */
  while (in.at < in.end) {
    bytecode_op_name op = {.dialect = read_dialect(r, &in)};
    for (int left = bytecode_count(r, &in); left > 0; left--) {
      op.name = flagged_name(r, &in, BYTECODE_PROPERTIES, &op.is_registered);
      BASE_PUSH(r->arena, &r->op_names, op);
    }
  }
}

static void read_entries(bytecode_reader *r, bytecode_span sizes, bytecode_span data) {
  r->attr_count = bytecode_count(r, &sizes);
  const int type_count = bytecode_count(r, &sizes);
  while (r->entries.len < r->attr_count + type_count) {
    bytecode_entry entry = {.dialect = read_dialect(r, &sizes)};
    for (int left = bytecode_count(r, &sizes); left > 0; left--) {
      entry.bytes = bytecode_take(r, &data, bytecode_flagged(r, &sizes, true, &entry.is_encoded));
      BASE_PUSH(r->arena, &r->entries, entry);
    }
  }
}

/* The groups that other tools left come first. An attribute indexes only those of the dialects. A
 * resource whose data were elided has no start. */
static void read_resources(bytecode_reader *r, bytecode_span sizes, bytecode_span data) {
  enum { BLOB };
  for (int foreign = bytecode_count(r, &sizes); sizes.at<sizes.end; foreign -= foreign> 0) {
    bytecode_number(r, &sizes); /* the group's owner */
    for (int left = bytecode_count(r, &sizes); left > 0; left--) {
      bytecode_number(r, &sizes); /* the resource's name */
      bytecode_span whole = bytecode_take(r, &data, bytecode_number(r, &sizes)), blob = {0};
      if (bytecode_byte(r, &sizes) == BLOB && whole.at < whole.end) {
        const uint64_t alignment = bytecode_number(r, &whole);
        blob = bytecode_aligned(r, &whole, bytecode_number(r, &whole), alignment);
      }
      if (!foreign) BASE_PUSH(r->arena, &r->resources, blob);
    }
  }
}

static void read_properties(bytecode_reader *r, bytecode_span in) {
  for (int left = bytecode_count(r, &in); left > 0; left--)
    BASE_PUSH(r->arena, &r->properties, bytecode_blob(r, &in));
}

bytecode_span bytecode_read_tables(bytecode_reader *r, bytecode_span module) {
  if (!bytecode_is_module(module)) bytecode_damaged(r->file, module.at, "this is no MLIR bytecode");
  module.at += sizeof magic;
  r->version = bytecode_number(r, &module);
  if (r->version > BYTECODE_NEWEST)
    BYTECODE_REFUSE(r->file, r->begin,
                    "this is version %llu of MLIR bytecode, and the newest that is read is "
                    "%d" BYTECODE_HINT_NEWER,
                    (unsigned long long)r->version, BYTECODE_NEWEST);
  while (bytecode_byte(r, &module)) continue; /* the name of the tool that wrote it */

  bytecode_span sections[SECTION_COUNT] = {0};
  while (module.at < module.end) {
    int id;
    const bytecode_span section = bytecode_section(r, &module, &id);
    sections[bytecode_check_index(r, &section, id, SECTION_COUNT)] = section;
  }
  for (int id = 0; id < SECTION_COUNT; id++) {
    if (sections[id].at) continue;
    if (id <= OPS) bytecode_damaged(r->file, module.end, "a section is missing");
    sections[id] = module;
  }
  read_strings(r, sections[STRINGS]);
  read_dialects(r, sections[DIALECTS]);
  read_entries(r, sections[ENTRY_SIZES], sections[ENTRIES]);
  if (bytecode_size(sections[RESOURCE_SIZES]))
    read_resources(r, sections[RESOURCE_SIZES], sections[RESOURCES]);
  if (bytecode_size(sections[PROPERTIES])) read_properties(r, sections[PROPERTIES]);
  return sections[OPS];
}
