/* How the macros are made. A name that ends in an underscore is not part of the interface.
 *
 * Each macro has the name of the plain function that it wraps. It evaluates its arguments once,
 * from left to right, turns arrays, C scalars and tags into rg_arg, notes the caller's line, and
 * calls the function. Parentheses reach the function itself: (rg_add)(x, y).
 *
 *   #define rg_add(...) RG_CALL_(rg_add, (RG_A_, RG_A_), __VA_ARGS__)
 *   #define rg_zeros(...) RG_CALL_TAGS_(rg_zeros, (RG_P_, RG_P_), __VA_ARGS__)
 *
 * RG_A_ marks a parameter of type rg_arg, and RG_P_ any other. With RG_CALL_TAGS_, the arguments
 * after those become the function's last two parameters: a count, and a pointer to that many. */
#ifndef REAGENT_MACROS_H
#define REAGENT_MACROS_H

#include "types.h"

/* Sets the line that errors on this thread name, until the next macro does. `file` must stay. */
RG_API void rg_set_location(const char *file, int line);
#define RG_HERE_() rg_set_location(__FILE__, __LINE__)

/* Lists of macro arguments. RG_EACH_ applies m(name, argument), and names them id, idx, idxx, … */

#define RG_PASTE_(a, b) a##b
#define RG_JOIN_(a, b) RG_PASTE_(a, b)
#define RG_UNIQUE_() RG_JOIN_(rg_local_, __COUNTER__)
#define RG_OPEN_(...) __VA_ARGS__
#define RG_COMMA_() ,
#define RG_SPACE_()
#define RG_COUNT_(...)                                                                             \
  RG_PICK_(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, \
           4, 3, 2, 1, 0)
#define RG_PICK_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18,  \
                 a19, a20, a21, a22, a23, a24, n, ...)                                             \
  n
#define RG_BY_COUNT_(prefix, ...) RG_JOIN_(RG_JOIN_(prefix, RG_COUNT_(__VA_ARGS__)), _)
#define RG_EACH_(m, sep, id, ...) RG_BY_COUNT_(RG_EACH_, __VA_ARGS__)(m, sep, id, __VA_ARGS__)
#define RG_EACH_1_(m, sep, id, a) m(id, a)
#define RG_EACH_2_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_1_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_3_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_2_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_4_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_3_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_5_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_4_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_6_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_5_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_7_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_6_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_8_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_7_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_9_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_8_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_10_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_9_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_11_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_10_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_12_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_11_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_13_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_12_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_14_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_13_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_15_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_14_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_16_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_15_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_17_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_16_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_18_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_17_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_19_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_18_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_20_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_19_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_21_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_20_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_22_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_21_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_23_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_22_(m, sep, id##x, __VA_ARGS__)
#define RG_EACH_24_(m, sep, id, a, ...) m(id, a) sep() RG_EACH_23_(m, sep, id##x, __VA_ARGS__)
#define RG_TAIL_0_(id, ...) RG_EACH_(RG_LOWER_, RG_COMMA_, id, __VA_ARGS__)
#define RG_TAIL_1_(id, a, ...) RG_TAIL_0_(id##x, __VA_ARGS__)
#define RG_TAIL_2_(id, a, ...) RG_TAIL_1_(id##x, __VA_ARGS__)
#define RG_TAIL_3_(id, a, ...) RG_TAIL_2_(id##x, __VA_ARGS__)
#define RG_TAIL_4_(id, a, ...) RG_TAIL_3_(id##x, __VA_ARGS__)
#define RG_TAIL_5_(id, a, ...) RG_TAIL_4_(id##x, __VA_ARGS__)
#define RG_TAIL_6_(id, a, ...) RG_TAIL_5_(id##x, __VA_ARGS__)
#define RG_TAIL_7_(id, a, ...) RG_TAIL_6_(id##x, __VA_ARGS__)
#define RG_TAIL_8_(id, a, ...) RG_TAIL_7_(id##x, __VA_ARGS__)

/* From values to rg_arg */

