/* Sparse matrices as objects. Whatever is made here is held. */
#ifndef ARRAY_SPARSE_H
#define ARRAY_SPARSE_H

#include "array/op.h"
#include "base/digest.h"
#include "sparse/pattern.h"

/* The offsets are each entry's column less its row, as i16; or empty, if one does not fit. */
typedef enum { ARRAY_STARTS, ARRAY_ROWS, ARRAY_COLUMNS, ARRAY_OFFSETS, ARRAY_PARTS } array_part;

typedef struct {
  trace_object object;
  int32_t row_count, column_count, count;
  trace_array *parts[ARRAY_PARTS]; /* concrete */
  /* A trace made it. Another trace would make other arrays, so these are constants of a program,
   * and not its captures. Each is then a table. */
  bool is_inlined;
  bool has_diagonal; /* an entry in each row */
  base_digest digest;
} array_pattern;

typedef struct {
  trace_object object;
  array_pattern *pattern;
  trace_array *values;
} array_sparse;

/* A copy of the elements. */
trace_array *array_concrete_vector(base_dtype dtype, const void *elements, int64_t count);
/* A concrete vector whose memory the constants of programs share. */
trace_array *array_table(base_dtype dtype, const void *elements, int64_t count);
ir_value *array_table_constant(ir_builder *b, const trace_array *table, const ir_dims *shape);

array_pattern *array_pattern_new(const sparse_pattern *given);
sparse_pattern array_pattern_on_host(const array_pattern *p);
/* In the current mode. */
trace_array *array_pattern_part(const array_pattern *p, array_part part);

array_sparse *array_sparse_new(array_pattern *pattern, trace_array *values);
array_sparse *array_sparse_of(uint64_t id);
/* The same matrix, with zeros where its diagonal has no entry. */
array_sparse *array_with_diagonal(array_sparse *a);
trace_array *array_sparse_times(const array_sparse *a, trace_array *x);
trace_array *array_sparse_diagonal(const array_sparse *a);

typedef bool array_routine(void *context, int in_count, const base_tensor *in, int out_count,
                           const base_tensor *out, base_error *error);
/* A pure custom call with one result. The context is copied. */
ir_value *array_on_host(ir_builder *b, const char *target, array_routine *routine,
                        const trace_routine_context *context, int count, ir_value *const *in,
                        const ir_type *type);

/* The elements that a value of the trace has in this call, or NULL if they depend on floats, on a
 * single number that the call gives, or on a loop. The program fails if a call has others. They
 * last until the entry returns (known.c). */
const void *array_known_elements(ir_value *value);

#endif
