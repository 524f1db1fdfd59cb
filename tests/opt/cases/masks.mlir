// Selects between an array and writes to it.

// ----- one write, kept or dropped
// FIRES: select_of_writes
// LEAVES: dynamic_slice broadcast_in_dim select dynamic_update_slice
!all = tensor<70xf32>
func.func @main(%x: !all, %u: tensor<2xf32>, %i: tensor<i32>, %p: tensor<i1>) -> !all {
  %0 = stablehlo.dynamic_update_slice %x, %u, %i : (!all, tensor<2xf32>, tensor<i32>) -> !all
  %1 = stablehlo.select %p, %0, %x : tensor<i1>, !all
  return %1 : !all
}

// ----- each side writes, and the mask differs from element to element
// FIRES: select_of_writes
// LEAVES: dynamic_slice dynamic_slice select dynamic_update_slice dynamic_slice dynamic_slice select dynamic_update_slice
!all = tensor<70xf32>
!part = tensor<8xf32>
func.func @main(%x: !all, %u: !part, %v: !part, %i: tensor<i32>, %j: tensor<i32>, %p: tensor<70xi1>) -> !all {
  %0 = stablehlo.dynamic_update_slice %x, %u, %i : (!all, !part, tensor<i32>) -> !all
  %1 = stablehlo.dynamic_update_slice %x, %v, %j : (!all, !part, tensor<i32>) -> !all
  %2 = stablehlo.select %p, %0, %1 : tensor<70xi1>, !all
  return %2 : !all
}

// ----- a scatter for each lane
// FIRES: select_of_writes
// LEAVES: broadcast_in_dim gather reshape select scatter add
!all = tensor<4x20xi32>
func.func @main(%x: !all, %u: tensor<4xi32>, %i: tensor<4x1xi32>, %p: tensor<4xi1>) -> !all {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) : (!all, tensor<4x1xi32>, tensor<4xi32>) -> !all
  %mask = stablehlo.broadcast_in_dim %p, dims = [0] : (tensor<4xi1>) -> tensor<4x20xi1>
  %1 = stablehlo.select %mask, %x, %0 : tensor<4x20xi1>, !all
  return %1 : !all
}

// ----- writes that are read, perhaps twice to one place, are undone
// FIRES: select_of_writes
// LEAVES: scatter add dynamic_slice broadcast_in_dim dynamic_slice broadcast_in_dim select dynamic_update_slice gather gather gather select scatter
!all = tensor<70xi32>
!part = tensor<3xi32>
func.func @main(%x: !all, %u: tensor<9xi32>, %i: tensor<9x1xi32>, %j: tensor<i32>, %k: tensor<i32>, %p: tensor<i1>) -> !all {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) : (!all, tensor<9x1xi32>, tensor<9xi32>) -> !all
  %1 = stablehlo.dynamic_slice %0, %j, sizes = [3] : (!all, tensor<i32>) -> !part
  %2 = stablehlo.dynamic_update_slice %0, %1, %k : (!all, !part, tensor<i32>) -> !all
  %3 = stablehlo.select %p, %2, %x : tensor<i1>, !all
  return %3 : !all
}

// ----- a mask that may cut through a scatter's window
// FIRES: select_of_writes
// LEAVES: gather scatter gather gather select scatter
!all = tensor<20x4xf32>
func.func @main(%x: !all, %u: tensor<2x4xf32>, %i: tensor<2x1xi32>, %p: tensor<20x4xi1>) -> !all {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (!all, tensor<2x1xi32>, tensor<2x4xf32>) -> !all
  %1 = stablehlo.select %p, %0, %x : tensor<20x4xi1>, !all
  return %1 : !all
}

// ----- a write to another array
// SPARES: select_of_writes
// LEAVES: dynamic_update_slice broadcast_in_dim select
!all = tensor<70xf32>
func.func @main(%x: !all, %y: !all, %u: tensor<2xf32>, %i: tensor<i32>, %p: tensor<i1>) -> !all {
  %0 = stablehlo.dynamic_update_slice %y, %u, %i : (!all, tensor<2xf32>, tensor<i32>) -> !all
  %1 = stablehlo.select %p, %0, %x : tensor<i1>, !all
  return %1 : !all
}
