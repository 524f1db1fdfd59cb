/* A program is right only while its function would still record it. C gives no sign when that ends,
 * so the function is traced again, in a sandbox (host/sandbox.c), and the programs are compared:
 *
 *   - when memory that it is likely to read has changed (host/snapshot.c), before that call runs;
 *   - at calls 2, 4, 8, …, and when time allows, for all that the snapshot misses.
 *
 * Nor does C give a sign of `y = z` in the body of a branch or loop, which a trace runs whatever
 * the condition. That shows only in what the code after it records. So each body is put on trial:
 * it leaves nothing in the program, which must then be the same whether its blocks run or not.
 *
 * Once memory has been freed, the function may record differently for that reason alone. It is
 * then traced with stand-ins for that memory (host/restore.c), with and without the other changes.
 *
 * A difference is an error, and the new trace is never used: it may have read freed memory. */
#include "trace/api/recheck.h"

#include "base/clock.h"
#include "trace/call/cache.h"
#include "trace/call/code.h"
#include "trace/call/run.h"
#include "trace/host/sandbox.h"
#include "trace/record/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A check that is not due by the count of calls waits this many times as long as the last one took.
 * Half of the 1% is left for the page faults that follow a copy of the process. */
enum { WAIT_FACTOR = 200 };

/* A function that changes what it reads, as a counter does, is run ahead this far. */
enum { MOST_RUNS_AHEAD = 10000 };
static const double SECONDS_AHEAD = 0.02;

typedef enum {
  UNFINISHED, /* it crashed, exited or hung */
  SAME,
  SAME_BUT_FOR_FREED, /* it records differently, though no change that the snapshot sees is why */
  CHANGED,
  FAILED, /* a call in it failed */
  BODY_ASSIGNS,
  READS_WRITTEN_BUFFER,
  NO_MEMORY, /* for the check itself */
} verdict;

typedef struct {
  verdict verdict;
  int body;      /* on trial */
  bool is_proof; /* two traces of its trials ended, and differ */
  char detail[1024];
} finding;

typedef struct {
  trace_fn *fn;
  trace_arrays args;
  const trace_program *known;
  const void *floor; /* of the stack that the sandbox may restore */
  bool is_first;     /* the snapshot is from before the bodies ran, and the program is new */
  bool tries_bodies, runs_ahead, restores_heap;
  const trace_changes *revived; /* NULL, or which memory has stand-ins */
  bool revives_null;
} inquiry;

/* In the sandbox */

typedef struct {
  const inquiry *q;
  const trace_trial *trial;
  trace_program *program;
} attempt;

static void make_attempt(const trace_call *c) {
  attempt *a = c->data;
  a->program = trace_retain(trace_again(a->q->fn, a->q->args, a->q->known, a->trial));
}

/* Trials need only agree with each other, so they may all draw the same numbers. */
static void seed_generators(void) {
  srandom(1);
  srand48(1);
}

/* A program to release, or NULL if the trace failed. */
static trace_program *trace_as_it_is(const inquiry *q, const trace_trial *trial) {
  /* The limit only ends a hang. It must allow for the sandbox's page faults, and a busy machine. */
  enum { SLOWER = 20 };
  attempt a = {q, trial, NULL};
  trace_sandbox_allow(SLOWER * q->known->checks.trace_seconds);
  rg_clear_error();
  if (q->is_first) seed_generators();
  if (q->revived) trace_snapshot_revive(q->known->snapshot, q->revived, q->revives_null);
  TRACE_DO(make_attempt, .data = &a);
  if (!a.program && rg_error_status() == RG_NO_MEMORY) base_throw_no_memory();
  return a.program;
}

/* The same, from the memory as the snapshot has it. */
static trace_program *retrace(const inquiry *q, const trace_trial *trial) {
  trace_snapshot_restore(q->known->snapshot, q->floor, q->restores_heap);
  return trace_as_it_is(q, trial);
}

