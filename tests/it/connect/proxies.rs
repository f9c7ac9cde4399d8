//! HTTP and SOCKS5 proxies, and gateways with a path.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Attempt, Site};
use crate::support::{Answer, Asked, Gateway};

const LOGIN: &str = "jo:p@ss";
const LOGIN_IN_URL: &str = "jo:p%40ss";

/// Leads to the lab, whatever it is asked for.
struct Proxy {
    port: u16,
    /// Where it was asked to go.
    targets: Arc<Mutex<Vec<String>>>,
}

type Handshake = fn(&mut BufReader<TcpStream>, Option<&str>) -> io::Result<String>;

impl Proxy {
    fn start(site: &Site, handshake: Handshake, login: Option<&'static str>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), targets: Arc::default() };
        let (targets, lab) = (proxy.targets.clone(), site.server.replace("https://", ""));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (targets, lab) = (targets.clone(), lab.clone());
                std::thread::spawn(move || -> io::Result<()> {
                    let mut client = BufReader::new(client);
                    let target = handshake(&mut client, login)?;
                    targets.lock().unwrap().push(target);
                    let server = TcpStream::connect(lab)?;
                    let back = (server.try_clone()?, client.get_ref().try_clone()?);
                    std::thread::spawn(move || pipe(back.0, &back.1));
                    pipe(client, &server)
                });
            }
        });
        proxy
    }

    /// Runs both programs, which must connect, and asserts where each asked the proxy to go.
    #[track_caller]
    fn carries(&self, attempt: Attempt, target: Option<&str>) {
        for program in [attempt.kubectl, attempt.rolltop] {
            let output = program.run().exits(0).prints(&attempt.site.uid);
            let mut targets = std::mem::take(&mut *self.targets.lock().unwrap());
            targets.dedup();
            assert_eq!(targets, Vec::from_iter(target), "{output}");
        }
    }
}

fn pipe(mut from: impl Read, mut to: &TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    io::copy(&mut from, &mut to)?;
    to.shutdown(Shutdown::Write)
}

fn http(client: &mut BufReader<TcpStream>, login: Option<&str>) -> io::Result<String> {
    let asked = Asked::read(client).ok_or(io::ErrorKind::UnexpectedEof)?;
    let wanted = login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
    if asked.method != "CONNECT" || asked.header("proxy-authorization") != wanted.as_deref() {
        client.get_mut().write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")?;
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.get_mut().write_all(b"HTTP/1.0 200 Connection established\r\n\r\n").map(|()| asked.target)
}

fn socks(client: &mut BufReader<TcpStream>, login: Option<&str>) -> io::Result<String> {
    fn fixed<const N: usize>(from: &mut impl BufRead) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        from.read_exact(&mut bytes).map(|()| bytes)
    }
    fn counted(from: &mut impl BufRead) -> io::Result<String> {
        let [length] = fixed(from)?;
        io::read_to_string(from.take(length.into()))
    }
    let _version_and_methods = (fixed::<1>(client)?, counted(client)?);
    client.get_mut().write_all(&[5, if login.is_some() { 2 } else { 0 }])?;
    if let Some(login) = login {
        fixed::<1>(client)?;
        let is_wrong = format!("{}:{}", counted(client)?, counted(client)?) != login;
        client.get_mut().write_all(&[1, is_wrong.into()])?;
    }
    let host = match fixed(client)? {
        [_, _, _, 1] => Ipv4Addr::from(fixed::<4>(client)?).to_string(),
        _ => counted(client)?,
    };
    let port = u16::from_be_bytes(fixed(client)?);
    client.get_mut().write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).map(|()| format!("{host}:{port}"))
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn proxy_url_may_be_http_or_socks5_with_a_login() {
    let site = Site::new("proxy-url");
    let lab = site.server.replace("https://", "");
    for (scheme, handshake) in [("http", http as Handshake), ("socks5", socks)] {
        let open = Proxy::start(&site, handshake, None);
        let url = format!("{scheme}://127.0.0.1:{}", open.port);
        open.carries(site.with_cluster(json!({"proxy-url": url})).env("NO_PROXY", "*"), Some(&lab));
        // Only the proxy knows this name.
        let far = json!({"proxy-url": url, "server": "https://far.invalid", "tls-server-name": "localhost"});
        open.carries(site.with_cluster(far), Some("far.invalid:443"));

        let guarded = Proxy::start(&site, handshake, Some(LOGIN));
        let with =
            |login| site.with_cluster(json!({"proxy-url": format!("{scheme}://{login}@127.0.0.1:{}", guarded.port)}));
        guarded.carries(with(LOGIN_IN_URL), Some(&lab));
        let refused =
            with("jo:hunter2").both_fail(&format!("through {scheme}://127.0.0.1:{} (proxy-url)", guarded.port));
        assert!(!refused.stderr.contains("hunter2"), "{refused}");
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_environment_chooses_a_proxy_as_in_go() {
    let site = Site::new("proxy-env");
    let proxy = Proxy::start(&site, http, None);
    let url = format!("http://127.0.0.1:{}", proxy.port);
    let target = site.server.replace("https://127.0.0.1", "api.lab.invalid");
    let cluster = json!({"server": format!("https://{target}"), "tls-server-name": "localhost"});
    let hosts = format!("mount --bind {:?} /etc/hosts", site.write("127.0.0.1 api.lab.invalid\n"));
    let named = || site.attempt_after(&hosts).kubeconfig(site.write(site.config(cluster.clone(), site.reader())));

    proxy.carries(named().env("HTTPS_PROXY", &url), Some(&target));
    proxy.carries(named().env("https_proxy", &url.replace("http://", "")), Some(&target));
    proxy.carries(named().env("HTTP_PROXY", &url), None);
    proxy.carries(site.with_user(site.reader()).env("HTTPS_PROXY", &url), None);
    for (list, exempt) in [
        ("lab.invalid", true),
        (".api.lab.invalid", false),
        ("<local>, 10.0.0.0/33,*.lab.invalid,", true),
        ("api.lab.invalid:1", false),
        (&target, true),
    ] {
        proxy.carries(named().env("HTTPS_PROXY", &url).env("no_proxy", list), (!exempt).then_some(&target));
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_path_in_the_servers_url_goes_before_every_request() {
    let site = Site::new("prefix");
    let gateway = Gateway::start(&site.ns.cluster);
    gateway.rule(|asked| match asked.target.strip_prefix("/k8s/c-1/") {
        Some(rest) if !rest.starts_with('/') => {
            asked.target = format!("/{rest}");
            Answer::Pass
        }
        _ => Answer::Reply(302, "Location: /k8s/c-1/login\r\n".into(), "<a>Found</a>".into()),
    });
    for prefix in ["/k8s/c-1", "/k8s/c-1/"] {
        site.with_cluster(json!({"server": gateway.url() + prefix})).both_connect();
    }
    assert!(gateway.asked().iter().all(|asked| asked.target.starts_with("/k8s/c-1/")));
    site.with_cluster(json!({"server": gateway.url()})).rolltop_fails("answered 302 Found. Check the server's address");
}
