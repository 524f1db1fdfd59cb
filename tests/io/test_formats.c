/* Files that NumPy and safetensors wrote, our own files read back, and damaged ones. */
#include "io/format.h"
#include "io/read_all.h"
#include "support/shell.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEEDS "tests/io/seeds/"

static io_archive *must_open_by(io_archive *(*open)(const char *, base_error *), const char *path) {
  base_error error = {0};
  io_archive *archive = open(path, &error);
  if (!archive) fail_msg("%s", base_error_text(&error));
  return archive;
}

static io_archive *must_open(const char *path) { return must_open_by(io_open, path); }

static io_archive *must_map(const char *path) { return must_open_by(io_open_mapped, path); }

static void assert_array(const io_archive *archive, const char *name, base_tensor expected) {
  const io_array *array = io_find(archive, name);
  assert_non_null(array);
  assert_int_equal(array->tensor.dtype, expected.dtype);
  assert_int_equal(array->tensor.rank, expected.rank);
  assert_memory_equal(array->tensor.shape, expected.shape, expected.rank * sizeof(int64_t));
  int64_t bytes = io_tensor_bytes(&expected);
  void *data = malloc(bytes + 1);
  assert_true(io_read(archive, array, data, &(base_error){0}));
  assert_true(memcmp(data, expected.data, bytes) == 0);
  free(data);
}

static void assert_refused(const void *bytes, size_t size, const char *cause) {
  base_error error = {0};
  assert_false(read_all(bytes, size, &error));
  test_assert_holds(base_error_text(&error), cause);
  base_error_clear(&error);
}

static void every_way_of_saving_reads_the_same(void **state) {
  (void)state;
  static const char *const paths[] = {
      SEEDS "plain.npy",    SEEDS "fortran.npy",  SEEDS "big_endian.npy",
      SEEDS "version2.npy", SEEDS "version3.npy", SEEDS "stored.npz",
      SEEDS "deflated.npz", SEEDS "streamed.npz", SEEDS "plain.safetensors"};
  float counting[24];
  for (int i = 0; i < 24; i++) counting[i] = (float)i;
  for (int i = 0; i < BASE_COUNT(paths); i++) {
    io_archive *archive = must_open(paths[i]);
    assert_array(archive, "arr_0", (base_tensor){BASE_F32, 3, (int64_t[]){2, 3, 4}, counting});
    io_close(archive);
  }
}

static void complex_parts_are_swapped_one_by_one(void **state) {
  (void)state;
  io_archive *archive = must_open(SEEDS "complex_big_endian.npy");
  double parts[] = {1, 2, -0.0, -3.5};
  assert_array(archive, "arr_0", (base_tensor){BASE_C128, 1, (int64_t[]){2}, parts});
  io_close(archive);
}

static void safetensors_are_mapped_and_their_names_unescaped(void **state) {
  (void)state;
  io_archive *archive = must_map(SEEDS "plain.safetensors");
  uint16_t *bits = io_find(archive, "wé\"ight\n")->tensor.data;
  assert_true(base_load(BASE_BF16, bits, 1).re == -2);
  bits[1] = 0; /* allowed, and private */
  io_close(archive);
  archive = must_map(SEEDS "plain.safetensors");
  assert_true(base_load(BASE_BF16, io_find(archive, "wé\"ight\n")->tensor.data, 1).re == -2);
  io_close(archive);
}

static io_array random_array(base_arena *arena, uint64_t *seed, base_dtype dtype, int index) {
  int64_t *shape = BASE_NEW(arena, int64_t, 4);
  int rank = (int)test_random_between(seed, base_dtypes[dtype].bits == 4, 4);
  for (int axis = 0; axis < rank; axis++) shape[axis] = 2 * test_random_between(seed, 0, 5);
  base_tensor tensor = {dtype, rank, shape, NULL};
  unsigned char *bytes = tensor.data = base_arena_alloc(arena, io_tensor_bytes(&tensor), 1);
  for (int64_t i = 0; i < io_tensor_bytes(&tensor); i++)
    bytes[i] = test_random(seed) % (1u << base_min(base_dtypes[dtype].bits, 8));
  return (io_array){base_arena_format(arena, "layer/%d.\"é\\", index), .tensor = tensor};
}

