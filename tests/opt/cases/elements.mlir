// Element-by-element code. test_elements.c has the long programs.

// ----- elements in any order
// FIRES: concatenate_of_elements
// LEAVES: gather
func.func @main(%arg0: tensor<9xf32>) -> tensor<8xf32> {
  %0 = stablehlo.slice %arg0 [5:6] : (tensor<9xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [0:1] : (tensor<9xf32>) -> tensor<1xf32>
  %2 = stablehlo.slice %arg0 [7:8] : (tensor<9xf32>) -> tensor<1xf32>
  %3 = stablehlo.slice %arg0 [2:3] : (tensor<9xf32>) -> tensor<1xf32>
  %4 = stablehlo.slice %arg0 [8:9] : (tensor<9xf32>) -> tensor<1xf32>
  %5 = stablehlo.slice %arg0 [4:5] : (tensor<9xf32>) -> tensor<1xf32>
  %6 = stablehlo.slice %arg0 [1:2] : (tensor<9xf32>) -> tensor<1xf32>
  %7 = stablehlo.slice %arg0 [6:7] : (tensor<9xf32>) -> tensor<1xf32>
  %8 = stablehlo.concatenate %0, %1, %2, %3, %4, %5, %6, %7, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<8xf32>
  return %8 : tensor<8xf32>
}

// ----- a roll
// SPARES: concatenate_of_elements
// LEAVES: slice slice concatenate
func.func @main(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.slice %arg0 [3:4] : (tensor<4xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [0:1] : (tensor<4xf32>) -> tensor<1xf32>
  %2 = stablehlo.slice %arg0 [1:2] : (tensor<4xf32>) -> tensor<1xf32>
  %3 = stablehlo.slice %arg0 [2:3] : (tensor<4xf32>) -> tensor<1xf32>
  %4 = stablehlo.concatenate %0, %1, %2, %3, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<4xf32>
  return %4 : tensor<4xf32>
}

// ----- one op on eight elements
// FIRES: vectorize
// LEAVES: sine slice slice slice slice slice slice slice slice
func.func @main(%arg0: tensor<8xf32>) -> (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<8xf32>) -> tensor<1xf32>
  %1 = stablehlo.sine %0 : tensor<1xf32>
  %2 = stablehlo.slice %arg0 [1:2] : (tensor<8xf32>) -> tensor<1xf32>
  %3 = stablehlo.sine %2 : tensor<1xf32>
  %4 = stablehlo.slice %arg0 [2:3] : (tensor<8xf32>) -> tensor<1xf32>
  %5 = stablehlo.sine %4 : tensor<1xf32>
  %6 = stablehlo.slice %arg0 [3:4] : (tensor<8xf32>) -> tensor<1xf32>
  %7 = stablehlo.sine %6 : tensor<1xf32>
  %8 = stablehlo.slice %arg0 [4:5] : (tensor<8xf32>) -> tensor<1xf32>
  %9 = stablehlo.sine %8 : tensor<1xf32>
  %10 = stablehlo.slice %arg0 [5:6] : (tensor<8xf32>) -> tensor<1xf32>
  %11 = stablehlo.sine %10 : tensor<1xf32>
  %12 = stablehlo.slice %arg0 [6:7] : (tensor<8xf32>) -> tensor<1xf32>
  %13 = stablehlo.sine %12 : tensor<1xf32>
  %14 = stablehlo.slice %arg0 [7:8] : (tensor<8xf32>) -> tensor<1xf32>
  %15 = stablehlo.sine %14 : tensor<1xf32>
  return %1, %3, %5, %7, %9, %11, %13, %15 : tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>
}

// ----- each on the one before
// SPARES: vectorize
// LEAVES: sine sine sine sine sine sine sine sine
func.func @main(%arg0: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.sine %arg0 : tensor<f32>
  %1 = stablehlo.sine %0 : tensor<f32>
  %2 = stablehlo.sine %1 : tensor<f32>
  %3 = stablehlo.sine %2 : tensor<f32>
  %4 = stablehlo.sine %3 : tensor<f32>
  %5 = stablehlo.sine %4 : tensor<f32>
  %6 = stablehlo.sine %5 : tensor<f32>
  %7 = stablehlo.sine %6 : tensor<f32>
  return %7 : tensor<f32>
}

// ----- a sum of integers
// FIRES: chain_to_reduce
// LEAVES: reduce reshape
func.func @main(%arg0: tensor<8xi32>) -> tensor<1xi32> {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<8xi32>) -> tensor<1xi32>
  %1 = stablehlo.slice %arg0 [1:2] : (tensor<8xi32>) -> tensor<1xi32>
  %2 = stablehlo.add %0, %1 : tensor<1xi32>
  %3 = stablehlo.slice %arg0 [2:3] : (tensor<8xi32>) -> tensor<1xi32>
  %4 = stablehlo.add %2, %3 : tensor<1xi32>
  %5 = stablehlo.slice %arg0 [3:4] : (tensor<8xi32>) -> tensor<1xi32>
  %6 = stablehlo.add %4, %5 : tensor<1xi32>
  %7 = stablehlo.slice %arg0 [4:5] : (tensor<8xi32>) -> tensor<1xi32>
  %8 = stablehlo.add %6, %7 : tensor<1xi32>
  %9 = stablehlo.slice %arg0 [5:6] : (tensor<8xi32>) -> tensor<1xi32>
  %10 = stablehlo.add %8, %9 : tensor<1xi32>
  %11 = stablehlo.slice %arg0 [6:7] : (tensor<8xi32>) -> tensor<1xi32>
  %12 = stablehlo.add %10, %11 : tensor<1xi32>
  %13 = stablehlo.slice %arg0 [7:8] : (tensor<8xi32>) -> tensor<1xi32>
  %14 = stablehlo.add %12, %13 : tensor<1xi32>
  return %14 : tensor<1xi32>
}

