/* Sparse direct solves, by SuperLU.
 *
 * The size of the factors depends on the pivots, so they cannot be an array of the program. They
 * stay here instead, and a solve looks for those of its matrix. So a derivative, or a loop with a
 * fixed matrix, factorises once, and a solve is still a pure function of its operands.
 *
 * SuperLU takes a matrix by columns, so it sees the transpose of ours. */
#include "runtime/sparse.h"

#include "base/alloc.h"
#include "runtime/fork.h"
#include "runtime/idle.h"
#include "runtime/lapack_routines.h"
#include "runtime/room.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* SuperLU's interface, as far as versions 5 to 7 share it */

typedef struct {
  int layout, dtype, kind, rows, columns;
  void *store;
} slu_matrix;

typedef struct {
  int count;
  const void *values;
  const int32_t *rows, *starts;
} slu_columns;

typedef struct {
  int stride;
  void *values;
} slu_dense;

typedef struct {
  int fact, equilibrates, ordering, transposition, refines;
  double pivot_threshold;
  int is_symmetric;
  double rest[64];
} slu_options;

typedef struct {
  double words[64];
} slu_opaque;

enum { SLU_BY_COLUMNS = 0, SLU_DENSE = 6, SLU_F64 = 1, SLU_C128 = 3 };
enum { SLU_MINIMUM_DEGREE = 2, SLU_COLAMD = 3 };
/* On a plane mesh of 40,000 nodes, these took about a quarter less time than the usual 10 and 20.
 */
enum { RELAXED_COLUMNS = 1, PANEL_COLUMNS = 4 };
/* It first sets aside room for this many times the matrix's entries, and counts them in an int. */
enum { SLU_FILL_GUESS = 30 };

/* clang-format off */
#define SLU_NAMES(X) \
  X(dgstrf) X(zgstrf) X(dgstrs) X(zgstrs) X(set_default_options) X(get_perm_c) X(sp_preorder) \
  X(StatInit) X(StatFree) X(Destroy_CompCol_Permuted) X(Destroy_SuperNode_Matrix) \
  X(Destroy_CompCol_Matrix)
/* clang-format on */
#define AS_ENUM(name) SLU_##name,
#define AS_STRING(name) #name,
enum { SLU_NAMES(AS_ENUM) SLU_NAME_COUNT };
static void *symbols[SLU_NAME_COUNT];

/* It calls BLAS, so it gets the care that LAPACK does. A WORD is an int among the arguments. */
#define SLU(routine, ...)                                                                          \
  rt_call_fortran(symbols[routine], BASE_COUNT(((const void *[]){__VA_ARGS__})),                   \
                  (const void *[]){__VA_ARGS__})
#define WORD(n) ((const void *)(intptr_t)(n)) /* NOLINT(performance-no-int-to-ptr) */

static void load(void) {
  static const char *const names[] = {SLU_NAMES(AS_STRING)};
  static const char *const files[] = {"libsuperlu.so.7", "libsuperlu.so.6", "libsuperlu.so.5"};
  void *library = NULL;
  for (int i = 0; !library && i < BASE_COUNT(files); i++)
    library = dlopen(files[i], RTLD_LAZY | RTLD_LOCAL);
  for (int i = 0; library && i < SLU_NAME_COUNT; i++)
    if (!(symbols[i] = dlsym(library, names[i]))) return;
}

/* OpenBLAS comes first, so that it starts no threads. */
static bool is_loaded(base_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!rt_lapack_load(error)) return false;
  pthread_once(&once, load);
  return symbols[SLU_NAME_COUNT - 1] ||
         base_fail(error, BASE_DEVICE, BASE_NOWHERE,
                   "a sparse direct solve needs SuperLU 5, 6 or 7, which cannot be loaded\n"
                   "  hint: install libsuperlu-dev, or solve by GMRES");
}

/* The factors that are kept: the newest, and older ones up to these limits */

enum { MOST_KEPT = 64, MOST_OLDER_BYTES = 256 << 20 };
/* One line of a program may solve with several matrices in turn, as a batch does. But more often
 * its old matrices are done with, so beyond this their factors make way for the next. */
enum { MOST_SITE_BYTES = 16 << 20 };

/* With so many bytes of values, memory matters more than a pass over them. */
enum { LARGE_BYTES = 4 << 20 };

typedef struct factors {
  struct factors *older;
  rt_sparse_key key;
  base_dtype dtype;
  size_t bytes;
  int method; /* of `ordering`, which depends on the pattern alone; 0 until there is one */
  bool is_singular;
  slu_matrix l, u;
  int32_t *ordering, *column_order, *row_order, *tree;
  double mark[]; /* of the values, and then those four */
} factors;

