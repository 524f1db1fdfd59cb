// Sizes as torch-mlir computes them: a biased matrix, flattened, less its last element.
func.func private @model(%x: tensor<?x?xf32>, %bias: tensor<?xf32>) -> (tensor<?xf32>, tensor<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %true = arith.constant true
  %0 = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
  %1 = shape.shape_of %bias : tensor<?xf32> -> tensor<1xindex>
  %2 = shape.cstr_broadcastable %0, %1 : tensor<2xindex>, tensor<1xindex>
  %3 = shape.assuming %2 -> (tensor<?x?xf32>) {
    %both = shape.broadcast %0, %1 : tensor<2xindex>, tensor<1xindex> -> tensor<2xindex>
    %wide = stablehlo.dynamic_broadcast_in_dim %bias, %both, dims = [1] : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
    %sum = stablehlo.add %x, %wide : tensor<?x?xf32>
    shape.assuming_yield %sum : tensor<?x?xf32>
  }
  %rows = tensor.dim %3, %c0 : tensor<?x?xf32>
  %columns = tensor.extract %0[%c1] : tensor<2xindex>
  %4 = arith.muli %rows, %columns overflow<nsw> : index
  %5 = shape.num_elements %0 : tensor<2xindex> -> index
  %same = arith.cmpi eq, %4, %5 : index
  %6 = arith.andi %same, %true : i1
  %7 = shape.cstr_require %6, "the counts differ"
  %count = arith.index_cast %4 : index to i64
  %size = tensor.from_elements %count : tensor<1xi64>
  %flat = stablehlo.dynamic_reshape %3, %size : (tensor<?x?xf32>, tensor<1xi64>) -> tensor<?xf32>
  %whole = arith.divui %count, %one : i64
  %fewer = arith.subi %whole, %one : i64
  %negative = arith.cmpi slt, %fewer, %one : i64
  %8 = arith.select %negative, %count, %fewer : i64
  %limit = tensor.from_elements %8 : tensor<1xi64>
  %start = shape.const_shape [0] : tensor<1xindex>
  %step = arith.constant dense<1> : tensor<1xi64>
  %y = stablehlo.real_dynamic_slice %flat, %start, %limit, %step : (tensor<?xf32>, tensor<1xindex>, tensor<1xi64>, tensor<1xi64>) -> tensor<?xf32>
  %half = arith.constant 5.000000e-01 : f32
  %9 = arith.sitofp %count : i64 to f32
  %10 = arith.mulf %9, %half : f32
  %scale = tensor.from_elements %10 : tensor<f32>
  return %y, %scale : tensor<?xf32>, tensor<f32>
}

func.func @main() {
  %0 = stablehlo.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %1 = stablehlo.constant dense<10.0> : tensor<1xf32>
  %x = tensor.cast %0 : tensor<2x3xf32> to tensor<?x?xf32>
  %bias = tensor.cast %1 : tensor<1xf32> to tensor<?xf32>
  %2, %scale = call @model(%x, %bias) : (tensor<?x?xf32>, tensor<?xf32>) -> (tensor<?xf32>, tensor<f32>)
  %y = tensor.cast %2 : tensor<?xf32> to tensor<5xf32>
  check.expect_eq_const %y, dense<[11.0, 12.0, 13.0, 14.0, 15.0]> : tensor<5xf32>
  check.expect_eq_const %scale, dense<3.0> : tensor<f32>
  %c2 = arith.constant 2 : index
  %blank = tensor.empty(%c2) : tensor<3x?xf32>
  %shape = shape.shape_of %blank : tensor<3x?xf32> -> tensor<2xindex>
  check.expect_eq_const %shape, dense<[3, 2]> : tensor<2xindex>
  return
}

// -----

func.func @regrouped() {
  %0 = stablehlo.iota dim = 1 : tensor<2x3x2xi32>
  %x = tensor.cast %0 : tensor<2x3x2xi32> to tensor<?x?x2xi32>
  %1 = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x?x2xi32> into tensor<?x2xi32>
  %c3 = arith.constant 3 : index
  %2 = tensor.expand_shape %1 [[0, 1], [2, 3]] output_shape [%c3, 2, 1, 2] : tensor<?x2xi32> into tensor<?x2x1x2xi32>
  %3 = "tensor.collapse_shape"(%2) <{reassociation = [[0], [1, 2, 3]]}> : (tensor<?x2x1x2xi32>) -> tensor<?x4xi32>
  %y = tensor.cast %3 : tensor<?x4xi32> to tensor<3x4xi32>
  check.expect_eq_const %y, dense<[[0, 0, 1, 1], [2, 2, 0, 0], [1, 1, 2, 2]]> : tensor<3x4xi32>
  %4 = stablehlo.constant dense<7> : tensor<1x1xi32>
  %5 = tensor.collapse_shape %4 [] : tensor<1x1xi32> into tensor<i32>
  %6 = tensor.expand_shape %5 [] output_shape [1] : tensor<i32> into tensor<1xi32>
  check.expect_eq_const %6, dense<7> : tensor<1xi32>
  return
}

func.func @signs() {
  %x = arith.constant dense<[-7, 7, 7, -7, 6]> : tensor<5xi8>
  %y = arith.constant dense<[2, -2, 2, -2, 6]> : tensor<5xi8>
  %0 = arith.cmpi ult, %x, %y : tensor<5xi8>
  check.expect_eq_const %0, dense<[false, true, false, true, false]> : tensor<5xi1>
  %1 = "arith.cmpi"(%x, %y) <{predicate = 9 : i64}> : (tensor<5xi8>, tensor<5xi8>) -> tensor<5xi1>
  check.expect_eq_const %1, dense<[true, false, true, false, true]> : tensor<5xi1>
  %2 = arith.maxui %x, %y : tensor<5xi8>
  check.expect_eq_const %2, dense<[-7, -2, 7, -2, 6]> : tensor<5xi8>
  %3 = arith.extui %x : tensor<5xi8> to tensor<5xi32>
  check.expect_eq_const %3, dense<[249, 7, 7, 249, 6]> : tensor<5xi32>
  %4 = arith.floordivsi %x, %y : tensor<5xi8>
  check.expect_eq_const %4, dense<[-4, -4, 3, 3, 1]> : tensor<5xi8>
  %5 = arith.ceildivsi %x, %y : tensor<5xi8>
  check.expect_eq_const %5, dense<[-3, -3, 4, 4, 1]> : tensor<5xi8>
  return
}

func.func @floats() {
  %x = arith.constant dense<[1.0, 2.0, 3.0, 0x7FC00000]> : tensor<4xf32>
  %y = arith.constant dense<2.0> : tensor<4xf32>
  %0 = arith.cmpf one, %x, %y : tensor<4xf32>
  check.expect_eq_const %0, dense<[true, false, true, false]> : tensor<4xi1>
  %1 = arith.cmpf ule, %x, %y : tensor<4xf32>
  check.expect_eq_const %1, dense<[true, true, false, true]> : tensor<4xi1>
  %2 = arith.cmpf uno, %x, %y : tensor<4xf32>
  check.expect_eq_const %2, dense<[false, false, false, true]> : tensor<4xi1>
  return
}
