/* Where the time of an executable goes. A back end adds a row for each step as it compiles, and the
 * executable marks the start and end of each call and step as it runs, on one thread at a time. */
#ifndef PROFILE_PROFILE_H
#define PROFILE_PROFILE_H

#include "ir/ir.h"

/* One op of a step. Fused ops cannot be timed apart, so each gets a share by its `work`. */
typedef struct {
  base_loc loc;
  const char *name, *shape;
  double work;
} profile_op;

typedef struct {
  const char *name;
  const char *kind;   /* of work, such as "reduction" */
  const char *shapes; /* what it works on */
  profile_op *ops;
  int op_count;
  int64_t bytes, operations; /* of one run: the arrays read and written, and the arithmetic */
  int64_t runs;
  double seconds;
} profile_row;

typedef struct {
  int row;
  double start, seconds;
} profile_event;

typedef struct profile_log {
  base_arena *arena;
  BASE_LIST(profile_row) rows;
  profile_event *events; /* the first runs, for a timeline */
  int event_count;
  int64_t calls;
  double seconds;       /* of all calls, with the time of the marks */
  double clock_seconds; /* that it takes to read the clock */
  double call_started, started;
} profile_log;

/* profile.c: recording. Only the first three throw. */

profile_log *profile_new(base_arena *arena);
profile_op profile_op_of(profile_log *profile, const ir_op *op, double work);
/* Keeps a copy of the row, and returns its number. */
int profile_add(profile_log *profile, profile_row row);

void profile_start_call(profile_log *profile);
/* In the first call, takes the page faults of memory that is to be written, which a warm call would
 * not have. The call's time starts afresh. */
void profile_touch(profile_log *profile, void *memory, int64_t bytes);
void profile_start(profile_log *profile);
void profile_end(profile_log *profile, int64_t row);
/* The same, for a step that a device has timed. */
void profile_end_after(profile_log *profile, int64_t row, double seconds);
void profile_end_call(profile_log *profile);
/* Forgets the runs so far, such as those that warmed the caches. */
void profile_reset(profile_log *profile);

/* report.c. These throw. */

/* The time of one call, and then its parts by kind, by source line and by step, slowest first. */
base_text profile_table(const profile_log *profile);
/* The timeline in the JSON trace event format, which Perfetto opens. */
base_text profile_timeline(const profile_log *profile);

#endif
