/* The attributes of ops. Each struct has a table of its fields, so that comparing, hashing
 * and copying are written once for all of them. */
#ifndef IR_ATTRS_H
#define IR_ATTRS_H

#include "base/arena.h"
#include "base/dtype.h"

struct ir_attrs_info;

/* A shape, or a list of axes or of numbers for each axis. */
typedef struct {
  int len;
  int64_t at[BASE_MAX_RANK];
} ir_dims;

#define IR_DIMS(...)                                                                               \
  ((ir_dims){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define IR_NO_DIMS ((ir_dims){0})

/* A splat holds one element, which stands for all. */
typedef struct {
  base_blob *blob;
  bool splat;
  bool any_sign; /* a derivative's zero, which may be taken as +0 or -0; never printed */
  bool is_blank; /* zeros that no result depends on, so that a back end need not write them */
} ir_constant_attrs;

typedef struct {
  int64_t axis;
} ir_axis_attrs;

/* broadcast_dimensions, a permutation, or the axes to reverse or reduce. */
typedef struct {
  ir_dims axes;
} ir_axes_attrs;

typedef struct {
  int64_t exponent_bits, mantissa_bits;
} ir_precision_attrs;

typedef enum { IR_EQ, IR_NE, IR_LT, IR_LE, IR_GT, IR_GE } ir_direction;

typedef struct {
  ir_direction direction;
  bool total_order; /* the other comparison types follow from the element type */
} ir_compare_attrs;

typedef struct {
  int64_t k;
} ir_top_k_attrs;

typedef struct {
  ir_dims start, limit, stride;
} ir_slice_attrs;

typedef struct {
  ir_dims low, high, interior;
} ir_pad_attrs;

/* Gather and scatter are transposes, and share these. A gather's slice sizes follow from its
 * result type and are kept all the same; a scatter has none. */
typedef struct {
  ir_dims window_axes;        /* offset_dims; update_window_dims */
  ir_dims collapsed_axes;     /* collapsed_slice_dims; inserted_window_dims */
  ir_dims operand_batch_axes; /* operand_batching_dims; input_batching_dims */
  ir_dims index_batch_axes;   /* start_indices_batching_dims; scatter_indices_batching_dims */
  ir_dims index_map;          /* start_index_map; scatter_dims_to_operand_dims */
  int64_t index_vector_axis;
  ir_dims slice_sizes;
  bool sorted, unique;
  bool is_proved; /* those two hold by construction; a program's own word may be false */
} ir_gather_attrs;

/* Every list has an entry for each axis: the parser fills in the defaults. */
typedef struct {
  ir_dims size, stride, low, high, base_dilation, window_dilation;
} ir_window_attrs;

typedef enum { IR_PRECISION_DEFAULT, IR_PRECISION_HIGH, IR_PRECISION_HIGHEST } ir_precision;

typedef struct {
  ir_dims lhs_batch, rhs_batch, lhs_contract, rhs_contract;
  ir_precision precision;
} ir_dot_attrs;

/* Where a convolution's operand or result has each axis. For the filter, `batch` is the output
 * feature axis and `feature` the input feature axis. */
typedef struct {
  int64_t batch, feature;
  ir_dims spatial;
} ir_conv_layout;

/* Every list has an entry for each spatial axis. */
typedef struct {
  ir_conv_layout lhs, rhs, out;
  ir_dims stride, low, high, lhs_dilation, rhs_dilation, reversal;
  int64_t feature_groups, batch_groups;
  ir_precision precision;
} ir_conv_attrs;

typedef struct {
  int64_t axis; /* never negative */
  bool stable;
} ir_sort_attrs;

typedef enum { IR_FFT_FORWARD, IR_FFT_INVERSE, IR_FFT_REAL, IR_FFT_INVERSE_REAL } ir_fft_kind;

typedef struct {
  ir_fft_kind kind;
  ir_dims length;
} ir_fft_attrs;

typedef enum { IR_NO_TRANSPOSE, IR_TRANSPOSED, IR_ADJOINT } ir_transposition;

/* Cholesky reads `lower` alone. */
typedef struct {
  bool lower, left_side, unit_diagonal;
  ir_transposition transpose_a;
} ir_triangle_attrs;

typedef enum { IR_RNG_DEFAULT, IR_RNG_THREE_FRY, IR_RNG_PHILOX } ir_rng_algorithm;

typedef struct {
  ir_rng_algorithm algorithm;
} ir_rng_attrs;

typedef struct {
  int64_t checkpoints; /* for reverse mode; 0 leaves the choice to it */
  bool reorders_sums;  /* the terms of a float sum that it carries may be added in any order */
} ir_loop_attrs;

typedef struct {
  double epsilon;
  int64_t feature_axis;
} ir_batch_norm_attrs;

/* How an array is spread over a mesh of devices. */
enum { IR_UNSPLIT = -1, IR_ANY_SPLIT = -2 /* the partitioner chooses */ };

typedef struct {
  ir_dims mesh; /* the sizes of the mesh's axes */
  ir_dims axes; /* for each axis of the array, the mesh axis that splits it, or one of the above */
} ir_sharding_attrs;

/* Custom calls in a function that is batched with a lane for each device. Given the lane's number,
 * the first names it, and given nothing it returns it; lower_legalize removes it. The second takes
 * a value and that number, and returns that value of all the lanes; batching removes it. */
#define IR_THIS_DEVICE "reagent.this_device"
#define IR_ALL_DEVICES "reagent.all_devices"
/* A custom call that gives a u64, another each time that it runs. Given a u64 instead, it names the
 * key from which those follow. lower_legalize removes it. */
#define IR_RANDOM_KEY "reagent.random_key"
/* Custom calls between floats and quantised integers, which lower_legalize removes. Each takes an
 * array, its scales and its zero points, and the first also the least and the greatest integer. */
#define IR_QUANTISE "reagent.quantise"
#define IR_DEQUANTISE "reagent.dequantise"

/* A host function behind a custom call. It may run on any thread, never throws, and writes all of
 * `out`. Whoever made the module keeps the routine alive as long as any executable of it. */
typedef struct {
  bool (*call)(void *context, int in_count, const base_tensor *in, int out_count,
               const base_tensor *out, base_error *error);
  void *context;
  /* May be NULL. If not, the cuda back end calls this instead. It only queues kernels on the
   * stream, and the tensors' data is on the device. */
  bool (*launch)(void *context, void *stream, int in_count, const base_tensor *in, int out_count,
                 const base_tensor *out, base_error *error);
} ir_routine;

/* An attribute that we keep as it was written. */
typedef struct {
  const char *name;
  const char *text; /* the value in MLIR syntax, aliases resolved */
} ir_setting;

typedef struct {
  int len;
  const ir_setting *at;
} ir_settings;

/* The `check.*` ops are custom calls too, with their tolerances among the settings. */
typedef struct {
  const char *target;
  bool has_side_effect;
  ir_settings settings;      /* the op's other attributes */
  ir_settings config;        /* the entries of its backend_config, if that is a dictionary */
  const ir_routine *routine; /* NULL until one is bound; never printed */
} ir_custom_attrs;

typedef enum {
  IR_ACTIVE,
  IR_DUP,
  IR_CONST,
  IR_DUP_NO_NEED,
  IR_ACTIVE_NO_NEED,
  IR_CONST_NO_NEED,
} ir_activity;

typedef struct {
  int len;
  const ir_activity *at;
} ir_activities;

/* A call (a stablehlo.composite is a call of its decomposition), and Enzyme's ops. */
typedef struct {
  struct ir_func *callee;
  ir_activities activity, result_activity;
  ir_dims batch_shape;
} ir_call_attrs;

/* clang-format off */
#define IR_ATTRS_STRUCTS(X) \
  X(constant) X(axis) X(axes) X(precision) X(compare) X(top_k) X(slice) X(pad) X(gather) X(window) \
  X(dot) X(conv) X(sort) X(fft) X(triangle) X(rng) X(loop) X(batch_norm) X(sharding) X(custom) \
  X(call)
/* clang-format on */

#define IR_AS_ATTRS_INFO(name) extern const struct ir_attrs_info ir_##name##_attrs_info;
IR_ATTRS_STRUCTS(IR_AS_ATTRS_INFO)

/* An opcode's attributes, through their field table. NULL stands for an op that has none. */
uint64_t ir_attrs_hash(const struct ir_attrs_info *info, const void *attrs);
bool ir_attrs_equal(const struct ir_attrs_info *info, const void *a, const void *b);
/* A deep copy: strings and lists are copied, and a blob is retained. A callee is not followed.
 * Where the op has attributes and none are given, they are zeroed. */
void *ir_attrs_copy(base_arena *arena, const struct ir_attrs_info *info, const void *attrs);

/* A setting's text, or NULL. */
const char *ir_setting_text(ir_settings settings, const char *name);
/* A setting that starts with a number, `true` or `false`; `otherwise` if it is missing. */
double ir_setting_number(ir_settings settings, const char *name, double otherwise);

#endif
