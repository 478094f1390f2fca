// From a decoder's output to its likeliest pieces, written or copied: toolkit.nn.output.Shortlist.
#pragma once

#include "layers.h"

// The pieces that may be written come first among the columns. The others can only be copied.
typedef struct {
    Matrix output;
    const int32_t *pieces; // by column
    int *columns;          // by piece
    int vocabulary;
} Shortlist;

// One hypothesis's next piece: written with the probability `write_gate`, or else copied from a place of the source.
typedef struct {
    float *written; // by column, with room for the whole vocabulary
    float write_gate;
    const float *copying;
    const int32_t *source;
    int length;
} Mixture;

typedef struct {
    int32_t piece;
    float score; // a log-probability
} Candidate;

Shortlist read_shortlist(Arrays *arrays, const Table *pieces);
// Fills a row of `written`, which is as wide as the vocabulary, for each row of `hidden`.
void write_probabilities(Work *work, const Shortlist *shortlist, Rows hidden, Rows written);
// Call this once, before the next two.
void add_copies(const Shortlist *shortlist, Mixture mixture);
// Best first. `count` is at most the number of pieces that may be written.
void best_pieces(Work *work, const Shortlist *shortlist, Mixture mixture, Candidate *best, int count);
float ending_score(const Shortlist *shortlist, Mixture mixture);
