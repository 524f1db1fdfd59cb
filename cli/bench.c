/* reagent bench: the time to compile a program, and the time that a call takes.
 *
 * A call that is too short for the clock is timed in batches, and a sample is its batch's mean. */
#include "program.h"

#include <stdio.h>
#include <stdlib.h>

static const double WARM_UP_S = 0.05, MEASURE_S = 1, PATIENCE_S = 5, SHORTEST_SAMPLE_S = 10e-6;
enum { FEWEST_SAMPLES = 5 };

typedef struct {
  double median_s, least_s;
  long long runs;
} timing;

/* On a device the arguments are there already, and the results stay there. */
static void call_on_device(const cli_program *program) {
  const ir_device_program *compiled = (const ir_device_program *)program->executable;
  ir_device_array **results = program->on_device + compiled->arg_count;
  base_error error = {0};
  bool done = compiled->call(compiled, program->on_device, results, &error);
  for (int i = 0; done && i < compiled->result_count; i++)
    done = ir_device_wait(results[i], &error);
  ir_device_release_all(results, compiled->result_count);
  if (!done) base_rethrow(&error);
}

static void release_array(void *array) { ir_device_release(array); }

static void move_to_device(cli_program *program) {
  const ir_device_program *compiled = (const ir_device_program *)program->executable;
  program->on_device =
      BASE_NEW(program->arena, ir_device_array *, compiled->arg_count + compiled->result_count);
  base_error error = {0};
  if (!ir_device_upload_args(compiled, program->args, program->on_device, &error))
    base_rethrow(&error);
  for (int i = 0; i < compiled->arg_count; i++)
    base_arena_own(program->arena, release_array, program->on_device[i]);
  program->bytes += compiled->temporary_bytes;
}

static double time_batch(const cli_program *program, int batch) {
  double start = base_now();
  for (int i = 0; i < batch; i++) (program->on_device ? call_on_device : cli_call)(program);
  return base_now() - start;
}

/* Returns how many calls make a sample. */
static int warm_up(const cli_program *program) {
  int batch = 1;
  for (double end = base_now() + WARM_UP_S; base_now() < end;)
    if (time_batch(program, batch) < SHORTEST_SAMPLE_S) batch *= 2;
  return batch;
}

static int compare_seconds(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static timing time_calls(const cli_program *program, profile_log *profile) {
  int batch = warm_up(program);
  if (profile) profile_reset(profile);
  BASE_LIST(double) samples = {0};
  for (double spent = 0; spent < (samples.len < FEWEST_SAMPLES ? PATIENCE_S : MEASURE_S);) {
    double seconds = time_batch(program, batch);
    BASE_PUSH(program->arena, &samples, seconds / batch);
    spent += seconds;
  }
  qsort(samples.at, samples.len, sizeof *samples.at, compare_seconds);
  double median = (samples.at[(samples.len - 1) / 2] + samples.at[samples.len / 2]) / 2;
  return (timing){median, samples.at[0], (long long)samples.len * batch};
}

static void print_time(const char *label, double seconds, const char *note) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  int unit = 0;
  for (; seconds > 0 && seconds < 1 && unit < BASE_COUNT(units) - 1; unit++) seconds *= 1000;
  printf("%-9s%8.2f %s%s\n", label, seconds, units[unit], note);
}

int cli_bench(base_arena *arena, const cli_options *given) {
  if (given->timeline) cli_check_text_output(given, given->timeline);
  cli_options profiled = *given, *options = &profiled;
  profile_log *profile = given->profile || given->timeline ? profile_new(arena) : NULL;
  options->compile.profile = profile;
  double start = base_now();
  cli_program program = cli_load(arena, options);
  cli_bind_checks(program.module);
  double parse_s = base_now() - start;
  cli_read_inputs(&program, options);
  start = base_now();
  cli_compile(&program, options);
  double load_s = program.report.load_s, compile_s = parse_s + base_now() - start - load_s;
  if (compile_has_devices(options->compile.backend)) move_to_device(&program);
  timing calls = time_calls(&program, profile);
  if (options->timeline) io_save_text(arena, options->timeline, profile_timeline(profile));
  if (options->profile) fputs(profile_table(profile).at, options->json ? stderr : stdout);

  if (options->json) {
    printf("{\"compile_s\": %.6g, \"run_s\": %.6g, \"run_min_s\": %.6g, \"runs\": %lld, "
           "\"peak_bytes\": %zu, \"load_s\": %.6g}\n",
           compile_s, calls.median_s, calls.least_s, calls.runs, program.bytes, load_s);
    return CLI_SUCCESS;
  }
  print_time("load", load_s, "");
  print_time("compile", compile_s, program.report.cache_hit ? " (from the cache)" : "");
  print_time("run", calls.median_s, base_arena_format(arena, " (median of %lld)", calls.runs));
  print_time("fastest", calls.least_s, "");
  printf("%-9s%8zu bytes\n", "memory", program.bytes);
  return CLI_SUCCESS;
}
