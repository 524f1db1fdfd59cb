/* One trace for all sizes, and a compiled program for each capacity.
 *
 * A function with varying axes is traced once, on symbols. A call rounds each of its sizes up to a
 * capacity, and looks for the padded program with those capacities. That is an ordinary program of
 * fixed shapes (transform/sizes/pad.c), which takes the lengths after its other operands:
 *
 *   traced    (x: f32[n])               -> f32[n], n
 *   padded    (x: f32[1024], n: i64)    -> f32[1024], i64
 *   a call    extends or copies f32[700] to f32[1024], runs, and hands out the result's first 700
 *
 * A function whose only symbols are those of cuts has one padded program.
 *
 * A room (transform/sizes/cuts.h) has a capacity too, which no operand tells. So a call first runs
 * the program's counting function, padded in the same way. If that needs rooms itself, it runs
 * until they are large enough.
 *
 * A tape differentiates the program that ran, and would meet its padding. So under a tape each
 * capacity is the length itself. */
#include "trace/call/padded.h"

#include "ir/toolkit/lengths.h"
#include "trace/call/code.h"
#include "trace/call/order.h"
#include "trace/call/padding.h"
#include "trace/call/run.h"
#include "transform/sizes/cuts.h"

#include <string.h>

/* The padded program */

/* A list of capacities has those of the named sizes, whether it is for counting, and the rooms'. */
enum { COUNTS = TRANSFORM_MOST_NAMED, FIRST_ROOM };

static size_t capacity_bytes(const trace_program *program) {
  return (FIRST_ROOM + program->sizes->given.room_count) * sizeof(int64_t);
}

/* Where the padded function has the length of a result's first axis, as in `result_lengths`. */
static int find_length(const ir_block *source, int named_count, const ir_value *result) {
  if (!ir_rank(result) || !ir_is_symbolic(ir_dim(result, 0))) return 0;
  const int number = ir_symbol_number(ir_dim(result, 0));
  for (int i = 0; i < named_count; i++)
    if (number == transform_given_symbol(i)) return -(source->args.len + i) - 1;
  for (int k = 0; k < source->results.len; k++) {
    const ir_op *op = source->results.at[k]->op;
    if (op && ir_is_length(op) && ir_count(op->in[0]) == ir_dim(result, 0)) return k + 1;
  }
  return 0;
}

static void build_function(trace_program *padded, const trace_program *program) {
  const bool counts = padded->capacities[COUNTS];
  const ir_func *func = counts ? program->sizes->counting : program->code->func;
  const ir_block *source = func->body;
  ir_builder b = {padded->code->module, padded->code->func->body, NULL, program->code->func->loc};
  const int count = program->sizes->given.named_count, rooms = program->sizes->given.room_count;
  for (int i = 0; i < padded->inputs.len; i++) {
    const trace_input *input = &padded->inputs.at[i];
    ir_block_add_arg(b.module, b.block,
                     input->role == TRACE_WHOLE
                         ? padded->operands.at[input->operand].form.type
                         : ir_import_type(b.module, source->args.at[i]->type));
  }
  transform_extent *named = TRACE_SCRATCH(transform_extent, count + rooms);
  for (int i = 0; i < count; i++)
    named[i] = (transform_extent){b.block->args.at[source->args.len + i], padded->capacities[i]};
  for (int i = 0; i < rooms; i++) {
    const int64_t capacity = padded->capacities[FIRST_ROOM + i];
    named[count + i] = (transform_extent){ir_index(&b, capacity), capacity};
  }
  ir_value **results =
      transform_pad_sizes(&b, func, b.block->args.at, &program->sizes->given, named);
  int *lengths = BASE_NEW(&b.module->arena, int, source->results.len);
  for (int i = 0; i < source->results.len; i++) {
    ir_block_add_result(b.module, b.block, results[i]);
    lengths[i] = find_length(source, count, source->results.at[i]);
  }
  padded->code->options.result_lengths = lengths;
  for (int i = 0; i < (counts ? 1 : program->outputs.len); i++) {
    trace_output output = counts ? (trace_output){.operand = -1} : program->outputs.at[i];
    if (output.operand < 0) output.form.type = (*results++)->type;
    BASE_PUSH(&b.module->arena, &padded->outputs, output);
  }
}

