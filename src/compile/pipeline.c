/* The pipeline: one table of the passes that a program goes through, and the ways to run it. */
#include "compile/embedded.h"
#include "compile/job.h"
#include "cpu/cache.h"
#include "cpu/generate.h"
#include "cpu/guard.h"
#include "cpu/prepare/prepare.h"
#include "lower/expand/expand.h"
#include "lower/legalize/legalize.h"
#include "pjrt/pjrt.h"
#include "ranks/ranks.h"
#include "runtime/pool.h"

/* Each pass, as a function of the job */

static void legalize(compile_job *j) { lower_legalize(j->module, j->entry, j->options->arg_types); }

static void differentiate(compile_job *j) {
  const compile_derivative *d = j->options->derivative;
  transform_differentiate(j->module, j->entry, d->mode, d->count, d->wrt, &j->rules);
}

static void legalize_derivative(compile_job *j) { lower_legalize(j->module, j->entry, NULL); }
static void transform(compile_job *j) { transform_lower(j->module, j->entry, &j->rules); }
static void optimize(compile_job *j) { opt_optimize(j->module, j->entry, &j->rules); }

static void callbacks(compile_job *j) { compile_replace_callbacks(j->module, j->entry); }

static void expand(compile_job *j) {
  j->expanded = compile_backends[j->options->backend].expand(j->module, j->entry);
  if (j->expanded) opt_clean(j->module, j->entry);
}

static void faults(compile_job *j) {
  compile_expand_faults(j->module, j->entry->body, j->options->backend);
}

static void exchanges(compile_job *j) {
  j->report->channel_count = ranks_lower(j->module, j->entry);
  if (j->report->channel_count && compile_has_devices(j->options->backend))
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "the %s back end makes no exchanges over MPI\n  hint: choose the cpu back end",
               compile_backend_name(j->options->backend));
}

static void bind_targets(compile_job *j) {
  compile_bind_targets(j->module, j->entry, j->options->backend, j->report);
}

static void prepare_for_xla(compile_job *j) {
  j->devices = pjrt_choose_devices(j->module, j->entry, &j->devices);
  pjrt_prepare(j->module, j->entry, j->devices.home, j->options->fast_math);
}

static void chains(compile_job *j) { cpu_block_chains(j->module, j->entry); }

static void masked_blocks(compile_job *j) { cpu_skip_masked_blocks(j->module, j->entry); }

static void tidy(compile_job *j, const opt_options *rules) {
  if (j->options->no_opt)
    opt_clean(j->module, j->entry);
  else
    opt_optimize(j->module, j->entry, rules);
}

/* The parts of a complex constant leave arithmetic that is known or idle. */
static void tidy_types(compile_job *j) {
  static const opt_options rules = {.only = "merge_equal_ops,elementwise_of_splats,neutral_operand,"
                                            "decided_select,negation"};
  tidy(j, &rules);
}

static void expand_types(compile_job *j) {
  if (lower_expand_types(j->module, j->entry)) tidy_types(j);
}

static void cpu_types(compile_job *j) {
  if (cpu_expand_types(j->module, j->entry, &j->plan.machine)) tidy_types(j);
}

static void groups(compile_job *j) {
  j->has_groups = cpu_group_lanes(j->module, j->entry, j->rules.raising.ignores_cost);
}
static void stragglers(compile_job *j) { cpu_split_stragglers(j->module, j->entry); }
static void routines(compile_job *j) { cpu_library_prepare(j->module, j->entry, &j->plan.machine); }
static void components(compile_job *j) { cpu_split_components(j->module, j->entry); }

static void unroll(compile_job *j) {
  prepare_unroll_loops(j->plan.fused.machine, j->module, j->entry->body);
  opt_clean(j->module, j->entry);
}

