/* Where the time of a compiled function goes. */
#ifndef REAGENT_PROFILE_H
#define REAGENT_PROFILE_H

#include "core.h"

/* How often to call the function. The default is once. */
#define RG_CALLS(count) RG_TAG_("RG_CALLS", count)

/* A file for the runs of kernels and routines, as JSON that Perfetto opens. */
#define RG_TIMELINE(path) RG_TAG_("RG_TIMELINE", path)

/* Compiles f for the cpu back end with timers, and calls it. Returns the time of a call, and tables
 * of where it goes: by kind of work, by source line, and by kernel, with shapes, bytes and
 * arithmetic. The calls are real, so what f writes is written. The first of several only warms the
 * caches, and a function without effects gets one more call for that. The text belongs to the
 * current scope, and is NULL on failure. Tags: RG_CALLS, RG_TIMELINE.
 *
 *   puts(rg_profile(step, x, RG_CALLS(100)));
 */
RG_API const char *rg_profile(rg_fn f, int count, const rg_arg *args);
#define rg_profile(...) RG_CALL_TAGS_(rg_profile, (RG_P_), __VA_ARGS__)

#endif
