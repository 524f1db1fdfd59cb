/* GPT-2: greedy generation with a key-value cache, and a few steps of fine-tuning.
 *
 *   gpt2 FOLDER [PROMPT]
 *
 * FOLDER holds model.safetensors and merges.txt of openai-community/gpt2. Without a prompt it
 * continues its own, fine-tunes, and compares all that with what transformers gives. */
#include "../common/common.h"
#include "../common/tokenizer.h"

#include <limits.h>

enum { LAYERS = 12, HEADS = 12, HEAD_SIZE = 64, WIDTH = HEADS * HEAD_SIZE, CONTEXT = 1024 };
enum { NEW_TOKENS = 50, LESSON_STEPS = 4 };
static const char own_prompt[] =
    "The café’s owner, who had studied physics in Zürich, explained that";
static const char lesson[] =
    "Reagent compiles and differentiates array programs written in ordinary C. It runs a"
    " function once on symbolic arrays, and turns what it records into fused native code.";

typedef struct {
  rg_array weight, bias;
} Affine;
typedef struct {
  Affine norm1, qkv, mix, norm2, up, down;
  rg_array keys, values; /* the cache, each [HEADS, length, HEAD_SIZE] */
} Block;
typedef struct {
  rg_array words, places;
  Block blocks[LAYERS];
  Affine norm;
  rg_optimizer adam;
} Model;

RG_STRUCT(Affine, RG_ARRAY(weight), RG_ARRAY(bias));
RG_STRUCT(Block, RG_NESTED(norm1, Affine), RG_NESTED(qkv, Affine), RG_NESTED(mix, Affine),
          RG_NESTED(norm2, Affine), RG_NESTED(up, Affine), RG_NESTED(down, Affine));
RG_STRUCT(Model, RG_ARRAY(words), RG_ARRAY(places), RG_NESTED_N(blocks, Block, LAYERS),
          RG_NESTED(norm, Affine));

static rg_array dense(Affine a, rg_array x) { return rg_add(rg_matmul(x, a.weight), a.bias); }

static rg_array norm(Affine a, rg_array x) {
  return rg_layer_norm(x, RG_SCALE(a.weight), RG_BIAS(a.bias));
}

/* x is [count, WIDTH]. Its first row is at `start` in the text, and the cache has the rows before.
 * Training passes no start, and uses no cache. */
static rg_array attend(const Block *block, rg_array x, const rg_array *start) {
  int64_t count = rg_dim(x, 0);
  rg_array qkv = rg_reshape(dense(block->qkv, x), RG_SHAPE(count, 3, HEADS, HEAD_SIZE));
  qkv = rg_permute_dims(qkv, RG_SHAPE(1, 2, 0, 3));
  rg_array queries = rg_at(qkv, 0), keys = rg_at(qkv, 1), values = rg_at(qkv, 2), heads;
  if (start) {
    rg_assign(rg_at(block->keys, RG_ALL, RG_SLICE(*start, count)), keys);
    rg_assign(rg_at(block->values, RG_ALL, RG_SLICE(*start, count)), values);
    rg_array places = rg_expand_dims(rg_add(*start, rg_arange(RG_I64, 0, count)), 1);
    rg_array seen = rg_less_equal(rg_arange(RG_I64, 0, rg_dim(block->keys, 1)), places);
    heads = rg_attention(queries, block->keys, block->values, RG_MASK(seen));
  } else {
    heads = rg_attention(queries, keys, values, RG_CAUSAL);
  }
  return dense(block->mix, rg_reshape(rg_swapaxes(heads, 0, 1), RG_SHAPE(count, WIDTH)));
}

static rg_array transform(const Model *model, rg_array tokens, const rg_array *start) {
  rg_array places = rg_at(model->places, RG_SLICE(start ? *start : rg_copy(0), rg_dim(tokens, 0)));
  rg_array x = rg_add(rg_embedding(model->words, tokens), places);
  for (const Block *b = model->blocks; b < model->blocks + LAYERS; b++) {
    x = rg_add(x, attend(b, norm(b->norm1, x), start));
    x = rg_add(x, dense(b->down, rg_gelu(dense(b->up, norm(b->norm2, x)), RG_APPROXIMATE)));
  }
  return norm(model->norm, x);
}

/* Takes the tokens into the cache, and returns the likeliest next one and all the logits. */
static rg_list predict(const Model *model, rg_array tokens, rg_array start) {
  rg_array logits = rg_linear(rg_at(transform(model, tokens, &start), -1), model->words);
  return rg_list_of(rg_argmax(logits), logits);
}

static rg_array learn(const Model *model, rg_array tokens) {
  rg_list params = RG_LEAVES(Model, model);
  rg_tape tape = rg_watch(params);
  rg_array logits = rg_linear(transform(model, rg_at(tokens, RG_RANGE(0, -1)), NULL), model->words);
  rg_array loss = rg_cross_entropy(logits, rg_at(tokens, RG_RANGE(1, RG_END)));
  rg_optimizer_step(model->adam, params, rg_backward(tape, loss));
  return loss;
}

