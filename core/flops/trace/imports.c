#define _GNU_SOURCE
#include "trace.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

/* The relocations that put a function's address in a slot: for a call, for a call without a stub, and in data. */
#if defined(__x86_64__)
#define HOLDS_ADDRESS(type) (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64)
#elif defined(__aarch64__)
#define HOLDS_ADDRESS(type) (type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64)
#else
#define HOLDS_ADDRESS(type) 0
#endif

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }

typedef struct {
    const struct link_map *map;
    const ElfW(Phdr) *segments;
    int n_segments;
} library;

static int find_segments(struct dl_phdr_info *info, size_t size, void *data) {
    library *l = data;
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC &&
            info->dlpi_addr + info->dlpi_phdr[i].p_vaddr == (uintptr_t)l->map->l_ld) {
            l->segments = info->dlpi_phdr;
            l->n_segments = info->dlpi_phnum;
            return 1;
        }
    return 0;
}

static const ElfW(Phdr) *segment_at(const library *l, uintptr_t address, unsigned type) {
    for (int i = 0; i < l->n_segments; i++) {
        uintptr_t start = l->map->l_addr + l->segments[i].p_vaddr, end = start + l->segments[i].p_memsz;
        if (type == PT_GNU_RELRO) /* the loader rounds both ends down */
            start = page_of(start), end = page_of(end);
        if (l->segments[i].p_type == type && start <= address && address < end)
            return &l->segments[i];
    }
    return NULL;
}

static uintptr_t dynamic_value(const library *l, int tag) {
    for (const ElfW(Dyn) *entry = l->map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the library's base to these addresses, and musl does not. */
static const void *dynamic_table(const library *l, int tag) {
    uintptr_t address = dynamic_value(l, tag);
    return (const void *)(address < l->map->l_addr ? address + l->map->l_addr : address);
}

int trace_imports(const char *path, trace_import *imports, int capacity) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD); /* never closed, so the slots stay mapped */
    library l = {0};
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &l.map) != 0 || !dl_iterate_phdr(find_segments, &l))
        return -1;
    const ElfW(Sym) *symbols = dynamic_table(&l, DT_SYMTAB);
    const char *names = dynamic_table(&l, DT_STRTAB);
    const int tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    int count = 0;
    for (int t = 0; t < 2; t++) {
        const ElfW(Rela) *entry = dynamic_table(&l, tables[t][0]);
        for (size_t left = dynamic_value(&l, tables[t][1]) / sizeof *entry; left > 0; left--, entry++) {
            if (!HOLDS_ADDRESS(ELF64_R_TYPE(entry->r_info)) || entry->r_addend != 0)
                continue;
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
            uintptr_t slot = l.map->l_addr + entry->r_offset;
            const ElfW(Phdr) *segment = segment_at(&l, slot, PT_LOAD);
            if (symbol->st_shndx != SHN_UNDEF || !segment || !(segment->p_flags & PF_W))
                continue;
            if (count < capacity)
                imports[count] = (trace_import){
                    .name = names + symbol->st_name,
                    .slot = (uintptr_t *)slot,
                    .is_read_only = segment_at(&l, slot, PT_GNU_RELRO) != NULL,
                    /* With lazy binding, it points back into the library until the first call. */
                    .is_bound = segment_at(&l, *(uintptr_t *)slot, PT_LOAD) == NULL,
                };
            count++;
        }
    }
    return count;
}

int trace_swap_import(const trace_import *import, uintptr_t from, uintptr_t to) {
    void *page = (void *)page_of((uintptr_t)import->slot);
    if (import->is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return 0;
    int swapped = __sync_bool_compare_and_swap(import->slot, from, to);
    if (import->is_read_only)
        mprotect(page, 1, PROT_READ);
    return swapped;
}
