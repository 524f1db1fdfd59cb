/* What bytecode leaves out: the spelling of each kind of attribute and type, and the names of each
 * op's properties. A row is "KEY KEY … = TEXT".
 *
 * An attribute's key is DIALECT#CODE, and a type's DIALECT!CODE. Its text is copied, except for
 * these directives, each of which reads the entry's next field. Fields that are left over do not
 * matter to the parser.
 *
 *   %a  an attribute                       %i  a signed number       %,  a comma between items
 *   %o  an optional one that is there      %s  a string              %W  an integer type
 *   %k  a string attribute, as a key       %z  a size, and an x      %N  a number of some type
 *   %t  a type                             %A  an array of numbers   %E  a tensor's elements
 *   %R  those in a resource                %Q  a quantised type      %P  one for each slice
 *
 *   %*…%;  for each item of a list         %y…%;  if a bool is true   %|A|B%;  an enumerator
 *   %?…%;  unless the next number is 0     %n…%;  if it is false
 *
 * An op's text lists its properties in the file's order. "_" is one that the parser has no use for,
 * and "..." all that remain. "?" marks one that is optional, except in VHLO, where none is. A key
 * with no dialect serves stablehlo.KEY and vhlo.KEY_v1, or vhlo.KEY if it ends in a version. A
 * dialect with no versions has a row for each number of properties that an op has had. */
#include "bytecode/reader.h"

#define AXES "[%*%,%i%;]"
#define ATTRS "%*%,%a%;"
#define TYPES "%*%,%t%;"

