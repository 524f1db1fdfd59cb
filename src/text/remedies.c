/* What to do about an op that is not supported. */
#include "text/parser.h"

#define BEFORE_LOWERING                                                                            \
  "in Reactant.jl, print the program before its kernels, LAPACK and MPI calls are lowered, with "  \
  "@code_hlo optimize=false. For a kernel of your own, use raise=true instead"
#define TO_STABLEHLO "in torch-mlir, export with output_type=\"stablehlo\""

/* The first row that starts the op's name applies. */
static const struct {
  const char *start, *remedy;
} remedies[] = {
    {"stablehlo.set_dimension_size", "a shape cannot depend on data; pad to a fixed size and mask"},
    {"stablehlo.infeed", "pass data as arguments instead"},
    {"stablehlo.recv", "pass data as arguments instead"},
    {"stablehlo.outfeed", "return data as results instead"},
    {"stablehlo.send", "return data as results instead"},
    {"stablehlo.", "check the spelling. If the op is newer than this Reagent, export with an "
                   "older version of the tool"},
    {"chlo.", "run stablehlo-opt --chlo-legalize-to-stablehlo on the file"},
    {"sdy.", "print the program before Shardy partitions it, as jax.jit(f).lower(...) does"},
    {"enzymexla.jit_call", BEFORE_LOWERING},
    {"enzymexla.kernel_call", BEFORE_LOWERING},
    {"llvm.", BEFORE_LOWERING},
    {"enzyme", "write this step with array operations, or compute it outside the program"},
    {"torch.", TO_STABLEHLO},
    {"tosa.", TO_STABLEHLO},
    {"linalg.", TO_STABLEHLO},
    {"arith.", "export with fixed sizes, so that sizes need no arithmetic"},
    {"shape.", "export with fixed sizes"},
    {"tensor.", "export with fixed sizes"},
    {"scf.", "write the loop or the branch as stablehlo.while or stablehlo.if"},
    {"", "check the spelling, or have the exporter lower the op to StableHLO"},
};

void text_refuse_op(text_parser *p, const char *at, text_span name) {
  int row = 0;
  while (!text_starts(name, remedies[row].start)) row++;
  TEXT_REFUSE(p, at, "unsupported op '%.*s'\n  hint: %s", TEXT_SHOW(name), remedies[row].remedy);
}
