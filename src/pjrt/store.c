/* The connection to the cluster's Redis server, through hiredis, which is loaded on first need. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "pjrt/internal.h"

enum { REPLY_STRING = 1, REPLY_INTEGER = 3, REPLY_ERROR = 6, MOST_WORDS = 8 };

/* A reply starts with a type and an integer, and from version 1 on a double. This comes next. */
typedef struct {
  size_t size;
  const char *text;
} reply_string;

typedef struct {
  int type;
  long long integer;
} reply;

static struct {
  pthread_mutex_t lock;
  void *(*connect)(const char *host, int port, struct timeval timeout);
  int (*set_timeout)(void *context, struct timeval timeout);
  reply *(*command)(void *context, int count, const char **words, const size_t *sizes);
  void (*free_reply)(void *reply);
  void (*free_context)(void *context);
  bool old_layout; /* before version 1 */
  char address[300];
  void *context; /* the connection, while it works */
} store = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A context starts with an error number and its text. */
static const char *context_error(const void *context) {
  if (!context) return "out of memory";
  return *(const int *)context ? (const char *)context + sizeof(int) : NULL;
}

static bool load_library(base_error *error) {
  static const char *const names[] = {"libhiredis.so.0.14", "libhiredis.so.1",
                                      "libhiredis.so.1.1.0", "libhiredis.so.1.3.0",
                                      "libhiredis.so.1.0.0"};
  for (int i = 0; !store.connect && i < BASE_COUNT(names); i++) {
    void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    if (!library) continue;
    store.old_layout = i == 0;
    *(void **)&store.connect = dlsym(library, "redisConnectWithTimeout");
    *(void **)&store.set_timeout = dlsym(library, "redisSetTimeout");
    *(void **)&store.command = dlsym(library, "redisCommandArgv");
    *(void **)&store.free_reply = dlsym(library, "freeReplyObject");
    *(void **)&store.free_context = dlsym(library, "redisFree");
  }
  return store.connect || base_fail(error, BASE_DEVICE, BASE_NOWHERE,
                                    "a cluster needs the library hiredis, which was not found\n"
                                    "  hint: on Debian or Ubuntu, install libhiredis-dev");
}

static bool fail_connection(const char *cause, base_error *error) {
  base_fail(error, BASE_DEVICE, BASE_NOWHERE, "cannot reach the store at %s: %s", store.address,
            cause);
  if (store.context) store.free_context(store.context);
  store.context = NULL;
  return false;
}

static bool log_in(base_error *error) {
  const char *password = getenv("REAGENT_STORE_PASSWORD");
  if (!password || !*password) return true;
  pjrt_bytes words[] = {{"AUTH", 4}, {password, strlen(password)}};
  return pjrt_store_ask(2, words, NULL, NULL, error);
}

/* The server may be starting at the same time as we are. */
bool pjrt_store_connect(const char *address, int timeout_s, base_error *error) {
  enum { TRIES_A_SECOND = 10 };
  char host[sizeof store.address], *end = NULL;
  const char *colon = strrchr(address, ':');
  long port = colon ? strtol(colon + 1, &end, 10) : 0;
  if (port < 1 || port > UINT16_MAX || *end || strlen(address) >= sizeof host)
    return base_fail(error, BASE_INVALID, BASE_NOWHERE, "REAGENT_STORE is '%s', and not HOST:PORT",
                     address);
  if (!load_library(error)) return false;
  (void)snprintf(store.address, sizeof store.address, "%s", address);
  (void)snprintf(host, sizeof host, "%.*s", (int)(colon - address), address);
  for (double deadline = base_now() + timeout_s;; pjrt_nap(1000000 / TRIES_A_SECOND)) {
    if (store.context) store.free_context(store.context);
    store.context = store.connect(host, (int)port, (struct timeval){.tv_sec = timeout_s});
    if (!context_error(store.context)) break;
    if (base_now() > deadline) return fail_connection(context_error(store.context), error);
  }
  store.set_timeout(store.context, (struct timeval){.tv_sec = timeout_s});
  return log_in(error);
}

static bool read_reply(const reply *answer, pjrt_reply_reader *reader, void *context,
                       base_error *error) {
  const reply_string *string =
      (const void *)((const char *)(answer + 1) + (store.old_layout ? 0 : sizeof(double)));
  if (answer->type == REPLY_ERROR)
    return base_fail(error, BASE_DEVICE, BASE_NOWHERE, "the store at %s answers: %s", store.address,
                     string->text);
  if (reader && answer->type == REPLY_STRING)
    reader(context, (pjrt_bytes){string->text, string->size});
  if (reader && answer->type == REPLY_INTEGER) {
    char text[24];
    reader(context,
           (pjrt_bytes){text, (size_t)snprintf(text, sizeof text, "%lld", answer->integer)});
  }
  return true;
}

/* A write to a lost connection must not end the process with SIGPIPE. */
static reply *send_command(int count, const pjrt_bytes *words) {
  const char *starts[MOST_WORDS];
  size_t sizes[MOST_WORDS];
  for (int i = 0; i < count; i++) {
    starts[i] = words[i].size ? words[i].at : "";
    sizes[i] = words[i].size;
  }
  sigset_t broken_pipe, before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  reply *answer = store.command(store.context, count, starts, sizes);
  if (!answer) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return answer;
}

bool pjrt_store_ask(int count, const pjrt_bytes *words, pjrt_reply_reader *reader, void *context,
                    base_error *error) {
  pthread_mutex_lock(&store.lock);
  reply *answer = store.context ? send_command(count, words) : NULL;
  bool done =
      answer ? read_reply(answer, reader, context, error)
             : fail_connection(
                   store.context ? context_error(store.context) : "the connection was lost", error);
  if (answer) store.free_reply(answer);
  pthread_mutex_unlock(&store.lock);
  return done;
}
