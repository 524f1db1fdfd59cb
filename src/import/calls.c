/* Calls. Every function with a body is inlined, as it is reached. */
#include "import/translator.h"

#include "import/notes.h"

#include <string.h>

static const char *name_of(import_translator *t, llvm_ref function) {
  return import_source_name(t->arena, t->unit, import_symbol_of(function));
}

/* A struct that is passed by value arrives as a pointer, and the callee gets a copy. */
static import_value own_copy(import_translator *t, import_value argument, llvm_ref byval) {
  const int64_t bytes = import_bytes(t, import_llvm.GetTypeAttributeValue(byval));
  import_object *copy = import_object_new(t, "a struct passed by value", bytes, 1);
  BASE_PUSH(t->arena, &t->frame->locals, copy);
  import_copy(t, import_address(t, copy, 0), import_as_scalar(t, argument, IMPORT_POINTER),
              import_i64(t, bytes), false);
  return import_single(t, import_address(t, copy, 0));
}

/* A function may come up again through a callback, so it is the same call that shows recursion. The
 * support routines recurse over ranks and types, which are known. */
static void refuse_recursion(import_translator *t, llvm_ref call, llvm_ref function) {
  for (const import_frame *f = t->frame; f && import_llvm.GetSubprogram(function); f = f->caller)
    if (f->function == function && f->call == call)
      IMPORT_REFUSE(t,
                    "%s calls itself, and recursion is not supported\n  hint: write it as a loop",
                    name_of(t, function));
}

import_value import_inline(import_translator *t, llvm_ref call, llvm_ref function,
                           const import_value *args) {
  refuse_recursion(t, call, function);
  import_block *entry = base_map_get(&t->flows, function);
  if (!entry) base_map_set(&t->flows, function, entry = import_flow_of(t->arena, function));
  import_frame frame = {.caller = t->frame, function, call, {.arena = t->arena}};
  t->frame = &frame;
  for (int i = 0, count = (int)import_llvm.CountParams(function); i < count; i++) {
    llvm_ref byval = import_attribute(function, i, "byval");
    import_bind(t, import_llvm.GetParam(function, i),
                byval ? own_copy(t, args[i], byval) : args[i]);
  }
  const base_loc loc = t->b->loc;
  import_edges returns = {0};
  if (entry->failure)
    import_fail(t, import_integer(t, BASE_BOOL, true), entry->failure);
  else
    returns = import_region(t, entry, NULL);
  t->b->loc = loc;
  for (int i = 0; i < frame.locals.len; i++) import_free(t, frame.locals.at[i]);
  t->frame = frame.caller;
  return returns.len && returns.at[0].count ? returns.at[0].values[0] : (import_value){0};
}

static llvm_ref callee_of(import_translator *t, llvm_ref call) {
  llvm_ref called = import_llvm.GetCalledValue(call);
  if (import_llvm.GetValueKind(called) == LLVM_INLINE_ASM)
    IMPORT_REFUSE(t, "assembly is not supported\n  hint: write this step in plain code");
  const import_scalar pointer = import_scalar_of(t, called);
  import_use_pointer(t, pointer);
  const import_object *target = import_sole_target(pointer);
  if (!target || !target->function)
    IMPORT_REFUSE(t, "which function this calls is not known before the call\n"
                     "  hint: fix the integer that chooses it, or call each from its own branch");
  return target->function;
}

/* The support routine reagent.NAME stands for the intrinsic llvm.NAME. */
static llvm_ref stand_in_for(import_translator *t, llvm_ref function) {
  const char *symbol = import_symbol_of(function), *name = name_of(t, function);
  if (import_starts_with(symbol, "llvm."))
    function = import_llvm.GetNamedFunction(
        t->unit->module, base_arena_format(t->arena, "reagent%s", strchr(symbol, '.')));
  if (function && !import_llvm.IsDeclaration(function)) return function;
  if (import_is_output(symbol)) import_refuse_output(t);
  if (import_starts_with(symbol, "_FortranAio"))
    IMPORT_REFUSE(t, "input, files and internal writes are not supported\n"
                     "  hint: import the routine that does the arithmetic, and pass it the data");
  if (import_starts_with(symbol, "_FortranA") || import_starts_with(symbol, "llvm."))
    IMPORT_REFUSE(t,
                  "this needs the compiler's routine %s, which is not supported\n"
                  "  hint: write this step with plain loops and arithmetic",
                  name);
  IMPORT_REFUSE(t,
                "%s has no body among the files given\n  hint: add the file that defines it, or "
                "give it a function with rg_register_routine; or, if "
                "nothing depends on the call, pass over it with the spec %s=ignore",
                name, name);
}

