/* The cache's entries for the cpu back end.
 *
 * The key is a digest of all that the back end reads: the optimised program as text, its options
 * and the machine. An entry is a cpu_program, written as numbers and counted runs of bytes. A
 * routine's address means nothing to another process, so an entry holds the position of its custom
 * call in the program, and takes the routine from there. */
#include "cpu/cache.h"

#include "io/entry.h"
#include "text/text.h"

#include <string.h>

typedef struct {
  base_arena *arena;
  BASE_LIST(ir_op *) host_calls;
  uint64_t constant_bytes;
} survey;

static void survey_block(survey *s, const ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) survey_block(s, op->regions[i]);
    if (op->code == IR_CONSTANT) s->constant_bytes += op->constant->blob->bytes;
    if (op->code == IR_CUSTOM_CALL && op->custom->routine) BASE_PUSH(s->arena, &s->host_calls, op);
  }
}

static void digest_text(void *digester, const char *bytes, size_t count) {
  base_digest_add(digester, bytes, count);
}

static base_digest key_of(const ir_module *module, const ir_func *entry, const survey *s,
                          const ir_backend_options *options, const cpu_machine *machine,
                          const char *build) {
  base_digester digester = base_digest_begin();
  base_digest_add(&digester, build, strlen(build));
  int settings[] = {machine->isa, machine->threads, machine->multiplies_bytes, options->fast_math,
                    s->host_calls.len};
  base_digest_add(&digester, settings, sizeof settings);
  for (int i = 0; i < entry->body->results.len; i++)
    base_digest_add(&digester, options->result_aliases ? &options->result_aliases[i] : &(int){-1},
                    sizeof(int));
  if (options->result_lengths)
    base_digest_add(&digester, options->result_lengths, entry->body->results.len * sizeof(int));
  /* A registered routine may stand in for one of LAPACK's. */
  for (int i = 0; i < s->host_calls.len; i++) {
    const char *target = s->host_calls.at[i]->custom->target;
    base_digest_add(&digester, target, strlen(target) + 1);
  }
  text_print_to(module, entry, digest_text, &digester);
  return base_digest_end(&digester);
}

/* Writing */

static void put_blobs(io_entry *w, int count, base_blob *const *blobs) {
  io_put_number(w, count);
  for (int i = 0; i < count; i++) io_put_bytes(w, blobs[i]->data, blobs[i]->bytes);
}

void cpu_cache_write(const cpu_cache_entry *cached, const cpu_program *program) {
  io_entry w = {.arena = cached->arena};
  io_put_number(&w, program->work_bytes);
  put_blobs(&w, program->objects.len, program->objects.at);
  put_blobs(&w, program->data.len, program->data.at);
  io_put_number(&w, program->host_calls.len);
  for (int i = 0; i < program->host_calls.len; i++) {
    const ir_host_call *call = &program->host_calls.at[i];
    io_put_number(&w, *(const int *)call->routine.context);
    io_put_number(&w, call->in_count);
    io_put_number(&w, call->out_count);
    for (int j = 0; j < call->in_count + call->out_count; j++) {
      io_put_number(&w, call->tensors[j].dtype);
      io_put_bytes(&w, call->tensors[j].shape, call->tensors[j].rank * sizeof(int64_t));
    }
  }
  io_entry_write(&w, cached->key);
}

/* Reading */

static base_blob *take_blob(const char **at, base_arena *arena) {
  const io_piece piece = io_take_bytes(at);
  base_blob *blob = base_arena_own_blob(arena, base_blob_new(piece.count));
  memcpy(blob->data, piece.bytes, piece.count);
  return blob;
}

static ir_host_call take_host_call(const char **at, base_arena *arena) {
  int *position = BASE_NEW(arena, int, 1);
  *position = (int)io_take_number(at);
  ir_host_call call = {.routine.context = position};
  call.in_count = (int)io_take_number(at);
  call.out_count = (int)io_take_number(at);
  call.tensors = BASE_NEW(arena, base_tensor, (size_t)call.in_count + call.out_count);
  for (int i = 0; i < call.in_count + call.out_count; i++) {
    base_dtype dtype = (base_dtype)io_take_number(at);
    const base_blob *shape = take_blob(at, arena);
    call.tensors[i] =
        (base_tensor){dtype, (int)(shape->bytes / sizeof(int64_t)), shape->data, NULL};
  }
  return call;
}

bool cpu_cache_read(const cpu_cache_entry *cached, cpu_program *program) {
  const char *at = io_entry_read(cached->arena, cached->key);
  if (!at) return false;
  base_arena *arena = &program->arena;
  program->work_bytes = io_take_number(&at);
  for (uint64_t n = io_take_number(&at); n > 0; n--)
    BASE_PUSH(arena, &program->objects, take_blob(&at, arena));
  for (uint64_t n = io_take_number(&at); n > 0; n--)
    BASE_PUSH(arena, &program->data, take_blob(&at, arena));
  for (uint64_t n = io_take_number(&at); n > 0; n--)
    BASE_PUSH(arena, &program->host_calls, take_host_call(&at, arena));
  return true;
}

/* Routines. While a program is made or read, the context of each is its call's position. */

static const ir_custom_attrs **number_routines(ir_module *module, const survey *s) {
  const ir_custom_attrs **originals =
      BASE_NEW(s->arena, const ir_custom_attrs *, s->host_calls.len);
  for (int i = 0; i < s->host_calls.len; i++) {
    ir_op *op = s->host_calls.at[i];
    originals[i] = op->custom;
    ir_routine *numbered = BASE_NEW(&module->arena, ir_routine, 1);
    numbered->context = base_arena_copy(&module->arena, &i, 1, sizeof i);
    ir_set_routine(module, op, numbered);
  }
  return originals;
}

void cpu_cache_close(const cpu_cache_entry *cached, cpu_program *program) {
  for (int i = 0; i < program->host_calls.len; i++) {
    ir_host_call *call = &program->host_calls.at[i];
    const ir_custom_attrs *original = cached->host_calls[*(const int *)call->routine.context];
    call->target = base_arena_format(&program->arena, "%s", original->target);
    call->routine = *original->routine;
  }
}

cpu_cache_entry *cpu_cache_open(base_arena *arena, ir_module *module, ir_func *entry,
                                const ir_backend_options *options, const cpu_machine *machine,
                                const char *build) {
  survey s = {.arena = arena};
  survey_block(&s, entry->body);
  if (s.constant_bytes >= io_store_room()) return NULL;
  cpu_cache_entry *cached = BASE_NEW(arena, cpu_cache_entry, 1);
  cached->arena = arena;
  cached->key = key_of(module, entry, &s, options, machine, build);
  cached->host_calls = number_routines(module, &s);
  return cached;
}
