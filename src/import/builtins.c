/* The routines without a body that we know: libm, allocation, and LLVM's intrinsics. */
#include "import/translator.h"

#include <math.h>
#include <string.h>

typedef struct builtin builtin;

/* A call, with the numbers of its arguments in a row: a complex one gives two. */
typedef struct {
  import_translator *t;
  const builtin *row;
  llvm_ref call;
  import_scalar args[8];
} invocation;

struct builtin {
  const char *name;
  int count; /* of the numbers and pointers that it needs */
  import_value (*build)(const invocation *c);
  ir_opcode code;
  double factor;
};

static ir_value *arg(const invocation *c, int i) { return c->args[i].number; }

static import_value real(const invocation *c, ir_value *v) {
  return import_single(c->t, import_number(v));
}

static ir_value *like(const invocation *c, const ir_value *v, double x) {
  return import_constant(c->t, ir_dtype(v),
                         base_convert(BASE_F64, ir_dtype(v), (base_scalar){.re = x}));
}

static import_value pair(const invocation *c, ir_value *first, ir_value *second) {
  import_value value = real(c, first);
  import_add_parts(c->t, &value, real(c, second), base_dtype_bytes(ir_dtype(first)));
  return value;
}

/* Real functions */

static import_value unary(const invocation *c) {
  return real(c, import_unary(c->t, c->row->code, arg(c, 0)));
}

static import_value binary(const invocation *c) {
  return real(c, import_binary(c->t, c->row->code, arg(c, 0), arg(c, 1)));
}

static import_value unsigned_binary(const invocation *c) {
  ir_value *x = import_unsigned(c->t, arg(c, 0)), *y = import_unsigned(c->t, arg(c, 1));
  return real(c,
              import_convert(c->t, import_binary(c->t, c->row->code, x, y), ir_dtype(arg(c, 0))));
}

static import_value to_integer(const invocation *c) {
  return real(c, import_convert(c->t, import_unary(c->t, c->row->code, arg(c, 0)),
                                import_dtype(c->t, import_llvm.TypeOf(c->call))));
}

/* Programs count bits and digits with log2 and log10, so a power of the base must give an integer:
 * the nearest one, n, is taken out first, as n + log(x / base^n) / log(base). */
static import_value scaled_logarithm(const invocation *c) {
  import_translator *t = c->t;
  ir_value *x = arg(c, 0), *scale = like(c, x, log(c->row->factor));
  ir_value *n = import_unary(t, IR_ROUND_EVEN,
                             import_binary(t, IR_DIVIDE, import_unary(t, IR_LOG, x), scale));
  ir_value *most = like(c, x, floor((base_dtypes[ir_dtype(x)].bias - 1) / log2(c->row->factor)));
  n = import_select(t, import_compare(t, IR_LE, import_unary(t, IR_ABS, n), most), n,
                    like(c, x, 0));
  ir_value *rest =
      import_binary(t, IR_DIVIDE, x, import_binary(t, IR_POWER, like(c, x, c->row->factor), n));
  return real(c, import_binary(t, IR_ADD, n,
                               import_binary(t, IR_DIVIDE, import_unary(t, IR_LOG, rest), scale)));
}

static import_value power_of_base(const invocation *c) {
  return real(c, import_binary(c->t, IR_POWER, like(c, arg(c, 0), c->row->factor), arg(c, 0)));
}

static import_value integer_power(const invocation *c) {
  import_translator *t = c->t;
  ir_value *x = arg(c, 0), *power = NULL;
  int64_t n;
  if (!import_is_known(arg(c, 1), &n) || !n)
    return real(c, import_binary(t, IR_POWER, x, import_convert(t, arg(c, 1), ir_dtype(x))));
  for (int64_t left = n < 0 ? -n : n; left; left >>= 1) {
    if (left & 1) power = power ? import_binary(t, IR_MULTIPLY, power, x) : x;
    if (left > 1) x = import_binary(t, IR_MULTIPLY, x, x);
  }
  return real(c, n < 0 ? import_binary(t, IR_DIVIDE, like(c, x, 1), power) : power);
}

static import_value truncated(const invocation *c) {
  ir_value *x = arg(c, 0), *is_negative = import_compare(c->t, IR_LT, x, like(c, x, 0));
  ir_value *up = import_unary(c->t, IR_CEIL, x);
  return real(c, import_select(c->t, is_negative, up, import_unary(c->t, IR_FLOOR, x)));
}

