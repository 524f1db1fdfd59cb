// Arithmetic identities.

// ----- a constant on the left
// FIRES: constant_to_right
// LEAVES: compare
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xi1> {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.compare LT, %0, %arg0 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
  return %1 : tensor<3xi1>
}

// ----- a difference does not commute
// SPARES: constant_to_right
// LEAVES: subtract
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.subtract %0, %arg0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- adding nothing
// REACTANT: add_simplify
// FIRES: neutral_operand
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<3xf32>) -> (tensor<3xi32>, tensor<3xf32>) {
  %0 = stablehlo.constant dense<0> : tensor<3xi32>
  %1 = stablehlo.add %arg0, %0 : tensor<3xi32>
  %2 = stablehlo.constant dense<-0.0> : tensor<3xf32>
  %3 = stablehlo.add %arg1, %2 : tensor<3xf32>
  return %1, %3 : tensor<3xi32>, tensor<3xf32>
}

// ----- subtracting zero, and from itself
// REACTANT: sub_simplify
// FIRES: neutral_operand same_operands
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xi32>) -> (tensor<3xf32>, tensor<3xi32>) {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.subtract %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.subtract %arg1, %arg1 : tensor<3xi32>
  return %1, %2 : tensor<3xf32>, tensor<3xi32>
}

// ----- times one and zero
// REACTANT: mul_simplify
// FIRES: neutral_operand known_integer
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xi32>) -> (tensor<3xf32>, tensor<3xi32>) {
  %0 = stablehlo.constant dense<1.0> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<0> : tensor<3xi32>
  %3 = stablehlo.multiply %arg1, %2 : tensor<3xi32>
  return %1, %3 : tensor<3xf32>, tensor<3xi32>
}

// ----- over one
// REACTANT: div_simplify
// FIRES: neutral_operand
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<1.0> : tensor<3xf32>
  %1 = stablehlo.divide %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- and with all and no bits
// REACTANT: and_simplify
// FIRES: neutral_operand known_integer
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<3xi1>) -> (tensor<3xi32>, tensor<3xi1>) {
  %0 = stablehlo.constant dense<-1> : tensor<3xi32>
  %1 = stablehlo.and %arg0, %0 : tensor<3xi32>
  %2 = stablehlo.constant dense<false> : tensor<3xi1>
  %3 = stablehlo.and %arg1, %2 : tensor<3xi1>
  return %1, %3 : tensor<3xi32>, tensor<3xi1>
}

// ----- or with no and all bits
// REACTANT: or_simplify
// FIRES: neutral_operand absorbing_operand
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<3xi1>) -> (tensor<3xi32>, tensor<3xi1>) {
  %0 = stablehlo.constant dense<0> : tensor<3xi32>
  %1 = stablehlo.or %arg0, %0 : tensor<3xi32>
  %2 = stablehlo.constant dense<true> : tensor<3xi1>
  %3 = stablehlo.or %arg1, %2 : tensor<3xi1>
  return %1, %3 : tensor<3xi32>, tensor<3xi1>
}

// ----- a maximum with itself or the least
// REACTANT: max_simplify
// FIRES: same_operands neutral_operand
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.maximum %arg0, %arg0 : tensor<3xf32>
  %1 = stablehlo.constant dense<0xFF800000> : tensor<3xf32>
  %2 = stablehlo.maximum %0, %1 : tensor<3xf32>
  return %2 : tensor<3xf32>
}

// ----- a minimum with itself
// REACTANT: min_simplify
// FIRES: same_operands
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.minimum %arg0, %arg0 : tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- a remainder by one
// REACTANT: rem_simplify
// FIRES: known_integer
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.constant dense<1> : tensor<3xi32>
  %1 = stablehlo.remainder %arg0, %0 : tensor<3xi32>
  return %1 : tensor<3xi32>
}

