/* A stretch of steps as one graph.
 *
 * Its nodes form a chain. A launch is a kernel node. A copy or a library's call is captured from a
 * stream, as a child graph. A loop or a branch is a conditional node, and a small kernel sets its
 * condition from the flag that the program has written:
 *
 *   while:   set(c);  WHILE c { body; set(c) }
 *   branch:  set(c0); set(c1);  IF c0 { body 0 }  IF c1 { body 1 }
 *
 * All of a branch's conditions are set first, since a body may use the flag's memory again.
 *
 * Addresses are baked into the nodes. When a call comes with other bases, only the nodes that use
 * those are changed. That does not touch launches that are queued already.
 *
 * In a loop of calls x = f(x), two buffers take turns, and every call would change the nodes back.
 * So if the bases from before a change come again, they get a second graph. */
#include "cuda/runtime/executable.h"

#include <string.h>

static const char doing[] = "build a graph of kernels";

/* A condition holds if the flag is `wanted`, or for -1 if it is not 0; and no check has failed. */
static const char condition_ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".extern .func cudaGraphSetConditional(.param .b64 a, .param .b32 b);\n"
    ".visible .entry set_condition(.param .u64 handle, .param .u64 flag, .param .u64 wanted,\n"
    ".param .u64 status) {\n"
    ".reg .pred p, q;\n.reg .b32 r;\n.reg .b64 x, y;\n.param .b64 a;\n.param .b32 b;\n"
    "ld.param.u64 x, [flag];\nld.global.s32 x, [x];\nld.param.u64 y, [wanted];\n"
    "setp.eq.s64 p, x, y;\nsetp.lt.s64 q, y, 0;\n@q setp.ne.s64 p, x, 0;\n"
    "ld.param.u64 x, [status];\nsetp.ne.u64 q, x, 0;\n@q ld.global.u64 x, [x];\n"
    "setp.eq.and.u64 p, x, 0, p;\nselp.b32 r, 1, 0, p;\n"
    "ld.param.u64 x, [handle];\nst.param.b64 [a], x;\nst.param.b32 [b], r;\n"
    "call.uni cudaGraphSetConditional, (a, b);\nret;\n}\n";

enum { HANDLE, FLAG, WANTED, STATUS, CONDITION_PARAMETERS };

typedef struct {
  cuda_loaded *p;
  cuda_steps steps;
  cuda_bound_graph *bound;
  const cuda_pointer *bases;
  uint64_t words[CONDITION_PARAMETERS];
  void *parameters[CONDITION_PARAMETERS];
  const cuda_step *captured;
} builder;

typedef struct {
  cuda_graph graph;
  cuda_node last;
} chain;

/* What a node does */

static cuda_kernel_node kernel_of(builder *b, const cuda_step_node *n) {
  if (n->step->kind == CUDA_LAUNCH) return cuda_kernel_of(b->p, b->bases, n->step);
  cuda_device *d = b->p->device;
  if (!d->set_condition) {
    cuda_module module;
    CUDA_CALL(doing, cuModuleLoadData, &module, condition_ptx);
    CUDA_CALL(doing, cuModuleGetFunction, &d->set_condition, module, "set_condition");
  }
  const cuda_program *program = &b->p->program;
  b->words[HANDLE] = n->condition;
  b->words[FLAG] = cuda_locate(b->p, b->bases, n->step->addresses[0]);
  b->words[WANTED] = (uint64_t)(n->step->kind == CUDA_WHILE ? -1 : n->body);
  b->words[STATUS] = program->faults.len ? b->bases[0] + (uint64_t)program->status_offset : 0;
  for (int i = 0; i < CONDITION_PARAMETERS; i++) b->parameters[i] = &b->words[i];
  return (cuda_kernel_node){d->set_condition, {1, 1, 1}, {1, 1, 1}, .parameters = b->parameters};
}

static bool is_captured(const cuda_step *step) {
  return step->kind == CUDA_COPY || step->kind == CUDA_LIBRARY || step->kind == CUDA_HOST;
}

static void enqueue_captured(void *context) {
  const builder *b = context;
  cuda_enqueue(b->p, b->bases, b->captured, b->p->device->capturing);
}

/* The caller destroys the graph. */
static cuda_graph capture(builder *b, const cuda_step *step) {
  cuda_device *d = b->p->device;
  if (!d->capturing) CUDA_CALL(doing, cuStreamCreate, &d->capturing, CUDA_STREAM_NON_BLOCKING);
  CUDA_CALL(doing, cuStreamBeginCapture_v2, d->capturing, CUDA_CAPTURE_RELAXED);
  base_error error = {0};
  b->captured = step;
  const bool done = base_protect(&error, enqueue_captured, b);
  cuda_graph graph = NULL;
  const int status = cuda_driver.cuStreamEndCapture(d->capturing, &graph);
  if (!done && graph) cuda_driver.cuGraphDestroy(graph);
  if (!done) base_rethrow(&error);
  if (status != CUDA_OK && step->kind == CUDA_HOST)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "a graph cannot capture what the launcher of rg_cuda_call has done (CUDA error %d)\n"
               "  hint: it must only queue work on the stream that it is given, and not wait",
               status);
  cuda_check(status, doing);
  return graph;
}

/* Building */

