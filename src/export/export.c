/* Exporting: the cpu back end's objects, a little C that calls them, and the routines that they
 * need, linked into one file. */
#include "compile/internal.h"
#include "export/parts.h"
#include "ir/build.h"
#include "ir/fault.h"
#include "ir/toolkit/sparse.h"
#include "ranks/ranks.h"
#include "runtime/pool.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <string.h>

static void name_job(export_job *job) {
  const char *path = job->options->path, *slash = strrchr(path, '/');
  const char *file = slash ? slash + 1 : path;
  job->is_shared = io_has_suffix(file, ".so");
  if (!job->is_shared && !io_has_suffix(file, ".o"))
    base_throw(BASE_INVALID, (base_loc){.file = path}, "an export is called libNAME.so or NAME.o");
  const char *name = job->is_shared && strncmp(file, "lib", 3) == 0 ? file + 3 : file;
  job->name = base_arena_format(job->arena, "%.*s", (int)(strrchr(name, '.') - name), name);
  job->file_name = file;
  job->header_path = base_arena_format(job->arena, "%.*s%s.h", (int)(file - path), path, job->name);
}

/* A function of such a name would replace the C library's in the whole program. A search
 * of libm covers libc, which it depends on. */
static bool is_in_c_library(const char *name) {
  void *libm = dlopen("libm.so.6", RTLD_LAZY);
  const bool found = libm && dlsym(libm, name);
  if (libm) dlclose(libm);
  return found;
}

/* The function takes the file's name, so that must be a C name that is free. */
static void check_name(const export_job *job, io_words needed) {
  static const char taken[] =
      "@(auto|bool|break|case|char|const|continue|default|do|double|else|enum|extern|false|float|"
      "for|goto|if|inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|"
      "switch|true|typedef|union|unsigned|void|volatile|while|"
      "main|rt_*|base_*|" CPU_PREFIX "*)";
  const bool good = fnmatch("[A-Za-z_]*([A-Za-z0-9_])", job->name, FNM_EXTMATCH) == 0 &&
                    fnmatch(taken, job->name, FNM_EXTMATCH) != 0 && !is_in_c_library(job->name);
  if (!good || export_holds(needed, job->name))
    base_throw(BASE_INVALID, (base_loc){.file = job->options->path},
               "'%s' cannot be the name of the exported function\n"
               "  hint: name the file after a C identifier that neither C nor its library uses",
               job->name);
}

static void survey_calls(export_job *job, const ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) survey_calls(job, op->regions[i]);
    job->has_checks |= ir_is_fault(op);
    if (op->code == IR_CUSTOM_CALL && op->custom->routine && !ranks_is_lowered(op))
      base_throw(BASE_UNSUPPORTED, op->loc,
                 "cannot export '%s', which calls into the program that compiled it\n  hint: %s",
                 op->custom->target,
                 strcmp(op->custom->target, IR_SPARSE_SOLVE) == 0
                     ? "solve by rg_gmres, or name another RG_LINEAR_SOLVER than \"sparse\""
                     : "return the values, and act on them in the caller");
  }
}

static ir_values copy_values(base_arena *arena, ir_values values) {
  return (ir_values){base_arena_copy(arena, values.at, values.len, sizeof *values.at), values.len,
                     values.len};
}