/* clang-format off */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long rows are joined from several literals */
static const char *const rows[] = {
  /* Types */
  "builtin!0 = %W",
  "builtin!1 vhlo!9 = index",
  "builtin!2 vhlo!8 = (" TYPES ") -> (" TYPES ")",
  "builtin!3 vhlo!2 = bf16",            "builtin!4 vhlo!3 = f16",
  "builtin!5 vhlo!4 = f32",             "builtin!6 vhlo!5 = f64",
  "builtin!7 = f80",                    "builtin!8 = f128",
  "builtin!21 vhlo!34 = tf32",          "builtin!22 vhlo!7 = f8E5M2",
  "builtin!23 vhlo!35 = f8E4M3",        "builtin!24 vhlo!6 = f8E4M3FN",
  "builtin!25 vhlo!28 = f8E5M2FNUZ",    "builtin!26 vhlo!27 = f8E4M3FNUZ",
  "builtin!27 vhlo!29 = f8E4M3B11FNUZ", "builtin!28 vhlo!36 = f8E3M4",
  "builtin!29 vhlo!37 = f4E2M1FN",      "builtin!30 vhlo!38 = f6E2M3FN",
  "builtin!31 vhlo!39 = f6E3M2FN",      "builtin!32 vhlo!40 = f8E8M0FNU",
  "vhlo!0 = i1",
  "vhlo!31 = i2",  "vhlo!10 = i4",  "vhlo!11 = i8",  "vhlo!12 = i16",  "vhlo!13 = i32",  "vhlo!14 = i64",
  "vhlo!32 = ui2", "vhlo!15 = ui4", "vhlo!16 = ui8", "vhlo!17 = ui16", "vhlo!18 = ui32", "vhlo!19 = ui64",
  "builtin!9 vhlo!1 = complex<%t>",
  "builtin!10 vhlo!41 = memref<%*%z%;%t>",
  "builtin!12 vhlo!33 = none",
  "builtin!13 vhlo!20 = tensor<%*%z%;%t>",
  "builtin!14 vhlo!21 = tensor<f32, #encoded>", /* refused, whatever it holds */
  "builtin!15 vhlo!23 = tuple<" TYPES ">",
  "builtin!18 vhlo!25 = tensor<*x%t>",
  "quant!4 vhlo!24 = %Q",
  "quant!5 vhlo!30 = %P",
  "stablehlo!0 vhlo!22 = !stablehlo.token",
  "stablehlo!1 vhlo!42 = !stablehlo.future<" TYPES ">",
  "vhlo!26 = !shape.witness",

  /* Attributes */
  "builtin#0 vhlo#1 = [" ATTRS "]",
  "builtin#1 vhlo#6 = {%*%,%k = %a%;}",
  "builtin#2 builtin#3 vhlo#14 = %s",
  "builtin#4 = @%k",
  "builtin#5 = @%k%*::%a%;",
  "builtin#6 vhlo#17 = %t",
  "builtin#7 = unit",
  "builtin#8 builtin#9 vhlo#8 vhlo#9 = %N",
  "builtin#16 = %R",
  "builtin#17 = %A",
  "builtin#18 vhlo#15 = %E",
  "vhlo#2 = %|false|true%;",
  "vhlo#5 = %|0|1|2|3|4%; : i32",
  "stablehlo#1 = #stablehlo.channel_handle<handle = %i, type = %i>",
  "stablehlo#2 chlo#0 vhlo#3 = #stablehlo<comparison_direction %|EQ|NE|GE|GT|LE|LT%;>",
  "stablehlo#3 chlo#1 vhlo#4 = #stablehlo<comparison_type %|NOTYPE|FLOAT|TOTALORDER|SIGNED|UNSIGNED%;>",
  "stablehlo#4 = #stablehlo.conv<raw input_batch_dimension = %i, input_feature_dimension = %i, "
      "input_spatial_dimensions = " AXES ", kernel_input_feature_dimension = %i, "
      "kernel_output_feature_dimension = %i, kernel_spatial_dimensions = " AXES ", "
      "output_batch_dimension = %i, output_feature_dimension = %i, output_spatial_dimensions = " AXES ">",
  "stablehlo#5 = #stablehlo.dot<lhs_batching_dimensions = " AXES ", rhs_batching_dimensions = " AXES ", "
      "lhs_contracting_dimensions = " AXES ", rhs_contracting_dimensions = " AXES ">",
  "stablehlo#6 vhlo#7 = #stablehlo<fft_type %|FFT|IFFT|RFFT|IRFFT%;>",
  "stablehlo#7 = #stablehlo.gather<offset_dims = " AXES ", collapsed_slice_dims = " AXES ", "
      "operand_batching_dims = " AXES ", start_indices_batching_dims = " AXES ", "
      "start_index_map = " AXES ", index_vector_dim = %i>",
  "stablehlo#8 vhlo#11 = #stablehlo<precision %|DEFAULT|HIGH|HIGHEST%;>",
  "stablehlo#9 vhlo#12 = #stablehlo<rng_algorithm %|DEFAULT|THREE_FRY|PHILOX%;>",
  "stablehlo#10 vhlo#13 = #stablehlo<rng_distribution %|INVALID|UNIFORM|NORMAL%;>",
  "stablehlo#11 = #stablehlo.scatter<update_window_dims = " AXES ", inserted_window_dims = " AXES ", "
      "input_batching_dims = " AXES ", scatter_indices_batching_dims = " AXES ", "
      "scatter_dims_to_operand_dims = " AXES ", index_vector_dim = %i>",
  "stablehlo#12 vhlo#16 = #stablehlo<transpose %|INVALID|NO_TRANSPOSE|TRANSPOSE|ADJOINT%;>",
  "stablehlo#14 vhlo#10 = #stablehlo.output_operand_alias<output_tuple_indices = " AXES ", "
      "operand_index = %i, operand_tuple_indices = " AXES ">",
  "stablehlo#15 stablehlo#17 vhlo#20 sdy#10 = unit", /* algorithms, accuracies and sharding rules */
  "stablehlo#18 = #stablehlo.replica_group_mesh_axes<mesh = %a, axes = [" ATTRS "]>",
  "vhlo#23 = #stablehlo.replica_group_mesh_axes<mesh = %a, axes = %a>",
  "stablehlo#19 vhlo#21 sdy#3 = (%i)%i",
  "stablehlo#20 = #stablehlo.axis_ref<name = %s%y, sub_axis_info = %a%;>",
  "vhlo#22 = #stablehlo.axis_ref<name = %a%?, sub_axis_info = %o%;>",
  "stablehlo#21 sdy#1 = %s=%i",
  "vhlo#24 = %a=%i",
  "stablehlo#22 = #sdy.mesh<%a%y, device_ids=[]%;>",
  "vhlo#25 = #sdy.mesh<%a%?, device_ids=[]%;>",
  "sdy#0 = #sdy<manual_axes{" ATTRS "}>",
  "sdy#2 = #sdy.mesh<[" ATTRS "]%?, device_ids=" AXES "%;>",
  "sdy#4 = %s%?:%o%;",
  "sdy#5 = {" ATTRS "%n%,?%;}",
  "sdy#6 = #sdy.sharding<%a, [" ATTRS "]>",
  "sdy#15 sdy#17 = #sdy.sharding<%a, [" ATTRS "], unreduced={}>",
  "sdy#7 sdy#16 = #sdy.sharding_per_value<[" ATTRS "]>",

  /* Properties */
  "builtin.module = ...",
  "func.func func = arg_attrs? function_type res_attrs? sym_name sym_visibility?",
  "func.func = arg_attrs? function_type _ res_attrs? sym_name sym_visibility?",
  "func.func = arg_attrs? function_type _ res_attrs? sym_name sym_visibility? _",
  "func.call call = callee",
  "func.call = _ callee _",
  "func.call = _ callee _ _",
  "constant chlo.constant chlo.constant_like sdy.constant arith.constant = value",
  "cbrt cosine exp2 exponential exponential_minus_one log log2 log_plus_one logistic rsqrt sine sqrt "
      "tan tanh cbrt_v2 cosine_v2 exponential_v2 exponential_minus_one_v2 log_v2 log_plus_one_v2 "
      "logistic_v2 rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2 = _",
  "batch_norm_grad batch_norm_inference batch_norm_training = epsilon feature_index",
  "broadcast = broadcast_sizes",
  "broadcast_in_dim = broadcast_dimensions",
  "dynamic_broadcast_in_dim = broadcast_dimensions _ _",
  "cholesky = lower?",
  "compare = compare_type? comparison_direction",
  "composite composite_v2 = composite_attributes? decomposition name _",
  "concatenate get_dimension_size set_dimension_size = dimension",
  "stablehlo.convolution = batch_group_count dimension_numbers feature_group_count lhs_dilation? "
      "padding? precision_config? rhs_dilation? window_reversal? window_strides?",
  "stablehlo.dynamic_conv = batch_group_count dimension_numbers feature_group_count lhs_dilation? "
      "precision_config? rhs_dilation? window_reversal? window_strides?",
#define CONVOLUTION(padding) \
      "batch_group_count feature_group_count input_batch_dimension input_feature_dimension " \
      "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension " \
      "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension " \
      "output_spatial_dimensions " padding "precision_config rhs_dilation window_reversal window_strides"
  "convolution_v1 dynamic_conv_v1 = " CONVOLUTION("padding "),
  "dynamic_conv_v2 = " CONVOLUTION(""),
  "custom_call = api_version? backend_config? call_target_name called_computations? has_side_effect? "
      "operand_layouts? output_operand_aliases? result_layouts?",
  "custom_call custom_call_v2 = api_version? backend_config? call_target_name called_computations? "
      "has_side_effect? operand_layouts? output_operand_aliases? result_layouts? _",
  "dot = precision_config?",
  "stablehlo.dot_general = algorithm? dot_dimension_numbers precision_config?",
  "stablehlo.dot_general = algorithm? block_scaling_config? dot_dimension_numbers precision_config? sparsity_config?",
  "dot_general_v1 = lhs_batching_dimensions lhs_contracting_dimensions precision_config "
      "rhs_batching_dimensions rhs_contracting_dimensions",
#define DOT "lhs_batching_dimensions _ lhs_contracting_dimensions _ _ precision_config " \
            "rhs_batching_dimensions _ rhs_contracting_dimensions _"
  "dot_general_v2 = algorithm _ " DOT,
  "dot_general_v3 = algorithm _ block_scaling_config " DOT " sparsity_config",
  "dynamic_slice = slice_sizes",
  "einsum unary_einsum = einsum_config",
  "fft = fft_length fft_type",
  "stablehlo.gather = dimension_numbers indices_are_sorted? slice_sizes",
  "stablehlo.dynamic_gather = dimension_numbers indices_are_sorted?",
#define GATHER "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
  "gather_v1 = " GATHER "slice_sizes start_index_map",
  "gather_v2 = " GATHER "operand_batching_dims slice_sizes start_index_map start_indices_batching_dims",
  "dynamic_gather_v1 = " GATHER "start_index_map",
  "dynamic_gather_v2 = " GATHER "operand_batching_dims start_index_map start_indices_batching_dims",
  "get_tuple_element = index",
  "iota dynamic_iota = iota_dimension",
  "map reduce reverse = dimensions",
  "pad = edge_padding_high edge_padding_low interior_padding",
  "reduce_precision = exponent_bits mantissa_bits",
  "reduce_window = base_dilations? padding? window_dilations? window_dimensions window_strides?",
  "rng = rng_distribution",
  "rng_bit_generator = rng_algorithm",
  "stablehlo.scatter = indices_are_sorted? scatter_dimension_numbers unique_indices?",
  "scatter_v1 = index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims "
      "unique_indices update_window_dims",
  "scatter_v2 = index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
      "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices update_window_dims",
  "select_and_scatter = padding? window_dimensions? window_strides?",
  "slice = limit_indices start_indices strides",
  "sort = dimension? is_stable?",
  "torch_index_select = batch_dims dim",
  "transpose = permutation",
  "triangular_solve = left_side lower transpose_a unit_diagonal",
  "infeed outfeed recv recv_v2 send send_v2 = ...",

  "all_gather all_gather_v2 = all_gather_dim channel_handle? replica_groups _",
  "all_reduce all_reduce_v2 = channel_handle? replica_groups _",
  "all_to_all all_to_all_v2 = channel_handle? concat_dimension replica_groups _ split_dimension",
  "collective_broadcast = channel_handle? replica_groups",
  "collective_broadcast collective_broadcast_v2 = channel_handle? _ replica_groups",
  "collective_permute = channel_handle? source_target_pairs",
  "cross-replica-sum = replica_groups",
  "reduce_scatter = channel_handle? replica_groups scatter_dimension _",
  "sdy.mesh = mesh sym_name",
  "sdy.manual_computation = in_shardings _ out_shardings",
  "sdy.reshard sdy.sharding_constraint = sharding",
  "sdy.data_flow_edge sdy.named_computation sdy.propagation_barrier sdy.sharding_group = ...",

  "chlo.broadcast_ = broadcast_dimensions?", /* all that start so, but for the next */
  "chlo.broadcast_compare = broadcast_dimensions? compare_type? comparison_direction",
  "chlo.ragged_dot = precision_config? ragged_dot_dimension_numbers",
  "chlo.scan = dimension is_associative? is_reverse? ...",
  "chlo.top_k = k",
  "chlo.top_k = _ k",

  /* torch-mlir's sizes. The flags of arithmetic only allow rewrites. */
  "arith.addi arith.subi arith.muli arith.divsi arith.divui arith.trunci arith.extui arith.uitofp "
      "arith.index_castui arith.addf arith.subf arith.mulf arith.divf arith.negf arith.extf "
      "arith.truncf arith.maximumf arith.minimumf shape.broadcast tensor.collapse_shape "
      "tensor.expand_shape = ...",
  "arith.cmpi = predicate",
  "arith.cmpf = _ predicate",
  "shape.const_shape = shape",
  "shape.cstr_require = msg",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
/* clang-format on */

static bool has_key(const void *item, const void *wanted) {
  const bytecode_row *a = item, *b = wanted;
  return a->key_length == b->key_length && memcmp(a->key, b->key, a->key_length) == 0;
}

static const bytecode_row *find(const bytecode_reader *r, const bytecode_row *like) {
  return base_map_find(&r->rows, base_hash_bytes(0, like->key, like->key_length), has_key, like);
}

void bytecode_define_rows(bytecode_reader *r) {
  r->rows = (base_map){.arena = r->arena};
  for (int i = 0; i < BASE_COUNT(rows); i++) {
    for (const char *key = rows[i]; *key != '='; key = strchr(key, ' ') + 1) {
      bytecode_row *row = BASE_NEW(r->arena, bytecode_row, 1);
      *row = (bytecode_row){key, strchr(key, '=') + 2, .key_length = strcspn(key, " ")};
      row->other = find(r, row);
      base_map_put(&r->rows, base_hash_bytes(0, key, row->key_length), has_key, row, row);
    }
  }
}

const bytecode_row *bytecode_find_row(const bytecode_reader *r, const char *key) {
  return find(r, &(bytecode_row){key, .key_length = strlen(key)});
}
