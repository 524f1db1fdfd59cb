// The rewrites that suit a program to the CPU.

// ----- trips over a large array share a pass
// TOLERANCE: 1e-11
!grid = tensor<131072xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<11> : tensor<i32>
  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %k = stablehlo.convert %t : (tensor<i32>) -> tensor<f64>
    %b = stablehlo.broadcast_in_dim %k, dims = [] : (tensor<f64>) -> !grid
    %next = stablehlo.subtract %b, %u : !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: unroll
// CHECK: stablehlo.subtract
// CHECK: stablehlo.subtract
// AFTER: workspace
// CHECK: kernels: 2
// CHECK: workspace: 0 bytes

// ----- the components of a state share a kernel; one more takes it apart, and one puts it together
// TOLERANCE: 1e-11
!grid = tensor<500x2xf64>
func.func @main(%x: !grid) -> !grid {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %n = stablehlo.constant dense<5> : tensor<i32>
  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : tensor<i32>, !grid, tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %p = stablehlo.slice %u [0:500, 0:1] : (!grid) -> tensor<500x1xf64>
    %q = stablehlo.slice %u [0:500, 1:2] : (!grid) -> tensor<500x1xf64>
    %f = stablehlo.sine %p : tensor<500x1xf64>
    %d = stablehlo.concatenate %q, %f, dim = 1 : (tensor<500x1xf64>, tensor<500x1xf64>) -> !grid
    %next = stablehlo.subtract %u, %d : !grid
    %j = stablehlo.add %i, %c1 : tensor<i32>
    %t2 = stablehlo.xor %t, %i : tensor<i32>
    stablehlo.return %j, %next, %t2 : tensor<i32>, !grid, tensor<i32>
  }
  return %r#1 : !grid
}
// AFTER: workspace
// CHECK: kernels: 3
// CHECK: workspace: {{<=8192}} bytes

// ----- any comparator sorts stably
!k = tensor<37x3xi32>
!v = tensor<37x3xf32>
func.func @main(%k: !k, %v: !v) -> (!k, !v) {
  %r:2 = "stablehlo.sort"(%k, %v) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<f32>, %d: tensor<f32>):
    %0 = stablehlo.multiply %a, %a : tensor<i32>
    %1 = stablehlo.multiply %b, %b : tensor<i32>
    %2 = stablehlo.subtract %0, %1 : tensor<i32>
    %z = stablehlo.constant dense<0> : tensor<i32>
    %3 = stablehlo.compare LT, %2, %z : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %3 : tensor<i1>
  }) {dimension = 0 : i64, is_stable = true} : (!k, !v) -> (!k, !v)
  return %r#0, %r#1 : !k, !v
}
// AFTER: expand_ops
// CHECK-NOT: stablehlo.sort
// CHECK: stablehlo.while

// ----- rows that fill a vector are not split, though their mask is narrow
// ISA: avx2
// TOLERANCE: 1e-11
func.func @main(%x: tensor<500x8xf64>, %p: tensor<500xi1>, %v: tensor<500xf64>) -> tensor<8xf64> {
  %rows = stablehlo.broadcast_in_dim %p, dims = [0] : (tensor<500xi1>) -> tensor<500x8xi1>
  %number = stablehlo.compare EQ, %x, %x : (tensor<500x8xf64>, tensor<500x8xf64>) -> tensor<500x8xi1>
  %keep = stablehlo.or %rows, %number : tensor<500x8xi1>
  %zero = stablehlo.constant dense<0.0> : tensor<500x8xf64>
  %kept = stablehlo.select %keep, %x, %zero : tensor<500x8xi1>, tensor<500x8xf64>
  %r = stablehlo.dot_general %kept, %v, contracting_dims = [0] x [0] : (tensor<500x8xf64>, tensor<500xf64>) -> tensor<8xf64>
  return %r : tensor<8xf64>
}
// AFTER: loops
// CHECK-NOT: cut at

// ----- a product takes the components of shorter rows one by one
// TOLERANCE: 1e-11
func.func @main(%x: tensor<500x3xf64>, %p: tensor<500xi1>, %v: tensor<500xf64>) -> tensor<3xf64> {
  %rows = stablehlo.broadcast_in_dim %p, dims = [0] : (tensor<500xi1>) -> tensor<500x3xi1>
  %zero = stablehlo.constant dense<0.0> : tensor<500x3xf64>
  %kept = stablehlo.select %rows, %x, %zero : tensor<500x3xi1>, tensor<500x3xf64>
  %r = stablehlo.dot_general %kept, %v, contracting_dims = [0] x [0] : (tensor<500x3xf64>, tensor<500xf64>) -> tensor<3xf64>
  return %r : tensor<3xf64>
}
// AFTER: loops
// CHECK-NOT: cut at
// CHECK: kernels: 1

