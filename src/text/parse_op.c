/* The syntax of one op, from after its name to its last type or region. */
#include "text/parser.h"

static void read_operand(text_parser *p, text_op *op) {
  BASE_PUSH(p->arena, &op->operands, text_read_operand(p));
}

static void read_operands_in_parens(text_parser *p, text_op *op) {
  for (bool more = text_open(p, '(', ')'); more; more = text_more(p, ')')) read_operand(p, op);
}

static void read_region(text_parser *p, text_op *op, text_params params) {
  BASE_PUSH(p->arena, &op->regions, text_read_region(p, params));
}

static void read_named_value(text_parser *p, text_op *op, const char *name, bool typed) {
  text_add_attr(p, &op->attrs, name, text_skip_value(p, typed));
}

static void read_function_type(text_parser *p, text_op *op) {
  text_expect(p, ':');
  text_read_function_type(p, &op->in_types, &op->out_types);
}

void text_read_generic_op(text_parser *p, text_op *op) {
  read_operands_in_parens(p, op);
  text_read_properties(p, &op->attrs);
  if (text_peek(p) == '(')
    for (bool more = text_open(p, '(', ')'); more; more = text_more(p, ')'))
      read_region(p, op, (text_params){0});
  text_read_dictionary(p, &op->attrs);
  read_function_type(p, op);
}

/* `%x, %y, name = value` */
static void read_clauses(text_parser *p, text_op *op) {
  do {
    const char next = text_peek(p);
    if (next == ':' || next == '{' || next == '<') return;
    if (next == '%')
      read_operand(p, op);
    else
      text_read_entry(p, &op->attrs, false);
  } while (text_accept(p, ','));
}

static void take_operand_types(text_parser *p, text_op *op) {
  for (int i = 0; i < op->operands.len; i++)
    BASE_PUSH(p->arena, &op->in_types, op->operands.at[i].type);
}

/* The types are given as a function's, or as `in, in -> out`, or by the result's alone. That one
 * is the operands' too, unless they follow from it in a way that the builder checks. */
static void read_types(text_parser *p, text_op *op) {
  text_read_properties(p, &op->attrs);
  text_read_dictionary(p, &op->attrs);
  text_expect(p, ':');
  if (text_peek(p) == '(') {
    text_read_function_type(p, &op->in_types, &op->out_types);
    return;
  }
  text_read_types(p, &op->in_types);
  if (text_accept_word(p, "->")) {
    text_read_result_types(p, &op->out_types);
    return;
  }
  text_type result = op->in_types.at[op->in_types.len - 1];
  BASE_PUSH(p->arena, &op->out_types, result);
  if (op->form->code == IR_COMPLEX || result.tuple || op->operands.len == 0) {
    op->in_types.len = 0;
    take_operand_types(p, op);
  }
  while (op->in_types.len < op->operands.len) BASE_PUSH(p->arena, &op->in_types, result);
}

static void copy_types_to_results(text_parser *p, text_op *op) {
  for (int i = 0; i < op->in_types.len; i++)
    BASE_PUSH(p->arena, &op->out_types, op->in_types.at[i]);
}

static void read_pairwise(text_parser *p, text_op *op) {
  text_read_dictionary(p, &op->attrs);
  if (text_accept(p, '(')) {
    text_expect(p, ')');
    return;
  }
  read_clauses(p, op);
  text_expect(p, ':');
  text_read_types(p, &op->in_types);
  copy_types_to_results(p, op);
}

static void read_check(text_parser *p, text_op *op) {
  read_operand(p, op);
  text_expect(p, ',');
  bool constant = text_peek(p) != '%';
  if (constant) read_named_value(p, op, "value", true);
  if (!constant || text_accept(p, ',')) read_clauses(p, op);
  text_read_dictionary(p, &op->attrs);
  if (text_accept(p, ':')) text_read_types(p, &(text_types){0});
  if (text_accept(p, ',')) read_clauses(p, op);
  text_read_dictionary(p, &op->attrs);
  take_operand_types(p, op);
}

static void read_call(text_parser *p, text_op *op) {
  text_span symbol = {.at = text_here(p)};
  text_expect(p, '@');
  text_name(p);
  symbol.end = p->at;
  text_add_attr(p, &op->attrs, "callee", symbol);
  read_operands_in_parens(p, op);
}

static void read_compare(text_parser *p, text_op *op) {
  text_add_attr(p, &op->attrs, "comparison_direction", text_word(p));
  for (int i = 0; i < 2; i++) {
    text_expect(p, ',');
    read_operand(p, op);
  }
  if (text_accept(p, ',')) text_add_attr(p, &op->attrs, "compare_type", text_word(p));
}

static void read_convolution(text_parser *p, text_op *op) {
  read_operands_in_parens(p, op);
  text_read_entry(p, &op->attrs, false);
  text_expect(p, ',');
  text_expect_word(p, "window");
  text_expect(p, '=');
  for (bool more = text_open(p, '{', '}'); more; more = text_more(p, '}'))
    text_read_entry(p, &op->attrs, false);
}

/* `reducer(%a0: t, %b0: t) (%a1: u, %b1: u) {…}` takes %a0, %a1, %b0, %b1. */
static void read_reducer(text_parser *p, text_op *op) {
  text_params params = {0}, seconds = {0};
  text_expect_word(p, "reducer");
  while (text_accept(p, '(')) {
    BASE_PUSH(p->arena, &params, text_read_param(p));
    text_expect(p, ',');
    BASE_PUSH(p->arena, &seconds, text_read_param(p));
    text_expect(p, ')');
  }
  for (int i = 0; i < seconds.len; i++) BASE_PUSH(p->arena, &params, seconds.at[i]);
  read_region(p, op, params);
}

