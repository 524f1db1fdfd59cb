/* Regions: their ops in order, and the names of their values. */
#include "text/parser.h"

/* `%name`, or `%name:count`. */
typedef struct text_binding {
  text_span name;
  text_value *values;
  int count;
  int depth; /* of its region; 0 once that has ended */
  struct text_binding *hidden;
} text_binding;

static void bind(text_parser *p, text_binding *binding) {
  binding->hidden = text_find(&p->values, binding->name);
  if (binding->hidden && binding->hidden->depth == p->depth)
    TEXT_FAIL(p, binding->name.at - 1, "%%%.*s is defined twice", TEXT_SHOW(binding->name));
  binding->depth = p->depth;
  text_define(&p->values, binding);
  BASE_PUSH(p->arena, &p->bindings, binding);
}

static void unbind_region(text_parser *p) {
  while (p->bindings.len && p->bindings.at[p->bindings.len - 1]->depth == p->depth) {
    text_binding *binding = p->bindings.at[--p->bindings.len];
    binding->depth = 0;
    if (binding->hidden) text_define(&p->values, binding->hidden);
  }
  p->depth--;
}

text_value text_read_operand(text_parser *p) {
  const char *start = text_here(p);
  if (!text_accept(p, '%')) text_expected(p, "a value such as %0");
  text_span name = text_word(p);
  const text_binding *binding = text_find(&p->values, name);
  if (!binding || !binding->depth)
    TEXT_FAIL(p, start, "%%%.*s is not defined at this point", TEXT_SHOW(name));
  uint64_t index = text_accept(p, '#') ? text_unsigned(p) : 0;
  if (index >= (uint64_t)binding->count)
    TEXT_FAIL(p, start, "%%%.*s has only %d results", TEXT_SHOW(name), binding->count);
  return binding->values[index];
}

text_param text_read_param(text_parser *p) {
  text_param param = {0};
  if (text_accept(p, '%')) {
    param.name = text_word(p);
    text_expect(p, ':');
  }
  param.type = text_read_type(p);
  if (text_peek(p) == '{') {
    param.attrs = p->at;
    text_skip_group(p);
  }
  const char *location = p->at;
  if (text_accept_word(p, "loc") && text_accept(p, '(') && text_peek(p) == '"') {
    const text_span label = text_string(p);
    if (text_peek(p) != ':') param.label = label; /* or it is a file's name */
  }
  p->at = location;
  text_skip_location(p);
  return param;
}

void text_read_params(text_parser *p, text_params *params) {
  for (bool more = text_open(p, '(', ')'); more; more = text_more(p, ')'))
    BASE_PUSH(p->arena, params, text_read_param(p));
}

static void append_leaves(base_arena *arena, ir_values *list, text_value value) {
  for (int i = 0; i < text_leaf_count(value.type); i++) BASE_PUSH(arena, list, value.leaves[i]);
}

static void check_operand_types(text_parser *p, const text_op *op, const char *name) {
  if (op->in_types.len != op->operands.len)
    TEXT_FAIL(p, op->at, "%s has %d operands, but %d types for them", name, op->operands.len,
              op->in_types.len);
  for (int i = 0; i < op->operands.len; i++)
    if (!text_types_equal(op->operands.at[i].type, op->in_types.at[i]))
      TEXT_FAIL(p, op->at, "%s: operand %d is written with the type %s, but it has the type %s",
                name, i, text_type_str(p, op->in_types.at[i]),
                text_type_str(p, op->operands.at[i].type));
}

static void check_results(text_parser *p, const text_op *op) {
  if (op->out.len != op->types.len)
    TEXT_FAIL(p, op->at, "%s gives %d results, but its type has %d", op->form->name, op->out.len,
              op->types.len);
  for (int i = 0; i < op->out.len; i++)
    if (op->out.at[i]->type != op->types.at[i])
      TEXT_FAIL(p, op->at, "%s: result %d is written with the type %s, but it has the type %s",
                op->form->name, i, text_type_str(p, (text_type){.tensor = op->types.at[i]}),
                text_type_str(p, (text_type){.tensor = op->out.at[i]->type}));
  for (const text_attr *attr = op->attrs.at; attr && attr < op->attrs.at + op->attrs.len; attr++)
    if (attr->must_be_known && !attr->read)
      TEXT_FAIL(p, attr->name.at, "%s takes no '%.*s' here", op->form->name, TEXT_SHOW(attr->name));
}