static void early_slices(compile_job *j) {
  prepare_slice_before_updates(j->plan.fused.machine, j->entry->body);
}
static void expand_ops(compile_job *j) { cpu_expand_ops(j->module, j->entry); }
static void separate_fills(compile_job *j) {
  prepare_separate_fills(j->plan.fused.machine, j->module, j->entry);
}
static void stored(compile_job *j) { fuse_choose_stored(&j->plan.fused); }
static void schedule(compile_job *j) { fuse_schedule(&j->plan.fused); }
static void loops(compile_job *j) {
  j->plan.loops = cpu_choose_loops(&j->plan.fused, &j->plan.machine);
}
static void buffers(compile_job *j) {
  fuse_assign_buffers(&j->plan.fused, j->caller ? NULL : j->options->result_aliases);
}
static void scalar_loops(compile_job *j) {
  j->plan.scalars = cpu_choose_scalar_loops(&j->plan.fused, j->rules.raising.ignores_cost);
  cpu_follow_serial_loops(&j->plan.fused, &j->plan.machine, j->plan.loops, j->plan.scalars);
}
static void waves(compile_job *j) {
  cpu_choose_waves(&j->plan.fused, &j->plan.machine, j->plan.loops, j->rules.raising.ignores_cost);
}
static void lengths(compile_job *j) {
  cpu_find_lengths(&j->plan.fused, j->plan.loops, j->caller ? NULL : j->options->result_lengths);
}
static void kernels(compile_job *j) { cpu_generate_calls(&j->plan, &j->source); }
static void callees(compile_job *j);
static void guard(compile_job *j) {
  if (!j->caller) cpu_guard_signature(j->entry, j->program);
  cpu_guard_temporaries(&j->plan.fused);
}
static void workspace(compile_job *j) { fuse_pack_workspace(&j->plan.fused); }
static void driver(compile_job *j) {
  if (j->caller)
    cpu_generate_group(&j->plan, &j->source, j->program, j->caller, j->call);
  else
    cpu_generate_driver(&j->plan, &j->source, j->program);
}

static void assemble(compile_job *j) {
  j->report->load_s += cpu_assemble(&j->source, j->plan.machine.isa, j->program);
}

/* If the indices of a scatter in a loop never change, they are then sorted only once. */
static void expand_for_cuda(compile_job *j) {
  static const opt_options hoist = {.only = "merge_equal_ops,hoist_invariant"};
  if (cuda_expand_ops(&j->cuda, j->module, j->entry)) tidy(j, &hoist);
}
static void placement(compile_job *j) { cuda_place_steps(&j->cuda); }
static void launches(compile_job *j) { cuda_generate_steps(&j->cuda); }
static void ptx(compile_job *j) { cuda_print_ptx(&j->cuda); }

static bool has_derivative(const compile_job *j) { return j->options->derivative; }
static bool optimizes(const compile_job *j) { return !j->options->no_opt; }
static bool optimizes_again(const compile_job *j) { return j->expanded && optimizes(j); }
static bool has_callees(const compile_job *j) { return j->has_groups; }
static bool has_machine_code(const compile_job *j) { return !j->options->no_machine_code; }
static bool is_guarded(const compile_job *j) { return j->program->guard.side; }

/* The table. Every back end takes the first two parts; then pjrt takes XLA, cuda takes CUDA,
 * and cpu the three between. */

typedef enum { SIMPLIFY, LOWER, XLA, PREPARE, GENERATE, ASSEMBLE, CUDA } part;

