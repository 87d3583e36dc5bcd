// The C++ classes of Open MPI 4.1.
#include <mpi.h>

static void add(const void *in, void *inout, int len, const MPI::Datatype &type) {
    if (MPI_Datatype(type) == MPI_INT && type.Get_size() == 4 && len == 1) *(int *)inout += *(const int *)in;
}

int main() {
    int one = 1, sum = 0;
    MPI::Init();
    MPI::Comm *volatile unknown = &MPI::COMM_WORLD;
    MPI::Comm &world = *unknown;
    MPI::Op op;
    op.Init(add, true);
    MPI::Datatype integer = MPI::INT, pair = integer.Create_contiguous(2);
    world.Allreduce(&one, &sum, 1, integer, op);
    world.Allreduce(MPI::IN_PLACE, &one, 1, MPI::INT, MPI::SUM);
    pair.Free();
    MPI::File file = MPI::File::Open(MPI::COMM_SELF, "/dev/null", MPI::MODE_RDONLY, MPI::INFO_NULL);
    file.Close();
    MPI_Win made;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &made);
    MPI::Win win(made);
    win.Free();
    bool is_right = sum == world.Get_size() && one == sum && file == MPI::FILE_NULL &&
                    MPI::TWOREAL.Get_size() == 8 && MPI::F_DOUBLE_COMPLEX.Get_size() == 16 && !MPI::ARGV_NULL &&
                    MPI_Datatype(pair) == MPI_DATATYPE_NULL && MPI_Win(win) == MPI_WIN_NULL;
    return MPI_Finalize() || !is_right || MPI_Comm(MPI::Intracomm()) != MPI_COMM_NULL;
}