import_value import_call(import_translator *t, llvm_ref call) {
  import_value result = {0};
  if (import_is_ignored(t, call)) return result;
  llvm_ref function = callee_of(t, call);
  if (import_llvm.IsDeclaration(function)) {
    if (import_builtin(t, import_symbol_of(function), call, &result)) return result;
    if (import_call_routine(t, import_symbol_of(function), call, &result)) return result;
    if (import_call_mpi(t, import_symbol_of(function), call, &result)) return result;
    function = stand_in_for(t, function);
  }
  if (import_starts_with(import_symbol_of(function), "_ZSt") &&
      import_is_output(import_symbol_of(function)))
    import_refuse_output(t);
  /* More arguments do no harm: Fortran adds the lengths of its strings. */
  const int count = (int)import_llvm.CountParams(function);
  if (import_llvm.IsFunctionVarArg(import_llvm.GlobalGetValueType(function)))
    IMPORT_REFUSE(
        t,
        "%s takes variable arguments, which are not supported\n  hint: declare each one; or, if "
        "nothing depends on the call, pass over it with --ignore %s",
        name_of(t, function), name_of(t, function));
  if ((int)import_llvm.GetNumArgOperands(call) < count)
    IMPORT_REFUSE(t, "%s declares %d parameters, and gets %u arguments\n  hint: pass them all",
                  name_of(t, function), count, import_llvm.GetNumArgOperands(call));
  import_value *args = BASE_NEW(t->arena, import_value, count);
  for (int i = 0; i < count; i++) args[i] = import_value_of(t, import_llvm.GetOperand(call, i));
  const uint64_t context = t->context;
  t->context = base_hash_word(context, (uintptr_t)call);
  result = import_inline(t, call, function, args);
  t->context = context;
  return result;
}

const char *import_message_of(llvm_ref call) {
  size_t length;
  llvm_ref text = import_llvm.GetOperand(call, 0);
  return import_llvm.GetValueKind(text) == LLVM_GLOBAL
             ? import_llvm.GetAsString(import_llvm.GetInitializer(text), &length)
             : "this statement cannot be carried out";
}

/* A vector that moves in a loop or a branch would lie in a place that is not known. */
bool import_may_grow(import_translator *t, llvm_ref call, ir_value *reached) {
  static const char cause[] = "this vector grows past its capacity inside a loop or a branch\n"
                              "  hint: call reserve first, with the most that it can need";
  const import_object *vector =
      import_sole_target(import_scalar_of(t, import_llvm.GetOperand(call, 0)));
  if (import_is(reached, true) && vector && vector->nesting == t->nesting) return true;
  if (import_is(reached, true)) IMPORT_REFUSE(t, cause);
  import_check(t, reached, NULL, cause);
  return false;
}

void import_fail(import_translator *t, ir_value *reached, llvm_ref failure) {
  const char *cause = "the function reached a point that its source says it cannot";
  if (import_llvm.GetInstructionOpcode(failure) == LLVM_CALL) {
    const char *name = name_of(t, import_llvm.GetCalledValue(failure));
    cause = strcmp(name, "reagent_fail") == 0 ? import_message_of(failure)
            : strstr(name, "assert")          ? "this assertion failed"
            : strstr(name, "throw") ? "an exception was thrown here, and none can be caught"
            : strstr(name, "Stop")  ? "the program stopped here"
                                    : base_arena_format(t->arena, "%s was called here", name);
  }
  const base_loc loc = t->b->loc;
  import_locate(t, failure);
  import_check(t, reached, NULL, cause);
  t->b->loc = loc;
}
