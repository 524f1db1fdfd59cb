/* Transforms of blocks and tapes, for the tracer.
 *
 * The tracer needs a derivative while it is still recording, because the user's C code goes on to
 * use it. What it has is a block in the middle of an unfinished function, which may use the values
 * around it. But the legaliser and the optimiser, which must run first, take whole functions.
 *
 * So the block is copied out as a function, prepared there, and copied back to where the tracer
 * is. The transform then works on that range of ops. For the gradient of a block by its argument x,
 * where w is a value from outside:
 *
 *   the block       (x) { sum(x * w * 1) }
 *   as a function   (x, w) { sum(x * w) }           w is an argument, and the optimiser has run
 *   copied back     a = alias(x);  y = sum(a * w)   this is the range
 *   after it        dy/da = w
 *
 * The alias is a new name for x. It keeps the argument apart from any use of x from outside, which
 * counts as a constant: w might be x itself. A tape needs no copy. Its range is all that was
 * recorded since the aliases that transform_watch made. */
#include "transform/batch.h"
#include "transform/program.h"
#include "transform/rules/rules.h"
#include "transform/transform.h"

/* The passes work on functions, so the block becomes one, in a module of its own. What it uses from
 * outside becomes more arguments, except for numbers that the optimiser can use. */
static ir_value **inline_prepared(ir_builder *b, const ir_block *block, ir_value *const *args,
                                  const lower_new_sizes *new_sizes, bool optimize) {
  base_map map = {.arena = base_temp_open()};
  ir_module *module = ir_module_in(map.arena);
  ir_func *func = ir_func_new(module, "block");
  ir_builder alone = {module, func->body, NULL, func->loc = b->loc};
  ir_values actual = {0}, captures = ir_block_captures(b, (ir_block *)block);
  ir_push_all(b, &actual, block->args.len, args);
  for (int i = 0; i < block->args.len; i++)
    ir_block_add_arg(module, func->body, ir_import_type(module, block->args.at[i]->type));
  for (int i = 0; i < captures.len; i++) {
    const ir_type *type = ir_import_type(module, captures.at[i]->type);
    base_scalar number;
    bool known = ir_splat_value(captures.at[i], &number);
    if (!known) ir_push(b, &actual, captures.at[i]);
    base_map_set(&map, captures.at[i],
                 known ? ir_splat(&alone, type, number)
                       : ir_block_add_arg(module, func->body, type));
  }
  ir_value **results = ir_inline_block(&alone, block, func->body->args.at, &map);
  for (int i = 0; i < block->results.len; i++) ir_block_add_result(module, func->body, results[i]);

  const ir_type **types = ir_types_of(&alone, actual.len, actual.at);
  for (int i = 0; i < actual.len; i++) types[i] = ir_import_type(module, types[i]);
  const opt_options exact = {0};
  lower_legalize_varying(module, func, types, new_sizes);
  ad_remove_all(module, func, IR_TRANSFORM, &exact);
  /* The rules compute with sizes: one would fold the sum of n ones to a number. */
  if (optimize && !module->symbol_count) opt_optimize(module, func, &exact);
  results = ir_inline_block(b, func->body, actual.at, NULL);
  base_temp_close(map.arena);
  return results;
}

ir_value **transform_inline(ir_builder *b, const ir_block *block, ir_value *const *args,
                            const lower_new_sizes *new_sizes) {
  return inline_prepared(b, block, args, new_sizes, false);
}

/* A block, built and ready to be differentiated. */
typedef struct {
  ad_range range;
  ir_values inputs; /* NULL for an argument that is constant */
  ir_values results;
} subject;

static subject build_subject(ir_builder *b, const ir_block *block, ir_value *const *args,
                             const bool *wrt) {
  subject s = {0};
  ir_value **own = ir_new_values(b, block->args.len);
  for (int i = 0; i < block->args.len; i++) {
    if (wrt[i]) ad_require_inexact(b, args[i], i);
    own[i] = wrt[i] ? ad_alias(b, args[i]) : args[i];
    ir_push(b, &s.inputs, wrt[i] ? own[i] : NULL);
  }
  s.range = ad_range_open(b);
  s.results = ir_values_of(block->results.len, inline_prepared(b, block, own, NULL, true));
  s.range = ad_range_close(b, s.range);
  return s;
}

static void require_like(const ir_builder *b, const char *kind, const ir_value *derivative,
                         const char *owner, int position, const ir_value *value) {
  if (!derivative || (derivative->type == value->type && ir_is_inexact(value))) return;
  base_arena *arena = &b->module->arena;
  base_throw(BASE_INVALID, b->loc,
             "the %s of %s %d is %s, and the %s is %s\n"
             "  hint: both must have one shape, and one floating or complex type",
             kind, owner, position, ir_type_str(arena, derivative->type), owner,
             ir_type_str(arena, value->type));
}

