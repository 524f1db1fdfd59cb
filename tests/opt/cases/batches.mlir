// Work on evenly spaced slices.

// ----- a sum of every other column, in any order and with another term
// FIRES: slices_to_reduce
// LEAVES: slice reduce reshape add
!x = tensor<4x6xi32>
!c = tensor<4x1xi32>
func.func @main(%x: !x, %y: !c) -> !c {
  %a = stablehlo.slice %x [0:4, 3:4] : (!x) -> !c
  %b = stablehlo.slice %x [0:4, 1:2] : (!x) -> !c
  %c = stablehlo.slice %x [0:4, 5:6] : (!x) -> !c
  %0 = stablehlo.add %a, %y : !c
  %1 = stablehlo.add %0, %b : !c
  %2 = stablehlo.add %c, %1 : !c
  return %2 : !c
}

// ----- blocks of floats, side by side
// FAST-MATH
// FIRES: slices_to_reduce_fast
// SPARES: slices_to_reduce
// LEAVES: reshape reduce
!x = tensor<6xf32>
!b = tensor<2xf32>
func.func @main(%x: !x) -> !b {
  %a = stablehlo.slice %x [0:2] : (!x) -> !b
  %b = stablehlo.slice %x [2:4] : (!x) -> !b
  %c = stablehlo.slice %x [4:6] : (!x) -> !b
  %0 = stablehlo.add %a, %b : !b
  %1 = stablehlo.add %0, %c : !b
  return %1 : !b
}

// ----- a stencil's slices overlap
// FAST-MATH
// SPARES: slices_to_reduce slices_to_reduce_fast
// LEAVES: slice slice slice add add
!x = tensor<6xf32>
!b = tensor<4xf32>
func.func @main(%x: !x) -> !b {
  %a = stablehlo.slice %x [0:4] : (!x) -> !b
  %b = stablehlo.slice %x [1:5] : (!x) -> !b
  %c = stablehlo.slice %x [2:6] : (!x) -> !b
  %0 = stablehlo.add %a, %b : !b
  %1 = stablehlo.add %0, %c : !b
  return %1 : !b
}

// ----- the heads of a product, whose results are joined again
// FIRES: batch_sliced_ops
// LEAVES: reshape dot_general reshape
!x = tensor<2x12xf32>
!h = tensor<2x4xf32>
!w = tensor<3x4x5xf32>
!y = tensor<2x5xf32>
func.func @main(%x: !x, %w: !w) -> tensor<6x5xf32> {
  %x0 = stablehlo.slice %x [0:2, 0:4] : (!x) -> !h
  %x1 = stablehlo.slice %x [0:2, 4:8] : (!x) -> !h
  %x2 = stablehlo.slice %x [0:2, 8:12] : (!x) -> !h
  %w0 = stablehlo.slice %w [0:1, 0:4, 0:5] : (!w) -> tensor<1x4x5xf32>
  %w1 = stablehlo.slice %w [1:2, 0:4, 0:5] : (!w) -> tensor<1x4x5xf32>
  %w2 = stablehlo.slice %w [2:3, 0:4, 0:5] : (!w) -> tensor<1x4x5xf32>
  %y2 = call @head(%x2, %w2) : (!h, tensor<1x4x5xf32>) -> !y
  %y0 = call @head(%x0, %w0) : (!h, tensor<1x4x5xf32>) -> !y
  %y1 = call @head(%x1, %w1) : (!h, tensor<1x4x5xf32>) -> !y
  %all = stablehlo.concatenate %y0, %y1, %y2, dim = 0 : (!y, !y, !y) -> tensor<6x5xf32>
  return %all : tensor<6x5xf32>
}
func.func private @head(%x: !h, %w: tensor<1x4x5xf32>) -> !y {
  %0 = stablehlo.reshape %w : (tensor<1x4x5xf32>) -> tensor<4x5xf32>
  %1 = stablehlo.dot_general %x, %0, contracting_dims = [1] x [0] : (!h, tensor<4x5xf32>) -> !y
  return %1 : !y
}

// ----- sums of blocks
// FIRES: batch_sliced_ops
// LEAVES: reshape reduce slice reshape slice reshape slice reshape
!x = tensor<6xf32>
!b = tensor<2xf32>
!s = tensor<f32>
func.func @main(%x: !x) -> (!s, !s, !s) {
  %zero = stablehlo.constant dense<0.0> : !s
  %a = stablehlo.slice %x [0:2] : (!x) -> !b
  %b = stablehlo.slice %x [2:4] : (!x) -> !b
  %c = stablehlo.slice %x [4:6] : (!x) -> !b
  %0 = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0] : (!b, !s) -> !s
  %1 = stablehlo.reduce(%b init: %zero) applies stablehlo.add across dimensions = [0] : (!b, !s) -> !s
  %2 = stablehlo.reduce(%c init: %zero) applies stablehlo.add across dimensions = [0] : (!b, !s) -> !s
  return %0, %1, %2 : !s, !s, !s
}

// ----- each product needs the one before
// SPARES: batch_sliced_ops
// LEAVES: slice slice slice dot_general dot_general dot_general
!w = tensor<6x2xi32>
!m = tensor<2x2xi32>
// WITHOUT: reorder_products
func.func @main(%x: !m, %w: !w) -> !m {
  %a = stablehlo.slice %w [0:2, 0:2] : (!w) -> !m
  %b = stablehlo.slice %w [2:4, 0:2] : (!w) -> !m
  %c = stablehlo.slice %w [4:6, 0:2] : (!w) -> !m
  %0 = stablehlo.dot_general %x, %a, contracting_dims = [1] x [0] : (!m, !m) -> !m
  %1 = stablehlo.dot_general %0, %b, contracting_dims = [1] x [0] : (!m, !m) -> !m
  %2 = stablehlo.dot_general %1, %c, contracting_dims = [1] x [0] : (!m, !m) -> !m
  return %2 : !m
}
