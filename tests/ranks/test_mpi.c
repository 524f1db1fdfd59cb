/* Starts MPI programs, which check themselves, under Open MPI and under MPICH. */
#include "base/arena.h"
#include "support/shell.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SOURCES "\"$SOURCE/tests/ranks/sources\""

/* The library and the programs are built here, with each MPI's own mpicc. */
typedef struct {
  const char *name, *options;
  bool is_built;
} mpi;

static mpi open_mpi = {"openmpi", "--allow-run-as-root --oversubscribe --bind-to none", false};
static mpi mpich = {"mpich", "", false};

#ifdef __SANITIZE_ADDRESS__
#define FLAGS "-std=gnu11 -fsanitize=address,undefined -fno-sanitize-recover=all"
#else
#define FLAGS "-std=gnu11"
#endif

static const mpi *need(void **state) {
  mpi *m = *state;
  char command[32];
  snprintf(command, sizeof command, "mpicc.%s", m->name);
  test_need_command(command);
  if (m->is_built) return m;
  test_succeeded(test_shell("mkdir %s && %s " FLAGS " -shared -fPIC -I \"$SOURCE/src\" "
                            "\"$SOURCE\"/bindings/mpi/*.c -o %s/libreagent_mpi.so",
                            m->name, command, m->name));
  m->is_built = true;
  return m;
}

/* MPI itself leaks. */
static test_outcome launch(const mpi *m, int ranks, const char *command) {
  return test_shell(
      "ASAN_OPTIONS=detect_leaks=0 REAGENT_BACKEND=cpu REAGENT_MPI=\"$PWD/%s/libreagent_mpi.so\" "
      "timeout 600 mpirun.%s %s -n %d %s",
      m->name, m->name, m->options, ranks, command);
}

static void build(const mpi *m, const char *source) {
  test_succeeded(test_shell("mpicc.%s " FLAGS " -I \"$SOURCE/include\" \"$SOURCE/%s\" -o program "
                            "-L \"$BUILD\" -Wl,-rpath,\"$BUILD\" -lreagent -lm",
                            m->name, source));
}

/* Each digit of `counts` is a number of ranks. */
static void passes(const mpi *m, const char *source, const char *counts) {
  build(m, source);
  for (; *counts; counts++) test_succeeded(launch(m, *counts - '0', "./program " SOURCES));
}

static void exchanges_give_the_values_of_one_process(void **state) {
  const mpi *m = need(state);
  passes(m, "tests/ranks/programs/values.c", m == &mpich ? "2" : "134");
}

static void derivatives_agree_with_differences(void **state) {
  passes(need(state), "tests/ranks/programs/derivatives.c", "3");
}

static void examples_agree_with_one_process(void **state) {
  const mpi *m = need(state);
  passes(m, "examples/mpi/ocean.c", m == &mpich ? "2" : "124");
  passes(m, "examples/mpi/training.c", m == &mpich ? "2" : "124");
}

static void a_failure_reaches_every_rank(void **state) {
  const mpi *m = need(state);
  passes(m, "tests/ranks/programs/faults.c", m == &mpich ? "2" : "4");
  const test_outcome killed =
      launch(m, 2, "./program killed && exit 0 || exit $(($? == 124 ? 124 : 1))");
  assert_int_equal(killed.status, 1);
}

static void imported_code_exchanges(void **state) {
  test_need_command("flang-new-19");
  const mpi *m = need(state);
  passes(m, "tests/ranks/programs/imports.c", m == &mpich ? "2" : "3");
  test_failed(test_shell("reagent import " SOURCES "/rounds.c --function gathers --arg 'x: [4]'"),
              1, "", "which requests are under way is not known");
  test_failed(
      test_shell("reagent import " SOURCES
                 "/diffuse.c --function leaves_a_request --arg 'x: [1]' --arg 'request: [1]'"),
      1, "", "returns with a request under way");
}

static void checkpoints_and_exports_serve_other_ranks(void **state) {
  const mpi *m = need(state);
  build(m, "tests/ranks/programs/files.c");
  test_succeeded(launch(m, 4, "./program save"));
  test_succeeded(launch(m, 3, "./program load"));
  test_succeeded(test_shell("mpicc.%s " FLAGS " -I . " SOURCES
                            "/calls_export.c weighed.o -o program "
                            "\"$PWD/%s/libreagent_mpi.so\" -lm",
                            m->name, m->name));
  test_succeeded(launch(m, 3, "./program"));
}

