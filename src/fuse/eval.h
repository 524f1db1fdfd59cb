/* Fusion by index maps: the code for one element of a value, at a symbolic point.
 *
 * A point has an index for each axis, which is a sum of loop counters (kir/index.h). To read a
 * value at a point is to load it, if it is stored. Any other is computed on the spot from its
 * operands' elements, so an op that only moves elements costs nothing but arithmetic on the point.
 */
#ifndef FUSE_EVAL_H
#define FUSE_EVAL_H

#include "fuse/element.h"
#include "kir/index.h"

/* An index for each axis of a value. In a reduction, one for each reduced axis follows. */
typedef struct {
  int part; /* of a complex element: 0 or 1 */
  const kir_index *at[2 * BASE_MAX_RANK];
} fuse_point;

/* Where a stored value is: in registers, or else in memory. */
typedef struct {
  kir_value *const *registers;
  kir_value *address;      /* NULL if no element that is read from it can be used */
  const kir_index *origin; /* the position of the first element at `address`; NULL for 0 */
  kir_scope *steady;       /* see kir_load */
  int64_t prefetch;        /* how many bytes ahead of a vector to prefetch, or 0 */
} fuse_place;

typedef struct fuse_eval fuse_eval;

/* Whether the value is stored, and if so, where. */
typedef bool fuse_locate(fuse_eval *e, const ir_value *value, fuse_place *place);

/* A dry run, which reports what the code would do in place of building it. */
typedef struct {
  void (*access)(fuse_eval *e, const ir_value *value, const fuse_point *point);
  /* A test of index < bound that the index's range does not decide. It is `major` if much work
   * hangs on it. */
  void (*test)(fuse_eval *e, const kir_index *index, int64_t bound, bool major);
  uint64_t tangled; /* the axes whose counters are used other than in a stride */
  int cost;         /* about how many instructions */
  int wide_cost;    /* those of them that give elements of 8 bytes */
  int operations;   /* of arithmetic, as the program has them */
} fuse_probe;

/* What the caller knows about one op, beyond what StableHLO says. */
typedef struct {
  const ir_op *op;
  uint64_t safe_axes; /* of a dynamic slice or update: those whose starts are in range */
  bool is_relaxed;    /* see kir_relaxed */
} fuse_promise;

struct fuse_eval {
  kir *k;
  kir_indexer x;
  const fuse_machine *machine;
  fuse_locate *locate;
  void *context;
  fuse_probe *probe;
  base_map known, bound; /* elements already built; values of the region being applied */
  fuse_promise promise;
};

fuse_eval fuse_eval_new(kir *k, const fuse_machine *machine, fuse_locate *locate, void *context);

/* Whether fuse_compute can give an element of the op's results. */
bool fuse_can_compute(const fuse_machine *machine, const ir_op *op);
/* The multiplication that an addition or subtraction takes in as a fused multiply-add, or NULL. It
 * depends on the program alone, so that a value has the same bits wherever it is computed. */
const ir_op *fuse_fused_product(const ir_op *op);

fuse_point fuse_origin(fuse_eval *e);
kir_value *fuse_read(fuse_eval *e, const ir_value *value, const fuse_point *point);
kir_value *fuse_read_scalar(fuse_eval *e, const ir_value *value);
/* Computes the element even if the value is stored. */
kir_value *fuse_compute(fuse_eval *e, const ir_value *value, const fuse_point *point);
/* Runs a region of scalars on each lane. `results` may be `args`. */
void fuse_apply(fuse_eval *e, const ir_block *region, kir_value *const *args, kir_value **results);

static inline const kir_index *fuse_position(fuse_eval *e, const ir_value *value,
                                             const fuse_point *point) {
  return kir_index_flatten(&e->x, ir_rank(value), ir_shape(value)->at, point->at);
}

/* Ops that move elements (eval_move.c) */

/* NULL if the point has no source: a dry run may follow a way that no point takes. */
kir_value *fuse_compute_move(fuse_eval *e, const ir_op *op, const fuse_point *point);
/* Whether each element of the op is one of its first operand, with no test between. */
bool fuse_is_view(const ir_op *op);
fuse_point fuse_follow_view(fuse_eval *e, const ir_op *op, const fuse_point *point);
/* Where the first element of a chain of views lies in the value that it starts from. */
fuse_point fuse_view_corner(fuse_eval *e, const ir_value *view, const ir_value *base);
/* The value whose slices a concatenation joins, as in a roll, or NULL. */
ir_value *fuse_rolled_value(const ir_op *op);
/* The complex value whose parts x has in turn along its last axis, as memory does; or NULL. */
const ir_value *fuse_paired_value(const ir_value *x);
/* Where a dynamic_update_slice writes the first element of its update. */
fuse_point fuse_update_corner(fuse_eval *e, const ir_op *op);
/* Where a scatter writes the update at `point`. That means nothing unless `inside` holds. */
fuse_point fuse_scatter_target(fuse_eval *e, const ir_op *op, const fuse_point *point,
                               kir_value **inside);
/* Moves the point into x, which has `low` elements of padding before it and `interior` between its
 * elements on each axis. Returns whether the point was on an element, or NULL if it never is. */
kir_value *fuse_unpad(fuse_eval *e, const ir_value *x, const ir_dims *low, const ir_dims *interior,
                      fuse_point *point);

/* Reductions: reduce, reduce_window, dot_general and convolution (eval_reduce.c) */

bool fuse_is_reduction(const ir_op *op);
ir_dims fuse_reduced_sizes(const ir_op *op);
/* For each axis of an operand of a reduce or a dot, the coordinate of the point that indexes it. */
ir_dims fuse_operand_coordinates(const ir_op *op, int operand);
fuse_point fuse_operand_point(const ir_op *op, int operand, const fuse_point *point);
/* For a dot or a convolution: an operand's element in the term at a point, and whether that depends
 * on a coordinate. */
kir_value *fuse_read_factor(fuse_eval *e, const ir_op *op, int operand, const fuse_point *point);
bool fuse_factor_varies(const ir_op *op, int operand, int64_t coordinate);
/* The opcode, if it lets the terms be combined in any order; else IR_OPCODE_COUNT. */
ir_opcode fuse_reduction_opcode(const ir_op *op);
/* Each of these has an entry for each result. */
void fuse_reduction_start(fuse_eval *e, const ir_op *op, kir_value **totals);
void fuse_reduction_step(fuse_eval *e, const ir_op *op, const fuse_point *point,
                         kir_value **totals);
void fuse_reduction_combine(fuse_eval *e, const ir_op *op, kir_value **totals,
                            kir_value *const *terms);
/* For a cumulative reduce_window: from the totals at one point to those at the next. */
void fuse_scan_step(fuse_eval *e, const ir_op *op, const fuse_point *point, kir_value **totals);
void fuse_scan_combine(fuse_eval *e, const ir_op *op, kir_value **totals, kir_value *const *terms);
static inline bool fuse_scans_backwards(const ir_op *op) {
  return ir_dims_all(&op->window->low, 0);
}
/* A short reduction, with its loop unrolled. */
kir_value *fuse_compute_reduction(fuse_eval *e, const ir_value *value, const fuse_point *point);

#endif
