/* The IR: StableHLO in SSA form, with regions of one block each.
 *
 * A module owns all that is in it, in one arena. A region may use the values of the blocks around
 * it. There are no tuples: the parser flattens them. Any function here may throw (base/error.h). */
#ifndef IR_IR_H
#define IR_IR_H

#include "base/map.h"
#include "ir/attrs.h"
#include "ir/ops.h"

enum { IR_MAX_NESTING = 200 }; /* of regions; passes may recurse on this, and on nothing else */
enum { IR_DYNAMIC = -1 };      /* a size that lower_legalize will learn from the arguments */

typedef struct ir_module ir_module;
typedef struct ir_block ir_block;
typedef struct ir_op ir_op;

/* Types are interned: within a module, equal types have one address. */
typedef struct {
  base_dtype dtype;
  bool token; /* a token is laid out as one bool */
  ir_dims shape;
  int64_t count; /* of elements; IR_DYNAMIC or symbolic if a size is */
  const ir_module *module;
} ir_type;

typedef struct {
  const ir_type *type;
  ir_op *op;       /* NULL for a block's argument */
  ir_block *block; /* for a block's argument only */
  int index;       /* among the op's results or the block's arguments */
  int id;          /* below the module's value_count, for side tables */
  int uses;        /* as of the last ir_count_uses, unless a pass says that it keeps them */
} ir_value;

struct ir_op {
  ir_opcode code;
  int in_count, out_count, region_count;
  ir_value **in, **out;
  ir_block **regions;
  /* Never changed once built, so ops of one module share them. */
  union {
    const void *attrs;
    const ir_constant_attrs *constant;
    const ir_axis_attrs *axis;
    const ir_axes_attrs *axes;
    const ir_precision_attrs *precision;
    const ir_compare_attrs *compare;
    const ir_top_k_attrs *top_k;
    const ir_slice_attrs *slice;
    const ir_pad_attrs *pad;
    const ir_gather_attrs *gather;
    const ir_window_attrs *window;
    const ir_dot_attrs *dot;
    const ir_conv_attrs *conv;
    const ir_sort_attrs *sort;
    const ir_fft_attrs *fft;
    const ir_triangle_attrs *triangle;
    const ir_rng_attrs *rng;
    const ir_loop_attrs *loop;
    const ir_batch_norm_attrs *batch_norm;
    const ir_sharding_attrs *sharding;
    const ir_custom_attrs *custom;
    const ir_call_attrs *call;
  };
  base_loc loc; /* the user's line; ops that a pass makes inherit it */
  ir_block *block;
  ir_op *prev, *next;
};

typedef BASE_LIST(ir_value *) ir_values;

/* There is no return op: `results` are what the block returns. */
struct ir_block {
  ir_values args, results;
  ir_op *first, *last;
  ir_op *owner; /* NULL for a function's body */
};

/* What an exporter says of a function's argument. */
typedef struct {
  const char *name; /* NULL if it has none */
  int donated_to;   /* the result that may take its memory, or -1 */
  bool is_optional; /* nothing reads it and its shape is fixed, so zeros may stand in */
  /* The exporter gave a rule for derivatives by it. Printed text has lost that rule. */
  enum { IR_NO_RULE, IR_RULE_HELD, IR_RULE_LOST } rule;
} ir_param;

typedef struct ir_func {
  const char *name; /* unique in its module, and never changed */
  ir_block *body;
  bool is_public;
  base_loc loc;
  const ir_module *module;
  BASE_LIST(ir_param) params; /* of a parsed entry; an argument that is added later has none */
} ir_func;

static inline ir_param ir_param_of(const ir_func *func, int index) {
  return index < func->params.len ? func->params.at[index] : (ir_param){.donated_to = -1};
}

struct ir_module {
  base_arena arena;
  base_map types, func_names;
  BASE_LIST(ir_func *) funcs;
  int value_count, suffix_count;
  int ranks;        /* 0, or the MPI ranks that a parser is to make shard_map run on */
  bool uses_ranks;  /* it has done so */
  int symbol_count; /* its types may use the symbols with numbers below this */
};

