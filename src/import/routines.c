/* A routine without a body becomes a custom call, if a spec says what it does with its parameters:
 *
 *   smooth=extern(n: i32; x: in f64[n]; y: out f64[n])
 *
 * The call takes what is read, in that order. It returns the routine's value and then what is
 * written. An array passes through an object of its own, since it may be any part of the caller's.
 */
#include "import/ports.h"

#include "io/file.h"

#include <inttypes.h>
#include <string.h>

#define OPENING "extern("

typedef struct {
  const import_spec *spec;
  import_role role;
  import_scalar given; /* a number, or a pointer to `bytes` */
  int64_t bytes;
  import_grid copy;
} parameter;

const char *import_routine_spec(base_arena *arena, const char *name, const char *parameters) {
  const char *text = base_arena_format(arena, "%s=" OPENING "%s)", name, parameters);
  const import_specs whole = import_read_specs(arena, (io_words){&text, 1, 1}, false);
  if (strcmp(whole.all.at[0].name, name) != 0)
    base_throw(BASE_INVALID, BASE_NOWHERE, "'%s' is not the name of a routine", name);
  import_read_specs(arena, import_split_specs(arena, parameters), false);
  return text;
}

void import_take_routines(import_translator *t, const import_specs *specs) {
  for (import_spec *spec = specs->all.at; spec < specs->all.at + specs->all.len; spec++) {
    if (!import_starts_with(spec->value, OPENING) || !io_has_suffix(spec->value, ")")) continue;
    const char *inner = spec->value + strlen(OPENING);
    const import_routine routine = {
        spec->name, base_arena_format(t->arena, "%.*s", (int)strlen(inner) - 1, inner)};
    BASE_PUSH(t->arena, &t->routines, routine);
    spec->is_used = true;
  }
}

/* flang writes "name_", or "_QMmodulePname". */
static bool is_fortran_symbol(base_arena *arena, const char *symbol, const char *name) {
  const char *member = import_starts_with(symbol, "_QM") ? strrchr(symbol, 'P') : NULL;
  return member ? strcasecmp(member + 1, name) == 0
                : strcasecmp(symbol, base_arena_format(arena, "%s_", name)) == 0;
}

static bool is_cpp_symbol(base_arena *arena, const char *symbol, const char *name) {
  return import_starts_with(symbol, base_arena_format(arena, "_Z%zu%s", strlen(name), name));
}

/* Gives each integer that is known its value, so that sizes can name it. */
static void note_value(import_translator *t, import_spec *spec, import_scalar given) {
  if (spec->sizes || spec->role == IMPORT_OUT) return;
  if (given.tag && !base_is(spec->dtype, BASE_KIND_INTEGER)) return;
  if (given.tag) {
    const base_dtype stored = base_integer_dtype(BASE_KIND_SIGNED, base_dtypes[spec->dtype].bits);
    given = import_as_scalar(t, import_load(t, given, stored), stored);
  }
  int64_t n;
  if (base_is(ir_dtype(given.number), BASE_KIND_INTEGER) && import_is_known(given.number, &n))
    spec->value = base_arena_format(t->arena, "%" PRId64, n);
}

static parameter *read_parameters(import_translator *t, const import_routine *routine,
                                  llvm_ref call, bool by_columns) {
  const int count = (int)import_llvm.GetNumArgOperands(call);
  const import_specs specs =
      import_read_specs(t->arena, import_split_specs(t->arena, routine->parameters), false);
  if (specs.all.len && specs.all.len != count)
    IMPORT_REFUSE(t,
                  "%s gets %d arguments here, and its spec describes %d\n"
                  "  hint: describe each parameter, in order",
                  routine->name, count, specs.all.len);
  parameter *all = BASE_NEW(t->arena, parameter, count);
  for (int i = 0; i < count; i++) {
    import_spec *spec = specs.all.len ? &specs.all.at[i] : NULL;
    llvm_ref operand = import_llvm.GetOperand(call, i);
    all[i] = (parameter){.spec = spec, spec ? spec->role : 0, import_scalar_of(t, operand)};
    if (all[i].given.tag && (!all[i].role || spec->dtype == BASE_DTYPE_COUNT))
      IMPORT_REFUSE(t,
                    "argument %d of %s is passed by its address, and needs a role and a type\n"
                    "  hint: describe each parameter, as in 'n: in i32; x: inout f64[n]'",
                    i + 1, routine->name);
    if (!all[i].given.tag && spec && (spec->sizes || (spec->role & IMPORT_OUT)))
      IMPORT_REFUSE(t, "%s gets %s by value\n  hint: describe it as in, without sizes",
                    routine->name, spec->name);
    if (spec) note_value(t, spec, all[i].given);
  }
  for (parameter *p = all; p < all + count; p++) {
    if (!p->given.tag) continue;
    const ir_dims sizes = import_spec_sizes(&specs, p->spec, NULL);
    p->bytes = ir_shape_bytes(p->spec->dtype, &sizes);
    p->copy = import_grid_within(
        (import_grid){.object = import_object_new(t, p->spec->name, p->bytes, 1)}, &sizes,
        base_dtype_bytes(p->spec->dtype), by_columns);
    BASE_PUSH(t->arena, &t->frame->locals, p->copy.object);
  }
  return all;
}

