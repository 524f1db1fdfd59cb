/* rg_einsum.
 *
 * Each axis gets a label: its letter, or for an axis under "..." a number above the letters. This
 * file parses and checks the subscripts, and ir/toolkit/einsum.h builds the sum. */
#include "array/element.h"
#include "array/matrix.h"
#include "array/shape.h"

#include "ir/toolkit/einsum.h"

#include "ir/toolkit/einsum.h"

enum { FIRST_UNNAMED = 128, LABELS = FIRST_UNNAMED + BASE_MAX_RANK, MOST_TERMS = 64 };

typedef struct {
  ir_builder *b;
  const char *text, *next;
  ir_labelled *terms;
  int count;
  ir_dims result;
  int64_t sizes[LABELS];
  int uses[LABELS]; /* by the terms */
} expression;

/* Parsing */

static bool take(expression *e, const char *token) {
  e->next += strspn(e->next, " ");
  if (strncmp(e->next, token, strlen(token)) != 0) return false;
  e->next += strlen(token);
  return true;
}

/* Returns the letters, and sets `dots` to the position of "...", or -1. */
static ir_dims read_letters(expression *e, int *dots) {
  ir_dims labels = {0};
  for (*dots = -1;;) {
    if (*dots < 0 && take(e, "...")) *dots = labels.len;
    e->next += strspn(e->next, " ");
    const int lower = *e->next | ' ';
    if (lower < 'a' || lower > 'z') return labels;
    ir_dims_push(&labels, *e->next++);
  }
}

/* Counted from the right, so that they line up as in broadcasting. */
static void insert_unnamed(ir_dims *labels, int position, int count) {
  for (int k = 0; k < count; k++) ir_dims_insert(labels, position, FIRST_UNNAMED + k);
}

static void read_term(expression *e, ir_labelled *t) {
  int dots;
  t->labels = read_letters(e, &dots);
  const int unnamed = ir_rank(t->value) - t->labels.len;
  if (unnamed < 0 || (unnamed && dots < 0))
    TRACE_THROW("\"%s\" names %d axes of %s", e->text, t->labels.len, trace_value_str(t->value));
  insert_unnamed(&t->labels, dots, unnamed);
  for (int i = 0; i < t->labels.len; i++) e->uses[t->labels.at[i]]++;
}

static void read_result(expression *e) {
  int dots = 0, unnamed = 0;
  while (unnamed < BASE_MAX_RANK && e->uses[FIRST_UNNAMED + unnamed]) unnamed++;
  if (take(e, "->")) {
    e->result = read_letters(e, &dots);
  } else {
    for (int label = 0; label < FIRST_UNNAMED; label++)
      if (e->uses[label] == 1) ir_dims_push(&e->result, label);
  }
  if (*e->next)
    TRACE_THROW("\"%s\" is not subscripts for %d arrays, at \"%s\"", e->text, e->count, e->next);
  if (unnamed && dots < 0) TRACE_THROW("the result of \"%s\" needs \"...\" too", e->text);
  for (int i = 0; i < e->result.len; i++)
    if (!e->uses[e->result.at[i]] || ir_dims_find(&e->result, e->result.at[i]) != i)
      TRACE_THROW("in the result of \"%s\", '%c' repeats, or no array has it", e->text,
                  (int)e->result.at[i]);
  insert_unnamed(&e->result, dots, unnamed);
}

static void find_sizes(expression *e) {
  const ir_value *source[LABELS] = {0};
  for (int label = 0; label < LABELS; label++) e->sizes[label] = 1;
  for (const ir_labelled *t = e->terms; t < e->terms + e->count; t++) {
    for (int axis = 0; axis < t->labels.len; axis++) {
      const int64_t label = t->labels.at[axis], size = ir_dim(t->value, axis);
      const bool repeats = ir_dims_find(&t->labels, label) < axis;
      const ir_value *other = NULL;
      if (repeats && size != ir_dim(t->value, ir_dims_find(&t->labels, label))) other = t->value;
      if (size != 1 && source[label] && size != e->sizes[label]) other = source[label];
      if (other)
        TRACE_THROW("in \"%s\", %s has different sizes in %s and %s", e->text,
                    label < FIRST_UNNAMED ? trace_format("'%c'", (int)label) : "\"...\"",
                    trace_value_str(other), trace_value_str(t->value));
      if (size != 1) e->sizes[label] = size, source[label] = t->value;
    }
  }
}

/* Takes the diagonals where a label repeats, and drops the axes that only broadcast. */
static void simplify(expression *e, ir_labelled *t) {
  for (int axis = t->labels.len - 1; axis >= 0; axis--) {
    const int64_t label = t->labels.at[axis];
    const int first = ir_dims_find(&t->labels, label), last = t->labels.len - 1;
    if (ir_dim(t->value, axis) != e->sizes[label]) {
      t->value = array_pick(e->b, t->value, axis, 0);
    } else if (first < axis) {
      ir_value *square =
          ir_move_axis(e->b, ir_move_axis(e->b, t->value, axis, last), first, last - 1);
      t->value = ir_move_axis(e->b, array_diagonal(e->b, square, 0), last - 1, first);
    } else {
      continue;
    }
    ir_dims_remove(&t->labels, axis);
  }
}

static ir_value *einsum(trace_op_call *c) {
  if (c->count > MOST_TERMS) TRACE_THROW("it takes at most %d arrays", MOST_TERMS);
  const char *text = trace_string(c->params[0], "`subscripts`");
  expression e = {c->b, text, text, TRACE_SCRATCH(ir_labelled, c->count), .count = c->count};
  for (int i = 0; i < e.count; i++) {
    if (i && !take(&e, ",")) TRACE_THROW("\"%s\" is not subscripts for %d arrays", text, e.count);
    e.terms[i].value = c->in[i];
    read_term(&e, &e.terms[i]);
  }
  read_result(&e);

  find_sizes(&e);
  for (int i = 0; i < e.count; i++) simplify(&e, &e.terms[i]);
  return ir_einsum(c->b, e.count, e.terms, &e.result, ir_dtype(c->in[0]));
}

rg_array(rg_einsum)(const char *subscripts, int count, const rg_arg *arrays) {
  static const trace_op op = {einsum, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH};
  return TRACE_MAKE(rg_array, array_of_many, .args = TRACE_ARGS(subscripts),
                    .tags = {count, arrays}, .data = (void *)&op);
}
