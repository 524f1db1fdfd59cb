/* Entries, and the objects and scratch memory that they hold. */
#include "trace/object/entry.h"

#include "base/no_room.h"
#include "trace/object/handle.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

TRACE_THREAD_LOCAL trace_thread trace_here;

/* Objects */

void trace_release(void *object) {
  trace_object *o = object;
  if (!o || atomic_fetch_sub_explicit(&o->references, 1, memory_order_acq_rel) != 1) return;
  if (o->type->destroy) o->type->destroy(o);
  base_free(o);
}

void *trace_hold(void *object) {
  trace_stack *held = &trace_here.held;
  if (held->len == held->capacity && !trace_stack_reserve(held, sizeof object)) {
    trace_release(object);
    base_throw_no_memory();
  }
  return ((void **)held->at)[held->len++] = object;
}

void *trace_new(const trace_class *type, size_t size, size_t extra) {
  trace_object *object = extra <= PTRDIFF_MAX ? base_alloc(size + extra) : NULL;
  if (!object) base_throw_no_memory();
  memset(object, 0, size);
  atomic_init(&object->references, 1);
  object->type = type;
  return trace_hold(object);
}

void *trace_retain_in(base_arena *arena, void *object) {
  base_arena_own(arena, trace_release, trace_retain(object));
  return object;
}

/* Scratch memory is a stack in a chain of chunks. A call that repeats finds the chunks that it
 * left. */

/* The first holds the tables of a usual call, so a thread allocates once. A chunk beyond the second
 * is not worth keeping between calls, unless a compiled function will want it again. */
enum { SMALLEST_CHUNK = 32 << 10, LARGEST_IDLE_CHUNK = 32 << 20 };

typedef struct trace_chunk {
  struct trace_chunk *next;
  size_t size;
  _Alignas(BASE_ALIGN) char bytes[];
} trace_chunk;

static void free_chunks(trace_chunk **link) {
  for (trace_chunk *chunk = *link, *next; chunk; chunk = next) {
    next = chunk->next;
    base_free(chunk);
  }
  *link = NULL;
}

static trace_chunk *next_chunk(trace_thread *t, size_t bytes) {
  trace_chunk **link = t->chunk ? &t->chunk->next : &t->chunks;
  if (*link && (*link)->size >= bytes) return *link;
  free_chunks(link);
  size_t size = bytes < SMALLEST_CHUNK ? SMALLEST_CHUNK : bytes;
  trace_chunk *chunk = base_alloc_aligned(sizeof *chunk + size);
  if (!chunk) base_throw_no_room(t->loc, "a temporary copy", size);
  trace_watch_thread_exit();
  chunk->next = NULL;
  chunk->size = size;
  return *link = chunk;
}

void *trace_scratch_from_next_chunk(size_t count, size_t size) {
  trace_thread *t = &trace_here;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
    base_throw_no_memory();
  bytes = (bytes + BASE_ALIGN - 1) / BASE_ALIGN * BASE_ALIGN;
  t->chunk = next_chunk(t, bytes);
  t->chunk_end = t->chunk->bytes + t->chunk->size;
  t->chunk_left = t->chunk->size - bytes;
  return t->chunk->bytes;
}

void trace_drop_scratch(void) {
  trace_thread *t = &trace_here;
  t->keeps_scratch = false;
  if (!t->entry_depth) free_chunks(&t->chunks);
}

static void trim_scratch(trace_thread *t) {
  trace_chunk **link = &t->chunks;
  while (*link && (*link)->size <= LARGEST_IDLE_CHUNK) link = &(*link)->next;
  free_chunks(link);
}

