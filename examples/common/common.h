/* What the examples share: verdicts, timing and pictures. */
#ifndef EXAMPLES_COMMON_COMMON_H
#define EXAMPLES_COMMON_COMMON_H

#include <reagent/reagent.h>

/* Prints an error and its limit. One over the limit, or NaN, makes rg_failed() true. */
void check(const char *what, double error, double limit);

/* The largest difference, as a fraction of the largest expected magnitude. */
double relative_error(rg_array actual, rg_array expected);

/* The time, from a fixed moment. */
double seconds(void);

/* Prints the value of the compiled loss at x, the norm of its gradient, and the time they take. */
void report_gradient(rg_fn loss, rg_array x);

/* Writes a list of matrices side by side, on one scale: blue below 0, and red above. Row 0 is at
 * the top. */
void write_picture(const char *path, rg_list panels);

#endif
