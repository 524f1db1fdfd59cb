/* Legalisation: the walk.
 *
 * An exported program has calls, and may have symbolic sizes. Every later pass wants one function
 * of static shapes. The walk copies a function op by op, from arguments of static types. A call is
 * replaced by a copy of its callee, and any other op is built again on its new operands, which
 * infers the sizes that were dynamic. Given x: f32[5],
 *
 *   call @twice(x) : f32[?]   becomes   concatenate(x, x) : f32[10]
 *
 * A function that is legal already is left as it is. */
#include "lower/legalize/site.h"

static bool is_dynamic(const ir_type *type) { return type->count == IR_DYNAMIC; }

static bool has_dynamic_result(const ir_op *op) {
  for (int i = 0; i < op->out_count; i++)
    if (is_dynamic(op->out[i]->type)) return true;
  return false;
}

/* Only a select's predicate and a clamp's bounds can be scalars beside an array. */
static bool has_scalar_operand(const ir_op *op) {
  if (op->code != IR_SELECT && op->code != IR_CLAMP) return false;
  return ir_rank(op->in[0]) != ir_rank(op->in[1]) || ir_rank(op->in[2]) != ir_rank(op->in[1]);
}

static bool is_legal(const ir_block *block) {
  for (int i = 0; i < block->args.len; i++)
    if (is_dynamic(block->args.at[i]->type)) return false;
  IR_FOR_OPS (op, block) {
    if (ir_has_trait(op, IR_SURFACE | IR_TRANSFORM) || has_dynamic_result(op) ||
        has_scalar_operand(op) || lower_is_builtin_call(op))
      return false;
    for (int i = 0; i < op->region_count; i++)
      if (!is_legal(op->regions[i])) return false;
  }
  return true;
}

static void bind(lower_legalizer *l, base_loc loc, const ir_value *old, ir_value *copy) {
  const char *role = old->op ? "result" : "argument";
  if (is_dynamic(copy->type))
    base_throw(
        BASE_UNSUPPORTED, loc,
        "the shape of %s %d, %s, is not known at compile time\n"
        "  hint: a symbolic size must follow from the shapes of the inputs; give the inputs, "
        "or export with static shapes",
        role, old->index, ir_type_str(l->arena, old->type));
  if (!ir_types_compatible(copy->type, old->type))
    base_throw(BASE_INVALID, loc,
               "%s %d is declared as %s, but is %s\n  hint: give inputs of the sizes that the "
               "program was exported for",
               role, old->index, ir_type_str(l->arena, old->type),
               ir_type_str(l->arena, copy->type));
  l->copies[old->id] = copy;
}

void lower_finish_site(const lower_site *site, const ir_spec *spec) {
  const ir_op *made = ir_build(site->b, spec);
  if (made->out_count != site->op->out_count)
    base_throw(BASE_INVALID, site->op->loc, "the op has %d results, but declares %d",
               made->out_count, site->op->out_count);
  for (int i = 0; i < made->out_count; i++) site->out[i] = made->out[i];
}

static void copy_ops(lower_legalizer *l, ir_builder *b, const ir_block *block);

static ir_builder open_block(lower_legalizer *l, base_loc loc, const ir_block *old,
                             const ir_type *const *arg_types) {
  ir_builder b = {l->module, ir_block_new(l->module), NULL, loc};
  for (int i = 0; i < old->args.len; i++) {
    const ir_type *type = arg_types ? arg_types[i] : old->args.at[i]->type;
    bind(l, loc, old->args.at[i], ir_block_add_arg(l->module, b.block, type));
  }
  return b;
}

static ir_block *fill_block(lower_legalizer *l, ir_builder *b, const ir_block *old) {
  if (l->depth++ > IR_MAX_NESTING)
    base_throw(BASE_UNSUPPORTED, b->loc,
               "once calls are inlined, regions nest more than %d deep\n  hint: flatten the loops "
               "and branches",
               IR_MAX_NESTING);
  copy_ops(l, b, old);
  l->depth--;
  for (int i = 0; i < old->results.len; i++)
    ir_block_add_result(l->module, b->block, l->copies[old->results.at[i]->id]);
  return b->block;
}

ir_block *lower_legalize_region(const lower_site *site, const ir_block *block,
                                const ir_type *const *arg_types) {
  ir_builder b = open_block(site->legalizer, site->op->loc, block, arg_types);
  return fill_block(site->legalizer, &b, block);
}

