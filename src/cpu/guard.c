#include "cpu/guard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GARBAGE = 0xA5 };

cpu_guard_side cpu_guard_wanted(void) {
  const char *side = getenv("REAGENT_GUARD_PAGES");
  if (!side || !*side) return CPU_UNGUARDED;
  if (!strcmp(side, "end")) return CPU_GUARD_END;
  if (!strcmp(side, "start")) return CPU_GUARD_START;
  base_throw(BASE_INVALID, BASE_NOWHERE,
             "REAGENT_GUARD_PAGES is '%s'\n  hint: set it to end or start, or unset it", side);
}

static void note_sizes(base_arena *arena, const ir_values *values, cpu_sizes *sizes) {
  for (int i = 0; i < values->len; i++) BASE_PUSH(arena, sizes, ir_type_bytes(values->at[i]->type));
}

void cpu_guard_signature(const ir_func *entry, cpu_program *program) {
  note_sizes(&program->arena, &entry->body->args, &program->guard.args);
  note_sizes(&program->arena, &entry->body->results, &program->guard.results);
}

void cpu_guard_temporaries(fuse_plan *plan) {
  /* Scratch must stay aligned. An array needs only its elements' alignment. */
  for (int i = 0; i < plan->all_steps.len; i++) {
    fuse_buffer *scratch = plan->all_steps.at[i]->memory->scratch;
    if (scratch) scratch->bytes = base_round_up(scratch->bytes, BASE_ALIGN);
  }
  for (int i = 0; i < plan->buffers.len; i++) {
    fuse_buffer *buffer = plan->buffers.at[i];
    if (buffer->kind != FUSE_IN_WORKSPACE) continue;
    buffer->kind = FUSE_IN_CONSTANT;
    buffer->constant = base_arena_own_blob(plan->arena, base_blob_new(buffer->bytes));
    memset(buffer->constant->data, GARBAGE, buffer->bytes);
  }
}

/* The arguments, the results and the data, in one list. */
typedef struct {
  void *original;
  int64_t bytes;
  char *mapping; /* NULL if it shares an earlier array's copy */
} array;

static int64_t page_bytes(void) { return sysconf(_SC_PAGESIZE); }

static int64_t usable_bytes(const array *a) { return base_round_up(a->bytes, page_bytes()); }

static void *guarded_copy(array *a, cpu_guard_side side) {
  char *mapping =
      mmap(NULL, usable_bytes(a) + 2 * page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  a->mapping = mapping;
  char *copy = mapping + page_bytes();
  if (mprotect(copy, usable_bytes(a), PROT_READ | PROT_WRITE) != 0) return NULL;
  if (side == CPU_GUARD_END) copy += usable_bytes(a) - a->bytes;
  return a->bytes ? memcpy(copy, a->original, a->bytes) : copy;
}

/* A result that is updated in place has its argument's copy. */
static bool make_copies(const cpu_guard *guard, int count, array *arrays, void **copies) {
  for (int i = 0; i < count; i++) {
    for (int j = 0; j < base_min(i, guard->args.len); j++)
      if (arrays[j].original == arrays[i].original && arrays[j].bytes == arrays[i].bytes)
        copies[i] = copies[j];
    if (!copies[i] && !(copies[i] = guarded_copy(&arrays[i], guard->side))) return false;
  }
  return true;
}

int cpu_call_guarded(const cpu_program *program, cpu_entry_point *entry, void *const *args,
                     void *const *results, void *run) {
  const cpu_guard *guard = &program->guard;
  int first_result = guard->args.len, first_data = first_result + guard->results.len;
  int count = first_data + program->data.len, status = CPU_GUARD_FAILED;
  array *arrays = base_alloc_zeroed(count, sizeof *arrays), *next = arrays;
  void **copies = base_alloc_zeroed(count, sizeof *copies);
  if (arrays && copies) {
    for (int i = 0; i < guard->args.len; i++)
      *next++ = (array){args[i], .bytes = guard->args.at[i]};
    for (int i = 0; i < guard->results.len; i++)
      *next++ = (array){results[i], .bytes = guard->results.at[i]};
    for (int i = 0; i < program->data.len; i++)
      *next++ = (array){program->data.at[i]->data, .bytes = (int64_t)program->data.at[i]->bytes};
    if (make_copies(guard, count, arrays, copies))
      status = entry(copies, copies + first_result, NULL, copies + first_data, run);
  }
  for (int i = first_result; status != CPU_GUARD_FAILED && i < first_data; i++)
    if (arrays[i].bytes) memcpy(arrays[i].original, copies[i], arrays[i].bytes);
  for (const array *a = arrays; a != next; a++)
    if (a->mapping) munmap(a->mapping, usable_bytes(a) + 2 * page_bytes());
  base_free(arrays);
  base_free((void *)copies);
  return status;
}
