// Beam search, as in toolkit.decoding.beam.
#pragma once

#include "copying.h"
#include "generator.h"

enum { WIDEST_BEAM = 1000 };

typedef struct {
    Rules rules;
    int width;
    float prune; // 0 for none
    float sure;  // as in Copies
} SearchSettings;

typedef struct {
    Positions positions;
    Sequences sequences;
    const int32_t *pieces;                               // for each position
    const int32_t *remaining;                            // for each position, as in Copies
    const int32_t *limits;                               // the most pieces to write for each source
    const int32_t *in_a_row, *phrase_times, *word_times; // for each source, as in Bounds
} Sources;

// A list of a source's finished hypotheses, the last to finish first.
typedef struct Finished {
    const Hypothesis *text;
    double score;     // its log-probability with END's
    double uncovered; // the share of its source that it passed over
    struct Finished *earlier;
} Finished;

// A list for each source. They are allocated in `results`, which is not the work's arena.
Finished **beam_search(Work *work, const Generator *generator, Cache *cache, const SearchSettings *settings,
                       Sources sources, Arena *results);