/* Two traces that fail are the same too. If either has, `where` is nowhere. It releases `other`. */
static bool is_same(const trace_program *program, trace_program *other, base_loc where[2]) {
  where[0] = where[1] = BASE_NOWHERE;
  const bool same =
      program && other ? trace_same_code(program->code, other->code, where) : program == other;
  trace_release(other);
  return same;
}

static bool passes_trial(const inquiry *q, trace_body body, base_loc where[2]) {
  trace_program *skipped = retrace(q, &(trace_trial){.loc = body.loc});
  bool same =
      is_same(skipped, retrace(q, &(trace_trial){body.loc, .runs = {true, false}}), where) &&
      is_same(skipped, retrace(q, &(trace_trial){body.loc, .runs = {false, true}}), where);
  trace_release(skipped);
  if (!same || !body.has_else) return same;
  trace_program *alone = retrace(q, &(trace_trial){body.loc, {false, true}, .keeps_else = true});
  same =
      is_same(alone, retrace(q, &(trace_trial){body.loc, {true, true}, .keeps_else = true}), where);
  trace_release(alone);
  return same;
}

/* If a trial crashes, the verdict stays: the function does not crash when the body runs. Nothing
 * can be learnt of a function that records differently each time. */
static void try_bodies(const inquiry *q, finding *f) {
  base_loc where[2];
  trace_program *plain = retrace(q, NULL);
  const bool is_steady = plain && is_same(plain, retrace(q, NULL), where);
  trace_release(plain);
  f->verdict = is_steady ? BODY_ASSIGNS : UNFINISHED;
  for (f->body = 0; is_steady && f->body < q->known->bodies.len; f->body++) {
    if (passes_trial(q, q->known->bodies.at[f->body], where)) continue;
    f->is_proof = where[1].file != NULL;
    if (f->is_proof)
      snprintf(f->detail, sizeof f->detail, ", at or after %s", trace_loc_str(where[1]));
    return;
  }
  f->verdict = is_steady && q->is_first ? SAME : UNFINISHED;
}

/* A trace in which each wrapped buffer is filled when it is first written. They are put back. */
static trace_program *retrace_filled(const inquiry *q, uint8_t filler) {
  const trace_arrays operands = trace_operands(q->known, q->args);
  void **before = TRACE_SCRATCH(void *, operands.count);
  for (int i = 0; i < operands.count; i++) {
    const trace_array *operand = operands.at[i];
    const size_t bytes = trace_bytes(operand);
    before[i] = q->known->operands.at[i].written && trace_is_filled_on_trial(operand)
                    ? memcpy(trace_scratch(bytes, 1), trace_dense(operand), bytes)
                    : NULL;
  }
  trace_program *program = retrace(q, &(trace_trial){.filler = filler});
  for (int i = 0; i < operands.count; i++)
    if (before[i]) trace_copy_in(operands.at[i], before[i]);
  return program;
}

/* Eager code sees what it has written to a wrapped buffer, and a trace does not. So it must not
 * show if the write leaves large numbers there, of either sign. */
static bool reads_written_buffer(const inquiry *q) {
  base_loc where[2];
  trace_program *plain = retrace(q, &(trace_trial){0});
  return !is_same(plain, retrace_filled(q, 0x41), where) ||
         !is_same(plain, retrace_filled(q, 0xc1), where);
}

static uint64_t hash_buffers(trace_arrays operands) {
  uint64_t hash = 0;
  for (int i = 0; i < operands.count; i++)
    if (trace_is_callers_buffer(operands.at[i])) hash ^= trace_hash_elements(i, operands.at[i]);
  return hash;
}

