/* The tokenisers of GPT-2 and SmolLM2: byte-pair encoding of any UTF-8 text. */
#ifndef EXAMPLES_COMMON_TOKENIZER_H
#define EXAMPLES_COMMON_TOKENIZER_H

#include <stdint.h>
#include <stdio.h>

typedef struct Tokenizer Tokenizer;
typedef struct Vocabulary Vocabulary;

extern const Vocabulary gpt2_vocabulary, smollm_vocabulary;

/* Reads merges.txt, from which the whole vocabulary follows. On failure it says why, on stderr, and
 * returns NULL. */
Tokenizer *tokenizer_open(const char *merges_path, const Vocabulary *vocabulary);
void tokenizer_close(Tokenizer *tokenizer);

/* Returns the number of tokens. If the text is not UTF-8 or has more than `capacity` tokens, it
 * says so, on stderr, and returns -1. */
int tokenizer_encode(Tokenizer *tokenizer, const char *text, int32_t *tokens, int capacity);
/* The same, but a mark such as <|endoftext|> is only text. */
int tokenizer_encode_plain(Tokenizer *tokenizer, const char *text, int32_t *tokens, int capacity);

/* Writes a token's bytes, which may be part of a character. */
void tokenizer_print(const Tokenizer *tokenizer, int32_t token, FILE *file);

#endif
