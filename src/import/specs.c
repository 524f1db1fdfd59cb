#include "import/specs.h"

#include "base/integer.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_BRACKETS = 32, LONGEST_NAME = 256 };

_Noreturn void import_refuse_spec(const import_spec *spec, const char *format, ...) {
  char cause[1024];
  va_list args;
  va_start(args, format);
  vsnprintf(cause, sizeof cause, format, args);
  va_end(args);
  base_throw(BASE_INVALID, BASE_NOWHERE, "in the argument '%s': %s", spec->text, cause);
}

static _Noreturn void refuse_form(const import_spec *spec, const char *at) {
  import_refuse_spec(spec,
                     "%s%s\n  hint: write n=100, or 'u: inout f64[n, 3]', with the role in, out or "
                     "inout",
                     *at ? "cannot read from " : "it ends too soon", at);
}

static const char *after_spaces(const char *at) { return at + strspn(at, " \t\r\n"); }

static size_t name_length(const char *name) {
  const char *at = name;
  for (;;) {
    if (isalnum((unsigned char)*at) ||
        (*at && strchr("_.%/$", *at) && (*at != '/' || *name == '/')))
      at++;
    else if ((at[0] == '-' && at[1] == '>') || (at[0] == ':' && at[1] == ':'))
      at += 2;
    else
      return at - name;
  }
}

static bool take_word(const char **at, const char *word) {
  if (name_length(*at) != strlen(word) || strncmp(*at, word, strlen(word)) != 0) return false;
  *at = after_spaces(*at + strlen(word));
  return true;
}

static import_spec read_spec(base_arena *arena, const char *text) {
  const char *at = after_spaces(text);
  const size_t length = name_length(at);
  import_spec spec = {text, base_arena_format(arena, "%.*s", (int)length, at),
                      .dtype = BASE_DTYPE_COUNT};
  if (!length || length >= LONGEST_NAME) refuse_form(&spec, at);
  at = after_spaces(at + length);
  if (*at == '=') {
    at = after_spaces(at + 1);
    int count = (int)strlen(at);
    while (count && isspace((unsigned char)at[count - 1])) count--;
    spec.value = base_arena_format(arena, "%.*s", count, at);
    return spec;
  }
  if (*at != ':') refuse_form(&spec, at);
  at = after_spaces(at + 1);
  spec.role = take_word(&at, "in")      ? IMPORT_IN
              : take_word(&at, "out")   ? IMPORT_OUT
              : take_word(&at, "inout") ? IMPORT_INOUT
                                        : 0;
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++)
    if (spec.dtype == BASE_DTYPE_COUNT && take_word(&at, base_dtypes[dtype].name))
      spec.dtype = dtype;
  take_word(&at, "struct");
  if (*at == '[')
    spec.sizes = at + 1;
  else if (*at)
    refuse_form(&spec, at);
  return spec;
}

/* The next letter of a name, with every way to name a member as a dot. */
static int next_letter(const char **at, bool any_case) {
  const int letter = (unsigned char)*(*at)++;
  if (letter == '-') (*at)++;
  return letter == '-' || letter == '%' ? '.' : any_case ? tolower(letter) : letter;
}

bool import_is_same_name(const import_specs *specs, const char *a, const char *b) {
  while (*a && *b)
    if (next_letter(&a, specs->any_case) != next_letter(&b, specs->any_case)) return false;
  return !*a && !*b;
}

static import_spec *look_up(const import_specs *specs, const char *name) {
  for (int i = 0; i < specs->all.len; i++)
    if (import_is_same_name(specs, specs->all.at[i].name, name)) return &specs->all.at[i];
  return NULL;
}

io_words import_split_specs(base_arena *arena, const char *text) {
  io_words specs = {0};
  for (const char *at = text; *(at += strspn(at, "; \t\r\n"));) {
    const char *start = at;
    for (int depth = 0; *at && (depth > 0 || !strchr(";\n", *at)); at++)
      depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    BASE_PUSH(arena, &specs, base_arena_format(arena, "%.*s", (int)(at - start), start));
  }
  return specs;
}

import_specs import_read_specs(base_arena *arena, io_words texts, bool any_case) {
  import_specs specs = {.any_case = any_case};
  for (int i = 0; i < texts.len; i++) {
    const import_spec spec = read_spec(arena, texts.at[i]);
    if (look_up(&specs, spec.name))
      import_refuse_spec(&spec, "%s is described twice\n  hint: keep one of the two", spec.name);
    BASE_PUSH(arena, &specs.all, spec);
  }
  return specs;
}

import_spec *import_find_spec(const import_specs *specs, const char *name) {
  import_spec *spec = look_up(specs, name);
  if (spec) spec->is_used = true;
  return spec;
}

bool import_take_word(const import_specs *specs, const char *name, const char *word) {
  const import_spec *spec = look_up(specs, name);
  return spec && spec->value && strcmp(spec->value, word) == 0 && import_find_spec(specs, name);
}

/* Sizes */

typedef struct {
  const import_specs *specs;
  const import_spec *spec;
  const char *at;
  int depth;
} reader;