// ----- small powers
// REACTANT: pow_simplify
// FIRES: constant_power
// LEAVES: multiply divide
func.func @main(%arg0: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.power %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<1.0> : tensor<3xf32>
  %3 = stablehlo.power %arg0, %2 : tensor<3xf32>
  %4 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %5 = stablehlo.power %arg0, %4 : tensor<3xf32>
  %6 = stablehlo.constant dense<-1.0> : tensor<3xf32>
  %7 = stablehlo.power %arg0, %6 : tensor<3xf32>
  return %1, %3, %5, %7 : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// ----- a shift by nothing, and of constants
// REACTANT: shift_right_logical_simplify
// FIRES: neutral_operand
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>) -> (tensor<3xi32>, tensor<i32>) {
  %0 = stablehlo.constant dense<0> : tensor<3xi32>
  %1 = stablehlo.shift_right_logical %arg0, %0 : tensor<3xi32>
  %2 = stablehlo.constant dense<-8> : tensor<i32>
  %3 = stablehlo.constant dense<1> : tensor<i32>
  %4 = stablehlo.shift_right_logical %2, %3 : tensor<i32>
  return %1, %4 : tensor<3xi32>, tensor<i32>
}

// ----- -0 + 0 is +0, and 1 is not all bits
// SPARES: neutral_operand
// LEAVES: add and multiply
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xi32>, %arg2: tensor<3xcomplex<f32>>) -> (tensor<3xf32>, tensor<3xi32>, tensor<3xcomplex<f32>>) {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.add %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<1> : tensor<3xi32>
  %3 = stablehlo.and %arg1, %2 : tensor<3xi32>
  %4 = stablehlo.constant dense<(1.0, 0.0)> : tensor<3xcomplex<f32>>
  %5 = stablehlo.multiply %arg2, %4 : tensor<3xcomplex<f32>>
  return %1, %3, %5 : tensor<3xf32>, tensor<3xi32>, tensor<3xcomplex<f32>>
}

// ----- NaN times zero, and a fraction modulo one
// SPARES: absorbing_operand
// LEAVES: multiply remainder or
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xi32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xi32>) {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<1.0> : tensor<3xf32>
  %3 = stablehlo.remainder %arg1, %2 : tensor<3xf32>
  %4 = stablehlo.constant dense<1> : tensor<3xi32>
  %5 = stablehlo.or %arg2, %4 : tensor<3xi32>
  return %1, %3, %5 : tensor<3xf32>, tensor<3xf32>, tensor<3xi32>
}

// ----- infinity minus itself
// SPARES: same_operands
// LEAVES: subtract
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.subtract %arg0, %arg0 : tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- plus zero
// FAST-MATH
// FIRES: neutral_operand_fast
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.add %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- times zero
// FAST-MATH
// FIRES: absorbing_operand_fast
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- minus itself
// FAST-MATH
// FIRES: same_operands_fast
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.subtract %arg0, %arg0 : tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- nearly neutral, zero or the same
// FAST-MATH
// SPARES: neutral_operand_fast absorbing_operand_fast same_operands_fast
// LEAVES: add multiply subtract
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>, %arg3: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.constant dense<0.5> : tensor<3xf32>
  %1 = stablehlo.add %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<0.5> : tensor<3xf32>
  %3 = stablehlo.multiply %arg1, %2 : tensor<3xf32>
  %4 = stablehlo.subtract %arg2, %arg3 : tensor<3xf32>
  return %1, %3, %4 : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// ----- negations
// FIRES: negation
// LEAVES: subtract multiply negate
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.negate %arg0 : tensor<3xf32>
  %1 = stablehlo.negate %0 : tensor<3xf32>
  %2 = stablehlo.negate %arg1 : tensor<3xf32>
  %3 = stablehlo.add %arg0, %2 : tensor<3xf32>
  %4 = stablehlo.negate %arg0 : tensor<3xf32>
  %5 = stablehlo.negate %arg1 : tensor<3xf32>
  %6 = stablehlo.multiply %4, %5 : tensor<3xf32>
  %7 = stablehlo.constant dense<-1.0> : tensor<3xf32>
  %8 = stablehlo.multiply %arg0, %7 : tensor<3xf32>
  return %1, %3, %6, %8 : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// ----- 0 - 0 is +0
// SPARES: negation
// LEAVES: subtract
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.subtract %0, %arg0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- zero minus
// FAST-MATH
// FIRES: negation_fast
// LEAVES: negate
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.subtract %0, %arg0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- one minus
// FAST-MATH
// SPARES: negation_fast
// LEAVES: subtract
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<1.0> : tensor<3xf32>
  %1 = stablehlo.subtract %0, %arg0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- floor twice
// FIRES: repeated_unary
// LEAVES: floor
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.floor %arg0 : tensor<3xf32>
  %1 = stablehlo.floor %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- sine twice
