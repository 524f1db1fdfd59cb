/* Rewrites that suit a program to the CPU; compile/pipeline.c has their order. */
#ifndef CPU_PREPARE_PREPARE_H
#define CPU_PREPARE_PREPARE_H

#include "cpu/library/machine.h"
#include "prepare/prepare.h"

/* Of an array that is split. They must fuse again as a concatenation. */
enum { CPU_MOST_PARTS = PREPARE_MOST_PARTS };
/* Of a masked loop that gets a smaller copy, so that the copy still has several vectors. */
enum { CPU_LANES_FOR_STRAGGLERS = 256 };

/* As lower_expand_types, but the routine's complex products stay whole, and so do conversions
 * between f16 and f32 if the processor has them. */
bool cpu_expand_types(ir_module *module, ir_func *func, const cpu_machine *machine);
/* Its part for a dot of a complex matrix and a few rows or columns. NULL for any other op. */
ir_value *cpu_thin_complex_product(ir_builder *b, const ir_op *op);
void cpu_block_chains(ir_module *module, ir_func *func);
/* Leaves `batch` ops, whose callees are programs of their own. Returns whether it has.
 * `ignores_cost` is for tests, whose loops are short. */
bool cpu_group_lanes(ir_module *module, ir_func *func, bool ignores_cost);
void cpu_split_stragglers(ir_module *module, ir_func *func);
void cpu_skip_masked_blocks(ir_module *module, ir_func *func);
void cpu_split_components(ir_module *module, ir_func *func);
void cpu_expand_ops(ir_module *module, ir_func *func);
/* A part of that, as a lower_expansion. */
bool cpu_expand_integer_op(ir_builder *b, const ir_op *op, ir_value **out);

#endif
