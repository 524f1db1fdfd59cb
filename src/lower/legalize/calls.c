/* Legalisation: checks the call graph before anything is inlined.
 *
 * One depth-first search finds cycles and adds up each function's size once inlined, so a small
 * file that would grow exponentially is refused at once. */
#include "lower/legalize/site.h"

#include "ir/clone.h"

/* Ops that inlining may add. At some 200 bytes each, they are near 1 GB. */
enum { MAX_GROWTH = 1 << 22 };

typedef struct {
  ir_func *callee;
  base_loc loc;
} call_site;

typedef struct {
  BASE_LIST(call_site) calls;
  int calls_done;
  int64_t size;
  bool finished;
} func_node;

ir_func *lower_callee(base_arena *arena, const ir_module *module, const ir_op *op) {
  if (ir_has_callee(op)) return op->call->callee;
  return lower_is_builtin_call(op) ? ir_called_computation(arena, module, op) : NULL;
}

static void scan(base_arena *arena, const ir_module *module, const ir_block *block,
                 func_node *node) {
  IR_FOR_OPS (op, block) {
    /* Long lists of operands cost as much to copy as many ops. */
    node->size += 1 + (op->in_count + op->out_count) / 8;
    ir_func *callee = lower_callee(arena, module, op);
    if (callee) BASE_PUSH(arena, &node->calls, (call_site){callee, op->loc});
    for (int i = 0; i < op->region_count; i++) scan(arena, module, op->regions[i], node);
  }
}

static func_node *new_node(base_map *nodes, const ir_module *module, const ir_func *func) {
  func_node *node = BASE_NEW(nodes->arena, func_node, 1);
  base_map_set(nodes, func, node);
  scan(nodes->arena, module, func->body, node);
  return node;
}

void lower_check_calls(base_arena *arena, const ir_module *module, ir_func *entry) {
  base_map nodes = {.arena = arena};
  BASE_LIST(func_node *) path = {0};
  BASE_PUSH(arena, &path, new_node(&nodes, module, entry));
  int64_t written = path.at[0]->size;
  while (path.len) {
    func_node *node = path.at[path.len - 1];
    if (node->calls_done == node->calls.len) {
      node->finished = true;
      path.len--;
      continue;
    }
    call_site call = node->calls.at[node->calls_done];
    func_node *callee = base_map_get(&nodes, call.callee);
    if (!callee) {
      callee = new_node(&nodes, module, call.callee);
      written += callee->size;
      BASE_PUSH(arena, &path, callee);
      continue;
    }
    if (!callee->finished)
      base_throw(BASE_UNSUPPORTED, call.loc,
                 "the call of @%s is recursive\n  hint: write the recursion as a stablehlo.while",
                 call.callee->name);
    node->size += callee->size;
    node->calls_done++;
    if (node->size > written + MAX_GROWTH)
      base_throw(BASE_UNSUPPORTED, call.loc,
                 "inlining the calls, up to this one of @%s, adds more than the limit of %d ops\n"
                 "  hint: write repeated calls as a stablehlo.while",
                 call.callee->name, MAX_GROWTH);
  }
}
