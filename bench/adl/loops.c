/* The tasks as a careful physicist writes them in C: one pass, and no work on an event that cannot
 * count. */
#include "adl.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_PARTICLES = 256 };

typedef struct {
  float x, y, z, e;
} momentum;

static void count(int64_t *counts, float value, float most) {
  if (value >= 0 && value < most) counts[(int)(value * (BINS / most)) % BINS]++;
}

static momentum momentum_of(const particles *p, int i) {
  const float pt = p->fields[PT][i], phi = p->fields[PHI][i], mass = p->fields[MASS][i];
  const float z = pt * sinhf(p->fields[ETA][i]);
  return (momentum){pt * cosf(phi), pt * sinf(phi), z, sqrtf(pt * pt + z * z + mass * mass)};
}

static momentum sum(momentum a, momentum b) {
  return (momentum){a.x + b.x, a.y + b.y, a.z + b.z, a.e + b.e};
}

static float mass_of(momentum p) {
  const float square = p.e * p.e - (p.x * p.x + p.y * p.y + p.z * p.z);
  return sqrtf(square > 0 ? square : 0);
}

static int length(const particles *p, int event) {
  const int n = p->first[event + 1] - p->first[event];
  if (n > MOST_PARTICLES / 2) abort();
  return n;
}

static void met(const events *all, int64_t *counts) {
  for (int event = 0; event < all->count; event++) count(counts, all->met[event], most_momentum);
}

static void jet_pt(const events *all, int64_t *counts) {
  const particles *jets = &all->of[JETS];
  for (int i = 0; i < jets->first[all->count]; i++)
    count(counts, jets->fields[PT][i], most_momentum);
}

static void central_jet_pt(const events *all, int64_t *counts) {
  const particles *jets = &all->of[JETS];
  for (int i = 0; i < jets->first[all->count]; i++)
    if (fabsf(jets->fields[ETA][i]) < 1) count(counts, jets->fields[PT][i], most_momentum);
}

static void met_with_two_jets(const events *all, int64_t *counts) {
  const particles *jets = &all->of[JETS];
  for (int event = 0; event < all->count; event++) {
    int hard = 0;
    for (int i = jets->first[event]; i < jets->first[event + 1]; i++)
      hard += jets->fields[PT][i] > 40;
    if (hard >= 2) count(counts, all->met[event], most_momentum);
  }
}

static void met_with_muon_pair(const events *all, int64_t *counts) {
  const particles *muons = &all->of[MUONS];
  momentum p[MOST_PARTICLES];
  for (int event = 0; event < all->count; event++) {
    const int n = length(muons, event);
    if (n < 2) continue;
    const float *charge = muons->fields[EXTRA] + muons->first[event];
    for (int i = 0; i < n; i++) p[i] = momentum_of(muons, muons->first[event] + i);
    bool found = false;
    for (int i = 0; i < n && !found; i++)
      for (int j = i + 1; j < n; j++) {
        const float mass = mass_of(sum(p[i], p[j]));
        found |= (charge[i] != charge[j]) & (mass > 60) & (mass < 120);
      }
    if (found) count(counts, all->met[event], most_momentum);
  }
}

static void trijet(const events *all, int64_t *counts) {
  const particles *jets = &all->of[JETS];
  momentum p[MOST_PARTICLES];
  for (int event = 0; event < all->count; event++) {
    const int n = length(jets, event);
    if (n < 3) continue;
    for (int i = 0; i < n; i++) p[i] = momentum_of(jets, jets->first[event] + i);
    float least = INFINITY;
    int best[3] = {0};
    for (int i = 0; i < n; i++)
      for (int j = i + 1; j < n; j++) {
        const momentum pair = sum(p[i], p[j]);
        for (int k = j + 1; k < n; k++) {
          const float off = fabsf(mass_of(sum(pair, p[k])) - top_mass);
          if (off < least) least = off, best[0] = i, best[1] = j, best[2] = k;
        }
      }
    const momentum total = sum(sum(p[best[0]], p[best[1]]), p[best[2]]);
    const float *tag = jets->fields[EXTRA] + jets->first[event];
    count(counts, sqrtf(total.x * total.x + total.y * total.y), most_momentum);
    count(counts + BINS, fmaxf(fmaxf(tag[best[0]], tag[best[1]]), tag[best[2]]), most_tag);
  }
}

static bool has_lepton_near(const particles *leptons, int event, float eta, float phi) {
  bool found = false;
  for (int i = leptons->first[event]; i < leptons->first[event + 1]; i++) {
    const float across = eta - leptons->fields[ETA][i];
    float around = fabsf(phi - leptons->fields[PHI][i]);
    if (around > (float)M_PI) around = 2 * (float)M_PI - around;
    found |= (leptons->fields[PT][i] > 10) & (across * across + around * around < 0.4F * 0.4F);
  }
  return found;
}

static void isolated_jets(const events *all, int64_t *counts) {
  const particles *jets = &all->of[JETS];
  for (int event = 0; event < all->count; event++) {
    float total = 0;
    for (int i = jets->first[event]; i < jets->first[event + 1]; i++) {
      const float pt = jets->fields[PT][i], eta = jets->fields[ETA][i], phi = jets->fields[PHI][i];
      if (pt > 30 && !has_lepton_near(&all->of[MUONS], event, eta, phi) &&
          !has_lepton_near(&all->of[ELECTRONS], event, eta, phi))
        total += pt;
    }
    count(counts, total, most_momentum);
  }
}

static void third_lepton(const events *all, int64_t *counts) {
  momentum p[MOST_PARTICLES];
  float pt[MOST_PARTICLES], phi[MOST_PARTICLES], code[MOST_PARTICLES];
  for (int event = 0; event < all->count; event++) {
    if (length(&all->of[MUONS], event) + length(&all->of[ELECTRONS], event) < 3) continue;
    int n = 0, best[2] = {-1, -1}, third = -1;
    for (int kind = MUONS; kind <= ELECTRONS; kind++) {
      const particles *leptons = &all->of[kind];
      for (int i = leptons->first[event]; i < leptons->first[event + 1]; i++, n++) {
        p[n] = momentum_of(leptons, i);
        pt[n] = leptons->fields[PT][i], phi[n] = leptons->fields[PHI][i];
        code[n] = leptons->fields[EXTRA][i] * (float)kind;
      }
    }
    float least = INFINITY;
    for (int i = 0; i < n; i++)
      for (int j = i + 1; j < n; j++) {
        if (code[i] + code[j] != 0) continue;
        const float off = fabsf(mass_of(sum(p[i], p[j])) - z_mass);
        if (off < least) least = off, best[0] = i, best[1] = j;
      }
    if (best[0] < 0) continue;
    for (int i = 0; i < n; i++)
      if (i != best[0] && i != best[1] && (third < 0 || pt[i] > pt[third])) third = i;
    if (third < 0) continue;
    const float opening = 1 - cosf(phi[third] - all->met_phi[event]);
    count(counts, sqrtf(2 * pt[third] * all->met[event] * opening), most_momentum);
  }
}

void (*const loops[TASKS])(const events *all, int64_t *counts) = {
    met,    jet_pt,        central_jet_pt, met_with_two_jets, met_with_muon_pair,
    trijet, isolated_jets, third_lepton};
