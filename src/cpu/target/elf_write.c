/* Writes x86-64 code as a relocatable ELF object. */
#include "cpu/target/elf.h"

#include <string.h>

static bool is_named(const void *symbol, const void *name) {
  return !strcmp(((const cpu_elf_symbol *)symbol)->name, name);
}

/* The table's first entry is empty, so a symbol's number is one more than its position here. */
static cpu_elf_symbol *symbol_named(cpu_elf_object *object, const char *name) {
  base_arena *arena = object->code.arena;
  cpu_elf_symbol *symbol = base_map_find(&object->numbers, base_hash_string(name), is_named, name);
  if (symbol) return symbol;
  symbol = BASE_NEW(arena, cpu_elf_symbol, 1);
  const bool is_own = !strncmp(name, object->own_prefix, strlen(object->own_prefix));
  *symbol = (cpu_elf_symbol){name, object->symbols.len + 1,
                             .entry = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE),
                                       .st_other = is_own ? STV_HIDDEN : STV_DEFAULT}};
  base_map_put(&object->numbers, base_hash_string(name), is_named, name, symbol);
  BASE_PUSH(arena, &object->symbols, symbol);
  return symbol;
}

enum { NO_SECTION, CODE, RELOCATIONS, SYMBOLS, NAMES, NO_CODE_ON_STACK, SECTION_COUNT };

void cpu_elf_define(cpu_elf_object *object, const char *name, size_t start) {
  Elf64_Sym *entry = &symbol_named(object, name)->entry;
  entry->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
  entry->st_shndx = CODE;
  entry->st_value = start;
  entry->st_size = object->code.len - start;
}

void cpu_elf_refer(cpu_elf_object *object, const char *name, unsigned type) {
  const Elf64_Rela entry = {object->code.len - 4,
                            ELF64_R_INFO(symbol_named(object, name)->number, type), -4};
  BASE_PUSH(object->code.arena, &object->relocations, entry);
}

static Elf64_Word add_name(base_text *names, const char *name) {
  const size_t start = names->len;
  base_text_append(names, name, strlen(name) + 1);
  return (Elf64_Word)start;
}

base_blob *cpu_elf_write(base_arena *owner, const cpu_elf_object *object) {
  static const char *const titles[] = {"",        ".text",   ".rela.text",
                                       ".symtab", ".strtab", ".note.GNU-stack"};
  Elf64_Shdr sections[SECTION_COUNT] = {
      [CODE] = {.sh_type = SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, .sh_size = object->code.len},
      [RELOCATIONS] = {.sh_type = SHT_RELA,
                       .sh_size = object->relocations.len * sizeof(Elf64_Rela),
                       .sh_link = SYMBOLS,
                       .sh_info = CODE,
                       .sh_entsize = sizeof(Elf64_Rela)},
      [SYMBOLS] = {.sh_type = SHT_SYMTAB,
                   .sh_size = (object->symbols.len + 1) * sizeof(Elf64_Sym),
                   .sh_link = NAMES,
                   .sh_info = 1,
                   .sh_entsize = sizeof(Elf64_Sym)},
      [NAMES] = {.sh_type = SHT_STRTAB},
      [NO_CODE_ON_STACK] = {.sh_type = SHT_PROGBITS}};
  base_text names = {.arena = object->code.arena};
  for (int i = 0; i < SECTION_COUNT; i++) sections[i].sh_name = add_name(&names, titles[i]);
  Elf64_Sym *symbols = BASE_NEW(names.arena, Elf64_Sym, object->symbols.len + 1);
  for (int i = 0; i < object->symbols.len; i++) {
    symbols[i + 1] = object->symbols.at[i]->entry;
    symbols[i + 1].st_name = add_name(&names, object->symbols.at[i]->name);
  }
  sections[NAMES].sh_size = names.len;

  size_t size = sizeof(Elf64_Ehdr) + sizeof sections;
  for (Elf64_Shdr *section = sections + CODE; section < sections + SECTION_COUNT; section++) {
    section->sh_addralign = section == sections + CODE ? BASE_ALIGN : 8;
    section->sh_offset = base_round_up((int64_t)size, BASE_ALIGN);
    size = section->sh_offset + section->sh_size;
  }
  const Elf64_Ehdr header = {
      {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      ET_REL,
      EM_X86_64,
      EV_CURRENT,
      .e_shoff = sizeof header,
      .e_ehsize = sizeof header,
      .e_shentsize = sizeof *sections,
      .e_shnum = SECTION_COUNT,
      .e_shstrndx = NAMES};
  base_blob *blob = base_arena_own_blob(owner, base_blob_new(size));
  char *file = memset(blob->data, 0, size);
  memcpy(file, &header, sizeof header);
  memcpy(file + sizeof header, sections, sizeof sections);
  const void *contents[] = {NULL, object->code.at, object->relocations.at, symbols, names.at};
  for (int i = CODE; i <= NAMES; i++)
    if (contents[i]) memcpy(file + sections[i].sh_offset, contents[i], sections[i].sh_size);
  return blob;
}
