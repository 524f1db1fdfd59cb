// Dynamic slices and updates, gathers and scatters.

// ----- a constant start, which is clamped
// REACTANT: dynamic_slice_to_static
// FIRES: constant_dynamic_slice
// LEAVES: slice
func.func @main(%arg0: tensor<6xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<5> : tensor<i32>
  %1 = stablehlo.dynamic_slice %arg0, %0, sizes = [3] : (tensor<6xf32>, tensor<i32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- nested slices, each clamped by itself
// SPARES: constant_dynamic_slice
// LEAVES: dynamic_slice dynamic_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<2xf32> {
  %0 = stablehlo.dynamic_slice %arg0, %arg1, sizes = [5] : (tensor<9xf32>, tensor<i32>) -> tensor<5xf32>
  %1 = stablehlo.dynamic_slice %0, %arg2, sizes = [2] : (tensor<5xf32>, tensor<i32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// ----- what was just written
// FIRES: read_of_update
// LEAVES: nothing
func.func @main(%arg0: tensor<i32>, %arg1: tensor<9xf32>, %arg2: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.dynamic_update_slice %arg1, %arg2, %arg0 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  %1 = stablehlo.dynamic_slice %0, %arg0, sizes = [2] : (tensor<9xf32>, tensor<i32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// ----- a smaller window, which clamps otherwise
// SPARES: read_of_update
// LEAVES: dynamic_update_slice dynamic_slice
func.func @main(%arg0: tensor<i32>, %arg1: tensor<9xf32>, %arg2: tensor<3xf32>) -> tensor<2xf32> {
  %0 = stablehlo.dynamic_update_slice %arg1, %arg2, %arg0 : (tensor<9xf32>, tensor<3xf32>, tensor<i32>) -> tensor<9xf32>
  %1 = stablehlo.dynamic_slice %0, %arg0, sizes = [2] : (tensor<9xf32>, tensor<i32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// ----- along an axis that repeats
// FIRES: dynamic_slice_of_broadcast
// LEAVES: reshape
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<i32>) -> tensor<1x3xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf32>) -> tensor<5x3xf32>
  %1 = stablehlo.constant dense<0> : tensor<i32>
  %2 = stablehlo.dynamic_slice %0, %arg1, %1, sizes = [1, 3] : (tensor<5x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x3xf32>
  return %2 : tensor<1x3xf32>
}

// ----- of a reshape that joins its axes
// SPARES: dynamic_slice_of_broadcast
// LEAVES: broadcast_in_dim reshape dynamic_slice
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<i32>) -> tensor<2xf32> {
  %0 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<3xf32>) -> tensor<5x3xf32>
  %1 = stablehlo.reshape %0 : (tensor<5x3xf32>) -> tensor<15xf32>
  %2 = stablehlo.dynamic_slice %1, %arg1, sizes = [2] : (tensor<15xf32>, tensor<i32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// ----- a start clamped to what fits
// FIRES: clamped_start
// LEAVES: dynamic_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<i32>) -> tensor<2xf32> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.constant dense<7> : tensor<i32>
  %2 = stablehlo.clamp %0, %arg1, %1 : tensor<i32>
  %3 = stablehlo.dynamic_slice %arg0, %2, sizes = [2] : (tensor<9xf32>, tensor<i32>) -> tensor<2xf32>
  return %3 : tensor<2xf32>
}

// ----- a start with two bounds, of which one is idle
// FIRES: clamped_start
// LEAVES: minimum reshape dynamic_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<1xi32>) -> tensor<2xf32> {
  %0 = stablehlo.constant dense<0> : tensor<1xi32>
  %1 = stablehlo.constant dense<6> : tensor<1xi32>
  %2 = stablehlo.minimum %arg1, %1 : tensor<1xi32>
  %3 = stablehlo.maximum %2, %0 : tensor<1xi32>
  %4 = stablehlo.reshape %3 : (tensor<1xi32>) -> tensor<i32>
  %5 = stablehlo.dynamic_slice %arg0, %4, sizes = [2] : (tensor<9xf32>, tensor<i32>) -> tensor<2xf32>
  return %5 : tensor<2xf32>
}

// ----- a start clamped to less
// SPARES: clamped_start
// LEAVES: clamp dynamic_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<i32>) -> tensor<2xf32> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.constant dense<6> : tensor<i32>
  %2 = stablehlo.clamp %0, %arg1, %1 : tensor<i32>
  %3 = stablehlo.dynamic_slice %arg0, %2, sizes = [2] : (tensor<9xf32>, tensor<i32>) -> tensor<2xf32>
  return %3 : tensor<2xf32>
}

// ----- an update of everything
// REACTANT: dynamic_update_slice_elim
// FIRES: idle_update
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<i32>) -> tensor<3xf32> {
  %0 = stablehlo.dynamic_update_slice %arg0, %arg1, %arg2 : (tensor<3xf32>, tensor<3xf32>, tensor<i32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- a shifted window of itself
// SPARES: idle_update
// LEAVES: slice dynamic_update_slice
func.func @main(%arg0: tensor<99xf32>) -> tensor<99xf32> {
  %0 = stablehlo.slice %arg0 [0:90] : (tensor<99xf32>) -> tensor<90xf32>
  %1 = stablehlo.constant dense<1> : tensor<i32>
  %2 = stablehlo.dynamic_update_slice %arg0, %0, %1 : (tensor<99xf32>, tensor<90xf32>, tensor<i32>) -> tensor<99xf32>
  return %2 : tensor<99xf32>
}

// ----- one window twice
// FIRES: overwritten_update
// LEAVES: dynamic_update_slice
func.func @main(%arg0: tensor<i32>, %arg1: tensor<9xf32>, %arg2: tensor<2xf32>, %arg3: tensor<2xf32>) -> tensor<9xf32> {
  %0 = stablehlo.dynamic_update_slice %arg1, %arg2, %arg0 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  %1 = stablehlo.dynamic_update_slice %0, %arg3, %arg0 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  return %1 : tensor<9xf32>
}

// ----- two windows
// SPARES: overwritten_update
// LEAVES: dynamic_update_slice dynamic_update_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xf32>, %arg2: tensor<i32>, %arg3: tensor<2xf32>, %arg4: tensor<i32>) -> tensor<9xf32> {
  %0 = stablehlo.dynamic_update_slice %arg0, %arg1, %arg2 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  %1 = stablehlo.dynamic_update_slice %0, %arg3, %arg4 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  return %1 : tensor<9xf32>
}

// ----- an update of zeros
// FIRES: update_to_pad
// LEAVES: pad
func.func @main(%arg0: tensor<2x2xf32>) -> tensor<4x4xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<4x4xf32>
  %1 = stablehlo.constant dense<1> : tensor<i32>
  %2 = stablehlo.constant dense<1> : tensor<i32>
  %3 = stablehlo.dynamic_update_slice %0, %arg0, %1, %2 : (tensor<4x4xf32>, tensor<2x2xf32>, tensor<i32>, tensor<i32>) -> tensor<4x4xf32>
  return %3 : tensor<4x4xf32>
}

// ----- at a run-time start
// SPARES: update_to_pad
// LEAVES: dynamic_update_slice
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<i32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<9xf32>
  %1 = stablehlo.dynamic_update_slice %0, %arg0, %arg1 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  return %1 : tensor<9xf32>
}

