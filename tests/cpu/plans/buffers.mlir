// Where a loop's arrays lie. A grid takes 60000 bytes.

// ----- a stencil swaps two buffers, and its last trip writes the result
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<10> : tensor<i32>
  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %z = stablehlo.constant dense<0.0> : tensor<f64>
    %a = stablehlo.slice %u [0:98, 1:74] : (!grid) -> tensor<98x73xf64>
    %b = stablehlo.slice %u [2:100, 2:75] : (!grid) -> tensor<98x73xf64>
    %d = stablehlo.subtract %a, %b : tensor<98x73xf64>
    %next = stablehlo.pad %d, %z, low = [1, 1], high = [1, 1], interior = [0, 0]
      : (tensor<98x73xf64>, tensor<f64>) -> !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK: spare b3: first b5, next b2, with b1 for b0
// CHECK: (cut at 1 74)
// CHECK: kernels: 1
// CHECK: workspace: {{<=60512}} bytes

// ----- with an odd number of trips, the first writes the result
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<11> : tensor<i32>
  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %z = stablehlo.constant dense<0.0> : tensor<f64>
    %a = stablehlo.slice %u [0:98, 1:74] : (!grid) -> tensor<98x73xf64>
    %b = stablehlo.slice %u [2:100, 2:75] : (!grid) -> tensor<98x73xf64>
    %d = stablehlo.subtract %a, %b : tensor<98x73xf64>
    %next = stablehlo.pad %d, %z, low = [1, 1], high = [1, 1], interior = [0, 0]
      : (tensor<98x73xf64>, tensor<f64>) -> !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK: spare b3: first b1, next b2, with b5 for b0
// CHECK: kernels: 1
// CHECK: workspace: {{<=60512}} bytes

// ----- a row is updated in place
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
!row = tensor<1x75xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<100> : tensor<i32>
  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %u, %t, %c0, sizes = [1, 75]
      : (!grid, tensor<i32>, tensor<i32>) -> !row
    %new = stablehlo.sine %row : !row
    %next = stablehlo.dynamic_update_slice %u, %new, %i, %c0
      : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK: first b1, in place
// CHECK: kernels: 2
// CHECK: workspace: {{<=1200}} bytes

// ----- an array does not start blank if the first of the updates that fill it reads it
// NO-OPT
!grid = tensor<4x75xf32>
!half = tensor<2x75xf32>
func.func @main(%x: !grid, %y: !half) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c2 = stablehlo.constant dense<2> : tensor<i32>
  %top = stablehlo.slice %x [0:2, 0:75] : (!grid) -> !half
  %sum = stablehlo.add %top, %y : !half
  %a = stablehlo.dynamic_update_slice %x, %sum, %c0, %c0
    : (!grid, !half, tensor<i32>, tensor<i32>) -> !grid
  %b = stablehlo.dynamic_update_slice %a, %y, %c2, %c0
    : (!grid, !half, tensor<i32>, tensor<i32>) -> !grid
  return %b : !grid
}
// AFTER: workspace
// CHECK-NOT: starts blank

// ----- an array that a loop fills wholly starts blank
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
!row = tensor<1x75xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<100> : tensor<i32>
  %sevens = stablehlo.constant dense<7.0> : !grid
  %r:3 = stablehlo.while(%i = %c0, %u = %sevens, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %x, %t, %c0, sizes = [1, 75]
      : (!grid, tensor<i32>, tensor<i32>) -> !row
    %new = stablehlo.sine %row : !row
    %next = stablehlo.dynamic_update_slice %u, %new, %i, %c0
      : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK: starts blank
// CHECK: kernels: 1
// CHECK: workspace: 0 bytes

// ----- with one trip fewer, it does not
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
!row = tensor<1x75xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<99> : tensor<i32>
  %sevens = stablehlo.constant dense<7.0> : !grid
  %r:3 = stablehlo.while(%i = %c0, %u = %sevens, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %x, %t, %c0, sizes = [1, 75]
      : (!grid, tensor<i32>, tensor<i32>) -> !row
    %new = stablehlo.sine %row : !row
    %next = stablehlo.dynamic_update_slice %u, %new, %i, %c0
      : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK-NOT: starts blank
// CHECK: kernels: 2
// CHECK: workspace: 0 bytes

// ----- a border is read before the update that it follows
// TOLERANCE: 1e-11
!grid = tensor<100x75xf64>
!row = tensor<1x75xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<10> : tensor<i32>
  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %zeros = stablehlo.constant dense<0.0> : !row
    %a = stablehlo.dynamic_update_slice %u, %zeros, %t, %c0
      : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
    %row = stablehlo.slice %u [7:8, 0:75] : (!grid) -> !row
    %next = stablehlo.dynamic_update_slice %a, %row, %i, %c0
      : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK: kernels: 3
// CHECK: workspace: {{<=1200}} bytes

// ----- an update reads its own window as it writes it, with no temporary
!grid = tensor<100x75xf64>
!row = tensor<1x71xf64>
func.func @main(%x: !grid, %y: !row, %i: tensor<i32>, %j: tensor<i32>) -> !grid {
  %a = stablehlo.negate %x : !grid
  %b = stablehlo.optimization_barrier %a : !grid
  %old = stablehlo.dynamic_slice %b, %i, %j, sizes = [1, 71] : (!grid, tensor<i32>, tensor<i32>) -> !row
  %new = stablehlo.add %old, %y : !row
  %r = stablehlo.dynamic_update_slice %b, %new, %i, %j : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
  return %r : !grid
}
// AFTER: workspace
// CHECK-NOT: copy
// CHECK: kernels: 2
// CHECK: workspace: 0 bytes

// ----- but not if it reads that in another order
!grid = tensor<100x75xf64>
!row = tensor<1x71xf64>
func.func @main(%x: !grid, %y: !row, %i: tensor<i32>, %j: tensor<i32>) -> !grid {
  %a = stablehlo.negate %x : !grid
  %b = stablehlo.optimization_barrier %a : !grid
  %old = stablehlo.dynamic_slice %b, %i, %j, sizes = [1, 71] : (!grid, tensor<i32>, tensor<i32>) -> !row
  %turned = stablehlo.reverse %old, dims = [1] : !row
  %new = stablehlo.add %old, %turned : !row
  %r = stablehlo.dynamic_update_slice %b, %new, %i, %j : (!grid, !row, tensor<i32>, tensor<i32>) -> !grid
  return %r : !grid
}
// AFTER: workspace
// CHECK-NOT: copy
// CHECK: kernels: 3
