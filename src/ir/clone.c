/* Copying ops, blocks and functions, within a module or from another.
 *
 * A callee's body is copied after its caller, from a list, so that a long chain of calls does not
 * fill the stack. An op whose operands keep their types is not checked again. */
#include "ir/build.h"

#include "ir/check.h"
#include "ir/clone.h"

#include <string.h>

typedef struct {
  ir_module *module;
  base_map *map;
  BASE_LIST(const ir_func *) waiting;
} copier;

ir_value *ir_mapped(const base_map *map, ir_value *value) {
  ir_value *mapped = map ? base_map_get(map, value) : NULL;
  return mapped ? mapped : value;
}

static ir_func *declare_copy(copier *c, const ir_func *func) {
  ir_func *copy = ir_func_new(c->module, func->name);
  copy->loc = func->loc;
  base_map_set(c->map, func, copy);
  BASE_PUSH(c->map->arena, &c->waiting, func);
  return copy;
}

/* NULL for an op with no operands and no results. */
static const ir_module *module_of(const ir_op *op) {
  const ir_value *witness = op->out_count ? op->out[0] : op->in_count ? op->in[0] : NULL;
  return witness ? witness->type->module : NULL;
}

ir_func *ir_called_computation(base_arena *arena, const ir_module *module, const ir_op *op) {
  const char *list = ir_setting_text(op->custom->settings, "called_computations");
  const char *name = list ? strchr(list, '@') : NULL;
  if (!name) return NULL;
  bool quoted = name[1] == '"';
  name += 1 + quoted;
  int length = (int)strcspn(name, quoted ? "\"" : ",] ");
  return ir_func_find(module, base_arena_format(arena, "%.*s", length, name));
}

/* A custom call gives its function by name, and the copy of that may get another. */
static void follow_computation(copier *c, const ir_op *op, const ir_custom_attrs *copy) {
  base_arena *arena = &c->module->arena;
  const ir_func *called = ir_called_computation(arena, module_of(op), op);
  if (!called) return;
  const ir_func *mapped = base_map_get(c->map, called);
  if (!mapped) mapped = declare_copy(c, called);
  for (int i = 0; i < copy->settings.len; i++) {
    ir_setting *setting = (ir_setting *)&copy->settings.at[i];
    if (strcmp(setting->name, "called_computations") == 0)
      setting->text = base_arena_format(arena, "[@\"%s\"]", mapped->name);
  }
}

static const void *copy_attrs(copier *c, const ir_op *op) {
  const struct ir_attrs_info *info = ir_ops[op->code].attrs;
  if (ir_has_callee(op)) {
    ir_call_attrs call = *op->call;
    ir_func *mapped = base_map_get(c->map, call.callee);
    if (!mapped && call.callee->module == c->module) return op->call;
    call.callee = mapped ? mapped : declare_copy(c, call.callee);
    return ir_attrs_copy(&c->module->arena, info, &call);
  }
  if (!op->attrs || module_of(op) == c->module) return op->attrs;
  const void *copy = ir_attrs_copy(&c->module->arena, info, op->attrs);
  if (op->code == IR_CUSTOM_CALL && module_of(op)) follow_computation(c, op, copy);
  return copy;
}

static void copy_block(copier *c, const ir_block *from, ir_block *to);

/* `in` replaces the operands unless it is NULL. */
static ir_op *copy_op(copier *c, const ir_builder *b, const ir_op *op, ir_value *const *in) {
  ir_op *copy = ir_op_new(c->module, op->code, op->in_count, op->out_count, op->region_count);
  copy->loc = op->loc.file ? op->loc : b->loc;
  copy->attrs = copy_attrs(c, op);
  bool retyped = false;
  for (int i = 0; i < op->in_count; i++) {
    copy->in[i] = in ? in[i] : ir_mapped(c->map, op->in[i]);
    retyped |= copy->in[i]->type != ir_import_type(c->module, op->in[i]->type);
  }
  for (int r = 0; r < op->region_count; r++) {
    copy->regions[r] = ir_block_new(c->module);
    copy->regions[r]->owner = copy;
    copy_block(c, op->regions[r], copy->regions[r]);
  }
  for (int i = 0; i < op->out_count; i++)
    copy->out[i]->type = ir_import_type(c->module, op->out[i]->type);
  if (retyped) ir_check_op(&(ir_check){.module = c->module, .op = copy});
  for (int i = 0; !in && i < op->out_count; i++) base_map_set(c->map, op->out[i], copy->out[i]);
  ir_op_insert(copy, b->block, b->before);
  return copy;
}

