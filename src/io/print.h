/* Arrays as text, laid out as NumPy prints them. Both functions throw. */
#ifndef IO_PRINT_H
#define IO_PRINT_H

#include "base/arena.h"
#include "base/dtype.h"

/* Appends the array, with no newline after it. Over 1000 elements, only the edges are shown. */
void io_print(base_text *text, const base_tensor *tensor);
/* Appends one element, as a 0-d array is printed. A float has the fewest digits that tell it from
 * its neighbours. */
void io_print_element(base_text *text, const base_tensor *tensor, int64_t index);

#endif
