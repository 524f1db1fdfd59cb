/* Variables and arithmetic, as C++ and Fortran have them. */
#include "reagent/binding.h"

#include "trace/object/handle.h"
#include "trace/record/record.h"
#include "trace/storage/array.h"

/* NULL unless the handle is that of an array which can be used here. */
static trace_array *usable(rg_array x) {
  trace_object *object = trace_peek(x.id);
  if (!object || object->type != &trace_array_class) return NULL;
  return trace_is_in_reach((trace_array *)object) ? (trace_array *)object : NULL;
}

static bool is_carried(const trace_array *array) {
  return trace_here.body_depth || (trace_here.recorder && !array->trace);
}

int rg_traits_(rg_array x) {
  const trace_array *array = usable(x);
  if (!array) return 0;
  const trace_residence residence = array->storage.residence;
  const bool borrows = array->parent || array->storage.is_shared_on_device ||
                       residence == TRACE_WRAPPED || residence == TRACE_PLACEHOLDER;
  return RG_LIVE_ | (borrows ? RG_BORROWS_ : 0) |
         (atomic_load(&array->object.references) > 1 ? RG_HELD_ : 0) |
         (trace_handle_scope(x.id) < trace_here.scope_depth ? RG_OUTER_ : 0) |
         (is_carried(array) ? RG_CARRIED_ : 0) | (array->step == TRACE_MASK ? RG_SHAPELESS_ : 0);
}

uint32_t *rg_notes_(rg_array x) { return trace_handle_notes(x.id); }

static void *share(const trace_call *c) {
  trace_array *array = trace_any_array_arg(c->args.at[0]);
  if (c->args.at[1].value.integers[0]) array->read_only = true;
  return array;
}

rg_array rg_share_(rg_array x, bool freezes) {
  return (rg_array){trace_make(share, &(trace_call){"rg::array", .args = TRACE_ARGS(x, freezes)})};
}

static void *number(const trace_call *c) { return trace_operand_arg(c->args.at[0]); }

rg_array rg_number_(rg_arg x) {
  return (rg_array){trace_make(number, &(trace_call){"rg_copy", .args = TRACE_ARGS(x)})};
}

static bool fits(const trace_array *to, const trace_array *from, bool must_stay) {
  if (to->read_only || to->partition || from->partition) return false;
  const int to_kind = trace_kind_order(to->dtype), from_kind = trace_kind_order(from->dtype);
  if (from_kind > to_kind) return false;
  if (from->weak) return true;
  if (!trace_has_type(to, to->dtype, from->rank, from->shape)) return false;
  if (to->dtype == from->dtype) return true;
  const bool is_wider = base_dtypes[to->dtype].kind == base_dtypes[from->dtype].kind &&
                        base_dtypes[to->dtype].bits > base_dtypes[from->dtype].bits;
  return must_stay && (to_kind > from_kind || is_wider);
}

/* Whether a weak number may take the type of an array. A real must, or it would later give way to
 * f32 and lose digits; but the trials of a body must find the same types whether it runs or not. */
static bool may_harden(const trace_array *number) {
  if (trace_here.recorder && trace_here.recorder->trial) return false;
  return !is_carried(number) || base_is(number->dtype, BASE_KIND_INEXACT);
}

bool rg_update_(rg_array variable, rg_array value) {
  trace_array *to = usable(variable);
  const trace_array *from = usable(value);
  if (!to || !from) return false;
  const int scope = trace_handle_scope(variable.id);
  if (!fits(to, from, is_carried(to) || (scope && scope < trace_here.scope_depth))) return false;
  if (to->weak && !from->weak && to->dtype == from->dtype && may_harden(to)) to->weak = false;
  rg_assign(variable, value);
  return true;
}

rg_array rg_quotient_(rg_arg x, rg_arg y) {
  const char *outer_name = trace_name_set("rg_div");
  const rg_dtype dtype = rg_result_type(x, y);
  rg_array quotient = {0};
  if (dtype && rg_isdtype(dtype, "integral")) {
    RG_SCOPE;
    quotient = rg_keep(rg_floor_divide(rg_sub(x, rg_fmod(x, y)), y));
  } else if (dtype) {
    quotient = rg_div(x, y);
  }
  trace_name_restore(&outer_name);
  return quotient;
}

static void warn(const trace_call *c) { trace_warn(c->name, c->data); }

void rg_warn_(const char *what, const char *message) {
  trace_do(warn, &(trace_call){what, .data = (void *)message});
}

rg_array rg_round_away_(rg_arg x) {
  RG_SCOPE;
  const rg_array whole = rg_trunc(x);
  const rg_array moves = rg_greater_equal(rg_abs(rg_sub(x, whole)), 0.5);
  return rg_keep(rg_where(moves, rg_add(whole, rg_sign(x)), whole));
}
