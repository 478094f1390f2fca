#include "lexicon.h"

#include <string.h>

Lexicon read_lexicon(Arrays *arrays, const Embedding *embedding, Fallback fallback) {
    Lexicon lexicon = {.vector_width = embedding->vector_width, .crc = new_crc(), .fallback = fallback};
    lexicon.knows_tokenizers = has_array(arrays, "lexicon.pieces.scheme");
    if (!lexicon.knows_tokenizers)
        return lexicon;
    lexicon.vocabulary = read_vocabulary(arrays, "lexicon.pieces", embedding->pieces.rows);
    lexicon.source_count = read_number(arrays, "lexicon.source_count", 0, MOST_SOURCES);
    int width = 0;
    for (int i = 0; i < lexicon.source_count; i++) {
        Source *source = &lexicon.sources[i];
        source->table = read_table(arrays, named(arrays, "lexicon.sources.%d.table", i), ANY, ANY);
        source->vocabulary = read_vocabulary(arrays, named(arrays, "lexicon.sources.%d", i), source->table.rows);
        width += source->table.width;
    }
    if (width != lexicon.vector_width)
        fail(arrays->arena, "the tables of vectors are %d wide, not %d", width, lexicon.vector_width);
    return lexicon;
}

static bool is_shouted(Word word) {
    bool has_upper = false;
    for (int i = 0; i < word.length; i++) {
        if (is_lower(word.chars[i]))
            return false;
        has_upper = has_upper || is_upper(word.chars[i]);
    }
    return has_upper && word.length > 1;
}

// A cased model shreds the capitals of a headline, and may know the same word as a name.
static int find_calmed_pieces(const Vocabulary *vocabulary, Word word, int32_t pieces[MOST_PIECES]) {
    int count = find_pieces(vocabulary, word, pieces);
    if (count < 2 || vocabulary->scheme == LOWER_WORD_PIECES || !is_shouted(word))
        return count;
    uint32_t chars[MOST_PLAIN_CHARS];
    Word capitalized = lowered(word, chars);
    chars[0] = word.chars[0];
    int32_t calm[MOST_PIECES];
    int calm_count = find_pieces(vocabulary, capitalized, calm);
    if (calm_count >= count)
        return count;
    memcpy(pieces, calm, (size_t)calm_count * sizeof(int32_t));
    return calm_count;
}

// A word's rows in a table of vectors.
typedef struct {
    const int32_t *pieces;
    int count;
} Spelled;

static Spelled spelled(Work *work, const Source *source, Word word) {
    int32_t pieces[MOST_PIECES];
    int count = find_calmed_pieces(&source->vocabulary, word, pieces);
    for (int i = 0; i < count; i++)
        prefetch_table_row(&source->table, pieces[i]);
    return (Spelled){memcpy(NEW(work->arena, int32_t, count), pieces, (size_t)count * sizeof(int32_t)), count};
}

static void look_up_plain(Work *work, const Lexicon *lexicon, Word word, int32_t ids[SLOTS], float *vector) {
    // The rows of its vectors arrive while the word's own pieces are found.
    Mark start = mark(work->arena);
    Spelled in_sources[MOST_SOURCES];
    for (int i = 0; i < lexicon->source_count; i++)
        in_sources[i] = spelled(work, &lexicon->sources[i], word);
    int32_t pieces[MOST_PIECES];
    int count = find_pieces(&lexicon->vocabulary, word, pieces);
    // A long word is summed up by its first and last pieces.
    int left_out = at_least(count - PIECE_SLOTS, 0);
    for (int slot = 0; slot < at_most(count, PIECE_SLOTS); slot++)
        ids[slot] = pieces[slot < PIECE_SLOTS / 2 ? slot : slot + left_out];

    // How rare a word is shows best in a pretrained tokenizer's count.
    find_features(&lexicon->crc, word, lexicon->source_count ? in_sources[0].count : count, ids + PIECE_SLOTS);

    // A vector is the mean of its pieces'.
    for (int i = 0; i < lexicon->source_count; i++) {
        for (int piece = 0; piece < in_sources[i].count; piece++)
            add_table_row(work, vector, &lexicon->sources[i].table, in_sources[i].pieces[piece],
                          1 / (float)in_sources[i].count);
        vector += lexicon->sources[i].table.width;
    }
    release(work->arena, start);
}

static Positions zero_positions(Work *work, int count, int vector_width) {
    return (Positions){allocate_zeros(work->arena, (size_t)count, SLOTS * sizeof(int32_t)),
                       zero_rows(work, count, vector_width)};
}

Positions look_up(Work *work, const Lexicon *lexicon, const Word *words, int count) {
    Positions positions = zero_positions(work, count, lexicon->vector_width);
    Word *others = NEW(work->arena, Word, count);
    int *places = NEW(work->arena, int, count);
    int other_count = 0;
    for (int i = 0; i < count; i++) {
        if (lexicon->knows_tokenizers && is_plain(words[i])) {
            look_up_plain(work, lexicon, words[i], positions.ids[i], row_at(positions.vectors, i));
        } else {
            others[other_count] = words[i];
            places[other_count++] = i;
        }
    }
    if (!other_count)
        return positions;

    Positions found = zero_positions(work, other_count, lexicon->vector_width);
    if (!lexicon->fallback.look_up(lexicon->fallback.owner, others, found))
        fail(work->arena, "the look-up of new words failed");
    for (int i = 0; i < other_count; i++) {
        memcpy(positions.ids[places[i]], found.ids[i], sizeof found.ids[i]);
        copy_floats(row_at(positions.vectors, places[i]), row_at(found.vectors, i), lexicon->vector_width);
    }
    return positions;
}
