// The source of seeds/*_ops.*. An op's attributes all differ, so that none can pass for another.
!x = tensor<4x6xf32>
!s = tensor<f32>
!n = tensor<i32>
!two = tensor<2xi32>
!at = tensor<3x1xi32>
func.func @main(%x: !x loc("x"), %s: !s loc("odd \22name\22"), %n: !n, %two: !two, %at: !at,
                %image: tensor<2x9x4xf32>, %kernel: tensor<6x3x2xf32>, %square: tensor<4x4xf32>,
                %state: tensor<2xui64>, %narrow: tuple<tensor<f8E4M3FN>, tensor<bf16>>,
                %token: !stablehlo.token, %open: tensor<?x2xcomplex<f64>>) -> !x {
  %bools = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %many = stablehlo.constant dense<true> : tensor<20xi1>
  %bytes = stablehlo.constant dense<[-128, 7]> : tensor<2xi8>
  %odd = stablehlo.constant dense<[0x7FC00001, -0.0]> : tensor<2xf32>
  %splat = stablehlo.constant dense<0.1> : tensor<5x5xf64>
  %none = stablehlo.constant dense<> : tensor<0xui16>
  %kept = stablehlo.constant dense_resource<kept> : tensor<2xf32> // not in VHLO
  %top:2 = chlo.top_k(%x, k = 2) : !x -> (tensor<4x2xf32>, tensor<4x2xi32>) // not in VHLO
  %like = "chlo.constant_like"(%x) {value = -2.5 : f32} : (!x) -> !x // not in VHLO
  %wider = chlo.broadcast_compare %x, %s {comparison_direction = #chlo<comparison_direction GT>} : (!x, !s) -> tensor<4x6xi1> // not in VHLO
  %iota = stablehlo.iota dim = 1 : !x
  %exp = stablehlo.exponential %x : !x
  %order = stablehlo.compare LE, %x, %exp, TOTALORDER : (!x, !x) -> tensor<4x6xi1>
  %rounded = stablehlo.reduce_precision %x, format = e4m7 : !x
  %spectrum = stablehlo.fft %x, type = RFFT, length = [6] : (!x) -> tensor<4x4xcomplex<f32>>
  %spread = stablehlo.broadcast_in_dim %x, dims = [2, 0] : (!x) -> tensor<6x3x4xf32>
  %turned = stablehlo.transpose %spread, dims = [1, 2, 0] : (tensor<6x3x4xf32>) -> tensor<3x4x6xf32>
  %cut = stablehlo.slice %x [0:4:3, 1:5:2] : (!x) -> tensor<2x2xf32>
  %padded = stablehlo.pad %cut, %s, low = [1, -1], high = [0, 3], interior = [1, 2] : (tensor<2x2xf32>, !s) -> !x
  %joined = stablehlo.concatenate %x, %square, dim = 1 : (!x, tensor<4x4xf32>) -> tensor<4x10xf32>
  %window = stablehlo.dynamic_slice %x, %n, %n, sizes = [3, 2] : (!x, !n, !n) -> tensor<3x2xf32>
  %rows = "stablehlo.gather"(%x, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [1], start_index_map = [1], index_vector_dim = 1>, indices_are_sorted = true, slice_sizes = array<i64: 4, 1>} : (!x, !at) -> tensor<4x3xf32>
  %chosen = "stablehlo.dynamic_gather"(%x, %at, %two) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>} : (!x, !at, !two) -> tensor<3x?xf32>
  %put = "stablehlo.scatter"(%x, %at, %rows) ({
  ^bb0(%a: !s, %b: !s):
    stablehlo.return %b : !s
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>, unique_indices = true} : (!x, !at, tensor<4x3xf32>) -> !x
  %pool = "stablehlo.reduce_window"(%x, %s) ({
  ^bb0(%a: !s, %b: !s):
    %most = stablehlo.maximum %a, %b : !s
    stablehlo.return %most : !s
  }) {base_dilations = array<i64: 2, 1>, padding = dense<[[0, 1], [2, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 3>, window_dimensions = array<i64: 3, 2>, window_strides = array<i64: 1, 2>} : (!x, !s) -> tensor<6x3xf32>
  %product = stablehlo.dot_general %turned, %spread, batching_dims = [0] x [1], contracting_dims = [2] x [0], precision = [HIGH, DEFAULT] : (tensor<3x4x6xf32>, tensor<6x3x4xf32>) -> tensor<3x4x4xf32>
  %conv = stablehlo.convolution(%image, %kernel) dim_numbers = [b, 0, f]x[o, 0, i]->[f, b, 0], window = {stride = [4], pad = [[1, 0]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<2x9x4xf32>, tensor<6x3x2xf32>) -> tensor<6x2x3xf32>
  %solved = "stablehlo.triangular_solve"(%square, %x) {left_side = true, lower = false, transpose_a = #stablehlo<transpose TRANSPOSE>, unit_diagonal = true} : (tensor<4x4xf32>, !x) -> !x
  %random:2 = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>)
  %part = stablehlo.get_tuple_element %narrow[1] : (tuple<tensor<f8E4M3FN>, tensor<bf16>>) -> tensor<bf16>
  stablehlo.custom_call @note(%x) {api_version = 2 : i32, backend_config = "a\00b", has_side_effect = true, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = []} : (!x) -> ()
  %loop:2 = stablehlo.while(%value = %put, %left = %n) : !x, !n
  cond {
    %go = stablehlo.compare NE, %left, %n, SIGNED : (!n, !n) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %next = func.call @"times two"(%value) : (!x) -> !x
    stablehlo.return %next, %left : !x, !n
  }
  return %loop#0 : !x
}
func.func private @"times two"(%x: !x) -> !x {
  %sum = stablehlo.add %x, %x : !x
  return %sum : !x
}
{-# dialect_resources: {builtin: {kept: "0x400000000000803F00000040"}} #-} // not in VHLO
