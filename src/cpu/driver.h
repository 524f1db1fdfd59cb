/* The program's entry point, which runs the steps of a plan. */
#ifndef CPU_DRIVER_H
#define CPU_DRIVER_H

#include "cpu/plan.h"
#include "cpu/program.h"
#include "fuse/driver.h"

/* Adds the scalar loops that it calls to the source, and the data and the host calls that it uses
 * to the program. */
kir *cpu_build_driver(base_arena *arena, const cpu_plan *plan, cpu_source *source,
                      cpu_program *program);

/* The same for the function of a group of lanes (prepare/groups.c), which `step` of the caller's
 * plan runs as the chunks of a kernel. The workspace must be packed. */
kir *cpu_build_group(base_arena *arena, const cpu_plan *plan, cpu_source *source,
                     cpu_program *program, const cpu_plan *caller, const fuse_step *step);

/* The rest is shared by the files that build it. */

/* A function being built that runs steps: the entry point, or an outlined loop. */
typedef struct {
  fuse_driver base;
  const cpu_plan *cpu;
  cpu_source *source;
  cpu_program *program;
  const fuse_step *outlined; /* the loop that it runs; NULL in the entry point */
  kir_value *args, *results, *work, *data, *frame;
  kir_value *run;    /* NULL in an outlined loop */
  kir_value *check;  /* the cpu_failed_check that this function fills */
  kir_value *worker; /* of a group of lanes; else NULL */
  kir_value *wave;   /* the rt_wave of the loop that is being built, or NULL */
  base_map data_indices;
} cpu_driver;

void cpu_driver_start(cpu_driver *d, base_arena *arena, const cpu_plan *plan, cpu_program *program);
void cpu_copy(cpu_driver *d, kir_value *to, kir_value *from, int64_t bytes);
/* Makes room in the frame. */
kir_value *cpu_frame_slot(cpu_driver *d, int64_t offset, int64_t bytes);

void cpu_run_chunks(cpu_driver *d, const cpu_call *how, int64_t count);
/* A chunk cannot end the program. It notes a check that fails in a cpu_failed_check of its own, and
 * the function that started the chunks then fails if any has. */
void cpu_note_checks_in(cpu_driver *d, kir_value *record);
void cpu_fail_if_noted(cpu_driver *d, kir_value *record);

/* outline.c: builds a function for a scalar loop, and calls it. */
void cpu_run_outlined(cpu_driver *d, const fuse_step *step);

/* describe.c: each adds a row to the profile, and returns its number. The step is a kernel, a call
 * or a scalar loop. The op that causes a copy may be NULL. */
int cpu_describe_step(profile_log *profile, const cpu_plan *plan, const fuse_step *step);
int cpu_describe_copy(profile_log *profile, const ir_op *cause, int64_t bytes);

#endif
