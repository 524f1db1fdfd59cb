/* Prints the kernel IR in LLVM's syntax. Text needs no LLVM headers to build. */
#include "cpu/target/llvm.h"

#include <string.h>

/* LLVM's instruction selection is worse than linear in the length of a block. A split costs at
 * most a jump, so the exact length matters little. */
enum { LONGEST_BLOCK = 400 };

typedef struct {
  base_text *out;
  rt_isa isa;
  int *numbers; /* by value id; 0 until the value is first named */
  int values_named, labels_made;
  int block, block_length;
  int exit; /* the label after the innermost loop */
  /* In an optimised function, each root of addresses (llvm.h) is a type of its own for LLVM's alias
   * analysis. `roots` has its number by value id, or 0. It is NULL in any other function. */
  int *roots, root_count;
} printer;

/* The numbers of the metadata. 0 is the weights of a rare branch; a root has a type, then a tag. */
enum { ANY_TYPE = 1 };
static int type_of_root(int root) { return 2 * root; }

static const char *const type_names[] = {"i1", "i8", "i16", "i32", "i64", "float", "double", "ptr"};
static const char *const type_suffixes[] = {"i1", "i8", "i16", "i32", "i64", "f32", "f64", "p0"};

static void put(printer *p, const char *string) { base_text_put(p->out, string); }

static void put_number(printer *p, int64_t number) {
  char digits[24], *at = digits + sizeof digits;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--at = (char)('0' + rest % 10);
  while (rest /= 10);
  if (number < 0) *--at = '-';
  base_text_append(p->out, at, digits + sizeof digits - at);
}

static void put_vector_of(printer *p, const char *element, int lanes) {
  if (lanes > 1) put(p, "<"), put_number(p, lanes), put(p, " x ");
  put(p, element);
  if (lanes > 1) put(p, ">");
}

static void put_type(printer *p, kir_type type, int lanes) {
  put_vector_of(p, type_names[type], lanes);
}

static void put_constant(printer *p, const kir_value *v) {
  if (v->lanes > 1) put(p, "splat ("), put(p, type_names[v->type]), put(p, " ");
  if (kir_is_float(v->type))
    base_text_format(p->out, "0x%016llX", (unsigned long long)v->immediate);
  else
    put_number(p, v->immediate);
  if (v->lanes > 1) put(p, ")");
}

static void put_value(printer *p, const kir_value *v) {
  while (v->op == KIR_ALIAS) v = v->in[0];
  if (v->op == KIR_CONSTANT) {
    put_constant(p, v);
    return;
  }
  if (!p->numbers[v->id]) p->numbers[v->id] = ++p->values_named;
  if (v->op == KIR_SYMBOL)
    put(p, "@"), put(p, v->symbol);
  else
    put(p, "%v"), put_number(p, p->numbers[v->id]);
}

static void put_typed(printer *p, const kir_value *v) {
  put_type(p, v->type, v->lanes), put(p, " "), put_value(p, v);
}

static void put_operands(printer *p, const kir_value *v, int from) {
  for (int i = from; i < v->in_count; i++) put(p, i > from ? ", " : ""), put_typed(p, v->in[i]);
}

static void put_aliasing(printer *p, const kir_value *address) {
  if (!p->roots) return;
  while (address->op == KIR_OFFSET || address->op == KIR_ALIAS) address = address->in[0];
  if (!p->roots[address->id]) p->roots[address->id] = ++p->root_count;
  put(p, ", !tbaa !"), put_number(p, type_of_root(p->roots[address->id]) + 1);
}

/* Prints from a pattern, in which these follow a dollar sign:
 *   r  the result          t  its type            m  that type as in an intrinsic's name
 *   e  its element type    S  an element's size   L  its lanes    B  as many bools
 *   0 1 2  an operand with its type    a b c  one without    *  all operands
 *   l  the first operand's lanes       i  the immediate    h  as many halves
 *   A  what the first operand may alias */
