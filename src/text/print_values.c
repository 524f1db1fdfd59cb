/* Printing attributes and constants. */
#include <math.h>
#include <string.h>

#include "base/decimal.h"
#include "text/printer.h"

enum { MAX_LISTED_ELEMENTS = 100 }; /* more are printed in hexadecimal, as MLIR does */

static void put_separator(text_printer *p, int index) {
  if (index) text_put(p, ", ");
}

void text_put_dims(text_printer *p, const ir_dims *dims) {
  text_put(p, "[");
  for (int i = 0; i < dims->len; i++) {
    put_separator(p, i);
    text_put_integer(p, dims->at[i]);
  }
  text_put(p, "]");
}

/* Constants */

/* Seven digits if they give the number back, else as many as always do. */
static void put_float(text_printer *p, base_dtype dtype, const void *data, int64_t index) {
  double value = base_load(dtype, data, index).re;
  int bytes = base_dtype_bytes(dtype);
  if (!isfinite(value)) {
    uint64_t bits = base_load(base_integer_dtype(BASE_KIND_UNSIGNED, 8 * bytes), data, index).u;
    base_text_format(&p->buffer, "0x%0*llX", 2 * bytes, (unsigned long long)bits);
    return;
  }
  char text[BASE_DECIMAL_BYTES];
  base_scalar back = {.re = 0, .im = 0};
  base_read_double(text, text + base_write_double(text, value, 7), &back.re);
  if (base_convert(BASE_F64, dtype, back).re != value)
    base_write_double(text, value, dtype == BASE_F64 ? 17 : 9);
  text_put(p, text);
}

static void put_element(text_printer *p, base_dtype dtype, const void *data, int64_t index) {
  if (base_is(dtype, BASE_KIND_COMPLEX)) {
    for (int part = 0; part < 2; part++) {
      text_put(p, part ? "," : "(");
      put_float(p, base_real_dtype(dtype), data, 2 * index + part);
    }
    text_put(p, ")");
  } else if (base_is(dtype, BASE_KIND_FLOAT)) {
    put_float(p, dtype, data, index);
  } else if (dtype == BASE_BOOL) {
    text_put(p, base_load(dtype, data, index).u ? "true" : "false");
  } else if (dtype == BASE_U64) {
    base_text_format(&p->buffer, "%llu", (unsigned long long)base_load(dtype, data, index).u);
  } else {
    text_put_integer(p, base_load(dtype, data, index).i);
  }
}

/* Returns the index after the last element printed. */
static int64_t put_list(text_printer *p, const ir_type *type, int axis, const void *data,
                        int64_t index) {
  if (axis == type->shape.len) {
    put_element(p, type->dtype, data, index);
    text_flush_if_full(p);
    return index + 1;
  }
  text_put(p, "[");
  for (int64_t i = 0; i < type->shape.at[axis]; i++) {
    put_separator(p, i > 0);
    index = put_list(p, type, axis + 1, data, index);
  }
  text_put(p, "]");
  return index;
}

static void put_hex(text_printer *p, const uint8_t *bytes, int64_t count) {
  char digits[4096];
  text_put(p, "\"0x");
  for (int64_t done = 0; done < count;) {
    size_t len = 0;
    for (; len < sizeof digits && done < count; done++) {
      digits[len++] = "0123456789ABCDEF"[bytes[done] >> 4];
      digits[len++] = "0123456789ABCDEF"[bytes[done] & 15];
    }
    base_text_append(&p->buffer, digits, len);
    text_flush_if_full(p);
  }
  text_put(p, "\"");
}

/* Versions of MLIR differ on how elements below a byte are packed, so those are always listed. */
void text_put_constant(text_printer *p, const ir_op *op) {
  const ir_type *type = op->out[0]->type;
  const void *data = op->constant->blob->data;
  text_put(p, "dense<");
  if (type->count == 0)
    text_put(p, "");
  else if (op->constant->splat || type->count == 1)
    put_element(p, type->dtype, data, 0);
  else if (type->count <= MAX_LISTED_ELEMENTS || base_dtypes[type->dtype].bits < 8)
    put_list(p, type, 0, data, 0);
  else
    put_hex(p, data, ir_type_bytes(type));
  text_put(p, ">");
}

