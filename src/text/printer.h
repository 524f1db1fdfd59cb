/* What the printer's files share. */
#ifndef TEXT_PRINTER_H
#define TEXT_PRINTER_H

#include "text/syntax.h"
#include "text/text.h"

typedef struct {
  base_text buffer; /* handed to the sink whenever it is long enough */
  text_sink *sink;
  void *context;
  const ir_func *entry;
  const text_annotations *annotations; /* NULL, unless the text is for a device */
  const char *other_main;              /* the new name of a @main that is not the entry */
  base_map type_names;
  int *numbers; /* by value id: the N of %N or %argN */
  int op_count, arg_count, indent;
} text_printer;

static inline void text_put(text_printer *p, const char *string) {
  base_text_put(&p->buffer, string);
}
void text_put_integer(text_printer *p, int64_t number);
void text_put_name(text_printer *p, const char *name); /* quoted if it must be */
void text_flush_if_full(text_printer *p);

/* print_values.c */

void text_put_dims(text_printer *p, const ir_dims *dims); /* [1, 2] */
void text_put_constant(text_printer *p, const ir_op *op); /* dense<…> */
/* The op's pretty attributes, each after a comma but for one with no operand before it. */
void text_put_clauses(text_printer *p, const ir_op *op);
/* Its other attributes between `opener` and `closer`, or nothing if there are none. */
void text_put_dictionary(text_printer *p, const ir_op *op, const char *opener, const char *closer);

#endif
