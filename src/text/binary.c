/* The ways in, by a file's format: text, bytecode, or an export that JAX has serialised.
 *
 * An export becomes a function with the signature that its users see in Python. It takes every
 * array, used or not, and neither tokens nor the platform's index. If JAX's VJP is wanted, that
 * function is a mark whose rule calls it:
 *
 *   main(x, unused) = custom_vjp(x, unused) { @main(cpu, x) } { (x, unused, y, dy): @vjp(cpu, x,
 * dy) }
 */
#include "text/parser.h"

#include "ir/toolkit/compose.h"

static ir_func *parse_bytecode(ir_module *module, const bytecode_file *file, bytecode_span bytes) {
  bytecode_file passing = *file;
  passing.arena = base_temp_open();
  const bytecode_text spelled = bytecode_spell(&passing, bytes);
  ir_func *entry =
      text_parse_text(module, &(text_source){spelled.text.at, spelled.text.len, NULL, 1}, &spelled);
  base_temp_close(passing.arena);
  return entry;
}

static void require_fit(const bytecode_file *file, const bytecode_export *export, bool fits) {
  if (!fits) bytecode_damaged(file, export->module.at, "the module does not fit its description");
}

static ir_value **call(ir_builder *b, ir_func *callee, ir_values in) {
  return ir_build(b, &(ir_spec){IR_CALL, in.len, callee->body->results.len, .in = in.at,
                                .attrs = &(ir_call_attrs){.callee = callee}})
      ->out;
}

static const ir_type *type_of_unused(ir_module *module, const bytecode_argument *arg) {
  ir_dims shape = {0};
  for (int i = 0; i < arg->rank; i++) ir_dims_push(&shape, arg->shape[i]);
  return ir_tensor_type(module, arg->dtype, &shape);
}

/* The name of a parameter, such as "args[1]", if this array's name is that and then its path. */
static const char *parameter_name(base_arena *arena, const char *name, const char *path) {
  const size_t length = strlen(name), tail = path ? strlen(path) : 0;
  if (!path || tail > length || strcmp(name + length - tail, path) != 0) return NULL;
  return base_arena_format(arena, "%.*s", (int)base_min(length - tail, 200), name);
}

/* The module has no name for an array that it does not take. But the name is its parameter's and
 * then its path, and a keyword or another array of the same parameter gives the first. A member of
 * a class has no known path, and gets a made-up one. */
static void name_unused(base_arena *arena, ir_func *func, const bytecode_export *export) {
  const bytecode_argument *args = export->args;
  ir_param *params = func->params.at;
  for (int first = 0, end; first < export->arg_count; first = end) {
    const char *parameter = NULL, *sibling = NULL;
    for (end = first; end < export->arg_count && args[end].parameter == args[first].parameter;
         end++) {
      if (!params[end].name || parameter) continue;
      sibling = params[end].name;
      parameter = parameter_name(arena, sibling, args[end].path);
    }
    if (!sibling) parameter = args[first].keyword;
    for (int i = first; i < end; i++) {
      const char *start = parameter ? parameter : sibling;
      if (params[i].name || !start) continue;
      params[i].name = parameter && args[i].path
                           ? base_arena_format(arena, "%.200s%s", parameter, args[i].path)
                           : base_arena_format(arena, "%.*s.unused%d",
                                               (int)base_min(strcspn(start, "[."), 200), start, i);
    }
  }
}

static ir_func *wrap(ir_module *module, const bytecode_file *file, const bytecode_export *export) {
  ir_func *inner = parse_bytecode(module, file, export->module);
  require_fit(file, export, inner && export->token_count <= inner->body->results.len);
  const ir_values taken = inner->body->args;
  ir_func *outer = ir_func_new(module, "main");
  outer->loc = inner->loc;
  inner->is_public = false;
  ir_builder b = {module, outer->body, .loc = outer->loc};
  ir_values in = {0};
  if (export->platform >= 0 && taken.len)
    ir_push(&b, &in, ir_scalar(&b, ir_dtype(taken.at[0]), export->platform));
  for (int i = 0; i < export->token_count; i++)
    ir_push(&b, &in, ir_build(&b, &(ir_spec){IR_AFTER_ALL, .out_count = 1})->out[0]);
  for (const bytecode_argument *arg = export->args; arg < export->args + export->arg_count; arg++) {
    require_fit(file, export, !arg->is_kept || in.len < taken.len);
    ir_value *value = ir_block_add_arg(
        module, b.block, arg->is_kept ? taken.at[in.len]->type : type_of_unused(module, arg));
    ir_param param = ir_param_of(inner, arg->is_kept ? in.len : taken.len);
    param.donated_to = (int)base_max(param.donated_to - export->token_count, -1);
    if (!arg->is_kept) param.is_optional = ir_count(value) != IR_DYNAMIC;
    BASE_PUSH(&module->arena, &outer->params, param);
    if (arg->is_kept) ir_push(&b, &in, value);
  }
  require_fit(file, export, in.len == taken.len);
  ir_value **out = call(&b, inner, in);
  for (int i = export->token_count; i < inner->body->results.len; i++)
    ir_block_add_result(module, b.block, out[i]);
  name_unused(&module->arena, outer, export);
  return outer;
}

