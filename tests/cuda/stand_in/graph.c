/* Graphs. The stand-in takes only chains, in which each node follows the one added before it. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

typedef struct condition {
  struct condition *older;
  cuda_graph graph;
  bool is_used, is_set;
  unsigned value;
} condition;

struct CUgraphNode_st {
  cuda_node next;
  enum { TASK, CHILD, IF, WHILE } kind;
  task work;
  cuda_graph body;
  condition *condition;
  cuda_node twin; /* its copy in `exec`, which was the last to be instantiated from it */
  cuda_graph_exec exec;
};

struct CUgraph_st {
  cuda_node first, last;
  cuda_context context;
  cuda_graph parent; /* of a conditional node's body */
  condition *conditions;
  cuda_graph_exec exec; /* that shares its conditions */
};

struct CUgraphExec_st {
  cuda_graph graph, source; /* `source` is NULL unless it has conditional nodes */
  int queued;
};

static condition *condition_of(uint64_t handle) {
  return (condition *)handle; /* NOLINT(performance-no-int-to-ptr) */
}

/* Building */

int cuGraphCreate(cuda_graph *graph, unsigned flags) {
  LOCKED;
  REQUIRE(!flags, "the flags must be 0");
  *graph = driver_new(sizeof **graph);
  (*graph)->context = driver_context();
  return CUDA_OK;
}

static void destroy(cuda_graph graph) {
  for (cuda_node node; (node = graph->first); driver_delete(node)) {
    graph->first = node->next;
    driver_delete(node->work.data);
    if (node->body) destroy(node->body);
  }
  for (condition *c; (c = graph->conditions); driver_delete(c)) graph->conditions = c->older;
  driver_delete(graph);
}

int cuGraphDestroy(cuda_graph graph) {
  LOCKED;
  REQUIRE(!graph->parent, "a body belongs to its node");
  REQUIRE(!graph->exec, "the stand-in needs a graph with conditions for as long as its instance");
  destroy(graph);
  return CUDA_OK;
}

static cuda_node append(cuda_graph graph, struct CUgraphNode_st fields) {
  cuda_node node = memcpy(driver_new(sizeof fields), &fields, sizeof fields);
  *(graph->first ? &graph->last->next : &graph->first) = node;
  return graph->last = node;
}

static void check_chain(cuda_graph graph, const cuda_node *after, size_t count) {
  REQUIRE(graph->context == driver_context(), "the graph is of another context");
  REQUIRE(graph->first ? count == 1 && after[0] == graph->last : count == 0 && !after,
          "the node would run at the same time as the one before it");
}

/* Whether any node at any depth passes the test. */
static bool any(cuda_graph graph, bool (*test)(cuda_node node, const void *key), const void *key) {
  for (cuda_node node = graph->first; node; node = node->next)
    if (test(node, key) || (node->body && any(node->body, test, key))) return true;
  return false;
}

static bool is_conditional(cuda_node node, const void *key) { return node->condition != key; }
static bool touches_host(cuda_node node, const void *key) {
  return (void)key, node->work.touches_host;
}
static bool needs(cuda_node node, const void *module) { return node->work.module == module; }

bool graph_needs(cuda_graph_exec exec, cuda_module module) {
  return any(exec->graph, needs, module);
}

static cuda_graph copy_of(cuda_graph graph, cuda_graph_exec exec) {
  cuda_graph copy;
  cuGraphCreate(&copy, 0);
  for (const condition *c = graph->conditions; c; c = c->older)
    REQUIRE(c->is_used, "a conditional handle has no node");
  for (cuda_node node = graph->first; node; node = node->next) {
    cuda_node twin = append(
        copy, (struct CUgraphNode_st){NULL, node->kind, node->work, .condition = node->condition});
    if (node->work.data) twin->work.data = task_new(NULL, node->work.data, node->work.bytes).data;
    if (node->body) twin->body = copy_of(node->body, exec);
    if (exec) node->twin = twin, node->exec = exec;
  }
  return copy;
}

void graph_add_task(cuda_graph graph, task work) {
  append(graph, (struct CUgraphNode_st){.work = work});
}

int cuGraphAddKernelNode_v2(cuda_node *node, cuda_graph graph, const cuda_node *after, size_t count,
                            const cuda_kernel_node *kernel) {
  LOCKED;
  check_chain(graph, after, count);
  graph_add_task(graph, task_of_kernel(kernel));
  *node = graph->last;
  return CUDA_OK;
}

int cuGraphAddChildGraphNode(cuda_node *node, cuda_graph graph, const cuda_node *after,
                             size_t count, cuda_graph child) {
  LOCKED;
  check_chain(graph, after, count);
  REQUIRE(!any(child, is_conditional, NULL), "a child graph cannot have conditional nodes");
  REQUIRE(!graph->parent || !any(child, touches_host, NULL), "a body cannot touch the host");
  *node = append(graph, (struct CUgraphNode_st){.kind = CHILD, .body = copy_of(child, NULL)});
  return CUDA_OK;
}

int cuGraphConditionalHandleCreate(uint64_t *handle, cuda_graph graph, cuda_context context,
                                   unsigned first, unsigned flags) {
  LOCKED;
  REQUIRE(context == graph->context, "the graph is of another context");
  REQUIRE(!first && !flags, "the stand-in gives a handle no default");
  condition *c = driver_new(sizeof *c);
  *c = (condition){graph->conditions, .graph = graph};
  graph->conditions = c;
  *handle = (uint64_t)c;
  return CUDA_OK;
}

