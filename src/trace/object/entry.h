/* The way into the library, and what each thread keeps.
 *
 * Every public function runs its body through trace_make or trace_do. Inside them any function of
 * this folder may throw. Objects are held, and scratch memory lasts, until that entry returns, so a
 * throw leaks nothing. The entry turns it into the thread's error, with the user's line and the
 * function's name. User code that a body calls comes back in through entries of its own, so nothing
 * is thrown across it. */
#ifndef TRACE_OBJECT_ENTRY_H
#define TRACE_OBJECT_ENTRY_H

#include "base/arena.h"
#include "ir/ir.h"
#include "reagent/reagent.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The library's own uses of the public macros leave the user's line as it is. */
#undef RG_HERE_
#define RG_HERE_() ((void)0)
#undef RG_KEEP_
#define RG_KEEP_(name, ...)                                                                        \
  name((struct name){__VA_ARGS__, trace_here.loc.file, trace_here.loc.line})

/* Objects */

typedef struct trace_object trace_object;

typedef struct {
  const char *noun; /* with its article: "an array" */
  /* Releases what the object refers to. It may be NULL, and sees zeroes where building stopped. */
  void (*destroy)(void *object);
  /* For RG_STATE_OF: the array or list that holds the object's state. It may be NULL. */
  void *(*state)(void *object);
} trace_class;

/* The first member of every object. */
struct trace_object {
  atomic_int references;
  const trace_class *type;
};

/* A held object, zeroed, with `extra` bytes after it that are not. */
void *trace_new(const trace_class *type, size_t size, size_t extra);
#define TRACE_NEW(name) ((name *)trace_new(&name##_class, sizeof(name), 0))
/* Both take NULL, and neither throws. */
static inline void *trace_retain(void *object) {
  trace_object *o = object;
  if (o) atomic_fetch_add_explicit(&o->references, 1, memory_order_relaxed);
  return o;
}
void trace_release(void *object);
/* Takes over a reference, and releases it when the entry returns. */
void *trace_hold(void *object);
/* Keeps the object as long as the arena. */
void *trace_retain_in(base_arena *arena, void *object);

/* Memory that lasts until the entry returns, not zeroed. It allocates nothing once warm. */
static inline void *trace_scratch(size_t count, size_t size);
#define TRACE_SCRATCH(type, count) ((type *)trace_scratch(count, sizeof(type)))

/* Entries */

typedef struct {
  int count;
  const rg_arg *at;
} trace_args;

/* From variables of any type that an rg_arg can hold. */
#define TRACE_AS_ARG(id, variable) RG_A_(variable)
#define TRACE_ARGS(...)                                                                            \
  ((trace_args){RG_COUNT_(__VA_ARGS__),                                                            \
                (const rg_arg[]){RG_EACH_(TRACE_AS_ARG, RG_COMMA_, unused, __VA_ARGS__)}})

/* What a public function hands its body. */
typedef struct {
  const char *name;
  trace_args args, tags;
  void *data;
} trace_call;

/* Returns a handle, in the current scope, to the object that the body returns; or 0. */
uint64_t trace_make(void *(*body)(const trace_call *call), const trace_call *call);
rg_status trace_do(void (*body)(const trace_call *call), const trace_call *call);

#define TRACE_MAKE(type, body, ...)                                                                \
  ((type){trace_make(body, &(trace_call){.name = __func__, __VA_ARGS__})})
#define TRACE_DO(body, ...) trace_do(body, &(trace_call){.name = __func__, __VA_ARGS__})

/* Throws BASE_INVALID at the user's line. */
#define TRACE_THROW(...) base_throw(BASE_INVALID, trace_here.loc, __VA_ARGS__)
/* Throws a failure of the back end at the user's line. */
_Noreturn void trace_throw_here(base_error *error);

/* "FILE:LINE", and "f32[2,3]", in scratch memory. */
const char *trace_loc_str(base_loc loc);
const char *trace_type_str(base_dtype dtype, int rank, const int64_t *shape);
char *trace_format(const char *format, ...) BASE_PRINTF(1);

