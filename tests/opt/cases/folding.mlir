// Constant folding.

// ----- an empty result
// REACTANT: zero_extent_tensor_canon
// FIRES: empty_result
// LEAVES: nothing
func.func @main(%arg0: tensor<0x3xf32>) -> tensor<0x3xf32> {
  %0 = stablehlo.sine %arg0 : tensor<0x3xf32>
  return %0 : tensor<0x3xf32>
}

// ----- an empty operand with a result that is not
// SPARES: empty_result
// LEAVES: nothing
func.func @main(%arg0: tensor<0x3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.reduce(%arg0 init: %0) applies stablehlo.add across dimensions = [0] : (tensor<0x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- equal elements
// FIRES: uniform_constant
// LEAVES: multiply
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<[2.0, 2.0, 2.0]> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- zeros of both signs
// SPARES: uniform_constant
// LEAVES: multiply
func.func @main(%arg0: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.constant dense<[0.0, -0.0]> : tensor<2xf32>
  %1 = stablehlo.negate %0 : tensor<2xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<2xf32>
  return %2 : tensor<2xf32>
}

// ----- a broadcast splat
// REACTANT: broadcast_in_dim_simplify
// FIRES: moved_splat
// LEAVES: nothing
func.func @main() -> tensor<64x64xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<f32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<f32>) -> tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}

