/* A libFuzzer target for .safetensors files. */
#include "io/read_all.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  return fuzz_format(bytes, size, "{", 8);
}
