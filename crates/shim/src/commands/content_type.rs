//! A process gives no headers, so its output's type is guessed, as Fission's server does.

pub const EVENT_STREAM: &str = "text/event-stream";
const EXAMINED_BYTES: usize = 512;
const HTML_TAGS: [&str; 17] = [
    "!doctype html",
    "html",
    "head",
    "script",
    "iframe",
    "h1",
    "div",
    "font",
    "table",
    "a",
    "style",
    "title",
    "b",
    "body",
    "br",
    "p",
    "!--",
];
const SIGNATURES: [(&[u8], &str); 8] = [
    (b"%PDF-", "application/pdf"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
    (b"\x89PNG\r\n\x1a\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"\x1f\x8b\x08", "application/x-gzip"),
    (b"PK\x03\x04", "application/zip"),
    (b"\0asm", "application/wasm"),
];

pub fn guess(output: &[u8]) -> Option<&'static str> {
    let start = &output[..output.len().min(EXAMINED_BYTES)];
    let markup = start.trim_ascii_start().strip_prefix(b"<").unwrap_or_default().to_ascii_lowercase();
    let opens = |tag: &&str| matches!(markup.strip_prefix(tag.as_bytes()), Some([b' ' | b'>', ..]));
    let is_binary = |byte: &u8| matches!(byte, 0..=0x08 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f);
    Some(match SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
        _ if start.is_empty() => return None,
        Some((_, kind)) => kind,
        None if HTML_TAGS.iter().any(opens) => "text/html; charset=utf-8",
        None if markup.starts_with(b"?xml") => "text/xml; charset=utf-8",
        None if start.iter().any(is_binary) => "application/octet-stream",
        None => "text/plain; charset=utf-8",
    })
}
