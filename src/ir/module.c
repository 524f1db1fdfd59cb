/* Modules, functions, blocks, and the links between ops. */
#include "ir/ir.h"

#include "ir/check.h"

#include <limits.h>
#include <string.h>

ir_module *ir_module_new(void) {
  ir_module *module = base_alloc_zeroed(1, sizeof *module);
  if (module) module->types.arena = module->func_names.arena = &module->arena;
  return module;
}

void ir_module_free(ir_module *module) {
  if (!module) return;
  base_arena_free(&module->arena);
  base_free(module);
}

static void release_module(void *module) { ir_module_free(module); }

ir_module *ir_module_in(base_arena *owner) {
  ir_module *module = ir_module_new();
  if (!module) base_throw_no_memory();
  base_arena_own(owner, release_module, module);
  return module;
}

static bool has_name(const void *func, const void *name) {
  return strcmp(((const ir_func *)func)->name, name) == 0;
}

ir_func *ir_func_find(const ir_module *module, const char *name) {
  return base_map_find(&module->func_names, base_hash_string(name), has_name, name);
}

static void index_name(ir_module *module, ir_func *func) {
  base_map_put(&module->func_names, base_hash_string(func->name), has_name, func->name, func);
}

ir_func *ir_func_new(ir_module *module, const char *name) {
  ir_func *func = BASE_NEW(&module->arena, ir_func, 1);
  func->module = module;
  func->body = ir_block_new(module);
  func->name = base_arena_copy(&module->arena, name, strlen(name) + 1, 1);
  while (ir_func_find(module, func->name))
    func->name = base_arena_format(&module->arena, "%s_%d", name, ++module->suffix_count);
  index_name(module, func);
  BASE_PUSH(&module->arena, &module->funcs, func);
  return func;
}

/* A search through the call graph. */
typedef struct {
  base_map seen;
  BASE_LIST(const ir_func *) found;
} call_search;

static void note_func(call_search *search, const ir_func *func) {
  if (base_map_get(&search->seen, func)) return;
  base_map_set(&search->seen, func, (void *)func);
  BASE_PUSH(search->seen.arena, &search->found, func);
}

static void note_callees(call_search *search, const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next) {
    if (ir_has_callee(op)) note_func(search, op->call->callee);
    for (int r = 0; r < op->region_count; r++) note_callees(search, op->regions[r]);
  }
}

void ir_keep_reachable(ir_module *module, ir_func *entry) {
  base_arena *temp = base_temp_open();
  call_search search = {.seen = {.arena = temp}};
  note_func(&search, entry);
  for (int i = 0; i < search.found.len; i++) note_callees(&search, search.found.at[i]->body);

  int kept = 0;
  for (int i = 0; i < module->funcs.len; i++)
    if (base_map_get(&search.seen, module->funcs.at[i]))
      module->funcs.at[kept++] = module->funcs.at[i];
  module->funcs.len = kept;
  module->func_names = (base_map){.arena = &module->arena};
  for (int i = 0; i < kept; i++) index_name(module, module->funcs.at[i]);
  base_temp_close(temp);
}

ir_block *ir_block_new(ir_module *module) { return BASE_NEW(&module->arena, ir_block, 1); }

/* The first of `count` new ids. */
static int take_ids(ir_module *module, int count) {
  if (count > INT_MAX - module->value_count) base_throw_no_memory();
  module->value_count += count;
  return module->value_count - count;
}

ir_value *ir_block_add_arg(ir_module *module, ir_block *block, const ir_type *type) {
  ir_value *arg = BASE_NEW(&module->arena, ir_value, 1);
  *arg =
      (ir_value){.type = type, .block = block, .index = block->args.len, .id = take_ids(module, 1)};
  BASE_PUSH(&module->arena, &block->args, arg);
  return arg;
}

void ir_block_add_result(ir_module *module, ir_block *block, ir_value *value) {
  BASE_PUSH(&module->arena, &block->results, value);
}

ir_op *ir_op_new(ir_module *module, ir_opcode code, int in_count, int out_count, int region_count) {
  size_t pointers = (size_t)in_count + (size_t)out_count + (size_t)region_count;
  size_t bytes = sizeof(ir_op) + out_count * sizeof(ir_value) + pointers * sizeof(void *);
  ir_op *op = base_arena_alloc(&module->arena, 1, bytes);
  ir_value *results = (ir_value *)(op + 1);
  op->code = code;
  op->in_count = in_count;
  op->out_count = out_count;
  op->region_count = region_count;
  op->in = (ir_value **)(results + out_count);
  op->out = op->in + in_count;
  op->regions = (ir_block **)(op->out + out_count);
  int first_id = take_ids(module, out_count);
  for (int i = 0; i < out_count; i++) {
    results[i] = (ir_value){.op = op, .index = i, .id = first_id + i};
    op->out[i] = &results[i];
  }
  return op;
}

void ir_op_insert(ir_op *op, ir_block *block, ir_op *before) {
  op->block = block;
  op->next = before;
  op->prev = before ? before->prev : block->last;
  *(op->prev ? &op->prev->next : &block->first) = op;
  *(before ? &before->prev : &block->last) = op;
}

void ir_op_unlink(ir_op *op) {
  *(op->prev ? &op->prev->next : &op->block->first) = op->next;
  *(op->next ? &op->next->prev : &op->block->last) = op->prev;
  op->block = NULL;
  op->prev = op->next = NULL;
}
