/* SciPy's sparse .npz: the arrays "format", "shape" and "data", with "indptr" and "indices" for CSR
 * and CSC, or "row" and "col" for COO. */
#include "sparse/files.h"

#include "io/io.h"

#include <string.h>

typedef struct {
  base_arena *arena;
  const char *path;
  io_archive *archive;
} source;

static _Noreturn void refuse(const source *s, const char *name, const char *fault) {
  base_throw(BASE_INVALID, BASE_NOWHERE,
             "%s: \"%s\" %s\n  hint: write the file with scipy.sparse.save_npz(path, a.tocsr())",
             s->path, name, fault);
}

static _Noreturn void throw_for(const char *path, base_error *error) {
  base_error named = {0};
  base_fail(&named, error->status, BASE_NOWHERE, "%s: %s", path, base_error_cause(error));
  base_error_clear(error);
  base_rethrow(&named);
}

/* Of this length, or of any if that is negative. */
static base_tensor vector(const source *s, const char *name, int64_t length) {
  const io_array *entry = io_find(s->archive, name);
  if (!entry) refuse(s, name, "is missing");
  if (entry->flaw) refuse(s, name, "has a type that cannot be read");
  base_tensor t = entry->tensor;
  if (t.rank != 1 || (length >= 0 && t.shape[0] != length)) refuse(s, name, "has the wrong shape");
  t.data = base_arena_alloc(s->arena, t.shape[0], base_dtype_bytes(t.dtype));
  base_error error = {0};
  if (!io_read(s->archive, entry, t.data, &error)) throw_for(s->path, &error);
  return t;
}

/* From 0 to one below `limit`. */
static const int32_t *indices(const source *s, const char *name, int64_t length, int64_t limit) {
  const base_tensor t = vector(s, name, length);
  if (!base_is(t.dtype, BASE_KIND_INTEGER)) refuse(s, name, "does not hold integers");
  int32_t *narrow = BASE_NEW(s->arena, int32_t, length);
  for (int64_t i = 0; i < length; i++) {
    const uint64_t index = base_load(t.dtype, t.data, i).u;
    if (index >= (uint64_t)limit) refuse(s, name, "has a number that is out of range");
    narrow[i] = (int32_t)index;
  }
  return narrow;
}

static const int32_t *lines_of(const source *s, int32_t line_count, int32_t count) {
  const int32_t *starts = indices(s, "indptr", line_count + 1, count + 1);
  bool rises = starts[0] == 0 && starts[line_count] == count;
  for (int32_t i = 0; i < line_count; i++) rises &= starts[i] <= starts[i + 1];
  if (!rises) refuse(s, "indptr", "does not rise from 0 to the number of entries");
  return sparse_rows_of(s->arena, line_count, starts);
}

static void close_archive(void *archive) { io_close(archive); }

sparse_triplets sparse_read_npz(base_arena *arena, const char *path) {
  base_error error = {0};
  const source s = {arena, path, io_open(path, &error)};
  if (!s.archive) throw_for(path, &error);
  base_arena_own(arena, close_archive, s.archive);
  const char *format = vector(&s, "format", 3).data;
  const int32_t *shape = indices(&s, "shape", 2, INT32_MAX);
  const base_tensor values = vector(&s, "data", -1);
  sparse_pairs p = {shape[0], shape[1], .count = sparse_checked_count(values.shape[0])};
  if (memcmp(format, "csr", 3) == 0) {
    p.rows = lines_of(&s, p.row_count, p.count);
    p.columns = indices(&s, "indices", p.count, p.column_count);
  } else if (memcmp(format, "csc", 3) == 0) {
    p.rows = indices(&s, "indices", p.count, p.row_count);
    p.columns = lines_of(&s, p.column_count, p.count);
  } else if (memcmp(format, "coo", 3) == 0) {
    p.rows = indices(&s, "row", p.count, p.row_count);
    p.columns = indices(&s, "col", p.count, p.column_count);
  } else {
    refuse(&s, "format", "is not csr, csc or coo");
  }
  return (sparse_triplets){p, values.dtype, values.data};
}

void sparse_write_npz(const char *path, const sparse_pattern *p, base_dtype dtype,
                      const void *values) {
  const int64_t count = p->count, starts = p->row_count + 1, two = 2, three = 3;
  int64_t shape[] = {p->row_count, p->column_count};
  const io_array arrays[] = {{"format", {BASE_U8, 1, &three, "csr"}, .is_string = true},
                             {.name = "shape", {BASE_I64, 1, &two, shape}},
                             {.name = "data", {dtype, 1, &count, (void *)values}},
                             {.name = "indices", {BASE_I32, 1, &count, (void *)p->columns}},
                             {.name = "indptr", {BASE_I32, 1, &starts, (void *)p->starts}}};
  base_error error = {0};
  if (!io_save(path, IO_NPZ, BASE_COUNT(arrays), arrays, true, &error)) throw_for(path, &error);
}
