/* Functions: making them, compiling them and calling them. */
#ifndef REAGENT_FUNCTION_H
#define REAGENT_FUNCTION_H

#include "core.h"

/* Making functions */

/* A C function of any type. A signature says which type it has. */
typedef void rg_code(void);

/* A signature is the sum of what the function returns and of how many arrays it takes, from 0 to 8,
 * or RG_TAKES_LIST. The macros work it out. */
enum { RG_TAKES_LIST = 9, RG_RETURNS_NOTHING = 16, RG_RETURNS_ARRAY = 32, RG_RETURNS_LIST = 48 };

/* The function's C code runs once for each signature, and the program keeps the C values that it
 * read then, whatever becomes of them. It is for code that reads what is later reused or used up,
 * or that uses sockets or threads. It covers the whole of any trace that the function is part of.
 */
#define RG_TRACE_ONCE RG_FLAG_("RG_TRACE_ONCE")

/* Wraps a C function that takes 0 to 8 arrays or one list, and returns an array, a list or nothing.
 * The function runs in a scope of its own. Tags: RG_TRACE_ONCE.
 *
 *   rg_fn f = rg_func(distance);
 */
RG_API rg_fn rg_func(rg_code *code, int signature, int count, const rg_arg *tags);
#define rg_func(...) RG_FUNC_AS_(RG_UNIQUE_(), __VA_ARGS__, 0)
#define RG_FUNC_AS_(id, ...)                                                                       \
  RG_WITH_TAIL_(id, 1, (rg_func)((rg_code *)(id), RG_SIGNATURE_(id), RG_TAIL_OF_(id)), __VA_ARGS__)

/* The same for a function whose first parameter is the pointer `self`. A trace reads plain C values
 * once, so a change to the `size` bytes at `self`, by the trace or after it, is an error.
 * Tags: RG_TRACE_ONCE; RG_UNCHECKED, which implies it and also waives that error.
 *
 *   rg_fn step = rg_jit(rg_method(train_step, &model));
 */
RG_API rg_fn rg_method(rg_code *code, int signature, const void *self, size_t size, int count,
                       const rg_arg *tags);
#define rg_method(...) RG_METHOD_AS_(RG_UNIQUE_(), __VA_ARGS__, 0)
#ifdef __cplusplus
#define RG_METHOD_AS_(id, ...)                                                                     \
  RG_WITH_TAIL_(id, 2,                                                                             \
                (rg_method)((rg_code *)(id), RG_METHOD_SIGNATURE_(id, RG_JOIN_(id, x)),            \
                            RG_JOIN_(id, x), sizeof *RG_JOIN_(id, x), RG_TAIL_OF_(id)),            \
                __VA_ARGS__)
#else
/* clang-format off */
RG_KEEPER_(rg_fn, rg_method_,
           rg_code *code; int signature; const void *self; size_t size; RG_TAGS_MEMBERS_,
           (rg_method)(c.code, c.signature, c.self, c.size, c.count, c.tags))
/* clang-format on */
#define RG_METHOD_AS_(id, code, self, ...)                                                         \
  RG_KEEP_(rg_method_, (rg_code *)(code), RG_SIGNATURE_OF_(id, code, self), self,                  \
           __extension__ sizeof *(self), RG_TAGS_(__VA_ARGS__))
#define RG_SIGNATURE_OF_(id, code, self)                                                           \
  __extension__({                                                                                  \
    __typeof__((void)0, code) RG_JOIN_(id, f);                                                     \
    __typeof__((void)0, self) RG_JOIN_(id, x);                                                     \
    RG_METHOD_SIGNATURE_(RG_JOIN_(id, f), RG_JOIN_(id, x));                                        \
  })
#endif

/* Takes the `self` of a function from rg_method that has ended. */
typedef void rg_release(void *self);

/* Has `release` called once, when nothing refers to this function from rg_method any more. */
RG_API rg_status rg_on_release(rg_fn method, rg_release *release);
#define rg_on_release(...) RG_CALL_(rg_on_release, (RG_P_, RG_P_), __VA_ARGS__)

/* The file name that errors in parsed text give. */
#define RG_FILE_NAME(name) RG_TAG_("RG_FILE_NAME", name)

/* The size of a program that is binary, or has no terminator. */
#define RG_BYTE_COUNT(count) RG_TAG_("RG_BYTE_COUNT", count)

/* Makes a compiled function of @main in StableHLO text. With RG_BYTE_COUNT, the program may also be
 * bytecode, or an export that JAX has serialised; derivatives use JAX's VJP if that carries one.
 * RG_WEIGHTS gives a list with names. The function captures each array in it that has an argument's
 * name, and takes only the other arguments.
 * An argument's `?` varies from its second size on, or from the first with RG_VARYING.
 * Tags: RG_FILE_NAME, RG_BYTE_COUNT, RG_FAST_MATH, RG_WEIGHTS, RG_VARYING.
 *
 *   rg_fn gpt2 = rg_parse(text, RG_WEIGHTS(rg_load("gpt2.safetensors")));
 */