/* NULL, or how the programs differ. */
static const char *difference(const trace_program *known, const trace_program *again) {
  base_loc where[2];
  if (!trace_same_code(known->code, again->code, where))
    return trace_format("records differently, at or after %s", trace_loc_str(where[1]));
  for (int i = known->arg_count; i < known->operands.len; i++) {
    const trace_array *then = known->operands.at[i].capture, *now = again->operands.at[i].capture;
    if (!trace_same_elements(then, now))
      return trace_format("uses the array made at %s in the place of the one made at %s",
                          trace_loc_str(now->made), trace_loc_str(then->made));
  }
  return NULL;
}

static verdict compare_run(const inquiry *q, int run, finding *f) {
  trace_program *again = retrace(q, NULL);
  if (!again) {
    const char *message = rg_error_message();
    snprintf(f->detail, sizeof f->detail, "now fails (%.*s)", (int)strcspn(message, "\n"), message);
    return FAILED;
  }
  const char *how = difference(q->known, again);
  trace_release(again);
  if (!how) return SAME;
  const char *when =
      run ? trace_format("changes C state that it reads, and %d runs later", run) : "now";
  snprintf(f->detail, sizeof f->detail, "%s %s", when, how);
  return CHANGED;
}

static verdict compare_runs(const inquiry *q, finding *f) {
  const trace_arrays operands = trace_operands(q->known, q->args);
  const uint64_t buffers = hash_buffers(operands);
  verdict v = compare_run(q, 0, f);
  if (v == SAME && hash_buffers(operands) != buffers) {
    snprintf(f->detail, sizeof f->detail, "fills a wrapped buffer, which its program cannot do");
    return CHANGED;
  }
  f->verdict = v; /* a crash from here on is one that no call would meet yet */
  const double end = (double)clock() + SECONDS_AHEAD * CLOCKS_PER_SEC;
  for (int run = 1; v == SAME && q->runs_ahead && run < MOST_RUNS_AHEAD && (double)clock() < end;
       run++) {
    if (!trace_snapshot_refresh(q->known->snapshot)) break;
    if (compare_run(q, run, f) == CHANGED) v = CHANGED;
  }
  return v;
}

static verdict compare_revived(const inquiry *q, finding *f) {
  trace_program *now = trace_as_it_is(q, NULL);
  if (!now) return UNFINISHED;
  if (!difference(q->known, now)) return SAME;
  trace_program *before = retrace(q, NULL);
  if (!before) return UNFINISHED;
  const char *how = difference(before, now);
  if (how) snprintf(f->detail, sizeof f->detail, "now %s", how);
  return how ? CHANGED : SAME_BUT_FOR_FREED;
}

typedef struct {
  const inquiry *q;
  finding *f;
} hearing;

static void hear(void *context) {
  const inquiry *q = ((hearing *)context)->q;
  finding *f = ((hearing *)context)->f;
  if (q->revived) {
    f->verdict = compare_revived(q, f);
    return;
  }
  if (!q->is_first) trace_snapshot_refresh(q->known->snapshot);
  if (q->tries_bodies) try_bodies(q, f);
  if (q->is_first && f->verdict == SAME && q->known->writes_buffer && reads_written_buffer(q))
    *f = (finding){READS_WRITTEN_BUFFER, .is_proof = true};
  if (!q->is_first && f->verdict != BODY_ASSIGNS) f->verdict = compare_runs(q, f);
}

static void inquire(void *context, void *answer) {
  finding *f = answer;
  if (!base_protect(&(base_error){0}, hear, &(hearing){context, f})) f->verdict = NO_MEMORY;
}

/* In the program's own process */

