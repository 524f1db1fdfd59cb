/* Whether the C text of an address points into a compound literal. */
#ifndef REAGENT_TRACE_HOST_LITERAL_H
#define REAGENT_TRACE_HOST_LITERAL_H

typedef enum {
  TRACE_NO_LITERAL,    /* buffer + 1, pick((options){0}), (double *[]){a, b}[i] */
  TRACE_ONLY_LITERAL,  /* (double[]){1, 2}, &(double){1}, (void *)(float[]){1} */
  TRACE_MAYBE_LITERAL, /* n ? buffer : (double[]){0}, (pair){{1, 2}}.values */
} trace_literal_use;

/* `text` is an expression as the preprocessor's # spells it. */
trace_literal_use trace_find_literal(const char *text);

#endif
