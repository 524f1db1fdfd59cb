/* Legalisation: sums of symbolic sizes, and the ops whose results have them.
 *
 * A symbolic size (ir/ir.h) is a product. A sum such as n - 1 needs a symbol of its own, which the
 * caller provides. Equal sums must get the same one however they are written, so each is first
 * brought to a normal form, with its common factor taken out:
 *
 *   n - 1         a new symbol s
 *   4 n - 4       4 s
 *   s + 1         n again
 *
 * No op takes one symbol to another, so a join or a pad along such an axis becomes gathers. */
#include "lower/legalize/site.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"

#include <stdlib.h>
#include <string.h>

static _Noreturn void refuse(const lower_site *site) {
  ir_refuse_symbol(site->op->loc, lower_name_of(site->op));
}

/* Sums */

static void add_product(const lower_site *site, lower_sum *sum, int64_t symbols, int64_t factor) {
  int i = sum->symbols[0] && sum->symbols[0] != symbols;
  if (!sum->symbols[0] && sum->symbols[1] == symbols) i = 1;
  if (sum->symbols[i] && sum->symbols[i] != symbols) refuse(site);
  sum->symbols[i] = (sum->factors[i] += factor) ? symbols : 0;
}

void lower_add_size(const lower_site *site, lower_sum *sum, int64_t size, int64_t times) {
  const int64_t factor = ir_size_parts_of(size).factor;
  if (factor < -INT32_MAX || factor > INT32_MAX) refuse(site);
  if (!ir_is_symbolic(size)) {
    sum->number += times * size;
    return;
  }
  const int64_t symbols = ir_size_quotient(size, factor);
  const lower_legalizer *l = site->legalizer;
  for (const lower_sum *known = l->sums.at; known < l->sums.at + l->sums.len; known++) {
    if (known->size != symbols) continue;
    for (int i = 0; i < 2 && known->symbols[i]; i++)
      add_product(site, sum, known->symbols[i], times * factor * known->factors[i]);
    sum->number += times * factor * known->number;
    return;
  }
  add_product(site, sum, symbols, times * factor);
}

/* The sum is in normal form, and is no product. */
static int64_t symbol_for(const lower_site *site, lower_sum sum) {
  lower_legalizer *l = site->legalizer;
  ir_builder *b = site->b;
  if (!l->new_sizes) refuse(site);
  int64_t whole = ir_size_product(sum.symbols[0], sum.factors[0]),
          added = ir_size_product(sum.symbols[1], sum.factors[1]);
  if (sum.number < 0)
    lower_require_when_run(b, IS(ADD(ir_length(b, whole), added), GE, -sum.number),
                           "a size is negative");
  for (const lower_sum *known = l->sums.at; known < l->sums.at + l->sums.len; known++)
    if (memcmp(known, &sum, offsetof(lower_sum, size)) == 0) return known->size;
  if (sum.number > 0 && added) {
    lower_sum terms = sum;
    terms.number = 0;
    whole = symbol_for(site, terms);
  }
  sum.size = l->new_sizes->symbol_for(
      l->new_sizes->context, whole, sum.number > 0 ? sum.number : added, base_max(-sum.number, 0));
  if (!sum.size) refuse(site);
  ir_adopt_symbols(l->module, &IR_DIMS(sum.size));
  BASE_PUSH(l->arena, &l->sums, sum);
  return sum.size;
}

int64_t lower_size_of_sum(const lower_site *site, lower_sum sum) {
  if (sum.factors[0] < 0 || sum.factors[1] < 0) refuse(site);
  const int first = sum.symbols[1] > sum.symbols[0];
  if (!sum.symbols[first]) return sum.number;
  if (!sum.symbols[!first] && !sum.number)
    return ir_size_product(sum.symbols[first], sum.factors[first]);
  const int64_t common = base_gcd(base_gcd(sum.factors[0], sum.factors[1]), llabs(sum.number));
  const lower_sum normal = {{sum.symbols[first], sum.symbols[!first]},
                            {sum.factors[first] / common, sum.factors[!first] / common},
                            .number = sum.number / common};
  return ir_size_product(symbol_for(site, normal), common);
}

int64_t lower_sum_of_sizes(const lower_site *site, int64_t first, int64_t second) {
  lower_sum sum = {0};
  lower_add_size(site, &sum, first, 1);
  lower_add_size(site, &sum, second, 1);
  return lower_size_of_sum(site, sum);
}

