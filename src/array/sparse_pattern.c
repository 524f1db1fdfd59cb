/* The pattern of a sparse matrix as an object, and the tables that programs share with it. */
#include "array/sparse.h"

#include "runtime/sparse.h"
#include "trace/object/handle.h"

/* Tables */

typedef struct {
  trace_object object;
  base_blob *blob;
} table_memory;

static void destroy_table(void *object) { base_blob_release(((table_memory *)object)->blob); }

static const trace_class table_memory_class = {.noun = "a table", .destroy = destroy_table};

trace_array *array_table(base_dtype dtype, const void *elements, int64_t count) {
  table_memory *memory = TRACE_NEW(table_memory);
  if (!(memory->blob = base_blob_new(count * base_dtype_bytes(dtype)))) base_throw_no_memory();
  if (count) memcpy(memory->blob->data, elements, memory->blob->bytes);
  return trace_wrap(memory->blob->data, dtype, &IR_DIMS(count), NULL, memory);
}

ir_value *array_table_constant(ir_builder *b, const trace_array *table, const ir_dims *shape) {
  const ir_constant_attrs attrs = {.blob = ((table_memory *)table->storage.owner)->blob};
  const ir_type *type = ir_tensor_type(b->module, table->dtype, shape);
  base_arena_own_blob(&b->module->arena, base_blob_retain(attrs.blob));
  return ir_build(b, &(ir_spec){IR_CONSTANT, 0, 1, .attrs = &attrs, .types = &type})->out[0];
}

/* Patterns */

static void destroy_pattern(void *object) {
  array_pattern *p = object;
  for (int i = 0; i < ARRAY_PARTS; i++) trace_release(p->parts[i]);
  if (!p->is_inlined) rt_sparse_forget(p->digest);
}

static const trace_class array_pattern_class = {.noun = "a pattern", .destroy = destroy_pattern};

trace_array *array_concrete_vector(base_dtype dtype, const void *elements, int64_t count) {
  trace_array *vector = trace_array_new(dtype, &IR_DIMS(count));
  if (count) trace_copy_in(vector, elements);
  return vector;
}

/* Returns false if one does not fit. */
static bool find_offsets(const sparse_pattern *p, int16_t *at) {
  for (int32_t k = 0; k < p->count; k++)
    if ((at[k] = (int16_t)(p->columns[k] - p->rows[k])) != p->columns[k] - p->rows[k]) return false;
  return true;
}

array_pattern *array_pattern_new(const sparse_pattern *given) {
  array_pattern *p = TRACE_NEW(array_pattern);
  p->row_count = given->row_count, p->column_count = given->column_count, p->count = given->count;
  p->is_inlined = trace_here.recorder;
  base_arena *temp = base_temp_open();
  int16_t *offsets = BASE_NEW(temp, int16_t, p->count);
  const void *const parts[] = {given->starts, given->rows, given->columns, offsets};
  const int32_t counts[] = {p->row_count + 1, p->count, p->count,
                            find_offsets(given, offsets) ? p->count : 0};
  base_digester digester = base_digest_begin();
  for (int i = 0; i < ARRAY_PARTS; i++) {
    const base_dtype dtype = i == ARRAY_OFFSETS ? BASE_I16 : BASE_I32;
    p->parts[i] = trace_retain(
        (p->is_inlined ? array_table : array_concrete_vector)(dtype, parts[i], counts[i]));
    p->parts[i]->read_only = true;
    if (i == ARRAY_STARTS || i == ARRAY_COLUMNS)
      base_digest_add(&digester, parts[i], trace_bytes(p->parts[i]));
  }
  base_temp_close(temp);
  p->digest = base_digest_end(&digester);
  int32_t on_diagonal = 0;
  for (int32_t k = 0; k < p->count; k++) on_diagonal += given->rows[k] == given->columns[k];
  p->has_diagonal = on_diagonal == p->row_count;
  return p;
}

sparse_pattern array_pattern_on_host(const array_pattern *p) {
  return (sparse_pattern){p->row_count,
                          p->column_count,
                          p->count,
                          trace_dense(p->parts[ARRAY_STARTS]),
                          trace_dense(p->parts[ARRAY_ROWS]),
                          trace_dense(p->parts[ARRAY_COLUMNS])};
}

trace_array *array_pattern_part(const array_pattern *p, array_part part) {
  trace_array *own = p->parts[part];
  if (!p->is_inlined || !trace_here.recorder) return own;
  return trace_traced_constant(array_table_constant(trace_builder(), own, &IR_DIMS(own->count)));
}