static factors *newest; /* under the lock; a solve takes its own out */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t value_bytes(const rt_sparse_matrix *a) {
  return (size_t)a->starts[a->size] * base_dtype_bytes(a->dtype);
}

/* What tells one matrix's values from another's: a copy, or if that would be large, their digest.
 */
typedef struct {
  const void *at;
  size_t bytes;
} mark;

static mark mark_of(const rt_sparse_matrix *a, base_digest *digest) {
  if (value_bytes(a) < LARGE_BYTES) return (mark){a->values, value_bytes(a)};
  base_digester digester = base_digest_begin();
  base_digest_add(&digester, a->values, value_bytes(a));
  *digest = base_digest_end(&digester);
  return (mark){digest, sizeof *digest};
}

static void drop_triangles(factors *f) {
  if (f->l.store) SLU(SLU_Destroy_SuperNode_Matrix, &f->l);
  if (f->u.store) SLU(SLU_Destroy_CompCol_Matrix, &f->u);
  f->l = f->u = (slu_matrix){0};
}

static void free_all(factors *f) {
  for (factors *older; f; f = older) {
    older = f->older;
    drop_triangles(f);
    base_free(f);
  }
}

static factors **open_list(void) {
  rt_delay_forks();
  pthread_mutex_lock(&lock);
  return &newest;
}

static void close_list(void) {
  pthread_mutex_unlock(&lock);
  rt_allow_forks();
}

static factors *unlink_at(factors **link) {
  factors *f = *link;
  *link = f->older;
  f->older = NULL;
  return f;
}

static bool has_pattern(const factors *f, base_digest pattern) {
  return memcmp(&f->key.pattern, &pattern, sizeof pattern) == 0;
}

static factors *new_factors(const rt_sparse_matrix *a, rt_sparse_key key, mark m) {
  const size_t n = a->size;
  factors *f = base_alloc(sizeof *f + m.bytes + 4 * n * sizeof(int32_t));
  if (!f) return NULL;
  int32_t *lists = (int32_t *)((char *)f->mark + m.bytes);
  *f = (factors){.key = key, a->dtype, .ordering = lists, lists + n, lists + 2 * n, lists + 3 * n};
  return f;
}

/* The factors of this matrix; or else old ones to replace, or new ones; or NULL. */
static factors *take(const rt_sparse_matrix *a, rt_sparse_key key, mark m, bool *are_current) {
  factors **found = NULL, *alike = NULL;
  size_t site_bytes = 0;
  for (factors **link = open_list(); *link && !*are_current; link = &(*link)->older) {
    if (!has_pattern(*link, key.pattern) || (*link)->dtype != a->dtype) continue;
    alike = *link;
    *are_current = memcmp(alike->mark, m.at, m.bytes) == 0;
    if (*are_current ||
        (alike->key.site == key.site && (site_bytes += alike->bytes) > MOST_SITE_BYTES))
      found = link;
  }
  factors *f = found ? unlink_at(found) : new_factors(a, key, m);
  if (f && alike && !found && (f->method = alike->method))
    memcpy(f->ordering, alike->ordering, a->size * sizeof *f->ordering);
  close_list();
  if (f && !*are_current) memcpy(f->mark, m.at, m.bytes);
  return f;
}

static void keep(factors *f) {
  factors **link = open_list();
  f->older = *link;
  *link = f;
  size_t bytes = 0;
  for (int count = 1; count < MOST_KEPT && f->older; count++, f = f->older)
    if ((bytes += f->older->bytes) > MOST_OLDER_BYTES) break;
  factors *dropped = f->older;
  f->older = NULL;
  close_list();
  free_all(dropped);
}

void rt_sparse_forget(base_digest pattern) {
  for (;;) {
    factors **link = open_list();
    while (*link && !has_pattern(*link, pattern)) link = &(*link)->older;
    factors *f = *link ? unlink_at(link) : NULL;
    close_list();
    if (!f) return;
    free_all(f);
  }
}

/* Factorising */

/* A diagonal pivot is taken if it is this share of the largest that could be. */
#define DIAGONAL_THRESHOLD 0.01

/* If the diagonal will do for pivots, an ordering for A + Aᵀ holds, and has far less fill. Returns
 * 0 if an entry is not finite. */
