#include "io/read_all.h"

#include "io/print.h"

#include <stdlib.h>
#include <string.h>

static void print(void *tensor) { io_print(&(base_text){.arena = base_temp_open()}, tensor); }

static bool read_one(const io_archive *archive, const io_array *array, base_error *error) {
  base_tensor tensor = array->tensor;
  int64_t bytes = base_shape_bytes(tensor.dtype, tensor.rank, tensor.shape);
  tensor.data = malloc(bytes ? bytes : 1);
  if (!tensor.data || io_find(archive, array->name) != array) abort();
  bool ok = io_read(archive, array, tensor.data, error);
  if (ok && array->tensor.data && memcmp(array->tensor.data, tensor.data, bytes) != 0) abort();
  if (ok && bytes <= 100) ok = base_protect(error, print, &tensor);
  free(tensor.data);
  return ok;
}

bool read_all(const void *bytes, size_t size, base_error *error) {
  void *exact = malloc(size ? size : 1); /* so that a sanitizer sees a read past the end */
  if (!exact) abort();
  memcpy(exact, bytes, size);
  io_archive *archive = io_open_bytes("input", exact, size, error);
  bool ok = archive != NULL;
  for (int i = 0; ok && i < io_count(archive); i++)
    ok = read_one(archive, io_at(archive, i), error);
  io_close(archive);
  free(exact);
  bool explained = strncmp(base_error_text(error), "input:", strlen("input:")) == 0;
  if (!ok && !explained && error->status != BASE_NO_MEMORY) abort();
  return ok;
}

int fuzz_format(const uint8_t *bytes, size_t size, const char *magic, size_t at) {
  if (size < at + strlen(magic) || memcmp(bytes + at, magic, strlen(magic)) != 0) return 0;
  base_error error = {0};
  read_all(bytes, size, &error);
  base_error_clear(&error);
  return 0;
}
