#include "libraries.h"

enum { WORK_BYTES = 1000, NOT_SUPPORTED = 3000 };

/* With three spatial axes; one that is missing has one point. */
typedef struct {
  base_dtype dtype;
  int rank, shape[5];
} tensor;

typedef struct {
  base_dtype dtype;
  int axes, padding[3], strides[3], dilations[3], groups, math;
} convolution;

int cudnnCreate(void **h) { return handle_new(h); }
int cudnnSetStream(void *h, cuda_stream stream) { return handle_set_stream(h, stream); }

static int create(void **made, size_t bytes) {
  LOCKED;
  return *made = driver_new(bytes), 0;
}

static int destroy(void *descriptor) {
  LOCKED;
  return driver_delete(descriptor), 0;
}

int cudnnCreateTensorDescriptor(void **t) { return create(t, sizeof(tensor)); }
int cudnnCreateFilterDescriptor(void **t) { return create(t, sizeof(tensor)); }
int cudnnCreateConvolutionDescriptor(void **c) { return create(c, sizeof(convolution)); }
int cudnnDestroyTensorDescriptor(void *t) { return destroy(t); }
int cudnnDestroyFilterDescriptor(void *t) { return destroy(t); }
int cudnnDestroyConvolutionDescriptor(void *c) { return destroy(c); }

static int64_t count_from(const tensor *t, int axis) {
  return axis == 5 ? 1 : t->shape[axis] * count_from(t, axis + 1);
}

int cudnnSetFilterNdDescriptor(void *filter, int type, int format, int rank, const int *shape) {
  REQUIRE(format == CUDA_DNN_ROW_MAJOR && (type == CUDA_DNN_F32 || type == CUDA_DNN_F64),
          "unknown type");
  REQUIRE(rank == 4 || rank == 5, "a convolution has two or three spatial axes");
  tensor *t = filter;
  *t = (tensor){type == CUDA_DNN_F64 ? BASE_F64 : BASE_F32, rank, {1, 1, 1, 1, 1}};
  for (int i = 0; i < rank; i++) REQUIRE((t->shape[i] = shape[i]) > 0, "a size is not positive");
  REQUIRE(count_from(t, 0) <= INT32_MAX, "the tensor is too large");
  return 0;
}

int cudnnSetTensorNdDescriptor(void *t, int type, int rank, const int *shape, const int *strides) {
  cudnnSetFilterNdDescriptor(t, type, CUDA_DNN_ROW_MAJOR, rank, shape);
  for (int i = 0; i < rank; i++)
    REQUIRE(strides[i] == count_from(t, i + 1), "the tensor is not dense");
  return 0;
}

int cudnnSetConvolutionNdDescriptor(void *descriptor, int axes, const int *padding,
                                    const int *strides, const int *dilations, int mode, int type) {
  REQUIRE(mode == CUDA_DNN_CORRELATION && (axes == 2 || axes == 3), "unknown mode, or rank");
  convolution *c = descriptor;
  *c = (convolution){type == CUDA_DNN_F64 ? BASE_F64 : BASE_F32,
                     axes,
                     {0},
                     {1, 1, 1},
                     {1, 1, 1},
                     1,
                     CUDA_DNN_ALLOW_TF32};
  for (int i = 0; i < axes; i++) {
    REQUIRE(padding[i] >= 0 && strides[i] > 0 && dilations[i] > 0, "a setting is out of range");
    c->padding[i] = padding[i], c->strides[i] = strides[i], c->dilations[i] = dilations[i];
  }
  return 0;
}

int cudnnSetConvolutionGroupCount(void *c, int groups) {
  return ((convolution *)c)->groups = groups, 0;
}
int cudnnSetConvolutionMathType(void *c, int math) { return ((convolution *)c)->math = math, 0; }