/* Makes the error this thread's, if it is the first, and clears it. */
void trace_report(const char *name, base_error *error);
void trace_warn(const char *name, const char *message);

/* Starts a public function that is written with other public functions: they share one scope, and
 * their errors carry its name. It returns rg_keep(result). */
#define TRACE_COMPOSITE                                                                            \
  __attribute__((cleanup(trace_name_restore), unused)) const char *const trace_outer_name =        \
      trace_name_set(__func__);                                                                    \
  RG_SCOPE
const char *trace_name_set(const char *name);
void trace_name_restore(const char *const *outer);

/* Threads */

typedef struct {
  void *at;
  int len, capacity;
} trace_stack;

struct trace_recorder;

/* The first member of a trace_recorder (record/record.h): all that the folders under it know of a
 * trace. */
typedef struct {
  trace_object object;
  uint64_t serial; /* from 1; no other trace has it */
  int depth;       /* of the innermost open region */
} trace_recorder_head;

/* How a folder calls one that is built on it. Each hook is NULL until the thread first has what it
 * acts on: a trace, a body or a tape. */
typedef struct {
  /* After a throw: closes the regions that are deeper than `depth`. */
  void (*unwind)(struct trace_recorder *recorder, int depth);
  /* Throws if the innermost scope is a body's, from which nothing may be kept. */
  void (*check_keep)(void);
  /* When the thread exits. */
  void (*drop_tapes)(void);
  const struct trace_tape_hooks *tapes; /* call/tapes.h */
} trace_hooks;

typedef struct {
  base_loc loc;      /* of the user's call */
  const char *name;  /* of the outermost public function since user code last ran, or NULL */
  base_error error;  /* the first one */
  uint64_t failures; /* all of them, cleared or not */
  int entry_depth, scope_depth, body_depth, call_depth;
  bool others_wait;                /* a failure now may leave other ranks waiting for this one */
  bool calls_too_deep;             /* until all of them have returned */
  struct trace_recorder *recorder; /* NULL in eager mode */
  struct trace_tape *tapes;        /* those of eager mode, newest first */
  trace_stack held, scoped, bodies;
  struct trace_chunk *chunks, *chunk; /* scratch memory */
  char *chunk_end;
  size_t chunk_left;
  bool keeps_scratch; /* a compiled function will want it again */
  bool has_destructor;
  struct {
    uint32_t first, last, count;
  } free_slots;
  trace_hooks hooks;
} trace_thread;

/* Every call reads it many times, so it is at a fixed offset even in the shared library. With GCC's
 * sanitizers, the linker would then break the test that its address is not null. */
#ifdef __SANITIZE_ADDRESS__
#define TRACE_THREAD_LOCAL _Thread_local
#else
#define TRACE_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
#endif
extern TRACE_THREAD_LOCAL trace_thread trace_here;

/* NULL in eager mode. */
static inline const trace_recorder_head *trace_current(void) {
  return (const trace_recorder_head *)trace_here.recorder;
}
/* 0 in eager mode. */
static inline uint64_t trace_serial(void) { return trace_current() ? trace_current()->serial : 0; }

void *trace_scratch_from_next_chunk(size_t count, size_t size);

static inline void *trace_scratch(size_t count, size_t size) {
  trace_thread *t = &trace_here;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes >= t->chunk_left)
    return trace_scratch_from_next_chunk(count, size);
  void *block = t->chunk_end - t->chunk_left;
  t->chunk_left = (t->chunk_left - bytes) / BASE_ALIGN * BASE_ALIGN;
  return block;
}

/* Makes room for one more item, and arranges for the thread's memory to be freed when it exits. */
bool trace_stack_reserve(trace_stack *stack, size_t item_size);
void trace_watch_thread_exit(void);
/* Frees this thread's scratch memory, unless an entry is using it. */
void trace_drop_scratch(void);

/* The one lock of this folder. It is held briefly, and across a fork. */
void trace_lock(void);
void trace_unlock(void);

#endif
