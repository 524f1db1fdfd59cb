/* Reagent as other projects meet it: installed, packaged or fetched, from outside the checkout.
 * Each way builds the tutorial's distance.c. */
#include "support/shell.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

/* What a user whose prefix is in no default path sets. */
#define INSTALLED                                                                                  \
  "export PATH=$PWD/prefix/bin:$PATH CMAKE_PREFIX_PATH=$PWD/prefix "                               \
  "PKG_CONFIG_PATH=$(echo $PWD/prefix/lib*/pkgconfig) LD_LIBRARY_PATH=$(echo $PWD/prefix/lib*); "

static int set_up(void **state) {
  (void)state;
  test_succeeded(test_shell(
      "cmake --install \"$BUILD\" --prefix prefix && mkdir app && "
      "sed '1,/file: distance.c/d' \"$SOURCE/docs/tutorial.md\" | sed '1d;/^```/Q' >app/main.c && "
      "sed -n '/^include(FetchContent/,/^```/{/^```/q;p}' \"$SOURCE/docs/installing.md\" "
      ">app/fetch.cmake"));
  test_scratch_write("app/CMakeLists.txt",
                     "cmake_minimum_required(VERSION 3.21)\n"
                     "project(App C)\n"
                     "if(REAGENT_URL)\n"
                     "  include(fetch.cmake)\n"
                     "else()\n"
                     "  find_package(Reagent 0.1 REQUIRED)\n"
                     "endif()\n"
                     "add_executable(shared main.c)\n"
                     "target_link_libraries(shared PRIVATE Reagent::reagent)\n"
                     "add_executable(static main.c)\n"
                     "target_link_libraries(static PRIVATE Reagent::static)\n");
  return 0;
}

static void build_app(const char *flags) {
  test_assert_holds(
      test_succeeded(test_shell("rm -rf out; cmake -S app -B out %s >&2 && cmake --build out -j "
                                "$(nproc) -t shared static >&2 && out/shared && out/static",
                                flags)),
      "+0.");
}

static void pkg_config_finds_it(void **state) {
  (void)state;
  test_need_command("pkg-config");
  test_assert_holds(
      test_succeeded(test_shell(INSTALLED "cc app/main.c $(pkg-config --cflags --libs reagent) && "
                                          "./a.out && readelf -d a.out")),
      "[libreagent.so.0]");
  test_assert_holds(test_succeeded(test_shell("cat prefix/share/man/man1/reagent.1")),
                    "\\-\\-target TRIPLE");
}

static void cmake_finds_the_debian_package(void **state) {
  (void)state;
  test_need_command("dpkg-deb");
  test_need_command("file");
  test_succeeded(test_shell("cpack -G DEB --config \"$BUILD/CPackConfig.cmake\" -B . && "
                            "dpkg-deb -x reagent_*.deb root && root/usr/bin/reagent --version"));
  build_app("-DCMAKE_PREFIX_PATH=$PWD/root/usr");
}

/* The repository is a copy, so that it holds what has not been committed too. */
static void cmake_fetches_it_from_git(void **state) {
  (void)state;
  test_need_command("git");
  test_succeeded(test_shell(
      "git init -q -b main fetched && cd fetched && for f in CMakeLists.txt cli cmake include src; "
      "do cp -r \"$SOURCE/$f\" .; done && git add . && "
      "git -c user.name=test -c user.email=test@example.org commit -qm copy"));
  build_app("-DREAGENT_URL=file://$PWD/fetched -DCMAKE_BUILD_TYPE=None");
}

