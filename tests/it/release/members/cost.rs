//! What a large release asks of the API server.

use serde_json::{Value, json};

use super::{Shop, object};

#[test]
#[ignore = "needs a cluster"]
fn many_objects_share_one_watch_for_each_kind() {
    let shop = Shop::new();
    let config = |(kind, at)| {
        let mut config = object("v1", kind, &format!("config-{at}"), Value::Null);
        config["data"] = json!({"KEY": "cGxhbnRlZA=="});
        config
    };
    let configs: Vec<_> = ["ConfigMap", "Secret"].into_iter().cycle().zip(0..60).map(config).collect();
    shop.ship(&Vec::from_iter(&configs));
    assert_eq!(shop.passes()["members"].as_array().unwrap().len(), 60);
    let requests = shop.ns.requests();
    let count = |verb: &str| requests.iter().filter(|it| it.resource == "configmaps" && it.verb == verb).count();
    assert!(count("list") <= 2 && count("watch") <= 2 && count("get") == 0, "{} requests", requests.len());
}
