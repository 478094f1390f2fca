#include "tagger.h"

#include <string.h>

// Tag 0 is outside, and label n has these four from 1 + ROLES × n on.
enum { BEGINS, CONTINUES, ENDS, SINGLE, ROLES };
// Enough to fill the products' tiles, and few enough that the states stay in the core's cache.
enum { BATCH_WORDS = 256 };

static Level read_level(Arrays *arrays, int level, int tags, int width) {
    const char *prefix = level ? named(arrays, "inner.%d.", level - 1) : "";
    return (Level){
        .from_word = read_linear(arrays, named(arrays, "%sfrom_word", prefix), tags, width),
        .from_sentence = read_linear(arrays, named(arrays, "%sfrom_sentence", prefix), tags, width),
        .crf = read_crf(arrays, named(arrays, "transitions.%d", level), tags),
    };
}

// The first layer's projection is linear, so a term's embedding can be projected apart from its word's.
static void read_terms(Work *work, Arrays *arrays, Tagger *tagger) {
    const Recurrent *layer = &tagger->backbone.layers[0];
    Table table = read_table(arrays, "term_embedding.weight", ANY, tagger->backbone.embedding.width);
    tagger->term_emissions = read_table(arrays, "term_emissions.weight", table.rows, tagger->tags);
    Rows embedded = zero_rows(work, table.rows + 1, table.width); // the last row stays empty, and gives the bias
    for (int row = 0; row < table.rows; row++)
        add_table_row(work, row_at(embedded, row), &table, row, 1);
    Rows projected = zero_rows(work, embedded.count, layer->projected_width);
    project(work, layer, embedded, projected);
    tagger->term_projections = some_rows(projected, 0, table.rows);
    for (int row = 0; row < table.rows; row++)
        work->kernels->add_scaled(row_at(projected, row), row_at(projected, table.rows), -1, projected.width);
}

Tagger *read_tagger(Work *work, Arrays *arrays, Fallback fallback) {
    Tagger *tagger = ZEROS(work->arena, Tagger, 1);
    tagger->backbone = read_backbone(arrays);
    tagger->lexicon = read_lexicon(arrays, &tagger->backbone.embedding, fallback);
    tagger->spelling = *read_floats(arrays, "spelling", 1);
    tagger->tags = 1 + ROLES * read_number(arrays, "label_count", 1, MOST_TAGS / ROLES);
    tagger->level_count = read_number(arrays, "level_count", 1, MOST_LEVELS);
    for (int level = 0; level < tagger->level_count; level++)
        tagger->levels[level] = read_level(arrays, level, tagger->tags, tagger->backbone.width);
    if (has_array(arrays, "term_embedding.weight"))
        read_terms(work, arrays, tagger);
    tagger->own_layer = read_own_layer(arrays, &tagger->backbone, tagger->backbone.width);
    return tagger;
}

// A word's input doesn't depend on its context, so the cache holds all up to the first layer's projection.
static void project_words(Work *work, const void *context, const Word *words, Rows projected) {
    const Tagger *tagger = context;
    Positions positions = look_up(work, &tagger->lexicon, words, projected.count);
    Rows embedded = embed(work, &tagger->backbone.embedding, positions, tagger->spelling);
    project(work, &tagger->backbone.layers[0], embedded, projected);
}

static Encoded encode_words(Work *work, const Tagger *tagger, Cache *cache, Sentences batch) {
    int count = total_length(batch.sequences);
    int width = tagger->backbone.layers[0].projected_width;
    const float **projected = cached_rows(work, cache, batch.words, count, width, project_words, tagger);
    for (int word = 0; batch.terms && word < count; word++) {
        if (!batch.terms[word])
            continue;
        Rows sum = gathered(work, projected + word, 1, 0, width);
        add_to_each(work, sum, row_at(tagger->term_projections, batch.terms[word]));
        projected[word] = sum.data;
    }
    Encoded encoded = encode_projected(work, &tagger->backbone, projected, batch.sequences);
    if (tagger->own_layer.directions)
        add_rows(work, encoded.states, recur(work, &tagger->own_layer, encoded.states, batch.sequences), 1);
    return encoded;
}

static Rows emit(Work *work, const Tagger *tagger, int level, Encoded encoded, Sentences batch) {
    Rows emissions = linear(work, &tagger->levels[level].from_word, encoded.states);
    Rows shared = linear(work, &tagger->levels[level].from_sentence, encoded.pooled);
    for (int i = 0; i < batch.sequences.count; i++)
        add_to_each(work, sequence_rows(emissions, batch.sequences, i), row_at(shared, i));
    for (int word = 0; batch.terms && word < emissions.count; word++)
        add_table_row(work, row_at(emissions, word), &tagger->term_emissions, batch.terms[word], 1);
    return emissions;
}

static Sentences next_sentences(Work *work, Sentences sentences, int first) {
    int start = sentences.sequences.starts[first];
    return (Sentences){
        .words = sentences.words + start,
        .terms = sentences.terms ? sentences.terms + start : NULL,
        .sequences = next_batch(work, sentences.sequences, first, BATCH_WORDS),
    };
}

void score_tags(Work *work, const Tagger *tagger, Cache *cache, Sentences sentences, Rows emissions) {
    for (int first = 0; first < sentences.sequences.count;) {
        Mark start = mark(work->arena);
        Sentences batch = next_sentences(work, sentences, first);
        Encoded encoded = encode_words(work, tagger, cache, batch);
        Rows own = some_rows(emissions, sentences.sequences.starts[first], encoded.states.count);
        for (int level = 0; level < tagger->level_count; level++)
            copy_rows(some_columns(own, level * tagger->tags, tagger->tags), emit(work, tagger, level, encoded, batch));
        first += batch.sequences.count;
        release(work->arena, start);
    }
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

static void tag_batch(Work *work, const Tagger *tagger, Cache *cache, Sentences batch, Tagged *tagged, Arena *results) {
    Encoded encoded = encode_words(work, tagger, cache, batch);
    Rows emissions[MOST_LEVELS];
    for (int level = 0; level < tagger->level_count; level++)
        emissions[level] = emit(work, tagger, level, encoded, batch);
    Span *found = allocate(work->arena, (size_t)encoded.states.count, (size_t)tagger->level_count * sizeof(Span));
    for (int i = 0; i < batch.sequences.count; i++) {
        tagged[i] = (Tagged){.spans = found};
        for (int level = 0; level < tagger->level_count; level++)
            decode(work, &tagger->levels[level].crf, sequence_rows(emissions[level], batch.sequences, i), level,
                   &tagged[i]);
        tagged[i].spans = memcpy(NEW(results, Span, tagged[i].count), found, (size_t)tagged[i].count * sizeof(Span));
    }
}

Tagged *tag(Work *work, const Tagger *tagger, Cache *cache, Sentences sentences, Arena *results) {
    Tagged *tagged = NEW(results, Tagged, sentences.sequences.count);
    for (int first = 0; first < sentences.sequences.count;) {
        Mark start = mark(work->arena);
        Sentences batch = next_sentences(work, sentences, first);
        tag_batch(work, tagger, cache, batch, tagged + first, results);
        first += batch.sequences.count;
        release(work->arena, start);
    }
    return tagged;
}
