/* Machine code for cold functions of scalars on x86-64, made without LLVM. */
#ifndef CPU_TARGET_QUICK_H
#define CPU_TARGET_QUICK_H

#include "cpu/target/llvm.h"

bool cpu_quick_takes(const kir_function *code, rt_isa isa);
/* An ELF object, which the arena owns. `own_prefix` is as for cpu_llvm_module. It throws. */
base_blob *cpu_quick_emit(base_arena *arena, int count, const cpu_function *functions,
                          const char *own_prefix);

#endif
