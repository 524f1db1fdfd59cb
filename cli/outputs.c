/* Which files the command may write. */
#include "program.h"

#include <string.h>

static void refuse_if_same(const char *path, const char *input) {
  if (io_is_same_file(path, input))
    base_throw(BASE_INVALID, (base_loc){.file = path},
               "the output would overwrite the input %s\n  hint: give it another name", input);
}

void cli_check_output(const cli_options *options, const char *path) {
  for (int i = 0; i < options->files.len; i++) refuse_if_same(path, options->files.at[i]);
  for (int i = 0; i < options->sources.len; i++) refuse_if_same(path, options->sources.at[i].path);
  if (options->names) refuse_if_same(path, options->names);
  if (options->compile.plugin) refuse_if_same(path, options->compile.plugin);
}

/* An index's shards are known only once it is open. */
void cli_check_outputs_against(const cli_options *options, const io_archive *input) {
  const char *path = options->output ? options->output : options->timeline;
  if (path && io_reads_file(input, path)) refuse_if_same(path, path);
}

void cli_check_text_output(const cli_options *options, const char *path) {
  cli_check_output(options, path);
  io_format format;
  if (io_format_for(path, &format))
    base_throw(BASE_INVALID, (base_loc){.file = path},
               "the name is that of a file of arrays, and the output is text\n"
               "  hint: give it another suffix; `reagent run` saves arrays");
}

/* A name without a suffix, such as /dev/stdout, promises nothing. */
io_format cli_check_array_output(const cli_options *options, const char *path) {
  cli_check_output(options, path);
  io_format format = IO_NPZ;
  const char *suffix = strrchr(path, '.');
  if (!io_format_for(path, &format) && suffix && !strchr(suffix, '/'))
    base_throw(BASE_INVALID, (base_loc){.file = path},
               "results cannot be saved as %s\n"
               "  hint: end the name in .npy, .npz or .safetensors, or leave -o out to print them",
               suffix);
  return format;
}
