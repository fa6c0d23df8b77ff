// BERT's WordPiece tokenizer as a custom operator, so that a model can take text.
//
//   WordPiece(string[N] texts) -> (int64[N, length] ids, int64[N, length] mask)
//
// vocabulary  one token per line, as in vocab.txt, with [PAD], [UNK], [CLS] and [SEP] among them
// length      of each row, which is cut or padded to it (default: 128)
// lowercase   whether to lower the text's case (default: 1)
//
// Only ASCII counts as case, space and punctuation. Other letters are looked up as they are.
#include <sard/plugin.h>
#include <stdbool.h>
#include <stdlib.h>

#define LONGEST_WORD 100  // in bytes; a longer one is [UNK]
#define TEXTS_PER_TASK 16

typedef struct Token {
  SardString piece;  // without the "##" of one that continues a word
  bool continues;
  int64_t id;
} Token;

typedef struct Tokenizer {
  char* vocabulary;
  Token* table;  // open addressing; an empty slot has no text
  size_t slots;  // a power of two
  int64_t length, pad, unknown, first, last;
  bool lowercase;
} Tokenizer;

// The token's slot, or the empty one where it would go.
static Token* slot_of(const Tokenizer* tokenizer, const char* text, size_t length, bool continues) {
  uint64_t hash = 0xCBF29CE484222325U + continues;  // FNV-1a
  for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)text[i]) * 0x100000001B3U;
  for (;; hash++) {
    Token* token = &tokenizer->table[hash & (tokenizer->slots - 1)];
    if (!token->piece.text || (token->continues == continues && token->piece.length == length &&
                               memcmp(token->piece.text, text, length) == 0)) {
      return token;
    }
  }
}

static int64_t special_id(SardKernel* k, const Tokenizer* tokenizer, const char* text) {
  const Token* token = slot_of(tokenizer, text, strlen(text), false);
  if (!token->piece.text) sard_fail(k, "the vocabulary has no %s", text);
  return token->id;
}

static void destroy(void* state) {
  Tokenizer* tokenizer = state;
  free(tokenizer->vocabulary);
  free(tokenizer->table);
  free(tokenizer);
}

static SardStatus create(SardKernel* k, void** state) {
  Tokenizer* tokenizer = *state = calloc(1, sizeof(Tokenizer));
  if (!tokenizer) return sard_fail(k, "out of memory");
  tokenizer->lowercase = sard_attribute_int(k, "lowercase", 1) != 0;
  tokenizer->length = sard_attribute_int(k, "length", 128);
  if (tokenizer->length < 2) return sard_fail(k, "length must be at least 2");

  const char* vocabulary = sard_attribute_string(k, "vocabulary", "");
  size_t size = 0, lines = 1;
  for (; vocabulary[size]; size++) lines += vocabulary[size] == '\n';
  tokenizer->slots = 2;
  while (tokenizer->slots < 2 * lines) tokenizer->slots *= 2;
  tokenizer->table = calloc(tokenizer->slots, sizeof(Token));
  tokenizer->vocabulary = malloc(size + 1);
  if (!tokenizer->table || !tokenizer->vocabulary) return sard_fail(k, "out of memory");

  const char* line = memcpy(tokenizer->vocabulary, vocabulary, size + 1);
  for (int64_t id = 0; *line; id++) {
    const size_t length = strcspn(line, "\n");
    const size_t mark = length > 2 && line[0] == '#' && line[1] == '#' ? 2 : 0;
    const Token token = {{line + mark, length - mark}, mark > 0, id};
    *slot_of(tokenizer, token.piece.text, token.piece.length, token.continues) = token;
    line += length + (line[length] == '\n');
  }
  tokenizer->pad = special_id(k, tokenizer, "[PAD]");
  tokenizer->unknown = special_id(k, tokenizer, "[UNK]");
  tokenizer->first = special_id(k, tokenizer, "[CLS]");
  tokenizer->last = special_id(k, tokenizer, "[SEP]");
  return SARD_OK;  // A missing one has recorded its error.
}

static bool is_space(unsigned char c) { return c <= ' '; }
static bool is_upper(unsigned char c) { return c >= 'A' && c <= 'Z'; }

static bool is_in_word(unsigned char c) {
  return c >= 0x80 || is_upper(c) || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

// Takes the longest piece again and again, and returns the number of ids.
static size_t split_word(const Tokenizer* tokenizer, const char* text, size_t length,
                         int64_t* ids) {
  char word[LONGEST_WORD];
  ids[0] = tokenizer->unknown;
  if (length > LONGEST_WORD) return 1;
  for (size_t i = 0; i < length; i++) {
    word[i] = (char)(tokenizer->lowercase && is_upper(text[i]) ? text[i] - 'A' + 'a' : text[i]);
  }
  size_t count = 0;
  for (size_t begin = 0, end = length; begin < length;) {
    const Token* token = slot_of(tokenizer, word + begin, end - begin, begin > 0);
    if (token->piece.text) {
      ids[count++] = token->id;
      begin = end;
      end = length;
    } else if (--end == begin) {
      ids[0] = tokenizer->unknown;
      return 1;
    }
  }
  return count;
}

// Fills a row up to its [SEP], and returns how much of it that is.
static int64_t encode(const Tokenizer* tokenizer, SardString text, int64_t* row) {
  const int64_t room = tokenizer->length - 1;
  int64_t used = 0;
  row[used++] = tokenizer->first;
  for (size_t begin = 0, end = 0; begin < text.length && used < room; begin = end) {
    end = begin + 1;
    if (is_space(text.text[begin])) continue;
    while (end < text.length && is_in_word(text.text[begin]) && is_in_word(text.text[end])) end++;
    int64_t ids[LONGEST_WORD];
    const size_t count = split_word(tokenizer, text.text + begin, end - begin, ids);
    for (size_t i = 0; i < count && used < room; i++) row[used++] = ids[i];
  }
  row[used++] = tokenizer->last;
  return used;
}

typedef struct Rows {
  int64_t *ids, *mask;
} Rows;

static SardStatus encode_texts(SardKernel* k, size_t begin, size_t end, void* argument) {
  const Tokenizer* tokenizer = sard_state(k);
  const SardString* texts = sard_input(k, 0)->data;
  const Rows* rows = argument;
  for (size_t index = begin; index < end; index++) {
    int64_t* ids = rows->ids + index * tokenizer->length;
    int64_t* mask = rows->mask + index * tokenizer->length;
    const int64_t used = encode(tokenizer, texts[index], ids);
    for (int64_t i = used; i < tokenizer->length; i++) ids[i] = tokenizer->pad;
    for (int64_t i = 0; i < tokenizer->length; i++) mask[i] = i < used;
  }
  return SARD_OK;
}

static SardStatus compute(SardKernel* k) {
  const Tokenizer* tokenizer = sard_state(k);
  const size_t count = sard_input(k, 0)->size;
  const int64_t dims[] = {(int64_t)count, tokenizer->length};
  Rows rows = {sard_output(k, 0, dims, 2), sard_output(k, 1, dims, 2)};
  if (!rows.ids || !rows.mask) return SARD_FAILED;
  return sard_parallel_for(k, count, TEXTS_PER_TASK, encode_texts, &rows);
}

static const SardOp ops[] = {
    {.name = "WordPiece",
     .inputs = {.count = 1, .type = SARD_STRING},
     .outputs = {.count = 2, .type = SARD_INT64, .optional = 1},
     .compute = compute,
     .create = create,
     .destroy = destroy,
     .flags = SARD_PURE},
};
SARD_PLUGIN("example.text", ops)
