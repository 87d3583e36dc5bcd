! gfortran keeps a type's tables in the object of its module. Programs that were built with Open MPI's modules import those.
! The build gives this one each name that its twin has had.
module NAME
  type, bind(C) :: MPI_Comm; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Datatype; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Errhandler; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_File; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Group; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Info; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Message; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Op; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Request; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Session; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Win; integer(4) :: MPI_VAL; end type
  type, bind(C) :: MPI_Status; integer(4) :: MPI_SOURCE, MPI_TAG, MPI_ERROR, cancelled; integer(8) :: length; end type
end module
