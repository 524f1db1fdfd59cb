/* The lanes of a loop: an axis along which its work falls into parts that never meet. */
#ifndef CPU_PREPARE_LANES_H
#define CPU_PREPARE_LANES_H

#include "ir/build.h"

typedef struct cpu_axes cpu_axes;

typedef struct {
  cpu_axes *axes;
  const ir_op *loop;
  int root;
  int64_t count; /* an axis may be a multiple of this long, where a reshape has joined it to more */
} cpu_lanes;

/* Relates the axes of all values in the loop, whose uses must be counted. */
cpu_axes *cpu_relate_axes(base_arena *arena, const ir_op *loop);
/* The lanes along this axis of one of those values. Their `count` is 0 if some op mixes them. */
cpu_lanes cpu_lanes_along(cpu_axes *axes, const ir_value *v, int axis);
/* Which axis of a value that the loop makes or captures has the lanes, or -1. */
int cpu_lane_axis(const cpu_lanes *lanes, const ir_value *v);
/* The op that asks whether any element of a mask holds, if the loop's test is that, or that and
 * something else; and the mask. Both are NULL for another loop. */
ir_op *cpu_any_of(const ir_op *loop);
ir_value *cpu_mask_of(const ir_op *loop);
/* Whether a value of the body of such a loop holds what its mask does, in any shape. */
bool cpu_is_the_mask(const cpu_lanes *lanes, const ir_op *loop, const ir_value *v);

/* The type that v has with `count` lanes. */
const ir_type *cpu_type_with_lanes(const cpu_lanes *lanes, ir_module *module, const ir_value *v,
                                   int64_t count);
/* Builds a copy of the loop with `count` lanes, on operands that have as many. So have the values
 * that the map gives for what the loop captures. */
ir_op *cpu_loop_with_lanes(const cpu_lanes *lanes, ir_builder *b, int64_t count,
                           ir_value *const *in, const base_map *captured);

#endif
