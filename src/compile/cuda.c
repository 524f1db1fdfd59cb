/* An executable for the cuda back end: compiled, assembled by the driver, and loaded. */
#include "compile/internal.h"

#include "cuda/runtime/runtime.h"

ir_executable *compile_cuda_executable(ir_module *module, ir_func *entry,
                                       const compile_options *options,
                                       const ir_backend_options *settings, compile_report *report) {
  (void)report;
  const ir_placement *home = cuda_choose_device(settings->devices);
  base_arena *arena = base_temp_open();
  cuda_program *program = cuda_program_in(arena);
  compile_for_cuda(module, entry, options, program);
  const base_blob *code = program->ptx ? cuda_assemble(arena, home, program->ptx) : NULL;
  ir_executable *executable = cuda_executable(program, code, entry, home, settings);
  base_temp_close(arena);
  return executable;
}
