fn main() {
    // The embedding notices a changed file, but not a new one.
    println!("cargo::rerun-if-changed=page");
}
