/* A test mode, REAGENT_GUARD_PAGES=end or start: each call gets every argument, result, constant
 * and temporary with that side of it against an unmapped page. So an access beyond an array dies of
 * SIGSEGV, which no sanitizer can arrange for generated code. */
#ifndef CPU_GUARD_H
#define CPU_GUARD_H

#include "cpu/program.h"
#include "fuse/buffers.h"

/* Notes the sizes of the program's arguments and results. */
void cpu_guard_signature(const ir_func *entry, cpu_program *program);
/* Turns each temporary into data of the program. */
void cpu_guard_temporaries(fuse_plan *plan);

/* Calls the entry point on guarded copies of the arrays, and copies the results back. Returns its
 * status, or CPU_GUARD_FAILED if the pages cannot be mapped. */
int cpu_call_guarded(const cpu_program *program, cpu_entry_point *entry, void *const *args,
                     void *const *results, void *run);

#endif
