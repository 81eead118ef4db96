//! Reads gzip and zstd. The first bytes decide, since media types and file names are often wrong.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::blob::Blob;

pub const BUFFER_BYTES: usize = 128 << 10;

/// `None` if the blob is not compressed.
pub fn decompress(blob: &Blob) -> Option<Box<dyn Read>> {
    let mut source = BufReader::with_capacity(BUFFER_BYTES, blob.clone());
    match source.fill_buf().ok()? {
        [0x1f, 0x8b, 0x08, ..] => Some(Box::new(MultiGzDecoder::new(source))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Some(Box::new(Zstd { source, decoder: FrameDecoder::new(), is_in_frame: false }))
        }
        _ => None,
    }
}

/// The library's own reader stops after one frame, and a `zstd:chunked` layer has one for each file.
struct Zstd {
    source: BufReader<Blob>,
    decoder: FrameDecoder,
    is_in_frame: bool,
}

impl Zstd {
    fn start_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.source) {
            Ok(()) => self.is_in_frame = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => {
                io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
            }
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.start_frame()?;
            } else if self.decoder.can_collect() > 0 {
                return self.decoder.read(buffer);
            } else if self.decoder.is_finished() {
                self.is_in_frame = false;
            } else {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder.decode_blocks(&mut self.source, one_block).map_err(io::Error::other)?;
            }
        }
    }
}
