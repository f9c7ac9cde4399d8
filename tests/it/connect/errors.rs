//! Failures to connect that need no cluster.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc;

use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use crate::support::{Asked, Rolltop, rolltop};

fn with_text(kubeconfig: &str) -> Rolltop {
    let program = rolltop(["status", "api", "--watch=false", "--kubeconfig", "config"]);
    std::fs::write(program.home().join("config"), kubeconfig).unwrap();
    program
}

fn with_cluster(cluster: Value) -> Rolltop {
    let config = json!({
        "current-context": "prod",
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"token": "hunter2"}}],
        "contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}],
    });
    with_text(&config.to_string())
}

/// A port that is ours for as long as the socket lives, and that refuses connections.
fn closed_port() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// Gives everyone the same reply, and passes on what it was asked if that was HTTP.
fn answering(reply: &'static str) -> (SocketAddr, mpsc::Receiver<Asked>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, asked)) = (listener.local_addr().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let length = client.read(&mut request).unwrap_or(0);
            Asked::read(&mut BufReader::new(&request[..length])).map(|asked| sender.send(asked));
            let _ = client.write_all(reply.as_bytes());
        }
    });
    (address, asked)
}

#[test]
fn no_kubeconfig_points_to_the_demo() {
    rolltop(["status", "api"]).run().exits(1).complains(".kube/config").complains("rolltop demo");
}

#[test]
fn a_broken_kubeconfig_is_located_and_never_quoted() {
    let output = with_text("users:\n- name: u\n  user: hunter2\n").run().exits(1).complains("config:3");
    assert!(!output.stderr.contains("hunter2"), "{output}");
    with_text("kind: Deployment").run().exits(1).complains("is a Deployment, not a Config");
    with_text("current-context: gone").run().exits(1).complains("no context \"gone\"");
    with_cluster(json!({})).run().exits(1).complains("the cluster \"c\" has no server");
    with_cluster(json!({"server": "https://a b"})).run().exits(1).complains("is not a URL");
    let levels: Vec<_> = (1..40).map(|i| format!("a{i}: &a{i} [*a{0}, *a{0}, *a{0}]", i - 1)).collect();
    with_text(&format!("a0: &a0 x\n{}", levels.join("\n"))).run().exits(1).complains("past the limit");
    rolltop(["status", "api", "--kubeconfig", "/dev/zero"]).run().exits(1).complains("over the limit");
}

#[test]
fn an_error_says_which_server_through_what_and_what_to_try() {
    let (_held, closed) = closed_port();
    let server = format!("https://{closed}");
    let insecure = |server: &str, proxy: &str| {
        with_cluster(json!({"server": server, "insecure-skip-tls-verify": true, "proxy-url": proxy})).run().exits(1)
    };
    insecure(&server, "").complains(&format!("cannot reach {server} (context prod): connection refused. Check"));
    insecure(&server, &format!("socks5://{closed}")).complains(&format!(
        "through socks5://{closed} (proxy-url): the proxy: connection refused. Check that the proxy"
    ));

    let (web, _) = answering("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
    insecure(&server, &format!("http://{web}")).complains("the proxy answered 403 Forbidden");
    insecure(&format!("https://{web}"), "").complains("it does not speak TLS");
    let (ssh, _) = answering("SSH-2.0-OpenSSH\r\n");
    insecure(&format!("http://{ssh}"), "").complains("it does not speak HTTP");
    let (portal, _) = answering("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 6\r\n\r\n<html>");
    insecure(&format!("http://{portal}"), "").complains("is not what the Kubernetes API sends");
}

#[test]
fn plain_http_carries_no_token_and_goes_to_a_proxy_whole() {
    let (proxy, asked) = answering("HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    with_cluster(json!({"server": "http://far.invalid"})).env("http_proxy", format!("a:b@{proxy}")).run().exits(1);
    let asked = asked.recv().unwrap();
    assert!(asked.target.starts_with("http://far.invalid/"), "{asked:?}");
    assert_eq!((asked.header("authorization"), asked.header("proxy-authorization")), (None, Some("Basic YTpi")));
}