/* Fields */

static void put_array(text_printer *p, const ir_dims *dims, bool flags) {
  text_put(p, flags ? "array<i1" : "array<i64");
  for (int i = 0; i < dims->len; i++) {
    text_put(p, i ? ", " : ": ");
    if (flags)
      text_put(p, dims->at[i] ? "true" : "false");
    else
      text_put_integer(p, dims->at[i]);
  }
  text_put(p, ">");
}

static void put_padding(text_printer *p, const ir_dims sides[2]) {
  text_put(p, "dense<[");
  for (int i = 0; i < sides[0].len; i++) {
    put_separator(p, i);
    text_put_dims(p, &IR_DIMS(sides[0].at[i], sides[1].at[i]));
  }
  base_text_format(&p->buffer, "]> : tensor<%dx2xi64>", sides[0].len);
}

static void put_layouts(text_printer *p, const ir_conv_layout layouts[3]) {
  static const char *const before[] = {"#stablehlo.conv<[", "]x[", "]->["};
  for (int i = 0; i < 3; i++) {
    text_put(p, before[i]);
    for (int axis = 0; axis < layouts[i].spatial.len + 2; axis++) {
      put_separator(p, axis);
      int spatial = ir_dims_find(&layouts[i].spatial, axis);
      if (spatial >= 0)
        text_put_integer(p, spatial);
      else
        base_text_append(&p->buffer, &text_conv_letters[i][axis == layouts[i].feature], 1);
    }
  }
  text_put(p, "]>");
}

/* A NULL dialect gives the name alone. */
static void put_enum(text_printer *p, const char *dialect, const text_enum *choices, int choice) {
  if (dialect)
    base_text_format(&p->buffer, "#%s<%s %s>", dialect, choices->mnemonic, choices->names[choice]);
  else
    text_put(p, choices->names[choice]);
}

static void put_enums(text_printer *p, const char *dialect, const text_enum *choices,
                      const int *list, int count) {
  text_put(p, "[");
  for (int i = 0; i < count; i++) {
    put_separator(p, i);
    put_enum(p, dialect, choices, list[i]);
  }
  text_put(p, "]");
}

/* A `brief` value leaves out its type. */
static void put_field(text_printer *p, const ir_op *op, const text_field *field, bool brief) {
  const void *at = (const char *)op->attrs + field->offset;
  const char *dialect = brief ? NULL : "stablehlo";
  const int *choice = at;
  switch (field->kind) {
  case TEXT_FIELD_INTEGER:
  case TEXT_FIELD_I32:
    text_put_integer(p, *(const int64_t *)at);
    if (!brief) text_put(p, field->kind == TEXT_FIELD_I32 ? " : i32" : " : i64");
    break;
  case TEXT_FIELD_BOOL: text_put(p, *(const bool *)at ? "true" : "false"); break;
  case TEXT_FIELD_F32:
    put_float(p, BASE_F32, &(float){(float)*(const double *)at}, 0);
    text_put(p, " : f32");
    break;
  case TEXT_FIELD_ENUM: put_enum(p, dialect, field->choices, *choice); break;
  case TEXT_FIELD_DIMS: brief ? text_put_dims(p, at) : put_array(p, at, false); break;
  case TEXT_FIELD_FLAGS: put_array(p, at, true); break;
  case TEXT_FIELD_PADDING: put_padding(p, at); break;
  case TEXT_FIELD_LAYOUTS: put_layouts(p, at); break;
  case TEXT_FIELD_PRECISION:
    put_enums(p, dialect, &text_precisions, (int[]){*choice, *choice}, 2);
    break;
  case TEXT_FIELD_ACTIVITIES: {
    const ir_activities *list = at;
    put_enums(p, "enzyme", &text_activities, (const int *)list->at, list->len);
    break;
  }
  }
}