/* It keeps the traced code, whose memory has the messages, the routines and the other tables. */
static trace_program *new_padded(const trace_program *program, trace_arrays operands,
                                 const int64_t *capacities) {
  trace_program *padded = trace_program_new();
  ir_module *module = padded->code->module;
  base_arena *arena = &module->arena;
  trace_retain_in(arena, program->code);
  padded->code->options = program->code->options;
  padded->capacities = base_arena_copy(arena, capacities, 1, capacity_bytes(program));
  const bool counts = capacities[COUNTS];
  static const int no_alias = -1;
  if (counts) padded->code->options.result_aliases = &no_alias;
  padded->arg_count = program->arg_count;
  padded->sites = program->sites;
  padded->given = &program->sizes->given;
  padded->shares = program->shares;
  padded->writes = program->writes && !counts;
  padded->exchanges = program->exchanges && !counts;
  for (int i = 0; i < program->inputs.len; i++) {
    BASE_PUSH(arena, &padded->inputs, program->inputs.at[i]);
    padded->inputs.at[i].written &= !counts;
  }
  for (int i = 0; i < operands.count; i++) {
    const bool is_length = i >= program->operands.len;
    trace_operand operand = is_length ? (trace_operand){.read = true} : program->operands.at[i];
    const ir_dims shape = trace_shape(operands.at[i]);
    operand.form.type = ir_tensor_type(module, operands.at[i]->dtype, &shape);
    operand.written &= !counts;
    BASE_PUSH(arena, &padded->operands, operand);
    trace_retain(operand.capture);
    if (is_length) BASE_PUSH(arena, &padded->inputs, (trace_input){TRACE_WHOLE, i, .read = true});
  }
  build_function(padded, program);
  if (!padded->shares) trace_adopt_orders(padded, operands);
  return padded;
}

static trace_program *find_padded(trace_program *first, const int64_t *capacities, size_t bytes) {
  while (first && memcmp(first->capacities, capacities, bytes) != 0) first = first->next;
  return first ? trace_hold(trace_retain(first)) : NULL;
}

static trace_program *padded_for(trace_program *program, trace_arrays operands,
                                 const int64_t *capacities) {
  trace_program *first = atomic_load_explicit(&program->padded, memory_order_acquire);
  trace_program *padded = find_padded(first, capacities, capacity_bytes(program));
  if (padded) return padded;
  for (padded = new_padded(program, operands, capacities);;) {
    padded->next = first;
    if (atomic_compare_exchange_strong(&program->padded, &first, padded))
      return trace_retain(padded);
    trace_program *rival = find_padded(first, capacities, capacity_bytes(program));
    if (rival) return rival;
  }
}

typedef struct {
  trace_runner *run;
  void *context;
  trace_program *padded;
  trace_arrays operands, results;
  const trace_arrays *outs;
} padded_call;

static void run_call(void *context) {
  padded_call *c = context;
  c->results = c->run(c->context, c->padded, c->operands, c->outs);
}

/* Rooms */

/* A count that rests on floats may come out a little higher in the program itself. */
static int64_t room_for(double need) {
  enum { SPARE_PART = 64 };
  if (!(need <= INT32_MAX)) TRACE_THROW(TRANSFORM_TOO_MANY);
  return base_min(transform_capacity((int64_t)need + (int64_t)need / SPARE_PART, false), INT32_MAX);
}

/* No tape is to follow the counting. */
static const double *count_needs(trace_program *program, padded_call c, const int64_t *capacities) {
  c.padded = padded_for(program, c.operands, capacities);
  struct trace_tape *tapes = trace_here.tapes;
  const bool others_wait = trace_here.others_wait;
  trace_here.tapes = NULL;
  base_error error = {0};
  const bool ok = base_protect(&error, run_call, &c);
  trace_here.tapes = tapes;
  trace_here.others_wait = others_wait;
  if (!ok) base_rethrow(&error);
  return trace_dense(c.results.at[0]);
}

static void choose_rooms(trace_program *program, const padded_call *c, int64_t *capacities) {
  const trace_sizes *sizes = program->sizes;
  int64_t *rooms = capacities + FIRST_ROOM;
  for (int i = 0; i < sizes->given.room_count; i++) rooms[i] = room_for(0);
  const double *needs;
  capacities[COUNTS] = true;
  for (bool has_grown = true; has_grown;) {
    needs = count_needs(program, *c, capacities);
    has_grown = false;
    for (int i = 0; i < sizes->given.room_count; i++)
      if (sizes->counting_uses[i] && needs[i] > (double)rooms[i])
        rooms[i] = room_for(needs[i]), has_grown = true;
  }
  capacities[COUNTS] = false;
  for (int i = 0; i < sizes->given.room_count; i++) rooms[i] = room_for(needs[i]);
}

/* Operands */

static trace_array *padded_operand(trace_array *array, const trace_operand *operand,
                                   const int64_t *capacities) {
  if (ir_symbolic_axis(&operand->form.type->shape) < 0) return array;
  const ir_dims shape = transform_shape_for(&operand->form.type->shape, capacities);
  if (trace_has_type(array, array->dtype, shape.len, shape.at)) return array;
  if (operand->read && array->root->storage.residence != TRACE_PLACEHOLDER)
    trace_require_contents(array);
  return trace_with_padding(array, &shape, operand->written);
}

