use super::*;
use crate::knative::views::{columns, schema};
use crate::shape::schema::descriptions;

#[test]
fn every_field_is_explained_and_not_in_fissions_terms() {
    let fields = KINDS.iter().flat_map(|kind| descriptions(&schema(kind, &crate::Place::Machine), kind.kind));
    let is_amiss = |text: &str| text.is_empty() || text.contains("Overlays") || text.contains("/userfunc");
    let amiss = Vec::from_iter(fields.filter(|(_, text)| is_amiss(text)));
    assert!(amiss.is_empty(), "add these to the glossary: {amiss:#?}");
}

#[test]
fn a_revisions_row_shows_its_parent_and_its_state() {
    let labels =
        json!({"serving.knative.dev/configuration": "c", "serving.knative.dev/configurationGeneration": "2"});
    let conditions =
        json!([{"type": "Active", "status": "True"}, {"type": "Ready", "status": "False", "reason": "Why"}]);
    let status = json!({"conditions": conditions, "actualReplicas": 0, "desiredReplicas": 1});
    let revision = object("Revision", json!({"metadata": {"labels": labels}, "status": status}));
    let row = Vec::from_iter(columns(kind_of(&revision)).iter().map(|column| (column.cell)(&revision)));
    assert_eq!(row, ["c", "2", "False", "Why", "0", "1"]);
}
