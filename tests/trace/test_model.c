/* Random programs of views, writes, copies, branches and loops, on arguments that overlap. Each
 * runs on a plain C model of the memory, eagerly, and compiled, and all must leave the same memory.
 *
 * One interpreter of the seed drives both worlds. Every choice depends on the seed and on shapes
 * alone, so a body makes the same choices each time that it runs. */
#include "trace/harness.h"

#include <stdlib.h>
#include <string.h>

enum { CELLS = 24, MOST_RANK = 4, MOST_ARRAYS = 64, ARGS = 3, PROGRAMS = 100, DEEPEST = 2 };

/* In the model, an array is the address of each element. */
typedef struct {
  int rank, count;
  bool may_repeat;
  int64_t shape[MOST_RANK + 1];
  uint32_t *cells[CELLS];
  rg_array handle;
} array;

typedef struct {
  bool is_model; /* otherwise the library runs, and `cells` mean nothing */
  uint64_t seed;
  int count, stores;
  rg_array owned; /* the memory, unless that is wrapped */
  array arrays[MOST_ARRAYS];
  uint32_t store[MOST_ARRAYS][CELLS];
} world;

static int pick(world *w, int low, int high) {
  return (int)test_random_between(&w->seed, low, high);
}
static array *any_array(world *w) { return &w->arrays[pick(w, 0, w->count - 1)]; }

static rg_shape shape_of(const array *a) {
  rg_shape shape = {.rank = a->rank};
  memcpy(shape.dims, a->shape, a->rank * sizeof *a->shape);
  return shape;
}

/* Views */

/* The view that has entries `chosen` of an axis, which it drops if asked to. */
static array along(const array *a, int axis, const int *chosen, int count, bool drops) {
  array v = *a;
  int inner = 1;
  for (int k = axis + 1; k < a->rank; k++) inner *= (int)a->shape[k];
  v.count = 0;
  for (int outer = 0; outer < a->count; outer += inner * (int)a->shape[axis])
    for (int i = 0; i < count * inner; i++)
      v.cells[v.count++] = a->cells[outer + chosen[i / inner] * inner + i % inner];
  v.shape[axis] = count;
  if (drops) memmove(v.shape + axis, v.shape + axis + 1, (v.rank-- - axis) * sizeof *v.shape);
  return v;
}

static rg_array index_axis(const array *a, int axis, rg_arg index) {
  rg_arg indices[MOST_RANK];
  for (int k = 0; k <= axis; k++) indices[k] = k == axis ? index : RG_ALL;
  return (rg_at)(a->handle, axis + 1, indices);
}

/* A number below `limit` that depends on the data, in the model or as an array. */
static int number_from_data(world *w, int limit, rg_array *traced) {
  const array *a = any_array(w);
  const uint32_t bound = (uint32_t)pick(w, 0, 30);
  const int low = pick(w, 0, limit - 1), high = pick(w, 0, limit - 1);
  if (w->is_model) return *a->cells[0] < bound ? low : high;
  *traced = rg_where(rg_less(rg_at(rg_reshape(a->handle, RG_SHAPE(-1)), 0), bound), low, high);
  return 0;
}

static array indexed(world *w, const array *a) {
  const int axis = pick(w, 0, a->rank - 1), size = (int)a->shape[axis], kind = pick(w, 0, 4);
  int chosen[CELLS], count = pick(w, 1, size), start = pick(w, 0, size - 1), step = 1;
  rg_array traced = {0};
  rg_arg index;
  if (kind == 0) {
    step = pick(w, 1, 3) * (pick(w, 0, 2) ? 1 : -1);
    count = (step > 0 ? size - 1 - start : start) / abs(step) + 1;
    index = RG_RANGE(start, RG_END, step);
  } else if (kind == 1) {
    count = 1;
    index = (rg_arg){.kind = RG_KIND_INT, .value.integers = {start - size * pick(w, 0, 1)}};
  } else if (kind == 2) {
    count = 1;
    start = number_from_data(w, size, &traced);
  } else if (kind == 3) {
    start = number_from_data(w, size - count + 1, &traced);
    index = RG_SLICE(traced, count);
  }
  for (int i = 0; i < count; i++) chosen[i] = kind == 4 ? pick(w, 0, size - 1) : start + i * step;
  if (kind == 4 && !w->is_model) traced = rg_from(chosen, RG_I32, RG_SHAPE(count));
  if (kind == 2 || kind == 4) index = (rg_arg){.kind = RG_KIND_HANDLE, .value.id = traced.id};
  array v = along(a, axis, chosen, count, kind == 1 || kind == 2);
  v.may_repeat |= kind == 4;
  if (!w->is_model) v.handle = index_axis(a, axis, index);
  return v;
}