static void add_applied_region(text_parser *p, text_op *op, text_span name) {
  const text_form *form = text_find_form(p, name);
  const text_type initial = op->operands.at[op->operands.len - 1].type;
  if (form->build != text_build_row || ir_ops[form->code].arity != 2 || ir_ops[form->code].attrs ||
      !(ir_ops[form->code].traits & IR_ELEMENTWISE) || !initial.tensor)
    TEXT_FAIL(p, name.at, "a reduction can apply only an elementwise op of two tensors");
  BASE_PUSH(p->arena, &op->regions,
            initial.quantised ? text_quantised_region(p, op, form->code, initial.quantised)
                              : ir_binary_region(&op->builder, form->code, initial.tensor->dtype));
}

/* `(%x init: %i), (%y init: %j)` has the operands %x, %y, %i, %j. */
static void read_reduce(text_parser *p, text_op *op) {
  BASE_LIST(text_value) initial = {0};
  do {
    text_expect(p, '(');
    read_operand(p, op);
    text_expect_word(p, "init");
    text_expect(p, ':');
    BASE_PUSH(p->arena, &initial, text_read_operand(p));
    text_expect(p, ')');
  } while (text_accept(p, ','));
  for (int i = 0; i < initial.len; i++) BASE_PUSH(p->arena, &op->operands, initial.at[i]);
  if (text_accept_word(p, "applies")) add_applied_region(p, op, text_word(p));
  text_expect_word(p, "across");
  text_read_entry(p, &op->attrs, false);
  read_types(p, op);
  if (op->regions.len == 0) read_reducer(p, op);
}

static void read_while(text_parser *p, text_op *op) {
  text_params params = {0};
  for (bool more = text_open(p, '(', ')'); more; more = text_more(p, ')')) {
    text_expect(p, '%');
    text_span name = text_word(p);
    text_expect(p, '=');
    read_operand(p, op);
    BASE_PUSH(p->arena, &params, (text_param){name, .type = op->operands.at[params.len].type});
  }
  if (text_accept(p, ':')) text_read_types(p, &op->in_types);
  copy_types_to_results(p, op);
  if (text_accept_word(p, "attributes")) text_read_dictionary(p, &op->attrs);
  text_expect_word(p, "cond");
  read_region(p, op, params);
  text_expect_word(p, "do");
  read_region(p, op, params);
}

/* `(%x) inits(%carry) dimension=0 attributes {…} {…}` */
static void read_scan(text_parser *p, text_op *op) {
  read_operands_in_parens(p, op);
  text_expect_word(p, "inits");
  read_operands_in_parens(p, op);
  text_read_entry(p, &op->attrs, false);
  if (text_accept_word(p, "attributes")) text_read_dictionary(p, &op->attrs);
  read_region(p, op, (text_params){0});
}

/* `%x <sharding> name=value`, or `<"name">(%x) name=value (%arg: type) {…}`. */
static void read_sharded(text_parser *p, text_op *op) {
  if (text_peek(p) == '<') text_skip_group(p);
  if (text_peek(p) == '(')
    read_operands_in_parens(p, op);
  else
    read_operand(p, op);
  if (text_peek(p) == '<') read_named_value(p, op, "sharding", false);
  while (text_peek(p) >= 'a' && text_peek(p) <= 'z') {
    text_read_entry(p, &op->attrs, false);
    op->attrs.at[op->attrs.len - 1].must_be_known = false;
  }
  if (text_peek(p) == '(') {
    text_params params = {0};
    text_read_params(p, &params);
    read_region(p, op, params);
  }
}

/* A plain list of types is that of the operands, or of the results if there are none. */
static void read_mpi(text_parser *p, text_op *op) {
  if (text_peek(p) == '(') read_operands_in_parens(p, op);
  text_read_dictionary(p, &op->attrs);
  if (!text_accept(p, ':')) return;
  if (text_peek(p) == '(')
    text_read_function_type(p, &op->in_types, &op->out_types);
  else
    text_read_types(p, op->operands.len ? &op->in_types : &op->out_types);
}

void text_read_pretty_op(text_parser *p, text_op *op) {
  switch (op->form->layout) {
  case TEXT_PAIRWISE: read_pairwise(p, op); return;
  case TEXT_CHECK: read_check(p, op); return;
  case TEXT_REDUCE: read_reduce(p, op); return;
  case TEXT_WHILE: read_while(p, op); return;
  case TEXT_MPI: read_mpi(p, op); return;
  case TEXT_SIZES: text_read_size_op(p, op); return;
  case TEXT_VALUE:
    if (text_peek(p) == '(') { /* as a quantised one is printed */
      text_read_generic_op(p, op);
      return;
    }
    text_read_dictionary(p, &op->attrs);
    read_named_value(p, op, "value", true);
    return;
  case TEXT_NAMED:
    read_named_value(p, op, "name", false);
    read_clauses(p, op);
    break;
  case TEXT_SLICE:
  case TEXT_INDEX:
    read_operand(p, op);
    read_named_value(p, op, op->form->layout == TEXT_SLICE ? "ranges" : "index", false);
    break;
  case TEXT_PARENS:
    text_expect(p, '(');
    read_clauses(p, op);
    text_expect(p, ')');
    break;
  case TEXT_CALL: read_call(p, op); break;
  case TEXT_COMPARE: read_compare(p, op); break;
  case TEXT_SCAN: read_scan(p, op); break;
  case TEXT_SHARDED: read_sharded(p, op); break;
  case TEXT_GENERIC:
  case TEXT_CLAUSES:
    if (op->form->code == IR_CONVOLUTION || op->form->code == IR_DYNAMIC_CONV)
      read_convolution(p, op);
    else
      read_clauses(p, op);
    break;
  }
  read_types(p, op);
}
