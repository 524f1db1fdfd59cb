/* SmolLM2-135M-Instruct, with 8-bit weights and a key-value cache. */
#ifndef EXAMPLES_CHAT_SMOLLM_H
#define EXAMPLES_CHAT_SMOLLM_H

#include "../common/tokenizer.h"

#include <reagent/reagent.h>

enum { CONTEXT = 2048 }; /* the most tokens in a conversation */
enum { START_OF_TURN = 1, END_OF_TURN = 2 };

/* Each row is `scale` times integers from -127 to 127. */
typedef struct {
  rg_array integers, scale;
} Matrix;

/* All but the first two have a first axis for the layers. */
typedef struct {
  Matrix words;
  rg_array last_norm, norm1, norm2;
  Matrix qkv, mix, gate_up, down;
  rg_array keys, values; /* the cache */
} Weights;

/* It may not be moved, and its arrays belong to the scope in which it was opened. */
typedef struct {
  Weights weights;
  rg_fn step;
  Tokenizer *tokenizer;
  int length; /* of the text in the cache; set it to 0 to begin another */
} SmolLM;

/* The folder holds model.safetensors and merges.txt. On failure it says why, and returns false. */
bool smollm_open(SmolLM *model, const char *folder);
void smollm_close(SmolLM *model);

/* Adds tokens to the text, for which there must be room. Returns the likeliest next token, and the
 * logits of all. */
rg_list smollm_read(SmolLM *model, const int32_t *tokens, int count);

/* The tokens that put the user's message to the model, at the text's end. If they are more than
 * `capacity`, or the message is not UTF-8, it says so and returns -1. */
int smollm_prompt(const SmolLM *model, const char *message, int32_t *tokens, int capacity);

#endif
