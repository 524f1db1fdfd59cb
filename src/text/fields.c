/* Filling an op's attribute struct from what was written, by the table in syntax.c. */
#include "base/decimal.h"
#include "text/parser.h"

void text_open_group(text_parser *p, text_op *op, text_span value) {
  p->at = value.at;
  text_expect(p, '#');
  text_word(p);
  for (bool more = text_open(p, '<', '>'); more && !text_accept(p, '>'); more = text_more(p, '>'))
    text_read_entry(p, &op->attrs, false);
}

static void read_layout(text_parser *p, const char letters[2], ir_conv_layout *layout) {
  const char *start = text_here(p);
  enum { BATCH, FEATURE, SPATIAL };
  ir_dims roles = {0};
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    if (roles.len == BASE_MAX_RANK)
      TEXT_REFUSE(p, start, "this layout's rank is above the limit of %d" TEXT_HINT_RANK,
                  BASE_MAX_RANK);
    if (text_accept(p, letters[0]))
      ir_dims_push(&roles, BATCH);
    else if (text_accept(p, letters[1]))
      ir_dims_push(&roles, FEATURE);
    else
      ir_dims_push(&roles, SPATIAL + (int64_t)(text_unsigned(p) & INT64_MAX / 2));
  }
  for (int role = 0; role < roles.len || role < SPATIAL; role++) {
    int axis = ir_dims_find(&roles, role);
    if (axis < 0)
      TEXT_FAIL(p, start, "a layout must name '%c', '%c' and the spatial axes from 0, once each",
                letters[0], letters[1]);
    if (role == BATCH) layout->batch = axis;
    if (role == FEATURE) layout->feature = axis;
    if (role >= SPATIAL) ir_dims_push(&layout->spatial, axis);
  }
}

/* The form that names each number: `raw input_batch_dimension = 0, …`. In VHLO they are the op's
 * own attributes. */
