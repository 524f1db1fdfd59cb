// Reactant.jl's lowered calls of BLAS and LAPACK, and its rarer ops. The values are from SciPy.

func.func @bessel() {
  %nu = stablehlo.constant dense<[0.0, 1.0, 2.0]> : tensor<3xf64>
  %x = stablehlo.constant dense<[0.5, 2.0, 7.0]> : tensor<3xf64>
  %zero = stablehlo.constant dense<[0.0, 0.0, 0.0]> : tensor<3xf64>
  %besselj = "enzymexla.special.besselj"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besselj, dense<[0.938469807, 0.576724808, -0.30141722]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %besseljx = "enzymexla.special.besseljx"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besseljx, dense<[0.938469807, 0.576724808, -0.30141722]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %bessely = "enzymexla.special.bessely"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %bessely, dense<[-0.444518734, -0.107032432, -0.060526609]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %besselyx = "enzymexla.special.besselyx"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besselyx, dense<[-0.444518734, -0.107032432, -0.060526609]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %besseli = "enzymexla.special.besseli"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besseli, dense<[1.063483371, 1.590636855, 124.011310547]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %besselix = "enzymexla.special.besselix"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besselix, dense<[0.64503527, 0.215269289, 0.113083678]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %besselk = "enzymexla.special.besselk"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besselk, dense<[0.924419071, 0.139865882, 0.000554562]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %besselkx = "enzymexla.special.besselkx"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %besselkx, dense<[1.524109386, 1.033476847, 0.60815126]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %sphericalbesselj = "enzymexla.special.sphericalbesselj"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %sphericalbesselj, dense<[0.958851077, 0.435397775, -0.134266271]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %sphericalbessely = "enzymexla.special.sphericalbessely"(%nu, %x) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %sphericalbessely, dense<[-1.755165124, -0.350612004, 0.060882755]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  %limit = "enzymexla.special.sphericalbesselj"(%nu, %zero) : (tensor<3xf64>, tensor<3xf64>) -> (tensor<3xf64>)
  check.expect_almost_eq_const %limit, dense<[1.0, 0.0, 0.0]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  return
}

!c = tensor<4xcomplex<f64>>
!r = tensor<4xf64>
func.func @complex_bessel() {
  %nu = stablehlo.constant dense<[0.0, -2.5, 1.25, 3.0]> : !r
  %k = stablehlo.constant dense<[1.0, 2.0, 1.0, 2.0]> : !r
  %z = stablehlo.constant dense<[(2.0, 0.0), (-1.0, 0.5), (0.5, -3.0), (-4.0, -1.0)]> : !c
  %besseljx = "enzymexla.special.besseljx"(%nu, %z) : (!r, !c) -> !c
  check.expect_almost_eq_const %besseljx, dense<[(0.223890779, 0.000000000), (1.027861759, -0.717310103), (0.013677520, -0.176181769), (-0.197143702, -0.020931373)]> : !c {tolerance = 1.0e-8 : f64}
  %bessely = "enzymexla.special.bessely"(%nu, %z) : (!r, !c) -> !c
  check.expect_almost_eq_const %bessely, dense<[(0.510375673, 0.000000000), (0.059000688, 0.031014183), (-3.544605706, -0.301497778), (0.073006765, 0.703418702)]> : !c {tolerance = 1.0e-8 : f64}
  %besselix = "enzymexla.special.besselix"(%nu, %z) : (!r, !c) -> !c
  check.expect_almost_eq_const %besselix, dense<[(0.308508323, 0.000000000), (0.541609762, -0.163936467), (-0.187473973, -0.224092368), (-0.025614196, -0.059100906)]> : !c {tolerance = 1.0e-8 : f64}
  %besselkx = "enzymexla.special.besselkx"(%nu, %z) : (!r, !c) -> !c
  check.expect_almost_eq_const %besselkx, dense<[(0.841568215, 0.000000000), (0.841487348, 0.149932570), (0.476846900, 0.599007130), (-0.032253763, 0.200092584)]> : !c {tolerance = 1.0e-8 : f64}
  %hankelh1x = "enzymexla.special.hankelh1x"(%nu, %z) : (!r, !c) -> !c
  check.expect_almost_eq_const %hankelh1x, dense<[(0.370911846, -0.415974531), (3.040875042, 1.307106746), (-0.143896641, -0.323239753), (0.302492276, 0.341165411)]> : !c {tolerance = 1.0e-8 : f64}
  %hankelh2x = "enzymexla.special.hankelh2x"(%nu, %z) : (!r, !c) -> !c
  check.expect_almost_eq_const %hankelh2x, dense<[(0.370911846, 0.415974531), (-0.068188556, -1.287644214), (-0.528815501, -0.153851302), (-0.030419998, 0.575448103)]> : !c {tolerance = 1.0e-8 : f64}
  %besselh = "enzymexla.special.besselh"(%nu, %k, %z) : (!r, !r, !c) -> !c
  check.expect_almost_eq_const %besselh, dense<[(0.223890779, 0.510375673), (1.725671727, -1.241645112), (0.576218103, -7.083311124), (0.167526558, -0.129904136)]> : !c {tolerance = 1.0e-8 : f64}
  %jinc = "enzymexla.special.jinc"(%nu) : (!r) -> !r
  check.expect_almost_eq_const %jinc, dense<[1.0, 0.053797791, -0.019278852, 0.037502252]> : !r {tolerance = 1.0e-8 : f64}
  return
}

