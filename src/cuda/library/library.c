/* Building the calls of routines, and reading them back as plans. */
#include "cuda/library/parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "reagent.cuda."
#define AS_TARGET(id, name) PREFIX name,
static const char *const targets[] = {CUDA_ROUTINES(AS_TARGET)};

bool cuda_wants_library(bool is_large) {
  const char *asked = getenv("REAGENT_CUDA_LIBRARIES");
  if (!asked || !*asked) return is_large;
  if (strcmp(asked, "always") != 0 && strcmp(asked, "never") != 0)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "REAGENT_CUDA_LIBRARIES is '%s'\n  hint: set it to always or to never", asked);
  return asked[0] == 'a';
}

ir_value **cuda_build_call(ir_builder *b, cuda_routine routine, ir_values in,
                           const ir_type *const *types, ir_dims options) {
  base_text list = {.arena = &b->module->arena};
  base_text_put(&list, "[");
  for (int i = 0; i < options.len; i++)
    base_text_format(&list, "%s%d", i ? ", " : "", (int)options.at[i]);
  base_text_put(&list, "]");
  const ir_custom_attrs attrs = {targets[routine],
                                 .settings = {1, &(ir_setting){"options", list.at}}};
  int count = 0;
  while (types[count]) count++;
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, in.len, count, .in = in.at, .attrs = &attrs,
                                .types = types})
      ->out;
}

bool cuda_library_takes(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && strncmp(op->custom->target, PREFIX, strlen(PREFIX)) == 0;
}

static bool refuse_calls(ir_builder *b, const ir_op *op, ir_value **out) {
  (void)b, (void)out;
  if (!cuda_library_takes(op)) return false;
  base_throw(BASE_UNSUPPORTED, op->loc,
             "the custom call '%s' is the back end's own\n  hint: write the op that it stands for",
             op->custom->target);
}

static bool expand(ir_builder *b, const ir_op *op, ir_value **out) {
  switch (op->code) {
  case IR_DOT_GENERAL: return cuda_expand_product(b, op, out);
  case IR_CONVOLUTION: return cuda_expand_convolution(b, op, out);
  case IR_FFT: return cuda_expand_fft(b, op, out);
  default: return cuda_expand_factorisation(b, op, out);
  }
}

bool cuda_expand(ir_module *module, ir_func *func) {
  lower_expand_all(module, func, refuse_calls);
  const bool has_expanded = lower_expand_all(module, func, expand);
  return lower_expand(module, func) || has_expanded;
}

static cuda_routine routine_of(const ir_op *op) {
  cuda_routine routine = 0;
  while (strcmp(op->custom->target, targets[routine]) != 0) routine++;
  return routine;
}

bool cuda_library_reads_strided(const ir_op *op, int operand, const ir_dims *strides) {
  const ir_dims *shape = ir_shape(op->in[operand]), dense = ir_dims_strides(shape);
  if (routine_of(op) != CUDA_GEMM) return ir_dims_equal(strides, &dense);
  return strides->at[0] >= 0 && cuda_leading_stride(shape->at, strides->at);
}

static double count_of(const cuda_routine_array *array, int first_axis) {
  double count = 1;
  for (int axis = first_axis; axis < array->rank; axis++) count *= (double)array->shape[axis];
  return count;
}

/* A rough figure, for the profile. */
static double flops_of(const cuda_routine_call *call) {
  const cuda_routine_array *in = call->arrays;
  const double results = count_of(&in[call->in_count], 0);
  switch (call->routine) {
  case CUDA_GEMM: return 2 * results * (double)in[0].shape[2];
  case CUDA_CONVOLVE: return 2 * results * count_of(&in[1], 1);
  case CUDA_FFT: return 5 * results * log2(count_of(&in[0], 1));
  default: return results * (double)base_min(in[0].shape[1], in[0].shape[2]);
  }
}

cuda_library_call cuda_library_plan(base_arena *arena, const ir_op *op, const ir_dims *strides) {
  cuda_routine_call *call = BASE_NEW(arena, cuda_routine_call, 1);
  call->routine = routine_of(op);
  call->in_count = op->in_count;
  call->out_count = op->out_count;
  char *text = (char *)ir_setting_text(op->custom->settings, "options");
  for (int i = 0; *text != ']' && text[1] != ']'; i++)
    call->options[i] = (int)strtol(text + 1, &text, 10);
  for (int i = 0; i < op->in_count + op->out_count; i++) {
    const ir_value *v = i < op->in_count ? op->in[i] : op->out[i - op->in_count];
    const ir_dims dense = ir_dims_strides(ir_shape(v));
    cuda_routine_array *array = &call->arrays[i];
    array->dtype = ir_dtype(v);
    array->rank = ir_rank(v);
    for (int axis = 0; axis < array->rank; axis++) {
      array->shape[axis] = ir_dim(v, axis);
      array->strides[axis] = (i < op->in_count ? strides[i] : dense).at[axis];
    }
  }
  return (cuda_library_call){targets[call->routine] + strlen(PREFIX), call, sizeof *call,
                             .flops = (int64_t)fmin(flops_of(call), 0x1p62)};
}
