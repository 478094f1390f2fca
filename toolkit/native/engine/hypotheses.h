// The hypotheses of a beam search, and the rules on their text, as in toolkit.decoding.hypotheses.
#pragma once

#include "shortlist.h"

// What a piece is, in the order of tasks/_generation/native.py.
enum { BLANK = 1, SPACED = 2, UNSPACED = 4, CONTINUES_WORD = 8, NUMERIC = 16, PIECE_KINDS = 32 };
enum { BROKEN = 8, MOST_NGRAM = 50 };

// toolkit.decoding.utf8.Utf8Constraint
typedef struct {
    const int32_t *after; // [state][piece]
    const int32_t *kinds;
    int vocabulary;
} Spelling;

typedef struct {
    Spelling spelling;
    int min_length, max_length, no_repeat_ngram; // the last two are 0 for no rule
    int phrase_pieces;
} Rules;

// How much a source's output may repeat itself, as in toolkit.decoding.repetition.
typedef struct {
    int in_a_row, phrase_times, word_times;
} Bounds;

// Hypotheses form a tree. Each holds its last piece.
typedef struct Hypothesis {
    const struct Hypothesis *parent;
    int32_t piece;
    int length;
    double score;
    int utf8, words;
    bool in_gap;
    uint64_t ngram;        // the hash of the n-gram that this piece begins the last word of, or 0
    uint64_t *recent;      // the hashes of the last n - 1 words
    const float *attended; // the attention that each piece of the source has had so far
    // For the constraint on copies.
    bool *matched, bound;
} Hypothesis;

// What a hypothesis may do next. What is forbidden scores -inf.
typedef struct {
    Candidate *pieces;
    int count;
    float ending;
} Candidates;

Spelling read_spelling(Arrays *arrays, int vocabulary);
Hypothesis *empty_hypothesis(Arena *arena, const Rules *rules);
void apply_rules(const Rules *rules, Bounds bounds, const Hypothesis *hypothesis, Candidates *candidates);
Hypothesis *extended(Arena *arena, const Rules *rules, const Hypothesis *parent, int32_t piece, double score);
