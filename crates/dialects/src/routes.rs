//! What the routes of functions and of HTTP triggers have in common, and what a trigger's status says.

use hearth_model::{Destination, Methods, PathMatch, PathRewrite, PathTemplate, Route, Visibility};

use crate::access::Standing;
use crate::kubernetes::Metadata;
use crate::status::{Input, READY, Reason, Report, Truth, Verdict};
use crate::verdicts::serving;

const ROUTE_ADMITTED: &str = "RouteAdmitted";

/// The private route by which all that is beneath `prefix` reaches the owner's own target.
pub(crate) fn own_route(owner: &Metadata, prefix: PathTemplate) -> Route {
    Route {
        created: owner.created,
        visibility: Visibility::Private,
        host: None,
        rewrite: if prefix.as_str() == "/" { PathRewrite::Keep } else { PathRewrite::StripMatched },
        path: PathMatch::Prefix(prefix),
        methods: Methods::Any,
        destinations: vec![Destination { target: owner.name.clone(), weight: 1 }],
        cors: None,
        ..Route::new(owner.name.clone())
    }
}

/// `lost` says why the route is not in force. `function` is true if some version of each one serves.
pub fn trigger_report(
    route: &Route,
    lost: Option<Verdict>,
    function: Verdict,
    notes: &[String],
    inputs: Vec<Input>,
) -> Report {
    let matches_nothing = route.methods == Methods::Only(Vec::new());
    let no_methods = || Verdict::new(Reason::InvalidSpec, "spec.methods is empty, so no request matches");
    if let Some(cause) = lost.or_else(|| matches_nothing.then(no_methods)) {
        return unrouted_trigger_report(cause, inputs);
    }
    let ready = if function.status == Truth::True { serving(notes) } else { not_serving(function) };
    let admitted = Verdict::new(Reason::RouteAdmitted, "the route is in force");
    Report { conditions: vec![(READY, ready), (ROUTE_ADMITTED, admitted)], inputs, fields: Vec::new() }
}

/// What a trigger says while its function is not ready.
pub(crate) fn not_serving(function: Verdict) -> Verdict {
    match function.status {
        Truth::False => Verdict::new(Reason::FunctionNotServing, function.message),
        Truth::True | Truth::Unknown => function,
    }
}

pub fn unrouted_trigger_report(cause: Verdict, inputs: Vec<Input>) -> Report {
    Report { conditions: vec![(READY, cause.clone()), (ROUTE_ADMITTED, cause)], inputs, fields: Vec::new() }
}

/// For one that cannot be read. A lost host is named too, since only the status remembers that over a restart.
pub fn shut_trigger_report(cause: Verdict, standing: &Standing) -> Report {
    let admitted = standing.losses.first().map_or(&cause, |loss| &loss.verdict).clone();
    let conditions = vec![(READY, cause), (ROUTE_ADMITTED, admitted)];
    Report { conditions, inputs: Vec::new(), fields: Vec::new() }
}

/// For an HTTPTrigger whose route is served, but not through its Ingress.
pub fn add_ingress_failure(report: &mut Report, cause: &str) {
    let ready = report.conditions.iter_mut().filter(|(kind, it)| *kind == READY && it.status != Truth::False);
    ready.for_each(|(_, verdict)| *verdict = Verdict::new(Reason::IngressFailed, cause));
}
