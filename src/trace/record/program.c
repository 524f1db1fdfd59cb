/* Beginning and ending a trace.
 *
 * A C function may use arrays that are not its arguments, and write to any array. A StableHLO
 * function only takes values and returns values. A program (program.h) is such a function, with the
 * tables that join it to a call's arrays.
 *
 * Each argument gets an input as the trace begins. Any other concrete array is captured, and gets
 * its input, when it is first touched. At the end the function returns the results, then the last
 * value of each input that was written, then the fault word if there are checks (check.c):
 *
 *   rg_array step(rg_array x) {      func (x, total, w) {
 *     rg_add_at(total, x);             return x * w, total + x
 *     return rg_mul(x, w);           }
 *   }
 *
 * The operands are the argument x and the captures `total` and w. The second result is marked as an
 * alias of the input `total`, so that the back end can update it in its own memory. call/ compiles
 * the program and runs it. */
#include "trace/record/program.h"

#include "ir/exchange.h"
#include "trace/record/buffer.h"

#include <string.h>

static void destroy_code(void *object) {
  trace_code *code = object;
  trace_free_compiled(code);
  if (code->module) ir_module_free(code->module);
}

void trace_free_compiled(void *object) {
  const trace_code *code = object;
  ir_executable *executable = code->executable;
  if (executable) executable->free(executable);
  for (trace_in_place *v = code->in_place, *next; v; v = next) {
    next = v->next;
    v->executable->free(v->executable);
    base_free(v);
  }
  if (code->replaced) code->replaced->free(code->replaced);
  for (trace_variant *v = code->variants, *next; v; v = next) {
    next = v->next;
    v->compiled->executable.free(&v->compiled->executable);
    base_free(v);
  }
}

static void destroy_program(void *object) {
  trace_program *program = object;
  for (int i = 0; i < program->operands.len; i++) trace_release(program->operands.at[i].capture);
  trace_release_chain(program->overlapping);
  trace_release_chain(program->padded);
  trace_release(program->snapshot);
  trace_release(program->code);
}

void trace_release_chain(trace_program *first) {
  for (trace_program *next; first; first = next) {
    next = first->next;
    trace_release(first);
  }
}

static void destroy_recorder(void *object) {
  trace_recorder *r = object;
  base_arena_free(&r->arena);
  trace_release(r->program);
}

static const trace_class trace_code_class = {.noun = "code", .destroy = destroy_code};
static const trace_class trace_program_class = {.noun = "a program", .destroy = destroy_program};
static const trace_class trace_recorder_class = {.noun = "a trace", .destroy = destroy_recorder};

/* Beginning */

trace_program *trace_program_new(void) {
  trace_code *code = TRACE_NEW(trace_code);
  code->options.backend = trace_backend();
  if (!(code->module = ir_module_new())) base_throw_no_memory();
  code->func = ir_func_new(code->module, "main");
  code->func->is_public = true;
  code->func->loc = trace_here.loc;
  trace_program *program = TRACE_NEW(trace_program);
  program->code = trace_retain(code);
  return program;
}

trace_recorder *trace_begin(void) {
  static _Atomic uint64_t traces;
  trace_program *program = trace_program_new();
  const trace_code *code = program->code;
  trace_recorder *r = TRACE_NEW(trace_recorder);
  r->program = trace_retain(program);
  r->head.serial = ++traces;
  r->loc = trace_here.loc;
  r->failures = trace_here.failures;
  r->stand_ins.arena = r->ranges.arena = r->sites.arena = &r->arena;
  r->region = r->top = BASE_NEW(&r->arena, trace_region, 1);
  r->top->builder = (ir_builder){code->module, code->func->body, NULL, r->loc};
  trace_here.hooks.unwind = trace_unwind;
  return trace_here.recorder = r;
}

static base_arena *tables(const trace_program *program) { return &program->code->module->arena; }

static trace_form form_of(const trace_array *array) {
  return (trace_form){trace_type_of(array), array->weak, .depth = trace_depth(array)};
}

int trace_add_operand(trace_array *array, bool captured) {
  trace_program *program = trace_here.recorder->program;
  BASE_PUSH(tables(program), &program->operands, (trace_operand){.form = form_of(array)});
  if (captured) {
    program->operands.at[program->operands.len - 1].capture = trace_retain(array);
  } else {
    program->arg_count++;
  }
  return program->operands.len - 1;
}

trace_array *trace_add_input(trace_role role, int operand, const ir_type *type) {
  trace_recorder *r = trace_here.recorder;
  trace_code *code = r->program->code;
  trace_array *array = trace_traced(ir_block_add_arg(code->module, code->func->body, type));
  array->storage.variable->newest->region = r->top;
  BASE_PUSH(tables(r->program), &r->program->inputs, (trace_input){role, operand, false, false});
  BASE_PUSH(&r->arena, &r->inputs, array->storage.variable);
  return array;
}

trace_array *trace_add_whole(trace_array *array, bool captured) {
  const ir_dims shape = trace_shape(array);
  return trace_add_shaped(array, &shape, captured);
}

