//! Frames as bytes, from the worker's side.

use std::io::{self, ErrorKind, Read};

const HEADER_LENGTH: usize = 20;
pub const MAX_PAYLOAD: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ready = 1,
    Load,
    Loaded,
    Failed,
    Request,
    Response,
    Data,
    Credit,
    Cancel,
    Skipped,
}

#[derive(Debug)]
pub struct Frame {
    pub kind: Kind,
    pub id: u32,
    pub more: bool,
    pub status: u16,
    pub argument: u32,
    pub elapsed_micros: u32,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn new(kind: Kind, id: u32) -> Self {
        Self { kind, id, more: false, status: 0, argument: 0, elapsed_micros: 0, payload: Vec::new() }
    }

    pub fn failed(id: u32, text: String) -> Self {
        let mut payload = text.into_bytes();
        payload.truncate(MAX_PAYLOAD);
        Self { payload, ..Self::new(Kind::Failed, id) }
    }

    /// Reads nothing beyond the frame, since the socket may pass to another program.
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut header = [0; HEADER_LENGTH];
        from.read_exact(&mut header)?;
        let word = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|offset| header[at + offset]));
        let from_hearth = [Kind::Load, Kind::Request, Kind::Data, Kind::Credit, Kind::Cancel];
        let kind = from_hearth.into_iter().find(|kind| *kind as u8 == header[8]);
        let length = word(0) as usize;
        let kind = kind.filter(|_| length <= MAX_PAYLOAD).ok_or_else(|| violation("an unknown frame"))?;
        let mut payload = vec![0; length];
        from.read_exact(&mut payload)?;
        Ok(Self { more: header[9] != 0, argument: word(12), payload, ..Self::new(kind, word(4)) })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let parts: [&[u8]; _] = [
            &(self.payload.len() as u32).to_le_bytes(),
            &self.id.to_le_bytes(),
            &[self.kind as u8, self.more.into()],
            &self.status.to_le_bytes(),
            &self.argument.to_le_bytes(),
            &self.elapsed_micros.to_le_bytes(),
            &self.payload,
        ];
        parts.concat()
    }
}

pub fn violation(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("hearth broke the protocol: {what}"))
}
