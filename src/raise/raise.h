/* Raising: loops over elements become ops on whole arrays.
 *
 * The trips of a loop that do not depend on each other can run side by side, as the lanes of one
 * axis. Each op of the body then runs once, for all lanes:
 *
 *   for (i = 1; i < 99; i++) { y[i] = x[i + 1] - x[i - 1]; s += y[i]; }
 *   becomes   d = x[2:100] - x[0:98];   y[1:99] = d;   s += sum(d)
 *
 * Loops are tried from the outside in. Inside one that is raised, a loop that can be raised too
 * adds an axis, any other runs for all lanes at once, and a branch becomes a mask. The array code
 * is built on the side, and replaces the loop only if it is estimated to be faster.
 *
 *   known.c       beforehand: tests, checks and reads that are idle
 *   plan.c        what a loop does with each value that it carries, and so whether it can be raised
 *   dependence.c  whether two trips can touch one element; scratch.c, whether that is harmless
 *   lanes.c       values with lanes, and plain ops on them; nest.c, loops and branches
 *   views.c       a subscript as a slice, or else a gather; runs.c, one that wraps round
 *   combine.c     sums, extremes and searches
 *   cost.c        the estimate; strips.c cuts a loop whose lanes would take too much memory
 *   wavefront.c   reorders a sweep in place, so that its inner loop can be raised
 *   unwritten.c   in loops that stay: what can be read ahead of them
 *   axis_order.c  afterwards: which axis of an array comes first
 *   last_trip.c   afterwards: what only the last trip need write */
#ifndef RAISE_RAISE_H
#define RAISE_RAISE_H

#include "ir/ir.h"

typedef struct {
  bool reorders_sums; /* of floats, which changes their rounding */
  /* For tests, whose loops are short. The second is a limit on the lanes, or 0 for the usual one.
   */
  bool ignores_cost;
  int64_t most_elements;
  /* May be NULL. Hears what became of each loop, and may hear of one more than once. */
  void (*explain)(void *context, base_loc loc, bool is_raised, const char *text);
  void *context;
  int scalar_slowdown; /* how many times as long as on a CPU a loop over elements takes; 0 for 1 */
} raise_options;

/* Each returns how many changes it made, and leaves dead ops behind. */

int raise_loops(ir_module *module, ir_block *body, const raise_options *options);
/* Drops the comparisons that the loops and branches around them decide, the checks that cannot
 * fail, and the reads of elements that are at hand. */
int raise_use_known(ir_module *module, ir_block *body);
/* Reads ahead of a loop the elements that it reads repeatedly and never writes. */
int raise_read_unwritten(ir_module *module, ir_block *body);
/* Spares all trips but the last the arrays that none of them reads. */
int raise_last_trips(ir_module *module, ir_block *body);
/* Permutes the axes of raised code, where that spares transposes or reads of columns. */
int raise_order_axes(ir_module *module, ir_block *body);

#endif
