/* Applying an op: promoting its operands, and then recording it or running it. */
#include "trace/api/op.h"

#include "trace/api/ragged/ragged.h"
#include "trace/call/cache.h"
#include "trace/call/code.h"
#include "trace/call/order.h"
#include "trace/call/run.h"
#include "trace/object/handle.h"
#include "trace/record/lengths.h"
#include "trace/record/program.h"

#include <string.h>

const char *trace_value_str(const ir_value *value) {
  return trace_type_str(ir_dtype(value), ir_rank(value), ir_shape(value)->at);
}

void trace_yield(trace_op_call *c, ir_value *result) {
  BASE_PUSH(&trace_here.recorder->arena, &c->yielded, result);
}

ir_value *trace_tag_value(trace_op_call *c, const char *name, base_dtype dtype) {
  const rg_arg *tag = trace_tag(c->tags, name);
  if (!tag) return NULL;
  if (tag->kind == RG_KIND_HANDLE) {
    ir_value *value = c->tag_values[tag - c->tags.at];
    trace_require_assignable(dtype, ir_dtype(value));
    return ir_convert(c->b, value, dtype);
  }
  rg_arg scalar = *tag;
  scalar.tag = NULL;
  if (!trace_is_scalar(scalar)) TRACE_THROW("%s must be an array or a number", name);
  if (base_is(trace_scalar_dtype(scalar), BASE_KIND_INEXACT))
    trace_require_assignable(dtype, trace_scalar_dtype(scalar));
  return ir_splat(c->b, ir_scalar_type(c->b->module, dtype), trace_scalar_as(scalar, dtype));
}

/* Promotion */

static base_dtype common_dtype(const trace_application *a) {
  trace_dtype common = {BASE_BOOL, true};
  for (int i = 0; i < a->operand_count; i++)
    if (a->promoted[i])
      common = trace_promote(common, (trace_dtype){a->arrays.at[i]->dtype, a->arrays.at[i]->weak});
  if (a->op->flags & TRACE_INEXACT && !base_is(common.dtype, BASE_KIND_INEXACT)) return BASE_F64;
  return common.dtype;
}

static void require_kind(const trace_op *op, const ir_value *operand) {
  if (!op->kinds || base_is(ir_dtype(operand), op->kinds)) return;
  TRACE_THROW("it does not apply to %s\n  hint: convert the array with rg_astype",
              trace_value_str(operand));
}

/* trace_agreeing, where a size of 1 in the shape stands for any. */
static ir_value *agreeing(ir_builder *b, ir_value *x, ir_dims shape) {
  for (int back = 1; back <= base_min(ir_rank(x), shape.len); back++)
    if (shape.at[shape.len - back] == 1) shape.at[shape.len - back] = ir_dim(x, ir_rank(x) - back);
  return trace_agreeing(b, x, &shape);
}

static void broadcast_operands(trace_op_call *c) {
  ir_dims shape = *ir_shape(c->in[0]);
  for (int i = 1; i < c->count; i++) {
    if (c->in[i]->type == c->in[0]->type) continue;
    c->in[i] = agreeing(c->b, c->in[i], shape);
    if (trace_broadcast_shapes(&shape, ir_shape(c->in[i]))) continue;
    int other = 0;
    for (ir_dims pair = *ir_shape(c->in[i]); trace_broadcast_shapes(&pair, ir_shape(c->in[other]));)
      other++;
    TRACE_THROW("the shapes of %s and %s do not broadcast\n"
                "  hint: from the last axis back, sizes must be equal or 1",
                trace_value_str(c->in[other]), trace_value_str(c->in[i]));
  }
  for (int i = 0; i < c->count; i++) c->in[i] = ir_broadcast(c->b, c->in[i], &shape);
}

/* Recording */

static ir_value *read_operand(const trace_op *op, trace_array *array) {
  ir_value *value = trace_read(array);
  if (!(op->flags & TRACE_ANY_LENGTH)) trace_require_fixed(ir_shape(value));
  return value;
}

static void read_operands(const trace_application *a, trace_op_call *c) {
  const trace_op *op = a->op;
  const base_dtype dtype = op->flags & TRACE_PROMOTE ? common_dtype(a) : BASE_BOOL;
  c->in = TRACE_SCRATCH(ir_value *, c->count + a->tags.count);
  c->tag_values = c->in + c->count;
  for (int i = 0; i < c->count; i++) {
    ir_value *value = read_operand(op, a->arrays.at[i]);
    if (a->promoted[i] && op->flags & TRACE_PROMOTE)
      value =
          a->arrays.at[i]->weak ? trace_convert_weak(value, dtype) : ir_convert(c->b, value, dtype);
    if (a->promoted[i]) require_kind(op, value);
    c->in[i] = value;
  }
  for (int i = 0, next = c->count; i < a->tags.count; i++)
    if (a->tags.at[i].kind == RG_KIND_HANDLE)
      c->tag_values[i] = read_operand(op, a->arrays.at[next++]);
  if (op->flags & TRACE_BROADCAST && c->count > 1) broadcast_operands(c);
}

