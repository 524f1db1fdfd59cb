/* Printing modules, functions and ops, in the pretty form wherever JAX prints that. */
#include <string.h>

#include "text/printer.h"

enum { FLUSH_BYTES = 1 << 16 };

static void flush(text_printer *p) {
  if (p->buffer.len) p->sink(p->context, p->buffer.at, p->buffer.len);
  p->buffer.len = 0;
}

void text_flush_if_full(text_printer *p) {
  if (p->buffer.len >= FLUSH_BYTES) flush(p);
}

void text_put_integer(text_printer *p, int64_t number) {
  char digits[24], *end = digits + sizeof digits, *at = end;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--at = (char)('0' + rest % 10);
  while (rest /= 10);
  if (number < 0) *--at = '-';
  base_text_append(&p->buffer, at, (size_t)(end - at));
}

static void put_quoted(text_printer *p, const char *name) {
  text_put(p, "\"");
  for (const char *at = name; *at; at++) {
    if (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
      base_text_append(&p->buffer, at, 1);
    else
      base_text_format(&p->buffer, "\\%02X", (unsigned char)*at);
  }
  text_put(p, "\"");
}

void text_put_name(text_printer *p, const char *name) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.$";
  (name[0] >= 'A' && !name[strspn(name, plain)] ? text_put : put_quoted)(p, name);
}

static void put_symbol(text_printer *p, const ir_func *func) {
  bool displaced = p->entry && strcmp(func->name, "main") == 0;
  text_put(p, "@");
  text_put_name(p, func == p->entry ? "main" : displaced ? p->other_main : func->name);
}

static void put_type(text_printer *p, const ir_type *type) {
  char *name = base_map_get(&p->type_names, type);
  if (!name) {
    base_text text = {.arena = p->buffer.arena};
    text_put_type(&text, type->token && p->annotations ? &(ir_type){.dtype = BASE_BOOL} : type);
    base_map_set(&p->type_names, type, name = text.at);
  }
  text_put(p, name);
}

static void put_value(text_printer *p, const ir_value *value) {
  text_put(p, value->op ? "%" : "%arg");
  text_put_integer(p, p->numbers[value->id]);
  if (!value->op || value->op->out_count == 1) return;
  text_put(p, "#");
  text_put_integer(p, value->index);
}

static void put_values(text_printer *p, ir_value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    if (i) text_put(p, ", ");
    put_value(p, values[i]);
  }
}

static void put_types(text_printer *p, ir_value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    if (i) text_put(p, ", ");
    put_type(p, values[i]->type);
  }
}

static void put_result_types(text_printer *p, ir_value *const *values, int count) {
  text_put(p, count == 1 ? " -> " : " -> (");
  put_types(p, values, count);
  if (count != 1) text_put(p, ")");
}

static void put_function_type(text_printer *p, const ir_op *op) {
  text_put(p, " : (");
  put_types(p, op->in, op->in_count);
  text_put(p, ")");
  put_result_types(p, op->out, op->out_count);
}

static bool has_one_type(const ir_op *op) {
  for (int i = 0; i < op->in_count; i++)
    if (op->in[i]->type != op->out[0]->type) return false;
  return true;
}

static void put_op_types(text_printer *p, const ir_op *op) {
  if (strncmp(ir_ops[op->code].name, "chlo.", 5) == 0) {
    text_put(p, " : ");
    put_types(p, op->in, op->in_count);
    put_result_types(p, op->out, op->out_count);
  } else if (op->code == IR_IOTA || op->code == IR_CONSTANT || op->code == IR_AFTER_ALL ||
             op->code == IR_REVERSE || op->code == IR_SHARDING ||
             (ir_has_trait(op, IR_ELEMENTWISE) && op->code != IR_COMPARE && op->code != IR_SELECT &&
              has_one_type(op))) {
    text_put(p, " : ");
    put_type(p, op->out[0]->type);
  } else {
    put_function_type(p, op);
  }
}

static void new_line(text_printer *p) {
  text_flush_if_full(p);
  text_put(p, "\n");
  for (int i = 0; i < p->indent; i++) text_put(p, "  ");
}

static void put_annotation(text_printer *p, const char *before, const char *entries) {
  if (entries) base_text_format(&p->buffer, "%s{%s}", before, entries);
}

static void put_description(text_printer *p, ir_param param) {
  const bool is_donated = param.donated_to >= 0;
  if (param.rule) text_put(p, is_donated ? " {reagent.rule_lost, " : " {reagent.rule_lost}");
  if (is_donated)
    base_text_format(&p->buffer, "%stf.aliasing_output = %d : i32}", param.rule ? "" : " {",
                     param.donated_to);
  if (!param.name) return;
  text_put(p, " loc(");
  put_quoted(p, param.name);
  text_put(p, ")");
}

