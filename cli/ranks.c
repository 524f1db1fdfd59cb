/* reagent run, as one rank of an MPI job. */
#include "program.h"

#include "lower/legalize/legalize.h"
#include "runtime/pool.h"

static void stop_mpi(void *transport) { ((const base_transport *)transport)->stop(); }

/* Only `run` makes one call on every rank. A back end with devices has its own way to the others.
 */
int cli_rank_count(const cli_options *options) {
  const int count = rt_launch().ranks;
  return count > 1 && options->command->run == cli_run &&
                 !compile_has_devices(options->compile.backend)
             ? count
             : 0;
}

base_ranks cli_start_mpi(const cli_program *program) {
  const base_transport *transport = ranks_transport();
  ranks_check(transport->start());
  base_arena_own(program->arena, stop_mpi, (void *)transport);
  const base_ranks ranks = ranks_describe(0);
  if (program->module->ranks && ranks.size != program->module->ranks)
    base_throw(BASE_DEVICE, BASE_NOWHERE,
               "the launcher started %d ranks, and MPI finds %d\n"
               "  hint: use the mpirun of the MPI that libreagent_mpi was built with, or name "
               "another build in REAGENT_MPI",
               program->module->ranks, ranks.size);
  return ranks;
}

void cli_join_ranks(cli_program *program) {
  program->rank = cli_start_mpi(program).rank;
  lower_legalize(program->module, program->entry, program->arg_types);
  program->layout = ranks_localize(program->module, program->entry);
  const ir_values args = program->entry->body->args;
  for (int i = 0; i < args.len; i++) program->arg_types[i] = args.at[i]->type;
}