static void build_op(text_parser *p, text_op *op) {
  const char *resume = p->at;
  check_operand_types(p, op, op->form->name);
  for (int i = 0; i < op->operands.len; i++) append_leaves(p->arena, &op->in, op->operands.at[i]);
  for (int i = 0; i < op->out_types.len; i++) text_flatten_type(p, op->out_types.at[i], &op->types);
  (text_is_quantised(op) ? text_build_quantised : op->form->build)(p, op);
  check_results(p, op);
  text_apply_shardings(p, &op->builder, &op->attrs, op->out.len, op->out.at);
  p->at = resume;
}

/* Returns the names as a chain through `hidden`, in order. */
static text_binding *read_result_names(text_parser *p) {
  text_binding *first = NULL, **link = &first;
  if (text_peek(p) != '%') return NULL;
  do {
    text_expect(p, '%');
    *link = BASE_NEW(p->arena, text_binding, 1);
    (*link)->name = text_word(p);
    uint64_t count = text_accept(p, ':') ? text_unsigned(p) : 1;
    (*link)->count = count < INT32_MAX ? (int)count : INT32_MAX;
    link = &(*link)->hidden;
  } while (text_accept(p, ','));
  text_expect(p, '=');
  return first;
}

static void bind_results(text_parser *p, const text_op *op, text_binding *names) {
  int64_t named = 0;
  for (const text_binding *name = names; name; name = name->hidden) named += name->count;
  if (names && named != op->out_types.len)
    TEXT_FAIL(p, op->at, "%s has %d results, but %lld are named", op->form->name, op->out_types.len,
              (long long)named);
  if (!names) return;
  ir_value **leaves = base_arena_copy(p->arena, op->out.at, op->out.len, sizeof(ir_value *));
  text_value *values = BASE_NEW(p->arena, text_value, named);
  for (int i = 0; i < named; i++) {
    values[i] = (text_value){op->out_types.at[i], leaves};
    leaves += text_leaf_count(values[i].type);
  }
  for (text_binding *next; names; names = next) {
    next = names->hidden;
    names->values = values;
    values += names->count;
    bind(p, names);
  }
}

static text_op *begin_op(text_parser *p, ir_block *block) {
  if (!p->ops[p->depth]) p->ops[p->depth] = BASE_NEW(p->arena, text_op, 1);
  text_op *op = p->ops[p->depth];
  op->operands.len = op->attrs.len = op->regions.len = op->in_types.len = op->out_types.len = 0;
  op->in.len = op->out.len = op->types.len = 0;
  op->at = text_here(p);
  op->builder = (ir_builder){.module = p->module, .block = block, .loc = text_loc(p, op->at)};
  return op;
}

static bool is_return(text_span name) {
  return text_is(name, "return") || text_is(name, "stablehlo.return") ||
         text_is(name, "func.return") || text_is(name, "mhlo.return") ||
         text_is(name, "sdy.return") || text_is(name, "shape.assuming_yield");
}

static void read_return(text_parser *p, text_op *op, bool generic) {
  if (generic) {
    text_read_generic_op(p, op);
  } else {
    text_read_dictionary(p, &op->attrs);
    for (bool more = text_peek(p) == '%'; more; more = text_accept(p, ','))
      BASE_PUSH(p->arena, &op->operands, text_read_operand(p));
    text_read_dictionary(p, &op->attrs);
    if (text_accept(p, ':')) text_read_types(p, &op->in_types);
  }
  text_skip_location(p);
  check_operand_types(p, op, "return");
  op->builder.block->results = (ir_values){0};
  for (int i = 0; i < op->operands.len; i++)
    append_leaves(&p->module->arena, &op->builder.block->results, op->operands.at[i]);
}

/* Returns the block's return op. */
static const text_op *read_ops(text_parser *p, ir_block *block) {
  for (;;) {
    text_op *op = begin_op(p, block);
    if (text_peek(p) == '}') TEXT_FAIL(p, p->at, "this block ends without a return");
    text_binding *names = read_result_names(p);
    bool generic = text_peek(p) == '"';
    if (!generic && text_peek(p) < 'A') text_expected(p, "an op");
    text_span name = text_name(p);
    if (!names && is_return(name)) {
      read_return(p, op, generic);
      return op;
    }
    op->form = text_find_form(p, name);
    if (generic)
      text_read_generic_op(p, op);
    else
      text_read_pretty_op(p, op);
    text_skip_location(p);
    build_op(p, op);
    bind_results(p, op, names);
  }
}

