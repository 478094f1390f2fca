// The head of translation and summarization: the parallel decoder with dot attention, and its pointer.
#pragma once

#include "backbone.h"
#include "cache.h"
#include "shortlist.h"

typedef struct {
    Backbone backbone;
    Recurrent own_layer; // without one, it has no directions
    Table pieces;
    Norm norm;
    Matrix bridge;
    Cell first, second;
    Matrix query, key;
    int heads;
    Matrix maxout_of_piece, maxout; // the two parts of one linear map
    bool copies;
    Matrix pointer_query, pointer_key, pointer_gates;
    Shortlist shortlist;
    int state_width; // of both cells
} Generator;

// What the steps need of one source. Its keys are transposed.
typedef struct {
    Rows states, keys, pointer_keys;
    const int32_t *pieces;
} Memory;

// Hypotheses that take a step together. Those of one source stand side by side.
typedef struct {
    const Memory **memories;
    int32_t *previous;
    Rows states;
} Stepping;

// For each hypothesis. Both kinds of weights have a column for each place of its source, and then nothing of meaning.
typedef struct {
    Rows hidden;
    Rows attention;     // the mean of the heads
    Rows copying;       // the probability of copying each place
    float *write_gates; // the probability of not copying
} Stepped;

Generator read_generator(Arrays *arrays);

// A memory lies in round_up(length, PANEL) rows of this width.
int memory_width(const Generator *generator);
Memory memory_in(const Generator *generator, float *space, const int32_t *pieces, int length);
// Fills each source's memory and its first state.
void read_sources(Work *work, const Generator *generator, Positions positions, Sequences sources,
                  const Memory *memories, Rows states);

// Moves the states on.
Stepped step(Work *work, const Generator *generator, Cache *cache, Stepping hypotheses);
// What a hypothesis writes or copies next. `written` is its row of `write_probabilities`, which gains the copies.
Mixture mixture_of(const Generator *generator, Stepping hypotheses, Stepped stepped, int row, float *written);
