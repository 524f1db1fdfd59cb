/* Matrix Market's files: a banner, comments, the sizes, and a line for each entry. In the format
 * "array" a line has no position, and the entries go down each column. */
#include "sparse/files.h"

#include "base/decimal.h"
#include "io/file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

typedef struct {
  const char *at, *end;
  base_loc loc;
} reader;

enum { REAL, COMPLEX, INTEGER, PATTERN };
enum { GENERAL, SYMMETRIC, SKEW_SYMMETRIC, HERMITIAN };

static _Noreturn void expected(const reader *r, const char *what) {
  base_throw(BASE_INVALID, BASE_NOWHERE, "%s:%d: expected %s", r->loc.file, r->loc.line, what);
}

static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }

static void skip_spaces(reader *r) {
  while (r->at < r->end && is_space(*r->at)) r->at++;
}

/* Passes the end of this line, and then blank lines and comments. */
static void next_line(reader *r) {
  skip_spaces(r);
  if (r->at < r->end && *r->at != '\n') expected(r, "the end of the line");
  while (r->at < r->end && (*r->at == '\n' || *r->at == '%')) {
    const char *end = memchr(r->at, '\n', r->end - r->at);
    r->at = end ? end + 1 : r->end;
    r->loc.line += r->loc.line < INT32_MAX;
    skip_spaces(r);
  }
}

static bool accept(reader *r, const char *word) {
  const size_t length = strlen(word);
  skip_spaces(r);
  if ((size_t)(r->end - r->at) < length || strncasecmp(r->at, word, length) != 0) return false;
  r->at += length;
  return true;
}

static int choice(reader *r, const char *const words[4]) {
  for (int i = 0; i < 4; i++)
    if (accept(r, words[i])) return i;
  expected(r, base_arena_format(base_temp_open(), "%s, %s, %s or %s", words[0], words[1], words[2],
                                words[3]));
}

/* Fortran may leave out the 0 before the point, and write D for the exponent. */
static double fortran_number(reader *r) {
  char text[64] = "+0";
  size_t length = 2;
  if (r->at < r->end && (*r->at == '-' || *r->at == '+')) text[0] = *r->at++;
  for (; length < sizeof text && r->at < r->end && !is_space(*r->at) && *r->at != '\n'; r->at++)
    text[length++] = (char)(*r->at == 'D' || *r->at == 'd' ? 'e' : *r->at);
  double value;
  if (length < 4 || length == sizeof text ||
      base_read_double(text, text + length, &value) != text + length)
    expected(r, "a number");
  return value;
}

static double number(reader *r) {
  if (accept(r, "nan") || accept(r, "-nan")) return NAN;
  if (accept(r, "infinity") || accept(r, "inf")) return INFINITY;
  if (accept(r, "-infinity") || accept(r, "-inf")) return -INFINITY;
  double value;
  const char *end = base_read_double(r->at, r->end, &value);
  if (!end || (end < r->end && (*end == 'D' || *end == 'd'))) return fortran_number(r);
  r->at = end;
  return value;
}

static int64_t integer(reader *r, const char *what, int64_t least, int64_t most) {
  const double value = number(r);
  if (!(value >= (double)least && value <= (double)most) || value != floor(value))
    expected(r, base_arena_format(base_temp_open(), "%s from %" PRId64 " to %" PRId64, what, least,
                                  most));
  return (int64_t)value;
}

