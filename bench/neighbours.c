/* Races molecular dynamics, whose neighbour list is rebuilt as it runs, against the loops that a C
 * programmer would write. It fails if the atoms end elsewhere, or if it misses a target.
 *
 *   neighbours [LATTICE_CELLS [STEPS]]
 *
 * The system is the usual Lennard-Jones melt: an fcc lattice at the density 0.8442 and the
 * temperature 1.44, in a periodic box. Both sides list the pairs within CUTOFF + SKIN with the same
 * C loop over cells, and do so again once an atom has moved SKIN / 2. C then visits each pair once.
 * Reagent's step takes a table of each atom's neighbours, whose number of rows varies. */
#include <reagent/reagent.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DENSITY 0.8442
#define CUTOFF 2.5
#define SKIN 0.3
#define DT 0.005

enum { MOST_NEIGHBOURS = 128, AROUND = 27, ROUNDS = 3, FIRST_BUILDS = 10 };

typedef double vector[3];

static int atoms, side; /* the box has so many cells along an edge */
static double box;

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* So many bytes for each atom. There are more atoms than cells. */
static void *allocate(size_t bytes) {
  void *memory = calloc(atoms, bytes);
  if (!memory) exit(2);
  return memory;
}

static int cell_beside(int cell, int k) {
  const int x = (cell / side / side + k / 9 + side - 1) % side,
            y = (cell / side + k / 3 % 3 + side - 1) % side, z = (cell + k % 3 + side - 1) % side;
  return (x * side + y) * side + z;
}

/* In C */

typedef struct {
  vector *x, *v, *f, *listed_at;
  int *first, *next, *ends, *list;
} loops;

static inline double gap(const vector a, const vector b, vector d) {
  for (int k = 0; k < 3; k++) d[k] = a[k] - b[k] - box * rint((a[k] - b[k]) * (1 / box));
  return d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
}

static int cell_of(const vector x) {
  int cell = 0;
  for (int k = 0; k < 3; k++)
    cell = cell * side + ((int)floor(x[k] * side / box) % side + side) % side;
  return cell;
}

/* An atom meets the later ones of its cell, and those of half the cells around it. */
static void list_pairs(const loops *s) {
  memset(s->first, -1, (size_t)side * side * side * sizeof(int));
  for (int i = atoms - 1; i >= 0; i--) {
    s->next[i] = s->first[cell_of(s->x[i])];
    s->first[cell_of(s->x[i])] = i;
  }
  for (int i = 0, count = 0; i < atoms; s->ends[i++] = count)
    for (int k = AROUND / 2, cell = cell_of(s->x[i]); k < AROUND; k++)
      for (int j = k == AROUND / 2 ? s->next[i] : s->first[cell_beside(cell, k)]; j >= 0;
           j = s->next[j]) {
        s->list[count] = j;
        count += gap(s->x[i], s->x[j], (vector){0}) < (CUTOFF + SKIN) * (CUTOFF + SKIN);
      }
  memcpy(s->listed_at, s->x, atoms * sizeof(vector));
}

static void find_forces(const loops *s, vector *restrict f) {
  memset(f, 0, atoms * sizeof(vector));
  for (int i = 0, p = 0; i < atoms; i++) {
    vector own = {0}, d;
    for (; p < s->ends[i]; p++) {
      const int j = s->list[p];
      const double r2 = gap(s->x[i], s->x[j], d);
      if (r2 >= CUTOFF * CUTOFF) continue;
      const double s2 = 1 / r2, s6 = s2 * s2 * s2, push = 24 * s6 * (2 * s6 - 1) * s2;
      for (int k = 0; k < 3; k++) own[k] += push * d[k], f[j][k] -= push * d[k];
    }
    for (int k = 0; k < 3; k++) f[i][k] += own[k];
  }
}

