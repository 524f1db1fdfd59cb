/* The back ends, and choosing one by name. */
#include "compile/internal.h"

#include "cuda/library/library.h"
#include "cuda/runtime/runtime.h"
#include "interp/interp.h"
#include "ir/fault.h"
#include "lower/expand/expand.h"
#include "pjrt/pjrt.h"

#include <stdlib.h>
#include <string.h>

static bool cuda_knows_call(const ir_op *op) { return ir_is_fault(op) || cuda_library_takes(op); }

const compile_backend_info compile_backends[COMPILE_BACKEND_COUNT] = {
    [COMPILE_CPU] = {"cpu", NULL, lower_expand, .knows_call = ir_is_fault},
    [COMPILE_INTERP] = {"interp", interp_compile, .expand = lower_expand},
    [COMPILE_PJRT] = {"pjrt", pjrt_compile, lower_expand_for_xla, lower_is_form_q, pjrt_load},
    [COMPILE_CUDA] = {"cuda", NULL, cuda_expand, cuda_knows_call, cuda_load},
};

const char *compile_backend_name(compile_backend backend) { return compile_backends[backend].name; }

bool compile_find_backend(const char *name, compile_backend *backend, base_error *error) {
  const char *wanted = name ? name : getenv("REAGENT_BACKEND");
  if (!name && (!wanted || !wanted[0])) wanted = compile_backend_name(COMPILE_CPU);
  for (*backend = 0; *backend < COMPILE_BACKEND_COUNT; ++*backend)
    if (strcmp(wanted, compile_backend_name(*backend)) == 0) return true;
  *backend = COMPILE_CPU;
  return base_fail(error, BASE_INVALID, BASE_NOWHERE,
                   "there is no back end called '%s'%s\n  hint: choose cpu, cuda, interp or pjrt",
                   wanted, name ? "" : " (from REAGENT_BACKEND)");
}

bool compile_has_devices(compile_backend backend) { return compile_backends[backend].open; }

const ir_platform *compile_open_platform(compile_backend backend, const char *library,
                                         base_error *error) {
  static const ir_device host = {.kind = "cpu", .is_local = true};
  static const ir_platform alone = {.process_count = 1, .device_count = 1, .devices = &host};
  return compile_has_devices(backend) ? compile_backends[backend].open(library, error) : &alone;
}

void compile_timed_open(const compile_options *options, compile_report *report) {
  base_error error = {0};
  double start = base_now();
  if (!compile_open_platform(options->backend, options->plugin, &error)) base_rethrow(&error);
  report->load_s += base_now() - start;
}

void compile_timed_load(bool (*load)(base_error *error), compile_report *report) {
  base_error error = {0};
  double start = base_now();
  if (!load(&error)) base_rethrow(&error);
  report->load_s += base_now() - start;
}
