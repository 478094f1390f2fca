#include "tagger.h"

#include <stdlib.h>
#include <string.h>

// Tag 0 is outside, and label n has these four from 1 + ROLES × n on.
enum { BEGINS, CONTINUES, ENDS, SINGLE, ROLES };
// Enough to fill the products' tiles, and few enough that the states stay in the core's cache.
enum { BATCH_WORDS = 256 };
// So many words are looked up together, and their sentences sorted by length, so that a batch's rows end together.
enum { GROUP_WORDS = 4096 };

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

// A word's input doesn't depend on its context, so it is cached. A frequent word's W x + b is too. That is several
// times as large, and a rare word's would cost more in memory than in arithmetic.
enum { INPUT_CACHE, PROJECTION_CACHE, FREQUENT = 8 };

static Rows embed_words(Work *work, const Tagger *tagger, const Word *words, int count) {
    return embed(work, &tagger->backbone.embedding, look_up(work, &tagger->lexicon, words, count), tagger->spelling);
}

// A row's last place counts the word's uses.
static void fill_inputs(Work *work, const void *tagger, const Word *words, Rows inputs) {
    for (int first = 0; first < inputs.count; first += BATCH_WORDS) {
        Mark start = mark(work->arena);
        int count = at_most(inputs.count - first, BATCH_WORDS);
        copy_rows(some_rows(inputs, first, count), embed_words(work, tagger, words + first, count));
        release(work->arena, start);
    }
    for (int row = 0; row < inputs.count; row++)
        row_at(inputs, row)[inputs.width - 1] = 0;
}

static void fill_projections(Work *work, const void *context, const Word *words, Rows projected) {
    const Tagger *tagger = context;
    project(work, &tagger->backbone.layers[0], embed_words(work, tagger, words, projected.count), projected);
}

// A word that is looked up. Without `projected`, its W x + b is still to be worked out.
typedef struct {
    const float *input, *projected;
    int32_t term;
} Known;

typedef struct {
    Known *words;
    Sequences sequences;
} Batch;

// The sentences from `first` on that have about so many words.
static Batch looked_up(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, int first, int most) {
    int start = sentences.sequences.starts[first];
    Sequences sequences = next_batch(work, sentences.sequences, first, most);
    int count = total_length(sequences);
    const Word *words = sentences.words + start;
    int width = tagger->backbone.embedding.width;
    const float **inputs = cached_rows(work, &caches[INPUT_CACHE], words, count, width + 1, fill_inputs, tagger);

    Known *known = NEW(work->arena, Known, count);
    Word *frequent = NEW(work->arena, Word, count);
    int *places = NEW(work->arena, int, count);
    int frequent_count = 0;
    for (int i = 0; i < count; i++) {
        known[i] = (Known){inputs[i], NULL, sentences.terms ? sentences.terms[start + i] : 0};
        frequent[frequent_count] = words[i];
        places[frequent_count] = i;
        frequent_count += ++((float *)inputs[i])[width] >= FREQUENT;
    }
    const float **projected = cached_rows(work, &caches[PROJECTION_CACHE], frequent, frequent_count,
                                          tagger->backbone.layers[0].projected_width, fill_projections, tagger);
    for (int i = 0; i < frequent_count; i++)
        known[places[i]].projected = projected[i];
    return (Batch){known, sequences};
}

// Each word's W x + b, with what its match in the term list adds.
static const float **projections(Work *work, const Tagger *tagger, Batch batch) {
    const Recurrent *layer = &tagger->backbone.layers[0];
    int count = total_length(batch.sequences);
    const float **inputs = NEW(work->arena, const float *, count);
    int rare = 0;
    for (int i = 0; i < count; i++) {
        inputs[rare] = batch.words[i].input;
        rare += !batch.words[i].projected;
    }
    Rows of_rare = new_rows(work, rare, layer->projected_width);
    project(work, layer, gathered(work, inputs, rare, 0, tagger->backbone.embedding.width), of_rare);

    const float **projected = NEW(work->arena, const float *, count);
    for (int i = 0, next = 0; i < count; i++) {
        projected[i] = batch.words[i].projected ? batch.words[i].projected : row_at(of_rare, next++);
        if (batch.words[i].term) {
            Rows sum = gathered(work, projected + i, 1, 0, layer->projected_width);
            add_to_each(work, sum, row_at(tagger->term_projections, batch.words[i].term));
            projected[i] = sum.data;
        }
    }
    return projected;
}