// ----- a gathered splat
// REACTANT: gather_simplify
// FIRES: moved_splat
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<5xf32>
  %1 = "stablehlo.gather"(%0, %arg0) {slice_sizes = array<i64: 1>,
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
      : (tensor<5xf32>, tensor<3xi32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a splat padded with another number
// SPARES: moved_splat
// LEAVES: pad
func.func @main() -> tensor<42xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<40xf32>
  %1 = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.pad %0, %1, low = [1], high = [1], interior = [0] : (tensor<40xf32>, tensor<f32>) -> tensor<42xf32>
  return %2 : tensor<42xf32>
}

// ----- negate of constants
// REACTANT: negate_simplify
// FIRES: elementwise_of_splats fold_constants
// LEAVES: nothing
func.func @main() -> (tensor<3xf32>, tensor<2xf32>) {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.negate %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %3 = stablehlo.negate %2 : tensor<2xf32>
  return %1, %3 : tensor<3xf32>, tensor<2xf32>
}

// ----- sqrt of constants
// REACTANT: sqrt_simplify
// FIRES: elementwise_of_splats fold_constants
// LEAVES: nothing
func.func @main() -> (tensor<3xf32>, tensor<2xf32>) {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.sqrt %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %3 = stablehlo.sqrt %2 : tensor<2xf32>
  return %1, %3 : tensor<3xf32>, tensor<2xf32>
}

// ----- cosine of constants
// REACTANT: cos_simplify
// FIRES: elementwise_of_splats fold_constants
// LEAVES: nothing
func.func @main() -> (tensor<3xf32>, tensor<2xf32>) {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.cosine %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %3 = stablehlo.cosine %2 : tensor<2xf32>
  return %1, %3 : tensor<3xf32>, tensor<2xf32>
}

// ----- sine of constants
// REACTANT: sin_simplify
// FIRES: elementwise_of_splats fold_constants
// LEAVES: nothing
func.func @main() -> (tensor<3xf32>, tensor<2xf32>) {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.sine %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %3 = stablehlo.sine %2 : tensor<2xf32>
  return %1, %3 : tensor<3xf32>, tensor<2xf32>
}

// ----- tanh of constants
// REACTANT: tanh_simplify
// FIRES: elementwise_of_splats fold_constants
// LEAVES: nothing
func.func @main() -> (tensor<3xf32>, tensor<2xf32>) {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.tanh %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %3 = stablehlo.tanh %2 : tensor<2xf32>
  return %1, %3 : tensor<3xf32>, tensor<2xf32>
}

// ----- exponential of constants
// REACTANT: exp_simplify
// FIRES: elementwise_of_splats fold_constants
// LEAVES: nothing
func.func @main() -> (tensor<3xf32>, tensor<2xf32>) {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.exponential %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %3 = stablehlo.exponential %2 : tensor<2xf32>
  return %1, %3 : tensor<3xf32>, tensor<2xf32>
}

// ----- converted constants
// REACTANT: convert_simplify
// FIRES: fold_constants
// LEAVES: nothing
func.func @main() -> tensor<2xi32> {
  %0 = stablehlo.constant dense<[1.5, -2.5]> : tensor<2xf32>
  %1 = stablehlo.convert %0 : (tensor<2xf32>) -> tensor<2xi32>
  return %1 : tensor<2xi32>
}

// ----- a slice of constants
// REACTANT: slice_simplify
// FIRES: fold_constants
// LEAVES: nothing
func.func @main() -> tensor<2xf32> {
  %0 = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %1 = stablehlo.slice %0 [1:3] : (tensor<3xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// ----- transposed constants
// REACTANT: transpose_simplify
// FIRES: fold_constants
// LEAVES: nothing
func.func @main() -> tensor<2x2xf32> {
  %0 = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// ----- concatenated constants
// REACTANT: concat_const_prop
// FIRES: fold_constants
// LEAVES: nothing
func.func @main() -> tensor<4xf32> {
  %0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// ----- one operand is no splat
// SPARES: elementwise_of_splats
// LEAVES: divide
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.divide %0, %arg0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- folding would blow up a broadcast and a pad
// SPARES: fold_constants
// LEAVES: broadcast_in_dim pad
func.func @main() -> (tensor<50x2xf32>, tensor<102xf32>) {
  %0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<2xf32>) -> tensor<50x2xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.pad %0, %2, low = [50], high = [50], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<102xf32>
  return %1, %3 : tensor<50x2xf32>, tensor<102xf32>
}

// ----- a large constant is reshaped without a copy
// FIRES: reshaped_constant
// LEAVES: nothing
func.func @main() -> tensor<8x129xi8> {
  %0 = stablehlo.constant dense<"0x010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708"> : tensor<1032xi8>
  %1 = stablehlo.reshape %0 : (tensor<1032xi8>) -> tensor<8x129xi8>
  return %1 : tensor<8x129xi8>
}

// ----- a large constant that has another user
// SPARES: reshaped_constant fold_constants
// LEAVES: reshape
func.func @main() -> (tensor<8x129xi8>, tensor<1032xi8>) {
  %0 = stablehlo.constant dense<"0x010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708010203040506070801020304050607080102030405060708"> : tensor<1032xi8>
  %1 = stablehlo.reshape %0 : (tensor<1032xi8>) -> tensor<8x129xi8>
  return %1, %0 : tensor<8x129xi8>, tensor<1032xi8>
}

// ----- an iota of one index
// REACTANT: iota_simplify
// FIRES: unit_iota
// LEAVES: nothing
func.func @main() -> tensor<1x4xi32> {
  %0 = stablehlo.iota dim = 0 : tensor<1x4xi32>
  return %0 : tensor<1x4xi32>
}

// ----- a longer iota stays an op
// SPARES: unit_iota
// LEAVES: iota
func.func @main() -> tensor<1x4xi32> {
  %0 = stablehlo.iota dim = 1 : tensor<1x4xi32>
  return %0 : tensor<1x4xi32>
}

// ----- an iota is never negative
// FIRES: known_integer
// LEAVES: nothing
func.func @main() -> tensor<5xi1> {
  %0 = stablehlo.iota dim = 0 : tensor<5xi32>
  %1 = stablehlo.constant dense<0> : tensor<5xi32>
  %2 = stablehlo.compare LT, %0, %1 : (tensor<5xi32>, tensor<5xi32>) -> tensor<5xi1>
  return %2 : tensor<5xi1>
}

// ----- a sum that wraps
// SPARES: known_integer
// LEAVES: iota add compare
func.func @main() -> tensor<5xi1> {
  %0 = stablehlo.iota dim = 0 : tensor<5xi8>
  %1 = stablehlo.constant dense<125> : tensor<5xi8>
  %2 = stablehlo.add %0, %1 : tensor<5xi8>
  %3 = stablehlo.constant dense<0> : tensor<5xi8>
  %4 = stablehlo.compare LT, %2, %3 : (tensor<5xi8>, tensor<5xi8>) -> tensor<5xi1>
  return %4 : tensor<5xi1>
}

// ----- a constant behind a barrier
// REACTANT: const_prop_through_barrier
// FAST-MATH
// FIRES: constant_through_barrier
// LEAVES: nothing
func.func @main() -> tensor<f32> {
  %0 = stablehlo.constant dense<2.0> : tensor<f32>
  %1 = stablehlo.optimization_barrier %0 : tensor<f32>
  %2 = stablehlo.sine %1 : tensor<f32>
  return %2 : tensor<f32>
}

// ----- an argument behind a barrier
// FAST-MATH
// SPARES: constant_through_barrier
// LEAVES: optimization_barrier
func.func @main(%arg0: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.optimization_barrier %arg0 : tensor<2xf32>
  return %0 : tensor<2xf32>
}
