/* The options that describe a program's arguments: --names and --sizes. */
#include "program.h"

#include "io/names.h"

const char **cli_argument_names(const cli_program *program) {
  const int count = program->entry->body->args.len;
  const char **names = BASE_NEW(program->arena, const char *, count);
  for (int i = 0; i < count; i++) names[i] = ir_param_of(program->entry, i).name;
  return names;
}

void cli_name_arguments(cli_program *program, const cli_options *options) {
  if (!options->names) return;
  ir_func *entry = program->entry;
  const char **names = cli_argument_names(program);
  io_rename(&program->module->arena, options->names, entry->params.len, names);
  for (int i = 0; i < entry->params.len; i++) entry->params.at[i].name = names[i];
}

/* The last --sizes that names the argument, or else the last that names none, or else NULL. */
static const cli_sizes *sizes_for(const cli_options *options, int index, const char *name) {
  const cli_sizes *named = NULL, *general = NULL;
  for (int i = 0; i < options->sizes.len; i++) {
    const cli_sizes *sizes = &options->sizes.at[i];
    if (!sizes->group)
      general = sizes;
    else if (io_is_in_group(index, name, sizes->group))
      named = sizes;
  }
  return named ? named : general;
}

/* All arguments that take their size from one bound share its symbol. `bounds` are those so far. */
static int64_t symbol_for(cli_program *program, const cli_size *bound, const cli_size **bounds) {
  export_sizes *varying = &program->varying;
  int index = 0;
  while (index < varying->given.named_count && bounds[index] != bound) index++;
  if (index == TRANSFORM_MOST_NAMED)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "--sizes has more than %d bounds\n  hint: give equal sizes in one --sizes", index);
  if (index == varying->given.named_count) {
    BASE_PUSH(program->arena, &varying->given.rules, (transform_length_rule){0});
    bounds[varying->given.named_count++] = bound;
    varying->bounds[index] = bound->size;
    varying->names[index] = "size";
  }
  return ir_symbol(program->module, transform_given_symbol(index));
}

void cli_choose_sizes(cli_program *program, const cli_options *options) {
  const ir_values args = program->entry->body->args;
  if (!program->arg_types) {
    program->arg_types = BASE_NEW(program->arena, const ir_type *, args.len);
    for (int i = 0; i < args.len; i++) program->arg_types[i] = args.at[i]->type;
  }
  const cli_size *bounds[TRANSFORM_MOST_NAMED] = {0};
  int *most_used = BASE_NEW(program->arena, int, options->sizes.len);
  for (int i = 0; i < args.len; i++) {
    const ir_type *type = program->arg_types[i];
    const char *name = ir_param_of(program->entry, i).name;
    const cli_sizes *sizes = sizes_for(options, i, name);
    ir_dims shape = type->shape, largest = shape;
    int used = 0;
    for (int axis = 0; axis < shape.len; axis++) {
      if (shape.at[axis] != IR_DYNAMIC) continue;
      if (!sizes || used == sizes->list.len)
        base_throw(BASE_INVALID, program->entry->loc,
                   "argument %d is %s, and a size is needed for each '?'\n"
                   "  hint: give them in order, with --sizes N,... for every argument, or with "
                   "--sizes \"%s=N,...\" for this one",
                   i, ir_type_str(program->arena, type),
                   name ? name : base_arena_format(program->arena, "%d", i));
      const cli_size *size = &sizes->list.at[used++];
      largest.at[axis] = size->size;
      shape.at[axis] = size->is_bound ? symbol_for(program, size, bounds) : size->size;
    }
    if (!used) continue;
    if (base_shape_bytes(type->dtype, largest.len, largest.at) < 0)
      base_throw(BASE_INVALID, BASE_NOWHERE, "--sizes %s makes argument %d too large", sizes->text,
                 i);
    program->arg_types[i] = ir_tensor_type(program->module, type->dtype, &shape);
    int *most = &most_used[sizes - options->sizes.at];
    if (used > *most) *most = used;
  }
  for (int i = 0; i < options->sizes.len; i++)
    if (most_used[i] < options->sizes.at[i].list.len)
      base_throw(BASE_INVALID, BASE_NOWHERE,
                 "--sizes %s has more sizes than any argument takes from it\n"
                 "  hint: give one for each '?' in the shape, and check the argument's name",
                 options->sizes.at[i].text);
}
