// A row of floats for each word type. It is emptied when it is full, and belongs to one thread.
#pragma once

#include "map.h"
#include "rows.h"

typedef struct {
    Arena arena;
    Map indices;
    Rows rows;
    uint32_t *chars; // of the words in `indices`
    size_t chars_used, chars_capacity;
    bool whole; // false from when words are added until their rows are filled, in case that fails
} Cache;

// Works out the rows of new words.
typedef void Fill(Work *work, const void *context, const Word *words, Rows rows);

// Each word's row, valid until the next call. `width` must be the same in every call.
const float **cached_rows(Work *work, Cache *cache, const Word *words, int count, int width, Fill *fill,
                          const void *context);
