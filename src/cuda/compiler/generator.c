/* The generator's tables: cells, kernels, steps, and counts of mentions. */
#include "cuda/compiler/generator.h"

#include "fuse/describe.h"

#include <string.h>

/* Cells */

cuda_address *cuda_new_cell(cuda_generator *g, int64_t bytes) {
  cuda_address *cell = BASE_NEW(g->arena, cuda_address, 1);
  *cell = (cuda_address){CUDA_IN_WORKSPACE, .offset = g->plan->program->work_bytes};
  g->plan->program->work_bytes += base_round_up(bytes, CUDA_ALIGN);
  return cell;
}

cuda_address *cuda_cell_of(cuda_generator *g, const ir_value *value) {
  value = fuse_storage(g->fused, value);
  const fuse_buffer *buffer = fuse_about(g->fused, value)->buffer;
  if (buffer) return &g->buffers[buffer->id];
  cuda_tiny *tiny = &g->tiny[value->id];
  if (!tiny->cell) tiny->cell = cuda_new_cell(g, ir_type_bytes(value->type));
  return tiny->cell;
}

/* Kernels */

typedef struct {
  cuda_function function;
  int number;
} known_kernel;

static bool is_same_kernel(const void *item, const void *key) {
  const cuda_function *a = item, *b = key;
  return a->threads == b->threads && kir_equal(a->code, b->code);
}

int cuda_add_kernel(cuda_generator *g, const kir *k, const ir_op *named_after, int threads) {
  enum { MOST_PARAMETERS = 32764 / 8 };
  if (k->parameters.len > MOST_PARAMETERS)
    base_throw(BASE_UNSUPPORTED, named_after ? named_after->loc : BASE_NOWHERE,
               "a kernel would use %d arrays, and a GPU takes %d\n"
               "  hint: stack the arrays that are treated alike into one",
               k->parameters.len, MOST_PARAMETERS);
  cuda_plan *plan = g->plan;
  known_kernel added = {{NULL, kir_finish(g->arena, k), .threads = threads}, plan->kernels.len};
  const uint64_t hash = kir_hash(added.function.code);
  const known_kernel *known = base_map_find(&g->kernels, hash, is_same_kernel, &added);
  if (known) return known->number;
  const char *kind = named_after ? strchr(ir_ops[named_after->code].name, '.') + 1 : "combine";
  added.function.name = base_arena_format(&plan->program->arena, "%s_%d", kind, added.number);
  base_map_put(&g->kernels, hash, is_same_kernel, &added,
               base_arena_copy(g->arena, &added, 1, sizeof added));
  BASE_PUSH(g->arena, &plan->kernels, added.function);
  BASE_PUSH(
      &plan->program->arena, &plan->program->kernels,
      (cuda_kernel){added.function.name, threads, (int)cuda_shared_bytes(added.function.code)});
  return added.number;
}

void cuda_print_ptx(const cuda_plan *plan) {
  if (!plan->kernels.len) return;
  base_text text = {.arena = base_temp_open()};
  cuda_print_module(&text, plan->kernels.len, plan->kernels.at);
  plan->program->ptx = base_arena_copy(&plan->program->arena, text.at, text.len + 1, 1);
  base_temp_close(text.arena);
}

/* Steps */

cuda_step *cuda_add_step(cuda_generator *g, cuda_step_kind kind, int index, int count,
                         const cuda_address *addresses) {
  base_arena *arena = &g->plan->program->arena;
  cuda_step step = {kind, index, count, .addresses = BASE_NEW(arena, cuda_address, count),
                    .row = -1};
  for (int i = 0; addresses && i < count; i++) step.addresses[i] = addresses[i];
  BASE_PUSH(arena, g->steps, step);
  return &g->steps->at[g->steps->len - 1];
}

int cuda_add_row(cuda_generator *g, const char *name, int64_t flops, int count,
                 const fuse_step *const *steps) {
  if (!g->plan->profile) return -1;
  fuse_description d = {g->plan->profile, g->fused,
                        .row = {.kind = "small steps", .operations = flops}};
  for (int i = 0; i < count; i++) {
    if (steps[i]->kind == FUSE_REGISTERS) continue;
    fuse_describe_step(&d, steps[i]);
    if (steps[i]->kind != FUSE_WHILE) continue;
    fuse_describe_trips(&d, steps[i]);
    d.row.kind = "resident loop";
  }
  return fuse_add_row(&d, name);
}

void cuda_add_launch(cuda_generator *g, const cuda_launch *launch) {
  cuda_step *step = cuda_add_step(g, CUDA_LAUNCH, launch->kernel, launch->cells.len, NULL);
  for (int i = 0; i < launch->cells.len; i++) step->addresses[i] = *launch->cells.at[i];
  step->blocks = launch->blocks;
  step->row = launch->row;
}

/* Mentions. What is mentioned nowhere but in one launch need never reach global memory. */

int64_t cuda_mentions_of(const base_map *mentions, const void *thing) {
  const int64_t *count = base_map_get(mentions, thing);
  return count ? *count : 0;
}

static void count(base_map *mentions, const void *thing) {
  if (!thing) return;
  int64_t *known = base_map_get(mentions, thing);
  if (!known) base_map_set(mentions, thing, known = BASE_NEW(mentions->arena, int64_t, 1));
  ++*known;
}

static void count_value(const fuse_plan *plan, base_map *mentions, const ir_value *value) {
  value = fuse_storage(plan, value);
  count(mentions, cuda_is_tiny(value) ? (const void *)value : fuse_about(plan, value)->buffer);
}

void cuda_count_in_copy(base_map *mentions, const fuse_copy *copy) {
  count(mentions, copy->from);
  count(mentions, copy->to);
}

static void count_in_copies(base_map *mentions, const fuse_copies *copies) {
  for (int i = 0; i < copies->len; i++) cuda_count_in_copy(mentions, &copies->at[i]);
}

void cuda_count_in_step(const fuse_plan *plan, base_map *mentions, const fuse_step *step) {
  for (int i = 0; i < step->reads.len; i++) count_value(plan, mentions, step->reads.at[i]);
  for (int i = 0; i < step->writes.len; i++) count_value(plan, mentions, step->writes.at[i]);
  for (int i = 0; step->kind == FUSE_WHILE && i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    count(mentions, carry->first);
    count(mentions, carry->first_spare);
    count(mentions, carry->second_spare);
  }
  for (int i = 0; step->regions && i < step->op->region_count; i++)
    cuda_count_in_sequence(plan, mentions, &step->regions[i]);
  count_in_copies(mentions, &step->memory->after);
}

void cuda_count_in_sequence(const fuse_plan *plan, base_map *mentions,
                            const fuse_sequence *sequence) {
  for (int i = 0; i < sequence->steps.len; i++) {
    count_in_copies(mentions, &sequence->steps.at[i]->memory->before);
    cuda_count_in_step(plan, mentions, sequence->steps.at[i]);
  }
  count_in_copies(mentions, sequence->last_copies);
  for (int i = 0; i < sequence->block->results.len; i++)
    count_value(plan, mentions, sequence->block->results.at[i]);
}