static void put_pattern(printer *p, const char *pattern, const kir_value *v) {
  for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
    base_text_append(p->out, pattern, mark - pattern);
    switch (mark[1]) {
    case 'r': put_value(p, v); break;
    case 't': put_type(p, v->type, v->lanes); break;
    case 'A': put_aliasing(p, v->in[0]); break;
    case 'B': put_type(p, KIR_BOOL, v->lanes); break;
    case 'h': put_vector_of(p, "half", v->lanes); break;
    case 'e': put(p, type_names[v->type]); break;
    case '*': put_operands(p, v, 0); break;
    case 'i': put_number(p, v->immediate); break;
    case 'l': put_number(p, v->in[0]->lanes); break;
    case 'L': put_number(p, v->lanes); break;
    case 'S': put_number(p, kir_bytes(v->type)); break;
    case 'm':
      if (v->lanes > 1) put(p, "v"), put_number(p, v->lanes);
      put(p, type_suffixes[v->type]);
      break;
    case 'a':
    case 'b':
    case 'c': put_value(p, v->in[mark[1] - 'a']); break;
    default: put_typed(p, v->in[mark[1] - '0']); break;
    }
  }
  put(p, pattern);
}

#define INFIX(name) "$r = " name " $0, $b\n"
#define INTRINSIC(name) "$r = call $t @llvm." name ".$m($*)\n"

/* For integers, or for any type; then for floats, where that differs. */
static const char *const patterns[][2] = {
    [KIR_ADD] = {INFIX("add"), INFIX("fadd")},
    [KIR_SUB] = {INFIX("sub"), INFIX("fsub")},
    [KIR_MUL] = {INFIX("mul"), INFIX("fmul")},
    [KIR_DIV] = {INFIX("sdiv"), INFIX("fdiv")},
    [KIR_UDIV] = {INFIX("udiv")},
    [KIR_REM] = {INFIX("srem")},
    [KIR_UREM] = {INFIX("urem")},
    [KIR_MIN] = {INTRINSIC("smin"), "$r.t = fcmp olt $0, $b\n$r = select $B $r.t, $*\n"},
    [KIR_MAX] = {INTRINSIC("smax"), "$r.t = fcmp ogt $0, $b\n$r = select $B $r.t, $*\n"},
    [KIR_UMIN] = {INTRINSIC("umin")},
    [KIR_UMAX] = {INTRINSIC("umax")},
    [KIR_AND] = {INFIX("and")},
    [KIR_OR] = {INFIX("or")},
    [KIR_XOR] = {INFIX("xor")},
    [KIR_SHL] = {INFIX("shl")},
    [KIR_SHR] = {INFIX("lshr")},
    [KIR_SAR] = {INFIX("ashr")},
    [KIR_EQ] = {INFIX("icmp eq"), INFIX("fcmp oeq")},
    [KIR_NE] = {INFIX("icmp ne"), INFIX("fcmp une")},
    [KIR_LT] = {INFIX("icmp slt"), INFIX("fcmp olt")},
    [KIR_LE] = {INFIX("icmp sle"), INFIX("fcmp ole")},
    [KIR_ULT] = {INFIX("icmp ult")},
    [KIR_ULE] = {INFIX("icmp ule")},
    [KIR_UNORDERED] = {INFIX("fcmp uno")},
    [KIR_NEG] = {"$r = fneg $0\n"},
    [KIR_ABS] = {INTRINSIC("fabs")},
    [KIR_SQRT] = {INTRINSIC("sqrt")},
    [KIR_FLOOR] = {INTRINSIC("floor")},
    [KIR_CEIL] = {INTRINSIC("ceil")},
    [KIR_TRUNC] = {INTRINSIC("trunc")},
    [KIR_RINT] = {INTRINSIC("rint")},
    [KIR_POPCNT] = {INTRINSIC("ctpop")},
    [KIR_CLZ] = {"$r = call $t @llvm.ctlz.$m($0, i1 0)\n"},
    [KIR_FMA] = {INTRINSIC("fma")},
    [KIR_HALF] = {"$r.t = bitcast $0 to $h\n$r = fpext $h $r.t to $t\n",
                  "$r.t = fptrunc $0 to $h\n$r = bitcast $h $r.t to $t\n"},
    [KIR_BITCAST] = {"$r = bitcast $0 to $t\n"},
    [KIR_SPLAT] = {"$r.t = insertelement $t poison, $0, i32 0\n"
                   "$r = shufflevector $t $r.t, $t poison, <$L x i32> zeroinitializer\n"},
    [KIR_INSERT] = {"$r = insertelement $*, i32 $i\n"},
    [KIR_EXTRACT] = {"$r = extractelement $0, i32 $i\n"},
    [KIR_ANY] = {"$r.t = bitcast $0 to i$l\n$r = icmp ne i$l $r.t, 0\n"},
    [KIR_OFFSET] = {"$r = getelementptr [$i x i8], $*\n"},
    [KIR_LOAD] = {"$r = load $t, $0, align $S$A\n"},
    [KIR_GATHER] = {"$r.t = getelementptr $e, $*\n"
                    "$r = call $t @llvm.masked.gather.$m.v$Lp0(<$L x ptr> $r.t, i32 $S, "
                    "<$L x i1> splat (i1 1), $t poison)\n"},
    [KIR_STACK] = {"$r = alloca [$i x i8], align 16\n"},
    [KIR_STORE] = {"store $1, $0, align $S$A\n"},
    [KIR_PREFETCH] = {"call void @llvm.prefetch.p0($0, i32 0, i32 2, i32 1)\n"},
    [KIR_RETURN] = {"ret $0\n"},
};

