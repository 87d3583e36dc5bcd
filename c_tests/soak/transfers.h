// The steps of a random program that move data. Each checks every byte.
#ifndef TRANSFERS_H
#define TRANSFERS_H

#include "actor.h"

static void messages(struct actor *it) {
    struct { char *memory; int bytes, gaps, seed; } own[2 * MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    int count = 0;
    for (int left = 1 + draw(it, MESSAGES); left > 0; left--) {
        int ends[] = {draw(it, it->size), draw(it, it->size)}, bytes = length(it, ROOM), tag = draw(it, 2), kind = draw(it, 16);
        int seed = draw(it, 1000);
        for (int side = 0; side < 2; side++) {
            if (ends[side] != it->rank) continue;
            int gaps = (kind >> side & 5) == 5;
            char *memory = allocate(bytes + bytes / 7);
            MPI_Datatype type = layout(bytes, gaps);
            for (int at = 0; at < bytes && !side; at++) memory[at + gaps * (at / 7)] = pattern(at, seed);
            if (side) MPI_Irecv(memory, 1, type, ends[0], tag, it->comm, requests + count);
            else (kind % 5 ? MPI_Isend : MPI_Issend)(memory, 1, type, ends[1], tag, it->comm, requests + count);
            MPI_Type_free(&type);
            own[count].memory = memory, own[count].bytes = bytes, own[count].gaps = gaps, own[count++].seed = seed;
        }
        dawdle(it);
    }
    for (int testing = draw(it, 2), done = 0; testing && !done;) MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    while (count-- > 0) {
        for (int at = 0; at < own[count].bytes; at++) own[count].memory[at] = own[count].memory[at + own[count].gaps * (at / 7)];
        CHECK_FILLED(own[count].memory, own[count].bytes, own[count].seed);
        free(own[count].memory);
    }
}

static void collective(struct actor *it) {
    int kind = draw(it, 3), root = draw(it, it->size), each = length(it, ROOM / it->size), seed = draw(it, 1000);
    int *out = (int *)it->out, *in = (int *)it->in, count = each / sizeof(int);
    MPI_Request request;
    for (int to = 0; to < it->size; to++) fill(it->out + to * each, each, seed + it->rank * it->size + to);
    for (int at = 0; at < count && kind == 2; at++) out[at] = at + it->rank;
    if (kind == 0) MPI_Ibcast(it->out, each, MPI_BYTE, root, it->comm, &request);
    if (kind == 1) MPI_Ialltoall(it->out, each, MPI_BYTE, it->in, each, MPI_BYTE, it->comm, &request);
    if (kind == 2) MPI_Iallreduce(out, in, count, MPI_INT, MPI_SUM, it->comm, &request);
    dawdle(it);
    if (draw(it, 2)) MPI_Barrier(it->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (kind == 0) CHECK_FILLED(it->out, each, seed + root * it->size);
    for (int from = 0; from < it->size && kind == 1; from++) CHECK_FILLED(it->in + from * each, each, seed + from * it->size + it->rank);
    for (int at = 0; at < count && kind == 2; at++) CHECK_EQ(in[at], at * it->size + it->size * (it->size - 1) / 2);
}

// A window is a counter, and then a slot for each origin.
static void one_sided(struct actor *it) {
    int target = (it->rank + draw(it, it->size)) % it->size, hub = draw(it, it->size), bytes = length(it, SLOT), seed = draw(it, 1000) + it->rank;
    long one = 1, old, sum;
    MPI_Aint slot = sizeof(long) + (MPI_Aint)it->rank * SLOT;
    dawdle(it);
    MPI_Win_lock(draw(it, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, it->win);
    MPI_Put(fill(it->out, bytes, seed), bytes, MPI_BYTE, target, slot, bytes, MPI_BYTE, it->win);
    MPI_Win_flush(target, it->win);
    MPI_Get(it->in, bytes, MPI_BYTE, target, slot, bytes, MPI_BYTE, it->win);
    MPI_Win_unlock(target, it->win);
    CHECK_FILLED(it->in, bytes, seed);
    MPI_Win_lock_all(0, it->win);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, hub, 0, MPI_SUM, it->win);
    MPI_Win_unlock_all(it->win);
    old %= it->size;
    MPI_Allreduce(&old, &sum, 1, MPI_LONG, MPI_SUM, it->comm);
    CHECK_EQ(sum, it->size * (it->size - 1) / 2);
}

// Each rank sends round a ring through a buffer: its communicator's, or the one that all threads share.
static void buffered(struct actor *it) {
    int shift = draw(it, it->size), count = 1 + draw(it, MESSAGES), bytes = length(it, ROOM / MESSAGES), seed = draw(it, 1000);
    int to = (it->rank + shift) % it->size, from = (it->rank + it->size - shift) % it->size;
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    int room = count * (bytes + MPI_BSEND_OVERHEAD);
    char *own = draw(it, 2) ? allocate(room) : NULL;
    if (own) MPI_Comm_attach_buffer(it->comm, own, room);
#endif
    for (int at = 0; at < count; at++) {
        MPI_Request request = MPI_REQUEST_NULL;
        fill(it->out, bytes, seed + it->rank + at);
        if (draw(it, 2)) MPI_Bsend(it->out, bytes, MPI_BYTE, to, 2, it->comm);
        else MPI_Ibsend(it->out, bytes, MPI_BYTE, to, 2, it->comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    memset(it->out, 0, bytes);
    dawdle(it);
    for (int at = 0; at < count; at++) {
        MPI_Recv(it->in, bytes, MPI_BYTE, from, 2, it->comm, MPI_STATUS_IGNORE);
        CHECK_FILLED(it->in, bytes, seed + from + at);
    }
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    if (own) MPI_Comm_detach_buffer(it->comm, &own, &room), free(memset(own, 0, room));
    else MPI_Buffer_flush();
#else
    MPI_Barrier(it->comm);
#endif
}

#if MPI_VERSION >= 4
// A few rounds round a ring. The two ends cut the bytes differently, and partitions become ready out of order.
static void partitions(struct actor *it) {
    int shift = draw(it, it->size), sent = 1 + draw(it, 16), received = 1 + draw(it, 16), unit = length(it, ROOM / 256);
    int to = (it->rank + shift) % it->size, from = (it->rank + it->size - shift) % it->size, bytes = sent * received * unit;
    char *expected = allocate(bytes);
    MPI_Request pair[2];
    MPI_Psend_init(it->out, sent, received * unit, MPI_BYTE, to, 3, it->comm, MPI_INFO_NULL, pair);
    dawdle(it);
    MPI_Precv_init(it->in, received, sent * unit, MPI_BYTE, from, 3, it->comm, MPI_INFO_NULL, pair + 1);
    for (int rounds = 1 + draw(it, 3); rounds > 0; rounds--) {
        int seed = draw(it, 1000), first = draw(it, sent), watched = draw(it, received), at = watched * sent * unit;
        fill(it->out, bytes, seed + it->rank), fill(expected, bytes, seed + from);
        MPI_Startall(2, pair);
        for (int part = sent - 1; part > first; part--) MPI_Pready(part, pair[0]);
        dawdle(it);
        MPI_Pready_range(0, first, pair[0]);
        for (int has_arrived = 0; !has_arrived;) MPI_Parrived(pair[1], watched, &has_arrived);
        CHECK(!memcmp(it->in + at, expected + at, sent * unit));
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        CHECK_FILLED(it->in, bytes, seed + from);
    }
    MPI_Request_free(pair), MPI_Request_free(pair + 1);
    free(expected);
}
#endif

static void publish(struct actor *it, MPI_File file) {
    MPI_File_sync(file), MPI_Barrier(it->comm), MPI_File_sync(file);
}

// The ranks' pieces interleave. Each rank reads back those of another.
static void file_views(struct actor *it, MPI_File file) {
    int piece = 1 + length(it, 5000), bytes = length(it, ROOM / 8), seed = draw(it, 1000), form = draw(it, 4);
    int other = (it->rank + draw(it, it->size)) % it->size;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype block, tile;
    MPI_Status status;
    MPI_Type_contiguous(piece, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, (MPI_Aint)piece * it->size, &tile), MPI_Type_commit(&tile);
    MPI_File_set_view(file, (MPI_Offset)piece * it->rank, MPI_BYTE, tile, draw(it, 4) ? "native" : "external32", MPI_INFO_NULL);
    fill(it->out, bytes, seed + it->rank);
    if (form == 0) MPI_File_write(file, it->out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (form == 1) MPI_File_write_all(file, it->out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (form == 2) MPI_File_iwrite(file, it->out, bytes, MPI_BYTE, &request);
    if (form == 3) MPI_File_write_at_all_begin(file, 0, it->out, bytes, MPI_BYTE);
    dawdle(it);
    if (form == 3) MPI_File_write_at_all_end(file, it->out, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    publish(it, file);
    MPI_File_set_view(file, (MPI_Offset)piece * other, MPI_BYTE, tile, "native", MPI_INFO_NULL);
    if (draw(it, 2)) MPI_File_read_all(file, it->in, bytes, MPI_BYTE, &status);
    else MPI_File_iread_at(file, 0, it->in, bytes, MPI_BYTE, &request), MPI_Wait(&request, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), bytes);
    CHECK_FILLED(it->in, bytes, seed + other);
    MPI_Type_free(&block), MPI_Type_free(&tile);
}

// One rank's record comes first, though it may be written last. Then come all ranks' in order.
static void file_pointer(struct actor *it, MPI_File file) {
    int bytes = length(it, ROOM / 2 / (it->size + 1)), seed = draw(it, 1000), first = draw(it, it->size);
    char *early = fill(it->out + bytes, bytes, seed);
    MPI_Request request = MPI_REQUEST_NULL;
    fill(it->out, bytes, seed + 1 + it->rank);
    if (it->rank == first) MPI_File_iwrite_shared(file, early, bytes, MPI_BYTE, &request);
    MPI_Barrier(it->comm);
    MPI_File_write_ordered_begin(file, it->out, bytes, MPI_BYTE);
    dawdle(it);
    MPI_File_write_ordered_end(file, it->out, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    publish(it, file);
    MPI_File_read_at(file, 0, it->in, (it->size + 1) * bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    for (int at = 0; at <= it->size; at++) CHECK_FILLED(it->in + at * bytes, bytes, seed + at);
}

static void files(struct actor *it) {
    int owner = getpid(), mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    char name[64];
    MPI_File file;
    MPI_Bcast(&owner, 1, MPI_INT, 0, it->comm);
    snprintf(name, sizeof name, "%ssoak.%d.%d", draw(it, 4) ? "" : "nfs:", owner, it->thread);
    MPI_File_open(it->comm, name, mode, MPI_INFO_NULL, &file);
    MPI_File_set_atomicity(file, draw(it, 4) == 0);
    (draw(it, 2) ? file_views : file_pointer)(it, file);
    MPI_File_close(&file);
}

#endif
