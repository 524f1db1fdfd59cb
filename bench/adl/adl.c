/* Runs the eight tasks on generated events, checks each histogram against a C loop's, and times
 * both. It fails if they differ, or if Reagent is the slower.
 *
 *   adl [EVENTS [FILE.npz]]
 *
 * The file gets the events, the histograms and Reagent's times, for with_awkward.py. */
#include "adl.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 5 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

static void *allocate(int64_t count) {
  void *memory = calloc(count + 1, sizeof(float));
  if (!memory) exit(2);
  return memory;
}

static float exponential(double mean) { return (float)(-mean * log1p(-drand48())); }
static float angle(void) { return (float)(M_PI * (2 * drand48() - 1)); }

/* The numbers of particles are geometric, so that a few events have dozens. */
static particles generate(int count, int kind) {
  static const double mean_count[] = {3.2, 1.4, 0.6}, least_pt[] = {15, 3, 5},
                      mass[] = {0, 0.106, 0.0005};
  particles p = {.first = allocate(count)};
  for (int event = 0; event < count; event++)
    p.first[event + 1] = p.first[event] + (int)exponential(1 / log1p(1 / mean_count[kind]));
  for (int field = 0; field < FIELDS; field++) p.fields[field] = allocate(p.first[count]);
  for (int i = 0; i < p.first[count]; i++) {
    p.fields[PT][i] = (float)least_pt[kind] + exponential(22);
    p.fields[ETA][i] = (float)(3 * (drand48() - drand48()));
    p.fields[PHI][i] = angle();
    p.fields[MASS][i] = kind == JETS ? 2 + exponential(6) : (float)mass[kind];
    p.fields[EXTRA][i] = kind == JETS ? (float)drand48() : drand48() < 0.5 ? -1 : 1;
  }
  return p;
}

static rg_list columns_of(const events *all) {
  rg_array columns[KINDS * FIELDS + 2], *next = columns;
  for (const particles *p = all->of; p < all->of + KINDS; p++)
    for (int field = 0; field < FIELDS; field++)
      *next++ = rg_ragged(rg_wrap(p->fields[field], RG_F32, RG_SHAPE(p->first[all->count])),
                          rg_wrap(p->first, RG_I32, RG_SHAPE(all->count + 1)));
  *next++ = rg_from(all->met, RG_F32, RG_SHAPE(all->count));
  *next++ = rg_from(all->met_phi, RG_F32, RG_SHAPE(all->count));
  return rg_list_from(columns, KINDS * FIELDS + 2);
}

/* Rounding moves a few entries across the edge of a bin or a cut. */
static bool agree(rg_array found, const int64_t *counts) {
  rg_array expected = rg_from(counts, RG_I64, rg_shape_of(found));
  const double total = rg_item(rg_sum(expected));
  return total > 0 && rg_item(rg_sum(rg_abs(rg_sub(found, expected)))) <= 4 + 2e-4 * total;
}

/* Returns whether the task is right, and as fast as its loop. */
static bool race(int task, const events *all, rg_list columns, rg_array *found, double *best) {
  const rg_fn compiled = rg_jit(function_of_task(task));
  int64_t counts[2 * BINS];
  double best_loop = *best = INFINITY;
  const double start = now();
  *found = rg_call1(compiled, columns);
  const double first = now() - start;
  for (int round = 0; round < ROUNDS; round++) {
    memset(counts, 0, sizeof counts);
    const double before = now();
    loops[task](all, counts);
    const double between = now();
    rg_call_into(compiled, *found, columns);
    rg_wait(*found);
    *best = fmin(*best, now() - between);
    best_loop = fmin(best_loop, between - before);
  }
  const bool is_right = agree(*found, counts), is_fast = *best <= best_loop;
  printf("%4d %12.1f %12.2f %12.2f %8.2f%s\n", task + 1, 1e3 * first, 1e3 * *best, 1e3 * best_loop,
         best_loop / *best,
         !is_right ? "  WRONG"
         : is_fast ? ""
                   : "  MISSED");
  return is_right && is_fast;
}

static void save(const char *path, rg_list columns, const rg_array *found, const double *seconds) {
  rg_array arrays[KINDS * (FIELDS + 1) + 2 + TASKS + 1], *next = arrays;
  for (int i = 0; i < KINDS * FIELDS; i++) {
    if (i % FIELDS == 0) *next++ = rg_ragged_offsets(rg_get(columns, i));
    *next++ = rg_ragged_values(rg_get(columns, i));
  }
  for (int i = -2; i < 0; i++) *next++ = rg_get(columns, rg_count(columns) + i);
  for (int task = 0; task < TASKS; task++) *next++ = found[task];
  *next++ = rg_from(seconds, RG_F64, RG_SHAPE(TASKS));
  rg_save(path, rg_list_from(arrays, (int)(next - arrays)));
}

int main(int argc, char **argv) {
  RG_SCOPE;
  static events all;
  all.count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1000000;
  if (all.count < 1000 || all.count > 50000000) {
    fputs("usage: adl [EVENTS [FILE.npz]], with 1,000 to 50,000,000 events\n", stderr);
    return 2;
  }
  all.met = allocate(all.count), all.met_phi = allocate(all.count);
  for (int event = 0; event < all.count; event++)
    all.met[event] = exponential(25), all.met_phi[event] = angle();
  for (int kind = 0; kind < KINDS; kind++) all.of[kind] = generate(all.count, kind);
  const rg_list columns = columns_of(&all);

  printf("task   first call   Reagent ms    C loop ms  speed-up\n");
  rg_array found[TASKS];
  double seconds[TASKS];
  bool all_met = true;
  for (int task = 0; task < TASKS; task++)
    all_met &= race(task, &all, columns, &found[task], &seconds[task]);
  if (argc > 2) save(argv[2], columns, found, seconds);
  return rg_failed() || !all_met;
}