typedef struct {
  const char *tag;
  rg_shape dims;
} rg_dims_tag_;

__extension__ typedef __complex__ float rg_c64_;
__extension__ typedef __complex__ double rg_c128_;

static inline rg_arg rg_arg_new_(const char *tag, rg_kind kind, int64_t a, int64_t b, int64_t c) {
  rg_arg arg;
  arg.tag = tag;
  arg.kind = kind;
  arg.value.integers[0] = a;
  arg.value.integers[1] = b;
  arg.value.integers[2] = c;
  return arg;
}

static inline rg_arg rg_arg_bits_(rg_kind kind, uint64_t bits) {
  rg_arg arg = rg_arg_new_(NULL, kind, 0, 0, 0);
  arg.value.id = bits;
  return arg;
}

static inline rg_arg rg_arg_unsigned_(uint64_t n) {
  return rg_arg_bits_(n > INT64_MAX ? RG_KIND_UINT : RG_KIND_INT, n);
}

static inline rg_arg rg_arg_reals_(rg_kind kind, double real, double imag) {
  rg_arg arg = rg_arg_new_(NULL, kind, 0, 0, 0);
  arg.value.reals[0] = real;
  arg.value.reals[1] = imag;
  return arg;
}

static inline rg_arg rg_arg_pointer_(const char *tag, rg_kind kind, const void *pointer) {
  rg_arg arg = rg_arg_new_(tag, kind, 0, 0, 0);
  arg.value.pointer = pointer;
  return arg;
}

static inline rg_arg rg_arg_tagged_(const char *tag, rg_arg arg, int64_t extra) {
  arg.tag = tag;
  arg.value.integers[2] = extra;
  return arg;
}

/* clang-format off */
#define RG_ARG_TYPES_(X) \
  X(arg,      rg_arg,             *x) \
  X(array,    rg_array,           rg_arg_bits_(RG_KIND_HANDLE, x->id)) \
  X(list,     rg_list,            rg_arg_bits_(RG_KIND_HANDLE, x->id)) \
  X(fn,       rg_fn,              rg_arg_bits_(RG_KIND_HANDLE, x->id)) \
  X(shape,    rg_shape,           rg_arg_pointer_(NULL, RG_KIND_DIMS, x)) \
  X(dims_tag, rg_dims_tag_,       rg_arg_pointer_(x->tag, RG_KIND_DIMS, &x->dims)) \
  X(text,     char *,             rg_arg_pointer_(NULL, RG_KIND_STRING, *x)) \
  X(string,   const char *,       rg_arg_pointer_(NULL, RG_KIND_STRING, *x)) \
  X(boolean,  bool,               rg_arg_new_(NULL, RG_KIND_BOOL, *x, 0, 0)) \
  X(char,     char,               rg_arg_new_(NULL, RG_KIND_INT, *x, 0, 0)) \
  X(schar,    signed char,        rg_arg_new_(NULL, RG_KIND_INT, *x, 0, 0)) \
  X(short,    short,              rg_arg_new_(NULL, RG_KIND_INT, *x, 0, 0)) \
  X(int,      int,                rg_arg_new_(NULL, RG_KIND_INT, *x, 0, 0)) \
  X(long,     long,               rg_arg_new_(NULL, RG_KIND_INT, *x, 0, 0)) \
  X(llong,    long long,          rg_arg_new_(NULL, RG_KIND_INT, *x, 0, 0)) \
  X(uchar,    unsigned char,      rg_arg_unsigned_(*x)) \
  X(ushort,   unsigned short,     rg_arg_unsigned_(*x)) \
  X(uint,     unsigned,           rg_arg_unsigned_(*x)) \
  X(ulong,    unsigned long,      rg_arg_unsigned_(*x)) \
  X(ullong,   unsigned long long, rg_arg_unsigned_(*x)) \
  X(float,    float,              rg_arg_reals_(RG_KIND_FLOAT, (double)*x, 0)) \
  X(double,   double,             rg_arg_reals_(RG_KIND_FLOAT, *x, 0)) \
  X(ldouble,  long double,        rg_arg_reals_(RG_KIND_FLOAT, (double)*x, 0)) \
  X(c64,      rg_c64_,            rg_arg_reals_(RG_KIND_COMPLEX, (double)__real__ *x, (double)__imag__ *x)) \
  X(c128,     rg_c128_,           rg_arg_reals_(RG_KIND_COMPLEX, __real__ *x, __imag__ *x))
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are types and names */
#ifdef __cplusplus
/* What a macro keeps of an argument. rg::array overloads it, since its copy is another array. */
template <class T> static inline T rg_bound_(T argument) { return argument; }
#define RG_BIND_(id, argument) auto id = rg_bound_((argument));
#define RG_AS_CONVERTER_(name, type, ...)                                                          \
  static inline rg_arg rg_arg_of_(type const &value) {                                             \
    type const *x = &value;                                                                        \
    return __VA_ARGS__;                                                                            \
  }
