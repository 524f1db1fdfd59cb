/* The op table as data. */
#include "ir/ops.h"

#include "ir/attrs.h"

/* The sets of element types that the table names and dtype.h does not. */
#define BASE_KIND_BITS (BASE_KIND_BOOL | BASE_KIND_INTEGER)
#define BASE_KIND_SIGNED_NUMBER (BASE_KIND_SIGNED | BASE_KIND_INEXACT)

#define ATTRS_INFO(attrs)                                                                          \
  _Generic((ir_##attrs##_attrs *)0, IR_ATTRS_STRUCTS(AS_CHOICE) ir_no_attrs * : NULL)
#define AS_CHOICE(name) ir_##name##_attrs * : &ir_##name##_attrs_info,
#define AS_INFO(id, name, arity, attrs, kinds, traits)                                             \
  [IR_##id] = {name, arity, ATTRS_INFO(attrs), BASE_KIND_##kinds, traits},

typedef struct ir_no_attrs ir_no_attrs;

const ir_op_info ir_ops[IR_OPCODE_COUNT] = {IR_OPS(AS_INFO)};
