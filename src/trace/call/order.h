/* Compiling for memory whose axes lie in another order than row-major. */
#ifndef TRACE_CALL_ORDER_H
#define TRACE_CALL_ORDER_H

#include "trace/record/program.h"

/* The axes by falling stride, or none if that is how they come. */
ir_dims trace_order_of(const trace_array *array);
/* Has the program compiled for the orders in which the axes of these operands lie in memory. */
void trace_adopt_orders(trace_program *program, trace_arrays operands);
/* Makes a copy of the code's function take and write its inputs in those orders. */
void trace_apply_orders(const trace_code *code, ir_module *module, ir_func *func);
/* Views of the operands in those orders, in scratch memory. Nothing may retain them. */
trace_arrays trace_operands_in_order(const trace_code *code, trace_arrays operands);

#endif