/* Leapfrog steps. */
static void run_loops(const loops *s, int steps) {
  for (double moved = INFINITY; steps--;) {
    if (moved > SKIN * SKIN / 4) list_pairs(s);
    find_forces(s, s->f);
    moved = 0;
    for (int i = 0; i < atoms; i++) {
      for (int k = 0; k < 3; k++) s->x[i][k] += DT * (s->v[i][k] += DT * s->f[i][k]);
      const double r2 = gap(s->x[i], s->listed_at[i], (vector){0});
      if (r2 > moved) moved = r2;
    }
  }
}

/* In arrays. Positions and velocities are f64[3,atoms]. */

static rg_array nearest(rg_array d) { return rg_sub(d, rg_mul(box, rg_round(rg_mul(d, 1 / box)))); }

/* Column i of the table gets the neighbours of atom i, and then i itself. Returns its rows. */
static int tabulate(const loops *s, int32_t *table) {
  int *counts = memset(s->next, 0, atoms * sizeof *counts), rows = 0;
  for (int i = 0, p = 0; i < atoms; i++) {
    for (; p < s->ends[i]; p++) {
      const int j = s->list[p];
      if (counts[i] == MOST_NEIGHBOURS || counts[j] == MOST_NEIGHBOURS) exit(2);
      table[counts[i]++ * atoms + i] = j;
      table[counts[j]++ * atoms + j] = i;
    }
  }
  for (int i = 0; i < atoms; i++) rows = counts[i] > rows ? counts[i] : rows;
  for (int i = 0; i < atoms; i++)
    for (int k = counts[i]; k < rows; k++) table[k * atoms + i] = i;
  return rows;
}

/* One leapfrog step. Returns the square of the furthest move since the list was made. */
static rg_array advance(rg_array x, rg_array v, rg_array neighbours, rg_array listed_at) {
  rg_array d[3], r2 = rg_zeros(RG_F64, RG_SHAPE(1));
  for (int k = 0; k < 3; k++) {
    d[k] = nearest(rg_sub(rg_at(x, k), rg_take(rg_at(x, k), neighbours, RG_UNCHECKED)));
    r2 = rg_add(r2, rg_square(d[k]));
  }
  rg_array s2 = rg_div(1, r2), s6 = rg_mul(rg_square(s2), s2);
  rg_array push = rg_where(rg_logical_and(rg_greater(r2, 0), rg_less(r2, CUTOFF * CUTOFF)),
                           rg_mul(rg_mul(rg_mul(24, s6), rg_sub(rg_mul(2, s6), 1)), s2), 0);
  for (int k = 0; k < 3; k++) d[k] = rg_sum(rg_mul(push, d[k]), RG_AXIS(0));
  rg_add_at(v, rg_mul(DT, rg_stack(d[0], d[1], d[2])));
  rg_add_at(x, rg_mul(DT, v));
  return rg_max(rg_sum(rg_square(rg_sub(x, listed_at)), RG_AXIS(0)));
}

typedef struct {
  rg_fn advance;
  int builds, compiles, last_to_compile, fewest, most;
} record;

static void run_arrays(record *r, const loops *s, int steps) {
  RG_SCOPE;
  int32_t *table = allocate(MOST_NEIGHBOURS * sizeof *table);
  const rg_array rows = rg_wrap(table, RG_I32, RG_SHAPE(MOST_NEIGHBOURS, atoms));
  const rg_array places = rg_transpose(rg_wrap(s->x, RG_F64, RG_SHAPE(atoms, 3)));
  const rg_array x = rg_zeros(RG_F64, RG_SHAPE(3, atoms)), v = rg_zeros_like(x);
  rg_assign(x, places);
  rg_assign(v, rg_transpose(rg_wrap(s->v, RG_F64, RG_SHAPE(atoms, 3))));
  while (steps && !rg_failed()) {
    RG_SCOPE;
    list_pairs(s);
    const int most = tabulate(s, table);
    const rg_array neighbours = rg_at(rows, RG_RANGE(0, most)), listed_at = rg_copy(x);
    do steps--;
    while (rg_item(rg_call1(r->advance, x, v, neighbours, listed_at)) <= SKIN * SKIN / 4 && steps);
    rg_assign(places, x);
    r->builds++;
    if (rg_compile_count(r->advance) > r->compiles) r->last_to_compile = r->builds;
    r->compiles = rg_compile_count(r->advance);
    r->fewest = most < r->fewest ? most : r->fewest;
    r->most = most > r->most ? most : r->most;
  }
  free(table);
}

