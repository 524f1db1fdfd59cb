/* Random nests of loops: native code against the imported loops and their raised form, and the
 * gradients of both against differences.
 *
 * REAGENT_TEST_NESTS=FIRST,COUNT runs other seeds. */
#include "import/import.h"
#include "raise/nest_program.h"
#include "support/program.h"
#include "support/shell.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_COUNT = 150, BATCH = 150, EVERY_NTH_ON_CPU = 10, INPUTS = 3 };

typedef struct {
  double a[NEST_ELEMENTS], b[NEST_ELEMENTS], c[NEST_ELEMENTS], out[NEST_RESULTS];
  int index[NEST_ELEMENTS];
} arrays;

typedef struct {
  const import_unit *unit;
  nest_function *native;
  uint64_t seed;
  compile_options options;
  arrays given, seeds, got, gradient;
  int64_t *loops_raised;
} trial;

static void count_raised(void *count, base_loc loc, bool is_raised, const char *text) {
  (void)loc, (void)text;
  *(int64_t *)count += is_raised;
}

static void run_imported(void *context) {
  trial *t = context;
  base_arena *arena = base_temp_open();
  const char *specs[] = {"a: inout [240]", "b: inout [240]", "c: in [240]", "index: in [240]",
                         "out: out [8]"};
  ir_module *module = ir_module_in(arena);
  ir_func *entry =
      import_function(module, t->unit, base_arena_format(arena, "nest_%" PRIu64, t->seed),
                      (io_words){specs, BASE_COUNT(specs), BASE_COUNT(specs)})
          .func;
  ir_executable *executable = compile_executable(module, entry, &t->options, NULL);
  base_arena_own(arena, ir_executable_free, executable);
  void *args[] = {t->given.a, t->given.b, t->given.c,  t->given.index,
                  t->seeds.a, t->seeds.b, t->seeds.out};
  void *results[] = {t->got.a, t->got.b, t->got.out, t->gradient.a, t->gradient.b, t->gradient.c};
  base_error error = {0};
  void *work = base_arena_own_blob(arena, base_blob_new(executable->work_bytes))->data;
  if (!executable->run(executable, args, results, work, &error)) base_rethrow(&error);
  base_temp_close(arena);
}

static arrays run_native(const trial *t, arrays x) {
  t->native(x.a, x.b, x.c, x.index, x.out);
  return x;
}

enum { DOUBLES = 3 * NEST_ELEMENTS + NEST_RESULTS };

static double *doubles(arrays *x) { return (double *)x; }

static double dot(arrays x, arrays y) {
  double sum = 0;
  for (int i = 0; i < DOUBLES; i++) sum += doubles(&x)[i] * doubles(&y)[i];
  return sum;
}

static bool is_close(double got, double wanted, double tolerance) {
  return got == wanted || (isnan(got) && isnan(wanted)) ||
         fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted));
}

static bool check(trial *t, const char *how, compile_options options) {
  base_error error = {0};
  t->options = options;
  memcpy(t->got.c, t->given.c, sizeof t->got.c);
  if (!base_protect(&error, run_imported, t)) {
    print_error("nest %" PRIu64 ", %s: %s\n", t->seed, how, base_error_text(&error));
    base_error_clear(&error);
    return false;
  }
  arrays wanted = run_native(t, t->given);
  for (int i = 0; i < DOUBLES; i++) {
    if (is_close(doubles(&t->got)[i], doubles(&wanted)[i], 1e-9)) continue;
    print_error("nest %" PRIu64 ", %s: element %d is %.17g, not %.17g\n", t->seed, how, i,
                doubles(&t->got)[i], doubles(&wanted)[i]);
    return false;
  }
  return true;
}

/* A step may cross a test on the inputs, so the better of two counts. */
static bool check_gradient(trial *t, const char *how, compile_options options, uint64_t *state) {
  options.derivative = &(compile_derivative){TRANSFORM_VJP, INPUTS, (int64_t[]){0, 1, 2}};
  if (!check(t, how, options)) return false;
  arrays way = {0};
  for (int i = 0; i < DOUBLES - NEST_RESULTS; i++)
    doubles(&way)[i] = test_random_uniform(state, -1, 1);
  const double slope = dot(t->gradient, way), steps[] = {1e-6, 1e-8};
  double difference = 0;
  for (int s = 0; s < BASE_COUNT(steps); s++) {
    arrays up = t->given, down = t->given;
    for (int i = 0; i < DOUBLES; i++) {
      doubles(&up)[i] += steps[s] * doubles(&way)[i];
      doubles(&down)[i] -= steps[s] * doubles(&way)[i];
    }
    difference =
        (dot(run_native(t, up), t->seeds) - dot(run_native(t, down), t->seeds)) / (2 * steps[s]);
    if (is_close(slope, difference, 1e-5)) return true;
  }
  print_error("nest %" PRIu64 ", %s: the slope is %g, and differences give %g\n", t->seed, how,
              slope, difference);
  return false;
}

