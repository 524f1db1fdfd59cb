/* Transforms of whole programs: removing Enzyme's ops and the marks, and `reagent grad`. */
#include <inttypes.h>

#include "transform/enzyme.h"
#include "transform/program.h"
#include "transform/rules/rules.h"
#include "transform/transform.h"

typedef struct {
  ir_module *module;
  const opt_options *options;
  unsigned trait; /* of the ops to remove */
  base_map map;   /* from their results to what replaces them; and the callees that are ready */
  int depth;
  const ir_op *derivative; /* the innermost of Enzyme's around the ops, or NULL */
} remover;

static void remove_ops(remover *r, ir_block *block);

static ir_value **lower_transform(remover *r, ir_builder *b, const ir_op *op) {
  ir_func *callee = op->call->callee;
  const ir_op *outer = r->derivative;
  if (op->code != IR_BATCH) r->derivative = op;
  /* This comes first, because the optimiser may swap the operands of a maximum. */
  if (r->derivative) ad_take_enzyme_ties(r->module, callee, r->derivative->code == IR_FWDDIFF);
  if (!base_map_get(&r->map, callee)) {
    remove_ops(r, callee->body);
    opt_optimize(r->module, callee, r->options);
    base_map_set(&r->map, callee, callee);
  }
  r->derivative = outer;
  return ad_lower_enzyme(b, op);
}

static void remove_ops(remover *r, ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->in_count && r->map.len; i++) op->in[i] = ir_mapped(&r->map, op->in[i]);
    if (++r->depth > 2 * IR_MAX_NESTING)
      base_throw(BASE_UNSUPPORTED, op->loc,
                 "transforms and regions are nested too deeply\n  hint: flatten the loops and "
                 "branches, or apply fewer transforms");
    for (int i = 0; i < op->region_count; i++) remove_ops(r, op->regions[i]);
    if (ir_has_trait(op, r->trait)) {
      ir_builder b = ir_builder_before(r->module, op);
      ir_value **results = r->trait == IR_TRANSFORM ? lower_transform(r, &b, op)
                           : op->region_count ? ir_inline_block(&b, op->regions[0], op->in, NULL)
                                              : op->in;
      for (int i = 0; i < op->out_count; i++) base_map_set(&r->map, op->out[i], results[i]);
      ir_op_unlink(op);
    }
    r->depth--;
  }
  for (int i = 0; i < block->results.len && r->map.len; i++)
    block->results.at[i] = ir_mapped(&r->map, block->results.at[i]);
}

void ad_remove_all(ir_module *module, ir_func *entry, unsigned trait, const opt_options *options) {
  remover r = {module, options, trait, {.arena = base_temp_open()}, 0, NULL};
  remove_ops(&r, entry->body);
  if (trait == IR_TRANSFORM && r.map.len) ir_keep_reachable(module, entry);
  base_temp_close(r.map.arena);
}

void transform_lower(ir_module *module, ir_func *entry, const opt_options *options) {
  ad_remove_all(module, entry, IR_TRANSFORM, options);
  ad_remove_all(module, entry, IR_MARK, options);
}

void ad_require_inexact(const ir_builder *b, const ir_value *arg, int64_t position) {
  if (!ir_is_inexact(arg))
    base_throw(
        BASE_INVALID, b->loc,
        "cannot differentiate by argument %" PRId64 ", which is %s\n"
        "  hint: only floating and complex arrays have derivatives; convert it, or leave it out",
        position, ir_type_str(&b->module->arena, arg->type));
}

ir_value *ad_seed_of_loss(ir_builder *b, const ir_op *first, ir_value *loss) {
  if (!loss)
    base_throw(BASE_INVALID, b->loc,
               "a gradient needs a real scalar, and the function returns nothing\n"
               "  hint: return the loss as the first result");
  if (ir_rank(loss) != 0 || !ir_is_inexact(loss) || ir_is_complex(loss))
    base_throw(BASE_INVALID, b->loc,
               "a gradient needs a real scalar, and the result is %s\n"
               "  hint: reduce it to one floating number, with a sum for one; or use forward mode, "
               "or a Jacobian",
               ir_type_str(&b->module->arena, loss->type));
  return ad_share_of_seed(b, first, loss);
}

static ir_values chosen_arguments(const ir_builder *b, int count, const int64_t *wrt) {
  ir_values args = b->block->args, chosen = {0};
  bool *taken = BASE_NEW(&b->module->arena, bool, args.len);
  for (int k = 0; k < count; k++) {
    if (wrt[k] < 0 || wrt[k] >= args.len)
      base_throw(BASE_INVALID, b->loc,
                 "cannot differentiate by argument %" PRId64 ": the function has %d\n"
                 "  hint: arguments count from 0",
                 wrt[k], args.len);
    if (taken[wrt[k]])
      base_throw(BASE_INVALID, b->loc,
                 "argument %" PRId64 " is named twice\n  hint: name each argument once", wrt[k]);
    ad_require_inexact(b, args.at[wrt[k]], wrt[k]);
    taken[wrt[k]] = true;
    ir_push(b, &chosen, args.at[wrt[k]]);
  }
  return chosen;
}

void transform_differentiate(ir_module *module, ir_func *entry, transform_mode mode, int count,
                             const int64_t *wrt, const opt_options *options) {
  ir_block *body = entry->body;
  ir_builder b = {module, body, NULL, entry->loc};
  ir_values inputs = chosen_arguments(&b, count, wrt), outputs = {0};
  for (int k = 0; k < count; k++)
    if (ir_param_of(entry, (int)wrt[k]).rule == IR_RULE_LOST) ad_refuse_past_rules(entry->loc);
  ad_remove_all(module, entry, IR_TRANSFORM, options);
  opt_optimize(module, entry, options);
  ad_range range = ad_range_of(body);
  for (int i = 0; i < body->results.len; i++)
    if (ir_is_inexact(body->results.at[i])) ir_push(&b, &outputs, body->results.at[i]);
  ir_value **found;
  if (mode == TRANSFORM_REVERSE) {
    ir_value *seed =
        ad_seed_of_loss(&b, body->first, body->results.len ? body->results.at[0] : NULL);
    found = ad_adjoint(&b, range, inputs, ir_values_of(1, body->results.at), &seed);
  } else if (mode == TRANSFORM_VJP) {
    ir_value **cotangents = ir_new_values(&b, outputs.len);
    for (int k = 0; k < outputs.len; k++)
      cotangents[k] = ir_block_add_arg(module, body, outputs.at[k]->type);
    found = ad_adjoint(&b, range, inputs, outputs, cotangents);
  } else {
    ir_value **tangents = ir_new_values(&b, count);
    for (int k = 0; k < count; k++)
      tangents[k] = ir_block_add_arg(module, body, inputs.at[k]->type);
    found = ad_push_forward(&b, range, inputs, tangents, outputs);
  }
  ir_values owners = mode == TRANSFORM_FORWARD ? outputs : inputs;
  for (int k = 0; k < owners.len; k++)
    ir_block_add_result(module, body, ir_or_zeros(&b, found[k], owners.at[k]));
  ad_remove_all(module, entry, IR_MARK, options);
}
