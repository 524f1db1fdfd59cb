/* Running out of memory, threads and fork. `make sanitize-threads` runs it too. */
#include "trace/harness.h"

#include "base/alloc.h"
#include "runtime/lapack_routines.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  rg_array w;
  rg_rng rng;
} Model;
RG_STRUCT(Model, RG_ARRAY(w), RG_STATE_OF(rng));

static rg_array square(rg_array x) { return rg_mul(x, x); }
static rg_array row_sum(rg_array row) { return rg_sum(row); }

static rg_array step(Model *model, rg_array x) {
  rg_tape tape = rg_watch(RG_LEAVES(Model, model));
  rg_array total = rg_copy(0.0);
  RG_FOR (i, 0, 2) {
    RG_IF (rg_greater(rg_at(x, i), 0)) {
      rg_add_at(total, square(rg_at(model->w, i)));
    }
    RG_ENDIF
  }
  rg_add_at(model->w, rg_get(rg_backward(tape, total), 0));
  return total;
}

/* Returns 21, unless something fails. */
static double use_everything(void) {
  RG_SCOPE;
  double memory[2] = {1, 2};
  Model model = {rg_wrap(memory, RG_F64, RG_SHAPE(2)), rg_rng_new(1)};
  rg_array eager = step(&model, model.w);
  rg_array compiled = rg_call1(rg_jit(rg_method(step, &model)), rg_at(model.w, I32(1, 0)));
  rg_array rows = rg_map_rows1(rg_func(row_sum), rg_ragged(F64(1, 2, 3), I32(0, 2, 3)));
  rg_array squares = rg_call1(rg_vmap(rg_func(square)), rows);
  return rg_item(rg_sub(rg_sub(compiled, eager), rg_add(rg_sum(squares), 1)));
}

static int allowed;
static bool fail_one(void) { return allowed-- != 0; }

/* A leak shows under AddressSanitizer. Only the interpreter is quick enough to try every
 * allocation. */
TEST(each_allocation_may_fail) {
#ifdef __SANITIZE_THREAD__
  skip(); /* it has one thread, and would take long */
#endif
  assert_true(use_everything() == 21);
  const int stride = harness_on_interp ? 1 : 97;
  for (int fails_at = 0;; fails_at += stride) {
    allowed = fails_at;
    base_alloc_permit = fail_one;
    const double result = use_everything();
    base_alloc_permit = NULL;
    if (rg_failed() ? rg_error_status() != RG_NO_MEMORY : result != 21)
      fail_msg("allocation %d: %g, %s", fails_at, result, rg_error_message());
    rg_clear_error();
    if (allowed >= 0) break;
  }
  assert_true(harness_errors > 0);
  assert_true(use_everything() == 21);
}

TEST(calls_in_scopes_leave_the_memory_in_use_unchanged) {
  rg_fn f = rg_jit(rg_func(square));
  rg_array x = F64(1, 2, 3);
  size_t in_use = 0;
  for (int i = 0; i < 4000; i++) {
    RG_SCOPE;
    rg_get(rg_call(f, x), 0);
    if (i == 2000) in_use = mallinfo2().uordblks;
  }
  assert_true(mallinfo2().uordblks <= in_use + 4096);
}

enum { THREADS = 4 };

typedef struct {
  rg_fn shared;
  rg_array handed_over;
  int number;
  bool ok;
} worker;

static rg_array add_captured(const rg_array *captured, rg_array x) {
  return rg_sum(rg_add(x, *captured));
}

static void *work(void *context) {
  worker *w = context;
  RG_SCOPE;
  rg_free(w->handed_over);
  w->ok = use_everything() == 21;
  for (int i = 0; i < 200; i++) {
    RG_SCOPE;
    rg_array x = rg_full(RG_F64, RG_SHAPE(1 + i % 2), w->number);
    w->ok &= rg_item(rg_call1(w->shared, x)) == (1 + i % 2) * (w->number + 10);
  }
  w->ok &= !rg_failed();
  rg_sum((rg_array){0});
  w->ok &= rg_failed();
  return NULL;
}

TEST(threads_trace_and_call_at_once_and_keep_their_own_errors) {
  rg_array captured = F64(10);
  rg_fn shared = rg_jit(rg_method(add_captured, &captured));
  pthread_t threads[THREADS];
  worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (worker){shared, F64(1), i, false};
    assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    assert_true(workers[i].ok);
    assert_false(rg_is_valid(workers[i].handed_over));
  }
  assert_int_equal(rg_compile_count(shared), 2);
  assert_int_equal(harness_errors, THREADS);
}

static rg_array sum_of_sines(rg_array x) { return rg_sum(rg_sin(x)); }

typedef struct {
  rg_fn fill;
  rg_array grid, ones;
  atomic_int next_row;
  atomic_bool stop;
} team;

