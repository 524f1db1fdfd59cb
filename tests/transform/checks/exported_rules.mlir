// What JAX's exports hold: a float split in two by its bits, and VJPs that serve forward mode.
!v = tensor<2xf32>
!s = tensor<f32>

func.func private @split(%x: !v) -> !v {
  %bits = stablehlo.bitcast_convert %x : (!v) -> tensor<2xi32>
  %mask = stablehlo.constant dense<-4096> : tensor<2xi32>
  %kept = stablehlo.and %bits, %mask : tensor<2xi32>
  %high = stablehlo.bitcast_convert %kept : (tensor<2xi32>) -> !v
  %low = stablehlo.subtract %x, %high : !v
  %sum = stablehlo.add %high, %low : !v
  %y = stablehlo.multiply %sum, %x : !v
  return %y : !v
}

// The VJP of a maximum of x, and then of x[0] *= 5.
func.func private @with_rule(%x: !v) -> !v {
  %y = "reagent.custom_vjp"(%x) ({
  ^bb0(%same: !v):
    stablehlo.return %same : !v
  }, {
  ^bb0(%at: !v, %result: !v, %t: !v):
    %zero = stablehlo.constant dense<0.0> : !s
    %last = stablehlo.slice %t [1:2] : (!v) -> tensor<1xf32>
    %spread = "stablehlo.select_and_scatter"(%at, %last, %zero) <{window_dimensions = array<i64: 2>}> ({
    ^bb0(%a: !s, %b: !s):
      %keep = stablehlo.compare GE, %a, %b : (!s, !s) -> tensor<i1>
      stablehlo.return %keep : tensor<i1>
    }, {
    ^bb0(%a: !s, %b: !s):
      %sum = stablehlo.add %a, %b : !s
      stablehlo.return %sum : !s
    }) : (!v, tensor<1xf32>, !s) -> !v
    %first = stablehlo.constant dense<0> : tensor<1xi32>
    %five = stablehlo.constant dense<5.0> : !s
    %scaled = "stablehlo.scatter"(%spread, %first, %five) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
    ^bb0(%a: !s, %b: !s):
      %product = stablehlo.multiply %a, %b : !s
      stablehlo.return %product : !s
    }) : (!v, tensor<1xi32>, !s) -> !v
    stablehlo.return %scaled : !v
  }) : (!v) -> !v
  return %y : !v
}

func.func @main() {
  %x = stablehlo.constant dense<[3.1, 0.7]> : !v
  %t = stablehlo.constant dense<[1.0, 2.0]> : !v
  %0 = enzyme.fwddiff @split(%x, %t) {activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_dupnoneed>]} : (!v, !v) -> !v
  check.expect_almost_eq_const %0, dense<[6.2, 2.8]> : !v
  %back = enzyme.autodiff @split(%x, %t) {activity = [#enzyme<activity enzyme_active>], ret_activity = [#enzyme<activity enzyme_activenoneed>]} : (!v, !v) -> !v
  check.expect_almost_eq_const %back, dense<[6.2, 2.8]> : !v
  %1 = enzyme.fwddiff @with_rule(%x, %t) {activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_dupnoneed>]} : (!v, !v) -> !v
  check.expect_almost_eq_const %1, dense<[0.0, 5.0]> : !v
  return
}