/* `annotations` is NULL, or has one for each. */
static void put_params(text_printer *p, const ir_block *block, const char *const *annotations) {
  text_put(p, "(");
  for (int i = 0; i < block->args.len; i++) {
    if (i) text_put(p, ", ");
    p->numbers[block->args.at[i]->id] = p->arg_count++;
    put_value(p, block->args.at[i]);
    text_put(p, ": ");
    put_type(p, block->args.at[i]->type);
    if (annotations)
      put_annotation(p, " ", annotations[i]);
    else if (p->entry && block == p->entry->body)
      put_description(p, ir_param_of(p->entry, i));
  }
  text_put(p, ")");
}

static void put_op(text_printer *p, const ir_op *op);

/* From after the opening brace to the closing one. */
static void put_block(text_printer *p, const ir_block *block, const char *terminator) {
  p->indent++;
  for (const ir_op *op = block->first; op; op = op->next) put_op(p, op);
  new_line(p);
  text_put(p, terminator);
  if (block->results.len) {
    text_put(p, " ");
    put_values(p, block->results.at, block->results.len);
    text_put(p, " : ");
    put_types(p, block->results.at, block->results.len);
  }
  p->indent--;
  new_line(p);
  text_put(p, "}");
}

static void put_generic(text_printer *p, const ir_op *op) {
  base_text_format(&p->buffer, "\"%s\"(", ir_ops[op->code].name);
  put_values(p, op->in, op->in_count);
  text_put(p, ")");
  text_put_dictionary(p, op, " <{", "}>");
  for (int i = 0; i < op->region_count; i++) {
    text_put(p, i ? ", {" : " ({");
    if (op->regions[i]->args.len) {
      new_line(p);
      text_put(p, "^bb0");
      put_params(p, op->regions[i], NULL);
      text_put(p, ":");
    }
    put_block(p, op->regions[i], "stablehlo.return");
  }
  if (op->region_count) text_put(p, ")");
  put_function_type(p, op);
}

/* Whether the region is one commuting op, on the operand's element type. */
static bool can_apply(const ir_op *reduce) {
  const ir_block *region = reduce->regions[0];
  const ir_op *only = region->first;
  return reduce->in_count == 2 && only && only == region->last &&
         ir_region_opcode(region) == only->code && ir_has_trait(only, IR_COMMUTES) &&
         only->in[0] == region->args.at[0] && ir_dtype(only->in[0]) == ir_dtype(reduce->in[0]) &&
         only->in[0]->type == reduce->in[1]->type;
}

static void put_reduce(text_printer *p, const ir_op *op) {
  text_put(p, "(");
  put_value(p, op->in[0]);
  text_put(p, " init: ");
  put_value(p, op->in[1]);
  base_text_format(&p->buffer,
                   ") applies %s across dimensions = ", ir_ops[op->regions[0]->first->code].name);
  text_put_dims(p, &op->axes->axes);
}

static void put_while(text_printer *p, const ir_op *op) {
  text_put(p, "(");
  for (int i = 0; i < op->in_count; i++) {
    for (int r = 0; r < 2; r++) p->numbers[op->regions[r]->args.at[i]->id] = p->arg_count;
    p->arg_count++;
    if (i) text_put(p, ", ");
    put_value(p, op->regions[0]->args.at[i]);
    text_put(p, " = ");
    put_value(p, op->in[i]);
  }
  text_put(p, op->in_count ? ") : " : ")");
  put_types(p, op->in, op->in_count);
  text_put_dictionary(p, op, " attributes {", "}");
  new_line(p);
  text_put(p, "cond {");
  put_block(p, op->regions[0], "stablehlo.return");
  text_put(p, " do {");
  put_block(p, op->regions[1], "stablehlo.return");
}

static void put_call(text_printer *p, const ir_op *op) {
  if (op->code == IR_CUSTOM_CALL) {
    text_put(p, "@");
    text_put_name(p, op->custom->target);
  } else {
    put_symbol(p, op->call->callee);
  }
  text_put(p, "(");
  put_values(p, op->in, op->in_count);
  text_put(p, ")");
  text_put_dictionary(p, op, " {", "}");
}

static void put_compare(text_printer *p, const ir_op *op) {
  text_put(p, text_directions.names[op->compare->direction]);
  text_put(p, ", ");
  put_values(p, op->in, op->in_count);
  text_put(p, ", ");
  text_put(p, text_comparison_type(ir_dtype(op->in[0]), op->compare->total_order));
}

static void put_slice(text_printer *p, const ir_op *op) {
  put_value(p, op->in[0]);
  text_put(p, " [");
  for (int i = 0; i < op->slice->start.len; i++) {
    if (i) text_put(p, ", ");
    text_put_integer(p, op->slice->start.at[i]);
    text_put(p, ":");
    text_put_integer(p, op->slice->limit.at[i]);
    if (op->slice->stride.at[i] == 1) continue;
    text_put(p, ":");
    text_put_integer(p, op->slice->stride.at[i]);
  }
  text_put(p, "]");
}

