/* Reactant.jl's calls of BLAS and LAPACK, once it has lowered them.
 *
 * Each is a `jit_call` of a small function in MLIR's LLVM dialect, the wrapper, which hands the
 * arrays' addresses to the routine:
 *
 *   llvm.func @wrapper(%uplo, %n, %a, %lda, %info) { llvm.call @enzymexla_lapack_spotrf_(…) }
 *   %factor, %info = enzymexla.jit_call @wrapper (%letter, %n, %a, %n, %info) {layouts, aliases}
 *
 * The wrapper is read only as far as to learn which array or number each parameter of the routine
 * gets. The call then becomes the op that it was lowered from, here `enzymexla.lapack.potrf`. Any
 * wrapper that does more is refused. */
#include "text/parser.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/matrix.h"

/* A word for each of the routine's parameters, up to its workspace:
 *
 *   i2  the op's operand 2, and s2 the same from its second element    r2, c2  its rows, its
 * columns o1  the op's result 1. "i0o0" is both     k  the rows of result 1     -  it does not
 * matter
 *
 * Any other word is a flag, and names the op's attribute. The last result of an op that has
 * several is `info`. */
typedef struct {
  const char *real, *complex; /* after the letter for the type */
  const char *op, *parameters;
  int result_count;
} routine;

/* clang-format off */
static const routine routines[] = {
  {"getrf", "getrf", "lapack.getrf",  "r0 c0 i0o0 r0 o1", 4},
  {"potrf", "potrf", "lapack.potrf",  "uplo r0 i0o0 r0", 2},
  {"geqrf", "geqrf", "lapack.geqrf",  "r0 c0 i0o0 r0 o1", 3},
  {"geqrt", "geqrt", "lapack.geqrt",  "r0 c0 k i0o0 r0 o1 k", 3},
  {"orgqr", "ungqr", "lapack.orgqr",  "r0 c0 r1 i0o0 r0 i1", 1},
  {"ormqr", "unmqr", "lapack.ormqr",  "side transpose r2 c2 r1 i0 r0 i1 i2o0 r2", 1},
  {"gemqrt", "gemqrt", "lapack.gemqrt", "side transpose r2 c2 c1 r1 i0 r0 i1 r1 i2o0 r2", 1},
  {"gesdd", "gesdd", "lapack.gesdd",  "job r0 c0 i0 r0 o1 o0 - o2", 4},
  {"gesvd", "gesvd", "lapack.gesvd",  "job job r0 c0 i0 r0 o1 o0 - o2", 4},
  {"syevd", "heevd", "lapack.syevd",  "- uplo r0 i0o0 r0 o1", 3},
  {"gtsv",  "gtsv",  "lapack.gtsv",   "r3 c3 s0 i1 i2 i3o0 r3", 2},
  {"gemm",  "gemm",  "blas.gemm",     "transa transb r4 c4 - i0 i1 r1 i2 r2 i3 i4o0 r4", 1},
  {"symm",  "symm",  "blas.symm",     "side uplo r2 c2 i3 i0 r0 i1 r1 i4 i2o0 r2", 1},
  {"syrk",  "syrk",  "blas.syrk",     "uplo transpose r1 - i2 i0 r0 i3 i1o0 r1", 1},
  {"trmm",  "trmm",  "blas.trmm",     "side uplo transpose diag r1 c1 i2 i0 r0 i1o0 r1", 1},
  {"trsm",  "trsm",  "blas.trsm",     "side uplo transa diag r2 c2 i0 i1 r1 i2o0 r2", 1},
};

/* A flag's letters, and what the op calls each. */
static const struct {
  const char *start, *letters, *meanings[3];
} flags[] = {
  {"uplo",  "UL",  {"U", "L"}},
  {"side",  "LR",  {"left", "right"}},
  {"diag",  "NU",  {"nonunit", "unit"}},
  {"trans", "NTC", {"none", "transpose", "adjoint"}},
};
/* clang-format on */

enum { MOST_PARAMETERS = 20, MOST_ARRAYS = 5, MOST_LINES = 200 };

/* A value in a wrapper: a number, or the address of one, or of an operand of the call. */
typedef struct {
  text_span name;
  int operand; /* or -1 */
  bool is_known, skips_one;
  int64_t number;
} local;

