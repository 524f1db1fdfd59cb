/* Streams, events and capture.
 *
 * Each piece of queued work has a ticket, and they count up. To wait for something is to run the
 * work of one stream up to a ticket, and no other work unless that depends on it. */
#include "driver.h"

#include <stdlib.h>
#include <time.h>

enum { LONGEST_QUEUE = 1024 }; /* a real driver blocks at about this length too */

typedef struct {
  cuda_stream stream;
  uint64_t ticket;
} moment;

typedef struct command {
  struct command *next;
  uint64_t ticket;
  task work;    /* may be zeroed */
  moment after; /* likewise */
} command;

/* A stream is never freed, since an event may name it. */
struct CUstream_st {
  cuda_stream older;
  cuda_context context;
  bool is_legacy, is_blocking, is_destroyed, is_spoiled;
  command *first, *last;
  int length;
  cuda_graph capture;
};

struct CUevent_st {
  cuda_context context;
  bool is_timed;
  moment recorded;
  double milliseconds;
};

static cuda_stream streams;
static uint64_t tickets;
/* The first fault since the last wait. A card would go on failing; here the next test can run. */
static base_error fault;

static cuda_stream new_stream(bool is_blocking) {
  cuda_stream s = driver_new(sizeof *s);
  *s = (struct CUstream_st){streams, driver_context(), .is_blocking = is_blocking};
  return streams = s;
}

static cuda_stream checked(cuda_stream s) {
  if ((uintptr_t)s > 1) { /* 0 and 1 both name the legacy stream */
    REQUIRE(!s->is_destroyed && s->context == driver_context(),
            "the stream is destroyed, or of another context");
    return s;
  }
  for (s = streams; s; s = s->older)
    if (s->is_legacy && s->context == driver_context()) return s;
  s = new_stream(true);
  s->is_legacy = true;
  stand_in_counts.objects--;
  return s;
}

static void run_until(cuda_stream s, uint64_t ticket);

/* The legacy stream and the blocking ones wait for each other. */
static void run_implied(cuda_stream s, uint64_t ticket) {
  for (cuda_stream other = streams; s->is_blocking && other; other = other->older)
    if (other->is_blocking && other->context == s->context && other->is_legacy != s->is_legacy)
      run_until(other, ticket);
}

static void run_until(cuda_stream s, uint64_t ticket) {
  while (s->first && s->first->ticket <= ticket) {
    command *c = s->first;
    s->first = c->next;
    s->length--;
    run_implied(s, c->ticket);
    if (c->after.stream) run_until(c->after.stream, c->after.ticket);
    if (c->work.run && !fault.status) base_protect(&fault, c->work.run, c->work.data);
    driver_delete(c->work.data);
    driver_delete(c);
  }
}

void stream_run_all(void) {
  for (cuda_stream s = streams; s; s = s->older) run_until(s, tickets);
}

bool stream_needs(cuda_module module) {
  for (cuda_stream s = streams; s; s = s->older)
    for (const command *c = s->first; c; c = c->next)
      if (c->work.module == module || (c->work.exec && graph_needs(c->work.exec, module)))
        return true;
  return false;
}

static void queue(cuda_stream s, task work, moment after) {
  command *c = driver_new(sizeof *c);
  *c = (command){NULL, ++tickets, work, after};
  *(s->first ? &s->last->next : &s->first) = c;
  s->last = c;
  if (++s->length > LONGEST_QUEUE) run_until(s, s->first->ticket);
}

bool stream_refuses(cuda_stream stream) {
  cuda_stream s = checked(stream);
  return s->is_spoiled = s->capture;
}

int stream_submit(cuda_stream stream, task work) {
  cuda_stream s = checked(stream);
  REQUIRE(!s->capture || !work.exec, "the stand-in cannot capture the launch of a graph");
  if (s->capture)
    graph_add_task(s->capture, work);
  else
    queue(s, work, (moment){0});
  return s->is_spoiled ? CUDA_CAPTURE_SPOILED : CUDA_OK;
}

