#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| hearth_dialects::properties::check_quantity(text));