/* The layer is one of the block's, or the model's own if `block` is -1. */
static Affine find_layer(rg_list file, int block, const char *layer) {
  char prefix[16] = "", weight[64], bias[64];
  if (block >= 0) snprintf(prefix, sizeof prefix, "h.%d.", block);
  snprintf(weight, sizeof weight, "%s%s.weight", prefix, layer);
  snprintf(bias, sizeof bias, "%s%s.bias", prefix, layer);
  return (Affine){rg_find(file, weight), rg_find(file, bias)};
}

static Model load_model(const char *path, int length) {
  rg_list file = rg_load(path, RG_MAPPED);
  Model model = {.words = rg_find(file, "wte.weight"),
                 .places = rg_find(file, "wpe.weight"),
                 .norm = find_layer(file, -1, "ln_f")};
  rg_shape cache = RG_SHAPE(HEADS, length, HEAD_SIZE);
  for (int i = 0; i < LAYERS; i++)
    model.blocks[i] = (Block){find_layer(file, i, "ln_1"),
                              find_layer(file, i, "attn.c_attn"),
                              find_layer(file, i, "attn.c_proj"),
                              find_layer(file, i, "ln_2"),
                              find_layer(file, i, "mlp.c_fc"),
                              find_layer(file, i, "mlp.c_proj"),
                              rg_zeros(RG_F32, cache),
                              rg_zeros(RG_F32, cache)};
  return model;
}

/* Fills the text after its first `count` tokens, and returns the logits of the first new one. */
static rg_array generate(const Model *model, const Tokenizer *tokenizer, rg_array text, int count,
                         double launch) {
  rg_fn next = rg_jit(rg_method(predict, model)); /* compiles for the prompt, and for one token */
  rg_array first_logits = {0};
  double times[NEW_TOKENS];
  for (int i = 0, start = 0; i < NEW_TOKENS; start = count++, i++) {
    RG_SCOPE;
    rg_list out = rg_call(next, rg_at(text, RG_RANGE(start, count)), start);
    if (rg_assign(rg_at(text, count), rg_get(out, 0)) != RG_OK) return first_logits;
    if (i == 0) first_logits = rg_keep(rg_get(out, 1));
    tokenizer_print(tokenizer, (int32_t)rg_item(rg_get(out, 0)), stdout);
    fflush(stdout);
    times[i] = seconds() - launch;
  }
  rg_array gaps = rg_diff(rg_wrap(times, RG_F64, RG_SHAPE(NEW_TOKENS)));
  printf("\nthe first token came after %.0f ms, and each takes %.2f ms\n", 1e3 * times[0],
         1e3 * rg_item(rg_median(gaps)));
  return first_logits;
}

/* Returns the loss before each step. */
static rg_array fine_tune(Model *model, Tokenizer *tokenizer) {
  int32_t tokens[CONTEXT];
  int count = tokenizer_encode(tokenizer, lesson, tokens, CONTEXT);
  rg_array text = rg_from(tokens, RG_I32, RG_SHAPE(count));
  rg_array losses = rg_zeros(RG_F32, RG_SHAPE(LESSON_STEPS));
  model->adam = rg_adam(RG_LEAVES(Model, model), 1e-4);
  rg_fn step = rg_jit(rg_method(learn, model));
  for (int i = 0; i < LESSON_STEPS; i++) {
    double start = seconds(), loss = rg_item(rg_call1(step, text));
    printf("fine-tuning: loss %.4f, in %.0f ms\n", loss, 1e3 * (seconds() - start));
    rg_assign(rg_at(losses, i), loss);
  }
  return losses;
}

static bool run(Tokenizer *tokenizer, const char *weights, const char *prompt, double launch) {
  RG_SCOPE;
  int32_t tokens[CONTEXT] = {0};
  int count = tokenizer_encode(tokenizer, prompt, tokens, CONTEXT - NEW_TOKENS);
  if (count < 0) return false;
  Model model = load_model(weights, count + NEW_TOKENS);
  if (rg_failed()) return false;

  fputs(prompt, stdout);
  rg_array text = rg_from(tokens, RG_I32, RG_SHAPE(count + NEW_TOKENS));
  rg_array logits = generate(&model, tokenizer, text, count, launch);
  if (prompt == own_prompt && !rg_failed()) {
    rg_list expected = rg_load(EXAMPLES_DATA "/gpt2.npz");
    check("error of the logits", relative_error(logits, rg_find(expected, "logits")), 1e-4);
    check("tokens that differ", rg_item(rg_sum(rg_not_equal(text, rg_find(expected, "tokens")))),
          0);
    rg_array losses = fine_tune(&model, tokenizer);
    check("error of the losses", relative_error(losses, rg_find(expected, "losses")), 1e-3);
  }
  return !rg_failed();
}

int main(int argc, char **argv) {
  double launch = seconds();
  if (argc < 2 || argc > 3 || (argc == 3 && !*argv[2])) {
    fputs("usage: gpt2 FOLDER [PROMPT]\n", stderr);
    return 2;
  }
  char merges[PATH_MAX], weights[PATH_MAX];
  snprintf(merges, sizeof merges, "%s/merges.txt", argv[1]);
  snprintf(weights, sizeof weights, "%s/model.safetensors", argv[1]);
  Tokenizer *tokenizer = tokenizer_open(merges, &gpt2_vocabulary);
  bool right = tokenizer && run(tokenizer, weights, argc == 3 ? argv[2] : own_prompt, launch);
  tokenizer_close(tokenizer);
  return !right;
}
