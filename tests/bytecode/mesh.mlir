// The source of seeds/newest_mesh.*: Shardy's ops and attributes, and collectives.
!x = tensor<8x4xf32>
!own = tensor<2x4xf32>
module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["a"=2, "b"=2]>
  func.func @main(%x: !x {sdy.sharding = #sdy.sharding<@mesh, [{"b"}, {?}]>}) -> !x {
    %held = sdy.sharding_constraint %x <@mesh, [{}, {"a", ?}]> : !x
    %r = sdy.manual_computation(%held) in_shardings=[<@mesh, [{"a", "b"}, {}]>] out_shardings=[<@mesh, [{"b"}, {}]>] manual_axes={"a", "b"} (%own: !own) {
      %moved = "stablehlo.collective_permute"(%own) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, source_target_pairs = dense<[[0, 1], [1, 3]]> : tensor<2x2xi64>} : (!own) -> !own
      %all = "stablehlo.all_gather"(%moved) {all_gather_dim = 0 : i64, channel_handle = #stablehlo.channel_handle<handle = 2, type = 1>, replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "a">]>, use_global_device_ids} : (!own) -> tensor<4x4xf32>
      sdy.return %all : tensor<4x4xf32>
    } : (!x) -> !x
    return %r : !x
  }
}
