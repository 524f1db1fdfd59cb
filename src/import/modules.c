/* Only the first words of each line are read. A mistake here cannot change what is compiled: it can
 * only make flang report a missing module. */
#include "import/modules.h"

#include "base/map.h"
#include "io/file.h"

#include <ctype.h>
#include <string.h>

typedef struct {
  const char *path;
  io_words used;
  bool is_placed;
} source;

/* Passes over all before the line's next word, and returns that in lower case. */
static const char *next_word(base_arena *arena, const char **at, const char *end) {
  while (*at < end && **at != '!' && !isalnum((unsigned char)**at)) ++*at;
  const char *start = *at;
  while (*at < end && (isalnum((unsigned char)**at) || **at == '_')) ++*at;
  char *word = base_arena_format(arena, "%.*s", (int)(*at - start), start);
  for (char *c = word; *c; c++) *c = (char)tolower((unsigned char)*c);
  return word;
}

static void read_line(base_map *owners, source *s, const char *at, const char *end) {
  base_arena *arena = owners->arena;
  const char *first = next_word(arena, &at, end);
  const bool uses = strcmp(first, "use") == 0 || strcmp(first, "submodule") == 0;
  if (!uses && strcmp(first, "module") != 0) return;
  const char *name = next_word(arena, &at, end);
  if (strcmp(name, "non_intrinsic") == 0) name = next_word(arena, &at, end);
  if (uses)
    BASE_PUSH(arena, &s->used, name);
  else
    base_map_put(owners, base_hash_string(name), NULL, NULL, s);
}

static void place(base_arena *arena, const base_map *owners, source *s, io_words *order) {
  if (!s || s->is_placed) return;
  s->is_placed = true;
  for (int i = 0; i < s->used.len; i++)
    place(arena, owners, base_map_find(owners, base_hash_string(s->used.at[i]), NULL, NULL), order);
  BASE_PUSH(arena, order, s->path);
}

io_words import_in_module_order(base_arena *arena, io_words files, const char *ours,
                                bool *is_lacking) {
  base_arena *temp = base_temp_open();
  base_map owners = {.arena = temp};
  source *sources = BASE_NEW(temp, source, files.len);
  for (int i = 0; i < files.len; i++) {
    const io_file *file = io_file_in(temp, sources[i].path = files.at[i]);
    for (size_t at = 0, end = 0; at < file->size; at = ++end) {
      while (end < file->size && file->bytes[end] != '\n' && file->bytes[end] != ';') end++;
      read_line(&owners, &sources[i], file->bytes + at, file->bytes + end);
    }
  }
  for (int i = 0; i < files.len && !base_map_find(&owners, base_hash_string(ours), NULL, NULL); i++)
    for (int k = 0; k < sources[i].used.len; k++)
      *is_lacking |= strcmp(sources[i].used.at[k], ours) == 0;
  io_words order = {0};
  for (int i = 0; i < files.len; i++) place(arena, &owners, &sources[i], &order);
  base_temp_close(temp);
  return order;
}