// ----- a sum of floats has its order
// SPARES: chain_to_reduce
// LEAVES: 15 ops
func.func @main(%arg0: tensor<8xf32>) -> tensor<1xf32> {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<8xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [1:2] : (tensor<8xf32>) -> tensor<1xf32>
  %2 = stablehlo.add %0, %1 : tensor<1xf32>
  %3 = stablehlo.slice %arg0 [2:3] : (tensor<8xf32>) -> tensor<1xf32>
  %4 = stablehlo.add %2, %3 : tensor<1xf32>
  %5 = stablehlo.slice %arg0 [3:4] : (tensor<8xf32>) -> tensor<1xf32>
  %6 = stablehlo.add %4, %5 : tensor<1xf32>
  %7 = stablehlo.slice %arg0 [4:5] : (tensor<8xf32>) -> tensor<1xf32>
  %8 = stablehlo.add %6, %7 : tensor<1xf32>
  %9 = stablehlo.slice %arg0 [5:6] : (tensor<8xf32>) -> tensor<1xf32>
  %10 = stablehlo.add %8, %9 : tensor<1xf32>
  %11 = stablehlo.slice %arg0 [6:7] : (tensor<8xf32>) -> tensor<1xf32>
  %12 = stablehlo.add %10, %11 : tensor<1xf32>
  %13 = stablehlo.slice %arg0 [7:8] : (tensor<8xf32>) -> tensor<1xf32>
  %14 = stablehlo.add %12, %13 : tensor<1xf32>
  return %14 : tensor<1xf32>
}

