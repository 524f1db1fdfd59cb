/* SmolLM2 is a Llama: 30 layers of attention and a gated perceptron, with rotary positions.
 *
 * To make one token, every weight is read once, so the time goes with their bytes. They are
 * therefore kept as 8-bit integers, which the compiler widens in registers, inside the product. */
#include "smollm.h"

#include <limits.h>
#include <string.h>

enum { LAYERS = 30, HEADS = 9, KEY_HEADS = 3, HEAD_SIZE = 64, WIDTH = HEADS * HEAD_SIZE };
/* A program is compiled for fixed shapes. So a prompt is read in chunks of one size, and attention
 * looks at the cache in whole pages. */
enum { CHUNK = 32, PAGE = 128, SLOTS = CONTEXT + PAGE };
static const double ROTARY_BASE = 100000;

/* The model */

static rg_array linear(rg_array x, Matrix m, rg_array layer) {
  return rg_mul(rg_linear(x, rg_astype(rg_at(m.integers, layer), RG_F32)), rg_at(m.scale, layer));
}

/* The cosines and sines of each token's place, as [count, 1, HEAD_SIZE / 2]. */
typedef struct {
  rg_array cos, sin;
} Rotation;

static Rotation rotation_at(rg_array places) {
  rg_array exponents = rg_div(rg_arange(RG_F32, 0, HEAD_SIZE / 2), -HEAD_SIZE / 2);
  rg_array angles = rg_mul(rg_astype(rg_reshape(places, RG_SHAPE(-1, 1, 1)), RG_F32),
                           rg_pow(ROTARY_BASE, exponents));
  return (Rotation){rg_cos(angles), rg_sin(angles)};
}

static rg_array rotate(rg_array heads, Rotation r) {
  rg_list halves = rg_split(heads, 2, RG_AXIS(-1));
  rg_array a = rg_get(halves, 0), b = rg_get(halves, 1);
  return rg_concat(rg_sub(rg_mul(a, r.cos), rg_mul(b, r.sin)),
                   rg_add(rg_mul(b, r.cos), rg_mul(a, r.sin)), RG_AXIS(-1));
}

/* Writes the new rows of one layer's cache, and returns its first `length` for each group of heads.
 */
static rg_array remember(rg_array cache, rg_array rows, rg_array start, int64_t length) {
  rg_assign(rg_at(cache, RG_ALL, RG_SLICE(start, rg_dim(rows, 0))), rg_swapaxes(rows, 0, 1));
  return rg_at(cache, RG_ALL, RG_NEW_AXIS, RG_RANGE(0, length));
}

/* x is [count, WIDTH], and `seen` [count, length] says which slots of the cache each row sees. */
static rg_array attend(const Weights *w, rg_array layer, rg_array x, rg_array start, Rotation r,
                       rg_array seen) {
  int64_t count = rg_dim(x, 0), length = rg_dim(seen, 1);
  rg_array heads = rg_reshape(linear(x, w->qkv, layer), RG_SHAPE(count, -1, HEAD_SIZE));
  rg_array queries = rotate(rg_at(heads, RG_ALL, RG_RANGE(0, HEADS)), r);
  rg_array keys = rotate(rg_at(heads, RG_ALL, RG_RANGE(HEADS, -KEY_HEADS)), r);
  rg_array values = rg_at(heads, RG_ALL, RG_RANGE(-KEY_HEADS, RG_END));
  keys = remember(rg_at(w->keys, layer), keys, start, length);
  values = remember(rg_at(w->values, layer), values, start, length);
  queries = rg_reshape(rg_swapaxes(queries, 0, 1), RG_SHAPE(KEY_HEADS, -1, count, HEAD_SIZE));
  heads = rg_reshape(rg_attention(queries, keys, values, RG_MASK(seen)),
                     RG_SHAPE(HEADS, count, HEAD_SIZE));
  return linear(rg_reshape(rg_swapaxes(heads, 0, 1), RG_SHAPE(count, WIDTH)), w->mix, layer);
}

static rg_array perceptron(const Weights *w, rg_array layer, rg_array x) {
  rg_list halves = rg_split(linear(x, w->gate_up, layer), 2, RG_AXIS(-1));
  return linear(rg_mul(rg_silu(rg_get(halves, 0)), rg_get(halves, 1)), w->down, layer);
}

/* The tokens go to the cache from `start` on, and those after the index `last` are padding. `slots`
 * counts from 0 through the pages that are in use. */
static rg_list predict(const Weights *w, rg_array tokens, rg_array start, rg_array last,
                       rg_array slots) {
  rg_array places = rg_add(start, rg_arange(RG_I64, 0, rg_dim(tokens, 0)));
  rg_array seen = rg_less_equal(slots, rg_expand_dims(places, 1));
  Rotation r = rotation_at(places);
  rg_array x = rg_mul(rg_astype(rg_embedding(w->words.integers, tokens), RG_F32),
                      rg_expand_dims(rg_embedding(w->words.scale, tokens), 1));
  RG_FOR (layer, 0, LAYERS) {
    rg_add_at(x,
              attend(w, layer, rg_rms_norm(x, RG_SCALE(rg_at(w->norm1, layer))), start, r, seen));
    rg_add_at(x, perceptron(w, layer, rg_rms_norm(x, RG_SCALE(rg_at(w->norm2, layer)))));
  }
  x = rg_rms_norm(rg_at(x, last), RG_SCALE(w->last_norm));
  rg_array logits = rg_mul(rg_linear(x, rg_astype(w->words.integers, RG_F32)), w->words.scale);
  return rg_list_of(rg_argmax(logits), logits);
}

