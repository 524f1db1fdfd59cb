// Quantised types. Each expected value follows from the specification's definition, by hand.
!half = !quant.uniform<i8:f32, 0.5:-20>
!rows = !quant.uniform<i8:f32:0, {0.5:1, 0.25:-1}>
!narrow = !quant.uniform<i8<-5:5>:bf16, 1.0>
!bytes = !quant.uniform<u8:f32, 2.0:130>
!columns = !quant.uniform<i8:f32:1, {1.0, 0.5}>
!sums = !quant.uniform<i32:f32, 0.25>

func.func @rounds_to_even_and_saturates() {
  %x = stablehlo.constant dense<[0.25, 0.75, 100.0, -100.0]> : tensor<4xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!half>
  %stored = stablehlo.bitcast_convert %q : (tensor<4x!half>) -> tensor<4xi8>
  check.expect_eq_const %stored, dense<[-20, -18, 127, -128]> : tensor<4xi8>
  %back = stablehlo.uniform_dequantize %q : (tensor<4x!half>) -> tensor<4xf32>
  %want = stablehlo.constant dense<[0.0, 1.0, 73.5, -54.0]> : tensor<4xf32>
  %same = stablehlo.custom_call @check.eq(%want, %back) : (tensor<4xf32>, tensor<4xf32>) -> tensor<i1>
  %y = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xbf16>
  %bounded = stablehlo.uniform_quantize %y : (tensor<4xbf16>) -> tensor<4x!narrow>
  check.expect_eq_const %bounded, dense<[0, 1, 5, -5]> : tensor<4x!narrow>
  return
}

func.func private @doubled(%x: tensor<2x?x!rows>) -> tensor<2x?x!half> {
  %y = stablehlo.add %x, %x : (tensor<2x?x!rows>, tensor<2x?x!rows>) -> tensor<2x?x!half>
  return %y : tensor<2x?x!half>
}

// The rows stand for [1, 2] and [1.5, -2].
func.func @computes_on_floats_and_moves_integers() {
  %x = stablehlo.constant() <{value = dense<[[3, 5], [5, -9]]> : tensor<2x2xi8>}> : () -> tensor<2x2x!rows>
  %open = call @doubled(%x) : (tensor<2x2x!rows>) -> tensor<2x2x!half>
  %y = stablehlo.transpose %open, dims = [1, 0] : (tensor<2x2x!half>) -> tensor<2x2x!half>
  check.expect_eq_const %y, dense<[[-16, -14], [-12, -28]]> : tensor<2x2x!half>
  %less = stablehlo.compare LT, %x, %y : (tensor<2x2x!rows>, tensor<2x2x!half>) -> tensor<2x2xi1>
  check.expect_eq_const %less, dense<[[true, true], [true, false]]> : tensor<2x2xi1>
  %zero = stablehlo.constant dense<-20> : tensor<!half>
  %sum = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x2x!half>, tensor<!half>) -> tensor<2x!half>
  check.expect_eq_const %sum, dense<[-10, -20]> : tensor<2x!half>
  %wide = stablehlo.reduce(%y init: %zero) across dimensions = [0] : (tensor<2x2x!half>, tensor<!half>) -> tensor<2x!sums>
   reducer(%a: tensor<!sums>, %b: tensor<!sums>) {
    %c = stablehlo.add %a, %b : tensor<!sums>
    stablehlo.return %c : tensor<!sums>
  }
  check.expect_eq_const %wide, dense<[24, -4]> : tensor<2x!sums>
  return
}

// %x stands for [[250, -260], [2, 0]], %rows as above, and %w for [[1, 1], [3, -2]].
func.func @products() {
  %x = stablehlo.constant() <{value = dense<[[-1, 0], [-125, -126]]> : tensor<2x2xi8>}> : () -> tensor<2x2x!bytes>
  %rows = stablehlo.constant dense<[[3, 5], [5, -9]]> : tensor<2x2x!rows>
  %w = stablehlo.constant dense<[[1, 2], [3, -4]]> : tensor<2x2x!columns>
  %y = stablehlo.dot %x, %w : (tensor<2x2x!bytes>, tensor<2x2x!columns>) -> tensor<2x2x!sums>
  check.expect_eq_const %y, dense<[[-2120, 3080], [8, 8]]> : tensor<2x2x!sums>
  %shifted = stablehlo.dot_general %x, %rows, contracting_dims = [1] x [1] : (tensor<2x2x!bytes>, tensor<2x2x!rows>) -> tensor<2x2x!sums>
  check.expect_eq_const %shifted, dense<[[-1080, 3580], [8, 12]]> : tensor<2x2x!sums>
  %f = stablehlo.constant dense<[2.0, 0.5]> : tensor<2xf32>
  %hybrid = stablehlo.dot_general %f, %w, contracting_dims = [0] x [0] : (tensor<2xf32>, tensor<2x2x!columns>) -> tensor<2xf32>
  check.expect_eq_const %hybrid, dense<[3.5, 1.0]> : tensor<2xf32>
  %along = stablehlo.dot_general %f, %rows, contracting_dims = [0] x [0] : (tensor<2xf32>, tensor<2x2x!rows>) -> tensor<2xf32>
  check.expect_eq_const %along, dense<[2.75, 3.0]> : tensor<2xf32>
  return
}

// The image stands for [1, 2], and is padded and dilated to [0, 1, 0, 2].
func.func @convolution_pads_with_the_zero_point() {
  %image = stablehlo.constant dense<[[[-18, -16]]]> : tensor<1x1x2x!half>
  %w = stablehlo.constant dense<[[[1], [2]], [[3], [-4]]]> : tensor<2x2x1x!columns>
  %y = stablehlo.convolution(%image, %w) dim_numbers = [b, f, 0]x[0, o, i]->[b, f, 0], window = {pad = [[1, 0]], lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x2x!half>, tensor<2x2x1x!columns>) -> tensor<1x2x3x!sums>
  check.expect_eq_const %y, dense<[[[12, 4, 24], [-8, 4, -16]]]> : tensor<1x2x3x!sums>
  return
}
