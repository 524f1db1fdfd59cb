// Branches, loops and marks.

func.func @if(%x: tensor<2xf64>, %w: tensor<2xf64>, %p: tensor<i1>) -> (tensor<2xf64>) {
  %y = "stablehlo.if"(%p) ({
    %d = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<2xf64>, tensor<2xf64>) -> tensor<f64>
    %s = stablehlo.sine %d : tensor<f64>
    %r = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<f64>) -> tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }, {
    stablehlo.return %x : tensor<2xf64>
  }) : (tensor<i1>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @case(%x: tensor<2xf64>, %w: tensor<2xf64>, %i: tensor<i32>) -> (tensor<2xf64>) {
  %y = "stablehlo.case"(%i) ({
    %r = stablehlo.sine %x : tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }, {
    %r = stablehlo.constant dense<1.0> : tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }, {
    %r = stablehlo.multiply %x, %w : tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }) : (tensor<i32>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}

// The carried values change places.
func.func @stored_steps(%x: tensor<2xf64>, %w: tensor<2xf64>, %z: tensor<2xf64>) -> (tensor<2xf64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %limit = stablehlo.constant dense<6> : tensor<i32>
  %y:3 = stablehlo.while(%i = %zero, %v = %x, %u = %z) : tensor<i32>, tensor<2xf64>, tensor<2xf64>
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %p = stablehlo.multiply %v, %w : tensor<2xf64>
    %s = stablehlo.sine %p : tensor<2xf64>
    %i_next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %i_next, %u, %s : tensor<i32>, tensor<2xf64>, tensor<2xf64>
  }
  return %y#1 : tensor<2xf64>
}

func.func @binomial_checkpoints(%x: tensor<2xf64>, %w: tensor<2xf64>) -> (tensor<2xf64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %limit = stablehlo.constant dense<9> : tensor<i32>
  %y:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<2xf64> attributes {reagent.checkpoints = 2 : i64}
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %p = stablehlo.multiply %v, %w : tensor<2xf64>
    %s = stablehlo.sine %p : tensor<2xf64>
    %i_next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %i_next, %s : tensor<i32>, tensor<2xf64>
  }
  return %y#1 : tensor<2xf64>
}

func.func @online_checkpoints(%x: tensor<2xf64>, %w: tensor<2xf64>, %n: tensor<i32>) -> (tensor<2xf64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %limit = stablehlo.add %n, %five : tensor<i32>
  %y:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<2xf64> attributes {reagent.checkpoints = 4 : i64}
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %p = stablehlo.multiply %v, %w : tensor<2xf64>
    %s = stablehlo.sine %p : tensor<2xf64>
    %i_next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %i_next, %s : tensor<i32>, tensor<2xf64>
  }
  return %y#1 : tensor<2xf64>
}

// It has no residuals.
func.func @linear_loop(%x: tensor<2xf64>, %n: tensor<i32>) -> (tensor<2xf64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %limit = stablehlo.add %n, %five : tensor<i32>
  %y:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<2xf64>
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %r = stablehlo.reverse %v, dims = [0] : tensor<2xf64>
    %s = stablehlo.subtract %r, %v : tensor<2xf64>
    %i_next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %i_next, %s : tensor<i32>, tensor<2xf64>
  }
  return %y#1 : tensor<2xf64>
}

func.func @loop_in_place(%x: tensor<6xf64>, %w: tensor<6xf64>) -> (tensor<6xf64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %limit = stablehlo.constant dense<5> : tensor<i32>
  %y:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<6xf64>
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %a = stablehlo.dynamic_slice %v, %i, sizes = [1] : (tensor<6xf64>, tensor<i32>) -> tensor<1xf64>
    %b = stablehlo.dynamic_slice %w, %i, sizes = [1] : (tensor<6xf64>, tensor<i32>) -> tensor<1xf64>
    %p = stablehlo.multiply %a, %b : tensor<1xf64>
    %j = stablehlo.add %i, %one : tensor<i32>
    %s = stablehlo.dynamic_update_slice %v, %p, %j : (tensor<6xf64>, tensor<1xf64>, tensor<i32>) -> tensor<6xf64>
    %i_next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %i_next, %s : tensor<i32>, tensor<6xf64>
  }
  return %y#1 : tensor<6xf64>
}

// The inner loop takes 0, 1, 2 and 3 steps.
func.func @nested_loops(%x: tensor<2xf64>, %w: tensor<2xf64>) -> (tensor<2xf64>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %limit = stablehlo.constant dense<4> : tensor<i32>
  %y:2 = stablehlo.while(%i = %zero, %u = %x) : tensor<i32>, tensor<2xf64>
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %inner:2 = stablehlo.while(%j = %zero, %v = %u) : tensor<i32>, tensor<2xf64> attributes {reagent.checkpoints = 2 : i64}
    cond {
      %go = stablehlo.compare LT, %j, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %p = stablehlo.multiply %v, %w : tensor<2xf64>
      %s = stablehlo.sine %p : tensor<2xf64>
      %j_next = stablehlo.add %j, %one : tensor<i32>
      stablehlo.return %j_next, %s : tensor<i32>, tensor<2xf64>
    }
    %i_next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %i_next, %inner#1 : tensor<i32>, tensor<2xf64>
  }
  return %y#1 : tensor<2xf64>
}

func.func @checkpoint(%v: tensor<2xf64>, %w: tensor<2xf64>) -> (tensor<2xf64>) {
  %y = "reagent.checkpoint"() ({
    %p = stablehlo.multiply %v, %w : tensor<2xf64>
    %s = stablehlo.sine %p : tensor<2xf64>
    stablehlo.return %s : tensor<2xf64>
  }) : () -> tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @custom_jvp(%x: tensor<2xf64>, %w: tensor<2xf64>) -> (tensor<2xf64>) {
  %y = "reagent.custom_jvp"(%x, %w) ({
  ^bb0(%a: tensor<2xf64>, %b: tensor<2xf64>):
    %e = stablehlo.exponential %a : tensor<2xf64>
    %r = stablehlo.multiply %e, %b : tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }, {
  ^bb0(%a: tensor<2xf64>, %b: tensor<2xf64>, %result: tensor<2xf64>, %da: tensor<2xf64>, %db: tensor<2xf64>):
    %e = stablehlo.exponential %a : tensor<2xf64>
    %p = stablehlo.multiply %result, %da : tensor<2xf64>
    %q = stablehlo.multiply %e, %db : tensor<2xf64>
    %r = stablehlo.add %p, %q : tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }) : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @custom_vjp(%x: tensor<2xf64>, %w: tensor<2xf64>) -> (tensor<2xf64>) {
  %y = "reagent.custom_vjp"(%x, %w) ({
  ^bb0(%a: tensor<2xf64>, %b: tensor<2xf64>):
    %e = stablehlo.exponential %a : tensor<2xf64>
    %r = stablehlo.multiply %e, %b : tensor<2xf64>
    stablehlo.return %r : tensor<2xf64>
  }, {
  ^bb0(%a: tensor<2xf64>, %b: tensor<2xf64>, %result: tensor<2xf64>, %ct: tensor<2xf64>):
    %e = stablehlo.exponential %a : tensor<2xf64>
    %p = stablehlo.multiply %result, %ct : tensor<2xf64>
    %q = stablehlo.multiply %e, %ct : tensor<2xf64>
    stablehlo.return %p, %q : tensor<2xf64>, tensor<2xf64>
  }) : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}