static void saved_arrays_read_back(void **state) {
  (void)state;
  const char *path = test_scratch_path("saved");
  for (uint64_t round = 0, seed = 1; round < 20; round++) {
    io_format format = round % 2 ? IO_NPZ : IO_SAFETENSORS;
    base_arena arena = {0};
    io_array arrays[BASE_DTYPE_COUNT];
    int count = 0;
    for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT && round > 1; dtype++)
      if ((format == IO_NPZ ? io_npy_codes : io_safetensors_names)[dtype])
        arrays[count++] = random_array(&arena, &seed, dtype, (int)dtype);
    assert_true(io_save(path, format, count, arrays, false, &(base_error){0}));
    const bool maps = round % 4 >= 2;
    io_archive *archive = maps ? must_map(path) : must_open(path);
    assert_int_equal(io_count(archive), count);
    for (int i = 0; i < count; i++) {
      assert_array(archive, arrays[i].name, arrays[i].tensor);
      if (format == IO_SAFETENSORS && base_dtypes[arrays[i].tensor.dtype].bits >= 8)
        assert_int_equal(io_at(archive, i)->tensor.data != NULL, maps);
    }
    io_close(archive);
    base_arena_free(&arena);
  }
}

static void our_npy_is_numpys_to_the_byte(void **state) {
  (void)state;
  io_archive *archive = must_map(SEEDS "plain.npy");
  assert_true(
      io_save(test_scratch_path("a.npy"), IO_NPY, 1, io_at(archive, 0), true, &(base_error){0}));
  io_close(archive);
  test_succeeded(test_shell("cmp a.npy $SOURCE/" SEEDS "plain.npy"));
}

static void more_members_than_a_plain_zip_counts(void **state) {
  (void)state;
  enum { COUNT = UINT16_MAX + 2 };
  base_arena arena = {0};
  io_array *arrays = BASE_NEW(&arena, io_array, COUNT);
  int32_t *values = BASE_NEW(&arena, int32_t, COUNT);
  for (int i = 0; i < COUNT; i++) {
    values[i] = i;
    arrays[i] =
        (io_array){base_arena_format(&arena, "%d", i), .tensor = {BASE_I32, .data = &values[i]}};
  }
  assert_true(io_save(test_scratch_path("many"), IO_NPZ, COUNT, arrays, false, &(base_error){0}));
  io_archive *archive = must_open(test_scratch_path("many"));
  assert_int_equal(io_count(archive), COUNT);
  assert_array(archive, arrays[COUNT - 1].name, arrays[COUNT - 1].tensor);
  io_close(archive);
  base_arena_free(&arena);
}

static void unsupported_contents_are_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {{SEEDS "objects.npy", "pickled"},
                                         {SEEDS "bf16.npy", ".safetensors"},
                                         {SEEDS "structured.npy", "structured"},
                                         {SEEDS "bzip2.npz", "compression method 12"},
                                         {SEEDS "README", "not a .npy, .npz or .safetensors"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    size_t size;
    const char *bytes = test_file_contents(cases[i][0], &size);
    assert_refused(bytes, size, cases[i][1]);
  }
}

static void bad_npy_headers_are_refused(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"'shape': (3,)", "truncated"},
      {"'shape': (1,)", "trailing bytes"},
      {"'shape': (-2,)", "not negative"},
      {"'shape': (99999999999999999999,)", "too large"},
      {"'shape': (4294967296, 4294967296)", "too large"},
      {"'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,2)", "rank"},
      {"'size': (2,)", "unknown key"},
      {"", "'shape'"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    char file[256] = "\x93NUMPY\1";
    int length = sprintf(file + 10, "{'descr': '<f4', 'fortran_order': False, %s}", cases[i][0]);
    file[8] = (char)length;
    assert_refused(file, 10 + length + 8, cases[i][1]);
  }
}

