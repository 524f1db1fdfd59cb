/* Matching arguments to arrays by name, and reading a map of names. */
#include "io/names.h"

#include "io/format.h"

#include <string.h>

/* The parts of a name, with dots between them. */
static const char *path_of(base_arena *arena, const char *name) {
  char *path = BASE_NEW(arena, char, strlen(name) + 1), *out = path;
  for (const char *at = name; *at; at++) {
    if (!strchr("./[]'\"", *at))
      *out++ = *at;
    else if (out > path && out[-1] != '.' && strchr("./[", *at))
      *out++ = '.';
  }
  if (out > path && out[-1] == '.') out[-1] = '\0';
  return path;
}

static bool path_is_in(const char *path, const char *group) {
  const size_t length = strlen(group);
  return strncmp(path, group, length) == 0 && (!path[length] || path[length] == '.');
}

bool io_is_in_group(int index, const char *name, const char *group) {
  base_arena *temp = base_temp_open();
  const bool is_in = strcmp(group, base_arena_format(temp, "%d", index)) == 0 ||
                     (name && path_is_in(path_of(temp, name), path_of(temp, group)));
  base_temp_close(temp);
  return is_in;
}

/* Something with a path, and the last other one that has the same. */
typedef struct item {
  const char *path;
  int index;
  const struct item *rival;
} item;

static bool has_path(const void *entry, const void *path) {
  return strcmp(((const item *)entry)->path, path) == 0;
}

static const item *find(const base_map *items, const char *path) {
  return base_map_find(items, base_hash_string(path), has_path, path);
}

static void enter(base_map *items, const char *name, int index) {
  item *entry = BASE_NEW(items->arena, item, 1);
  const char *path = path_of(items->arena, name);
  *entry = (item){path, index, find(items, path)};
  base_map_put(items, base_hash_string(path), has_path, path, entry);
}

typedef struct {
  base_map open, grouped; /* offers, by their paths */
  BASE_LIST(const char *) groups;
} catalogue;

static catalogue catalogue_of(base_arena *arena, io_offers offers) {
  catalogue c = {{.arena = arena}, {.arena = arena}, {0}};
  for (int i = 0; i < offers.len; i++) {
    const io_offer *offer = &offers.at[i];
    if (!offer->group) {
      enter(&c.open, offer->name, i);
      continue;
    }
    enter(&c.grouped, base_arena_format(arena, "%s.%s", offer->group, offer->name), i);
    if (!i || offer->group != offer[-1].group)
      BASE_PUSH(arena, &c.groups, path_of(arena, offer->group));
  }
  return c;
}

static bool is_in_a_group(const catalogue *c, const char *path) {
  for (int i = 0; i < c->groups.len; i++)
    if (path_is_in(path, c->groups.at[i])) return true;
  return false;
}

static const item *offer_for(const catalogue *c, int index, const char *name) {
  base_arena *arena = c->open.arena;
  const item *numbered = find(&c->grouped, base_arena_format(arena, "%d", index));
  if (numbered || !name) return numbered;
  const char *path = path_of(arena, name), *dot = strchr(path, '.');
  if (is_in_a_group(c, path)) return find(&c->grouped, path);
  const item *whole = find(&c->open, path);
  return whole || !dot ? whole : find(&c->open, dot + 1);
}

/* A path of several parts has a first and a last, but a last one that is a number says nothing. */
static void mark_lacking(const catalogue *c, int count, const char *const *names, io_offers offers,
                         int *chosen) {
  base_arena *arena = c->open.arena;
  base_map firsts = {.arena = arena}, lasts = {.arena = arena};
  for (int round = 0; round < 2; round++)
    for (int i = 0; i < count; i++) {
      const char *path = path_of(arena, names[i] ? names[i] : ""), *dot = strrchr(path, '.');
      if (!dot) continue;
      const char *first = base_arena_format(arena, "%.*s", (int)strcspn(path, "."), path);
      if (chosen[i] < 0) {
        if (round && (is_in_a_group(c, path) || find(&firsts, first) || find(&lasts, dot + 1)))
          chosen[i] = IO_LACKING;
      } else if (!round && !offers.at[chosen[i]].group && !offers.at[chosen[i]].is_alone) {
        enter(&firsts, first, i);
        if (dot[1] < '0' || dot[1] > '9') enter(&lasts, dot + 1, i);
      }
    }
}

