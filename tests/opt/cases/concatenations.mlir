// Concatenations get fewer parts.

// ----- nested, and with an empty part
// REACTANT: concat_fuse
// FIRES: flatten_concatenate
// LEAVES: concatenate
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<0xf32>, %arg2: tensor<3xf32>, %arg3: tensor<2xf32>) -> tensor<7xf32> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2xf32>, tensor<0xf32>) -> tensor<2xf32>
  %1 = stablehlo.concatenate %arg2, %arg3, dim = 0 : (tensor<3xf32>, tensor<2xf32>) -> tensor<5xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<2xf32>, tensor<5xf32>) -> tensor<7xf32>
  return %2 : tensor<7xf32>
}

// ----- of one part, and of constants
// REACTANT: concatenate_op_canon
// FIRES: idle_move fold_constants
// LEAVES: nothing
func.func @main(%arg0: tensor<2xf32>) -> (tensor<2xf32>, tensor<3xf32>) {
  %0 = stablehlo.concatenate %arg0, dim = 0 : (tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.constant dense<1.0> : tensor<2xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<1xf32>
  %3 = stablehlo.concatenate %1, %2, dim = 0 : (tensor<2xf32>, tensor<1xf32>) -> tensor<3xf32>
  return %0, %3 : tensor<2xf32>, tensor<3xf32>
}

// ----- nested along another axis
// SPARES: flatten_concatenate
// LEAVES: concatenate concatenate
func.func @main(%arg0: tensor<1x2xf32>, %arg1: tensor<1x2xf32>, %arg2: tensor<1x4xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 1 : (tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x4xf32>
  %1 = stablehlo.concatenate %0, %arg2, dim = 0 : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// ----- neighbouring slices
// FIRES: merge_neighbours
// LEAVES: slice concatenate
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xf32>) -> tensor<7xf32> {
  %0 = stablehlo.slice %arg0 [1:3] : (tensor<9xf32>) -> tensor<2xf32>
  %1 = stablehlo.slice %arg0 [3:6] : (tensor<9xf32>) -> tensor<3xf32>
  %2 = stablehlo.concatenate %0, %1, %arg1, dim = 0 : (tensor<2xf32>, tensor<3xf32>, tensor<2xf32>) -> tensor<7xf32>
  return %2 : tensor<7xf32>
}

// ----- one row repeated
// REACTANT: concat_to_broadcast
// FIRES: merge_neighbours
// LEAVES: broadcast_in_dim
func.func @main(%arg0: tensor<1x3xf32>) -> tensor<3x3xf32> {
  %0 = stablehlo.concatenate %arg0, %arg0, %arg0, dim = 0 : (tensor<1x3xf32>, tensor<1x3xf32>, tensor<1x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// ----- a roll, neighbours along another axis, and two rows repeated
// SPARES: merge_neighbours
// LEAVES: slice slice concatenate slice slice concatenate concatenate
func.func @main(%arg0: tensor<4x3xf32>) -> (tensor<4x3xf32>, tensor<1x6xf32>, tensor<8x3xf32>) {
  %0 = stablehlo.slice %arg0 [2:4, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.slice %arg0 [0:2, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %3 = stablehlo.slice %arg0 [0:1, 0:3] : (tensor<4x3xf32>) -> tensor<1x3xf32>
  %4 = stablehlo.slice %arg0 [1:2, 0:3] : (tensor<4x3xf32>) -> tensor<1x3xf32>
  %5 = stablehlo.concatenate %3, %4, dim = 1 : (tensor<1x3xf32>, tensor<1x3xf32>) -> tensor<1x6xf32>
  %6 = stablehlo.concatenate %arg0, %arg0, dim = 0 : (tensor<4x3xf32>, tensor<4x3xf32>) -> tensor<8x3xf32>
  return %2, %5, %6 : tensor<4x3xf32>, tensor<1x6xf32>, tensor<8x3xf32>
}

// ----- constants side by side
// FIRES: group_constants
// LEAVES: concatenate
func.func @main(%arg0: tensor<2xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %2 = stablehlo.concatenate %arg0, %0, %1, dim = 0 : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- constants apart
// SPARES: group_constants
// LEAVES: concatenate
func.func @main(%arg0: tensor<2xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %2 = stablehlo.concatenate %0, %arg0, %1, dim = 0 : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- zeros at the ends
// REACTANT: concat_to_pad
// FIRES: concatenate_to_pad
// LEAVES: pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<2xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<1xf32>
  %2 = stablehlo.concatenate %0, %arg0, %1, dim = 0 : (tensor<2xf32>, tensor<3xf32>, tensor<1xf32>) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- padding at an end
// REACTANT: concat_pad
// FIRES: concatenate_to_pad
// LEAVES: concatenate pad
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<3xf32>) -> tensor<7xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [2], high = [0], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = stablehlo.concatenate %1, %arg1, dim = 0 : (tensor<4xf32>, tensor<3xf32>) -> tensor<7xf32>
  return %2 : tensor<7xf32>
}

// ----- zeros in the middle
// SPARES: concatenate_to_pad
// LEAVES: concatenate
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<3xf32>) -> tensor<7xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<2xf32>
  %1 = stablehlo.concatenate %arg0, %0, %arg1, dim = 0 : (tensor<2xf32>, tensor<2xf32>, tensor<3xf32>) -> tensor<7xf32>
  return %1 : tensor<7xf32>
}

// ----- parts with a leading axis added
// REACTANT: concat_appending_reshape
// FIRES: concatenate_of_reshapes
// LEAVES: concatenate reshape
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<3xf32>) -> tensor<1x5xf32> {
  %0 = stablehlo.reshape %arg0 : (tensor<2xf32>) -> tensor<1x2xf32>
  %1 = stablehlo.reshape %arg1 : (tensor<3xf32>) -> tensor<1x3xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 1 : (tensor<1x2xf32>, tensor<1x3xf32>) -> tensor<1x5xf32>
  return %2 : tensor<1x5xf32>
}

// ----- slices stacked as columns
// SPARES: concatenate_of_reshapes
// LEAVES: slice reshape slice reshape concatenate
func.func @main(%arg0: tensor<6xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.slice %arg0 [0:3] : (tensor<6xf32>) -> tensor<3xf32>
  %1 = stablehlo.reshape %0 : (tensor<3xf32>) -> tensor<3x1xf32>
  %2 = stablehlo.slice %arg0 [3:6] : (tensor<6xf32>) -> tensor<3xf32>
  %3 = stablehlo.reshape %2 : (tensor<3xf32>) -> tensor<3x1xf32>
  %4 = stablehlo.concatenate %1, %3, dim = 1 : (tensor<3x1xf32>, tensor<3x1xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// ----- sums with constants
// REACTANT: concat_push_binop_add
// FIRES: concatenate_of_elementwise
// LEAVES: concatenate add
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>) -> tensor<4xf32> {
  %0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = stablehlo.add %arg0, %0 : tensor<2xf32>
  %2 = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %3 = stablehlo.add %arg1, %2 : tensor<2xf32>
  %4 = stablehlo.concatenate %1, %3, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return %4 : tensor<4xf32>
}

// ----- products with one splat
// REACTANT: concat_push_binop_mul
// FIRES: concatenate_of_elementwise
// LEAVES: concatenate multiply
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<4xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<3.0> : tensor<2xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<2xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<4xf32>
  %3 = stablehlo.multiply %arg1, %2 : tensor<4xf32>
  %4 = stablehlo.concatenate %1, %3, dim = 0 : (tensor<2xf32>, tensor<4xf32>) -> tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- that would save no op
// SPARES: concatenate_of_elementwise
// LEAVES: multiply multiply concatenate
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>, %arg2: tensor<2xf32>, %arg3: tensor<2xf32>) -> tensor<4xf32> {
  %0 = stablehlo.multiply %arg0, %arg1 : tensor<2xf32>
  %1 = stablehlo.multiply %arg2, %arg3 : tensor<2xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// ----- converted parts that cancel or fold
// REACTANT: convert_concat
// FIRES: convert_of_concatenate
// LEAVES: convert concatenate
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf64>) -> tensor<6xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<2xf32>) -> tensor<2xf64>
  %1 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf64>
  %2 = stablehlo.concatenate %0, %1, %arg1, dim = 0 : (tensor<2xf64>, tensor<2xf64>, tensor<2xf64>) -> tensor<6xf64>
  %3 = stablehlo.convert %2 : (tensor<6xf64>) -> tensor<6xf32>
  return %3 : tensor<6xf32>
}

// ----- two conversions for one
// SPARES: convert_of_concatenate
// LEAVES: concatenate convert
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>) -> tensor<4xf64> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %1 = stablehlo.convert %0 : (tensor<4xf32>) -> tensor<4xf64>
  return %1 : tensor<4xf64>
}