#define RG_A_(variable) rg_arg_of_(variable)
#else
#define RG_BIND_(id, argument) __auto_type id = (argument);
#define RG_AS_CONVERTER_(name, type, ...)                                                          \
  static inline rg_arg rg_arg_of_##name##_(type const *x) { return __VA_ARGS__; }
#define RG_AS_CHOICE_(name, type, ...) , type : rg_arg_of_##name##_
#define RG_A_(variable) _Generic((variable)RG_ARG_TYPES_(RG_AS_CHOICE_))((const void *)&(variable))
#endif
RG_ARG_TYPES_(RG_AS_CONVERTER_)

/* Calls */

#define RG_P_(variable) variable
#define RG_PASS_(id, how) how(id)
#define RG_LOWER_(id, argument) RG_A_(id)
#define RG_PARAMETERS_(id, kinds) RG_EACH_(RG_PASS_, RG_COMMA_, id, RG_OPEN_ kinds)

#define RG_CALL_(function, kinds, ...) RG_CALL_AS_(RG_UNIQUE_(), function, kinds, __VA_ARGS__)
#define RG_CALL_AS_(id, function, kinds, ...)                                                      \
  __extension__({                                                                                  \
    RG_EACH_(RG_BIND_, RG_SPACE_, id, __VA_ARGS__)                                                 \
    RG_CHECK_(RG_COUNT_(__VA_ARGS__) == RG_COUNT_ kinds, #function ": wrong number of arguments"); \
    RG_HERE_();                                                                                    \
    (function)(RG_PARAMETERS_(id, kinds));                                                         \
  })

/* A last argument of 0 keeps the tail from being empty, and is not counted. */
#define RG_CALL_TAGS_(function, kinds, ...)                                                        \
  RG_CALL_TAGS_AS_(RG_UNIQUE_(), function, kinds, __VA_ARGS__, 0)
#define RG_CALL_TAGS_AS_(id, function, kinds, ...)                                                 \
  RG_WITH_TAIL_(id, RG_COUNT_ kinds, (function)(RG_PARAMETERS_(id, kinds), RG_TAIL_OF_(id)),       \
                __VA_ARGS__)

/* The same where all the arguments are the tail. */
#define RG_CALL_ALL_(function, ...) RG_CALL_ALL_AS_(RG_UNIQUE_(), function, __VA_ARGS__, 0)
#define RG_CALL_ALL_AS_(id, function, ...)                                                         \
  RG_WITH_TAIL_(id, 0, (function)(RG_TAIL_OF_(id)), __VA_ARGS__)

/* Evaluates `call`, where RG_TAIL_OF_(id) stands for the arguments after the first `fixed`. */
#define RG_WITH_TAIL_(id, fixed, call, ...)                                                        \
  __extension__({                                                                                  \
    RG_EACH_(RG_BIND_, RG_SPACE_, id, __VA_ARGS__)                                                 \
    const rg_arg RG_JOIN_(id, tail)[] = {RG_JOIN_(RG_JOIN_(RG_TAIL_, fixed), _)(id, __VA_ARGS__)}; \
    RG_HERE_();                                                                                    \
    call;                                                                                          \
  })
#define RG_TAIL_OF_(id) (int)(sizeof RG_JOIN_(id, tail) / sizeof(rg_arg)) - 1, RG_JOIN_(id, tail)

/* The preprocessor would cut a compound literal at its commas, so here an initialiser parts the
 * arguments. A nameless flag follows them, and too few or too many put it where it does not fit. */
#define RG_FROM_AS_(id, ...)                                                                       \
  __extension__({                                                                                  \
    struct {                                                                                       \
      const void *data;                                                                            \
      rg_dtype dtype;                                                                              \
      rg_shape shape;                                                                              \
      RG_TAG_TYPE_(RG_IF_FOUR_(__VA_ARGS__, RG_FOUR_, 0, 0, 0)) tag;                               \
      rg_arg end;                                                                                  \
      char beyond;                                                                                 \
    } id = {.data = __VA_ARGS__, RG_FLAG_(NULL)};                                                  \
    const rg_arg RG_JOIN_(id, tail) = RG_A_(id.tag);                                               \
    RG_HERE_();                                                                                    \
    (rg_from)(id.data, id.dtype, id.shape, RG_JOIN_(id, tail).tag != NULL, &RG_JOIN_(id, tail));   \
  })
#define RG_TAG_TYPE_(tag)                                                                          \
  __typeof__(*_Generic(tag, rg_dims_tag_ : (rg_dims_tag_ *)0, default : (rg_arg *)0))
/* The fourth argument if RG_FOUR_ is the fifth, and else 0. */
#define RG_IF_FOUR_(a, b, c, d, e, ...) RG_SECOND_(e(d), 0, 0)
#define RG_FOUR_(fourth) 0, fourth
#define RG_SECOND_(...) RG_SECOND_OF_(__VA_ARGS__)
#define RG_SECOND_OF_(a, b, ...) b

/* Calls that keep a pointer, or a function that has one. In C a compound literal ends with the
 * innermost block, so these open none. The initialiser of a struct evaluates the arguments in
 * order, and an inline function then sets the place. RG_KEEPER_ declares both: its arguments are
 * the result, a name, the struct's members, and the call in terms of the struct `c`. */
#ifndef __cplusplus
#define RG_KEEPER_(result, name, members, call)                                                    \
  struct name {                                                                                    \
    members;                                                                                       \
    const char *file;                                                                              \
    int line;                                                                                      \
  };                                                                                               \
  static inline result name(struct name c) {                                                       \
    rg_set_location(c.file, c.line);                                                               \
    return call;                                                                                   \
  }
#define RG_KEEP_(name, ...) name((struct name){__VA_ARGS__, __FILE__, __LINE__})
/* An initialiser would take a number for the first member of a struct. These refuse it. */
static inline rg_array rg_array_only_(rg_array x) { return x; }
static inline rg_fn rg_fn_only_(rg_fn f) { return f; }
static inline rg_shape rg_shape_only_(rg_shape shape) { return shape; }
#define RG_TAGS_MEMBERS_                                                                           \
  int count;                                                                                       \
  const rg_arg *tags
#define RG_TAGS_(...)                                                                              \
  RG_COUNT_(__VA_ARGS__) - 1, (const rg_arg[]) {                                                   \
    RG_EACH_(RG_LOWER_VALUE_, RG_COMMA_, _, __VA_ARGS__)                                           \
  }
/* An array of one gives the value an address. The argument's text is repeated, so this would be
 * too slow to compile for arithmetic, which nests deeply. */
#define RG_LOWER_VALUE_(id, argument)                                                              \
  _Generic((argument)RG_ARG_TYPES_(RG_AS_CHOICE_))(                                                \
      (const void *)(__typeof__((void)0, argument)[]){argument})
#endif

/* A call that makes a function of one function, or of a function and its rule. */
#ifdef __cplusplus
#define RG_TRANSFORM_(function, ...) RG_CALL_TAGS_(function, (RG_P_), __VA_ARGS__)
#define RG_WITH_RULE_(function, ...) RG_CALL_TAGS_(function, (RG_P_, RG_P_), __VA_ARGS__)
#else
typedef rg_fn rg_transform_type_(rg_fn, int, const rg_arg *);
typedef rg_fn rg_with_rule_type_(rg_fn, rg_fn, int, const rg_arg *);
/* clang-format off */
RG_KEEPER_(rg_fn, rg_transform_, rg_transform_type_ *function; rg_fn f; RG_TAGS_MEMBERS_,
           c.function(c.f, c.count, c.tags))
RG_KEEPER_(rg_fn, rg_with_rule_, rg_with_rule_type_ *function; rg_fn f; rg_fn rule; RG_TAGS_MEMBERS_,
           c.function(c.f, c.rule, c.count, c.tags))
/* clang-format on */
#define RG_TRANSFORM_(function, ...) RG_TRANSFORM_OF_(function, __VA_ARGS__, 0)
#define RG_TRANSFORM_OF_(function, f, ...)                                                         \
  RG_KEEP_(rg_transform_, function, rg_fn_only_(f), RG_TAGS_(__VA_ARGS__))
#define RG_WITH_RULE_(function, ...) RG_WITH_RULE_OF_(function, __VA_ARGS__, 0)
#define RG_WITH_RULE_OF_(function, f, rule, ...)                                                   \
  RG_KEEP_(rg_with_rule_, function, rg_fn_only_(f), rg_fn_only_(rule), RG_TAGS_(__VA_ARGS__))
#endif

#ifdef __cplusplus
#define RG_CHECK_(condition, message) static_assert(condition, message)
#else
#define RG_CHECK_(condition, message) _Static_assert(condition, message)
#endif

/* Tags: with no value, with an array, scalar or string, and with a list of integers. */

#define RG_FLAG_(tag) rg_arg_new_(tag, RG_KIND_NONE, 0, 0, 0)
#ifdef __cplusplus
#define RG_TAG_(tag, value) RG_TAG_AS_(RG_UNIQUE_(), tag, value, 0)
#else /* With no block, since the value may be a function that keeps a compound literal. */
#define RG_TAG_(tag, value) rg_arg_tagged_(tag, RG_LOWER_VALUE_(_, value), 0)
#endif
#define RG_TAG_AS_(id, tag, value, extra)                                                          \
  __extension__({                                                                                  \
    RG_BIND_(id, value)                                                                            \
    rg_arg_tagged_(tag, RG_A_(id), extra);                                                         \
  })
#define RG_DIMS_TAG_(tag, ...) rg_dims_tag_new_(tag, RG_DIMS_(__VA_ARGS__))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline rg_dims_tag_ rg_dims_tag_new_(const char *tag, rg_shape dims) {
  rg_dims_tag_ result = {tag, dims};
  return result;
}