/* fmax and fmin pass over a NaN, where StableHLO's maximum and minimum give it. */
static import_value extreme_number(const invocation *c) {
  ir_value *x = arg(c, 0), *y = arg(c, 1);
  ir_value *wins = import_compare(c->t, c->row->code == IR_MAXIMUM ? IR_GT : IR_LT, y, x);
  wins = import_binary(c->t, IR_OR, wins, import_compare(c->t, IR_NE, x, x));
  return real(c, import_select(c->t, wins, y, x));
}

static ir_value *has_sign_bit(import_translator *t, ir_value *x) {
  const base_dtype bits = base_integer_dtype(BASE_KIND_SIGNED, base_dtypes[ir_dtype(x)].bits);
  return import_compare(t, IR_LT, import_reinterpret(t, x, bits), import_integer(t, bits, 0));
}

static import_value copied_sign(const invocation *c) {
  ir_value *size = import_unary(c->t, IR_ABS, arg(c, 0)), *flips = has_sign_bit(c->t, arg(c, 1));
  return real(c, import_select(c->t, flips, import_unary(c->t, IR_NEGATE, size), size));
}

static import_value multiply_add(const invocation *c) {
  return real(c, import_binary(c->t, IR_ADD, import_binary(c->t, IR_MULTIPLY, arg(c, 0), arg(c, 1)),
                               arg(c, 2)));
}

/* isnan, isinf and their kin. The mask has bits for two NaNs, and then for the negative infinity,
 * normals, subnormals and zero, and the positive ones in the opposite order. */
static import_value is_in_class(const invocation *c) {
  import_translator *t = c->t;
  ir_value *x = arg(c, 0), *size = import_unary(t, IR_ABS, x), *negative = has_sign_bit(t, x);
  const double least = ldexp(1, 1 - base_dtypes[ir_dtype(x)].bias);
  ir_value *is_infinite = import_compare(t, IR_EQ, size, like(c, x, INFINITY));
  ir_value *is_zero = import_compare(t, IR_EQ, size, like(c, x, 0));
  ir_value *is_large = import_compare(t, IR_GE, size, like(c, x, least));
  ir_value *is_small = import_compare(t, IR_LT, size, like(c, x, least));
  ir_value *kinds[] = {is_infinite, import_binary(t, IR_XOR, is_large, is_infinite),
                       import_binary(t, IR_XOR, is_small, is_zero), is_zero};
  int64_t mask = 0;
  import_is_known(arg(c, 1), &mask);
  ir_value *found = mask & 3 ? import_compare(t, IR_NE, x, x) : import_integer(t, BASE_BOOL, false);
  for (int k = 0; k < BASE_COUNT(kinds); k++) {
    ir_value *wanted = import_select(t, negative, import_integer(t, BASE_BOOL, mask >> (2 + k) & 1),
                                     import_integer(t, BASE_BOOL, mask >> (9 - k) & 1));
    found = import_binary(t, IR_OR, found, import_binary(t, IR_AND, kinds[k], wanted));
  }
  return real(c, found);
}

static import_value trailing_zeros(const invocation *c) {
  ir_value *x = arg(c, 0), *below = import_binary(c->t, IR_ADD, x, like(c, x, -1));
  below = import_binary(c->t, IR_AND, below, import_unary(c->t, IR_NOT, x));
  return real(c, import_unary(c->t, IR_POPCNT, below));
}

/* C++ guards the size of `new T[n]` with this. */
static import_value multiply_with_overflow(const invocation *c) {
  import_translator *t = c->t;
  ir_value *x = import_unsigned(t, arg(c, 0)), *y = import_unsigned(t, arg(c, 1));
  ir_value *product = import_binary(t, IR_MULTIPLY, x, y);
  ir_value *lost = import_compare(t, IR_NE, import_binary(t, IR_DIVIDE, product, y), x);
  lost = import_binary(t, IR_AND, lost, import_compare(t, IR_NE, y, like(c, y, 0)));
  return pair(c, import_convert(t, product, ir_dtype(arg(c, 0))), lost);
}

/* Complex functions */

static ir_value *complex_arg(const invocation *c, int i) {
  return import_binary(c->t, IR_COMPLEX, arg(c, 2 * i), arg(c, 2 * i + 1));
}

static import_value complex_function(const invocation *c) {
  ir_value *z = complex_arg(c, 0);
  z = c->row->count == 4 ? import_binary(c->t, c->row->code, z, complex_arg(c, 1))
                         : import_unary(c->t, c->row->code, z);
  if (!ir_is_complex(z)) return real(c, z);
  ir_value *re = import_unary(c->t, IR_REAL, z);
  return pair(c, re, import_unary(c->t, IR_IMAG, z));
}

