/* rg_backward computes again what an eager tape followed. A routine that is not pure, such as one
 * that draws noise, must not run again there, so its results are kept and handed back.
 *
 * The gradient's program drops and reorders calls, so a call is known by its site and its inputs.
 * Inputs that are computed again may differ by rounding, and then the site alone will do, if all
 * its calls returned the same. */
#include "trace/call/replay.h"

#include <string.h>

typedef struct {
  uint64_t hash;
  bool is_ambiguous; /* calls with this key have returned different results */
  void **data;
} results;

static _Thread_local const trace_replay *in_use;

const trace_replay *trace_replay_use(const trace_replay *replay) {
  const trace_replay *before = in_use;
  in_use = replay;
  return before;
}

static size_t bytes_of(const base_tensor *t) {
  return base_shape_bytes(t->dtype, t->rank, t->shape);
}

static uint64_t hash_tensors(uint64_t hash, int count, const base_tensor *tensors) {
  for (int i = 0; i < count; i++)
    hash = base_hash_bytes(hash, tensors[i].data, bytes_of(&tensors[i]));
  return hash;
}

static const void *key_of(const trace_routine_run *run, bool with_inputs) {
  uint64_t hash = base_hash_bytes(with_inputs, run->context, run->context->size);
  for (int i = 0; i < run->out_count; i++) hash = base_hash_word(hash, bytes_of(&run->out[i]));
  if (with_inputs) hash = hash_tensors(hash, run->in_count, run->in);
  return (void *)(uintptr_t)(hash | 1); /* NOLINT(performance-no-int-to-ptr) */
}

typedef struct {
  trace_replay *replay;
  const trace_routine_run *run;
} note;

static void keep_results(void *context) {
  trace_replay *replay = ((note *)context)->replay;
  const trace_routine_run *run = ((note *)context)->run;
  base_arena *arena = replay->results.arena = &replay->arena;
  results now = {hash_tensors(0, run->out_count, run->out),
                 .data = BASE_NEW(arena, void *, run->out_count)};
  for (int i = 0; i < run->out_count; i++)
    now.data[i] = base_arena_copy(arena, run->out[i].data, bytes_of(&run->out[i]), 1);
  for (int with_inputs = 0; with_inputs < 2; with_inputs++) {
    const void *key = key_of(run, with_inputs);
    results *known = base_map_get(&replay->results, key);
    if (known) {
      known->is_ambiguous |= known->hash != now.hash;
    } else {
      base_map_set(&replay->results, key, base_arena_copy(arena, &now, 1, sizeof now));
    }
  }
}

bool trace_replay_note(trace_replay *replay, const trace_routine_run *run, base_error *error) {
  return base_protect(error, keep_results, &(note){replay, run});
}

static bool replay_run(void *context, int in_count, const base_tensor *in, int out_count,
                       const base_tensor *out, base_error *error) {
  const trace_routine_run run = {context, in_count, out_count, in, out};
  const results *known = NULL;
  for (int with_inputs = 1; in_use && !known && with_inputs >= 0; with_inputs--)
    known = base_map_get(&in_use->results, key_of(&run, with_inputs));
  if (!known || known->is_ambiguous)
    return base_fail(error, BASE_UNSUPPORTED, trace_here.loc,
                     "the gradient needs the results of a routine, and the tape cannot tell those "
                     "of which call\n  hint: if equal inputs give equal results, say so with "
                     "RG_PURE; else move rg_watch and rg_backward into a compiled function");
  for (int i = 0; i < out_count; i++) memcpy(out[i].data, known->data[i], bytes_of(&out[i]));
  return true;
}

const ir_routine *trace_replayer(base_arena *arena, const ir_routine *routine) {
  static trace_routine_context unknown = {sizeof unknown};
  const ir_routine replayer = {replay_run, .context = routine ? routine->context : &unknown};
  return base_arena_copy(arena, &replayer, 1, sizeof replayer);
}