transform_result transform_jvp(ir_builder *b, const ir_block *block, ir_value *const *args,
                               ir_value *const *tangents, const ir_dims *of) {
  bool *wrt = BASE_NEW(&b->module->arena, bool, block->args.len);
  for (int i = 0; i < block->args.len; i++) wrt[i] = tangents[i];
  subject s = build_subject(b, block, args, wrt);
  for (int i = 0; i < block->args.len; i++)
    require_like(b, "tangent", tangents[i], "argument", i, args[i]);
  ir_values outputs = {0};
  for (int i = 0; i < s.results.len; i++) {
    bool wanted = ir_is_inexact(s.results.at[i]) && (!of || ir_dims_find(of, i) >= 0);
    ir_push(b, &outputs, wanted ? s.results.at[i] : NULL);
  }
  ir_value **found = ad_push_forward(b, s.range, s.inputs, tangents, outputs);
  for (int i = 0; i < outputs.len; i++)
    if (outputs.at[i]) found[i] = ir_or_zeros(b, found[i], s.results.at[i]);
  return (transform_result){s.results.at, found};
}

static ir_value **gradients_of(ir_builder *b, const subject *s, ir_value *const *seeds) {
  ir_value **found = ad_adjoint(b, s->range, s->inputs, s->results, seeds);
  for (int i = 0; i < s->inputs.len; i++)
    if (s->inputs.at[i]) found[i] = ir_or_zeros(b, found[i], s->inputs.at[i]);
  return found;
}

transform_result transform_vjp(ir_builder *b, const ir_block *block, ir_value *const *args,
                               const bool *wrt, ir_value *const *cotangents) {
  subject s = build_subject(b, block, args, wrt);
  for (int i = 0; i < s.results.len; i++)
    require_like(b, "cotangent", cotangents[i], "result", i, s.results.at[i]);
  return (transform_result){s.results.at, gradients_of(b, &s, cotangents)};
}

transform_result transform_grad(ir_builder *b, const ir_block *block, ir_value *const *args,
                                const bool *wrt) {
  subject s = build_subject(b, block, args, wrt);
  ir_value *seed =
      ad_seed_of_loss(b, ad_range_first(s.range), s.results.len ? s.results.at[0] : NULL);
  ir_value **seeds = ir_new_values(b, s.results.len);
  seeds[0] = seed;
  return (transform_result){s.results.at, gradients_of(b, &s, seeds)};
}

ir_value **transform_vmap(ir_builder *b, const ir_block *block, ir_value *const *args,
                          const int *axes, int64_t lanes, bool *varies) {
  ir_builder lane = ir_region_builder(b);
  ir_values batched = {0};
  ir_value **own = ir_new_values(b, block->args.len);
  for (int i = 0; i < block->args.len; i++) {
    own[i] = args[i];
    if (axes[i] == TRANSFORM_SHARED) continue;
    if (axes[i] < 0 || axes[i] >= ir_rank(args[i]) || ir_dim(args[i], axes[i]) != lanes)
      base_throw(BASE_INVALID, b->loc,
                 "argument %d is %s, and has no axis %d of %s lanes\n"
                 "  hint: the mapped axes of all arguments must have one size",
                 i, ir_type_str(&b->module->arena, args[i]->type), axes[i], ir_size_str(lanes).at);
    ir_dims shape = *ir_shape(args[i]);
    ir_dims_remove(&shape, axes[i]);
    own[i] = ir_block_add_arg(b->module, lane.block,
                              ir_tensor_type(b->module, ir_dtype(args[i]), &shape));
    ir_push(b, &batched, ir_move_axis(b, args[i], axes[i], 0));
  }
  lane.block->results =
      ir_values_of(block->results.len, inline_prepared(&lane, block, own, NULL, true));
  base_map map = {.arena = base_temp_open()};
  ir_value **results = ad_batch_block(&(ad_batcher){b, lanes, &map, NULL}, lane.block, batched.at);
  for (int i = 0; i < block->results.len; i++)
    varies[i] = ir_is_batched(results[i], lane.block->results.at[i]);
  base_temp_close(map.arena);
  return results;
}

ir_value *transform_watch(ir_builder *b, ir_value *x) {
  if (!ir_is_inexact(x))
    base_throw(
        BASE_INVALID, b->loc,
        "cannot watch an array of %s\n"
        "  hint: only floating and complex arrays have gradients; convert it, or leave it out",
        ir_type_str(&b->module->arena, x->type));
  return ad_alias(b, x);
}

ir_value **transform_backward(ir_builder *b, ir_value *loss, int count, ir_value *const *watched) {
  subject s = {.range = ad_range_open(b), .results = ir_values_of(1, &loss)};
  ir_value *seed = ad_seed_of_loss(b, count ? watched[0]->op : NULL, loss);
  ir_push_all(b, &s.inputs, count, watched);
  for (int i = 0; i < count; i++) {
    if (ir_block_of(watched[i]) != b->block)
      base_throw(BASE_INVALID, b->loc,
                 "the tape began in another body or function\n"
                 "  hint: call rg_watch and rg_backward in the same one");
    s.range.after = watched[i]->op;
  }
  return gradients_of(b, &s, &seed);
}
