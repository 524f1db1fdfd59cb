/* reagent devices: the library that each back end with devices finds, and its devices. */
#include "cli.h"

#include <stdio.h>

static void list(compile_backend backend, const ir_platform *platform) {
  printf("%-10s%s\nplatform  %s\n", backend == COMPILE_PJRT ? "plugin" : "driver",
         platform->library, platform->name);
  if (platform->process_count > 1)
    printf("process   %d of %d\n", platform->process, platform->process_count);
  for (int i = 0; i < platform->device_count; i++) {
    printf("device %-3d%s", i, platform->devices[i].kind);
    if (platform->process_count > 1) printf(", of process %d", platform->devices[i].process);
    putchar('\n');
  }
}

/* It fails only if no back end has devices, and then says why for each. */
int cli_devices(base_arena *arena, const cli_options *options) {
  const char *plugin = options->compile.plugin;
  base_text reasons = {.arena = arena};
  bool has_listed = false;
  for (compile_backend backend = 0; backend < COMPILE_BACKEND_COUNT; backend++) {
    if (!compile_has_devices(backend) || (plugin && backend != COMPILE_PJRT)) continue;
    base_error error = {0};
    const ir_platform *platform = compile_open_platform(backend, plugin, &error);
    if (platform) list(backend, platform);
    if (!platform)
      base_text_format(&reasons, "%s%s\n",
                       error.has_location ? "" : "reagent: ", base_error_text(&error));
    base_error_clear(&error);
    has_listed |= platform != NULL;
  }
  if (!has_listed) fputs(reasons.at, stderr);
  return has_listed ? CLI_SUCCESS : CLI_FAILURE;
}
