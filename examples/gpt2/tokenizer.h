/* GPT-2's tokeniser: byte-pair encoding of any UTF-8 text. */
#ifndef EXAMPLES_GPT2_TOKENIZER_H
#define EXAMPLES_GPT2_TOKENIZER_H

#include <stdint.h>
#include <stdio.h>

typedef struct Tokenizer Tokenizer;

/* Reads merges.txt, from which the whole vocabulary follows. On failure it says why, on stderr, and
 * returns NULL. */
Tokenizer *tokenizer_open(const char *merges_path);
void tokenizer_close(Tokenizer *tokenizer);

/* Returns the number of tokens. If the text is not UTF-8 or has more than `capacity` tokens, it
 * says so, on stderr, and returns -1. */
int tokenizer_encode(Tokenizer *tokenizer, const char *text, int32_t *tokens, int capacity);

/* Writes a token's bytes, which may be part of a character. */
void tokenizer_print(const Tokenizer *tokenizer, int32_t token, FILE *file);

#endif