static void bad_safetensors_headers_are_refused(void **state) {
  (void)state;
#define TENSOR(name, shape, offsets)                                                               \
  "\"" name "\":{\"dtype\":\"F32\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"
  static const char *const cases[][2] = {
      {TENSOR("a", "3", "0,12"), "truncated"},
      {TENSOR("a", "1", "0,8"), "do not fit"},
      {TENSOR("a", "1", "0,4"), "trailing bytes"},
      {TENSOR("a", "1", "4,8"), "gap"},
      {TENSOR("a", "1", "8,4"), "out of order"},
      {TENSOR("a", "2", "0,8") "," TENSOR("b", "1", "4,8"), "overlap"},
      {TENSOR("\\ud83d\\ude00", "1", "0,4") "," TENSOR("😀", "1", "4,8"), "twice"},
      {"\"a\":{\"dtype\":\"Q4\",\"shape\":[16],\"data_offsets\":[0,8]}", "'Q4'"},
      {"\"a\":{\"extra\":[{\"]\":1}", "malformed"},
      {"\"a\":[[[[", "malformed"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    char file[256] = {0};
    int length = sprintf(file + 8, "{%s}", cases[i][0]);
    file[0] = (char)length;
    assert_refused(file, 8 + length + 8, cases[i][1]);
  }
}

static void extra_keys_and_unknown_types_spoil_nothing_else(void **state) {
  (void)state;
  char file[256] = {0};
  const int length =
      sprintf(file + 8,
              "{\"__metadata__\":{\"n\":[1.5e3,true]},"
              "\"b\":{\"dtype\":\"F6_E2M3\",\"shape\":[4],\"data_offsets\":[1,4]},"
              "\"a\":{\"dtype\":\"U8\",\"more\":{\"}\":[]},\"shape\":[],\"data_offsets\":[0,1]}}");
  file[0] = (char)length;
  file[8 + length] = 7;
  io_archive *archive = io_open_bytes("file", file, 8 + length + 4, &(base_error){0});
  assert_non_null(archive);
  assert_array(archive, "a", (base_tensor){BASE_U8, 0, (int64_t[]){0}, &(char){7}});
  test_assert_holds(io_find(archive, "b")->flaw, "F6_E2M3");
  io_close(archive);
}

static void every_truncation_is_refused(void **state) {
  (void)state;
  static const char *const paths[] = {SEEDS "plain.npy", SEEDS "stored.npz", SEEDS "deflated.npz",
                                      SEEDS "plain.safetensors"};
  for (int i = 0; i < BASE_COUNT(paths); i++) {
    size_t size;
    const char *bytes = test_file_contents(paths[i], &size);
    for (size_t kept = 0; kept < size; kept++)
      assert_refused(bytes, kept, kept ? "truncated" : "empty");
  }
}

/* A flip in a field that nothing reads, such as a date, leaves the arrays as they were. */
static void no_flipped_bit_changes_an_npz_in_silence(void **state) {
  (void)state;
  static const char *const paths[] = {SEEDS "stored.npz", SEEDS "deflated.npz"};
  for (int i = 0; i < BASE_COUNT(paths); i++) {
    size_t size;
    char *bytes = (char *)test_file_contents(paths[i], &size);
    io_archive *whole = must_open(paths[i]);
    float elements[24];
    base_tensor expected = io_find(whole, "arr_0")->tensor;
    expected.data = elements;
    assert_true(io_read(whole, io_find(whole, "arr_0"), elements, &(base_error){0}));
    for (size_t bit = 0; bit < 8 * size; bit++) {
      base_error error = {0};
      bytes[bit / 8] ^= 1 << bit % 8;
      if (read_all(bytes, size, &error)) {
        io_archive *archive = io_open_bytes("flipped", bytes, size, &error);
        assert_int_equal(io_count(archive), 2);
        assert_array(archive, "arr_0", expected);
        io_close(archive);
      }
      bytes[bit / 8] ^= 1 << bit % 8;
      base_error_clear(&error);
    }
    io_close(whole);
  }
}

static void a_file_that_changes_while_it_is_open_is_an_error(void **state) {
  (void)state;
  static const char *const seeds[] = {"plain.npy", "deflated.npz", "plain.safetensors"};
  static const struct {
    const char *command;
    bool is_harmless;
  } changes[] = {{"cp other open", false}, {"truncate -s 9 open", false}, {"mv other open", true}};
  for (int i = 0; i < BASE_COUNT(seeds); i++)
    for (int j = 0; j < BASE_COUNT(changes); j++) {
      test_succeeded(test_shell("cp $SOURCE/" SEEDS "%s open && tr '\\0' x <open >other && "
                                "touch -d yesterday open",
                                seeds[i]));
      io_archive *archive = must_open(test_scratch_path("open"));
      test_succeeded(test_shell("%s", changes[j].command));
      const io_array *last = io_at(archive, io_count(archive) - 1);
      void *out = malloc(io_tensor_bytes(&last->tensor) + 1);
      base_error error = {0};
      assert_int_equal(io_read(archive, last, out, &error), changes[j].is_harmless);
      if (error.status)
        test_assert_holds(base_error_text(&error), "changed while it was being read");
      base_error_clear(&error);
      free(out);
      io_close(archive);
    }
}

static int allocations_left;
static bool permit(void) { return allocations_left-- != 0; }

static void any_allocation_may_fail(void **state) {
  (void)state;
  size_t size;
  const char *bytes = test_file_contents(SEEDS "deflated.npz", &size);
  const char *path = test_scratch_path("starved");
  io_array array = {"a", .tensor = {BASE_F32, .data = &(float){1}}};
  for (int failing = 0; failing == 0 || allocations_left < 0; failing++) {
    base_error error = {0};
    allocations_left = failing;
    base_alloc_permit = permit;
    bool ok = read_all(bytes, size, &error) && io_save(path, IO_NPZ, 1, &array, false, &error);
    base_alloc_permit = NULL;
    assert_int_equal(error.status, ok ? BASE_OK : BASE_NO_MEMORY);
    base_error_clear(&error);
  }
}

static void what_a_format_cannot_hold_is_refused(void **state) {
  (void)state;
  static const struct {
    io_format format;
    base_dtype dtype;
    const char *second_name, *cause;
  } cases[] = {{IO_NPZ, BASE_BF16, "b", "save it as .safetensors"},
               {IO_SAFETENSORS, BASE_C128, "b", "save it as .npz"},
               {IO_NPZ, BASE_I4, "b", "wider type"},
               {IO_NPY, BASE_F32, "b", "one array"},
               {IO_NPZ, BASE_F32, "a", "twice"},
               {IO_SAFETENSORS, BASE_F32, "__metadata__", "reserves"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    io_array arrays[] = {{"a", .tensor = {.dtype = cases[i].dtype}},
                         {cases[i].second_name, .tensor = {.dtype = cases[i].dtype}}};
    base_error error = {0};
    assert_false(io_save(test_scratch_path("never"), cases[i].format, 2, arrays, false, &error));
    test_assert_holds(base_error_text(&error), cases[i].cause);
    base_error_clear(&error);
  }
  test_succeeded(test_shell("test ! -e never"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_way_of_saving_reads_the_same),
      cmocka_unit_test(complex_parts_are_swapped_one_by_one),
      cmocka_unit_test(safetensors_are_mapped_and_their_names_unescaped),
      cmocka_unit_test(saved_arrays_read_back),
      cmocka_unit_test(our_npy_is_numpys_to_the_byte),
      cmocka_unit_test(more_members_than_a_plain_zip_counts),
      cmocka_unit_test(unsupported_contents_are_named),
      cmocka_unit_test(bad_npy_headers_are_refused),
      cmocka_unit_test(bad_safetensors_headers_are_refused),
      cmocka_unit_test(extra_keys_and_unknown_types_spoil_nothing_else),
      cmocka_unit_test(every_truncation_is_refused),
      cmocka_unit_test(no_flipped_bit_changes_an_npz_in_silence),
      cmocka_unit_test(a_file_that_changes_while_it_is_open_is_an_error),
      cmocka_unit_test(any_allocation_may_fail),
      cmocka_unit_test(what_a_format_cannot_hold_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
