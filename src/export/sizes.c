/* An export that takes sizes as arguments.
 *
 * The function has symbolic sizes, each up to a bound. It becomes one of fixed shapes, which
 * branches on the sizes to the least padded form (transform/sizes/pad.c) that holds them. All forms
 * use the same weights, which lie outside the branch.
 *
 * The caller's arrays have room for the bounds, and are dense for the sizes of the call. Seen as a
 * vector, such an array has its real elements first, as a padded one has. For x: f32[b,t]:
 *
 *   outside the branch   x: f32[8,256], as f32[2048]
 *   for 2 by 32          its first f32[64], which stands for f32[b t]
 *   the function         reshapes that to f32[b,t], and flattens its results */
#include "export/parts.h"

#include "ir/fault.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "lower/legalize/legalize.h"
#include "transform/nest.h"

/* Each form is compiled, and makes the code larger. With 32, one costly size up to 256 has all the
 * capacities that rg_jit would give it, and one more in each of their 8 widest gaps. */
enum { MOST_FORMS = 32 };

typedef struct {
  base_arena *arena;
  ir_module *module;
  export_sizes sizes;
} size_table;

static int64_t add_sum(void *context, int64_t whole, int64_t added, int64_t dropped) {
  size_table *t = context;
  const int number = transform_given_symbol(t->sizes.given.rules.len);
  if (number >= IR_MAX_SYMBOLS) return 0;
  BASE_PUSH(t->arena, &t->sizes.given.rules, transform_sum_rule(whole, added, dropped));
  return ir_symbol(t->module, number);
}

const export_sizes *export_legalize(base_arena *arena, ir_module *module, ir_func *entry,
                                    const ir_type *const *arg_types, const export_sizes *sizes) {
  size_table *t = BASE_NEW(arena, size_table, 1);
  *t = (size_table){arena, module, sizes ? *sizes : t->sizes};
  t->sizes.given.rules.capacity = t->sizes.given.rules.len; /* so that a push copies them */
  lower_legalize_varying(module, entry, arg_types, &(lower_new_sizes){add_sum, t});
  return sizes ? &t->sizes : NULL;
}

typedef BASE_LIST(int64_t) capacities;

/* All forms are compiled beforehand, so any that are left over go to spare padding. */
static void halve_widest_gaps(base_arena *arena, capacities *list) {
  enum { NARROWEST = 16 }; /* the rows of a product come in tiles, so fewer would spare little */
  while (list->len < MOST_FORMS) {
    int widest = 0;
    int64_t gap = NARROWEST - 1;
    for (int k = 1; k < list->len; k++)
      if (list->at[k] - list->at[k - 1] > gap) widest = k, gap = list->at[k] - list->at[k - 1];
    if (!widest) return;
    BASE_PUSH(arena, list, 0);
    for (int k = list->len - 1; k > widest; k--) list->at[k] = list->at[k - 1];
    list->at[widest] -= gap / 2;
  }
}

/* Where there would be too many forms, the size with most capacities keeps every other one. */
static capacities *choose_capacities(base_arena *arena, const ir_func *func,
                                     const export_sizes *sizes) {
  const int count = sizes->given.named_count;
  capacities *lists = BASE_NEW(arena, capacities, count);
  for (int i = 0; i < count; i++) {
    const bool is_costly = transform_is_costly(func->body, i);
    for (int64_t last = 0; last < sizes->bounds[i];) {
      last = base_min(transform_capacity(last + 1, is_costly), sizes->bounds[i]);
      BASE_PUSH(arena, &lists[i], last);
    }
    if (count == 1 && is_costly) halve_widest_gaps(arena, lists);
  }
  for (;;) {
    capacities *longest = lists;
    double forms = 1;
    for (int i = 0; i < count; i++) {
      forms *= lists[i].len;
      if (lists[i].len > longest->len) longest = &lists[i];
    }
    if (forms <= MOST_FORMS) return lists;
    int kept = 0;
    for (int k = (longest->len - 1) % 2; k < longest->len; k += 2)
      longest->at[kept++] = longest->at[k];
    longest->len = kept;
  }
}

/* Zeros that no caller reads, so that they need not be written. */
static ir_value *blank(ir_builder *b, const ir_type *type) {
  return ad_blank_stack(b, ir_scalar(b, type->dtype, 0), type->count);
}

static ir_value *packed(ir_builder *b, ir_value *x) {
  return ir_is_symbolic(ir_count(x)) ? ir_flatten(b, x) : x;
}

/* The function on vectors. It returns each result as one, and then each as it is. */
static ir_func *on_vectors(ir_module *module, const ir_func *func) {
  ir_func *outer = ir_func_new(module, "packed");
  ir_builder b = {module, outer->body, NULL, func->loc};
  const ir_block *body = func->body;
  ir_value **args = ir_new_values(&b, body->args.len);
  for (int i = 0; i < body->args.len; i++) {
    const ir_type *type = body->args.at[i]->type;
    args[i] = ir_block_add_arg(module, b.block,
                               ir_is_symbolic(type->count)
                                   ? ir_tensor_type(module, type->dtype, &IR_DIMS(type->count))
                                   : type);
    args[i] = ir_reshape(&b, args[i], &type->shape);
  }
  ir_value **results = ir_inline_block(&b, body, args, NULL);
  for (int i = 0; i < body->results.len; i++)
    ir_block_add_result(module, b.block, packed(&b, results[i]));
  for (int i = 0; i < body->results.len; i++) ir_block_add_result(module, b.block, results[i]);
  return outer;
}

