// Pads merge and move outward.

// ----- of no elements
// FIRES: pad_of_nothing
// LEAVES: broadcast_in_dim
func.func @main(%arg0: tensor<0xf32>, %arg1: tensor<f32>) -> tensor<3xf32> {
  %0 = stablehlo.pad %arg0, %arg1, low = [1], high = [2], interior = [0] : (tensor<0xf32>, tensor<f32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- of one element
// SPARES: pad_of_nothing cropping_pad
// LEAVES: pad
func.func @main(%arg0: tensor<1xf32>, %arg1: tensor<f32>) -> tensor<4xf32> {
  %0 = stablehlo.pad %arg0, %arg1, low = [1], high = [2], interior = [0] : (tensor<1xf32>, tensor<f32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// ----- negative padding
// REACTANT: negative_pad_to_slice
// FIRES: cropping_pad
// LEAVES: slice
func.func @main(%arg0: tensor<6xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [-1], high = [-2], interior = [0] : (tensor<6xf32>, tensor<f32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- two pads
// REACTANT: pad_pad
// FIRES: pad_of_pad
// LEAVES: pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<13xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.pad %1, %2, low = [2], high = [0], interior = [1] : (tensor<6xf32>, tensor<f32>) -> tensor<13xf32>
  return %3 : tensor<13xf32>
}

// ----- two pads with a reshape between
// REACTANT: pad_reshape_pad
// FIRES: move_of_pad pad_of_pad
// LEAVES: reshape pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<2x7xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.reshape %1 : (tensor<6xf32>) -> tensor<1x6xf32>
  %3 = stablehlo.constant dense<0.0> : tensor<f32>
  %4 = stablehlo.pad %2, %3, low = [1, 1], high = [0, 0], interior = [0, 0] : (tensor<1x6xf32>, tensor<f32>) -> tensor<2x7xf32>
  return %4 : tensor<2x7xf32>
}

// ----- fills of two signs
// SPARES: pad_of_pad
// LEAVES: pad pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<9xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<-0.0> : tensor<f32>
  %3 = stablehlo.pad %1, %2, low = [1], high = [2], interior = [0] : (tensor<6xf32>, tensor<f32>) -> tensor<9xf32>
  return %3 : tensor<9xf32>
}

// ----- a transposed pad
// REACTANT: transpose_pad
// FIRES: move_of_pad
// LEAVES: transpose pad
func.func @main(%arg0: tensor<2x3xf32>) -> tensor<5x3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1, 0], high = [0, 2], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x5xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<3x5xf32>) -> tensor<5x3xf32>
  return %2 : tensor<5x3xf32>
}

// ----- a broadcast pad
// REACTANT: broadcast_pad
// FIRES: move_of_pad
// LEAVES: broadcast_in_dim pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<2x6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [1] : (tensor<6xf32>) -> tensor<2x6xf32>
  return %2 : tensor<2x6xf32>
}

// ----- a reshape that splits the padded axis
// SPARES: move_of_pad
// LEAVES: pad reshape
func.func @main(%arg0: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.reshape %1 : (tensor<6xf32>) -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// ----- add of a pad and a splat
// REACTANT: binop_const_pad_add
// FIRES: elementwise_of_pads
// LEAVES: add pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<6xf32>
  %3 = stablehlo.add %1, %2 : tensor<6xf32>
  return %3 : tensor<6xf32>
}

// ----- subtract of a pad and a splat
// REACTANT: binop_const_pad_subtract
// FIRES: elementwise_of_pads
// LEAVES: subtract pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<6xf32>
  %3 = stablehlo.subtract %1, %2 : tensor<6xf32>
  return %3 : tensor<6xf32>
}

// ----- multiply of a pad and a splat
// REACTANT: binop_const_pad_mul
// FIRES: elementwise_of_pads
// LEAVES: multiply pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<6xf32>
  %3 = stablehlo.multiply %1, %2 : tensor<6xf32>
  return %3 : tensor<6xf32>
}

// ----- divide of a pad and a splat
// REACTANT: binop_const_pad_div
// FIRES: elementwise_of_pads
// LEAVES: divide pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<6xf32>
  %3 = stablehlo.divide %1, %2 : tensor<6xf32>
  return %3 : tensor<6xf32>
}

