//! Turning the call sites in a rank's text into functions and lines. Only this command has a symbolizer.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use addr2line::Loader;

use crate::failure::{Result, print, warn};

/// The modules that have been read.
#[derive(Default)]
pub struct Symbols(HashMap<String, Option<Loader>>);

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Symbols {
    /// Such as `solve (heat.c:12)`, `solve (heat+0x11a9)` without debug information, or `heat+0x11a9` without symbols.
    fn describe(&mut self, path: &str, offset: u64) -> String {
        let load = || Path::new(path).is_file().then(|| Loader::new(path).ok()).flatten();
        let loader = self.0.entry(path.into()).or_insert_with(load).as_ref();
        let frame = loader.and_then(|loader| loader.find_frames(offset).ok()?.next().ok()?);
        let line = frame.as_ref().and_then(|frame| {
            let location = frame.location.as_ref()?;
            Some(format!("{}:{}", file_name(location.file?), location.line?))
        });
        let function = frame.as_ref().and_then(|frame| Some(frame.function.as_ref()?.demangle().ok()?.into_owned()));
        let symbol = || Some(addr2line::demangle_auto(loader?.find_symbol(offset)?.into(), None).into_owned());
        let place = line.unwrap_or_else(|| format!("{}+{offset:#x}", file_name(path)));
        let Some(function) = function.or_else(symbol) else { return place };
        // A C++ function's parameters would fill the line.
        let name = function.split('(').next().filter(|name| !name.is_empty()).unwrap_or(&function);
        format!("{name} ({place})")
    }

    /// `text`, with each `[PATH+0xOFFSET]` replaced.
    pub fn rewrite(&mut self, text: &str) -> String {
        let mut result = String::new();
        for piece in text.split_inclusive(']') {
            let parse = || {
                let (before, offset) = piece.strip_suffix(']')?.rsplit_once("+0x")?;
                Some((before.rsplit_once('[')?, u64::from_str_radix(offset, 16).ok()?))
            };
            match parse() {
                Some(((before, path), offset)) => result += &format!("{before}{}", self.describe(path, offset)),
                None => result += piece,
            }
        }
        result
    }
}

/// `underway symbolize TEXT ...`
pub fn main(texts: &[OsString]) -> Result<u8> {
    let mut symbols = Symbols::default();
    print(&texts.iter().map(|text| symbols.rewrite(&text.to_string_lossy()) + "\n").collect::<String>())
}

/// What a rank runs to print a report, if its launcher is not ours.
pub fn report(text: &OsString) -> Result<u8> {
    warn(&Symbols::default().rewrite(&text.to_string_lossy()));
    Ok(0)
}

#[test]
fn other_text_stays_as_it_is() {
    let text = "a[3] at [/no/such file+0x1f], [/dev/zero+0x10] and [x+0xg] [";
    assert_eq!(Symbols::default().rewrite(text), "a[3] at such file+0x1f, zero+0x10 and [x+0xg] [");
}
