/* Compares the tokeniser with that of transformers, and decodes each text again.
 *
 *   test_tokenizer MERGES
 *
 * Each line of tokens.txt is a text in hexadecimal, and then its tokens. */
#include "tokenizer.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 4096 };

static bool agrees(Tokenizer *tokenizer, char *line) {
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
  return same && *line == '\n' && strcmp(text, decoded) == 0;
}

int main(int argc, char **argv) {
  Tokenizer *tokenizer = tokenizer_open(argc == 2 ? argv[1] : "merges.txt");
  FILE *cases = fopen(EXAMPLES_DATA "/tokens.txt", "r");
  int count = 0, wrong = 0;
  for (char line[LONGEST]; tokenizer && cases && fgets(line, sizeof line, cases);) {
    count++;
    if (agrees(tokenizer, line)) continue;
    fprintf(stderr, "tokens.txt:%d: error: the tokens differ\n", count);
    wrong++;
  }
  printf("the tokeniser agrees on %d of %d texts\n", count - wrong, count);
  if (cases) fclose(cases);
  tokenizer_close(tokenizer);
  return wrong > 0 || count == 0;
}