sparse_triplets sparse_read_market(base_arena *arena, const char *path) {
  const io_file *file = io_file_in(arena, path);
  reader r = {file->bytes, file->bytes + file->size, {.file = path, 1}};
  if (!(accept(&r, "%%MatrixMarket") || accept(&r, "%MatrixMarket")) || !accept(&r, "matrix"))
    expected(&r, "\"%%MatrixMarket matrix\"");
  const bool is_dense = accept(&r, "array");
  if (!is_dense && !accept(&r, "coordinate")) expected(&r, "coordinate or array");
  accept(&r, "unsigned-");
  const int field = accept(&r, "double")
                        ? REAL
                        : choice(&r, (const char *[]){"real", "complex", "integer", "pattern"});
  const int symmetry =
      choice(&r, (const char *[]){"general", "symmetric", "skew-symmetric", "hermitian"});
  next_line(&r);
  sparse_pairs p = {.row_count = (int32_t)integer(&r, "a number of rows", 0, INT32_MAX - 1)};
  p.column_count = (int32_t)integer(&r, "a number of columns", symmetry ? p.row_count : 0,
                                    symmetry ? p.row_count : INT32_MAX - 1);
  /* A symmetric array's columns start on the diagonal, or if it is skew, below that. */
  const int32_t skew = symmetry == SKEW_SYMMETRIC;
  const int64_t n = p.row_count;
  const int64_t lines = !is_dense  ? integer(&r, "a number of entries", 0, INT32_MAX)
                        : symmetry ? n * (n + 1 - 2 * skew) / 2
                                   : n * p.column_count;
  if (lines > (r.end - r.at) / 2) expected(&r, "a number of entries that the file has room for");
  const int32_t room = sparse_checked_count(symmetry ? 2 * lines : lines);
  const base_dtype dtype = field == COMPLEX ? BASE_C128 : field == INTEGER ? BASE_I64 : BASE_F64;
  int32_t *rows = BASE_NEW(arena, int32_t, room), *columns = BASE_NEW(arena, int32_t, room);
  void *values = base_arena_alloc(arena, room, base_dtype_bytes(dtype));
  for (int32_t line = 0, i = skew - 1, j = 0; line < lines; line++) {
    next_line(&r);
    if (!is_dense) {
      i = (int32_t)integer(&r, "a row", 1, p.row_count) - 1;
      j = (int32_t)integer(&r, "a column", 1, p.column_count) - 1;
    } else if (++i == n) {
      j++;
      i = symmetry ? j + skew : 0;
    }
    rows[p.count] = i, columns[p.count] = j;
    base_scalar x = {.re = 1};
    if (field == INTEGER)
      x.re = (double)integer(&r, "an integer", 1 - (1LL << 53), (1LL << 53) - 1);
    if (field <= COMPLEX) x.re = number(&r);
    if (field == COMPLEX) x.im = number(&r);
    base_store(dtype, values, p.count++, base_convert(BASE_C128, dtype, x));
    if (!symmetry || i == j) continue;
    if (skew) x.re = -x.re;
    if (symmetry != SYMMETRIC) x.im = -x.im;
    rows[p.count] = j, columns[p.count] = i;
    base_store(dtype, values, p.count++, base_convert(BASE_C128, dtype, x));
  }
  next_line(&r);
  if (r.at < r.end) expected(&r, "the end of the file, after as many entries as its header gives");
  p.rows = rows, p.columns = columns;
  return (sparse_triplets){p, dtype, values};
}

static void put_number(base_text *line, double x) {
  char digits[BASE_DECIMAL_BYTES];
  if (isfinite(x)) base_write_double(digits, x, 17);
  base_text_format(line, " %s", isfinite(x) ? digits : isnan(x) ? "nan" : x > 0 ? "inf" : "-inf");
}

void sparse_write_market(const char *path, const sparse_pattern *p, base_dtype dtype,
                         const void *values) {
  const bool is_complex = base_is(dtype, BASE_KIND_COMPLEX);
  const bool is_inexact = base_is(dtype, BASE_KIND_INEXACT);
  base_text line = {.arena = base_temp_open()};
  io_pending *file = io_pending_in(line.arena, path);
  base_text_format(&line, "%%%%MatrixMarket matrix coordinate %s general\n%d %d %d\n",
                   is_complex   ? "complex"
                   : is_inexact ? "real"
                                : "integer",
                   p->row_count, p->column_count, p->count);
  io_output_write(file->out, line.at, line.len);
  for (int32_t k = 0; k < p->count; k++) {
    const base_scalar x = base_load(dtype, values, k);
    line.len = 0;
    base_text_format(&line, "%d %d", p->rows[k] + 1, p->columns[k] + 1);
    if (is_inexact) put_number(&line, x.re);
    if (is_complex) put_number(&line, x.im);
    if (!is_inexact) base_text_format(&line, dtype == BASE_U64 ? " %" PRIu64 : " %" PRId64, x.i);
    base_text_put(&line, "\n");
    io_output_write(file->out, line.at, line.len);
  }
  io_pending_commit(file);
  base_temp_close(line.arena);
}