// ----- an update of a tiny array
// REACTANT: dynamic_update_to_concat
// FIRES: update_to_concatenate
// LEAVES: slice slice concatenate
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xf32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<3> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %arg1, %0 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  return %1 : tensor<9xf32>
}

// ----- one that may run in place
// SPARES: update_to_concatenate
// LEAVES: dynamic_update_slice
func.func @main(%arg0: tensor<99xf32>, %arg1: tensor<2xf32>) -> tensor<99xf32> {
  %0 = stablehlo.constant dense<3> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %arg1, %0 : (tensor<99xf32>, tensor<2xf32>, tensor<i32>) -> tensor<99xf32>
  return %1 : tensor<99xf32>
}

// ----- rows at a stride, and backward
// REACTANT: gather_op_canon
// FIRES: regular_gather
// LEAVES: slice slice reverse
func.func @main(%arg0: tensor<9x2xf32>, %arg1: tensor<9xf32>) -> (tensor<3x2xf32>, tensor<4xf32>) {
  %0 = stablehlo.constant dense<[1, 4, 7]> : tensor<3xi32>
  %1 = "stablehlo.gather"(%arg0, %0) {slice_sizes = array<i64: 1, 2>,
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  %2 = stablehlo.iota dim = 0 : tensor<4xi32>
  %3 = stablehlo.constant dense<5> : tensor<4xi32>
  %4 = stablehlo.subtract %3, %2 : tensor<4xi32>
  %5 = "stablehlo.gather"(%arg1, %4) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<4xi32>) -> tensor<4xf32>
  return %1, %5 : tensor<3x2xf32>, tensor<4xf32>
}

