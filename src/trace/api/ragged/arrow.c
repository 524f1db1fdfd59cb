/* Arrays from Arrow's C data interface.
 *
 * A list's offsets say where its rows start in its child, so a path of lists down to some numbers
 * is a ragged array as it stands. Only the owners are new, and all the fields of a list share them.
 */
#include "trace/api/ragged/ragged.h"

#include <stdlib.h>
#include <string.h>

/* The interface's two structs, which its specification freezes. */
struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  struct ArrowSchema **children, *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void **buffers;
  struct ArrowArray **children, *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};

typedef struct {
  trace_object object;
  struct ArrowArray array; /* zeros until it has been taken over */
} arrow_owner;

static void release_array(void *object) {
  struct ArrowArray *array = &((arrow_owner *)object)->array;
  if (array->release) array->release(array);
}

static const trace_class arrow_owner_class = {.noun = "an Arrow array", .destroy = release_array};

typedef struct {
  arrow_owner *owner;
  base_arena *arena;
  BASE_LIST(trace_array *) columns;
  BASE_LIST(const char *) names;
} reader;

/* Some entries of an array, and what lies above them. */
typedef struct {
  const struct ArrowSchema *schema;
  const struct ArrowArray *array;
  int64_t start, count; /* `start` has the array's own offset, once the part has been checked */
  const char *name;
  ir_dims shape; /* of the innermost list's entries, as far as it is known */
  int nesting, depth;
  trace_array *leaves[1 + 2 * BASE_MAX_RANK];
} part;

static _Noreturn void refuse(const part *p, const char *fault) {
  TRACE_THROW("the Arrow %s%s %s", *p->name ? "column " : "array", p->name, fault);
}

