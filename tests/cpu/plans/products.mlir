// Products that are generated code in tiles.

// ----- narrow weights are never widened in memory, and each conversion serves several rows
// ISA: avx2
// TOLERANCE: 1e-4
func.func @main(%x: tensor<8x256xf32>, %q: tensor<96x8x32xi8>, %s: tensor<96x8xf32>)
    -> tensor<8x96xf32> {
  %w = stablehlo.convert %q : (tensor<96x8x32xi8>) -> tensor<96x8x32xf32>
  %b = stablehlo.broadcast_in_dim %s, dims = [0, 1] : (tensor<96x8xf32>) -> tensor<96x8x32xf32>
  %m = stablehlo.multiply %w, %b : tensor<96x8x32xf32>
  %r = stablehlo.reshape %m : (tensor<96x8x32xf32>) -> tensor<96x256xf32>
  %y = stablehlo.dot_general %x, %r, contracting_dims = [1] x [1]
    : (tensor<8x256xf32>, tensor<96x256xf32>) -> tensor<8x96xf32>
  return %y : tensor<8x96xf32>
}
// AFTER: workspace
// CHECK: tiles of 4 x 3, 8 lanes summed
// CHECK: kernels: 1
// CHECK: workspace: 0 bytes

// ----- with many rows, a few columns at a time are widened into the scratch
// ISA: avx2
// TOLERANCE: 1e-4
func.func @main(%x: tensor<48x256xf32>, %w: tensor<256x512xbf16>) -> tensor<48x512xf32> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<48x256xf32>, tensor<256x512xbf16>) -> tensor<48x512xf32>
  return %y : tensor<48x512xf32>
}
// AFTER: workspace
// CHECK: staged
// CHECK: kernels: 1
// CHECK: workspace: {{<=65536}} bytes

// ----- with few columns, the vectors lie along the sum
// ISA: avx2
// TOLERANCE: 1e-4
func.func @main(%a: tensor<100x128xf32>, %b: tensor<128x3xf32>) -> tensor<100x3xf32> {
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
    : (tensor<100x128xf32>, tensor<128x3xf32>) -> tensor<100x3xf32>
  return %y : tensor<100x3xf32>
}
// AFTER: workspace
// CHECK: transpose
// CHECK: tiles of 3 x 4, 8 lanes summed

// ----- a depthwise convolution shares its bands with the padding before it and the scaling after
// ISA: avx2
// TOLERANCE: 1e-5
!image = tensor<1x48x14x14xf32>
func.func @main(%x: !image, %w: tensor<48x1x3x3xf32>, %v: tensor<48xf32>) -> !image {
  %c = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
    window = {pad = [[1, 1], [1, 1]]} {feature_group_count = 48 : i64, batch_group_count = 1 : i64}
    : (!image, tensor<48x1x3x3xf32>) -> !image
  %b = stablehlo.broadcast_in_dim %v, dims = [1] : (tensor<48xf32>) -> !image
  %y = stablehlo.multiply %c, %b : !image
  return %y : !image
}
// AFTER: workspace
// CHECK: kernel of 48 rows
// CHECK: @band = pad
// CHECK: @band = convolution
// CHECK: kernels: 1

// ----- a right operand that is much the larger goes to the left, where it is not copied
// TOLERANCE: 1e-4
func.func @main(%x: tensor<3x2x7x257xf32>, %w: tensor<2x17x5x257xf32>) -> tensor<2x3x7x17x5xf32> {
  %y = stablehlo.dot_general %x, %w, batching_dims = [1] x [0], contracting_dims = [3] x [3]
    : (tensor<3x2x7x257xf32>, tensor<2x17x5x257xf32>) -> tensor<2x3x7x17x5xf32>
  return %y : tensor<2x3x7x17x5xf32>
}
// AFTER: schedule
// CHECK: dot_general of %arg1 %arg0

// ----- a short sum along both factors' rows is quicker after one of them is transposed
// ISA: avx2
// TOLERANCE: 1e-12
!m = tensor<40x11x13xf64>
func.func @main(%a: !m, %b: !m) -> tensor<40x11x11xf64> {
  %r = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (!m, !m) -> tensor<40x11x11xf64>
  return %r : tensor<40x11x11xf64>
}
// AFTER: loops
// CHECK: = transpose of %arg1
// CHECK: tiles of
// CHECK-NOT: summed