/* Whether the field says no more than leaving it out would. */
static bool is_default(const ir_op *op, const text_field *field) {
  const void *at = (const char *)op->attrs + field->offset;
  const ir_dims *dims = at;
  if (field->required) return false;
  switch (field->kind) {
  case TEXT_FIELD_INTEGER: return op->code == IR_WHILE && *(const int64_t *)at == 0;
  case TEXT_FIELD_BOOL: return !*(const bool *)at;
  case TEXT_FIELD_PRECISION: return *(const int *)at == IR_PRECISION_DEFAULT;
  case TEXT_FIELD_FLAGS: return ir_dims_all(dims, 0);
  case TEXT_FIELD_PADDING: return ir_dims_all(&dims[0], 0) && ir_dims_all(&dims[1], 0);
  case TEXT_FIELD_DIMS:
    if (field->ones_by_default) return ir_dims_all(dims, 1);
    return dims->len == 0 && (field->grouped || op->code == IR_DYNAMIC_GATHER);
  default: return false;
  }
}

static void put_axis_pair(text_printer *p, const char *name, const ir_dims *lhs,
                          const ir_dims *rhs) {
  base_text_format(&p->buffer, ", %s = ", name);
  text_put_dims(p, lhs);
  text_put(p, " x ");
  text_put_dims(p, rhs);
}

void text_put_clauses(text_printer *p, const ir_op *op) {
  if (op->code == IR_DOT_GENERAL) {
    const ir_dot_attrs *dot = op->dot;
    if (dot->lhs_batch.len) put_axis_pair(p, "batching_dims", &dot->lhs_batch, &dot->rhs_batch);
    put_axis_pair(p, "contracting_dims", &dot->lhs_contract, &dot->rhs_contract);
  } else if (op->code == IR_DYNAMIC_SLICE) {
    text_put(p, ", sizes = ");
    text_put_dims(p, ir_shape(op->out[0]));
  }
  for (const text_field *field = text_syntaxes[op->code].fields; field && field->name; field++) {
    if (!field->short_name || is_default(op, field)) continue;
    put_separator(p, op->in_count);
    text_put(p, field->short_name);
    text_put(p, " = ");
    put_field(p, op, field, true);
  }
}

/* Dictionaries */

/* Opens with its first entry. */
typedef struct {
  text_printer *printer;
  const char *opener;
  int count;
} dictionary;

static void put_key(dictionary *d, const char *name) {
  text_put(d->printer, d->count++ ? ", " : d->opener);
  text_put_name(d->printer, name);
  text_put(d->printer, " = ");
}

static void put_fields(dictionary *d, const ir_op *op, bool grouped) {
  for (const text_field *field = text_syntaxes[op->code].fields; field && field->name; field++) {
    if (field->grouped != grouped || is_default(op, field)) continue;
    put_key(d, field->name);
    put_field(d->printer, op, field, grouped);
  }
}

static void put_settings(dictionary *d, ir_settings settings) {
  for (int i = 0; i < settings.len; i++) {
    put_key(d, settings.at[i].name);
    text_put(d->printer, settings.at[i].text);
  }
}

/* A parsed call has its configuration among its settings too; a built one does not. */
static void put_custom_call(dictionary *d, const ir_custom_attrs *custom) {
  if (custom->has_side_effect) {
    put_key(d, "has_side_effect");
    text_put(d->printer, "true");
  }
  put_settings(d, custom->settings);
  const char *written = ir_setting_text(custom->settings, "backend_config");
  if (custom->config.len == 0 || (written && *written == '{') ||
      ir_setting_text(custom->settings, "mhlo.backend_config"))
    return;
  put_key(d, "mhlo.backend_config");
  put_settings(&(dictionary){d->printer, "{", 0}, custom->config);
  text_put(d->printer, "}");
}

void text_put_dictionary(text_printer *p, const ir_op *op, const char *opener, const char *closer) {
  const text_syntax *syntax = &text_syntaxes[op->code];
  dictionary d = {p, opener, 0};
  if (syntax->group) {
    put_key(&d, syntax->group);
    base_text_format(&p->buffer, "#%s<", syntax->group_type);
    put_fields(&(dictionary){p, "", 0}, op, true);
    text_put(p, ">");
  }
  put_fields(&d, op, false);
  if (op->code == IR_CUSTOM_CALL) put_custom_call(&d, op->custom);
  if (op->code == IR_MAP) {
    put_key(&d, "dimensions");
    ir_dims axes = ir_dims_range(0, ir_rank(op->in[0]));
    put_array(p, &axes, false);
  }
  if (d.count) text_put(p, closer);
}
