/* Runs a planned program. Each value has a slot in the frame. Arrays are reference-counted, so
 * control flow and reshapes copy nothing, and an update of an array that dies there is in place. */
#include "interp/plan.h"

#include "base/no_room.h"

typedef struct {
  void *data;       /* NULL while the value is in `small` */
  base_blob *owner; /* NULL for an argument or a constant, which is never written */
  char small[INTERP_INLINE_BYTES];
} slot;

struct interp_frame {
  slot *slots; /* by id */
  void **pointers;
  const interp_program *program;
  void *const *args, *const *results;
};

static slot *slot_of(const interp_frame *f, const ir_value *v) { return &f->slots[v->id]; }

static void *data_of(const interp_frame *f, const ir_value *v) {
  slot *s = slot_of(f, v);
  return s->data ? s->data : s->small;
}

static void release(slot *s) {
  if (s->owner) base_blob_release(s->owner);
  s->data = s->owner = NULL;
}

static void release_all(const interp_frame *f, const ir_values *values) {
  for (int i = 0; i < values->len; i++) release(slot_of(f, values->at[i]));
}

static bool is_small(const ir_value *v) { return ir_type_bytes(v->type) <= INTERP_INLINE_BYTES; }

static void *allocate(const interp_frame *f, const ir_value *v) {
  slot *s = slot_of(f, v);
  if (is_small(v)) return s->small;
  s->owner = base_blob_new(ir_type_bytes(v->type));
  if (!s->owner)
    base_throw_no_room(v->op ? v->op->loc : BASE_NOWHERE, ir_type_str(base_temp_open(), v->type),
                       ir_type_bytes(v->type));
  return s->data = s->owner->data;
}

static void borrow(const interp_frame *f, const ir_value *v, void *data) {
  if (!is_small(v))
    slot_of(f, v)->data = data;
  else if (ir_count(v))
    memcpy(slot_of(f, v)->small, data, ir_type_bytes(v->type));
}

/* Gives each of `to` the elements of the same one of `from`. */
static void share(const interp_frame *f, int count, ir_value *const *to, ir_value *const *from) {
  for (int i = 0; i < count; i++) {
    slot *s = slot_of(f, to[i]);
    *s = *slot_of(f, from[i]);
    if (s->owner) base_blob_retain(s->owner);
  }
}

/* Whether result `i` may take the memory of operand `i`. */
static bool may_update_in_place(const interp_frame *f, const interp_step *step, int i) {
  const ir_op *op = step->op;
  if (op->code != IR_DYNAMIC_UPDATE_SLICE && op->code != IR_SCATTER) return false;
  const ir_value *x = op->in[i];
  const base_blob *owner = slot_of(f, x)->owner;
  if (!owner || atomic_load(&owner->references) > 1 || x->type != op->out[i]->type) return false;
  for (int k = 0; k < op->in_count; k++)
    if (k != i && op->in[k] == x) return false;
  for (int k = 0; k < step->consumed.len; k++)
    if (step->consumed.at[k] == x) return true;
  return false;
}

static void run_routine(interp_frame *f, const interp_step *step) {
  const ir_op *op = step->op;
  void **in = f->pointers + step->pointers_at, **out = in + op->in_count;
  for (int i = 0; i < op->in_count; i++) in[i] = data_of(f, op->in[i]);
  for (int i = 0; i < op->out_count; i++) {
    bool in_place = may_update_in_place(f, step, i);
    if (in_place) share(f, 1, &op->out[i], &op->in[i]);
    out[i] = in_place ? in[i] : allocate(f, op->out[i]);
  }
  step->routine(&(interp_call){op, in, out, f, step->regions});
}

static void run_block(interp_frame *f, const interp_plan *plan);

/* Runs a region whose arguments are set, and hands its results to `results`. */
static void run_region(interp_frame *f, const interp_plan *plan, ir_value *const *results) {
  run_block(f, plan);
  share(f, plan->block->results.len, results, plan->block->results.at);
  release_all(f, &plan->returned);
}

/* Between the runs of its regions, the op's results hold the carried values. */
static void run_while(interp_frame *f, const interp_step *step) {
  const ir_op *op = step->op;
  const interp_plan *condition = &step->regions[0], *body = &step->regions[1];
  share(f, op->in_count, op->out, op->in);
  release_all(f, &step->consumed);
  for (;;) {
    share(f, op->in_count, condition->block->args.at, op->out);
    run_block(f, condition);
    if (!*(const uint8_t *)data_of(f, condition->block->results.at[0])) return;
    share(f, op->in_count, body->block->args.at, op->out);
    for (int i = 0; i < op->out_count; i++) release(slot_of(f, op->out[i]));
    run_region(f, body, op->out);
  }
}

