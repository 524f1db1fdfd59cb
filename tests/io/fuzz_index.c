/* A libFuzzer target for indexes of shards. */
#include "io/read_all.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  return fuzz_format(bytes, size, "{", 0);
}
