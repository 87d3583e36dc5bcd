//! The standard's functions that we lack. They are declared, so that programs which mention them still build.

use super::frame::entry::unsupported;
use super::frame::raw::MPI_Session_errhandler_function;
use super::prelude::*;

pub fn MPI_Open_port(_info: MPI_Info, _port_name: TextOut) -> Result<()> {
    unsupported()
}

pub fn MPI_Close_port(_port_name: Text) -> Result<()> {
    unsupported()
}

pub fn MPI_Comm_accept(
    _port_name: Text,
    _info: MPI_Info,
    _root: Int,
    _comm: MPI_Comm,
    _newcomm: Out<MPI_Comm>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Comm_connect(
    _port_name: Text,
    _info: MPI_Info,
    _root: Int,
    _comm: MPI_Comm,
    _newcomm: Out<MPI_Comm>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Comm_join(_fd: Int, _intercomm: Out<MPI_Comm>) -> Result<()> {
    unsupported()
}

pub fn MPI_Comm_spawn(
    _command: Text,
    _argv: Words,
    _maxprocs: Int,
    _info: MPI_Info,
    _root: Int,
    _comm: MPI_Comm,
    _intercomm: Out<MPI_Comm>,
    _array_of_errcodes: ListOut<Int>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Comm_spawn_multiple(
    _count: Int,
    _array_of_commands: Words,
    _array_of_argv: WordsPointer,
    _array_of_maxprocs: List<Int>,
    _array_of_info: List<MPI_Info>,
    _root: Int,
    _comm: MPI_Comm,
    _intercomm: Out<MPI_Comm>,
    _array_of_errcodes: ListOut<Int>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Publish_name(_service_name: Text, _info: MPI_Info, _port_name: Text) -> Result<()> {
    unsupported()
}

pub fn MPI_Unpublish_name(_service_name: Text, _info: MPI_Info, _port_name: Text) -> Result<()> {
    unsupported()
}

pub fn MPI_Lookup_name(_service_name: Text, _info: MPI_Info, _port_name: TextOut) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_init(_info: MPI_Info, _errhandler: MPI_Errhandler, _session: Out<MPI_Session>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_finalize(_session: InOut<MPI_Session>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_get_info(_session: MPI_Session, _info_used: Out<MPI_Info>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_get_num_psets(_session: MPI_Session, _info: MPI_Info, _npset_names: Out<Int>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_get_nth_pset(
    _session: MPI_Session,
    _info: MPI_Info,
    _n: Int,
    _pset_len: InOut<Int>,
    _pset_name: TextOut,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_get_pset_info(_session: MPI_Session, _pset_name: Text, _info: Out<MPI_Info>) -> Result<()> {
    unsupported()
}

pub fn MPI_Group_from_session_pset(_session: MPI_Session, _pset_name: Text, _newgroup: Out<MPI_Group>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_create_errhandler(
    _session_errhandler_fn: Callback<MPI_Session_errhandler_function>,
    _errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_set_errhandler(_session: MPI_Session, _errhandler: MPI_Errhandler) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_get_errhandler(_session: MPI_Session, _errhandler: Out<MPI_Errhandler>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_call_errhandler(_session: MPI_Session, _errorcode: Int) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_attach_buffer(_session: MPI_Session, _buffer: Sink, _size: Count) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_detach_buffer(_session: MPI_Session, _buffer_addr: PointerOut, _size: Out<Count>) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_flush_buffer(_session: MPI_Session) -> Result<()> {
    unsupported()
}

pub fn MPI_Session_iflush_buffer(_session: MPI_Session, _request: Out<MPI_Request>) -> Result<()> {
    unsupported()
}

pub fn MPI_Psend_init(
    _buf: Source,
    _partitions: Int,
    _count: Large,
    _datatype: MPI_Datatype,
    _dest: Int,
    _tag: Int,
    _comm: MPI_Comm,
    _info: MPI_Info,
    _request: Out<MPI_Request>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Precv_init(
    _buf: Sink,
    _partitions: Int,
    _count: Large,
    _datatype: MPI_Datatype,
    _source: Int,
    _tag: Int,
    _comm: MPI_Comm,
    _info: MPI_Info,
    _request: Out<MPI_Request>,
) -> Result<()> {
    unsupported()
}

pub fn MPI_Pready(_partition: Int, _request: MPI_Request) -> Result<()> {
    unsupported()
}

pub fn MPI_Pready_range(_partition_low: Int, _partition_high: Int, _request: MPI_Request) -> Result<()> {
    unsupported()
}

pub fn MPI_Pready_list(_length: Int, _array_of_partitions: List<Int>, _request: MPI_Request) -> Result<()> {
    unsupported()
}

pub fn MPI_Parrived(_request: MPI_Request, _partition: Int, _flag: Out<Flag>) -> Result<()> {
    unsupported()
}