typedef struct {
  text_parser *p;
  text_op *op;
  base_map locals;
  const routine *routine;
  int parameter_count;
  local parameters[MOST_PARAMETERS];
  ir_value **arrays; /* the call's operands, as a routine sees them in memory */
} lowered_call;

static void require(const lowered_call *c, bool holds) {
  if (!holds) text_refuse_op(c->p, c->op->at, text_span_of(c->op->form->name));
}

/* Wrappers */

void text_skip_wrapper(text_parser *p) {
  while (text_peek(p) != '@') text_word(p);
  p->at++;
  text_attr *wrapper = BASE_NEW(p->arena, text_attr, 1);
  wrapper->name = text_name(p);
  if (text_peek(p) != '(') text_expected(p, "'('");
  wrapper->value.at = p->at;
  text_skip_group(p);
  if (text_accept_word(p, "->")) text_skip_value(p, false);
  if (text_accept_word(p, "attributes")) text_read_dictionary(p, &(text_attrs){0});
  if (text_peek(p) != '{' || text_starts((text_span){p->at, p->end}, "{-#")) return;
  wrapper->value.end = p->at; /* the parameters start its value, and the body ends it */
  text_skip_group(p);
  text_define(&p->wrappers, wrapper);
}

static local *define_local(lowered_call *c, int operand) {
  local *value = BASE_NEW(c->p->arena, local, 1);
  *value = (local){text_word(c->p), .operand = operand};
  text_define(&c->locals, value);
  return value;
}

static local *read_local(lowered_call *c) {
  text_expect(c->p, '%');
  local *value = text_find(&c->locals, text_word(c->p));
  require(c, value);
  return value;
}

/* LAPACKE's routines start with the order of the matrices' elements. */
static void read_routine_call(lowered_call *c) {
  enum { BY_COLUMNS = 102 };
  text_parser *p = c->p;
  text_expect(p, '@');
  const char *name = text_unescape(p, text_name(p)).at;
  if (strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0) return;
  const text_span whole = text_span_of(name);
  const bool has_order = text_starts(whole, "enzymexla_lapacke_");
  require(c, has_order || text_starts(whole, "enzymexla_lapack_") ||
                 text_starts(whole, "enzymexla_blas_"));
  const char *type = strchr(name + strlen("enzymexla_"), '_') + 1;
  const routine *found = NULL;
  for (const routine *r = routines; *type && r < routines + BASE_COUNT(routines); r++)
    if (text_is((text_span){type + 1, type + 1 + strcspn(type + 1, "_")},
                strchr("sd", *type) ? r->real : r->complex))
      found = r;
  require(c, found && (!c->routine || c->routine == found)); /* a first call sizes the workspace */
  c->routine = found;
  text_expect(p, '(');
  if (has_order) require(c, read_local(c)->number == BY_COLUMNS && text_accept(p, ','));
  c->parameter_count = 0;
  do c->parameters[c->parameter_count++] = *read_local(c);
  while (c->parameter_count < MOST_PARAMETERS && text_more(p, ')'));
}

/* Only `info` may be stored in an operand. Arithmetic, loads and casts serve to size workspaces. */
static void read_statement(lowered_call *c) {
  text_parser *p = c->p;
  local unnamed = {.operand = -1}, *value = text_accept(p, '%') ? define_local(c, -1) : &unnamed;
  text_accept(p, '=');
  const text_span name = text_word(p);
  if (text_is(name, "llvm.call")) {
    read_routine_call(c);
  } else if (text_is(name, "llvm.mlir.constant") || text_is(name, "arith.constant")) {
    text_accept(p, '(');
    value->is_known = text_is_digit(text_peek(p));
    if (value->is_known) value->number = text_integer(p);
  } else if (text_is(name, "llvm.store")) {
    const local *stored = read_local(c);
    text_expect(p, ',');
    local *to = read_local(c);
    require(c, to->operand < 0 || ir_rank(c->arrays[to->operand]) == 0);
    to->is_known = stored->is_known;
    to->number = stored->number;
  } else if (text_is(name, "llvm.getelementptr")) {
    const local *start = read_local(c);
    require(c, !start->skips_one && text_accept_word(p, "[1]"));
    *value = (local){value->name, start->operand, .skips_one = true};
  } else {
    require(c, text_is(name, "llvm.return") || (value != &unnamed && text_peek(p) != '{'));
  }
  const char *end = memchr(p->at, '\n', (size_t)(p->end - p->at));
  p->at = end ? end : p->end;
}