static bool take(reader *r, char sign) {
  r->at = after_spaces(r->at);
  return *r->at == sign && r->at++;
}

static import_amount named_value(reader *r, int length) {
  char name[2 * LONGEST_NAME];
  import_spec *found = NULL;
  for (int prefix = (int)strlen(r->spec->name); prefix >= 0 && !(found && found->value); prefix--) {
    if (prefix && !strchr(".>%", r->spec->name[prefix - 1])) continue;
    snprintf(name, sizeof name, "%.*s%.*s", prefix, r->spec->name, length, r->at);
    found = look_up(r->specs, name);
  }
  if (!found || !found->value)
    import_refuse_spec(r->spec, "%s has no value\n  hint: fix it, as in %s=100", name, name);
  found->is_used = true;
  r->at += length;
  return import_spec_value(r->specs, found);
}

static void refuse_if(const reader *r, bool is_wrong) {
  if (is_wrong)
    import_refuse_spec(r->spec,
                       "the arithmetic overflows, or divides by 0\n  hint: check the sizes");
}

/* What varies is taken to be a size, and so is 0 at least. One that turns out to be more than its
 * `most` fails the call (ports.c). */
static import_amount combined(const reader *r, ir_opcode code, import_amount x, import_amount y) {
  import_translator *t = r->specs->t;
  import_amount result = {.most = x.most};
  if (code == IR_ADD) refuse_if(r, __builtin_add_overflow(x.most, y.most, &result.most));
  if (code == IR_MULTIPLY) refuse_if(r, __builtin_mul_overflow(x.most, y.most, &result.most));
  if (code == IR_SUBTRACT && !y.real)
    refuse_if(r, __builtin_sub_overflow(x.most, y.most, &result.most));
  if (code == IR_DIVIDE && !y.real) {
    refuse_if(r, y.most == 0);
    result.most /= y.most;
  }
  refuse_if(r, result.most == INT64_MIN);
  if (x.real || y.real)
    result.real = import_binary(t, code, x.real ? x.real : import_i64(t, x.most),
                                y.real ? y.real : import_i64(t, y.most));
  return result;
}

static import_amount sum(reader *r);

static import_amount factor(reader *r) {
  if (++r->depth > DEEPEST_BRACKETS) refuse_form(r->spec, r->at);
  const import_translator *t = r->specs->t;
  import_amount value = {0};
  if (take(r, '-')) {
    value = combined(r, IR_SUBTRACT, value, factor(r));
  } else if (take(r, '(')) {
    value = sum(r);
    if (!take(r, ')')) refuse_form(r->spec, r->at);
  } else if (t && r->at[0] == '?' && r->at[1] >= '0' && r->at[1] < '0' + t->bounds.len) {
    value = (import_amount){t->bounds.at[r->at[1] - '0'], t->sizes[r->at[1] - '0']};
    r->at += 2;
  } else if (isdigit((unsigned char)*r->at)) {
    char *end;
    errno = 0;
    value.most = strtoll(r->at, &end, 10);
    if (errno) refuse_form(r->spec, r->at);
    r->at = end;
  } else {
    if (!name_length(r->at)) refuse_form(r->spec, r->at);
    value = named_value(r, (int)base_min((int64_t)name_length(r->at), LONGEST_NAME - 1));
  }
  r->depth--;
  return value;
}

static import_amount product(reader *r) {
  import_amount value = factor(r);
  for (bool divides; (divides = take(r, '/')) || take(r, '*');)
    value = combined(r, divides ? IR_DIVIDE : IR_MULTIPLY, value, factor(r));
  return value;
}

static import_amount sum(reader *r) {
  import_amount value = product(r);
  for (bool subtracts; (subtracts = take(r, '-')) || take(r, '+');)
    value = combined(r, subtracts ? IR_SUBTRACT : IR_ADD, value, product(r));
  return value;
}

import_amount import_spec_value(const import_specs *specs, import_spec *spec) {
  if (spec->is_being_read)
    import_refuse_spec(spec, "its value depends on itself\n  hint: give it a number");
  reader r = {.specs = specs, spec, spec->value};
  spec->is_being_read = true;
  const import_amount value = sum(&r);
  spec->is_being_read = false;
  if (*after_spaces(r.at)) refuse_form(spec, r.at);
  return value;
}

ir_dims import_spec_sizes(const import_specs *specs, const import_spec *spec, ir_value **reals) {
  ir_dims sizes = {0};
  if (!spec || !spec->sizes) return sizes;
  reader r = {.specs = specs, spec, spec->sizes};
  if (!take(&r, ']')) {
    do {
      const import_amount size = sum(&r);
      ir_dims_push(&sizes, size.most);
      if (reals) reals[sizes.len - 1] = size.real;
      if (size.most < 0) import_refuse_spec(spec, "a size is negative\n  hint: check the sizes");
    } while (take(&r, ','));
    if (!take(&r, ']')) refuse_form(spec, r.at);
  }
  if (*after_spaces(r.at)) refuse_form(spec, r.at);
  return sizes;
}
