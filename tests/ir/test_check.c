/* The messages for ops that break the specification's constraints. */
#include "support/program.h"
#include "support/shell.h"

#define ARGUMENTS                                                                                  \
  "%f: tensor<f32>, %i: tensor<i32>, %l: tensor<i64>, %p: tensor<i1>, %v: tensor<3xf32>, "         \
  "%m: tensor<2x3xf32>, %n: tensor<2x1xi32>, %c: tensor<4xcomplex<f32>>, %x: tensor<1x4x2xf32>, "  \
  "%t: !stablehlo.token"
#define F "tensor<f32>"
#define V "tensor<3xf32>"
#define M "tensor<2x3xf32>"
#define N "tensor<2x1xi32>"
#define X "tensor<1x4x2xf32>"
#define C "tensor<4xcomplex<f32>>"
#define REGION(args, result) "{^bb0(" args "): stablehlo.return " result "}"
#define FIRST REGION("%a: " F ", %b: " F, "%a : " F)
#define GATHER(numbers, sizes)                                                                     \
  "\"stablehlo.gather\"(%m, %n) {dimension_numbers = #stablehlo.gather<" numbers                   \
  ">, slice_sizes = array<i64: " sizes ">} : (" M ", " N ") -> " M
#define ROWS "offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0]"
#define WINDOW(attrs)                                                                              \
  "\"stablehlo.reduce_window\"(%v, %f) (" FIRST ") {" attrs "} : (" V ", " F ") -> " V
#define CONVOLUTION(window, groups)                                                                \
  "stablehlo.convolution(%x, %x) dim_numbers = [b, 0, f]x[o, 0, i]->[b, 0, f], window = {" window  \
  "} {batch_group_count = 1 : i64, feature_group_count = " groups " : i64} : (" X ", " X ") -> " X

