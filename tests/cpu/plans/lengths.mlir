// Which kernels stop at the length of a padded axis. An integer argument is from -4 to 4.

// ----- a masked sum, in chunks
// TOLERANCE: 1e-11
!t = tensor<20011xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<f64>) {
  %base = stablehlo.constant dense<9000> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<20011xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<20011xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<20011xi64>, tensor<20011xi64>) -> tensor<20011xi1>
  %e = stablehlo.exponential %x : !t
  %fill = stablehlo.constant dense<0.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<20011xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// AFTER: lengths
// CHECK: stops early

// ----- a length below 0
// TOLERANCE: 1e-11
!t = tensor<20011xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<f64>) {
  %base = stablehlo.constant dense<-9> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<20011xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<20011xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<20011xi64>, tensor<20011xi64>) -> tensor<20011xi1>
  %e = stablehlo.exponential %x : !t
  %fill = stablehlo.constant dense<0.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<20011xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// AFTER: lengths
// CHECK: stops early

// ----- a length past the end
// TOLERANCE: 1e-11
!t = tensor<20011xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<f64>) {
  %base = stablehlo.constant dense<30000> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<20011xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<20011xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<20011xi64>, tensor<20011xi64>) -> tensor<20011xi1>
  %e = stablehlo.exponential %x : !t
  %fill = stablehlo.constant dense<0.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<20011xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// AFTER: lengths
// CHECK: stops early

// ----- sums of columns, from bands
// TOLERANCE: 1e-11
!t = tensor<900x75xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<75xf64>) {
  %base = stablehlo.constant dense<401> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<900x75xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<900x75xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<900x75xi64>, tensor<900x75xi64>) -> tensor<900x75xi1>
  %none = stablehlo.constant dense<0.0> : tensor<f64>
  %r = stablehlo.reduce(%x init: %none) applies stablehlo.add across dimensions = [1]
    : (!t, tensor<f64>) -> tensor<900xf64>
  %b = stablehlo.broadcast_in_dim %r, dims = [0] : (tensor<900xf64>) -> !t
  %e = stablehlo.multiply %x, %b : !t
  %fill = stablehlo.constant dense<0.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<900x75xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<75xf64>
  return %s : tensor<75xf64>
}
// AFTER: lengths
// CHECK: kernel of 900 rows: bands {{*}}, chunks {{*}}, stops early

// ----- later rows that add something
// TOLERANCE: 1e-11
!t = tensor<20011xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<f64>) {
  %base = stablehlo.constant dense<9000> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<20011xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<20011xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<20011xi64>, tensor<20011xi64>) -> tensor<20011xi1>
  %e = stablehlo.exponential %x : !t
  %fill = stablehlo.constant dense<1.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<20011xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// AFTER: lengths
// CHECK-NOT: stops early
// CHECK: kernels:

// ----- later rows that another reader needs
// TOLERANCE: 1e-11
!t = tensor<20011xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<f64>, !t) {
  %base = stablehlo.constant dense<9000> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<20011xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<20011xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<20011xi64>, tensor<20011xi64>) -> tensor<20011xi1>
  %e = stablehlo.exponential %x : !t
  %fill = stablehlo.constant dense<0.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<20011xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<f64>
  return %s, %e : tensor<f64>, !t
}
// AFTER: lengths
// CHECK-NOT: stops early
// CHECK: kernels:

// ----- only the reader stops, if it reads other rows
// TOLERANCE: 1e-11
!t = tensor<20011xf64>
func.func @main(%x: !t, %given: tensor<i64>) -> (tensor<f64>) {
  %base = stablehlo.constant dense<9000> : tensor<i64>
  %n = stablehlo.add %given, %base : tensor<i64>
  %rows = stablehlo.iota dim = 0 : tensor<20011xi64>
  %ends = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i64>) -> tensor<20011xi64>
  %real = stablehlo.compare LT, %rows, %ends : (tensor<20011xi64>, tensor<20011xi64>) -> tensor<20011xi1>
  %g = stablehlo.exponential %x : !t
  %r = stablehlo.reverse %g, dims = [0] : !t
  %e = stablehlo.multiply %g, %r : !t
  %fill = stablehlo.constant dense<0.0> : !t
  %terms = stablehlo.select %real, %e, %fill : tensor<20011xi1>, !t
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %s = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [0]
    : (!t, tensor<f64>) -> tensor<f64>
  return %s : tensor<f64>
}
// AFTER: lengths
// CHECK-NOT: stops early
// CHECK: exponential
// CHECK: stops early
