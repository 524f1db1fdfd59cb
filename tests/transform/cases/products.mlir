// Dots, convolutions, Fourier transforms and triangular matrices.

func.func @matrix_product(%x: tensor<2x3xcomplex<f64>>, %w: tensor<3x4xcomplex<f64>>) -> (tensor<2x4xcomplex<f64>>) {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x3xcomplex<f64>>, tensor<3x4xcomplex<f64>>) -> tensor<2x4xcomplex<f64>>
  return %y : tensor<2x4xcomplex<f64>>
}

func.func @dot_with_shuffled_axes(%x: tensor<4x2x3x5xf64>, %w: tensor<5x2x4x2xf64>) -> (tensor<2x3x2xf64>) {
  %y = stablehlo.dot_general %x, %w, batching_dims = [1] x [3], contracting_dims = [3, 0] x [0, 2] : (tensor<4x2x3x5xf64>, tensor<5x2x4x2xf64>) -> tensor<2x3x2xf64>
  return %y : tensor<2x3x2xf64>
}

func.func @outer_product(%x: tensor<3xf64>, %w: tensor<2xf64>) -> (tensor<3x2xf64>) {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [] x [] : (tensor<3xf64>, tensor<2xf64>) -> tensor<3x2xf64>
  return %y : tensor<3x2xf64>
}

func.func @convolution(%x: tensor<2x5x4x2xf64>, %k: tensor<2x3x2x3xf64>) -> (tensor<2x3x3x3xf64>) {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 1], pad = [[1, 1], [-1, 1]], lhs_dilate = [1, 2], rhs_dilate = [1, 2], reverse = [false, true]} {feature_group_count = 1 : i64, batch_group_count = 1 : i64} : (tensor<2x5x4x2xf64>, tensor<2x3x2x3xf64>) -> tensor<2x3x3x3xf64>
  return %y : tensor<2x3x3x3xf64>
}

func.func @feature_groups(%x: tensor<4x2x5xcomplex<f64>>, %k: tensor<2x2x6xcomplex<f64>>) -> (tensor<2x6x2xcomplex<f64>>) {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [f, b, 0]x[0, i, o]->[0, f, b], window = {stride = [3]} {feature_group_count = 2 : i64, batch_group_count = 1 : i64} : (tensor<4x2x5xcomplex<f64>>, tensor<2x2x6xcomplex<f64>>) -> tensor<2x6x2xcomplex<f64>>
  return %y : tensor<2x6x2xcomplex<f64>>
}

func.func @batch_groups(%x: tensor<4x2x5xf64>, %k: tensor<6x2x3xf64>) -> (tensor<2x6x3xf64>) {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {reverse = [true]} {feature_group_count = 1 : i64, batch_group_count = 2 : i64} : (tensor<4x2x5xf64>, tensor<6x2x3xf64>) -> tensor<2x6x3xf64>
  return %y : tensor<2x6x3xf64>
}

func.func @fft(%x: tensor<2x3x4xcomplex<f64>>) -> (tensor<2x3x4xcomplex<f64>>) {
  %y = stablehlo.fft %x, type = FFT, length = [3, 4] : (tensor<2x3x4xcomplex<f64>>) -> tensor<2x3x4xcomplex<f64>>
  return %y : tensor<2x3x4xcomplex<f64>>
}

func.func @inverse_fft(%x: tensor<5xcomplex<f64>>) -> (tensor<5xcomplex<f64>>) {
  %y = stablehlo.fft %x, type = IFFT, length = [5] : (tensor<5xcomplex<f64>>) -> tensor<5xcomplex<f64>>
  return %y : tensor<5xcomplex<f64>>
}

func.func @real_fft_even(%x: tensor<3x4xf64>) -> (tensor<3x3xcomplex<f64>>) {
  %y = stablehlo.fft %x, type = RFFT, length = [3, 4] : (tensor<3x4xf64>) -> tensor<3x3xcomplex<f64>>
  return %y : tensor<3x3xcomplex<f64>>
}