// ----- a reshaped pad and a splat
// REACTANT: binop_const_reshape_pad
// FIRES: elementwise_of_pads
// LEAVES: multiply reshape pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<1x6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.reshape %1 : (tensor<6xf32>) -> tensor<1x6xf32>
  %3 = stablehlo.constant dense<3.0> : tensor<1x6xf32>
  %4 = stablehlo.multiply %2, %3 : tensor<1x6xf32>
  return %4 : tensor<1x6xf32>
}

// ----- add of pads that are alike
// REACTANT: binop_pad_pad_add
// FIRES: elementwise_of_pads
// LEAVES: add pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.add %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- subtract of pads that are alike
// REACTANT: binop_pad_pad_subtract
// FIRES: elementwise_of_pads
// LEAVES: subtract pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.subtract %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- multiply of pads that are alike
// REACTANT: binop_pad_pad_mul
// FIRES: elementwise_of_pads
// LEAVES: multiply pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.multiply %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- divide of pads that are alike
// REACTANT: binop_pad_pad_div
// FIRES: elementwise_of_pads
// LEAVES: divide pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.divide %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- minimum of pads that are alike
// REACTANT: binop_pad_pad_min
// FIRES: elementwise_of_pads
// LEAVES: minimum pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.minimum %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- maximum of pads that are alike
// REACTANT: binop_pad_pad_max
// FIRES: elementwise_of_pads
// LEAVES: maximum pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<2.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.maximum %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- convert of a pad
// REACTANT: unary_pad_push_convert
// FIRES: elementwise_of_pads
// LEAVES: convert pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf64> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.convert %1 : (tensor<6xf32>) -> tensor<6xf64>
  return %2 : tensor<6xf64>
}

// ----- tanh of a pad
// REACTANT: unary_pad_push_tanh
// FIRES: elementwise_of_pads
// LEAVES: tanh pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.tanh %1 : tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- exp of a pad
// REACTANT: unary_pad_push_exp
// FIRES: elementwise_of_pads
// LEAVES: exponential pad
func.func @main(%arg0: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.exponential %1 : tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- pads that overlap in part
// FAST-MATH
// SPARES: elementwise_of_pads pads_to_concatenate pads_to_concatenate_fast
// LEAVES: pad pad add
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [2], high = [1], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.add %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- pads that lie apart: adding +0 stays
// REACTANT: add_pad_pad_to_concat
// FIRES: pads_to_concatenate
// LEAVES: concatenate add
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<3xf32>) -> tensor<5xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [0], high = [3], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<5xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [2], high = [0], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<5xf32>
  %4 = stablehlo.add %1, %3 : tensor<5xf32>
  return %4 : tensor<5xf32>
}

// ----- pads with a gap between
// FAST-MATH
// FIRES: pads_to_concatenate_fast
// LEAVES: concatenate
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [0], high = [4], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.constant dense<0.0> : tensor<f32>
  %3 = stablehlo.pad %arg1, %2, low = [3], high = [0], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %4 = stablehlo.add %1, %3 : tensor<6xf32>
  return %4 : tensor<6xf32>
}

// ----- pads that lie apart in a longer sum
// FIRES: gather_pads
// LEAVES: concatenate add
func.func @main(%arg0: tensor<5xf32>, %arg1: tensor<2xf32>, %arg2: tensor<3xf32>) -> tensor<5xf32> {
  %0 = stablehlo.constant dense<-0.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [0], high = [3], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<5xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<5xf32>
  %3 = stablehlo.constant dense<-0.0> : tensor<f32>
  %4 = stablehlo.pad %arg2, %3, low = [2], high = [0], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<5xf32>
  %5 = stablehlo.add %2, %4 : tensor<5xf32>
  return %5 : tensor<5xf32>
}

// ----- pads that are alike in a longer sum
// REACTANT: binop_binop_pad_pad_add
// FAST-MATH
// FIRES: gather_pads_fast
// LEAVES: add pad add
func.func @main(%arg0: tensor<6xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<6xf32>
  %3 = stablehlo.constant dense<0.0> : tensor<f32>
  %4 = stablehlo.pad %arg2, %3, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %5 = stablehlo.add %2, %4 : tensor<6xf32>
  return %5 : tensor<6xf32>
}

// ----- pads that are alike in a longer product
// REACTANT: binop_binop_pad_pad_mul
// FAST-MATH
// FIRES: gather_pads_fast
// LEAVES: multiply pad multiply
func.func @main(%arg0: tensor<6xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<1.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<6xf32>
  %3 = stablehlo.constant dense<1.0> : tensor<f32>
  %4 = stablehlo.pad %arg2, %3, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %5 = stablehlo.multiply %2, %4 : tensor<6xf32>
  return %5 : tensor<6xf32>
}

