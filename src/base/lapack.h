/* The LAPACK routines that programs may call, and the arrays that each takes and gives. The IR
 * checks and builds calls from this table, and the runtime lays out its buffers from it. */
#ifndef BASE_LAPACK_H
#define BASE_LAPACK_H

#include "base/dtype.h"

/* A word of a signature is one array, less its batch axes: a letter for its elements, then one for
 * each axis. A digit is a result that starts as that operand, and has its type.
 *
 *   t the call's element type    r its real type    c its complex type    i i32
 *   k min(m, n)    e n - 1    q m if `left`, else n    u, v m and n if `full`, else k
 *
 * The last i32 scalar is LAPACK's `info`, and pivots count from 1. The results in capitals, the
 * imaginary parts of the eigenvalues, exist for real matrices only. */
/* clang-format off */
/*  id        real     complex  operands        results */
#define BASE_LAPACK_ROUTINES(X) \
  X(GETRF,    "getrf", "getrf", "tmn",          "0 ik i") \
  X(POTRF,    "potrf", "potrf", "tnn",          "0 i") \
  X(TRSM,     "trsm",  "trsm",  "tqq tmn",      "1") \
  X(GEQRF,    "geqrf", "geqrf", "tmn",          "0 tk") \
  X(GEQP3,    "geqp3", "geqp3", "tmn in",       "0 1 tk") \
  X(ORGQR,    "orgqr", "ungqr", "tmn tp",       "0") \
  X(ORMQR,    "ormqr", "unmqr", "tqs tp tmn",   "2") \
  X(SYEVD,    "syevd", "heevd", "tnn",          "0 rn i") \
  X(GESDD,    "gesdd", "gesdd", "tmn",          "0 rk tmu tvn i") \
  X(GESVD,    "gesvd", "gesvd", "tmn",          "0 rk tmu tvn i") \
  X(GEEV,     "geev",  "geev",  "tnn",          "tn Tn cnn cnn i") \
  X(GEES,     "gees",  "gees",  "tnn",          "0 tnn tn Tn i i") \
  X(GEHRD,    "gehrd", "gehrd", "tnn",          "0 te i") \
  X(SYTRD,    "sytrd", "hetrd", "tnn",          "0 rn re te i") \
  X(GTSV,     "gtsv",  "gtsv",  "tm tm tm tmn", "0 1 2 3 i")
/* clang-format on */

#define BASE_AS_LAPACK_ROUTINE(id, ...) BASE_##id,
typedef enum { BASE_LAPACK_ROUTINES(BASE_AS_LAPACK_ROUTINE) BASE_LAPACK_COUNT } base_lapack_routine;

/* A routine, with the flags that it reads. */
typedef struct {
  base_lapack_routine routine;
  bool lower;                /* potrf, trsm, syevd, sytrd */
  bool left;                 /* trsm, ormqr: the side of the triangle, or of Q */
  bool transpose, conjugate; /* trsm; ormqr conjugates whenever it transposes */
  bool unit_diagonal;        /* trsm */
  bool vectors;              /* syevd, gesdd, gesvd, gees; geev's right ones */
  bool left_vectors;         /* geev */
  bool full;                 /* gesdd, gesvd */
  int32_t low, high;         /* gehrd: the rows to reduce, counted from 1 */
} base_lapack_options;

/* A whole call. It holds no pointers. */
typedef struct {
  base_lapack_options options;
  base_dtype dtype;
  int64_t batch, m, n, p, s;
} base_lapack_call;

enum { BASE_LAPACK_MOST_ARRAYS = 9 };

typedef struct {
  base_dtype dtype;
  int rank;
  char axes[2];
  int64_t shape[2];
  int starts_as; /* an operand's number, or -1 */
} base_lapack_array;

typedef struct {
  int in_count, out_count;
  base_lapack_array arrays[BASE_LAPACK_MOST_ARRAYS]; /* the operands, then the results */
} base_lapack_signature;

base_lapack_signature base_lapack_signature_of(const base_lapack_call *call);

/* Such as "zheevd". The type is f32, f64, c64 or c128. */
typedef struct {
  char text[8];
} base_lapack_name;

base_lapack_name base_lapack_name_of(base_lapack_routine routine, base_dtype dtype);

#endif
