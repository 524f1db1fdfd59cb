// Reductions over axes and over windows.

func.func @sum(%x: tensor<3x2x3xf64>, %initial: tensor<f64>) -> (tensor<2xf64>) {
  %y = "stablehlo.reduce"(%x, %initial) <{dimensions = array<i64: 0, 2>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2x3xf64>, tensor<f64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @product(%x: tensor<3x2x3xcomplex<f64>>, %initial: tensor<complex<f64>>) -> (tensor<2xcomplex<f64>>) {
  %y = "stablehlo.reduce"(%x, %initial) <{dimensions = array<i64: 0, 2>}> ({
  ^bb0(%a: tensor<complex<f64>>, %b: tensor<complex<f64>>):
    %r = stablehlo.multiply %a, %b : tensor<complex<f64>>
    stablehlo.return %r : tensor<complex<f64>>
  }) : (tensor<3x2x3xcomplex<f64>>, tensor<complex<f64>>) -> tensor<2xcomplex<f64>>
  return %y : tensor<2xcomplex<f64>>
}

func.func @maximum(%x: tensor<3x2x3xf64>, %initial: tensor<f64>) -> (tensor<2xf64>) {
  %y = "stablehlo.reduce"(%x, %initial) <{dimensions = array<i64: 0, 2>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.maximum %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<3x2x3xf64>, tensor<f64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @minimum(%x: tensor<4x1xf64>, %initial: tensor<f64>) -> (tensor<4xf64>) {
  %y = "stablehlo.reduce"(%x, %initial) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.minimum %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<4x1xf64>, tensor<f64>) -> tensor<4xf64>
  return %y : tensor<4xf64>
}

func.func @any_body(%x: tensor<7xf64>, %initial: tensor<f64>) -> (tensor<f64>) {
  %y = "stablehlo.reduce"(%x, %initial) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %s = stablehlo.add %a, %b : tensor<f64>
    %p = stablehlo.multiply %a, %b : tensor<f64>
    %r = stablehlo.subtract %s, %p : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<7xf64>, tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}

func.func @product_of_nothing(%x: tensor<0x2xf64>, %initial: tensor<f64>) -> (tensor<2xf64>) {
  %y = "stablehlo.reduce"(%x, %initial) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.multiply %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<0x2xf64>, tensor<f64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @body_that_captures(%x: tensor<5xf64>, %k: tensor<f64>) -> (tensor<f64>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %y = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %s = stablehlo.add %a, %b : tensor<f64>
    %p = stablehlo.multiply %a, %b : tensor<f64>
    %q = stablehlo.multiply %p, %k : tensor<f64>
    %r = stablehlo.add %s, %q : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<5xf64>, tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}

func.func @value_at_maximum(%x: tensor<5xf64>, %v: tensor<5xf64>) -> (tensor<f64>, tensor<f64>) {
  %low = stablehlo.constant dense<-9.0> : tensor<f64>
  %y:2 = "stablehlo.reduce"(%x, %v, %low, %low) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f64>, %av: tensor<f64>, %b: tensor<f64>, %bv: tensor<f64>):
    %keep = stablehlo.compare GE, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
    %r = stablehlo.select %keep, %a, %b : tensor<i1>, tensor<f64>
    %s = stablehlo.select %keep, %av, %bv : tensor<i1>, tensor<f64>
    stablehlo.return %r, %s : tensor<f64>, tensor<f64>
  }) : (tensor<5xf64>, tensor<5xf64>, tensor<f64>, tensor<f64>) -> (tensor<f64>, tensor<f64>)
  return %y#0, %y#1 : tensor<f64>, tensor<f64>
}

func.func @window_sum(%x: tensor<5x4xf64>) -> (tensor<3x5xf64>) {
  %initial = stablehlo.constant dense<0.0> : tensor<f64>
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 1>, base_dilations = array<i64: 1, 2>, window_dilations = array<i64: 2, 1>, padding = dense<[[1, 2], [-1, 1]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<5x4xf64>, tensor<f64>) -> tensor<3x5xf64>
  return %y : tensor<3x5xf64>
}

func.func @window_sum_in_tiles(%x: tensor<4x6xf64>) -> (tensor<2x2xf64>) {
  %initial = stablehlo.constant dense<0.0> : tensor<f64>
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 3>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<4x6xf64>, tensor<f64>) -> tensor<2x2xf64>
  return %y : tensor<2x2xf64>
}

func.func @window_sum_from_an_argument(%x: tensor<8xf64>, %initial: tensor<f64>) -> (tensor<3xf64>) {
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 3>, window_strides = array<i64: 2>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<8xf64>, tensor<f64>) -> tensor<3xf64>
  return %y : tensor<3xf64>
}