static void add_node(builder *b, chain *c, cuda_step_node n) {
  const cuda_node *after = c->last ? &c->last : NULL;
  if (is_captured(n.step)) {
    cuda_graph child = capture(b, n.step);
    const int status =
        cuda_driver.cuGraphAddChildGraphNode(&n.node, c->graph, after, after != NULL, child);
    cuda_driver.cuGraphDestroy(child);
    cuda_check(status, doing);
  } else {
    const cuda_kernel_node kernel = kernel_of(b, &n);
    CUDA_CALL(doing, cuGraphAddKernelNode_v2, &n.node, c->graph, after, after != NULL, &kernel);
  }
  c->last = n.node;
  BASE_PUSH(&b->p->program.arena, &b->bound->nodes, n);
}

static void add_steps(builder *b, chain *c, cuda_steps steps);

static void add_control(builder *b, chain *c, const cuda_step *step) {
  const bool loops = step->kind == CUDA_WHILE;
  cuda_context context = b->p->device->context;
  const int first = b->bound->nodes.len;
  for (int i = 0; i < step->body_count; i++) {
    if (!loops && !step->bodies[i].len) continue;
    cuda_step_node setter = {step, .body = i};
    CUDA_CALL(doing, cuGraphConditionalHandleCreate, &setter.condition, c->graph, context, 0, 0);
    add_node(b, c, setter);
  }
  for (int i = first, end = b->bound->nodes.len; i < end; i++) {
    const cuda_step_node setter = b->bound->nodes.at[i];
    cuda_conditional_node conditional = {CUDA_NODE_CONDITIONAL, .handle = setter.condition,
                                         loops ? CUDA_CONDITION_WHILE : CUDA_CONDITION_IF, 1,
                                         .context = context};
    cuda_node before = c->last;
    CUDA_CALL(doing, cuGraphAddNode_v2, &c->last, c->graph, &before, NULL, 1, &conditional);
    chain body = {.graph = conditional.bodies[0]};
    add_steps(b, &body, step->bodies[setter.body]);
    if (loops) add_node(b, &body, setter);
  }
}

static void add_steps(builder *b, chain *c, cuda_steps steps) {
  for (const cuda_step *step = steps.at; step < steps.at + steps.len; step++) {
    if (step->kind == CUDA_WHILE || step->kind == CUDA_BRANCH)
      add_control(b, c, step);
    else
      add_node(b, c, (cuda_step_node){.step = step});
  }
}

void cuda_drop_graph(cuda_bound_graph *g) {
  if (g->exec) cuda_driver.cuGraphExecDestroy(g->exec);
  if (g->graph) cuda_driver.cuGraphDestroy(g->graph);
  g->exec = NULL;
  g->graph = NULL;
  g->nodes.len = 0;
}

static void build(builder *b) {
  cuda_bound_graph *g = b->bound;
  cuda_drop_graph(g);
  CUDA_CALL(doing, cuGraphCreate, &g->graph, 0);
  add_steps(b, &(chain){.graph = g->graph}, b->steps);
  int status = cuda_driver.cuGraphInstantiateWithFlags(&g->exec, g->graph, 0);
  if (status == CUDA_NO_MEMORY && cuda_free_idle(b->p->device))
    status = cuda_driver.cuGraphInstantiateWithFlags(&g->exec, g->graph, 0);
  cuda_check(status, doing);
}

/* Changing addresses */

static bool has_moved(const builder *b, int base) {
  return base >= 0 && b->bases[base] != b->bound->bases[base];
}

static bool is_stale(const builder *b, const cuda_step *step) {
  for (int i = 0; i < step->address_count; i++)
    if (has_moved(b, cuda_base_of(b->p, step->addresses[i]))) return true;
  /* The status and the libraries' scratch are in the workspace. */
  return step->kind != CUDA_LAUNCH && step->kind != CUDA_COPY && has_moved(b, 0);
}

/* A library may choose other kernels for other addresses, and then the node cannot be changed. */
static bool update_node(builder *b, const cuda_step_node *n) {
  cuda_graph_exec exec = b->bound->exec;
  if (!is_captured(n->step)) {
    const cuda_kernel_node kernel = kernel_of(b, n);
    return cuda_driver.cuGraphExecKernelNodeSetParams_v2(exec, n->node, &kernel) == CUDA_OK;
  }
  cuda_graph child = capture(b, n->step);
  const int status = cuda_driver.cuGraphExecChildGraphNodeSetParams(exec, n->node, child);
  cuda_driver.cuGraphDestroy(child);
  return status == CUDA_OK;
}

static void bind(void *context) {
  builder *b = context;
  const cuda_bound_graph *g = b->bound;
  bool is_current = g->exec;
  for (const cuda_step_node *n = g->nodes.at; is_current && n < g->nodes.at + g->nodes.len; n++)
    is_current = !is_stale(b, n->step) || update_node(b, n);
  if (!is_current) build(b);
}

void cuda_launch_graph(cuda_loaded *p, cuda_stretch *s, const cuda_pointer *bases) {
  const size_t bytes = (size_t)p->base_count * sizeof *bases;
  cuda_bound_graph *g = &s->graphs[s->last_used], *other = &s->graphs[!s->last_used];
  if (g->exec && memcmp(g->bases, bases, bytes) != 0) {
    if (other->exec || memcmp(other->bases, bases, bytes) == 0) {
      g = other;
      s->last_used = !s->last_used;
    } else {
      memcpy(other->bases, g->bases, bytes);
    }
  }
  if (!g->exec || memcmp(g->bases, bases, bytes) != 0) {
    base_error error = {0};
    if (!base_protect(&error, bind, &(builder){p, s->steps, g, .bases = bases})) {
      cuda_drop_graph(g);
      base_rethrow(&error);
    }
    memcpy(g->bases, bases, bytes);
  }
  CUDA_CALL("launch a graph of kernels", cuGraphLaunch, g->exec, p->device->stream);
}
