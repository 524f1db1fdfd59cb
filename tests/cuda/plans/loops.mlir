// ----- a loop on small arrays is one launch of one block, with its state in shared memory
func.func @main(%x: tensor<6x6xi32>, %move: tensor<6x6xi32>) -> tensor<6x6xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %trips = stablehlo.constant dense<50> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %now = %x) : tensor<i32>, tensor<6x6xi32> cond {
    %1 = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = stablehlo.dot_general %move, %now, contracting_dims = [1] x [0] : (tensor<6x6xi32>, tensor<6x6xi32>) -> tensor<6x6xi32>
    %2 = stablehlo.add %1, %move : tensor<6x6xi32>
    %3 = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %3, %2 : tensor<i32>, tensor<6x6xi32>
  }
  return %0#1 : tensor<6x6xi32>
}
// AFTER: launches
// CHECK: steps, with
// CHECK: launch while_0, 1 x 64 threads, 288 bytes shared
// CHECK-NOT: launch

// ----- known trips on large arrays are written out, with the counter as a number and no copy
// NO-OPT
func.func @main(%x: tensor<40000xi32>) -> tensor<40000xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %trips = stablehlo.constant dense<3> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %now = %x) : tensor<i32>, tensor<40000xi32> cond {
    %1 = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %3 = stablehlo.add %i, %one : tensor<i32>
    %1 = stablehlo.reverse %now, dims = [0] : tensor<40000xi32>
    %2 = stablehlo.broadcast_in_dim %3, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %4 = stablehlo.multiply %1, %2 : tensor<40000xi32>
    stablehlo.return %3, %4 : tensor<i32>, tensor<40000xi32>
  }
  return %0#1 : tensor<40000xi32>
}
// AFTER: launches
// CHECK: steps, with
// CHECK: shared: 0 arg0 result0
// CHECK: shared: 1 result0 work
// CHECK: shared: 2 work result0
// CHECK-NOT: launch
// CHECK-NOT: copy

// ----- trips that the data decide are a conditional node
func.func @main(%x: tensor<60000xi32>) -> tensor<60000xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %limit = stablehlo.constant dense<10> : tensor<i32>
  %0 = stablehlo.while(%now = %x) : tensor<60000xi32> cond {
    %1 = stablehlo.reduce(%now init: %zero) applies stablehlo.maximum across dimensions = [0] : (tensor<60000xi32>, tensor<i32>) -> tensor<i32>
    %2 = stablehlo.compare LT, %1, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %2 : tensor<i1>
  } do {
    %1 = stablehlo.multiply %now, %x : tensor<60000xi32>
    %2 = stablehlo.divide %1, %x : tensor<60000xi32>
    %3 = stablehlo.add %2, %now : tensor<60000xi32>
    %4 = stablehlo.remainder %1, %3 : tensor<60000xi32>
    %5 = stablehlo.add %4, %3 : tensor<60000xi32>
    stablehlo.return %5 : tensor<60000xi32>
  }
  return %0 : tensor<60000xi32>
}
// AFTER: launches
// CHECK: steps, with
// CHECK: while work
// CHECK-NOT: copy

// ----- indices that never change are sorted once, before the loop, and need no test
func.func @main(%x: tensor<300xf32>, %at: tensor<300x1xui32>) -> tensor<300xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %trips = stablehlo.constant dense<10> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %now = %x) : tensor<i32>, tensor<300xf32> cond {
    %1 = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = "stablehlo.scatter"(%x, %at, %now) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %2 = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %2 : tensor<f32>
    }) : (tensor<300xf32>, tensor<300x1xui32>, tensor<300xf32>) -> tensor<300xf32>
    %3 = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %3, %1 : tensor<i32>, tensor<300xf32>
  }
  return %0#1 : tensor<300xf32>
}
// AFTER: launches
// CHECK: launch sort_
// CHECK-NOT: launch sort_
// CHECK-NOT: branch on