typedef struct {
  const ir_func *func, *vectors;
  const export_sizes *sizes;
  ir_value **args;
  transform_extent named[TRANSFORM_MOST_NAMED];
  const ir_type **types; /* of the results at the bounds; NULL until that form is built */
} exporter;

static ir_block *build_form(exporter *e, const ir_builder *outer, const int64_t *chosen) {
  ir_builder form = ir_region_builder(outer), *b = &form;
  const ir_block *body = e->func->body;
  ir_value **args = ir_new_values(b, body->args.len);
  for (int i = 0; i < body->args.len; i++) {
    const ir_dims shape = transform_shape_for(ir_shape(body->args.at[i]), chosen);
    args[i] = ir_is_symbolic(ir_count(body->args.at[i]))
                  ? ir_slice_axis(b, ir_flatten(b, e->args[i]), 0, 0, ir_dims_product(&shape))
                  : e->args[i];
  }
  for (int i = 0; i < e->sizes->given.named_count; i++) e->named[i].capacity = chosen[i];
  ir_value **results = transform_pad_sizes(b, e->vectors, args, &e->sizes->given, e->named);
  if (!e->types) e->types = ir_types_of(b, body->results.len, results + body->results.len);
  for (int i = 0; i < body->results.len; i++) {
    ir_value *x = results[i], *start = ir_index(b, 0);
    const ir_type *type = e->types[i];
    if (ir_count(x) < type->count) x = ir_dynamic_update_slice(b, blank(b, type), x, &start);
    ir_block_add_result(b->module, b->block, ir_reshape(b, x, &type->shape));
  }
  return b->block;
}

/* Takes each size as a further argument. Returns the number of the form for them. */
static ir_value *take_sizes(exporter *e, ir_builder *b, const capacities *lists, int *form_count) {
  ir_value *form = ir_scalar(b, BASE_I32, 0);
  for (int i = 0; i < e->sizes->given.named_count; i++) {
    const int64_t bound = e->sizes->bounds[i];
    ir_value *size = ir_block_add_arg(b->module, b->block, ir_scalar_type(b->module, BASE_I64));
    e->named[i].length = BINARY(IR_MINIMUM, BINARY(IR_MAXIMUM, size, 0), bound);
    ir_fail_if(b, IS(size, NE, e->named[i].length), size, "the size {} is out of range");
    for (int k = 0; k < lists[i].len - 1; k++)
      form = SELECT(IS(size, GT, lists[i].at[k]), ADD(form, *form_count), form);
    *form_count *= lists[i].len;
  }
  return form;
}

ir_func *export_for_sizes(base_arena *arena, ir_module *module, const ir_func *func,
                          const export_sizes *sizes, ir_module **padded) {
  for (int i = 0; i < sizes->given.named_count; i++)
    if (sizes->bounds[i] < 1)
      base_throw(BASE_INVALID, BASE_NOWHERE,
                 "a varying size has the bound 0\n  hint: export for the largest that it may be");
  ir_func *entry = ir_func_new(*padded = ir_module_in(arena), func->name);
  entry->is_public = true;
  entry->params = func->params;
  ir_builder b = {*padded, entry->body, NULL, entry->loc = func->loc};
  exporter e = {func, on_vectors(module, func), sizes,
                .args = ir_new_values(&b, func->body->args.len)};
  for (int i = 0; i < func->body->args.len; i++) {
    const ir_type *type = func->body->args.at[i]->type;
    const ir_dims shape = transform_shape_for(&type->shape, sizes->bounds);
    e.args[i] = ir_block_add_arg(b.module, b.block,
                                 type->token ? ir_token_type(b.module)
                                             : ir_tensor_type(b.module, type->dtype, &shape));
  }
  const capacities *lists = choose_capacities(arena, func, sizes);
  int count = 1;
  ir_value *number = take_sizes(&e, &b, lists, &count);
  ir_block **forms = BASE_NEW(arena, ir_block *, count);
  for (int form = count - 1; form >= 0; form--) {
    int64_t chosen[TRANSFORM_MOST_NAMED];
    for (int i = 0, left = form; i < sizes->given.named_count; left /= lists[i++].len)
      chosen[i] = lists[i].at[left % lists[i].len];
    forms[form] = build_form(&e, &b, chosen);
  }
  const ir_op *branch = ir_region_op(&b, IR_CASE, 1, &number, count, forms);
  for (int i = 0; i < branch->out_count; i++)
    ir_block_add_result(b.module, b.block, branch->out[i]);
  return entry;
}
