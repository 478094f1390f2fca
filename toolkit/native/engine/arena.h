// Memory that is freed all at once, and errors that jump out of a call. Since an arena owns all that the engine
// allocates, such a jump leaks nothing, and the code in between needs no cleaning up.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct Block Block;

// Where `fail` jumps to, and why it did.
typedef struct {
    jmp_buf exit;
    bool out_of_memory;
    char message[200];
} Failure;

typedef struct {
    Failure *failure;
    Block *newest;
    size_t used;  // of the newest block
    Block *spare; // a released block, which the next call would only have to allocate again
} Arena;

// A place to go back to with `release`.
typedef struct {
    Block *newest;
    size_t used;
} Mark;

_Noreturn void fail(Arena *arena, const char *format, ...);

// `count` items of `size` bytes, aligned to 64 bytes and not initialized.
void *allocate(Arena *arena, size_t count, size_t size);
void *allocate_zeros(Arena *arena, size_t count, size_t size);
#define NEW(arena, Type, count) ((Type *)allocate(arena, (size_t)(count), sizeof(Type)))
#define ZEROS(arena, Type, count) ((Type *)allocate_zeros(arena, (size_t)(count), sizeof(Type)))

Mark mark(const Arena *arena);
void release(Arena *arena, Mark mark);
void empty_arena(Arena *arena);
void free_arena(Arena *arena);