trace_array *trace_add_shaped(trace_array *array, const ir_dims *shape, bool captured) {
  const trace_recorder *r = trace_here.recorder;
  const int operand = trace_add_operand(array, captured);
  const ir_type *type = ir_tensor_type(r->program->code->module, array->dtype, shape);
  trace_array *stand_in = trace_add_input(TRACE_WHOLE, operand, type);
  r->program->operands.at[operand].form.type = type;
  stand_in->weak = array->weak;
  if (r->program->snapshot || r->trial) trace_add_buffer(stand_in->storage.variable, array);
  return stand_in;
}

void trace_add_guard(trace_guard guard) {
  trace_program *program = trace_here.recorder->program;
  for (int i = 0; i < program->guards.len; i++)
    if (program->guards.at[i].self == guard.self && program->guards.at[i].size >= guard.size)
      return;
  guard.bytes = base_arena_copy(tables(program), guard.bytes, guard.size, 1);
  BASE_PUSH(tables(program), &program->guards, guard);
}

void trace_check_guard(const trace_guard *guard, const char *when) {
  const unsigned char *now = guard->self, *then = guard->bytes;
  if (memcmp(now, then, guard->size) == 0) return;
  size_t offset = 0;
  while (now[offset] == then[offset]) offset++;
  TRACE_THROW("byte %zu of the struct given to rg_method at %s changed %s it was traced\n"
              "  hint: a trace reads C values and handles once; update an array with rg_assign, or "
              "call rg_forget to trace again",
              offset, trace_loc_str(guard->made), when);
}

static bool same_line(base_loc a, base_loc b) { return a.file == b.file && a.line == b.line; }

bool trace_add_body(base_loc loc, bool has_else) {
  const trace_recorder *r = trace_here.recorder;
  trace_program *program = r->program;
  if (r->trial) return same_line(r->trial->loc, loc);
  /* Its trials must start from C variables that it has not assigned. */
  if (program->snapshot && !program->traces_once) trace_snapshot_take(program->snapshot);
  int i = program->bodies.len - 1;
  while (i >= 0 && !same_line(program->bodies.at[i].loc, loc)) i--;
  if (i >= 0) {
    program->bodies.at[i].has_else |= has_else;
  } else {
    BASE_PUSH(tables(program), &program->bodies, (trace_body){loc, has_else});
  }
  return false;
}

/* Ending */

/* The rows of a ragged array never change, so a result that has an input's shares them. */
static void add_outputs(trace_program *program, trace_arrays leaves) {
  const trace_code *code = program->code;
  for (int i = 0, rows_until = 0; i < leaves.count; i++) {
    ir_value *value = trace_read(leaves.at[i]);
    trace_output output = {form_of(leaves.at[i]), -1};
    if (output.form.depth) {
      rows_until = i + trace_leaf_count(output.form.depth);
    } else if (i < rows_until && !value->op) {
      output.operand = program->inputs.at[value->index].operand;
    }
    BASE_PUSH(tables(program), &program->outputs, output);
    if (output.operand < 0) ir_block_add_result(code->module, code->func->body, value);
  }
}

static void add_written_inputs(trace_recorder *r, int *aliases) {
  trace_program *program = r->program;
  ir_block *body = program->code->func->body;
  for (int i = 0; i < program->inputs.len; i++) {
    const trace_version *version = trace_version_of(r->inputs.at[i]);
    if (!(program->inputs.at[i].written = version->written)) continue;
    aliases[body->results.len] = i;
    ir_block_add_result(program->code->module, body, version->value);
  }
}

static void note_uses(trace_recorder *r) {
  trace_program *program = r->program;
  ir_block *body = program->code->func->body;
  ir_count_uses(body);
  for (int i = 0; i < program->inputs.len; i++) {
    trace_input *input = &program->inputs.at[i];
    trace_operand *operand = &program->operands.at[input->operand];
    input->read = body->args.at[i]->uses > 0;
    if (program->shares) continue;
    operand->read = input->read;
    operand->written = input->written;
    operand->watched = r->inputs.at[i]->watched;
    program->writes |= operand->written || operand->watched;
  }
}

trace_program *trace_end(trace_arrays results) {
  trace_recorder *r = trace_here.recorder;
  trace_program *program = r->program;
  trace_code *code = program->code;
  trace_require_sound();
  add_outputs(program, trace_flatten(results));
  trace_end_buffers();
  const int most_results = program->outputs.len + program->inputs.len + 1;
  int *aliases = BASE_NEW(tables(program), int, most_results);
  for (int i = 0; i < most_results; i++) aliases[i] = -1;
  add_written_inputs(r, aliases);
  code->options.result_aliases = aliases;
  program->exchanges = ir_block_holds_exchange(code->func->body);
  if (r->fault && program->exchanges) ir_withdraw_if(trace_builder(), trace_get(r->fault));
  if (r->fault) ir_block_add_result(code->module, code->func->body, trace_get(r->fault));
  note_uses(r);
  trace_here.recorder = NULL;
  return program;
}
