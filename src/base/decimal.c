/* Decimal numbers. The C library does the hard cases, and is never shown a decimal point, which is
 * the only part of a number that depends on the locale. */
#include "base/decimal.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  KEPT_DIGITS = 800, /* no more than 768 digits can decide how a double rounds */
  EXACT_DIGITS = 15, /* integers of this many digits are doubles */
  EXACT_POWER = 22,  /* and so are the powers of ten up to this */
  HUGE_EXPONENT = 1 << 30,
};

/* digits × 10^exponent, with no leading zeros. */
typedef struct {
  char digits[KEPT_DIGITS + BASE_DECIMAL_BYTES];
  int count;
  int64_t exponent;
} decimal;

static bool is_digit(const char *at, const char *end) {
  return at < end && *at >= '0' && *at <= '9';
}

static const char *read_digits(const char *at, const char *end, bool fraction, decimal *d) {
  for (; is_digit(at, end); at++) {
    d->exponent -= fraction;
    if (d->count < KEPT_DIGITS) {
      if (d->count || *at != '0') d->digits[d->count++] = *at;
    } else {
      d->exponent++;
      if (*at != '0') d->digits[KEPT_DIGITS - 1] = '1'; /* a tail only breaks ties */
    }
  }
  return at;
}

static const char *read_exponent(const char *at, const char *end, decimal *d) {
  if (at == end || (*at != 'e' && *at != 'E')) return at;
  const char *digit = at + 1;
  bool negative = digit < end && *digit == '-';
  if (digit < end && (*digit == '-' || *digit == '+')) digit++;
  if (!is_digit(digit, end)) return at;
  int64_t exponent = 0;
  for (; is_digit(digit, end); digit++)
    if (exponent < HUGE_EXPONENT) exponent = exponent * 10 + (*digit - '0');
  d->exponent += negative ? -exponent : exponent;
  return digit;
}

static double round_decimal(decimal *d) {
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  if (d->count == 0) return 0;
  if (d->count <= EXACT_DIGITS && llabs(d->exponent) <= EXACT_POWER) {
    int64_t whole = 0;
    for (int i = 0; i < d->count; i++) whole = whole * 10 + (d->digits[i] - '0');
    return d->exponent < 0 ? (double)whole / powers[-d->exponent]
                           : (double)whole * powers[d->exponent];
  }
  (void)snprintf(d->digits + d->count, BASE_DECIMAL_BYTES, "e%lld", (long long)d->exponent);
  return strtod(d->digits, NULL);
}

const char *base_read_double(const char *at, const char *end, double *value) {
  bool negative = at < end && *at == '-';
  if (at < end && (*at == '-' || *at == '+')) at++;
  if (!is_digit(at, end)) return NULL;
  decimal d;
  d.count = 0;
  d.exponent = 0;
  at = read_digits(at, end, false, &d);
  if (at < end && *at == '.') at = read_digits(at + 1, end, true, &d);
  at = read_exponent(at, end, &d);
  *value = negative ? -round_decimal(&d) : round_decimal(&d);
  return at;
}

int base_write_double(char text[BASE_DECIMAL_BYTES], double value, int digits) {
  char local[2 * BASE_DECIMAL_BYTES];
  const char *end = local + snprintf(local, sizeof local, "%.*e", digits - 1, value), *at = local;
  int len = 0;
  if (*at == '-') text[len++] = *at++;
  text[len++] = *at++;
  text[len++] = '.';
  while (at < end && !is_digit(at, end)) at++;
  while (at < end) text[len++] = *at++;
  text[len] = '\0';
  return len;
}
