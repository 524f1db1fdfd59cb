/* Compares the tokeniser with that of transformers, and decodes each text again.
 *
 *   test_tokenizer gpt2|smollm MERGES
 *
 * Each line of the cases is a text in hexadecimal, and then its tokens. SmolLM2 has no token for
 * some bytes, so its texts need not come back whole. */
#include "tokenizer.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 4096 };

static bool agrees(Tokenizer *tokenizer, char *line, bool drops_bytes) {
  char text[LONGEST] = "", decoded[LONGEST] = "";
  for (char *byte = text; line[0] > ' ' && line[1] > ' '; line += 2)
    *byte++ = (char)strtol((char[]){line[0], line[1], 0}, NULL, 16);

  int32_t tokens[LONGEST];
  int count = tokenizer_encode(tokenizer, text, tokens, LONGEST);
  FILE *file = fmemopen(decoded, sizeof decoded, "w");
  if (!file) return false;
  bool same = true;
  for (int i = 0; i < count; i++) {
    same &= tokens[i] == strtol(line, &line, 10);
    tokenizer_print(tokenizer, tokens[i], file);
  }
  fclose(file);
  return same && *line == '\n' && (strcmp(text, decoded) == 0 || (drops_bytes && strchr(text, 4)));
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  bool is_gpt2 = strcmp(argv[1], "gpt2") == 0;
  Tokenizer *tokenizer = tokenizer_open(argv[2], is_gpt2 ? &gpt2_vocabulary : &smollm_vocabulary);
  const char *path =
      is_gpt2 ? EXAMPLES_DATA "/gpt2_tokens.txt" : EXAMPLES_DATA "/smollm_tokens.txt";
  FILE *cases = fopen(path, "r");
  int count = 0, wrong = 0;
  for (char line[LONGEST]; tokenizer && cases && fgets(line, sizeof line, cases);) {
    count++;
    if (agrees(tokenizer, line, !is_gpt2)) continue;
    fprintf(stderr, "%s:%d: error: the tokens differ\n", path, count);
    wrong++;
  }
  printf("the tokeniser agrees on %d of %d texts\n", count - wrong, count);
  if (cases) fclose(cases);
  tokenizer_close(tokenizer);
  return wrong > 0 || count == 0;
}
