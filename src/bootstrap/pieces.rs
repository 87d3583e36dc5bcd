//! Bytes of any length, as values that any launcher stores.

use crate::error::Result;

/// The most characters in one value of the launcher's store. PMI-1's launchers allow 1,024.
const PIECE: usize = 960;
/// The last character of every piece but the final one.
const CONTINUED: char = '+';

pub fn key(key: &str, piece: usize) -> String {
    if piece == 0 { key.into() } else { format!("{key}{piece}") }
}

/// Encodes `bytes` as pieces. A byte that a launcher might take for a separator becomes `%` and two digits.
pub fn split(bytes: &[u8]) -> Vec<String> {
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    for &byte in bytes {
        if piece.len() >= PIECE {
            piece.push(CONTINUED);
            pieces.push(std::mem::take(&mut piece));
        }
        let is_literal = byte.is_ascii_alphanumeric() || b",.:/[]".contains(&byte);
        piece += &if is_literal { char::from(byte).into() } else { format!("%{byte:02x}") };
    }
    pieces.push(piece);
    pieces
}

/// Fetches and decodes the pieces. `None` if they are malformed.
pub fn join(fetch: impl Fn(usize) -> Result<String>) -> Result<Option<Vec<u8>>> {
    let mut text = fetch(0)?;
    for piece in 1.. {
        let Some(head) = text.strip_suffix(CONTINUED) else { break };
        text = head.to_owned() + &fetch(piece)?;
    }
    let mut runs = text.split('%');
    let literal = runs.next().unwrap_or_default().as_bytes().to_vec();
    Ok(runs.try_fold(literal, |mut bytes, run| {
        let (digits, rest) = run.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
        Some(bytes)
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn bytes_of_any_length_survive_the_store(bytes in prop::collection::vec(any::<u8>(), 0..2000)) {
            let pieces = split(&bytes);
            for piece in &pieces {
                prop_assert!(piece.len() < 1000 && piece.bytes().all(|it| it.is_ascii_graphic() && !b"=;".contains(&it)));
            }
            prop_assert_eq!(join(|piece| Ok(pieces[piece].clone())).unwrap(), Some(bytes));
        }
    }

    #[test]
    fn a_broken_escape_is_refused() {
        for text in ["a%", "%4", "%zz", "%\u{e9}1"] {
            assert_eq!(join(|_| Ok(text.into())).unwrap(), None, "{text}");
        }
    }
}