static ir_value *starts_before_end(import_translator *t, const parameter *a, const parameter *b) {
  return import_compare(t, IR_LT, a->given.number,
                        import_offset(t, b->given, import_i64(t, b->bytes)).number);
}

/* With copies, the routine would not see its own writes through the other pointer. */
static void check_apart(import_translator *t, const char *name, const parameter *a,
                        const parameter *b) {
  if (!a->bytes || !b->bytes || !((a->role | b->role) & IMPORT_OUT)) return;
  ir_value *meet = import_binary(t, IR_AND, starts_before_end(t, a, b), starts_before_end(t, b, a));
  import_check(
      t, import_binary(t, IR_AND, import_compare(t, IR_EQ, a->given.tag, b->given.tag), meet), NULL,
      base_arena_format(t->arena, "%s and %s overlap in this call of %s, which writes one",
                        a->spec->name, b->spec->name, name));
}

static import_value build_call(import_translator *t, const import_routine *routine, llvm_ref call,
                               bool by_columns) {
  const int count = (int)import_llvm.GetNumArgOperands(call);
  const parameter *all = read_parameters(t, routine, call, by_columns);
  ir_module *module = t->b->module;
  ir_values in = {0};
  BASE_LIST(const ir_type *) types = {0};
  llvm_ref returned = import_llvm.TypeOf(call);
  const bool has_value = import_llvm.GetTypeKind(returned) != LLVM_VOID_TYPE;
  if (has_value &&
      (import_member_count(returned) >= 0 || import_dtype(t, returned) == IMPORT_POINTER))
    IMPORT_REFUSE(t,
                  "%s returns something else than one real number or integer\n"
                  "  hint: call a routine that writes its result through a pointer",
                  routine->name);
  if (has_value) BASE_PUSH(t->arena, &types, ir_scalar_type(module, import_dtype(t, returned)));
  for (const parameter *p = all; p < all + count; p++) {
    for (const parameter *other = all; other < p; other++) check_apart(t, routine->name, other, p);
    if (!p->given.tag) BASE_PUSH(t->arena, &in, p->given.number);
    if (p->given.tag && (p->role & IMPORT_IN)) {
      import_copy(t, import_address(t, p->copy.object, 0), p->given, import_i64(t, p->bytes),
                  false);
      BASE_PUSH(t->arena, &in, import_grid_get(t, p->copy, p->spec->dtype));
    }
    if (p->role & IMPORT_OUT)
      BASE_PUSH(t->arena, &types, ir_tensor_type(module, p->spec->dtype, &p->copy.shape));
  }
  const ir_custom_attrs attrs = {.target = base_arena_format(&module->arena, "%s", routine->name),
                                 true};
  ir_value **out = ir_build(t->b, &(ir_spec){IR_CUSTOM_CALL, in.len, types.len, .in = in.at,
                                             .attrs = &attrs, .types = types.at})
                       ->out;
  const import_value value =
      has_value ? import_single(t, import_number(*out++)) : (import_value){0};
  for (const parameter *p = all; p < all + count; p++) {
    if (!(p->role & IMPORT_OUT)) continue;
    import_grid_put(t, p->copy, *out++);
    import_copy(t, p->given, import_address(t, p->copy.object, 0), import_i64(t, p->bytes), false);
  }
  return value;
}

bool import_call_routine(import_translator *t, const char *symbol, llvm_ref call,
                         import_value *result) {
  for (const import_routine *r = t->routines.at; r < t->routines.at + t->routines.len; r++) {
    const bool is_fortran = is_fortran_symbol(t->arena, symbol, r->name);
    if (!is_fortran && strcmp(symbol, r->name) != 0 && !is_cpp_symbol(t->arena, symbol, r->name))
      continue;
    *result = build_call(t, r, call, is_fortran);
    return true;
  }
  return false;
}