/* The folder's name has a space, and the header is found by a relative flag. */
static void a_kernel_is_rebuilt_when_its_header_changes(void **generator) {
  test_need_command("clang-19");
  test_need_command(strcmp(*generator, "Ninja") ? "make" : "ninja");
  test_succeeded(test_shell("rm -rf 'my kernel' out; mkdir -p 'my kernel/inc'"));
  test_scratch_write("my kernel/CMakeLists.txt",
                     "cmake_minimum_required(VERSION 3.21)\n"
                     "project(App C)\n"
                     "find_package(Reagent REQUIRED)\n"
                     "reagent_add_kernel(pick SOURCES pick.c FUNCTION weigh\n"
                     "  ARGS n=3 \"x: in [n]\" GRADIENT x FLAGS -Iinc OPTIONS --threads 1)\n"
                     "add_executable(app main.c)\n"
                     "target_link_libraries(app PRIVATE pick)\n");
  test_scratch_write("my kernel/inc/weight.h", "#define WEIGHT 2\n");
  test_scratch_write("my kernel/pick.c",
                     "#include <weight.h>\n"
                     "double weigh(int n, const double *x) { return WEIGHT * x[0] * x[n - 1]; }\n");
  test_scratch_write("my kernel/main.c",
                     "#include \"pick.h\"\n#include \"pick_vjp.h\"\n#include <stdio.h>\n"
                     "static _Alignas(64) char work[PICK_WORK_BYTES + PICK_VJP_WORK_BYTES + 1];\n"
                     "int main(void) {\n"
                     "  double x[] = {3, 4, 5}, y, again, dx[3];\n"
                     "  if (pick(x, &y, work) || pick_vjp(x, &(double){1}, &again, dx, work))\n"
                     "    return 1;\n"
                     "  printf(\"%g %g %g %g %g\", y, again, dx[0], dx[1], dx[2]);\n}\n");
  test_succeeded(test_shell(INSTALLED "cmake -S 'my kernel' -B out -G '%s'", (char *)*generator));
  const char *run = "cmake --build out >&2 && out/app";
  assert_string_equal(test_succeeded(test_shell("%s", run)), "30 30 10 0 6");
  assert_null(strstr(test_succeeded(test_shell("cmake --build out")), "Generating"));
  test_scratch_write("my kernel/inc/weight.h", "#define WEIGHT 3\n");
  assert_string_equal(test_succeeded(test_shell("%s", run)), "45 45 15 0 9");
}

static void the_library_is_small_and_exports_only_its_interface(void **state) {
  (void)state;
  const char *size =
      test_succeeded(test_shell("strip -o stripped \"$BUILD/libreagent.so\" && wc -c <stripped"));
  assert_in_range(strtol(size, NULL, 10), 1, 3000000);
  assert_string_equal(test_shell("nm -D --defined-only -j stripped | grep -v '^rg_'").out, "");
}

static void a_number_for_a_handle_or_a_shape_does_not_compile(void **state) {
  (void)state;
  const char *const calls[] = {"rg_jit(f)", "rg_custom_jvp(rg_func(f), 0)", "rg_wrap(x, RG_F64, 3)",
                               "rg_rebind(0, x)", "rg_keep(rg_jit(rg_func(f)))"};
  for (size_t i = 0, count = sizeof calls / sizeof *calls; i < count; i++) {
    test_scratch_write("call.c", "#include <reagent/reagent.h>\nrg_array f(rg_array x);\n"
                                 "void use(double *x) { CALL; }\n");
    const int status =
        test_shell("cc -fsyntax-only -Iprefix/include '-DCALL=%s' call.c", calls[i]).status;
    assert_int_equal(status == 0, i == count - 1);
  }
}

static void cpp_works(void **compiler) {
  test_need_command(*compiler);
  const char *const programs[] = {"cpp_user", "cpp_values"};
  for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
    test_succeeded(test_shell(INSTALLED "%s -std=c++17 -Wall -Wextra -Wpedantic -Wshadow -Werror "
                                        "\"$SOURCE/tests/ship/%s.cpp\" -Iprefix/include "
                                        "-L$LD_LIBRARY_PATH -lreagent && ./a.out",
                              (const char *)*compiler, programs[i]));
}

static void the_manuals_snippets_run(void **state) {
  (void)state;
  test_need_command("python3");
  test_need_command("pkg-config");
  test_need_command("c++");
  test_need_command("flang-new-19");
  if (test_shell("ls prefix/include/reagent/fortran").status != 0) skip();
  print_message(
      "%s",
      test_succeeded(test_shell(
          INSTALLED "cd \"$SOURCE\" && PATH=$PWD/.venv/bin:$PATH "
                    "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
                    "OMPI_MCA_rmaps_base_oversubscribe=1 python3 tests/ship/snippets.py README.md "
                    "docs/*.md")));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pkg_config_finds_it),
      cmocka_unit_test(cmake_finds_the_debian_package),
      cmocka_unit_test(cmake_fetches_it_from_git),
      {"a_kernel_is_rebuilt_by_ninja", a_kernel_is_rebuilt_when_its_header_changes,
       .initial_state = "Ninja"},
      {"a_kernel_is_rebuilt_by_make", a_kernel_is_rebuilt_when_its_header_changes,
       .initial_state = "Unix Makefiles"},
      cmocka_unit_test(the_library_is_small_and_exports_only_its_interface),
      cmocka_unit_test(a_number_for_a_handle_or_a_shape_does_not_compile),
      {"cpp_works_with_gcc", cpp_works, .initial_state = "g++"},
      {"cpp_works_with_clang", cpp_works, .initial_state = "clang++"},
      cmocka_unit_test(the_manuals_snippets_run),
  };
  return cmocka_run_group_tests(tests, set_up, NULL);
}