int cuStreamCreate(cuda_stream *stream, unsigned flags) {
  LOCKED;
  *stream = new_stream(flags != CUDA_STREAM_NON_BLOCKING);
  return CUDA_OK;
}

int cuStreamDestroy_v2(cuda_stream stream) {
  LOCKED;
  REQUIRE(!checked(stream)->is_legacy && !stream->capture, "it is the default one, or capturing");
  stream->is_destroyed = true;
  stand_in_counts.objects--;
  return CUDA_OK;
}

int cuStreamGetCtx(cuda_stream stream, cuda_context *context) {
  LOCKED;
  *context = (uintptr_t)stream > 1 ? stream->context : driver_context();
  return CUDA_OK;
}

int cuStreamSynchronize(cuda_stream stream) {
  LOCKED;
  if (stream_refuses(stream)) return CUDA_BAD_CAPTURE;
  stand_in_counts.waits++;
  run_implied(checked(stream), tickets);
  run_until(checked(stream), tickets);
  return fault.status ? driver_fail(CUDA_LAUNCH_FAILED, &fault) : CUDA_OK;
}

int cuStreamBeginCapture_v2(cuda_stream stream, int mode) {
  LOCKED;
  REQUIRE(!checked(stream)->is_legacy && !stream->capture, "it is the default one, or capturing");
  REQUIRE(!stream->is_blocking && mode == CUDA_CAPTURE_RELAXED,
          "what other threads do meanwhile could spoil this capture");
  return cuGraphCreate(&stream->capture, 0);
}

int cuStreamEndCapture(cuda_stream stream, cuda_graph *graph) {
  LOCKED;
  REQUIRE(checked(stream)->capture, "the stream is not capturing");
  *graph = stream->is_spoiled ? NULL : stream->capture;
  if (!*graph) cuGraphDestroy(stream->capture);
  stream->capture = NULL;
  stream->is_spoiled = false;
  return *graph ? CUDA_OK : CUDA_CAPTURE_SPOILED;
}

/* Events */

int cuEventCreate(cuda_event *event, unsigned flags) {
  LOCKED;
  *event = driver_new(sizeof **event);
  **event = (struct CUevent_st){driver_context(), .is_timed = !(flags & CUDA_EVENT_UNTIMED)};
  return CUDA_OK;
}

int cuEventDestroy_v2(cuda_event event) {
  LOCKED;
  if (event->is_timed && event->recorded.stream)
    run_until(event->recorded.stream, event->recorded.ticket);
  driver_delete(event);
  return CUDA_OK;
}

static void note_time(void *data) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  (*(cuda_event *)data)->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int cuEventRecord(cuda_event event, cuda_stream stream) {
  LOCKED;
  cuda_stream s = checked(stream);
  REQUIRE(event->context == s->context, "the event is of another context");
  REQUIRE(!s->capture, "the stand-in cannot capture an event");
  queue(s, event->is_timed ? task_new(note_time, (void *)&event, sizeof(cuda_event)) : (task){0},
        (moment){0});
  event->recorded = (moment){s, tickets};
  return CUDA_OK;
}

int cuStreamWaitEvent(cuda_stream stream, cuda_event event, unsigned flags) {
  LOCKED;
  REQUIRE(!flags && !checked(stream)->capture, "the stand-in cannot capture an event");
  queue(checked(stream), (task){0}, event->recorded);
  return CUDA_OK;
}

static bool has_time(cuda_event event) {
  cuda_stream s = event->recorded.stream;
  return event->is_timed && s && (!s->first || s->first->ticket > event->recorded.ticket);
}

int cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event end) {
  LOCKED;
  REQUIRE(has_time(start) && has_time(end), "both events must be timed, recorded and complete");
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return CUDA_OK;
}