static import_value complex_angle(const invocation *c) {
  return real(c, import_binary(c->t, IR_ATAN2, arg(c, 1), arg(c, 0)));
}

/* Memory */

static import_value nothing(const invocation *c) {
  (void)c;
  return (import_value){0};
}

static import_value null_pointer(const invocation *c) {
  return import_single(c->t, import_zero(c->t, IMPORT_POINTER));
}

static import_value first_argument(const invocation *c) { return import_single(c->t, c->args[0]); }

static import_value allocation(const invocation *c, ir_value *bytes) {
  return import_single(c->t, import_allocate(c->t, c->call, bytes));
}

/* The size is the last of the arguments that the row counts. */
static import_value allocate(const invocation *c) {
  return allocation(c, arg(c, c->row->count - 1));
}

static import_value allocate_items(const invocation *c) {
  return allocation(c, import_binary(c->t, IR_MULTIPLY, arg(c, 0), arg(c, 1)));
}

static import_value allocate_into(const invocation *c) {
  import_store(c->t, c->args[0], allocate(c), sizeof(void *));
  return real(c, import_integer(c->t, BASE_I32, 0));
}

static import_value release(const invocation *c) {
  import_object *object = import_sole_target(c->args[0]);
  if (object) import_free(c->t, object);
  return (import_value){0};
}

static import_value reallocate(const invocation *c) {
  const import_object *old = import_sole_target(c->args[0]);
  if (!old && !import_is(c->args[0].tag, 0))
    IMPORT_REFUSE(c->t, "the size of the memory that realloc gets is not known before the call\n"
                        "  hint: allocate the most that it can need, once");
  const import_value grown = allocate(c);
  if (old)
    import_copy(c->t, grown.parts.at[0], c->args[0],
                import_binary(c->t, IR_MINIMUM, arg(c, 1), import_real_bytes(c->t, old)), false);
  release(c);
  return grown;
}

static import_value begin_lifetime(const invocation *c) {
  import_object *object = import_sole_target(c->args[c->args[1].tag ? 1 : 0]);
  if (object) import_wipe(c->t, object);
  return (import_value){0};
}

static ir_value *byte_count(const invocation *c) {
  return import_convert(c->t, import_unsigned(c->t, arg(c, 2)), BASE_I64);
}

static import_value copy(const invocation *c) {
  import_copy(c->t, c->args[0], c->args[1], byte_count(c), c->row->factor != 0);
  return first_argument(c);
}

/* The type of the elements that this function takes from the address. A wrong guess is refused as
 * type punning, where the memory is read. */
static base_dtype likely_dtype(import_translator *t, llvm_ref address) {
  while (import_is_instruction(address, LLVM_GEP)) address = import_llvm.GetOperand(address, 0);
  for (llvm_ref use = import_llvm.GetFirstUse(address); use; use = import_llvm.GetNextUse(use)) {
    if (!import_is_instruction(import_llvm.GetUser(use), LLVM_GEP)) continue;
    llvm_ref type = import_llvm.GetGEPSourceElementType(import_llvm.GetUser(use));
    while (import_llvm.GetTypeKind(type) == LLVM_ARRAY_TYPE)
      type = import_llvm.GetElementType(type);
    if (import_member_count(type) < 0) return import_dtype(t, type);
  }
  return BASE_I32;
}

static import_value fill(const invocation *c) {
  import_fill(c->t, c->args[0], import_convert(c->t, arg(c, 1), BASE_I8), byte_count(c),
              import_is(arg(c, 1), 0) ? BASE_I8
                                      : likely_dtype(c->t, import_llvm.GetOperand(c->call, 0)));
  return first_argument(c);
}

/* What support/hooks.h declares */

static import_value refuse(const invocation *c) {
  IMPORT_REFUSE(c->t, "%s", import_message_of(c->call));
}

static import_value shared_bytes(const invocation *c) {
  return real(c, import_i64(c->t, import_shared_bytes(c->args[0], c->args[1])));
}

static import_value is_known(const invocation *c) {
  return real(c, import_integer(c->t, BASE_I32, import_is_known(c->args[0].number, &(int64_t){0})));
}

