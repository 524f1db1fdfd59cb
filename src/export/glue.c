/* The C source that stands between an exported function's caller and the generated code. It is
 * compiled for the target's baseline, so it can test the processor before anything else runs. */
#include "export/parts.h"

#include <string.h>

static const char preamble[] =
    "#include \"runtime/isa.h\"\n"
    "#include \"runtime/overlap.h\"\n"
    "#include \"runtime/pool.h\"\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "#pragma GCC visibility push(hidden)\n"
    "int " CPU_ENTRY "(void *const *, void *const *, void *, void *const *, void *);\n";

static const char one_thread[] =
    "void rt_parallel_for(rt_task *task, void *context, int64_t chunks, int64_t width) {\n"
    "  for (int64_t chunk = 0; chunk < chunks; chunk++) task(context, chunk, 0);\n"
    "}\n";

/* The assembler takes each constant straight from a file, however large it is. */
static void put_data(base_text *text, export_job *job, const cpu_program *program) {
  for (int i = 0; i < program->data.len; i++) {
    const base_blob *blob = program->data.at[i];
    const char *label = base_arena_format(job->arena, CPU_PREFIX "data%d", i);
    export_add_file(job, label, blob->data, blob->bytes);
    base_text_format(text,
                     "__asm__(\".pushsection .rodata\\n.balign %d\\n%s: .incbin \\\"%s\\\"\\n"
                     ".popsection\");\nextern char %s[];\n",
                     BASE_ALIGN, label, label, label);
  }
  base_text_put(text, "static void *const " CPU_PREFIX "data[] = {");
  for (int i = 0; i < program->data.len; i++) base_text_format(text, CPU_PREFIX "data%d, ", i);
  base_text_put(text, "0};\n");
}

/* A token has no parameter, and gets a byte of its own. */
static void put_addresses(base_text *text, const export_job *job, bool are_results) {
  const ir_values *values = are_results ? &job->results : &job->args;
  base_text_format(text, "  void *%s[] = {", are_results ? "results" : "args");
  for (int i = 0; i < values->len; i++) {
    const char *name = export_parameter_name(job, are_results, i);
    base_text_format(text, "(void *)%s, ",
                     name                         ? name
                     : values->at[i]->type->token ? "&(char){0}"
                                                  : "&fault");
  }
  base_text_put(text, "0};\n");
}

static void put_extent(base_text *text, const export_job *job, bool is_result, int index) {
  const char *name = export_parameter_name(job, is_result, index);
  const size_t bytes = ir_type_bytes((is_result ? job->results : job->args).at[index]->type);
  if (name && bytes) base_text_format(text, "{(uintptr_t)%s, %zu, %d}, ", name, bytes, is_result);
}

/* The code reads an input after it has begun to write the outputs. A donated input counts only if
 * it is not its output. */
static void put_overlap_check(base_text *text, const export_job *job) {
  bool *is_donated = BASE_NEW(job->arena, bool, job->args.len);
  int donated = 0;
  base_text_put(text, "  rt_extent extents[] = {");
  for (int i = 0; i < job->results.len; i++) {
    if (job->aliases[i] < 0) continue;
    put_extent(text, job, false, job->aliases[i]);
    is_donated[job->aliases[i]] = true;
    donated++;
  }
  for (int i = 0; i < job->args.len; i++)
    if (!is_donated[i]) put_extent(text, job, false, i);
  for (int i = 0; i < job->results.len; i++) put_extent(text, job, true, i);
  base_text_format(text,
                   "{(uintptr_t)work, %zu, 1}};\n"
                   "  int count = sizeof extents / sizeof *extents;\n"
                   "  for (int i = %d; i--;)\n"
                   "    if (args[pairs[i].arg] == results[pairs[i].result])\n"
                   "      extents[i] = extents[--count];\n"
                   "  if (rt_extents_collide(extents, count)) RETURN(%d);\n",
                   job->work_bytes, donated, EXPORT_OVERLAPS);
}

static void put_pairs(base_text *text, const export_job *job) {
  base_text_put(text, "  static const struct { int arg, result; size_t bytes; } pairs[] = {");
  for (int i = 0; i < job->results.len; i++)
    if (job->aliases[i] >= 0)
      base_text_format(text, "{%d, %d, %zu}, ", job->aliases[i], i,
                       (size_t)ir_type_bytes(job->results.at[i]->type));
  base_text_put(text, "{0}};\n");
}

/* The code takes a donated input in its output's memory. */
static const char move_donated[] =
    "  for (int i = 0; pairs[i].bytes; i++) {\n"
    "    void **in = &args[pairs[i].arg], *out = results[pairs[i].result];\n"
    "    if (*in != out) *in = __builtin_memcpy(out, *in, pairs[i].bytes);\n"
    "  }\n";

/* Every host call is an exchange, whose first operand is its plan. */
static const char exchanges[] =
    "#include \"base/exchange.h\"\n"
    "extern const base_transport BASE_TRANSPORT __attribute__((visibility(\"default\")));\n"
    "static _Thread_local int channel;\n"
    "int cpu_call_host(void *run, int64_t index, void *const *arrays, void *tensors) {\n"
    "  return BASE_TRANSPORT.exchange(channel, arrays[0], arrays + 1) != NULL;\n"
    "}\n"
    "static int tell_others(int status) {\n"
    "  if (status) BASE_TRANSPORT.give_up(channel, \"its exported function failed\");\n"
    "  return status;\n"
    "}\n"
    "#define RETURN(status) return tell_others(status)\n";

base_text export_glue(export_job *job, const cpu_program *program) {
  base_text text = {.arena = job->arena};
  base_text_put(&text, preamble);
  if (job->threads == 1) base_text_put(&text, one_thread);
  base_text_put(&text, job->takes_comm ? exchanges : "#define RETURN(status) return status\n");
  put_data(&text, job, program);
  base_text_put(&text, "__attribute__((visibility(\"default\")))\n");
  export_put_prototype(&text, job);
  base_text_put(&text, " {\n");
  if (job->takes_comm)
    base_text_format(&text, "  if (BASE_TRANSPORT.open(comm, false, &channel)) return %d;\n",
                     EXPORT_EXCHANGE_FAILED);
  base_text_format(&text, "  if (!rt_host_runs(%d)) RETURN(%d);\n  uint64_t fault = 0;\n", job->isa,
                   EXPORT_LACKS_INSTRUCTIONS);
  put_addresses(&text, job, false);
  put_addresses(&text, job, true);
  put_pairs(&text, job);
  put_overlap_check(&text, job);
  base_text_put(&text, move_donated);
  base_text_format(&text,
                   "  work = (char *)work + -(uintptr_t)work %% %d;\n"
                   "  int64_t check[%zu];\n"
                   "  int status = " CPU_ENTRY "(args, results, work, " CPU_PREFIX "data, check);\n"
                   "  if (status && status != %d) RETURN(status == %d ? %d : %d);\n"
                   "  RETURN(status || fault ? %d : 0);\n}\n",
                   BASE_ALIGN, sizeof(cpu_failed_check) / sizeof(int64_t), CPU_CHECK_FAILED,
                   CPU_HOST_FAILED, EXPORT_EXCHANGE_FAILED, EXPORT_LACKS_LAPACK,
                   EXPORT_CHECK_FAILED);
  return text;
}
