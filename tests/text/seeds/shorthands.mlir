// Whatever the parser turns into other ops. Each result of @main is a comparison that must hold.
#axes = array<i64: 1, 0>
#place = loc("model.py":3:1)
!matrix = tensor<2x3xi32>
module @shorthands attributes {mhlo.num_partitions = 1 : i32} {
  sdy.mesh @mesh = <["x"=1]>
  func.func private @same(%a: !matrix, %b: !matrix) -> tensor<i1> {
    %true = arith.constant dense<true> : tensor<i1>
    %equal = chlo.broadcast_compare %a, %b {comparison_direction = #chlo<comparison_direction EQ>} : (!matrix, !matrix) -> tensor<2x3xi1>
    %all = stablehlo.reduce(%equal init: %true) applies stablehlo.and across dimensions = [0, 1] : (tensor<2x3xi1>, tensor<i1>) -> tensor<i1>
    return %all : tensor<i1> loc(#place)
  }
  "func.func"() <{function_type = (tuple<!matrix, tuple<tensor<3xi32>>>) -> !matrix, sym_name = "add_row", sym_visibility = "private"}> ({
  ^bb0(%pair: tuple<!matrix, tuple<tensor<3xi32>>> loc(unknown)):
    %0 = stablehlo.get_tuple_element %pair[0] : (tuple<!matrix, tuple<tensor<3xi32>>>) -> !matrix
    %1 = "stablehlo.get_tuple_element"(%pair) <{index = 1 : i32}> : (tuple<!matrix, tuple<tensor<3xi32>>>) -> tuple<tensor<3xi32>>
    %2 = stablehlo.get_tuple_element %1[0] : (tuple<tensor<3xi32>>) -> tensor<3xi32>
    %3 = chlo.broadcast_add %0, %2 : (!matrix, tensor<3xi32>) -> !matrix
    "func.return"(%3) : (!matrix) -> ()
  }) : () -> ()
  func.func @main() -> (tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1> {jax.result_info = "}"}) {
    %m = stablehlo.constant dense_resource<one_to_six> : !matrix
    %row = stablehlo.constant dense<"0x0A000000140000001E000000"> : tensor<3xi32>
    %inner = stablehlo.tuple %row : tuple<tensor<3xi32>>
    %pair = stablehlo.tuple %m, %inner : tuple<!matrix, tuple<tensor<3xi32>>>
    %added = stablehlo.composite "example.add_row" %pair {decomposition = @add_row} : (tuple<!matrix, tuple<tensor<3xi32>>>) -> !matrix
    %rows = stablehlo.broadcast %row, sizes = [2] : (tensor<3xi32>) -> !matrix
    %sum = mhlo.add %m, %rows : !matrix
    %0 = call @same(%added, %sum) : (!matrix, !matrix) -> tensor<i1>

    %swap = stablehlo.constant dense<[[0, 1], [1, 0]]> : tensor<2x2xi32>
    %swapped = stablehlo.constant dense<[[4, 5, 6], [1, 2, 3]]> : !matrix
    %dot = stablehlo.dot %swap, %m, precision = [DEFAULT, DEFAULT] : (tensor<2x2xi32>, !matrix) -> !matrix
    %1 = call @same(%dot, %swapped) : (!matrix, !matrix) -> tensor<i1>

    %t = "stablehlo.transpose"(%m) {permutation = #axes} : (!matrix) -> tensor<3x2xi32>
    %einsum = stablehlo.einsum %t, %swap, config = "kj,ij->ik" : (tensor<3x2xi32>, tensor<2x2xi32>) -> !matrix
    %2 = call @same(%einsum, %swapped) : (!matrix, !matrix) -> tensor<i1>

    %deep = stablehlo.reshape %t : (tensor<3x2xi32>) -> tensor<3x1x2xi32>
    %unary = stablehlo.unary_einsum %deep, config = "abc->ca" : (tensor<3x1x2xi32>) -> !matrix
    %3 = call @same(%unary, %m) : (!matrix, !matrix) -> tensor<i1>

    %order = stablehlo.constant dense<[[2, 1, 0], [0, 0, 1]]> : !matrix
    %taken = "stablehlo.torch_index_select"(%m, %order) {dim = 1 : i64, batch_dims = 1 : i64} : (!matrix, !matrix) -> !matrix
    %wanted = stablehlo.constant dense<[[3, 2, 1], [4, 4, 5]]> : !matrix
    %4 = call @same(%taken, %wanted) : (!matrix, !matrix) -> tensor<i1>

    %pinned = sdy.sharding_constraint %m <@mesh, [{"x"}, {?}]> : !matrix
    %marked = stablehlo.custom_call @Sharding(%pinned) {mhlo.sharding = "{replicated}"} : (!matrix) -> !matrix
    %manual = sdy.manual_computation(%marked) in_shardings=[<@mesh, [{"x"}, {}]>] out_shardings=[<@mesh, [{}, {}]>] manual_axes={"x"} (%piece: !matrix) {
      %gathered = "stablehlo.all_gather"(%piece) <{all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>}> : (!matrix) -> !matrix
      %future = "stablehlo.async_start"(%gathered) ({
      ^bb0(%sent: !matrix):
        %got = "stablehlo.collective_permute"(%sent) <{source_target_pairs = dense<0> : tensor<1x2xi64>}> : (!matrix) -> !matrix
        stablehlo.return %got : !matrix
      }) : (!matrix) -> !stablehlo.future<tensor<2x3xi32>>
      %passed = "stablehlo.async_done"(%future) : (!stablehlo.future<tensor<2x3xi32>>) -> !matrix
      sdy.return %passed : !matrix
    } : (!matrix) -> !matrix
    %5 = call @same(%manual, %m) : (!matrix, !matrix) -> tensor<i1>

    %scalar = stablehlo.constant dense<1.0> : tensor<f16>
    %low = "chlo.constant_like"(%scalar) <{value = 0xFC00 : f16}> : (tensor<f16>) -> tensor<f16>
    %6 = chlo.is_neg_inf %low : tensor<f16> -> tensor<i1>

    %token = stablehlo.create_token : !stablehlo.token
    %id = stablehlo.partition_id : tensor<ui32>
    %ten = stablehlo.constant dense<10> : tensor<ui32>
    %no_shape = stablehlo.constant dense<> : tensor<0xi64>
    %digit = stablehlo.rng %id, %ten, %no_shape, distribution = UNIFORM : (tensor<ui32>, tensor<ui32>, tensor<0xi64>) -> tensor<ui32>
    %7 = stablehlo.compare LT, %digit, %ten : (tensor<ui32>, tensor<ui32>) -> tensor<i1>

    %carry = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
    %scan:2 = chlo.scan(%m) inits(%carry) dimension=1 attributes {is_reverse = true} {
    ^bb0(%column: tensor<2xi32>, %before: tensor<2xi32>):
      %after = stablehlo.add %column, %before : tensor<2xi32>
      stablehlo.return %before, %after : tensor<2xi32>, tensor<2xi32>
    } : (!matrix, tensor<2xi32>) -> (!matrix, tensor<2xi32>)
    %suffixes = stablehlo.constant dense<[[15, 13, 10], [31, 26, 20]]> : !matrix
    %8 = call @same(%scan#0, %suffixes) : (!matrix, !matrix) -> tensor<i1>

    %experts = stablehlo.constant dense<[[[1, 2, 3]], [[4, 5, 6]], [[7, 8, 9]]]> : tensor<3x1x3xi32>
    %tokens = stablehlo.constant dense<[[2], [3]]> : tensor<2x1xi32>
    %groups = stablehlo.constant dense<[1, 0, 1]> : tensor<3xi32>
    %ragged = "chlo.ragged_dot"(%tokens, %experts, %groups) <{ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>}> : (tensor<2x1xi32>, tensor<3x1x3xi32>, tensor<3xi32>) -> !matrix
    %routed = stablehlo.constant dense<[[2, 4, 6], [21, 24, 27]]> : !matrix
    %9 = call @same(%ragged, %routed) : (!matrix, !matrix) -> tensor<i1>
    return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9 : tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>, tensor<i1>
  }
}
{-#
  dialect_resources: {
    builtin: {
      one_to_six: "0x04000000010000000200000003000000040000000500000006000000"
    }
  }
#-}