func.func @other_names() {
  %side = stablehlo.constant dense<1.0> : !r
  %main = stablehlo.constant dense<[2.0, 3.0, 4.0, 5.0]> : !r
  %b = stablehlo.constant dense<[[4.0], [10.0], [18.0], [23.0]]> : tensor<4x1xf64>
  %x:2 = enzymexla.linalg.tridiagonal_solve %side, %main, %side, %b : (!r, !r, !r, tensor<4x1xf64>) -> (tensor<4x1xf64>, tensor<i32>)
  check.expect_almost_eq_const %x#0, dense<[[1.0], [2.0], [3.0], [4.0]]> : tensor<4x1xf64>
  %y = enzymexla.math.fmuladd %main, %main, %side : !r
  check.expect_eq_const %y, dense<[5.0, 10.0, 17.0, 26.0]> : !r
  return
}

func.func @moves() {
  %g = stablehlo.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi64>
  %h = stablehlo.constant dense<[[0, -1, -2, -3], [-4, -5, -6, -7], [-8, -9, -10, -11]]> : tensor<3x4xi64>
  %s:2 = "enzymexla.multi_slice"(%g) <{start_indices = array<i64: 1, 0>, limit_indices = array<i64: 2, 3>, strides = array<i64: 1, 2>, dimension = 1 : i32, amount = 1 : i32}> : (tensor<3x4xi64>) -> (tensor<1x2xi64>, tensor<1x2xi64>)
  check.expect_almost_eq_const %s#0, dense<[[4, 6]]> : tensor<1x2xi64>
  check.expect_almost_eq_const %s#1, dense<[[5, 7]]> : tensor<1x2xi64>
  %p = "enzymexla.piecewise_select"(%g, %h) <{boxes = [[0, 1, 1, 3], [1, 3, 3, 4]]}> : (tensor<3x4xi64>, tensor<3x4xi64>) -> (tensor<3x4xi64>)
  check.expect_almost_eq_const %p, dense<[[0, 1, 2, -3], [-4, -5, -6, 7], [-8, -9, -10, 11]]> : tensor<3x4xi64>
  %u = "enzymexla.update_without_corners"(%g, %h) <{dimensionX = 0 : i64, x1 = 1 : i64, x2 = 2 : i64, dimensionY = 1 : i64, y1 = 1 : i64, y2 = 3 : i64}> : (tensor<3x4xi64>, tensor<3x4xi64>) -> (tensor<3x4xi64>)
  check.expect_almost_eq_const %u, dense<[[0, -1, -2, 3], [-4, -5, -6, -7], [8, -9, -10, 11]]> : tensor<3x4xi64>
  return
}

