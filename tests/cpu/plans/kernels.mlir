// Which tasks share a kernel, and what its loops are.

// ----- row and column reductions share one kernel
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
func.func @main(%x: !grid) -> (!grid, tensor<75xf64>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %e = stablehlo.exponential %x : !grid
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1]
    : (!grid, tensor<f64>) -> tensor<100xf64>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<100xf64>) -> !grid
  %y = stablehlo.divide %e, %b : !grid
  %c = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0]
    : (!grid, tensor<f64>) -> tensor<75xf64>
  return %y, %c : !grid, tensor<75xf64>
}
// AFTER: stored
// CHECK: stored: %arg0 %1 %2 %4 %5
// AFTER: workspace
// CHECK: kernel of 100 rows
// CHECK: map %1@band = exponential of %arg0@b0
// CHECK: reduce %2@band = reduce of %1@band
// CHECK: stage over 100x75
// CHECK: map %4@b1 = divide of %1@band %2@band
// CHECK: kernels: 1
// CHECK: workspace: {{<=15000}} bytes

// ----- the example of docs/cpu-back-end.md
// ISA: avx2
// TOLERANCE: 1e-11
!g = tensor<100x75xf64>
func.func @main(%x: !g) -> !g {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %e = stablehlo.exponential %x : !g
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1]
    : (!g, tensor<f64>) -> tensor<100xf64>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<100xf64>) -> !g
  %y = stablehlo.divide %e, %b : !g
  return %y : !g
}
// AFTER: workspace
// CHECK: kernel of 100 rows: bands 20, chunks 8
// CHECK:   stage over 100x75: loops 5 (blocks of 2), 75 (1 x 4 lanes)
// CHECK:     map %1@band = exponential of %arg0@b0
// CHECK:     reduce %2@band = reduce of %1@band
// CHECK:   stage over 100x75: loops 5, 75 (2 x 4 lanes)
// CHECK:     map %4@b1 = divide of %1@band %2@band
// CHECK: kernels: 1
// CHECK: b0: argument 0, 60000 bytes
// CHECK: b1: result 0, 60000 bytes
// CHECK: b2: workspace, 6144 bytes, ticks 1 to 1, at 0
// CHECK: workspace: 6144 bytes

// ----- a constant can be an imaginary part
// TOLERANCE: 1e-11
func.func @main(%x: tensor<20xf64>) -> tensor<20xcomplex<f64>> {
  %c = stablehlo.constant dense<2.5> : tensor<20xf64>
  %z = stablehlo.complex %x, %c : tensor<20xcomplex<f64>>
  return %z : tensor<20xcomplex<f64>>
}
// AFTER: workspace
// CHECK: kernels: 1
// CHECK: workspace: 0 bytes

// ----- a wide integer for each row leaves the vectors whole
// NO-OPT
// ISA: avx512
func.func @main(%x: tensor<50x64xf32>, %n: tensor<50xi64>) -> tensor<50x64xf32> {
  %b = stablehlo.broadcast_in_dim %n, dims = [0] : (tensor<50xi64>) -> tensor<50x64xi64>
  %f = stablehlo.convert %b : (tensor<50x64xi64>) -> tensor<50x64xf32>
  %y = stablehlo.add %x, %f : tensor<50x64xf32>
  return %y : tensor<50x64xf32>
}
// AFTER: kernels
// CHECK: f32x16 = add

// ----- a sliding window's vectors lie along the array
// ISA: avx2
func.func @main(%x: tensor<2000xf32>) -> tensor<2000xf32> {
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %m = "stablehlo.reduce_window"(%x, %low) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {window_dimensions = array<i64: 21>, padding = dense<10> : tensor<1x2xi64>}
    : (tensor<2000xf32>, tensor<f32>) -> tensor<2000xf32>
  %y = stablehlo.subtract %m, %x : tensor<2000xf32>
  return %y : tensor<2000xf32>
}
// AFTER: loops
// CHECK: stage over 2000x21: loops 2000 ({{*}} x 8 lanes) (cut at 10 1990), 21
// CHECK: kernels: 2

// ----- a wide window has no loop over its width
// TOLERANCE: 1e-11
func.func @main(%x: tensor<2000xf64>) -> tensor<1000xf64> {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %c = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %c : tensor<f64>
  }) {window_dimensions = array<i64: 1001>} : (tensor<2000xf64>, tensor<f64>) -> tensor<1000xf64>
  return %s : tensor<1000xf64>
}
// AFTER: loops
// CHECK-NOT: x1001