// ----- a sum of floats
// FAST-MATH
// FIRES: chain_to_reduce_fast
// LEAVES: reduce reshape
func.func @main(%arg0: tensor<8xf32>) -> tensor<1xf32> {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<8xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [1:2] : (tensor<8xf32>) -> tensor<1xf32>
  %2 = stablehlo.add %0, %1 : tensor<1xf32>
  %3 = stablehlo.slice %arg0 [2:3] : (tensor<8xf32>) -> tensor<1xf32>
  %4 = stablehlo.add %2, %3 : tensor<1xf32>
  %5 = stablehlo.slice %arg0 [3:4] : (tensor<8xf32>) -> tensor<1xf32>
  %6 = stablehlo.add %4, %5 : tensor<1xf32>
  %7 = stablehlo.slice %arg0 [4:5] : (tensor<8xf32>) -> tensor<1xf32>
  %8 = stablehlo.add %6, %7 : tensor<1xf32>
  %9 = stablehlo.slice %arg0 [5:6] : (tensor<8xf32>) -> tensor<1xf32>
  %10 = stablehlo.add %8, %9 : tensor<1xf32>
  %11 = stablehlo.slice %arg0 [6:7] : (tensor<8xf32>) -> tensor<1xf32>
  %12 = stablehlo.add %10, %11 : tensor<1xf32>
  %13 = stablehlo.slice %arg0 [7:8] : (tensor<8xf32>) -> tensor<1xf32>
  %14 = stablehlo.add %12, %13 : tensor<1xf32>
  return %14 : tensor<1xf32>
}

// ----- a short sum
// FAST-MATH
// SPARES: chain_to_reduce_fast
// LEAVES: slice slice add slice add slice add
func.func @main(%arg0: tensor<8xf32>) -> tensor<1xf32> {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<8xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [1:2] : (tensor<8xf32>) -> tensor<1xf32>
  %2 = stablehlo.add %0, %1 : tensor<1xf32>
  %3 = stablehlo.slice %arg0 [2:3] : (tensor<8xf32>) -> tensor<1xf32>
  %4 = stablehlo.add %2, %3 : tensor<1xf32>
  %5 = stablehlo.slice %arg0 [3:4] : (tensor<8xf32>) -> tensor<1xf32>
  %6 = stablehlo.add %4, %5 : tensor<1xf32>
  return %6 : tensor<1xf32>
}

// ----- writes in any order, one of them twice
// FIRES: fixed_element_writes
// LEAVES: slice slice slice slice slice slice concatenate scatter
func.func @main(%arg0: tensor<8xf32>, %arg1: tensor<99xf32>) -> tensor<99xf32> {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<8xf32>) -> tensor<1xf32>
  %1 = stablehlo.constant dense<9> : tensor<i32>
  %2 = stablehlo.dynamic_update_slice %arg1, %0, %1 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %3 = stablehlo.slice %arg0 [1:2] : (tensor<8xf32>) -> tensor<1xf32>
  %4 = stablehlo.constant dense<3> : tensor<i32>
  %5 = stablehlo.dynamic_update_slice %2, %3, %4 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %6 = stablehlo.slice %arg0 [2:3] : (tensor<8xf32>) -> tensor<1xf32>
  %7 = stablehlo.constant dense<70> : tensor<i32>
  %8 = stablehlo.dynamic_update_slice %5, %6, %7 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %9 = stablehlo.slice %arg0 [3:4] : (tensor<8xf32>) -> tensor<1xf32>
  %10 = stablehlo.constant dense<3> : tensor<i32>
  %11 = stablehlo.dynamic_update_slice %8, %9, %10 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %12 = stablehlo.slice %arg0 [4:5] : (tensor<8xf32>) -> tensor<1xf32>
  %13 = stablehlo.constant dense<5> : tensor<i32>
  %14 = stablehlo.dynamic_update_slice %11, %12, %13 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %15 = stablehlo.slice %arg0 [5:6] : (tensor<8xf32>) -> tensor<1xf32>
  %16 = stablehlo.constant dense<1> : tensor<i32>
  %17 = stablehlo.dynamic_update_slice %14, %15, %16 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %18 = stablehlo.slice %arg0 [6:7] : (tensor<8xf32>) -> tensor<1xf32>
  %19 = stablehlo.constant dense<40> : tensor<i32>
  %20 = stablehlo.dynamic_update_slice %17, %18, %19 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %21 = stablehlo.slice %arg0 [7:8] : (tensor<8xf32>) -> tensor<1xf32>
  %22 = stablehlo.constant dense<8> : tensor<i32>
  %23 = stablehlo.dynamic_update_slice %20, %21, %22 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  return %23 : tensor<99xf32>
}

