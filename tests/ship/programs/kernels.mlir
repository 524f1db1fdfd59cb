// A sort, an integer product and two transforms: each needs a kernel of the runtime.
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %sorted = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %signs = stablehlo.sign %x : tensor<64x64xf32>
  %whole = stablehlo.convert %signs : (tensor<64x64xf32>) -> tensor<64x64xi32>
  %product = stablehlo.dot_general %whole, %whole, contracting_dims = [1] x [0]
      : (tensor<64x64xi32>, tensor<64x64xi32>) -> tensor<64x64xi32>
  %real = stablehlo.convert %product : (tensor<64x64xi32>) -> tensor<64x64xf32>
  %sum = stablehlo.add %sorted, %real : tensor<64x64xf32>
  %spectrum = stablehlo.fft %sum, type = RFFT, length = [64]
      : (tensor<64x64xf32>) -> tensor<64x33xcomplex<f32>>
  %turned = stablehlo.reverse %spectrum, dims = [1] : tensor<64x33xcomplex<f32>>
  %back = stablehlo.fft %turned, type = IRFFT, length = [64]
      : (tensor<64x33xcomplex<f32>>) -> tensor<64x64xf32>
  return %back : tensor<64x64xf32>
}