int cuGraphAddNode_v2(cuda_node *node, cuda_graph graph, const cuda_node *after, const void *edges,
                      size_t count, cuda_conditional_node *wanted) {
  LOCKED;
  static const cuda_conditional_node zeros;
  check_chain(graph, after, count);
  REQUIRE(!edges && wanted->type == CUDA_NODE_CONDITIONAL, "the stand-in adds only conditionals");
  REQUIRE(memcmp(wanted->reserved, zeros.reserved, sizeof zeros.reserved) == 0 &&
              memcmp(wanted->padding, zeros.padding, sizeof zeros.padding) == 0,
          "the reserved bytes must be zero");
  REQUIRE(wanted->kind <= CUDA_CONDITION_WHILE && wanted->body_count == 1,
          "before CUDA 12.8 there is only an if or a while, with one body");
  condition *c = condition_of(wanted->handle);
  REQUIRE(c->graph == graph && wanted->context == graph->context && !c->is_used,
          "the handle must be of this graph and context, and have no other node");
  c->is_used = true;
  *node =
      append(graph, (struct CUgraphNode_st){.kind = wanted->kind == CUDA_CONDITION_IF ? IF : WHILE,
                                            .condition = c});
  cuGraphCreate(&(*node)->body, 0);
  (*node)->body->parent = graph;
  wanted->bodies = &(*node)->body;
  return CUDA_OK;
}

/* Instances */

int cuGraphInstantiateWithFlags(cuda_graph_exec *exec, cuda_graph graph, uint64_t flags) {
  LOCKED;
  REQUIRE(!flags && !graph->parent, "a body cannot be instantiated, and the flags must be 0");
  REQUIRE(!graph->exec, "a graph with conditional nodes has one instance at a time");
  stand_in_counts.instantiations++;
  *exec = driver_new(sizeof **exec);
  (*exec)->graph = copy_of(graph, *exec);
  if (any(graph, is_conditional, NULL)) (*exec)->source = graph, graph->exec = *exec;
  return CUDA_OK;
}

/* A change does not touch the launches that are queued, so those run first. */
static void settle(cuda_graph_exec exec) {
  REQUIRE(exec->graph->context == driver_context(), "the graph is of another context");
  if (exec->queued) stream_run_all();
}

int cuGraphExecDestroy(cuda_graph_exec exec) {
  LOCKED;
  settle(exec);
  if (exec->source) exec->source->exec = NULL;
  destroy(exec->graph);
  driver_delete(exec);
  return CUDA_OK;
}

static cuda_node node_to_update(cuda_graph_exec exec, cuda_node node) {
  REQUIRE(node->exec == exec, "the node is not of the graph that this was instantiated from");
  settle(exec);
  stand_in_counts.updates++;
  return node->twin;
}

int cuGraphExecKernelNodeSetParams_v2(cuda_graph_exec exec, cuda_node node,
                                      const cuda_kernel_node *kernel) {
  LOCKED;
  cuda_node twin = node_to_update(exec, node);
  REQUIRE(twin->work.module, "it is not a kernel node");
  driver_delete(twin->work.data);
  twin->work = task_of_kernel(kernel);
  return CUDA_OK;
}

int cuGraphExecChildGraphNodeSetParams(cuda_graph_exec exec, cuda_node node, cuda_graph child) {
  LOCKED;
  cuda_node twin = node_to_update(exec, node);
  REQUIRE(twin->kind == CHILD, "it is not a child graph node");
  cuda_node old = twin->body->first, new = child->first;
  while (old && new && old->work.run == new->work.run) old = old->next, new = new->next;
  if (old || new) return CUDA_BAD_VALUE;
  destroy(twin->body);
  twin->body = copy_of(child, NULL);
  return CUDA_OK;
}

/* Running */

static bool is_running;

void graph_set_condition(uint64_t handle, unsigned value) {
  REQUIRE(is_running, "only a kernel of a graph may set a condition");
  condition_of(handle)->value = value;
  condition_of(handle)->is_set = true;
}

/* A card would use a stale value; here each test needs a fresh one. */
static bool holds(condition *c) {
  REQUIRE(c->is_set, "no kernel has set the condition");
  c->is_set = false;
  return c->value;
}

static void run_graph(void *graph) {
  for (cuda_node node = ((cuda_graph)graph)->first; node; node = node->next) {
    if (node->kind == TASK) node->work.run(node->work.data);
    if (node->kind == CHILD || (node->kind == IF && holds(node->condition))) run_graph(node->body);
    while (node->kind == WHILE && holds(node->condition)) run_graph(node->body);
  }
}

static void run_exec(void *data) {
  cuda_graph_exec exec = *(cuda_graph_exec *)data;
  exec->queued--;
  base_error error = {0};
  is_running = true;
  const bool done = base_protect(&error, run_graph, exec->graph);
  is_running = false;
  if (!done) base_rethrow(&error);
}

int cuGraphLaunch(cuda_graph_exec exec, cuda_stream stream) {
  LOCKED;
  REQUIRE(exec->graph->context == driver_context(), "the graph is of another context");
  stand_in_counts.launches++;
  exec->queued++;
  task work = task_new(run_exec, (void *)&exec, sizeof(cuda_graph_exec));
  work.exec = exec;
  return stream_submit(stream, work);
}
