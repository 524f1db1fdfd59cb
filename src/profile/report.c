/* Prints a profile as tables, or as a timeline. */
#include "profile/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 15 }; /* of a table, so that the three fit on a screen or two */

static const char *file_of(const base_loc *loc) { return loc->file ? loc->file : ""; }

static const char *without_folders(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static int by_location(const void *left, const void *right) {
  int by_file = strcmp(file_of(left), file_of(right));
  return by_file ? by_file : ((const base_loc *)left)->line - ((const base_loc *)right)->line;
}

/* As in "model.c:12-15,40 layer.c:7". */
static const char *describe_lines(base_arena *arena, const profile_row *row) {
  const int count = row->op_count;
  base_loc *locs = BASE_NEW(arena, base_loc, count);
  for (int i = 0; i < count; i++) locs[i] = row->ops[i].loc;
  if (count) qsort(locs, count, sizeof *locs, by_location);
  base_text text = {.arena = arena};
  const char *file = "";
  for (int first = 0, last; first < count; first = last + 1) {
    const char *own = file_of(&locs[first]);
    for (last = first; last + 1 < count && !strcmp(file_of(&locs[last + 1]), own) &&
                       locs[last + 1].line <= locs[last].line + 1;)
      last++;
    if (!*own) continue;
    if (strcmp(own, file) != 0)
      base_text_format(&text, "%s%s:", text.len ? " " : "", without_folders(own));
    else
      base_text_put(&text, ",");
    file = own;
    base_text_format(&text, "%d", locs[first].line);
    if (locs[last].line != locs[first].line) base_text_format(&text, "-%d", locs[last].line);
  }
  return text.len ? text.at : "";
}

/* Tables */

/* A line of a table: all that has one name and the same shapes. */
typedef struct {
  const char *name, *shapes;
  int steps;
  const profile_row *first; /* of those steps */
  const profile_op *op;     /* of a source line: the one that takes the longest */
  double seconds, op_seconds, runs, bytes, operations;
} total;

typedef struct {
  base_map by_name;
  BASE_LIST(total *) all;
} table;

static bool same_total(const void *item, const void *key) {
  const total *a = item, *b = key;
  return !strcmp(a->name, b->name) && !strcmp(a->shapes, b->shapes);
}

static total *total_for(table *t, const char *name, const char *shapes) {
  const total key = {name, .shapes = shapes};
  const uint64_t hash =
      base_hash_bytes(base_hash_bytes(0, name, strlen(name)), shapes, strlen(shapes));
  total *found = base_map_find(&t->by_name, hash, same_total, &key);
  if (found) return found;
  found = base_arena_copy(t->by_name.arena, &key, 1, sizeof key);
  base_map_put(&t->by_name, hash, same_total, &key, found);
  BASE_PUSH(t->by_name.arena, &t->all, found);
  return found;
}

static void add_step(total *to, const profile_row *row) {
  if (!to->steps++) to->first = row;
  to->seconds += row->seconds;
  to->runs += (double)row->runs;
  to->bytes += (double)row->runs * (double)row->bytes;
  to->operations += (double)row->runs * (double)row->operations;
}

static void share_among_lines(table *lines, const profile_row *row) {
  double work = 0;
  for (int i = 0; i < row->op_count; i++) work += row->ops[i].work;
  for (const profile_op *op = row->ops; work > 0 && op < row->ops + row->op_count; op++) {
    if (!*file_of(&op->loc)) continue;
    const char *place =
        base_arena_format(lines->by_name.arena, "%s:%d", op->loc.file, op->loc.line);
    total *line = total_for(lines, place, "");
    const double seconds = row->seconds * op->work / work;
    line->seconds += seconds;
    if (seconds >= line->op_seconds) line->op = op, line->op_seconds = seconds;
  }
}

static int slowest_first(const void *left, const void *right) {
  double a = (*(total *const *)left)->seconds, b = (*(total *const *)right)->seconds;
  return (a < b) - (a > b);
}

typedef struct {
  base_text text;
  double calls, seconds; /* in all */
} printer;

static void put_time(printer *p, const char *name, double seconds) {
  base_text_format(&p->text, "%-26s %5.1f%% %10.2f", name, 100 * seconds / fmax(p->seconds, 1e-12),
                   1e6 * seconds / p->calls);
}

static void put_work(printer *p, const total *t) {
  const double rate = t->seconds > 0 ? 1e-9 / t->seconds : 0;
  base_text_format(&p->text, " %6.0f %12.0f %7.1f %12.0f %7.1f", t->runs / p->calls,
                   t->bytes / p->calls, rate * t->bytes, t->operations / p->calls,
                   rate * t->operations);
}

/* The timeline has each step's source in full. */
static void put_source(printer *p, const total *t) {
  enum { LONGEST = 48 };
  const char *lines = describe_lines(p->text.arena, t->first);
  int length = (int)strlen(lines);
  if (length > LONGEST) length = LONGEST + (int)strcspn(lines + LONGEST, ", ");
  base_text_format(&p->text, "  %s  %.*s%s", t->shapes, length, lines,
                   t->steps > 1 || lines[length] ? " and more" : "");
}

typedef enum { KINDS, LINES, STEPS } subject;

static void put_table(printer *p, const table *t, subject about) {
  static const char *const titles[] = {"kind", "source line", "kernel"};
  static const char *const last_titles[] = {"", "  slowest op", "  shapes and source"};
  if (!t->all.len) return;
  qsort((void *)t->all.at, t->all.len, sizeof(total *), slowest_first);
  base_text_format(&p->text, "\n%-26s %6s %10s", titles[about], "share", "us");
  if (about != LINES)
    base_text_format(&p->text, " %6s %12s %7s %12s %7s", "runs", "bytes", "GB/s", "operations",
                     "Gop/s");
  base_text_format(&p->text, "%s\n", last_titles[about]);
  const int shown = t->all.len > MOST_LINES && about != KINDS ? MOST_LINES - 1 : t->all.len;
  for (int i = 0; i < shown; i++) {
    const total *line = t->all.at[i];
    put_time(p, without_folders(line->name), line->seconds);
    if (about == LINES)
      base_text_format(&p->text, "  %s %s", line->op->name, line->op->shape);
    else
      put_work(p, line);
    if (about == STEPS) put_source(p, line);
    base_text_put(&p->text, "\n");
  }
  if (shown == t->all.len) return;
  double rest = 0;
  for (int i = shown; i < t->all.len; i++) rest += t->all.at[i]->seconds;
  put_time(p, base_arena_format(p->text.arena, "%d others", t->all.len - shown), rest);
  base_text_put(&p->text, "\n");
}

base_text profile_table(const profile_log *profile) {
  table tables[STEPS + 1];
  for (subject about = KINDS; about <= STEPS; about++)
    tables[about] = (table){.by_name.arena = profile->arena};
  printer p = {{.arena = profile->arena}, .calls = (double)base_max(profile->calls, 1)};
  double between_steps = profile->seconds - profile->clock_seconds * (double)profile->calls;
  for (const profile_row *row = profile->rows.at; row < profile->rows.at + profile->rows.len;
       row++) {
    if (!row->runs) continue;
    add_step(total_for(&tables[KINDS], row->kind, ""), row);
    share_among_lines(&tables[LINES], row);
    add_step(total_for(&tables[STEPS], row->name, row->shapes), row);
    p.seconds += row->seconds;
    between_steps -= row->seconds + 2 * profile->clock_seconds * (double)row->runs;
  }
  p.seconds += total_for(&tables[KINDS], "scalars and control", "")->seconds =
      fmax(between_steps, 0);
  base_text_format(&p.text, "a call takes %.2f us\n", 1e6 * p.seconds / p.calls);
  for (subject about = KINDS; about <= STEPS; about++) put_table(&p, &tables[about], about);
  return p.text;
}

/* The timeline */

static void put_json_string(base_text *text, const char *string) {
  base_text_put(text, "\"");
  for (const unsigned char *c = (const unsigned char *)string; *c; c++)
    base_text_format(text, *c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
  base_text_put(text, "\"");
}

/* In whole numbers, since a locale may change the decimal point of %f. */
static void put_microseconds(base_text *text, const char *key, double seconds) {
  long long nanoseconds = (long long)(seconds * 1e9);
  base_text_format(text, ", \"%s\": %lld.%03lld", key, nanoseconds / 1000, nanoseconds % 1000);
}

base_text profile_timeline(const profile_log *profile) {
  base_text text = {.arena = profile->arena};
  const char **lines = BASE_NEW(profile->arena, const char *, profile->rows.len);
  for (int i = 0; i < profile->rows.len; i++)
    lines[i] = describe_lines(profile->arena, &profile->rows.at[i]);
  base_text_put(&text, "{\"traceEvents\": [");
  for (int i = 0; i < profile->event_count; i++) {
    const profile_event *event = &profile->events[i];
    const profile_row *row = &profile->rows.at[event->row];
    base_text_format(&text, "%s\n{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": ", i ? "," : "");
    put_json_string(&text, row->name);
    base_text_format(&text, ", \"cat\": \"%s\"", row->kind);
    put_microseconds(&text, "ts", event->start - profile->events[0].start);
    put_microseconds(&text, "dur", event->seconds);
    base_text_format(&text, ", \"args\": {\"bytes\": %lld, \"operations\": %lld, \"source\": ",
                     (long long)row->bytes, (long long)row->operations);
    put_json_string(&text, lines[event->row]);
    base_text_put(&text, ", \"shapes\": ");
    put_json_string(&text, row->shapes);
    base_text_put(&text, "}}");
  }
  base_text_put(&text, "\n]}\n");
  return text;
}
