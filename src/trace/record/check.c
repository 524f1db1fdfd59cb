/* Checks that a program makes when it runs.
 *
 * The trace has one hidden variable, the fault word. It is 0 until a check fails, and then holds
 * the number of that check's site, and above it a detail such as the index. It flows through
 * branches, loops and transforms like any variable, so checks need nothing of a back end. A check
 * is left out where the range of an integer is known, as that of a loop's counter is. */
#include "trace/record/program.h"

#include "ir/fault.h"
#include "ir/size.h"
#include "transform/emit.h"

#include <stdio.h>
#include <string.h>

/* The word has room for 16 million sites, and a signed detail of 40 bits. */
enum { SITE_BITS = 24 };
#define LARGEST_DETAIL ((INT64_C(1) << (63 - SITE_BITS)) - 1)

static ir_value *integer_like(ir_builder *b, const ir_value *like, int64_t n) {
  return ir_splat(b, like->type, (base_scalar){.i = n});
}

/* The fault word */

static bool is_site(const void *item, const void *key) {
  const trace_site *a = &trace_here.recorder->program->sites.at[(intptr_t)item - 1], *b = key;
  return a->loc.file == b->loc.file && a->loc.line == b->loc.line && a->size == b->size &&
         strcmp(a->message, b->message) == 0;
}

/* From 1. Both passes over a loop's body get the same numbers. */
static int64_t site_number(trace_site site) {
  trace_recorder *r = trace_here.recorder;
  const uint64_t hash = base_hash_bytes(site.loc.line, site.message, strlen(site.message));
  intptr_t number = (intptr_t)base_map_find(&r->sites, hash, is_site, &site);
  if (number) return number;
  if (r->program->sites.len + 1 == 1 << SITE_BITS) TRACE_THROW("the program has too many checks");
  base_arena *arena = &r->program->code->module->arena;
  site.message = base_arena_format(arena, "%s", site.message);
  BASE_PUSH(arena, &r->program->sites, site);
  number = r->program->sites.len;
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  base_map_put(&r->sites, hash, is_site, &site, (void *)number);
  return number;
}

static trace_variable *fault_word(void) {
  trace_recorder *r = trace_here.recorder;
  if (r->fault) return r->fault;
  ir_builder first = r->top->builder;
  first.before = first.block->first;
  r->fault = trace_top_variable_new(ir_scalar(&first, BASE_U64, 0));
  r->fault->takes_max = true;
  return r->fault;
}

static bool makes_checks(void) {
  return !trace_here.recorder->trial && !trace_here.recorder->is_trusted;
}

static ir_value *words_like(ir_builder *b, ir_value *wrong, int64_t n) {
  return ir_splat(b, ir_with_dtype(b->module, wrong->type, BASE_U64), (base_scalar){.i = n});
}

/* `earlier`, or if that is 0, the largest of the words that are wrong. */
static ir_value *first_fault(ir_builder *b, ir_value *earlier, ir_value *wrong, ir_value *word) {
  if (wrong) word = ir_select(b, wrong, word, integer_like(b, word, 0));
  const ir_dims axes = ir_dims_range(0, ir_rank(word));
  if (axes.len) word = ir_reduce(b, IR_MAXIMUM, word, &axes);
  return ir_select(b, ir_compare(b, IR_EQ, earlier, integer_like(b, earlier, 0)), word, earlier);
}

static void check(ir_value *wrong, ir_value *detail, const char *message, int64_t size) {
  if (!ir_count(wrong) || !makes_checks()) return;
  ir_builder *b = trace_builder();
  const trace_site site = {trace_here.loc, trace_format("%s: %s", trace_here.name, message),
                           detail != NULL, size};
  ir_value *word = words_like(b, wrong, site_number(site));
  if (detail) {
    detail = ir_clamp(b, integer_like(b, detail, -LARGEST_DETAIL), detail,
                      integer_like(b, detail, LARGEST_DETAIL));
    detail = ir_binary(b, IR_SHIFT_LEFT, detail, integer_like(b, detail, SITE_BITS));
    word = ir_binary(b, IR_OR, word, ir_bitcast(b, detail, BASE_U64));
  }
  trace_set(fault_word(), first_fault(b, trace_get(fault_word()), wrong, word));
}

