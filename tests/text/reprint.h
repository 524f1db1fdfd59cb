/* Parsing and printing again, for the tests and the fuzzer. */
#ifndef TESTS_TEXT_REPRINT_H
#define TESTS_TEXT_REPRINT_H

#include "text/text.h"

/* Parses the bytes as the file "in.mlir", verifies the module and returns its text, or NULL. */
const char *reprint(base_arena *arena, const char *bytes, size_t size, base_error *error);

#endif
