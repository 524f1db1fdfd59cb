/* One function: its arguments laid out, its body translated, and its results read back. */
#include "import/ports.h"

#include <string.h>

enum { REGISTER_BYTES = 8, MOST_BYTES_IN_REGISTERS = 16, MOST_TRANSLATIONS = 8 };

typedef BASE_LIST(import_value) import_values;

static bool is_pointer(llvm_ref value) {
  return import_llvm.GetTypeKind(import_llvm.TypeOf(value)) == LLVM_POINTER_TYPE;
}

static _Noreturn void refuse_signature(import_translator *t, const import_signature *signature) {
  IMPORT_REFUSE(t,
                "%s has %s\n  hint: import a routine that takes plain arrays, and calls this one",
                import_source_name(t->arena, t->unit, import_symbol_of(signature->function)),
                signature->is_fortran
                    ? "a string or a procedure among its parameters, or an allocatable result"
                    : "parameters that its source does not show, as `...` brings");
}

/* One parameter of the source's may be none, one or two of LLVM's: a small struct travels in
 * registers, and a large one behind a pointer. */
static void pass(import_ports *ports, const import_signature *signature,
                 import_member_note parameter, import_values *args) {
  import_translator *t = ports->t;
  llvm_ref function = signature->function;
  const int count = (int)import_llvm.CountParams(function);
  const import_type type = import_type_of(t->arena, t->unit, parameter.type);
  if (type.kind == IMPORT_STRUCT && !type.members.len && !signature->is_fortran) return;
  if (args->len == count || (signature->is_fortran && parameter.type == IMPORT_NO_NOTE))
    refuse_signature(t, signature);
  const bool is_address = is_pointer(import_llvm.GetParam(function, args->len));
  if (signature->is_fortran && is_address && parameter.name &&
      import_take_word(&ports->specs, parameter.name, "absent")) {
    BASE_PUSH(t->arena, args, import_single(t, import_zero(t, IMPORT_POINTER)));
    return;
  }
  const import_scalar address =
      import_lay_out(ports, parameter, signature->is_fortran && is_address);
  if (is_address && (signature->is_fortran || type.bytes > MOST_BYTES_IN_REGISTERS ||
                     import_attribute(function, args->len, "byval"))) {
    BASE_PUSH(t->arena, args, import_single(t, address));
    return;
  }
  for (int64_t at = 0; at < type.bytes && args->len < count;) {
    llvm_ref part = import_llvm.TypeOf(import_llvm.GetParam(function, args->len));
    const import_scalar from = import_offset(t, address, import_i64(t, at));
    import_value value = import_load_typed(t, from, part);
    if (type.kind == IMPORT_NUMBER && type.dtype == BASE_BOOL)
      value = import_single(t, import_number(import_convert(t, import_read(t, from, BASE_I8).number,
                                                            import_dtype(t, part))));
    BASE_PUSH(t->arena, args, value);
    at += base_round_up(import_bytes(t, part), REGISTER_BYTES);
  }
}

import_globals import_named_globals(base_arena *arena, const import_unit *unit,
                                    const import_signature *signature, const import_specs *specs) {
  import_globals globals = {0};
  const import_members *parameters = &signature->parameters;
  for (const import_spec *spec = specs->all.at; spec < specs->all.at + specs->all.len; spec++) {
    import_member_note variable = {
        .name = base_arena_format(arena, "%.*s", (int)strcspn(spec->name, ".-%"), spec->name)};
    llvm_ref global = import_find_global(arena, unit, signature, variable.name, &variable.type);
    bool is_taken = !global || import_llvm.IsGlobalConstant(global);
    for (int i = 0; i < globals.len; i++) is_taken |= globals.at[i].global == global;
    for (int i = 0; i < parameters->len; i++)
      is_taken |= parameters->at[i].name &&
                  import_is_same_name(specs, parameters->at[i].name, variable.name);
    if (!is_taken) BASE_PUSH(arena, &globals, (import_global){global, variable});
  }
  return globals;
}

/* A spec that names no parameter names a global, or only helps to write sizes. */
static void lay_out_globals(import_ports *ports, const import_signature *signature) {
  import_translator *t = ports->t;
  const import_globals globals = import_named_globals(t->arena, t->unit, signature, &ports->specs);
  for (const import_global *g = globals.at; g < globals.at + globals.len; g++)
    if (!base_map_get(&t->globals, g->global))
      base_map_set(&t->globals, g->global, import_lay_out(ports, g->variable, true).targets.at[0]);
  for (const import_spec *spec = ports->specs.all.at;
       spec < ports->specs.all.at + ports->specs.all.len; spec++) {
    if (spec->is_used) continue;
    base_text names = {.arena = t->arena};
    base_text_put(&names, "");
    for (int i = 0; i < ports->parameters.len; i++)
      if (ports->parameters.at[i].name)
        base_text_format(&names, " %s", ports->parameters.at[i].name);
    import_refuse_spec(spec,
                       "no parameter, member or global is named %s\n  hint: the parameters are:%s",
                       spec->name, names.at);
  }
}

