// The encoder that every head shares: toolkit.nn.Encoder.
#pragma once

#include "layers.h"

// A position's ids are its pieces, its word's two shape features and its four affixes, as in toolkit.text.lexicon.
enum { PIECE_SLOTS = 6, FIRST_AFFIX = 8, SLOTS = 12, MOST_LAYERS = 16 };
enum { PAD, START, END, JOIN };

// What the embedding reads: each position's ids, and its word's pretrained vectors side by side.
typedef struct {
    int32_t (*ids)[SLOTS];
    Rows vectors;
} Positions;

typedef struct {
    Table pieces, features; // without word features, `features` has no rows
    Matrix from_features, from_vectors;
    Norm norm;
    int width, vector_width;
} Embedding;

typedef struct {
    Embedding embedding;
    Recurrent layers[MOST_LAYERS];
    int layer_count, width;
    bool attends;
    SelfAttention attention;
    Matrix pooling, pooled_layer; // a backbone without that layer has one of no outputs
} Backbone;

typedef struct {
    Rows states; // a row for each position
    Rows pooled; // a row for each sequence
} Encoded;

static inline Positions some_positions(Positions positions, int first, int count) {
    return (Positions){positions.ids + first, some_rows(positions.vectors, first, count)};
}

Backbone read_backbone(Arrays *arrays);
// The layer that a head may have on top of the backbone. If it has none, the result has no directions.
Recurrent read_own_layer(Arrays *arrays, const Backbone *backbone, int inputs);

// `spelling` is how much pieces and affixes count. Fails on an id that is outside its table.
Rows embed(Work *work, const Embedding *embedding, Positions positions, float spelling);
Encoded encode(Work *work, const Backbone *backbone, Rows embedded, Sequences sequences);
// The same from the first layer's `project` of each position, which a cache may hold.
Encoded encode_projected(Work *work, const Backbone *backbone, const float *const *projected, Sequences sequences);