static void fill_row(const team *t, rg_array row, rg_array value) {
  rg_assign(row, rg_mul(value, rg_div(sum_of_sines(t->ones), sum_of_sines(rg_at(t->ones, 0)))));
}

/* ASan's allocator does not guard its locks at a fork, so there a child could inherit one that is
 * held. In that build alone, a fork waits until the other threads are between their calls. */
#ifdef __SANITIZE_ADDRESS__
static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
#define FORK_LOCK(action) pthread_rwlock_##action(&fork_lock)
#else
#define FORK_LOCK(action) (void)0
#endif

/* Uses the pool, the caches and one array, while the others do, and while the process forks. */
static void *fill_own_row(void *context) {
  team *t = context;
  const int row = t->next_row++;
  do {
    FORK_LOCK(rdlock);
    const int scope = rg_scope_open();
    rg_call(t->fill, rg_at(t->grid, row), row);
    rg_add_at(rg_at(t->grid, row), rg_max(rg_abs(t->ones)));
    rg_scope_close(scope);
    FORK_LOCK(unlock);
  } while (!t->stop);
  return rg_failed() ? t : NULL;
}

TEST(threads_share_the_pool_and_write_rows_of_one_array_while_another_forks) {
  if (harness_on_xla || harness_on_cuda) skip(); /* they do not work in a forked child */
  assert_int_equal(rg_set_threads(3), RG_OK);
  const int64_t size = harness_on_interp ? 1 << 8 : 1 << 17;
  team t = {.grid = rg_zeros(RG_F64, RG_SHAPE(THREADS, 1)),
            .ones = rg_ones(RG_F64, RG_SHAPE(size))};
  t.fill = rg_jit(rg_method(fill_row, &t, RG_UNCHECKED));
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, fill_own_row, &t), 0);
  while (t.next_row < THREADS) sched_yield();
  for (int i = 0; i < 3; i++) {
    FORK_LOCK(wrlock);
    const pid_t child = fork();
    if (!child) _exit(use_everything() != 21 || rg_item(rg_sum(t.ones)) != (double)size);
    FORK_LOCK(unlock);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(rg_set_threads(2 + i % 2), RG_OK);
  }
  t.stop = true;
  for (int i = 0; i < THREADS; i++) {
    void *failed;
    pthread_join(threads[i], &failed);
    assert_null(failed);
  }
  for (int i = 0; i < THREADS; i++) assert_values(rg_at(t.grid, i), (double)(i * size + 1));
  rg_set_threads(0);
}

TEST(a_forked_child_calls_and_compiles) {
  /* A plugin's threads do not survive a fork. */
  if (harness_on_xla || harness_on_cuda) skip(); /* they do not work in a forked child */
  assert_int_equal(rg_set_threads(2), RG_OK);
  rg_fn f = rg_jit(rg_func(sum_of_sines));
  rg_array x = rg_ones(RG_F64, RG_SHAPE(1 << 18));
  const double before = rg_item(rg_call1(f, x));
  const pid_t child = fork();
  if (!child) _exit(rg_item(rg_call1(f, x)) != before || use_everything() != 21);
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_int_equal(rg_set_threads(1), RG_OK);
  assert_true(rg_item(rg_call1(f, x)) == before);
  assert_int_equal(rg_set_threads(-1), RG_INVALID);
  assert_error("rg_set_threads");
  rg_set_threads(0);
}

static atomic_bool has_entered, has_left;

static void linger(void) {
  has_entered = true;
  usleep(30000);
  has_left = true;
}

static void *linger_in_lapack(void *routine) {
  rt_call_fortran(*(void **)routine, 0, NULL);
  return NULL;
}

/* OpenBLAS takes a lock in each call, which nothing would release in the child. */
TEST(fork_waits_for_lapack_and_the_child_can_use_it) {
  if (harness_on_xla || harness_on_cuda) skip(); /* they do not work in a forked child */
  rg_array twos = rg_mul(rg_eye(RG_F64, 20), 2);
  assert_values(rg_trace(rg_inv(twos)), 10);
  has_entered = has_left = false;
  pthread_t thread;
  rg_code *routine = linger;
  assert_int_equal(pthread_create(&thread, NULL, linger_in_lapack, (void *)&routine), 0);
  while (!has_entered) usleep(100);
  const pid_t child = fork();
  if (!child) _exit(!has_left || rg_item(rg_trace(rg_inv(twos))) != 10);
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  pthread_join(thread, NULL);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(each_allocation_may_fail),
      harness_test(calls_in_scopes_leave_the_memory_in_use_unchanged),
      harness_test(threads_trace_and_call_at_once_and_keep_their_own_errors),
      harness_test(threads_share_the_pool_and_write_rows_of_one_array_while_another_forks),
      harness_test(a_forked_child_calls_and_compiles),
      harness_test(fork_waits_for_lapack_and_the_child_can_use_it),
  };
  return harness_run(tests);
}
