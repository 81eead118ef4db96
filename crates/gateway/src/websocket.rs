//! As much of WebSocket as the gateway needs: how to close one that it carries.

use hearth_model::Reason;

const CLOSE: u8 = 0x8;
const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;

const GOING_AWAY: u16 = 1001;
const POLICY_VIOLATION: u16 = 1008;
const INTERNAL_ERROR: u16 = 1011;

/// Follows the frames that an instance writes, so that a Close frame can be added between two.
#[derive(Default)]
pub struct Framing {
    /// The part of a frame's header that has passed.
    header: Vec<u8>,
    /// What is still to come of its payload.
    remaining: u64,
    has_closed: bool,
}

impl Framing {
    pub fn follow(&mut self, mut bytes: &[u8]) {
        while let Some((first, rest)) = bytes.split_first() {
            if self.remaining > 0 {
                let skipped = self.remaining.min(bytes.len() as u64);
                self.remaining -= skipped;
                bytes = &bytes[skipped as usize..];
                continue;
            }
            self.header.push(*first);
            bytes = rest;
            if let Some((opcode, length)) = parse_header(&self.header) {
                self.has_closed |= opcode == CLOSE;
                self.remaining = length;
                self.header.clear();
            }
        }
    }

    pub fn is_between_frames(&self) -> bool {
        self.remaining == 0 && self.header.is_empty()
    }

    /// The frame that tells the caller why its socket ends, if one can be sent now.
    pub fn close_frame(&self, reason: Reason) -> Option<Vec<u8>> {
        let code = match reason {
            Reason::InstanceReplaced => GOING_AWAY,
            _ if reason.is_timeout() => POLICY_VIOLATION,
            _ => INTERNAL_ERROR,
        };
        let payload = [&code.to_be_bytes()[..], reason.summary().as_bytes()].concat();
        let can_be_sent = self.is_between_frames() && !self.has_closed;
        can_be_sent.then(|| [&[FINAL | CLOSE, payload.len() as u8][..], &payload].concat())
    }
}

/// The opcode, and how many bytes follow, once the header has told its length.
fn parse_header(header: &[u8]) -> Option<(u8, u64)> {
    let [first, second, extended @ ..] = header else { return None };
    let length = match second & !MASKED {
        126 => u16::from_be_bytes(extended.try_into().ok()?).into(),
        127 => u64::from_be_bytes(extended.try_into().ok()?),
        short => short.into(),
    };
    Some((first & 0xf, length.saturating_add(if second & MASKED == 0 { 0 } else { 4 })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_followed_however_they_are_cut() {
        let frames = [
            vec![0x81, 0],
            [&[0x01, 2][..], &[0x88, 0]].concat(),
            [&[0x80, 126, 1, 0][..], &[0x88; 256]].concat(),
            [&[0x82, 127, 0, 0, 0, 0, 0, 1, 0, 0][..], &[7; 65_536]].concat(),
        ];
        let ends: Vec<_> = (1..=frames.len()).map(|count| frames[..count].concat().len()).collect();
        for size in [1, 2, 3, 266, 100_000] {
            let (mut framing, mut passed) = (Framing::default(), 0);
            for chunk in frames.concat().chunks(size) {
                framing.follow(chunk);
                passed += chunk.len();
                assert_eq!(framing.close_frame(Reason::FunctionError).is_some(), ends.contains(&passed));
            }
        }
    }

    #[test]
    fn a_socket_is_closed_only_once() {
        let mut framing = Framing::default();
        let frame = framing.close_frame(Reason::InstanceReplaced).unwrap();
        assert_eq!(frame[..4], [0x88, frame.len() as u8 - 2, 0x03, 0xe9]);
        framing.follow(&frame);
        assert!(framing.is_between_frames() && framing.close_frame(Reason::FunctionError).is_none());
    }
}