// SPARES: repeated_unary
// LEAVES: sine sine
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.sine %arg0 : tensor<3xf32>
  %1 = stablehlo.sine %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- over four
// FIRES: divide_by_constant
// LEAVES: multiply
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<4.0> : tensor<3xf32>
  %1 = stablehlo.divide %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a third is rounded, and the reciprocal of a subnormal overflows
// SPARES: divide_by_constant
// LEAVES: divide divide
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.constant dense<3.0> : tensor<3xf32>
  %1 = stablehlo.divide %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<0x00000001> : tensor<3xf32>
  %3 = stablehlo.divide %arg1, %2 : tensor<3xf32>
  return %1, %3 : tensor<3xf32>, tensor<3xf32>
}

// ----- over three
// FAST-MATH
// FIRES: divide_by_constant_fast
// LEAVES: multiply
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<3.0> : tensor<3xf32>
  %1 = stablehlo.divide %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- over zero
// FAST-MATH
// SPARES: divide_by_constant_fast
// LEAVES: divide
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.0> : tensor<3xf32>
  %1 = stablehlo.divide %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a root differs at -0 and -inf
// SPARES: constant_power
// LEAVES: power
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.5> : tensor<3xf32>
  %1 = stablehlo.power %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a root
// FAST-MATH
// FIRES: constant_power_fast
// LEAVES: sqrt
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.5> : tensor<3xf32>
  %1 = stablehlo.power %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- another power
// FAST-MATH
// SPARES: constant_power_fast
// LEAVES: power
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.75> : tensor<3xf32>
  %1 = stablehlo.power %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- added and subtracted
// FIRES: inverse_pair
// LEAVES: nothing
func.func @main(%arg0: tensor<3xi32>, %arg1: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.add %arg0, %arg1 : tensor<3xi32>
  %1 = stablehlo.subtract %0, %arg1 : tensor<3xi32>
  return %1 : tensor<3xi32>
}

// ----- the exponential may overflow
// SPARES: inverse_pair
// LEAVES: exponential log
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.exponential %arg0 : tensor<3xf32>
  %1 = stablehlo.log %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- log of exp
// FAST-MATH
// FIRES: inverse_pair_fast
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.exponential %arg0 : tensor<3xf32>
  %1 = stablehlo.log %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a complex logarithm wraps
// FAST-MATH
// SPARES: inverse_pair_fast
// LEAVES: exponential log
func.func @main(%arg0: tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>> {
  %0 = stablehlo.exponential %arg0 : tensor<3xcomplex<f32>>
  %1 = stablehlo.log %0 : tensor<3xcomplex<f32>>
  return %1 : tensor<3xcomplex<f32>>
}

// ----- two integer constants
// FIRES: combine_constants
// LEAVES: add
func.func @main(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.constant dense<2> : tensor<3xi32>
  %1 = stablehlo.add %arg0, %0 : tensor<3xi32>
  %2 = stablehlo.constant dense<5> : tensor<3xi32>
  %3 = stablehlo.subtract %1, %2 : tensor<3xi32>
  return %3 : tensor<3xi32>
}

// ----- two roundings
// SPARES: combine_constants
// LEAVES: multiply multiply
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.1> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<3xf32>
  %3 = stablehlo.multiply %1, %2 : tensor<3xf32>
  return %3 : tensor<3xf32>
}

// ----- two float constants
// FAST-MATH
// FIRES: combine_constants_fast
// LEAVES: multiply
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<0.1> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<3xf32>
  %3 = stablehlo.multiply %1, %2 : tensor<3xf32>
  return %3 : tensor<3xf32>
}

// ----- two different ops
// FAST-MATH
// SPARES: combine_constants_fast
// LEAVES: multiply add
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.constant dense<2.0> : tensor<3xf32>
  %1 = stablehlo.multiply %arg0, %0 : tensor<3xf32>
  %2 = stablehlo.constant dense<3.0> : tensor<3xf32>
  %3 = stablehlo.add %1, %2 : tensor<3xf32>
  return %3 : tensor<3xf32>
}

// ----- to the same type
// REACTANT: convert_op_canon
// FIRES: convert_of_convert
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- through a wider float
// REACTANT: convert_convert_float
// FIRES: convert_of_convert
// LEAVES: convert
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf16> {
  %0 = stablehlo.convert %arg0 : (tensor<3xf32>) -> tensor<3xf64>
  %1 = stablehlo.convert %0 : (tensor<3xf64>) -> tensor<3xf16>
  return %1 : tensor<3xf16>
}

