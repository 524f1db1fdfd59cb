/* The verifier: each op's constraints again, and the structure around them. */
#include "ir/check.h"

#include <assert.h>

typedef struct {
  ir_module *module;
  const ir_value **in_scope; /* by id */
} verifier;

static bool is_in_scope(const verifier *v, const ir_value *value) {
  return value && value->id < v->module->value_count && v->in_scope[value->id] == value;
}

static void set_scope(verifier *v, int count, ir_value *const *values, bool enters) {
  for (int i = 0; i < count; i++) {
    assert(values[i]->type->module == v->module && "a type of another module");
    v->in_scope[values[i]->id] = enters ? values[i] : NULL;
  }
}

static void verify_block(verifier *v, const ir_block *block, base_loc loc, int depth);

static void verify_op(verifier *v, ir_op *op, int depth) {
  for (int i = 0; i < op->in_count; i++)
    if (!is_in_scope(v, op->in[i]))
      base_throw(BASE_INVALID, op->loc,
                 "%s: operand %d is not defined before this use\n  hint: define it earlier, in "
                 "this region or one around it",
                 ir_ops[op->code].name, i);
  for (int r = 0; r < op->region_count; r++) {
    assert(op->regions[r]->owner == op);
    verify_block(v, op->regions[r], op->loc, depth + 1);
  }
  ir_check c = {.module = v->module, .op = op};
  int results = ir_check_counts(&c);
  IR_REQUIRE(&c, results < 0 || results == op->out_count, "has %d results, not %d", results,
             op->out_count);
  ir_check_op(&c);
}

static void verify_block(verifier *v, const ir_block *block, base_loc loc, int depth) {
  if (depth > IR_MAX_NESTING)
    base_throw(BASE_UNSUPPORTED, loc,
               "regions are nested more than %d deep\n  hint: flatten the loops and branches",
               IR_MAX_NESTING);
  set_scope(v, block->args.len, block->args.at, true);
  for (ir_op *op = block->first; op; op = op->next) {
    assert(op->block == block && (op->next ? op->next->prev : block->last) == op);
    verify_op(v, op, depth);
    set_scope(v, op->out_count, op->out, true);
  }
  for (int i = 0; i < block->results.len; i++)
    if (!is_in_scope(v, block->results.at[i]))
      base_throw(BASE_INVALID, loc,
                 "returned value %d is not defined in this block or around it\n  hint: return it "
                 "from the region that defines it",
                 i);
  set_scope(v, block->args.len, block->args.at, false);
  for (ir_op *op = block->first; op; op = op->next) set_scope(v, op->out_count, op->out, false);
}

void ir_verify(ir_module *module) {
  base_arena *temp = base_temp_open();
  verifier v = {module, BASE_NEW(temp, const ir_value *, module->value_count)};
  for (int i = 0; i < module->funcs.len; i++)
    verify_block(&v, module->funcs.at[i]->body, module->funcs.at[i]->loc, 0);
  base_temp_close(temp);
}
