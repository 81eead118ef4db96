//! Registers the dialects' kinds with the API server, which knows nothing of them.

use std::sync::Arc;

use hearth_apiserver::{Column, FieldIssue, Kind, Merging, Verdict};
use hearth_dialects::knative::domain_claim;
use hearth_dialects::merging::{ATOMIC_MAPS, MERGED_LISTS};
use hearth_dialects::{Cluster, Place, fission, knative, kubeless};
use hearth_installation::controller::Admit;
use hearth_installation::{Definition, PrinterColumn};
use hearth_model::{Findings, KindInfo};
use tokio::sync::watch;

/// The server has one credential, which its kubeconfig gives this name.
const USER: &str = "hearth";

type Settings = watch::Receiver<Arc<knative::Settings>>;
type KubelessSettings = watch::Receiver<Arc<kubeless::Settings>>;

pub fn all(settings: &Settings, kubeless_settings: &KubelessSettings) -> Vec<Kind> {
    fission::KINDS
        .iter()
        .map(|it| of_fission(it, settings.borrow().place.clone()))
        .chain(knative::KINDS.iter().map(|it| of_knative(it, settings.clone())))
        .chain([of_domain_claims()])
        .chain(kubeless::KINDS.iter().map(|it| of_kubeless(it, kubeless_settings.clone())))
        .collect()
}

/// The same kinds, for a cluster's CRDs.
pub fn definitions() -> Vec<Definition> {
    const AGE: PrinterColumn =
        PrinterColumn { name: "Age", wide: false, path: ".metadata.creationTimestamp" };
    let printed = |own: Vec<hearth_dialects::Column>| {
        own.into_iter().map(|it| PrinterColumn { name: it.name, wide: it.wide, path: it.path })
    };
    let place = Place::cluster(Cluster::default());
    let settings = watch::channel(Arc::new(knative::Settings::at(&place, []))).1;
    let with_age = |dialect, kind, own| {
        let (wide, narrow): (Vec<_>, Vec<_>) = printed(own).partition(|it| it.wide);
        Definition { dialect, kind, columns: narrow.into_iter().chain([AGE]).chain(wide).collect() }
    };
    let fission = fission::KINDS
        .iter()
        .map(|it| with_age("fission", of_fission(it, place.clone()), fission::views::columns(it)));
    let kubeless_settings = watch::channel(Arc::new(kubeless::Settings::at(&place, None))).1;
    let kubeless = kubeless::KINDS.iter().map(|it| {
        with_age("kubeless", of_kubeless(it, kubeless_settings.clone()), kubeless::views::columns(it))
    });
    let knative = knative::KINDS
        .iter()
        .map(|info| (of_knative(info, settings.clone()), knative::views::columns(info)))
        .chain([(of_domain_claims(), vec![domain_claim::HOLDER])])
        .map(|(kind, own)| Definition { dialect: "knative", kind, columns: printed(own).collect() });
    fission.chain(knative).chain(kubeless).collect()
}

/// The kinds' hooks for a cluster, where each write has a user of its own.
pub fn admit_by_user(settings: Settings) -> Admit {
    Arc::new(move |kind, object, old, user| {
        match knative::KINDS.iter().find(|info| info.group == kind.group && info.plural == kind.plural) {
            Some(info) => verdict(knative::admit(info, object, old, &settings.borrow().clone(), Some(user))),
            None => kind.admit.as_ref().map(|admit| admit(object, old)).unwrap_or_default(),
        }
    })
}

fn of_fission(info: &'static KindInfo, place: Place) -> Kind {
    let languages = hearth_runtimes::languages();
    let schema = fission::views::schema(info, &place);
    Kind {
        merging: Merging { lists: MERGED_LISTS, atomic_maps: ATOMIC_MAPS },
        admit: Some(Arc::new(move |object, old| {
            verdict(hearth_dialects::admit(info, object, old, &languages, &place))
        })),
        // Fission's CLI writes a Package, and then the Function as it read it before that.
        forgives_missed_status: true,
        columns: with_name_and_age(fission::views::columns(info)),
        schema,
        ..named(info)
    }
}

fn of_knative(info: &'static KindInfo, settings: Settings) -> Kind {
    let schema = knative::views::schema(info, &settings.borrow().place);
    Kind {
        admit: Some(Arc::new(move |object, old| {
            let settings = settings.borrow().clone();
            verdict(knative::admit(info, object, old, &settings, Some(USER)))
        })),
        refusal_wording: Some(|errors| knative::refusal(errors.iter().map(|it| (&*it.field, &*it.message)))),
        columns: [Column::NAME].into_iter().chain(columns(knative::views::columns(info))).collect(),
        schema,
        ..named(info)
    }
}

fn of_kubeless(info: &'static KindInfo, settings: KubelessSettings) -> Kind {
    let languages = hearth_runtimes::languages();
    let schema = kubeless::views::schema(info, &settings.borrow().place);
    Kind {
        admit: Some(Arc::new(move |object, _| {
            let settings = settings.borrow().clone();
            verdict(kubeless::admit(info, object, &settings, &languages))
        })),
        // Its clients were written for kinds with no status.
        forgives_missed_status: true,
        columns: with_name_and_age(kubeless::views::columns(info)),
        schema,
        ..named(info)
    }
}

fn of_domain_claims() -> Kind {
    Kind {
        namespaced: false,
        status_subresource: false,
        admit: Some(Arc::new(|object, _| verdict(domain_claim::admit(object)))),
        columns: [Column::NAME].into_iter().chain(columns(vec![domain_claim::HOLDER])).collect(),
        schema: domain_claim::schema(),
        ..named(&domain_claim::KIND)
    }
}

fn named(info: &KindInfo) -> Kind {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    let plain = Kind::custom(info.group, info.version, info.kind, info.plural);
    Kind {
        max_bytes: hearth_dialects::max_bytes(info).unwrap_or(plain.max_bytes),
        short_names: owned(info.short_names),
        categories: owned(info.categories),
        status_on_write: hearth_dialects::status_on_write(info),
        ..plain
    }
}

fn with_name_and_age(own: Vec<hearth_dialects::Column>) -> Vec<Column> {
    let (wide, narrow): (Vec<_>, Vec<_>) = columns(own).partition(|it| it.wide);
    [vec![Column::NAME], narrow, vec![Column::AGE], wide].concat()
}

fn columns(own: Vec<hearth_dialects::Column>) -> impl Iterator<Item = Column> {
    own.into_iter().map(|it| Column { name: it.name, wide: it.wide, cell: it.cell })
}

pub fn verdict(Findings { errors, warnings, unknown_fields }: Findings) -> Verdict {
    let issues = |found: Vec<hearth_model::FieldIssue>| {
        found.into_iter().map(|it| FieldIssue::new(it.field, it.message)).collect()
    };
    Verdict { errors: issues(errors), warnings: issues(warnings), unknown_fields: issues(unknown_fields) }
}