static void translate(import_translator *t, const import_signature *signature, io_words specs,
                      import_result *result) {
  llvm_ref function = signature->function;
  import_ports ports = {.t = t,
                        import_read_specs(t->arena, specs, signature->is_fortran),
                        signature->is_fortran,
                        signature->parameters};
  ports.specs.t = t;
  for (import_spec *spec = ports.specs.all.at; spec < ports.specs.all.at + ports.specs.all.len;
       spec++)
    if (import_take_word(&ports.specs, spec->name, "ignore"))
      BASE_PUSH(t->arena, &t->ignored, spec->name);
  import_take_routines(t, &ports.specs);
  import_take_comm(t, &ports.specs);
  llvm_ref returned_type = import_llvm.GetReturnType(import_llvm.GlobalGetValueType(function));
  llvm_ref sret = import_llvm.CountParams(function) ? import_attribute(function, 0, "sret") : NULL;
  if (sret) returned_type = import_llvm.GetTypeAttributeValue(sret);
  const bool has_value = import_llvm.GetTypeKind(returned_type) != LLVM_VOID_TYPE;
  import_object *value = import_object_new(t, "the function's value",
                                           has_value ? import_bytes(t, returned_type) : 0, 1);
  const base_loc loc = t->b->loc;
  if (signature->is_fortran && import_llvm.GetTypeKind(returned_type) == LLVM_STRUCT_TYPE &&
      import_llvm.GetStructName(returned_type))
    refuse_signature(t, signature);

  import_values args = {0};
  if (sret) BASE_PUSH(t->arena, &args, import_single(t, import_address(t, value, 0)));
  for (int i = 0; i < signature->parameters.len; i++)
    pass(&ports, signature, signature->parameters.at[i], &args);
  lay_out_globals(&ports, signature);
  t->b->loc = loc;
  if (args.len != (int)import_llvm.CountParams(function) ||
      import_llvm.IsFunctionVarArg(import_llvm.GlobalGetValueType(function)))
    refuse_signature(t, signature);

  import_value returned = import_inline(t, NULL, function, args.at);
  import_end_mpi(t);
  if (returned.parts.len == 1 && ir_dtype(returned.parts.at[0].number) == BASE_BOOL)
    returned =
        import_single(t, import_number(import_convert(t, returned.parts.at[0].number, BASE_I8)));
  if (has_value && !sret) import_store(t, import_address(t, value, 0), returned, value->bytes);
  if (has_value) import_return_value(&ports, signature->result, (import_grid){.object = value});
  result->value_count = t->top->results.len;
  import_return_ports(&ports, result);
}

/* Returns false if it must be done again, with the rooms that it has found. */
static bool try_translation(ir_module *module, const import_unit *unit,
                            const import_signature *signature, io_words specs,
                            const ir_dims *bounds, base_map *rooms, import_result *result) {
  base_arena *arena = base_temp_open();
  ir_func *func = result->func;
  *result = (import_result){.func = func};
  ir_builder b = {module, func->body, NULL, func->loc};
  const base_map map = {.arena = arena};
  import_translator t = {arena,
                         unit,
                         &b,
                         b.block,
                         .next_tag = 1,
                         .rooms = rooms,
                         .constants = map,
                         .congruences = map,
                         .exact = map,
                         .flows = map,
                         .globals = map,
                         .files = map,
                         .guesses = map,
                         .rules = map,
                         .exposed = map};
  /* Later constants go before this op, so a try can unlink all behind its start. */
  import_i64(&t, 0);
  import_take_sizes(&t, bounds);
  translate(&t, signature, specs, result);
  const bool fit = import_rooms_fit(&t);
  base_temp_close(arena);
  return fit;
}

import_result import_function(ir_module *module, const import_unit *unit, const char *name,
                              io_words specs) {
  return import_for_sizes(module, unit, name, specs, &IR_NO_DIMS);
}

import_result import_for_sizes(ir_module *module, const import_unit *unit, const char *name,
                               io_words specs, const ir_dims *bounds) {
  base_arena *arena = base_temp_open();
  const import_signature signature = import_find_function(arena, unit, name);
  import_result result = {.func = ir_func_new(module, "main")};
  result.func->is_public = true;
  if (signature.loc.file)
    result.func->loc = (base_loc){
        .file = base_arena_format(&module->arena, "%s", signature.loc.file), signature.loc.line};
  base_map rooms = {.arena = arena};
  for (int tries = 1; !try_translation(module, unit, &signature, specs, bounds, &rooms, &result);
       tries++) {
    if (tries == MOST_TRANSLATIONS)
      base_throw(BASE_UNSUPPORTED, result.func->loc,
                 "the sizes of this function's allocations depend on each other without end\n"
                 "  hint: allocate the most that each can need");
    result.func->body = ir_block_new(module);
  }
  base_temp_close(arena);
  return result;
}