static Encoded encode_words(Work *work, const Tagger *tagger, Batch batch) {
    Encoded encoded = encode_projected(work, &tagger->backbone, projections(work, tagger, batch), batch.sequences);
    if (tagger->own_layer.directions)
        add_rows(work, encoded.states, recur(work, &tagger->own_layer, encoded.states, batch.sequences), 1);
    return encoded;
}

static Rows emit(Work *work, const Tagger *tagger, int level, Encoded encoded, Batch batch) {
    Rows emissions = linear(work, &tagger->levels[level].from_word, encoded.states);
    Rows shared = linear(work, &tagger->levels[level].from_sentence, encoded.pooled);
    for (int i = 0; i < batch.sequences.count; i++)
        add_to_each(work, sequence_rows(emissions, batch.sequences, i), row_at(shared, i));
    for (int word = 0; tagger->term_emissions.rows && word < emissions.count; word++)
        add_table_row(work, row_at(emissions, word), &tagger->term_emissions, batch.words[word].term, 1);
    return emissions;
}

void score_tags(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Rows emissions) {
    for (int first = 0; first < sentences.sequences.count;) {
        Mark start = mark(work->arena);
        Batch batch = looked_up(work, tagger, caches, sentences, first, BATCH_WORDS);
        Encoded encoded = encode_words(work, tagger, batch);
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

// A sentence's place in its group.
typedef struct {
    int index, length;
} Place;

static int longer_first(const void *a, const void *b) {
    return ((const Place *)b)->length - ((const Place *)a)->length;
}

// The first of these sentences, as many as make a batch.
static Batch batch_of(Work *work, Batch group, const Place *places, int left) {
    int *starts = NEW(work->arena, int, left + 1);
    int count = starts[0] = 0;
    for (; count < left && (!count || starts[count] + places[count].length <= BATCH_WORDS); count++)
        starts[count + 1] = starts[count] + places[count].length;
    Known *words = NEW(work->arena, Known, starts[count]);
    for (int i = 0; i < count; i++)
        memcpy(words + starts[i], group.words + group.sequences.starts[places[i].index],
               (size_t)places[i].length * sizeof(Known));
    return (Batch){words, {starts, count}};
}

static void tag_batch(Work *work, const Tagger *tagger, Batch batch, const Place *places, Tagged *tagged,
                      Arena *results) {
    Encoded encoded = encode_words(work, tagger, batch);
    Rows emissions[MOST_LEVELS];
    for (int level = 0; level < tagger->level_count; level++)
        emissions[level] = emit(work, tagger, level, encoded, batch);
    Span *found = allocate(work->arena, (size_t)encoded.states.count, (size_t)tagger->level_count * sizeof(Span));
    for (int i = 0; i < batch.sequences.count; i++) {
        Tagged own = {.spans = found};
        for (int level = 0; level < tagger->level_count; level++)
            decode(work, &tagger->levels[level].crf, sequence_rows(emissions[level], batch.sequences, i), level, &own);
        own.spans = memcpy(NEW(results, Span, own.count), found, (size_t)own.count * sizeof(Span));
        tagged[places[i].index] = own;
    }
}

static void tag_group(Work *work, const Tagger *tagger, Batch group, Tagged *tagged, Arena *results) {
    int count = group.sequences.count;
    Place *places = NEW(work->arena, Place, count);
    for (int i = 0; i < count; i++)
        places[i] = (Place){i, length_of(group.sequences, i)};
    qsort(places, (size_t)count, sizeof(Place), longer_first);
    for (int first = 0; first < count;) {
        Mark start = mark(work->arena);
        Batch batch = batch_of(work, group, places + first, count - first);
        tag_batch(work, tagger, batch, places + first, tagged, results);
        first += batch.sequences.count;
        release(work->arena, start);
    }
}

Tagged *tag(Work *work, const Tagger *tagger, Cache *caches, Sentences sentences, Arena *results) {
    Tagged *tagged = NEW(results, Tagged, sentences.sequences.count);
    for (int first = 0; first < sentences.sequences.count;) {
        Mark start = mark(work->arena);
        Batch group = looked_up(work, tagger, caches, sentences, first, GROUP_WORDS);
        tag_group(work, tagger, group, tagged + first, results);
        first += group.sequences.count;
        release(work->arena, start);
    }
    return tagged;
}
