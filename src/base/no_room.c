/* Sizes in messages. */
#include "base/no_room.h"

#include <stdio.h>

base_bytes_text base_bytes_str(size_t bytes) {
  base_bytes_text text;
  int unit = 0;
  while (unit < 6 && bytes >> 10 * (unit + 1)) unit++;
  if (unit) {
    const size_t tenths = (bytes >> 10 * (unit - 1)) * 10 / 1024;
    snprintf(text.at, sizeof text.at, "%zu.%zu %ciB", tenths / 10, tenths % 10, " KMGTPE"[unit]);
  } else {
    snprintf(text.at, sizeof text.at, "%zu bytes", bytes);
  }
  return text;
}

_Noreturn void base_throw_no_room(base_loc loc, const char *what, size_t bytes) {
  base_throw(BASE_NO_MEMORY, loc, "out of memory: %s needs %s", what, base_bytes_str(bytes).at);
}