/* Ops */

static ir_value *join(const lower_site *site, ir_value *x, ir_value *y, int axis) {
  ir_builder *b = site->b;
  const int64_t first = ir_dim(x, axis), second = ir_dim(y, axis);
  if (!first || !second) return first ? x : y;
  if (!ir_is_symbolic(base_max(first, second)))
    return ir_concatenate(b, 2, (ir_value *[]){x, y}, axis);
  return ir_join_at(b, x, y, ir_counting(b, lower_sum_of_sizes(site, first, second)), axis);
}

ir_value *lower_pad(const lower_site *site, ir_pad_attrs pad) {
  ir_builder *b = site->b;
  ir_value *x = site->in[0], *fill = site->in[1];
  for (int k = 0; k < base_min(ir_rank(x), pad.low.len) && !ir_rank(fill); k++) {
    if (!ir_is_symbolic(ir_dim(x, k)) || pad.low.at[k] < 0 || pad.high.at[k] < 0 ||
        pad.interior.at[k])
      continue;
    ir_dims before = *ir_shape(x), after = before;
    before.at[k] = pad.low.at[k], after.at[k] = pad.high.at[k];
    x = join(site, ir_broadcast(b, fill, &before), x, k);
    x = join(site, x, ir_broadcast(b, fill, &after), k);
    pad.low.at[k] = pad.high.at[k] = 0;
  }
  return ir_pad(b, x, fill, &pad);
}

/* JAX writes to x[1:] by a scatter of one window. A symbolic window must be its whole axis, so it
 * is cut out, written, and put back. */
static bool scatter_window(const lower_site *site) {
  ir_builder *b = site->b;
  const ir_gather_attrs *attrs = site->op->gather;
  ir_value **in = site->in, *x = in[0];
  if (site->op->in_count != 3 || ir_count(in[1]) != 1 || attrs->index_map.len != 1 ||
      attrs->window_axes.len != ir_rank(x) || ir_rank(in[2]) != ir_rank(x))
    return false;
  const int axis = (int)attrs->index_map.at[0];
  const int64_t size = ir_dim(x, axis), window = ir_dim(in[2], axis);
  if (!ir_is_symbolic(window) || window == size) return false;
  ir_value *start = ir_convert(b, ir_reshape(b, in[1], &IR_NO_DIMS), BASE_I64);
  ir_value *last = SUB(ir_length(b, size), window);
  lower_require_when_run(b, IS(last, GE, 0), "an update does not fit in its array");
  /* A window that does not lie inside is left out. */
  start = SELECT(AND(IS(start, GE, 0), IS(start, LE, last)), start, ir_length(b, size));
  in[0] =
      ir_take_at(b, x, ADD(ir_counting(b, window), ir_broadcast(b, start, &IR_DIMS(window))), axis);
  in[1] = ir_full_like(b, in[1], 0);
  lower_copy_plain_op(site);
  ir_value *places = SUB(ir_counting(b, size), ir_broadcast(b, start, &IR_DIMS(size)));
  ir_value *is_inside = AND(IS(places, GE, 0), IS(places, LT, window));
  site->out[0] = SELECT(ir_broadcast_in_dim(b, is_inside, ir_shape(x), &IR_DIMS(axis)),
                        ir_take_at(b, site->out[0], places, axis), x);
  return true;
}

bool lower_legalize_varying_op(const lower_site *site) {
  const ir_op *op = site->op;
  bool varies = false;
  for (int i = 0; i < op->in_count; i++) varies |= ir_is_symbolic(ir_count(site->in[i]));
  if (!varies || !site->legalizer->new_sizes) return false;
  if (op->code == IR_SCATTER) return scatter_window(site);
  if (op->code == IR_PAD) site->out[0] = lower_pad(site, *op->pad);
  if (op->code == IR_CONCATENATE) {
    const int axis = (int)op->axis->axis;
    varies = false;
    for (int i = 0; i < op->in_count; i++) varies |= ir_is_symbolic(ir_dim(site->in[i], axis));
    for (int i = 0; varies && i < op->in_count; i++)
      site->out[0] = i ? join(site, site->out[0], site->in[i], axis) : site->in[0];
  }
  return site->out[0] != NULL;
}
