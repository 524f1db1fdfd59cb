/* How each op and its attributes are written. The parser and the printer both read this. */
#ifndef TEXT_SYNTAX_H
#define TEXT_SYNTAX_H

#include "ir/ir.h"

/* What follows the name in an op's pretty form. */
typedef enum {
  TEXT_CLAUSES,  /* %x, %y, name = value */
  TEXT_GENERIC,  /* it is printed in generic form */
  TEXT_PAIRWISE, /* %x, %y : a type for each, and for its result */
  TEXT_VALUE,    /* dense<…> : type */
  TEXT_CHECK,    /* %x, dense<…> : type */
  TEXT_CALL,     /* @f(%x) */
  TEXT_NAMED,    /* "name" %x */
  TEXT_COMPARE,  /* LT, %x, %y, FLOAT */
  TEXT_SLICE,    /* %x [0:4:2] */
  TEXT_INDEX,    /* %x[0] */
  TEXT_PARENS,   /* (%x, k = 2) */
  TEXT_REDUCE,
  TEXT_WHILE,
  TEXT_SCAN,
  TEXT_SHARDED, /* Shardy's ops */
  TEXT_SIZES,   /* MLIR's own ops, which sizes.c reads */
  TEXT_MPI,     /* (%x) : type, where a result or an operand may be all that there is */
} text_layout;

typedef struct {
  const char *mnemonic;     /* as in #stablehlo<mnemonic NAME> */
  const char *const *names; /* in the order of the C enum, and then NULL */
} text_enum;

typedef enum {
  TEXT_FIELD_INTEGER,
  TEXT_FIELD_I32,
  TEXT_FIELD_BOOL,
  TEXT_FIELD_F32,
  TEXT_FIELD_ENUM,
  TEXT_FIELD_DIMS,
  TEXT_FIELD_FLAGS,      /* ir_dims of booleans */
  TEXT_FIELD_PADDING,    /* pairs, for two ir_dims in a row */
  TEXT_FIELD_PRECISION,  /* one for each operand; the highest is kept */
  TEXT_FIELD_LAYOUTS,    /* [b, 0, f]x[0, i, o]->[b, 0, f], for three ir_conv_layout in a row */
  TEXT_FIELD_ACTIVITIES, /* Enzyme's */
} text_field_kind;

typedef struct {
  const char *name;       /* in generic form */
  const char *short_name; /* in pretty form; NULL puts it in the dictionary there too */
  text_field_kind kind;
  size_t offset;
  bool required;
  bool grouped; /* it stands inside the op's `group` attribute */
  bool ones_by_default;
  const text_enum *choices;
} text_field;

typedef struct {
  text_layout layout;
  const text_field *fields;       /* NULL, or ending in a NULL name */
  const char *group, *group_type; /* group = #group_type<field = value, …> */
} text_syntax;

extern const text_syntax text_syntaxes[IR_OPCODE_COUNT];
extern const text_enum text_directions, text_precisions, text_activities;

/* The letters for the batch and the feature axis of a convolution's operands and result. */
extern const char text_conv_letters[3][2];

/* The comparison type that the specification gives an element type. */
const char *text_comparison_type(base_dtype dtype, bool total_order);
/* Appends "tensor<2x3xf32>". */
void text_put_type(base_text *text, const ir_type *type);

#endif
