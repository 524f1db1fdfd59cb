/* Imported functions, against the same functions compiled natively. */
#include "cuda/cards.h"
#include "import/import.h"
#include "support/program.h"
#include "support/shell.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { N = 12, MOST_PORTS = 12 };

/* Files that are compiled together. The first holds the cases. */
typedef struct {
  const char *files, *flags, *compiler, *libraries;
  import_unit *unit;
  void *native;
} group;

static group c = {"idioms.c helper.c", "", "clang-19", "-l:libopenblas.so.0", NULL, NULL},
             cpp = {"idioms.cpp", "-std=c++20", "clang-19", "-lstdc++", NULL, NULL},
             f90 = {"idioms.f90 tools.f90", "", "flang-new-19", "", NULL, NULL},
             f77 = {"idioms.f", "", "flang-new-19", "-l:libopenblas.so.0", NULL, NULL},
             c_ports = {"ports.c", "-fopenmp", "clang-19", "", NULL, NULL},
             cpp_ports = {"ports.cpp", "-std=c++20", "clang-19", "-lstdc++", NULL, NULL},
             fortran_ports = {"ports.f90 condensation.f90", "", "flang-new-19", "", NULL, NULL};

typedef struct {
  group *group;
  const char *function, *specs; /* with a semicolon between two */
  import_result result;
  ir_module *module;
} sample;

static io_words split(const char *text, const char *separators, const char *prefix) {
  io_words words = {0};
  char *rest, *copy = (char *)test_format("%s", text);
  for (char *word = strtok_r(copy, separators, &rest); word;
       word = strtok_r(NULL, separators, &rest))
    BASE_PUSH(test_arena(), &words, test_format("%s%s", prefix, word));
  return words;
}

static void compile_unit(void *context) {
  group *g = context;
  g->unit = import_compile(test_arena(), split(g->files, " ", "tests/import/sources/"),
                           split(g->flags, " ", ""));
}

/* Natively, a module must come before the file that uses it, and there is no OpenMP library. */
static void prepare(group *g) {
  test_need_command("clang-19");
  test_need_command(g->compiler);
  if (g->native) return;
  const io_words files = split(g->files, " ", "$SOURCE/tests/import/sources/");
  const char *library =
      test_scratch_path(test_format("%.*s.so", (int)strcspn(g->files, " "), g->files));
  test_succeeded(test_shell("%s -w -fPIC -shared %s %s %s -o %s %s -lm", g->compiler,
                            g == &c_ports ? "-DNATIVE" : g->flags, files.len > 1 ? files.at[1] : "",
                            files.at[0], library, g->libraries));
  test_protect(compile_unit, g);
  g->native = dlopen(library, RTLD_NOW);
  if (!g->native) fail_msg("%s", dlerror());
}

static void import(void *context) {
  sample *s = context;
  s->module = ir_module_in(test_arena());
  s->result = import_function(s->module, s->group->unit, s->function, split(s->specs, ";", ""));
  ir_verify(s->module);
}

static void import_derivative(void *context) {
  sample *s = context;
  import(s);
  compile_derivative by_x = {TRANSFORM_FORWARD, 1, (int64_t[]){0}};
  compile_simplify(s->module, s->result.func, &(compile_options){.derivative = &by_x});
}

static test_arrays run(sample *s, compile_options options, test_arrays args) {
  test_protect(import, s);
  return test_run_program((test_program){s->module, s->result.func}, options, args);
}

static compile_options on_next_card(void) {
  static uint64_t number;
  return test_on_card(number++);
}

static base_tensor copy_of(base_tensor x) {
  x.data = base_arena_copy(test_arena(), x.data, base_shape_bytes(x.dtype, x.rank, x.shape), 1);
  return x;
}

static bool is_fortran(const group *g) { return g->compiler[0] == 'f'; }

static void *native(const sample *s, const char *prefix) {
  void *found = dlsym(s->group->native,
                      test_format("%s%s%s", prefix, s->function, is_fortran(s->group) ? "_" : ""));
  assert_non_null(found);
  return found;
}

/* Cases, which all take n, x and y */

/* y after a native call, with x moved a little along `way`. */
static base_tensor native_case(const sample *s, base_tensor x, base_tensor y, base_tensor way,
                               double step) {
  x = copy_of(x), y = copy_of(y);
  for (int i = 0; i < N * N; i++) ((double *)x.data)[i] += step * ((double *)way.data)[i];
  if (is_fortran(s->group))
    ((void (*)(int *, void *, void *))native(s, ""))(&(int){N}, x.data, y.data);
  else
    ((void (*)(int, void *, void *))native(s, ""))(N, x.data, y.data);
  return y;
}

static void case_matches(void **state) {
  sample *s = *state;
  prepare(s->group);
  uint64_t seed = 1;
  base_tensor in[3];
  for (int i = 0; i < 3; i++) in[i] = test_random_array(&seed, BASE_F64, IR_DIMS(N * N));
  const test_arrays expected = TEST_ARRAYS(native_case(s, in[0], in[1], in[2], 0));
  test_assert_close(run(s, TEST_REFERENCE, (test_arrays){2, in}), expected, 1e-12);
  test_assert_close(run(s, TEST_CPU, (test_arrays){2, in}), expected, 1e-10);
  test_assert_close(run(s, on_next_card(), (test_arrays){2, in}), expected, 1e-10);

  const double step = 1e-7;
  base_tensor slope = native_case(s, in[0], in[1], in[2], step);
  const base_tensor below = native_case(s, in[0], in[1], in[2], -step);
  for (int i = 0; i < N * N; i++)
    ((double *)slope.data)[i] =
        (((double *)slope.data)[i] - ((double *)below.data)[i]) / (2 * step);
  test_protect(import_derivative, s);
  const test_arrays both = test_run_program((test_program){s->module, s->result.func},
                                            TEST_REFERENCE, (test_arrays){3, in});
  test_assert_close(TEST_ARRAYS(both.at[1]), TEST_ARRAYS(slope), 1e-4);
}

