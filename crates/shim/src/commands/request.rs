//! A request's head, as the variables of its process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::content_type::EVENT_STREAM;

pub struct Request<'a> {
    method: &'a [u8],
    target: &'a [u8],
    /// The values of one name are joined.
    headers: BTreeMap<String, Vec<u8>>,
}

impl<'a> Request<'a> {
    pub fn parse(head: &'a [u8]) -> Self {
        let mut fields = head.split(|byte| *byte == b'\n');
        let (method, target) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
        let mut headers = BTreeMap::<String, Vec<u8>>::new();
        while let Some((name, value)) = fields.next().zip(fields.next()) {
            let separator = if name == b"cookie" { b"; " } else { b", " };
            let entry = headers.entry(String::from_utf8_lossy(name).into_owned());
            entry.and_modify(|all| all.extend(separator)).or_default().extend(value);
        }
        Self { method, target, headers }
    }

    pub fn wants_events(&self) -> bool {
        self.headers.get("accept").is_some_and(|types| types.starts_with(EVENT_STREAM.as_bytes()))
    }

    pub fn id(&self) -> Option<&[u8]> {
        self.headers.get("x-fission-request-id").map(Vec::as_slice)
    }

    /// `body_length` is known if the whole body is here.
    pub fn variables(&self, body_length: Option<usize>) -> BTreeMap<String, OsString> {
        let header = |name: &str| self.headers.get(name).cloned();
        let length = body_length.map(|it| it.to_string().into_bytes()).or_else(|| header("content-length"));
        let query = self.target.splitn(2, |byte| *byte == b'?').nth(1).unwrap_or_default();
        let mut variables = BTreeMap::from([
            ("REQUEST_METHOD".to_owned(), self.method.to_vec()),
            ("REQUEST_URI".to_owned(), self.target.to_vec()),
            ("QUERY_STRING".to_owned(), query.to_vec()),
            ("CONTENT_LENGTH".to_owned(), length.unwrap_or_else(|| b"-1".to_vec())),
            ("CONTENT_TYPE".to_owned(), header("content-type").unwrap_or_default()),
        ]);
        // HTTP_PROXY would let the caller redirect the process's own requests.
        for (name, value) in self.headers.iter().filter(|(name, _)| *name != "proxy") {
            let name = format!("HTTP_{}", name.to_ascii_uppercase());
            // Fission keeps the hyphens, though no shell can name such a variable. A name with hyphens sorts
            // first, so a caller's `x_a` cannot stand in for the gateway's `x-a`.
            for name in [name.replace('-', "_"), name] {
                variables.entry(name).or_insert_with(|| value.clone());
            }
        }
        variables.into_iter().map(|(name, value)| (name, OsString::from_vec(value))).collect()
    }
}