/* JAX's VJP is the transpose of the derivative, and a rule is its conjugate transpose. */
static ir_value *conjugate(ir_builder *b, ir_value *x) {
  if (!ir_is_complex(x)) return x;
  return ir_build(b, &(ir_spec){IR_CONJ, 1, 1, .in = &x, .types = &x->type})->out[0];
}

/* An integer's cotangent is bools that are never read, though their sizes may be. */
static ir_value *empty_cotangent(ir_builder *b, ir_value *result, const ir_type *type) {
  if (type->count != IR_DYNAMIC) return ir_full(b, type, 0);
  return ir_build(b, &(ir_spec){IR_CONVERT, 1, 1, .in = &result, .types = &type})->out[0];
}

/* The last VJP has no rule of its own. It is linear in the cotangents, which forward mode needs,
 * but its derivative by an argument is not known. */
static ir_block *build_rule(const ir_builder *outer, const ir_block *body, ir_func *vjp,
                            bool is_last) {
  ir_builder b = ir_region_builder(outer);
  ir_values in = {0};
  for (int i = 0; i < body->args.len; i++)
    ir_push(&b, &in, ir_block_add_arg(b.module, b.block, body->args.at[i]->type));
  for (int i = 0; i < body->results.len; i++)
    ir_push(&b, &in, ir_block_add_arg(b.module, b.block, body->results.at[i]->type));
  for (int i = body->args.len; i < in.len; i++)
    in.at[i] = ir_is_inexact(in.at[i])
                   ? conjugate(&b, ir_block_add_arg(b.module, b.block, in.at[i]->type))
                   : empty_cotangent(&b, in.at[i], vjp->body->args.at[i]->type);
  for (int i = 0; is_last && i < body->args.len; i++)
    if (ir_is_inexact(in.at[i])) in.at[i] = ir_unary(&b, IR_PAST_RULES, in.at[i]);
  ir_value **gradients = call(&b, vjp, in);
  for (int i = 0; i < body->args.len; i++)
    if (ir_is_inexact(in.at[i]))
      ir_block_add_result(b.module, b.block, conjugate(&b, gradients[i]));
  return b.block;
}

static ir_func *parse_export(ir_module *module, const bytecode_file *file,
                             const bytecode_export *export, bool with_vjp) {
  ir_func *func = wrap(module, file, export);
  for (int i = 0; export->vjp && i < func->params.len; i++)
    if (ir_is_inexact(func->body->args.at[i]))
      func->params.at[i].rule = with_vjp ? IR_RULE_HELD : IR_RULE_LOST;
  if (!with_vjp || !export->vjp) return func;
  ir_func *vjp = parse_export(module, file, export->vjp, true);
  ir_block *body = func->body;
  bool fits = vjp->body->args.len == body->args.len + body->results.len &&
              vjp->body->results.len == body->args.len;
  for (int i = 0; fits && i < body->args.len; i++)
    fits = ir_is_discrete(body->args.at[i]) ||
           ir_types_compatible(vjp->body->results.at[i]->type, body->args.at[i]->type);
  require_fit(file, export->vjp, fits);
  ir_builder b = {module, func->body = ir_block_new(module), .loc = func->loc};
  for (int i = 0; i < body->args.len; i++)
    ir_block_add_arg(module, b.block, body->args.at[i]->type);
  const ir_op *mark =
      ir_region_op(&b, IR_CUSTOM_VJP, body->args.len, b.block->args.at, 2,
                   (ir_block *[]){body, build_rule(&b, body, vjp, !export->vjp->vjp)});
  for (int i = 0; i < mark->out_count; i++) ir_block_add_result(module, b.block, mark->out[i]);
  return func;
}

ir_func *text_parse_any(ir_module *module, const text_source *source, bool with_vjp) {
  const uint8_t *start = (const uint8_t *)(source->size ? source->bytes : "");
  const bytecode_span bytes = {start, start + source->size};
  const bool is_module = bytecode_is_module(bytes);
  if (!is_module && !bytecode_is_export(bytes)) return text_parse_text(module, source, NULL);
  const char *name = source->file ? base_arena_format(&module->arena, "%s", source->file) : NULL;
  const bytecode_file file = {bytes, name, base_temp_open(), &module->arena};
  ir_func *entry = is_module ? parse_bytecode(module, &file, bytes)
                             : parse_export(module, &file, bytecode_read_export(&file), with_vjp);
  if (!is_module) entry->is_public = true;
  base_temp_close(file.arena);
  return entry;
}
