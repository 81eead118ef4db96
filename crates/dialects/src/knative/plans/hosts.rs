//! The hosts of a Route or a DomainMapping, as routes of the model.

use hearth_model::{
    Destination, HeaderChoice, Methods, PathMatch, PathRewrite, PathTemplate, Route, Visibility,
};
use http::{HeaderName, HeaderValue};

use super::traffic::Entry;
use super::{CORE_SERVICES, Object, Scene, exposure};
use crate::access::Standing;
use crate::conflicts::NEWCOMER;
use crate::knative::names::{CLUSTER_LOCAL, CLUSTER_LOCAL_TAGS, VISIBILITY, items};
use crate::knative::{REVISIONS, Settings};

/// The note that lists the hosts which the object has won.
pub(super) const HELD: &str = "hearth/hosts";

const TAG_HEADER: HeaderName = HeaderName::from_static("knative-serving-tag");
const FALLBACK_HEADER: HeaderName = HeaderName::from_static("knative-serving-default-route");

/// Where a Route's traffic can be reached: all of it, or a tag's.
pub(super) struct Address {
    pub tag: String,
    pub public: Option<String>,
    pub private: [String; 3],
}

impl Address {
    pub fn of(route: &Object, tag: &str, scene: Scene) -> Result<Self, String> {
        let (head, settings) = (route.head(), scene.settings);
        let is_hidden =
            VISIBILITY.iter().any(|key| route.label(key) == CLUSTER_LOCAL) || hides(route, tag, scene);
        let public = if is_hidden { None } else { settings.public_host(&head, tag)? };
        Ok(Self { tag: tag.to_owned(), public, private: settings.private_hosts(&head, tag)? })
    }

    pub fn private_url(&self) -> String {
        format!("http://{}", self.private[0])
    }

    pub fn url(&self, standing: &Standing, settings: &Settings) -> String {
        self.public
            .as_ref()
            .map_or_else(|| self.private_url(), |host| exposure::url(host, standing, settings))
    }
}

/// A tag that has left the spec, but is still in force, stays as hidden as it was.
fn hides(route: &Object, tag: &str, scene: Scene) -> bool {
    let name = scene.settings.tagged_name(route.name(), tag).unwrap_or_default();
    let core_service = scene.objects.get(&route.neighbour(CORE_SERVICES, &name));
    let was_private =
        |it: &Entry| it.tag == tag && it.url.contains(&format!(".{}.svc.", route.metadata.name.namespace));
    items(route.annotation(CLUSTER_LOCAL_TAGS)).any(|it| it == tag)
        || core_service
            .is_some_and(|it| it.is_controlled_by(route) && it.label(VISIBILITY[0]) == CLUSTER_LOCAL)
        || (route.traffic.iter().all(|it| it.tag != tag) && Entry::stored(route).iter().any(was_private))
}

/// The traffic of a Route as it is in force.
pub(super) struct Split<'a> {
    pub route: &'a Object,
    pub entries: &'a [Entry],
    pub scene: Scene<'a>,
}

impl Split<'_> {
    /// Sends all of `host` to the tag's Revisions, or with no tag to them all.
    pub fn serve(&self, owner: &Object, host: &str, visibility: Visibility, tag: &str) -> Route {
        let mut route = Route { destinations: self.destinations(tag), ..reserve(owner, host, visibility) };
        if self.scene.settings.tag_header_based_routing {
            route.request_headers = match tag {
                "" => vec![(FALLBACK_HEADER, HeaderValue::from_static("true"))],
                tag => Vec::from_iter(HeaderValue::from_str(tag).map(|tag| (TAG_HEADER, tag))),
            };
            route.choice = tag.is_empty().then(|| self.choice(visibility));
        }
        route
    }

    fn destinations(&self, tag: &str) -> Vec<Destination> {
        let mut destinations = Vec::<Destination>::new();
        for entry in
            self.entries.iter().filter(|it| if tag.is_empty() { it.percent > 0 } else { it.tag == tag })
        {
            // A tag's host serves even at 0 %.
            let (target, weight) =
                (self.route.neighbour(REVISIONS, &entry.revision_name), entry.percent.max(1));
            match destinations.iter_mut().find(|it| it.target == target) {
                Some(same) => same.weight += weight,
                None => destinations.push(Destination { target, weight }),
            }
        }
        destinations
    }

    /// During a rollout a tag has several entries, of which the last is the newest.
    fn choice(&self, visibility: Visibility) -> HeaderChoice {
        let is_offered = |it: &&Entry| {
            !it.tag.is_empty()
                && (visibility == Visibility::Private || !hides(self.route, &it.tag, self.scene))
        };
        let mut targets = Vec::from_iter(self.entries.iter().rev().filter(is_offered).filter_map(|entry| {
            Some((
                HeaderValue::from_str(&entry.tag).ok()?,
                self.route.neighbour(REVISIONS, &entry.revision_name),
            ))
        }));
        targets.dedup_by(|a, b| a.0 == b.0);
        HeaderChoice { header: TAG_HEADER, targets }
    }
}

/// Holds a host, and answers 404.
pub(super) fn reserve(owner: &Object, host: &str, visibility: Visibility) -> Route {
    // A short private host is won and lost together with the long one that begins with it.
    let is_held = items(owner.note(HELD)).any(|held| match visibility {
        Visibility::Public => held == host,
        Visibility::Private => held.starts_with(host),
    });
    Route {
        created: owner.metadata.created + if is_held { 0 } else { NEWCOMER },
        visibility,
        host: Some(host.to_owned()),
        path: PathMatch::Prefix(PathTemplate::root()),
        methods: Methods::Any,
        rewrite: PathRewrite::Keep,
        destinations: Vec::new(),
        cors: None,
        ..Route::new(owner.metadata.name.clone())
    }
}
