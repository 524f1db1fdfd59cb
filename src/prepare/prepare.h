/* Rewrites of what fusion does not take, or would make slow, on any machine. */
#ifndef PREPARE_PREPARE_H
#define PREPARE_PREPARE_H

#include "fuse/eval.h"
#include "fuse/task.h"
#include "ir/build.h"

/* The most parts of a concatenation that is fused. Each adds a piece of code to its readers. */
enum { PREPARE_MOST_PARTS = 8 };

/* Passes; compile/pipeline.c has their order. */
void prepare_unroll_loops(const fuse_machine *machine, ir_module *module, ir_block *block);
void prepare_slice_before_updates(const fuse_machine *machine, ir_block *block);
void prepare_separate_fills(const fuse_machine *machine, ir_module *module, ir_func *func);

/* What a back end's lower_expansion does with an op that it has no better way for. It needs counts
 * of uses. The next four are its parts. */
bool prepare_expand_op(const fuse_machine *machine, ir_builder *b, const ir_op *op, ir_value **out);
void prepare_sort_by_network(ir_builder *b, const ir_op *op, ir_value **out);
bool prepare_split_window(ir_builder *b, const ir_op *op, ir_value **out);
bool prepare_expand_argmax(const fuse_machine *machine, ir_builder *b, const ir_op *op,
                           ir_value **out);
bool prepare_expand_body(const fuse_machine *machine, ir_builder *b, const ir_op *op,
                         ir_value **out);

/* Whether a kernel can compute the body for one element. */
bool prepare_fits_in_kernel(const fuse_machine *machine, const ir_block *body);
/* For each element of a scatter's updates, its row-major position in the target, or -1 for none. */
ir_value *prepare_scatter_targets(ir_builder *b, const ir_op *op);
/* Whether a convolution pads or dilates its input. The second does that to the input, and leaves
 * the attributes of a convolution that does not. */
bool prepare_is_padded(const ir_conv_attrs *conv);
ir_value *prepare_pad_input(ir_builder *b, ir_value *input, ir_conv_attrs *conv);

#endif