func.func @blocks() {
  %a = stablehlo.constant dense<[[2.0, 1.0, 0.0], [1.0, 3.0, 1.0], [0.0, 1.0, 4.0], [2.0, -1.0, 1.0]]> : tensor<4x3xf64>
  %c = stablehlo.constant dense<[[3.0, 2.0], [2.0, 4.0], [1.0, 2.0], [3.0, 0.0]]> : tensor<4x2xf64>
  %q:3 = "enzymexla.lapack.geqrt"(%a) <{blocksize = 2 : i64}> : (tensor<4x3xf64>) -> (tensor<4x3xf64>, tensor<2x3xf64>, tensor<i64>)
  check.expect_almost_eq_const %q#0, dense<[[-3.0, -1.0, -1.0], [0.2, -3.31662479, -1.507556723], [0.0, 0.169015281, -3.837612894], [0.4, -0.304227505, 0.17482439]]> : tensor<4x3xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %q#1, dense<[[1.666666667, -0.232829552, 1.940685721], [0.0, 1.783929496, 0.0]]> : tensor<2x3xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %q#2, dense<0> : tensor<i64>
  %m = "enzymexla.lapack.gemqrt"(%q#0, %q#1, %c) <{side = #enzymexla.side<left>, transpose = #enzymexla.transpose<transpose>}> : (tensor<4x3xf64>, tensor<2x3xf64>, tensor<4x2xf64>) -> (tensor<4x2xf64>)
  check.expect_almost_eq_const %m, dense<[[-4.666666667, -2.666666667], [-0.703526471, -4.020151261], [-0.852802865, -0.852802865], [0.0, 0.0]]> : tensor<4x2xf64> {tolerance = 1.0e-8 : f64}
  %two = stablehlo.constant dense<2.0> : tensor<f64>
  %k = stablehlo.constant dense<[[1.0, 1.0], [1.0, 1.0], [1.0, 1.0]]> : tensor<3x2xf64>
  %g = "enzymexla.blas.gemm"(%two, %a, %c, %two, %k) {transa = #enzymexla.transpose<transpose>} : (tensor<f64>, tensor<4x3xf64>, tensor<4x2xf64>, tensor<f64>, tensor<3x2xf64>) -> (tensor<3x2xf64>)
  check.expect_almost_eq_const %g, dense<[[30.0, 18.0], [16.0, 34.0], [20.0, 26.0]]> : tensor<3x2xf64> {tolerance = 1.0e-8 : f64}
  return
}

llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @enzymexla_lapack_dgetrf_(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr)

llvm.func private @lu(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: !llvm.ptr, %arg5: !llvm.ptr) {
  llvm.call @enzymexla_lapack_dgetrf_(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func private @cholesky(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: !llvm.ptr) {
  llvm.call @enzymexla_lapack_dpotrf_(%arg0, %arg1, %arg2, %arg3, %arg4) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func private @qr(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr) {
  %order = llvm.mlir.constant(102 : i64) : i64
  %m = llvm.mlir.constant(3 : i64) : i64
  %n = llvm.mlir.constant(2 : i64) : i64
  %status = llvm.call @enzymexla_lapacke_dgeqrf_(%order, %m, %n, %arg0, %m, %arg1) : (i64, i64, i64, !llvm.ptr, i64, !llvm.ptr) -> i64
  llvm.store %status, %arg2 : i64, !llvm.ptr
  llvm.return
}

llvm.func private @svd(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: !llvm.ptr, %arg5: !llvm.ptr, %arg6: !llvm.ptr, %arg7: !llvm.ptr, %arg8: !llvm.ptr, %arg9: !llvm.ptr) {
  %one = llvm.mlir.constant(1 : i64) : i64
  %letter = llvm.mlir.constant(83 : i8) : i8
  %job = llvm.alloca %one x i8 : (i64) -> !llvm.ptr
  llvm.store %letter, %job : i8, !llvm.ptr
  %size = llvm.load %arg0 : !llvm.ptr -> i64
  %work = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
  llvm.call @enzymexla_lapack_dgesdd_(%job, %arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %work, %work, %work, %arg9) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func private @eigh(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr) {
  %one = llvm.mlir.constant(1 : i64) : i64
  %two = llvm.mlir.constant(2 : i64) : i64
  %letter = llvm.mlir.constant(76 : i8) : i8
  %uplo = llvm.alloca %one x i8 : (i64) -> !llvm.ptr
  %n = llvm.alloca %one x i64 : (i64) -> !llvm.ptr
  llvm.store %letter, %uplo : i8, !llvm.ptr
  llvm.store %two, %n : i64, !llvm.ptr
  llvm.call @enzymexla_lapack_dsyevd_(%uplo, %uplo, %n, %arg0, %n, %arg1, %n, %n, %n, %n, %arg2) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func private @tridiagonal(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: !llvm.ptr, %arg5: !llvm.ptr, %arg6: !llvm.ptr, %arg7: !llvm.ptr) {
  %below = llvm.getelementptr %arg2[1] : (!llvm.ptr) -> !llvm.ptr, f64
  llvm.call @enzymexla_lapack_dgtsv_(%arg0, %arg1, %below, %arg3, %arg4, %arg5, %arg6, %arg7) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func private @gram(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: !llvm.ptr, %arg5: !llvm.ptr, %arg6: !llvm.ptr, %arg7: !llvm.ptr, %arg8: !llvm.ptr, %arg9: !llvm.ptr) {
  llvm.call @enzymexla_blas_dsyrk_(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func private @solve(%arg0: !llvm.ptr {llvm.nofree}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr, %arg4: !llvm.ptr, %arg5: !llvm.ptr, %arg6: !llvm.ptr, %arg7: !llvm.ptr, %arg8: !llvm.ptr, %arg9: !llvm.ptr, %arg10: !llvm.ptr) {
  llvm.call @enzymexla_blas_dtrsm_(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

func.func @lowered() {
  %a = stablehlo.constant dense<[[1.0, 2.0], [4.0, 1.0], [2.0, 5.0]]> : tensor<3x2xf64>
  %s = stablehlo.constant dense<[[4.0, 2.0], [7.0, 5.0]]> : tensor<2x2xf64>
  %two = stablehlo.constant dense<2> : tensor<i64>
  %three = stablehlo.constant dense<3> : tensor<i64>
  %info = stablehlo.constant dense<-1> : tensor<i64>
  %pivots = stablehlo.constant dense<[0, 0]> : tensor<2xi64>
  %pair = stablehlo.constant dense<[0.0, 0.0]> : tensor<2xf64>
  %alpha = stablehlo.constant dense<2.0> : tensor<f64>
  %L = stablehlo.constant dense<76> : tensor<ui8>
  %N = stablehlo.constant dense<78> : tensor<ui8>
  %R = stablehlo.constant dense<82> : tensor<ui8>
  %lu:3 = enzymexla.jit_call @lu (%three, %two, %a, %three, %pivots, %info) {operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 2, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 4, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [2], operand_index = 5, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<i64>, tensor<i64>, tensor<3x2xf64>, tensor<i64>, tensor<2xi64>, tensor<i64>) -> (tensor<3x2xf64>, tensor<2xi64>, tensor<i64>)
  check.expect_almost_eq_const %lu#0, dense<[[4.0, 1.0], [0.5, 4.5], [0.25, 0.388888889]]> : tensor<3x2xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %lu#1, dense<[2, 3]> : tensor<2xi64>
  check.expect_almost_eq_const %lu#2, dense<0> : tensor<i64>
  %upper:2 = enzymexla.jit_call @cholesky (%L, %two, %s, %two, %info) <operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<[1, 0]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 2, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 4, operand_tuple_indices = []>], xla_side_effect_free> : (tensor<ui8>, tensor<i64>, tensor<2x2xf64>, tensor<i64>, tensor<i64>) -> (tensor<2x2xf64>, tensor<i64>)
  check.expect_almost_eq_const %upper#0, dense<[[2.0, 1.0], [7.0, 2.0]]> : tensor<2x2xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %upper#1, dense<0> : tensor<i64>
  %qr:3 = enzymexla.jit_call @qr (%a, %pair, %info) {operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 1, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [2], operand_index = 2, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<3x2xf64>, tensor<2xf64>, tensor<i64>) -> (tensor<3x2xf64>, tensor<2xf64>, tensor<i64>)
  check.expect_almost_eq_const %qr#0, dense<[[-4.582575695, -3.491486244], [0.716515139, 4.220133151], [0.358257569, -0.423856073]]> : tensor<3x2xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %qr#1, dense<[1.21821789, 1.695412425]> : tensor<2xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %qr#2, dense<0> : tensor<i64>
  %svd:2 = enzymexla.jit_call @svd (%three, %two, %a, %three, %pair, %a, %three, %s, %two, %info) {operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 4, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 9, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<i64>, tensor<i64>, tensor<3x2xf64>, tensor<i64>, tensor<2xf64>, tensor<3x2xf64>, tensor<i64>, tensor<2x2xf64>, tensor<i64>, tensor<i64>) -> (tensor<2xf64>, tensor<i64>)
  check.expect_almost_eq_const %svd#0, dense<[6.490051628, 2.979803662]> : tensor<2xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %svd#1, dense<0> : tensor<i64>
  %eigh:2 = enzymexla.jit_call @eigh (%s, %pair, %info) {operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 1, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 2, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<2x2xf64>, tensor<2xf64>, tensor<i64>) -> (tensor<2xf64>, tensor<i64>)
  check.expect_almost_eq_const %eigh#0, dense<[-2.517834424, 11.517834424]> : tensor<2xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %eigh#1, dense<0> : tensor<i64>
  %d = stablehlo.constant dense<[4.0, 5.0, 6.0]> : tensor<3xf64>
  %e = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
  %x = enzymexla.jit_call @tridiagonal (%three, %two, %e, %d, %e, %a, %three, %info) {operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 5, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<i64>, tensor<i64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3x2xf64>, tensor<i64>, tensor<i64>) -> (tensor<3x2xf64>)
  check.expect_almost_eq_const %x, dense<[[0.047619048, 0.619047619], [0.80952381, -0.476190476], [-0.071428571, 1.071428571]]> : tensor<3x2xf64> {tolerance = 1.0e-8 : f64}
  %gram = enzymexla.jit_call @gram (%L, %N, %two, %three, %alpha, %a, %two, %alpha, %s, %two) {operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<[1, 0]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<[1, 0]> : tensor<2xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 8, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<ui8>, tensor<ui8>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<3x2xf64>, tensor<i64>, tensor<f64>, tensor<2x2xf64>, tensor<i64>) -> (tensor<2x2xf64>)
  check.expect_almost_eq_const %gram, dense<[[50.0, 36.0], [7.0, 70.0]]> : tensor<2x2xf64> {tolerance = 1.0e-8 : f64}
  %solved = enzymexla.jit_call @solve (%L, %L, %N, %N, %two, %three, %alpha, %s, %two, %a, %two) {operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<[1, 0]> : tensor<2xindex>, dense<> : tensor<0xindex>, dense<[1, 0]> : tensor<2xindex>, dense<> : tensor<0xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 9, operand_tuple_indices = []>], xla_side_effect_free} : (tensor<ui8>, tensor<ui8>, tensor<ui8>, tensor<ui8>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<2x2xf64>, tensor<i64>, tensor<3x2xf64>, tensor<i64>) -> (tensor<3x2xf64>)
  check.expect_almost_eq_const %solved, dense<[[0.5, 0.6], [2.0, -0.4], [1.0, 1.6]]> : tensor<3x2xf64> {tolerance = 1.0e-8 : f64}
  return
}
