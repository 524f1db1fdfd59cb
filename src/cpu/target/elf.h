/* A relocatable ELF object in memory, for the loader and for exports. */
#ifndef CPU_TARGET_ELF_H
#define CPU_TARGET_ELF_H

#include "base/alloc.h"
#include "base/map.h"

#include <elf.h>
#include <stddef.h>

/* It all points into the file. */
typedef struct {
  char *file;
  Elf64_Shdr *sections, *symbol_table;
  Elf64_Sym *symbols;
  const char *names;
  int section_count, symbol_count;
} cpu_elf;

/* Throws unless the bytes are such an object, with symbols. */
cpu_elf cpu_elf_read(void *file, size_t size);

/* The relocations in a section, and how many: none if it is of another kind. */
Elf64_Rela *cpu_elf_relocations(const cpu_elf *elf, const Elf64_Shdr *section, size_t *count);

/* Writing one, of x86-64 code (elf_write.c). These throw. */

typedef struct {
  const char *name;
  int number;
  Elf64_Sym entry;
} cpu_elf_symbol;

/* Start with an arena in the first two fields. Symbols that start with `own_prefix` are hidden from
 * other libraries. */
typedef struct {
  base_text code;
  base_map numbers;
  const char *own_prefix;
  BASE_LIST(cpu_elf_symbol *) symbols;
  BASE_LIST(Elf64_Rela) relocations;
} cpu_elf_object;

/* Names the function that reaches from `start` to the end of the code so far. */
void cpu_elf_define(cpu_elf_object *object, const char *name, size_t start);
/* Makes the last 4 bytes so far the distance from their end to the symbol. */
void cpu_elf_refer(cpu_elf_object *object, const char *name, unsigned type);
base_blob *cpu_elf_write(base_arena *owner, const cpu_elf_object *object);

#endif
