//! The marks by which a worker says whose output follows. `docs/worker-protocol.md` defines them.

const START: &[u8] = b"\x1fhearth:";
const END: u8 = 0x1e;
/// The gateway accepts no longer id.
const MAX_ID_BYTES: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    /// What follows belongs to this request, or to none.
    Mark(Option<&'a str>),
}

enum Reading<'a> {
    Mark { id: &'a str, length: usize },
    Undecided,
    Text,
}

/// Takes a piece from the front. All that it ever leaves is what may be the start of a mark.
pub fn take_piece<'a>(output: &mut &'a [u8]) -> Option<Piece<'a>> {
    let all = *output;
    let (piece, length) = match read(all) {
        Reading::Mark { id, length } => (Piece::Mark(Some(id).filter(|id| !id.is_empty())), length),
        Reading::Undecided => return None,
        Reading::Text => {
            let ends_text = |at: &usize| all[*at] == START[0] && !matches!(read(&all[*at..]), Reading::Text);
            let length = (1..all.len()).find(ends_text).unwrap_or(all.len());
            (Piece::Text(&all[..length]), length)
        }
    };
    *output = &all[length..];
    Some(piece)
}

pub fn may_have_mark(output: &[u8]) -> bool {
    output.contains(&START[0])
}

fn read(output: &[u8]) -> Reading<'_> {
    let Some(rest) = output.strip_prefix(START) else {
        return if START.starts_with(output) { Reading::Undecided } else { Reading::Text };
    };
    let is_of_id = |byte: &&u8| matches!(byte, b'\t' | b' '..=b'~');
    let (id, after) = rest.split_at(rest.iter().take(MAX_ID_BYTES).take_while(is_of_id).count());
    match (after.first(), str::from_utf8(id)) {
        (Some(&END), Ok(id)) => Reading::Mark { id, length: START.len() + id.len() + 1 },
        (None, _) => Reading::Undecided,
        _ => Reading::Text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(mut output: &[u8]) -> (Vec<Piece<'_>>, &[u8]) {
        (std::iter::from_fn(|| take_piece(&mut output)).collect(), output)
    }

    #[test]
    fn marks_are_told_from_text_and_the_start_of_one_is_left() {
        let (found, left) = pieces(b"a\x1f\x1fhearth:x y\x1eb\x1fhearth:\x1e\x1fhea");
        let wanted = [Piece::Text(b"a\x1f"), Piece::Mark(Some("x y")), Piece::Text(b"b"), Piece::Mark(None)];
        assert_eq!((&found[..], left), (&wanted[..], &b"\x1fhea"[..]));
    }

    #[test]
    fn what_only_resembles_a_mark_is_text() {
        let too_long = format!("\x1fhearth:{}\x1e", "a".repeat(MAX_ID_BYTES + 1));
        for text in ["a\x1fb\x1e", "\x1fhearth:a\n\x1e", "\x1fhearth:é\x1e", &too_long] {
            assert_eq!(pieces(text.as_bytes()), (vec![Piece::Text(text.as_bytes())], &b""[..]));
        }
    }
}