RG_API rg_fn rg_parse(const char *text, int count, const rg_arg *tags);
#define rg_parse(...) RG_CALL_TAGS_(rg_parse, (RG_P_), __VA_ARGS__)

/* The same for the program in a file, in any of those forms.
 * Tags: RG_FAST_MATH, RG_WEIGHTS, RG_VARYING. */
RG_API rg_fn rg_parse_file(const char *path, int count, const rg_arg *tags);
#define rg_parse_file(...) RG_CALL_TAGS_(rg_parse_file, (RG_P_), __VA_ARGS__)

/* Compiling */

/* Allows rewrites that may change NaN, infinities and signed zeros, and lower precision. */
#define RG_FAST_MATH RG_FLAG_("RG_FAST_MATH")

/* The axes whose sizes change from call to call. Each entry of the text is the number of an
 * argument, where a list counts as its arrays and -1 is the last, and then its first axes: a name
 * for a size that varies, and _ for a fixed one. Axes of one name must have one size. The function
 * is traced once for all sizes, and the number of programs grows with the logarithm of the largest.
 *
 *   rg_fn any_size = rg_jit(rg_func(distance), RG_VARYING("0[n] 1[n]"));
 */
#define RG_VARYING(axes) RG_TAG_("RG_VARYING", axes)

/* A function that traces and compiles f at its first call with each signature: the shapes and types
 * of the arguments, the back end, and which arrays overlap one that is written. An array that f
 * touches and did not make is captured: each call reads it, and writes it if f does. Plain C values
 * and handles are part of the program, and it is an error if they change: to find that, f is traced
 * again now and then, in a copy of the process. Inside a trace it is f.
 * Tags: RG_VARYING, RG_FAST_MATH, RG_UNCHECKED, RG_ALLOW_SCALAR, RG_TRACE_ONCE. */
RG_API rg_fn rg_jit(rg_fn f, int count, const rg_arg *tags);
#define rg_jit(...) RG_TRANSFORM_(rg_jit, __VA_ARGS__)

/* Compiles a function from rg_jit for these arguments, which may be placeholders, and runs nothing.
 *
 *   rg_compile(classify, rg_placeholder(RG_F32, RG_SHAPE(32, 784)));
 */
RG_API rg_status rg_compile(rg_fn f, int count, const rg_arg *args);
#define rg_compile(...) RG_CALL_TAGS_(rg_compile, (RG_P_), __VA_ARGS__)

/* How often a function from rg_jit has been compiled, or -1 on failure. */
RG_API int rg_compile_count(rg_fn f);
#define rg_compile_count(...) RG_CALL_(rg_compile_count, (RG_P_), __VA_ARGS__)

/* Drops what was compiled for a function from rg_jit, so that its next call traces again. No other
 * thread may be calling it. */
RG_API rg_status rg_forget(rg_fn f);
#define rg_forget(...) RG_CALL_(rg_forget, (RG_P_), __VA_ARGS__)

/* Asks for the program as it was traced. */
#define RG_UNOPTIMIZED RG_FLAG_("RG_UNOPTIMIZED")

/* The optimised StableHLO of f for these arguments, or NULL on failure. The text belongs to the
 * current scope. Captures follow the arguments, and written arrays follow the results.
 * Tags: RG_UNOPTIMIZED. */
RG_API const char *rg_hlo(rg_fn f, int count, const rg_arg *args);
#define rg_hlo(...) RG_CALL_TAGS_(rg_hlo, (RG_P_), __VA_ARGS__)

/* Calling */

/* Calls f, at top level or inside a trace, and returns its results, which alias nothing. An
 * argument is an array, a list of them or a C scalar, which is a run-time value. If the call fails
 * while it runs, the arrays that it writes are invalid until they are wholly assigned again.
 *
 *   rg_list out = rg_call(f, params, expected);
 */
RG_API rg_list rg_call(rg_fn f, int count, const rg_arg *args);
#define rg_call(...) RG_CALL_TAGS_(rg_call, (RG_P_), __VA_ARGS__)

/* The same for a function that has one result. */
RG_API rg_array rg_call1(rg_fn f, int count, const rg_arg *args);
#define rg_call1(...) RG_CALL_TAGS_(rg_call1, (RG_P_), __VA_ARGS__)

