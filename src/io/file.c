/* Reading a whole file. */
#include "io/file.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ = 64 << 10 };

/* These two return an errno, or 0. */

static int read_to_end(io_file *file, int fd) {
  for (size_t capacity = 0;;) {
    if (file->size == capacity) {
      capacity = capacity ? 2 * capacity : FIRST_READ;
      char *grown = base_realloc(file->bytes, capacity);
      if (!grown) return ENOMEM;
      file->bytes = grown;
    }
    ssize_t got = read(fd, file->bytes + file->size, capacity - file->size);
    if (got == 0) return 0;
    if (got > 0) file->size += (size_t)got;
    if (got < 0 && errno != EINTR) return errno;
  }
}

static int load(io_file *file, int fd) {
  struct stat status;
  if (fstat(fd, &status) != 0) return errno;
  if (S_ISCHR(status.st_mode) && !isatty(fd)) return ENODEV; /* /dev/zero has no end */
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_to_end(file, fd);
  size_t size = (size_t)status.st_size;
  void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
  if (bytes == MAP_FAILED) return errno == ENOMEM ? ENOMEM : read_to_end(file, fd);
  *file = (io_file){bytes, size, true};
  return 0;
}

bool io_file_open(io_file *file, const char *path, base_error *error) {
  *file = (io_file){0};
  base_loc loc = {.file = path};
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return base_fail(error, BASE_IO, loc, "cannot open the file: %s", strerror(errno));
  int failure = load(file, fd);
  close(fd);
  if (!failure) return true;
  io_file_close(file);
  if (failure == ENOMEM) return base_fail(error, BASE_NO_MEMORY, loc, "out of memory");
  return base_fail(error, BASE_IO, loc, "cannot read the file: %s",
                   failure == ENODEV ? "it is a device" : strerror(failure));
}

void io_file_close(io_file *file) {
  if (file->mapped)
    munmap(file->bytes, file->size);
  else
    base_free(file->bytes);
  *file = (io_file){0};
}

static void close_file(void *file) { io_file_close(file); }

io_file *io_file_in(base_arena *arena, const char *path) {
  io_file *file = BASE_NEW(arena, io_file, 1);
  base_error error = {0};
  if (!io_file_open(file, path, &error)) base_rethrow(&error);
  base_arena_own(arena, close_file, file);
  return file;
}

void io_file_evict(const io_file *file, const char *bytes, size_t count) {
  if (!file->mapped) return;
  int64_t page = sysconf(_SC_PAGESIZE), offset = bytes - file->bytes;
  int64_t begin = base_round_up(offset, page), end = (offset + (int64_t)count) / page * page;
  if (begin < end) madvise(file->bytes + begin, (size_t)(end - begin), MADV_DONTNEED);
}

bool io_has_suffix(const char *path, const char *suffix) {
  size_t length = strlen(path), suffix_length = strlen(suffix);
  return length >= suffix_length && strcmp(path + length - suffix_length, suffix) == 0;
}