/* Reads the brace, and the block's label if it has one. */
static text_params open_region(text_parser *p, text_params params) {
  if (p->depth == IR_MAX_NESTING)
    TEXT_REFUSE(p, p->at,
                "regions are nested past the limit of %d levels"
                "\n  hint: flatten the loops and branches",
                IR_MAX_NESTING);
  p->depth++;
  text_expect(p, '{');
  if (!text_accept(p, '^')) return params;
  text_word(p);
  if (text_peek(p) == '(') {
    params = (text_params){0};
    text_read_params(p, &params);
  }
  text_expect(p, ':');
  return params;
}

/* Returns the leaves of the parameters, each under the sharding that its attributes give. */
static ir_value **with_shardings(text_parser *p, ir_block *block, text_params params,
                                 ir_values leaves) {
  const char *resume = p->at;
  ir_value **held = base_arena_copy(p->arena, leaves.at, leaves.len, sizeof(ir_value *));
  for (int i = 0, leaf = 0; i < params.len; leaf += text_leaf_count(params.at[i++].type)) {
    if (!params.at[i].attrs || !params.at[i].type.tensor) continue;
    text_attrs attrs = {0};
    p->at = params.at[i].attrs;
    text_read_dictionary(p, &attrs);
    ir_builder b = {.module = p->module, .block = block, .loc = p->func->func->loc};
    text_apply_shardings(p, &b, &attrs, 1, &held[leaf]);
  }
  p->at = resume;
  return held;
}

static const text_op *read_block(text_parser *p, ir_block *block, text_params params,
                                 ir_value **leaves) {
  for (int i = 0, leaf = 0; i < params.len; leaf += text_leaf_count(params.at[i++].type)) {
    if (!params.at[i].name.at) continue;
    text_binding *binding = BASE_NEW(p->arena, text_binding, 1);
    *binding = (text_binding){params.at[i].name, BASE_NEW(p->arena, text_value, 1), .count = 1};
    *binding->values = (text_value){params.at[i].type, block->args.len ? leaves + leaf : NULL};
    bind(p, binding);
  }
  const text_op *last = read_ops(p, block);
  text_end_messages(p, block);
  text_expect(p, '}');
  unbind_region(p);
  return last;
}

void text_add_args(text_parser *p, ir_block *block, text_type type) {
  if (type.tensor) ir_block_add_arg(p->module, block, type.tensor);
  for (int i = 0; type.tuple && i < type.tuple->parts.len; i++)
    text_add_args(p, block, type.tuple->parts.at[i]);
}

ir_block *text_read_region(text_parser *p, text_params params) {
  params = open_region(p, params);
  ir_block *block = ir_block_new(p->module);
  for (int i = 0; i < params.len; i++) text_add_args(p, block, params.at[i].type);
  read_block(p, block, params, block->args.at);
  return block;
}

void text_read_body(text_parser *p, text_func *func) {
  p->func = func;
  p->at = func->body;
  text_params params = open_region(p, func->params);
  bool same = params.len == func->params.len;
  for (int i = 0; same && i < params.len; i++)
    same = text_types_equal(params.at[i].type, func->params.at[i].type);
  if (!same)
    TEXT_FAIL(p, func->body, "the arguments of @%s differ from its function_type", func->name.at);
  for (int i = 0; i < params.len; i++) func->params.at[i].label = params.at[i].label;
  ir_block *body = func->func->body;
  const text_op *last =
      read_block(p, body, params, with_shardings(p, body, func->params, body->args));
  if (last->in_types.len != func->results.len)
    TEXT_FAIL(p, last->at, "@%s returns %d values, but its signature has %d", func->name.at,
              last->in_types.len, func->results.len);
  for (int i = 0; i < func->results.len; i++)
    if (!text_types_equal(last->in_types.at[i], func->results.at[i].type))
      TEXT_FAIL(p, last->at, "@%s returns %s as result %d, but its signature has %s", func->name.at,
                text_type_str(p, last->in_types.at[i]), i,
                text_type_str(p, func->results.at[i].type));
  ir_value **results = with_shardings(p, body, func->results, body->results);
  for (int i = 0; i < body->results.len; i++) body->results.at[i] = results[i];
}
