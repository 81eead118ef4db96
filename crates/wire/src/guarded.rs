//! Routes, written so that a gateway which knows no access rules serves none of them open.
//!
//! Such a gateway would drop the unknown field, and if it skipped the message it would keep the owner's
//! former routes. So it is shown a route that leads nowhere, with the real one in a field that it drops.
//! That field needs a new name whenever the rules gain a part that an older gateway would not enforce.

use hearth_model::{PathRewrite, Route};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
struct Written {
    #[serde(flatten)]
    shown: Route,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    restricted: Option<Route>,
}

pub fn serialize<S: Serializer>(routes: &[Route], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(routes.iter().cloned().map(|route| {
        if route.access.is_none() {
            return Written { shown: route, restricted: None };
        }
        let (destinations, rewrite) = (Vec::new(), PathRewrite::Keep);
        let shown = Route { destinations, rewrite, choice: None, access: None, ..route.clone() };
        Written { shown, restricted: Some(route) }
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Route>, D::Error> {
    let written = Vec::<Written>::deserialize(deserializer)?;
    Ok(written.into_iter().map(|it| it.restricted.unwrap_or(it.shown)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;
    use crate::gateway::ToGateway;

    #[test]
    fn an_older_gateway_sees_an_open_route_as_before_and_a_guarded_one_closed() {
        let name = json!({"resource": "functions", "namespace": "default", "name": "f"});
        let written = json!({
            "owner": name, "created": 1, "visibility": "Public", "host": null, "path": {"Prefix": "/"},
            "methods": {"Only": ["GET"]}, "rewrite": "Keep", "destinations": [{"target": name, "weight": 1}],
            "cors": null, "choice": null, "request_headers": [],
        });
        let open: Route = from_value(written.clone()).unwrap();
        let routes = vec![open.clone(), Route { access: Some(Default::default()), ..open.clone() }];
        let message = to_value(ToGateway::Routes(open.owner, routes.clone())).unwrap();
        assert_eq!(message["Routes"][1][0], written);
        assert_eq!(from_value::<Route>(message["Routes"][1][1].clone()).unwrap().destinations, []);
        assert!(matches!(from_value(message).unwrap(), ToGateway::Routes(_, read) if read == routes));

        let mut of_older_controller = json!({"guarded": written});
        of_older_controller.as_object_mut().unwrap().extend(written.as_object().unwrap().clone());
        of_older_controller["destinations"] = json!([]);
        assert_eq!(deserialize(json!([of_older_controller])).unwrap()[0].destinations, []);
    }
}
