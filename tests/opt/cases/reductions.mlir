// Reductions.

// ----- over no axis
// REACTANT: noop_reduce_op_canon
// FIRES: trivial_reduce
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [] : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>
  return %1 : tensor<3xi32>
}

// ----- over an empty axis
// REACTANT: empty_reduce_op_canon
// FIRES: trivial_reduce
// LEAVES: nothing
func.func @main(%arg0: tensor<0x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [0] : (tensor<0x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- over a short axis
// REACTANT: reduce_to_reshape
// FIRES: trivial_reduce
// LEAVES: reshape
func.func @main(%arg0: tensor<1x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.maximum across dimensions = [0] : (tensor<1x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a sum that starts from +0 is not changed by another
// FIRES: neutral_operand
// LEAVES: reduce
func.func @main(%arg0: tensor<2x1x3xf32>) -> tensor<1x3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [0] : (tensor<2x1x3xf32>, tensor<f32>) -> tensor<1x3xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<1x3xf32>
  %3 = stablehlo.add %1, %2 : tensor<1x3xf32>
  return %3 : tensor<1x3xf32>
}

// ----- a sum that starts from -0 may be -0
// SPARES: neutral_operand
// LEAVES: reduce add
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<-0.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %3 = stablehlo.add %1, %2 : tensor<3xf32>
  return %3 : tensor<3xf32>
}

// ----- over two elements
// SPARES: trivial_reduce
// LEAVES: reduce
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- of a transpose and of a reshape
// FIRES: reduce_of_move
// LEAVES: reduce reduce
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<2x6xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.add across dimensions = [0] : (tensor<3x2xf32>, tensor<f32>) -> tensor<2xf32>
  %3 = stablehlo.reshape %arg1 : (tensor<2x6xf32>) -> tensor<2x2x3xf32>
  %4 = stablehlo.constant dense<0.0> : tensor<f32>
  %5 = stablehlo.reduce(%3 init: %4) applies stablehlo.add across dimensions = [1, 2] : (tensor<2x2x3xf32>, tensor<f32>) -> tensor<2xf32>
  return %2, %5 : tensor<2xf32>, tensor<2xf32>
}

// ----- of a reshape that makes the kept axis
// SPARES: reduce_of_move
// LEAVES: reshape reduce
func.func @main(%arg0: tensor<6xf32>) -> tensor<2xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<6xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// ----- a sum of copies
// REACTANT: broadcast_reduce
// FIRES: reduce_of_broadcast
// LEAVES: reduce multiply
func.func @main(%arg0: tensor<3xf32>) -> tensor<f32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.add across dimensions = [0, 1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// ----- a product of copies
// SPARES: reduce_of_broadcast
// LEAVES: broadcast_in_dim reduce
func.func @main(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xi32>) -> tensor<4x3xi32>
  %1 = stablehlo.constant dense<1> : tensor<i32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.multiply across dimensions = [0] : (tensor<4x3xi32>, tensor<i32>) -> tensor<3xi32>
  return %2 : tensor<3xi32>
}

// ----- two sums
// FIRES: reduce_of_reduce
// LEAVES: reduce
func.func @main(%arg0: tensor<2x3x4xf32>) -> tensor<2xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [1] : (tensor<2x3x4xf32>, tensor<f32>) -> tensor<2x4xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.reduce(%1 init: %2) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  return %3 : tensor<2xf32>
}

// ----- a maximum of sums
// SPARES: reduce_of_reduce
// LEAVES: reduce reduce
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<f32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.reduce(%1 init: %2) applies stablehlo.maximum across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  return %3 : tensor<f32>
}

// ----- a sum of zero padding
// REACTANT: reduce_pad
// FIRES: reduce_of_pad
// LEAVES: reduce pad
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1, 1], high = [0, 2], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x6xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.reduce(%1 init: %2) applies stablehlo.add across dimensions = [1] : (tensor<3x6xf32>, tensor<f32>) -> tensor<3xf32>
  return %3 : tensor<3xf32>
}

// ----- a maximum of zero padding
// SPARES: reduce_of_pad
// LEAVES: pad reduce
func.func @main(%arg0: tensor<3xf32>) -> tensor<f32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %3 = stablehlo.reduce(%1 init: %2) applies stablehlo.maximum across dimensions = [0] : (tensor<6xf32>, tensor<f32>) -> tensor<f32>
  return %3 : tensor<f32>
}

// ----- along a concatenation
// REACTANT: reduce_concat
// FIRES: reduce_of_concatenate
// LEAVES: reduce reduce add
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<4x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<6x3xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.add across dimensions = [0] : (tensor<6x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %2 : tensor<3xf32>
}

// ----- ties of a maximum share its derivative equally
// SPARES: reduce_of_concatenate
// LEAVES: concatenate reduce
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<4xf32>) -> tensor<f32> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2xf32>, tensor<4xf32>) -> tensor<6xf32>
  %1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.maximum across dimensions = [0] : (tensor<6xf32>, tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// ----- across a concatenation
// SPARES: reduce_of_concatenate
// LEAVES: concatenate reduce
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<4x3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<6x3xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.add across dimensions = [1] : (tensor<6x3xf32>, tensor<f32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- a product of matrices
// FIRES: sum_of_products_to_dot
// LEAVES: dot_general
func.func @main(%arg0: tensor<8x9xf32>, %arg1: tensor<9x10xf32>) -> tensor<8x10xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<8x9xf32>) -> tensor<8x9x10xf32>
  %1 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2] : (tensor<9x10xf32>) -> tensor<8x9x10xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<8x9x10xf32>
  %3 = stablehlo.constant dense<0.0> : tensor<f32>
  %4 = stablehlo.reduce(%2 init: %3) applies stablehlo.add across dimensions = [1] : (tensor<8x9x10xf32>, tensor<f32>) -> tensor<8x10xf32>
  return %4 : tensor<8x10xf32>
}

// ----- a matrix and a vector
// SPARES: sum_of_products_to_dot
// LEAVES: broadcast_in_dim multiply reduce
func.func @main(%arg0: tensor<16x16xf32>, %arg1: tensor<16xf32>) -> tensor<16xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<16xf32>) -> tensor<16x16xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<16x16xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.reduce(%1 init: %2) applies stablehlo.add across dimensions = [1] : (tensor<16x16xf32>, tensor<f32>) -> tensor<16xf32>
  return %3 : tensor<16xf32>
}
