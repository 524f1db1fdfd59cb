/* What the environment says: which plugin to load, and with what options. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/packages.h"
#include "pjrt/internal.h"

/* Where pip puts plugins, below a folder of packages: an accelerator's comes before the CPU's. */
static const char *const plugin_files[] = {
    "jax_plugins/xla_*/xla_*_plugin.so",
    "libtpu/libtpu.so",
    "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so",
};

const char *pjrt_find_plugin(base_arena *arena) {
  const char *named = secure_getenv("REAGENT_PJRT_PLUGIN");
  if (named && *named) return base_arena_format(arena, "%s", named);
  const char *path = base_find_in_packages(arena, BASE_COUNT(plugin_files), plugin_files);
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
