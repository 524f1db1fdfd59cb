/* A compiled program as plain data, and the last stages on the way to an executable.
 *
 * All functions here throw. */
#ifndef CPU_PROGRAM_H
#define CPU_PROGRAM_H

#include "cpu/library/library.h"
#include "cpu/target/llvm.h"
#include "ir/backend.h"
#include "ir/host_call.h"
#include "profile/profile.h"

/* Every function that a program defines starts with this. */
#define CPU_PREFIX "reagent_"
#define CPU_ENTRY CPU_PREFIX "main"

/* Returns 0 or a cpu_failure. `data` holds the addresses of the program's data, and `run` is passed
 * on to the host's callbacks, and starts with a cpu_failed_check. */
typedef int cpu_entry_point(void *const *args, void *const *results, void *work, void *const *data,
                            void *run);

typedef enum {
  CPU_HOST_FAILED = 1,
  CPU_LIBRARY_FAILED,
  CPU_GUARD_FAILED,
  CPU_CHECK_FAILED
} cpu_failure;

/* What generated code leaves behind when it returns CPU_CHECK_FAILED. */
typedef struct {
  int64_t fault; /* the index among the program's data of what ir_fault_pack made */
  int64_t detail;
} cpu_failed_check;

/* What REAGENT_GUARD_PAGES asks for; see guard.h. It throws. */
typedef enum { CPU_UNGUARDED, CPU_GUARD_END, CPU_GUARD_START } cpu_guard_side;
cpu_guard_side cpu_guard_wanted(void);

typedef BASE_LIST(int64_t) cpu_sizes;

/* Set `side` before the passes run, which fill in the sizes. A guarded program cannot be saved. */
typedef struct {
  cpu_guard_side side;
  cpu_sizes args, results; /* in bytes */
} cpu_guard;

/* A zeroed program is empty. Its arena owns all of it. */
typedef struct {
  base_arena arena;
  BASE_LIST(base_blob *) objects; /* ELF */
  BASE_LIST(base_blob *) data;    /* constants, the plans of routines, and the messages of checks */
  BASE_LIST(ir_host_call) host_calls;
  size_t work_bytes;
  profile_log *profile; /* not owned; a program that has one cannot be saved */
  cpu_guard guard;
} cpu_program;

/* The program's functions, in the kernel IR. No two are equal. The last is the entry point. */
typedef struct {
  BASE_LIST(cpu_function) functions;
} cpu_source;

/* Compiles the source to the program's objects, on all threads. It loads LLVM if that is needed,
 * and returns the seconds that loading took. */
double cpu_assemble(const cpu_source *source, rt_isa isa, cpu_program *program);

/* Links the program, without LLVM. The executable takes it over and leaves it empty. */
ir_executable *cpu_executable(cpu_program *program);
/* The same with no machine code: it evaluates the source, which must lie in the program's arena. */
ir_executable *cpu_evaluated_executable(cpu_program *program, const cpu_source *source);

/* An empty program that is freed with the arena. */
cpu_program *cpu_program_in(base_arena *owner);

#endif