/* clang-format off */
static const builtin builtins[] = {
  {"sqrt", 1, unary, .code = IR_SQRT}, {"cbrt", 1, unary, .code = IR_CBRT},
  {"fabs", 1, unary, .code = IR_ABS}, {"abs", 1, unary, .code = IR_ABS},
  {"labs", 1, unary, .code = IR_ABS}, {"llabs", 1, unary, .code = IR_ABS},
  {"exp", 1, unary, .code = IR_EXP}, {"expm1", 1, unary, .code = IR_EXPM1},
  {"log", 1, unary, .code = IR_LOG}, {"log1p", 1, unary, .code = IR_LOG1P},
  {"sin", 1, unary, .code = IR_SIN}, {"cos", 1, unary, .code = IR_COS},
  {"tan", 1, unary, .code = IR_TAN}, {"asin", 1, unary, .code = IR_ASIN},
  {"acos", 1, unary, .code = IR_ACOS}, {"atan", 1, unary, .code = IR_ATAN},
  {"sinh", 1, unary, .code = IR_SINH}, {"cosh", 1, unary, .code = IR_COSH},
  {"tanh", 1, unary, .code = IR_TANH}, {"asinh", 1, unary, .code = IR_ASINH},
  {"acosh", 1, unary, .code = IR_ACOSH}, {"atanh", 1, unary, .code = IR_ATANH},
  {"erf", 1, unary, .code = IR_ERF}, {"erfc", 1, unary, .code = IR_ERFC},
  {"lgamma", 1, unary, .code = IR_LGAMMA}, {"floor", 1, unary, .code = IR_FLOOR},
  {"ceil", 1, unary, .code = IR_CEIL}, {"round", 1, unary, .code = IR_ROUND_AFZ},
  {"rint", 1, unary, .code = IR_ROUND_EVEN}, {"nearbyint", 1, unary, .code = IR_ROUND_EVEN},
  {"roundeven", 1, unary, .code = IR_ROUND_EVEN}, {"ctpop", 1, unary, .code = IR_POPCNT},
  {"ctlz", 1, unary, .code = IR_CLZ}, {"trunc", 1, .build = truncated},
  {"lround", 1, to_integer, .code = IR_ROUND_AFZ},
  {"llround", 1, to_integer, .code = IR_ROUND_AFZ},
  {"lrint", 1, to_integer, .code = IR_ROUND_EVEN},
  {"llrint", 1, to_integer, .code = IR_ROUND_EVEN}, {"log2", 1, scaled_logarithm, .factor = 2},
  {"log10", 1, scaled_logarithm, .factor = 10}, {"exp2", 1, power_of_base, .factor = 2},
  {"exp10", 1, power_of_base, .factor = 10}, {"pow", 2, binary, .code = IR_POWER},
  {"powi", 2, .build = integer_power}, {"atan2", 2, binary, .code = IR_ATAN2},
  {"fmod", 2, binary, .code = IR_REMAINDER}, {"nextafter", 2, binary, .code = IR_NEXT_AFTER},
  {"maximum", 2, binary, .code = IR_MAXIMUM}, {"minimum", 2, binary, .code = IR_MINIMUM},
  {"smax", 2, binary, .code = IR_MAXIMUM}, {"smin", 2, binary, .code = IR_MINIMUM},
  {"umax", 2, unsigned_binary, .code = IR_MAXIMUM},
  {"umin", 2, unsigned_binary, .code = IR_MINIMUM},
  {"fmax", 2, extreme_number, .code = IR_MAXIMUM},
  {"maxnum", 2, extreme_number, .code = IR_MAXIMUM},
  {"fmin", 2, extreme_number, .code = IR_MINIMUM},
  {"minnum", 2, extreme_number, .code = IR_MINIMUM}, {"copysign", 2, .build = copied_sign},
  {"fmuladd", 3, .build = multiply_add}, {"fma", 3, .build = multiply_add},
  {"is.fpclass", 2, .build = is_in_class}, {"cttz", 1, .build = trailing_zeros},
  {"umul.with.overflow", 2, .build = multiply_with_overflow},

  {"hypot", 2, complex_function, .code = IR_ABS}, {"cabs", 2, complex_function, .code = IR_ABS},
  {"carg", 2, .build = complex_angle}, {"cexp", 2, complex_function, .code = IR_EXP},
  {"clog", 2, complex_function, .code = IR_LOG}, {"csqrt", 2, complex_function, .code = IR_SQRT},
  {"csin", 2, complex_function, .code = IR_SIN}, {"ccos", 2, complex_function, .code = IR_COS},
  {"ctan", 2, complex_function, .code = IR_TAN}, {"casin", 2, complex_function, .code = IR_ASIN},
  {"cacos", 2, complex_function, .code = IR_ACOS}, {"catan", 2, complex_function, .code = IR_ATAN},
  {"csinh", 2, complex_function, .code = IR_SINH}, {"ccosh", 2, complex_function, .code = IR_COSH},
  {"ctanh", 2, complex_function, .code = IR_TANH},
  {"casinh", 2, complex_function, .code = IR_ASINH},
  {"cacosh", 2, complex_function, .code = IR_ACOSH},
  {"catanh", 2, complex_function, .code = IR_ATANH},
  {"cpow", 4, complex_function, .code = IR_POWER},
  {"__muldc3", 4, complex_function, .code = IR_MULTIPLY},
  {"__mulsc3", 4, complex_function, .code = IR_MULTIPLY},
  {"__divdc3", 4, complex_function, .code = IR_DIVIDE},
  {"__divsc3", 4, complex_function, .code = IR_DIVIDE},

  {"malloc", 1, .build = allocate}, {"aligned_alloc", 2, .build = allocate},
  {"memalign", 2, .build = allocate}, {"calloc", 2, .build = allocate_items},
  {"posix_memalign", 3, .build = allocate_into}, {"realloc", 2, .build = reallocate},
  {"_Znwm", 1, .build = allocate}, {"_Znam", 1, .build = allocate},
  {"_ZnwmSt11align_val_t", 1, .build = allocate}, {"free", 1, .build = release},
  {"_ZdlPv", 1, .build = release}, {"_ZdaPv", 1, .build = release},
  {"_ZdlPvm", 1, .build = release}, {"_ZdaPvm", 1, .build = release},
  {"_ZdlPvmSt11align_val_t", 1, .build = release}, {"memcpy", 3, .build = copy},
  {"memmove", 3, copy, .factor = 1}, {"memset", 3, .build = fill},
  {"lifetime.start", 1, .build = begin_lifetime},
  {"threadlocal.address", 1, .build = first_argument}, {"stacksave", 0, .build = null_pointer},
  {"invariant.start", 0, .build = null_pointer}, {"lifetime.end", 0, .build = nothing},
  {"stackrestore", 0, .build = nothing}, {"invariant.end", 0, .build = nothing},
  {"assume", 0, .build = nothing}, {"prefetch", 0, .build = nothing}, {"dbg", 0, .build = nothing},
  {"experimental.noalias", 0, .build = nothing},

  {"reagent_refuse", 0, .build = refuse}, {"reagent_shared_bytes", 2, .build = shared_bytes},
  {"reagent_is_known", 1, .build = is_known},
};
/* clang-format on */