/* LLVM finds no sum in a chain of fma, only in one of fmuladd. */
static const char *const relaxed_patterns[][2] = {
    [KIR_ADD] = {INFIX("add nsw"), INFIX("fadd reassoc")},
    [KIR_SUB] = {INFIX("sub nsw"), INFIX("fsub reassoc")},
    [KIR_MUL] = {INFIX("mul nsw")},
    [KIR_FMA] = {"$r = call reassoc $t @llvm.fmuladd.$m($*)\n"},
};

#define ADD_PAIRS(name) "$r.t = call $t @llvm.x86." name "($1, $2)\n$r = add $0, $r.t\n"
#define ADD_QUADS(bits)                                                                            \
  "$r.x = bitcast $1 to $t\n$r.y = bitcast $2 to $t\n"                                             \
  "$r = call $t @llvm.x86.avx512.vpdpbusd." bits "($0, $t $r.x, $t $r.y)\n"

/* KIR_PRODUCTS of i16, and of i8. With VNNI, LLVM makes one instruction of the former too. */
static const char *const product_patterns[][2] = {
    [RT_ISA_SSE2] = {ADD_PAIRS("sse2.pmadd.wd")},
    [RT_ISA_AVX2] = {ADD_PAIRS("avx2.pmadd.wd"), ADD_QUADS("256")},
    [RT_ISA_AVX512] = {ADD_PAIRS("avx512.pmaddw.d.512"), ADD_QUADS("512")},
    [RT_ISA_NEON] = {"$r.x = sext $1 to <8 x i32>\n$r.y = sext $2 to <8 x i32>\n"
                     "$r.p = mul <8 x i32> $r.x, $r.y\n"
                     "$r.l = call $t @llvm.vector.extract.v4i32.v8i32(<8 x i32> $r.p, i64 0)\n"
                     "$r.h = call $t @llvm.vector.extract.v4i32.v8i32(<8 x i32> $r.p, i64 4)\n"
                     "$r.t = call $t @llvm.aarch64.neon.addp.v4i32($t $r.l, $t $r.h)\n"
                     "$r = add $0, $r.t\n",
                     "$r = call $t @llvm.aarch64.neon.sdot.v4i32.v16i8($*)\n"},
};

static const char *conversion(const kir_value *v) {
  kir_type from = v->in[0]->type, to = v->type;
  bool is_signed = v->op == KIR_CONVERT;
  if (kir_is_float(from) && kir_is_float(to)) return to > from ? "fpext" : "fptrunc";
  if (kir_is_float(from)) return is_signed ? "fptosi" : "fptoui";
  if (kir_is_float(to)) return is_signed ? "sitofp" : "uitofp";
  return to < from ? "trunc" : is_signed ? "sext" : "zext";
}

static void put_label(printer *p, int label) { put(p, "%b"), put_number(p, label); }

static void start_block(printer *p, int label) {
  put(p, "b"), put_number(p, label), put(p, ":\n");
  p->block = label;
  p->block_length = 0;
}

static void jump(printer *p, int label) { put(p, "br label "), put_label(p, label), put(p, "\n"); }

static void fork_on(printer *p, const kir_value *test, int on_true, int on_false, bool rarely) {
  put(p, "br "), put_typed(p, test);
  put(p, ", label "), put_label(p, on_true), put(p, ", label "), put_label(p, on_false);
  put(p, rarely ? ", !prof !0\n" : "\n");
}

