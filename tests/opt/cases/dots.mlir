// Dots.

// ----- of integer zeros
// FIRES: zero_dot
// LEAVES: nothing
func.func @main(%arg0: tensor<2x3xi32>) -> tensor<2x4xi32> {
  %0 = stablehlo.constant dense<0> : tensor<3x4xi32>
  %1 = stablehlo.dot_general %arg0, %0, contracting_dims = [1] x [0] : (tensor<2x3xi32>, tensor<3x4xi32>) -> tensor<2x4xi32>
  return %1 : tensor<2x4xi32>
}

// ----- NaN times zero
// SPARES: zero_dot
// LEAVES: dot_general
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3x4xf32>
  %1 = stablehlo.dot_general %arg0, %0, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// ----- of zeros
// REACTANT: dot_general_simplify
// FAST-MATH
// FIRES: zero_dot_fast
// LEAVES: nothing
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3x4xf32>
  %1 = stablehlo.dot_general %arg0, %0, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// ----- of ones
// FAST-MATH
// SPARES: zero_dot_fast
// LEAVES: dot_general
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.constant dense<1.0> : tensor<3x4xf32>
  %1 = stablehlo.dot_general %arg0, %0, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// ----- of one term
// FIRES: dot_to_multiply
// LEAVES: reshape broadcast_in_dim reshape broadcast_in_dim multiply add
func.func @main(%arg0: tensor<2x1xf32>, %arg1: tensor<1x3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x1xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// ----- of two terms
// SPARES: dot_to_multiply
// LEAVES: dot_general
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// ----- of transposes
// REACTANT: dot_transpose
// FIRES: dot_of_transpose
// LEAVES: dot_general
func.func @main(%arg0: tensor<3x2xf32>, %arg1: tensor<4x3xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.transpose %arg1, dims = [1, 0] : (tensor<4x3xf32>) -> tensor<3x4xf32>
  %2 = stablehlo.dot_general %0, %1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %2 : tensor<2x4xf32>
}

// ----- a reshape hides the transpose
// SPARES: dot_of_transpose dot_of_reshape
// LEAVES: transpose reshape dot_general
func.func @main(%arg0: tensor<3x2xf32>, %arg1: tensor<2x4xf32>) -> tensor<3x4xf32> {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.reshape %0 : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  return %2 : tensor<3x4xf32>
}

// ----- a transposed product
// REACTANT: transpose_dot_reorder
// FIRES: transpose_of_dot
// LEAVES: dot_general
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<4x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// ----- a transpose that mixes the sides
// SPARES: transpose_of_dot
// LEAVES: dot_general transpose
func.func @main(%arg0: tensor<2x2x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<2x4x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [2] x [0] : (tensor<2x2x3xf32>, tensor<3x4xf32>) -> tensor<2x2x4xf32>
  %1 = stablehlo.transpose %0, dims = [0, 2, 1] : (tensor<2x2x4xf32>) -> tensor<2x4x2xf32>
  return %1 : tensor<2x4x2xf32>
}

// ----- a reshape between two dots
// REACTANT: dot_reshape_dot
// FIRES: dot_of_reshape
// LEAVES: dot_general dot_general reshape
func.func @main(%arg0: tensor<6x3xf32>, %arg1: tensor<3x4xf32>, %arg2: tensor<4x5xf32>) -> tensor<2x3x5xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<6x3xf32>, tensor<3x4xf32>) -> tensor<6x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<6x4xf32>) -> tensor<2x3x4xf32>
  %2 = stablehlo.dot_general %1, %arg2, contracting_dims = [2] x [0] : (tensor<2x3x4xf32>, tensor<4x5xf32>) -> tensor<2x3x5xf32>
  return %2 : tensor<2x3x5xf32>
}

