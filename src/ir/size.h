/* Taking a size apart, for the passes that give symbols (ir.h) their meaning. */
#ifndef IR_SIZE_H
#define IR_SIZE_H

#include "ir/ir.h"

enum { IR_MOST_SYMBOLS_IN_SIZE = 13 };

/* A size is `factor` times the symbols of these numbers, which rise and may repeat. */
typedef struct {
  int64_t factor;
  int count, numbers[IR_MOST_SYMBOLS_IN_SIZE];
} ir_size_parts;

ir_size_parts ir_size_parts_of(int64_t size);
/* Whether the integer is a symbolic size that the module's types may have. */
bool ir_is_size_in(const ir_module *module, int64_t integer);

#endif