static void run_branch(interp_frame *f, const interp_step *step) {
  const ir_op *op = step->op;
  int64_t chosen = base_load(ir_dtype(op->in[0]), data_of(f, op->in[0]), 0).i;
  if (op->code == IR_IF) chosen = !chosen;
  if (chosen < 0 || chosen >= op->region_count) chosen = op->region_count - 1;
  run_region(f, &step->regions[chosen], op->out);
}

static void run_step(interp_frame *f, const interp_step *step) {
  const ir_op *op = step->op;
  if (op->code == IR_WHILE)
    run_while(f, step);
  else if (op->code == IR_IF || op->code == IR_CASE)
    run_branch(f, step);
  else if (op->code == IR_BARRIER || op->code == IR_RESHAPE)
    share(f, op->in_count, op->out, op->in);
  else if (op->code == IR_CONSTANT && !op->constant->splat)
    borrow(f, op->out[0], op->constant->blob->data);
  else if (step->routine)
    run_routine(f, step);
  release_all(f, &step->consumed);
  release_all(f, &step->dying);
}

static void run_block(interp_frame *f, const interp_plan *plan) {
  release_all(f, &plan->unused);
  for (int i = 0; i < plan->step_count; i++) run_step(f, &plan->steps[i]);
}

bool interp_is_plain(const ir_block *block) {
  ir_opcode code = ir_region_opcode(block);
  return code == IR_COMPARE || (code != IR_OPCODE_COUNT && ir_ops[code].traits & IR_COMMUTES);
}

interp_region interp_region_of(const interp_call *c, int index) {
  const ir_block *block = c->op->regions[index];
  if (interp_is_plain(block)) return (interp_region){.block = block, .plain = block->first};
  return (interp_region){.block = block, .frame = c->frame, .plan = &c->regions[index]};
}

void interp_apply(const interp_region *region, const base_scalar *args, base_scalar *results) {
  const ir_op *plain = region->plain;
  if (plain) {
    results[0] = interp_scalar(plain->code, plain->attrs, ir_dtype(plain->in[0]), args[0], args[1]);
    return;
  }
  const ir_values *in = &region->block->args, *out = &region->block->results;
  for (int i = 0; i < in->len; i++)
    interp_store(ir_dtype(in->at[i]), data_of(region->frame, in->at[i]), 0, args[i]);
  run_block(region->frame, region->plan);
  for (int i = 0; i < out->len; i++)
    results[i] = interp_load(ir_dtype(out->at[i]), data_of(region->frame, out->at[i]), 0);
}

static void run_function(void *frame) {
  interp_frame *f = frame;
  const ir_block *body = f->program->body.block;
  for (int i = 0; i < body->args.len; i++) borrow(f, body->args.at[i], f->args[i]);
  run_block(f, &f->program->body);

  /* An argument that is returned elsewhere is copied first: a result may be about to replace it. */
  for (int i = 0; i < body->results.len; i++) {
    const ir_value *v = body->results.at[i];
    void *borrowed = slot_of(f, v)->owner ? NULL : slot_of(f, v)->data;
    if (borrowed && borrowed != f->results[i])
      memcpy(allocate(f, v), borrowed, ir_type_bytes(v->type));
  }
  for (int i = 0; i < body->results.len; i++) {
    const ir_value *v = body->results.at[i];
    if (ir_count(v) && data_of(f, v) != f->results[i])
      memcpy(f->results[i], data_of(f, v), ir_type_bytes(v->type));
  }
}

size_t interp_work_bytes(const interp_program *program) {
  /* Never 0, so that `work` is never NULL. */
  return (program->value_count + 1) * sizeof(slot) + program->pointer_count * sizeof(void *);
}

bool interp_run_program(const interp_program *program, void *const *args, void *const *results,
                        void *work, base_error *error) {
  slot *slots = work;
  interp_frame frame = {slots, (void **)(slots + program->value_count), program, args, results};
  memset(slots, 0, program->value_count * sizeof *slots);
  bool ok = base_protect(error, run_function, &frame);
  for (int i = 0; i < program->value_count; i++) release(&slots[i]);
  return ok;
}
