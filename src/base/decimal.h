/* Decimal floating-point numbers, read and written the same way in every locale. */
#ifndef BASE_DECIMAL_H
#define BASE_DECIMAL_H

#include <stdbool.h>

/* Reads `[+-]digits[.digits][e[+-]digits]`, correctly rounded, from bytes that need no terminator.
 * Returns where the number ends, or NULL if there is none. */
const char *base_read_double(const char *at, const char *end, double *value);

enum { BASE_DECIMAL_BYTES = 32 };

/* Writes a finite number as "-1.500000e+00", with `digits` digits in all (2 to 17), and a
 * terminator. Returns its length. */
int base_write_double(char text[BASE_DECIMAL_BYTES], double value, int digits);

#endif
