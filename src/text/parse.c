/* Parsing a file, in two passes. The first reads what stands outside the functions' bodies:
 * aliases, resources and signatures, any of which may come after its use. The second reads the
 * bodies. */
#include "text/parser.h"

typedef BASE_LIST(text_func *) func_list;

static void refuse_other_formats(text_parser *p) {
  text_span all = {p->begin, p->end};
  base_loc file = {.file = p->file};
  if (text_starts(all, "\xFF\xFE") || text_starts(all, "\xFE\xFF"))
    base_throw(BASE_UNSUPPORTED, file, "this text is in UTF-16\n  hint: save it as UTF-8");
  if (text_starts(all, "version https://git-lfs"))
    base_throw(BASE_UNSUPPORTED, file,
               "this is a Git LFS pointer, and not the program\n  hint: run `git lfs pull`");
  const bool is_safetensors = text_size(all) > 8 && !all.at[7] && all.at[8] == '{';
  if (is_safetensors || text_starts(all, "PK\3\4") || text_starts(all, "\x93NUMPY\1"))
    base_throw(BASE_UNSUPPORTED, file,
               "this holds arrays or a PyTorch archive, and no StableHLO\n"
               "  hint: give the program first; export it with jax.export, or with torch-mlir and "
               "output_type=\"stablehlo\"");
  if (text_accept_word(p, "HloModule"))
    base_throw(BASE_UNSUPPORTED, file,
               "this is XLA's HLO, not StableHLO\n"
               "  hint: in JAX, print jax.jit(f).lower(*args).as_text()");
}

/* Until its body is read, a function returns stand-ins, so that calls of it can be checked. */
static void add_to_module(text_parser *p, text_func *func, const char *at, bool is_public) {
  func->func = ir_func_new(p->module, func->name.at);
  func->func->is_public = is_public;
  func->func->loc = text_loc(p, at);
  ir_block *body = func->func->body, *stand_ins = ir_block_new(p->module);
  for (int i = 0; i < func->params.len; i++) text_add_args(p, body, func->params.at[i].type);
  for (int i = 0; i < func->results.len; i++) text_add_args(p, stand_ins, func->results.at[i].type);
  body->results = stand_ins->args;
}

static void skip_body(text_parser *p, text_func *func) {
  if (text_peek(p) != '{') return;
  func->body = p->at;
  text_skip_group(p);
}

/* Each returns whether the function is public. */
static bool read_pretty_header(text_parser *p, text_func *func) {
  bool is_public = !text_accept_word(p, "private") && !text_accept_word(p, "nested");
  text_accept_word(p, "public");
  text_expect(p, '@');
  func->name = text_unescape(p, text_name(p));
  text_read_params(p, &func->params);
  if (text_accept_word(p, "->")) {
    if (text_peek(p) == '(')
      text_read_params(p, &func->results);
    else
      BASE_PUSH(p->arena, &func->results, (text_param){.type = text_read_type(p)});
  }
  if (text_accept_word(p, "attributes")) text_read_dictionary(p, &(text_attrs){0});
  skip_body(p, func);
  return is_public;
}

static void read_empty_parens(text_parser *p) {
  text_expect(p, '(');
  text_expect(p, ')');
}

/* `) {attributes} : () -> ()` */
static void read_generic_tail(text_parser *p, text_attrs *attrs) {
  text_expect(p, ')');
  text_read_dictionary(p, attrs);
  text_expect(p, ':');
  text_read_function_type(p, &(text_types){0}, &(text_types){0});
}

/* `attrs` is NULL, or a list of a dictionary for each type. */
static text_params params_of(text_parser *p, text_types types, const text_attr *attrs) {
  text_params params = {0};
  if (attrs) p->at = attrs->value.at;
  for (int i = 0; i < types.len; i++) {
    BASE_PUSH(p->arena, &params, (text_param){.type = types.at[i]});
    if (!attrs) continue;
    text_expect(p, i ? ',' : '[');
    params.at[i].attrs = text_skip_value(p, false).at;
  }
  return params;
}