static void copy_while(const lower_site *site) {
  lower_legalizer *l = site->legalizer;
  const ir_op *op = site->op;
  int count = op->in_count;
  const ir_type **types = BASE_NEW(l->arena, const ir_type *, count);
  lower_loop_state *state = BASE_NEW(l->arena, lower_loop_state, count);
  for (int i = 0; i < count; i++) {
    types[i] = site->in[i]->type;
    state[i].initial = site->in[i];
  }
  ir_block *regions[2];
  for (int r = 0; r < 2; r++) {
    ir_builder b = open_block(l, op->loc, op->regions[r], types);
    for (int i = 0; i < count; i++) base_map_set(&l->loop_state, b.block->args.at[i], &state[i]);
    regions[r] = fill_block(l, &b, op->regions[r]);
  }
  lower_finish_site(
      site, &(ir_spec){IR_WHILE, count, count, 2, site->in, regions, op->attrs, .types = types});
  for (int i = 0; i < count; i++)
    if (state[i].assumed_by && regions[1]->results.at[i] != regions[1]->args.at[i])
      lower_refuse_data_dependence(state[i].assumed_by);
}

/* The function takes the operands. Its rule takes those, the results, and then a derivative of each
 * operand or of each result. */
static void copy_custom_mark(const lower_site *site) {
  const ir_op *op = site->op;
  BASE_LIST(const ir_type *) types = {0};
  base_arena *arena = site->legalizer->arena;
  for (int i = 0; i < op->in_count; i++) BASE_PUSH(arena, &types, site->in[i]->type);
  ir_block *regions[2] = {lower_legalize_region(site, op->regions[0], types.at)};
  for (int i = 0; i < op->out_count; i++) BASE_PUSH(arena, &types, regions[0]->results.at[i]->type);
  const bool is_forward = op->code == IR_CUSTOM_JVP;
  for (int i = is_forward ? 0 : op->in_count, end = is_forward ? op->in_count : types.len; i < end;
       i++)
    if (base_is(types.at[i]->dtype, BASE_KIND_INEXACT)) BASE_PUSH(arena, &types, types.at[i]);
  const bool fits = types.len == op->regions[1]->args.len;
  regions[1] = lower_legalize_region(site, op->regions[1], fits ? types.at : NULL);
  lower_finish_site(
      site, &(ir_spec){op->code, op->in_count, op->out_count, 2, site->in, .regions = regions});
}

/* An export for several platforms branches on an argument, which inlining makes a constant. The
 * other branches may hold what only a GPU has. */
static bool take_known_branch(const lower_site *site) {
  const ir_value *index = site->in[0];
  if (ir_defined_by(index, IR_CONVERT) && ir_dtype(index->op->in[0]) == BASE_I64)
    index = index->op->in[0];
  base_scalar known;
  if (ir_defined_by(site->op->in[0], IR_CONSTANT) || !ir_splat_value(index, &known) ||
      known.u >= (uint64_t)site->op->region_count)
    return false;
  const ir_block *branch = lower_legalize_region(site, site->op->regions[known.u], NULL);
  ir_value **results = ir_inline_block(site->b, branch, NULL, NULL);
  for (int i = 0; i < site->op->out_count; i++) site->out[i] = results[i];
  return true;
}

/* Builds a simpler op in the place of this one, if its operands allow it. */
static bool simplify(const lower_site *site) {
  const ir_opcode code = site->op->code;
  if (code == IR_CASE) return take_known_branch(site);
  return (code == IR_DOT_GENERAL || code == IR_CONVOLUTION) && lower_quantised_product(site);
}

void lower_copy_plain_op(const lower_site *site) {
  base_arena *arena = site->legalizer->arena;
  const ir_op *op = site->op;
  bool same_types = !has_dynamic_result(op);
  for (int i = 0; i < op->in_count; i++) same_types &= site->in[i]->type == op->in[i]->type;
  if (same_types && !op->region_count) {
    const ir_op *copy = ir_clone_with(site->b, op, site->in);
    for (int i = 0; i < op->out_count; i++) site->out[i] = copy->out[i];
    return;
  }

  ir_block **regions = BASE_NEW(arena, ir_block *, op->region_count);
  for (int i = 0; i < op->region_count; i++)
    regions[i] = lower_legalize_region(site, op->regions[i], NULL);
  const ir_type **types = BASE_NEW(arena, const ir_type *, op->out_count);
  for (int i = 0; i < op->out_count; i++) types[i] = op->out[i]->type;
  lower_finish_site(site, &(ir_spec){op->code, op->in_count, op->out_count, op->region_count,
                                     site->in, regions, op->attrs, types, .refine = true});
}

static void add_func(lower_legalizer *l, ir_func *func) {
  if (base_map_get(&l->new_bodies, func)) return;
  base_map_set(&l->new_bodies, func, func->body);
  BASE_PUSH(l->arena, &l->funcs, func);
}

