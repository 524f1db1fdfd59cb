// Generated code alone.
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.exponential %x : tensor<64x64xf32>
  %1 = stablehlo.multiply %0, %x : tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}
