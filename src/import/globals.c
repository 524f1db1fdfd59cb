/* Constants, and the objects behind globals and functions. */
#include "import/translator.h"

#include "import/notes.h"

#include <string.h>

enum {
  DEEPEST_USE = 8,
  LONGEST_FORMULA = 32,
  DEEPEST_CONSTANT = 1000 /* ends one that is set from itself */
};

static bool is_only_read(llvm_ref address, bool is_data, int depth);

static bool call_only_reads(llvm_ref call, llvm_ref address, bool is_data, int depth) {
  llvm_ref callee = import_llvm.GetCalledValue(call);
  if (import_llvm.GetValueKind(callee) != LLVM_FUNCTION) return is_data;
  for (unsigned i = 0; i < import_llvm.GetNumArgOperands(call); i++) {
    if (import_llvm.GetOperand(call, i) != address) continue;
    if (i >= import_llvm.CountParams(callee)) return false;
    if (import_llvm.IsDeclaration(callee)
            ? !import_attribute(callee, (int)i, "readonly")
            : !is_only_read(import_llvm.GetParam(callee, i), is_data, depth))
      return false;
  }
  return true;
}

/* Whether a static variable's address goes nowhere but to loads, so that it keeps its first value.
 * Fortran's DATA may go into a descriptor or to a callback too; a write there is refused where it
 * happens. */
static bool is_only_read(llvm_ref address, bool is_data, int depth) {
  if (depth > DEEPEST_USE) return false;
  for (llvm_ref use = import_llvm.GetFirstUse(address); use; use = import_llvm.GetNextUse(use)) {
    llvm_ref user = import_llvm.GetUser(use);
    const llvm_value_kind kind = import_llvm.GetValueKind(user);
    if (kind != LLVM_INSTRUCTION && kind != LLVM_CONSTANT_EXPRESSION) {
      if (is_data) continue;
      return false;
    }
    const llvm_opcode code = kind == LLVM_INSTRUCTION ? import_llvm.GetInstructionOpcode(user)
                                                      : import_llvm.GetConstOpcode(user);
    if (code == LLVM_GEP    ? !is_only_read(user, is_data, depth + 1)
        : code == LLVM_CALL ? !call_only_reads(user, address, is_data, depth + 1)
                            : code != LLVM_LOAD && !(is_data && code == LLVM_INSERT_VALUE))
      return false;
  }
  return true;
}

/* The value that a global has in every call, or NULL. */
static llvm_ref lasting_value(llvm_ref global) {
  if (import_llvm.IsDeclaration(global)) return NULL;
  llvm_ref first = import_llvm.GetInitializer(global);
  if (import_llvm.IsGlobalConstant(global)) return first;
  const int linkage = import_llvm.GetLinkage(global);
  if (linkage != LLVM_INTERNAL_LINKAGE && linkage != LLVM_PRIVATE_LINKAGE) return NULL;
  const bool is_data =
      import_starts_with(import_symbol_of(global), "_Q") && !import_llvm.IsNull(first);
  return is_only_read(global, is_data, 0) ? first : NULL;
}

/* A first value holds in every region, so it goes past the trail. Numbers go straight to the
 * arrays, so that a table is one constant. */
static void set_first_value(import_translator *t, import_object *o, import_value value) {
  void *tables[BASE_DTYPE_COUNT] = {0};
  for (const import_scalar *p = value.parts.at; p < value.parts.at + value.parts.len; p++) {
    const base_dtype dtype = import_dtype_of(*p);
    const int64_t size = import_size_of(dtype);
    import_plane *plane = import_plane_of(t, o, dtype);
    if (p->tag || p->at % size || !ir_defined_by(p->number, IR_CONSTANT)) {
      import_cell(t, plane, p->at)->now = *p;
      continue;
    }
    if (!tables[dtype]) tables[dtype] = base_arena_alloc(t->arena, o->bytes, 1);
    memcpy((char *)tables[dtype] + p->at, p->number->op->constant->blob->data, size);
    import_note_filled(t, plane, (import_span){0, p->at, p->at + size});
  }
  ir_builder start = {t->b->module, t->top, t->top->first, t->b->loc};
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++)
    if (tables[dtype])
      import_plane_of(t, o, dtype)->array.now.number =
          ir_constant(&start, dtype, &IR_DIMS(o->bytes / base_dtype_bytes(dtype)), tables[dtype]);
}

static import_object *object_of(import_translator *t, llvm_ref global) {
  import_object *o = base_map_get(&t->globals, global);
  if (o) return o;
  const bool is_function = import_llvm.GetValueKind(global) == LLVM_FUNCTION;
  const char *name = import_source_name(t->arena, t->unit, import_symbol_of(global));
  const bool is_ours = import_starts_with(import_symbol_of(global), "reagent_own_"); /* hooks.h */
  llvm_ref value = is_function || is_ours ? NULL : lasting_value(global);
  /* These are read only for calls that are ignored or refused. */
  const bool has_value =
      value || is_ours || strcmp(name, "stdout") == 0 || strcmp(name, "stderr") == 0;
  const int64_t bytes = has_value ? import_bytes(t, import_llvm.GlobalGetValueType(global)) : 0;
  o = import_object_new(t, name, bytes, 1);
  o->birth = -1; /* older than every loop, and never discarded */
  t->objects.len--;
  base_map_set(&t->globals, global, o);
  if (is_ours) return o;
  o->unwritable = base_arena_format(
      t->arena,
      "%s is constant, and is written here\n  hint: if it is a variable, name it: '%s: inout'",
      name, name);
  if (is_function) o->function = global;
  if (value) set_first_value(t, o, import_constant_value(t, value));
  if (!has_value && !is_function)
    o->unusable = base_arena_format(
        t->arena,
        "the global %s may change between calls, and is not an argument\n"
        "  hint: make it constant, or name it: '%s: in', '%s: inout', or '%s: out' for scratch",
        name, name, name, name);
  return o;
}

