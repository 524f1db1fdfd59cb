#include "import/cache.h"

#include "compile/compile.h"
#include "compile/embedded.h"
#include "import/notes.h"
#include "io/entry.h"
#include "io/file.h"
#include "text/text.h"

#include <stdlib.h>
#include <string.h>

/* Keys and entries */

static io_entry key_begin(const char *kind) {
  io_entry key = {.arena = base_temp_open()};
  io_put_string(&key, compile_fingerprint);
  io_put_string(&key, kind);
  return key;
}

static base_digest key_end(const io_entry *key) {
  const base_digest digest = io_entry_digest(key);
  base_temp_close(key->arena);
  return digest;
}

/* Stores the entry and closes its arena. A first run reads the copy that this returns, and so gets
 * just what a second run will. */
static const char *keep(base_arena *arena, const io_entry *entry, base_digest key) {
  io_entry_write(entry, key);
  const char *copy = io_entry_joined(arena, entry);
  base_temp_close(entry->arena);
  return copy;
}

static void put_words(io_entry *entry, io_words words) {
  io_put_number(entry, words.len);
  for (int i = 0; i < words.len; i++) io_put_string(entry, words.at[i]);
}

base_digest import_sources_key(io_words files, io_words flags) {
  static const char *const variables[] = {"REAGENT_LLVM", "REAGENT_CLANG",  "REAGENT_FLANG",
                                          "CPATH",        "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
  io_entry key = key_begin("sources");
  put_words(&key, files);
  put_words(&key, flags);
  for (int i = 0; i < BASE_COUNT(variables); i++)
    io_put_string(&key, secure_getenv(variables[i]) ? secure_getenv(variables[i]) : "");
  io_put_string(&key, io_absolute_path(key.arena, "."));
  return key_end(&key);
}

static io_entry subject_key(const char *kind, const import_subject *subject) {
  io_entry key = key_begin(kind);
  io_put_bytes(&key, &subject->sources.digest, sizeof(base_digest));
  io_put_string(&key, subject->function);
  put_words(&key, subject->specs);
  return key;
}

base_digest import_program_key(const import_subject *subject, import_arguments arguments) {
  io_entry key = subject_key("program", subject);
  put_words(&key, subject->routines);
  io_put_number(&key, subject->strict_sums);
  io_put_number(&key, subject->fast_math);
  for (const import_argument *a = arguments.at; a < arguments.at + arguments.count; a++) {
    io_put_bytes(&key, a->shape.at, a->shape.len * sizeof *a->shape.at);
    io_put_bytes(&key, &a->value, a->is_fixed ? sizeof a->value : 0);
    io_put_number(&key, a->varies);
  }
  io_put_bytes(&key, arguments.bounds.at, arguments.bounds.len * sizeof *arguments.bounds.at);
  return key_end(&key);
}

/* The compilers' output */

static void put_sources(io_entry *entry, const import_sources *sources) {
  io_put_number(entry, sources->parts.len);
  for (const import_code *p = sources->parts.at; p < sources->parts.at + sources->parts.len; p++) {
    io_put_string(entry, p->is_support ? "Reagent's own routines" : p->source);
    io_put_bytes(entry, p->code.bytes, p->code.count);
    io_put_number(entry, p->is_support);
  }
  io_put_number(entry, sources->keeps_loops);
  io_put_number(entry, (uint32_t)sources->proc_null);
  const base_digest digest = io_entry_digest(entry);
  io_put_bytes(entry, base_arena_copy(entry->arena, &digest, 1, sizeof digest), sizeof digest);
  io_put_number(entry, sources->inputs.are_incomplete);
  io_put_number(entry, sources->inputs.all.len);
  for (int i = 0; i < sources->inputs.all.len; i++) {
    const import_input *input = &sources->inputs.all.at[i];
    io_put_number(entry, input->kind);
    io_put_string(entry, input->path);
    io_put_bytes(entry, &input->digest, sizeof digest);
  }
}

static base_digest take_digest(const char **at) {
  base_digest digest;
  memcpy(&digest, io_take_bytes(at).bytes, sizeof digest);
  return digest;
}

static import_sources take_sources(base_arena *arena, const char *at) {
  import_sources sources = {0};
  for (uint64_t n = io_take_number(&at); n > 0; n--) {
    import_code part = {.source = io_take_string(&at)};
    part.code = io_take_bytes(&at);
    part.is_support = io_take_number(&at);
    BASE_PUSH(arena, &sources.parts, part);
  }
  sources.keeps_loops = io_take_number(&at);
  sources.proc_null = (int32_t)io_take_number(&at);
  sources.digest = take_digest(&at);
  sources.inputs.are_incomplete = io_take_number(&at);
  for (uint64_t n = io_take_number(&at); n > 0; n--) {
    import_input input = {.kind = (import_input_kind)io_take_number(&at)};
    input.path = io_take_string(&at);
    input.digest = take_digest(&at);
    BASE_PUSH(arena, &sources.inputs.all, input);
  }
  return sources;
}

import_sources import_sources_of(base_arena *arena, io_words files, io_words flags) {
  const base_digest key = import_sources_key(files, flags);
  const char *entry = io_entry_read(arena, key);
  import_sources sources = entry ? take_sources(arena, entry) : (import_sources){0};
  if (entry && import_inputs_are_unchanged(&sources.inputs)) return sources;
  io_entry made = {.arena = base_temp_open()};
  put_sources(&made, &import_compile(made.arena, files, flags)->sources);
  return take_sources(arena, keep(arena, &made, key));
}

/* The arguments */

static const char *find_slots(base_arena *arena, const import_subject *subject, base_digest key) {
  io_entry entry = {.arena = base_temp_open()};
  const import_slots slots =
      import_slots_of(entry.arena, import_reload(entry.arena, &subject->sources), subject);
  io_put_number(&entry, slots.len);
  for (int i = 0; i < slots.len; i++) {
    io_put_string(&entry, slots.at[i].name);
    io_put_number(&entry, slots.at[i].is_integer);
    io_put_string(&entry, slots.at[i].sizes);
  }
  return keep(arena, &entry, key);
}

import_slots import_cached_slots(base_arena *arena, const import_subject *subject) {
  const io_entry parts = subject_key("slots", subject);
  const base_digest key = key_end(&parts);
  const char *at = io_entry_read(arena, key);
  if (!at) at = find_slots(arena, subject, key);
  import_slots slots = {0};
  for (uint64_t n = io_take_number(&at); n > 0; n--) {
    import_slot slot = {.name = io_take_string(&at)};
    slot.is_integer = io_take_number(&at);
    slot.sizes = io_take_string(&at);
    BASE_PUSH(arena, &slots, slot);
  }
  return slots;
}

/* The program. Its text has no locations, so those of its ops follow, in their order. */

typedef BASE_LIST(ir_op *) op_list;

static void list_ops(base_arena *arena, const ir_block *block, op_list *ops) {
  IR_FOR_OPS (op, block) {
    BASE_PUSH(arena, ops, op);
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      list_ops(arena, op->regions[i], ops);
  }
}

static void put_program(io_entry *entry, const ir_module *module, const import_result *result) {
  const base_text text = text_print(entry->arena, module, result->func);
  io_put_bytes(entry, text.at, text.len);
  io_put_number(entry, result->value_count);
  io_put_number(entry, result->ports.len);
  for (const import_port *p = result->ports.at; p < result->ports.at + result->ports.len; p++) {
    io_put_string(entry, p->name);
    io_put_number(entry, p->role);
    io_put_number(entry, p->varying);
    io_put_number(entry, p->packed);
    io_put_number(entry, p->by_columns);
    io_put_number(entry, p->type->dtype);
    io_put_bytes(entry, p->type->shape.at, p->type->shape.len * sizeof(int64_t));
  }
  put_words(entry, result->overwritten);
  op_list ops = {0};
  list_ops(entry->arena, result->func->body, &ops);
  io_put_number(entry, ops.len);
  for (int i = 0; i < ops.len; i++) {
    io_put_string(entry, ops.at[i]->loc.file ? ops.at[i]->loc.file : "");
    io_put_number(entry, ops.at[i]->loc.line);
  }
}

static import_port take_port(ir_module *module, const char **at) {
  import_port port = {.name = io_take_string(at)};
  port.role = (import_role)io_take_number(at);
  port.varying = (unsigned)io_take_number(at);
  port.packed = (int)io_take_number(at);
  port.by_columns = io_take_number(at);
  const base_dtype dtype = (base_dtype)io_take_number(at);
  const io_piece sizes = io_take_bytes(at);
  ir_dims shape = {.len = (int)(sizes.count / sizeof(int64_t))};
  memcpy(shape.at, sizes.bytes, sizes.count);
  port.type = ir_tensor_type(module, dtype, &shape);
  return port;
}

static import_result take_program(ir_module *module, const char *at) {
  base_arena *arena = &module->arena;
  const io_piece text = io_take_bytes(&at);
  import_result result = {.func =
                              text_parse(module, &(text_source){text.bytes, text.count, NULL, 1})};
  result.value_count = (int)io_take_number(&at);
  for (uint64_t n = io_take_number(&at); n > 0; n--)
    BASE_PUSH(arena, &result.ports, take_port(module, &at));
  for (uint64_t n = io_take_number(&at); n > 0; n--)
    BASE_PUSH(arena, &result.overwritten, io_take_string(&at));
  op_list ops = {0};
  list_ops(arena, result.func->body, &ops);
  for (int64_t i = 0, count = (int64_t)io_take_number(&at); i < count && i < ops.len; i++) {
    const char *file = io_take_string(&at);
    ops.at[i]->loc = (base_loc){.file = *file ? file : NULL, (int32_t)io_take_number(&at)};
  }
  return result;
}

static ir_dims reversed_axes(int rank) {
  ir_dims axes = {0};
  while (rank--) ir_dims_push(&axes, rank);
  return axes;
}

/* Makes the function take and return each array with its axes reversed. */
static void reverse_signature(ir_module *module, ir_func *func) {
  const ir_block *old = func->body;
  ir_builder b = {module, func->body = ir_block_new(module), NULL, func->loc};
  ir_value **values = BASE_NEW(&module->arena, ir_value *, old->args.len);
  for (int i = 0; i < old->args.len; i++) {
    const ir_dims axes = reversed_axes(ir_rank(old->args.at[i]));
    const ir_dims shape = ir_dims_pick(ir_shape(old->args.at[i]), &axes);
    const ir_type *type = ir_tensor_type(module, ir_dtype(old->args.at[i]), &shape);
    values[i] = ir_transpose(&b, ir_block_add_arg(module, b.block, type), &axes);
  }
  values = ir_inline_block(&b, old, values, NULL);
  for (int i = 0; i < old->results.len; i++) {
    const ir_dims axes = reversed_axes(ir_rank(values[i]));
    ir_block_add_result(module, b.block, ir_transpose(&b, values[i], &axes));
  }
}

/* Fortran is optimised in the order of its memory. Its transpositions then stay at the edges, where
 * they cancel those of a caller's column-major arrays. */
static const char *translate(base_arena *arena, const import_subject *subject,
                             import_arguments arguments, base_digest key) {
  io_entry entry = {.arena = base_temp_open()};
  const import_unit *unit = import_reload(entry.arena, &subject->sources);
  ir_module *module = ir_module_in(entry.arena);
  const import_result result =
      import_for_sizes(module, unit, subject->function,
                       import_specs_for(entry.arena, unit, subject, arguments), &arguments.bounds);
  const opt_options rules = {.raising.reorders_sums = !subject->strict_sums};
  const bool is_fortran = import_find_function(entry.arena, unit, subject->function).is_fortran;
  if (is_fortran) reverse_signature(module, result.func);
  compile_simplify(module, result.func,
                   &(compile_options){.fast_math = subject->fast_math, .rules = &rules});
  if (is_fortran) reverse_signature(module, result.func);
  put_program(&entry, module, &result);
  return keep(arena, &entry, key);
}

import_result import_cached_program(ir_module *module, const import_subject *subject,
                                    import_arguments arguments) {
  const base_digest key = import_program_key(subject, arguments);
  const char *entry = io_entry_read(&module->arena, key);
  return take_program(module, entry ? entry : translate(&module->arena, subject, arguments, key));
}