static int choose_ordering(const rt_sparse_matrix *a) {
  int method = SLU_MINIMUM_DEGREE;
  for (int32_t i = 0; i < a->size; i++) {
    double largest = 0, diagonal = 0;
    for (int32_t k = a->starts[i]; k < a->starts[i + 1]; k++) {
      const base_scalar x = base_load(a->dtype, a->values, k);
      const double size = fabs(x.re) + (a->dtype == BASE_C128 ? fabs(x.im) : 0);
      if (!isfinite(size)) return 0;
      if (size > largest) largest = size;
      if (a->columns[k] == i) diagonal = size;
    }
    if (diagonal < DIAGONAL_THRESHOLD * largest) method = SLU_COLAMD;
  }
  return method;
}

static int dtype_code(const rt_sparse_matrix *a) {
  return a->dtype == BASE_F64 ? SLU_F64 : SLU_C128;
}

/* Returns false if memory ran out. */
static bool factorise(factors *f, const rt_sparse_matrix *a, slu_opaque *statistics) {
  const int method = choose_ordering(a), n = a->size;
  drop_triangles(f);
  /* The factors get pages of their own, so idle ones would only add to the peak. */
  if (value_bytes(a) >= LARGE_BYTES) rt_release_idle();
  f->bytes = value_bytes(a);
  if ((f->is_singular = !method)) return true;
  slu_options options;
  SLU(SLU_set_default_options, &options);
  options.is_symmetric = method == SLU_MINIMUM_DEGREE;
  options.pivot_threshold = options.is_symmetric ? DIAGONAL_THRESHOLD : 1;
  slu_columns store = {a->starts[n], a->values, a->columns, a->starts};
  slu_matrix given = {SLU_BY_COLUMNS, dtype_code(a), 0, n, n, &store}, ordered;
  if (f->method != method) SLU(SLU_get_perm_c, WORD(f->method = method), &given, f->ordering);
  memcpy(f->column_order, f->ordering, n * sizeof *f->ordering);
  SLU(SLU_sp_preorder, &options, &given, f->column_order, f->tree, &ordered);
  int64_t info = 0;
  slu_opaque work;
  SLU(SLU_dgstrf + (a->dtype == BASE_C128), &options, &ordered, WORD(RELAXED_COLUMNS),
      WORD(PANEL_COLUMNS), f->tree, NULL, WORD(0), f->column_order, f->row_order, &f->l, &f->u,
      &work, statistics, &info);
  SLU(SLU_Destroy_CompCol_Permuted, &ordered);
  if (value_bytes(a) >= LARGE_BYTES) rt_release_idle(); /* its work areas */
  f->is_singular = info != 0;
  if (f->l.store) /* each store starts with its number of entries */
    f->bytes +=
        ((size_t) * (int *)f->l.store + *(int *)f->u.store) * (base_dtype_bytes(a->dtype) + 4);
  return info <= n;
}

bool rt_sparse_solve(const rt_sparse_matrix *a, rt_sparse_key key, bool transposed, int32_t count,
                     void *sides, base_error *error) {
  const int32_t n = a->size, entries = a->starts[n];
  if (entries > INT32_MAX / SLU_FILL_GUESS || (int64_t)n * count > INT32_MAX)
    return base_fail(error, BASE_UNSUPPORTED, BASE_NOWHERE,
                     "a matrix of %d entries, with %d right-hand sides, is too large for SuperLU\n"
                     "  hint: solve by GMRES",
                     entries, count);
  if (!is_loaded(error)) return false;
  bool are_current = false;
  factors *f = take(a, key, mark_of(a, &(base_digest){0}), &are_current);
  /* SuperLU reports a lack of memory for its factors, but exits for want of its work areas. */
  const size_t side_bytes = (size_t)n * count * base_dtype_bytes(a->dtype);
  const size_t room = side_bytes + (are_current ? 0 : 8 * value_bytes(a) + (size_t)n * 1024);
  bool has_memory = f && (room < 1 << 20 || rt_has_room(room, PROT_READ | PROT_WRITE));
  if (has_memory) {
    slu_opaque statistics;
    SLU(SLU_StatInit, &statistics);
    has_memory = are_current || factorise(f, a, &statistics);
    slu_matrix dense = {SLU_DENSE, dtype_code(a), 0, n, count, &(slu_dense){n, sides}};
    for (size_t i = 0; f->is_singular && i < side_bytes / sizeof(double); i++)
      ((double *)sides)[i] = NAN;
    if (!f->is_singular)
      SLU(SLU_dgstrs + (a->dtype == BASE_C128), WORD(!transposed), &f->l, &f->u, f->column_order,
          f->row_order, &dense, &statistics, &(int){0});
    SLU(SLU_StatFree, &statistics);
  }
  (has_memory ? keep : free_all)(f);
  return has_memory ||
         base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE,
                   "out of memory: the factors of a sparse matrix of %d rows and %d entries need "
                   "over %zu MiB\n  hint: solve by GMRES",
                   n, entries, room >> 20);
}