// ----- irregular, and out of range
// SPARES: regular_gather
// LEAVES: gather gather
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<9xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.constant dense<[1, 2, 4]> : tensor<3xi32>
  %1 = "stablehlo.gather"(%arg0, %0) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<3xi32>) -> tensor<3xf32>
  %2 = stablehlo.constant dense<[7, 8, 9]> : tensor<3xi32>
  %3 = "stablehlo.gather"(%arg1, %2) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<3xi32>) -> tensor<3xf32>
  return %1, %3 : tensor<3xf32>, tensor<3xf32>
}

// ----- one row
// FIRES: single_gather
// LEAVES: reshape dynamic_slice
func.func @main(%arg0: tensor<9x2xf32>, %arg1: tensor<1xi32>) -> tensor<1x2xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg1) {slice_sizes = array<i64: 1, 2>,
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9x2xf32>, tensor<1xi32>) -> tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}

// ----- two rows
// SPARES: single_gather
// LEAVES: gather
func.func @main(%arg0: tensor<9x2xf32>, %arg1: tensor<2xi32>) -> tensor<2x2xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg1) {slice_sizes = array<i64: 1, 2>,
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9x2xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// ----- repeated elements of two arrays
// FIRES: pair_of_gathers
// LEAVES: subtract gather
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<5xi32>) -> tensor<5xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg2) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<3xf32>, tensor<5xi32>) -> tensor<5xf32>
  %1 = "stablehlo.gather"(%arg1, %arg2) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<3xf32>, tensor<5xi32>) -> tensor<5xf32>
  %2 = stablehlo.subtract %0, %1 : tensor<5xf32>
  return %2 : tensor<5xf32>
}

// ----- a few elements of two arrays
// SPARES: pair_of_gathers
// LEAVES: gather gather subtract
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<9xf32>, %arg2: tensor<5xi32>) -> tensor<5xf32> {
  %0 = "stablehlo.gather"(%arg0, %arg2) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<5xi32>) -> tensor<5xf32>
  %1 = "stablehlo.gather"(%arg1, %arg2) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<5xi32>) -> tensor<5xf32>
  %2 = stablehlo.subtract %0, %1 : tensor<5xf32>
  return %2 : tensor<5xf32>
}

// ----- adding nothing
// FIRES: idle_scatter
// LEAVES: nothing
func.func @main(%arg0: tensor<9xi32>, %arg1: tensor<2xi32>) -> tensor<9xi32> {
  %0 = stablehlo.constant dense<0> : tensor<2xi32>
  %1 = "stablehlo.scatter"(%arg0, %arg1, %0) ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    %both = stablehlo.add %old, %new : tensor<i32>
    stablehlo.return %both : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<9xi32>
  return %1 : tensor<9xi32>
}

// ----- writing zeros
// SPARES: idle_scatter
// LEAVES: scatter
func.func @main(%arg0: tensor<9xi32>, %arg1: tensor<2xi32>) -> tensor<9xi32> {
  %0 = stablehlo.constant dense<0> : tensor<2xi32>
  %1 = "stablehlo.scatter"(%arg0, %arg1, %0) ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<9xi32>
  return %1 : tensor<9xi32>
}

// ----- rows side by side
// REACTANT: scatter_to_dynamic_update_slice
// FIRES: regular_scatter
// LEAVES: dynamic_update_slice
func.func @main(%arg0: tensor<50x2xf32>, %arg1: tensor<3x2xf32>) -> tensor<50x2xf32> {
  %0 = stablehlo.constant dense<[3, 4, 5]> : tensor<3xi32>
  %1 = "stablehlo.scatter"(%arg0, %0, %arg1) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<50x2xf32>, tensor<3xi32>, tensor<3x2xf32>) -> tensor<50x2xf32>
  return %1 : tensor<50x2xf32>
}

// ----- one index twice
// SPARES: regular_scatter
// LEAVES: scatter add
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xf32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<3> : tensor<2xi32>
  %1 = "stablehlo.scatter"(%arg0, %0, %arg1) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<9xf32>
  return %1 : tensor<9xf32>
}

