/* Matching input files to a program's arguments. Every type is checked before any array is read.
 *
 * Names come first (io/names.h), and the name of a .npy file's array is the file's. The inputs that
 * have only a place then go, in order, to the arguments that are left. They are the other .npy
 * files, and the arrays arr_0, arr_1 and so on of an archive. */
#include "program.h"

#include "io/names.h"

#include <string.h>

typedef struct {
  const cli_source *source;
  const io_archive *archive;
  const io_array *array; /* NULL where an argument has none */
} input;

typedef BASE_LIST(input) inputs;

typedef struct {
  base_arena *arena;
  cli_program *program;
  inputs files; /* with no array */
  bool only_npy;
  input *chosen; /* for each argument */
} matching;

static void close_archive(void *archive) { io_close(archive); }

static void open_files(matching *m, const cli_options *options, cli_sources sources) {
  m->only_npy = true;
  for (const cli_source *source = sources.at; source < sources.at + sources.len; source++) {
    base_error error = {0};
    io_archive *archive = io_open(source->path, &error);
    if (!archive) base_rethrow(&error);
    base_arena_own(m->arena, close_archive, archive);
    BASE_PUSH(m->arena, &m->files, {source, .archive = archive});
    m->only_npy &= io_format_of(archive) == IO_NPY && !source->group;
    cli_check_outputs_against(options, archive);
  }
}

static const char *plural(int count) { return count == 1 ? "" : "s"; }

