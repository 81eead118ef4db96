#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| hearth_model::properties::names::check(text));
