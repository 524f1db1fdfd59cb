/* Symbolic sizes: how one is held in the int64_t of a shape, and the arithmetic that it has.
 *
 *   bit 56    bits 40 to 53    bits 12 to 39    bits 0 to 11
 *   1         its symbols      its factor       0
 *
 * The symbol of number k is the k-th prime, so a product of symbols is the product of their primes,
 * and one size divides another if both fields do. With the symbols n = 2 and m = 3, the 12 n² m
 * elements of f32[n,12,n,m] have 12 in both fields.
 *
 * C's own arithmetic on such a word gives one that is no size. Adding or subtracting a little
 * spoils the low bits, and a product or a quotient is still far beyond any real size. Types and
 * attributes refuse both, so a pass that forgets symbols stops there, and builds no wrong program.
 */
#include "ir/size.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

enum { FACTOR_SHIFT = 12, FACTOR_LIMIT = 1 << 28, PRIMES_SHIFT = 40, PRIMES_LIMIT = 1 << 14 };
_Static_assert((int64_t)PRIMES_LIMIT << PRIMES_SHIFT == IR_SYMBOLIC_END - IR_SYMBOLIC_BEGIN,
               "the fields must fill the range of symbolic sizes");
_Static_assert(2 << IR_MOST_SYMBOLS_IN_SIZE == PRIMES_LIMIT, "a size has so many primes at most");

/* More elements than the 47 bits of a process's addresses can hold. */
#define BEYOND_MEMORY (INT64_C(1) << 47)

static int primes_of(int64_t size) {
  return ir_is_symbolic(size) ? (int)((size - IR_SYMBOLIC_BEGIN) >> PRIMES_SHIFT) : 1;
}

static int64_t factor_of(int64_t size) {
  return ir_is_symbolic(size) ? (size >> FACTOR_SHIFT) % FACTOR_LIMIT : size;
}

static int64_t multiple(int primes, int64_t factor) {
  if (!factor || primes <= 1) return factor;
  return IR_SYMBOLIC_BEGIN + ((int64_t)primes << PRIMES_SHIFT) + (factor << FACTOR_SHIFT);
}

static bool is_well_formed(int64_t size) {
  return size == multiple(primes_of(size), factor_of(size));
}

static bool is_prime(int n) {
  for (int divisor = 2; divisor * divisor <= n; divisor++)
    if (n % divisor == 0) return false;
  return true;
}

static int next_prime(int n) {
  while (!is_prime(++n)) continue;
  return n;
}

int64_t ir_symbol(ir_module *module, int number) {
  assert(number >= 0 && number < IR_MAX_SYMBOLS);
  module->symbol_count = (int)base_max(module->symbol_count, number + 1);
  int prime = 2;
  while (number--) prime = next_prime(prime);
  return multiple(prime, 1);
}

ir_size_parts ir_size_parts_of(int64_t size) {
  ir_size_parts parts = {.factor = factor_of(size)};
  for (int left = primes_of(size), prime = 2, number = 0; left > 1;
       prime = next_prime(prime), number++)
    for (; left % prime == 0; left /= prime) parts.numbers[parts.count++] = number;
  return parts;
}

bool ir_is_size_in(const ir_module *module, int64_t integer) {
  if (!ir_is_symbolic(integer) || !is_well_formed(integer)) return false;
  const ir_size_parts parts = ir_size_parts_of(integer);
  return parts.numbers[parts.count - 1] < module->symbol_count;
}

int ir_symbol_number(int64_t size) {
  int prime = 2, number = 0;
  for (; prime < primes_of(size); number++) prime = next_prime(prime);
  return size == multiple(prime, 1) ? number : -1;
}

int ir_symbolic_axis(const ir_dims *shape) {
  for (int k = 0; k < shape->len; k++)
    if (ir_is_symbolic(shape->at[k])) return k;
  return -1;
}

_Noreturn void ir_refuse_symbol(base_loc loc, const char *use) {
  base_throw(BASE_UNSUPPORTED, loc,
             "%s needs the size of an axis of unknown length\n"
             "  hint: such an axis takes elementwise functions, reductions, scans, sorts, indexing "
             "and cuts; for more, leave it out of RG_VARYING, or fix its length with RG_SIZE",
             use);
}

int64_t ir_size_product(int64_t a, int64_t b) {
  if (!ir_is_symbolic(a) && !ir_is_symbolic(b)) return (int64_t)((uint64_t)a * (uint64_t)b);
  if (a == IR_DYNAMIC || b == IR_DYNAMIC) return IR_DYNAMIC;
  if (!is_well_formed(a) || !is_well_formed(b)) ir_refuse_symbol(BASE_NOWHERE, "a sum of sizes");
  if (primes_of(a) * primes_of(b) >= PRIMES_LIMIT)
    base_throw(
        BASE_UNSUPPORTED, BASE_NOWHERE,
        "an array would have too many axes of unknown length\n  hint: loop over one of them");
  int64_t factor;
  if (__builtin_mul_overflow(factor_of(a), factor_of(b), &factor) || factor < 0 ||
      factor >= FACTOR_LIMIT)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "an array would have 2^28 elements or more for each step along an axis of unknown "
               "length\n  hint: make its other axes smaller");
  return multiple(primes_of(a) * primes_of(b), factor);
}

int64_t ir_size_quotient(int64_t size, int64_t divisor) {
  if (divisor <= 0 || !is_well_formed(divisor)) return -1;
  if (!size) return 0;
  if (factor_of(size) % factor_of(divisor) || primes_of(size) % primes_of(divisor)) return -1;
  return multiple(primes_of(size) / primes_of(divisor), factor_of(size) / factor_of(divisor));
}

int64_t ir_shape_bytes(base_dtype dtype, const ir_dims *shape) {
  if (ir_symbolic_axis(shape) < 0) return base_shape_bytes(dtype, shape->len, shape->at);
  ir_dims known = *shape;
  for (int k = 0; k < known.len; k++) known.at[k] = factor_of(known.at[k]);
  return base_shape_bytes(dtype, known.len, known.at);
}

bool ir_shape_fits(const ir_module *module, base_dtype dtype, const ir_dims *shape) {
  for (int k = 0; k < shape->len; k++) {
    const int64_t size = shape->at[k];
    if (size < BEYOND_MEMORY || ir_is_size_in(module, size)) continue;
    if (module->symbol_count) ir_refuse_symbol(BASE_NOWHERE, "an array is too large, or its shape");
    if (ir_is_symbolic(size)) return false;
  }
  return ir_shape_bytes(dtype, shape) >= 0;
}

void ir_adopt_symbols(ir_module *module, const ir_dims *shape) {
  for (int k = 0; k < shape->len; k++) {
    const ir_size_parts parts = ir_size_parts_of(shape->at[k]);
    if (parts.count) ir_symbol(module, parts.numbers[parts.count - 1]);
  }
}

ir_size_text ir_size_str(int64_t size) {
  ir_size_text text = {"?"};
  if (!ir_is_symbolic(size)) {
    if (size != IR_DYNAMIC) snprintf(text.at, sizeof text.at, "%" PRId64, size);
  } else if (is_well_formed(size)) {
    const ir_size_parts parts = ir_size_parts_of(size);
    const int used = parts.factor > 1 ? sprintf(text.at, "%d*", (int)parts.factor) : 0;
    snprintf(text.at + used, sizeof text.at - used, "%.*s", 2 * parts.count - 1, "?*?*?*?");
  }
  return text;
}
