/* Rewrites the few ops that have neither a task nor a routine into ops that have. */
#include "prepare/prepare.h"

#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"

/* A long concatenation writes its parts one after another, which keeps each kernel short. */
static ir_value *concatenate_by_updates(ir_builder *b, const ir_op *op) {
  ir_value *whole = ir_full_like(b, op->out[0], 0), *starts[BASE_MAX_RANK];
  for (int axis = 0; axis < ir_rank(whole); axis++) starts[axis] = ir_scalar(b, BASE_I64, 0);
  int64_t axis = op->axis->axis, start = 0;
  for (int i = 0; i < op->in_count; start += ir_dim(op->in[i++], axis)) {
    starts[axis] = ir_index(b, start);
    whole = ir_dynamic_update_slice(b, whole, op->in[i], starts);
  }
  return whole;
}

/* No rewriting is left for a barrier to prevent. */
static bool changes_nothing(const ir_op *op) {
  return op->code == IR_BARRIER ||
         (op->code == IR_SCATTER && !ir_count(op->in[op->in_count - 1])) ||
         (op->code == IR_DYNAMIC_UPDATE_SLICE && !ir_count(op->in[1]));
}

bool prepare_expand_op(const fuse_machine *machine, ir_builder *b, const ir_op *op,
                       ir_value **out) {
  if (op->code == IR_SORT)
    prepare_sort_by_network(b, op, out);
  else if (op->code == IR_SELECT_AND_SCATTER)
    out[0] = lower_select_then_scatter(b, op);
  else if (op->code == IR_CONCATENATE && op->in_count > PREPARE_MOST_PARTS)
    out[0] = concatenate_by_updates(b, op);
  else if (changes_nothing(op))
    for (int i = 0; i < op->out_count; i++) out[i] = op->in[i];
  else
    return prepare_expand_body(machine, b, op, out) || prepare_expand_argmax(machine, b, op, out) ||
           prepare_split_window(b, op, out);
  return true;
}

bool prepare_is_padded(const ir_conv_attrs *conv) {
  return !ir_dims_all(&conv->low, 0) || !ir_dims_all(&conv->high, 0) ||
         !ir_dims_all(&conv->lhs_dilation, 1);
}

ir_value *prepare_pad_input(ir_builder *b, ir_value *input, ir_conv_attrs *conv) {
  ir_pad_attrs pad = ir_no_padding(ir_rank(input));
  for (int i = 0; i < conv->lhs.spatial.len; i++) {
    int64_t axis = conv->lhs.spatial.at[i];
    pad.low.at[axis] = conv->low.at[i];
    pad.high.at[axis] = conv->high.at[i];
    pad.interior.at[axis] = conv->lhs_dilation.at[i] - 1;
    conv->low.at[i] = conv->high.at[i] = 0;
    conv->lhs_dilation.at[i] = 1;
  }
  return ir_pad(b, input, ir_scalar(b, ir_dtype(input), 0), &pad);
}
