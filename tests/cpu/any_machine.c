#include "cpu/any_machine.h"

ir_executable *test_compile_for(base_arena *arena, ir_module *module, ir_func *func,
                                cpu_machine machine, const int *aliases, cpu_guard_side side) {
  cpu_program *program = cpu_program_in(arena);
  program->guard.side = side;
  compile_options options = {.verify_each = true, .result_aliases = aliases};
  cpu_source source = compile_generate(arena, module, func, &options, &machine, program);
  cpu_assemble(&source, rt_host_runs(machine.isa) ? machine.isa : rt_host_isa(), program);
  return cpu_executable(program);
}