static void read_wrapper(lowered_call *c) {
  text_parser *p = c->p;
  const text_attr *pretty = text_attr_named(&c->op->attrs, "callee");
  const char *name = text_decode_name(p, pretty ? pretty->value : text_required(p, c->op, "fn"));
  const text_attr *wrapper = text_find(&p->wrappers, text_span_of(name));
  require(c, wrapper);
  p->at = wrapper->value.at;
  int count = 0;
  for (bool more = text_open(p, '(', ')'); more; more = text_more(p, ')'), count++) {
    require(c, count < c->op->in.len && text_accept(p, '%'));
    local *value = define_local(c, count);
    base_scalar number;
    value->is_known = ir_is_discrete(c->arrays[count]) && ir_splat_value(c->arrays[count], &number);
    if (value->is_known) value->number = number.i;
    text_expect(p, ':');
    text_skip_value(p, false);
    if (text_peek(p) == '{') text_skip_group(p);
    text_skip_location(p);
  }
  p->at = wrapper->value.end + 1;
  for (int lines = 0; text_peek(p) != '}'; lines++) {
    require(c, lines < MOST_LINES);
    read_statement(c);
  }
  require(c, c->routine);
}

/* Calls */

/* The items of a list among the op's attributes. Those that it lacks have no start. */
static text_span *items_of(lowered_call *c, const char *name, int count) {
  text_parser *p = c->p;
  text_span *items = BASE_NEW(p->arena, text_span, count);
  const text_attr *list = text_attr_named(&c->op->attrs, name);
  if (!list) return items;
  p->at = list->value.at;
  int i = 0;
  for (bool more = text_open(p, '[', ']'); more; more = text_more(p, ']')) {
    require(c, i < count);
    items[i++] = text_skip_value(p, true);
  }
  return items;
}

/* A routine reads by columns, so it sees the transpose of a matrix that lies by rows. */
static void see_arrays(lowered_call *c) {
  const text_op *op = c->op;
  const text_span *layouts = items_of(c, "operand_layouts", op->in.len);
  c->arrays = BASE_NEW(c->p->arena, ir_value *, op->in.len);
  for (int i = 0; i < op->in.len; i++) {
    ir_value *x = c->arrays[i] = op->in.at[i];
    require(c, ir_rank(x) <= 2 && ir_count(x) != IR_DYNAMIC);
    if (ir_rank(x) == 2 && (!layouts[i].at || text_decode_dims(c->p, layouts[i]).at[0] != 0))
      c->arrays[i] = ir_transposed(&c->op->builder, x);
  }
}

/* The op that the call was lowered from. */
typedef struct {
  int in_count;
  ir_value *in[MOST_ARRAYS];
  const ir_type *types[MOST_ARRAYS];
  int written[MOST_ARRAYS]; /* for each result, the operand of the call that gets it, or -1 */
  BASE_LIST(ir_setting) settings;
} raised_op;

static void add_setting(const lowered_call *c, raised_op *r, const char *name, const char *text) {
  const char *before = ir_setting_text((ir_settings){r->settings.len, r->settings.at}, name);
  require(c, !before || strcmp(before, text) == 0);
  if (!before) BASE_PUSH(c->p->arena, &r->settings, (ir_setting){name, text});
}

static void take_flag(const lowered_call *c, raised_op *r, text_span word, int64_t letter) {
  require(c, letter >= 'A' && letter <= 'Z');
  if (text_is(word, "job")) {
    require(c, strchr("ASN", (int)letter));
    add_setting(c, r, "full", letter == 'A' ? "true" : "false");
    add_setting(c, r, "compute_uv", letter != 'N' ? "true" : "false");
    return;
  }
  int row = 0;
  while (!text_starts(word, flags[row].start)) row++;
  const char *at = strchr(flags[row].letters, (int)letter);
  require(c, at);
  add_setting(c, r, text_unescape(c->p, word).at, flags[row].meanings[at - flags[row].letters]);
}