void trace_check(ir_value *wrong, ir_value *detail, const char *format, ...) {
  char message[1024];
  va_list args;
  va_start(args, format);
  vsnprintf(message, sizeof message, format, args);
  va_end(args);
  check(wrong, detail, message, 0);
}

/* The checks of derivatives. As ops they would stop a device, so a word is carried past them. */

static bool holds_check(const ir_op *op) {
  for (int r = op->code == IR_WHILE; ir_is_control(op) && r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r])
      if (holds_check(inner)) return true;
  return ir_is_later_fault(op);
}

/* Returns the word after the ops, or NULL if it is NULL before them and they hold no check. */
static ir_value *carry_word(ir_module *module, ir_op *first, ir_value *word) {
  for (ir_op *op = first, *next; op; op = next) {
    next = op->next;
    if (!holds_check(op)) continue;
    ir_builder b = ir_builder_before(module, op);
    if (!word) word = ir_scalar(&b, BASE_U64, 0);
    if (op->code == IR_WHILE) {
      const int at = ad_carry(&b, op, ir_values_of(1, &word));
      ir_block *body = op->regions[1];
      body->results.at[at] = carry_word(module, body->first, body->args.at[at]);
      word = op->out[at];
    } else if (ir_is_branch(op)) {
      for (int r = 0; r < op->region_count; r++)
        ir_block_add_result(module, op->regions[r],
                            carry_word(module, op->regions[r]->first, word));
      word = *ad_add_results(&b, op, ir_values_of(1, &word));
    } else {
      const trace_site site = {op->loc, .message = ir_fault_of(&module->arena, op).message};
      if (makes_checks())
        word = first_fault(&b, word, op->in[0], words_like(&b, op->in[0], site_number(site)));
      ir_op_unlink(op);
    }
  }
  return word;
}

void trace_adopt_checks(const ir_op *after) {
  ir_builder *b = trace_builder();
  ir_value *word = carry_word(b->module, after ? after->next : b->block->first, NULL);
  if (word && makes_checks())
    trace_set(fault_word(), first_fault(b, trace_get(fault_word()), NULL, word));
}

#define OF_SIZE "an axis of size %" PRId64
#define OF_UNKNOWN_SIZE "its axis"

/* What a size stands for in this call of a padded program, or -1 if that depends on the data. */
static int64_t size_in_call(const transform_given_sizes *given, trace_arrays operands,
                            int64_t size) {
  const ir_size_parts parts = ir_size_parts_of(size);
  int64_t product = parts.factor;
  for (int i = 0; i < parts.count; i++) {
    const int index = parts.numbers[i] / 2;
    if (parts.numbers[i] % 2) return -1;
    const transform_length_rule *rule = &given->rules.at[index];
    if (index < given->named_count)
      product *=
          *(const int64_t *)trace_dense(operands.at[operands.count - given->named_count + index]);
    else if (rule->step)
      product *= transform_rule_capacity(rule, size_in_call(given, operands, rule->whole) +
                                                   size_in_call(given, operands, rule->added));
    else
      return -1;
  }
  return product;
}

_Noreturn void trace_throw_fault(const trace_program *program, trace_arrays operands,
                                 uint64_t word) {
  const trace_site *site = &program->sites.at[(word & ((1 << SITE_BITS) - 1)) - 1];
  const base_loc loc = program->is_one_op ? trace_here.loc : site->loc;
  const char *message = site->message;
  const int64_t size =
      site->size && program->given ? size_in_call(program->given, operands, site->size) : -1;
  const char *axis = size < 0 ? NULL : strstr(message, OF_UNKNOWN_SIZE);
  if (axis) message = trace_format("%.*s" OF_SIZE, (int)(axis - message), message, size);
  if (program->is_one_op || !loc.file) message = strchr(message, ' ') + 1;
  const char *gap = site->has_detail ? strstr(message, "{}") : NULL;
  if (!gap) base_throw(BASE_INVALID, loc, "%s", message);
  const int64_t detail = (int64_t)word >> SITE_BITS;
  const bool is_clamped = detail == LARGEST_DETAIL || detail == -LARGEST_DETAIL;
  base_throw(BASE_INVALID, loc, "%.*s%" PRId64 "%s%s", (int)(gap - message), message, detail,
             is_clamped ? " or beyond" : "", gap + 2);
}

/* Indices */

