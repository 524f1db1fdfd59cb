// Slices move inward.

// ----- strided slices
// REACTANT: slice_slice
// FIRES: slice_of_slice
// LEAVES: slice
func.func @main(%arg0: tensor<20xf32>) -> tensor<3xf32> {
  %0 = stablehlo.slice %arg0 [1:20:2] : (tensor<20xf32>) -> tensor<10xf32>
  %1 = stablehlo.slice %0 [2:9:3] : (tensor<10xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a shared op between them
// SPARES: slice_of_slice slice_of_elementwise
// LEAVES: slice sine slice
func.func @main(%arg0: tensor<9xf32>) -> (tensor<6xf32>, tensor<8xf32>) {
  %0 = stablehlo.slice %arg0 [1:9] : (tensor<9xf32>) -> tensor<8xf32>
  %1 = stablehlo.sine %0 : tensor<8xf32>
  %2 = stablehlo.slice %1 [2:8] : (tensor<8xf32>) -> tensor<6xf32>
  return %2, %1 : tensor<6xf32>, tensor<8xf32>
}

// ----- of a broadcast
// FIRES: slice_of_broadcast
// LEAVES: slice broadcast_in_dim
func.func @main(%arg0: tensor<4xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<4xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.slice %0 [1:3, 1:3] : (tensor<3x4xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// ----- of a reshape that joins its axes
// SPARES: slice_of_broadcast slice_of_reshape
// LEAVES: broadcast_in_dim reshape slice
func.func @main(%arg0: tensor<4xf32>) -> tensor<5xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<4xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<3x4xf32>) -> tensor<12xf32>
  %2 = stablehlo.slice %1 [1:6] : (tensor<12xf32>) -> tensor<5xf32>
  return %2 : tensor<5xf32>
}

// ----- of an iota
// FIRES: slice_of_iota
// LEAVES: iota multiply add
func.func @main() -> tensor<3xi32> {
  %0 = stablehlo.iota dim = 0 : tensor<9xi32>
  %1 = stablehlo.slice %0 [2:9:3] : (tensor<9xi32>) -> tensor<3xi32>
  return %1 : tensor<3xi32>
}

// ----- of a float iota
// SPARES: slice_of_iota
// LEAVES: iota slice
func.func @main() -> tensor<3xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<9xf32>
  %1 = stablehlo.slice %0 [2:9:3] : (tensor<9xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- of a transpose
// FIRES: slice_of_transpose
// LEAVES: slice transpose
func.func @main(%arg0: tensor<3x4xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<3x4xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.slice %0 [1:3, 0:2] : (tensor<4x3xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// ----- of a shared transpose
// SPARES: slice_of_transpose
// LEAVES: transpose slice
func.func @main(%arg0: tensor<3x4xf32>) -> (tensor<2x3xf32>, tensor<4x3xf32>) {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<3x4xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.slice %0 [1:3, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
  return %1, %0 : tensor<2x3xf32>, tensor<4x3xf32>
}

// ----- of a reversal
// FIRES: slice_of_reverse
// LEAVES: slice reverse
func.func @main(%arg0: tensor<9xf32>) -> tensor<3xf32> {
  %0 = stablehlo.reverse %arg0, dims = [0] : tensor<9xf32>
  %1 = stablehlo.slice %0 [1:8:3] : (tensor<9xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- of a shared reversal
// SPARES: slice_of_reverse
// LEAVES: reverse slice
func.func @main(%arg0: tensor<9xf32>) -> (tensor<2xf32>, tensor<9xf32>) {
  %0 = stablehlo.reverse %arg0, dims = [0] : tensor<9xf32>
  %1 = stablehlo.slice %0 [1:3] : (tensor<9xf32>) -> tensor<2xf32>
  return %1, %0 : tensor<2xf32>, tensor<9xf32>
}

// ----- of a sum
// REACTANT: slice_elementwise
// FIRES: slice_of_elementwise
// LEAVES: slice slice add
func.func @main(%arg0: tensor<5xf32>, %arg1: tensor<5xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %arg0, %arg1 : tensor<5xf32>
  %1 = stablehlo.slice %0 [1:3] : (tensor<5xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// ----- of a dot
// REACTANT: slice_dot_general
// FIRES: slice_of_dot
// LEAVES: slice slice dot_general
func.func @main(%arg0: tensor<4x3xf32>, %arg1: tensor<3x5xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x5xf32>) -> tensor<4x5xf32>
  %1 = stablehlo.slice %0 [1:3, 0:5:2] : (tensor<4x5xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// ----- of a shared dot
// SPARES: slice_of_dot
// LEAVES: dot_general slice
func.func @main(%arg0: tensor<4x3xf32>, %arg1: tensor<3x5xf32>) -> (tensor<2x5xf32>, tensor<4x5xf32>) {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x5xf32>) -> tensor<4x5xf32>
  %1 = stablehlo.slice %0 [1:3, 0:5] : (tensor<4x5xf32>) -> tensor<2x5xf32>
  return %1, %0 : tensor<2x5xf32>, tensor<4x5xf32>
}

// ----- of a pad: inside, outside and across
// REACTANT: slice_pad
// FIRES: slice_of_pad
// LEAVES: slice slice pad
func.func @main(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<5xf32>) {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [2], high = [2], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<8xf32>
  %2 = stablehlo.slice %1 [3:5] : (tensor<8xf32>) -> tensor<2xf32>
  %3 = stablehlo.constant dense<0.0> : tensor<f32>
  %4 = stablehlo.pad %arg1, %3, low = [2], high = [2], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<8xf32>
  %5 = stablehlo.slice %4 [0:2] : (tensor<8xf32>) -> tensor<2xf32>
  %6 = stablehlo.constant dense<0.0> : tensor<f32>
  %7 = stablehlo.pad %arg2, %6, low = [2], high = [2], interior = [1] : (tensor<4xf32>, tensor<f32>) -> tensor<11xf32>
  %8 = stablehlo.slice %7 [1:6] : (tensor<11xf32>) -> tensor<5xf32>
  return %2, %5, %8 : tensor<2xf32>, tensor<2xf32>, tensor<5xf32>
}

// ----- with a stride that skips between elements
// SPARES: slice_of_pad
// LEAVES: pad slice
func.func @main(%arg0: tensor<6xf32>) -> tensor<4xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [0], high = [0], interior = [1] : (tensor<6xf32>, tensor<f32>) -> tensor<11xf32>
  %2 = stablehlo.slice %1 [0:11:3] : (tensor<11xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// ----- of a concatenation
// REACTANT: slice_concat
// FIRES: slice_of_concatenate
// LEAVES: slice slice concatenate
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> tensor<4xf32> {
  %0 = stablehlo.concatenate %arg0, %arg1, %arg2, dim = 0 : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<9xf32>
  %1 = stablehlo.slice %0 [1:5] : (tensor<9xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// ----- across a shared concatenation
// SPARES: slice_of_concatenate
// LEAVES: concatenate slice
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> (tensor<4xf32>, tensor<6xf32>) {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<3xf32>, tensor<3xf32>) -> tensor<6xf32>
  %1 = stablehlo.slice %0 [1:5] : (tensor<6xf32>) -> tensor<4xf32>
  return %1, %0 : tensor<4xf32>, tensor<6xf32>
}

// ----- inside and outside an update
// REACTANT: slice_of_dynamic_update
// FIRES: slice_of_update
// LEAVES: slice slice
func.func @main(%arg0: tensor<99xf32>, %arg1: tensor<4xf32>) -> (tensor<2xf32>, tensor<93xf32>) {
  %0 = stablehlo.constant dense<2> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %arg1, %0 : (tensor<99xf32>, tensor<4xf32>, tensor<i32>) -> tensor<99xf32>
  %2 = stablehlo.slice %1 [3:5] : (tensor<99xf32>) -> tensor<2xf32>
  %3 = stablehlo.slice %1 [6:99] : (tensor<99xf32>) -> tensor<93xf32>
  return %2, %3 : tensor<2xf32>, tensor<93xf32>
}

// ----- across an update, and beside one on a large shared array
// SPARES: slice_of_update
// LEAVES: dynamic_update_slice slice dynamic_update_slice slice
func.func @main(%arg0: tensor<99xf32>, %arg1: tensor<4xf32>, %arg2: tensor<70000xf32>, %arg3: tensor<4xf32>) -> (tensor<3xf32>, tensor<2xf32>, tensor<70000xf32>) {
  %0 = stablehlo.constant dense<2> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %arg1, %0 : (tensor<99xf32>, tensor<4xf32>, tensor<i32>) -> tensor<99xf32>
  %2 = stablehlo.slice %1 [5:8] : (tensor<99xf32>) -> tensor<3xf32>
  %3 = stablehlo.constant dense<2> : tensor<i32>
  %4 = stablehlo.dynamic_update_slice %arg2, %arg3, %3 : (tensor<70000xf32>, tensor<4xf32>, tensor<i32>) -> tensor<70000xf32>
  %5 = stablehlo.slice %4 [9:11] : (tensor<70000xf32>) -> tensor<2xf32>
  return %2, %5, %4 : tensor<3xf32>, tensor<2xf32>, tensor<70000xf32>
}

// ----- most of a shared array, beside an update
// SPARES: slice_of_update
// LEAVES: dynamic_update_slice slice
func.func @main(%arg0: tensor<5000xf32>, %arg1: tensor<4xf32>) -> (tensor<4990xf32>, tensor<5000xf32>) {
  %0 = stablehlo.constant dense<2> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %arg1, %0 : (tensor<5000xf32>, tensor<4xf32>, tensor<i32>) -> tensor<5000xf32>
  %2 = stablehlo.slice %1 [10:5000] : (tensor<5000xf32>) -> tensor<4990xf32>
  return %2, %1 : tensor<4990xf32>, tensor<5000xf32>
}

// ----- through a reshape, of a slice
// REACTANT: slice_reshape_slice
// FIRES: slice_of_reshape
// LEAVES: slice reshape
func.func @main(%arg0: tensor<6x4xf32>) -> tensor<2x2x2xf32> {
  %0 = stablehlo.slice %arg0 [1:5, 0:4] : (tensor<6x4xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %2 = stablehlo.slice %1 [1:3, 0:2, 0:2] : (tensor<4x2x2xf32>) -> tensor<2x2x2xf32>
  return %2 : tensor<2x2x2xf32>
}

// ----- through a reshape, of a concat
// REACTANT: slice_reshape_concat
// FIRES: slice_of_reshape
// LEAVES: slice reshape
func.func @main(%arg0: tensor<1x4xf32>, %arg1: tensor<3x4xf32>) -> tensor<2x2x2xf32> {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<1x4xf32>, tensor<3x4xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %2 = stablehlo.slice %1 [1:3, 0:2, 0:2] : (tensor<4x2x2xf32>) -> tensor<2x2x2xf32>
  return %2 : tensor<2x2x2xf32>
}

// ----- through a reshape, of a elementwise
// REACTANT: slice_reshape_elementwise
// FIRES: slice_of_reshape
// LEAVES: slice sine reshape
func.func @main(%arg0: tensor<4x4xf32>) -> tensor<2x2x2xf32> {
  %0 = stablehlo.sine %arg0 : tensor<4x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %2 = stablehlo.slice %1 [1:3, 0:2, 0:2] : (tensor<4x2x2xf32>) -> tensor<2x2x2xf32>
  return %2 : tensor<2x2x2xf32>
}

// ----- through a reshape, of a transpose
// REACTANT: slice_reshape_transpose
// FIRES: slice_of_reshape
// LEAVES: slice transpose reshape
func.func @main(%arg0: tensor<4x4xf32>) -> tensor<2x2x2xf32> {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %2 = stablehlo.slice %1 [1:3, 0:2, 0:2] : (tensor<4x2x2xf32>) -> tensor<2x2x2xf32>
  return %2 : tensor<2x2x2xf32>
}

// ----- through a reshape, of a dot_general
// REACTANT: slice_reshape_dot_general
// FIRES: slice_of_reshape
// LEAVES: slice dot_general reshape
func.func @main(%arg0: tensor<4x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<2x2x2xf32> {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x4xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.reshape %0 : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %2 = stablehlo.slice %1 [1:3, 0:2, 0:2] : (tensor<4x2x2xf32>) -> tensor<2x2x2xf32>
  return %2 : tensor<2x2x2xf32>
}

// ----- through a reshape, of a pad
// REACTANT: slice_reshape_pad
// FIRES: slice_of_pad
// LEAVES: slice reshape
func.func @main(%arg0: tensor<3x4xf32>) -> tensor<2x2x2xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1, 0], high = [0, 0], interior = [0, 0] : (tensor<3x4xf32>, tensor<f32>) -> tensor<4x4xf32>
  %2 = stablehlo.reshape %1 : (tensor<4x4xf32>) -> tensor<4x2x2xf32>
  %3 = stablehlo.slice %2 [1:3, 0:2, 0:2] : (tensor<4x2x2xf32>) -> tensor<2x2x2xf32>
  return %3 : tensor<2x2x2xf32>
}