static array reshaped(world *w, const array *a) {
  array v = *a;
  v.rank = pick(w, 1, 3);
  for (int k = 0, left = a->count; k < v.rank; left /= (int)v.shape[k++])
    for (v.shape[k] = k == v.rank - 1 ? left : pick(w, 1, 4); left % v.shape[k];) v.shape[k]--;
  if (!w->is_model) v.handle = rg_reshape(a->handle, shape_of(&v));
  return v;
}

/* Moves the first axis last. */
static array rotated(const world *w, const array *a) {
  array v = *a;
  const int first = (int)a->shape[0], rest = a->count / first;
  for (int i = 0; i < a->count; i++) v.cells[i] = a->cells[i % first * rest + i / first];
  for (int k = 0; k < a->rank; k++) v.shape[k] = a->shape[(k + 1) % a->rank];
  if (w->is_model) return v;
  v.handle = a->rank == 2 ? rg_transpose(a->handle) : rg_transpose(a->handle, RG_AXES(1, 2, 0));
  return v;
}

static array view_of(world *w, const array *a) {
  const int kind = pick(w, 0, 4);
  if (kind == 0 && a->rank > 1) return rotated(w, a);
  return kind == 1 || !a->rank ? reshaped(w, a) : indexed(w, a);
}

static array copy_of(world *w, const array *a) {
  array v = *a;
  uint32_t *store = w->store[w->stores++];
  v.may_repeat = false;
  for (int i = 0; i < a->count; i++) *(v.cells[i] = &store[i]) = *a->cells[i];
  if (!w->is_model) v.handle = rg_copy(a->handle);
  return v;
}

/* Writes */

/* The source is another array's first elements, or a number. Which of repeated writes wins is not
 * specified, so where elements may repeat, all get the same. */
static void write_to(world *w, const array *target) {
  const array *source = any_array(w);
  const uint32_t number = (uint32_t)pick(w, 1, 30);
  const bool masked = target->rank && !pick(w, 0, 4), adds = !pick(w, 0, 2);
  const bool from_array =
      !masked && source->count >= target->count && (adds || !target->may_repeat);
  if (w->is_model) {
    uint32_t values[CELLS], before[CELLS];
    for (int i = 0; i < target->count; i++) {
      values[i] = from_array ? *source->cells[i] : number;
      before[i] = *target->cells[i];
    }
    for (int i = 0; i < target->count; i++)
      if (!masked || before[i] > number)
        *target->cells[i] = adds ? *target->cells[i] + values[i] : values[i];
    return;
  }
  rg_array to = masked ? rg_at(target->handle, rg_greater(target->handle, number)) : target->handle;
  rg_array from = rg_full(RG_U32, RG_SHAPE(), number);
  if (from_array)
    from = rg_reshape(rg_at(rg_reshape(source->handle, RG_SHAPE(-1)), RG_RANGE(0, target->count)),
                      shape_of(target));
  if (adds) rg_add_at(to, from);
  if (!adds) rg_assign(to, from);
}

/* Blocks */

static void run_block(world *w, uint64_t seed, int depth);

static void run_branch(world *w, int depth) {
  rg_array traced = {0};
  const int taken = number_from_data(w, 2, &traced);
  const uint64_t seeds[] = {test_random(&w->seed), test_random(&w->seed)};
  if (w->is_model) {
    run_block(w, seeds[taken], depth);
    return;
  }
  RG_IF (rg_equal(traced, 0)) {
    run_block(w, seeds[0], depth);
  }
  RG_ELSE { run_block(w, seeds[1], depth); }
  RG_ENDIF
}