static bool read_generic_header(text_parser *p, text_func *func, const char *at) {
  static const text_form form = {.name = "func.func"};
  text_op op = {.form = &form, .at = at};
  read_empty_parens(p);
  text_read_properties(p, &op.attrs);
  text_expect(p, '(');
  skip_body(p, func);
  read_generic_tail(p, &op.attrs);
  const char *resume = p->at;
  func->name = text_span_of(text_decode_name(p, text_required(p, &op, "sym_name")));
  text_types in = {0}, out = {0};
  p->at = text_required(p, &op, "function_type").at;
  text_read_function_type(p, &in, &out);
  func->params = params_of(p, in, text_attr_named(&op.attrs, "arg_attrs"));
  func->results = params_of(p, out, text_attr_named(&op.attrs, "res_attrs"));
  if (func->body) {
    p->at = func->body + 1;
    if (text_peek(p) == '}') func->body = NULL;
  }
  const text_attr *visibility = text_attr_named(&op.attrs, "sym_visibility");
  p->at = resume;
  return !visibility || text_is(visibility->value, "\"public\"");
}

static void read_func_header(text_parser *p, const char *at, bool generic, func_list *funcs) {
  text_func *func = BASE_NEW(p->arena, text_func, 1);
  bool is_public = generic ? read_generic_header(p, func, at) : read_pretty_header(p, func);
  if (text_find(&p->funcs, func->name)) TEXT_FAIL(p, at, "@%s is defined twice", func->name.at);
  text_define(&p->funcs, func);
  if (!func->body && is_public) text_expected(p, "'{'");
  if (!func->body) return;
  add_to_module(p, func, at, is_public);
  BASE_PUSH(p->arena, funcs, func);
}

static void note_device_count(text_parser *p, text_attrs *attrs) {
  const char *resume = p->at;
  const text_attr *partitions = text_attr_named(attrs, "mhlo.num_partitions"),
                  *replicas = text_attr_named(attrs, "mhlo.num_replicas");
  if (replicas) p->has_replicas |= text_decode_integer(p, replicas->value) > 1;
  if (partitions)
    p->device_count = base_max(p->device_count, text_decode_integer(p, partitions->value));
  if (partitions && p->device_count > TEXT_MOST_DEVICES)
    TEXT_REFUSE(p, partitions->value.at, "this is past the limit of %d devices" TEXT_HINT_DEVICES,
                TEXT_MOST_DEVICES);
  p->at = resume;
}

static void read_items(text_parser *p, func_list *funcs, int depth);

static void read_module(text_parser *p, bool generic, func_list *funcs, int depth) {
  if (depth == IR_MAX_NESTING)
    TEXT_REFUSE(p, p->at,
                "modules are nested past the limit of %d levels"
                "\n  hint: put the functions in one module",
                IR_MAX_NESTING);
  text_attrs attrs = {0};
  if (generic) {
    read_empty_parens(p);
    text_read_properties(p, &attrs);
    text_expect(p, '(');
  } else {
    if (text_accept(p, '@')) text_name(p);
    if (text_accept_word(p, "attributes")) text_read_dictionary(p, &attrs);
  }
  text_expect(p, '{');
  if (text_accept(p, '^')) {
    text_word(p);
    text_expect(p, ':');
  }
  read_items(p, funcs, depth + 1);
  text_expect(p, '}');
  if (generic) read_generic_tail(p, &attrs);
  note_device_count(p, &attrs);
}

static void read_mesh(text_parser *p, bool generic, const char *at) {
  if (generic) {
    static const text_form form = {.name = "sdy.mesh"};
    text_op op = {.form = &form, .at = at};
    text_read_generic_op(p, &op);
    const char *resume = p->at, *name = text_decode_name(p, text_required(p, &op, "sym_name"));
    p->at = resume;
    text_define_mesh(p, text_span_of(name), text_required(p, &op, "mesh"));
    return;
  }
  text_expect(p, '@');
  text_span name = text_name(p);
  text_expect(p, '=');
  text_define_mesh(p, name, text_skip_value(p, false));
  if (text_peek(p) == '{') text_skip_group(p);
}