// ----- of two flattened arrays
// FIRES: dot_of_flattened
// LEAVES: dot_general
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<2x3xf32>) -> tensor<f32> {
  %0 = stablehlo.reshape %arg0 : (tensor<2x3xf32>) -> tensor<6xf32>
  %1 = stablehlo.reshape %arg1 : (tensor<2x3xf32>) -> tensor<6xf32>
  %2 = stablehlo.dot_general %0, %1, contracting_dims = [0] x [0] : (tensor<6xf32>, tensor<6xf32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// ----- of arrays of two shapes, flattened
// SPARES: dot_of_flattened
// LEAVES: reshape reshape dot_general
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<3x2xf32>) -> tensor<f32> {
  %0 = stablehlo.reshape %arg0 : (tensor<2x3xf32>) -> tensor<6xf32>
  %1 = stablehlo.reshape %arg1 : (tensor<3x2xf32>) -> tensor<6xf32>
  %2 = stablehlo.dot_general %0, %1, contracting_dims = [0] x [0] : (tensor<6xf32>, tensor<6xf32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// ----- of keys that several heads share
// FIRES: dot_of_repeats
// LEAVES: reshape dot_general reshape
func.func @main(%arg0: tensor<12x2x4xf32>, %arg1: tensor<2x2x5x4xf32>) -> tensor<12x2x5xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [0, 1, 3, 4] : (tensor<2x2x5x4xf32>) -> tensor<2x2x3x5x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<2x2x3x5x4xf32>) -> tensor<2x6x5x4xf32>
  %2 = stablehlo.transpose %1, dims = [0, 1, 3, 2] : (tensor<2x6x5x4xf32>) -> tensor<2x6x4x5xf32>
  %3 = stablehlo.reshape %2 : (tensor<2x6x4x5xf32>) -> tensor<12x4x5xf32>
  %4 = stablehlo.dot_general %arg0, %3, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<12x2x4xf32>, tensor<12x4x5xf32>) -> tensor<12x2x5xf32>
  return %4 : tensor<12x2x5xf32>
}

// ----- of a left operand that is the same along the outer axis of the batch
// FIRES: dot_of_repeats
// LEAVES: dot_general transpose
func.func @main(%arg0: tensor<4x2x3xf32>, %arg1: tensor<5x3x6x4xf32>) -> tensor<6x3x2x5xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [3, 2, 1] : (tensor<4x2x3xf32>) -> tensor<6x3x2x4xf32>
  %1 = stablehlo.dot_general %0, %arg1, batching_dims = [0, 1] x [2, 1], contracting_dims = [3] x [3] : (tensor<6x3x2x4xf32>, tensor<5x3x6x4xf32>) -> tensor<6x3x2x5xf32>
  return %1 : tensor<6x3x2x5xf32>
}

// ----- of repeats that a reshape has cut across
// SPARES: dot_of_repeats
// LEAVES: broadcast_in_dim reshape dot_general
func.func @main(%arg0: tensor<2x4xf32>, %arg1: tensor<2x20xf32>) -> tensor<2x3x5xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2] : (tensor<2x20xf32>) -> tensor<3x2x20xf32>
  %1 = stablehlo.reshape %0 : (tensor<3x2x20xf32>) -> tensor<2x3x4x5xf32>
  %2 = stablehlo.dot_general %arg0, %1, batching_dims = [0] x [0], contracting_dims = [1] x [2] : (tensor<2x4xf32>, tensor<2x3x4x5xf32>) -> tensor<2x3x5xf32>
  return %2 : tensor<2x3x5xf32>
}

// ----- of integer zero padding
// FIRES: dot_of_zero_pad
// LEAVES: slice dot_general pad
func.func @main(%arg0: tensor<2x3xi32>, %arg1: tensor<4x5xi32>) -> tensor<3x5xi32> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.pad %arg0, %0, low = [1, 1], high = [0, 0], interior = [0, 0] : (tensor<2x3xi32>, tensor<i32>) -> tensor<3x4xi32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<3x4xi32>, tensor<4x5xi32>) -> tensor<3x5xi32>
  return %2 : tensor<3x5xi32>
}

