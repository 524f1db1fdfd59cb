// Each of two ranks has x = [1, 2] times one more than its number, and checks what it gets.
!x = tensor<2xf64>
!i = tensor<i32>
func.func @main() -> !i {
  %0 = stablehlo.constant dense<0> : !i
  %1 = stablehlo.constant dense<1> : !i
  %2 = stablehlo.constant dense<2> : !i
  %rank = enzymexla.mpi.comm_rank : !i
  %size = enzymexla.mpi.comm_size : !i
  check.expect_eq %size, %2 : !i
  %peer = stablehlo.subtract %1, %rank : !i
  %base = stablehlo.constant dense<[1.0, 2.0]> : !x
  %r = stablehlo.convert %rank : (!i) -> tensor<f64>
  %spread = stablehlo.broadcast_in_dim %r, dims = [] : (tensor<f64>) -> !x
  %more = stablehlo.multiply %base, %spread : !x
  %x = stablehlo.add %base, %more : !x
  %sum = enzymexla.mpi.allreduce(%x, %base, %2) {datatype = #enzymexla.datatype<MPI_DOUBLE>, op = #enzymexla.op<MPI_SUM>} : (!x, !x, !i) -> !x
  check.expect_eq_const %sum, dense<[3.0, 6.0]> : !x
  %big = stablehlo.add %rank, %1 : !i
  %both = enzymexla.mpi.allreduce(%big, %0, %1) {op = #enzymexla.op<MPI_LAND>} : (!i, !i, !i) -> !i
  check.expect_eq %both, %1 : !i
  %second = "enzymexla.mpi.bcast"(%x, %2, %1) : (!x, !i, !i) -> !x
  check.expect_eq_const %second, dense<[2.0, 4.0]> : !x
  enzymexla.mpi.barrier

  // The tags are in another order on the two sides, and an array is used before the wait.
  %minus = stablehlo.negate %x : !x
  %a, %request_a = enzymexla.mpi.irecv(%base, %2, %peer, %2) : (!x, !i, !i, !i) -> (!x, !i)
  %b, %request_b = enzymexla.mpi.irecv(%base, %2, %peer, %1) : (!x, !i, !i, !i) -> (!x, !i)
  %early = stablehlo.add %a, %x : !x
  %request_c = enzymexla.mpi.isend(%minus, %2, %peer, %1) : (!x, !i, !i, !i) -> !i
  %request_d = enzymexla.mpi.isend(%x, %2, %peer, %2) : (!x, !i, !i, !i) -> !i
  enzymexla.mpi.waitall(%request_a, %request_b, %request_c) : !i, !i, !i
  enzymexla.mpi.wait(%request_d) : !i
  check.expect_eq %early, %sum : !x
  %late = stablehlo.subtract %x, %b : !x
  check.expect_eq %late, %sum : !x

  %got = "stablehlo.case"(%rank) ({
    %y = enzymexla.mpi.recv(%base, %2, %1, %0) : (!x, !i, !i, !i) -> !x
    stablehlo.return %y : !x
  }, {
    enzymexla.mpi.send(%x, %2, %0, %0) : !x, !i, !i, !i
    stablehlo.return %x : !x
  }) : (!i) -> !x
  check.expect_eq %got, %second : !x
  return %rank : !i
}