static bool bit(const void *bits, int64_t index) {
  return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

static void check_part(part *p) {
  enum { DEEPEST = 64 };
  const struct ArrowArray *a = p->array;
  if (!p->schema || !a || !p->schema->format || ++p->nesting > DEEPEST || a->offset < 0 ||
      p->start < 0 || p->count < 0 || a->length < 0 || a->length > INT64_MAX / 16 - a->offset ||
      p->count > a->length - p->start || a->n_children != p->schema->n_children ||
      (a->n_children && (!a->children || !p->schema->children)) || (a->n_buffers && !a->buffers))
    refuse(p, "does not follow the specification");
  if (p->schema->dictionary) refuse(p, "has a dictionary\n  hint: decode it, or leave it out");
  p->start += a->offset;
  for (int64_t i = 0; a->null_count && a->n_buffers > 0 && a->buffers[0] && i < p->count; i++)
    if (!bit(a->buffers[0], p->start + i)) refuse(p, "has nulls\n  hint: fill them or drop them");
}

/* The address of the first entry in the second buffer. */
static char *entries(const part *p, int bytes) {
  char *data = p->array->n_buffers == 2 ? (char *)p->array->buffers[1] : NULL;
  if (!data || (bytes && (uintptr_t)data % bytes))
    refuse(p, "lacks its data, or it is not aligned");
  return data + p->start * bytes;
}

static trace_array *wrapped(const reader *r, void *data, base_dtype dtype, const ir_dims *shape) {
  trace_array *array = trace_wrap(data, dtype, shape, NULL, r->owner);
  array->read_only = true;
  return array;
}

static void read_numbers(reader *r, part *p) {
  static const char formats[] = "bcCsSiIlLefg";
  static const base_dtype dtypes[] = {BASE_BOOL, BASE_I8,  BASE_U8,  BASE_I16, BASE_U16, BASE_I32,
                                      BASE_U32,  BASE_I64, BASE_U64, BASE_F16, BASE_F32, BASE_F64};
  const char *format = p->schema->format, *found = strchr(formats, *format);
  if (!found || strlen(format) != 1)
    refuse(p,
           trace_format("has the format \"%s\"\n  hint: pass only numbers, and lists and structs "
                        "of them",
                        format));
  const base_dtype dtype = dtypes[found - formats];
  if (dtype == BASE_BOOL || !p->count) {
    uint8_t *bools = (uint8_t *)trace_host_data(p->leaves[0] = trace_array_new(dtype, &p->shape));
    for (int64_t i = 0; i < p->count; i++) bools[i] = bit(entries(p, 0), p->start + i);
  } else {
    p->leaves[0] = wrapped(r, entries(p, base_dtype_bytes(dtype)), dtype, &p->shape);
  }
  BASE_PUSH(r->arena, &r->columns, trace_from_leaves(p->leaves, p->depth));
  BASE_PUSH(r->arena, &r->names, p->name);
}

/* Makes the part that of the list's child. Offsets of 32 bits that start from 0 are the ends. */
static void enter_list(const reader *r, part *p, base_dtype dtype) {
  if (p->shape.len > 1) refuse(p, "has lists of varying size inside those of a fixed size");
  if (p->depth + 1 == BASE_MAX_RANK) refuse(p, "is nested too deep");
  char *offsets = p->count ? entries(p, base_dtype_bytes(dtype)) : (char *)&(int64_t){0};
  const int64_t first = base_load(dtype, offsets, 0).i,
                last = base_load(dtype, offsets, p->count).i;
  if (first < 0 || last < first) refuse(p, "has offsets that fall");
  trace_array *ends;
  if (dtype == BASE_I32 && !first && p->count) {
    ends = wrapped(r, offsets + sizeof(int32_t), BASE_I32, &p->shape);
  } else {
    int32_t *end = (int32_t *)trace_host_data(ends = trace_array_new(BASE_I32, &p->shape));
    for (int64_t i = 0; i < p->count; i++) {
      const int64_t offset = base_load(dtype, offsets, i + 1).i;
      end[i] = offset < first || offset > last ? -1 : (int32_t)(offset - first);
    }
  }
  p->start = first;
  p->shape.at[0] = p->count = last - first;
  if (p->array->children[0] && last > p->array->children[0]->length)
    refuse(p, "has offsets beyond its values");
  p->leaves[1 + 2 * p->depth] = ends;
  p->leaves[2 + 2 * p->depth++] = trace_owners_for(ends, p->count, p->count);
}

static void enter_fixed_list(part *p) {
  const int64_t width = strtoll(p->schema->format + strlen("+w:"), NULL, 10);
  if (width < 0 || __builtin_mul_overflow(p->start, width, &p->start) ||
      __builtin_mul_overflow(p->count, width, &p->count))
    refuse(p, "does not follow the specification");
  ir_dims_push(&p->shape, width);
}

static void read_part(reader *r, part p) {
  check_part(&p);
  const char *format = p.schema->format;
  const bool is_struct = strcmp(format, "+s") == 0, has_child = p.array->n_children == 1;
  if (has_child && (strcmp(format, "+l") == 0 || strcmp(format, "+L") == 0)) {
    enter_list(r, &p, format[1] == 'l' ? BASE_I32 : BASE_I64);
  } else if (has_child && strncmp(format, "+w:", strlen("+w:")) == 0) {
    enter_fixed_list(&p);
  } else if (!is_struct) {
    read_numbers(r, &p);
    return;
  }
  for (int64_t i = 0; i < p.array->n_children; i++) {
    part child = p;
    child.schema = p.schema->children[i];
    child.array = p.array->children[i];
    if (is_struct && child.schema && child.schema->name)
      child.name = trace_format("%s%s%s", p.name, *p.name ? "." : "", child.schema->name);
    read_part(r, child);
  }
}

static void *from_arrow(const trace_call *c) {
  const struct ArrowSchema *schema = ((void **)c->data)[0];
  struct ArrowArray *array = ((void **)c->data)[1];
  trace_check_tags(c->tags, NULL);
  if (trace_here.recorder) TRACE_THROW("a trace cannot record this\n  hint: call it at top level");
  if (!schema || !array || !schema->release || !array->release)
    TRACE_THROW("the Arrow array or its schema is NULL, or has been released");
  reader r = {TRACE_NEW(arrow_owner), .arena = base_temp_open()};
  read_part(&r, (part){schema, array, 0, array->length, schema->name ? schema->name : "",
                       .shape = IR_DIMS(array->length)});
  trace_list *list = trace_list_new((trace_arrays){r.columns.len, r.columns.at});
  trace_list_name(list, r.names.at);
  base_temp_close(r.arena);
  r.owner->array = *array;
  array->release = NULL;
  return list;
}

rg_list(rg_from_arrow)(const struct ArrowSchema *schema, struct ArrowArray *array, int count,
                       const rg_arg *tags) {
  void *given[] = {(void *)schema, array};
  return TRACE_MAKE(rg_list, from_arrow, .tags = {count, tags}, .data = given);
}