static import_value aggregate(import_translator *t, llvm_ref constant, llvm_ref type) {
  import_value whole = {0};
  for (int64_t i = 0, count = import_member_count(type); i < count; i++) {
    int64_t at = 0;
    import_member(t, type, i, &at);
    import_add_parts(t, &whole,
                     import_constant_value(t, import_llvm.GetAggregateElement(constant, i)), at);
  }
  return whole;
}

import_value import_constant_value(import_translator *t, llvm_ref constant) {
  llvm_ref type = import_llvm.TypeOf(constant);
  int is_inexact;
  switch (import_llvm.GetValueKind(constant)) {
  case LLVM_UNDEF:
  case LLVM_POISON: return (import_value){0};
  case LLVM_ZERO_AGGREGATE: return (import_value){.is_bytes = true};
  case LLVM_NULL: return import_single(t, import_zero(t, IMPORT_POINTER));
  case LLVM_ALIAS: return import_constant_value(t, import_llvm.AliasGetAliasee(constant));
  case LLVM_FUNCTION:
  case LLVM_GLOBAL: return import_single(t, import_address(t, object_of(t, constant), 0));
  case LLVM_CONSTANT_EXPRESSION:
    return import_evaluate(t, constant, import_llvm.GetConstOpcode(constant));
  case LLVM_CONSTANT_INT: {
    const base_dtype dtype = import_dtype(t, type);
    const int64_t n = import_llvm.ConstIntGetSExtValue(constant);
    return import_single(t, import_number(import_integer(t, dtype, n)));
  }
  case LLVM_CONSTANT_FP: {
    const base_dtype dtype = import_dtype(t, type);
    const base_scalar x = {.re = import_llvm.ConstRealGetDouble(constant, &is_inexact)};
    return import_single(t, import_number(import_constant(t, dtype, x)));
  }
  default:
    if (import_member_count(type) >= 0) return aggregate(t, constant, type);
    IMPORT_REFUSE(t, "the address of a label is not supported\n  hint: use a switch");
  }
}

/* C++ sets `const double pi = acos(-1)` as the program starts. */

/* What is stored there, or NULL. */
static llvm_ref set_at_start(llvm_ref global) {
  if (import_llvm.GetValueKind(global) != LLVM_GLOBAL) return NULL;
  llvm_ref value = NULL;
  bool is_const = false;
  for (llvm_ref use = import_llvm.GetFirstUse(global); use; use = import_llvm.GetNextUse(use)) {
    llvm_ref user = import_llvm.GetUser(use);
    if (import_is_instruction(user, LLVM_STORE) && import_llvm.GetOperand(user, 1) == global)
      value = import_llvm.GetOperand(user, 0);
    is_const |= import_is_instruction(user, LLVM_CALL) &&
                import_starts_with(import_symbol_of(import_llvm.GetCalledValue(user)),
                                   "llvm.invariant.start");
  }
  return is_const ? value : NULL;
}

/* Works the value out here, if it is arithmetic on constants. */
static bool repeat(import_translator *t, llvm_ref value, int depth) {
  const llvm_value_kind kind = import_llvm.GetValueKind(value);
  if (kind == LLVM_FUNCTION)
    return import_llvm.IsDeclaration(value) || import_starts_with(import_symbol_of(value), "_ZSt");
  if (kind != LLVM_INSTRUCTION) return kind == LLVM_CONSTANT_INT || kind == LLVM_CONSTANT_FP;
  const llvm_opcode code = import_llvm.GetInstructionOpcode(value);
  const bool is_plain = (code >= LLVM_ADD && code <= LLVM_XOR) ||
                        (code >= LLVM_TRUNC && code <= LLVM_FPEXT) || code == LLVM_FNEG ||
                        code == LLVM_CALL;
  if (depth > LONGEST_FORMULA ||
      !(is_plain || (code == LLVM_LOAD && set_at_start(import_llvm.GetOperand(value, 0)))))
    return false;
  for (int i = 0; is_plain && i < import_llvm.GetNumOperands(value); i++)
    if (!repeat(t, import_llvm.GetOperand(value, i), depth + 1)) return false;
  import_bind(t, value, import_evaluate(t, value, code));
  return true;
}

bool import_read_late_constant(import_translator *t, llvm_ref address, import_value *value) {
  llvm_ref stored = set_at_start(address);
  if (!stored || t->depth > DEEPEST_CONSTANT) return false;
  t->depth++;
  const bool is_known = repeat(t, stored, 0);
  t->depth--;
  if (is_known) *value = import_value_of(t, stored);
  return is_known;
}
