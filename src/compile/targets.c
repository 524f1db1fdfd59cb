/* The routines behind custom calls.
 *
 * The registry is a list that only grows, newest first. So it is read with no lock, a forked child
 * finds it whole, and a routine lives as long as any executable. */
#include "compile/internal.h"

#include "ir/lapack.h"
#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"
#include "runtime/lapack.h"

#include <string.h>

typedef struct registration {
  struct registration *older;
  ir_routine routine;
  char target[];
} registration;

static registration *_Atomic newest;

bool compile_register_target(const char *target, ir_routine routine, base_error *error) {
  size_t size = strlen(target) + 1;
  registration *added = base_alloc(sizeof *added + size);
  if (!added) return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
  added->routine = routine;
  memcpy(added->target, target, size);
  added->older = atomic_load(&newest);
  while (!atomic_compare_exchange_weak(&newest, &added->older, added)) continue;
  return true;
}

const ir_routine *compile_registered(const char *target) {
  for (const registration *r = atomic_load(&newest); r; r = r->older)
    if (strcmp(r->target, target) == 0) return &r->routine;
  return NULL;
}

/* Whether the target is one of JAX's for a GPU or a TPU. */
static bool is_for_accelerator(const char *target) {
  static const char *const prefixes[] = {"cu_",    "cusolver", "cusparse", "cublas", "hip",
                                         "oneapi", "tpu_",     "mosaic_",  "__cu",   "__gpu"};
  for (int i = 0; i < BASE_COUNT(prefixes); i++)
    if (strncmp(target, prefixes[i], strlen(prefixes[i])) == 0) return true;
  return strcmp(target, "Qr") == 0 || strcmp(target, "Eigh") == 0 ||
         strcmp(target, "LuDecomposition") == 0 ||
         strcmp(target, "ProductOfElementaryHouseholderReflectors") == 0;
}

static const ir_routine *find_routine(const ir_op *op, compile_backend backend,
                                      compile_report *report) {
  const char *target = op->custom->target;
  const ir_routine *registered = compile_registered(target);
  if (registered) return registered;
  if (ir_is_lapack(op)) { /* the back ends run these themselves */
    base_lapack_call call = ir_lapack_decode(op);
    if (!rt_lapack_is_tiny(&call)) compile_timed_load(rt_lapack_load, report);
    if (backend == COMPILE_CUDA && ir_count(op->in[0]))
      report->warning = "the eigenvalues or the Schur form of a general matrix are computed on the "
                        "host, so each call waits for the GPU and copies the matrix";
    return NULL;
  }
  base_throw(BASE_UNSUPPORTED, op->loc, "unknown custom call '%s'\n  hint: %s", target,
             is_for_accelerator(target)
                 ? "this program was exported for a GPU or a TPU; export it for the CPU"
                 : "its code is not in the file. Give rg_register_target a C routine for it, or "
                   "export the program with this step written as array operations");
}

static void bind_block(ir_module *module, ir_block *block, compile_backend backend,
                       compile_report *report) {
  bool (*knows_call)(const ir_op *) = compile_backends[backend].knows_call;
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) bind_block(module, op->regions[i], backend, report);
    if (op->code == IR_CUSTOM_CALL && !op->custom->routine && !(knows_call && knows_call(op)))
      ir_set_routine(module, op, find_routine(op, backend, report));
  }
}

/* The factorisations that a device has nothing for run on the host. The last operand of such a call
 * is its base_lapack_call. */

static bool call_lapack(void *context, int in_count, const base_tensor *in, int out_count,
                        const base_tensor *out, base_error *error) {
  (void)context;
  rt_lapack_plan plan;
  in_count--;
  if (!rt_plan_lapack(&plan, in[in_count].data, in_count, 1, error)) return false;
  void *buffers[BASE_LAPACK_MOST_ARRAYS], *scratch = base_alloc_aligned(plan.scratch_bytes);
  if (!scratch) return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
  for (int i = 0; i < in_count + out_count; i++)
    buffers[i] = i < in_count ? in[i].data : out[i - in_count].data;
  rt_lapack(&plan, buffers, scratch);
  base_free(scratch);
  return true;
}

static bool move_lapack_to_host(ir_builder *b, const ir_op *op, ir_value **out) {
  static const ir_routine routine = {.call = call_lapack};
  if (!ir_is_lapack(op)) return false;
  const base_lapack_call call = ir_lapack_decode(op);
  ir_values in = {0};
  ir_push_all(b, &in, op->in_count, op->in);
  ir_push(b, &in, ir_constant(b, BASE_I64, &IR_DIMS(sizeof call / sizeof(int64_t)), &call));
  const ir_custom_attrs attrs = {"reagent.lapack_on_host", .routine = &routine};
  op = ir_build(b, &(ir_spec){IR_CUSTOM_CALL, in.len, op->out_count, .in = in.at, .attrs = &attrs,
                              .types = ir_types_of(b, op->out_count, op->out)});
  for (int i = 0; i < op->out_count; i++) out[i] = op->out[i];
  return true;
}

void compile_bind_targets(ir_module *module, ir_func *entry, compile_backend backend,
                          compile_report *report) {
  bind_block(module, entry->body, backend, report);
  if (compile_has_devices(backend)) lower_expand_all(module, entry, move_lapack_to_host);
}