static const struct {
  part part;
  const char *name;
  void (*run)(compile_job *job);
  compile_form leaves;
  bool (*wanted)(const compile_job *job); /* NULL for always */
} passes[] = {
    {SIMPLIFY, "legalize", legalize, COMPILE_IR, NULL},
    {SIMPLIFY, "differentiate", differentiate, COMPILE_IR, has_derivative},
    {SIMPLIFY, "legalize", legalize_derivative, COMPILE_IR, has_derivative},
    {SIMPLIFY, "transform", transform, COMPILE_IR, NULL},
    {SIMPLIFY, "optimize", optimize, COMPILE_IR, optimizes},

    {LOWER, "callbacks", callbacks, COMPILE_IR, NULL},
    {LOWER, "expand", expand, COMPILE_IR, NULL},
    {LOWER, "optimize", optimize, COMPILE_IR, optimizes_again},
    {LOWER, "faults", faults, COMPILE_IR, NULL},
    {LOWER, "exchanges", exchanges, COMPILE_IR, NULL},
    {LOWER, "bind_targets", bind_targets, COMPILE_IR, NULL},

    {XLA, "prepare_for_xla", prepare_for_xla, COMPILE_IR, NULL},

    {PREPARE, "masked_blocks", masked_blocks, COMPILE_IR, NULL},
    {PREPARE, "chains", chains, COMPILE_IR, NULL},
    {PREPARE, "expand_types", cpu_types, COMPILE_IR, NULL},
    {PREPARE, "groups", groups, COMPILE_IR, NULL},

    {GENERATE, "stragglers", stragglers, COMPILE_IR, NULL},
    {GENERATE, "routines", routines, COMPILE_IR, NULL},
    {GENERATE, "components", components, COMPILE_IR, NULL},
    {GENERATE, "unroll", unroll, COMPILE_IR, NULL},
    {GENERATE, "early_slices", early_slices, COMPILE_IR, NULL},
    {GENERATE, "expand_ops", expand_ops, COMPILE_IR, NULL},
    {GENERATE, "separate_fills", separate_fills, COMPILE_IR, NULL},
    {GENERATE, "stored", stored, COMPILE_PLAN, NULL},
    {GENERATE, "schedule", schedule, COMPILE_PLAN, NULL},
    {GENERATE, "loops", loops, COMPILE_PLAN, NULL},
    {GENERATE, "buffers", buffers, COMPILE_PLAN, NULL},
    {GENERATE, "scalar_loops", scalar_loops, COMPILE_PLAN, NULL},
    {GENERATE, "waves", waves, COMPILE_PLAN, has_machine_code},
    {GENERATE, "lengths", lengths, COMPILE_PLAN, NULL},
    {GENERATE, "kernels", kernels, COMPILE_KERNEL_IR, NULL},
    {GENERATE, "callees", callees, COMPILE_KERNEL_IR, has_callees},
    {GENERATE, "guard", guard, COMPILE_PLAN, is_guarded},
    {GENERATE, "workspace", workspace, COMPILE_PLAN, NULL},
    {GENERATE, "driver", driver, COMPILE_KERNEL_IR, NULL},

    {ASSEMBLE, "assemble", assemble, COMPILE_OBJECTS, NULL},

    {CUDA, "expand_types", expand_types, COMPILE_IR, NULL},
    {CUDA, "unroll", unroll, COMPILE_IR, NULL},
    {CUDA, "early_slices", early_slices, COMPILE_IR, NULL},
    {CUDA, "expand_ops", expand_for_cuda, COMPILE_IR, NULL},
    {CUDA, "separate_fills", separate_fills, COMPILE_IR, NULL},
    {CUDA, "stored", stored, COMPILE_PLAN, NULL},
    {CUDA, "schedule", schedule, COMPILE_PLAN, NULL},
    {CUDA, "buffers", buffers, COMPILE_PLAN, NULL},
    {CUDA, "placement", placement, COMPILE_PLAN, NULL},
    {CUDA, "workspace", workspace, COMPILE_PLAN, NULL},
    {CUDA, "launches", launches, COMPILE_KERNEL_IR, NULL},
    {CUDA, "ptx", ptx, COMPILE_PTX, NULL},
};

static void run_passes(compile_job *job, part first, part last) {
  job->rules = job->options->rules ? *job->options->rules : (opt_options){0};
  job->rules.fast_math = job->options->fast_math;
  if (job->options->backend == COMPILE_CUDA)
    job->rules.raising.scalar_slowdown = CUDA_SCALAR_SLOWDOWN;
  job->rules.after_pass = compile_inspect_ir;
  job->rules.context = (void *)job->options;
  for (int i = 0; i < BASE_COUNT(passes); i++) {
    if (passes[i].part < first || passes[i].part > last) continue;
    if (passes[i].wanted && !passes[i].wanted(job)) continue;
    passes[i].run(job);
    compile_inspect(job, passes[i].name, passes[i].leaves);
  }
}

/* The function of a group of lanes takes the same passes, as a program for one thread. */
static void callees(compile_job *j) {
  for (int i = 0; i < j->plan.fused.all_steps.len; i++) {
    const fuse_step *step = j->plan.fused.all_steps.at[i];
    if (step->op->code != IR_BATCH) continue;
    compile_job callee = {j->module,           step->op->call->callee, j->options,
                          .source = j->source, .program = j->program,  .caller = &j->plan,
                          .call = step};
    callee.plan = (cpu_plan){{j->plan.fused.arena, &cpu_fuse_machine, .func = callee.entry},
                             .machine = j->plan.machine};
    callee.plan.machine.threads = 1;
    callee.plan.fused.copies = step->op->call->batch_shape.at[0];
    run_passes(&callee, GENERATE, GENERATE);
    j->source = callee.source;
  }
}

/* The ways in */

void compile_simplify(ir_module *module, ir_func *entry, const compile_options *options) {
  run_passes(&(compile_job){module, entry, .options = options}, SIMPLIFY, SIMPLIFY);
}

void compile_lower(ir_module *module, ir_func *entry, const compile_options *options,
                   compile_report *report) {
  run_passes(&(compile_job){module, entry, options, .report = report}, SIMPLIFY, LOWER);
}