/* Signatures. native_NAME takes the function's value, and then each port, as an array. */

static base_tensor random_port(uint64_t *seed, const ir_type *type) {
  return test_random_array(seed, type->dtype, type->shape);
}

static void signature_matches(void **state) {
  sample *s = *state;
  prepare(s->group);
  test_protect(import, s);
  const import_result *r = &s->result;
  base_tensor in[MOST_PORTS], out[MOST_PORTS];
  test_arrays args = {0, in}, expected = {0, out};
  void *p[MOST_PORTS] = {0};
  uint64_t seed = 2;
  assert_in_range(r->value_count + r->ports.len, 1, MOST_PORTS);
  for (int i = 0; i < r->value_count; i++)
    p[i] = (out[expected.len++] = random_port(&seed, r->func->body->results.at[i]->type)).data;
  for (int i = 0; i < r->ports.len; i++) {
    const import_port *port = &r->ports.at[i];
    base_tensor x = test_array(port->type->dtype, port->type->shape, NULL);
    if (port->role & IMPORT_IN) x = copy_of(in[args.len++] = random_port(&seed, port->type));
    if (port->role & IMPORT_OUT) out[expected.len++] = x;
    p[r->value_count + i] = x.data;
  }
  ((void (*)(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *,
             void *))native(s, "native_"))(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8],
                                           p[9], p[10], p[11]);
  const double tolerance = out[0].dtype == BASE_F32 ? 1e-4 : 1e-10;
  test_assert_close(run(s, TEST_REFERENCE, args), expected, tolerance);
  test_assert_close(run(s, TEST_CPU, args), expected, tolerance);
  test_assert_close(run(s, on_next_card(), args), expected, tolerance);
}

/* clang-format off */
static sample signatures[] = {
  {&c_ports, "boris_aos", .specs = "n=20; field: [6]; p: [n]"},
  {&c_ports, "nbody_soa", .specs = "p->n=20; p->x: [n]; p->y: [n]; p->z: [n]; p->m: [n];"
                                   "p->ax: out [n]; p->ay: out [n]; p->az: out [n]"},
  {&c_ports, "sort_rows", .specs = "n=11; rows: [n, 3]"},
  {&c_ports, "swap_members", .specs = "s.n=11; s.now: [n]; s.next: [n]; steps=13"},
  {&c_ports, "with_globals", .specs = "count=11; gain: in; state: inout; scratch: out"},
  {&c_ports, "by_value", .specs = "f=halve"},
  {&c_ports, "in_parallel", .specs = "n=20; x: [n]; print=ignore; report=ignore; omp_get_wtime=ignore"},
  {&cpp_ports, "scaled", .specs = "x: [11]; print=ignore"},
  {&cpp_ports, "row_sums", .specs = "a: [11, 13]; sums: out [11]"},
  {&cpp_ports, "step", .specs = "steps=11; u: [13]"},
  {&cpp_ports, "phases", .specs = "z: [11]"},
  {&fortran_ports, "condense", .specs = "p: [11, 13]; t: [11, 13]; q: [11, 13]; rain: out [11]"},
  {&fortran_ports, "from_common", .specs = "x: [11]; /par/: in; /par/%n=11; //: inout; print=ignore"},
  {&fortran_ports, "from_module", .specs = "gain: in; levels: inout [11]; work=0; offset=absent"},
  {&fortran_ports, "advance", .specs = "g%n=11; g%u: [n]; p: [13]"},
  {&fortran_ports, "energy", .specs = "self%n=11; self%u: [n]"},
  {&fortran_ports, "doubled", .specs = "n=11; x: [n]; doubled: out [n]"},
};
/* clang-format on */

typedef BASE_LIST(struct CMUnitTest) test_list;

static void add_test(test_list *tests, void (*test)(void **), sample *s) {
  BASE_PUSH(test_arena(), tests,
            (struct CMUnitTest){test_format("%.*s: %s", (int)strcspn(s->group->files, " "),
                                            s->group->files, s->function),
                                test, .initial_state = s});
}

static void add_cases(test_list *tests, group *g) {
  const char *mark = is_fortran(g) ? "ine case_" : "\nCASE(";
  const char *text = test_file_contents(split(g->files, " ", "tests/import/sources/").at[0], NULL);
  while ((text = strcasestr(text, mark))) {
    text += strlen(mark);
    const sample s = {g, test_format("case_%.*s", (int)strcspn(text, "()"), text),
                      .specs = "n=12; x: in [n * n]; y: inout [n * n]"};
    add_test(tests, case_matches, base_arena_copy(test_arena(), &s, 1, sizeof s));
  }
}

int main(int argc, char **argv) {
  test_list tests = {0};
  group *const with_cases[] = {&c, &cpp, &f90, &f77};
  for (int i = 0; i < BASE_COUNT(with_cases); i++) add_cases(&tests, with_cases[i]);
  for (int i = 0; i < BASE_COUNT(signatures); i++)
    add_test(&tests, signature_matches, &signatures[i]);
  test_use_stand_in();
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return _cmocka_run_group_tests("idioms", tests.at, tests.len, NULL, NULL);
}
