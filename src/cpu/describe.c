/* A step's row in a profile. */
#include "cpu/driver.h"

#include "fuse/describe.h"

#include <inttypes.h>

/* The bytes of a tiled loop are those that its kernels would move, were they not tiled. */
int cpu_describe_step(profile_log *profile, const cpu_plan *plan, const fuse_step *step) {
  const cpu_call *call = &plan->calls[step->id];
  fuse_description d = {profile, &plan->fused, .row.operations = call->routine.flops};
  if (step->kind == FUSE_WHILE && plan->loops[step->id].wave_depth) {
    fuse_describe_trips(&d, step);
    d.row.kind = "tiled loop";
  } else {
    fuse_describe_step(&d, step);
  }
  return fuse_add_row(&d, step->kernel                 ? call->body
                          : step->kind == FUSE_ROUTINE ? call->routine.symbol
                          : step->kind == FUSE_HOST    ? step->op->custom->target
                                                       : "loop");
}

int cpu_describe_copy(profile_log *profile, const ir_op *cause, int64_t bytes) {
  profile_op op = cause ? profile_op_of(profile, cause, 1) : (profile_op){0};
  const char *size = base_arena_format(profile->arena, "%" PRId64 " bytes", bytes);
  return profile_add(profile,
                     (profile_row){"memcpy", "copy", size, &op, cause != NULL, .bytes = 2 * bytes});
}
