/* Matching input files to a program's arguments. Every type is checked before any array is read.
 *
 * Names come first (io/names.h), and the name of a .npy file's array is the file's. The inputs that
 * have only a place then go, in order, to the arguments that are left. They are the other .npy
 * files, and the arrays arr_0, arr_1 and so on of an archive. A place says nothing where only some
 * arguments are to be filled, nor for one that a checkpoint should have had, so both are refused.
 */
#include "program.h"

#include "io/names.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const cli_source *source;
  const io_archive *archive;
  const io_array *array; /* NULL where an argument has none; and then, */
  bool is_lacking;       /* a checkpoint should have had it, */
  bool is_spared;        /* or it needs none, and gets zeros */
} input;

typedef BASE_LIST(input) inputs;

typedef struct {
  base_arena *arena;
  cli_program *program;
  inputs files; /* with no array */
  bool only_npy, has_placed_npy;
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

static bool is_number(const char *text) {
  const size_t digits = strspn(text, "0123456789");
  return digits && digits < 10 && !text[digits];
}

static bool is_numbered(const char *name) {
  return strncmp(name, "arr_", 4) == 0 && is_number(name + 4);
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

/* With N=FILE, the arrays arr_0, arr_1 and so on are for the arguments from N on. */
static io_offer offer_of(const matching *m, input in, const char *name) {
  const char *group = in.source->group;
  if (group && is_number(group) && is_numbered(in.array->name)) {
    group = base_arena_format(m->arena, "%ld", strtol(group, NULL, 10) + strtol(name, NULL, 10));
    name = "";
  }
  return (io_offer){name, group, in.source->path, io_format_of(in.archive) == IO_NPY};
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
      BASE_PUSH(m->arena, &offers, offer_of(m, in, name));
    }
  const int count = entry->body->args.len;
  const int *chosen = io_match_names(m->arena, count, cli_argument_names(m->program), offers);
  for (int i = 0; i < count; i++) {
    if (chosen[i] >= 0) m->chosen[i] = offered.at[chosen[i]];
    m->chosen[i].is_lacking = chosen[i] == IO_LACKING;
    m->chosen[i].is_spared = chosen[i] == IO_LACKING && ir_param_of(entry, i).is_optional;
  }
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
         (m->chosen[index].array || m->chosen[index].is_spared || is_token(m, index)))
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

static bool fits(const base_tensor *given, const ir_type *wanted) {
  if (wanted->token || given->dtype != wanted->dtype || given->rank != wanted->shape.len)
    return false;
  for (int axis = 0; axis < given->rank; axis++) {
    int64_t size = wanted->shape.at[axis];
    if (size != IR_DYNAMIC && size != given->shape[axis]) return false;
  }
  return true;
}

/* JAX keeps no name for a parameter that the function does not use. So NAME=FILE may mean such a
 * one, if NAME is a plain word that no other argument has, and a .npy file has its type. */
static bool is_for_nameless(const matching *m, input file) {
  const ir_func *entry = m->program->entry;
  const char *group = file.source->group;
  if (!group || is_number(group) || strpbrk(group, "./[")) return false;
  int named = 0, nameless = 0, found = -1;
  for (int i = 0; i < entry->params.len; i++) {
    const ir_param param = entry->params.at[i];
    if (io_is_in_group(i, param.name, group)) return false;
    named += param.name != NULL;
    if (param.name || !param.is_optional || is_token(m, i)) continue;
    nameless++;
    if (io_format_of(file.archive) != IO_NPY ||
        fits(&io_at(file.archive, 0)->tensor, entry->body->args.at[i]->type))
      found = i;
  }
  if (!named || found < 0 || m->chosen[found].is_spared) return false;
  m->chosen[found].is_spared = nameless == 1;
  return true;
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
  if (!count && !is_used && !is_empty && !is_for_nameless(m, file)) refuse_unused(m, file);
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
  const char *first = ir_param_of(m->program->entry, open).name;
  if (given < wanted && first && strcmp(first, "_platform_index") == 0)
    base_throw(
        BASE_INVALID, loc,
        "the program was exported for several platforms, so its first argument is the "
        "index of one, and has no input\n"
        "  hint: give the output of serialize(), which lists them, or export for the CPU alone");
  if (named && given < wanted) {
    base_text missing = {.arena = m->arena};
    enum { MOST_SHOWN = 8 };
    for (int i = open, shown = 0; i < m->program->entry->body->args.len && shown <= MOST_SHOWN;
         i = next_open(m, i + 1), shown++)
      base_text_format(&missing, "%s%s", shown ? ", " : "",
                       shown < MOST_SHOWN ? argument_str(m, i) : "and more");
    base_throw(BASE_INVALID, loc,
               "no array has the name of %s; %d input%s no name\n"
               "  hint: give each a file, as NAME=FILE, or the name of its array with --names",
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

static void place(matching *m, int index, input in) {
  if (m->chosen[index].is_lacking)
    base_throw(BASE_INVALID, (base_loc){.file = in.source->path},
               "no array has the name of %s, though a checkpoint has others like it, and this "
               "input would take its place\n"
               "  hint: give the name of its array with --names; or if this input is meant for "
               "it, write %d=FILE",
               argument_str(m, index), index);
  m->chosen[index] = in;
  m->has_placed_npy |= io_format_of(in.archive) == IO_NPY;
}

/* If some inputs went by name, the optional arguments past the last of the others need none. */
static void match_places(matching *m, bool fills_all) {
  const ir_func *entry = m->program->entry;
  const int count = entry->body->args.len;
  inputs placed = {0};
  for (int i = 0; i < m->files.len; i++) add_placed(m, m->files.at[i], &placed);
  if (!fills_all && placed.len)
    base_throw(BASE_INVALID, (base_loc){.file = placed.at[0].source->path},
               "no argument has the name of this file's array\n"
               "  hint: say which it is for, by its name or its number from 0, as in --weights "
               "NAME=FILE");
  int named = 0, open = 0, needed = 0;
  for (int i = 0; i < count; i++) named += m->chosen[i].array != NULL;
  for (int i = next_open(m, 0); i < count; i = next_open(m, i + 1)) {
    open++;
    if (!named || !ir_param_of(entry, i).is_optional) needed = open;
  }
  if (placed.len > open || (fills_all && placed.len < needed))
    refuse_count(m, named + open, placed, named);
  for (int i = 0, next = 0; i < placed.len; i++) place(m, next = next_open(m, next), placed.at[i]);
}

/* If all the inputs are .npy files, or if one of those went by its place, then their order has a
 * meaning too, and must not be at odds with their names. */
static void check_order(const matching *m) {
  const cli_source *last = NULL;
  for (int i = 0; i < m->program->entry->body->args.len; i++) {
    const input *in = &m->chosen[i];
    if (!in->array || in->source->group || io_format_of(in->archive) != IO_NPY) continue;
    if (last && in->source < last)
      base_throw(BASE_INVALID, (base_loc){.file = in->source->path},
                 "the file stands before %s, but the files' names say otherwise: it is for %s\n"
                 "  hint: put the files in the arguments' order, or write each as NAME=FILE",
                 last->path, argument_str(m, i));
    last = in->source;
  }
}

static const ir_type *checked_type(const matching *m, int index, const ir_type *wanted) {
  const input *in = &m->chosen[index];
  const base_loc loc = {.file = in->source->path};
  if (in->array->flaw) base_throw(BASE_UNSUPPORTED, loc, "%s", in->array->flaw);
  const base_tensor *tensor = &in->array->tensor;
  ir_dims shape = {.len = tensor->rank};
  memcpy(shape.at, tensor->shape, tensor->rank * sizeof *shape.at);
  const ir_type *given = ir_tensor_type(m->program->module, tensor->dtype, &shape);
  if (fits(tensor, wanted)) return given;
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
  if (fills_all && (m.only_npy || m.has_placed_npy)) check_order(&m);

  program->arg_types = BASE_NEW(program->arena, const ir_type *, args.len);
  for (int i = 0; i < args.len; i++)
    program->arg_types[i] =
        m.chosen[i].array ? checked_type(&m, i, args.at[i]->type) : args.at[i]->type;
  if (program->module->uses_ranks) cli_join_ranks(program);
  const ranks_array *cuts = program->layout.args;
  program->args = BASE_NEW(program->arena, void *, args.len);
  for (int i = 0; i < args.len; i++) {
    const input *in = &m.chosen[i];
    if (!in->array && !in->is_spared && !fills_all) continue;
    const size_t bytes = ir_type_bytes(program->arg_types[i]);
    program->args[i] = cli_allocate(program, bytes);
    base_error error = {0};
    if (!in->array)
      memset(program->args[i], 0, bytes);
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
