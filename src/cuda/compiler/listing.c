/* What --print-after-all shows of the back end's choices, and of the program's steps. */
#include "cuda/compiler/compiler.h"

#include "cuda/compiler/layout.h"

#include <inttypes.h>

/* The plan */

static bool lies_in_resident_step(const cuda_plan *plan, const fuse_step *step) {
  for (int i = 0; i < plan->fused->all_steps.len; i++) {
    const fuse_step *outer = plan->fused->all_steps.at[i];
    if (outer->op == step->op->block->owner)
      return plan->placements[i].is_resident || lies_in_resident_step(plan, outer);
  }
  return false;
}

static void remark_on_layout(base_text *out, const cuda_layout *l) {
  if (l->style == CUDA_TILED) {
    base_text_format(out, ", tiled, %" PRId64 " chunks, %" PRId64 " blocks of %d", l->chunks,
                     l->blocks, l->threads);
    return;
  }
  base_text_format(out,
                   ", %" PRId64 " lines of %" PRId64 ", teams of %d, %d apart, %" PRId64
                   " chunks, %d copies of %d lanes, %" PRId64 " blocks of %d",
                   l->lines, l->length, l->team, l->team > 1 ? l->apart : 1, l->chunks, l->copies,
                   l->lanes_across * l->lanes_along, l->blocks, l->threads);
}

void cuda_remark(base_text *out, const void *context, const fuse_step *step,
                 const fuse_stage *stage) {
  const cuda_plan *plan = context;
  if (stage || !plan->placements || !(step->regions || fuse_has_function(step))) return;
  const cuda_placement *placement = &plan->placements[step->id];
  if (placement->is_resident || lies_in_resident_step(plan, step)) {
    base_text_put(out, ", resident");
  } else if (step->regions) {
    base_text_put(out, placement->is_written_out ? ", written out" : ", conditional");
  } else {
    const cuda_layout layout = cuda_lay_out(plan, step->kernel, 0);
    remark_on_layout(out, &layout);
  }
}

/* Steps */

static void print_address(base_text *out, const cuda_address *address) {
  static const char *const spaces[] = {"work", "arg", "result", "constant", ""};
  base_text_format(out, " %s", spaces[address->space]);
  if (address->space != CUDA_IN_WORKSPACE && address->space != CUDA_NUMBER)
    base_text_format(out, "%d", address->index);
  if (address->offset || address->space == CUDA_NUMBER)
    base_text_format(out, address->space == CUDA_NUMBER ? "%" PRId64 : "+%" PRId64,
                     address->offset);
}

static void print_step(base_text *out, const cuda_program *program, const cuda_step *step) {
  const cuda_kernel *kernel = step->kind == CUDA_LAUNCH ? &program->kernels.at[step->index] : NULL;
  switch (step->kind) {
  case CUDA_LAUNCH:
    base_text_format(out, "launch %s, %" PRId64 " x %d threads, %d bytes shared:", kernel->name,
                     step->blocks, kernel->threads, kernel->shared_bytes);
    break;
  case CUDA_COPY: base_text_format(out, "copy %" PRId64 " bytes:", step->bytes); break;
  case CUDA_LIBRARY:
    base_text_format(out, "call %s:", program->library_calls.at[step->index].name);
    break;
  case CUDA_HOST:
    base_text_format(out, "host %s:", program->host_calls.at[step->index].target);
    break;
  default: base_text_put(out, step->kind == CUDA_WHILE ? "while" : "branch on"); break;
  }
  for (int i = 0; i < step->address_count; i++) print_address(out, &step->addresses[i]);
}

static void print_steps(base_text *out, const cuda_program *program, const cuda_steps *steps,
                        int indent) {
  for (const cuda_step *step = steps->at; step < steps->at + steps->len; step++) {
    base_text_format(out, "%*s", indent, "");
    print_step(out, program, step);
    for (int i = 0; i < step->body_count; i++) {
      base_text_put(out, " {\n");
      print_steps(out, program, &step->bodies[i], indent + 2);
      base_text_format(out, "%*s}", indent, "");
    }
    base_text_put(out, "\n");
  }
}

void cuda_print_steps(base_text *out, const cuda_program *program) {
  base_text_format(out, "steps, with a workspace of %" PRId64 " bytes:\n", program->work_bytes);
  print_steps(out, program, &program->steps, 2);
}