static const struct {
  const char *op, *message;
} faults[] = {
    {"\"stablehlo.add\"(%v, %m) : (" V ", " M ") -> " V,
     "test.mlir:2:1: error: stablehlo.add(f32[3], f32[2,3]): the operands differ in shape"},
    {"\"stablehlo.add\"(%f, %i) : (" F ", tensor<i32>) -> " F, "differ in element type"},
    {"\"stablehlo.add\"(%f) : (" F ") -> " F, "takes 2 operands, not 1"},
    {"\"stablehlo.add\"(%f, %f) : (" F ", " F ") -> " V,
     "result 0 is f32[], but is declared as f32[3]"},
    {"\"stablehlo.add\"(%f, %f) (" FIRST ") : (" F ", " F ") -> " F, "takes 0 regions, not 1"},
    {"stablehlo.and %f, %f : " F, "does not take f32 elements"},
    {"stablehlo.not %t : !stablehlo.token", "not on tokens"},
    {"stablehlo.remainder %c, %c : " C, "not defined for complex"},
    {"stablehlo.select %f, %v, %v : (" F ", " V ", " V ") -> " V, "the predicate must be bool[3]"},
    {"stablehlo.clamp %v, %m, %f : (" V ", " M ", " F ") -> " M,
     "the lower bound must be f32[2,3]"},
    {"stablehlo.bitcast_convert %v : (" V ") -> tensor<f64>", "the last axis must have 2 elements"},
    {"stablehlo.iota dim = 1 : " V, "axis 1 is out of range for rank 1"},
    {"stablehlo.broadcast_in_dim %v, dims = [0] : (" V ") -> " M,
     "cannot be broadcast to f32[2,3]"},
    {"stablehlo.reshape %v : (" V ") -> " M, "the numbers of elements differ"},
    {"stablehlo.transpose %m, dims = [1, 1] : (" M ") -> " M, "axis 1 is repeated"},
    {"stablehlo.reverse %m, dims = [-1] : " M, "axis -1 is out of range"},
    {"stablehlo.slice %v [1:4] : (" V ") -> " V, "the range 1:4 does not lie in axis 0"},
    {"stablehlo.slice %v [0:3:0] : (" V ") -> " V, "strides [0] must be at least 1"},
    {"stablehlo.pad %v, %f, low = [-4], high = [0], interior = [0] : (" V ", " F ") -> " V,
     "removes more than all of axis 0"},
    {"stablehlo.pad %v, %f, low = [9223372036854775807], high = [9223372036854775807], "
     "interior = [1] : (" V ", " F ") -> " V,
     "past the limit"},
    {"stablehlo.concatenate %v, %m, dim = 0 : (" V ", " M ") -> " V,
     "f32[3] and f32[2,3] may differ"},
    {"stablehlo.dynamic_slice %m, %i, sizes = [2, 3] : (" M ", tensor<i32>) -> " M,
     "needs 2 start indices, not 1"},
    {"stablehlo.dynamic_slice %m, %i, %l, sizes = [2, 3] : (" M ", tensor<i32>, tensor<i64>) -> " M,
     "integer scalars of one type"},
    {"stablehlo.dynamic_update_slice %v, %m, %i : (" V ", " M ", tensor<i32>) -> " V,
     "a slice f32[2,3] does not fit in f32[3]"},
    {GATHER(ROWS ", index_vector_dim = 3", "1, 3"), "index_vector_dim: axis 3 is out of range"},
    {GATHER(ROWS ", index_vector_dim = 0", "1, 3"), "start_index_map [0] must have 2 entries"},
    {GATHER(ROWS ", index_vector_dim = 1", "2, 3"), "must be 1 at axis 0"},
    {GATHER(ROWS ", index_vector_dim = 1", "0, 3"), "are empty, but the result is not"},
    {GATHER(ROWS ", index_vector_dim = 1", "1, 4"), "do not fit in the operand"},
    {"\"stablehlo.scatter\"(%m, %n, %v) (" FIRST
     ") {scatter_dimension_numbers = #stablehlo.scatter<"
     "update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], "
     "index_vector_dim = 1>} : (" M ", " N ", " V ") -> " M,
     "the updates must have shape [2,3]"},
    {"\"stablehlo.reduce\"(%v, %v) (" FIRST ") {dimensions = array<i64: 0>} : (" V ", " V ") -> " F,
     "the initial value must be f32[], not f32[3]"},
    {"\"stablehlo.reduce\"(%v, %f) (" REGION(
         "%a: " F, "%a : " F) ") {dimensions = array<i64: 0>} : (" V ", " F ") -> " F,
     "the region must take 2 arguments"},
    {WINDOW("window_dimensions = array<i64: 1, 1>"), "must have 1 entries"},
    {WINDOW("window_dimensions = array<i64: 2>"), "result 0 is f32[2]"},
    {"\"stablehlo.sort\"(%v) (" FIRST ") {dimension = 0 : i64} : (" V ") -> " V,
     "the comparator's result must be bool[]"},
    {"stablehlo.dot_general %m, %m, contracting_dims = [1] x [0] : (" M ", " M ") -> " M,
     "stablehlo.dot_general(f32[2,3], f32[2,3]): the contracting sizes [3] and [2] differ"},
    {CONVOLUTION("stride = [0]", "1"), "window_strides [0] must be at least 1"},
    {CONVOLUTION("", "0"), "must be positive"},
    {CONVOLUTION("", "2"), "does not divide into 2 groups"},
    {"stablehlo.fft %c, type = FFT, length = [5] : (" C ") -> " C, "does not match the last axes"},
    {"stablehlo.fft %c, type = RFFT, length = [4] : (" C ") -> " C, "RFFT takes f32 or f64"},
    {"stablehlo.cholesky %m : " M, "f32[2,3] is not a square matrix"},
    {"\"stablehlo.while\"(%f) (" REGION("%a: " F, "%p : tensor<i1>") ", " REGION(
         "%a: " F, "%v : " V) ") : (" F ") -> " F,
     "number 0 of the body's results is f32[3], not f32[]"},
    {"\"stablehlo.case\"(%l) ({stablehlo.return %f : " F "}) : (tensor<i64>) -> " F,
     "the index must be i32[]"},
    {"\"stablehlo.case\"(%i) : (tensor<i32>) -> " F, "takes 1 regions, not 0"},
    {"\"stablehlo.if\"(%p) ({stablehlo.return %f : " F
     "}, {stablehlo.return}) : (tensor<i1>) -> " F,
     "a later branch's results are 0 values, not 1"},
    {"stablehlo.dynamic_reshape %m, %n : (" M ", " N ") -> " M, "must be integers of shape [2]"},
};

static void each_fault_has_a_cause_and_a_remedy(void **state) {
  (void)state;
  for (int i = 0; i < BASE_COUNT(faults); i++) {
    const char *text =
        test_format("func.func @main(%s) {\n%%r = %s\nreturn }", ARGUMENTS, faults[i].op);
    const char *refusal = test_refusal(text, TEST_REFERENCE);
    test_assert_holds(refusal, faults[i].message);
    test_assert_holds(refusal, "\n  hint: ");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_fault_has_a_cause_and_a_remedy)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