/* An intrinsic has its types after a dot, and libm's routine for floats has an f. */
static const builtin *find_row(const char *symbol) {
  const bool is_intrinsic = strncmp(symbol, "llvm.", 5) == 0;
  if (is_intrinsic) symbol += 5;
  for (const builtin *row = builtins; row < builtins + BASE_COUNT(builtins); row++) {
    const size_t length = strlen(row->name);
    if (strncmp(symbol, row->name, length) != 0) continue;
    const char *rest = symbol + length;
    if (!*rest || (is_intrinsic ? *rest == '.' : strcmp(rest, "f") == 0)) return row;
  }
  return NULL;
}

static int spread(invocation *c, int count, import_value value, llvm_ref type) {
  import_translator *t = c->t;
  if (import_member_count(type) < 0) {
    if (count < BASE_COUNT(c->args))
      c->args[count++] = import_as_scalar(t, value, import_dtype(t, type));
    return count;
  }
  for (int64_t k = 0; k < import_member_count(type); k++) {
    int64_t at = 0;
    llvm_ref member = import_member(t, type, k, &at);
    const import_span span = {0, at, at + import_bytes(t, member)};
    count = spread(c, count, import_parts_in(t, value, span, true), member);
  }
  return count;
}

bool import_builtin(import_translator *t, const char *symbol, llvm_ref call, import_value *result) {
  invocation c = {.t = t, find_row(symbol), call};
  if (!c.row) return false;
  int count = 0;
  for (unsigned i = 0; c.row->count && i < import_llvm.GetNumArgOperands(call); i++) {
    llvm_ref operand = import_llvm.GetOperand(call, i);
    count = spread(&c, count, import_value_of(t, operand), import_llvm.TypeOf(operand));
  }
  if (count < c.row->count) return false;
  *result = c.row->build(&c);
  return true;
}
