// Finds the terms of a list among a text's words, as tasks/_tagging/matcher.py and terms.py do.
#pragma once

#include "arena.h"
#include "words.h"

enum { MOST_TERM_WORDS = 32, TOO_LONG_A_TERM = -1 };

// A term, or the beginning of one, is known by a hash of 64 bits alone. A slot whose `facts` are 0 is empty.
typedef struct {
    uint32_t high, low;
    int32_t facts;
} TermSlot;

typedef struct {
    TermSlot *slots;
    uint32_t size, seed;
} Terms;

// How a key is matched: without case, without case unless a spelling says otherwise, or as that spelling.
typedef enum { CASELESS, CASE_DECIDES, SPELLING } KeyKind;

// A stretch of a text, by its offsets.
typedef struct {
    int start, end, label;
} Match;

// `key` ends each of its words with a line break. `label` may be -1, for none. Returns false if there is no room.
bool add_term(Terms terms, Word key, KeyKind kind, int label);

// Of the matches that overlap, the longest wins. None begins or ends where `is_barred`, which has a place for each
// offset. `caseless` is the text without case, with the same offsets. Returns how many, in no order, or
// TOO_LONG_A_TERM if the text may hold one of more than MOST_TERM_WORDS.
int find_terms(Arena *arena, Terms terms, Text text, const uint32_t *caseless, int splitter, const bool *is_barred,
               Match **found);