// ----- complex pads of ones, one apart from two that overlap
// FAST-MATH
// FIRES: pads_to_concatenate_fast
// LEAVES: concatenate pad pad multiply
func.func @main(%arg0: tensor<3xcomplex<f32>>, %arg1: tensor<3xcomplex<f32>>, %arg2: tensor<3xcomplex<f32>>) -> tensor<9xcomplex<f32>> {
  %0 = stablehlo.constant dense<(1.0, 0.0)> : tensor<complex<f32>>
  %1 = stablehlo.pad %arg0, %0, low = [6], high = [0], interior = [0] : (tensor<3xcomplex<f32>>, tensor<complex<f32>>) -> tensor<9xcomplex<f32>>
  %2 = stablehlo.constant dense<(1.0, 0.0)> : tensor<complex<f32>>
  %3 = stablehlo.pad %arg1, %2, low = [2], high = [4], interior = [0] : (tensor<3xcomplex<f32>>, tensor<complex<f32>>) -> tensor<9xcomplex<f32>>
  %4 = stablehlo.multiply %1, %3 : tensor<9xcomplex<f32>>
  %5 = stablehlo.constant dense<(1.0, 0.0)> : tensor<complex<f32>>
  %6 = stablehlo.pad %arg2, %5, low = [0], high = [6], interior = [0] : (tensor<3xcomplex<f32>>, tensor<complex<f32>>) -> tensor<9xcomplex<f32>>
  %7 = stablehlo.multiply %4, %6 : tensor<9xcomplex<f32>>
  return %7 : tensor<9xcomplex<f32>>
}

// ----- that would round otherwise
// SPARES: gather_pads
// LEAVES: pad add pad add
func.func @main(%arg0: tensor<6xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<6xf32>
  %3 = stablehlo.constant dense<0.0> : tensor<f32>
  %4 = stablehlo.pad %arg2, %3, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %5 = stablehlo.add %2, %4 : tensor<6xf32>
  return %5 : tensor<6xf32>
}

// ----- pads that would not merge
// FAST-MATH
// SPARES: gather_pads_fast
// LEAVES: pad add pad add
func.func @main(%arg0: tensor<6xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.add %arg0, %1 : tensor<6xf32>
  %3 = stablehlo.constant dense<0.0> : tensor<f32>
  %4 = stablehlo.pad %arg2, %3, low = [2], high = [1], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %5 = stablehlo.add %2, %4 : tensor<6xf32>
  return %5 : tensor<6xf32>
}

// ----- an integer product with zeros
// FIRES: product_with_zero_pad
// LEAVES: slice multiply pad
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<6xi32>) -> tensor<6xi32> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xi32>, tensor<i32>) -> tensor<6xi32>
  %2 = stablehlo.multiply %1, %arg1 : tensor<6xi32>
  return %2 : tensor<6xi32>
}

// ----- NaN times zero
// SPARES: product_with_zero_pad
// LEAVES: pad multiply
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<6xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.multiply %1, %arg1 : tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- a product with zeros
// REACTANT: mul_zero_pad
// FAST-MATH
// FIRES: product_with_zero_pad_fast
// LEAVES: slice multiply pad
func.func @main(%arg0: tensor<6xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- a quotient of zeros
// REACTANT: div_zero_pad
// FAST-MATH
// FIRES: product_with_zero_pad_fast
// LEAVES: slice divide pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<6xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.divide %1, %arg1 : tensor<6xf32>
  return %2 : tensor<6xf32>
}

// ----- a product with reshaped zeros
// REACTANT: zero_product_reshape_pad
// FAST-MATH
// FIRES: product_with_zero_pad_fast
// LEAVES: reshape slice multiply pad
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<1x6xf32>) -> tensor<1x6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg0, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.reshape %1 : (tensor<6xf32>) -> tensor<1x6xf32>
  %3 = stablehlo.multiply %2, %arg1 : tensor<1x6xf32>
  return %3 : tensor<1x6xf32>
}

// ----- a quotient by zeros
// FAST-MATH
// SPARES: product_with_zero_pad_fast
// LEAVES: pad divide
func.func @main(%arg0: tensor<6xf32>, %arg1: tensor<3xf32>) -> tensor<6xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %arg1, %0, low = [1], high = [2], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  %2 = stablehlo.divide %arg0, %1 : tensor<6xf32>
  return %2 : tensor<6xf32>
}
