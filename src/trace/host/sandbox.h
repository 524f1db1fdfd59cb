/* Running the caller's code again, in a copy of the process that is then thrown away. */
#ifndef TRACE_HOST_SANDBOX_H
#define TRACE_HOST_SANDBOX_H

#include <stdbool.h>
#include <stddef.h>

/* Runs body(context, answer) there, which must not throw. The `size` bytes of the answer come back
 * as the body left them, even if it crashed or exited. They are unchanged if there
 * could be no copy, or the body ran out of time or needed what lies outside it. */
void trace_sandbox_run(void (*body)(void *context, void *answer), void *context, void *answer,
                       size_t size);
/* Whether this system lets any body run. An emulator may not. */
bool trace_sandbox_is_allowed(void);
/* For the body: gives it this much processor time from now, and a second more. */
void trace_sandbox_allow(double seconds);

#endif