/* Walks that survive removing the current op, or inserting before it. */
#define IR_FOR_OPS(op, in_block)                                                                   \
  for (ir_op * (op) = (in_block)->first, *op##_next; (op) && (op##_next = (op)->next, 1);          \
       (op) = op##_next)
#define IR_FOR_OPS_BACKWARD(op, in_block)                                                          \
  for (ir_op * (op) = (in_block)->last, *op##_prev; (op) && (op##_prev = (op)->prev, 1);           \
       (op) = op##_prev)

/* Modules and functions */

ir_module *ir_module_new(void); /* NULL if out of memory; does not throw */
void ir_module_free(ir_module *module);
/* A new module that is freed with the arena. */
ir_module *ir_module_in(base_arena *owner);
/* Adds a function with an empty body. A name that is taken gets a suffix. */
ir_func *ir_func_new(ir_module *module, const char *name);
ir_func *ir_func_find(const ir_module *module, const char *name);
/* Drops every function that `entry` does not reach. */
void ir_keep_reachable(ir_module *module, ir_func *entry);

/* Sizes
 *
 * A size in a shape is a number, IR_DYNAMIC, or symbolic. A symbol stands for one size that only
 * the running program knows, such as that of a varying axis, or the length of a row. It is equal
 * only to itself, so ops on symbolic shapes are checked and their types inferred as usual; with
 * IR_DYNAMIC they are not. A symbolic size is a number times symbols: f32[n,3,m] has 3nm elements.
 *
 * A symbolic size compares as greater than the size of any array. So `size <= 1` and `count < FEW`
 * are false for it, and a shortcut for small arrays is not taken. C's arithmetic means nothing on
 * it: use the functions below. An op whose result would need more, as n + 1 or n / 2, is refused
 * when it is built. The optimiser and the back ends never see a symbol: a pass that gives it a
 * meaning (transform/sizes, transform/ragged) replaces it first. */

enum { IR_MAX_SYMBOLS = 1024 };
#define IR_SYMBOLIC_BEGIN (INT64_C(1) << 56)
#define IR_SYMBOLIC_END (IR_SYMBOLIC_BEGIN + (INT64_C(1) << 54))

static inline bool ir_is_symbolic(int64_t size) {
  return size >= IR_SYMBOLIC_BEGIN && size < IR_SYMBOLIC_END;
}
/* The symbol of this number, which the module's types may use from now on. */
int64_t ir_symbol(ir_module *module, int number);
/* The same for the symbols of a shape from another module. */
void ir_adopt_symbols(ir_module *module, const ir_dims *shape);
/* -1 unless the size is one symbol by itself. */
int ir_symbol_number(int64_t size);
/* The first axis of a symbolic size, or -1. */
int ir_symbolic_axis(const ir_dims *shape);
/* Throws if it is symbolic, and has too many symbols or too large a factor. */
int64_t ir_size_product(int64_t a, int64_t b);
/* -1 unless the divisor divides the size, whatever their symbols stand for. */
int64_t ir_size_quotient(int64_t size, int64_t divisor);
/* base_shape_bytes, with 1 for each symbol. */
int64_t ir_shape_bytes(base_dtype dtype, const ir_dims *shape);
/* Whether a type of the module can have this shape, which has no IR_DYNAMIC. Throws if a size seems
 * to come from C's arithmetic on a symbol. */
bool ir_shape_fits(const ir_module *module, base_dtype dtype, const ir_dims *shape);
/* Throws that `use` needs the number that a symbol stands for. */
_Noreturn void ir_refuse_symbol(base_loc loc, const char *use);

/* For messages: ir_size_str(size).at is "32", "?" or "3*?". */
typedef struct {
  char at[24];
} ir_size_text;
ir_size_text ir_size_str(int64_t size);

/* Types */

/* Throws if a size is negative, IR_DYNAMIC aside, or the bytes overflow. */
const ir_type *ir_tensor_type(ir_module *module, base_dtype dtype, const ir_dims *shape);
/* The same shape, of other elements. */
const ir_type *ir_with_dtype(ir_module *module, const ir_type *type, base_dtype dtype);
const ir_type *ir_scalar_type(ir_module *module, base_dtype dtype);
const ir_type *ir_token_type(ir_module *module);
/* The same type in another module. */
const ir_type *ir_import_type(ir_module *module, const ir_type *type);
/* Whether they are equal once IR_DYNAMIC stands for any size. */
bool ir_types_compatible(const ir_type *a, const ir_type *b);
/* For messages: "f32[32,784]". */
const char *ir_type_str(base_arena *arena, const ir_type *type);

static inline int64_t ir_type_bytes(const ir_type *type) {
  return type->count * base_dtype_bytes(type->dtype);
}
static inline base_dtype ir_dtype(const ir_value *v) { return v->type->dtype; }
static inline const ir_dims *ir_shape(const ir_value *v) { return &v->type->shape; }
static inline int ir_rank(const ir_value *v) { return v->type->shape.len; }
static inline int64_t ir_dim(const ir_value *v, int64_t axis) { return v->type->shape.at[axis]; }
static inline int64_t ir_count(const ir_value *v) { return v->type->count; }

/* Lists of sizes and axes */

void ir_dims_push(ir_dims *dims, int64_t item); /* throws past BASE_MAX_RANK */
void ir_dims_insert(ir_dims *dims, int position, int64_t item);
void ir_dims_remove(ir_dims *dims, int position);
ir_dims ir_dims_filled(int len, int64_t item);
ir_dims ir_dims_range(int64_t begin, int64_t end);
ir_dims ir_dims_concat(const ir_dims *a, const ir_dims *b);
/* {dims[axes[0]], dims[axes[1]], …} */
ir_dims ir_dims_pick(const ir_dims *dims, const ir_dims *axes);
/* The axes below `rank` that are not in `axes`, in order. */
ir_dims ir_dims_others(int rank, const ir_dims *axes);
/* The same axes, behind a new first one. */
ir_dims ir_dims_shifted(const ir_dims *axes);
ir_dims ir_dims_invert(const ir_dims *permutation);
/* Row-major strides, in elements. */
ir_dims ir_dims_strides(const ir_dims *shape);
int ir_dims_find(const ir_dims *dims, int64_t item); /* its position, or -1 */
bool ir_dims_equal(const ir_dims *a, const ir_dims *b);
bool ir_dims_all(const ir_dims *dims, int64_t item);
bool ir_dims_is_identity(const ir_dims *permutation);
int64_t ir_dims_product(const ir_dims *dims);
/* For messages: "[32,784]". */
const char *ir_dims_str(base_arena *arena, const ir_dims *dims);

/* Blocks and ops */

ir_block *ir_block_new(ir_module *module);
ir_value *ir_block_add_arg(ir_module *module, ir_block *block, const ir_type *type);
void ir_block_add_result(ir_module *module, ir_block *block, ir_value *value);
/* Links an unlinked op before `before`, or last if that is NULL. */
void ir_op_insert(ir_op *op, ir_block *block, ir_op *before);
void ir_op_unlink(ir_op *op);
static inline ir_block *ir_block_of(const ir_value *v) { return v->op ? v->op->block : v->block; }

/* Questions */

static inline bool ir_has_trait(const ir_op *op, unsigned traits) {
  return (ir_ops[op->code].traits & traits) != 0;
}
static inline bool ir_is_branch(const ir_op *op) {
  return op->code == IR_IF || op->code == IR_CASE;
}
static inline bool ir_is_control(const ir_op *op) {
  return op->code == IR_WHILE || ir_is_branch(op);
}
static inline bool ir_has_callee(const ir_op *op) {
  return op->code == IR_CALL || ir_has_trait(op, IR_TRANSFORM);
}
static inline bool ir_is_complex(const ir_value *v) {
  return base_is(ir_dtype(v), BASE_KIND_COMPLEX);
}
static inline ir_op *ir_defined_by(const ir_value *v, ir_opcode code) {
  return v->op && v->op->code == code ? v->op : NULL;
}
/* Whether the op, or one in its regions or callees, has a side effect. Such ops keep their order,
 * and are neither dropped nor repeated. */
bool ir_has_effect(const ir_op *op);
/* Whether all elements are one known number: a splat constant, perhaps behind ops that move. */
bool ir_splat_value(const ir_value *v, base_scalar *value);
/* Whether all elements equal `number`, with its sign if it is zero. */
bool ir_is_splat_of(const ir_value *v, double number);
/* The opcode, if the region is just `op(arg0, arg1)` or commutes to that; else IR_OPCODE_COUNT. */
ir_opcode ir_region_opcode(const ir_block *region);
/* For a reduce_window whose windows are the prefixes or the suffixes along one axis, that axis;
 * else -1. Suffixes have high padding. */
int ir_scan_axis(const ir_op *op);
/* The values from outside that the op's regions use, each once, in order of first use. */
ir_values ir_captures(base_arena *arena, const ir_op *op);
/* Sets `uses` for each value in the block and its regions. A block's result counts as a use. */
void ir_count_uses(ir_block *block);
int64_t ir_count_ops(const ir_block *block);

/* Checks every op against the specification, the nesting, and that definitions precede uses. */
void ir_verify(ir_module *module);

#endif