int cudnnGetConvolutionForwardWorkspaceSize(void *h, void *x_type, void *filter, void *descriptor,
                                            void *y_type, int method, size_t *bytes) {
  const tensor *x = x_type, *w = filter, *y = y_type;
  const convolution *c = descriptor;
  REQUIRE(h && x->rank == c->axes + 2 && w->rank == x->rank && y->rank == x->rank &&
              x->dtype == c->dtype && w->dtype == c->dtype && y->dtype == c->dtype,
          "the ranks or the types differ");
  REQUIRE(x->shape[0] == y->shape[0] && x->shape[1] == w->shape[1] * c->groups &&
              y->shape[1] == w->shape[0] && w->shape[0] % c->groups == 0,
          "the batches or the features do not fit");
  for (int i = 0; i < 3; i++) {
    const int room =
        x->shape[2 + i] + 2 * c->padding[i] - (w->shape[2 + i] - 1) * c->dilations[i] - 1;
    REQUIRE(room >= 0 && y->shape[2 + i] == 1 + room / c->strides[i],
            "the result has the wrong size");
    if (method == CUDA_DNN_INDEXED_PRODUCT && c->dilations[i] > 1) return NOT_SUPPORTED;
  }
  *bytes = method == CUDA_DNN_INDEXED_PRODUCT ? WORK_BYTES : 0;
  return 0;
}

typedef struct {
  tensor x, w, y;
  convolution c;
  span input, weights, output, work;
} problem;

/* Where in one feature of the input a point of the result meets a point of the filter, or -1. */
static int64_t meeting(const problem *p, int64_t point, int64_t tap) {
  int64_t at = 0;
  for (int i = 0; i < 3; i++) {
    const int64_t along = point / count_from(&p->y, 3 + i) % p->y.shape[2 + i] * p->c.strides[i] +
                          tap / count_from(&p->w, 3 + i) % p->w.shape[2 + i] * p->c.dilations[i] -
                          p->c.padding[i];
    if (along < 0 || along >= p->x.shape[2 + i]) return -1;
    at = at * p->x.shape[2 + i] + along;
  }
  return at;
}

static void convolve(void *data) {
  const problem *p = data;
  base_arena *temp = base_temp_open();
  number *x = span_read(temp, p->input), *w = span_read(temp, p->weights);
  number *y = BASE_NEW(temp, number, p->output.count);
  const bool in_tf32 = p->c.math != CUDA_DNN_NO_TF32 && p->c.dtype == BASE_F32;
  for (int64_t i = 0; in_tf32 && i < p->input.count; i++) x[i] = as_tf32(x[i]);
  const int64_t points = count_from(&p->y, 2), taps = count_from(&p->w, 2),
                area = count_from(&p->x, 2);
  const int inputs = p->w.shape[1], outputs = p->w.shape[0];
  for (int64_t point = 0; point < points; point++)
    for (int64_t tap = 0; tap < taps; tap++) {
      const int64_t at = meeting(p, point, tap);
      for (int64_t line = 0; line < (int64_t)p->y.shape[0] * outputs; line++) {
        const int64_t o = line % outputs;
        const int64_t first = line / outputs * p->x.shape[1] + o / (outputs / p->c.groups) * inputs;
        for (int i = 0; i < inputs; i++)
          y[line * points + point] += (at < 0 ? 0 : creal(x[(first + i) * area + at])) *
                                      creal(w[(o * inputs + i) * taps + tap]);
      }
    }
  span_write(p->output, y);
  span_scramble(p->work);
  base_temp_close(temp);
}

int cudnnConvolutionForward(void *h, const void *alpha, void *x_type, cuda_pointer x, void *filter,
                            cuda_pointer weights, void *descriptor, int method, cuda_pointer work,
                            size_t bytes, const void *beta, void *y_type, cuda_pointer y) {
  LOCKED;
  size_t needed;
  REQUIRE(!cudnnGetConvolutionForwardWorkspaceSize(h, x_type, filter, descriptor, y_type, method,
                                                   &needed) &&
              bytes >= needed,
          "the method does not take this shape, or has too little workspace");
  problem p = {*(tensor *)x_type, *(tensor *)filter, *(tensor *)y_type,
               .c = *(convolution *)descriptor};
  REQUIRE(is_factor(p.c.dtype, alpha, 1) && is_factor(p.c.dtype, beta, 0),
          "the stand-in takes no factors");
  p.input = span_checked(p.c.dtype, x, count_from(&p.x, 0));
  p.weights = span_checked(p.c.dtype, weights, count_from(&p.w, 0));
  p.output = span_checked(p.c.dtype, y, count_from(&p.y, 0));
  if (bytes) p.work = span_checked(BASE_U8, work, (int64_t)bytes);
  require_apart(p.input, p.output);
  require_apart(p.weights, p.output);
  require_apart(p.work, p.output);
  return handle_submit(h, convolve, &p, sizeof p);
}
