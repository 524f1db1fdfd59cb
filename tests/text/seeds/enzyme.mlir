func.func private @square(%x: tensor<f64>) -> tensor<f64> {
  %0 = chlo.square %x : tensor<f64> -> tensor<f64>
  return %0 : tensor<f64>
}
func.func @main(%x: tensor<f64>, %many: tensor<3xf64>) {
  %0 = enzyme.batch @square(%many) {batch_shape = array<i64: 3>} : (tensor<3xf64>) -> tensor<3xf64>
  %1 = enzyme.autodiff @square(%x, %x) {activity = [#enzyme<activity enzyme_active>], ret_activity = [#enzyme<activity enzyme_activenoneed>]} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  %2 = enzyme.fwddiff @square(%x, %x) {activity = [#enzyme<activity enzyme_dup>], ret_activity = [#enzyme<activity enzyme_dupnoneed>]} : (tensor<f64>, tensor<f64>) -> tensor<f64>
  check.expect_almost_eq_const %1, dense<2.0> : tensor<f64> {tolerance = 0.5 : f64}
  check.expect_close %1, %2, max_ulp_difference = 2 : tensor<f64>, tensor<f64>
  return
}
