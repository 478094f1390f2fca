#include "tagger.h"

#include <string.h>

// Tag 0 is outside, and label n has these four from 1 + ROLES × n on.
enum { BEGINS, CONTINUES, ENDS, SINGLE, ROLES };

static Level read_level(Arrays *arrays, int level, int tags, int width) {
    const char *prefix = level ? named(arrays, "inner.%d.", level - 1) : "";
    return (Level){
        .from_word = read_linear(arrays, named(arrays, "%sfrom_word", prefix), tags, width),
        .from_sentence = read_linear(arrays, named(arrays, "%sfrom_sentence", prefix), tags, width),
        .crf = read_crf(arrays, named(arrays, "transitions.%d", level), tags),
    };
}

Tagger *read_tagger(Work *work, Arrays *arrays, Fallback fallback) {
    Tagger *tagger = ZEROS(work->arena, Tagger, 1);
    tagger->encoder = read_sentence_encoder(work, arrays, fallback, *read_floats(arrays, "spelling", 1));
    const Backbone *backbone = &tagger->encoder.backbone;
    tagger->tags = 1 + ROLES * read_number(arrays, "label_count", 1, MOST_TAGS / ROLES);
    tagger->level_count = read_number(arrays, "level_count", 1, MOST_LEVELS);
    for (int level = 0; level < tagger->level_count; level++)
        tagger->levels[level] = read_level(arrays, level, tagger->tags, backbone->width);
    int term_tags = tagger->encoder.term_projections.count;
    if (term_tags)
        tagger->term_emissions = read_table(arrays, "term_emissions.weight", term_tags, tagger->tags);
    tagger->own_layer = read_own_layer(arrays, backbone, backbone->width);
    return tagger;
}

// Fills `emissions` with each level's.
static void emit(Work *work, const Tagger *tagger, EncodedBatch batch, Rows emissions[MOST_LEVELS]) {
    Rows states = batch.encoded.states;
    if (tagger->own_layer.directions)
        add_rows(work, states, recur(work, &tagger->own_layer, states, batch.sequences), 1);
    for (int level = 0; level < tagger->level_count; level++) {
        Rows own = emissions[level] = linear(work, &tagger->levels[level].from_word, states);
        Rows shared = linear(work, &tagger->levels[level].from_sentence, batch.encoded.pooled);
        for (int i = 0; i < batch.sequences.count; i++)
            add_to_each(work, sequence_rows(own, batch.sequences, i), row_at(shared, i));
        for (int word = 0; tagger->term_emissions.rows && word < own.count; word++)
            add_table_row(work, row_at(own, word), &tagger->term_emissions, batch.terms[word], 1);
    }
}

typedef struct {
    const Tagger *tagger;
    Sequences sequences;
    Rows emissions;
} Scoring;

static void score_batch(Work *work, const void *context, EncodedBatch batch) {
    const Scoring *scoring = context;
    int tags = scoring->tagger->tags;
    Rows emissions[MOST_LEVELS];
    emit(work, scoring->tagger, batch, emissions);
    for (int i = 0; i < batch.sequences.count; i++) {
        Rows own = sequence_rows(scoring->emissions, scoring->sequences, batch.indices[i]);
        for (int level = 0; level < scoring->tagger->level_count; level++)
            copy_rows(some_columns(own, level * tags, tags), sequence_rows(emissions[level], batch.sequences, i));
    }
}

void score_tags(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Rows emissions) {
    Scoring scoring = {tagger, sentences.sequences, emissions};
    encode_sentences(work, &tagger->encoder, caches, sentences, score_batch, &scoring);
}

// Adds one level's spans to `tagged`.
static void decode(Work *work, const Crf *crf, Rows emissions, int level, Tagged *tagged) {
    Mark start = mark(work->arena);
    const int *path = viterbi(work, crf, emissions);
    Lattice lattice = {0};
    int first = 0;
    for (int word = 0; word < emissions.count; word++) {
        if (!path[word])
            continue;
        int label = (path[word] - 1) / ROLES;
        int role = (path[word] - 1) % ROLES;
        if (role == BEGINS || role == SINGLE)
            first = word;
        if (role == ENDS || role == SINGLE) {
            if (!lattice.forward) // many texts have no span
                lattice = forward_backward(work, crf, emissions);
            double probability = stretch_probability(crf, lattice, path, first, word);
            tagged->spans[tagged->count++] = (Span){first, word, label, level, probability};
        }
    }
    release(work->arena, start);
}

typedef struct {
    const Tagger *tagger;
    Tagged *tagged;
    Arena *results;
} Tagging;

static void tag_batch(Work *work, const void *context, EncodedBatch batch) {
    const Tagging *tagging = context;
    const Tagger *tagger = tagging->tagger;
    Rows emissions[MOST_LEVELS];
    emit(work, tagger, batch, emissions);
    Span *found =
        allocate(work->arena, (size_t)total_length(batch.sequences), (size_t)tagger->level_count * sizeof(Span));
    for (int i = 0; i < batch.sequences.count; i++) {
        Tagged own = {.spans = found};
        for (int level = 0; level < tagger->level_count; level++)
            decode(work, &tagger->levels[level].crf, sequence_rows(emissions[level], batch.sequences, i), level, &own);
        own.spans = memcpy(NEW(tagging->results, Span, own.count), found, (size_t)own.count * sizeof(Span));
        tagging->tagged[batch.indices[i]] = own;
    }
}

Tagged *tag(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Arena *results) {
    Tagging tagging = {tagger, NEW(results, Tagged, sentences.sequences.count), results};
    encode_sentences(work, &tagger->encoder, caches, sentences, tag_batch, &tagging);
    return tagging.tagged;
}