static const char *out_of_range(const char *index, int64_t size, int64_t length) {
  const char *what = length == 1 ? trace_format("index %s", index)
                                 : trace_format("a slice of %" PRId64 " from %s", length, index);
  if (ir_is_symbolic(size))
    return trace_format("%s is out of range for %s\n  hint: rg_take_or gives a fill value", what,
                        trace_here.recorder->maps_rows ? "its row" : OF_UNKNOWN_SIZE);
  return trace_format("%s is out of range for " OF_SIZE, what, size);
}

int64_t trace_checked_integer(int64_t index, int64_t size, int64_t length, bool checked) {
  const int64_t start = index < 0 ? index + size : index;
  if (start >= 0 && start <= size - length) return start;
  if (checked || size < length)
    TRACE_THROW("%s", out_of_range(trace_format("%" PRId64, index), size, length));
  return start < 0 ? 0 : size - length;
}

ir_value *trace_checked_index(ir_value *index, int64_t size, int64_t length, bool checked) {
  if (!base_is(ir_dtype(index), BASE_KIND_INTEGER))
    TRACE_THROW(
        "an index must be an integer, and this one is %s\n  hint: convert it with rg_astype",
        trace_type_str(ir_dtype(index), ir_rank(index), ir_shape(index)->at));
  ir_builder *b = trace_builder();
  checked &= !trace_here.recorder->unchecked;
  int64_t least = INT64_MIN, greatest = INT64_MAX;
  const bool is_known = trace_known_range(index, &least, &greatest);
  if (is_known && ir_defined_by(index, IR_CONSTANT)) {
    trace_checked_integer(least, size, length, checked);
    trace_checked_integer(greatest, size, length, checked);
  }
  if (size < length && ir_count(index)) {
    /* Nothing can be clamped to. But a body may never run, as a loop over an empty array does. */
    const trace_recorder *recorder = trace_here.recorder;
    if (recorder->region == recorder->top)
      TRACE_THROW("an axis of size %" PRId64 " has no room for %s", size,
                  length == 1 ? "any index" : trace_format("a slice of %" PRId64, length));
    checked = !recorder->trial;
  }
  const bool may_be_negative = least < 0 && base_is(ir_dtype(index), BASE_KIND_SIGNED);
  if (ir_dtype(index) == BASE_U64)
    index = ir_binary(b, IR_MINIMUM, index, integer_like(b, index, INT64_MAX));
  index = ir_convert(b, index, BASE_I64);
  if (least >= 0 && greatest <= size - length && !ir_is_symbolic(size)) return index;

  ir_value *sizes = ir_broadcast(b, ir_length(b, size), ir_shape(index));
  ir_value *zero = integer_like(b, index, 0), *start = index;
  if (may_be_negative)
    start = ir_select(b, ir_compare(b, IR_LT, index, zero), ir_add(b, index, sizes), index);
  ir_value *last = ir_subtract(b, sizes, integer_like(b, index, length));
  ir_value *below = ir_compare(b, IR_LT, start, zero), *above = ir_compare(b, IR_GT, start, last);
  if (checked)
    check(ir_binary(b, IR_OR, below, above), index, out_of_range("{}", size, length),
          ir_is_symbolic(size) ? size : 0);
  return ir_binary(b, IR_MAXIMUM, ir_binary(b, IR_MINIMUM, start, last), zero);
}

ir_value *trace_convert_weak(ir_value *value, base_dtype dtype) {
  ir_builder *b = trace_builder();
  ir_value *converted = ir_convert(b, value, dtype);
  if (converted == value || !base_is(ir_dtype(value), BASE_KIND_INTEGER) ||
      base_is(dtype, BASE_KIND_INEXACT))
    return converted;
  if (ir_within(trace_range_of(value), ir_type_range(dtype))) return converted;
  int64_t least, greatest;
  trace_integer_limits(dtype, &least, &greatest);
  ir_value *wide = ir_convert(b, value, BASE_I64);
  if (ir_dtype(value) == BASE_U64) least = 0;
  ir_value *below = ir_compare(b, IR_LT, wide, integer_like(b, wide, least));
  ir_value *above = ir_compare(b, IR_GT, wide, integer_like(b, wide, greatest));
  trace_check(ir_binary(b, IR_OR, below, above), wide,
              "{} does not fit in %s\n  hint: convert the array with rg_astype",
              base_dtypes[dtype].name);
  return converted;
}
