/* From the kernel IR to an object file, through LLVM's textual IR and its code generator. */
#ifndef CPU_TARGET_LLVM_H
#define CPU_TARGET_LLVM_H

#include "kir/function.h"
#include "runtime/isa.h"

/* How much time is spent on compiling a function. */
typedef enum {
  CPU_USUAL, /* LLVM runs only its code generator */
  CPU_COLD,  /* and that at its lowest level, so the code is made faster and runs slower */
  /* It runs its optimiser first. An address is a root, such as a parameter, a loaded pointer or a
   * stack block, plus offsets. What is written through one root must not be reached by another. */
  CPU_OPTIMISED,
  CPU_EFFORT_COUNT
} cpu_effort;

typedef struct {
  const char *name;
  const kir_function *code;
  cpu_effort effort;
} cpu_function;

/* Loads LLVM, if it is not loaded yet. */
bool cpu_load(base_error *error);

/* LLVM's names for an instruction set, perhaps with the products of bytes that not all its
 * processors have (rt_host_multiplies_bytes). */
const char *cpu_llvm_features(base_arena *arena, rt_isa isa, bool multiplies_bytes);

/* The text of a module. Symbols that start with `own_prefix` are hidden from other libraries. */
base_text cpu_llvm_module(base_arena *arena, int count, const cpu_function *functions,
                          const char *own_prefix, rt_isa isa);

/* Compiles a module to an ELF object, or returns NULL. LLVM must be loaded (cpu_load). Many threads
 * may call this at once. */
base_blob *cpu_llvm_emit(const base_text *module, rt_isa isa, cpu_effort effort, base_error *error);

/* Sets a pointer to a function of LLVM's, which must be loaded. Returns false if there is none. */
bool cpu_llvm_find(const char *name, void *function);

#endif