static void fortran_exchanges(void **state) {
  const mpi *m = need(state);
  if (test_shell("test -e \"$BUILD/bindings/fortran/libreagent_fortran.a\"").status) skip();
  test_succeeded(
      test_shell("mpif90.%s -I \"$BUILD/bindings/fortran/modules\" " SOURCES "/from_fortran.f90 "
                 "-o program -L \"$BUILD/bindings/fortran\" -L \"$BUILD\" -Wl,-rpath,\"$BUILD\" "
                 "-lreagent_fortran -lreagent",
                 m->name));
  test_succeeded(launch(m, 3, "./program"));
}

/* The numbers are whole, so no sum depends on its order. */
static void the_command_runs_a_shard_map(void **state) {
  const mpi *m = need(state);
  test_scratch_write("inputs.mlir",
                     "func.func @main() -> (tensor<8x8xf32>, tensor<8xf32>) {\n"
                     "  %i = stablehlo.iota dim = 0 : tensor<64xf32>\n"
                     "  %x = stablehlo.reshape %i : (tensor<64xf32>) -> tensor<8x8xf32>\n"
                     "  %w = stablehlo.iota dim = 0 : tensor<8xf32>\n"
                     "  return %x, %w : tensor<8x8xf32>, tensor<8xf32>\n}");
#define RUN "\"$BUILD/reagent\" run " SOURCES "/shard_map.mlir in.npz"
  const char *alone =
      test_succeeded(test_shell("reagent run inputs.mlir -o in.npz && " RUN " -o one.npz && " RUN));
  assert_string_equal(test_succeeded(launch(m, 4, RUN)), alone);
  test_succeeded(launch(m, 4, RUN " -o four.npz && cmp one.npz four.npz"));
  test_assert_holds(launch(m, 2, RUN).err, "the program is for 4 devices, and the job has 2 ranks");
}

static void the_command_runs_reactants_calls(void **state) {
  const mpi *m = need(state);
#define REACTANT "\"$BUILD/reagent\" run " SOURCES "/reactant.mlir"
  test_assert_holds(test_succeeded(launch(m, 2, REACTANT)), "rank 1: arr_0: i32[] = 1");
  test_succeeded(launch(m, 2, REACTANT " -o own.npy && test -e own.1.npy && ! cmp own.?.npy"));
  static const char *const edits[][2] = {{"/mpi.wait/d", "is not waited for"},
                                         {"s/isend(%minus/isend(%early/", "not been received"},
                                         {"s/(%x, %2, %1) :/(%x, %2, %rank) :/", "constant root"}};
  for (int i = 0; i < BASE_COUNT(edits); i++)
    test_failed(test_shell("sed '%s' " SOURCES "/reactant.mlir | reagent opt -", edits[i][0]), 1,
                "", edits[i][1]);
}

static void another_mpi_is_refused(void **state) {
  const mpi *ours = need(state), *theirs = need(&(void *){&mpich});
  build(theirs, "tests/ranks/programs/values.c");
  test_assert_holds(test_shell("ASAN_OPTIONS=detect_leaks=0 "
                               "REAGENT_MPI=\"$PWD/%s/libreagent_mpi.so\" ./program 2>&1 | head -1",
                               ours->name)
                        .out,
                    "built for another MPI");
}

int main(void) {
#define UNDER(mpi, test)                                                                           \
  { #test " under " #mpi, test, .initial_state = &(mpi) }
  const struct CMUnitTest tests[] = {
      UNDER(open_mpi, exchanges_give_the_values_of_one_process),
      UNDER(mpich, exchanges_give_the_values_of_one_process),
      UNDER(open_mpi, derivatives_agree_with_differences),
      UNDER(open_mpi, examples_agree_with_one_process),
      UNDER(mpich, examples_agree_with_one_process),
      UNDER(open_mpi, a_failure_reaches_every_rank),
      UNDER(mpich, a_failure_reaches_every_rank),
      UNDER(open_mpi, imported_code_exchanges),
      UNDER(mpich, imported_code_exchanges),
      UNDER(open_mpi, checkpoints_and_exports_serve_other_ranks),
      UNDER(open_mpi, fortran_exchanges),
      UNDER(open_mpi, the_command_runs_a_shard_map),
      UNDER(mpich, the_command_runs_a_shard_map),
      UNDER(open_mpi, the_command_runs_reactants_calls),
      UNDER(open_mpi, another_mpi_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
