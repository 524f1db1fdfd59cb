/* Printing an array takes two walks over the elements that are shown: one measures them, so that
 * the other can line up their decimal points. */
#include "io/print.h"

#include "base/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 1000, EDGE_ITEMS = 3, LINE_WIDTH = 75, ELEMENT_BYTES = 2 * BASE_DECIMAL_BYTES };
enum { MOST_DIGITS = 17, LEAST_PLAIN_EXPONENT = -4, MOST_PLAIN_EXPONENT = 15 };

typedef struct {
  base_text *text; /* NULL while measuring */
  const base_tensor *tensor;
  bool edges_only;
  int before_point, after_point;
  size_t line_start;
} printer;

/* The significant digits of a finite magnitude, with no zeros at the end. Returns the exponent. */
static int shortest_digits(char digits[BASE_DECIMAL_BYTES], base_dtype dtype, double magnitude) {
  char text[BASE_DECIMAL_BYTES];
  /* Few digits would do for a narrow type, but 300 for 288 misleads. */
  int count = base_dtypes[dtype].bits < 16 ? 6 : 2;
  for (; count <= MOST_DIGITS; count++) {
    double back;
    base_read_double(text, text + base_write_double(text, magnitude, count), &back);
    bool same = base_float_encode(dtype, back) == base_float_encode(dtype, magnitude);
    bool whole = magnitude < 1e6 && magnitude == floor(magnitude);
    if ((whole ? back == magnitude : same) || count == MOST_DIGITS) break;
  }
  digits[0] = text[0];
  memcpy(digits + 1, text + 2, count - 1);
  while (count > 1 && digits[count - 1] == '0') count--;
  digits[count] = '\0';
  return (int)strtol(strchr(text, 'e') + 1, NULL, 10);
}

static char *write_float(char *out, base_dtype dtype, double value, bool with_plus) {
  if (signbit(value) && !isnan(value))
    *out++ = '-';
  else if (with_plus)
    *out++ = '+';
  if (!isfinite(value)) return stpcpy(out, isnan(value) ? "nan" : "inf");
  char digits[BASE_DECIMAL_BYTES];
  int exponent = shortest_digits(digits, dtype, fabs(value)), count = (int)strlen(digits);
  if (exponent < LEAST_PLAIN_EXPONENT || exponent > MOST_PLAIN_EXPONENT)
    return out + sprintf(out, "%c.%se%+03d", digits[0], digits + 1, exponent);
  for (int place = (int)base_max(exponent, 0); place >= 0 || exponent - place < count; place--) {
    int at = exponent - place;
    *out++ = at >= 0 && at < count ? digits[at] : '0';
    if (place == 0) *out++ = '.';
  }
  *out = '\0';
  return out;
}

static void write_element(char out[ELEMENT_BYTES], const base_tensor *tensor, int64_t index) {
  base_scalar value = base_load(tensor->dtype, tensor->data, index);
  base_dtype part = base_real_dtype(tensor->dtype);
  switch (base_dtypes[tensor->dtype].kind) {
  case BASE_KIND_BOOL: stpcpy(out, value.i ? "True" : "False"); break;
  case BASE_KIND_SIGNED: sprintf(out, "%" PRId64, value.i); break;
  case BASE_KIND_UNSIGNED: sprintf(out, "%" PRIu64, value.u); break;
  case BASE_KIND_FLOAT: write_float(out, part, value.re, false); break;
  default: stpcpy(write_float(write_float(out, part, value.re, false), part, value.im, true), "j");
  }
}

void io_print_element(base_text *text, const base_tensor *tensor, int64_t index) {
  char element[ELEMENT_BYTES];
  write_element(element, tensor, index);
  base_text_put(text, element);
}

static void put(printer *p, const char *string) {
  if (p->text) base_text_put(p->text, string);
}

static void new_lines(printer *p, int count, int indent) {
  for (int i = 0; i < count; i++) put(p, "\n");
  p->line_start = p->text->len;
  base_text_format(p->text, "%*s", indent, "");
}

static void separate(printer *p, int axis) {
  if (!p->text) return;
  int inner_axes = p->tensor->rank - 1 - axis;
  size_t next_end = p->text->len - p->line_start + 1 + p->before_point + p->after_point;
  if (inner_axes > 0 || next_end >= LINE_WIDTH)
    new_lines(p, (int)base_max(inner_axes, 1), axis + 1);
  else
    put(p, " ");
}

static void walk_element(printer *p, int64_t index) {
  char element[ELEMENT_BYTES];
  write_element(element, p->tensor, index);
  int before = (int)strcspn(element, "."), after = (int)strlen(element) - before;
  if (p->text) {
    base_text_format(p->text, "%*s%-*s", p->before_point - before, "", before + p->after_point,
                     element);
  } else {
    p->before_point = (int)base_max(p->before_point, before);
    p->after_point = (int)base_max(p->after_point, after);
  }
}

/* `outer` is the row-major index over the axes before `axis`. */
static void walk(printer *p, int axis, int64_t outer) {
  if (axis == p->tensor->rank) {
    walk_element(p, outer);
    return;
  }
  int64_t size = p->tensor->shape[axis];
  put(p, "[");
  for (int64_t i = 0; i < size; i++) {
    if (i > 0) separate(p, axis);
    if (p->edges_only && i == EDGE_ITEMS && size > 2 * EDGE_ITEMS) {
      put(p, "...");
      separate(p, axis);
      i = size - EDGE_ITEMS;
    }
    walk(p, axis + 1, outer * size + i);
  }
  put(p, "]");
}

void io_print(base_text *text, const base_tensor *tensor) {
  int64_t count = base_shape_bytes(BASE_BOOL, tensor->rank, tensor->shape);
  if (count == 0) {
    base_text_put(text, "[]");
    return;
  }
  printer p = {.tensor = tensor, .edges_only = count > MOST_SHOWN, .line_start = text->len};
  walk(&p, 0, 0);
  p.text = text;
  walk(&p, 0, 0);
}
