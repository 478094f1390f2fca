// A hash table from words to numbers.
#pragma once

#include "arena.h"
#include "words.h"

enum { ABSENT = -1 };

typedef struct {
    Word word; // not copied: its characters must outlive the map
    uint32_t hash;
    int number;
} Entry;

// The entries are in the order of their adding, so the table that is probed at random stays small.
typedef struct {
    Entry *entries;
    int *slots; // an entry's index plus one, or 0
    uint32_t mask;
    int count;
} Map;

// With room for `capacity` words, which the caller must not exceed.
Map new_map(Arena *arena, int capacity);
int map_get(const Map *map, Word word);
void map_set(Map *map, Word word, int number);