/* Too many sizes give a rank that every function refuses. */
static inline rg_shape rg_shape_new_(size_t rank, const int64_t *dims) {
  rg_shape shape = {(int)rank, {0}};
  for (size_t i = 0; i < rank && i < RG_MAX_RANK; i++) shape.dims[i] = dims[i];
  return shape;
}

#ifdef __cplusplus
struct rg_size_ {
  template <class T> rg_size_(T size) : value(static_cast<int64_t>(size)) {}
  int64_t value;
};
template <size_t N> static inline rg_shape rg_shape_of_sizes_(const rg_size_ (&sizes)[N]) {
  int64_t dims[N];
  for (size_t i = 0; i < N; i++) dims[i] = sizes[i].value;
  return rg_shape_new_(N - 1, dims + 1);
}
#define RG_DIMS_(...) (rg_shape_of_sizes_({0, __VA_ARGS__}))
#else
#define RG_DIMS_(...) RG_DIMS_AS_(RG_UNIQUE_(), __VA_ARGS__)
#define RG_DIMS_AS_(id, ...)                                                                       \
  __extension__({                                                                                  \
    const int64_t id[] = {0, __VA_ARGS__};                                                         \
    rg_shape_new_(sizeof(id) / sizeof *(id)-1, (id) + 1);                                          \
  })
#endif

#endif
