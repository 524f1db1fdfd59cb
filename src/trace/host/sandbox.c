/* A traced function may print, read a stream, count its calls, or read memory that has been freed
 * since. To run it again in this process could repeat its output, take its input or crash.
 *
 * In a child process that is confined (confine.c), none of that is seen. Only one shared mapping,
 * the answer, comes back. If the function does `printf("%d", ++calls)`:
 *
 *   parent   calls is 1   copies itself, and waits     calls is 1, and nothing was printed
 *   child                 calls is 2, "2" is dropped, the answer is written
 *
 * A child that crashes leaves the answer as it was then. So a body first writes
 * what such an end would mean. */
#include "trace/host/sandbox.h"

#include "trace/host/confine.h"
#include "trace/object/entry.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the child. */
typedef struct {
  void (*body)(void *context, void *answer);
  void *context;
  _Alignas(max_align_t) char answer[];
} job;

/* The child */

/* A fault ends the child, with no handler and no core file. What is sent to the whole group of
 * processes stays blocked. */
static void detach_signals(void) {
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGALRM, SIGPROF};
  sigset_t set;
  sigemptyset(&set);
  for (int i = 0; i < BASE_COUNT(fatal); i++) {
    signal(fatal[i], SIG_DFL);
    sigaddset(&set, fatal[i]);
  }
  sigprocmask(SIG_UNBLOCK, &set, NULL);
  prctl(PR_SET_DUMPABLE, 0);
}

static _Noreturn void leave(void) { trace_exit_confined(0); }

static void ignore_error(void *context, rg_status status, const char *message) {
  (void)context, (void)status, (void)message;
}

static _Noreturn void be_child(job *j) {
  trace_sandbox_allow(0);
  detach_signals();
  if (!trace_confine(j) || atexit(leave) != 0) leave(); /* it runs before the program's handlers */
  trace_here.others_wait = false;
  rg_on_error(ignore_error, NULL);
  rg_clear_error();
  j->body(j->context, j->answer);
  leave();
}

/* The limit is on the processor's time, so that a busy machine does not reach it. The alarm is for
 * a child that sleeps. */
void trace_sandbox_allow(double seconds) {
  enum { LONGER_BY_THE_CLOCK = 30 };
  const unsigned whole = (unsigned)seconds + 1;
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = whole}, NULL);
  alarm(LONGER_BY_THE_CLOCK * whole);
}

/* The parent */

/* Unlike fork(), this runs no handlers, which would stop OpenBLAS's threads and wait for LLVM. The
 * child sends no SIGCHLD, and the program's own wait() does not see it. */
static pid_t copy_process(void) {
  trace_lock();
  const long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
  trace_unlock();
  return (pid_t)child;
}

/* Returns the status that the child exited with, or 0. To run out of time proves nothing. */
static int run_child(job *j) {
  sigset_t all, blocked;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &blocked);
  const pid_t child = copy_process();
  if (child == 0) be_child(j);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  int status = 0;
  while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR) continue;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGALRM || signal == SIGPROF) return TRACE_EXIT_REFUSED;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

void trace_sandbox_run(void (*body)(void *context, void *answer), void *context, void *answer,
                       size_t size) {
  const size_t bytes = sizeof(job) + size;
  job *j = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (j == MAP_FAILED) return;
  *j = (job){body, context};
  /* Another thread may have held a lock just then. */
  enum { TRIES = 16 };
  int status = TRACE_EXIT_STUCK;
  for (int tries = 0; tries < TRIES && status == TRACE_EXIT_STUCK; tries++) {
    memcpy(j->answer, answer, size);
    status = run_child(j);
  }
  if (status != TRACE_EXIT_STUCK && status != TRACE_EXIT_REFUSED) memcpy(answer, j->answer, size);
  munmap(j, bytes);
}

static void answer_yes(void *context, void *answer) {
  (void)context;
  *(bool *)answer = true;
}

bool trace_sandbox_is_allowed(void) {
  bool has_run = false;
  trace_sandbox_run(answer_yes, NULL, &has_run, sizeof has_run);
  return has_run;
}
