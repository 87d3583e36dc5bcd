// Messages of mixed sizes from many senders keep each sender's order, through the inbox and the switch to a lane.
// ranks: 3 12
#include "check.h"

enum { EACH = 400 };

static int length(int number) { return number % 97 == 0 ? 20000 : 1 + number % 23; }

int main(void) {
    static int words[20000], next[16];
    start();
    for (int number = 0; number < EACH && rank > 0; number++) {
        words[0] = words[length(number) - 1] = number;
        MPI_Send(words, length(number), MPI_INT, 0, number % 5, MPI_COMM_WORLD);
    }
    for (int left = rank ? 0 : EACH * (size - 1); left > 0; left--) {
        MPI_Status status;
        MPI_Recv(words, LENGTH(words), MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        int number = next[status.MPI_SOURCE]++;
        CHECK(words[0] == number && words[length(number) - 1] == number && status.MPI_TAG == number % 5);
        CHECK_EQ(count_of(&status, MPI_INT), length(number));
    }
    return finish();
}
