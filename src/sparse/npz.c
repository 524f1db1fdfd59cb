/* SciPy's sparse .npz: the arrays "format", "shape" and "data", with "indptr" and "indices" for
 * CSR, CSC and BSR, "row" and "col" for COO, or "offsets" for DIA. */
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

/* Its first axis has this length, or any if that is negative. */
static base_tensor array_of(const source *s, const char *name, int rank, int64_t length) {
  const io_array *entry = io_find(s->archive, name);
  if (!entry) refuse(s, name, "is missing");
  if (entry->flaw) refuse(s, name, "has a type that cannot be read");
  base_tensor t = entry->tensor;
  if (t.rank != rank || (length >= 0 && t.shape[0] != length))
    refuse(s, name, "has the wrong shape");
  t.data = base_arena_alloc(s->arena, base_shape_bytes(t.dtype, t.rank, t.shape), 1);
  base_error error = {0};
  if (!io_read(s->archive, entry, t.data, &error)) throw_for(s->path, &error);
  return t;
}

/* From `least` to one below `limit`. */
static const int32_t *indices(const source *s, const char *name, int64_t length, int64_t least,
                              int64_t limit) {
  const base_tensor t = array_of(s, name, 1, length);
  if (!base_is(t.dtype, BASE_KIND_INTEGER)) refuse(s, name, "does not hold integers");
  int32_t *narrow = BASE_NEW(s->arena, int32_t, length);
  for (int64_t i = 0; i < length; i++) {
    const int64_t index = base_load(t.dtype, t.data, i).i;
    if (index < least || index >= limit) refuse(s, name, "has a number that is out of range");
    narrow[i] = (int32_t)index;
  }
  return narrow;
}

static const int32_t *lines_of(const source *s, int32_t line_count, int32_t count) {
  const int32_t *starts = indices(s, "indptr", line_count + 1, 0, count + 1);
  bool rises = starts[0] == 0 && starts[line_count] == count;
  for (int32_t i = 0; i < line_count; i++) rises &= starts[i] <= starts[i + 1];
  if (!rises) refuse(s, "indptr", "does not rise from 0 to the number of entries");
  return sparse_rows_of(s->arena, line_count, starts);
}

/* Each entry of CSR is a dense block here. */
static void read_blocks(const source *s, const int64_t sizes[3], sparse_pairs *p) {
  const int64_t height = sizes[1], width = sizes[2];
  if (!height || !width || p->row_count % height || p->column_count % width)
    refuse(s, "data", "has blocks that do not fill the shape");
  const int32_t *tops = lines_of(s, (int32_t)(p->row_count / height), (int32_t)sizes[0]);
  const int32_t *lefts = indices(s, "indices", sizes[0], 0, p->column_count / width);
  int32_t *rows = BASE_NEW(s->arena, int32_t, p->count),
          *columns = BASE_NEW(s->arena, int32_t, p->count);
  for (int32_t k = 0; k < p->count; k++) {
    rows[k] = (int32_t)(tops[k / width / height] * height + k / width % height);
    columns[k] = (int32_t)(lefts[k / width / height] * width + k % width);
  }
  p->rows = rows, p->columns = columns;
}

/* Each row of `values` is a diagonal, by column. What lies outside the matrix is dropped. */
static void read_diagonals(const source *s, base_tensor values, sparse_pairs *p) {
  const int32_t *offsets = indices(s, "offsets", values.shape[0], -INT32_MAX, INT32_MAX),
                all = p->count;
  const size_t bytes = base_dtype_bytes(values.dtype);
  int32_t *rows = BASE_NEW(s->arena, int32_t, all), *columns = BASE_NEW(s->arena, int32_t, all);
  p->rows = rows, p->columns = columns, p->count = 0;
  for (int32_t k = 0; k < all; k++) {
    const int64_t column = k % values.shape[1], row = column - offsets[k / values.shape[1]];
    if (row < 0 || row >= p->row_count || column >= p->column_count) continue;
    memmove((char *)values.data + p->count * bytes, (char *)values.data + k * bytes, bytes);
    rows[p->count] = (int32_t)row, columns[p->count++] = (int32_t)column;
  }
}

static void close_archive(void *archive) { io_close(archive); }

sparse_triplets sparse_read_npz(base_arena *arena, const char *path) {
  base_error error = {0};
  const source s = {arena, path, io_open(path, &error)};
  if (!s.archive) throw_for(path, &error);
  base_arena_own(arena, close_archive, s.archive);
  enum { CSR, CSC, COO, DIA, BSR };
  static const char names[][4] = {"csr", "csc", "coo", "dia", "bsr"};
  const char *name = array_of(&s, "format", 1, 3).data;
  int format = CSR;
  while (memcmp(name, names[format], 3) != 0)
    if (++format > BSR) refuse(&s, "format", "is not csr, csc, coo, dia or bsr");
  const int32_t *shape = indices(&s, "shape", 2, 0, INT32_MAX);
  const base_tensor values = array_of(&s, "data", format == BSR ? 3 : format == DIA ? 2 : 1, -1);
  sparse_pairs p = {shape[0], shape[1],
                    .count =
                        sparse_checked_count(base_shape_bytes(BASE_U8, values.rank, values.shape))};
  if (format == CSR) p.rows = lines_of(&s, p.row_count, p.count);
  if (format == CSC) p.columns = lines_of(&s, p.column_count, p.count);
  if (format == CSC || format == COO)
    p.rows = indices(&s, format == COO ? "row" : "indices", p.count, 0, p.row_count);
  if (format == CSR || format == COO)
    p.columns = indices(&s, format == COO ? "col" : "indices", p.count, 0, p.column_count);
  if (format == DIA) read_diagonals(&s, values, &p);
  if (format == BSR) read_blocks(&s, values.shape, &p);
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