func.func @real_fft_odd(%x: tensor<5xf64>) -> (tensor<3xcomplex<f64>>) {
  %y = stablehlo.fft %x, type = RFFT, length = [5] : (tensor<5xf64>) -> tensor<3xcomplex<f64>>
  return %y : tensor<3xcomplex<f64>>
}

func.func @inverse_real_fft_even(%x: tensor<3x3xcomplex<f64>>) -> (tensor<3x4xf64>) {
  %y = stablehlo.fft %x, type = IRFFT, length = [3, 4] : (tensor<3x3xcomplex<f64>>) -> tensor<3x4xf64>
  return %y : tensor<3x4xf64>
}

func.func @inverse_real_fft_odd(%x: tensor<2x3xcomplex<f64>>) -> (tensor<2x5xf64>) {
  %y = stablehlo.fft %x, type = IRFFT, length = [5] : (tensor<2x3xcomplex<f64>>) -> tensor<2x5xf64>
  return %y : tensor<2x5xf64>
}

func.func @cholesky_lower(%x: tensor<2x2xcomplex<f64>>) -> (tensor<2x2xcomplex<f64>>) {
  %d = stablehlo.constant dense<[[(9.0, 0.0), (0.0, 0.0)], [(0.0, 0.0), (9.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %a = stablehlo.add %x, %d : tensor<2x2xcomplex<f64>>
  %y = stablehlo.cholesky %a, lower = true : tensor<2x2xcomplex<f64>>
  return %y : tensor<2x2xcomplex<f64>>
}

func.func @cholesky_upper(%x: tensor<2x2xcomplex<f64>>) -> (tensor<2x2xcomplex<f64>>) {
  %d = stablehlo.constant dense<[[(9.0, 0.0), (0.0, 0.0)], [(0.0, 0.0), (9.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %a = stablehlo.add %x, %d : tensor<2x2xcomplex<f64>>
  %y = stablehlo.cholesky %a, lower = false : tensor<2x2xcomplex<f64>>
  return %y : tensor<2x2xcomplex<f64>>
}

func.func @solve_no_transpose(%x: tensor<2x2xcomplex<f64>>, %b: tensor<2x3xcomplex<f64>>) -> (tensor<2x3xcomplex<f64>>) {
  %d = stablehlo.constant dense<[[(9.0, 0.0), (0.0, 0.0)], [(0.0, 0.0), (9.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %a = stablehlo.add %x, %d : tensor<2x2xcomplex<f64>>
  %y = "stablehlo.triangular_solve"(%a, %b) <{left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}> : (tensor<2x2xcomplex<f64>>, tensor<2x3xcomplex<f64>>) -> tensor<2x3xcomplex<f64>>
  return %y : tensor<2x3xcomplex<f64>>
}

func.func @solve_transpose(%x: tensor<2x2xcomplex<f64>>, %b: tensor<2x3xcomplex<f64>>) -> (tensor<2x3xcomplex<f64>>) {
  %d = stablehlo.constant dense<[[(9.0, 0.0), (0.0, 0.0)], [(0.0, 0.0), (9.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %a = stablehlo.add %x, %d : tensor<2x2xcomplex<f64>>
  %y = "stablehlo.triangular_solve"(%a, %b) <{left_side = true, lower = false, unit_diagonal = true, transpose_a = #stablehlo<transpose TRANSPOSE>}> : (tensor<2x2xcomplex<f64>>, tensor<2x3xcomplex<f64>>) -> tensor<2x3xcomplex<f64>>
  return %y : tensor<2x3xcomplex<f64>>
}

func.func @solve_adjoint(%x: tensor<2x2xcomplex<f64>>, %b: tensor<3x2xcomplex<f64>>) -> (tensor<3x2xcomplex<f64>>) {
  %d = stablehlo.constant dense<[[(9.0, 0.0), (0.0, 0.0)], [(0.0, 0.0), (9.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %a = stablehlo.add %x, %d : tensor<2x2xcomplex<f64>>
  %y = "stablehlo.triangular_solve"(%a, %b) <{left_side = false, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>}> : (tensor<2x2xcomplex<f64>>, tensor<3x2xcomplex<f64>>) -> tensor<3x2xcomplex<f64>>
  return %y : tensor<3x2xcomplex<f64>>
}