static bool is_numbered(const char *name) {
  return strncmp(name, "arr_", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")];
}

static const char *stem_of(base_arena *arena, const char *path) {
  const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
  return base_arena_format(arena, "%.*s", (int)strlen(file) - 4 * io_has_suffix(file, ".npy"),
                           file);
}

/* NULL if it has only a place, as x.npy has when it is given twice. */
static const char *offered_name(const matching *m, input in) {
  const char *name = in.array->name;
  if (io_format_of(in.archive) != IO_NPY)
    return in.source->group && is_numbered(name) ? name + strlen("arr_") : name;
  if (in.source->group) return "";
  name = stem_of(m->arena, in.source->path);
  for (int i = 0; i < m->files.len; i++) {
    const cli_source *other = m->files.at[i].source;
    if (other != in.source && !other->group && strcmp(stem_of(m->arena, other->path), name) == 0)
      return NULL;
  }
  return name;
}

static void match_names(matching *m) {
  const ir_func *entry = m->program->entry;
  inputs offered = {0};
  io_offers offers = {0};
  for (int i = 0; i < m->files.len; i++)
    for (int k = 0; k < io_count(m->files.at[i].archive); k++) {
      input in = m->files.at[i];
      in.array = io_at(in.archive, k);
      const char *name = offered_name(m, in);
      if (!name) continue;
      BASE_PUSH(m->arena, &offered, in);
      BASE_PUSH(m->arena, &offers, {name, in.source->group, in.source->path});
    }
  const int count = entry->body->args.len;
  const int *chosen = io_match_names(m->arena, count, cli_argument_names(m->program), offers);
  for (int i = 0; i < count; i++)
    if (chosen[i] >= 0) m->chosen[i] = offered.at[chosen[i]];
}

static bool is_token(const matching *m, int index) {
  return m->program->entry->body->args.at[index]->type->token;
}

static const char *argument_str(const matching *m, int index) {
  const char *name = ir_param_of(m->program->entry, index).name;
  return name ? base_arena_format(m->arena, "argument %d (%s)", index, name)
              : base_arena_format(m->arena, "argument %d", index);
}

/* The first argument from this one on that lacks an input, or else their count. */
static int next_open(const matching *m, int index) {
  while (index < m->program->entry->body->args.len &&
         (m->chosen[index].array || is_token(m, index)))
    index++;
  return index;
}

static _Noreturn void refuse_unused(const matching *m, input file) {
  const ir_func *entry = m->program->entry;
  const int open = next_open(m, 0);
  const bool has_names = open < entry->body->args.len && ir_param_of(entry, open).name;
  const base_loc loc = {.file = file.source->path};
  if (file.source->group)
    base_throw(BASE_INVALID, loc,
               "no argument takes anything from the file as '%s'\n"
               "  hint: `reagent opt` shows the arguments' names; a number counts them from 0",
               file.source->group);
  base_throw(
      BASE_INVALID, loc, "no argument takes any of the file's %d array%s%s%s\n  hint: %s",
      io_count(file.archive), plural(io_count(file.archive)),
      io_count(file.archive) ? base_arena_format(m->arena, ", of which the first is '%.80s'",
                                                 io_at(file.archive, 0)->name)
                             : "",
      has_names ? base_arena_format(m->arena, ", and %s has none", argument_str(m, open)) : "",
      has_names ? "give the arguments the file's names with --names"
                : "name the arguments with --names, or with as_text(debug_info=True) in JAX; "
                  "or call the arrays arr_0, arr_1 and so on");
}

/* Adds what the file has for arguments that no name has filled. */
static void add_placed(const matching *m, input file, inputs *placed) {
  bool is_used = false, is_used_by_number = false;
  for (int i = 0; i < m->program->entry->body->args.len; i++) {
    if (m->chosen[i].source != file.source) continue;
    is_used = true;
    is_used_by_number |= is_numbered(m->chosen[i].array->name);
  }
  int count = 0;
  for (int i = 0; !is_used_by_number && !file.source->group && i < io_count(file.archive); i++)
    count += is_numbered(io_at(file.archive, i)->name);
  const bool is_empty = !io_count(file.archive) && !file.source->group;
  if (!count && !is_used && !is_empty) refuse_unused(m, file);
  for (int i = 0; i < count; i++) {
    if (!(file.array = io_find(file.archive, base_arena_format(m->arena, "arr_%d", i))))
      base_throw(BASE_INVALID, (base_loc){.file = file.source->path},
                 "there is no array 'arr_%d'\n"
                 "  hint: name them arr_0, arr_1 and so on, as numpy.savez(file, *arrays) does",
                 i);
    BASE_PUSH(m->arena, placed, file);
  }
}

static _Noreturn void refuse_count(const matching *m, int wanted, inputs placed, int named) {
  const char *path = m->files.len == 1 && !m->only_npy ? m->files.at[0].source->path : NULL;
  const int given = named + placed.len, open = next_open(m, 0);
  const base_loc loc = {.file = path};
  const char *takes =
      base_arena_format(m->arena, "the program takes %d argument%s", wanted, plural(wanted));
  if (named && given < wanted) {
    base_text missing = {.arena = m->arena};
    enum { MOST_SHOWN = 8 };
    for (int i = open, shown = 0; i < m->program->entry->body->args.len && shown <= MOST_SHOWN;
         i = next_open(m, i + 1), shown++)
      base_text_format(&missing, "%s%s", shown ? ", " : "",
                       shown < MOST_SHOWN ? argument_str(m, i) : "and more");
    base_throw(BASE_INVALID, loc,
               "no array has the name of %s; %d input%s no name\n"
               "  hint: give each a .npy file, or the name of its array with --names",
               missing.at, placed.len, placed.len == 1 ? " has" : "s have");
  }
  if (path && !named && given < wanted)
    base_throw(
        BASE_INVALID, loc,
        "there is no array 'arr_%d': %s\n  hint: add the rest to the file, or give more files",
        given, takes);
  if (path)
    base_throw(BASE_INVALID, loc,
               "the file holds %d array%s, but %s\n"
               "  hint: JAX drops unused arguments, unless jit is given keep_unused=True",
               given, plural(given), takes);
  base_throw(BASE_INVALID, loc,
             "%s, but %d input%s given\n"
             "  hint: give a .npy file for each argument, or .npz or .safetensors files with them",
             takes, given, given == 1 ? " was" : "s were");
}

static void match_places(matching *m, bool fills_all) {
  inputs placed = {0};
  for (int i = 0; i < m->files.len; i++) add_placed(m, m->files.at[i], &placed);
  int wanted = 0, named = 0;
  for (int i = 0; i < m->program->entry->body->args.len; i++) {
    wanted += !is_token(m, i);
    named += m->chosen[i].array != NULL;
  }
  if (named + placed.len > wanted || (fills_all && named + placed.len < wanted))
    refuse_count(m, wanted, placed, named);
  for (int i = 0, next = 0; i < placed.len; i++)
    m->chosen[next = next_open(m, next)] = placed.at[i];
}

/* With nothing but .npy files, their order has a meaning too, and must not be at odds with names.
 */
static void check_order(const matching *m) {
  for (int i = 0, next = 0; m->only_npy && i < m->program->entry->body->args.len; i++) {
    if (is_token(m, i)) continue;
    const cli_source *source = m->files.at[next++].source;
    if (m->chosen[i].source != source)
      base_throw(BASE_INVALID, (base_loc){.file = source->path},
                 "the file stands in the place of %s, but the files' names say otherwise\n"
                 "  hint: put the files in the arguments' order, or write each as NAME=FILE",
                 argument_str(m, i));
  }
}

static bool fits(const ir_type *given, const ir_type *wanted) {
  if (wanted->token || given->dtype != wanted->dtype || given->shape.len != wanted->shape.len)
    return false;
  for (int axis = 0; axis < given->shape.len; axis++) {
    int64_t size = wanted->shape.at[axis];
    if (size != IR_DYNAMIC && size != given->shape.at[axis]) return false;
  }
  return true;
}

static const ir_type *checked_type(const matching *m, int index, const ir_type *wanted) {
  const input *in = &m->chosen[index];
  const base_loc loc = {.file = in->source->path};
  if (in->array->flaw) base_throw(BASE_UNSUPPORTED, loc, "%s", in->array->flaw);
  const base_tensor *tensor = &in->array->tensor;
  ir_dims shape = {.len = tensor->rank};
  memcpy(shape.at, tensor->shape, tensor->rank * sizeof *shape.at);
  const ir_type *given = ir_tensor_type(m->program->module, tensor->dtype, &shape);
  if (fits(given, wanted)) return given;
  base_throw(BASE_INVALID, loc, "%s is %s, but %s of the program is %s\n  hint: %s",
             io_format_of(in->archive) == IO_NPY ? "the array" : in->array->name,
             ir_type_str(m->arena, given), argument_str(m, index), ir_type_str(m->arena, wanted),
             given->dtype != wanted->dtype
                 ? "an input is never cast; save it with the argument's element type, or export "
                   "the program for this one"
                 : "save it with the argument's shape, or export the program for this one");
}

static void read_sources(cli_program *program, const cli_options *options, bool fills_all) {
  const ir_values args = program->entry->body->args;
  base_arena *temp = base_temp_open();
  matching m = {temp, program, .chosen = BASE_NEW(temp, input, args.len)};
  open_files(&m, options, options->sources);
  match_names(&m);
  match_places(&m, fills_all);
  if (fills_all) check_order(&m);

  program->arg_types = BASE_NEW(program->arena, const ir_type *, args.len);
  for (int i = 0; i < args.len; i++)
    program->arg_types[i] =
        m.chosen[i].array ? checked_type(&m, i, args.at[i]->type) : args.at[i]->type;
  if (program->module->uses_ranks) cli_join_ranks(program);
  const ranks_array *cuts = program->layout.args;
  program->args = BASE_NEW(program->arena, void *, args.len);
  for (int i = 0; i < args.len; i++) {
    const input *in = &m.chosen[i];
    if (!in->array && !fills_all) continue;
    program->args[i] = cli_allocate(program, ir_type_bytes(program->arg_types[i]));
    base_error error = {0};
    if (!in->array)
      *(bool *)program->args[i] = false;
    else if (!io_read_box(in->archive, in->array, cuts ? &cuts[i].boxes[program->rank] : NULL,
                          program->args[i], &error))
      base_rethrow(&error);
  }
  base_temp_close(temp);
}

void cli_read_inputs(cli_program *program, const cli_options *options) {
  cli_name_arguments(program, options);
  read_sources(program, options, true);
}

void cli_read_weights(cli_program *program, const cli_options *options) {
  read_sources(program, options, false);
}
