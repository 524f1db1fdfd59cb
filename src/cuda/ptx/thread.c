/* A GPU thread's own instructions, as calls in the kernel IR. */
#include "cuda/ptx/thread.h"

kir *cuda_new_kir(base_arena *arena) {
  kir *k = kir_new(arena, true);
  k->has_extremes = k->narrow_indices = true;
  k->rare_math = cuda_call_rare_math;
  return k;
}

kir_value *cuda_thread_number(kir *k) {
  return kir_call(k, kir_symbol(k, "%tid.x"), KIR_I32, 0, NULL, false);
}

kir_value *cuda_block_number(kir *k) {
  return kir_call(k, kir_symbol(k, "%ctaid.x"), KIR_I32, 0, NULL, false);
}

void cuda_barrier(kir *k) { kir_call(k, kir_symbol(k, CUDA_BARRIER), KIR_I32, 0, NULL, true); }

static kir_value *exchange_scalar(kir *k, kir_value *x, int mask) {
  if (x->type == KIR_BOOL)
    return kir_convert(k, exchange_scalar(k, kir_convert(k, x, KIR_I32), mask), KIR_BOOL);
  kir_value *args[] = {x, kir_int(k, KIR_I32, mask)};
  return kir_call(k, kir_symbol(k, CUDA_EXCHANGE), x->type, 2, args, true);
}

kir_value *cuda_exchange(kir *k, kir_value *x, int mask) {
  kir_value *other = x;
  for (int lane = 0; x->op != KIR_CONSTANT && lane < x->lanes; lane++)
    other = kir_insert(k, other, exchange_scalar(k, kir_extract(k, x, lane), mask), lane);
  return other;
}

void cuda_atomic(kir *k, const char *operation, kir_value *address, kir_value *x) {
  const char *symbol = base_arena_format(k->arena, CUDA_ATOMIC ".%s", operation);
  kir_call(k, kir_symbol(k, symbol), KIR_I32, 2, (kir_value *[]){address, x}, true);
}
