/* The error for a large allocation that has failed. */
#ifndef BASE_NO_ROOM_H
#define BASE_NO_ROOM_H

#include "base/error.h"

#include <stddef.h>

/* For messages: base_bytes_str(n).at is "12 bytes" or "3.5 GiB". */
typedef struct {
  char at[32];
} base_bytes_text;
base_bytes_text base_bytes_str(size_t bytes);

/* Gives the size, and what needs it: "f32[9]". */
_Noreturn void base_throw_no_room(base_loc loc, const char *what, size_t bytes);

#endif