int *io_match_names(base_arena *arena, int count, const char *const *names, io_offers offers) {
  int *chosen = BASE_NEW(arena, int, count);
  base_arena *temp = base_temp_open();
  const catalogue c = catalogue_of(temp, offers);
  const char **taken_by = BASE_NEW(temp, const char *, offers.len);
  for (int i = 0; i < count; i++) {
    const item *found = offer_for(&c, i, names[i]);
    if ((chosen[i] = found ? found->index : IO_NO_OFFER) < 0) continue;
    const io_offer *offer = &offers.at[found->index];
    const char *name = names[i] ? names[i] : base_arena_format(temp, "%d", i);
    const char **taker = &taken_by[found->index];
    if (found->rival)
      base_throw(BASE_INVALID, BASE_NOWHERE,
                 "the argument %s is given twice, by %s and by %s\n"
                 "  hint: leave one out, or say which arguments each is for",
                 name, offers.at[found->rival->index].origin, offer->origin);
    if (*taker && strcmp(*taker, name) != 0)
      base_throw(BASE_INVALID, BASE_NOWHERE,
                 "'%s' of %s fits two arguments, %s and %s\n"
                 "  hint: say which arguments it is for, or save it under an argument's whole name",
                 offer->name, offer->origin, *taker, name);
    *taker = name;
  }
  mark_lacking(&c, count, names, offers, chosen);
  base_temp_close(temp);
  return chosen;
}

/* Maps */

static void rename_all(io_scanner *s, base_arena *arena, int count, const char **names) {
  int given = 0;
  for (; io_next_item(s, given, "]"); given++) {
    const char *name = io_json_string(s);
    if (given < count) names[given] = base_arena_format(arena, "%s", name);
  }
  if (given != count)
    io_refuse(s->archive, NULL, BASE_INVALID,
              "the list has %d names, and the program takes %d arguments\n"
              "  hint: list one for each, in order; JAX drops unused ones without keep_unused=True",
              given, count);
}

static void rename_some(io_scanner *s, base_arena *arena, int count, const char **names) {
  base_map arguments = {.arena = &s->archive->arena};
  bool *is_renamed = BASE_NEW(arguments.arena, bool, count);
  for (int i = 0; i < count; i++)
    if (names[i]) enter(&arguments, names[i], i);
  for (int i = 0; i < count; i++) enter(&arguments, base_arena_format(arguments.arena, "%d", i), i);
  for (int i = 0; io_next_item(s, i, "}"); i++) {
    const char *old = io_json_key(s);
    const item *argument = find(&arguments, path_of(arguments.arena, old));
    if (!argument || argument->rival || is_renamed[argument->index])
      io_refuse(s->archive, NULL, BASE_INVALID,
                "'%.200s' %s\n  hint: each key is the name or the number of one argument", old,
                !argument         ? "is no argument of the program"
                : argument->rival ? "is the name of several arguments"
                                  : "is an argument that has been renamed already");
    is_renamed[argument->index] = true;
    names[argument->index] = base_arena_format(arena, "%s", io_json_string(s));
  }
}

static void free_arena(void *arena) { base_arena_free(arena); }

void io_rename(base_arena *arena, const char *path, int count, const char **names) {
  base_arena *temp = base_temp_open();
  io_archive *file = BASE_NEW(temp, io_archive, 1);
  base_arena_own(temp, free_arena, &file->arena);
  file->path = path;
  file->input = io_input_in(temp, path, false);
  io_scanner s = io_json_document(temp, file);
  if (io_accept(&s, "["))
    rename_all(&s, arena, count, names);
  else if (io_accept(&s, "{"))
    rename_some(&s, arena, count, names);
  else
    io_expected(&s, "a list or an object of names, in UTF-8,");
  io_expect_end(&s);
  base_temp_close(temp);
}