/* A size from rg_varying_dim may come alone, or in a shape. */
static void require_fixed_parameter(const ir_builder *b, rg_arg given) {
  if (!b->module->symbol_count || (given.kind != RG_KIND_DIMS && given.kind != RG_KIND_INT)) return;
  const ir_dims sizes = given.kind == RG_KIND_DIMS ? trace_dims(given, "the shape")
                                                   : IR_DIMS(given.value.integers[0]);
  trace_require_fixed(&sizes);
}

static trace_arrays record(const trace_application *a) {
  trace_op_call c = {trace_builder(), a->op, a->operand_count, .params = a->params.at,
                     .tags = a->tags};
  read_operands(a, &c);
  for (int i = 0; i < a->params.count && !(a->op->flags & TRACE_ANY_LENGTH); i++)
    require_fixed_parameter(c.b, a->params.at[i]);
  ir_value *last = a->op->build(&c);
  bool weak = a->operand_count > 0 && !(a->op->flags & TRACE_STRONG);
  for (int i = 0; i < a->arrays.count; i++) weak &= a->arrays.at[i]->weak;
  trace_arrays results = trace_arrays_new(c.yielded.len + (last != NULL));
  for (int i = 0; i < results.count; i++) {
    results.at[i] = trace_traced(i < c.yielded.len ? c.yielded.at[i] : last);
    results.at[i]->weak = weak && !results.at[i]->rank;
  }
  return results;
}

/* Eager mode */

typedef struct {
  int64_t *words;
  size_t len;
} key;

static size_t text_words(const char *text) { return text ? strlen(text) / sizeof(int64_t) + 1 : 0; }

static void put_text(key *k, const char *text) {
  if (!text) return;
  k->len += text_words(text);
  k->words[k->len - 1] = 0;
  memcpy(k->words + k->len - text_words(text), text, strlen(text));
}

static void put_list(key *k, int64_t head, int count, const int64_t *items) {
  k->words[k->len++] = head << 8 | count;
  for (int i = 0; i < count; i++) k->words[k->len++] = items[i];
}

static void put_args(key *k, trace_args args) {
  for (int i = 0; i < args.count; i++) {
    const rg_arg *arg = &args.at[i];
    if (arg->kind == RG_KIND_DIMS) {
      const ir_dims dims = trace_dims(*arg, arg->tag ? arg->tag : "the shape");
      put_list(k, arg->kind, dims.len, dims.at);
    } else {
      const bool is_number = arg->kind >= RG_KIND_BOOL && arg->kind <= RG_KIND_COMPLEX;
      put_list(k, arg->kind, is_number ? 3 : 0, arg->value.integers);
    }
    if (arg->kind == RG_KIND_STRING) put_text(k, trace_string(*arg, "the text"));
    put_text(k, arg->tag);
  }
}

static size_t most_words(trace_args args) {
  size_t words = 0;
  for (int i = 0; i < args.count; i++)
    words += 1 + BASE_MAX_RANK + text_words(args.at[i].tag) +
             text_words(args.at[i].kind == RG_KIND_STRING ? args.at[i].value.pointer : NULL);
  return words;
}

static key key_of(const trace_application *a) {
  enum { ORDER_FOLLOWS = 1 << 16 }; /* unlike any type, or kind of argument */
  key k = {TRACE_SCRATCH(int64_t, 2 + (size_t)a->arrays.count * 2 * (1 + BASE_MAX_RANK) +
                                      most_words(a->params) + most_words(a->tags)),
           2};
  k.words[0] = (int64_t)(intptr_t)a->op;
  k.words[1] = (int64_t)a->operand_count << 32 | a->params.count << 8 | trace_backend();
  for (int i = 0; i < a->arrays.count; i++) {
    const trace_array *array = a->arrays.at[i];
    const bool promoted = i < a->operand_count && a->promoted[i];
    put_list(&k, array->dtype << 2 | array->weak << 1 | promoted, array->rank, array->shape);
    if (array->layout.dense) continue;
    const ir_dims order = trace_order_of(array);
    if (order.len) put_list(&k, ORDER_FOLLOWS, order.len, order.at);
  }
  put_args(&k, a->params);
  put_args(&k, a->tags);
  return k;
}

static trace_program *build_program(trace_application a) {
  const trace_arrays arrays = a.arrays;
  trace_begin()->program->is_one_op = true;
  a.arrays = trace_arrays_new(arrays.count);
  for (int i = 0; i < arrays.count; i++) a.arrays.at[i] = trace_add_whole(arrays.at[i], false);
  trace_program *program = trace_end(record(&a));
  trace_adopt_orders(program, arrays);
  trace_interpret_if_small(program->code);
  trace_borrow_blocks(program->code);
  trace_compile(program->code);
  return program;
}

