/* The custom calls with which JAX calls back into Python, and Reactant.jl into Julia. The text
 * does not say what one does. */
#ifndef IR_CALLBACK_H
#define IR_CALLBACK_H

#include <stdbool.h>
#include <string.h>

static inline bool ir_is_julia_callback(const char *target) {
  return strcmp(target, "reactant_julia_callback") == 0;
}

/* Python's are such as xla_ffi_python_cpu_callback, or xla_python_cpu_callback in older versions.
 */
static inline bool ir_is_callback(const char *target) {
  if (ir_is_julia_callback(target)) return true;
  return strncmp(target, "xla_", strlen("xla_")) == 0 && strstr(target, "_python_") &&
         strstr(target, "_callback");
}

#endif