// ----- a transpose runs in blocks
// ISA: avx2
func.func @main(%x: tensor<64x50xf32>) -> tensor<50x64xf32> {
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<64x50xf32>) -> tensor<50x64xf32>
  return %t : tensor<50x64xf32>
}
// AFTER: loops
// CHECK: (blocks of 4)

// ----- a scan of a costly body runs in vectors
// ISA: avx2
// TOLERANCE: 1e-11
func.func @main(%x: tensor<203xf64>) -> tensor<203xf64> {
  %low = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
  %s = "stablehlo.reduce_window"(%x, %low) ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %0 = stablehlo.exponential %a : tensor<f64>
    %1 = stablehlo.exponential %b : tensor<f64>
    %2 = stablehlo.add %0, %1 : tensor<f64>
    %3 = stablehlo.log %2 : tensor<f64>
    stablehlo.return %3 : tensor<f64>
  }) {window_dimensions = array<i64: 203>, padding = dense<[[0, 202]]> : tensor<1x2xi64>}
    : (tensor<203xf64>, tensor<f64>) -> tensor<203xf64>
  return %s : tensor<203xf64>
}
// AFTER: loops
// CHECK: loops 203 (1 x 4 lanes)

// ----- equal kernels share a function
!t = tensor<64xf32>
func.func @main(%x: !t, %y: !t, %z: !t) -> (!t, !t, !t) {
  %a = stablehlo.negate %x : !t
  %b = stablehlo.negate %y : !t
  %c = stablehlo.abs %z : !t
  return %a, %b, %c : !t, !t, !t
}
// AFTER: driver
// CHECK: function reagent_negate_0
// CHECK-NOT: function reagent_negate
// CHECK: function reagent_abs_1
// CHECK: call @reagent_negate_0
// CHECK: call @reagent_negate_0
// CHECK: call @reagent_abs_1

// ----- costly updates of a scatter of windows are stored first
// TOLERANCE: 1e-4
!x = tensor<50x64xf32>
!h = tensor<601x32xf32>
!u = tensor<601x64xf32>
!i = tensor<601x1xi32>
func.func @main(%x: !x, %i: !i, %a: !h, %b: !h) -> !x {
  %s = stablehlo.sine %a : !h
  %c = stablehlo.cosine %b : !h
  %t = stablehlo.tanh %c : !h
  %u = stablehlo.concatenate %s, %t, dim = 1 : (!h, !h) -> !u
  %y = "stablehlo.scatter"(%x, %i, %u) ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %sum = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (!x, !i, !u) -> !x
  return %y : !x
}
// AFTER: workspace
// CHECK: = concatenate of
// CHECK: = scatter of

// ----- a thread tests each window of a scatter once
// ISA: avx2
!x = tensor<500x512xi32>
!u = tensor<601x512xi32>
!i = tensor<601x1xi32>
func.func @main(%x: !x, %i: !i, %u: !u) -> !x {
  %y = "stablehlo.scatter"(%x, %i, %u) ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (!x, !i, !u) -> !x
  return %y : !x
}
// AFTER: loops
// CHECK: chunks 2
// AFTER: kernels
// CHECK: = ule
// CHECK-NOT: = ule
// CHECK-NOT: if v

// ----- kernels that differ only in where they start to read share their code
func.func @main(%w: tensor<3x48xi32>, %x: tensor<48xi32>) -> tensor<48xi32> {
  %a = stablehlo.slice %w [1:2, 0:48] : (tensor<3x48xi32>) -> tensor<1x48xi32>
  %b = stablehlo.slice %w [2:3, 0:48] : (tensor<3x48xi32>) -> tensor<1x48xi32>
  %0 = call @step(%x, %a) : (tensor<48xi32>, tensor<1x48xi32>) -> tensor<48xi32>
  %1 = call @step(%0, %b) : (tensor<48xi32>, tensor<1x48xi32>) -> tensor<48xi32>
  return %1 : tensor<48xi32>
}
func.func private @step(%x: tensor<48xi32>, %w: tensor<1x48xi32>) -> tensor<48xi32> {
  %row = stablehlo.reshape %w : (tensor<1x48xi32>) -> tensor<48xi32>
  %0 = stablehlo.multiply %x, %row : tensor<48xi32>
  %1 = "stablehlo.sort"(%0) <{dimension = 0 : i64}> ({
  ^bb0(%l: tensor<i32>, %r: tensor<i32>):
    %less = stablehlo.compare LT, %l, %r : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<48xi32>) -> tensor<48xi32>
  return %1 : tensor<48xi32>
}
// AFTER: kernels
// CHECK: reagent_multiply_0
// CHECK-NOT: reagent_multiply_1
