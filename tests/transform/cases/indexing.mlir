// Ops that move elements by indices known at run time. Random indices lie in [-4, 4].

func.func @dynamic_slice(%x: tensor<5x4xf64>, %i: tensor<i32>, %j: tensor<i32>) -> (tensor<2x3xf64>) {
  %y = stablehlo.dynamic_slice %x, %i, %j, sizes = [2, 3] : (tensor<5x4xf64>, tensor<i32>, tensor<i32>) -> tensor<2x3xf64>
  return %y : tensor<2x3xf64>
}

func.func @dynamic_update_slice(%x: tensor<5x4xf64>, %u: tensor<2x3xf64>, %i: tensor<i32>, %j: tensor<i32>) -> (tensor<5x4xf64>) {
  %y = stablehlo.dynamic_update_slice %x, %u, %i, %j : (tensor<5x4xf64>, tensor<2x3xf64>, tensor<i32>, tensor<i32>) -> tensor<5x4xf64>
  return %y : tensor<5x4xf64>
}

func.func @gather_windows(%x: tensor<5x4xcomplex<f64>>, %i: tensor<2x6xi32>) -> (tensor<3x6xcomplex<f64>>) {
  %y = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [1], start_index_map = [1, 0], index_vector_dim = 0>, slice_sizes = array<i64: 3, 1>}> : (tensor<5x4xcomplex<f64>>, tensor<2x6xi32>) -> tensor<3x6xcomplex<f64>>
  return %y : tensor<3x6xcomplex<f64>>
}

func.func @gather_in_batches(%x: tensor<2x5xf64>, %i: tensor<3x2xi32>) -> (tensor<3x2x2xf64>) {
  %y = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [2], operand_batching_dims = [0], start_indices_batching_dims = [1], start_index_map = [1], index_vector_dim = 2>, slice_sizes = array<i64: 1, 2>}> : (tensor<2x5xf64>, tensor<3x2xi32>) -> tensor<3x2x2xf64>
  return %y : tensor<3x2x2xf64>
}

// These repeat a row, and have two out of range. They falsely promise sorted and unique indices.
func.func @scatter_add(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5, -1, 2]> : tensor<6xi32>
  %y = "stablehlo.scatter"(%x, %i, %u) <{indices_are_sorted = true, unique_indices = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @scatter_subtract(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5, -1, 2]> : tensor<6xi32>
  %y = "stablehlo.scatter"(%x, %i, %u) <{indices_are_sorted = true, unique_indices = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.subtract %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @scatter_multiply(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5, -1, 2]> : tensor<6xi32>
  %y = "stablehlo.scatter"(%x, %i, %u) <{indices_are_sorted = true, unique_indices = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.multiply %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @scatter_maximum(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5, -1, 2]> : tensor<6xi32>
  %y = "stablehlo.scatter"(%x, %i, %u) <{indices_are_sorted = true, unique_indices = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.maximum %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @scatter_set(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5, -1, 2]> : tensor<6xi32>
  %y = "stablehlo.scatter"(%x, %i, %u) <{indices_are_sorted = true, unique_indices = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    stablehlo.return %b : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

// This body neither commutes nor associates.
func.func @scatter_in_order(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5, -1, 2]> : tensor<6xi32>
  %y = "stablehlo.scatter"(%x, %i, %u) <{indices_are_sorted = true, unique_indices = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %s = stablehlo.sine %a : tensor<f64>
    %r = stablehlo.multiply %s, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @scatter_set_in_large(%x: tensor<3x2xf64>, %u: tensor<6x2xf64>) -> (tensor<3x2xf64>) {
  %i = stablehlo.constant dense<[2, 0, 2, 5000, -1, 2]> : tensor<6xi32>
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %large = stablehlo.pad %x, %zero, low = [0, 0], high = [1997, 0], interior = [0, 0] : (tensor<3x2xf64>, tensor<f64>) -> tensor<2000x2xf64>
  %y = "stablehlo.scatter"(%large, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    stablehlo.return %b : tensor<f64>
  }) : (tensor<2000x2xf64>, tensor<6xi32>, tensor<6x2xf64>) -> tensor<2000x2xf64>
  %top = stablehlo.slice %y [0:3, 0:2] : (tensor<2000x2xf64>) -> tensor<3x2xf64>
  return %top : tensor<3x2xf64>
}

func.func @scatter_windows_add(%x: tensor<2x5xf64>, %i: tensor<1x2x4xi32>, %u: tensor<3x2x4xf64>) -> (tensor<2x5xf64>) {
  %y = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], input_batching_dims = [0], scatter_indices_batching_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 0>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<2x5xf64>, tensor<1x2x4xi32>, tensor<3x2x4xf64>) -> tensor<2x5xf64>
  return %y : tensor<2x5xf64>
}

func.func @scatter_windows_set(%x: tensor<2x5xf64>, %i: tensor<1x2x4xi32>, %u: tensor<3x2x4xf64>) -> (tensor<2x5xf64>) {
  %y = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], input_batching_dims = [0], scatter_indices_batching_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 0>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    stablehlo.return %b : tensor<f64>
  }) : (tensor<2x5xf64>, tensor<1x2x4xi32>, tensor<3x2x4xf64>) -> tensor<2x5xf64>
  return %y : tensor<2x5xf64>
}

func.func @scatter_windows_minimum(%x: tensor<2x5xf64>, %i: tensor<1x2x4xi32>, %u: tensor<3x2x4xf64>) -> (tensor<2x5xf64>) {
  %y = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], input_batching_dims = [0], scatter_indices_batching_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 0>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.minimum %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<2x5xf64>, tensor<1x2x4xi32>, tensor<3x2x4xf64>) -> tensor<2x5xf64>
  return %y : tensor<2x5xf64>
}

func.func @scatter_one_window(%x: tensor<3x2xf64>, %i: tensor<1xi32>, %u: tensor<1x2xf64>) -> (tensor<3x2xf64>) {
  %y = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %s = stablehlo.add %a, %b : tensor<f64>
    %p = stablehlo.multiply %a, %b : tensor<f64>
    %r = stablehlo.subtract %s, %p : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2xf64>, tensor<1xi32>, tensor<1x2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @sort(%keys: tensor<5x2xf64>, %values: tensor<5x2xcomplex<f64>>) -> (tensor<5x2xf64>, tensor<5x2xcomplex<f64>>) {
  %y:2 = "stablehlo.sort"(%keys, %values) <{dimension = 0 : i64}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>, %c: tensor<complex<f64>>, %d: tensor<complex<f64>>):
    %r = stablehlo.compare LT, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
    stablehlo.return %r : tensor<i1>
  }) : (tensor<5x2xf64>, tensor<5x2xcomplex<f64>>) -> (tensor<5x2xf64>, tensor<5x2xcomplex<f64>>)
  return %y#0, %y#1 : tensor<5x2xf64>, tensor<5x2xcomplex<f64>>
}

func.func @top_k(%x: tensor<2x6xf64>) -> (tensor<2x3xf64>, tensor<2x3xi32>) {
  %y:2 = chlo.top_k(%x, k = 3) : tensor<2x6xf64> -> (tensor<2x3xf64>, tensor<2x3xi32>)
  return %y#0, %y#1 : tensor<2x3xf64>, tensor<2x3xi32>
}
