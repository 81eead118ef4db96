/// Where a command says what it is doing. None of it is the command's result.
pub trait Progress: Sync {
    /// What is under way, until the next step.
    fn step(&self, text: &str);
    /// Something that has happened.
    fn note(&self, text: &str);
    fn warn(&self, text: &str);
}
