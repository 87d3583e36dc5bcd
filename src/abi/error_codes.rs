//! Error classes and codes.

use super::frame::codes::{decode, encode, text};
use super::prelude::*;
use underway::objects::{Code, Codes};

fn added(codes: &Codes, code: Int) -> Result<u32> {
    let Ok((Code::Added(number), _)) = decode(codes, code) else {
        return Err(code.invalid(Class::Arg, "a class or code that the program added"));
    };
    Ok(number)
}

fn set_text(mpi: &Mpi, code: Int, text: Vec<u8>) -> Result<()> {
    let codes = &mut mpi.objects().codes;
    added(codes, code).map(|number| codes.set_text(number, text))
}

fn remove(mpi: &Mpi, code: Int, as_class: bool) -> Result<()> {
    let codes = &mut mpi.objects().codes;
    codes.remove(added(codes, code)?, as_class, &format!("{} is {}", code.name, code.value))
}

pub fn MPI_Error_class(mpi: &Anytime, errorcode: Int, errorclass: Out<Int>) -> Result<()> {
    errorclass.give(encode(decode(&mpi.objects().codes, errorcode)?.1))
}

pub unsafe fn MPI_Error_string(mpi: &Anytime, errorcode: Int, string: TextOut, resultlen: Out<Int>) -> Result<()> {
    let found = match text(&mpi.objects().codes, errorcode) {
        Err(_) if DESCRIBES_ANY_ERROR_CODE => b"Invalid error code".into(),
        found => found?,
    };
    // SAFETY: the standard requires room for `MPI_MAX_ERROR_STRING` bytes.
    resultlen.give(unsafe { string.set(found, MPI_MAX_ERROR_STRING as usize) }?)
}

pub fn MPI_Add_error_class(mpi: &Anytime, errorclass: Out<Int>) -> Result<()> {
    underway::os::ensure_memory()?;
    errorclass.give(encode(mpi.objects().codes.add(None)))
}

pub fn MPI_Add_error_code(mpi: &Anytime, errorclass: Int, errorcode: Out<Int>) -> Result<()> {
    let codes = &mut mpi.objects().codes;
    let (code, class) = decode(codes, errorclass)?;
    ensure!(code == class, Arg, "errorclass is {}, which is a code", errorclass.value);
    underway::os::ensure_memory()?;
    errorcode.give(encode(codes.add(Some(class))))
}

pub fn MPI_Add_error_string(mpi: &Anytime, errorcode: Int, string: Text) -> Result<()> {
    set_text(mpi, errorcode, string.0)
}

pub fn MPI_Remove_error_string(mpi: &Anytime, errorcode: Int) -> Result<()> {
    set_text(mpi, errorcode, Vec::new())
}

pub fn MPI_Remove_error_code(mpi: &Anytime, errorcode: Int) -> Result<()> {
    remove(mpi, errorcode, false)
}

pub fn MPI_Remove_error_class(mpi: &Anytime, errorclass: Int) -> Result<()> {
    remove(mpi, errorclass, true)
}
