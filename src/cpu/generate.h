/* The passes that turn a plan into functions of the kernel IR. compile/pipeline.c runs them. */
#ifndef CPU_GENERATE_H
#define CPU_GENERATE_H

#include "cpu/plan.h"
#include "cpu/program.h"

/* Adds a function for each kernel, and plans each routine's call. That fills in the plan's `calls`,
 * and gives each step's scratch its size. */
void cpu_generate_calls(cpu_plan *plan, cpu_source *source);
/* Adds the driver and its scalar loops, and fills in all of the program but its objects. The
 * workspace must be packed. Code for one thread does not call the pool. */
void cpu_generate_driver(const cpu_plan *plan, cpu_source *source, cpu_program *program);
/* The same for the callee of a `batch`, which is this step of the caller's plan. It fills in the
 * step's call, and sizes its scratch. */
void cpu_generate_group(const cpu_plan *plan, cpu_source *source, cpu_program *program,
                        const cpu_plan *caller, const fuse_step *step);

#endif
