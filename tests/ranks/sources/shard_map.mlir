// Each collective in a shard_map on a 2 by 2 mesh, inside a loop, with plain ops around it.
!whole = tensor<8x8xf32>
!piece = tensor<4x4xf32>
!s = tensor<f32>
!i = tensor<i32>
module attributes {mhlo.num_partitions = 4 : i32} {
sdy.mesh @mesh = <["a"=2, "b"=2]>
func.func @main(%x: !whole, %w: tensor<8xf32>) -> (!whole, !s, tensor<2x8x8xf32>, !whole) {
  %zero = stablehlo.constant dense<0> : !i
  %out:2 = stablehlo.while(%t = %zero, %u = %x) : !i, !whole cond {
    %three = stablehlo.constant dense<3> : !i
    %goes_on = stablehlo.compare LT, %t, %three : (!i, !i) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %v = sdy.manual_computation(%u, %w) in_shardings=[<@mesh, [{"b"}, {"a"}]>, <@mesh, [{"a"}]>]
        out_shardings=[<@mesh, [{"b"}, {"a"}]>] manual_axes={"a", "b"} (%p: !piece, %q: tensor<4xf32>) {
      %sum = "stablehlo.all_reduce"(%p) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>, replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>, use_global_device_ids}> ({
        ^bb0(%a: !s, %b: !s):
          %c = stablehlo.add %a, %b : !s
          stablehlo.return %c : !s
      }) : (!piece) -> !piece
      %moved = "stablehlo.collective_permute"(%p) <{channel_handle = #stablehlo.channel_handle<handle = 2, type = 0>, source_target_pairs = dense<[[0, 1], [1, 2], [2, 3]]> : tensor<3x2xi64>}> : (!piece) -> !piece
      %both = stablehlo.subtract %sum, %moved : !piece
      %all = "stablehlo.all_gather"(%both) <{all_gather_dim = 1 : i64, channel_handle = #stablehlo.channel_handle<handle = 3, type = 0>, replica_groups = dense<[[1, 0], [3, 2]]> : tensor<2x2xi64>, use_global_device_ids}> : (!piece) -> tensor<4x8xf32>
      %part = "stablehlo.reduce_scatter"(%all) <{channel_handle = #stablehlo.channel_handle<handle = 4, type = 0>, replica_groups = dense<[[0, 3], [1, 2]]> : tensor<2x2xi64>, scatter_dimension = 1 : i64, use_global_device_ids}> ({
        ^bb0(%a: !s, %b: !s):
          %c = stablehlo.maximum %a, %b : !s
          stablehlo.return %c : !s
      }) : (tensor<4x8xf32>) -> !piece
      %turned = "stablehlo.all_to_all"(%part) <{channel_handle = #stablehlo.channel_handle<handle = 5, type = 0>, concat_dimension = 1 : i64, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, split_count = 4 : i64, split_dimension = 0 : i64}> : (!piece) -> tensor<1x16xf32>
      %square = stablehlo.reshape %turned : (tensor<1x16xf32>) -> !piece
      %first = "stablehlo.collective_broadcast"(%q) <{channel_handle = #stablehlo.channel_handle<handle = 6, type = 0>, replica_groups = dense<[[2, 0], [1, 3]]> : tensor<2x2xi64>}> : (tensor<4xf32>) -> tensor<4xf32>
      %rows = stablehlo.broadcast_in_dim %first, dims = [1] : (tensor<4xf32>) -> !piece
      %id = stablehlo.partition_id : tensor<ui32>
      %number = stablehlo.convert %id : (tensor<ui32>) -> !s
      %numbers = stablehlo.broadcast_in_dim %number, dims = [] : (!s) -> !piece
      %scaled = stablehlo.multiply %rows, %numbers : !piece
      %result = stablehlo.add %square, %scaled : !piece
      sdy.return %result : !piece
    } : (!whole, tensor<8xf32>) -> !whole
    %next = stablehlo.subtract %v, %u : !whole
    %one = stablehlo.constant dense<1> : !i
    %t1 = stablehlo.add %t, %one : !i
    stablehlo.return %t1, %next : !i, !whole
  }
  %none = stablehlo.constant dense<0.0> : !s
  %total = stablehlo.reduce(%out#1 init: %none) applies stablehlo.add across dimensions = [0, 1] : (!whole, !s) -> !s
  %turned = stablehlo.transpose %out#1, dims = [1, 0] : (!whole) -> !whole
  %stack = stablehlo.broadcast_in_dim %turned, dims = [1, 2] : (!whole) -> tensor<3x8x8xf32>
  %item = stablehlo.reshape %x : (!whole) -> tensor<1x8x8xf32>
  %updated = stablehlo.dynamic_update_slice %stack, %item, %out#0, %out#0, %zero : (tensor<3x8x8xf32>, tensor<1x8x8xf32>, !i, !i, !i) -> tensor<3x8x8xf32>
  %two = stablehlo.slice %updated [1:3, 0:8, 0:8] : (tensor<3x8x8xf32>) -> tensor<2x8x8xf32>
  // Each device takes whole what lay in pieces.
  %mixed = sdy.manual_computation(%turned) in_shardings=[<@mesh, [{}, {}]>]
      out_shardings=[<@mesh, [{"a"}, {"b"}]>] manual_axes={"a", "b"} (%p: !whole) {
    %id = stablehlo.partition_id : tensor<ui32>
    %number = stablehlo.convert %id : (tensor<ui32>) -> !s
    %numbers = stablehlo.broadcast_in_dim %number, dims = [] : (!s) -> !whole
    %own = stablehlo.add %p, %numbers : !whole
    %corner = stablehlo.slice %own [2:6, 2:6] : (!whole) -> !piece
    sdy.return %corner : !piece
  } : (!whole) -> !whole
  %gathered = stablehlo.reverse %mixed, dims = [0] : !whole
  return %out#1, %total, %two, %gathered : !whole, !s, tensor<2x8x8xf32>, !whole
}
}
