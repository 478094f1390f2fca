// What a reader takes for one character: the rules GB4 to GB13 of UAX #29.
#include "words.h"

static bool continues_hangul(Text text, int index) {
    if (is(text, index - 1, HANGUL_L))
        return is(text, index, HANGUL_L | HANGUL_V | HANGUL_LV | HANGUL_LVT);
    if (is(text, index - 1, HANGUL_LV | HANGUL_V))
        return is(text, index, HANGUL_V | HANGUL_T);
    return is(text, index - 1, HANGUL_LVT | HANGUL_T) && is(text, index, HANGUL_T);
}

// A consonant that a virama links to the one before.
static bool continues_conjunct(Text text, int index) {
    if (!is(text, index, CONJUNCT_CONSONANT))
        return false;
    bool linked = false;
    for (int before = index - 1;; before--) {
        linked = linked || is(text, before, CONJUNCT_LINKER);
        if (linked && is(text, before, CONJUNCT_START))
            return true;
        if (!is(text, before, CONJUNCT_EXTEND | CONJUNCT_LINKER))
            return false;
    }
}

static bool continues_emoji(Text text, int index) {
    if (!is(text, index, PICTOGRAPH) || !is(text, index - 1, JOINER))
        return false;
    int before = index - 2;
    while (is(text, before, EXTEND))
        before--;
    return is(text, before, PICTOGRAPH);
}

static bool completes_flag(Text text, int start, int index) {
    bool follows_whole_flag = index - 2 >= start && is(text, index - 2, FLAG_HALF);
    return is(text, index, FLAG_HALF) && is(text, index - 1, FLAG_HALF) && !follows_whole_flag;
}

static bool continues_cluster(Text text, int start, int index) {
    if (is(text, index - 1, CONTROL) || is(text, index, CONTROL))
        return false;
    return is(text, index, EXTEND | JOINER | SPACING_MARK) || is(text, index - 1, PREPEND) ||
           continues_hangul(text, index) || continues_conjunct(text, index) || continues_emoji(text, index) ||
           completes_flag(text, start, index);
}

int cluster_end(Text text, int start) {
    int end = start + 1;
    while (end < text.length && continues_cluster(text, start, end))
        end++;
    return end;
}
