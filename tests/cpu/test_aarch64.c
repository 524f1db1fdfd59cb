/* The loader's AArch64 relocations and the NEON code, under emulation; and the code for VNNI. */
#include "compile/internal.h"
#include "io/file.h"
#include "support/program.h"
#include "support/shell.h"

#include <string.h>

#define GRID "tensor<301x203xf32>"

/* It needs constant pools, a call of libm, and a kernel's address for the pool. */
static const char elementwise[] =
    "func.func @main(%x: " GRID ") -> " GRID " {\n"
    "  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>\n"
    "  %s = stablehlo.sine %x : " GRID "\n"
    "  %m = stablehlo.reduce(%s init: %low) applies stablehlo.maximum across dimensions = [0]\n"
    "    : (" GRID ", tensor<f32>) -> tensor<203xf32>\n"
    "  %b = stablehlo.broadcast_in_dim %m, dims = [1] : (tensor<203xf32>) -> " GRID "\n"
    "  %i = stablehlo.iota dim = 1 : " GRID "\n"
    "  %r = stablehlo.reverse %x, dims = [1] : " GRID "\n"
    "  %e = stablehlo.exponential %r : " GRID "\n"
    "  %p = stablehlo.multiply %e, %b : " GRID "\n"
    "  %y = stablehlo.add %p, %i : " GRID "\n"
    "  return %y : " GRID "\n}";

/* Products of bytes, with vectors along the sums and along the columns. */
#define BYTE_GRID "tensor<301x203xi8>"
#define SUM_GRID "tensor<301x203xi32>"
static const char products[] =
    "func.func @main(%x: " GRID ") -> " GRID " {\n"
    "  %range = stablehlo.constant dense<70.0> : " GRID "\n"
    "  %s = stablehlo.multiply %x, %range : " GRID "\n"
    "  %q = stablehlo.convert %s : (" GRID ") -> " BYTE_GRID "\n"
    "  %w = stablehlo.slice %q [9:212, 0:203] : (" BYTE_GRID ") -> tensor<203x203xi8>\n"
    "  %a = stablehlo.dot_general %q, %w, contracting_dims = [1] x [1]\n"
    "    : (" BYTE_GRID ", tensor<203x203xi8>) -> " SUM_GRID "\n"
    "  %v = stablehlo.concatenate %w, %w, dim = 1 : (tensor<203x203xi8>, tensor<203x203xi8>) -> "
    "tensor<203x406xi8>\n"
    "  %b = stablehlo.dot_general %q, %v, contracting_dims = [1] x [0]\n"
    "    : (" BYTE_GRID ", tensor<203x406xi8>) -> tensor<301x406xi32>\n"
    "  %c = stablehlo.slice %b [0:301, 203:406] : (tensor<301x406xi32>) -> " SUM_GRID "\n"
    "  %d = stablehlo.add %a, %c : " SUM_GRID "\n"
    "  %y = stablehlo.convert %d : (" SUM_GRID ") -> " GRID "\n"
    "  return %y : " GRID "\n}";

typedef struct {
  const char *text;
  cpu_machine machine;
} emulation;

enum { BYTES = 301 * 203 * 4 };

static void save(base_arena *arena, const char *name, void *bytes, size_t count) {
  io_save_text(arena, test_scratch_path(name), (base_text){.at = bytes, .len = count});
}

static void run_emulated(void *context) {
  const emulation *e = context;
  const char *text = e->text;
  base_arena *arena = base_temp_open();
  test_program parsed = test_parse(text);
  cpu_program *program = cpu_program_in(arena);
  cpu_source source =
      compile_generate(arena, parsed.module, parsed.entry, &(compile_options){.verify_each = true},
                       &e->machine, program);
  cpu_assemble(&source, RT_ISA_NEON, program);
  for (int i = 0; i < program->objects.len; i++)
    save(arena, test_format("%d.o", i), program->objects.at[i]->data,
         program->objects.at[i]->bytes);

  test_arrays args = test_random_args(text, 1);
  ((float *)args.at[0].data)[5] = -1e9F; /* beyond the inlined sine */
  save(arena, "arrays", memcpy(BASE_NEW(arena, char, 2 * BYTES), args.at[0].data, BYTES),
       2 * BYTES);
  test_succeeded(test_shell(
      "test -f a.out || aarch64-linux-gnu-gcc -static -D_GNU_SOURCE -I$SOURCE/src "
      "$SOURCE/src/cpu/target/loader.c "
      "$SOURCE/src/base/alloc.c $SOURCE/src/base/arena.c $SOURCE/src/base/error.c "
      "$SOURCE/src/base/no_room.c $SOURCE/src/base/map.c $SOURCE/src/cpu/target/elf.c "
      "$SOURCE/tests/cpu/aarch64/link_and_run.c -lm; qemu-aarch64 ./a.out %zu >result && rm *.o",
      program->work_bytes));
  base_tensor result = test_array(BASE_F32, IR_DIMS(301, 203), NULL);
  memcpy(result.data, test_file_contents(test_scratch_path("result"), NULL), BYTES);
  test_assert_close(TEST_ARRAYS(result), test_run(text, TEST_REFERENCE, args), 1e-6);
}

static void linked_code_runs_on_aarch64(void **state) {
  (void)state;
  test_need_command("qemu-aarch64");
  test_need_command("aarch64-linux-gnu-gcc");
  base_error error = {0};
  assert_true(cpu_load(&error));
  test_protect(run_emulated, &(emulation){elementwise, {RT_ISA_NEON, 2, false}});
  test_protect(run_emulated, &(emulation){products, {RT_ISA_NEON, 2, false}});
  test_protect(run_emulated, &(emulation){products, {RT_ISA_NEON, 2, true}});
}

static void assemble_with_vnni(void *isa) {
  base_arena *arena = base_temp_open();
  test_program parsed = test_parse(products);
  cpu_program *program = cpu_program_in(arena);
  cpu_machine machine = {*(rt_isa *)isa, 1, .multiplies_bytes = true};
  cpu_source source = compile_generate(arena, parsed.module, parsed.entry,
                                       &(compile_options){.verify_each = true}, &machine, program);
  cpu_assemble(&source, machine.isa, program);
  for (int i = 0; i < program->objects.len; i++)
    save(arena, test_format("%d.x86", i), program->objects.at[i]->data,
         program->objects.at[i]->bytes);
  test_succeeded(test_shell("x86_64-linux-gnu-objdump -d *.x86 | grep -q vpdpbusd && rm *.x86"));
}

/* qemu lacks these. test_library.c evaluates their kernel IR, and runs them if the host can. */
static void products_of_bytes_use_vnni(void **state) {
  (void)state;
  test_need_command("x86_64-linux-gnu-objdump");
  base_error error = {0};
  assert_true(cpu_load(&error));
  for (rt_isa isa = RT_ISA_AVX2; isa <= RT_ISA_AVX512; isa++)
    test_protect(assemble_with_vnni, &isa);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(linked_code_runs_on_aarch64),
                                     cmocka_unit_test(products_of_bytes_use_vnni)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