rg_list smollm_read(SmolLM *model, const int32_t *tokens, int count) {
  RG_SCOPE;
  rg_list next = {0};
  for (int done = 0, taken; done < count; done += taken, model->length += taken) {
    int32_t chunk[CHUNK] = {0};
    taken = count - done < CHUNK ? count - done : CHUNK;
    memcpy(chunk, tokens + done, taken * sizeof *chunk);
    int size = taken == 1 ? 1 : CHUNK, pages = (model->length + size + PAGE - 1) / PAGE;
    next = rg_call(model->step, rg_from(chunk, RG_I32, RG_SHAPE(size)), model->length, taken - 1,
                   rg_arange(RG_I64, 0, pages * PAGE));
  }
  return rg_keep(next);
}

/* The weights */

static rg_list to_integers(rg_array weight) {
  weight = rg_astype(weight, RG_F32);
  rg_array scale = rg_div(rg_max(rg_abs(weight), RG_AXIS(-1)), 127);
  return rg_list_of(rg_astype(rg_round(rg_div(weight, rg_expand_dims(scale, -1))), RG_I8), scale);
}

static Matrix quantise(rg_array weight) {
  rg_list parts = rg_call(rg_jit(rg_func(to_integers)), weight);
  rg_free(weight);
  return (Matrix){rg_get(parts, 0), rg_get(parts, 1)};
}

/* The weights of these names, one under another, for each layer. The names end in NULL. */
static rg_array stack_layers(rg_list file, const char *const *names) {
  RG_SCOPE;
  rg_array parts[3 * LAYERS];
  int count = 0;
  for (int layer = 0; layer < LAYERS; layer++)
    for (const char *const *name = names; *name; name++) {
      char whole[64];
      snprintf(whole, sizeof whole, "model.layers.%d.%s.weight", layer, *name);
      parts[count++] = rg_find(file, whole);
    }
  rg_array all = rg_concat(rg_list_from(parts, count));
  return rg_keep(rg_reshape(all, RG_SHAPE(LAYERS, -1, rg_dim(parts[0], -1))));
}

#define LAYERS_OF(file, ...) stack_layers(file, (const char *const[]){__VA_ARGS__, NULL})

static rg_array gain(rg_array weight) { return rg_astype(rg_squeeze(weight), RG_F32); }

static Weights load_weights(const char *path) {
  rg_list file = rg_load(path, RG_MAPPED);
  if (rg_failed()) return (Weights){0};
  rg_shape cache = RG_SHAPE(LAYERS, KEY_HEADS, SLOTS, HEAD_SIZE);
  Weights w = {
      quantise(rg_find(file, "model.embed_tokens.weight")),
      gain(rg_find(file, "model.norm.weight")),
      gain(LAYERS_OF(file, "input_layernorm")),
      gain(LAYERS_OF(file, "post_attention_layernorm")),
      quantise(LAYERS_OF(file, "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")),
      quantise(LAYERS_OF(file, "self_attn.o_proj")),
      quantise(LAYERS_OF(file, "mlp.gate_proj", "mlp.up_proj")),
      quantise(LAYERS_OF(file, "mlp.down_proj")),
      rg_zeros(RG_F32, cache),
      rg_zeros(RG_F32, cache)};
  rg_free(file);
  return w;
}

bool smollm_open(SmolLM *model, const char *folder) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/merges.txt", folder);
  *model = (SmolLM){.tokenizer = tokenizer_open(path, &smollm_vocabulary)};
  if (!model->tokenizer) return false;
  snprintf(path, sizeof path, "%s/model.safetensors", folder);
  model->weights = load_weights(path);
  model->step = rg_jit(rg_method(predict, &model->weights));
  return !rg_failed();
}

void smollm_close(SmolLM *model) { tokenizer_close(model->tokenizer); }

/* The conversation, in the form that the model was trained on. A reply's END_OF_TURN is read with
 * the next message. The message is plain text, in which marks mean nothing. */
int smollm_prompt(const SmolLM *model, const char *message, int32_t *tokens, int capacity) {
  static const char opening[] =
      "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face";
  const char *const pieces[] = {model->length ? "" : opening, "<|im_end|>\n<|im_start|>user\n",
                                message, "<|im_end|>\n<|im_start|>assistant\n"};
  int count = 0;
  for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
    int added = (pieces[i] == message ? tokenizer_encode_plain : tokenizer_encode)(
        model->tokenizer, pieces[i], tokens + count, capacity - count);
    if (added < 0) return -1;
    count += added;
  }
  return count;
}