static cpu_source run_cpu_passes(base_arena *arena, compile_job job, const cpu_machine *machine,
                                 part last) {
  job.plan = (cpu_plan){{arena, &cpu_fuse_machine, .func = job.entry}, .machine = *machine};
  job.program->profile = job.options->profile;
  run_passes(&job, PREPARE, last);
  return job.source;
}

cpu_source compile_generate(base_arena *arena, ir_module *module, ir_func *entry,
                            const compile_options *options, const cpu_machine *machine,
                            cpu_program *program) {
  compile_job job = {module, entry, options, .program = program};
  return run_cpu_passes(arena, job, machine, GENERATE);
}

void compile_for_cpu(ir_module *module, ir_func *entry, const compile_options *options,
                     const cpu_machine *machine, cpu_program *program, compile_report *report) {
  base_arena *arena = base_temp_open();
  compile_job job = {module, entry, options, .report = report, .program = program};
  run_cpu_passes(arena, job, machine, ASSEMBLE);
  base_temp_close(arena);
}

void compile_for_cuda(ir_module *module, ir_func *entry, const compile_options *options,
                      cuda_program *program) {
  base_arena *arena = base_temp_open();
  compile_job job = {module, entry, options,
                     .plan.fused = {arena, &cuda_fuse_machine, .func = entry}};
  job.cuda = (cuda_plan){&job.plan.fused,
                         program,
                         options->card ? options->card : &cuda_usual_card,
                         options->fast_math,
                         options->result_aliases,
                         .profile = options->profile};
  run_passes(&job, CUDA, CUDA);
  base_temp_close(arena);
}

static cpu_machine host_machine(void) {
  const rt_isa isa = rt_host_isa();
  return (cpu_machine){isa, rt_threads(), rt_host_multiplies_bytes(isa)};
}

static ir_executable *executable_for_cpu(ir_module *module, ir_func *entry,
                                         const compile_options *options,
                                         const ir_backend_options *settings,
                                         compile_report *report) {
  base_arena *arena = base_temp_open();
  cpu_machine machine = host_machine();
  cpu_program *program = cpu_program_in(arena);
  program->guard.side = cpu_guard_wanted();
  bool use_cache = !options->no_cache && !options->profile && !program->guard.side &&
                   !compile_is_watched(options);
  const cpu_cache_entry *cached =
      use_cache ? cpu_cache_open(arena, module, entry, settings, &machine, compile_fingerprint)
                : NULL;
  report->cache_hit = cached && cpu_cache_read(cached, program);
  if (!report->cache_hit) {
    compile_for_cpu(module, entry, options, &machine, program, report);
    if (cached) cpu_cache_write(cached, program);
  }
  if (cached) cpu_cache_close(cached, program);
  ir_executable *executable = cpu_executable(program);
  base_temp_close(arena);
  return executable;
}

static ir_executable *evaluated_for_cpu(ir_module *module, ir_func *entry,
                                        const compile_options *options) {
  base_arena *arena = base_temp_open();
  cpu_program *program = cpu_program_in(arena);
  const cpu_machine machine = host_machine();
  const cpu_source source =
      compile_generate(&program->arena, module, entry, options, &machine, program);
  ir_executable *executable = cpu_evaluated_executable(program, &source);
  base_temp_close(arena);
  return executable;
}

ir_executable *compile_executable(ir_module *module, ir_func *entry, const compile_options *options,
                                  compile_report *report) {
  compile_report unread;
  if (!report) report = &unread;
  *report = (compile_report){0};
  const compile_backend_info *backend = &compile_backends[options->backend];
  if (options->profile && backend->compile)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "the %s back end has no profile\n  hint: choose the cpu back end, or cuda",
               backend->name);
  compile_lower(module, entry, options, report);

  compile_job job = {module, entry, .options = options};
  if (options->devices) job.devices = *options->devices;
  ir_backend_options settings = {.fast_math = options->fast_math,
                                 .result_aliases = options->result_aliases,
                                 .result_lengths = options->result_lengths,
                                 .devices = &job.devices,
                                 .profile = options->profile};
  if (options->backend == COMPILE_CPU && options->no_machine_code)
    return evaluated_for_cpu(module, entry, options);
  if (options->backend == COMPILE_CPU)
    return executable_for_cpu(module, entry, options, &settings, report);
  if (backend->open) compile_timed_open(options, report);
  if (options->backend == COMPILE_CUDA)
    return compile_cuda_executable(module, entry, options, &settings, report);
  if (options->backend == COMPILE_PJRT) run_passes(&job, XLA, XLA);
  return backend->compile(module, entry, &settings);
}