/* Sets the call's program, and replaces its operands. */
static void pad_call(trace_program *program, padded_call *c) {
  const trace_sizes *sizes = program->sizes;
  const trace_arrays given = c->operands;
  if (trace_here.tapes && sizes->has_cuts)
    TRACE_THROW("a tape cannot follow a function in which a length depends on the data\n"
                "  hint: use rg_grad, or move rg_watch and rg_backward into the function");
  int64_t lengths[TRANSFORM_MOST_NAMED];
  int64_t *capacities =
      memset(trace_scratch(capacity_bytes(program), 1), 0, capacity_bytes(program));
  trace_named_lengths(program, given, lengths);
  c->operands = trace_arrays_new(given.count + sizes->given.named_count);
  for (int i = 0; i < sizes->given.named_count; i++) {
    capacities[i] =
        trace_here.tapes ? lengths[i] : transform_capacity(lengths[i], sizes->is_costly[i]);
    c->operands.at[given.count + i] = trace_passing_scalar(RG_A_(lengths[i]), BASE_I64);
  }
  for (int i = 0; i < given.count; i++) {
    const trace_operand *operand = &program->operands.at[i];
    const int same = operand->form.same_ends;
    if (operand->written) trace_require_writable(given.at[i]);
    c->operands.at[i] = same && operand->form.type == program->operands.at[same].form.type
                            ? c->operands.at[same]
                            : padded_operand(given.at[i], operand, capacities);
  }
  if (sizes->counting) choose_rooms(program, c, capacities);
  c->padded = padded_for(program, c->operands, capacities);
}

static trace_arrays run_plainly(void *unused, trace_program *program, trace_arrays operands,
                                const trace_arrays *outs) {
  (void)unused;
  if (!compile_has_devices(program->code->options.backend)) trace_compile(program->code);
  return trace_run(program, program->code, operands, outs);
}

trace_program *trace_pad(trace_program *program, trace_arrays *operands) {
  if (!program->sizes) return program;
  padded_call c = {run_plainly, .operands = *operands};
  pad_call(program, &c);
  *operands = c.operands;
  return c.padded;
}

/* Results */

/* Drops the lengths, and leaves the real elements of the other results: as views, if they are only
 * to be copied. */
static trace_arrays real_results(const trace_program *program, trace_arrays results,
                                 bool are_kept) {
  results.count -= program->sizes->length_count;
  trace_array **length = results.at + results.count;
  const trace_arrays padded = trace_flatten(results), leaves = trace_arrays_new(padded.count);
  for (int i = 0; i < leaves.count; i++) {
    trace_array *leaf = padded.at[i];
    ir_dims shape = program->outputs.at[i].form.type->shape;
    for (int k = 0; k < shape.len; k++)
      if (ir_is_symbolic(shape.at[k])) shape.at[k] = *(const int64_t *)trace_dense(*length++);
    if (!trace_has_type(leaf, leaf->dtype, shape.len, shape.at))
      leaf = trace_without_padding(leaf, &shape);
    leaves.at[i] = are_kept && leaf != padded.at[i] ? trace_compact(leaf) : leaf;
  }
  return trace_unflatten(leaves, padded);
}

static void put(const trace_array *to, const trace_array *from) {
  trace_move_array(to, from, TRACE_COPY);
  trace_mend(to);
}

static void deliver(trace_arrays results, const trace_arrays *outs) {
  trace_check_out_count(outs, results.count);
  for (int i = 0; i < results.count; i++) {
    const ir_dims shape = trace_shape(results.at[i]);
    trace_refuse_ragged(results.at[i]);
    trace_check_out(outs, i, results.at[i]->dtype, &shape);
  }
  for (int i = 0; i < results.count; i++) put(outs->at[i], results.at[i]);
}

trace_arrays trace_run_padded(trace_program *program, trace_arrays operands,
                              const trace_arrays *outs, trace_runner *run, void *context) {
  if (!program->sizes) return run(context, program, operands, outs);
  padded_call c = {run, context, .operands = operands};
  pad_call(program, &c);
  /* A written operand goes back before the results, which may be written over it. */
  c.outs = program->sizes->length_count || program->writes ? NULL : outs;
  base_error error = {0};
  const bool ok = base_protect(&error, run_call, &c);
  for (int i = 0; i < operands.count; i++) {
    trace_array *own = operands.at[i], *copy = c.operands.at[i];
    if (copy == own || !program->operands.at[i].written) continue;
    if (copy->storage.spoiled) trace_spoil(own);
    const ir_dims shape = trace_shape(own);
    if (ok && copy->storage.owner) trace_mend(own); /* it was written where it lies */
    if (ok && !copy->storage.owner) put(own, trace_without_padding(copy, &shape));
  }
  if (!ok) base_rethrow(&error);
  const trace_arrays results = real_results(program, c.results, !outs);
  if (outs && !c.outs) deliver(results, outs);
  return outs ? *outs : results;
}
