//! Registers the dialects' kinds with the API server, which knows nothing of them.

use std::sync::Arc;

use hearth_apiserver::{Column, FieldIssue, Kind, Merging, Verdict};
use hearth_dialects::fission::views;
use hearth_dialects::merging::{ATOMIC_MAPS, MERGED_LISTS};
use hearth_model::{Findings, KindInfo};

pub fn all() -> Vec<Kind> {
    hearth_dialects::kinds().iter().map(kind).collect()
}

fn kind(info: &'static KindInfo) -> Kind {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    let languages = hearth_runtimes::languages();
    Kind {
        short_names: owned(info.short_names),
        categories: owned(info.categories),
        merging: Merging { lists: MERGED_LISTS, atomic_maps: ATOMIC_MAPS },
        admit: Some(Arc::new(move |object, old| {
            verdict(hearth_dialects::admit(info, object, old, &languages))
        })),
        // Fission's CLI writes a Package, and then the Function as it read it before that.
        forgives_missed_status: true,
        columns: columns(info),
        schema: views::schema(info),
        status_on_write: hearth_dialects::status_on_write(info),
        ..Kind::custom(info.group, info.version, info.kind, info.plural)
    }
}

fn columns(info: &KindInfo) -> Vec<Column> {
    let own =
        views::columns(info).into_iter().map(|it| Column { name: it.name, wide: it.wide, cell: it.cell });
    let (wide, narrow): (Vec<_>, Vec<_>) = own.partition(|column| column.wide);
    [vec![Column::NAME], narrow, vec![Column::AGE], wide].concat()
}

fn verdict(Findings { errors, warnings, unknown_fields }: Findings) -> Verdict {
    let issues = |found: Vec<hearth_model::FieldIssue>| {
        found.into_iter().map(|it| FieldIssue::new(it.field, it.message)).collect()
    };
    Verdict { errors: issues(errors), warnings: issues(warnings), unknown_fields: issues(unknown_fields) }
}
