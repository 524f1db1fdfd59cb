/* Constraints of control flow and calls. All but enzyme.batch's allow dynamic sizes. */
#include "ir/check.h"

/* `what` holds `values`, which must match `wanted`. */
static void require_types(const ir_check *c, const char *what, const ir_values *values, int count,
                          ir_value *const *wanted) {
  IR_REQUIRE(c, values->len == count, "%s are %d values, not %d", what, values->len, count);
  for (int i = 0; i < count; i++)
    IR_REQUIRE(c, ir_types_compatible(values->at[i]->type, wanted[i]->type),
               "number %d of %s is %s, not %s", i, what, ir_show_type(c, values->at[i]->type),
               ir_show_type(c, wanted[i]->type));
}

/* A declared type stays if either it or the source's is dynamic. */
static void pass_types(const ir_check *c, ir_value *const *sources) {
  for (int i = 0; i < c->op->out_count; i++) {
    const ir_type *given = c->op->out[i]->type, *source = sources[i]->type;
    bool refines = c->refine && source->count != IR_DYNAMIC;
    if (!given || refines || !ir_types_compatible(given, source)) ir_infer_type(c, i, source);
  }
}

void ir_check_while(const ir_check *c) {
  const ir_op *op = c->op;
  const ir_block *condition = op->regions[0], *body = op->regions[1];
  require_types(c, "the condition's arguments", &condition->args, op->in_count, op->in);
  require_types(c, "the body's arguments", &body->args, op->in_count, op->in);
  require_types(c, "the body's results", &body->results, op->in_count, op->in);
  IR_REQUIRE(c, condition->results.len == 1, "the condition must return one result");
  ir_require_scalar(c, "the condition's result", condition->results.at[0], BASE_BOOL);
  pass_types(c, op->in);
}

void ir_check_branches(const ir_check *c) {
  const ir_op *op = c->op;
  ir_value *const *first_results = op->regions[0]->results.at;
  if (op->code == IR_IF)
    ir_require_scalar(c, "the predicate", op->in[0], BASE_BOOL);
  else
    ir_require_scalar(c, "the index", op->in[0], BASE_I32);
  for (int r = 0; r < op->region_count; r++) {
    IR_REQUIRE(c, !op->regions[r]->args.len, "a branch takes no arguments");
    require_types(c, "a later branch's results", &op->regions[r]->results, op->out_count,
                  first_results);
  }
  pass_types(c, first_results);
}

void ir_check_barrier(const ir_check *c) { pass_types(c, c->op->in); }

void ir_check_after_all(const ir_check *c) {
  for (int i = 0; i < c->op->in_count; i++)
    IR_REQUIRE(c, c->op->in[i]->type->token, "takes only tokens");
  ir_infer_type(c, 0, ir_token_type(c->module));
}

static void require_given_types(const ir_check *c) {
  for (int i = 0; i < c->op->out_count; i++) ir_given_type(c, i);
}

void ir_check_custom_call(const ir_check *c) {
  IR_REQUIRE(c, c->op->custom->target, "needs a call_target_name");
  require_given_types(c);
}

void ir_check_sharding(const ir_check *c) {
  const ir_sharding_attrs *sharding = c->op->sharding;
  ir_require_list(c, "the mesh", &sharding->mesh, sharding->mesh.len, 1);
  ir_require_list(c, "the sharding", &sharding->axes, ir_rank(c->op->in[0]), IR_ANY_SPLIT);
  for (int i = 0; i < sharding->axes.len; i++)
    if (sharding->axes.at[i] >= 0)
      ir_require_axis(c, "the sharding", sharding->axes.at[i], sharding->mesh.len);
  pass_types(c, c->op->in);
}

/* The transform that builds a mark checks its rule. */
void ir_check_mark(const ir_check *c) {
  const ir_block *body = c->op->regions[0];
  require_types(c, "the body's arguments", &body->args, c->op->in_count, c->op->in);
  pass_types(c, body->results.at);
}

void ir_check_call(const ir_check *c) {
  const ir_op *op = c->op;
  const ir_block *body = op->call->callee->body;
  require_types(c, "the callee's arguments", &body->args, op->in_count, op->in);
  pass_types(c, body->results.at);
}

/* The activities decide the operands and results; transform_lower checks those. */
void ir_check_derivative(const ir_check *c) { require_given_types(c); }

static const ir_type *batched_type(const ir_check *c, const ir_value *lane) {
  const ir_dims *batch = &c->op->call->batch_shape;
  IR_REQUIRE(c, batch->len + ir_rank(lane) <= BASE_MAX_RANK, "a batch would have too many axes");
  ir_dims shape = ir_dims_concat(batch, ir_shape(lane));
  IR_REQUIRE(c, base_shape_bytes(ir_dtype(lane), shape.len, shape.at) >= 0,
             "a batch of shape %s is negative or too large", ir_show_dims(c, &shape));
  return ir_tensor_type(c->module, ir_dtype(lane), &shape);
}

void ir_check_batch(const ir_check *c) {
  const ir_op *op = c->op;
  const ir_func *callee = op->call->callee;
  const ir_block *body = callee->body;
  IR_REQUIRE(c, op->in_count == body->args.len, "@%s takes %d arguments", callee->name,
             body->args.len);
  for (int i = 0; i < op->in_count; i++) {
    const ir_type *wanted = batched_type(c, body->args.at[i]);
    IR_REQUIRE(c, op->in[i]->type == wanted, "operand %d must be %s", i, ir_show_type(c, wanted));
  }
  for (int i = 0; i < op->out_count; i++) ir_infer_type(c, i, batched_type(c, body->results.at[i]));
}
