use std::path::PathBuf;

/// What the placeholders in a catalogue entry stand for.
#[derive(Clone)]
pub struct Paths {
    pub toolchain: PathBuf,
    pub worker: PathBuf,
    pub libraries: PathBuf,
    pub shim: PathBuf,
}

impl Paths {
    pub fn expand(&self, text: &str) -> String {
        let places = [
            ("{toolchain}", &self.toolchain),
            ("{worker}", &self.worker),
            ("{libraries}", &self.libraries),
            ("{shim}", &self.shim),
        ];
        places
            .into_iter()
            .fold(text.to_owned(), |text, (name, path)| text.replace(name, &path.to_string_lossy()))
    }

    pub fn expand_all(&self, words: &[&str]) -> Vec<String> {
        words.iter().map(|word| self.expand(word)).collect()
    }
}
