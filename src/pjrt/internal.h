/* What the files of this folder share. A function that takes no base_error may throw. */
#ifndef PJRT_INTERNAL_H
#define PJRT_INTERNAL_H

#include "base/clock.h"
#include "pjrt/abi.h"
#include "pjrt/pjrt.h"

/* plugin.c. These need a loaded plugin, and never throw. */

/* How the plugin knows a device. */
typedef struct {
  int id;
  void *handle;
} pjrt_device;

const ir_platform *pjrt_loaded(void);
pjrt_device pjrt_device_at(int device);
void *pjrt_client(void);
/* A failure reads "cannot DOING: XLA's message". */
bool pjrt_invoke(pjrt_function function, void *args, const char *doing, base_error *error);
void pjrt_destroy(pjrt_function destructor, void *object); /* NULL is fine */
/* Waits for the event, and destroys it. A `shared` one may depend on other processes. */
bool pjrt_await(void *event, bool shared, const char *doing, base_error *error);

/* find.c */

const char *pjrt_find_plugin(base_arena *arena);
typedef BASE_LIST(pjrt_option) pjrt_options;
void pjrt_add_option(base_arena *arena, pjrt_options *options, const char *name, const char *value);
pjrt_options pjrt_options_from_environment(base_arena *arena);

/* cluster.c */

/* Joins the cluster if REAGENT_STORE names one, and offers its store to the client. Sets the
 * process's number and their count. */
void pjrt_join_cluster(ir_platform *platform, pjrt_create_args *create);
/* Fails once another process has been silent for too long. */
bool pjrt_check_peers(base_error *error);
void pjrt_nap(int64_t microseconds);

/* store.c: a connection to a Redis server. It never throws. */

typedef struct {
  const char *at;
  size_t size;
} pjrt_bytes;

/* Takes a reply that is a string or a number, as text. It is not called for a missing value. */
typedef void pjrt_reply_reader(void *context, pjrt_bytes item);

bool pjrt_store_connect(const char *address, int timeout_s, base_error *error);
bool pjrt_store_ask(int count, const pjrt_bytes *words, pjrt_reply_reader *reader, void *context,
                    base_error *error);

/* array.c: the platform's functions. */

bool pjrt_upload(ir_device_array *array, const void *elements, base_error *error);
bool pjrt_download(const ir_device_array *array, void *data, base_error *error);
bool pjrt_wait(const ir_device_array *array, base_error *error);
/* Whether some of its devices are of other processes. */
static inline bool pjrt_is_shared(const ir_placement *placement) {
  return placement->local_count < placement->device_count;
}

/* veil.c: hides ops from each other where XLA's simplifier would change their values. */
void pjrt_veil(ir_module *module, ir_block *body, bool fast_math);

/* proto.c: the protocol buffers that XLA takes and gives. */

base_text pjrt_compile_options(base_arena *arena, const ir_placement *home, int result_count,
                               const ir_placement *const *fixed_results);
/* Fills in the placements that are NULL, except where XLA's choice is like none of ours. A choice
 * that cannot be read is an error. */
void pjrt_read_placements(base_arena *arena, pjrt_bytes compiled, const ir_dims *mesh,
                          ir_values results, const ir_placement **placements);

/* computation.c: a function that XLA runs whole. It lives in an arena. */

typedef struct {
  void *loaded;
  const ir_placement *home, **args, **results;
  ir_dims mesh;
  int arg_count, result_count;
  base_tensor *result_types;
  int *reused_by; /* for each argument, the result that it is donated to, or -1 */
  size_t temporary_bytes;
} pjrt_computation;

pjrt_computation *pjrt_computation_compile(base_arena *arena, const ir_func *func,
                                           const ir_placement *home,
                                           const ir_placement *const *args,
                                           const int *result_aliases);
bool pjrt_computation_run(const pjrt_computation *computation, ir_device_array *const *args,
                          ir_device_array **results, base_error *error);

/* plan.c and steps.c: a function that calls the host, as steps between numbered slots. */

typedef BASE_LIST(int) pjrt_slots;
typedef struct pjrt_step pjrt_step;

typedef struct {
  pjrt_slots args, results;
  BASE_LIST(pjrt_step) steps;
  int slot_count; /* of the whole function's plan */
} pjrt_plan;

struct pjrt_step {
  pjrt_slots in, out;
  const pjrt_computation *computation; /* or else it is an op that the host carries out: */
  ir_opcode code;                      /* a custom call, or the control flow around one */
  ir_routine routine;
  base_tensor *out_types;
  pjrt_plan *regions;
  int region_count;
};

bool pjrt_calls_host(const ir_block *block);
pjrt_plan pjrt_plan_of(base_arena *arena, ir_device_program *program, const ir_module *module,
                       const ir_func *func);
bool pjrt_plan_run(const pjrt_plan *plan, const ir_placement *home, ir_device_array *const *args,
                   ir_device_array **results, base_error *error);

static inline bool pjrt_no_memory(base_error *error) {
  return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
}

#endif
