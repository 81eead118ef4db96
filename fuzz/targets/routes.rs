#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let (template, path) = text.split_once(' ').unwrap_or((text, text));
    hearth_model::properties::routes::check(template, path);
});
