//! How YAML from users is read, here and in the client: its bounds, and the words for passing one.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Budget, Error, Options, UserMessageFormatter};

/// Of all that anchors hold. Nested ones multiply it, so it is what ends such a document early.
const ANCHORED_EVENTS: usize = 100_000;

/// `nodes` and `text_bytes` count what an alias stands for each time that it is used.
pub fn options(nodes: usize, documents: usize, text_bytes: usize) -> Options {
    let mut budget = Budget::default();
    budget.enforce_alias_anchor_ratio = false;
    budget.max_recorded_anchor_events = ANCHORED_EVENTS;
    budget.max_total_scalar_bytes = text_bytes;
    (budget.max_documents, budget.max_nodes) = (documents, nodes);
    // A map or a list has two, and so has each document.
    budget.max_events = 2 * (nodes + documents + 1) + budget.max_aliases;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.legacy_octal_numbers = true;
    // Otherwise a few dozen in a row exhaust a budget.
    options.emit_comments = false;
    // A snippet could show a Secret's value.
    options.with_snippet = false;
    options
}

pub fn describe(error: &Error) -> String {
    error.render_with_formatter(&UserMessageFormatter)
}

/// Which bound of `options` was passed and what to do, if that is the error.
pub fn excess(error: &Error, options: &Options) -> Option<String> {
    const LEVELS: &str = "levels of nesting";
    const FLATTEN: &str = "put deep data in a string";
    const SPLIT: &str = "split it up";
    const SPELL_OUT: &str = "write the values out, and split it up";
    let limits = options.budget.as_ref()?;
    let (limit, what, advice) = match error {
        Error::AliasError { error, .. } => return excess(error, options),
        Error::AliasReplayLimitExceeded { max_total_replayed_events, .. } => {
            (*max_total_replayed_events, "values that come from aliases", SPLIT)
        }
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => (limits.max_depth, LEVELS, FLATTEN),
            BudgetBreach::Documents { .. } => (limits.max_documents, "documents", SPLIT),
            BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. } => {
                (limits.max_nodes, "keys and values", SPLIT)
            }
            BudgetBreach::Aliases { .. } => (limits.max_aliases, "aliases", SPLIT),
            BudgetBreach::Anchors { .. } => (limits.max_anchors, "anchors", SPLIT),
            BudgetBreach::MergeKeys { .. } => (limits.max_merge_keys, "merge keys", SPLIT),
            BudgetBreach::RecordedAnchorEvents { .. } => (ANCHORED_EVENTS, "values under anchors", SPELL_OUT),
            BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. } => {
                (limits.max_total_scalar_bytes >> 20, "MiB of text once its aliases are expanded", SPLIT)
            }
            _ => return None,
        },
        // The scanner looks ahead of the budget, and has a bound of its own.
        _ if describe(error).starts_with("recursion limit") => (limits.max_depth, LEVELS, FLATTEN),
        _ => return None,
    };
    Some(format!("has more than {limit} {what}, which is the limit; {advice}"))
}