char *trace_format(const char *format, ...) {
  va_list args;
  va_start(args, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
  va_end(args);
  char *text = trace_scratch(size, 1);
  va_start(args, format);
  vsnprintf(text, size, format, args);
  va_end(args);
  return text;
}

const char *trace_loc_str(base_loc loc) {
  if (!loc.file) return "an unknown line";
  return loc.line ? trace_format("%s:%d", loc.file, loc.line) : loc.file;
}

const char *trace_type_str(base_dtype dtype, int rank, const int64_t *shape) {
  const char *text = trace_format("%s[", base_dtypes[dtype].name);
  for (int i = 0; i < rank; i++)
    text = trace_format("%s%s%s", text, i ? "," : "", ir_size_str(shape[i]).at);
  return trace_format("%s]", text);
}

/* Entries */

typedef struct {
  void *(*make)(const trace_call *call);
  void (*act)(const trace_call *call);
  const trace_call *call;
  uint64_t handle;
} entry;

static void run_body(void *context) {
  entry *e = context;
  if (e->call->tags.count < 0 || (e->call->tags.count && !e->call->tags.at))
    TRACE_THROW("the count of the last arguments is negative, or their address is NULL");
  if (e->make) {
    e->handle = trace_handle_new(e->make(e->call));
  } else {
    e->act(e->call);
  }
}

static rg_status enter(entry *e) {
  trace_thread *t = &trace_here;
  const char *outer_name = t->name;
  const base_loc loc = t->loc;
  const int held = t->held.len, scope_depth = t->scope_depth;
  trace_chunk *chunk = t->chunk;
  const size_t chunk_left = t->chunk_left;
  struct trace_recorder *recorder = t->recorder;
  const int region_depth = recorder ? trace_current()->depth : 0;

  if (!outer_name) t->name = e->call->name;
  t->entry_depth++;
  base_error error = {0};
  const bool ok = base_protect(&error, run_body, e);
  const rg_status status = (rg_status)error.status;
  t->loc = loc;
  t->name = outer_name;
  if (!ok) {
    rg_scope_close(scope_depth + 1);
    t->recorder = recorder;
    if (recorder) t->hooks.unwind(recorder, region_depth);
  }
  while (t->held.len > held) trace_release(((void **)t->held.at)[--t->held.len]);
  t->chunk = chunk;
  t->chunk_end = chunk ? chunk->bytes + chunk->size : NULL;
  t->chunk_left = chunk_left;
  if (--t->entry_depth == 0 && !t->keeps_scratch) trim_scratch(t);
  if (!ok) trace_report(outer_name ? outer_name : e->call->name, &error);
  return status;
}

_Static_assert(RG_INVALID == (int)BASE_INVALID && RG_UNSUPPORTED == (int)BASE_UNSUPPORTED &&
                   RG_NO_MEMORY == (int)BASE_NO_MEMORY && RG_IO_ERROR == (int)BASE_IO &&
                   RG_DEVICE_ERROR == (int)BASE_DEVICE,
               "a base_status is cast to an rg_status");

uint64_t trace_make(void *(*body)(const trace_call *call), const trace_call *call) {
  entry e = {.make = body, .call = call};
  enter(&e);
  return e.handle;
}

rg_status trace_do(void (*body)(const trace_call *call), const trace_call *call) {
  return enter(&(entry){.act = body, .call = call});
}

const char *trace_name_set(const char *name) {
  const char *outer = trace_here.name;
  if (!outer) trace_here.name = name;
  return outer;
}

void trace_name_restore(const char *const *outer) { trace_here.name = *outer; }

void rg_set_location(const char *file, int line) { trace_here.loc = (base_loc){file, line, 0}; }

/* Threads */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

static void take_lock(void) { pthread_mutex_lock(&lock); }

static void end_thread(void *thread) {
  trace_thread *t = thread;
  rg_scope_close(1);
  if (t->tapes) t->hooks.drop_tapes();
  trace_return_slots();
  base_error_clear(&t->error);
  base_free(t->held.at);
  base_free(t->scoped.at);
  base_free(t->bodies.at);
  free_chunks(&t->chunks);
  *t = (trace_thread){0};
}

static void start_process(void) {
  has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
  pthread_atfork(take_lock, trace_unlock, trace_unlock);
}

void trace_lock(void) {
  pthread_once(&once, start_process);
  take_lock();
}

void trace_unlock(void) { pthread_mutex_unlock(&lock); }

void trace_watch_thread_exit(void) {
  if (trace_here.has_destructor) return;
  pthread_once(&once, start_process);
  trace_here.has_destructor = has_exit_key && pthread_setspecific(exit_key, &trace_here) == 0;
}

bool trace_stack_reserve(trace_stack *stack, size_t item_size) {
  if (stack->len < stack->capacity) return true;
  if (stack->capacity > INT_MAX / 2) return false;
  int capacity = stack->capacity ? 2 * stack->capacity : 32;
  void *moved = base_realloc(stack->at, (size_t)capacity * item_size);
  if (!moved) return false;
  trace_watch_thread_exit();
  stack->at = moved;
  stack->capacity = capacity;
  return true;
}