/* Calls f and writes its results into `out`: an array or a list, of their exact shapes and types.
 * For a function from rg_jit or rg_parse it allocates nothing once warm. An array may be both an
 * argument and in `out`. It is then updated in place, on the host: from 64 kB on, the first such
 * call compiles code for that.
 *
 *   rg_call_into(dynamics, torque, angles, speeds);
 */
RG_API rg_status rg_call_into(rg_fn f, rg_arg out, int count, const rg_arg *args);
#define rg_call_into(...) RG_CALL_TAGS_(rg_call_into, (RG_P_, RG_A_), __VA_ARGS__)

/* From a function's type to its signature */

#ifdef __cplusplus
template <class Result> struct rg_returns_;
template <> struct rg_returns_<void> { static constexpr int code = RG_RETURNS_NOTHING; };
template <> struct rg_returns_<rg_array> { static constexpr int code = RG_RETURNS_ARRAY; };
template <> struct rg_returns_<rg_list> { static constexpr int code = RG_RETURNS_LIST; };
template <class... Args> struct rg_takes_ {
  static_assert((__is_same(Args, rg_array) && ...) && sizeof...(Args) < RG_TAKES_LIST,
                "the function must take 0 to 8 arrays, or one list");
  static constexpr int code = sizeof...(Args);
};
template <> struct rg_takes_<rg_list> { static constexpr int code = RG_TAKES_LIST; };
template <class Result, class... Args> constexpr int rg_signature_(Result (*)(Args...)) {
  return rg_returns_<Result>::code + rg_takes_<Args...>::code;
}
template <class Given, class Self, class Result, class... Args>
constexpr int rg_signature_(Result (*)(Self *, Args...), Given *) {
  static_assert(__is_same(const Self, const Given) || __is_same(const Self, const void),
                "the function's first parameter must have the type of self");
  return rg_returns_<Result>::code + rg_takes_<Args...>::code;
}
#define RG_SIGNATURE_(f) rg_signature_(f)
#define RG_METHOD_SIGNATURE_(f, self) rg_signature_(f, self)
#else
/* A chain of two-way choices, because a function without a prototype would match several of one. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are types */
#define RG_IF_TYPE_(f, Result, returns, takes, ...) \
  _Generic(f, Result (*)(__VA_ARGS__): 1, default: 0) ? (returns) + (takes) :
#define RG_IF_TAKES_(f, takes, ...) \
  RG_IF_TYPE_(f, void, RG_RETURNS_NOTHING, takes, __VA_ARGS__) \
  RG_IF_TYPE_(f, rg_array, RG_RETURNS_ARRAY, takes, __VA_ARGS__) \
  RG_IF_TYPE_(f, rg_list, RG_RETURNS_LIST, takes, __VA_ARGS__)
#define RG_TWO_ rg_array, rg_array
#define RG_IF_AFTER_(f, takes, first) \
  RG_IF_TAKES_(f, (takes) + 0, first) \
  RG_IF_TAKES_(f, (takes) + 1, first, rg_array) \
  RG_IF_TAKES_(f, (takes) + 2, first, RG_TWO_) \
  RG_IF_TAKES_(f, (takes) + 3, first, RG_TWO_, rg_array) \
  RG_IF_TAKES_(f, (takes) + 4, first, RG_TWO_, RG_TWO_) \
  RG_IF_TAKES_(f, (takes) + 5, first, RG_TWO_, RG_TWO_, rg_array) \
  RG_IF_TAKES_(f, (takes) + 6, first, RG_TWO_, RG_TWO_, RG_TWO_) \
  RG_IF_TAKES_(f, (takes) + 7, first, RG_TWO_, RG_TWO_, RG_TWO_, rg_array)
#define RG_IF_METHOD_(f, Self) \
  RG_IF_AFTER_(f, 0, Self) \
  RG_IF_TAKES_(f, 8, Self, RG_TWO_, RG_TWO_, RG_TWO_, RG_TWO_) \
  RG_IF_TAKES_(f, RG_TAKES_LIST, Self, rg_list)
#define RG_FOUND_(name, signature) __extension__({ \
  enum { name = signature }; \
  _Static_assert(name != 0, "the function must take 0 to 8 arrays or one list, after self if it " \
                            "has one, and return an array, a list or nothing"); \
  name; })
#define RG_SIGNATURE_(f) RG_FOUND_(RG_JOIN_(f, signature), \
  RG_IF_TAKES_(f, 0, void) RG_IF_AFTER_(f, 1, rg_array) RG_IF_TAKES_(f, RG_TAKES_LIST, rg_list) 0)
#define RG_METHOD_SIGNATURE_(f, self) RG_FOUND_(RG_JOIN_(f, signature), \
  RG_IF_METHOD_(f, __typeof__(self)) RG_IF_METHOD_(f, const __typeof__(*(self)) *) \
  RG_IF_METHOD_(f, void *) 0)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
#endif

#endif