static void copy_ops(copier *c, const ir_builder *b, const ir_block *block) {
  /* The builder may append to the block itself. */
  const ir_op *last = block->last;
  for (const ir_op *op = block->first; op; op = op == last ? NULL : op->next)
    copy_op(c, b, op, NULL);
}

static void copy_block(copier *c, const ir_block *from, ir_block *to) {
  for (int i = 0; i < from->args.len; i++) {
    const ir_value *arg = from->args.at[i];
    const ir_type *type = ir_import_type(c->module, arg->type);
    base_map_set(c->map, arg, ir_block_add_arg(c->module, to, type));
  }
  copy_ops(c, &(ir_builder){.module = c->module, .block = to}, from);
  for (int i = 0; i < from->results.len; i++)
    ir_block_add_result(c->module, to, ir_mapped(c->map, from->results.at[i]));
}

static void copy_callees(copier *c) {
  for (int i = 0; i < c->waiting.len; i++) {
    ir_func *copy = base_map_get(c->map, c->waiting.at[i]);
    copy_block(c, c->waiting.at[i]->body, copy->body);
  }
}

ir_op *ir_clone_op(ir_builder *b, const ir_op *op, base_map *map) {
  copier c = {.module = b->module, .map = map};
  ir_op *copy = copy_op(&c, b, op, NULL);
  copy_callees(&c);
  return copy;
}

ir_op *ir_clone_with(ir_builder *b, const ir_op *op, ir_value *const *in) {
  static ir_value *const no_operands[1];
  base_map map = {.arena = op->region_count || ir_has_callee(op) || op->code == IR_CUSTOM_CALL
                               ? base_temp_open()
                               : NULL};
  copier c = {.module = b->module, .map = &map};
  ir_op *copy = copy_op(&c, b, op, in ? in : no_operands);
  copy_callees(&c);
  if (map.arena) base_temp_close(map.arena);
  return copy;
}

/* The caller's map, or else `spare`, which end_copy releases. */
static copier begin_copy(ir_module *module, base_map *map, base_map *spare) {
  *spare = (base_map){.arena = map ? NULL : base_temp_open()};
  return (copier){.module = module, .map = map ? map : spare};
}

static void end_copy(copier *c, base_map *spare) {
  copy_callees(c);
  if (spare->arena) base_temp_close(spare->arena);
}

ir_block *ir_clone_block(ir_module *module, const ir_block *block, base_map *map) {
  base_map spare;
  copier c = begin_copy(module, map, &spare);
  ir_block *copy = ir_block_new(module);
  copy_block(&c, block, copy);
  end_copy(&c, &spare);
  return copy;
}

ir_value **ir_inline_block(ir_builder *b, const ir_block *block, ir_value *const *args,
                           base_map *map) {
  base_map spare;
  copier c = begin_copy(b->module, map, &spare);
  for (int i = 0; i < block->args.len; i++) base_map_set(c.map, block->args.at[i], args[i]);
  copy_ops(&c, b, block);
  ir_value **results = BASE_NEW(&b->module->arena, ir_value *, block->results.len);
  for (int i = 0; i < block->results.len; i++) results[i] = ir_mapped(c.map, block->results.at[i]);
  end_copy(&c, &spare);
  return results;
}

ir_func *ir_import_func(ir_module *module, const ir_func *func) {
  base_map spare;
  copier c = begin_copy(module, NULL, &spare);
  ir_func *copy = declare_copy(&c, func);
  copy->is_public = func->is_public;
  end_copy(&c, &spare);
  return copy;
}
