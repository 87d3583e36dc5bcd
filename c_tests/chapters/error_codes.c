// The classes and texts of predefined errors, and of those that the user adds.
// ranks: 1
// once: it sends nothing
#include "chapter.h"

static const char *text_of(int code) {
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    CHECK_EQ(length, strlen(text));
    return text;
}

static int last_used_code(void) {
    int *code, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &code, &found);
    CHECK(found);
    return *code;
}

static void predefined(void) {
    for (int class = MPI_SUCCESS; class <= MPI_ERR_RMA_FLAVOR; class++) {
        CHECK_EQ(class_of(class), class);
        CHECK(*text_of(class));
    }
    WITH_ERRORS_RETURNED {
        int code = MPI_Send(NULL, 0, MPI_INT, 77, 0, MPI_COMM_WORLD);
        CHECK_EQ(class_of(code), MPI_ERR_RANK);
#ifdef OPEN_MPI // Its programs compare a code with the classes.
        CHECK_EQ(code, MPI_ERR_RANK);
#else
        CHECK(strstr(text_of(code), "MPI_Send") && strstr(text_of(code), "77"));
#endif
        CHECK_ERROR(MPI_Error_class(code, NULL), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Error_string(code, NULL, &code), MPI_ERR_ARG);
    }
}

static void added(void) {
    int class, other_class, code, io_code;
    MPI_Add_error_class(&other_class);
    MPI_Add_error_class(&class);
    CHECK(class > MPI_ERR_LASTCODE && class != other_class);
    CHECK(last_used_code() >= class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_code(MPI_ERR_IO, &io_code);
    CHECK(code != class && code != io_code);
    CHECK_EQ(class_of(class), class);
    CHECK_EQ(class_of(code), class);
    CHECK_EQ(class_of(io_code), MPI_ERR_IO);

    CHECK_TEXT(text_of(code), "");
    MPI_Add_error_string(class, "any encoding: \xe9");
    MPI_Add_error_string(code, "replaced");
    MPI_Add_error_string(code, "the code");
    CHECK_TEXT(text_of(class), "any encoding: \xe9");
    CHECK_TEXT(text_of(code), "the code");
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Add_error_class(NULL), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Add_error_code(class, NULL), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Add_error_string(code, NULL), MPI_ERR_ARG);
    }

#if HAS_MPI_4_1
    // A string goes before its code, and a code before its class.
    WITH_ERRORS_RETURNED {
        CHECK_FAILS(MPI_Remove_error_string(MPI_ERR_IO));
        CHECK_FAILS(MPI_Remove_error_code(MPI_ERR_IO));
        CHECK_FAILS(MPI_Remove_error_class(class));
    }
    MPI_Remove_error_string(code);
    CHECK_TEXT(text_of(code), "");
    MPI_Remove_error_code(code);
    MPI_Remove_error_string(class);
    MPI_Remove_error_class(class);
    WITH_ERRORS_RETURNED CHECK_FAILS(MPI_Remove_error_class(class));
    CHECK_EQ(class_of(io_code), MPI_ERR_IO);
#endif
}

int main(void) {
    start();
    predefined();
    added();
    return finish();
}
