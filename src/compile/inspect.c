/* Printing and verifying after a pass. Printing comes first, so that a fault can be seen. */
#include "compile/job.h"

#include "text/text.h"

void compile_inspect_ir(void *context, const char *pass, ir_module *module, ir_func *func) {
  const compile_options *options = context;
  if (options->rules && options->rules->after_pass)
    options->rules->after_pass(options->rules->context, pass, module, func);
  if (options->print) {
    base_arena *arena = base_temp_open();
    options->print(options->print_context, pass, text_print(arena, module, func).at);
    base_temp_close(arena);
  }
  if (options->verify_each) ir_verify(module);
}

static void print(const compile_job *job, const char *pass, compile_form form) {
  base_text text = {.arena = base_temp_open()};
  const bool is_cuda = job->cuda.program;
  base_text_put(&text, form == COMPILE_PTX && job->cuda.program->ptx ? job->cuda.program->ptx : "");
  if (form == COMPILE_PLAN)
    fuse_print(&text, &job->plan.fused, text_value_numbers(text.arena, job->module, job->entry),
               is_cuda ? cuda_remark : cpu_remark_on_loops,
               is_cuda ? (const void *)&job->cuda : &job->plan);
  for (int i = 0; form == COMPILE_KERNEL_IR && i < job->source.functions.len; i++)
    kir_print(&text, job->source.functions.at[i].name, job->source.functions.at[i].code);
  for (int i = 0; form == COMPILE_KERNEL_IR && i < job->cuda.kernels.len; i++)
    kir_print(&text, job->cuda.kernels.at[i].name, job->cuda.kernels.at[i].code);
  if (form == COMPILE_KERNEL_IR && is_cuda) cuda_print_steps(&text, job->cuda.program);
  for (int i = 0; form == COMPILE_OBJECTS && i < job->program->objects.len; i++)
    base_text_format(&text, "object %d: %zu bytes\n", i, job->program->objects.at[i]->bytes);
  job->options->print(job->options->print_context, pass, text.at);
  base_temp_close(text.arena);
}

static void verify(const compile_job *job, compile_form form) {
  if (form == COMPILE_PLAN) fuse_verify(&job->plan.fused);
  if (form == COMPILE_PLAN && job->plan.loops) cpu_verify_loops(&job->plan.fused, job->plan.loops);
  for (int i = 0; form == COMPILE_KERNEL_IR && i < job->source.functions.len; i++)
    kir_verify(job->source.functions.at[i].name, job->source.functions.at[i].code);
  for (int i = 0; form == COMPILE_KERNEL_IR && i < job->cuda.kernels.len; i++)
    kir_verify(job->cuda.kernels.at[i].name, job->cuda.kernels.at[i].code);
}

void compile_inspect(const compile_job *job, const char *pass, compile_form form) {
  if (form == COMPILE_IR) {
    compile_inspect_ir((void *)job->options, pass, job->module, job->entry);
    return;
  }
  if (job->options->print) print(job, pass, form);
  if (job->options->verify_each) verify(job, form);
}
