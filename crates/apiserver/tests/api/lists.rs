use kube::api::{ListParams, Patch, PatchParams};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn lists_select_by_namespace_label_and_field() {
    let api = Fixture::start().await;
    api.create(NAMESPACES, json!({"name": "other"})).await;
    api.create(&WIDGETS.replace("default", "other"), json!({"name": "c", "labels": {"tier": "web"}})).await;
    api.create(WIDGETS, json!({"name": "b", "labels": {"tier": "web"}})).await;
    let last = api.add("a").await;

    let list = api.get(&format!("{WIDGETS}/?")).await.ok();
    assert_eq!((text(&list["kind"]), version(&list)), ("WidgetList", version(&last)));
    assert_eq!(names(&list), ["a", "b"]);
    let everywhere = async |query: &str| api.names(&format!("/apis/example.com/v1/widgets?{query}")).await;
    assert_eq!(everywhere("labelSelector=tier+in+(web,db)").await, ["b", "c"]);
    assert_eq!(everywhere("labelSelector=tier&fieldSelector=metadata.namespace!%3Ddefault").await, ["c"]);
    assert_eq!(everywhere("fieldSelector=metadata.name%3Da").await, ["a"]);
    api.get(&format!("{WIDGETS}?fieldSelector=spec.size%3D1")).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn later_pages_show_the_moment_of_the_first() {
    let api = Fixture::start().await;
    for name in ["a", "b", "c", "d", "e", "g"] {
        api.add(name).await;
    }
    let whole = api.get(WIDGETS).await.ok();
    let mut page = api.get(&format!("{WIDGETS}?limit=2")).await.ok();
    api.delete(&widget("c")).await.ok();
    api.patch("d", json!({"spec": {"size": 2}})).await;
    api.patch("d", json!({"spec": {"size": 3}})).await;
    api.add("f").await;

    let mut items = page["items"].as_array().unwrap().clone();
    while let Some(token) = page["metadata"]["continue"].as_str() {
        page = api.get(&format!("{WIDGETS}?limit=2&continue={token}")).await.ok();
        assert!(version(&page) == version(&whole) && names(&page).len() <= 2);
        items.extend(page["items"].as_array().unwrap().clone());
    }
    assert_eq!(json!(items), whole["items"]);
    let exact = format!("{WIDGETS}?resourceVersionMatch=Exact&resourceVersion={}", version(&whole));
    assert_eq!(api.get(&exact).await.ok(), whole);
    api.get(&format!("{WIDGETS}?continue=nonsense")).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn objects_that_came_later_take_no_room_on_a_page() {
    let api = Fixture::start().await;
    api.add("a").await;
    api.add("d").await;
    let first = api.get(&format!("{WIDGETS}?limit=1")).await.ok();
    api.add("b").await;
    api.add("c").await;
    let token = text(&first["metadata"]["continue"]);
    assert_eq!(api.names(&format!("{WIDGETS}?limit=1&continue={token}")).await, ["d"]);
}

#[tokio::test]
async fn a_list_from_the_future_times_out_with_the_cause() {
    let api = Fixture::start().await;
    let status = api.get(&format!("{WIDGETS}?resourceVersion=999")).await.refused(504, "Timeout");
    assert_eq!(status["details"]["causes"][0]["reason"], "ResourceVersionTooLarge");
}

#[tokio::test]
async fn metadata_can_be_had_without_the_content() {
    let api = Fixture::start().await;
    api.add("a").await;
    let widgets = widgets(api.client());
    let list = widgets.list_metadata(&ListParams::default()).await.unwrap();
    assert_eq!((list.types.kind.as_str(), list.items.len()), ("PartialObjectMetadataList", 1));
    let patched =
        widgets.patch_metadata("a", &PatchParams::default(), &Patch::Merge(json!({}))).await.unwrap();
    assert_eq!(patched.types.unwrap().kind, "PartialObjectMetadata");

    let request = kube::core::Request::new(WIDGETS).get_metadata("a", &Default::default()).unwrap();
    let object: serde_json::Value = api.client().request(request).await.unwrap();
    assert_eq!((name(&object), object.get("spec")), ("a", None));
}
