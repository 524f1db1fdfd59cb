/* An executable for the cuda back end: compiled, assembled by the driver, and loaded.
 *
 * Most of the time goes into the driver, so the cache keeps its output, under a digest of the PTX
 * and of all else that the output depends on. */
#include "compile/embedded.h"
#include "compile/internal.h"
#include "cuda/runtime/runtime.h"
#include "io/entry.h"

static const base_blob *machine_code(base_arena *arena, const ir_placement *home, const char *ptx,
                                     bool use_cache, compile_report *report) {
  if (!use_cache) return cuda_assemble(arena, home, ptx);
  const cuda_target target = cuda_target_of(home);
  io_entry depends = {.arena = arena};
  io_put_string(&depends, compile_fingerprint);
  io_put_bytes(&depends, &target, sizeof target);
  io_put_string(&depends, ptx);
  const base_digest key = io_entry_digest(&depends);
  base_blob *code = io_store_get(key);
  report->cache_hit = code != NULL;
  if (code) return base_arena_own_blob(arena, code);
  code = cuda_assemble(arena, home, ptx);
  io_store_put(key, 1, &(io_piece){code->data, code->bytes});
  return code;
}

ir_executable *compile_cuda_executable(ir_module *module, ir_func *entry,
                                       const compile_options *options,
                                       const ir_backend_options *settings, compile_report *report) {
  const ir_placement *home = cuda_choose_device(settings->devices);
  base_arena *arena = base_temp_open();
  cuda_program *program = cuda_program_in(arena);
  compile_for_cuda(module, entry, options, program);
  const double start = base_now();
  cuda_start(home);
  report->load_s += base_now() - start;
  const base_blob *code =
      program->ptx ? machine_code(arena, home, program->ptx, !options->no_cache, report) : NULL;
  ir_executable *executable =
      cuda_executable(program, code, entry, home, settings, &report->load_s);
  base_temp_close(arena);
  return executable;
}