static void decode_raw_layouts(text_parser *p, text_op *op, ir_conv_layout layouts[3]) {
  static const char *const names[3][3] = {
      {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"},
      {"kernel_output_feature_dimension", "kernel_input_feature_dimension",
       "kernel_spatial_dimensions"},
      {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"}};
  for (int i = 0; i < 3; i++) {
    layouts[i].batch = text_decode_integer(p, text_required(p, op, names[i][0]));
    layouts[i].feature = text_decode_integer(p, text_required(p, op, names[i][1]));
    const text_attr *spatial = text_attr_named(&op->attrs, names[i][2]);
    if (spatial) layouts[i].spatial = text_decode_dims(p, spatial->value);
  }
}

static void decode_layouts(text_parser *p, text_op *op, text_span value,
                           ir_conv_layout layouts[3]) {
  p->at = value.at;
  if (text_accept(p, '#')) {
    text_word(p);
    text_expect(p, '<');
  }
  if (text_accept_word(p, "raw")) {
    do text_read_entry(p, &op->attrs, false);
    while (text_more(p, '>'));
    decode_raw_layouts(p, op, layouts);
    return;
  }
  for (int i = 0; i < 3; i++) {
    if (i) text_expect_word(p, i == 1 ? "x" : "->");
    read_layout(p, text_conv_letters[i], &layouts[i]);
  }
}

static void decode_padding(text_parser *p, text_span value, ir_dims sides[2]) {
  text_integers pairs = text_decode_integers(p, value);
  if (pairs.len % 2) TEXT_FAIL(p, value.at, "padding needs a low and a high amount for each axis");
  for (int i = 0; i < pairs.len; i++) ir_dims_push(&sides[i % 2], pairs.at[i]);
}

typedef BASE_LIST(int) choice_list;

static choice_list decode_enums(text_parser *p, text_span value, const text_enum *choices) {
  choice_list list = {0};
  p->at = value.at;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    text_span item = text_skip_value(p, false);
    const char *resume = p->at;
    BASE_PUSH(p->arena, &list, text_decode_enum(p, item, choices));
    p->at = resume;
  }
  return list;
}

static void decode_field(text_parser *p, text_op *op, const text_field *field, text_span value,
                         void *at) {
  _Static_assert(sizeof(ir_activity) == sizeof(int), "enumerators are stored as int");
  switch (field->kind) {
  case TEXT_FIELD_INTEGER:
  case TEXT_FIELD_I32: *(int64_t *)at = text_decode_integer(p, value); break;
  case TEXT_FIELD_BOOL: *(bool *)at = text_decode_bool(p, value); break;
  case TEXT_FIELD_ENUM: *(int *)at = text_decode_enum(p, value, field->choices); break;
  case TEXT_FIELD_DIMS:
  case TEXT_FIELD_FLAGS: *(ir_dims *)at = text_decode_dims(p, value); break;
  case TEXT_FIELD_PADDING: decode_padding(p, value, at); break;
  case TEXT_FIELD_LAYOUTS: decode_layouts(p, op, value, at); break;
  case TEXT_FIELD_F32: {
    float number = 0;
    p->at = value.at;
    text_read_element(p, BASE_F32, &number, 0);
    *(double *)at = number;
    break;
  }
  case TEXT_FIELD_PRECISION: {
    choice_list list = decode_enums(p, value, &text_precisions);
    for (int i = 0; i < list.len; i++) *(int *)at = (int)base_max(*(int *)at, list.at[i]);
    break;
  }
  case TEXT_FIELD_ACTIVITIES: {
    choice_list list = decode_enums(p, value, &text_activities);
    *(ir_activities *)at = (ir_activities){list.len, (const ir_activity *)list.at};
    break;
  }
  }
}

static void fill_missing(ir_dims *dims, int len, int64_t item) {
  if (dims->len == 0) *dims = ir_dims_filled(len, item);
}

static void complete_window(ir_window_attrs *window, int rank, bool size_is_optional) {
  if (size_is_optional) fill_missing(&window->size, rank, 1);
  fill_missing(&window->stride, rank, 1);
  fill_missing(&window->low, rank, 0);
  fill_missing(&window->high, rank, 0);
  fill_missing(&window->base_dilation, rank, 1);
  fill_missing(&window->window_dilation, rank, 1);
}

static void complete_conv(ir_conv_attrs *conv) {
  int rank = conv->lhs.spatial.len;
  fill_missing(&conv->stride, rank, 1);
  fill_missing(&conv->low, rank, 0);
  fill_missing(&conv->high, rank, 0);
  fill_missing(&conv->lhs_dilation, rank, 1);
  fill_missing(&conv->rhs_dilation, rank, 1);
  fill_missing(&conv->reversal, rank, 0);
}

static void complete_compare(text_parser *p, text_op *op, ir_compare_attrs *compare) {
  static const char *const names[] = {"NOTYPE", "TOTALORDER", "FLOAT", "SIGNED", "UNSIGNED", NULL};
  const text_attr *attr = text_attr_named(&op->attrs, "compare_type");
  int type = attr ? text_decode_enum(p, attr->value, &(text_enum){"comparison_type", names}) : 0;
  if (type == 0 || op->in.len == 0 || ir_dtype(op->in.at[0]) == BASE_BOOL) return;
  base_dtype dtype = ir_dtype(op->in.at[0]);
  compare->total_order = type == 1;
  const char *right = text_comparison_type(dtype, compare->total_order);
  if (strcmp(names[type], right) != 0)
    TEXT_FAIL(p, attr->value.at, "%s cannot be compared as %s\n  hint: use %s",
              base_dtypes[dtype].stablehlo_name, names[type], right);
}

/* The pretty form gives both operands' axes at once: `contracting_dims = [1] x [0]`. */
static void decode_axis_pair(text_parser *p, text_op *op, const char *name, ir_dims *lhs,
                             ir_dims *rhs) {
  const text_attr *attr = text_attr_named(&op->attrs, name);
  if (!attr) return;
  *lhs = text_decode_dims(p, attr->value);
  text_expect(p, 'x');
  *rhs = text_decode_dims(p, (text_span){p->at, attr->value.end});
}

static void complete_dot(text_parser *p, text_op *op, ir_dot_attrs *dot) {
  decode_axis_pair(p, op, "batching_dims", &dot->lhs_batch, &dot->rhs_batch);
  decode_axis_pair(p, op, "contracting_dims", &dot->lhs_contract, &dot->rhs_contract);
  /* An algorithm allows less precision, and we give all that the types have. */
  if (text_attr_named(&op->attrs, "algorithm")) dot->precision = IR_PRECISION_HIGHEST;
}

/* `[start:limit:stride, …]` */
static void complete_slice(text_parser *p, text_op *op, ir_slice_attrs *slice) {
  const text_attr *ranges = text_attr_named(&op->attrs, "ranges");
  if (!ranges) return;
  *slice = (ir_slice_attrs){0};
  p->at = ranges->value.at;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    if (slice->start.len == BASE_MAX_RANK)
      TEXT_REFUSE(p, p->at, "this slice's rank is above the limit of %d" TEXT_HINT_RANK,
                  BASE_MAX_RANK);
    ir_dims_push(&slice->start, text_integer(p));
    text_expect(p, ':');
    ir_dims_push(&slice->limit, text_integer(p));
    ir_dims_push(&slice->stride, text_accept(p, ':') ? text_integer(p) : 1);
  }
}

/* `format = e5m10` */
static bool decode_format(text_parser *p, text_op *op, ir_precision_attrs *precision) {
  const text_attr *format = text_attr_named(&op->attrs, "format");
  if (!format) return false;
  p->at = format->value.at;
  text_expect(p, 'e');
  precision->exponent_bits = text_integer(p);
  text_expect(p, 'm');
  precision->mantissa_bits = text_integer(p);
  return true;
}

static void complete(text_parser *p, text_op *op, ir_opcode code, void *attrs) {
  int rank = op->in.len ? ir_rank(op->in.at[0]) : 0;
  switch (code) {
  case IR_REDUCE_WINDOW: complete_window(attrs, rank, false); break;
  case IR_SELECT_AND_SCATTER: complete_window(attrs, rank, true); break;
  case IR_CONVOLUTION:
  case IR_DYNAMIC_CONV: complete_conv(attrs); break;
  case IR_COMPARE: complete_compare(p, op, attrs); break;
  case IR_DOT_GENERAL: complete_dot(p, op, attrs); break;
  case IR_SLICE: complete_slice(p, op, attrs); break;
  case IR_TOP_K: text_attr_named(&op->attrs, "is_stable"); break; /* ours always is */
  case IR_SORT: {
    ir_sort_attrs *sort = attrs;
    if (!text_attr_named(&op->attrs, "dimension")) sort->axis = -1;
    if (sort->axis < 0 && sort->axis >= -rank) sort->axis += rank;
    break;
  }
  default: break;
  }
}

void text_decode_fields(text_parser *p, text_op *op, ir_opcode code, void *attrs) {
  const text_syntax *syntax = &text_syntaxes[code];
  if (code == IR_REDUCE_PRECISION && decode_format(p, op, attrs)) return;
  const text_attr *group = syntax->group ? text_attr_named(&op->attrs, syntax->group) : NULL;
  if (group) text_open_group(p, op, group->value);
  for (const text_field *field = syntax->fields; field && field->name; field++) {
    const text_attr *attr =
        field->short_name ? text_attr_named(&op->attrs, field->short_name) : NULL;
    if (!attr) attr = text_attr_named(&op->attrs, field->name);
    if (!attr && field->kind == TEXT_FIELD_LAYOUTS && p->bytecode) {
      decode_raw_layouts(p, op, (void *)((char *)attrs + field->offset));
      continue;
    }
    if (!attr && !field->required) continue;
    text_span value = attr ? attr->value : text_required(p, op, field->name);
    decode_field(p, op, field, value, (char *)attrs + field->offset);
  }
  complete(p, op, code, attrs);
}