static void run_loop(world *w, int depth) {
  rg_array traced = {0};
  const int passes = number_from_data(w, 4, &traced);
  const uint64_t seed = test_random(&w->seed);
  for (int i = 0; i < passes; i++) run_block(w, seed, depth);
  if (w->is_model) return;
  if (seed % 2) {
    RG_FOR (i, 0, traced) {
      run_block(w, seed, depth);
    }
    return;
  }
  RG_WHILE (rg_greater(traced, 0)) {
    run_block(w, seed, depth);
    rg_add_at(traced, -1);
  }
}

static void run_block(world *w, uint64_t seed, int depth) {
  const uint64_t outer_seed = w->seed;
  const int count = w->count, stores = w->stores;
  w->seed = seed;
  for (int steps = pick(w, 2, depth ? 5 : 10); steps > 0; steps--) {
    const int kind = pick(w, 0, depth < DEEPEST ? 10 : 8);
    const array *a = any_array(w);
    if (kind <= 4) {
      const array made = kind < 4 ? view_of(w, a) : copy_of(w, a);
      w->arrays[w->count++] = made;
    } else if (kind <= 8) {
      write_to(w, a);
    } else {
      (kind == 9 ? run_branch : run_loop)(w, depth + 1);
    }
  }
  w->seed = outer_seed;
  w->count = count;
  w->stores = stores;
}

/* Programs */

static uint64_t program_seed;

/* The world's last array is captured, and the others are arguments. */
static void run_program(world *w, rg_list args) {
  world traced = *w;
  for (int i = 0; i < ARGS; i++) traced.arrays[i].handle = rg_get(args, i);
  run_block(&traced, program_seed, 0);
}

/* Starts a world whose arrays are views of two overlapping parts of the memory. */
static void start(world *w, uint32_t *memory, bool is_model, bool wrapped) {
  *w = (world){.is_model = is_model, .seed = ~program_seed, .count = 2};
  for (int i = 0; i < 2 * CELLS; i++) memory[i] = i * 7 % 31;
  rg_array owned = rg_from(memory, RG_U32, RG_SHAPE(2 * CELLS));
  for (int part = 0; part < 2; part++) {
    const int offset = pick(w, 0, CELLS);
    array *a = &w->arrays[part];
    *a = (array){2, CELLS, false, {4, 6}, {0}, {0}};
    const int down = wrapped && pick(w, 0, 1) ? 1 : 6, across = down == 1 ? 4 : 1;
    for (int i = 0; i < CELLS; i++) a->cells[i] = memory + offset + i / 6 * down + i % 6 * across;
    a->handle = wrapped ? rg_wrap(memory + offset, RG_U32, RG_SHAPE(4, 6), RG_STRIDES(down, across))
                        : rg_reshape(rg_at(owned, RG_SLICE(offset, CELLS)), RG_SHAPE(4, 6));
  }
  while (w->count <= ARGS) {
    const array made = *any_array(w);
    w->arrays[w->count++] = made;
  }
  for (int i = 0; i <= ARGS; i++)
    for (int views = pick(w, 0, 2); views > 0; views--) w->arrays[i] = view_of(w, &w->arrays[i]);
  w->owned = owned;
}

TEST(every_mode_leaves_the_memory_that_the_model_does) {
  static world w;
  const char *more = getenv("REAGENT_TEST_PROGRAMS");
  const uint64_t programs = more ? strtoull(more, NULL, 10) : PROGRAMS;
  for (program_seed = 1; program_seed <= programs; program_seed++) {
    RG_SCOPE;
    uint32_t expected[2 * CELLS], found[2 * CELLS];
    const bool wrapped = program_seed % 2;
    start(&w, expected, true, wrapped);
    for (int call = 0; call < 2; call++) run_block(&w, program_seed, 0);
    FOR_MODES(f, rg_method(run_program, &w, RG_UNCHECKED)) {
      start(&w, found, false, wrapped);
      for (int call = 0; call < 2; call++)
        rg_call(f, w.arrays[0].handle, w.arrays[1].handle, w.arrays[2].handle);
      if (!wrapped) rg_read(w.owned, found, sizeof found);
      if (rg_failed() || memcmp(found, expected, sizeof found) != 0)
        fail_msg("program %d, %s: %s", (int)program_seed, mode ? "compiled" : "eager",
                 rg_error_message());
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(every_mode_leaves_the_memory_that_the_model_does),
  };
  return harness_run(tests);
}
