/* Compiling and comparing the code of programs. */
#ifndef TRACE_CALL_CODE_H
#define TRACE_CALL_CODE_H

#include "trace/record/program.h"

/* For eager mode: chooses to make no machine code yet, if that is quicker. */
void trace_interpret_if_small(trace_code *code);
/* After that, blocks.c: gives elementwise code an executable that other shapes share, if they do.
 */
void trace_borrow_blocks(trace_code *code);
/* As trace_same_blocks. */
bool trace_same_code(const trace_code *a, const trace_code *b, base_loc where[2]);
/* A copy of the function, in a module that the arena owns. */
ir_func *trace_copy_code(const trace_code *code, base_arena *arena, ir_module **module);
/* Compiles the code if no one has. Returns whether this call did. */
bool trace_compile(trace_code *code);
/* The code for these aliases in the place of its own, compiled at their first use. */
const ir_executable *trace_compile_in_place(trace_code *code, const int *aliases);
/* For each run while `runs_until_hot` is positive. The last of them makes machine code. */
void trace_count_run(trace_code *code);

#endif