static finding ask(inquiry q) {
  finding f = {.verdict = UNFINISHED};
  q.floor = __builtin_frame_address(0);
  q.restores_heap = q.tries_bodies || q.revived;
  trace_sandbox_run(inquire, &q, &f, sizeof f);
  /* A failure may be the doing of the restored heap, and not of the function. */
  if (q.tries_bodies && f.verdict != SAME && !f.is_proof) {
    f = (finding){.verdict = UNFINISHED};
    q.restores_heap = false;
    trace_sandbox_run(inquire, &q, &f, sizeof f);
  }
  if (f.verdict == NO_MEMORY) base_throw_no_memory();
  if (f.verdict == READS_WRITTEN_BUFFER)
    TRACE_THROW("the function writes a wrapped array, and then reads that memory itself\n"
                "  hint: the write happens when the program runs; read the array, with rg_at");
  if (f.verdict == BODY_ASSIGNS)
    base_throw(BASE_INVALID, q.known->bodies.at[f.body].loc,
               "this body changes a C variable or a handle, and the function then records "
               "differently%s\n  hint: a trace runs the body whatever its condition; write "
               "rg_assign(y, z), not y = z",
               f.detail);
  return f;
}

/* Where the system allows no sandbox, no function with a branch could run if that were an error. */
static void try_first(trace_fn *fn, trace_arrays args, const trace_program *program) {
  const finding f = ask((inquiry){fn, args, program, .is_first = true, .tries_bodies = true});
  if (f.verdict == SAME || !program->bodies.len) return;
  if (trace_sandbox_is_allowed())
    base_throw(
        BASE_INVALID, program->bodies.at[0].loc,
        "the function does not run the same a second time, so this body cannot be checked "
        "for assignments to C variables\n  hint: use sockets, threads and streams before the "
        "call; or see that no body has `y = z` or `n++`, and give the function RG_TRACE_ONCE");
  trace_warn(trace_here.name, "this system refuses fork or seccomp, so branches and loops are not "
                              "checked for assignments to C variables");
}

static bool is_checked(const trace_program *program) {
  return program->host_code_hash && !program->traces_once;
}

static bool needs_trials(const trace_program *program) {
  return program->bodies.len || program->writes_buffer;
}

void trace_check_passing(trace_fn *fn, trace_arrays args, const trace_program *program) {
  static const trace_class passed_class = {.noun = "a trial"};
  if (!is_checked(program) || !needs_trials(program)) return;
  /* The constants are left out, or a number that changes would cost trials at every call. */
  uint64_t key = base_hash_word((uintptr_t)&passed_class, program->code->module->value_count);
  for (int i = 0; i < program->bodies.len; i++) {
    const base_loc loc = program->bodies.at[i].loc;
    key = base_hash_word(base_hash_word(key, (uintptr_t)loc.file), loc.line);
  }
  const uint64_t words[] = {key, program->host_code_hash};
  if (trace_cache_find(words, sizeof words)) return;
  try_first(fn, args, program);
  trace_cache_store(words, sizeof words, trace_new(&passed_class, sizeof(trace_object), 0));
}

/* Every call reads this, and it costs less than base_now. */
static double rough_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* All functions share the budget. Each waits twice as long itself, so that they take turns. */
static _Atomic double budget_returns_at;

static void spend(trace_checks *checks, double seconds) {
  const double now = rough_time();
  checks->due_at = now + 2 * WAIT_FACTOR * seconds;
  budget_returns_at = now + WAIT_FACTOR * seconds;
}

void trace_check_first(trace_fn *fn, trace_arrays args, trace_program *program) {
  trace_checks *checks = &program->checks;
  if (!is_checked(program)) return;
  if (needs_trials(program)) try_first(fn, args, program);
  trace_snapshot_seal(program->snapshot);
  checks->calls = checks->right_at = checks->compared_at = 1;
  checks->due_call = 2;
}

static _Noreturn void refuse_change(trace_checks *checks, uint64_t call, bool is_at_once,
                                    const char *detail) {
  if (!checks->stale_from)
    checks->stale_from = is_at_once ? checks->compared_at + 1 : checks->right_at + 1;
  if (!checks->failed_from) checks->failed_from = call;
  const char *since = "";
  if (checks->stale_from < checks->failed_from)
    since =
        trace_format("; this is call %" PRIu64 ", and results since call %" PRIu64 " may be stale",
                     call, checks->stale_from);
  TRACE_THROW("C state has changed since the function was traced: it %s%s\n"
              "  hint: pass what changes as an argument, update an array with rg_assign, or call "
              "rg_forget to trace again; RG_TRACE_ONCE keeps what the first trace read",
              detail, since);
}

