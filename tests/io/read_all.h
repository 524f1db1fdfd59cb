/* What the fuzzers and the tests do with a file's bytes. */
#ifndef TESTS_IO_READ_ALL_H
#define TESTS_IO_READ_ALL_H

#include "io/io.h"

/* Opens the bytes, then reads and prints every array. They may be refused, with a message that
 * names the file; it aborts on any other outcome. Returns whether all was read. */
bool read_all(const void *bytes, size_t size, base_error *error);

/* read_all for a fuzzer, which is kept to one format: it drops bytes that lack `magic` at `at`. */
int fuzz_format(const uint8_t *bytes, size_t size, const char *magic, size_t at);

#endif