static void put_phi(printer *p, const kir_value *v, int first_from, int second_from) {
  put_pattern(p, "$r = phi $t [$a, ", v), put_label(p, first_from);
  put_pattern(p, "], [$b, ", v), put_label(p, second_from), put(p, "]\n");
}

static void put_scope(printer *p, const kir_scope *scope, const kir_value *end);

static void put_loop(printer *p, const kir_scope *body) {
  int outer_exit = p->exit, entry = p->block;
  int head = ++p->labels_made, latch = ++p->labels_made, exit = ++p->labels_made;
  jump(p, head);
  start_block(p, head);
  for (const kir_value *v = body->first; v; v = v->next)
    if (v->op == KIR_VARIABLE) put_phi(p, v, entry, latch);
  p->exit = exit;
  const kir_value *last_test = body->last->op == KIR_EXIT_UNLESS ? body->last : NULL;
  put_scope(p, body, last_test);
  p->exit = outer_exit;
  jump(p, latch);
  start_block(p, latch);
  if (last_test)
    fork_on(p, last_test->in[0], head, exit, false);
  else
    jump(p, head);
  start_block(p, exit);
}

/* An empty second arm gets no block, since each block takes LLVM a while. */
static void put_branch(printer *p, const kir_value *branch) {
  const int arms = branch->arms[1].first ? 2 : 1;
  int first = ++p->labels_made, second = ++p->labels_made, ends[] = {0, p->block};
  int after = arms == 2 ? ++p->labels_made : second;
  fork_on(p, branch->in[0], first, second, branch->immediate == KIR_RARELY);
  for (int arm = 0; arm < arms; arm++) {
    start_block(p, arm ? second : first);
    put_scope(p, &branch->arms[arm], NULL);
    ends[arm] = p->block;
    jump(p, after);
  }
  start_block(p, after);
  for (const kir_value *v = branch->next; v && v->op == KIR_MERGE; v = v->next)
    put_phi(p, v, ends[0], ends[1]);
}

static void put_shuffle(printer *p, const kir_value *v) {
  put_pattern(p, "$r = shufflevector $*, <$L x i32> <", v);
  for (int i = 0; i < v->lanes; i++) put(p, i ? ", i32 " : "i32 "), put_number(p, v->shuffle[i]);
  put(p, ">\n");
}

/* x86 has no conditional move between float registers. Unless the test compares such floats, LLVM
 * would take a branch that data would mispredict, so single floats are selected as integers. */
#define SELECT_BITS(type)                                                                          \
  "$r.x = bitcast $1 to " type "\n$r.y = bitcast $2 to " type "\n"                                 \
  "$r.t = select $0, " type " $r.x, " type " $r.y\n$r = bitcast " type " $r.t to $t\n"

static const char *selection(const printer *p, const kir_value *v) {
  const kir_value *test = v->in[0];
  if (v->lanes > 1 || !kir_is_float(v->type) || p->isa == RT_ISA_NEON ||
      (kir_compares(test->op) && test->in[0]->type == v->type))
    return "$r = select $*\n";
  return v->type == KIR_F32 ? SELECT_BITS("i32") : SELECT_BITS("i64");
}

static void put_instruction(printer *p, const kir_value *v) {
  switch (v->op) {
  case KIR_VARIABLE:
  case KIR_MERGE:
  case KIR_ALIAS: break;
  case KIR_LOOP: put_loop(p, v->arms); break;
  case KIR_BRANCH: put_branch(p, v); break;
  case KIR_SHUFFLE: put_shuffle(p, v); break;
  case KIR_SELECT: put_pattern(p, selection(p, v), v); break;
  case KIR_FENCE: put(p, "fence syncscope(\"singlethread\") acquire\n"); break;
  case KIR_PRODUCTS: put_pattern(p, product_patterns[p->isa][v->in[1]->type == KIR_I8], v); break;
  case KIR_EXIT_UNLESS:
    fork_on(p, v->in[0], ++p->labels_made, p->exit, false);
    start_block(p, p->labels_made);
    break;
  case KIR_CONVERT:
  case KIR_UCONVERT:
    put_pattern(p, "$r = ", v), put(p, conversion(v)), put_pattern(p, " $0 to $t\n", v);
    break;
  case KIR_CALL:
    put_pattern(p, "$r = call $t $a(", v), put_operands(p, v, 1);
    put(p, p->roots && !kir_has_effect(v) ? ") memory(none) willreturn nounwind\n" : ")\n");
    break;
  default: {
    const char *const *row =
        (kir_can_relax(v->op) && v->immediate ? relaxed_patterns : patterns)[v->op];
    put_pattern(p, kir_is_float(v->in[0]->type) && row[1] ? row[1] : row[0], v);
    if (v->op == KIR_RETURN) start_block(p, ++p->labels_made);
  }
  }
}