/* The weights become constants, and the other arguments the parameters. */
static void choose_parameters(export_job *job, ir_module *module, ir_func *entry) {
  const export_options *where = job->options;
  const ir_block *old = entry->body;
  ir_builder b = {module, entry->body = ir_block_new(module), .loc = entry->loc};
  ir_value **args = BASE_NEW(job->arena, ir_value *, old->args.len);
  job->arg_names = BASE_NEW(job->arena, const char *, old->args.len);
  job->aliases = BASE_NEW(job->arena, int, old->results.len);
  for (int i = 0; i < old->results.len; i++) job->aliases[i] = -1;
  const int first_size = old->args.len - (where->sizes ? where->sizes->given.named_count : 0);
  for (int i = 0; i < old->args.len; i++) {
    const ir_type *type = old->args.at[i]->type;
    if (i < first_size && where->weights && where->weights[i]) {
      args[i] = ir_constant(&b, type->dtype, &type->shape, where->weights[i]);
      continue;
    }
    args[i] = ir_block_add_arg(module, entry->body, type);
    job->arg_names[args[i]->index] = i >= first_size    ? where->sizes->names[i - first_size]
                                     : where->arg_names ? where->arg_names[i]
                                                        : NULL;
    const int result = ir_param_of(entry, i).donated_to;
    if (result >= 0 && old->results.at[result]->type == type && !type->token && type->count)
      job->aliases[result] = args[i]->index;
  }
  ir_value **results = ir_inline_block(&b, old, args, NULL);
  for (int i = 0; i < old->results.len; i++) ir_block_add_result(module, entry->body, results[i]);
  entry->params.len = 0;
}

static cpu_program *generate(export_job *job, ir_module *module, ir_func *entry,
                             const compile_options *options) {
  compile_report report = {0};
  const export_sizes *sizes =
      export_legalize(job->arena, module, entry, options->arg_types, job->options->sizes);
  compile_refuse_sure_callbacks(entry->body);
  if (sizes) entry = export_for_sizes(job->arena, module, entry, sizes, &module);
  choose_parameters(job, module, entry);
  compile_options for_cpu = *options;
  for_cpu.arg_types = NULL;
  for_cpu.backend = COMPILE_CPU;
  for_cpu.result_aliases = job->aliases;
  for_cpu.profile = NULL;
  compile_lower(module, entry, &for_cpu, &report);
  survey_calls(job, entry->body);
  if (report.channel_count > 1)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "the function uses %d communicators, and an export takes one\n"
               "  hint: make all its exchanges on one, or export its parts apart",
               report.channel_count);
  job->takes_comm = report.channel_count;
  job->args = copy_values(job->arena, entry->body->args);
  job->results = copy_values(job->arena, entry->body->results);
  cpu_program *program = cpu_program_in(job->arena);
  compile_for_cpu(module, entry, &for_cpu, &(cpu_machine){job->isa, .threads = job->threads},
                  program, &report);
  job->work_bytes = program->work_bytes + BASE_ALIGN;
  return program;
}

static void add_input(export_job *job, const char *name, const void *bytes, size_t count) {
  BASE_PUSH(job->arena, &job->inputs, export_add_file(job, name, bytes, count));
}

static void write_outputs(const export_job *job, const io_file *code) {
  base_text header = export_header(job);
  io_pending *code_file = io_pending_in(job->arena, job->options->path);
  io_pending *header_file = io_pending_in(job->arena, job->header_path);
  io_output_write(code_file->out, code->bytes, code->size);
  io_output_write(header_file->out, header.at, header.len);
  io_pending_commit(code_file);
  io_pending_commit(header_file);
}

bool export_program(ir_module *module, ir_func *entry, const compile_options *options,
                    const export_options *where) {
  export_job job = {.arena = base_temp_open(),
                    .options = where,
                    .isa = export_isa(where->target, where->cpu),
                    .threads = where->threads ? (int)base_min(where->threads, RT_MAX_THREADS)
                                              : rt_threads()};
  name_job(&job);
  export_check_header_path(&job);
  const cpu_program *program = generate(&job, module, entry, options);

  job.folder = io_temp_folder(job.arena);
  io_words needed = {0};
  for (int i = 0; i < program->objects.len; i++) {
    const base_blob *object = program->objects.at[i];
    export_list_undefined(job.arena, object, &needed);
    add_input(&job, base_arena_format(job.arena, "code%d.o", i), object->data, object->bytes);
  }
  check_name(&job, needed);
  job.needs_lapack = export_holds(needed, "rt_lapack");
  base_text glue = export_glue(&job, program);
  add_input(&job, "glue.c", glue.at, glue.len);
  export_add_runtime(&job, needed);
  write_outputs(&job, export_link(&job));
  base_temp_close(job.arena);
  return job.needs_lapack;
}
