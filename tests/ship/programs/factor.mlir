// The Cholesky factor of x with a large diagonal, which needs LAPACK.
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %rows = stablehlo.iota dim = 0 : tensor<64x64xi32>
  %columns = stablehlo.iota dim = 1 : tensor<64x64xi32>
  %diagonal = stablehlo.compare EQ, %rows, %columns
      : (tensor<64x64xi32>, tensor<64x64xi32>) -> tensor<64x64xi1>
  %large = stablehlo.constant dense<64.0> : tensor<64x64xf32>
  %matrix = stablehlo.select %diagonal, %large, %x : tensor<64x64xi1>, tensor<64x64xf32>
  %factor = stablehlo.cholesky %matrix, lower = true : tensor<64x64xf32>
  return %factor : tensor<64x64xf32>
}
