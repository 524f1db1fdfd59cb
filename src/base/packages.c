/* Looks in the folders of packages that the environment leads to. */
#include "base/packages.h"

#include "base/error.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef BASE_LIST(const char *) patterns;

static void add_folder(base_arena *arena, patterns *folders, const char *path, size_t length,
                       const char *below) {
  if (length == 0 || path[0] != '/') return; /* never load code from wherever we happen to be */
  base_text pattern = {.arena = arena};
  for (size_t i = 0; i < length; i++) {
    if (strchr("*?[\\", path[i])) base_text_put(&pattern, "\\");
    base_text_append(&pattern, path + i, 1);
  }
  base_text_put(&pattern, below);
  BASE_PUSH(arena, folders, pattern.at);
}

static void add_folders(base_arena *arena, patterns *folders, const char *list, const char *below) {
  for (size_t length; list && *list; list += length + (list[length] == ':')) {
    length = strcspn(list, ":");
    add_folder(arena, folders, list, length, below);
  }
}

#define PACKAGES "/lib*/python3*/*-packages"

static patterns package_folders(base_arena *arena) {
  patterns folders = {0};
  add_folders(arena, &folders, secure_getenv("PYTHONPATH"), "");
  add_folders(arena, &folders, secure_getenv("VIRTUAL_ENV"), PACKAGES);
  add_folders(arena, &folders, secure_getenv("CONDA_PREFIX"), PACKAGES);
  add_folders(arena, &folders, secure_getenv("PATH"), "/.." PACKAGES);
  add_folders(arena, &folders, secure_getenv("PATH"), "/../versions/*" PACKAGES); /* pyenv's */
  add_folders(arena, &folders, secure_getenv("HOME"), "/.local" PACKAGES);
  add_folders(arena, &folders, "/usr/local:/usr", PACKAGES);
  /* `make test` installs one in the source tree, above the programs that it builds. */
  char program[PATH_MAX];
  for (ssize_t end = readlink("/proc/self/exe", program, sizeof program) - 6; end > 0; end--)
    if (memcmp(program + end, "/build", 6) == 0)
      add_folder(arena, &folders, program, (size_t)end, "/.venv" PACKAGES);
  return folders;
}

static void free_glob(void *found) { globfree(found); }

/* The last file that matches, unless another user could have put it there. */
static const char *match(base_arena *arena, const char *pattern) {
  glob_t *found = BASE_NEW(arena, glob_t, 1);
  if (glob(pattern, 0, NULL, found) != 0) return NULL;
  base_arena_own(arena, free_glob, found);
  char *path = realpath(found->gl_pathv[found->gl_pathc - 1], BASE_NEW(arena, char, PATH_MAX));
  struct stat file;
  return path && stat(path, &file) == 0 && (file.st_uid == 0 || file.st_uid == geteuid()) ? path
                                                                                          : NULL;
}

const char *base_find_in_packages(base_arena *arena, int count, const char *const *files) {
  base_arena *scratch = base_temp_open();
  patterns folders = package_folders(scratch);
  const char *path = NULL;
  for (int folder = 0; !path && folder < folders.len; folder++)
    for (int file = 0; !path && file < count; file++)
      path = match(scratch, base_arena_format(scratch, "%s/%s", folders.at[folder], files[file]));
  if (path) path = base_arena_format(arena, "%s", path);
  base_temp_close(scratch);
  return path;
}
