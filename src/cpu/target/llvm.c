/* LLVM's code generator and optimiser, loaded on first need. These are all the calls that we make
 * to it, and the C interface that they belong to is stable, so the build needs nothing of LLVM. */
#include "cpu/target/llvm.h"

#include "cpu/target/llvm_memory.h"
#include "runtime/fork.h"
#include "runtime/room.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_VERSION = 19, NEWEST_VERSION_TRIED = 26 };
enum { LEVEL_NONE = 0, LEVEL_LESS = 1, RELOCATION_PIC = 2, CODE_MODEL_SMALL = 3, OBJECT_FILE = 1 };

/* With a margin over what LLVM 19 took on x86-64: 185 MiB of addresses and 1.5 MiB of data to load,
 * and 30 bytes for each byte of a long text. */
enum {
  ADDRESSES_TO_LOAD = 224 << 20,
  DATA_TO_LOAD = 8 << 20,
  BYTES_TO_START = 8 << 20,
  BYTES_PER_TEXT_BYTE = 64,
};

#define LLVM_CALLS(X)                                                                              \
  X(void, GetVersion, (unsigned *, unsigned *, unsigned *))                                        \
  X(void, ParseCommandLineOptions, (int, const char *const *, const char *))                       \
  X(void *, ContextCreate, (void))                                                                 \
  X(void, ContextDispose, (void *))                                                                \
  X(void *, CreateMemoryBufferWithMemoryRange, (const char *, size_t, const char *, int))          \
  X(int, ParseIRInContext, (void *, void *, void **, char **))                                     \
  X(void *, GetFirstFunction, (void *))                                                            \
  X(void *, GetNextFunction, (void *))                                                             \
  X(void *, GetFirstBasicBlock, (void *))                                                          \
  X(void *, GetNextBasicBlock, (void *))                                                           \
  X(void *, GetFirstInstruction, (void *))                                                         \
  X(void *, GetNextInstruction, (void *))                                                          \
  X(void *, IsALoadInst, (void *))                                                                 \
  X(void, SetVolatile, (void *, int))                                                              \
  X(void, SetTarget, (void *, const char *))                                                       \
  X(int, GetTargetFromTriple, (const char *, void **, char **))                                    \
  X(void *, CreateTargetMachine,                                                                   \
    (void *, const char *, const char *, const char *, int, int, int))                             \
  X(void *, CreateTargetDataLayout, (void *))                                                      \
  X(void, SetModuleDataLayout, (void *, void *))                                                   \
  X(void, DisposeTargetData, (void *))                                                             \
  X(void *, CreatePassBuilderOptions, (void))                                                      \
  X(void, DisposePassBuilderOptions, (void *))                                                     \
  X(void *, RunPasses, (void *, const char *, void *, void *))                                     \
  X(char *, GetErrorMessage, (void *))                                                             \
  X(void, DisposeErrorMessage, (char *))                                                           \
  X(char *, CreateMessage, (const char *))                                                         \
  X(void, DisposeTargetMachine, (void *))                                                          \
  X(int, TargetMachineEmitToMemoryBuffer, (void *, void *, int, char **, void **))                 \
  X(const char *, GetBufferStart, (void *))                                                        \
  X(size_t, GetBufferSize, (void *))                                                               \
  X(void, DisposeMemoryBuffer, (void *))                                                           \
  X(void, DisposeMessage, (char *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define AS_FIELD(result, name, parameters) result(*name) parameters;
static struct { LLVM_CALLS(AS_FIELD) } llvm;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static char load_failure[512];
static void *loaded_library;
static bool has_other_users;
static _Atomic bool is_loaded;

/* Code is for an instruction set and not for one processor, so that it can be saved. */
static const struct {
  const char *triple, *cpu, *features, *byte_products;
} targets[] = {
    [RT_ISA_SSE2] = {"x86_64-unknown-linux-gnu", "x86-64", "", ""},
    [RT_ISA_AVX2] = {"x86_64-unknown-linux-gnu", "x86-64", "+avx2,+fma,+f16c,+popcnt", ",+avxvnni"},
    [RT_ISA_AVX512] = {"x86_64-unknown-linux-gnu", "x86-64",
                       "+avx2,+fma,+popcnt,+avx512f,+avx512vl,+avx512bw,+avx512dq,+evex512",
                       ",+avx512vnni"},
    [RT_ISA_NEON] = {"aarch64-unknown-linux-gnu", "generic", "+neon", ",+dotprod"},
};

const char *cpu_llvm_features(base_arena *arena, rt_isa isa, bool multiplies_bytes) {
  return base_arena_format(arena, "%s%s", targets[isa].features,
                           multiplies_bytes ? targets[isa].byte_products : "");
}

/* A library that is there and does not load is the failure to report. */
static void *try_library(const char *name, bool may_be_absent) {
  void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  has_other_users = library != NULL;
  if (!library) library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  const char *why = library ? "" : dlerror();
  if (!may_be_absent || !strstr(why, strerror(ENOENT)))
    snprintf(load_failure, sizeof load_failure, "%s%s", why,
             strstr(why, "failed to map") ? " (out of memory)" : "");
  return library;
}

static void *open_library(void) {
  const char *chosen = getenv("REAGENT_LLVM");
  if (chosen && *chosen) return try_library(chosen, false);
  for (int version = OLDEST_VERSION; version <= NEWEST_VERSION_TRIED; version++) {
    static const char *const forms[][2] = {{"libLLVM.so.", ".1"}, {"libLLVM-", ".so"}};
    for (int i = 0; i < BASE_COUNT(forms); i++) {
      char name[32];
      snprintf(name, sizeof name, "%s%d%s", forms[i][0], version, forms[i][1]);
      void *library = try_library(name, true);
      if (library) return library;
    }
  }
  return NULL;
}

static bool find(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

static void initialise_targets(void *library) {
  static const char *const families[] = {"X86", "AArch64"};
  static const char *const parts[] = {"TargetInfo", "Target", "TargetMC", "AsmPrinter"};
  for (int i = 0; i < BASE_COUNT(families); i++) {
    for (int j = 0; j < BASE_COUNT(parts); j++) {
      char name[64];
      void (*initialise)(void);
      snprintf(name, sizeof name, "LLVMInitialize%s%s", families[i], parts[j]);
      if (find(library, name, &initialise)) initialise();
    }
  }
}

static void load(void) {
  void *library = open_library();
  if (!library) {
    if (!load_failure[0]) snprintf(load_failure, sizeof load_failure, "none found");
    return;
  }
  bool complete = true;
#define AS_LOOKUP(result, name, parameters) complete &= find(library, "LLVM" #name, &llvm.name);
  LLVM_CALLS(AS_LOOKUP)
  unsigned major = 0, minor, patch;
  if (complete) llvm.GetVersion(&major, &minor, &patch);
  if (major < OLDEST_VERSION) {
    snprintf(load_failure, sizeof load_failure, "the library found is older, or is not LLVM");
    return;
  }
  cpu_llvm_watch_memory(library, has_other_users);
  initialise_targets(library);
  /* Options hold for the whole process, so we leave another user's LLVM alone. */
  static const char *const options[] = {
      "reagent",
      /* Our addresses and the order of our instructions need no improving, and those passes take a
       * third of the time. */
      "-disable-lsr", "-enable-misched=false",
      /* Nor do these find anything in our code. Together they take a twentieth of the time. */
      "-disable-machine-cse", "-disable-machine-sink", "-disable-postra-machine-sink",
      "-disable-early-taildup", "-disable-constant-hoisting", "-disable-x86-lea-opt",
      "-enable-shrink-wrap=false",
      "-x86-cmov-converter=false", /* selects on data are better not turned into branches */
      /* A hoisted test for overlap covers all the outer trips, so it fails within one matrix. */
      "-hoist-runtime-checks=false",
      /* Four vectors a trip leave more to the scalar tail: LU ran a tenth slower on AVX2. */
      "-force-target-max-vector-interleave=2"};
  if (!has_other_users) llvm.ParseCommandLineOptions(BASE_COUNT(options), options, "");
  loaded_library = library;
  is_loaded = true;
}

bool cpu_llvm_find(const char *name, void *function) {
  return find(loaded_library, name, function);
}

bool cpu_load(base_error *error) {
  if (is_loaded) return true;
  /* LLVM's constructors would abort, before any handler can be installed. */
  if (!rt_has_room(ADDRESSES_TO_LOAD, PROT_NONE) ||
      !rt_has_room(DATA_TO_LOAD, PROT_READ | PROT_WRITE))
    return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE,
                     "out of memory: loading LLVM takes %d MiB of address space\n"
                     "  hint: raise the process's limit (ulimit -v), or choose another back end",
                     ADDRESSES_TO_LOAD >> 20);
  rt_delay_forks();
  pthread_once(&load_once, load);
  rt_allow_forks();
  if (!load_failure[0]) return true;
  return base_fail(error, BASE_DEVICE, BASE_NOWHERE,
                   "the cpu back end needs LLVM %d or later: %s\n"
                   "  hint: install libllvm%d, name the library in REAGENT_LLVM, or choose another "
                   "back end",
                   OLDEST_VERSION, load_failure, OLDEST_VERSION);
}

static base_blob *take_object(void *buffer) {
  base_blob *object = base_blob_new(llvm.GetBufferSize(buffer));
  if (object) memcpy(object->data, llvm.GetBufferStart(buffer), object->bytes);
  llvm.DisposeMemoryBuffer(buffer);
  return object;
}

/* The quick instruction selector, which cold code gets, folds a load into its user without looking
 * at their sizes: a select of one float becomes a vblendvps that reads 16 bytes, perhaps past the
 * end of an array. It leaves a volatile load alone. */
static void keep_loads_apart(void *module) {
  for (void *f = llvm.GetFirstFunction(module); f; f = llvm.GetNextFunction(f))
    for (void *block = llvm.GetFirstBasicBlock(f); block; block = llvm.GetNextBasicBlock(block))
      for (void *i = llvm.GetFirstInstruction(block); i; i = llvm.GetNextInstruction(i))
        if (llvm.IsALoadInst(i)) llvm.SetVolatile(i, true);
}

/* The part of -O3 that matters to loops of scalars. irce runs the trips in which a check of an
 * index cannot fail as a loop of their own, which can then take vectors. It ends with the reduction
 * of strength that load() has taken out of the code generator. */
#define COMBINE "instcombine<no-verify-fixpoint>"
static const char scalar_passes[] =
    "function(early-cse<memssa>," COMBINE ",simplifycfg,"
    "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch),"
    "simplifycfg," COMBINE ",loop(indvars),irce,simplifycfg,gvn,dse," COMBINE
    ",loop-mssa(licm),simplifycfg,"
    "loop-vectorize,loop-load-elim," COMBINE ",simplifycfg,slp-vectorizer,vector-combine," COMBINE
    ",loop-mssa(licm),loop(loop-reduce))";

/* Returns NULL, or else a message. */
static char *optimise(void *module, void *machine) {
  void *layout = llvm.CreateTargetDataLayout(machine), *options = llvm.CreatePassBuilderOptions();
  llvm.SetModuleDataLayout(module, layout);
  void *error = llvm.RunPasses(module, scalar_passes, machine, options);
  llvm.DisposePassBuilderOptions(options);
  llvm.DisposeTargetData(layout);
  if (!error) return NULL;
  char *why = llvm.GetErrorMessage(error), *message = llvm.CreateMessage(why);
  llvm.DisposeErrorMessage(why);
  return message;
}

typedef struct {
  const base_text *module;
  rt_isa isa;
  cpu_effort effort;
  base_blob *object;
  char *message;
} emission;

static void emit(void *job) {
  emission *e = job;
  const char *triple = targets[e->isa].triple;
  void *context = llvm.ContextCreate(), *parsed, *target, *buffer;
  void *source =
      llvm.CreateMemoryBufferWithMemoryRange(e->module->at, e->module->len, "reagent", 1);
  if (!llvm.ParseIRInContext(context, source, &parsed, &e->message) &&
      !llvm.GetTargetFromTriple(triple, &target, &e->message)) {
    llvm.SetTarget(parsed, triple);
    if (e->effort == CPU_COLD) keep_loads_apart(parsed);
    void *machine = llvm.CreateTargetMachine(
        target, triple, targets[e->isa].cpu, targets[e->isa].features,
        e->effort == CPU_COLD ? LEVEL_NONE : LEVEL_LESS, RELOCATION_PIC, CODE_MODEL_SMALL);
    if (e->effort == CPU_OPTIMISED) e->message = optimise(parsed, machine);
    /* LLVM gives no buffer, and no error, if it has no memory for one. */
    if (!e->message &&
        !llvm.TargetMachineEmitToMemoryBuffer(machine, parsed, OBJECT_FILE, &e->message, &buffer) &&
        buffer)
      e->object = take_object(buffer);
    llvm.DisposeTargetMachine(machine);
  }
  llvm.ContextDispose(context);
}

base_blob *cpu_llvm_emit(const base_text *module, rt_isa isa, cpu_effort effort,
                         base_error *error) {
  emission e = {module, isa, .effort = effort};
  rt_delay_forks();
  cpu_llvm_within_memory(emit, &e, BYTES_TO_START + BYTES_PER_TEXT_BYTE * (size_t)module->len);
  rt_allow_forks();
  if (e.message)
    base_fail(error, BASE_DEVICE, BASE_NOWHERE, "LLVM could not compile a kernel: %s", e.message);
  else if (!e.object)
    base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
  llvm.DisposeMessage(e.message);
  return e.object;
}