func.func @window_maximum(%x: tensor<5x4xf64>, %initial: tensor<f64>) -> (tensor<3x5xf64>) {
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 1>, base_dilations = array<i64: 1, 2>, window_dilations = array<i64: 2, 1>, padding = dense<[[1, 2], [-1, 1]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.maximum %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<5x4xf64>, tensor<f64>) -> tensor<3x5xf64>
  return %y : tensor<3x5xf64>
}

func.func @window_any_body(%x: tensor<5x4xf64>) -> (tensor<3x5xf64>) {
  %initial = stablehlo.constant dense<0.0> : tensor<f64>
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 1>, base_dilations = array<i64: 1, 2>, window_dilations = array<i64: 2, 1>, padding = dense<[[1, 2], [-1, 1]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %s = stablehlo.add %a, %b : tensor<f64>
    %p = stablehlo.multiply %a, %b : tensor<f64>
    %r = stablehlo.subtract %s, %p : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<5x4xf64>, tensor<f64>) -> tensor<3x5xf64>
  return %y : tensor<3x5xf64>
}

func.func @running_sum(%x: tensor<7xf64>) -> (tensor<7xf64>) {
  %initial = stablehlo.constant dense<0.0> : tensor<f64>
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 7>, padding = dense<[[6, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<7xf64>, tensor<f64>) -> tensor<7xf64>
  return %y : tensor<7xf64>
}

func.func @running_product(%x: tensor<7xf64>) -> (tensor<7xf64>) {
  %initial = stablehlo.constant dense<1.0> : tensor<f64>
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 7>, padding = dense<[[6, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.multiply %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<7xf64>, tensor<f64>) -> tensor<7xf64>
  return %y : tensor<7xf64>
}

func.func @running_minimum(%x: tensor<7xf64>) -> (tensor<7xf64>) {
  %initial = stablehlo.constant dense<0x7FF0000000000000> : tensor<f64>
  %y = "stablehlo.reduce_window"(%x, %initial) <{window_dimensions = array<i64: 7>, padding = dense<[[6, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.minimum %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<7xf64>, tensor<f64>) -> tensor<7xf64>
  return %y : tensor<7xf64>
}

// The body is associative, and does not commute: it composes the maps t -> a t + b.
func.func @running_composition_backward(%x: tensor<2x11xf64>, %y: tensor<2x11xf64>) -> (tensor<2x11xf64>, tensor<2x11xf64>) {
  %one = stablehlo.constant dense<1.0> : tensor<f64>
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %r:2 = "stablehlo.reduce_window"(%x, %y, %one, %zero) <{window_dimensions = array<i64: 1, 11>, padding = dense<[[0, 0], [0, 10]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>, %c: tensor<f64>, %d: tensor<f64>):
    %slope = stablehlo.multiply %a, %c : tensor<f64>
    %scaled = stablehlo.multiply %b, %c : tensor<f64>
    %offset = stablehlo.add %scaled, %d : tensor<f64>
    stablehlo.return %slope, %offset : tensor<f64>, tensor<f64>
  }) : (tensor<2x11xf64>, tensor<2x11xf64>, tensor<f64>, tensor<f64>) -> (tensor<2x11xf64>, tensor<2x11xf64>)
  return %r#0, %r#1 : tensor<2x11xf64>, tensor<2x11xf64>
}

func.func @select_and_add(%x: tensor<4x5xf64>, %source: tensor<2x3xf64>, %initial: tensor<f64>) -> (tensor<4x5xf64>) {
  %y = "stablehlo.select_and_scatter"(%x, %source, %initial) <{window_dimensions = array<i64: 3, 3>, window_strides = array<i64: 2, 2>, padding = dense<[[0, 1], [1, 1]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.compare GE, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
    stablehlo.return %r : tensor<i1>
  }, {
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<4x5xf64>, tensor<2x3xf64>, tensor<f64>) -> tensor<4x5xf64>
  return %y : tensor<4x5xf64>
}

func.func @select_and_multiply(%x: tensor<4x5xf64>, %source: tensor<2x3xf64>, %initial: tensor<f64>) -> (tensor<4x5xf64>) {
  %y = "stablehlo.select_and_scatter"(%x, %source, %initial) <{window_dimensions = array<i64: 3, 3>, window_strides = array<i64: 2, 2>, padding = dense<[[0, 1], [1, 1]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.compare GE, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
    stablehlo.return %r : tensor<i1>
  }, {
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %r = stablehlo.multiply %a, %b : tensor<f64>
    stablehlo.return %r : tensor<f64>
  }) : (tensor<4x5xf64>, tensor<2x3xf64>, tensor<f64>) -> tensor<4x5xf64>
  return %y : tensor<4x5xf64>
}
