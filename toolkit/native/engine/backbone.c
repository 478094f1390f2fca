#include "backbone.h"

#include <math.h>

static Embedding read_embedding(Arrays *arrays) {
    Embedding embedding = {.pieces = read_table(arrays, "backbone.embedding.pieces.weight", ANY, ANY)};
    embedding.width = embedding.pieces.width;
    embedding.norm = read_norm(arrays, "backbone.embedding.norm", embedding.width);
    if (has_array(arrays, "backbone.embedding.features.weight")) {
        embedding.features = read_table(arrays, "backbone.embedding.features.weight", ANY, ANY);
        embedding.from_features =
            read_linear(arrays, "backbone.embedding.from_features", embedding.width, embedding.features.width);
    }
    if (has_array(arrays, "backbone.embedding.from_vectors.weight")) {
        embedding.from_vectors = read_linear(arrays, "backbone.embedding.from_vectors", embedding.width, ANY);
        embedding.vector_width = embedding.from_vectors.inputs;
    }
    return embedding;
}

Backbone read_backbone(Arrays *arrays) {
    Backbone backbone = {.embedding = read_embedding(arrays)};
    backbone.layer_count = read_number(arrays, "layer_count", 1, MOST_LAYERS);
    backbone.layers[0] = read_recurrent(arrays, "backbone.layers.0", backbone.embedding.width);
    backbone.width = backbone.layers[0].width;
    for (int depth = 1; depth < backbone.layer_count; depth++) {
        backbone.layers[depth] = read_recurrent(arrays, named(arrays, "backbone.layers.%d", depth), backbone.width);
        if (backbone.layers[depth].width != backbone.width)
            fail(arrays->arena, "the backbone's layers differ in width");
    }
    backbone.attends = has_array(arrays, "backbone.attention.project.weight");
    if (backbone.attends)
        backbone.attention = read_self_attention(arrays, "backbone.attention", backbone.width);
    backbone.pooling = read_linear(arrays, "backbone.pooling.score", 1, backbone.width);
    if (has_array(arrays, "backbone.pooling.output.weight"))
        backbone.pooled_layer = read_linear(arrays, "backbone.pooling.output", backbone.width, backbone.width);
    return backbone;
}

Recurrent read_own_layer(Arrays *arrays, const Backbone *backbone, int inputs) {
    if (!has_array(arrays, "own_layer.directions.0.core.weight_ih_l0"))
        return (Recurrent){.directions = 0};
    Recurrent layer = read_recurrent(arrays, "own_layer", inputs);
    if (layer.width != backbone->width)
        fail(arrays->arena, "the head's layer and the backbone differ in width");
    return layer;
}

// Adds the rows that `ids` name, without padding.
static void add_bag(Work *work, float *target, const Table *table, const int32_t *ids, int count, float scale) {
    for (int i = 0; i < count; i++) {
        if (ids[i] < 0 || ids[i] >= table->rows)
            fail(work->arena, "the id %d is outside a table of %d rows", ids[i], table->rows);
        if (ids[i] != PAD)
            add_table_row(work, target, table, ids[i], scale);
    }
}

static Rows word_features(Work *work, const Embedding *embedding, Positions positions, float spelling) {
    Rows features = zero_rows(work, positions.vectors.count, embedding->features.width);
    for (int row = 0; row < features.count; row++) {
        const int32_t *ids = positions.ids[row];
        add_bag(work, row_at(features, row), &embedding->features, ids + PIECE_SLOTS, FIRST_AFFIX - PIECE_SLOTS, 1);
        add_bag(work, row_at(features, row), &embedding->features, ids + FIRST_AFFIX, SLOTS - FIRST_AFFIX, spelling);
    }
    return features;
}

Rows embed(Work *work, const Embedding *embedding, Positions positions, float spelling) {
    if (positions.vectors.width != embedding->vector_width)
        fail(work->arena, "the vectors are %d wide, not %d", positions.vectors.width, embedding->vector_width);
    Rows embedded = zero_rows(work, positions.vectors.count, embedding->width);
    for (int row = 0; row < embedded.count; row++) {
        int pieces = 0;
        for (int slot = 0; slot < PIECE_SLOTS; slot++)
            pieces += positions.ids[row][slot] != PAD;
        float scale = spelling / sqrtf((float)at_least(pieces, 1));
        add_bag(work, row_at(embedded, row), &embedding->pieces, positions.ids[row], PIECE_SLOTS, scale);
    }

    Mark start = mark(work->arena);
    if (embedding->features.rows) {
        Rows features = word_features(work, embedding, positions, spelling);
        add_rows(work, embedded, linear(work, &embedding->from_features, features), 1);
    }
    if (embedding->vector_width)
        add_rows(work, embedded, linear(work, &embedding->from_vectors, positions.vectors), 0.25f);
    release(work->arena, start);
    normalize(work, embedding->norm, embedded);
    return embedded;
}

// Each sequence's mean state, by learned weights.
static Rows pool(Work *work, const Matrix *scoring, Rows states, Sequences sequences) {
    Rows pooled = new_rows(work, sequences.count, states.width);
    Rows scores = linear(work, scoring, states);
    for (int i = 0; i < sequences.count; i++)
        weighted_mean(work, sequence_rows(scores, sequences, i), sequence_rows(states, sequences, i),
                      some_rows(pooled, i, 1));
    return pooled;
}

// All that follows the first recurrent layer.
static Encoded encode_further(Work *work, const Backbone *backbone, Rows states, Sequences sequences) {
    for (int depth = 1; depth < backbone->layer_count; depth++) {
        Mark start = mark(work->arena);
        add_rows(work, states, recur(work, &backbone->layers[depth], states, sequences), 1);
        release(work->arena, start);
    }
    if (backbone->attends)
        self_attend(work, &backbone->attention, states, sequences);
    Rows pooled = pool(work, &backbone->pooling, states, sequences);
    return (Encoded){states, backbone->pooled_layer.outputs ? linear(work, &backbone->pooled_layer, pooled) : pooled};
}

Encoded encode(Work *work, const Backbone *backbone, Rows embedded, Sequences sequences) {
    return encode_further(work, backbone, recur(work, &backbone->layers[0], embedded, sequences), sequences);
}

Encoded encode_projected(Work *work, const Backbone *backbone, const float *const *projected, Sequences sequences) {
    return encode_further(work, backbone, recur_projected(work, &backbone->layers[0], projected, sequences), sequences);
}
