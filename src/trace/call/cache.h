/* The cache of eager mode. It is shared by all threads, and drops what has been idle longest. */
#ifndef TRACE_CALL_CACHE_H
#define TRACE_CALL_CACHE_H

#include "trace/record/program.h"

/* The held object that is stored under these bytes, or NULL. */
void *trace_cache_find(const void *key, size_t size);
void trace_cache_store(const void *key, size_t size, void *object);
/* The same for code, under its function. Code that is stored for one use serves no other. */
typedef enum { TRACE_FOR_CALLS, TRACE_FOR_BLOCKS } trace_code_use;
trace_code *trace_cache_find_code(const trace_code *like, trace_code_use use);
void trace_cache_store_code(trace_code *code, trace_code_use use);
/* Runs a program that will not be kept: interpreted if it is small, and else by cached code. */
trace_arrays trace_run_once(trace_program *program, trace_arrays operands,
                            const trace_arrays *outs);

#endif
