/* Legalisation: the ops with which torch-mlir computes sizes. A shape is a vector of i64, and
 * becomes a constant here, for the dynamic_* ops to read (shapes.c). */
#include "ir/toolkit/lengths.h"
#include "lower/legalize/builtin.h"

static void give_shape(const lower_call *c, const ir_dims *shape) {
  ir_builder *b = c->site->b;
  ir_value *sizes[BASE_MAX_RANK];
  const bool is_known = ir_symbolic_axis(shape) < 0;
  for (int k = 0; !is_known && k < shape->len; k++)
    sizes[k] = ir_reshape(b, ir_length(b, shape->at[k]), &IR_DIMS(1));
  c->site->out[0] = is_known ? ir_constant(b, BASE_I64, &IR_DIMS(shape->len), shape->at)
                             : ir_concatenate(b, shape->len, sizes, 0);
}

static void shape_of(const lower_call *c) { give_shape(c, ir_shape(c->site->in[0])); }

static void dimension(const lower_call *c) {
  const int64_t axis = *lower_fold_integers(c->site, c->site->in[1], 1);
  lower_require(c, axis >= 0 && axis < ir_rank(c->site->in[0]), "an axis that its operand has");
  c->site->out[0] = ir_length(c->site->b, ir_dim(c->site->in[0], axis));
}

static void element_count(const lower_call *c) {
  c->site->out[0] = ir_reduce(c->site->b, IR_MULTIPLY, c->site->in[0], &IR_DIMS(0));
}

/* The shape that NumPy's rule makes of the operands. */
static ir_dims common_shape(const lower_call *c) {
  base_arena *arena = c->site->legalizer->arena;
  ir_dims common = {0};
  for (int i = 0; i < c->in_count; i++) {
    const ir_dims shape = lower_fold_shape(c->site, c->site->in[i]), before = common;
    while (common.len < shape.len) ir_dims_insert(&common, 0, 1);
    int64_t *size = common.at + common.len - shape.len;
    for (int k = 0; k < shape.len; k++) {
      if (size[k] == 1) size[k] = shape.at[k];
      if (shape.at[k] != 1 && shape.at[k] != size[k])
        base_throw(BASE_INVALID, c->site->op->loc,
                   "the shapes %s and %s do not broadcast\n"
                   "  hint: give inputs of the sizes that the program was exported for",
                   ir_dims_str(arena, &before), ir_dims_str(arena, &shape));
    }
  }
  return common;
}

static void broadcast(const lower_call *c) {
  const ir_dims shape = common_shape(c);
  give_shape(c, &shape);
}

static void check_broadcast(const lower_call *c) {
  common_shape(c);
  c->site->out[0] = ir_scalar(c->site->b, BASE_BOOL, 1);
}

static void check(const lower_call *c) {
  const char *message = ir_setting_text(c->site->op->custom->settings, "msg");
  if (!lower_check_when_run(c->site, c->site->in[0], "a check of shapes fails") &&
      !*lower_fold_integers(c->site, c->site->in[0], 1))
    base_throw(BASE_INVALID, c->site->op->loc,
               "a check of shapes fails: %s\n"
               "  hint: give inputs of the sizes that the program was exported for",
               message ? message : "it has no message");
  c->site->out[0] = c->site->in[0];
}

static void extract(const lower_call *c) {
  lower_require(c, c->in_count && c->in_count == 1 + ir_rank(c->site->in[0]),
                "an array, and an index for each axis");
  ir_value *x = c->site->in[0];
  for (int i = 1; i < c->in_count; i++) x = ir_item(c->site->b, x, 0, c->site->in[i]);
  c->site->out[0] = x;
}

static void from_elements(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value **parts = c->site->in;
  lower_require(c, c->in_count == c->types[0]->count, "an operand for each element");
  for (int i = 0; i < c->in_count; i++) parts[i] = ir_reshape(b, parts[i], &IR_DIMS(1));
  c->site->out[0] =
      c->in_count ? ir_reshape(b, ir_concatenate(b, c->in_count, parts, 0), &c->types[0]->shape)
                  : ir_full(b, c->types[0], 0);
}

/* The walk checks the result against its declared type. */
static void cast(const lower_call *c) { c->site->out[0] = c->site->in[0]; }

/* The result's shape, whose dynamic sizes are the operands from `next` on. */
static ir_dims sized_shape(const lower_call *c, int next) {
  ir_dims shape = c->types[0]->shape;
  for (int axis = 0; axis < shape.len; axis++) {
    if (shape.at[axis] != IR_DYNAMIC) continue;
    lower_require(c, next < c->in_count, "an operand for each dynamic size");
    lower_require(c, ir_count(c->site->in[next]) == 1, "one integer for each dynamic size");
    shape.at[axis] = lower_fold_shape(c->site, c->site->in[next++]).at[0];
    lower_require(c, shape.at[axis] >= 0, "sizes of 0 or more");
  }
  return shape;
}

static void empty(const lower_call *c) {
  const ir_dims shape = sized_shape(c, 0);
  ir_builder *b = c->site->b;
  c->site->out[0] = ir_full(b, ir_tensor_type(b->module, c->types[0]->dtype, &shape), 0);
}

static void expand(const lower_call *c) {
  lower_require(c, c->in_count > 0, "an array");
  const ir_dims shape = sized_shape(c, 1);
  c->site->out[0] = ir_reshape(c->site->b, c->site->in[0], &shape);
}

/* The groups, as in [[0, 1], [2]], list the axes in order, so only their lengths matter. */
static void collapse(const lower_call *c) {
  const char *groups = ir_setting_text(c->site->op->custom->settings, "reassociation");
  lower_require(c, groups && *groups == '[', "a reassociation");
  ir_value *x = c->site->in[0];
  ir_dims shape = {0};
  int axis = 0;
  bool is_in_group = false;
  for (const char *at = groups + 1; *at; at++) {
    if (*at == '[' || *at == ']') is_in_group = *at == '[';
    if (!is_in_group || (*at != '[' && *at != ',')) continue;
    lower_require(c, axis < ir_rank(x), "groups of its operand's axes");
    if (*at == '[') ir_dims_push(&shape, 1);
    shape.at[shape.len - 1] = ir_size_product(shape.at[shape.len - 1], ir_dim(x, axis++));
  }
  c->site->out[0] = ir_reshape(c->site->b, x, &shape);
}

/* clang-format off */
const lower_builtin lower_size_builtins[] = {
  {"shape.shape_of",           shape_of,        1,         1, 0},
  {"shape.broadcast",          broadcast,       LOWER_ANY, 1, 0},
  {"shape.num_elements",       element_count,   1,         1, 0},
  {"shape.get_extent",         extract,         2,         1, 0},
  {"shape.cstr_broadcastable", check_broadcast, LOWER_ANY, 1, 0},
  {"shape.cstr_require",       check,           1,         1, 0},
  {"tensor.dim",               dimension,       2,         1, 0},
  {"tensor.extract",           extract,         LOWER_ANY, 1, 0},
  {"tensor.from_elements",     from_elements,   LOWER_ANY, 1, 0},
  {"tensor.cast",              cast,            1,         1, 0},
  {"tensor.empty",             empty,           LOWER_ANY, 1, 0},
  {"tensor.expand_shape",      expand,          LOWER_ANY, 1, 0},
  {"tensor.collapse_shape",    collapse,        1,         1, 0},
  {0},
};
/* clang-format on */
