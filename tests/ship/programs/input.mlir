// Makes the input of the other programs.
func.func @main() -> tensor<64x64xf32> {
  %0 = stablehlo.iota dim = 0 : tensor<4096xf32>
  %1 = stablehlo.multiply %0, %0 : tensor<4096xf32>
  %2 = stablehlo.sine %1 : tensor<4096xf32>
  %3 = stablehlo.reshape %2 : (tensor<4096xf32>) -> tensor<64x64xf32>
  return %3 : tensor<64x64xf32>
}