trace_arrays trace_apply_now(const trace_application *a) {
  for (int i = 0; i < a->arrays.count; i++)
    if (a->arrays.at[i]->partition) return trace_apply_to_ragged(a);
  if (trace_here.recorder) return record(a);
  const key k = key_of(a);
  trace_program *program = trace_cache_find(k.words, k.len * sizeof *k.words);
  if (!program) {
    program = build_program(*a);
    trace_cache_store(k.words, k.len * sizeof *k.words, program);
  }
  return trace_run(program, program->code, a->arrays, NULL);
}

/* From arguments to arrays */

static void add_tag_arrays(trace_application *a) {
  for (int i = 0; i < a->tags.count; i++) {
    rg_arg tag = a->tags.at[i];
    tag.tag = NULL;
    if (tag.kind == RG_KIND_HANDLE) a->arrays.at[a->arrays.count++] = trace_any_array_arg(tag);
  }
}

trace_arrays trace_apply_to(const trace_op *op, trace_arrays operands, trace_args params,
                            trace_args tags) {
  bool *promoted = TRACE_SCRATCH(bool, operands.count);
  trace_application a = {
      op, trace_arrays_new(operands.count + tags.count), operands.count, promoted, params, tags};
  for (int i = 0; i < operands.count; i++) {
    a.arrays.at[i] = operands.at[i];
    promoted[i] = i >= 32 || !(op->apart >> i & 1);
  }
  a.arrays.count = operands.count;
  add_tag_arrays(&a);
  return trace_apply_now(&a);
}

/* A C scalar is converted on the host, where an integer that does not fit is found at once. Until
 * the common type is known, it is a passing array of its own type. */
static void settle_scalars(trace_application *a, trace_args args, const int *firsts) {
  const bool promotes = a->op->flags & TRACE_PROMOTE;
  const base_dtype common = promotes ? common_dtype(a) : BASE_BOOL;
  for (int i = 0; i < args.count; i++) {
    if (!trace_is_scalar(args.at[i])) continue;
    trace_array **scalar = &a->arrays.at[firsts[i]];
    const base_dtype dtype = promotes && a->promoted[firsts[i]] ? common : (*scalar)->dtype;
    if (trace_here.recorder) {
      *scalar = trace_scalar_array(args.at[i], dtype);
    } else if (dtype != (*scalar)->dtype) {
      *scalar = trace_passing_scalar(args.at[i], dtype);
    }
  }
}

enum { MOST_OPERAND_ARGS = 32 };

static trace_arrays apply_call(const trace_call *c) {
  const trace_op *op = c->data;
  trace_check_tags(c->tags, op->tags);
  const trace_args args = {op->operands, c->args.at};
  int firsts[MOST_OPERAND_ARGS + 1] = {0};
  const trace_list *lists[MOST_OPERAND_ARGS];
  bool has_scalars = false;
  for (int i = 0; i < args.count; i++) {
    lists[i] = op->flags & TRACE_LISTS ? trace_as_list(args.at[i]) : NULL;
    firsts[i + 1] = firsts[i] + (lists[i] ? lists[i]->items.count : 1);
  }
  const int count = firsts[args.count];
  bool *promoted = TRACE_SCRATCH(bool, count);
  trace_application a = {op,
                         trace_arrays_new(count + c->tags.count),
                         count,
                         promoted,
                         {c->args.count - args.count, args.at + args.count},
                         c->tags};
  a.arrays.count = count;
  for (int i = 0; i < args.count; i++) {
    const bool is_scalar = trace_is_scalar(args.at[i]);
    has_scalars |= is_scalar;
    for (int k = firsts[i]; k < firsts[i + 1]; k++) {
      promoted[k] = !(op->apart >> i & 1);
      a.arrays.at[k] = lists[i] ? lists[i]->items.at[k - firsts[i]]
                       : is_scalar
                           ? trace_passing_scalar(args.at[i], trace_scalar_dtype(args.at[i]))
                           : trace_any_array_arg(args.at[i]);
      trace_require_in_reach(a.arrays.at[k]);
    }
  }
  if (has_scalars) settle_scalars(&a, args, firsts);
  add_tag_arrays(&a);
  return trace_apply_now(&a);
}

static void *make_array(const trace_call *c) { return apply_call(c).at[0]; }

static void *make_list(const trace_call *c) { return trace_list_new(apply_call(c)); }

rg_array trace_apply(const trace_op *op, const char *name, trace_args args, trace_args tags) {
  return (rg_array){trace_make(make_array, &(trace_call){name, args, tags, (void *)op})};
}

rg_list trace_apply_list(const trace_op *op, const char *name, trace_args args, trace_args tags) {
  return (rg_list){trace_make(make_list, &(trace_call){name, args, tags, (void *)op})};
}
