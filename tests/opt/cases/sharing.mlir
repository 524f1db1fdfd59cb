// Equal ops become one, and free ops are repeated in each block.

// ----- the same broadcast_in_dim twice
// REACTANT: cse_broadcast_in_dim
// FIRES: merge_equal_ops
// LEAVES: broadcast_in_dim
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<2x2x3xf32>, tensor<2x2x3xf32>) {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<2x2xf32>) -> tensor<2x2x3xf32>
  %1 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<2x2xf32>) -> tensor<2x2x3xf32>
  return %0, %1 : tensor<2x2x3xf32>, tensor<2x2x3xf32>
}

// ----- the same slice twice
// REACTANT: cse_slice
// FIRES: merge_equal_ops
// LEAVES: slice
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
  %0 = stablehlo.slice %arg0 [0:1, 0:2] : (tensor<2x2xf32>) -> tensor<1x2xf32>
  %1 = stablehlo.slice %arg0 [0:1, 0:2] : (tensor<2x2xf32>) -> tensor<1x2xf32>
  return %0, %1 : tensor<1x2xf32>, tensor<1x2xf32>
}

// ----- the same transpose twice
// REACTANT: cse_transpose
// FIRES: merge_equal_ops
// LEAVES: transpose
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same convert twice
// REACTANT: cse_convert
// FIRES: merge_equal_ops
// LEAVES: convert
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<2x2xf64>, tensor<2x2xf64>) {
  %0 = stablehlo.convert %arg0 : (tensor<2x2xf32>) -> tensor<2x2xf64>
  %1 = stablehlo.convert %arg0 : (tensor<2x2xf32>) -> tensor<2x2xf64>
  return %0, %1 : tensor<2x2xf64>, tensor<2x2xf64>
}

// ----- the same pad twice
// REACTANT: cse_pad
// FIRES: merge_equal_ops
// LEAVES: pad
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1, 0], high = [0, 1], interior = [0, 0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<3x3xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.pad %arg0, %2, low = [1, 0], high = [0, 1], interior = [0, 0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<3x3xf32>
  return %1, %3 : tensor<3x3xf32>, tensor<3x3xf32>
}

// ----- the same dot_general twice
// REACTANT: cse_dot_general
// FIRES: merge_equal_ops
// LEAVES: dot_general
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same reshape twice
// REACTANT: cse_reshape
// FIRES: merge_equal_ops
// LEAVES: reshape
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = stablehlo.reshape %arg0 : (tensor<2x2xf32>) -> tensor<4xf32>
  %1 = stablehlo.reshape %arg0 : (tensor<2x2xf32>) -> tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// ----- the same mul twice
// REACTANT: cse_mul
// FIRES: merge_equal_ops
// LEAVES: multiply
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.multiply %arg0, %arg1 : tensor<2x2xf32>
  %1 = stablehlo.multiply %arg0, %arg1 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same div twice
// REACTANT: cse_div
// FIRES: merge_equal_ops
// LEAVES: divide
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.divide %arg0, %arg1 : tensor<2x2xf32>
  %1 = stablehlo.divide %arg0, %arg1 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same add twice
// REACTANT: cse_add
// FIRES: merge_equal_ops
// LEAVES: add
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.add %arg0, %arg1 : tensor<2x2xf32>
  %1 = stablehlo.add %arg0, %arg1 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same subtract twice
// REACTANT: cse_subtract
// FIRES: merge_equal_ops
// LEAVES: subtract
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.subtract %arg0, %arg1 : tensor<2x2xf32>
  %1 = stablehlo.subtract %arg0, %arg1 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same min twice
// REACTANT: cse_min
// FIRES: merge_equal_ops
// LEAVES: minimum
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.minimum %arg0, %arg1 : tensor<2x2xf32>
  %1 = stablehlo.minimum %arg0, %arg1 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same max twice
// REACTANT: cse_max
// FIRES: merge_equal_ops
// LEAVES: maximum
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.maximum %arg0, %arg1 : tensor<2x2xf32>
  %1 = stablehlo.maximum %arg0, %arg1 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same neg twice
// REACTANT: cse_neg
// FIRES: merge_equal_ops
// LEAVES: negate
func.func @main(%arg0: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = stablehlo.negate %arg0 : tensor<2x2xf32>
  %1 = stablehlo.negate %arg0 : tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// ----- the same concatenate twice
// REACTANT: cse_concatenate
// FIRES: merge_equal_ops
// LEAVES: concatenate
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<4x2xf32>, tensor<4x2xf32>) {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %1 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  return %0, %1 : tensor<4x2xf32>, tensor<4x2xf32>
}

// ----- operands that commute, and regions that are equal
// FIRES: merge_equal_ops
// LEAVES: add reduce
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> (tensor<f32>, tensor<f32>) {
  %0 = stablehlo.add %arg0, %arg1 : tensor<3xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %1) applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  %3 = stablehlo.add %arg1, %arg0 : tensor<3xf32>
  %4 = stablehlo.constant dense<0.0> : tensor<f32>
  %5 = stablehlo.reduce(%3 init: %4) applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  return %2, %5 : tensor<f32>, tensor<f32>
}