static finding examine(inquiry q, const trace_changes *changes) {
  finding f = ask(q);
  if (f.verdict == SAME || !changes->any_freed) return f;
  q.revived = changes;
  f = ask(q);
  /* If the function does without a pointer that is now NULL, that is a change. */
  q.revives_null = true;
  return f.verdict == UNFINISHED ? ask(q) : f;
}

/* If the function does not run to its end, what it is likely to read must stay as it was. */
static bool shows_change(verdict v, const trace_changes *changes) {
  return v == CHANGED || ((v == UNFINISHED || v == FAILED) && changes->likely_read);
}

static void recheck(trace_fn *fn, trace_arrays args, trace_program *program, uint64_t call) {
  trace_checks *checks = &program->checks;
  const double start = base_now();
  const trace_changes changes = trace_snapshot_compare(program->snapshot);
  const bool tries_bodies = program->bodies.len && changes.in_use && !changes.any_freed;
  const inquiry q = {fn, args, program, .tries_bodies = tries_bodies,
                     .runs_ahead = checks->right_at == 1};
  const finding f = examine(q, &changes);
  if (shows_change(f.verdict, &changes))
    refuse_change(checks, call, changes.in_use && !changes.may_have_missed,
                  f.verdict == UNFINISHED
                      ? "can reach memory that has new values, and cannot be run again to see "
                        "whether they matter"
                      : f.detail);
  trace_snapshot_accept(program->snapshot, &changes);
  checks->right_at = checks->compared_at = call;
  checks->stale_from = checks->failed_from = 0;
  while (checks->due_call <= call) checks->due_call = 2 * checks->due_call;
  spend(checks, base_now() - start);
  if (f.verdict != SAME && !atomic_exchange(&checks->is_blind, true))
    trace_warn(
        trace_here.name,
        "the function does not run the same a second time, so only the memory that it can "
        "reach is checked for changes\n  hint: if it is meant to run once, give it RG_TRACE_ONCE");
}

static bool is_due(const trace_checks *checks, uint64_t call, double now) {
  if (checks->failed_from) return true;
  if (call >= checks->due_call && !checks->is_blind) return true;
  return now >= checks->due_at && now >= budget_returns_at;
}

/* Whether this call compares all of the snapshot. In a long run of short calls, only so many do as
 * take a tenth of the time, and 50 ns of each call. The first 10 ms of comparing are free. */
static bool can_afford(trace_checks *checks, double cost, uint64_t call, double now) {
  enum { SHARE = 10 };
  if ((double)(call - checks->compared_at) * 50e-9 >= cost) return true;
  const double paid_until = checks->paid_until > now ? checks->paid_until : now;
  if (paid_until > now + SHARE * 10e-3) return false;
  atomic_store_explicit(&checks->paid_until, paid_until + SHARE * cost, memory_order_relaxed);
  return true;
}

void trace_check_call(trace_fn *fn, trace_arrays args, trace_program *program, bool always) {
  trace_checks *checks = &program->checks;
  if (!is_checked(program)) return;
  /* Threads may lose a count, which costs less than to add atomically. */
  const uint64_t call = atomic_load_explicit(&checks->calls, memory_order_relaxed) + 1;
  atomic_store_explicit(&checks->calls, call, memory_order_relaxed);
  const double now = rough_time();
  const bool compares_all = can_afford(checks, trace_snapshot_cost(program->snapshot), call, now);
  if (always || is_due(checks, call, now) ||
      trace_snapshot_differs(program->snapshot, !compares_all)) {
    recheck(fn, args, program, call);
  } else if (compares_all) {
    atomic_store_explicit(&checks->compared_at, call, memory_order_relaxed);
  }
}
