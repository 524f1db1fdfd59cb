/* The eight tasks of the IRIS-HEP benchmarks for analysis description languages. */
#ifndef BENCH_ADL_ADL_H
#define BENCH_ADL_ADL_H

#include <reagent/reagent.h>

enum { TASKS = 8, BINS = 100 };

/* `extra` is a jet's b-tag, or a lepton's charge. */
enum { PT, ETA, PHI, MASS, EXTRA, FIELDS };
enum { JETS, MUONS, ELECTRONS, KINDS };

typedef struct {
  int32_t *first; /* each event's first particle, and last their number */
  float *fields[FIELDS];
} particles;

typedef struct {
  int count;
  float *met, *met_phi; /* the missing transverse momentum */
  particles of[KINDS];
} events;

/* The ranges of the histograms, of which the sixth task has two. Momenta are in GeV. */
static const float most_momentum = 200, most_tag = 1;
static const float z_mass = 91.2F, top_mass = 172.5F;

/* Each adds to the counts of one or two histograms (loops.c). */
extern void (*const loops[TASKS])(const events *all, int64_t *counts);

/* It returns them. The columns are FIELDS for each kind, then met and met_phi (tasks.c). */
rg_fn function_of_task(int task);

#endif