// ----- a difference does not commute
// SPARES: merge_equal_ops
// LEAVES: subtract subtract
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.subtract %arg0, %arg1 : tensor<3xf32>
  %1 = stablehlo.subtract %arg1, %arg0 : tensor<3xf32>
  return %0, %1 : tensor<3xf32>, tensor<3xf32>
}

// ----- barriers stay apart
// SPARES: merge_equal_ops
// LEAVES: optimization_barrier sine optimization_barrier sine
func.func @main(%arg0: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.optimization_barrier %arg0 : tensor<3xf32>
  %1 = stablehlo.sine %0 : tensor<3xf32>
  %2 = stablehlo.optimization_barrier %arg0 : tensor<3xf32>
  %3 = stablehlo.sine %2 : tensor<3xf32>
  return %1, %3 : tensor<3xf32>, tensor<3xf32>
}

// ----- one branch cannot use the ops of the other
// SPARES: merge_equal_ops
// LEAVES: if sine negate sine
func.func @main(%arg0: tensor<i1>, %arg1: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "stablehlo.if"(%arg0) ({
    %1 = stablehlo.sine %arg1 : tensor<3xf32>
    %2 = stablehlo.negate %1 : tensor<3xf32>
    stablehlo.return %2 : tensor<3xf32>
  }, {
    %3 = stablehlo.sine %arg1 : tensor<3xf32>
    stablehlo.return %3 : tensor<3xf32>
  }) : (tensor<i1>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- a broadcast is not captured
// FIRES: repeat_free_op
// LEAVES: while compare broadcast_in_dim multiply add
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.constant dense<0> : tensor<i32>
  %2:2 = stablehlo.while(%c3 = %1, %c4 = %arg1) : tensor<i32>, tensor<2x3xf32>
  cond {
    %5 = stablehlo.constant dense<3> : tensor<i32>
    %6 = stablehlo.compare LT, %c3, %5 : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %6 : tensor<i1>
  } do {
    %7 = stablehlo.multiply %c4, %0 : tensor<2x3xf32>
    %8 = stablehlo.constant dense<1> : tensor<i32>
    %9 = stablehlo.add %c3, %8 : tensor<i32>
    stablehlo.return %9, %7 : tensor<i32>, tensor<2x3xf32>
  }
  return %2#1 : tensor<2x3xf32>
}

// ----- a sine is captured
// SPARES: repeat_free_op
// LEAVES: sine if multiply negate
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<i1>) -> tensor<3xf32> {
  %0 = stablehlo.sine %arg0 : tensor<3xf32>
  %1 = "stablehlo.if"(%arg1) ({
    %2 = stablehlo.multiply %0, %0 : tensor<3xf32>
    stablehlo.return %2 : tensor<3xf32>
  }, {
    %3 = stablehlo.negate %0 : tensor<3xf32>
    stablehlo.return %3 : tensor<3xf32>
  }) : (tensor<i1>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
