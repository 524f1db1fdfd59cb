/* The C header of an exported function. */
#include "export/parts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* How every header that an export writes begins. */
#define BANNER "/* Exported by Reagent, for "

static const char *c_type(base_arena *arena, base_dtype dtype) {
  switch (dtype) {
  case BASE_BOOL: return "bool";
  case BASE_F32: return "float";
  case BASE_F64: return "double";
  case BASE_C64: return "float _Complex";
  case BASE_C128: return "double _Complex";
  default:
    return base_arena_format(arena, "%sint%d_t", base_is(dtype, BASE_KIND_SIGNED) ? "" : "u",
                             8 * base_dtype_bytes(dtype));
  }
}

static bool is_word_letter(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* A name starts with its position, so it is unique and no keyword. */
const char *export_parameter_name(const export_job *job, bool is_result, int index) {
  const ir_values *values = is_result ? &job->results : &job->args;
  bool is_status = is_result && job->options->ends_in_status && index == values->len - 1;
  if (values->at[index]->type->token || is_status) return NULL;
  const char *const *names = is_result ? job->options->result_names : job->arg_names;
  base_text name = {.arena = job->arena};
  base_text_format(&name, "%s%d", is_result ? "out" : "in", index);
  const char *given = names && names[index] ? names[index] : "";
  for (const char *c = given; *c; c++)
    if (is_word_letter(*c))
      base_text_format(&name, "%s%c", c > given && is_word_letter(c[-1]) ? "" : "_", *c);
  return name.at;
}

static void put_parameters(base_text *text, const export_job *job, bool are_results) {
  const ir_values *values = are_results ? &job->results : &job->args;
  for (int i = 0; i < values->len; i++) {
    const char *name = export_parameter_name(job, are_results, i);
    const ir_type *type = values->at[i]->type;
    if (!name) continue;
    base_text_format(text, "    %s%s *%s, /* %s", are_results ? "" : "const ",
                     c_type(job->arena, type->dtype), name, ir_type_str(job->arena, type));
    if (are_results && job->aliases[i] >= 0)
      base_text_format(text, "; may be %s", export_parameter_name(job, false, job->aliases[i]));
    base_text_put(text, " */\n");
  }
}

void export_put_prototype(base_text *text, const export_job *job) {
  base_text_format(text, "int %s(\n", job->name);
  put_parameters(text, job, false);
  put_parameters(text, job, true);
  if (job->takes_comm)
    base_text_put(text, "    int comm, /* MPI_Comm_c2f of the communicator */\n");
  base_text_put(text, "    void *work)");
}

static void put_sizes(base_text *text, const export_job *job) {
  const export_sizes *sizes = job->options->sizes;
  base_text_put(text,
                " * Sizes vary. Each array needs room for the shape that is given here, and holds\n"
                " * the shape of the call densely, from its start. The rest of an output may be\n"
                " * overwritten.\n");
  const int count = sizes->given.named_count;
  for (int i = 0; i < count; i++)
    base_text_format(text, " * The size %s may be from 0 to %" PRId64 ".\n",
                     export_parameter_name(job, false, job->args.len - count + i),
                     sizes->bounds[i]);
}

static void put_contract(base_text *text, const export_job *job) {
  base_text_format(text,
                   BANNER
                   "%s with %s. The next export replaces this file.\n *\n"
                   " * Arrays are dense and row-major.\n"
                   " * `work` is %s_WORK_BYTES of scratch memory, at any address. Calls that each\n"
                   " * have their own may run at once.\n *\n",
                   export_architecture(job->isa), rt_isa_name(job->isa), job->name);
  if (job->options->sizes) put_sizes(text, job);
  bool has_aliases = false;
  for (int i = 0; i < job->results.len; i++) has_aliases |= job->aliases[i] >= 0;
  if (has_aliases)
    base_text_put(text,
                  " * An output that \"may be\" an input is updated in place if it is given that\n"
                  " * pointer. Otherwise the input is copied, and left as it was.\n");
  if (job->threads > 1)
    base_text_format(text, " * It uses up to %d threads, and no more than REAGENT_THREADS.\n",
                     job->threads);
  if (job->needs_lapack)
    base_text_put(text, " * It needs LAPACK: its first call loads OpenBLAS, or REAGENT_LAPACK.\n");
  if (job->takes_comm)
    base_text_put(text, " * Every rank of `comm` must make each call. Link with -lreagent_mpi.\n");
  if (job->threads == 1 && !job->needs_lapack && !job->takes_comm)
    base_text_put(text, " * It allocates nothing, starts no thread and needs only libm.\n");
  base_text_format(text,
                   " *\n * It returns 0 on success, or\n"
                   " *   %d if this processor lacks instructions that the code uses\n",
                   EXPORT_LACKS_INSTRUCTIONS);
  if (job->needs_lapack)
    base_text_format(text, " *   %d if LAPACK cannot be loaded\n", EXPORT_LACKS_LAPACK);
  if (job->options->ends_in_status || job->has_checks)
    base_text_format(text, " *   %d if an index%s was out of range, or an assertion false\n",
                     EXPORT_CHECK_FAILED, job->options->sizes ? " or a size" : "");
  base_text_format(text, " *   %d if an output or `work` overlaps another array\n",
                   EXPORT_OVERLAPS);
  if (job->takes_comm)
    base_text_format(
        text, " *   %d if an exchange or another rank failed; `comm` then serves no more calls\n",
        EXPORT_EXCHANGE_FAILED);
  base_text_put(text, " */\n");
}

void export_check_header_path(const export_job *job) {
  struct stat status;
  if (stat(job->header_path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size) return;
  const io_file *old = io_file_in(job->arena, job->header_path);
  if (old->size < strlen(BANNER) || memcmp(old->bytes, BANNER, strlen(BANNER)) != 0)
    base_throw(BASE_INVALID, (base_loc){.file = job->header_path},
               "the export's header would overwrite this file, which no export wrote\n"
               "  hint: export under another name or into another folder, or remove the file");
}

base_text export_header(const export_job *job) {
  const char *name = job->name;
  char *upper = base_arena_format(job->arena, "%s", name);
  for (char *c = upper; *c; c++)
    if (*c >= 'a' && *c <= 'z') *c += 'A' - 'a';
  base_text text = {.arena = job->arena};
  put_contract(&text, job);
  base_text_format(&text,
                   "#ifndef REAGENT_EXPORT_%s_H\n#define REAGENT_EXPORT_%s_H\n\n"
                   "#include <stdbool.h>\n#include <stdint.h>\n\n#define %s_WORK_BYTES %zu\n",
                   name, name, name, job->work_bytes);
  if (strcmp(name, upper) != 0)
    base_text_format(&text, "#define %s_WORK_BYTES %s_WORK_BYTES\n", upper, name);
  base_text_put(&text, "\n#ifdef __cplusplus\nextern \"C\"\n#endif\n");
  export_put_prototype(&text, job);
  base_text_put(&text, ";\n\n#endif\n");
  return text;
}
