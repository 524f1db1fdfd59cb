/* What an exporter says of the entry's arguments: their names, and which are donated or unused.
 *
 *   %arg0: tensor<8xf32> {tf.aliasing_output = 1 : i32} loc("cache['keys']")
 *
 * A donated argument is one whose memory a result may take. `tf.aliasing_output` names that result.
 * `jax.buffer_donor` leaves the choice open, and gets the first result of its type that is free.
 * `reagent.rule_lost` is our own note, in text that was printed from an export with a VJP. */
#include "text/parser.h"

enum { NOT_DONATED = -1, ANY_RESULT = -2 };

static ir_param describe(text_parser *p, const text_param *param) {
  text_attrs attrs = {0};
  if (param->attrs) {
    p->at = param->attrs;
    text_read_dictionary(p, &attrs);
  }
  const text_attr *result = text_attr_named(&attrs, "tf.aliasing_output"),
                  *donor = text_attr_named(&attrs, "jax.buffer_donor"),
                  *info = text_attr_named(&attrs, "jax.arg_info");
  if (!info) info = text_attr_named(&attrs, "jax.global_constant"); /* such as _platform_index */
  const char *name = info ? text_decode_name(p, info->value) : text_unescape(p, param->label).at;
  ir_param described = {*name ? base_arena_format(&p->module->arena, "%s", name) : NULL,
                        .donated_to = NOT_DONATED};
  if (text_attr_named(&attrs, "reagent.rule_lost")) described.rule = IR_RULE_LOST;
  if (donor && text_decode_bool(p, donor->value)) described.donated_to = ANY_RESULT;
  if (result)
    described.donated_to =
        (int)base_max(NOT_DONATED, base_min(text_decode_integer(p, result->value), INT32_MAX));
  return described;
}

/* A tuple's parts have no description. */
static ir_param *describe_all(text_parser *p, const text_func *func) {
  ir_param *all = BASE_NEW(p->arena, ir_param, func->func->body->args.len), *next = all;
  for (const text_param *param = func->params.at; param < func->params.at + func->params.len;
       param++)
    for (int i = 0; i < text_leaf_count(param->type); i++)
      *next++ = param->type.tensor ? describe(p, param) : (ir_param){.donated_to = NOT_DONATED};
  return all;
}

/* With symbolic sizes or several platforms, JAX's @main is a wrapper that has lost the names. */
static void take_wrapped_names(text_parser *p, ir_func *entry) {
  const text_func *wrapped = text_find(&p->funcs, text_span_of("_wrapped_jax_export_main"));
  IR_FOR_OPS (op, entry->body) {
    if (!wrapped || op->code != IR_CALL || op->call->callee != wrapped->func) continue;
    const ir_param *inner = describe_all(p, wrapped);
    for (int i = 0; i < op->in_count; i++) {
      const ir_value *arg = op->in[i];
      while (ir_defined_by(arg, IR_SHARDING)) arg = arg->op->in[0];
      if (!arg->op && !entry->params.at[arg->index].name)
        entry->params.at[arg->index].name = inner[i].name;
    }
    return;
  }
}

/* Donation is only an offer, so one that no result can take is dropped. */
static void pair_with_results(text_parser *p, ir_func *entry) {
  const ir_values args = entry->body->args, results = entry->body->results;
  bool *taken = BASE_NEW(p->arena, bool, results.len);
  for (int i = 0; i < args.len; i++) {
    int *to = &entry->params.at[i].donated_to;
    if (*to < 0) continue;
    if (*to < results.len && !taken[*to] && results.at[*to]->type == args.at[i]->type)
      taken[*to] = true;
    else
      *to = NOT_DONATED;
  }
  for (int i = 0; i < args.len; i++) {
    int *to = &entry->params.at[i].donated_to, next = 0;
    if (*to != ANY_RESULT) continue;
    while (next < results.len && (taken[next] || results.at[next]->type != args.at[i]->type))
      next++;
    *to = next < results.len ? next : NOT_DONATED;
    if (*to >= 0) taken[next] = true;
  }
}

typedef struct {
  bool *is_read; /* by value id */
  base_map visited;
} reads;

/* An operand of a call is read only if the callee reads it. That is followed to some depth. */
static void note_reads(reads *r, const ir_block *block, int calls_left) {
  for (int i = 0; i < block->results.len; i++) r->is_read[block->results.at[i]->id] = true;
  IR_FOR_OPS (op, block) {
    ir_block *callee = op->code == IR_CALL && calls_left ? op->call->callee->body : NULL;
    if (callee && !base_map_get(&r->visited, callee)) {
      base_map_set(&r->visited, callee, callee);
      note_reads(r, callee, calls_left - 1);
    }
    for (int i = 0; i < op->in_count; i++)
      r->is_read[op->in[i]->id] |= !callee || r->is_read[callee->args.at[i]->id];
    for (int i = 0; i < op->region_count; i++) note_reads(r, op->regions[i], calls_left);
  }
}

static void find_optional(text_parser *p, ir_func *entry) {
  enum { CALLS_FOLLOWED = 8 };
  reads r = {BASE_NEW(p->arena, bool, p->module->value_count), {.arena = p->arena}};
  note_reads(&r, entry->body, CALLS_FOLLOWED);
  for (int i = 0; i < entry->params.len; i++) {
    const ir_value *arg = entry->body->args.at[i];
    entry->params.at[i].is_optional = !r.is_read[arg->id] && ir_count(arg) != IR_DYNAMIC;
  }
}

void text_describe_params(text_parser *p, const text_func *entry) {
  const ir_param *params = describe_all(p, entry);
  for (int i = 0; i < entry->func->body->args.len; i++)
    BASE_PUSH(&p->module->arena, &entry->func->params, params[i]);
  take_wrapped_names(p, entry->func);
  pair_with_results(p, entry->func);
  find_optional(p, entry->func);
}
