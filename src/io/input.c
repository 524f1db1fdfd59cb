/* Reading a file that others may be writing to. */
#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ = 64 << 10 };

static _Noreturn void refuse(const io_input *input, int failure) {
  const base_loc loc = {.file = input->path};
  if (failure == ENOMEM) base_throw(BASE_NO_MEMORY, loc, "out of memory");
  if (failure == EISDIR)
    base_throw(BASE_IO, loc,
               "cannot read the file: it is a directory\n  hint: name a file in it; for a "
               "checkpoint, that is model.safetensors, or model.safetensors.index.json");
  base_throw(BASE_IO, loc, "cannot read the file: %s",
             failure == ENODEV ? "it is a device" : strerror(failure));
}

static _Noreturn void refuse_changed(const io_input *input) {
  base_throw(BASE_IO, (base_loc){.file = input->path},
             "the file changed while it was being read\n"
             "  hint: read it again, or have its writer rename a finished file into place");
}

static void close_input(void *object) {
  io_input *input = object;
  if (input->fd >= 0) close(input->fd);
  if (input->is_mapped)
    munmap(input->bytes, input->size);
  else
    base_free(input->bytes);
}

static void read_to_end(io_input *input) {
  for (size_t capacity = 0;;) {
    if (input->size == capacity) {
      capacity = capacity ? 2 * capacity : FIRST_READ;
      char *grown = base_realloc(input->bytes, capacity);
      if (!grown) refuse(input, ENOMEM);
      input->bytes = grown;
    }
    ssize_t got = read(input->fd, input->bytes + input->size, capacity - input->size);
    if (got == 0) return;
    if (got > 0) input->size += (size_t)got;
    if (got < 0 && errno != EINTR) refuse(input, errno);
  }
}

static void map_file(io_input *input) {
  void *bytes =
      mmap(NULL, input->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, input->fd, 0);
  if (bytes == MAP_FAILED && errno == ENOMEM) refuse(input, ENOMEM);
  input->is_mapped = bytes != MAP_FAILED; /* some file systems cannot, and their files are read */
  if (input->is_mapped) input->bytes = bytes;
}

io_input *io_input_in(base_arena *arena, const char *path, bool map) {
  io_input *input = BASE_NEW(arena, io_input, 1);
  *input = (io_input){path, .fd = -1};
  base_arena_own(arena, close_input, input);
  if ((input->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
    base_throw(BASE_IO, (base_loc){.file = path}, "cannot open the file: %s", strerror(errno));
  struct stat status;
  if (fstat(input->fd, &status) != 0) refuse(input, errno);
  if (S_ISCHR(status.st_mode) && !isatty(input->fd)) refuse(input, ENODEV); /* it may have no end */
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    input->size = (uint64_t)status.st_size;
    input->modified = status.st_mtim;
    if (map) map_file(input);
  } else {
    read_to_end(input);
  }
  if (input->bytes) {
    close(input->fd);
    input->fd = -1;
  }
  return input;
}

void io_input_read(const io_input *input, uint64_t offset, void *out, size_t count) {
  if (input->bytes) {
    if (count) memcpy(out, input->bytes + offset, count);
    return;
  }
  for (size_t done = 0; done < count;) {
    ssize_t got = pread(input->fd, (char *)out + done, count - done, (off_t)(offset + done));
    if (got == 0) refuse_changed(input);
    if (got > 0) done += (size_t)got;
    if (got < 0 && errno != EINTR) refuse(input, errno);
  }
}

/* A file that was renamed over this one leaves its size and its time of change alone. */
void io_input_require_unchanged(const io_input *input) {
  if (input->bytes) return;
  struct stat status;
  if (fstat(input->fd, &status) != 0) refuse(input, errno);
  if ((uint64_t)status.st_size != input->size || status.st_mtim.tv_sec != input->modified.tv_sec ||
      status.st_mtim.tv_nsec != input->modified.tv_nsec)
    refuse_changed(input);
}