static void copy_op(const lower_site *site) {
  const ir_op *op = site->op;
  ir_value **in = site->in;
  if (ir_has_trait(op, IR_TRANSFORM) && site->legalizer->device)
    base_throw(BASE_UNSUPPORTED, op->loc,
               "a manual computation cannot hold another, or a transform\n"
               "  hint: use one shard_map over all the mesh's axes; in one over fewer, JAX "
               "writes axis_index as another");
  if (ir_has_trait(op, IR_TRANSFORM)) add_func(site->legalizer, op->call->callee);
  if (ir_has_trait(op, IR_SURFACE))
    lower_legalize_surface_op(site);
  else if (op->code == IR_WHILE)
    copy_while(site);
  else if (op->code == IR_CUSTOM_JVP || op->code == IR_CUSTOM_VJP)
    copy_custom_mark(site);
  else if (op->code == IR_CUSTOM_CALL)
    lower_legalize_custom_call(site);
  else if (op->code == IR_SHARDING && site->legalizer->device) /* its lane is on one device */
    site->out[0] = in[0];
  else if (op->code == IR_SELECT)
    site->out[0] = ir_select(site->b, in[0], in[1], in[2]);
  else if (op->code == IR_CLAMP)
    site->out[0] = ir_clamp(site->b, in[0], in[1], in[2]);
  else if (!simplify(site) && !lower_legalize_varying_op(site))
    lower_copy_plain_op(site);
}

/* Calls nest on a list, not on the C stack. No function is active twice, so one table of copies
 * serves all of its calls. */
static void copy_ops(lower_legalizer *l, ir_builder *b, const ir_block *block) {
  BASE_LIST(const ir_op *) calls = {0};
  ir_values values = {0};
  for (const ir_op *op = block->first; op || calls.len;) {
    if (!op) {
      const ir_op *call = calls.at[--calls.len];
      ir_value **results = call->call->callee->body->results.at;
      for (int i = 0; i < call->out_count; i++)
        bind(l, call->loc, call->out[i], l->copies[results[i]->id]);
      op = call->next;
    } else if (op->code == IR_CALL) {
      const ir_block *body = op->call->callee->body;
      for (int i = 0; i < op->in_count; i++)
        bind(l, op->loc, body->args.at[i], l->copies[op->in[i]->id]);
      BASE_PUSH(l->arena, &calls, op);
      op = body->first;
    } else {
      values.len = 0;
      for (int i = 0; i < op->in_count; i++) BASE_PUSH(l->arena, &values, l->copies[op->in[i]->id]);
      for (int i = 0; i <= op->out_count; i++) BASE_PUSH(l->arena, &values, NULL);
      b->loc = op->loc;
      lower_site site = {l, b, op, values.at, values.at + op->in_count};
      copy_op(&site);
      for (int i = 0; i < op->out_count; i++) bind(l, op->loc, op->out[i], site.out[i]);
      op = op->next;
    }
  }
}

static bool has_arg_types(const ir_func *func, const ir_type *const *types) {
  for (int i = 0; types && i < func->body->args.len; i++)
    if (func->body->args.at[i]->type != types[i]) return false;
  return true;
}

static void copy_funcs(ir_module *module, ir_func *entry, const ir_type *const *arg_types,
                       const lower_new_sizes *new_sizes) {
  base_arena *arena = base_temp_open();
  lower_check_calls(arena, module, entry);
  lower_legalizer l = {.module = module, .arena = arena, .new_sizes = new_sizes};
  l.copies = BASE_NEW(arena, ir_value *, module->value_count);
  l.folded = l.loop_state = l.new_bodies = (base_map){.arena = arena};
  add_func(&l, entry);
  for (int i = 0; i < l.funcs.len; i++) {
    ir_func *func = l.funcs.at[i];
    l.device = NULL;
    ir_builder b = open_block(&l, func->loc, func->body, func == entry ? arg_types : NULL);
    base_map_set(&l.new_bodies, func, fill_block(&l, &b, func->body));
  }
  for (int i = 0; i < l.funcs.len; i++)
    l.funcs.at[i]->body = base_map_get(&l.new_bodies, l.funcs.at[i]);
  if (l.has_random_keys) lower_derive_random_keys(&l);
  base_temp_close(arena);
}

void lower_legalize(ir_module *module, ir_func *entry, const ir_type *const *arg_types) {
  lower_legalize_varying(module, entry, arg_types, NULL);
}

void lower_legalize_varying(ir_module *module, ir_func *entry, const ir_type *const *arg_types,
                            const lower_new_sizes *new_sizes) {
  if (!has_arg_types(entry, arg_types) || !is_legal(entry->body))
    copy_funcs(module, entry, arg_types, new_sizes);
  if (module->funcs.len > 1) ir_keep_reachable(module, entry);
}
