/* Runs a function of the kernel IR as it stands, with the results that machine code would give. */
#ifndef KIR_EVALUATE_H
#define KIR_EVALUATE_H

#include "kir/function.h"

/* Where in the memory of a run a value has its words, and its first, second and last operands. */
typedef struct {
  uint32_t own, x, y, z;
} kir_places;

typedef struct {
  const kir_function *code;
  kir_places *places; /* by id */
  uint64_t *symbols;  /* by id: the word of each symbol, which the caller sets */
  size_t words;       /* of memory that a run needs */
} kir_evaluator;

/* Makes a call, whose operands are the words of `in`, and returns the word of its result. A word
 * holds the bits of a lane, extended by the highest of them. */
typedef uint64_t kir_caller(void *context, const kir_value *call, const uint64_t *in);

kir_evaluator kir_evaluator_new(base_arena *arena, const kir_function *code);
/* `memory` is aligned to 16 bytes. Returns the function's status. */
int kir_evaluate(const kir_evaluator *f, const uint64_t *parameters, uint64_t *memory,
                 kir_caller *caller, void *context);
/* What a kir_caller does for a function in machine code. */
uint64_t kir_call_native(const kir_value *call, void *function, const uint64_t *args);

#endif
