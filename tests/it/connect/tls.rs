//! Trusting the server, and client certificates.

use serde_json::json;

use super::{Site, base64_of, text};
use crate::support::Gateway;

const NEW_KEY: &str = "openssl req -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_server_is_verified_unless_the_user_says_not_to() {
    let site = Site::new("trust");
    let other =
        site.openssl(&format!("{NEW_KEY} -x509 -subj /CN=other -keyout other.key -out other.crt")).join("other.crt");
    let authority = site.ns.cluster.authority();
    let distrusting = || site.with_cluster(json!({"certificate-authority": other}));
    distrusting().both_fail("not signed by a trusted authority").complains("--certificate-authority");
    distrusting().args(&["--insecure-skip-tls-verify"]).both_connect();
    distrusting().args(&["--insecure-skip-tls-verify=false"]).both_fail("not signed");
    distrusting().args(&["--certificate-authority", text(&authority)]).both_connect();
    site.with_cluster(json!({"insecure-skip-tls-verify": true})).both_fail("remove one");
    site.with_cluster(json!({"insecure-skip-tls-verify": true, "certificate-authority": null})).both_connect();
    site.with_cluster(json!({"certificate-authority": site.write("junk")})).both_fail("holds no PEM certificate");

    let by_system = || site.with_cluster(json!({"certificate-authority": null}));
    by_system().env("SSL_CERT_FILE", text(&authority)).both_connect();
    by_system().env("SSL_CERT_FILE", text(&other)).both_fail("not signed");
    distrusting().env("SSL_CERT_FILE", text(&authority)).both_fail("not signed");

    let misnamed = || site.with_cluster(json!({"tls-server-name": "wrong.invalid"}));
    misnamed().both_fail("--tls-server-name");
    misnamed().args(&["--tls-server-name", "localhost"]).both_connect();
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_servers_own_certificate_can_be_pinned() {
    let site = Site::new("pinned");
    let leaf = site.ns.cluster.authority().with_file_name("tls.crt");
    site.with_cluster(json!({"certificate-authority": leaf})).both_connect();
    site.with_cluster(json!({"certificate-authority": leaf, "tls-server-name": "x.invalid"})).both_fail("x.invalid");

    // openssl marks a self-signed certificate as an authority, which rustls alone refuses in a server.
    let folder = site.openssl(&format!(
        "{NEW_KEY} -x509 -subj /CN=self -addext subjectAltName=IP:127.0.0.1 -keyout self.key -out self.crt
         openssl x509 -in self.crt -signkey self.key -days -1 -out expired.crt"
    ));
    let behind = |name| Gateway::with_certificate(&site.ns.cluster, folder.join(name), folder.join("self.key"));
    let pinning = |gateway: &Gateway, name| {
        site.with_cluster(json!({"server": gateway.url(), "certificate-authority": folder.join(name)}))
    };
    pinning(&behind("self.crt"), "self.crt").both_connect();
    pinning(&behind("expired.crt"), "expired.crt").both_fail("has expired");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn client_certificates_log_in_whatever_their_version() {
    let site = Site::new("certificate");
    let folder = site.openssl(&format!(
        "{NEW_KEY} -x509 -subj /CN=jo -CA $CA -CAkey $CA_KEY -keyout v3.key -out v3.crt
         {NEW_KEY} -x509 -subj /CN=jo -keyout other.key -out other.crt
         openssl genrsa -traditional -out v1.key 2048
         openssl req -new -key v1.key -subj /CN=jo | openssl x509 -req -CA $CA -CAkey $CA_KEY -set_serial 1 -out v1.crt"
    ));
    let files = |certificate, key| site.with_user(json!({"client-certificate": certificate, "client-key": key}));
    files("v3.crt", "v3.key").both_connect();
    files("v1.crt", "v1.key").both_connect();
    files("v3.crt", "other.key").both_fail("does not belong");
    files("v3.crt", "").both_fail("has no client-key");
    files("other.crt", "other.key").both_fail("did not accept the credentials");

    let (certificate, key) = (folder.join("v3.crt"), folder.join("v3.key"));
    site.with_user(json!({"client-certificate-data": base64_of(&certificate), "client-key-data": base64_of(&key)}))
        .both_connect();
    let flags = ["--client-certificate", text(&certificate), "--client-key", text(&key)];
    site.with_user(json!({})).args(&flags).both_connect();
}
