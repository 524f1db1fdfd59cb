/* The code of a launch: its parameters, and the tiny values that it starts from. */
#include "cuda/compiler/generator.h"

#include "cuda/ptx/thread.h"

kir_value *cuda_parameter(cuda_launch_builder *l, const cuda_address *cell) {
  kir_value *parameter = base_map_get(&l->parameters, cell);
  if (parameter) return parameter;
  parameter = kir_parameter(l->base.k, cell->space == CUDA_NUMBER ? KIR_I64 : KIR_PTR);
  base_map_set(&l->parameters, cell, parameter);
  BASE_PUSH(l->g->arena, &l->launch->cells, cell);
  return parameter;
}

static kir_value *address_of(fuse_driver *d, const fuse_buffer *buffer) {
  cuda_launch_builder *l = (cuda_launch_builder *)d;
  return cuda_parameter(l, &l->g->buffers[buffer->id]);
}

void cuda_start_launch(cuda_launch_builder *l, cuda_generator *g, base_arena *arena, int threads) {
  *l = (cuda_launch_builder){{.address_of = address_of},
                             g,
                             BASE_NEW(g->arena, cuda_launch, 1),
                             threads,
                             {.arena = arena},
                             .delivered = {.arena = arena}};
  *l->launch = (cuda_launch){.blocks = 1};
  fuse_driver_start(&l->base, cuda_new_kir(arena), g->fused);
  l->shared = kir_stack(l->base.k, 0);
}

void cuda_fetch_reads(cuda_launch_builder *l, const fuse_step *step) {
  for (int i = 0; i < step->reads.len; i++) cuda_fetch(l, step->reads.at[i]);
}

void cuda_fetch(cuda_launch_builder *l, const ir_value *value) {
  fuse_driver *d = &l->base;
  value = fuse_storage(d->plan, value);
  if (!fuse_register_count(d, value) || base_map_get(&d->registers, value)) return;
  const fuse_step *recipe = l->g->tiny[value->id].recipe;
  if (recipe || !fuse_about(d->plan, value)->stored) {
    if (recipe) cuda_fetch_reads(l, recipe);
    fuse_run_registers(d, value);
    return;
  }
  const cuda_address *cell = cuda_cell_of(l->g, value);
  kir_value **registers = base_map_get(&l->delivered, cell);
  if (cell->space == CUDA_NUMBER) {
    kir_value *number =
        kir_convert(d->k, cuda_parameter(l, cell), fuse_element_type(ir_dtype(value)));
    registers = base_arena_copy(d->k->arena, &number, 1, sizeof number);
  }
  if (registers)
    base_map_set(&d->registers, value, (void *)registers);
  else
    fuse_load_tiny(d, value, cuda_parameter(l, cell));
  const cuda_address *ahead = l->g->tiny[value->id].ahead;
  if (!ahead) return;
  kir_value **counter = base_map_get(&d->registers, value);
  *counter = kir_add(d->k, *counter, kir_convert(d->k, cuda_parameter(l, ahead), (*counter)->type));
}

cuda_kernel_builder cuda_kernel_in(cuda_launch_builder *l, const fuse_step *step, cuda_pass pass,
                                   int block) {
  return (cuda_kernel_builder){&l->base,
                               step,
                               pass,
                               l->g->plan,
                               block,
                               l->shared,
                               .tiny_results = {.arena = l->base.k->arena}};
}

cuda_launch *cuda_build_launch(cuda_generator *g, const fuse_step *step, cuda_pass pass) {
  base_arena *arena = base_temp_open();
  cuda_launch_builder l;
  cuda_start_launch(&l, g, arena, 0);
  cuda_fetch_reads(&l, step);
  cuda_kernel_builder b = cuda_kernel_in(&l, step, pass, 0);
  for (int i = 0; i < step->writes.len; i++)
    if (cuda_is_tiny(step->writes.at[i]))
      base_map_set(&b.tiny_results, step->writes.at[i],
                   cuda_parameter(&l, cuda_cell_of(g, step->writes.at[i])));
  cuda_build_kernel(&b);
  l.launch->kernel = cuda_add_kernel(g, l.base.k, step->op, b.layout.threads);
  const bool only_combines = pass == CUDA_SECOND_PASS && step->op->code != IR_REDUCE_WINDOW;
  l.launch->row =
      cuda_add_row(g, g->plan->kernels.at[l.launch->kernel].name, 0, !only_combines, &step);
  l.launch->blocks = b.layout.blocks;
  base_temp_close(arena);
  return l.launch;
}