// ----- the last lanes of a batched loop finish in a smaller one
!n = tensor<300xi32>
!p = tensor<300xi1>
!s = tensor<300x2xi32>
func.func private @goes_on(%n: !n) -> !p {
  %one = stablehlo.constant dense<1> : !n
  %more = stablehlo.compare GT, %n, %one : (!n, !n) -> !p
  return %more : !p
}
func.func @main(%x: !n, %w: !s) -> (!n, !s) {
  %top = stablehlo.constant dense<1023> : !n
  %lanes = stablehlo.iota dim = 0 : !n
  %mixed = stablehlo.add %x, %lanes : !n
  %start = stablehlo.and %mixed, %top : !n
  %r:2 = stablehlo.while(%n = %start, %sums = %w) : !n, !s
  cond {
    %more = func.call @goes_on(%n) : (!n) -> !p
    %no = stablehlo.constant dense<false> : tensor<i1>
    %any = stablehlo.reduce(%more init: %no) applies stablehlo.or across dimensions = [0] : (!p, tensor<i1>) -> tensor<i1>
    stablehlo.return %any : tensor<i1>
  } do {
    %more = func.call @goes_on(%n) : (!n) -> !p
    %ten = stablehlo.constant dense<10> : !n
    %less = stablehlo.subtract %n, %ten : !n
    %next = stablehlo.select %more, %less, %n : !p, !n
    %wide = stablehlo.broadcast_in_dim %n, dims = [0] : (!n) -> !s
    %term = stablehlo.multiply %wide, %w : !s
    %added = stablehlo.add %sums, %term : !s
    %rows = stablehlo.broadcast_in_dim %more, dims = [0] : (!p) -> tensor<300x2xi1>
    %kept = stablehlo.select %rows, %added, %sums : tensor<300x2xi1>, !s
    stablehlo.return %next, %kept : !n, !s
  }
  return %r#0, %r#1 : !n, !s
}
// AFTER: stragglers
// CHECK: stablehlo.while
// CHECK: tensor<80x2xi32>

// ----- but not if a lane looks at the others
!n = tensor<300xi32>
!p = tensor<300xi1>
func.func @main(%x: !n) -> !n {
  %start = stablehlo.iota dim = 0 : !n
  %zero = stablehlo.constant dense<0> : !n
  %r:2 = stablehlo.while(%n = %start, %y = %x) : !n, !n
  cond {
    %more = stablehlo.compare GT, %n, %zero : (!n, !n) -> !p
    %no = stablehlo.constant dense<false> : tensor<i1>
    %any = stablehlo.reduce(%more init: %no) applies stablehlo.or across dimensions = [0] : (!p, tensor<i1>) -> tensor<i1>
    stablehlo.return %any : tensor<i1>
  } do {
    %more = stablehlo.compare GT, %n, %zero : (!n, !n) -> !p
    %ten = stablehlo.constant dense<10> : !n
    %less = stablehlo.subtract %n, %ten : !n
    %next = stablehlo.select %more, %less, %n : !p, !n
    %others = stablehlo.reverse %y, dims = [0] : !n
    %mixed = stablehlo.subtract %y, %others : !n
    %kept = stablehlo.select %more, %mixed, %y : !p, !n
    stablehlo.return %next, %kept : !n, !n
  }
  return %r#1 : !n
}
// AFTER: stragglers
// CHECK-NOT: tensor<80x

// ----- each thread takes some rows of a recurrent layer through all its steps
!h = tensor<32x128xui32>
!w = tensor<128x128xui32>
func.func @main(%x: !h, %w: !w) -> !h {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %h = %x) : tensor<i32>, !h
  cond {
    %trips = stablehlo.constant dense<40> : tensor<i32>
    %more = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %mixed = stablehlo.dot_general %h, %w, contracting_dims = [1] x [0] : (!h, !w) -> !h
    %new = stablehlo.xor %mixed, %h : !h
    stablehlo.return %next, %new : tensor<i32>, !h
  }
  return %r#1 : !h
}
// AFTER: groups
// CHECK: enzyme.batch
// CHECK: tensor<2x16x128xui32>
