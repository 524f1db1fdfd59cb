/* Recording the runs of a program's steps. */
#include "profile/profile.h"

#include "base/clock.h"

#include <math.h>
#include <string.h>

enum { MOST_EVENTS = 1 << 16, SMALLEST_PAGE = 4096 };

static double time_the_clock(void) {
  enum { TRIES = 8, READINGS = 32 };
  double least = INFINITY;
  for (int attempt = 0; attempt < TRIES; attempt++) {
    const double start = base_now();
    for (int i = 1; i < READINGS; i++) base_now();
    least = fmin(least, (base_now() - start) / READINGS);
  }
  return least;
}

profile_log *profile_new(base_arena *arena) {
  profile_log *profile = BASE_NEW(arena, profile_log, 1);
  profile->arena = arena;
  profile->events = BASE_NEW(arena, profile_event, MOST_EVENTS);
  profile->clock_seconds = time_the_clock();
  return profile;
}

static const char *kept(profile_log *profile, const char *text) {
  return text ? base_arena_format(profile->arena, "%s", text) : "";
}

profile_op profile_op_of(profile_log *profile, const ir_op *op, double work) {
  const char *name = ir_ops[op->code].name, *dot = strchr(name, '.');
  return (profile_op){{kept(profile, op->loc.file), op->loc.line, op->loc.column},
                      dot ? dot + 1 : name,
                      op->out_count ? ir_type_str(profile->arena, op->out[0]->type) : "",
                      work};
}

int profile_add(profile_log *profile, profile_row row) {
  row.name = kept(profile, row.name);
  row.shapes = kept(profile, row.shapes);
  row.ops = base_arena_copy(profile->arena, row.ops, row.op_count, sizeof *row.ops);
  BASE_PUSH(profile->arena, &profile->rows, row);
  return profile->rows.len - 1;
}

static void touch(volatile char *memory, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += SMALLEST_PAGE) memory[at] = memory[at];
}

void profile_start_call(profile_log *profile) {
  if (!profile->calls) touch((char *)profile->events, MOST_EVENTS * sizeof(profile_event));
  profile->call_started = base_now();
}

void profile_touch(profile_log *profile, void *memory, int64_t bytes) {
  if (profile->calls) return;
  touch(memory, bytes);
  profile->call_started = base_now();
}

void profile_start(profile_log *profile) { profile->started = base_now(); }

void profile_end(profile_log *profile, int64_t row) {
  profile_end_after(profile, row, fmax(base_now() - profile->started - profile->clock_seconds, 0));
}

void profile_end_after(profile_log *profile, int64_t row, double seconds) {
  profile->rows.at[row].runs++;
  profile->rows.at[row].seconds += seconds;
  if (profile->event_count < MOST_EVENTS)
    profile->events[profile->event_count++] = (profile_event){(int)row, profile->started, seconds};
}

void profile_end_call(profile_log *profile) {
  profile->seconds += base_now() - profile->call_started;
  profile->calls++;
}

void profile_reset(profile_log *profile) {
  for (int i = 0; i < profile->rows.len; i++)
    profile->rows.at[i].runs = 0, profile->rows.at[i].seconds = 0;
  profile->event_count = 0;
  profile->calls = 0;
  profile->seconds = 0;
}