static void put_pretty(text_printer *p, const ir_op *op, text_layout layout) {
  text_put(p, ir_ops[op->code].name);
  bool bare = op->code == IR_AFTER_ALL && op->in_count == 0;
  if (layout != TEXT_REDUCE && layout != TEXT_WHILE && !bare)
    text_put(p, layout == TEXT_PARENS ? "(" : " ");
  switch (layout) {
  case TEXT_WHILE: put_while(p, op); return;
  case TEXT_VALUE:
    text_put_dictionary(p, op, "{", "} ");
    text_put_constant(p, op);
    break;
  case TEXT_REDUCE: put_reduce(p, op); break;
  case TEXT_CALL: put_call(p, op); break;
  case TEXT_COMPARE: put_compare(p, op); break;
  case TEXT_SLICE: put_slice(p, op); break;
  case TEXT_SHARDED:
    put_value(p, op->in[0]);
    text_put(p, " ");
    text_put_sharding(&p->buffer, op->sharding);
    break;
  case TEXT_PAIRWISE:
    put_values(p, op->in, op->in_count);
    text_put(p, op->in_count ? " : " : "()");
    put_types(p, op->in, op->in_count);
    return;
  default:
    put_values(p, op->in, op->in_count);
    text_put_clauses(p, op);
    if (layout == TEXT_PARENS) text_put(p, ")");
    break;
  }
  put_op_types(p, op);
}

static void put_op(text_printer *p, const ir_op *op) {
  new_line(p);
  if (op->out_count) {
    for (int i = 0; i < op->out_count; i++) p->numbers[op->out[i]->id] = p->op_count;
    text_put(p, "%");
    text_put_integer(p, p->op_count++);
    if (op->out_count > 1) base_text_format(&p->buffer, ":%d", op->out_count);
    text_put(p, " = ");
  }
  text_layout layout = text_syntaxes[op->code].layout;
  if (op->code == IR_CONSTANT && op->out[0]->type->token && !p->annotations)
    text_put(p, "stablehlo.after_all : !stablehlo.token");
  else if (layout == TEXT_GENERIC || ir_has_trait(op, IR_MARK) ||
           (layout == TEXT_REDUCE && !can_apply(op)))
    put_generic(p, op);
  else
    put_pretty(p, op, layout);
}

static void put_func(text_printer *p, const ir_func *func) {
  const ir_block *body = func->body;
  p->op_count = p->arg_count = 0;
  new_line(p);
  text_put(p,
           (p->entry ? func == p->entry : func->is_public) ? "func.func " : "func.func private ");
  put_symbol(p, func);
  const text_annotations *annotations = func == p->entry ? p->annotations : NULL;
  put_params(p, body, annotations ? annotations->args : NULL);
  for (int i = 0; annotations && i < body->results.len; i++) {
    text_put(p, i ? ", " : " -> (");
    put_type(p, body->results.at[i]->type);
    put_annotation(p, " ", annotations->results[i]);
    if (i + 1 == body->results.len) text_put(p, ")");
  }
  if (!annotations && body->results.len) put_result_types(p, body->results.at, body->results.len);
  text_put(p, " {");
  put_block(p, body, "return");
}

static void put_module(const ir_module *module, const ir_func *entry,
                       const text_annotations *annotations, text_sink *sink, void *context,
                       int *numbers) {
  base_arena *arena = base_temp_open();
  text_printer p = {.buffer = {.arena = arena},
                    .sink = sink,
                    .context = context,
                    .entry = entry,
                    .annotations = annotations,
                    .type_names = {.arena = arena},
                    .numbers = numbers ? numbers : BASE_NEW(arena, int, module->value_count),
                    .indent = 1};
  for (int i = 0; !p.other_main || ir_func_find(module, p.other_main); i++)
    p.other_main = base_arena_format(arena, "main_%d", i);
  text_put(&p, "module");
  if (annotations) put_annotation(&p, " attributes ", annotations->module);
  text_put(&p, " {");
  if (entry) put_func(&p, entry);
  for (int i = 0; i < module->funcs.len; i++)
    if (module->funcs.at[i] != entry) put_func(&p, module->funcs.at[i]);
  text_put(&p, "\n}\n");
  flush(&p);
  base_temp_close(arena);
}

static void append_to_text(void *text, const char *bytes, size_t count) {
  base_text_append(text, bytes, count);
}

void text_print_to(const ir_module *module, const ir_func *entry, text_sink *sink, void *context) {
  put_module(module, entry, NULL, sink, context, NULL);
}

base_text text_print_for_device(base_arena *arena, const ir_module *module, const ir_func *entry,
                                const text_annotations *annotations) {
  base_text text = {.arena = arena};
  put_module(module, entry, annotations, append_to_text, &text, NULL);
  return text;
}

base_text text_print(base_arena *arena, const ir_module *module, const ir_func *entry) {
  return text_print_for_device(arena, module, entry, NULL);
}

static void discard(void *context, const char *bytes, size_t count) {
  (void)context, (void)bytes, (void)count;
}

const int *text_value_numbers(base_arena *arena, const ir_module *module, const ir_func *entry) {
  int *numbers = BASE_NEW(arena, int, module->value_count);
  put_module(module, entry, NULL, discard, NULL, numbers);
  return numbers;
}
