/* ResNet-18: says what an image file shows.
 *
 *   resnet FOLDER [IMAGE]
 *
 * FOLDER holds model.safetensors of timm/resnet18.a1_in1k. Without an image it looks at a cat, and
 * compares its logits with those of timm. */
#include "../common/common.h"

#include <limits.h>
#include <math.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 224, STAGES = 4, BLOCKS = 2, GUESSES = 5, NAME_SIZE = 64 };

/* Weights are found by name while the network is traced, so its calls look nothing up. */
static rg_array find(rg_list file, const char *block, const char *layer, const char *part) {
  char name[NAME_SIZE];
  snprintf(name, sizeof name, "%s%s.%s", block, layer, part);
  return rg_find(file, name);
}

static rg_array conv_norm(rg_list file, const char *block, const char *conv, const char *norm,
                          rg_array x, int stride) {
  rg_array weight = find(file, block, conv, "weight");
  x = rg_conv(x, weight, RG_STRIDE(stride), RG_PADDING(rg_dim(weight, -1) / 2));
  return rg_batch_norm(
      x, find(file, block, norm, "running_mean"), find(file, block, norm, "running_var"),
      RG_SCALE(find(file, block, norm, "weight")), RG_BIAS(find(file, block, norm, "bias")));
}

/* From images [batch, 3, SIDE, SIDE] to logits [batch, 1000]. */
static rg_array resnet(rg_list file, rg_array x) {
  x = rg_relu(conv_norm(file, "", "conv1", "bn1", x, 2));
  x = rg_max_pool(x, RG_SHAPE(3, 3), RG_STRIDE(2), RG_PADDING(1));
  for (int stage = 1; stage <= STAGES; stage++)
    for (int i = 0; i < BLOCKS; i++) {
      char block[NAME_SIZE / 2];
      snprintf(block, sizeof block, "layer%d.%d.", stage, i);
      int stride = stage > 1 && i == 0 ? 2 : 1;
      rg_array y = rg_relu(conv_norm(file, block, "conv1", "bn1", x, stride));
      y = conv_norm(file, block, "conv2", "bn2", y, 1);
      if (stride > 1) x = conv_norm(file, block, "downsample.0", "downsample.1", x, stride);
      x = rg_relu(rg_add(x, y));
    }
  return rg_linear(rg_mean(x, RG_AXES(2, 3)), rg_find(file, "fc.weight"),
                   RG_BIAS(rg_find(file, "fc.bias")));
}

/* The matrix [SIDE, size] that scales the middle `span` pixels of an axis, by a triangle filter. */
static rg_array resampler(int64_t size, double span) {
  double scale = span / SIDE, first = ((double)size - span + scale - 1) / 2;
  rg_array centres = rg_expand_dims(rg_add(first, rg_mul(scale, rg_arange(RG_F32, 0, SIDE))), 1);
  rg_array distances = rg_abs(rg_sub(rg_arange(RG_F32, 0, size), centres));
  rg_array weights = rg_relu(rg_sub(fmax(scale, 1), distances));
  return rg_div(weights, rg_sum(weights, RG_AXIS(1), RG_KEEPDIMS));
}

/* Takes bytes [height, width, 3], and returns the logits of their middle square. */
static rg_array classify(const rg_list *file, rg_array pixels) {
  static const float mean[] = {0.485F, 0.456F, 0.406F}, deviation[] = {0.229F, 0.224F, 0.225F};
  int64_t height = rg_dim(pixels, 0), width = rg_dim(pixels, 1);
  double span = (double)(height < width ? height : width);
  rg_array x = rg_einsum("yh,hwc,xw->cyx", resampler(height, span), rg_astype(pixels, RG_F32),
                         resampler(width, span));
  x = rg_sub(rg_div(x, 255), rg_from(mean, RG_F32, RG_SHAPE(3, 1, 1)));
  x = rg_div(x, rg_from(deviation, RG_F32, RG_SHAPE(3, 1, 1)));
  return rg_at(resnet(*file, rg_expand_dims(x, 0)), 0);
}

static void print_guess(int class, double probability) {
  char name[NAME_SIZE] = "";
  FILE *names = fopen(EXAMPLES_DATA "/classes.txt", "r");
  for (int i = 0; names && i <= class && fgets(name, sizeof name, names); i++) {
  }
  if (names) fclose(names);
  printf("%5.1f%%  %3d  %.*s\n", 100 * probability, class, (int)strcspn(name, "\n"), name);
}

int main(int argc, char **argv) {
  RG_SCOPE;
  if (argc < 2 || argc > 3) {
    fputs("usage: resnet FOLDER [IMAGE]\n", stderr);
    return 2;
  }
  const char *image = argc == 3 ? argv[2] : EXAMPLES_DATA "/cat.png";
  int width = 0, height = 0, channels = 0;
  unsigned char *bytes = stbi_load(image, &width, &height, &channels, 3);
  if (!bytes) {
    fprintf(stderr, "%s: error: cannot read the image: %s\n", image, stbi_failure_reason());
    return 1;
  }
  rg_array pixels = rg_from(bytes, RG_U8, RG_SHAPE(height, width, 3));
  stbi_image_free(bytes);

  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/model.safetensors", argv[1]);
  rg_list file = rg_load(path);
  rg_array logits = rg_call1(rg_jit(rg_method(classify, &file)), pixels);
  if (rg_failed()) return 1;

  rg_list best = rg_top_k(rg_softmax(logits), GUESSES);
  for (int i = 0; i < GUESSES; i++)
    print_guess((int)rg_item(rg_at(rg_get(best, 1), i)), rg_item(rg_at(rg_get(best, 0), i)));
  if (argc == 2)
    check("error of the logits",
          relative_error(logits, rg_get(rg_load(EXAMPLES_DATA "/resnet.npy"), 0)), 1e-4);
  return rg_failed();
}
