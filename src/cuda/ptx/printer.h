/* What the files that print one function share. */
#ifndef CUDA_PTX_PRINTER_H
#define CUDA_PTX_PRINTER_H

#include "kir/function.h"

typedef enum { CUDA_PRED, CUDA_B32, CUDA_B64, CUDA_F32, CUDA_F64, CUDA_CLASSES } cuda_class;

typedef struct {
  base_text text; /* the instructions */
  const kir_function *f;
  int64_t *numbers;  /* by id: the register of a value's first lane, or a stack block's offset */
  int8_t *zero_bits; /* by id: how many of its lowest bits are known to be zero */
  int register_counts[CUDA_CLASSES];
} cuda_printer;

/* A register, a number, or an address in brackets. */
typedef struct {
  char at[48];
} cuda_operand;

cuda_class cuda_class_of(kir_type type);
cuda_operand cuda_register(cuda_class class, int64_t number);
cuda_operand cuda_number(int64_t number);
cuda_operand cuda_temporary(cuda_printer *p, cuda_class class);
/* One lane of a value, as a source or as a destination. A pointer is a generic address. */
cuda_operand cuda_lane(cuda_printer *p, const kir_value *v, int lane);
/* The name of the class in an instruction that only moves it. */
const char *cuda_class_name(cuda_class class);
void cuda_emit(cuda_printer *p, const char *format, ...) BASE_PRINTF(2);

/* arithmetic.c: one lane of an op that works lane by lane. */
void cuda_print_arithmetic(cuda_printer *p, const kir_value *v, int lane);
/* division.c: the same for a division by a positive constant. False for any other op. */
bool cuda_print_division(cuda_printer *p, const kir_value *v, int lane);

/* memory.c */
int cuda_zero_bits(const cuda_printer *p, const kir_value *v);
/* Whether the value is a stack block or a fixed way beyond another address. It has no register. */
bool cuda_is_displaced(const kir_value *v);
cuda_operand cuda_generic_address(cuda_printer *p, const kir_value *pointer);
/* An offset, a load, a gather or a store. */
void cuda_print_memory(cuda_printer *p, const kir_value *v);
void cuda_print_atomic(cuda_printer *p, const char *operation, const kir_value *call);

#endif