static bool try_nest(trial *t) {
  uint64_t state = ~t->seed;
  for (int i = 0; i < DOUBLES; i++) {
    const bool is_input = i < DOUBLES - NEST_RESULTS,
               is_output = i < 2 * NEST_ELEMENTS || !is_input;
    doubles(&t->given)[i] = is_input ? test_random_uniform(&state, -2, 2) : 0;
    doubles(&t->seeds)[i] = is_output ? test_random_uniform(&state, -1, 1) : 0;
  }
  for (int i = 0; i < NEST_ELEMENTS; i++)
    t->given.index[i] = (int)test_random_between(&state, 0, NEST_ELEMENTS - 1);
  const opt_options always = {
      .raising = {true, true, t->seed % 3 ? 0 : 16, count_raised, .context = t->loops_raised}};
  const opt_options never = {.disabled = "independent_iterations",
                             .raising = {true, .ignores_cost = true}};
  const compile_backend backend = t->seed % EVERY_NTH_ON_CPU ? COMPILE_INTERP : COMPILE_CPU;
  const compile_options raised = {backend, .no_cache = true, .verify_each = true, .rules = &always},
                        loops = {backend, .no_cache = true, .verify_each = true, .rules = &never};
  if (!check(t, "as imported", TEST_REFERENCE) || !check(t, "raised", raised) ||
      (backend == COMPILE_CPU && !check(t, "as scalar loops", loops)) ||
      !check_gradient(t, "the gradient of the loops", loops, &state) ||
      !check_gradient(t, "the raised gradient", raised, &state))
    return false;
  for (int i = 0; i < NEST_ELEMENTS / 6; i++)
    t->given.c[test_random_between(&state, 0, NEST_ELEMENTS - 1)] = NAN;
  return check(t, "raised, with NaN", (compile_options){COMPILE_INTERP, .rules = &always});
}

typedef struct {
  base_arena arena;
  const import_unit *unit;
} batch;

static void compile_batch(void *context) {
  batch *b = context;
  const char *files[] = {test_scratch_path("nests.c")}, *flags[] = {"-w", "-fno-unroll-loops"};
  b->unit = import_compile(&b->arena, (io_words){files, 1, 1}, (io_words){flags, 2, 2});
}

static void raised_nests_match_native_code(void **state) {
  (void)state;
  test_need_command("clang-19");
  uint64_t first = 0, count = USUAL_COUNT;
  int64_t failures = 0, loops_raised = 0;
  char *chosen = getenv("REAGENT_TEST_NESTS");
  if (chosen)
    first = strtoull(chosen, &chosen, 10), count = *chosen ? strtoull(chosen + 1, NULL, 10) : 1;
  for (uint64_t start = first; start < first + count; start += BATCH) {
    const uint64_t end = base_min((int64_t)(start + BATCH), (int64_t)(first + count));
    batch b = {0};
    base_text source = {.arena = &b.arena};
    base_text_put(&source, "#include <math.h>\n");
    for (uint64_t seed = start; seed < end; seed++) nest_program(&source, seed);
    if (count == 1) puts(source.at);
    test_scratch_write("nests.c", source.at);
    test_succeeded(test_shell("cc -w -shared -fPIC nests.c -o nests.so -lm"));
    test_protect(compile_batch, &b);
    void *library = dlopen(test_scratch_path("nests.so"), RTLD_NOW);
    assert_non_null(library);
    for (uint64_t seed = start; seed < end; seed++) {
      trial t = {b.unit, .seed = seed, .loops_raised = &loops_raised};
      void *address = dlsym(library, base_arena_format(&b.arena, "nest_%" PRIu64, seed));
      memcpy(&t.native, &address, sizeof address);
      failures += !try_nest(&t);
    }
    dlclose(library);
    base_arena_free(&b.arena);
  }
  if (chosen) printf("%" PRId64 " loops were raised\n", loops_raised / 3);
  assert_int_equal(failures, 0);
  assert_true(count < USUAL_COUNT || (uint64_t)loops_raised > count);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(raised_nests_match_native_code)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
