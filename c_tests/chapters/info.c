// Info objects, which work before MPI_Init too.
// ranks: 1
// once: it sends nothing
#include "chapter.h"

static int count_keys(MPI_Info info) {
    int count;
    MPI_Info_get_nkeys(info, &count);
    return count;
}

static const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL + 1];
    int found, length = sizeof value;
    MPI_Info_get_string(info, key, &length, value, &found);
    if (found) CHECK_EQ(length, strlen(value) + 1);
    return found ? value : "(absent)";
}

static void keys_and_values(MPI_Info info) {
    char key[MPI_MAX_INFO_KEY + 1];
    MPI_Info copy;
    MPI_Info_set(info, "b", "first");
    MPI_Info_set(info, "B", "other case");
    MPI_Info_set(info, "a", "third");
    MPI_Info_set(info, "b", "replaced");
    CHECK_EQ(count_keys(info), 4);
    CHECK_TEXT(value_of(info, "b"), "replaced");
    CHECK_TEXT(value_of(info, "B"), "other case");

    // A duplicate has the keys in the same order, and a life of its own.
    MPI_Info_dup(info, &copy);
    for (int i = 0; i < 4; i++) {
        char same[sizeof key];
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get_nthkey(copy, i, same);
        CHECK_TEXT(same, key);
    }
    while (count_keys(copy)) {
        MPI_Info_get_nthkey(copy, 0, key);
        CHECK(strcmp(value_of(info, key), "(absent)"));
        MPI_Info_delete(copy, key);
        CHECK_TEXT(value_of(copy, key), "(absent)");
    }
    CHECK_EQ(count_keys(info), 4);
    MPI_Info_free(&copy);
    CHECK_EQ(copy, MPI_INFO_NULL);
}

// The lengths of the old functions leave out the final null, and that of the new one includes it.
static void short_buffers(MPI_Info info) {
    char value[] = "..........";
    int found, length = 0;
    MPI_Info_get_string(info, "early", &length, value, &found);
    CHECK(found && length == 7 && value[0] == '.');
    length = 3;
    MPI_Info_get_string(info, "early", &length, value, &found);
    CHECK_TEXT(value, "be");
    CHECK(length == 7 && value[3] == '.');
    MPI_Info_get_string(info, "missing", &length, value, &found);
    CHECK(!found && length == 7);

    MPI_Info_get_valuelen(info, "early", &length, &found);
    CHECK(found && length == 6);
    MPI_Info_get(info, "early", 6, value, &found);
    CHECK_TEXT(value, "before");
    MPI_Info_get(info, "missing", 6, value, &found);
    CHECK(!found);
    CHECK_TEXT(value, "before");
    MPI_Info_get_valuelen(info, "missing", &length, &found);
    CHECK(!found && length == 6);
}

// Strings are bytes, such as a path in Latin-1.
static void any_encoding(MPI_Info info) {
    MPI_Info_set(info, "\xe4", "caf\xe9");
    MPI_Info_set(info, "\xf6", "other");
    CHECK_TEXT(value_of(info, "\xe4"), "caf\xe9");
    MPI_Info_delete(info, "\xe4");
    MPI_Info_delete(info, "\xf6");
}

static void bad_arguments(MPI_Info info) {
    char text[2 * MPI_MAX_INFO_VAL] = {0};
    MPI_Info null = MPI_INFO_NULL;
    int number = 1;
    memset(text, 'x', sizeof text - 1);
    CHECK_ERROR(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    CHECK_ERROR(MPI_Info_delete(info, "missing"), MPI_ERR_INFO_NOKEY);
    CHECK_ERROR(MPI_Info_get_nthkey(info, 4, text), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Info_get(info, "a", -1, text, &number), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Info_get_valuelen(info, text, &number, &number), MPI_ERR_INFO_KEY);
    CHECK_FAILS(MPI_Info_get_string(null, "a", &number, text, &number));
    CHECK_FAILS(MPI_Info_get_nkeys(null, &number));
    CHECK_FAILS(MPI_Info_dup(null, &info));
    CHECK_FAILS(MPI_Info_free(&null));
}

int main(int argc, char **argv) {
    MPI_Info info, environment;
    MPI_Info_create(&info);
    CHECK_EQ(count_keys(info), 0);
    MPI_Info_set(info, "early", "before");
    start();
    keys_and_values(info);
    short_buffers(info);
    any_encoding(info);
    WITH_ERRORS_RETURNED bad_arguments(info);
    MPI_Info_free(&info);

    // It is the user's own object, unlike MPI_INFO_ENV.
    MPI_Info_create_env(argc, argv, &environment);
    MPI_Info_set(environment, "mine", "yes");
    CHECK_TEXT(value_of(environment, "mine"), "yes");
    CHECK_TEXT(value_of(MPI_INFO_ENV, "mine"), "(absent)");
    MPI_Info_free(&environment);
    return finish();
}
