/* Whether the updates of a scatter can meet. */
#include "ir/toolkit/repeats.h"

ir_dims ir_rival_axes(const ir_op *scatter) {
  const ir_gather_attrs *attrs = scatter->gather;
  const ir_value *updates = scatter->in[scatter->in_count - 1];
  const ir_dims listing = ir_dims_others(ir_rank(updates), &attrs->window_axes);
  ir_dims rivals = IR_NO_DIMS;
  for (int i = 0; i < listing.len; i++)
    if (ir_dim(updates, listing.at[i]) > 1 &&
        ir_dims_find(&attrs->index_batch_axes, i + (i >= attrs->index_vector_axis)) < 0)
      ir_dims_push(&rivals, listing.at[i]);
  return rivals;
}

bool ir_has_no_repeats(const ir_op *scatter) {
  return (scatter->gather->unique && scatter->gather->is_proved) || !ir_rival_axes(scatter).len;
}