// ----- a few writes apart
// SPARES: fixed_element_writes neighbouring_updates
// LEAVES: slice dynamic_update_slice slice dynamic_update_slice slice dynamic_update_slice
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<99xf32>) -> tensor<99xf32> {
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<3xf32>) -> tensor<1xf32>
  %1 = stablehlo.constant dense<0> : tensor<i32>
  %2 = stablehlo.dynamic_update_slice %arg1, %0, %1 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %3 = stablehlo.slice %arg0 [1:2] : (tensor<3xf32>) -> tensor<1xf32>
  %4 = stablehlo.constant dense<2> : tensor<i32>
  %5 = stablehlo.dynamic_update_slice %2, %3, %4 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  %6 = stablehlo.slice %arg0 [2:3] : (tensor<3xf32>) -> tensor<1xf32>
  %7 = stablehlo.constant dense<4> : tensor<i32>
  %8 = stablehlo.dynamic_update_slice %5, %6, %7 : (tensor<99xf32>, tensor<1xf32>, tensor<i32>) -> tensor<99xf32>
  return %8 : tensor<99xf32>
}

// ----- rows side by side
// FIRES: neighbouring_updates
// LEAVES: concatenate dynamic_update_slice
func.func @main(%arg0: tensor<40x3xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<1x3xf32>) -> tensor<40x3xf32> {
  %0 = stablehlo.constant dense<4> : tensor<i32>
  %1 = stablehlo.constant dense<0> : tensor<i32>
  %2 = stablehlo.dynamic_update_slice %arg0, %arg1, %0, %1 : (tensor<40x3xf32>, tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<40x3xf32>
  %3 = stablehlo.constant dense<3> : tensor<i32>
  %4 = stablehlo.constant dense<0> : tensor<i32>
  %5 = stablehlo.dynamic_update_slice %2, %arg2, %3, %4 : (tensor<40x3xf32>, tensor<1x3xf32>, tensor<i32>, tensor<i32>) -> tensor<40x3xf32>
  return %5 : tensor<40x3xf32>
}

// ----- updates that overlap
// SPARES: neighbouring_updates
// LEAVES: dynamic_update_slice dynamic_update_slice
func.func @main(%arg0: tensor<99xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> tensor<99xf32> {
  %0 = stablehlo.constant dense<4> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %arg1, %0 : (tensor<99xf32>, tensor<3xf32>, tensor<i32>) -> tensor<99xf32>
  %2 = stablehlo.constant dense<6> : tensor<i32>
  %3 = stablehlo.dynamic_update_slice %1, %arg2, %2 : (tensor<99xf32>, tensor<3xf32>, tensor<i32>) -> tensor<99xf32>
  return %3 : tensor<99xf32>
}

// ----- writes at run-time indices
// FIRES: indexed_element_writes
// LEAVES: convert maximum minimum iota iota compare broadcast_in_dim broadcast_in_dim compare and reduce select reshape scatter
func.func @main(%arg0: tensor<16xi32>, %arg1: tensor<16xf32>, %arg2: tensor<9xf32>) -> tensor<9xf32> {
  %0 = stablehlo.slice %arg1 [0:1] : (tensor<16xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [0:1] : (tensor<16xi32>) -> tensor<1xi32>
  %2 = stablehlo.reshape %1 : (tensor<1xi32>) -> tensor<i32>
  %3 = stablehlo.dynamic_update_slice %arg2, %0, %2 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %4 = stablehlo.slice %arg1 [1:2] : (tensor<16xf32>) -> tensor<1xf32>
  %5 = stablehlo.slice %arg0 [1:2] : (tensor<16xi32>) -> tensor<1xi32>
  %6 = stablehlo.reshape %5 : (tensor<1xi32>) -> tensor<i32>
  %7 = stablehlo.dynamic_update_slice %3, %4, %6 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %8 = stablehlo.slice %arg1 [2:3] : (tensor<16xf32>) -> tensor<1xf32>
  %9 = stablehlo.slice %arg0 [2:3] : (tensor<16xi32>) -> tensor<1xi32>
  %10 = stablehlo.reshape %9 : (tensor<1xi32>) -> tensor<i32>
  %11 = stablehlo.dynamic_update_slice %7, %8, %10 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %12 = stablehlo.slice %arg1 [3:4] : (tensor<16xf32>) -> tensor<1xf32>
  %13 = stablehlo.slice %arg0 [3:4] : (tensor<16xi32>) -> tensor<1xi32>
  %14 = stablehlo.reshape %13 : (tensor<1xi32>) -> tensor<i32>
  %15 = stablehlo.dynamic_update_slice %11, %12, %14 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %16 = stablehlo.slice %arg1 [4:5] : (tensor<16xf32>) -> tensor<1xf32>
  %17 = stablehlo.slice %arg0 [4:5] : (tensor<16xi32>) -> tensor<1xi32>
  %18 = stablehlo.reshape %17 : (tensor<1xi32>) -> tensor<i32>
  %19 = stablehlo.dynamic_update_slice %15, %16, %18 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %20 = stablehlo.slice %arg1 [5:6] : (tensor<16xf32>) -> tensor<1xf32>
  %21 = stablehlo.slice %arg0 [5:6] : (tensor<16xi32>) -> tensor<1xi32>
  %22 = stablehlo.reshape %21 : (tensor<1xi32>) -> tensor<i32>
  %23 = stablehlo.dynamic_update_slice %19, %20, %22 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %24 = stablehlo.slice %arg1 [6:7] : (tensor<16xf32>) -> tensor<1xf32>
  %25 = stablehlo.slice %arg0 [6:7] : (tensor<16xi32>) -> tensor<1xi32>
  %26 = stablehlo.reshape %25 : (tensor<1xi32>) -> tensor<i32>
  %27 = stablehlo.dynamic_update_slice %23, %24, %26 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %28 = stablehlo.slice %arg1 [7:8] : (tensor<16xf32>) -> tensor<1xf32>
  %29 = stablehlo.slice %arg0 [7:8] : (tensor<16xi32>) -> tensor<1xi32>
  %30 = stablehlo.reshape %29 : (tensor<1xi32>) -> tensor<i32>
  %31 = stablehlo.dynamic_update_slice %27, %28, %30 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %32 = stablehlo.slice %arg1 [8:9] : (tensor<16xf32>) -> tensor<1xf32>
  %33 = stablehlo.slice %arg0 [8:9] : (tensor<16xi32>) -> tensor<1xi32>
  %34 = stablehlo.reshape %33 : (tensor<1xi32>) -> tensor<i32>
  %35 = stablehlo.dynamic_update_slice %31, %32, %34 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %36 = stablehlo.slice %arg1 [9:10] : (tensor<16xf32>) -> tensor<1xf32>
  %37 = stablehlo.slice %arg0 [9:10] : (tensor<16xi32>) -> tensor<1xi32>
  %38 = stablehlo.reshape %37 : (tensor<1xi32>) -> tensor<i32>
  %39 = stablehlo.dynamic_update_slice %35, %36, %38 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %40 = stablehlo.slice %arg1 [10:11] : (tensor<16xf32>) -> tensor<1xf32>
  %41 = stablehlo.slice %arg0 [10:11] : (tensor<16xi32>) -> tensor<1xi32>
  %42 = stablehlo.reshape %41 : (tensor<1xi32>) -> tensor<i32>
  %43 = stablehlo.dynamic_update_slice %39, %40, %42 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %44 = stablehlo.slice %arg1 [11:12] : (tensor<16xf32>) -> tensor<1xf32>
  %45 = stablehlo.slice %arg0 [11:12] : (tensor<16xi32>) -> tensor<1xi32>
  %46 = stablehlo.reshape %45 : (tensor<1xi32>) -> tensor<i32>
  %47 = stablehlo.dynamic_update_slice %43, %44, %46 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %48 = stablehlo.slice %arg1 [12:13] : (tensor<16xf32>) -> tensor<1xf32>
  %49 = stablehlo.slice %arg0 [12:13] : (tensor<16xi32>) -> tensor<1xi32>
  %50 = stablehlo.reshape %49 : (tensor<1xi32>) -> tensor<i32>
  %51 = stablehlo.dynamic_update_slice %47, %48, %50 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %52 = stablehlo.slice %arg1 [13:14] : (tensor<16xf32>) -> tensor<1xf32>
  %53 = stablehlo.slice %arg0 [13:14] : (tensor<16xi32>) -> tensor<1xi32>
  %54 = stablehlo.reshape %53 : (tensor<1xi32>) -> tensor<i32>
  %55 = stablehlo.dynamic_update_slice %51, %52, %54 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %56 = stablehlo.slice %arg1 [14:15] : (tensor<16xf32>) -> tensor<1xf32>
  %57 = stablehlo.slice %arg0 [14:15] : (tensor<16xi32>) -> tensor<1xi32>
  %58 = stablehlo.reshape %57 : (tensor<1xi32>) -> tensor<i32>
  %59 = stablehlo.dynamic_update_slice %55, %56, %58 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  %60 = stablehlo.slice %arg1 [15:16] : (tensor<16xf32>) -> tensor<1xf32>
  %61 = stablehlo.slice %arg0 [15:16] : (tensor<16xi32>) -> tensor<1xi32>
  %62 = stablehlo.reshape %61 : (tensor<1xi32>) -> tensor<i32>
  %63 = stablehlo.dynamic_update_slice %59, %60, %62 : (tensor<9xf32>, tensor<1xf32>, tensor<i32>) -> tensor<9xf32>
  return %63 : tensor<9xf32>
}

// ----- too few of them
// FAST-MATH
// SPARES: indexed_element_writes indexed_element_writes_fast
// LEAVES: slice scatter add slice scatter add
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<2xi32>, %arg2: tensor<1xf32>) -> tensor<9xf32> {
  %0 = stablehlo.slice %arg1 [0:1] : (tensor<2xi32>) -> tensor<1xi32>
  %1 = "stablehlo.scatter"(%arg0, %0, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %2 = stablehlo.slice %arg1 [1:2] : (tensor<2xi32>) -> tensor<1xi32>
  %3 = "stablehlo.scatter"(%1, %2, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  return %3 : tensor<9xf32>
}

// ----- float sums at run-time indices
// FAST-MATH
// FIRES: indexed_element_writes_fast
// LEAVES: convert reshape reshape broadcast_in_dim scatter add
func.func @main(%arg0: tensor<9xf32>, %arg1: tensor<16xi32>, %arg2: tensor<1xf32>) -> tensor<9xf32> {
  %0 = stablehlo.slice %arg1 [0:1] : (tensor<16xi32>) -> tensor<1xi32>
  %1 = "stablehlo.scatter"(%arg0, %0, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %2 = stablehlo.slice %arg1 [1:2] : (tensor<16xi32>) -> tensor<1xi32>
  %3 = "stablehlo.scatter"(%1, %2, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %4 = stablehlo.slice %arg1 [2:3] : (tensor<16xi32>) -> tensor<1xi32>
  %5 = "stablehlo.scatter"(%3, %4, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %6 = stablehlo.slice %arg1 [3:4] : (tensor<16xi32>) -> tensor<1xi32>
  %7 = "stablehlo.scatter"(%5, %6, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %8 = stablehlo.slice %arg1 [4:5] : (tensor<16xi32>) -> tensor<1xi32>
  %9 = "stablehlo.scatter"(%7, %8, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %10 = stablehlo.slice %arg1 [5:6] : (tensor<16xi32>) -> tensor<1xi32>
  %11 = "stablehlo.scatter"(%9, %10, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %12 = stablehlo.slice %arg1 [6:7] : (tensor<16xi32>) -> tensor<1xi32>
  %13 = "stablehlo.scatter"(%11, %12, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %14 = stablehlo.slice %arg1 [7:8] : (tensor<16xi32>) -> tensor<1xi32>
  %15 = "stablehlo.scatter"(%13, %14, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %16 = stablehlo.slice %arg1 [8:9] : (tensor<16xi32>) -> tensor<1xi32>
  %17 = "stablehlo.scatter"(%15, %16, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %18 = stablehlo.slice %arg1 [9:10] : (tensor<16xi32>) -> tensor<1xi32>
  %19 = "stablehlo.scatter"(%17, %18, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %20 = stablehlo.slice %arg1 [10:11] : (tensor<16xi32>) -> tensor<1xi32>
  %21 = "stablehlo.scatter"(%19, %20, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %22 = stablehlo.slice %arg1 [11:12] : (tensor<16xi32>) -> tensor<1xi32>
  %23 = "stablehlo.scatter"(%21, %22, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %24 = stablehlo.slice %arg1 [12:13] : (tensor<16xi32>) -> tensor<1xi32>
  %25 = "stablehlo.scatter"(%23, %24, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %26 = stablehlo.slice %arg1 [13:14] : (tensor<16xi32>) -> tensor<1xi32>
  %27 = "stablehlo.scatter"(%25, %26, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %28 = stablehlo.slice %arg1 [14:15] : (tensor<16xi32>) -> tensor<1xi32>
  %29 = "stablehlo.scatter"(%27, %28, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  %30 = stablehlo.slice %arg1 [15:16] : (tensor<16xi32>) -> tensor<1xi32>
  %31 = "stablehlo.scatter"(%29, %30, %arg2) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %both = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %both : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<9xf32>, tensor<1xi32>, tensor<1xf32>) -> tensor<9xf32>
  return %31 : tensor<9xf32>
}

// ----- the first that is not zero
// FIRES: first_nonzero
// LEAVES: and iota compare select reduce dynamic_slice
func.func @main(%arg0: tensor<8xi32>) -> tensor<1xi32> {
  %zero = stablehlo.constant dense<0> : tensor<1xi32>
  %mask = stablehlo.constant dense<[0, 0, 7, 0, 6, 0, 7, 4]> : tensor<8xi32>
  %x = stablehlo.and %arg0, %mask : tensor<8xi32>
  %w0 = stablehlo.slice %x [0:1] : (tensor<8xi32>) -> tensor<1xi32>
  %x1 = stablehlo.slice %x [1:2] : (tensor<8xi32>) -> tensor<1xi32>
  %p1 = stablehlo.compare EQ, %w0, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w1 = stablehlo.select %p1, %x1, %w0 : tensor<1xi1>, tensor<1xi32>
  %x2 = stablehlo.slice %x [2:3] : (tensor<8xi32>) -> tensor<1xi32>
  %p2 = stablehlo.compare EQ, %w1, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w2 = stablehlo.select %p2, %x2, %w1 : tensor<1xi1>, tensor<1xi32>
  %x3 = stablehlo.slice %x [3:4] : (tensor<8xi32>) -> tensor<1xi32>
  %p3 = stablehlo.compare EQ, %w2, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w3 = stablehlo.select %p3, %x3, %w2 : tensor<1xi1>, tensor<1xi32>
  %x4 = stablehlo.slice %x [4:5] : (tensor<8xi32>) -> tensor<1xi32>
  %p4 = stablehlo.compare EQ, %w3, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w4 = stablehlo.select %p4, %x4, %w3 : tensor<1xi1>, tensor<1xi32>
  %x5 = stablehlo.slice %x [5:6] : (tensor<8xi32>) -> tensor<1xi32>
  %p5 = stablehlo.compare EQ, %w4, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w5 = stablehlo.select %p5, %x5, %w4 : tensor<1xi1>, tensor<1xi32>
  %x6 = stablehlo.slice %x [6:7] : (tensor<8xi32>) -> tensor<1xi32>
  %p6 = stablehlo.compare EQ, %w5, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w6 = stablehlo.select %p6, %x6, %w5 : tensor<1xi1>, tensor<1xi32>
  %x7 = stablehlo.slice %x [7:8] : (tensor<8xi32>) -> tensor<1xi32>
  %p7 = stablehlo.compare EQ, %w6, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w7 = stablehlo.select %p7, %x7, %w6 : tensor<1xi1>, tensor<1xi32>
  return %w7 : tensor<1xi32>
}

// ----- the last before a zero
// SPARES: first_nonzero
// LEAVES: 23 ops
func.func @main(%arg0: tensor<8xi32>) -> tensor<1xi32> {
  %zero = stablehlo.constant dense<0> : tensor<1xi32>
  %mask = stablehlo.constant dense<[0, 0, 7, 0, 6, 0, 7, 4]> : tensor<8xi32>
  %x = stablehlo.and %arg0, %mask : tensor<8xi32>
  %w0 = stablehlo.slice %x [0:1] : (tensor<8xi32>) -> tensor<1xi32>
  %x1 = stablehlo.slice %x [1:2] : (tensor<8xi32>) -> tensor<1xi32>
  %p1 = stablehlo.compare NE, %w0, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w1 = stablehlo.select %p1, %x1, %w0 : tensor<1xi1>, tensor<1xi32>
  %x2 = stablehlo.slice %x [2:3] : (tensor<8xi32>) -> tensor<1xi32>
  %p2 = stablehlo.compare NE, %w1, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w2 = stablehlo.select %p2, %x2, %w1 : tensor<1xi1>, tensor<1xi32>
  %x3 = stablehlo.slice %x [3:4] : (tensor<8xi32>) -> tensor<1xi32>
  %p3 = stablehlo.compare NE, %w2, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w3 = stablehlo.select %p3, %x3, %w2 : tensor<1xi1>, tensor<1xi32>
  %x4 = stablehlo.slice %x [4:5] : (tensor<8xi32>) -> tensor<1xi32>
  %p4 = stablehlo.compare NE, %w3, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w4 = stablehlo.select %p4, %x4, %w3 : tensor<1xi1>, tensor<1xi32>
  %x5 = stablehlo.slice %x [5:6] : (tensor<8xi32>) -> tensor<1xi32>
  %p5 = stablehlo.compare NE, %w4, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w5 = stablehlo.select %p5, %x5, %w4 : tensor<1xi1>, tensor<1xi32>
  %x6 = stablehlo.slice %x [6:7] : (tensor<8xi32>) -> tensor<1xi32>
  %p6 = stablehlo.compare NE, %w5, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w6 = stablehlo.select %p6, %x6, %w5 : tensor<1xi1>, tensor<1xi32>
  %x7 = stablehlo.slice %x [7:8] : (tensor<8xi32>) -> tensor<1xi32>
  %p7 = stablehlo.compare NE, %w6, %zero : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
  %w7 = stablehlo.select %p7, %x7, %w6 : tensor<1xi1>, tensor<1xi32>
  return %w7 : tensor<1xi32>
}