static void put_scope(printer *p, const kir_scope *scope, const kir_value *end) {
  for (const kir_value *v = scope->first; v != end; v = v->next) {
    if (++p->block_length > LONGEST_BLOCK) {
      jump(p, ++p->labels_made);
      start_block(p, p->labels_made);
    }
    put_instruction(p, v);
  }
}

/* Returns the number of its roots. */
static int put_function(base_text *out, const cpu_function *function, rt_isa isa) {
  const kir_function *code = function->code;
  printer p = {out, isa, .numbers = BASE_NEW(out->arena, int, code->value_count)};
  if (function->effort == CPU_OPTIMISED) p.roots = BASE_NEW(out->arena, int, code->value_count);
  put(&p, "define hidden i32 @"), put(&p, function->name), put(&p, "(");
  for (int i = 0; i < code->parameter_count; i++)
    put(&p, i ? ", " : ""), put_typed(&p, code->values[i]);
  put(&p, ") #0 {\n");
  start_block(&p, 0);
  for (int i = 0; i < code->stack_block_count; i++)
    put_pattern(&p, patterns[KIR_STACK][0], code->values[code->parameter_count + i]);
  put_scope(&p, code->body, NULL);
  put(&p, "ret i32 0\n}\n");
  return p.root_count;
}

static void put_roots(base_text *text, int count) {
  if (count) base_text_format(text, "!%d = !{!\"any\"}\n", ANY_TYPE);
  for (int root = 1; root <= count; root++) {
    int type = type_of_root(root);
    base_text_format(text, "!%d = !{!\"%d\", !%d, i64 0}\n!%d = !{!%d, !%d, i64 0}\n", type, root,
                     ANY_TYPE, type + 1, type, type);
  }
}

static bool same_name(const void *item, const void *key) { return !strcmp(item, key); }

static bool add_name(base_map *names, const char *name) {
  uint64_t hash = base_hash_bytes(0, name, strlen(name));
  if (base_map_find(names, hash, same_name, name)) return false;
  base_map_put(names, hash, same_name, name, (void *)name);
  return true;
}

base_text cpu_llvm_module(base_arena *arena, int count, const cpu_function *functions,
                          const char *own_prefix, rt_isa isa) {
  base_text text = {.arena = arena};
  base_map declared = {.arena = arena};
  int roots = 0;
  bool multiplies_bytes = false;
  for (int i = 0; i < count; i++) {
    add_name(&declared, functions[i].name);
    roots = (int)base_max(roots, put_function(&text, &functions[i], isa));
  }
  /* Each call gives its own signature, so a declaration needs none. */
  for (int i = 0; i < count; i++) {
    const kir_function *code = functions[i].code;
    for (int id = 0; id < code->value_count; id++) {
      const kir_value *v = code->values[id];
      multiplies_bytes |= v->op == KIR_PRODUCTS && v->in[1]->type == KIR_I8;
      if (v->op != KIR_SYMBOL) continue;
      const char *symbol = v->symbol;
      bool own = !strncmp(symbol, own_prefix, strlen(own_prefix));
      if (add_name(&declared, symbol))
        base_text_format(&text, "declare %svoid @%s()\n", own ? "hidden " : "", symbol);
    }
  }
  int bits = 8 * rt_vector_bytes(isa);
  base_text_format(&text,
                   "attributes #0 = {nounwind \"prefer-vector-width\"=\"%d\" "
                   "\"min-legal-vector-width\"=\"%d\" \"target-features\"=\"%s\"}\n"
                   "!0 = !{!\"branch_weights\", i32 1, i32 10000}\n",
                   bits, bits, cpu_llvm_features(arena, isa, multiplies_bytes));
  put_roots(&text, roots);
  return text;
}
