/* reagent devices: the plugin that the pjrt back end finds, and its devices. */
#include "cli.h"

#include "pjrt/pjrt.h"

#include <stdio.h>

int cli_devices(base_arena *arena, const cli_options *options) {
  (void)arena;
  base_error error = {0};
  const pjrt_system *system = pjrt_load(options->compile.plugin, &error);
  if (!system) base_rethrow(&error);
  printf("plugin    %s\nplatform  %s (PJRT 0.%d)\n", system->plugin, system->platform,
         system->minor_version);
  if (system->process_count > 1)
    printf("process   %d of %d\n", system->process, system->process_count);
  for (int i = 0; i < system->device_count; i++) {
    printf("device %-3d%s", i, system->devices[i].kind);
    if (system->process_count > 1) printf(", of process %d", system->devices[i].process);
    putchar('\n');
  }
  return CLI_SUCCESS;
}
