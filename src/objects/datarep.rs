//! The data representations of files.

use std::sync::Arc;

use crate::error::Result;
use crate::handle::TypeHandle;
use crate::io::Direction;
use crate::model::{Basic, Buffer, Datatype};
use crate::os::{Region, Scratch};
use crate::progress::Progress;

/// The functions of a representation that a program has registered. They are called with no lock held.
pub trait Conversions: Send + Sync {
    /// The bytes that `basic` takes in a file.
    fn extent(&self, basic: Basic) -> Result<usize>;

    /// Converts `count` basic elements between the buffer at `address` and `stored`. `None` if there is no such function.
    ///
    /// # Safety
    /// The program has given `address` and `datatype` for at least `count` elements, and `stored` has room for them.
    unsafe fn convert(
        &self,
        direction: Direction,
        address: usize,
        datatype: TypeHandle,
        count: usize,
        stored: Region,
    ) -> Option<Result<()>>;
}

#[derive(Clone)]
pub enum Representation {
    /// `native` or `internal`, by that name.
    Native(&'static str),
    External,
    Registered(Arc<str>, Arc<dyn Conversions>),
}

impl Representation {
    pub fn name(&self) -> &str {
        match self {
            Self::Native(name) => name,
            Self::External => "external32",
            Self::Registered(name, _) => name,
        }
    }

    /// `datatype` with the sizes that its data has in a file.
    pub fn in_file(&self, cx: &mut impl Progress, datatype: &Arc<Datatype>) -> Result<Arc<Datatype>> {
        match self {
            Self::Native(_) => Ok(datatype.clone()),
            Self::External => datatype.with_sizes(&mut |basic| Ok(Datatype::basic(basic).external_size())),
            Self::Registered(_, conversions) => {
                cx.call_out(|| datatype.with_sizes(&mut |basic| conversions.extent(basic)))
            }
        }
    }
}

/// The program's buffer, and how it has described that, which a conversion function is told.
pub struct Data {
    buffer: Buffer<'static>,
    address: usize,
    handle: TypeHandle,
    datatype: Arc<Datatype>,
}

impl Data {
    /// # Safety
    /// `buffer` was made of elements of `datatype` at `address`, and `handle` names that datatype.
    pub unsafe fn new(buffer: Buffer<'static>, address: usize, handle: TypeHandle, datatype: Arc<Datatype>) -> Self {
        Self { buffer, address, handle, datatype }
    }

    /// The program's memory, which it keeps valid until the access ends.
    pub fn buffer(&self) -> &Buffer<'static> {
        &self.buffer
    }

    /// The bytes that it takes in a file.
    pub fn len_in(&self, cx: &mut impl Progress, representation: &Representation) -> Result<usize> {
        let elements = self.buffer.len() / self.datatype.size().max(1);
        Ok(representation.in_file(cx, &self.datatype)?.size().saturating_mul(elements))
    }
}

/// Room for an access's data in a file's representation.
pub struct Converted<'a> {
    data: &'a Data,
    representation: Representation,
    bytes: Scratch,
}

impl<'a> Converted<'a> {
    pub fn new(cx: &mut impl Progress, data: &'a Data, representation: Representation) -> Result<Self> {
        let bytes = Scratch::new(data.len_in(cx, &representation)?)?;
        Ok(Self { data, representation, bytes })
    }

    pub fn bytes(&self) -> Region<'_> {
        self.bytes.region()
    }

    /// The whole elements in the first `len` of [`Self::bytes`]: their bytes in the program's buffer, and here.
    pub fn whole_elements(&self, len: usize) -> (usize, usize) {
        let size = self.data.datatype.size();
        let stored = self.bytes().len() / (self.data.buffer.len() / size.max(1)).max(1);
        let elements = len / stored.max(1);
        (elements * size, elements * stored)
    }

    /// Converts the whole elements in the first `len` of [`Self::bytes`], from the program's buffer or to it.
    pub fn convert(&self, cx: &mut impl Progress, direction: Direction, len: usize) -> Result<()> {
        let Data { buffer, address, handle, datatype } = self.data;
        let (native, stored) = self.whole_elements(len);
        let (buffer, bytes) = (buffer.part(0, native), self.bytes().part(0, stored));
        if let Representation::Registered(_, conversions) = &self.representation {
            let (address, handle, count) = (*address, *handle, datatype.elements_in(native).unwrap_or(0));
            // SAFETY: the maker of `Data` vouched for the buffer, and the room has the sizes that the program has given.
            let call = || unsafe { conversions.convert(direction, address, handle, count, bytes) };
            if let Some(result) = cx.call_out(call) {
                return result;
            }
        }
        let is_external = matches!(self.representation, Representation::External);
        ensure!(
            is_external || stored == native,
            Conversion,
            "the file's sizes are not native, and nothing converts them"
        );
        cx.call_out(move || match direction {
            Direction::Read if is_external => datatype.from_external(bytes, &buffer),
            Direction::Write if is_external => datatype.to_external(&buffer, bytes),
            Direction::Read => buffer.unpack(0, bytes),
            Direction::Write => buffer.pack(0, bytes),
        });
        Ok(())
    }
}
