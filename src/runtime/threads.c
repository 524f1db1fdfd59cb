/* How many threads the pool may use. */
#include "base/alloc.h"
#include "runtime/pool.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int chosen_threads; /* 0 until it is set or first asked for */

/* The start of a file, as a string. It is empty if the file cannot be read. */
static void read_text(const char *folder, const char *name, char *text, size_t size) {
  char path[PATH_MAX];
  text[0] = '\0';
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  text[base_max(read(file, text, size - 1), 0)] = '\0';
  close(file);
}

/* The processors that one cgroup's quota pays for, in either version of the interface. */
static int64_t quota_of(const char *folder) {
  char text[64], *rest;
  read_text(folder, "cpu.max", text, sizeof text);
  int64_t quota = strtoll(text, &rest, 10), period = strtoll(rest, NULL, 10);
  if (!text[0]) {
    read_text(folder, "cpu.cfs_quota_us", text, sizeof text);
    quota = strtoll(text, NULL, 10);
    read_text(folder, "cpu.cfs_period_us", text, sizeof text);
    period = strtoll(text, NULL, 10);
  }
  return quota > 0 && period > 0 ? base_ceil_div(quota, period) : RT_MAX_THREADS;
}

/* The least quota of a group and those above it. */
static int64_t quota_along(const char *mount, const char *group) {
  char folder[PATH_MAX];
  int64_t least = RT_MAX_THREADS;
  if (snprintf(folder, sizeof folder, "%s%s", mount, group) >= (int)sizeof folder) return least;
  for (;;) {
    least = base_min(least, quota_of(folder));
    char *slash = strrchr(folder + strlen(mount), '/');
    if (!slash) return least;
    *slash = '\0';
  }
}

static int64_t cgroup_processors(void) {
  char text[4096], *rest;
  read_text("/proc/self", "cgroup", text, sizeof text);
  int64_t least = RT_MAX_THREADS;
  for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    const char *group = strchr(line, '/');
    if (!group) continue;
    if (strncmp(line, "0::", 3) == 0)
      least = base_min(least, quota_along("/sys/fs/cgroup", group));
    else if (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:"))
      least = base_min(least, quota_along("/sys/fs/cgroup/cpu", group));
  }
  return least;
}

static int first_number(const char *const *variables) {
  for (; *variables; variables++)
    if (getenv(*variables))
      return (int)base_min(base_max(strtoll(getenv(*variables), NULL, 10), 1), INT_MAX);
  return 1;
}

/* Those of Open MPI, of MPICH and its kin, and of srun. */
rt_job rt_launch(void) {
  return (rt_job){first_number((const char *[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                                "SLURM_STEP_NUM_TASKS", NULL}),
                  first_number((const char *[]){"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                                "SLURM_STEP_TASKS_PER_NODE", NULL})};
}

static int64_t allowed_processors(pid_t process) {
  cpu_set_t allowed;
  return sched_getaffinity(process, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
}

/* The ranks on one host divide the processors of their launcher. */
static int default_threads(void) {
  const char *setting = getenv("REAGENT_THREADS");
  int64_t count = setting ? strtoll(setting, NULL, 10) : 0;
  if (count > 0) return (int)base_min(count, RT_MAX_THREADS);
  const int64_t own = allowed_processors(0), neighbours = rt_launch().on_this_host;
  const int64_t shared = neighbours > 1 ? base_max(own, allowed_processors(getppid())) : own;
  return (int)base_max(base_min(own, base_min(shared, cgroup_processors()) / neighbours), 1);
}

int rt_threads(void) {
  int count = atomic_load_explicit(&chosen_threads, memory_order_relaxed);
  if (count) return count;
  int found = default_threads();
  return atomic_compare_exchange_strong(&chosen_threads, &count, found) ? found : count;
}

void rt_set_threads(int count) {
  atomic_store(&chosen_threads, (int)base_min(base_max(count, 0), RT_MAX_THREADS));
}
