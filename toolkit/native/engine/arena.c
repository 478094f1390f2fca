#include "arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

// AddressSanitizer sees only the edges of what malloc gave, so under it every allocation is a block of its own.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { USUAL_BLOCK = 0 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
enum { USUAL_BLOCK = 16 << 20 };
#endif

struct Block {
    Block *older;
    char *start;
    size_t size;
};

_Noreturn void fail(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(arena->failure->message, sizeof arena->failure->message, format, arguments);
    va_end(arguments);
    longjmp(arena->failure->exit, 1);
}

static _Noreturn void fail_to_allocate(Arena *arena) {
    arena->failure->out_of_memory = true;
    fail(arena, "out of memory");
}

// Touching fresh memory page by page would cost a new word more than all its arithmetic.
static void ask_for_huge_pages(Block *block) {
#ifdef MADV_HUGEPAGE
    madvise(block->start, block->size, MADV_HUGEPAGE);
#else
    (void)block;
#endif
}

static Block *new_block(Arena *arena, size_t size) {
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    Block *block = malloc(sizeof(Block) + alignment + size);
    if (!block)
        fail_to_allocate(arena);
    char *space = (char *)(block + 1);
    size_t skipped = (0 - (uintptr_t)space) % alignment;
    *block = (Block){.start = space + skipped, .size = size};
    ASAN_POISON_MEMORY_REGION(space, skipped);
    ASAN_POISON_MEMORY_REGION(block->start + size, alignment - skipped);
    if (alignment == HUGE_PAGE)
        ask_for_huge_pages(block);
    return block;
}

static void add_block(Arena *arena, size_t size) {
    Block *block = arena->spare;
    if (block && block->size == size)
        arena->spare = NULL;
    else
        block = new_block(arena, size);
    block->older = arena->newest;
    arena->newest = block;
    arena->used = 0;
}

void *allocate(Arena *arena, size_t count, size_t size) {
    if (size && count > SIZE_MAX / 2 / size)
        fail_to_allocate(arena);
    size_t bytes = count * size;
    if (!arena->newest || arena->used + bytes > arena->newest->size)
        add_block(arena, bytes > USUAL_BLOCK ? bytes : USUAL_BLOCK);
    char *found = arena->newest->start + arena->used;
    arena->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return found;
}

void *allocate_zeros(Arena *arena, size_t count, size_t size) {
    void *found = allocate(arena, count, size);
    return memset(found, 0, count * size);
}

Mark mark(const Arena *arena) {
    return (Mark){arena->newest, arena->used};
}

void release(Arena *arena, Mark mark) {
    while (arena->newest != mark.newest) {
        Block *block = arena->newest;
        arena->newest = block->older;
        if (!arena->spare && block->size == USUAL_BLOCK)
            arena->spare = block;
        else
            free(block);
    }
    arena->used = mark.used;
}

void empty_arena(Arena *arena) {
    release(arena, (Mark){NULL, 0});
}

void free_arena(Arena *arena) {
    empty_arena(arena);
    free(arena->spare);
    arena->spare = NULL;
}
