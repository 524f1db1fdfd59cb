// Ops that move elements by indices known at compile time.

func.func @broadcast(%x: tensor<3x1x2xf64>) -> (tensor<2x4x2x3xf64>) {
  %y = stablehlo.broadcast_in_dim %x, dims = [3, 1, 0] : (tensor<3x1x2xf64>) -> tensor<2x4x2x3xf64>
  return %y : tensor<2x4x2x3xf64>
}

func.func @reshape(%x: tensor<2x3xcomplex<f64>>) -> (tensor<3x1x2xcomplex<f64>>) {
  %y = stablehlo.reshape %x : (tensor<2x3xcomplex<f64>>) -> tensor<3x1x2xcomplex<f64>>
  return %y : tensor<3x1x2xcomplex<f64>>
}

func.func @transpose(%x: tensor<2x3x4xf64>) -> (tensor<3x4x2xf64>) {
  %y = stablehlo.transpose %x, dims = [1, 2, 0] : (tensor<2x3x4xf64>) -> tensor<3x4x2xf64>
  return %y : tensor<3x4x2xf64>
}

func.func @reverse(%x: tensor<2x3x2xf64>) -> (tensor<2x3x2xf64>) {
  %y = stablehlo.reverse %x, dims = [0, 1] : (tensor<2x3x2xf64>) -> tensor<2x3x2xf64>
  return %y : tensor<2x3x2xf64>
}

func.func @slice(%x: tensor<5x7xf64>) -> (tensor<2x3xf64>) {
  %y = stablehlo.slice %x [1:5:2, 0:7:3] : (tensor<5x7xf64>) -> tensor<2x3xf64>
  return %y : tensor<2x3xf64>
}

func.func @pad(%x: tensor<3x4xf64>, %fill: tensor<f64>) -> (tensor<5x10xf64>) {
  %y = stablehlo.pad %x, %fill, low = [1, -2], high = [-1, 2], interior = [1, 2] : (tensor<3x4xf64>, tensor<f64>) -> tensor<5x10xf64>
  return %y : tensor<5x10xf64>
}

func.func @pad_nothing(%x: tensor<0x2xf64>, %fill: tensor<f64>) -> (tensor<2x2xf64>) {
  %y = stablehlo.pad %x, %fill, low = [1, 0], high = [1, 0], interior = [0, 0] : (tensor<0x2xf64>, tensor<f64>) -> tensor<2x2xf64>
  return %y : tensor<2x2xf64>
}

func.func @concatenate(%x: tensor<2x1xf64>, %e: tensor<2x0xf64>, %z: tensor<2x3xf64>) -> (tensor<2x4xf64>) {
  %y = stablehlo.concatenate %x, %e, %z, dim = 1 : (tensor<2x1xf64>, tensor<2x0xf64>, tensor<2x3xf64>) -> tensor<2x4xf64>
  return %y : tensor<2x4xf64>
}

func.func @slices_that_meet_and_overlap(%x: tensor<6x2xf64>) -> (tensor<2x2xf64>, tensor<3x2xf64>, tensor<5x2xf64>, tensor<6x1xf64>) {
  %a = stablehlo.slice %x [0:2, 0:2] : (tensor<6x2xf64>) -> tensor<2x2xf64>
  %b = stablehlo.slice %x [2:5, 0:2] : (tensor<6x2xf64>) -> tensor<3x2xf64>
  %c = stablehlo.slice %x [1:6, 0:2] : (tensor<6x2xf64>) -> tensor<5x2xf64>
  %d = stablehlo.slice %x [0:6, 1:2] : (tensor<6x2xf64>) -> tensor<6x1xf64>
  return %a, %b, %c, %d : tensor<2x2xf64>, tensor<3x2xf64>, tensor<5x2xf64>, tensor<6x1xf64>
}

func.func @many_small_slices(%x: tensor<20xf64>) -> (tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>) {
  %s0 = stablehlo.slice %x [0:1] : (tensor<20xf64>) -> tensor<1xf64>
  %s1 = stablehlo.slice %x [2:3] : (tensor<20xf64>) -> tensor<1xf64>
  %s2 = stablehlo.slice %x [4:5] : (tensor<20xf64>) -> tensor<1xf64>
  %s3 = stablehlo.slice %x [6:7] : (tensor<20xf64>) -> tensor<1xf64>
  %s4 = stablehlo.slice %x [8:9] : (tensor<20xf64>) -> tensor<1xf64>
  %s5 = stablehlo.slice %x [10:11] : (tensor<20xf64>) -> tensor<1xf64>
  %s6 = stablehlo.slice %x [12:13] : (tensor<20xf64>) -> tensor<1xf64>
  %s7 = stablehlo.slice %x [14:15] : (tensor<20xf64>) -> tensor<1xf64>
  %s8 = stablehlo.slice %x [16:17] : (tensor<20xf64>) -> tensor<1xf64>
  return %s0, %s1, %s2, %s3, %s4, %s5, %s6, %s7, %s8 : tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>
}

func.func @barrier(%x: tensor<4xf64>, %n: tensor<4xi32>) -> (tensor<4xf64>, tensor<4xi32>) {
  %b:2 = stablehlo.optimization_barrier %x, %n : tensor<4xf64>, tensor<4xi32>
  %y = stablehlo.sine %b#0 : tensor<4xf64>
  return %y, %b#1 : tensor<4xf64>, tensor<4xi32>
}

func.func @bits(%n: tensor<2xi32>, %state: tensor<2xui64>) -> (tensor<2xui32>, tensor<2xui64>, tensor<5xui32>, tensor<2xi32>) {
  %u = stablehlo.bitcast_convert %n : (tensor<2xi32>) -> tensor<2xui32>
  %next, %bits = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui32>)
  %i = stablehlo.iota dim = 0 : tensor<2xi32>
  return %u, %next, %bits, %i : tensor<2xui32>, tensor<2xui64>, tensor<5xui32>, tensor<2xi32>
}
