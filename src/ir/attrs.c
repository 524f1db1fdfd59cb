/* The field table of each attribute struct, and hashing, comparing and copying through it. */
#include "ir/attrs.h"

#include <string.h>

#include "base/decimal.h"
#include "base/map.h"

typedef enum { PLAIN, DIMS, STRING, BLOB, SETTINGS, ACTIVITIES } field_kind;

typedef struct {
  field_kind kind;
  size_t offset, size;
} field;

struct ir_attrs_info {
  size_t size;
  const field *fields;
  int field_count;
};

/* clang-format off */
/* A field's kind follows from its type. Numbers, enumerators and addresses are plain bytes. */
#define KIND_OF(member) \
  _Generic(member, ir_dims: DIMS, const char *: STRING, base_blob *: BLOB, ir_settings: SETTINGS, \
           ir_activities: ACTIVITIES, default: PLAIN)
#define FIELD(type, name) \
  {KIND_OF(((type *)0)->name), offsetof(type, name), sizeof(__typeof__(((type *)0)->name))},
#define TABLE(name, FIELDS) \
  static const field name##_fields[] = {FIELDS(FIELD, ir_##name##_attrs)}; \
  const struct ir_attrs_info ir_##name##_attrs_info = { \
      sizeof(ir_##name##_attrs), name##_fields, BASE_COUNT(name##_fields)};

#define FIELDS_constant(F, T)   F(T, blob) F(T, splat) F(T, any_sign) F(T, is_blank)
#define FIELDS_axis(F, T)       F(T, axis)
#define FIELDS_axes(F, T)       F(T, axes)
#define FIELDS_precision(F, T)  F(T, exponent_bits) F(T, mantissa_bits)
#define FIELDS_compare(F, T)    F(T, direction) F(T, total_order)
#define FIELDS_top_k(F, T)      F(T, k)
#define FIELDS_slice(F, T)      F(T, start) F(T, limit) F(T, stride)
#define FIELDS_pad(F, T)        F(T, low) F(T, high) F(T, interior)
#define FIELDS_gather(F, T)     F(T, window_axes) F(T, collapsed_axes) F(T, operand_batch_axes) \
                                F(T, index_batch_axes) F(T, index_map) F(T, index_vector_axis) \
                                F(T, slice_sizes) F(T, sorted) F(T, unique) F(T, is_proved)
#define FIELDS_window(F, T)     F(T, size) F(T, stride) F(T, low) F(T, high) F(T, base_dilation) \
                                F(T, window_dilation)
#define FIELDS_dot(F, T)        F(T, lhs_batch) F(T, rhs_batch) F(T, lhs_contract) \
                                F(T, rhs_contract) F(T, precision)
#define FIELDS_conv(F, T)       F(T, lhs.batch) F(T, lhs.feature) F(T, lhs.spatial) \
                                F(T, rhs.batch) F(T, rhs.feature) F(T, rhs.spatial) \
                                F(T, out.batch) F(T, out.feature) F(T, out.spatial) \
                                F(T, stride) F(T, low) F(T, high) F(T, lhs_dilation) \
                                F(T, rhs_dilation) F(T, reversal) F(T, feature_groups) \
                                F(T, batch_groups) F(T, precision)
#define FIELDS_sort(F, T)       F(T, axis) F(T, stable)
#define FIELDS_fft(F, T)        F(T, kind) F(T, length)
#define FIELDS_triangle(F, T)   F(T, lower) F(T, left_side) F(T, unit_diagonal) F(T, transpose_a)
#define FIELDS_rng(F, T)        F(T, algorithm)
#define FIELDS_loop(F, T)       F(T, checkpoints) F(T, reorders_sums)
#define FIELDS_batch_norm(F, T) F(T, epsilon) F(T, feature_axis)
#define FIELDS_sharding(F, T)   F(T, mesh) F(T, axes)
#define FIELDS_custom(F, T)     F(T, target) F(T, has_side_effect) F(T, settings) F(T, config) \
                                F(T, routine)
#define FIELDS_call(F, T)       F(T, callee) F(T, activity) F(T, result_activity) F(T, batch_shape)

#define AS_TABLE(name) TABLE(name, FIELDS_##name)
IR_ATTRS_STRUCTS(AS_TABLE)
/* clang-format on */

/* Bytes that a field holds or points to. */
typedef struct {
  const void *at;
  size_t size;
} span;

static span string_span(const char *string) { return (span){string, string ? strlen(string) : 0}; }

/* Not for SETTINGS, which are more than one span. */
static span field_span(const field *f, const void *attrs) {
  const void *at = (const char *)attrs + f->offset;
  switch (f->kind) {
  case DIMS: {
    const ir_dims *dims = at;
    return (span){dims->at, (size_t)dims->len * sizeof dims->at[0]};
  }
  case STRING: return string_span(*(const char *const *)at);
  case BLOB: {
    const base_blob *blob = *(base_blob *const *)at;
    return (span){blob->data, blob->bytes};
  }
  case ACTIVITIES: {
    const ir_activities *list = at;
    return (span){list->at, (size_t)list->len * sizeof list->at[0]};
  }
  default: return (span){at, f->size};
  }
}

static const ir_settings *field_settings(const field *f, const void *attrs) {
  return (const void *)((const char *)attrs + f->offset);
}

/* A large constant is hashed by samples, so that its size does not count at every pass. */
static uint64_t hash_span(uint64_t hash, span bytes) {
  enum { SAMPLES = 64, SAMPLE_BYTES = 64 }; /* a cache line each; equality reads every byte */
  hash = base_hash_word(hash, bytes.size);
  if (bytes.size == 0) return hash;
  if (bytes.size <= (size_t)SAMPLES * SAMPLE_BYTES)
    return base_hash_bytes(hash, bytes.at, bytes.size);
  size_t step = (bytes.size - SAMPLE_BYTES) / (SAMPLES - 1);
  for (size_t i = 0; i < SAMPLES; i++)
    hash = base_hash_bytes(hash, (const char *)bytes.at + i * step, SAMPLE_BYTES);
  return hash;
}

uint64_t ir_attrs_hash(const struct ir_attrs_info *info, const void *attrs) {
  uint64_t hash = 0;
  for (int i = 0; info && attrs && i < info->field_count; i++)
    if (info->fields[i].kind != SETTINGS)
      hash = hash_span(hash, field_span(&info->fields[i], attrs));
  return hash;
}

static bool spans_equal(span a, span b) {
  return a.size == b.size && (a.at == b.at || a.size == 0 || memcmp(a.at, b.at, a.size) == 0);
}

static bool settings_equal(const ir_settings *a, const ir_settings *b) {
  if (a->len != b->len) return false;
  for (int i = 0; i < a->len; i++)
    if (strcmp(a->at[i].name, b->at[i].name) != 0 || strcmp(a->at[i].text, b->at[i].text) != 0)
      return false;
  return true;
}

bool ir_attrs_equal(const struct ir_attrs_info *info, const void *a, const void *b) {
  if (!info || a == b) return true;
  if (!a || !b) return false;
  for (const field *f = info->fields; f < info->fields + info->field_count; f++) {
    bool equal = f->kind == SETTINGS ? settings_equal(field_settings(f, a), field_settings(f, b))
                                     : spans_equal(field_span(f, a), field_span(f, b));
    if (!equal) return false;
  }
  return true;
}

static const char *copy_string(base_arena *arena, const char *string) {
  return string ? base_arena_copy(arena, string, strlen(string) + 1, 1) : NULL;
}

static void copy_settings(base_arena *arena, ir_settings *settings) {
  ir_setting *copies = BASE_NEW(arena, ir_setting, settings->len);
  for (int i = 0; i < settings->len; i++)
    copies[i] = (ir_setting){copy_string(arena, settings->at[i].name),
                             copy_string(arena, settings->at[i].text)};
  settings->at = copies;
}

void *ir_attrs_copy(base_arena *arena, const struct ir_attrs_info *info, const void *attrs) {
  if (!info) return NULL;
  if (!attrs) return base_arena_alloc(arena, 1, info->size);
  char *copy = base_arena_copy(arena, attrs, 1, info->size);
  for (const field *f = info->fields; f < info->fields + info->field_count; f++) {
    void *at = copy + f->offset;
    if (f->kind == STRING) {
      *(const char **)at = copy_string(arena, *(const char **)at);
    } else if (f->kind == BLOB) {
      base_arena_own_blob(arena, base_blob_retain(*(base_blob **)at));
    } else if (f->kind == SETTINGS) {
      copy_settings(arena, at);
    } else if (f->kind == ACTIVITIES) {
      ir_activities *list = at;
      if (list->len) list->at = base_arena_copy(arena, list->at, list->len, sizeof list->at[0]);
    }
  }
  return copy;
}

const char *ir_setting_text(ir_settings settings, const char *name) {
  for (int i = 0; i < settings.len; i++)
    if (strcmp(settings.at[i].name, name) == 0) return settings.at[i].text;
  return NULL;
}

double ir_setting_number(ir_settings settings, const char *name, double otherwise) {
  const char *text = ir_setting_text(settings, name);
  if (!text) return otherwise;
  if (strncmp(text, "true", 4) == 0 || strcmp(text, "unit") == 0) return 1;
  if (strncmp(text, "false", 5) == 0) return 0;
  double number;
  return base_read_double(text, text + strlen(text), &number) ? number : otherwise;
}
