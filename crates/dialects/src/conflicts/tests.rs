use hearth_model::{PathTemplate, Visibility};

use super::*;

/// `namespace/name created methods [host]path`, with `*` at the end of a prefix.
fn route(text: &str) -> Route {
    let [owner, created, methods, url] = text.split(' ').collect::<Vec<_>>()[..] else { panic!("{text}") };
    let (namespace, name) = owner.split_once('/').unwrap();
    let (host, path) = url.split_at(url.find('/').unwrap());
    Route {
        created: created.parse().unwrap(),
        host: (!host.is_empty()).then(|| host.to_owned()),
        path: match path.strip_suffix('*') {
            Some(prefix) => PathMatch::Prefix(PathTemplate::parse(prefix).unwrap()),
            None => PathMatch::Exact(PathTemplate::parse(path).unwrap()),
        },
        methods: match methods {
            "any" => Methods::Any,
            _ => Methods::Only(methods.split(',').map(|method| method.parse().unwrap()).collect()),
        },
        ..Route::new(ObjectRef::new("triggers", namespace, name))
    }
}

fn claims<'a>(routes: impl IntoIterator<Item = &'a Route>) -> Claims {
    let mut claims = Claims::default();
    routes.into_iter().for_each(|route| _ = claims.set(&route.owner, Some(route.clone())));
    claims
}

fn losses(claims: &Claims) -> Vec<String> {
    let of = |loser| claims.losses(loser).map(move |loss| format!("{loser} to {}", loss.winner));
    let losses = claims.routes.keys().flat_map(of);
    Vec::from_iter(losses.collect::<BTreeSet<_>>())
}

#[test]
fn the_outcome_is_the_same_in_whichever_order_routes_arrive() {
    let cases: &[(&[&str], &[&str])] = &[
        (&["a/new 2 GET /x", "b/old 1 GET,POST /x"], &["a/new to b/old"]),
        (&["b/a 1 GET /x", "a/z 1 any /x"], &["b/a to a/z"]),
        (&["a/one 1 GET /{id}", "a/two 2 GET /{name}"], &["a/two to a/one"]),
        (&["a/one 1 GET /{id}", "a/two 2 GET /{id:[0-9]+}"], &[]),
        (&["a/one 1 GET /x", "a/two 2 POST /x", "a/three 3 GET /x*", "a/four 4 GET h/x"], &[]),
        (&["a/one 1 GET /x", "a/two 2 GET,PUT /x", "a/three 3 PUT /x"], &["a/two to a/one"]),
        (
            &["a/one 1 GET h/x", "b/two 2 GET h/y", "a/three 3 GET h/y", "b/four 4 GET g/y"],
            &["b/two to a/one"],
        ),
        (
            &["a/path 1 GET h/x", "a/all 2 any h/*", "a/late 3 any h/*"],
            &["a/late to a/all", "a/path to a/all"],
        ),
        (&["a/path 1 GET h/x", "b/all 2 any h/*"], &["b/all to a/path"]),
    ];
    for (texts, expected) in cases {
        let routes: Vec<_> = texts.iter().map(|text| route(text)).collect();
        assert_eq!(losses(&claims(&routes)), *expected, "{texts:?}");
        assert_eq!(losses(&claims(routes.iter().rev())), *expected, "{texts:?} reversed");
    }
}

#[test]
fn a_loser_takes_over_before_the_winner_is_withdrawn() {
    let routes = ["a/old 1 GET /x", "b/new 2 GET /x", "c/other 3 GET /y"].map(route);
    let mut claims = claims(&routes);
    assert!(
        claims
            .losses(&routes[1].owner)
            .next()
            .unwrap()
            .verdict
            .message
            .starts_with("a/old already serves /x")
    );
    assert_eq!(claims.set(&routes[0].owner, Some(routes[0].clone())), []);
    assert_eq!(claims.set(&routes[0].owner, None), [routes[1].owner.clone(), routes[0].owner.clone()]);
    assert_eq!(Vec::from_iter(claims.in_force(&routes[1].owner)), [&routes[1]]);
}

#[test]
fn an_owner_keeps_the_hosts_that_it_does_not_lose_and_no_public_claim_takes_a_private_one() {
    let mut claims = claims(&[route("a/old 1 GET h/x")]);
    let public = route("b/new 2 any h/*");
    let routes =
        [public.clone(), Route { visibility: Visibility::Private, ..public }, route("b/new 2 any g/*")];
    claims.set(&routes[0].owner, routes.clone());
    assert!(claims.in_force(&routes[0].owner).eq(&routes[1..]));
}

#[test]
fn any_sequence_of_changes_ends_where_a_fresh_start_would() {
    let mut seed = 1_u64;
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % count
    };
    let mut live = Claims::default();
    for _ in 0..2000 {
        let number = pick(9);
        let (namespace, methods) = (["a", "b", "c"][number % 3], ["GET", "PUT", "GET,PUT", "any"][pick(4)]);
        let url = ["/x", "h/x", "h/y", "g/x", "h/*"][pick(5)];
        let route = route(&format!("{namespace}/r{number} {} {methods} {url}", number / 2));
        let before = live.routes.clone();
        let changed = live.set(&route.owner.clone(), (pick(3) > 0).then_some(route));
        assert_eq!(live.routes, claims(live.routes.values().flatten().map(|(route, _)| route)).routes);
        let mut unreported = live.routes.keys().filter(|owner| !changed.contains(owner));
        assert!(unreported.all(|owner| before.get(owner) == live.routes.get(owner)));
    }
    Vec::from_iter(live.routes.keys().cloned()).iter().for_each(|owner| _ = live.set(owner, None));
    assert!(live.rivals.is_empty() && live.hosts.is_empty() && live.routes.is_empty());
}

#[test]
fn an_older_trigger_takes_no_host_from_another_namespace_nor_after_a_restart() {
    let (holder, older) = ("a/holder 2 GET h/x", "b/older 1 GET h/y");
    for arrivals in [[(holder, false), (older, false)], [(older, true), (holder, false)]] {
        let mut claims = Claims::default();
        for (text, was_refused) in arrivals {
            let mut route = route(text);
            claims.queue_up(&mut route, was_refused);
            claims.set(&route.owner.clone(), Some(route));
        }
        assert_eq!(losses(&claims), ["b/older to a/holder"]);
    }
}

#[test]
fn an_older_trigger_does_not_take_the_path_that_names_a_function() {
    let trigger = Route::new(ObjectRef::new("httptriggers", "a", "old"));
    let owner = ObjectRef::new("functions", "b", "f");
    let destinations = vec![hearth_model::Destination { target: owner.clone(), weight: 1 }];
    let own =
        Route { created: 1, visibility: Visibility::Private, destinations, ..Route::new(owner.clone()) };
    let mut claims = Claims::default();
    claims.set(&trigger.owner.clone(), [trigger]);
    claims.set(&owner, [own]);
    assert_eq!(claims.in_force(&owner).count(), 1);
}
