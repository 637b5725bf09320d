/* Reads a TraceLogging event from its own metadata, as WPA would. Arrays and structs are refused. */
#include "kernel.h"

enum { IN_TEXT = 2, IN_COUNTED_TEXT = 23, HAS_OUT_TYPE = 0x80 };

typedef struct reader {
    const uint8_t *at, *end;
    int overran;
} reader;

static reader reader_over(const uint8_t *bytes, size_t size) {
    reader in = {NULL, NULL, 0};
    in.at = bytes;
    in.end = bytes + size;
    return in;
}

static uint64_t read_number(reader *in, size_t size) {
    uint64_t value = 0;
    in->overran |= (size_t)(in->end - in->at) < size;
    if (in->overran) return 0;
    memcpy(&value, in->at, size);
    in->at += size;
    return value;
}

/* Reads count bytes, or through a NUL if count is SIZE_MAX. Keeps what fits, and returns the whole length. */
static size_t read_text(reader *in, size_t count, char *out, size_t capacity) {
    size_t length = 0;
    for (; length < count && !in->overran; length++) {
        char c = (char)read_number(in, 1);
        if (!c && count == SIZE_MAX) break;
        if (length + 1 < capacity) out[length] = c;
    }
    return length;
}

static size_t number_size(uint8_t in_type) {
    switch (in_type) {
    case 3:
    case 4: return 1;
    case 5:
    case 6: return 2;
    case 7:
    case 8:
    case 11:
    case 13:
    case 20: return 4;
    case 9:
    case 10:
    case 12:
    case 17:
    case 21: return 8;
    default: return 0;
    }
}

static const char *read_field(reader *metadata, reader *values, model_field *field) {
    read_text(metadata, SIZE_MAX, field->name, sizeof field->name);
    field->in_type = (uint8_t)read_number(metadata, 1);
    if (field->in_type & HAS_OUT_TYPE) field->out_type = (uint8_t)read_number(metadata, 1);
    field->in_type &= HAS_OUT_TYPE - 1;
    if (metadata->overran) return "a field's metadata is cut short";
    if (field->in_type == IN_TEXT || field->in_type == IN_COUNTED_TEXT) {
        size_t count = field->in_type == IN_TEXT ? SIZE_MAX : (size_t)read_number(values, 2);
        field->number = read_text(values, count, field->text, sizeof field->text);
    } else if (number_size(field->in_type)) {
        field->number = read_number(values, number_size(field->in_type));
    } else {
        return "a field has a type that is not modelled";
    }
    return values->overran ? "a field has no value" : NULL;
}

const char *model_decode(const uint8_t *provider, size_t provider_size, const uint8_t *event, size_t event_size,
                         const uint8_t *values, size_t values_size, model_published *out) {
    reader traits = reader_over(provider, provider_size), metadata = reader_over(event, event_size);
    reader data = reader_over(values, values_size);
    memset(out, 0, sizeof *out);
    if (read_number(&traits, 2) != provider_size) return "the provider's blob misstates its size";
    read_text(&traits, SIZE_MAX, out->provider, sizeof out->provider);
    if (read_number(&metadata, 2) != event_size) return "the event's blob misstates its size";
    if (read_number(&metadata, 1) != 0) return "the event has tags";
    read_text(&metadata, SIZE_MAX, out->name, sizeof out->name);
    if (traits.overran || metadata.overran) return "a name has no end";
    while (metadata.at < metadata.end) {
        const char *fault = out->field_count == ARRAYSIZE(out->fields)
                                ? "too many fields"
                                : read_field(&metadata, &data, &out->fields[out->field_count++]);
        if (fault) return fault;
    }
    return data.at == data.end ? NULL : "there are more values than fields";
}
