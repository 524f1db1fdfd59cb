/* What the environment says: which plugin to load, and with what options. */
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/decimal.h"
#include "pjrt/internal.h"

typedef BASE_LIST(const char *) patterns;

/* Where pip puts plugins, below a folder of packages: an accelerator's comes before the CPU's. */
static const char *const plugin_files[] = {
    "jax_plugins/xla_*/xla_*_plugin.so",
    "libtpu/libtpu.so",
    "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so",
};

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

const char *pjrt_find_plugin(base_arena *arena) {
  const char *named = secure_getenv("REAGENT_PJRT_PLUGIN");
  if (named && *named) return base_arena_format(arena, "%s", named);
  base_arena *scratch = base_temp_open();
  patterns folders = package_folders(scratch);
  const char *path = NULL;
  for (int folder = 0; !path && folder < folders.len; folder++)
    for (int file = 0; !path && file < BASE_COUNT(plugin_files); file++)
      path = match(scratch,
                   base_arena_format(scratch, "%s/%s", folders.at[folder], plugin_files[file]));
  if (path) path = base_arena_format(arena, "%s", path);
  base_temp_close(scratch);
  if (path) return path;
  base_throw(
      BASE_DEVICE, BASE_NOWHERE,
      "the pjrt back end needs a PJRT plugin, and none was found\n"
      "  hint: pip install xla-cpu-pjrt, or 'jax-cuda13-plugin[with-cuda]' for a GPU; or name "
      "the file in REAGENT_PJRT_PLUGIN");
}

/* "[0:1]" */
static void read_integers(base_arena *arena, const char *text, pjrt_option *option) {
  BASE_LIST(int64_t) list = {0};
  for (char *end; *text == '[' || *text == ':'; text = end) {
    int64_t item = strtoll(text + 1, &end, 10);
    if (end > text + 1) BASE_PUSH(arena, &list, item);
  }
  if (strcmp(text, "]") != 0)
    base_throw(BASE_INVALID, BASE_NOWHERE, "the option %s is not a list like [0:1]", option->name);
  option->type = PJRT_INTEGERS;
  option->integers = list.at;
  option->count = (size_t)list.len;
}

/* The value's type follows from how it is written. */
void pjrt_add_option(base_arena *arena, pjrt_options *options, const char *name,
                     const char *value) {
  pjrt_option option = {{.size = sizeof option}, name, strlen(name), .count = 1};
  const char *end = value + strlen(value);
  double real = 0;
  if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
    option.type = PJRT_BOOL;
    option.flag = *value == 't';
  } else if (*value == '[') {
    read_integers(arena, value, &option);
  } else if (base_read_double(value, end, &real) != end) {
    option.type = PJRT_STRING;
    option.string = value;
    option.count = strlen(value);
  } else if (strpbrk(value, ".eE")) {
    option.type = PJRT_FLOAT;
    option.real = (float)real;
  } else {
    option.type = PJRT_INTEGER;
    option.integer = strtoll(value, NULL, 10);
  }
  /* The CPU plugin trusts this one, and aborts if it is wrong. */
  if (strcmp(name, "cpu_device_count") == 0 &&
      (option.type != PJRT_INTEGER || option.integer < 1 || option.integer > SHRT_MAX))
    base_throw(BASE_INVALID, BASE_NOWHERE, "the option %s is '%s', and not a count", name, value);
  BASE_PUSH(arena, options, option);
}

pjrt_options pjrt_options_from_environment(base_arena *arena) {
  pjrt_options options = {0};
  const char *given = getenv("REAGENT_PJRT_OPTIONS");
  char *rest = base_arena_format(arena, "%s", given ? given : "");
  for (char *entry; (entry = strsep(&rest, ", "));) {
    if (!*entry) continue;
    const char *name = strsep(&entry, "=");
    if (!entry)
      base_throw(BASE_INVALID, BASE_NOWHERE,
                 "'%s' in REAGENT_PJRT_OPTIONS has no value\n  hint: write name=value,name=value",
                 name);
    pjrt_add_option(arena, &options, name, entry);
  }
  return options;
}
