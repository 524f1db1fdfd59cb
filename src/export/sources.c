/* Which of the runtime's sources an export compiles.
 *
 * The library carries them as text. Generated code names the routines that it calls, and a table
 * gives the files that each needs. The linker drops whatever else those files hold. */
#include "export/parts.h"

#include "compile/embedded.h"

#include <string.h>

#define LAPACK                                                                                     \
  "runtime/lapack.c runtime/lapack_blocked.c runtime/lapack_load.c runtime/lapack_routines.c "     \
  "runtime/lapack_reflectors.c runtime/lapack_tiny.c runtime/fork.c base/alloc.c base/dtype.c "    \
  "base/error.c base/lapack.c"

/* clang-format off */
#define VECTOR_ROUTINES(isa) \
  {"rt_contract_f32_" isa, "runtime/simd/" isa "_f32.c runtime/contract.c"}, \
  {"rt_contract_f64_" isa, "runtime/simd/" isa "_f64.c runtime/contract.c"}, \
  {"rt_fft_f32_" isa, "runtime/simd/" isa "_f32.c"}, \
  {"rt_fft_f64_" isa, "runtime/simd/" isa "_f64.c"}, \
  {"rt_sort_f64_" isa, "runtime/simd/" isa "_f32.c runtime/simd/" isa "_f64.c runtime/sort_lines.c"}
/* clang-format on */

static const struct {
  const char *symbol, *sources;
} table[] = {
    {"rt_copy", "runtime/copy.c"},
    {"rt_wave_add", "runtime/wave.c"},
    {"rt_wave_run", "runtime/wave.c"},
    {"rt_find_true", "runtime/find.c"},
    {"rt_find_owners", "runtime/owners.c"},
    {"rt_lapack", LAPACK},
    {"rt_lapack_tiny", "runtime/lapack.c runtime/lapack_tiny.c base/dtype.c base/lapack.c"},
    VECTOR_ROUTINES("sse2"),
    VECTOR_ROUTINES("avx2"),
    VECTOR_ROUTINES("avx512"),
    VECTOR_ROUTINES("neon"),
};

const char *export_sources_of(const char *symbol) {
  for (int i = 0; i < BASE_COUNT(table); i++)
    if (strcmp(table[i].symbol, symbol) == 0) return table[i].sources;
  return NULL;
}

/* The glue tests the processor, and with one thread it stands in for the pool. */
static io_words wanted_sources(const export_job *job, io_words symbols) {
  io_words paths = {0};
  BASE_PUSH(job->arena, &paths, "runtime/isa.c");
  if (job->threads > 1) io_push_words(job->arena, &paths, "runtime/pool.c runtime/threads.c");
  for (int i = 0; i < symbols.len; i++) {
    const char *sources = export_sources_of(symbols.at[i]);
    if (sources) io_push_words(job->arena, &paths, sources);
  }
  return paths;
}

void export_add_runtime(export_job *job, io_words symbols) {
  const io_words wanted = wanted_sources(job, symbols);
  for (const compile_source *source = compile_runtime_sources(job->arena); source->path; source++) {
    const bool is_wanted = export_holds(wanted, source->path);
    if (!is_wanted && !io_has_suffix(source->path, ".h")) continue;
    const char *path = export_add_file(job, source->path, source->text, source->length);
    if (is_wanted) BASE_PUSH(job->arena, &job->inputs, path);
  }
}