// ----- the padding may meet NaN
// SPARES: dot_of_zero_pad
// LEAVES: pad dot_general
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<4x5xf32>) -> tensor<2x5xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [0, 1], high = [0, 0], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x4xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return %2 : tensor<2x5xf32>
}

// ----- of zero padding
// REACTANT: pad_dot_general
// FAST-MATH
// FIRES: dot_of_zero_pad_fast
// LEAVES: slice dot_general
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<4x5xf32>) -> tensor<2x5xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [0, 1], high = [0, 0], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x4xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return %2 : tensor<2x5xf32>
}

// ----- of reshaped zero padding
// REACTANT: dot_reshape_pad
// FAST-MATH
// FIRES: dot_of_zero_pad_fast
// LEAVES: slice dot_general reshape
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<4x5xf32>) -> tensor<1x5xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [0], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = stablehlo.reshape %1 : (tensor<4xf32>) -> tensor<1x4xf32>
  %3 = stablehlo.dot_general %2, %arg1, contracting_dims = [1] x [0] : (tensor<1x4xf32>, tensor<4x5xf32>) -> tensor<1x5xf32>
  return %3 : tensor<1x5xf32>
}

// ----- of padding with ones
// FAST-MATH
// SPARES: dot_of_zero_pad_fast
// LEAVES: pad dot_general
func.func @main(%arg0: tensor<2x3xf32>, %arg1: tensor<4x5xf32>) -> tensor<2x5xf32> {
  %0 = stablehlo.constant dense<1.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [0, 1], high = [0, 0], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x4xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0] : (tensor<2x4xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return %2 : tensor<2x5xf32>
}

// ----- integer matrices and a vector
// FIRES: reorder_products
// LEAVES: dot_general dot_general
func.func @main(%arg0: tensor<6x6xi32>, %arg1: tensor<6x6xi32>, %arg2: tensor<6xi32>) -> tensor<6xi32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<6x6xi32>, tensor<6x6xi32>) -> tensor<6x6xi32>
  %1 = stablehlo.dot_general %0, %arg2, contracting_dims = [1] x [0] : (tensor<6x6xi32>, tensor<6xi32>) -> tensor<6xi32>
  return %1 : tensor<6xi32>
}

// ----- floats would round otherwise
// SPARES: reorder_products
// LEAVES: dot_general dot_general
func.func @main(%arg0: tensor<6x6xf32>, %arg1: tensor<6x6xf32>, %arg2: tensor<6xf32>) -> tensor<6xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<6x6xf32>, tensor<6x6xf32>) -> tensor<6x6xf32>
  %1 = stablehlo.dot_general %0, %arg2, contracting_dims = [1] x [0] : (tensor<6x6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// ----- matrices, one transposed, and a vector
// FAST-MATH
// FIRES: reorder_products_fast
// LEAVES: dot_general dot_general dot_general
func.func @main(%arg0: tensor<6x5xf32>, %arg1: tensor<6x5xf32>, %arg2: tensor<6x7xf32>, %arg3: tensor<7xf32>) -> tensor<6xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [1] : (tensor<6x5xf32>, tensor<6x5xf32>) -> tensor<6x6xf32>
  %1 = stablehlo.dot_general %0, %arg2, contracting_dims = [1] x [0] : (tensor<6x6xf32>, tensor<6x7xf32>) -> tensor<6x7xf32>
  %2 = stablehlo.dot_general %1, %arg3, contracting_dims = [1] x [0] : (tensor<6x7xf32>, tensor<7xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- the cheapest order already
// FAST-MATH
// SPARES: reorder_products_fast
// LEAVES: dot_general dot_general
func.func @main(%arg0: tensor<6x6xf32>, %arg1: tensor<6x6xf32>, %arg2: tensor<6xf32>) -> tensor<6xf32> {
  %0 = stablehlo.dot_general %arg1, %arg2, contracting_dims = [1] x [0] : (tensor<6x6xf32>, tensor<6xf32>) -> tensor<6xf32>
  %1 = stablehlo.dot_general %arg0, %0, contracting_dims = [1] x [0] : (tensor<6x6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}