// ----- through a narrower float, or one that saturates
// SPARES: convert_of_convert
// LEAVES: convert convert convert convert
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xi32>) -> (tensor<3xf32>, tensor<3xi8>) {
  %0 = stablehlo.convert %arg0 : (tensor<3xf32>) -> tensor<3xf16>
  %1 = stablehlo.convert %0 : (tensor<3xf16>) -> tensor<3xf32>
  %2 = stablehlo.convert %arg1 : (tensor<3xi32>) -> tensor<3xf64>
  %3 = stablehlo.convert %2 : (tensor<3xf64>) -> tensor<3xi8>
  return %1, %3 : tensor<3xf32>, tensor<3xi8>
}

// ----- through a narrower float
// FAST-MATH
// FIRES: convert_of_convert_fast
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf64>) -> tensor<3xf64> {
  %0 = stablehlo.convert %arg0 : (tensor<3xf64>) -> tensor<3xf32>
  %1 = stablehlo.convert %0 : (tensor<3xf32>) -> tensor<3xf64>
  return %1 : tensor<3xf64>
}

// ----- through an integer
// FAST-MATH
// SPARES: convert_of_convert_fast
// LEAVES: convert convert
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.convert %arg0 : (tensor<3xf32>) -> tensor<3xi32>
  %1 = stablehlo.convert %0 : (tensor<3xi32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- there and back
// FIRES: bitcast_of_bitcast
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.bitcast_convert %arg0 : (tensor<3xf32>) -> tensor<3xi32>
  %1 = stablehlo.bitcast_convert %0 : (tensor<3xi32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- with a conversion between
// SPARES: bitcast_of_bitcast
// LEAVES: bitcast_convert convert bitcast_convert
func.func @main(%arg0: tensor<3xi32>) -> tensor<3xui32> {
  %0 = stablehlo.bitcast_convert %arg0 : (tensor<3xi32>) -> tensor<3xf32>
  %1 = stablehlo.convert %0 : (tensor<3xf32>) -> tensor<3xi32>
  %2 = stablehlo.bitcast_convert %1 : (tensor<3xi32>) -> tensor<3xui32>
  return %2 : tensor<3xui32>
}

// ----- all the bits
// FIRES: full_precision
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.reduce_precision %arg0, format = e8m23 : tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- a bit less
// SPARES: full_precision
// LEAVES: reduce_precision
func.func @main(%arg0: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.reduce_precision %arg0, format = e8m22 : tensor<3xf32>
  return %0 : tensor<3xf32>
}

// ----- the real part
// REACTANT: real_op_canon
// FIRES: complex_parts
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.complex %arg0, %arg1 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xcomplex<f32>>
  %1 = stablehlo.real %0 : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  %2 = stablehlo.real %arg2 : tensor<3xf32>
  return %1, %2 : tensor<3xf32>, tensor<3xf32>
}

// ----- the imaginary part
// REACTANT: imag_op_canon
// FIRES: complex_parts
// LEAVES: nothing
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.complex %arg0, %arg1 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xcomplex<f32>>
  %1 = stablehlo.imag %0 : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  %2 = stablehlo.imag %arg2 : tensor<3xf32>
  return %1, %2 : tensor<3xf32>, tensor<3xf32>
}

// ----- the parts swapped
// SPARES: complex_parts
// LEAVES: imag real complex
func.func @main(%arg0: tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>> {
  %0 = stablehlo.imag %arg0 : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  %1 = stablehlo.real %arg0 : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  %2 = stablehlo.complex %0, %1 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xcomplex<f32>>
  return %2 : tensor<3xcomplex<f32>>
}

// ----- over a root
// FAST-MATH
// FIRES: divide_by_root
// LEAVES: rsqrt multiply
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.sqrt %arg1 : tensor<3xf32>
  %1 = stablehlo.divide %arg0, %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// ----- a root that is needed anyway
// FAST-MATH
// SPARES: divide_by_root
// LEAVES: sqrt divide
func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = stablehlo.sqrt %arg0 : tensor<3xf32>
  %1 = stablehlo.divide %arg1, %0 : tensor<3xf32>
  return %1, %0 : tensor<3xf32>, tensor<3xf32>
}