/* The race */

static rg_array lattice(int cells) {
  static const double basis[][3] = {{0, 0, 0}, {0, 0.5, 0.5}, {0.5, 0, 0.5}, {0.5, 0.5, 0}};
  rg_array corner = rg_stack(
      rg_unravel_index(rg_arange(RG_I64, 0, atoms / 4), RG_SHAPE(cells, cells, cells)), RG_AXIS(1));
  rg_array sites = rg_add(rg_expand_dims(corner, 1), rg_from(basis, RG_F64, RG_SHAPE(4, 3)));
  return rg_mul(rg_reshape(sites, RG_SHAPE(atoms, 3)), box / cells);
}

int main(int argc, char **argv) {
  RG_SCOPE;
  const int cells = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 12,
            steps = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 300;
  if (cells < 6 || cells > 40 || steps < 100) {
    fprintf(stderr, "usage: neighbours [LATTICE_CELLS, 6 to 40 [STEPS, 100 or more]]\n");
    return 2;
  }
  atoms = 4 * cells * cells * cells;
  box = cbrt(atoms / DENSITY);
  side = (int)(box / (CUTOFF + SKIN));
  const rg_array speeds = rg_mul(rg_normal(rg_rng_new(1), RG_F64, RG_SHAPE(atoms, 3)), 1.2);
  const rg_array start = rg_stack(lattice(cells), speeds);
  vector *vectors = allocate(4 * sizeof(vector));
  int *integers = allocate((3 + MOST_NEIGHBOURS) * sizeof(int));
  const size_t n = atoms;
  const loops s = {vectors,  vectors + n,  vectors + 2 * n,  vectors + 3 * n,
                   integers, integers + n, integers + 2 * n, integers + 3 * n};
  const rg_array x = rg_wrap(s.x, RG_F64, RG_SHAPE(atoms, 3));
  record r = {rg_jit(rg_func(advance), RG_VARYING("2[neighbours]")), .fewest = MOST_NEIGHBOURS};
  double in_c = INFINITY, cold = 0, warm = INFINITY, apart = 0;
  for (int round = 0; round < ROUNDS && !rg_failed(); round++) {
    RG_SCOPE;
    rg_read(start, vectors, 2 * n * sizeof(vector));
    double begun = now();
    run_loops(&s, steps);
    in_c = fmin(in_c, now() - begun);
    const rg_array by_c = rg_copy(x);
    rg_read(start, vectors, 2 * n * sizeof(vector));
    begun = now();
    run_arrays(&r, &s, steps);
    *(round ? &warm : &cold) = fmin(now() - begun, warm);
    const double furthest = rg_item(rg_max(rg_abs(rg_sub(x, by_c))));
    if (!(furthest <= apart)) apart = furthest;
  }
  free(vectors), free(integers);
  printf("%d atoms end at most %.1e apart after %d steps and %d lists of %d to %d neighbours.\n",
         atoms, apart, steps, r.builds / ROUNDS, r.fewest, r.most);
  if (rg_failed() || !(apart < 1e-6)) return 1;
  printf("There are %d compiles, and the last is for list %d.\n", r.compiles, r.last_to_compile);
  printf("C takes %.3f s, and Reagent %.3f s: %.2f times as fast, and %.2f with compiling.\n", in_c,
         warm, in_c / warm, in_c / cold);
  return r.last_to_compile > FIRST_BUILDS || warm >= in_c;
}
