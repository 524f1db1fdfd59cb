// One op for each way that the printer writes one.
module {
  func.func @main(%x: tensor<2x4xf32>, %i: tensor<i32>, %image: tensor<1x5x2xf32>,
                  %kernel: tensor<2x2x3xf32>, %state: tensor<2xui64>)
      -> (tensor<2x4xf32>, tensor<i32>) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %odd = stablehlo.constant dense<[0x7FC00001, 0xFF800000, -0.0, 1.0e-45, 0.1]> : tensor<5xf32>
    %z = stablehlo.constant dense<[(1.0, -2.5), (0.0, 1.0)]> : tensor<2xcomplex<f64>>
    %none = stablehlo.constant dense<> : tensor<0x3xi8>
    %nibbles = stablehlo.constant dense<[[-8, 7], [0, -1]]> : tensor<2x2xi4>
    %at = stablehlo.constant dense<[[1], [0]]> : tensor<2x1xi32>
    %iota = stablehlo.iota dim = 1 : tensor<2x4xf32>
    %sum = stablehlo.add %x, %iota : tensor<2x4xf32>
    %erf = chlo.erf %sum : tensor<2x4xf32> -> tensor<2x4xf32>
    %next = chlo.next_after %erf, %x : tensor<2x4xf32>, tensor<2x4xf32> -> tensor<2x4xf32>
    %top:2 = chlo.top_k(%x, k = 2) : tensor<2x4xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
    %less = stablehlo.compare LT, %x, %next, TOTALORDER : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xi1>
    %pick = stablehlo.select %less, %x, %sum : tensor<2x4xi1>, tensor<2x4xf32>
    %clamp = stablehlo.clamp %zero, %pick, %zero : (tensor<f32>, tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32>
    %pair = stablehlo.complex %x, %x : tensor<2x4xcomplex<f32>>
    %fft = stablehlo.fft %pair, type = IFFT, length = [4] : (tensor<2x4xcomplex<f32>>) -> tensor<2x4xcomplex<f32>>
    %bits = stablehlo.bitcast_convert %x : (tensor<2x4xf32>) -> tensor<2x4x2xui16>
    %half = stablehlo.reduce_precision %x, format = e5m10 : tensor<2x4xf32>
    %wide = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> tensor<2x2xf32>
    %turned = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
    %back = stablehlo.reverse %x, dims = [0, 1] : tensor<2x4xf32>
    %cut = stablehlo.slice %x [0:2, 1:4:2] : (tensor<2x4xf32>) -> tensor<2x2xf32>
    %one = stablehlo.slice %zero [] : (tensor<f32>) -> tensor<f32>
    %padded = stablehlo.pad %cut, %zero, low = [0, -1], high = [0, 2], interior = [0, 1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x4xf32>
    %both = stablehlo.concatenate %cut, %wide, dim = 1 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x4xf32>
    %window = stablehlo.dynamic_slice %x, %i, %i, sizes = [2, 2] : (tensor<2x4xf32>, tensor<i32>, tensor<i32>) -> tensor<2x2xf32>
    %patched = stablehlo.dynamic_update_slice %x, %window, %i, %i : (tensor<2x4xf32>, tensor<2x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x4xf32>
    %rows = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 4>}> : (tensor<2x4xf32>, tensor<2x1xi32>) -> tensor<2x4xf32>
    %put = "stablehlo.scatter"(%x, %at, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = true}> ({
    ^bb0(%old: tensor<f32>, %new: tensor<f32>):
      stablehlo.return %new : tensor<f32>
    }) : (tensor<2x4xf32>, tensor<2x1xi32>, tensor<2x4xf32>) -> tensor<2x4xf32>
    %total = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
    %two:2 = stablehlo.reduce(%cut init: %zero), (%top#1 init: %i) across dimensions = [0] : (tensor<2x2xf32>, tensor<2x2xi32>, tensor<f32>, tensor<i32>) -> (tensor<2xf32>, tensor<2xi32>)
     reducer(%a: tensor<f32>, %b: tensor<f32>) (%c: tensor<i32>, %d: tensor<i32>) {
      stablehlo.return %b, %c : tensor<f32>, tensor<i32>
    }
    %pool = "stablehlo.reduce_window"(%x, %zero) <{padding = dense<[[0, 0], [1, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 2>, window_dimensions = array<i64: 1, 2>, window_strides = array<i64: 1, 2>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %most = stablehlo.maximum %a, %b : tensor<f32>
      stablehlo.return %most : tensor<f32>
    }) : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x2xf32>
    %unpool = "stablehlo.select_and_scatter"(%x, %pool, %zero) <{window_dimensions = array<i64: 1, 2>, window_strides = array<i64: 1, 2>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %keep = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %keep : tensor<i1>
    }, {
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %added = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %added : tensor<f32>
    }) : (tensor<2x4xf32>, tensor<2x2xf32>, tensor<f32>) -> tensor<2x4xf32>
    %gram = stablehlo.dot_general %x, %turned, contracting_dims = [1] x [0], precision = [HIGHEST, DEFAULT] : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<2x2xf32>
    %norms = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [1] x [1] : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2xf32>
    %conv = stablehlo.convolution(%image, %kernel) dim_numbers = [b, 0, f]x[0, i, o]->[b, f, 0], window = {stride = [2], pad = [[1, 0]], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x2xf32>, tensor<2x2x3xf32>) -> tensor<1x3x3xf32>
    %sorted = "stablehlo.sort"(%x) <{is_stable = true}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %before = stablehlo.compare LT, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %before : tensor<i1>
    }) : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %root = stablehlo.cholesky %gram, lower = true : tensor<2x2xf32>
    %upper = stablehlo.cholesky %gram : tensor<2x2xf32>
    %solved = "stablehlo.triangular_solve"(%root, %x) <{left_side = true, lower = true, transpose_a = #stablehlo<transpose ADJOINT>, unit_diagonal = false}> : (tensor<2x2xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
    %random:2 = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>)
    %normed:3 = "stablehlo.batch_norm_training"(%x, %total, %norms) <{epsilon = 1.0e-03 : f32, feature_index = 0 : i64}> : (tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>)
    %mapped = "stablehlo.map"(%x) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%a: tensor<f32>):
      stablehlo.return %a : tensor<f32>
    }) : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %size = stablehlo.get_dimension_size %x, dim = 1 : (tensor<2x4xf32>) -> tensor<i32>
    %shape = stablehlo.constant dense<[2, 4]> : tensor<2xi32>
    %counted = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi32>) -> tensor<?x4xf32>
    %token = stablehlo.after_all : !stablehlo.token
    %held:2 = stablehlo.optimization_barrier %put, %size : tensor<2x4xf32>, tensor<i32>
    %chosen = "stablehlo.case"(%i) ({
      stablehlo.return %solved : tensor<2x4xf32>
    }, {
      %twice = func.call @"times two"(%held#0) : (tensor<2x4xf32>) -> tensor<2x4xf32>
      stablehlo.return %twice : tensor<2x4xf32>
    }) : (tensor<i32>) -> tensor<2x4xf32>
    %custom = stablehlo.custom_call @lapack_sgeqrf_ffi(%x) {mhlo.backend_config = {}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>]} : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %loop:2 = stablehlo.while(%value = %chosen, %step = %i) : tensor<2x4xf32>, tensor<i32> attributes {reagent.checkpoints = 4 : i64}
    cond {
      %go = stablehlo.compare LT, %step, %size, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %later = stablehlo.add %step, %size : tensor<i32>
      stablehlo.return %value, %later : tensor<2x4xf32>, tensor<i32>
    }
    return %loop#0, %loop#1 : tensor<2x4xf32>, tensor<i32>
  }
  func.func private @"times two"(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
    %0 = stablehlo.add %x, %x : tensor<2x4xf32>
    return %0 : tensor<2x4xf32>
  }
}
