/* rg_export: a traced program's inputs and outputs become the parameters of a C function. */
#include "export/export.h"
#include "lower/expand/expand.h"
#include "runtime/pool.h"
#include "trace/api/fn.h"
#include "trace/call/code.h"
#include "trace/call/padded.h"

/* An input that nothing overlaps is a whole operand, and has its operand's number. */
typedef struct {
  int *inputs; /* in the order of the parameters */
  const char **names;
  int count;
} parameters;

static void add_parameter(parameters *p, int input, const char *name, bool *taken) {
  if (taken[input]) return;
  taken[input] = true;
  p->inputs[p->count] = input;
  p->names[p->count++] = name;
}

static parameters order_inputs(base_arena *arena, const trace_program *program,
                               const trace_list *named) {
  const int count = program->inputs.len;
  parameters p = {BASE_NEW(arena, int, count), BASE_NEW(arena, const char *, count), 0};
  bool *taken = BASE_NEW(arena, bool, count);
  base_map captures = {.arena = arena};
  for (int i = 0; i < count; i++) {
    const trace_array *capture = program->operands.at[i].capture;
    if (capture)
      base_map_set(&captures, capture, &program->operands.at[i]);
    else
      add_parameter(&p, i, NULL, taken);
  }
  for (int k = 0; named && k < named->items.count; k++) {
    const trace_operand *operand = base_map_get(&captures, named->items.at[k]);
    if (operand) add_parameter(&p, (int)(operand - program->operands.at), named->names[k], taken);
  }
  for (int i = 0; i < count; i++) {
    const trace_array *capture = program->operands.at[i].capture;
    if (capture)
      add_parameter(&p, i, base_arena_format(arena, "from_line_%d", capture->root->made.line),
                    taken);
  }
  return p;
}

/* Puts the arguments, and the results that stand for written ones, in the parameters' order. */
static void rearrange(base_arena *arena, const trace_program *program, const parameters *p,
                      ir_module *module, ir_func *func, export_options *where) {
  ir_block *body = func->body;
  int next = 0;
  for (int i = 0; i < program->outputs.len; i++) next += program->outputs.at[i].operand < 0;
  ir_value **args = base_arena_copy(arena, body->args.at, p->count, sizeof *args);
  ir_value **written = BASE_NEW(arena, ir_value *, p->count);
  for (int i = 0, at = next; i < p->count; i++)
    if (program->inputs.at[i].written) written[i] = body->results.at[at++];

  const char **result_names = BASE_NEW(arena, const char *, body->results.len);
  for (int i = 1; program->sizes && i <= program->sizes->length_count; i++)
    result_names[next - i] = "size";
  for (int k = 0; k < p->count; k++) {
    const int input = p->inputs[k];
    body->args.at[k] = args[input];
    body->args.at[k]->index = k;
    BASE_PUSH(&module->arena, &func->params, {.donated_to = written[input] ? next : -1});
    if (!written[input]) continue;
    result_names[next] = p->names[k] ? base_arena_format(arena, "new_%s", p->names[k])
                                     : base_arena_format(arena, "new_in%d", k);
    body->results.at[next++] = written[input];
  }
  where->arg_names = p->names;
  where->result_names = result_names;
  where->ends_in_status = next < body->results.len;
}

static const char *string_tag(trace_args tags, const char *name) {
  const rg_arg *tag = trace_tag(tags, name);
  return tag ? trace_string(*tag, name) : NULL;
}

/* For each parameter, the elements of its capture if that is in the list. */
static void *const *find_weights(base_arena *arena, const trace_program *program,
                                 const parameters *p, const trace_list *list) {
  base_map listed = {.arena = arena};
  for (int i = 0; list && i < list->items.count; i++)
    base_map_set(&listed, list->items.at[i], list->items.at[i]);
  void **weights = BASE_NEW(arena, void *, p->count);
  for (int k = 0; k < p->count; k++) {
    const trace_operand *operand = &program->operands.at[p->inputs[k]];
    if (!operand->capture || !base_map_get(&listed, operand->capture)) continue;
    if (operand->written)
      TRACE_THROW("the function writes the array made at %s, so it cannot be built in\n"
                  "  hint: leave it out of RG_WEIGHTS",
                  trace_loc_str(operand->capture->root->made));
    trace_require_on_host(operand->capture);
    weights[k] = (void *)trace_dense(operand->capture);
  }
  return weights;
}

/* The arguments give the bounds. */
static export_sizes sizes_of(trace_fn *fn, const trace_program *program, trace_arrays operands) {
  if (program->sizes->counting)
    TRACE_THROW("an export has fixed bounds, and nothing bounds the pairs or the chosen rows here\n"
                "  hint: loop with RG_FOR in the function of a row");
  export_sizes sizes = {.given = program->sizes->given};
  trace_named_lengths(program, operands, sizes.bounds);
  for (int i = 0; i < sizes.given.named_count; i++) sizes.names[i] = trace_size_names(fn)[i];
  return sizes;
}

static void export_function(const trace_call *c) {
  trace_args args = c->tags;
  const trace_args tags =
      trace_split_tags(&args, "RG_NAMES RG_WEIGHTS RG_THREADS RG_TARGET RG_CPU");
  const int64_t threads = trace_tag_integer(tags, "RG_THREADS", rt_threads());
  if (threads < 1) TRACE_THROW("RG_THREADS must be at least 1, and is %" PRId64, threads);
  export_options where = {.path = trace_string(c->args.at[1], "the path"),
                          .target = string_tag(tags, "RG_TARGET"),
                          .cpu = string_tag(tags, "RG_CPU"),
                          .threads = (int)base_min(threads, RT_MAX_THREADS)};
  const trace_list *named = trace_list_tag(tags, "RG_NAMES", true),
                   *weights = trace_list_tag(tags, "RG_WEIGHTS", false);
  trace_fn *fn = trace_hold(trace_retain(trace_fn_arg(c->args.at[0])));
  trace_arrays operands;
  const trace_program *program = trace_specialise(fn, trace_splice(args, true), &operands);
  if (program->shares)
    TRACE_THROW("an array that the function writes overlaps another of its inputs\n"
                "  hint: export it for arrays that are apart, such as placeholders");

  base_arena *temp = base_temp_open();
  ir_module *module;
  ir_func *func = trace_copy_code(program->code, temp, &module);
  lower_expand_routines(module, func);
  const parameters p = order_inputs(temp, program, named);
  rearrange(temp, program, &p, module, func, &where);
  where.weights = find_weights(temp, program, &p, weights);
  const export_sizes sizes = program->sizes ? sizes_of(fn, program, operands) : (export_sizes){0};
  if (program->sizes) where.sizes = &sizes;
  if (export_program(module, func, &program->code->options, &where))
    trace_warn(c->name, "this code needs LAPACK, and loads OpenBLAS when it runs");
  base_temp_close(temp);
}

rg_status(rg_export)(rg_fn f, const char *path, int count, const rg_arg *args) {
  return TRACE_DO(export_function, .args = TRACE_ARGS(f, path), .tags = {count, args});
}