static void take_array(const lowered_call *c, raised_op *r, text_span word, const local *given) {
  require(c, given->operand >= 0 && given->skips_one == (*word.at == 's'));
  for (const char *at = word.at; at < word.end; at += 2) {
    const int index = at[1] - '0';
    if (*at == 'o') {
      r->written[index] = given->operand;
      r->types[index] = c->arrays[given->operand]->type;
    } else {
      r->in[index] = c->arrays[given->operand];
      r->in_count = (int)base_max(r->in_count, index + 1);
    }
  }
}

/* The op works on whole arrays, so the routine must too. */
static void check_size(const lowered_call *c, const raised_op *r, text_span word, int64_t size) {
  const ir_type *type = *word.at == 'k' ? r->types[1] : r->in[word.at[1] - '0']->type;
  const int axis = *word.at == 'c';
  require(c, axis < type->shape.len && type->shape.at[axis] == size);
}

/* The arrays come first, since the sizes are checked against them. */
static raised_op find_op(const lowered_call *c) {
  raised_op r = {.written = {-1, -1, -1, -1, -1}};
  for (int round = 0; round < 2; round++) {
    const local *given = c->parameters;
    for (const char *at = c->routine->parameters; *at; given++) {
      const text_span word = {at, at + strcspn(at, " ")};
      at = word.end + (*word.end != '\0');
      require(c, given < c->parameters + c->parameter_count);
      const bool is_indexed = text_is_digit(word.end[-1]);
      const bool is_array = is_indexed && strchr("ios", *word.at);
      if (*word.at == '-' || is_array == round) continue;
      require(c, is_array || given->is_known);
      if (is_array)
        take_array(c, &r, word, given);
      else if (is_indexed || *word.at == 'k')
        check_size(c, &r, word, given->number);
      else
        take_flag(c, &r, word, given->number);
    }
  }
  return r;
}

/* An array that the routine spoils is given back as it was. So is the triangle that syrk skips. */
static ir_value *result_for(const lowered_call *c, const raised_op *r, const ir_op *built,
                            int operand) {
  ir_builder *b = &c->op->builder;
  ir_value *old = c->arrays[operand], *new = old;
  for (int i = 0; i < built->out_count; i++)
    if (r->written[i] == operand) new = built->out[i];
  if (ir_rank(old) == 0 && ir_is_discrete(old))
    new = built->out_count > 1 ? ir_convert(b, built->out[built->out_count - 1], ir_dtype(old))
                               : ir_full_like(b, old, 0);
  if (strcmp(c->routine->real, "syrk") == 0 && ir_rank(old) == 2)
    new = SELECT(ir_in_band(b, old, *r->settings.at[0].text == 'L' ? IR_GE : IR_LE), new, old);
  return old == c->op->in.at[operand] ? new : ir_transposed(b, new);
}

void text_build_lowered_call(text_parser *p, text_op *op) {
  lowered_call c = {p, op, .locals.arena = p->arena};
  see_arrays(&c);
  read_wrapper(&c);
  raised_op r = find_op(&c);
  const int count = c.routine->result_count;
  for (int i = 1; i < count; i++) /* `info`, or the permutation that comes with the pivots */
    if (!r.types[i])
      r.types[i] = i == count - 1 ? ir_scalar_type(p->module, BASE_I32) : r.types[i - 1];
  const ir_custom_attrs attrs = {base_arena_format(p->arena, "enzymexla.%s", c.routine->op),
                                 .settings = {r.settings.len, r.settings.at}};
  const ir_op *built =
      ir_build(&op->builder, &(ir_spec){IR_CUSTOM_CALL, r.in_count, count, .in = r.in,
                                        .attrs = &attrs, .types = r.types});
  const text_span *aliases = items_of(&c, "output_operand_aliases", op->types.len);
  for (int i = 0; i < op->types.len; i++) {
    text_op alias = {.form = op->form, .at = op->at};
    require(&c, aliases[i].at);
    text_open_group(p, &alias, aliases[i]);
    const ir_dims result = text_decode_dims(p, text_required(p, &alias, "output_tuple_indices"));
    const int64_t operand = text_decode_integer(p, text_required(p, &alias, "operand_index"));
    require(&c, result.at[0] == i && operand >= 0 && operand < op->in.len);
    text_add_result(p, op, result_for(&c, &r, built, (int)operand));
  }
}