static void read_definition(text_parser *p, func_list *funcs, int depth) {
  const char *at = p->at;
  bool generic = *at == '"';
  if (!generic && (*at < 'a' || *at > 'z')) text_expected(p, "'module' or 'func.func'");
  text_span name = text_name(p);
  if (text_is(name, "func.func")) {
    read_func_header(p, at, generic, funcs);
  } else if (text_is(name, "module") || text_is(name, "builtin.module")) {
    read_module(p, generic, funcs, depth);
  } else if (text_is(name, "sdy.mesh")) {
    read_mesh(p, generic, at);
  } else if (text_starts(name, "vhlo.")) {
    TEXT_REFUSE(p, at,
                "this is VHLO as text, and it is read only as bytecode\n"
                "  hint: give the portable artifact itself, or convert the text with stablehlo-opt "
                "--vhlo-legalize-to-stablehlo");
  } else if (text_is(name, "llvm.func") && !generic) {
    text_skip_wrapper(p);
  } else if (text_starts(name, "llvm.")) {
    text_refuse_op(p, at, name);
  } else {
    p->at = at;
    text_expected(p, "'module' or 'func.func'");
  }
  text_skip_location(p);
}

static void read_items(text_parser *p, func_list *funcs, int depth) {
  for (char next; text_here(p) < p->end && ((next = *p->at) != '}' || depth == 0);) {
    if (next == '#')
      text_read_alias(p);
    else if (next == '!')
      text_read_type_alias(p);
    else if (next == '{')
      text_read_resources(p);
    else
      read_definition(p, funcs, depth);
  }
}

/* A depth-first search, in which a call of a function on the path closes a cycle. */
static void refuse_recursion(text_parser *p, text_func *root) {
  func_list path = {0};
  BASE_PUSH(p->arena, &path, root);
  while (path.len) {
    text_func *func = path.at[path.len - 1];
    func->on_path = func->calls_checked < func->calls.len;
    if (!func->on_path) {
      path.len--;
      continue;
    }
    text_call call = func->calls.at[func->calls_checked++];
    if (call.callee->on_path)
      TEXT_REFUSE(p, call.at,
                  "this call of @%s is recursive, and recursion is not supported\n"
                  "  hint: use stablehlo.while",
                  call.callee->name.at);
    BASE_PUSH(p->arena, &path, call.callee);
  }
}

static const text_func *find_entry(const text_parser *p, func_list funcs) {
  const text_func *entry = text_find(&p->funcs, text_span_of("main"));
  if (entry) return entry->func ? entry : NULL;
  for (int i = 0; i < funcs.len; i++) {
    if (!funcs.at[i]->func->is_public) continue;
    if (entry) return NULL;
    entry = funcs.at[i];
  }
  return entry;
}

static text_parser *open_parser(ir_module *module, const text_source *source) {
  base_arena *arena = base_temp_open();
  text_parser *p = BASE_NEW(arena, text_parser, 1);
  p->module = module;
  p->arena = arena;
  p->begin = source->size ? source->bytes : "";
  p->end = p->begin + source->size;
  if (text_starts((text_span){p->begin, p->end}, "\xEF\xBB\xBF")) p->begin += 3;
  p->at = p->counted.at = p->counted.line_start = p->last_tensor.text.at = p->begin;
  p->last_tensor.text.end = p->begin;
  p->file = source->file ? base_arena_format(&module->arena, "%s", source->file) : NULL;
  p->first_line = source->first_line > 0 ? source->first_line : 1;
  p->device_count = 1;
  p->forms = p->aliases = p->type_aliases = p->resources = p->meshes = p->funcs = p->wrappers =
      p->values = p->constants = (base_map){.arena = arena};
  text_define_forms(p);
  return p;
}

ir_func *text_parse_text(ir_module *module, const text_source *source,
                         const bytecode_text *bytecode) {
  text_parser *p = open_parser(module, source);
  p->bytecode = bytecode;
  refuse_other_formats(p);
  func_list funcs = {0};
  read_items(p, &funcs, 0);
  for (int i = 0; i < funcs.len; i++) text_read_body(p, funcs.at[i]);
  for (int i = 0; i < funcs.len; i++) refuse_recursion(p, funcs.at[i]);
  const text_func *entry = find_entry(p, funcs);
  if (entry) text_describe_params(p, entry);
  ir_func *func = entry ? entry->func : NULL;
  base_temp_close(p->arena);
  return func;
}