// ----- one index, in range
// FIRES: single_scatter
// LEAVES: reshape dynamic_slice add dynamic_update_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<1xi32>, %arg2: tensor<1xf32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<0> : tensor<1xi32>
  %1 = stablehlo.constant dense<8> : tensor<1xi32>
  %2 = stablehlo.clamp %0, %arg1, %1 : tensor<1xi32>
  %3 = "stablehlo.scatter"(%arg0, %2, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  return %3 : tensor<9xf32>
}

// ----- one index, which may be dropped
// SPARES: single_scatter
// LEAVES: scatter
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<1xi32>, %arg2: tensor<1xf32>) -> tensor<9xf32> {
  %0 = "stablehlo.scatter"(%arg0, %arg1, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  return %0 : tensor<9xf32>
}

// ----- a window of zeros, and a pad that is nearly all zeros
// FIRES: add_of_sparse
// LEAVES: dynamic_slice add dynamic_update_slice slice add dynamic_update_slice
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xf32>, %arg2: tensor<i32>, %arg3: tensor<1xi32>, %arg4: tensor<80xi32>) -> (tensor<9xf32>, tensor<80xi32>) {
  %0 = stablehlo.constant dense<-0.0> : tensor<9xf32>
  %1 = stablehlo.dynamic_update_slice %0, %arg1, %arg2 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<9xf32>
  %3 = stablehlo.constant dense<0> : tensor<i32>
  %4 = stablehlo.pad %arg3, %3, low = [70], high = [9], interior = [0] : (tensor<1xi32>, tensor<i32>) -> tensor<80xi32>
  %5 = stablehlo.add %4, %arg4 : tensor<80xi32>
  return %2, %5 : tensor<9xf32>, tensor<80xi32>
}

// ----- +0 changes a -0 outside the window
// SPARES: add_of_sparse
// LEAVES: dynamic_update_slice add
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xf32>, %arg2: tensor<i32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<9xf32>
  %1 = stablehlo.dynamic_update_slice %0, %arg1, %arg2 : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<9xf32>
  return %2 : tensor<9xf32>
}

// ----- a sum that starts from +0 holds no -0
// FIRES: add_of_sparse
// LEAVES: and while compare dynamic_slice add dynamic_update_slice add
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<i32>) -> tensor<9xf32> {
  %zeros = stablehlo.constant dense<0.0> : tensor<9xf32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %first = stablehlo.and %arg1, %one : tensor<i32>
  %0:2 = stablehlo.while(%i = %first, %sum = %zeros) : tensor<i32>, tensor<9xf32>
  cond {
    %more = stablehlo.compare LT, %i, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %term = stablehlo.dynamic_update_slice %zeros, %arg0, %i : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
    %added = stablehlo.add %sum, %term : tensor<9xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %added : tensor<i32>, tensor<9xf32>
  }
  return %0#1 : tensor<9xf32>
}

// ----- unless the loop makes one
// SPARES: add_of_sparse
// LEAVES: and while compare dynamic_update_slice add negate add
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<i32>) -> tensor<9xf32> {
  %zeros = stablehlo.constant dense<0.0> : tensor<9xf32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %first = stablehlo.and %arg1, %one : tensor<i32>
  %0:2 = stablehlo.while(%i = %first, %sum = %zeros) : tensor<i32>, tensor<9xf32>
  cond {
    %more = stablehlo.compare LT, %i, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %term = stablehlo.dynamic_update_slice %zeros, %arg0, %i : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
    %added = stablehlo.add %sum, %term : tensor<9xf32>
    %flipped = stablehlo.negate %added : tensor<9xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %flipped : tensor<i32>, tensor<9xf32>
  }
  return %0#1 : tensor<9xf32>
}

// ----- a scatter into zeros
// FAST-MATH
// FIRES: add_of_sparse_fast
// LEAVES: scatter add
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xi32>, %arg2: tensor<2xf32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<9xf32>
  %1 = "stablehlo.scatter"(%0, %arg1, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<9xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<9xf32>
  return %2 : tensor<9xf32>
}

// ----- a scatter that overwrites
// FAST-MATH
// SPARES: add_of_sparse_fast
// LEAVES: scatter add
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xi32>, %arg2: tensor<2xf32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<9xf32>
  %1 = "stablehlo.scatter"(%0, %arg1, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<9xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<9xf32>
  return %2 : tensor<9xf32>
}
