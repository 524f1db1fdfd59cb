// ----- a softmax is one kernel, which keeps each row in its team's registers
// TOLERANCE: 1e-6
func.func @main(%x: tensor<256x1024xf32>) -> tensor<256x1024xf32> {
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %low) applies stablehlo.maximum across dimensions = [1] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<256xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<256xf32>) -> tensor<256x1024xf32>
  %2 = stablehlo.subtract %x, %1 : tensor<256x1024xf32>
  %3 = stablehlo.exponential %2 : tensor<256x1024xf32>
  %4 = stablehlo.reduce(%3 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<256xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<256xf32>) -> tensor<256x1024xf32>
  %6 = stablehlo.divide %3, %5 : tensor<256x1024xf32>
  return %6 : tensor<256x1024xf32>
}
// AFTER: placement
// CHECK: 256 lines of 1024, teams of 256, 1 apart, 1 chunks, 2 copies of 2 lanes
// CHECK: kernels: 1
// AFTER: launches
// CHECK: a workspace of 0 bytes
// AFTER: ptx
// CHECK: ld.global.v2.f32
// CHECK: ld.global.v2.f32
// CHECK-NOT: ld.global
// CHECK: max.NaN.f32
// CHECK-NOT: ld.global
// CHECK: shfl.sync.bfly
// CHECK-NOT: ld.global
// CHECK: st.global.v2.f32

// ----- neighbouring threads sum neighbouring columns, and a second pass joins the chunks
func.func @main(%x: tensor<2048x64xi32>) -> tensor<64xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2048x64xi32>, tensor<i32>) -> tensor<64xi32>
  return %0 : tensor<64xi32>
}
// AFTER: placement
// CHECK: 64 lines of 2048, teams of 8, 32 apart, 64 chunks
// AFTER: launches
// CHECK: launch reduce_0, 128 x 256 threads
// CHECK: launch combine_1, 1 x

// ----- a thread of a stencil takes several rows, and finds its own with no division
func.func @main(%x: tensor<700x750xi8>) -> tensor<700x750xi8> {
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %0 = stablehlo.slice %x [0:698, 1:749] : (tensor<700x750xi8>) -> tensor<698x748xi8>
  %1 = stablehlo.slice %x [2:700, 2:750] : (tensor<700x750xi8>) -> tensor<698x748xi8>
  %2 = stablehlo.add %0, %1 : tensor<698x748xi8>
  %3 = stablehlo.pad %2, %zero, low = [1, 1], high = [1, 1], interior = [0, 0] : (tensor<698x748xi8>, tensor<i8>) -> tensor<700x750xi8>
  return %3 : tensor<700x750xi8>
}
// AFTER: placement
// CHECK: 750 lines of 700, teams of 1, 1 apart, 175 chunks, 4 copies of 1 lanes
// AFTER: ptx
// CHECK-NOT: div.
// CHECK: mul.hi.u32
// CHECK-NOT: div.

// ----- maps of one shape share a launch, and a border that is set is a select in it
func.func @main(%x: tensor<100x100xi32>, %y: tensor<100x100xi32>) -> (tensor<100x100xi32>, tensor<100x100xi32>) {
  %0 = stablehlo.multiply %x, %x : tensor<100x100xi32>
  %1 = stablehlo.negate %y : tensor<100x100xi32>
  %row = stablehlo.constant dense<7> : tensor<1x100xi32>
  %at = stablehlo.constant dense<0> : tensor<i32>
  %2 = stablehlo.dynamic_update_slice %1, %row, %at, %at : (tensor<100x100xi32>, tensor<1x100xi32>, tensor<i32>, tensor<i32>) -> tensor<100x100xi32>
  return %0, %2 : tensor<100x100xi32>, tensor<100x100xi32>
}
// AFTER: placement
// CHECK: kernels: 1

// ----- a sum of floats is scattered in sorted runs, with no atomics
func.func @main(%x: tensor<50xf32>, %at: tensor<100x1xui32>, %terms: tensor<100xf32>) -> tensor<50xf32> {
  %0 = "stablehlo.scatter"(%x, %at, %terms) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<50xf32>, tensor<100x1xui32>, tensor<100xf32>) -> tensor<50xf32>
  return %0 : tensor<50xf32>
}
// AFTER: launches
// CHECK: launch sort_
// AFTER: ptx
// CHECK-NOT: red.global

// ----- a sum of integers is scattered by atomics, with no sort
func.func @main(%x: tensor<50xi32>, %at: tensor<100x1xui32>, %terms: tensor<100xi32>) -> tensor<50xi32> {
  %0 = "stablehlo.scatter"(%x, %at, %terms) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %1 = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %1 : tensor<i32>
  }) : (tensor<50xi32>, tensor<100x1xui32>, tensor<100xi32>) -> tensor<50xi32>
  return %0 : tensor<50xi32>
}
// AFTER: launches
// CHECK-NOT: launch sort_
// AFTER: ptx
// CHECK: red.global.add.u32

// ----- an overwrite finds the last update of each target by atomics, with no sort
func.func @main(%x: tensor<50xf32>, %at: tensor<100x1xui32>, %new: tensor<100xf32>) -> tensor<50xf32> {
  %0 = "stablehlo.scatter"(%x, %at, %new) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<50xf32>, tensor<100x1xui32>, tensor<100xf32>) -> tensor<50xf32>
  return %0 : tensor<50xf32>
}
// AFTER: launches
// CHECK-NOT: launch sort_
// AFTER: ptx
// CHECK: max.s32

// ----- many small products are tiled, a warp to each, and need no library
func.func @main(%x: tensor<1024x16x16xf32>) -> tensor<1024x16x16xf32> {
  %signs = stablehlo.sign %x : tensor<1024x16x16xf32>
  %0 = stablehlo.dot_general %signs, %signs, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<1024x16x16xf32>, tensor<1024x16x16xf32>) -> tensor<1024x16x16xf32>
  return %0 : tensor<1024x16x16xf32>
}
// AFTER: placement
// CHECK: tiled, 1 chunks, 1024 blocks of 32
// AFTER: ptx
// CHECK: ld.shared.v4.f32
// CHECK: st.global.v4.f32

// ----- a complex result shares the kernel of the sum that needs its parts
// TOLERANCE: 1e-12
func.func @main(%z: tensor<20000xcomplex<f64>>) -> (tensor<20000xcomplex<f64>>, tensor<f64>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %0 = stablehlo.abs %z : (tensor<20000xcomplex<f64>>) -> tensor<20000xf64>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<20000xf64>, tensor<f64>) -> tensor<f64>
  %2 = stablehlo.real %z : (tensor<20000xcomplex<f64>>) -> tensor<20000xf64>
  %3 = stablehlo.complex %0, %2 : tensor<20000xcomplex<f64>>
  return %3, %1 : tensor<20000xcomplex<f64>>, tensor<f64>
}
// AFTER: placement
// CHECK: kernels: 1
