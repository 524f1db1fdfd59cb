/* Sizes that vary from call to call, each up to a bound.
 *
 * An array is laid out for the bounds, so that its shape is fixed and its loops can be raised. The
 * code sees the real sizes, which are arguments, and each access is checked against those:
 *
 *   n=?0; x: [2 * n], with the bound 100      x is f64[200], and x[i] fails unless i < 2 n
 *
 * Such a formula of the sizes lies at the function's start, since an object may outlive the branch
 * that made it. Equal formulas are one value there, so that the checks can be shown to be idle. */
#include "import/translator.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/linear.h"

/* The extent of a Fortran array takes about 10 ops for each axis. */
enum { MOST_STEPS = 400 };

void import_take_sizes(import_translator *t, const ir_dims *bounds) {
  ir_builder *b = t->b;
  t->bounds = *bounds;
  for (int i = 0; i < bounds->len; i++) {
    ir_value *size = ir_block_add_arg(b->module, t->top, ir_scalar_type(b->module, BASE_I64));
    t->sizes[i] = BINARY(IR_MINIMUM, BINARY(IR_MAXIMUM, size, 0), bounds->at[i]);
  }
  if (bounds->len) t->formulas_end = ir_index(b, 0)->op;
}

static ir_value *from_sizes(import_translator *t, ir_value *v, int *steps) {
  for (int i = 0; i < t->bounds.len; i++)
    if (v == t->sizes[i]) return v;
  if (import_is_known(v, NULL)) return v;
  const ir_op *op = v->op;
  if (!op || !ir_has_trait(op, IR_ELEMENTWISE) || --*steps < 0) return NULL;
  ir_value **in = BASE_NEW(t->arena, ir_value *, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    if (!(in[i] = from_sizes(t, op->in[i], steps))) return NULL;
  for (const ir_op *old = t->formulas_end->prev; old && old->in_count; old = old->prev) {
    bool is_same = old->code == op->code && old->out[0]->type == v->type &&
                   ir_attrs_equal(ir_ops[op->code].attrs, old->attrs, op->attrs);
    for (int i = 0; is_same && i < op->in_count; i++) is_same = old->in[i] == in[i];
    if (is_same) return old->out[0];
  }
  ir_builder start = ir_builder_before(t->b->module, t->formulas_end);
  ir_value *made = ir_rebuild(&start, op, in, (ir_changes){.types = &v->type})->out[0];
  import_note_congruence(t, made, import_congruence_of(t, v));
  return made;
}

ir_value *import_from_sizes(import_translator *t, ir_value *v) {
  return t->bounds.len ? from_sizes(t, v, &(int){MOST_STEPS}) : NULL;
}

ir_value *import_real_bytes(import_translator *t, const import_object *object) {
  return object->real_bytes ? object->real_bytes : import_i64(t, object->bytes);
}

bool import_have_one_size(import_translator *t, const import_object *a, const import_object *b) {
  if (a->bytes != b->bytes || !a->real_bytes != !b->real_bytes) return false;
  if (a->real_bytes == b->real_bytes) return true;
  ir_linears known = ir_linears_in(t->arena);
  ir_linear gap = *ir_linear_of(&known, a->real_bytes);
  return ir_linear_add(&gap, ir_linear_of(&known, b->real_bytes), -1) && !gap.count &&
         !gap.constant;
}
